package monitor

import (
	"bytes"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
)

const (
	// longestValue is in bytes, and includes the cutMark.
	longestValue = 200
	cutMark      = "..."
)

// Event is a committed change, for people to read.
type Event struct {
	// Seq rises, also from one process to the next.
	Seq int64 `json:"seq"`
	// At is when the target committed it.
	At     time.Time `json:"at"`
	Target string    `json:"target"`
	Table  string    `json:"table"`
	Op     string    `json:"op"`
	// Key is empty for a truncate, and in a table that has none.
	Key string `json:"key"`
	// Cells is the new row, or the old one of a delete.
	Cells []Cell `json:"cells"`
}

// Cell is one column of an Event. Values of over 200 bytes are cut, and end in three dots.
type Cell struct {
	Column string `json:"column"`
	// Value is nil for NULL, and if it is Unavailable.
	Value *string `json:"value"`
	// Changed is set where an update is known to have replaced another value. Before is that
	// value, or nil for NULL.
	Changed     bool    `json:"changed,omitempty"`
	Before      *string `json:"before,omitempty"`
	Unavailable bool    `json:"unavailable,omitempty"`
}

// describe returns as many of the batch's last events as a tail has room for.
func describe(at place, b *change.Batch) []Event {
	last := b.Events[max(len(b.Events)-tailLength, 0):]
	events := make([]Event, len(last))
	for i, e := range last {
		events[i] = Event{Target: at.target, Table: at.table, Op: e.Op.String(), Cells: []Cell{}}
		if e.Op != change.Truncate {
			events[i].Key, events[i].Cells = cut(b.Row(e.Keyed()).KeyString()), cellsOf(b, e)
		}
	}
	return events
}

func cellsOf(b *change.Batch, e change.Event) []Cell {
	row, cells := b.Row(e.Keyed()), make([]Cell, len(b.Table.Columns))
	for i, column := range b.Table.Columns {
		cells[i] = Cell{Column: column.Source, Value: valueOf(row, i), Unavailable: row.Unavailable(i)}
		if e.Op != change.Update || e.Before == change.NoRow {
			continue
		}
		if before := b.Row(e.Before); differs(column.Type.Kind, before, row, i) {
			cells[i].Changed, cells[i].Before = true, valueOf(before, i)
		}
	}
	return cells
}

// differs compares whole values, since two may be alike up to where they are cut.
func differs(kind change.Kind, a, b change.Row, i int) bool {
	switch {
	case a.Unavailable(i) || b.Unavailable(i):
		return false
	case a.Null(i) || b.Null(i):
		return a.Null(i) != b.Null(i)
	case kind.HasBytes():
		return !bytes.Equal(a.Bytes(i), b.Bytes(i))
	}
	var x, y [48]byte
	return !bytes.Equal(a.AppendText(x[:0], i), b.AppendText(y[:0], i))
}

func valueOf(row change.Row, i int) *string {
	if row.Null(i) || row.Unavailable(i) {
		return nil
	}
	return new(cut(row.Excerpt(i, longestValue)))
}

func cut(text string) string {
	if len(text) <= longestValue {
		return text
	}
	return strings.ToValidUTF8(text[:longestValue-len(cutMark)], "") + cutMark
}
