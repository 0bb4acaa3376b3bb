package targettest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// Parts is a pipeline.Parts of batches that are ready. Each part is wiped once the
// next is asked for, and the mark is withheld until the end.
type Parts struct {
	Parts [][]*change.Batch
	Final pipeline.Mark
	// AtEnd, if set, is called after the last part. Its error replaces io.EOF.
	AtEnd func() error

	next int
}

// Next implements pipeline.Parts.
func (p *Parts) Next() ([]*change.Batch, error) {
	if p.next > 0 {
		for _, b := range p.Parts[p.next-1] {
			wipe(b)
		}
	}
	if p.next++; p.next <= len(p.Parts) {
		return p.Parts[p.next-1], nil
	}
	if p.AtEnd != nil {
		if err := p.AtEnd(); err != nil {
			return nil, err
		}
	}
	return nil, io.EOF
}

// Mark implements pipeline.Parts.
func (p *Parts) Mark() pipeline.Mark {
	if p.next <= len(p.Parts) {
		panic("the mark was asked for before the end")
	}
	return p.Final
}

// NewParts makes a part of each batch.
func NewParts(mark pipeline.Mark, batches ...*change.Batch) *Parts {
	return &Parts{Parts: slices.Collect(slices.Chunk(batches, 1)), Final: mark}
}

// TryParts applies each batch as a part of one transaction.
func (d *Driver) TryParts(batches ...*change.Batch) error {
	return d.Target.ApplyParts(d.Context(), NewParts(d.Mark(), batches...))
}

func wholeParts(d *Driver) {
	t, other := Pairs("t"), Pairs("other")
	d.Copy(t, Row{"1", "a"})
	d.Copy(other)
	parts := func() *Parts {
		return &Parts{Final: d.Mark("position", "1"), Parts: [][]*change.Batch{
			{Batch(t, Truncate(), Insert("2", "b"), Insert("3", "c")), Batch(other, Insert("1", "x"))},
			{},
			{Batch(other), Batch(t, Delete("2"), Update("3", "d"))},
		}}
	}
	untouched := func() error {
		d.Want(t, Row{"1", "a"})
		d.Want(other)
		d.WantEntries()
		return nil
	}
	for _, cause := range []error{errors.New("the spool is damaged"), fmt.Errorf("read the spool: %w", io.EOF)} {
		failing := parts()
		failing.AtEnd = func() error { return cause }
		err := d.Target.ApplyParts(d.Context(), failing)
		if d.wantError(err, cause); change.IsTransient(err) {
			d.Fatalf("%v was made transient", err)
		}
	}
	stale, cancelled := parts(), parts()
	stale.Final.Fence--
	d.wantError(d.Target.ApplyParts(d.Context(), stale), pipeline.ErrFenced)
	ctx, cancel := context.WithCancel(d.Context())
	defer cancel()
	cancelled.AtEnd = func() error { cancel(); return nil }
	d.wantError(d.Target.ApplyParts(ctx, cancelled), context.Canceled)

	// A heartbeat gets through at once, or when the transaction has ended.
	good, beat := parts(), make(chan error, 1)
	good.AtEnd = func() error {
		defer func() { go func() { beat <- d.Target.Write(d.Context(), d.Mark("beat", "1")) }() }()
		return untouched()
	}
	d.OK(d.Target.ApplyParts(d.Context(), good))
	d.OK(<-beat)
	d.Want(t, Row{"3", "d"})
	d.Want(other, Row{"1", "x"})
	d.OK(d.Target.ApplyParts(d.Context(), NewParts(d.Mark("empty", "1"))))
	d.WantEntries("position", "1", "beat", "1", "empty", "1")
}

func faultsInParts(d *Driver) {
	d.mirror()
	t := Table("t", 1, Col("id", change.Int32), Col("v", change.Text), Opt("w", change.Text))
	d.Copy(t, Row{"1", "a", "a"}, Row{"2", "b", "b"})
	d.WantFault(d.TryParts(Batch(t, Insert("3", "c", "c")), Batch(t, Insert("4", "d", "d"), Insert("5", Null, "e"))), t, "id=5", "v", "refused")
	d.WantFault(d.TryParts(Batch(t, Insert("3", "c", "c")), Batch(t, Update("3", Null, Unknown))), t, "id=3", "v", "refused")
	strict := Batch(t, Insert("1", "x", "x"), Insert("2", "x", "x"))
	strict.Conflicts.OnDuplicate = change.Fail
	d.WantFault(d.TryParts(Batch(t, Delete("1")), strict), t, "id=2", "", "on_duplicate")
	want := []Row{{"1", "a", "a"}, {"2", "b", "b"}}
	d.Want(t, want...)

	var batches []*change.Batch
	refused := 0
	for n := range 80 {
		row := Row{strconv.Itoa(10 + n), "fine", Null}
		events := []Event{Insert(row...)}
		if n%20 == 5 {
			events = append(events, Insert(strconv.Itoa(-n), Null, Null))
		}
		b := Batch(t, events...)
		b.Conflicts.Refuse = func(change.Row, *change.TableError) error { refused++; return nil }
		batches, want = append(batches, b), append(want, row)
	}
	mark := d.Mark()
	mark.Late = func() []pipeline.Entry { return d.Mark("refused", strconv.Itoa(refused)).Entries }
	d.OK(d.Target.ApplyParts(d.Context(), NewParts(mark, batches...)))
	d.Want(t, want...)
	d.WantEntries("refused", "4")

	d.OK(d.Target.Exec(d.Context(), "create unique index moving on t (w)"))
	d.OK(d.TryParts(Batch(t, Insert("3", "c", "c")), Batch(t, Update("1", "a", "b"), Update("2", "b", "a"))))
	d.Want(t, append(want[2:], Row{"1", "a", "b"}, Row{"2", "b", "a"}, Row{"3", "c", "c"})...)
}
