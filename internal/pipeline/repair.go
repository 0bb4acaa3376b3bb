package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
)

const (
	keyListFormat = 1
	// keyListBytes bounds one note of changed keys.
	keyListBytes = 48 << 10
	// repairBytes ends a batch of a repair early when its rows are large.
	repairBytes = 8 << 20
)

// keyList is keys of one table, as they are stored.
type keyList struct {
	Format int `json:"format"`
	// Form is the table's keyForm when they were listed.
	Form string   `json:"form"`
	Keys [][]byte `json:"keys,omitempty"`
	// Sweep has further keys, whose rows are deleted if the source lacks them.
	Sweep [][]byte `json:"sweep,omitempty"`
}

// keyForm changes when an altered column makes the bytes of old keys mean something else.
func (t *Table) keyForm() string {
	var form strings.Builder
	for _, i := range t.Key {
		switch typ := t.Columns[i].Type; {
		case typ.Kind.HasBytes():
			form.WriteString("bytes ")
		case typ.Kind.IsExact() && typ.Kind != change.Numeric:
			form.WriteString("integer ")
		default:
			fmt.Fprintf(&form, "%s/%d ", typ.Kind, typ.Scale)
		}
	}
	return strings.TrimSpace(form.String())
}

func convertKeys[To, From change.Key | []byte](keys []From) []To {
	converted := make([]To, len(keys))
	for i, key := range keys {
		converted[i] = To(key)
	}
	return converted
}

func newKeyList(t *Table, keys, sweep []change.Key) *keyList {
	return &keyList{Format: keyListFormat, Form: t.keyForm(), Keys: convertKeys[[]byte](keys), Sweep: convertKeys[[]byte](sweep)}
}

// of returns no keys if they are of another form. A back-fill has then covered them.
func (l *keyList) of(t *Table) (keys, sweep []change.Key, err error) {
	switch {
	case l == nil || l.Format != keyListFormat:
		return nil, nil, errors.New("another format")
	case l.Form != t.keyForm():
		return nil, nil, nil
	}
	return convertKeys[change.Key](l.Keys), convertKeys[change.Key](l.Sweep), nil
}

func parseKeyList(t *Table, e Entry) (keys, sweep []change.Key, err error) {
	var list *keyList
	if err = json.Unmarshal([]byte(e.Value), &list); err == nil {
		keys, sweep, err = list.of(t)
	}
	if err != nil {
		return nil, nil, unreadable(e.Key, err)
	}
	return keys, sweep, nil
}

// listKeys lists the keys that a batch touches.
func listKeys(t *Table, b *change.Batch) (lists []*keyList) {
	room := 0
	for _, e := range b.Events {
		key := b.Row(e.Keyed()).AppendKey(nil)
		if room -= len(key); room < 0 || lists == nil {
			lists, room = append(lists, newKeyList(t, nil, nil)), keyListBytes
		}
		lists[len(lists)-1].Keys = append(lists[len(lists)-1].Keys, key)
	}
	return lists
}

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
