package spooled

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/spool"
)

// Attachment is a table that is to be read.
type Attachment struct {
	Table *pipeline.Table
	Name  Name
	At    Position
	// Gap, if set, refuses the table, unless the ledger has a reason of its own.
	Gap string
	// Goal holds the beat at which it has caught up, once that is known.
	Goal *atomic.Int64
	// Reread is as for [pipeline.Capture.Attach].
	Reread bool

	Images Images
	// Sparse is set when a before image need have only the key.
	Sparse bool
	// Patches is set when the target makes do with the cells that an update has.
	Patches bool
	// A table with a filter has a Judge, or else Sways, if its images lack columns
	// of the filter. That reports whether an after image changes one of them.
	Judge Judge
	Sways func(image []byte) bool
	// Converges is set when some updates are known only by an OpRefresh that comes later,
	// so that the target's row need not be the log's before image.
	Converges bool
	// KeyIndex is what an OpRekey calls the index of the table's key.
	KeyIndex string
	// Marking, if set, is the table's now, and takes the place of At's. If Doubt has a cause, that
	// happens only with a repair, once the table has caught up, so that a restart finds it again.
	Marking, Doubt string
}

// Judge evaluates a table's filter on the images of one part.
type Judge interface {
	Reset()
	// Summon sets the entry's verdicts, which Passes reads after Decide.
	Summon(r *Record, e *Entry)
	Decide(ctx context.Context, stage *change.Batch) error
	Passes(verdict int32) bool
}

// feed is an attached table, and turns its records into events.
type feed struct {
	table             *pipeline.Table
	source            pipeline.Source
	name              string
	tally             *tally
	images            Images
	sparse, patches   bool
	judge             Judge
	sways             func([]byte) bool
	paired, converges bool
	keyIndex          string
	// marking is the table's now. at has an older one while doubted has a cause.
	marking, doubted string
	// faults are those of the record in hand.
	faults []Fault

	// at is how far it has been read, and stored how far the target knows that.
	at       Position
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
	debt            debt

	// These are for the current part. The events of stage are delivered as they
	// are, unless some have to be completed.
	part    int32
	stage   change.Batch
	entries []Entry
	fetch   fetcher
	// grown is set once they have taken much memory, which goes when they lie idle.
	grown   bool
	cleared time.Time
}

// Entry is a record whose images have been decoded.
type Entry struct {
	op            byte
	commit        int32
	Before, After change.RowID
	// The verdicts are the judge's, if there is one.
	BeforeVerdict, AfterVerdict int32
	seq                         int64
	// taken counts the round's transactions up to this one.
	taken int
	// err is why the after image cannot be delivered. A bad cell of the before image
	// is only left unavailable.
	err       error
	badBefore bool
	// swayed is set for a change that may take the row out of a filter with no judge.
	swayed bool
	// short is set when the log lacks a value that the change wrote.
	short bool
}

func newFeed(a Attachment, source pipeline.Source, paired bool) *feed {
	f := &feed{
		paired: paired, converges: a.Converges, keyIndex: a.KeyIndex, marking: cmp.Or(a.Marking, a.At.Marking), doubted: a.Doubt,
		table: a.Table, source: source, name: a.Name.Log, images: a.Images, sparse: a.Sparse, patches: a.Patches, judge: a.Judge, sways: a.Sways,
		at: a.At, stored: a.At.Place, storedAt: time.Now(), goal: a.Goal, reread: a.Reread && len(a.Table.Key) > 0,
	}
	if f.doubted == "" {
		f.at.Marking = f.marking
	}
	f.reset()
	return f
}

// advance never goes back.
func (f *feed) advance(to Point) {
	if to.Place > f.at.Place {
		to.Beat = max(to.Beat, f.at.Beat)
		f.at.Point, f.located = to, false
	}
}

func (f *feed) reset() {
	f.consumed, f.ahead, f.doubt, f.moves = 0, false, nil, moves{}
	f.debt.load(f.at.Owed)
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
		f.judge.Reset()
	}
}

