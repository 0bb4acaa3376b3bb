package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/syphon-cdc/syphon/internal/change"
)

// writer is the one writer of a table that has been copied. It knows what the
// target has stored for the table, until one of its writes fails.
type writer struct {
	*runner
	table *Table
	state *tableState
	// lane is nil for a table that is not followed.
	lane       *lane
	progressed func()
	// solo stands in for the lane where there is none.
	solo chan struct{}
	// wide is for a batch with technical columns.
	wide change.Batch

	// doubt, and the number of commits that had rows, may be read from any goroutine.
	commits atomic.Int64
	doubt   atomic.Pointer[doubt]
	// caughtUp is signalled by each delivery that has, and doubted by each new doubt.
	caughtUp, doubted chan struct{}
}

func (s *supervisor) newWriter(l *lane) *writer {
	w := &writer{
		runner: s.runner, table: s.table, state: s.state, lane: l, progressed: s.progressed,
		solo: make(chan struct{}, 1), caughtUp: make(chan struct{}, 1), doubted: make(chan struct{}, 1),
	}
	w.doubt.Store(s.state.doubt)
	return w
}

// do runs work as the writer. All its other methods must be called that way, or
// from its lane.
func (w *writer) do(ctx context.Context, work func(context.Context) error) error {
	if w.lane != nil {
		return w.lane.do(ctx, w, work)
	}
	w.solo <- struct{}{}
	defer func() { <-w.solo }()
	return work(ctx)
}

// write is one table's part of a transaction.
type write struct {
	*writer
	// ctx ends when the table may no longer be written.
	ctx   context.Context
	batch *change.Batch
	// position and raised are unset when those of the table stay as they are.
	position Position
	raised   *doubt
	entries  []Entry
	// overlap is the batch's, and ahead what the next one's will be.
	overlap, ahead int64
	replaced       int64

	sieve *sieve
	// withdrawn has the keys of the notes that the write takes back, if they exist.
	withdrawn map[string]bool
	unclash   unclashing
	// inParts is set when batch is only the latest of the transaction.
	inParts bool
	// tally is nil unless the run has an Observer, and the write has changes.
	tally Tally
	err   error
}

func (w *writer) newWrite(ctx context.Context, b *change.Batch) *write {
	return &write{writer: w, ctx: ctx, batch: b, overlap: w.state.ahead, ahead: w.state.ahead, replaced: w.countReplaced(b)}
}

// take makes a delivery the write's batch.
func (w *write) take(d *Delivery) {
	w.batch, w.position, w.replaced = d.Batch, d.Position, w.replaced+w.countReplaced(d.Batch)
	if w.observe(); d.Doubt != nil {
		w.raise(*d.Doubt)
	}
	if d.Ahead {
		w.err = w.overtake()
		w.overlap = w.ahead
	}
	if w.logged() == nil {
		return
	}
	// A beat does not number changes, so it lets in the whole batch or none of it.
	if w.overlap = -1; d.Moves || d.Beat < w.ahead {
		w.overlap = math.MaxInt64
	}
	if len(d.Heirs) > 0 && !w.inParts && w.err == nil {
		w.err = w.inherit(d.Heirs)
	}
	isTruncate := func(e change.Event) bool { return e.Op == change.Truncate }
	shared := !w.sweeps() || w.table.Existing == change.Merge
	if _, mirror := w.Target.(Mirror); mirror && shared && slices.ContainsFunc(w.batch.Events, isTruncate) {
		w.batch.Events = slices.DeleteFunc(w.batch.Events, isTruncate)
		w.raise(Doubt{Cause: "it has been truncated on the source", Emptied: true})
	}
}

// output is the batch as the target is given it.
func (w *write) output() *change.Batch {
	w.batch.Conflicts = w.conflicts()
	return w.table.widen(w.batch, &w.wide)
}

func (w *write) raise(d Doubt) { w.raised = cmp.Or(w.raised, w.doubt.Load()).with(d) }

// overtake records that the batch has rows as they are now, and so may have any
// change that is waiting.
func (w *write) overtake() error {
	if !w.table.Follows {
		return nil
	}
	newest, err := w.newest(w.ctx, w.table)
	w.ahead = max(w.ahead, newest)
	return err
}

// note commits entries, and no rows.
func (w *writer) note(ctx context.Context, edit func(*write)) error {
	next := w.newWrite(ctx, &change.Batch{Table: w.table.Table})
	edit(next)
	w.commit(ctx, []*write{next})
	return next.err
}

