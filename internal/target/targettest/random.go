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
	// bag has the rows instead if there is no key.
	bag []Row
}

// Apply applies one event.
func (m *Model) Apply(e Event) {
	switch {
	case e.Op == change.Truncate:
		m.rows, m.bag = nil, nil
	case len(m.Table.Key) == 0:
		m.applyToBag(e)
	default:
		m.applyByKey(e)
	}
}

func (m *Model) applyToBag(e Event) {
	fits := func(row Row) bool {
		return slices.EqualFunc(e.Before, row[:len(e.Before)], func(given, held string) bool { return given == Unknown || given == held })
	}
	if at := slices.IndexFunc(m.bag, fits); e.Before != nil && at >= 0 {
		m.bag = slices.Delete(m.bag, at, at+1)
	}
	row := slices.Clone(e.After)
	for i := range min(len(row), len(e.Before)) {
		if row[i] == Unknown {
			row[i] = e.Before[i]
		}
	}
	if row != nil && !slices.Contains(row, Unknown) {
		m.bag = append(m.bag, row)
	}
}

func (m *Model) applyByKey(e Event) {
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
func (m *Model) Rows() []Row { return slices.AppendSeq(slices.Clone(m.bag), maps.Values(m.rows)) }

// randomStreams cuts streams of events over a few keys into batches at random
// points, and now and then applies a batch twice, or several as parts.
func randomStreams(d *Driver) {
	values := []change.Column{Opt("x", change.Int64), Opt("y", change.Text), Opt("z", change.Int16)}
	tables := []*change.Table{
		Table("single", 1, append([]change.Column{Col("id", change.Int32)}, values...)...),
		Table("composite", 2, append([]change.Column{Opt("a", change.Varchar, 3), Opt("b", change.Numeric, 5, 0)}, values...)...),
		Table("bag", 0, Opt("a", change.Int32), Opt("b", change.Text), Opt("twin", change.Text), Opt("stamp", change.Text)),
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
			if random.IntN(3) == 0 {
				parts := &Parts{Final: d.Mark()}
				for range random.IntN(4) {
					batches, _ := randomBatches(random, models)
					parts.Parts = append(parts.Parts, batches)
				}
				d.OK(d.Target.ApplyParts(d.Context(), parts))
			} else {
				batches, copies := randomBatches(random, models)
				d.OK(d.Target.Apply(d.Context(), batches, d.Mark()))
				if keyed := batches[:2]; random.IntN(4) == 0 {
					d.OK(d.Target.Apply(d.Context(), keyed, d.Mark()))
				}
				if !reflect.DeepEqual(batches, copies) {
					d.Fatalf("seed %d, round %d: Apply modified its batches", seed, round)
				}
			}
			for _, m := range models {
				if err := d.compare(m.Table, m.Rows()); err != nil {
					d.Fatalf("seed %d, round %d: %v", seed, round, err)
				}
			}
		}
	}
}

// randomBatches makes a batch for each model, and applies it there.
func randomBatches(random *rand.Rand, models []Model) (batches, copies []*change.Batch) {
	for i := range models {
		m := &models[i]
		events := make([]Event, random.IntN(1<<random.IntN(7)))
		for n := range events {
			events[n] = randomEvent(random, m.Table)
			m.Apply(events[n])
		}
		batches, copies = append(batches, Batch(m.Table, events...)), append(copies, Batch(m.Table, events...))
	}
	return batches, copies
}

// randomBagEvent leaves out of a before image only cells that follow from the others,
// so that it does not matter which of the rows that fit is removed.
func randomBagEvent(random *rand.Rand) Event {
	row := func() Row {
		a, b := []string{"0", "1", Null}[random.IntN(3)], []string{"", "x", Null}[random.IntN(3)]
		return Row{a, b, a, "stamp"}
	}
	before := row()[:2+random.IntN(2)]
	return []Event{Insert(row()...), Insert(row()...), Replace(before, row()), Delete(before...)}[random.IntN(4)]
}

func randomEvent(random *rand.Rand, t *change.Table) Event {
	switch {
	case random.IntN(80) == 0:
		return Truncate()
	case len(t.Key) == 0:
		return randomBagEvent(random)
	}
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
