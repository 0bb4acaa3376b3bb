package rules

import (
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
)

// Reading is how a pipeline.Reflection reads its table.
type Reading struct {
	Table *change.Table
	// Echoed lists the columns that are read as text.
	Echoed []int
}

// NewReading reads as text the columns that are not exact.
func NewReading(t *change.Table, exact func(i int) bool) Reading {
	f := Reading{Table: new(*t)}
	f.Table.Columns = slices.Clone(t.Columns)
	for i := range t.Columns {
		if !exact(i) {
			f.Table.Columns[i].Type, f.Echoed = change.Type{Kind: change.Text}, append(f.Echoed, i)
		}
	}
	return f
}

// Form implements pipeline.Reflection.
func (f Reading) Form() *change.Table { return f.Table }

// KeyIsExact reports whether keys that are read back are the source's.
func (f Reading) KeyIsExact() bool { return !slices.ContainsFunc(f.Echoed, f.Table.IsKey) }

// StartEcho copies Read events, leaving the echoed cells unavailable. Row n of
// the result is for event n.
func (f Reading) StartEcho(b *change.Batch) *change.Batch {
	echo := &change.Batch{Table: f.Table}
	for _, e := range b.Events {
		id, row := echo.AddRow()
		for i := range f.Table.Columns {
			if !slices.Contains(f.Echoed, i) {
				row.SetFrom(i, b.Row(e.After), i)
			}
		}
		echo.AddEvent(change.Read, id)
	}
	return echo
}

// Gatherer hands rows that are read back to a visitor, a batch at a time.
type Gatherer struct {
	Batch change.Batch
	Visit func(*change.Batch) error
}

// Add starts a row. It must not be called before the last row is complete.
func (g *Gatherer) Add() (change.Row, error) {
	const mostRows, mostBytes = 1024, 1 << 20
	if len(g.Batch.Events) >= mostRows || g.Batch.Size() >= mostBytes {
		if err := g.Flush(); err != nil {
			return change.Row{}, err
		}
	}
	id, row := g.Batch.AddRow()
	g.Batch.AddEvent(change.Read, id)
	return row, nil
}

// Flush hands over the rows so far.
func (g *Gatherer) Flush() error {
	defer g.Batch.Reset(g.Batch.Table)
	if len(g.Batch.Events) == 0 {
		return nil
	}
	return g.Visit(&g.Batch)
}