// addTo puts the write's conditions and state into the mark.
func (w *write) addTo(mark *Mark) {
	s := w.state
	add := func(item, value string) { mark.Entries = append(mark.Entries, s.entry(item, value)) }
	if s.position != "" {
		mark.Expect = append(mark.Expect, s.entry("position", string(s.position)))
	}
	if w.position != "" {
		add("position", string(w.position))
	}
	if w.ahead != s.ahead {
		add("ahead", strconv.FormatInt(w.ahead, 10))
	}
	if w.raised != nil {
		add("doubt", marshal(w.raised))
	}
	if w.replaced > 0 {
		add("replaced/"+replacedLater, strconv.FormatInt(s.replaced[replacedLater]+w.replaced, 10))
	}
	mark.Entries = append(mark.Entries, w.entries...)
	for key := range w.withdrawn {
		mark.Entries = append(mark.Entries, Entry{Key: key})
	}
	if errands, _ := w.controls.errandsOf(s.name); errands.tracking != "" && w.inParts {
		// The keys are too many to note, so a cutover must compare the whole table.
		mark.Entries = append(mark.Entries, Entry{Key: keyOf(controlPrefix, s.name, "tracking")})
	} else if errands.tracking != "" {
		for _, list := range listKeys(w.table, w.batch) {
			key := keyOf(changedPrefix, s.name, fmt.Sprintf("%s/%d-%d", errands.tracking, w.fence, w.notes.Add(1)))
			mark.Entries = append(mark.Entries, Entry{Key: key, Value: marshal(list)})
		}
	}
}

func (w *write) committed() {
	s := w.state
	s.position, s.ahead = cmp.Or(w.position, s.position), w.ahead
	s.replaced[replacedLater] += w.replaced
	if w.raised != nil {
		w.doubt.Store(w.raised)
		signal(w.doubted)
	}
	if w.sieve.committed(); len(w.batch.Events) > 0 {
		w.commits.Add(1)
	}
	if w.tally != nil {
		w.tally.Committed()
	}
}

// errAbandoned is for a write that was not made because another could not be.
var errAbandoned = errors.New("another table of the transaction has failed")

// commit applies the writes in one transaction. It leaves out any whose table
// fails or has been paused, and sets its err. Those of a log are then all left out.
func (r *runner) commit(ctx context.Context, writes []*write) {
	pending := slices.Clone(writes)
	for {
		// The revision is read first: any pause that it covers has by then
		// ended its table's context, and any later one fails the commit.
		mark := Mark{Fence: r.fence, Revision: r.controls.current()}
		pending = slices.DeleteFunc(pending, func(w *write) bool {
			w.err = cmp.Or(w.err, w.ctx.Err())
			return w.err != nil
		})
		if r.convoy != nil && len(pending) < len(writes) {
			for _, w := range pending {
				w.err = errAbandoned
			}
			return
		}
		if len(pending) == 0 {
			return
		}
		batches := make([]*change.Batch, len(pending))
		for i, w := range pending {
			batches[i] = w.output()
			w.addTo(&mark)
		}
		mark.Late = func() (entries []Entry) {
			for _, w := range pending {
				entries = append(entries, w.sieve.entries()...)
			}
			return entries
		}
		err := r.Target.Apply(ctx, batches, mark)
		if err == nil {
			for _, w := range pending {
				w.committed()
			}
			return
		}
		if errors.Is(err, ErrRevised) {
			err = r.controls.refresh(ctx)
		}
		if err != nil {
			blame(pending, err)
		}
	}
}

// blame gives err to the write whose table it names, which may find a way past
// it, or else to all.
func blame(writes []*write, err error) {
	if fault, ok := errors.AsType[*change.TableError](err); ok {
		if i := slices.IndexFunc(writes, func(w *write) bool { return w.table.Source == fault.Table }); i >= 0 {
			writes[i].err = writes[i].overcome(fault)
			return
		}
	}
	for _, w := range writes {
		w.err = err
	}
}

// replacedLater is the part of a table's count of replaced values that is not a
// range of its copy.
const replacedLater = "later"

// countReplaced also names one of the values in the log.
func (r *runner) countReplaced(b *change.Batch) (n int64) {
	for row, i := range b.Replacements {
		if n++; n == 1 {
			r.warn("writing a value with U+FFFD in it", change.RowError(row, i, fmt.Errorf("%s has characters that cannot be delivered", b.Table.Source)))
		}
	}
	return n
}
