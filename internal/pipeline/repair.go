package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
)

// repairBytes ends a batch of a repair early when its rows are large.
const repairBytes = 8 << 20

// reread adds to b the rows with these keys as they are now, and a delete for each
// that the source lacks and that is true in sweep. Once b is over most bytes, it
// returns the keys that it has not got to.
func (w *writer) reread(ctx context.Context, b *change.Batch, keys []change.Key, sweep map[change.Key]bool, most int) ([]change.Key, error) {
	errFull := errors.New("the batch is full")
	found := make(map[change.Key]bool, len(keys))
	lookup := &Lookup{Table: w.table, Keys: keys, Visit: func(rows *change.Batch) error {
		for _, e := range rows.Events {
			b.AddCopy(change.Update, rows.Row(e.After))
			found[rows.Row(e.After).Key()] = true
		}
		if b.Size() > most {
			return errFull
		}
		return nil
	}}
	w.Source.Lookup(ctx, lookup)
	left := slices.DeleteFunc(slices.Clone(keys), func(key change.Key) bool { return found[key] })
	if errors.Is(lookup.Err, errFull) {
		return left, nil
	}
	for _, key := range left {
		if !sweep[key] {
			continue
		}
		if id, _, ok := b.AddKey(key); ok {
			b.AddEvent(change.Delete, id)
		}
	}
	return nil, lookup.Err
}

// repair makes the target's rows with these keys what the source's are now. Of
// those that the source lacks, it removes only the ones in sweep. The last of its
// transactions writes the entries.
func (w *writer) repair(ctx context.Context, keys, sweep []change.Key, entries ...Entry) error {
	swept := make(map[change.Key]bool, len(sweep))
	for _, key := range sweep {
		swept[key] = true
	}
	asides := map[string]bool{}
	err := eachPage(ctx, w.Target.(Mirror), keyOf(AsidePrefix, w.table.Source, ""), func(page []Entry) error {
		for _, note := range page {
			asides[note.Key] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	keys = slices.Concat(keys, sweep)
	slices.Sort(keys)
	for b := new(change.Batch); ; {
		b.Reset(w.table.Table)
		left, err := w.reread(ctx, b, keys, swept, repairBytes)
		if err != nil {
			return err
		}
		next := w.newWrite(ctx, b)
		if len(asides) > 0 {
			next.withdraw(asides)
		}
		if keys = left; len(left) == 0 {
			next.entries = append(next.entries, entries...)
		}
		next.err = next.overtake()
		if w.commit(ctx, []*write{next}); next.err != nil || len(left) == 0 {
			return next.err
		}
	}
}

// withdraw takes back the notes of the keys that the batch has, and were set aside.
// A row that is refused again gets a new one.
func (w *write) withdraw(asides map[string]bool) {
	w.withdrawn = map[string]bool{}
	for _, e := range w.batch.Events {
		if key := asideKey(w.table, w.batch.Row(e.Keyed()).Key()); asides[key] {
			w.withdrawn[key] = true
		}
	}
}
