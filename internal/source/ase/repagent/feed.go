package repagent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/spool"
)

// feed is an attached table, and turns its records into events.
type feed struct {
	table  *pipeline.Table
	source pipeline.Source
	name   string
	tally  *tally
	images *imageDecoder
	// judge is nil for a table with no filter.
	judge *judge

	// at is how far it has been read, and stored how far the target knows that.
	at       position
	cursor   spool.Cursor
	located  bool
	stored   spool.Position
	storedAt time.Time
	// goal is the beat at which it has caught up, and nil once it has. Until then,
	// reread makes every change give its row as it is now.
	goal   *atomic.Int64
	reread bool
	// described is set once the catalog has been looked at, and strange by a row
	// whose columns are not those that it had.
	described, strange bool

	// These are for the current round.
	active, touched bool
	consumed        int64
	ahead           bool
	doubt           *pipeline.Doubt
	moves           moves

	// These are for the current part. The events of stage are delivered as they
	// are, unless some have to be completed.
	part    int32
	stage   change.Batch
	entries []entry
	fetch   fetcher
	// grown is set once they have taken much memory, which goes when they lie idle.
	grown   bool
	cleared time.Time
}

// entry is a record whose images have been decoded.
type entry struct {
	op            byte
	commit        int32
	before, after change.RowID
	// The verdicts are the judge's, if there is one.
	beforeVerdict, afterVerdict int32
	seq                         int64
	// taken counts the round's transactions up to this one.
	taken int
	// err is why the after image cannot be delivered. A bad cell of the before image
	// is only left unavailable.
	err       error
	badBefore bool
}

func (c *Capture) newFeed(t *pipeline.Table, at position, reread bool) (*feed, error) {
	f := &feed{
		table: t, source: c.source, name: c.logName(t.Source), images: newImageDecoder(c, t),
		at: at, stored: at.place, storedAt: time.Now(), reread: reread && len(t.Key) > 0,
	}
	f.tally = c.ledger.tally(t.Source, f.name)
	filter, err := ase.TableFilter(t)
	if filter != nil {
		f.judge = newJudge(c, t, filter)
	}
	f.reset()
	return f, err
}

// advance never goes back.
func (f *feed) advance(to point) {
	if to.place > f.at.place {
		to.beat = max(to.beat, f.at.beat)
		f.at.point, f.located = to, false
	}
}

func (f *feed) reset() {
	f.consumed, f.ahead, f.doubt, f.moves = 0, false, nil, moves{}
	f.clear()
}

func (f *feed) clear() {
	const keptBytes = 64 << 10
	if f.touched {
		f.grown = f.grown || f.stage.Size()+f.fetch.out.Size() > keptBytes
		f.cleared = time.Now()
	} else if f.grown && time.Since(f.cleared) > time.Second {
		f.stage, f.entries, f.fetch, f.grown = change.Batch{}, nil, fetcher{}, false
	}
	f.stage.Reset(f.table.Table)
	f.part++
	f.touched, f.entries = false, f.entries[:0]
	f.fetch.reset()
	if f.judge != nil {
		f.judge.reset()
	}
}

// recordSize is about what the record takes once it is decoded.
func (f *feed) recordSize(r *record) int {
	const cellSize = 24
	return len(r.before) + len(r.after) + 2*cellSize*len(f.table.Columns)
}

func (f *feed) take(r *record, e entry) (err error) {
	e.op, e.before, e.after = r.op, change.NoRow, change.NoRow
	if r.op == opUpdate || r.op == opDelete {
		e.before, _ = f.stage.AddRow()
	}
	if r.op == opUpdate || r.op == opInsert || r.op == opTouch {
		e.after, _ = f.stage.AddRow()
	}
	if err := f.images.decode(&f.stage, r, &e); err != nil {
		return errors.Join(errRecord, err)
	}
	f.strange, f.images.strange = f.images.strange, false
	if f.judge != nil && !f.reread {
		f.judge.summon(r, &e)
	}
	f.entries = append(f.entries, e)
	return nil
}