// recordSize is about what the record takes once it is decoded.
func (f *feed) recordSize(r *Record) int {
	const cellSize = 24
	return len(r.Before) + len(r.After) + 2*cellSize*len(f.table.Columns)
}

var errRekeyed = errors.New("an update has changed a key in place, and the log lacks the old one")

func (f *feed) take(r *Record, e Entry) (err error) {
	e.op, e.Before, e.After = r.Op, change.NoRow, change.NoRow
	if r.Op == OpUpdate || r.Op == opReplace || r.Op == OpDelete {
		e.Before, _ = f.stage.AddRow()
	}
	if r.Op == OpUpdate || r.Op == opReplace || r.Op == OpInsert || r.Op == OpTouch || r.Op == OpRefresh {
		e.After, _ = f.stage.AddRow()
	}
	if err := f.decode(r, &e); err != nil {
		return errors.Join(errRecord, err)
	}
	switch r.Op {
	case OpDoubt, OpReload, OpGap:
		e.err = errors.New(string(r.After))
	case OpUpdate:
		e.swayed = f.sways != nil && f.sways(r.After)
	case OpRekey:
		if len(r.After) > 0 && string(r.After) != f.keyIndex {
			return nil
		}
		e.op, e.err = OpDoubt, errRekeyed
	}
	if f.judge != nil && !f.reread && r.Op != OpRefresh {
		f.judge.Summon(r, &e)
	}
	if r.Op == opReplace {
		if e.op = OpUpdate; f.moves.differ(&f.stage, e.Before, e.After) {
			gone := e
			gone.op, gone.After, gone.err, gone.seq = OpDelete, change.NoRow, nil, e.seq-1
			f.entries, e.op, e.Before = append(f.entries, gone), OpInsert, change.NoRow
		}
	}
	f.entries = append(f.entries, e)
	return nil
}

