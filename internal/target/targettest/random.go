package targettest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// Model is a table to which events are applied one at a time, by the rules
// of pipeline.Writer.
type Model struct {
	Table *change.Table
	rows  map[string]Row
}

// Apply applies one event.
func (m *Model) Apply(e Event) {
	if m.rows == nil {
		m.rows = make(map[string]Row)
	}
	row := slices.Clone(e.After)
	if e.Op == change.Delete {
		row = e.Before
	}
	key := ""
	for _, i := range m.Table.Key {
		key += fmt.Sprintf("%q", row[i])
	}
	if key == "" {
		key = fmt.Sprint(len(m.rows))
	}
	if e.Op == change.Delete {
		delete(m.rows, key)
		return
	}
	for i, old := range m.rows[key] {
		if row[i] == Unknown {
			row[i] = old
		}
	}
	if !slices.Contains(row, Unknown) {
		m.rows[key] = row
	}
}

// Rows returns the rows in no order.
func (m *Model) Rows() []Row { return slices.Collect(maps.Values(m.rows)) }

// randomStreams cuts streams of events over a few keys into batches at random
// points, and now and then applies a batch twice.
func randomStreams(d *Driver) {
	values := []change.Column{Opt("x", change.Int64), Opt("y", change.Text), Opt("z", change.Int16)}
	tables := []*change.Table{
		Table("single", 1, append([]change.Column{Col("id", change.Int32)}, values...)...),
		Table("composite", 2, append([]change.Column{Opt("a", change.Varchar, 3), Opt("b", change.Numeric, 5, 0)}, values...)...),
	}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		models := make([]Model, len(tables))
		for i, t := range tables {
			models[i].Table = t
			d.Prepare(t, pipeline.RemoveRows)
			d.OK(d.Target.Finish(d.Context(), t))
		}
		for round := range 8 {
			var batches, copies []*change.Batch
			for i, t := range tables {
				events := make([]Event, random.IntN(1<<random.IntN(7)))
				for n := range events {
					events[n] = randomEvent(random, t)
					models[i].Apply(events[n])
				}
				batches, copies = append(batches, Batch(t, events...)), append(copies, Batch(t, events...))
			}
			for range 1 + random.IntN(4)/3 {
				d.OK(d.Target.Apply(d.Context(), batches, d.Mark()))
			}
			if !reflect.DeepEqual(batches, copies) {
				d.Fatalf("seed %d, round %d: Apply modified its batches", seed, round)
			}
			for _, m := range models {
				if err := d.compare(m.Table, m.Rows()); err != nil {
					d.Fatalf("seed %d, round %d: %v", seed, round, err)
				}
			}
		}
	}
}

func randomEvent(random *rand.Rand, t *change.Table) Event {
	row := make(Row, len(t.Columns))
	for i, c := range t.Columns {
		switch n := random.IntN(6); {
		case n == 0 && c.Nullable:
			row[i] = Null
		case t.IsKey(i):
			row[i] = fmt.Sprint(n % (6 / len(t.Key)))
		case n == 1:
			row[i] = Unknown
		default:
			row[i] = fmt.Sprint(random.IntN(1000))
		}
	}
	return []Event{Insert(row...), Update(row...), Update(row...), Delete(row...)}[random.IntN(4)]
}
