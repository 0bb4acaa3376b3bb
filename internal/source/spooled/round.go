package spooled

import (
	"context"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/spool"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

const (
	// partBytes bounds the rows of one part, and apart from them its long values.
	partBytes = 12 << 20
	// mostScanned keeps a cohort with few changes of its own from taking a long turn.
	mostScanned = 200_000
	// storeInterval is how often a table with no changes has its position stored,
	// which is what lets the spool, and under ack: target the source, move on.
	storeInterval = 5 * time.Second
)

// round is one cohort's transactions that are to be committed together.
type round struct {
	*Reader
	walker  Walker
	pairer  pairer
	cohort  []*feed
	through spool.Position
	// from is where the cohort is, and end the last transaction that has been read whole.
	from, end Point
	cursor    spool.Cursor
	received  int64
	// beat is the last one before the first change.
	beat int64
	// most, unless zero, bounds the transactions, of which taken have been begun.
	most, taken, scanned int
	// within is set in the middle of a transaction, and done when no more is to be read.
	within, done bool
	// sent is set once a part has been handed over.
	sent bool

	// The rest is for the current part. listed is set once commits has the current
	// transaction.
	touched  []*feed
	commits  []change.Commit
	arena    []byte
	listed   bool
	excluded bool
	ordinal  int64
}

func (o *round) reset(r *Reader, from, through spool.Position) {
	*o = round{Reader: r, walker: Walker{Reader: r.spool}, cohort: o.cohort[:0], through: through, touched: o.touched[:0], commits: o.commits[:0], arena: o.arena[:0]}
	for _, f := range r.members {
		if f.active = f.at.Place == from; f.active {
			f.reset()
			o.cohort, o.from = append(o.cohort, f), f.at.Point
		}
	}
	o.end, o.beat = o.from, o.from.Beat
}

// start returns the first part.
func (o *round) start(ctx context.Context) []*pipeline.Delivery {
	i := slices.IndexFunc(o.cohort, func(f *feed) bool { return f.located })
	var err error
	if i >= 0 {
		o.cursor = o.cohort[i].cursor
	} else if o.cursor, err = o.ledger.Spool.Seek(o.from.Place); err != nil {
		return o.spoolFault(err)
	}
	o.walker.MoveTo(o.cursor)
	deliveries := o.part(ctx)
	if len(deliveries) == 0 {
		o.release(nil)
	}
	return deliveries
}

func (o *round) part(ctx context.Context) []*pipeline.Delivery {
	if !slices.ContainsFunc(o.touched, (*feed).hasMore) {
		for _, f := range o.touched {
			f.clear()
		}
		o.touched, o.commits, o.arena, o.listed = o.touched[:0], o.commits[:0], o.arena[:0], false
		if failed := o.scan(ctx); failed != nil {
			return failed
		}
		for _, f := range o.touched {
			if taken, err := f.assemble(ctx); err != nil {
				return o.fail(ctx, f, taken, err)
			}
		}
	}
	room := partBytes
	for _, f := range o.touched {
		if err := f.complete(ctx, &room); err != nil {
			return o.fail(ctx, f, 0, err)
		}
	}
	if !o.done || slices.ContainsFunc(o.touched, (*feed).hasMore) {
		o.sent = true
		deliveries := make([]*pipeline.Delivery, len(o.touched))
		for i, f := range o.touched {
			deliveries[i] = o.delivery(f)
			deliveries[i].Unfinished = true
		}
		return deliveries
	}
	return o.lastPart()
}

// fail first delivers the transactions before the one with a bad row, which is the
// round's taken-th.
func (o *round) fail(ctx context.Context, f *feed, taken int, err error) []*pipeline.Delivery {
	if taken <= 1 || o.sent {
		return []*pipeline.Delivery{{Table: f.table, Err: err}}
	}
	o.reset(o.Reader, o.from.Place, o.through)
	o.most = taken - 1
	return o.start(ctx)
}

func (o *round) delivery(f *feed) *pipeline.Delivery {
	b := f.batch()
	b.Origin, b.Commits = f.at.Epoch, o.commits
	return &pipeline.Delivery{Table: f.table, Batch: b, Beat: o.beat, Moves: f.moves.any, Ahead: f.ahead, Doubt: f.doubt, Heirs: f.fetch.heirs}
}

func (o *round) lastPart() (deliveries []*pipeline.Delivery) {
	o.ledger.mu.Lock()
	pressed := o.ledger.full != ""
	o.ledger.mu.Unlock()
	now := time.Now()
	for _, f := range o.cohort {
		at := f.at
		at.Point, at.Beat, at.Owed = o.end, max(o.end.Beat, at.Beat), f.debt.text()
		// A table that has just begun may lead, and is not in step before the others come.
		caughtUp := len(o.cohort) == len(o.members) && f.goal != nil && f.goal.Load() > 0 && at.Beat >= f.goal.Load() && at.Owed == ""
		if caughtUp && f.doubted != "" {
			at.Marking = f.marking
			f.raise(pipeline.Doubt{Cause: f.doubted})
		}
		stale := at.Place > f.stored && (pressed || now.Sub(f.storedAt) > storeInterval)
		if f.consumed > 0 || f.debt.tried || caughtUp || stale {
			d := o.delivery(f)
			d.Position, d.CaughtUp = o.ledger.format.Encode(at), caughtUp
			deliveries = append(deliveries, d)
		}
	}
	return deliveries
}

// scan reads up to the end of a transaction once it has a batch, and stops within
// one at twice that.
func (o *round) scan(ctx context.Context) []*pipeline.Delivery {
	w, limit := &o.walker, o.options.Config.Follow.BatchRows
	for rows, size := 0, 0; ; {
		if !o.within {
			o.done = o.sent || rows >= limit || size >= partBytes/2 || o.scanned >= mostScanned || o.taken == o.most && o.most > 0 ||
				o.end.Place == o.through || rows > 0 && w.header.Flags&FlagBeat != 0
			if o.done {
				return nil
			}
			if failed := o.enter(ctx); failed != nil || o.done {
				return failed
			}
		}
		record, count, err := o.pairer.next(w, o.ledger.format.Paired)
		if err != nil {
			return o.spoolFault(err)
		}
		if o.scanned++; record == nil {
			if w.header.Flags&FlagBeat != 0 {
				rows += o.collect()
			}
			o.within, o.end, o.cursor, o.received = false, w.point(), w.Cursor(), w.header.Received
			if rows == 0 && !o.sent {
				o.beat = max(o.beat, o.end.Beat)
			}
			continue
		}
		o.ordinal += count
		f := o.byName[string(record.Table)]
		if f == nil || !f.active {
			continue
		}
		if f.consumed += count; o.excluded {
			continue
		}
		if err := f.take(record, o.entry(f)); err != nil {
			return o.spoolFault(err)
		}
		if f.strange {
			f.strange = false
			if failed := o.describeBy(ctx, w.at); failed != nil {
				return failed
			}
		}
		if rows, size = rows+1, size+f.recordSize(record); rows >= 2*limit || size >= partBytes {
			return nil
		}
	}
}

// enter moves into the next transaction.
func (o *round) enter(ctx context.Context) []*pipeline.Delivery {
	w := &o.walker
	more, err := w.next(o.through)
	if err != nil {
		return o.spoolFault(err)
	}
	if o.done = !more; o.done {
		// A table's position need not be that of a commit which this spool has.
		o.end.Place = max(o.end.Place, o.through)
		return nil
	}
	o.within, o.listed, o.ordinal = true, false, 0
	o.taken++
	o.excluded = o.options.Origin.Excludes(w.header.User)
	if w.header.Flags&FlagDDL != 0 {
		return o.describeBy(ctx, w.at)
	}
	return nil
}

// entry starts one of the feed's in the current transaction.
func (o *round) entry(f *feed) Entry {
	if !o.listed {
		o.list()
	}
	if !f.touched {
		f.touched, o.touched = true, append(o.touched, f)
	}
	return Entry{commit: int32(len(o.commits) - 1), seq: o.ordinal, taken: o.taken}
}

func (o *round) list() {
	keep := func(buf []byte) []byte {
		start := len(o.arena)
		o.arena = buf
		return buf[start:len(buf):len(buf)]
	}
	h := &o.walker.header
	c := change.Commit{Time: h.Time}
	c.Position = keep(append(o.arena, o.walker.at...))
	c.ID = keep(append(o.arena, h.ID[:min(len(h.ID), o.options.IDSize)]...))
	c.User = keep(charset.AppendReplacing(o.arena, h.User, 1, o.options.Codec.AppendDecode))
	o.commits, o.listed = append(o.commits, c), true
}

// release moves the whole cohort on, and records what the target has stored.
func (o *round) release(deliveries []*pipeline.Delivery) {
	for _, f := range o.cohort {
		f.advance(o.end)
		f.cursor, f.located = o.cursor, true
	}
	l, now := o.ledger, time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, d := range deliveries {
		stored, _ := o.feeds.Load(d.Table.Source)
		f := stored.(*feed)
		f.stored, f.storedAt, f.at.Owed = f.at.Place, now, f.debt.text()
		if d.CaughtUp {
			f.goal, f.reread, f.doubted, f.at.Marking = nil, false, "", f.marking
		}
		t := f.tally
		t.at, t.delivered = f.at, t.delivered+f.consumed
		t.after, t.since = max(t.after, f.at.Beat), max(t.since, o.received)
	}
}
