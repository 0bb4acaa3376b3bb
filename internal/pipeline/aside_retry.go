package pipeline

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
)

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