// assemble makes the part's events. With an error for a row, it returns that
// entry's taken.
func (f *feed) assemble(ctx context.Context) (int, error) {
	if f.judge != nil {
		if err := f.judge.Decide(ctx, &f.stage); err != nil {
			return 0, err
		}
	}
	for i := range f.entries {
		e := &f.entries[i]
		var err error
		switch {
		case e.op == OpAlter:
		case e.op == OpStatement:
			f.moves.forget()
		case e.op == OpTruncate:
			f.moves.forget()
			f.emit(change.Truncate, change.NoRow, change.NoRow, e)
		case e.op == OpTruncatePart:
			f.raise(pipeline.Doubt{Cause: "a partition of it has been truncated"})
		case e.op == OpDoubt, e.op == OpReload:
			f.raise(pipeline.Doubt{Cause: e.err.Error(), Reload: e.op == OpReload})
		case e.op == OpGap:
			err = f.table.Gap(e.err.Error())
		case f.reread, e.op == OpRefresh:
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

// raise is for a doubt under which rows may have gone.
func (f *feed) raise(d pipeline.Doubt) {
	if d.Emptied = true; f.doubt == nil || !f.doubt.Reload {
		f.doubt = &d
	}
}

func (f *feed) emit(op change.Op, before, after change.RowID, e *Entry) {
	f.stage.Events = append(f.stage.Events, change.Event{Op: op, Before: before, After: after, Commit: e.commit, Seq: e.seq})
	// With no judge, only reading a row shows whether it passes the filter.
	switch event := len(f.stage.Events) - 1; {
	case after == change.NoRow:
	case e.swayed && op == change.Update:
		f.fetch.want(event, remove)
	case f.sways != nil:
		f.fetch.want(event, omit)
	case f.stage.Row(after).Whole():
	case op == change.Insert && e.op == OpUpdate && f.hasKey(e.Before):
		f.fetch.wantMoved(event, e.Before)
	case op == change.Update && f.patches && !e.short:
		f.fetch.want(event, patch)
	default:
		f.fetch.want(event, keep)
	}
}

// hasKey is false for an image whose key could not be read. No target has such a row.
func (f *feed) hasKey(id change.RowID) bool {
	return id != change.NoRow && !slices.ContainsFunc(f.table.Key, f.stage.Row(id).Unavailable)
}

// assembleEntry turns a row that enters or leaves the filter, or changes its key,
// into an insert or a delete.
func (f *feed) assembleEntry(e *Entry) error {
	was, is := e.Before != change.NoRow, e.After != change.NoRow
	if f.judge != nil {
		was, is = was && f.judge.Passes(e.BeforeVerdict), is && f.judge.Passes(e.AfterVerdict)
	}
	// An update that is yet to be read may be what took the row out of the filter.
	hidden := f.converges && !was && f.hasKey(e.Before)
	if hidden {
		was, e.Before = true, f.keyOnly(e.Before)
	}
	switch {
	case is && e.err != nil && f.sways == nil:
		return e.err
	case len(f.table.Key) == 0:
		f.assembleKeyless(e, was, is)
		return nil
	case is && !f.hasKey(e.After) && e.err != nil:
		return e.err
	case is && !f.hasKey(e.After), was && !f.hasKey(e.Before) && !e.badBefore:
		return fmt.Errorf("a change in the log lacks a column of its key, as after a rename, or has one that cannot be read; run `syphon reload FILE %s`", f.table.Source)
	}
	was = was && f.hasKey(e.Before)
	moved, first := e.op == OpUpdate && f.moves.differ(&f.stage, e.Before, e.After), len(f.stage.Events)
	switch {
	case was && is && !moved, is && e.op == OpTouch:
		f.moves.settle(f, e, e.After)
		before := e.Before
		if hidden || f.sparse && !f.stage.Row(before).Whole() {
			before = change.NoRow // its unknown cells would be taken for the new row's
		}
		f.emit(change.Update, before, e.After, e)
		return nil
	case was && moved:
		f.leave(e)
	case was:
		f.moves.settle(f, e, e.Before)
		f.emit(change.Delete, e.Before, change.NoRow, e)
	}
	if is && moved {
		f.moves.arrive(f, e)
	}
	if is {
		f.emit(change.Insert, change.NoRow, e.After, e)
	}
	for i := first; moved && was && is && i < len(f.stage.Events); i++ {
		switch event := &f.stage.Events[i]; {
		case event.Op == change.Delete:
			event.Moved, event.Twin = true, e.After
		case event.After == e.After:
			event.Moved, event.Twin = true, e.Before
		}
	}
	return nil
}

func (f *feed) assembleKeyless(e *Entry, was, is bool) {
	switch {
	case e.op == OpTouch:
	case was && !f.stage.Row(e.Before).Whole(), is && !f.stage.Row(e.After).Whole():
		f.raise(pipeline.Doubt{Cause: "changes in the log lack values of columns that it has now"})
	case was && is:
		f.emit(change.Update, e.Before, e.After, e)
	case was:
		f.emit(change.Delete, e.Before, change.NoRow, e)
	case is:
		f.emit(change.Insert, change.NoRow, e.After, e)
	}
}

// rereadEntry takes only the keys from the log, which gets past a value that has
// been mended since.
func (f *feed) rereadEntry(e *Entry) {
	f.ahead = true
	if f.hasKey(e.Before) && (!f.hasKey(e.After) || f.moves.differ(&f.stage, e.Before, e.After)) {
		f.probe(e.Before, e, remove)
	}
	if f.hasKey(e.After) {
		f.probe(e.After, e, remove)
	}
}

func (f *feed) keyOnly(image change.RowID) change.RowID {
	id, row := f.stage.AddRow()
	for _, i := range f.table.Key {
		row.Share(i, f.stage.Row(image))
	}
	return id
}

// probe adds an event that gives the row with that image's key as it is now.
func (f *feed) probe(image change.RowID, e *Entry, gone ifGone) {
	id, op := f.keyOnly(image), change.Update
	if e.op == OpInsert || gone == omit {
		op = change.Insert
	}
	f.stage.Events = append(f.stage.Events, change.Event{Op: op, Before: change.NoRow, After: id, Commit: e.commit, Seq: e.seq})
	f.fetch.want(len(f.stage.Events)-1, gone)
}
