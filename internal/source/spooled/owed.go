package spooled

import (
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

const (
	// mostOwed bounds the bytes of the keys in a position. Beyond it, the table waits.
	mostOwed = 24 << 10
	// mostGlances bounds the lookups that may fail in one search for the locked rows.
	mostGlances = 24
)

// debt is the keys whose rows were locked when they were to be read. A converging table
// reads rows that merely share a page with a change, so one open transaction would
// otherwise hold up every table. The keys are stored with the position, and tried again
// at later beats.
type debt struct {
	keys map[change.Key]bool
	// tried is set once they have been taken up in this round, and due is when they next may be.
	tried bool
	due   time.Time
}

func (d *debt) load(text string) {
	d.keys, d.tried = nil, false
	rest, _ := base64.RawStdEncoding.DecodeString(text) // Parse has checked it
	for len(rest) > 0 {
		var key []byte
		key, rest, _ = cutSized(rest)
		d.add(change.Key(key))
	}
}

func (d *debt) add(key change.Key) {
	if d.keys == nil {
		d.keys = map[change.Key]bool{}
	}
	d.keys[key] = true
}

func (d *debt) text() string {
	var data []byte
	for _, key := range slices.Sorted(maps.Keys(d.keys)) {
		data = AppendSized(data, []byte(key))
	}
	return base64.RawStdEncoding.EncodeToString(data)
}

func validDebt(text string) bool {
	rest, err := base64.RawStdEncoding.DecodeString(text)
	for err == nil && len(rest) > 0 {
		_, rest, err = cutSized(rest)
	}
	return err == nil
}

// collect has the cohort's debts that are due read as part of the beat in hand. It
// returns the number of keys.
func (o *round) collect() (n int) {
	for _, f := range o.cohort {
		if len(f.debt.keys) == 0 || f.debt.tried || time.Now().Before(f.debt.due) {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(f.debt.keys)) {
			if id, _, ok := f.stage.AddKey(key); ok {
				o.ordinal++
				e := o.entry(f)
				e.op, e.Before, e.After = OpRefresh, change.NoRow, id
				f.entries, n = append(f.entries, e), n+1
			}
		}
		f.debt.keys, f.debt.tried = nil, true
	}
	return n
}

// sift reads what it can of a lookup that met a lock, and returns the other keys, which
// it adds to the debt.
func (f *feed) sift(ctx context.Context, blocked *pipeline.Lookup, found map[change.Key]change.RowID) (map[change.Key]bool, error) {
	began, locked, size := time.Now(), map[change.Key]bool{}, 0
	groups := [][]change.Key{slices.DeleteFunc(blocked.Keys, func(key change.Key) bool { return found[key] != change.NoRow })}
	for failures := 0; len(groups) > 0; {
		glance := &pipeline.Lookup{Table: f.table, Keys: groups[len(groups)-1], Glance: true, Visit: blocked.Visit, Err: blocked.Err}
		if groups = groups[:len(groups)-1]; failures < mostGlances {
			f.source.Lookup(ctx, glance)
		}
		switch half := len(glance.Keys) / 2; {
		case glance.Err == nil:
		case !errors.Is(glance.Err, pipeline.ErrBlocked):
			return nil, glance.Err
		case half > 0 && failures < mostGlances:
			// In no fixed order, so that the same free rows are not always left over.
			halves, first := [...][]change.Key{glance.Keys[:half], glance.Keys[half:]}, rand.IntN(2)
			groups, failures = append(groups, halves[first], halves[1-first]), failures+1
		default:
			failures++
			for _, key := range glance.Keys {
				locked[key] = true
			}
		}
	}
	for key := range locked {
		f.debt.add(key)
	}
	for key := range f.debt.keys {
		size += len(key) + 1
	}
	if f.debt.due = time.Now().Add(max(time.Second, 5*time.Since(began))); size > mostOwed {
		return nil, blocked.Err
	}
	return locked, nil
}
