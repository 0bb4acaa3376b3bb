package repagent

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
	"github.com/syphon-cdc/syphon/internal/wire/ltl"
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

func pairsTable() *pipeline.Table {
	typ := change.Type{Kind: change.Int32}
	return &pipeline.Table{
		Table:      &change.Table{Columns: []change.Column{{Source: "k", Type: typ}, {Source: "v", Type: typ}}, Key: []int{0}},
		Definition: &pipeline.Definition{Columns: []pipeline.ColumnDefinition{{Name: "k", Type: typ}, {Name: "v", Type: typ}}},
		Settings:   &config.Table{Trim: new(bool)}, Defined: []int{0, 1},
	}
}

// statement changes the rows, and returns its records in the order of some scan.
func (p pairs) statement(r *rand.Rand) (records []record) {
	const keys, values = 6, 2
	image := func(k, v int64) ltl.Row { return fmt.Appendf(nil, `~G"k=%d ,~$"v=%d`, k, v) }
	k, v := r.Int64N(keys), r.Int64N(values)
	old, exists := p.rows[k]
	switch kind := r.IntN(4); {
	case kind == 0 && !exists:
		p.rows[k] = v
		return []record{{op: opInsert, after: image(k, v)}}
	case kind == 0:
		delete(p.rows, k)
		return []record{{op: opDelete, before: image(k, old)}}
	case kind == 1 && exists:
		p.rows[k] = v
		return []record{{op: opUpdate, before: image(k, old), after: image(k, v)}}
	}
	was, to := maps.Clone(p.rows), r.Perm(keys)
	clear(p.rows)
	for _, k := range slices.Sorted(maps.Keys(was)) {
		p.rows[int64(to[k])] = was[k]
		records = append(records, record{op: opUpdate, before: image(k, was[k]), after: fmt.Appendf(nil, `~G"k=%d`, to[k])})
	}
	r.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	return records
}

// Keys are shuffled among rows that are often alike, several times in a transaction.
// Within one part, that needs no look at the source.
func TestFeed_FollowsAnyKeyChanges(t *testing.T) {
	table := pairsTable()
	for seed := range uint64(10_000) {
		r := rand.New(rand.NewPCG(seed, 1))
		source, target := pairs{rows: map[int64]int64{0: 0, 1: 0, 2: 1}}, map[int64]int64{0: 0, 1: 0, 2: 1}
		var records []record
		var entries []entry
		for transaction := range 1 + r.IntN(3) {
			for range 1 + r.IntN(4) {
				for _, rec := range source.statement(r) {
					records, entries = append(records, rec), append(entries, entry{taken: 1 + transaction})
				}
			}
		}
		f := &feed{table: table, source: source, images: newImageDecoder(&Capture{codec: charset.UTF8}, table)}
		f.reset()
		inParts := seed%2 == 1
		for i := range records {
			if err := f.take(&records[i], entries[i]); err != nil {
				t.Fatal(err)
			}
			if i == len(records)-1 || inParts && r.IntN(4) == 0 {
				deliver(t, f, target)
			}
		}
		if !maps.Equal(target, source.rows) || f.ahead && !inParts {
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
		} else {
			target[row.Int(0)] = row.Int(1)
		}
	}
	f.clear()
}
