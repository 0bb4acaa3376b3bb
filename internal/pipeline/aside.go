package pipeline

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// aside is the note of a row that the target refused. Only its key is used again:
// a retry reads the row as it is by then.
type aside struct {
	Table  string `json:"table"`
	Key    string `json:"key"`
	Column string `json:"column,omitempty"`
	Error  string `json:"error"`
	// Values has the text of each known cell, by the source's name for its column.
	Values map[string]*string `json:"values"`
	At     time.Time          `json:"at"`
	Keys   *keyList           `json:"keys"`
}

// longestAsideValue is how many bytes of each value are kept.
const longestAsideValue = 1 << 10

// AsideView is the target's name for the view of the rows that are set aside.
func (p *Pipeline) AsideView() string {
	if p.Config.Target.Kind == config.SQLite {
		return "syphon_set_aside"
	}
	return "syphon.set_aside"
}

// PostgreSQL can read no JSON that holds a NUL.
var showNUL = strings.NewReplacer("\x00", "\u2400")

func asideKey(t *Table, key change.Key) string {
	if len(t.Key) == 0 {
		key = change.Key(rand.Text())
	}
	return keyOf(AsidePrefix, t.Source, digest(string(key)))
}

// sieve catches the rows that the target refuses in one transaction. A nil sieve
// has caught none.
type sieve struct {
	*runner
	table *Table
	// room is how many more rows the table may have set aside.
	room   int64
	caught map[string]Entry
	first  *change.TableError
}

func (r *runner) newSieve(ctx context.Context, t *Table) (*sieve, error) {
	counts, err := r.countAsides(ctx, []change.Name{t.Source})
	return &sieve{runner: r, table: t, room: int64(r.Config.Target.MaxSetAside) - counts[t.Source], caught: map[string]Entry{}}, err
}

func (s *sieve) catch(row change.Row, fault *change.TableError) error {
	t := s.table
	if int64(len(s.caught)) >= s.room {
		full := *fault
		full.Err = fmt.Errorf("it has the %d rows set aside that max_set_aside allows; raise that, or mend them, resume the table and run `syphon retry FILE %s`: %w",
			s.Config.Target.MaxSetAside, t.Source, fault.Err)
		return &full
	}
	a := &aside{
		Table: t.Source.String(), Key: row.Identify(), Column: fault.Column, Error: showNUL.Replace(fault.Err.Error()),
		Values: map[string]*string{}, At: time.Now().UTC(), Keys: newKeyList(t, nil, []change.Key{row.Key()}),
	}
	for i, c := range t.Columns {
		switch {
		case row.Null(i):
			a.Values[c.Source] = nil
		case !row.Unavailable(i):
			a.Values[c.Source] = new(showNUL.Replace(row.Excerpt(i, longestAsideValue)))
		}
	}
	key := asideKey(t, row.Key())
	if s.caught[key] = (Entry{Key: key, Value: marshal(a)}); len(s.caught) == 1 {
		s.first = fault
	}
	return nil
}

func (s *sieve) entries() []Entry {
	if s == nil {
		return nil
	}
	return slices.Collect(maps.Values(s.caught))
}

func (s *sieve) committed() {
	if s != nil && len(s.caught) > 0 {
		s.warn("setting rows aside", s.first)
	}
}

// countAsides asks once where no table has any.
func (p *Pipeline) countAsides(ctx context.Context, names []change.Name) (map[change.Name]int64, error) {
	mirror, ok := p.Target.(Mirror)
	if !ok {
		return nil, nil
	}
	if first, err := mirror.Notes(ctx, AsidePrefix, "", 1); len(first) == 0 {
		return nil, err
	}
	counts := map[change.Name]int64{}
	for _, name := range names {
		var err error
		if counts[name], err = mirror.CountNotes(ctx, keyOf(AsidePrefix, name, "")); err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// eachPage visits the notes with a prefix, some at a time.
func eachPage(ctx context.Context, book Notebook, prefix string, visit func([]Entry) error) error {
	const pageSize = 500
	for after := ""; ; {
		page, err := book.Notes(ctx, prefix, after, pageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
		after = page[len(page)-1].Key
	}
}

// Retried is what became of one table's rows that were set aside.
type Retried struct {
	Table change.Name
	// Left is how many of Rows the target refused again.
	Rows, Left int64
}

// Retry has the rows that are set aside read again, and written as they are now.
// A table with no key is reloaded.
func (p *Pipeline) Retry(ctx context.Context, args []string) ([]Retried, error) {
	tables, all, err := p.chooseTables(ctx, args)
	if err != nil {
		return nil, err
	}
	counts, err := p.countAsides(ctx, namesOf(tables))
	if tables = slices.DeleteFunc(tables, func(t *Table) bool { return counts[t.Source] == 0 }); err != nil || len(tables) == 0 {
		return nil, err
	}
	d := p.openDesk(ctx, tables, all, true)
	defer d.close()
	var outcomes []Retried
	for _, t := range tables {
		if err := d.retry(ctx, t); err != nil {
			return outcomes, asFault(t, err)
		}
		left, err := p.countAsides(ctx, []change.Name{t.Source})
		if err != nil {
			return outcomes, err
		}
		outcomes = append(outcomes, Retried{Table: t.Source, Rows: counts[t.Source], Left: left[t.Source]})
	}
	return outcomes, nil
}

func (d *desk) retry(ctx context.Context, t *Table) error {
	if len(t.Key) == 0 {
		return d.reload(ctx, t)
	}
	return eachPage(ctx, d.Target.(Mirror), keyOf(AsidePrefix, t.Source, ""), func(page []Entry) error {
		var keys []change.Key
		var outdated []Entry
		for _, note := range page {
			var a aside
			if err := json.Unmarshal([]byte(note.Value), &a); err != nil {
				return unreadable(note.Key, err)
			}
			_, sweep, err := a.Keys.of(t)
			if err != nil {
				return unreadable(note.Key, err)
			}
			// The back-fill that followed a change to the key's type has seen to the row.
			if keys = append(keys, sweep...); len(sweep) == 0 {
				outdated = append(outdated, Entry{Key: note.Key})
			}
		}
		return d.handOver(ctx, t, nil, keys, outdated...)
	})
}