// assemble makes the part's events. With an error for a row, it returns that
// entry's taken.
func (f *feed) assemble(ctx context.Context) (int, error) {
	if f.judge != nil {
		if err := f.judge.decide(ctx); err != nil {
			return 0, err
		}
	}
	for i := range f.entries {
		e := &f.entries[i]
		var err error
		switch {
		case e.op == opTruncate:
			f.moves.forget()
			f.emit(change.Truncate, change.NoRow, change.NoRow, e)
		case e.op == opTruncatePart:
			f.doubt = &pipeline.Doubt{Cause: "a partition of it has been truncated", Emptied: true}
		case f.reread:
			f.rereadEntry(e)
		default:
			err = f.assembleEntry(e)
		}
		if err != nil {
			return e.taken, err
		}
	}
	return 0, nil
}

func (f *feed) emit(op change.Op, before, after change.RowID, e *entry) {
	f.stage.Events = append(f.stage.Events, change.Event{Op: op, Before: before, After: after, Commit: e.commit, Seq: e.seq})
	if after != change.NoRow && !f.stage.Row(after).Whole() {
		f.fetch.want(len(f.stage.Events)-1, keep)
	}
}

// hasKey is false for an image whose key could not be read. No target has such a row.
func (f *feed) hasKey(id change.RowID) bool {
	return id != change.NoRow && !slices.ContainsFunc(f.table.Key, f.stage.Row(id).Unavailable)
}

// assembleEntry turns a row that enters or leaves the filter, or changes its key,
// into an insert or a delete.
func (f *feed) assembleEntry(e *entry) error {
	was, is := e.before != change.NoRow, e.after != change.NoRow
	if f.judge != nil {
		was, is = was && f.judge.passes(e.beforeVerdict), is && f.judge.passes(e.afterVerdict)
	}
	switch {
	case is && e.err != nil:
		return e.err
	case len(f.table.Key) == 0:
		f.assembleKeyless(e, was, is)
		return nil
	case is && !f.hasKey(e.after), was && !f.hasKey(e.before) && !e.badBefore:
		return fmt.Errorf("a change in the log lacks a column of its key, as after a rename; run `syphon reload FILE %s`", f.table.Source)
	}
	was = was && f.hasKey(e.before)
	moved := e.op == opUpdate && f.moves.differ(&f.stage, e.before, e.after)
	switch {
	case was && is && !moved, is && e.op == opTouch:
		f.moves.settle(f, e, e.after)
		f.emit(change.Update, e.before, e.after, e)
		return nil
	case was && moved:
		f.leave(e)
	case was:
		f.moves.settle(f, e, e.before)
		f.emit(change.Delete, e.before, change.NoRow, e)
	}
	if is && moved {
		f.moves.arrive(f, e)
	}
	if is {
		f.emit(change.Insert, change.NoRow, e.after, e)
	}
	return nil
}

func (f *feed) assembleKeyless(e *entry, was, is bool) {
	switch {
	case e.op == opTouch:
	case was && !f.stage.Row(e.before).Whole(), is && !f.stage.Row(e.after).Whole():
		f.doubt = &pipeline.Doubt{Cause: "changes in the log have other columns than it has now", Emptied: true}
	case was && is:
		f.emit(change.Update, e.before, e.after, e)
	case was:
		f.emit(change.Delete, e.before, change.NoRow, e)
	case is:
		f.emit(change.Insert, change.NoRow, e.after, e)
	}
}

// rereadEntry takes only the keys from the log, which gets past a value that has
// been mended since.
func (f *feed) rereadEntry(e *entry) {
	f.ahead = true
	if f.hasKey(e.before) && (!f.hasKey(e.after) || f.moves.differ(&f.stage, e.before, e.after)) {
		f.probe(e.before, e, remove)
	}
	if f.hasKey(e.after) {
		f.probe(e.after, e, remove)
	}
}

// probe adds an event that gives the row with that image's key as it is now.
func (f *feed) probe(image change.RowID, e *entry, gone ifGone) {
	id, row := f.stage.AddRow()
	for _, i := range f.table.Key {
		row.Share(i, f.stage.Row(image))
	}
	op := change.Update
	if e.op == opInsert || gone == omit {
		op = change.Insert
	}
	f.stage.Events = append(f.stage.Events, change.Event{Op: op, Before: change.NoRow, After: id, Commit: e.commit, Seq: e.seq})
	f.fetch.want(len(f.stage.Events)-1, gone)
}
