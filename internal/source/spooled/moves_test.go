package spooled

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// pairs is a table of two int columns, by the first.
type pairs struct {
	pipeline.Source
	rows map[int64]int64
}

func (p pairs) Lookup(_ context.Context, lookups ...*pipeline.Lookup) {
	for _, l := range lookups {
		b := change.KeyBatch(l.Table.Table, l.Keys)
		found := &change.Batch{Table: b.Table}
		for _, e := range b.Events {
			if v, ok := p.rows[b.Row(e.Before).Int(0)]; ok {
				b.Row(e.Before).SetInt(1, v)
				found.AddCopy(change.Read, b.Row(e.Before))
			}
		}
		l.Err = l.Visit(found)
	}
}

// pairImages have each column's number followed by its value.
type pairImages struct{}

func (pairImages) Read(image []byte, row change.Row, _ *[]Fault) (bool, error) {
	for cell := range slices.Chunk(image, 2) {
		row.SetInt(int(cell[0]), int64(cell[1]))
	}
	return false, nil
}

func pairsTable() *pipeline.Table {
	typ := change.Type{Kind: change.Int32}
	return &pipeline.Table{
		Table:      &change.Table{Columns: []change.Column{{Source: "k", Type: typ}, {Source: "v", Type: typ}}, Key: []int{0}},
		Definition: &pipeline.Definition{Columns: []pipeline.ColumnDefinition{{Name: "k", Type: typ}, {Name: "v", Type: typ}}},
		Settings:   &config.Table{Trim: new(bool)}, Defined: []int{0, 1},
	}
}

// statement changes the rows, and returns its records in the order of some scan.
func (p pairs) statement(r *rand.Rand) (records []Record) {
	const keys, values = 6, 2
	image := func(k, v int64) []byte { return []byte{0, byte(k), 1, byte(v)} }
	k, v := r.Int64N(keys), r.Int64N(values)
	old, exists := p.rows[k]
	switch kind := r.IntN(4); {
	case kind == 0 && !exists:
		p.rows[k] = v
		return []Record{{Op: OpInsert, After: image(k, v)}}
	case kind == 0:
		delete(p.rows, k)
		return []Record{{Op: OpDelete, Before: image(k, old)}}
	case kind == 1 && exists:
		p.rows[k] = v
		return []Record{{Op: OpUpdate, Before: image(k, old), After: image(k, v)}}
	}
	was, to := maps.Clone(p.rows), r.Perm(keys)
	clear(p.rows)
	for _, k := range slices.Sorted(maps.Keys(was)) {
		p.rows[int64(to[k])] = was[k]
		records = append(records, Record{Op: OpUpdate, Before: image(k, was[k]), After: []byte{0, byte(to[k])}})
	}
	r.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	return records
}

// Keys are shuffled among rows that are often alike, several times in a transaction.
// Within one part, that needs no look at the source, unless the log has only keys.
func TestFeed_FollowsAnyKeyChanges(t *testing.T) {
	table := pairsTable()
	for seed := range uint64(10_000) {
		r := rand.New(rand.NewPCG(seed, 1))
		source, target := pairs{rows: map[int64]int64{0: 0, 1: 0, 2: 1}}, map[int64]int64{0: 0, 1: 0, 2: 1}
		var records []Record
		var entries []Entry
		for transaction := range 1 + r.IntN(3) {
			for range 1 + r.IntN(4) {
				for _, rec := range source.statement(r) {
					records, entries = append(records, rec), append(entries, Entry{taken: 1 + transaction})
				}
			}
		}
		inParts, sparse := seed%2 == 1, seed%4 >= 2
		f := newFeed(Attachment{Table: table, Images: pairImages{}, Sparse: sparse}, source, false)
		for i := range records {
			if sparse && records[i].Before != nil {
				records[i].Before = records[i].Before[:2]
			}
			if err := f.take(&records[i], entries[i]); err != nil {
				t.Fatal(err)
			}
			if i == len(records)-1 || inParts && r.IntN(4) == 0 {
				deliver(t, f, target)
			}
		}
		if !maps.Equal(target, source.rows) || f.ahead && !inParts && !sparse {
			t.Fatalf("seed %d: got %v, want %v; ahead: %t", seed, target, source.rows, f.ahead)
		}
	}
}

func deliver(t *testing.T, f *feed, target map[int64]int64) {
	room := partBytes
	if _, err := f.assemble(t.Context()); err != nil || f.complete(t.Context(), &room) != nil {
		t.Fatal(err)
	}
	for _, e := range f.batch().Events {
		if row := f.batch().Row(e.Keyed()); e.Op == change.Delete {
			delete(target, row.Int(0))
		} else if row.Whole() {
			target[row.Int(0)] = row.Int(1)
		}
	}
	f.clear()
}
