package pipeline

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// replacedLater is the part of a table's count of replaced values that is not a
// range of its copy.
const replacedLater = "later"

// countReplaced also names one of the values in the log.
func (r *runner) countReplaced(b *change.Batch) (n int64) {
	for row, i := range b.Replacements {
		if n++; n == 1 {
			r.warn("writing a value with U+FFFD in it", change.RowError(row, i, fmt.Errorf("%s has characters that cannot be delivered", b.Table.Source)))
		}
	}
	return n
}

// trustsEveryRow reports whether each of the target's rows should be the source's.
func (w *writer) trustsEveryRow() bool {
	rec := w.state.record
	return !rec.Merged && !rec.Uncopied
}

// conflicts has a duplicate refused, although it will be overwritten, as long as
// one would be news: it means that the source lost a row unseen.
func (w *write) conflicts() change.Conflicts {
	c := change.Conflicts{OnDuplicate: w.table.Settings.OnDuplicate, Overlap: w.overlap}
	switch doubted := w.raised != nil || w.doubt.Load() != nil; {
	case c.OnDuplicate == change.Upsert && !doubted && w.Config.Verify.Watch > 0 && w.trustsEveryRow():
		c.OnDuplicate = change.Fail
	case doubted && w.emptied():
		c.OnDuplicate = change.Upsert // the target's row is one that the source has lost
	}
	if w.sieve != nil {
		clear(w.sieve.caught)
		c.Refuse = func(row change.Row, fault *change.TableError) error {
			if w.isSign(fault) || w.mayUnclash(fault) {
				return fault
			}
			return w.sieve.catch(row, fault)
		}
	}
	return c
}

func (w *write) emptied() bool {
	d := w.doubt.Load()
	return w.trustsEveryRow() && (w.raised != nil && w.raised.Emptied || d != nil && d.Emptied)
}

func (w *write) isSign(fault *change.TableError) bool {
	return errors.Is(fault, change.ErrDuplicate) && w.table.Settings.OnDuplicate == change.Upsert && w.raised == nil
}

// overcome returns nil if the write is worth another try.
func (w *write) overcome(fault *change.TableError) (err error) {
	switch {
	case w.isSign(fault):
		w.raise(Doubt{Cause: fmt.Sprintf("the source inserted %s, which the target had already, as after a truncate", fault.Key), Emptied: true})
		return nil
	case w.mayUnclash(fault):
		clash, _ := errors.AsType[*change.Clash](fault)
		return w.bringAlong(clash.Holders)
	case fault.Row && w.sieve == nil && w.table.Settings.OnRefused == config.SetAside:
		w.sieve, err = w.newSieve(w.ctx, w.table)
		w.sieve.room += int64(len(w.withdrawn))
		return err
	}
	return fault
}

// unclashing is the effort to get a batch past a unique index of the target.
//
// A batch can end within a statement that moves values from row to row, and rows
// that are read by key are newer than the rest. The index then refuses a value
// whose holder has yet to give it up. Writing both rows as they are now settles
// that, unless the source really has the value twice.
type unclashing struct {
	// keys holds whether each may be deleted, and is nil until the first clash.
	keys map[change.Key]bool
	// inserts holds the keys whose only event is an insert.
	inserts map[change.Key]change.Event
	// futile counts the tries in a row that brought no new row, and read all rows.
	futile, read int
}

const (
	mostFutileTries = 3
	mostRowsReread  = 2_000_000
)

func (w *write) mayUnclash(fault *change.TableError) bool {
	_, clash := errors.AsType[*change.Clash](fault)
	return clash && w.unclash.futile < mostFutileTries && w.unclash.read < mostRowsReread
}

// bringAlong replaces the batch by its rows and the holders, as they are now.
func (w *write) bringAlong(holders []change.Key) error {
	u := &w.unclash
	if u.keys == nil {
		u.keys, u.inserts = map[change.Key]bool{}, map[change.Key]change.Event{}
		for _, e := range w.batch.Events {
			key := w.batch.Row(e.Keyed()).Key()
			if u.inserts[key] = e; u.keys[key] || e.Op != change.Insert {
				delete(u.inserts, key)
			}
			u.keys[key] = true
		}
	}
	u.futile++
	for _, key := range holders {
		if _, known := u.keys[key]; !known {
			u.keys[key], u.futile = w.sweeps(), 0
		}
	}
	u.read += len(u.keys)
	w.batch = &change.Batch{Table: w.table.Table}
	if _, err := w.reread(w.ctx, w.batch, slices.Sorted(maps.Keys(u.keys)), u.keys, math.MaxInt); err != nil {
		return err
	}
	for i, e := range w.batch.Events {
		if insert, ok := u.inserts[w.batch.Row(e.Keyed()).Key()]; ok && e.Op != change.Delete {
			w.batch.Events[i].Op, w.batch.Events[i].Seq = insert.Op, insert.Seq
		}
	}
	return w.overtake()
}

// sweeps reports whether a row that the source lacks is ours to remove unasked.
func (w *writer) sweeps() bool { return !w.state.record.Merged && !w.state.record.Kept }
