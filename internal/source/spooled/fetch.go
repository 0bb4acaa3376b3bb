package spooled

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// fetchKeys bounds the rows that one lookup asks for.
const fetchKeys = 1000

// ifGone is what becomes of an event whose row the source no longer has.
type ifGone uint8

const (
	// keep leaves its cells unavailable.
	keep ifGone = iota + 1
	// patch is keep, also for a row that is locked.
	patch
	// omit drops it, and remove makes it a delete.
	omit
	remove
)

// fetcher completes events with the cells that the log lacks, which it reads by key.
// Those may be far larger than the events, so one stage may make many batches.
type fetcher struct {
	wanted map[int]ifGone
	// moved has the image with the old key of each wanted event that changes one, and
	// heirs those of the batch whose rows were not found.
	moved map[int]change.RowID
	heirs map[int]change.Key
	// sent is how many of the stage's events have been put into a batch.
	sent int
	out  change.Batch
	// locked has the keys of the last lookup that have been put off.
	locked map[change.Key]bool
	// keys is how many rows to ask for at once, or 0 for the most.
	keys int
}

func (x *fetcher) reset() {
	x.wanted, x.moved, x.heirs, x.sent = nil, nil, nil, 0
	x.out.Reset(nil)
}

func (x *fetcher) want(event int, gone ifGone) {
	if x.wanted == nil {
		x.wanted = map[int]ifGone{}
	}
	x.wanted[event] = gone
}

func (x *fetcher) wantMoved(event int, from change.RowID) {
	if x.want(event, keep); x.moved == nil {
		x.moved = map[int]change.RowID{}
	}
	x.moved[event] = from
}

func (f *feed) hasMore() bool { return f.fetch.sent < len(f.stage.Events) }

// batch holds the events of the last call of complete.
func (f *feed) batch() *change.Batch {
	if f.fetch.out.Table != nil {
		return &f.fetch.out
	}
	return &f.stage
}

// complete readies the next batch, and takes its size from room.
func (f *feed) complete(ctx context.Context, room *int) error {
	x := &f.fetch
	if x.wanted == nil && f.hasMore() {
		if f.moves.any {
			f.stage.Events = slices.DeleteFunc(f.stage.Events, func(e change.Event) bool { return e.Op == cancelled })
		}
		x.sent = len(f.stage.Events)
		return nil
	}
	x.out.Reset(f.table.Table)
	x.heirs = map[int]change.Key{}
	defer func() { *room -= x.out.Size() }()
	for f.hasMore() && x.out.Size() < *room {
		end, found, err := f.lookUp(ctx)
		if errors.Is(err, errTooLarge) {
			if len(x.out.Events) > 0 {
				return nil
			}
			x.out.Reset(f.table.Table)
			continue
		}
		if err != nil {
			return err
		}
		for ; x.sent < end; x.sent++ {
			f.send(x.sent, found)
		}
	}
	return nil
}

var errTooLarge = errors.New("the rows are too large to read at once")

// lookUp reads into the batch the rows that the events up to end want.
func (f *feed) lookUp(ctx context.Context) (end int, found map[change.Key]change.RowID, err error) {
	x := &f.fetch
	if x.keys == 0 {
		x.keys = fetchKeys
	}
	found = map[change.Key]change.RowID{}
	needed := false
	for end = x.sent; end < len(f.stage.Events) && len(found) < x.keys; end++ {
		if x.wanted[end] != 0 {
			found[f.stage.Row(f.stage.Events[end].After).Key()] = change.NoRow
			needed = needed || x.wanted[end] != patch
		}
	}
	before := x.out.Size()
	owing := f.converges && (f.debt.tried || len(f.debt.keys) > 0)
	lookup := &pipeline.Lookup{Table: f.table, Keys: slices.Sorted(maps.Keys(found)), Glance: owing, Visit: func(rows *change.Batch) error {
		if len(found) > 1 && x.out.Size()-before+rows.Size() > partBytes {
			return errTooLarge
		}
		for _, e := range rows.Events {
			found[rows.Row(e.After).Key()] = x.copyRow(rows, e.After)
		}
		return nil
	}}
	f.source.Lookup(ctx, lookup)
	if x.locked = nil; f.converges && errors.Is(lookup.Err, pipeline.ErrBlocked) {
		x.locked, lookup.Err = f.sift(ctx, lookup, found)
	}
	if errors.Is(lookup.Err, errTooLarge) {
		x.keys = max(len(found)/8, 1)
	} else if x.out.Size()-before < partBytes/4 {
		x.keys = min(2*x.keys, fetchKeys)
	}
	// One open transaction of the application must not hold up every table.
	if !needed && errors.Is(lookup.Err, pipeline.ErrBlocked) {
		lookup.Err = nil
	}
	return end, found, lookup.Err
}

func (x *fetcher) copyRow(from *change.Batch, id change.RowID) change.RowID {
	if id == change.NoRow {
		return id
	}
	copied, row := x.out.AddRow()
	for i := range from.Table.Columns {
		row.SetFrom(i, from.Row(id), i)
	}
	return copied
}

func (f *feed) send(event int, found map[change.Key]change.RowID) {
	x := &f.fetch
	e, gone := f.stage.Events[event], x.wanted[event]
	if e.Op == cancelled {
		return
	}
	if e.Before, e.After = x.copyRow(&f.stage, e.Before), x.copyRow(&f.stage, e.After); e.Moved {
		e.Twin = x.copyRow(&f.stage, e.Twin)
	}
	if gone != 0 {
		row := x.out.Row(e.After)
		switch current := found[row.Key()]; {
		case current != change.NoRow:
			for i := range f.table.Columns {
				if row.Unavailable(i) {
					row.Share(i, x.out.Row(current))
				}
			}
		case gone == omit, gone == remove && x.locked[row.Key()]:
			return
		case gone == remove:
			e.Op, e.Before, e.After, e.Moved = change.Delete, e.After, change.NoRow, false
		default:
			if from, moved := x.moved[event]; moved {
				x.heirs[len(x.out.Events)] = f.stage.Row(from).Key()
			}
		}
	}
	x.out.Events = append(x.out.Events, e)
}
