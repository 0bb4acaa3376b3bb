package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/syphon-cdc/syphon/internal/change"
)

// lane delivers the changes of many tables together, so that the round trips
// and commits do not grow with their number. It is the only writer of the
// tables that have joined it.
type lane struct {
	*runner
	joining chan *member
	members map[*Table]*member
	// tables holds the members, and is nil when it must be listed again.
	tables []*Table
}

type member struct {
	ctx   context.Context
	table *Table
	// position is what the target should have.
	position Position
	// progressed is called, from the lane, after each round that went well.
	progressed func()
	left       chan error
}

func newLane(r *runner) *lane {
	return &lane{runner: r, joining: make(chan *member), members: map[*Table]*member{}}
}

// follow delivers an attached table's changes until ctx ends or it fails, or
// with nil once it has caught up, if the run is to end then. None of the
// table's work is in flight when it returns.
func (l *lane) follow(ctx context.Context, t *Table, at Position, progressed func()) error {
	m := &member{ctx: ctx, table: t, position: at, progressed: progressed, left: make(chan error, 1)}
	select {
	case l.joining <- m:
		return <-m.left
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *lane) run(ctx context.Context) {
	for l.admit(ctx) {
		l.deliver(ctx, l.Capture.Read(ctx, l.tables))
	}
	for t := range l.members {
		l.evict(t, ctx.Err())
	}
}

// admit updates the members, and waits until there is one. It returns false
// when ctx has ended.
func (l *lane) admit(ctx context.Context) bool {
	for t, m := range l.members {
		if err := m.ctx.Err(); err != nil {
			l.evict(t, err)
		}
	}
	for ctx.Err() == nil {
		var m *member
		if len(l.members) == 0 {
			select {
			case m = <-l.joining:
			case <-ctx.Done():
				return false
			}
		} else {
			select {
			case m = <-l.joining:
			default:
				l.list()
				return true
			}
		}
		l.members[m.table], l.tables = m, nil
	}
	return false
}

func (l *lane) list() {
	if l.tables != nil {
		return
	}
	for t := range l.members {
		l.tables = append(l.tables, t)
	}
}

func (l *lane) evict(t *Table, err error) {
	l.members[t].left <- err
	delete(l.members, t)
	l.tables = nil
}

// deliver commits what was read, and only then releases it at the source. Under
// a backlog the source is read while the target works.
func (l *lane) deliver(ctx context.Context, deliveries []*Delivery) {
	var behind []*Table
	for _, d := range deliveries {
		if d.More && d.Batch != nil {
			behind = append(behind, d.Table)
		}
	}
	var reading sync.WaitGroup
	if len(behind) > 0 {
		reading.Go(func() { l.Capture.ReadAhead(ctx, behind) })
	}
	committed := l.commit(ctx, deliveries)
	reading.Wait()
	if len(committed) > 0 {
		l.Capture.Release(ctx, committed)
	}
	for _, d := range deliveries {
		if d.Err == nil {
			l.members[d.Table].progressed()
		}
		if d.Err != nil || d.CaughtUp && l.options.UntilCaughtUp {
			l.evict(d.Table, d.Err)
		}
	}
}

// commit applies the deliveries in one transaction and returns them. It leaves
// out any whose table fails or has been paused, and sets its Err.
func (l *lane) commit(ctx context.Context, deliveries []*Delivery) []*Delivery {
	pending := slices.Clone(deliveries)
	for {
		// The revision is read first: any pause that it covers has by then
		// ended its table's context, and any later one fails the commit.
		mark := Mark{Fence: l.fence, Revision: l.controls.current()}
		pending = slices.DeleteFunc(pending, func(d *Delivery) bool {
			if d.Err == nil {
				d.Err = l.members[d.Table].ctx.Err()
			}
			return d.Err != nil || d.Batch == nil
		})
		if len(pending) == 0 {
			return nil
		}
		batches := make([]*change.Batch, len(pending))
		for i, d := range pending {
			batches[i] = d.Batch
			key := keyOf(tablePrefix, d.Table.Source, "position")
			mark.Expect = append(mark.Expect, Entry{Key: key, Value: string(l.members[d.Table].position)})
			mark.Entries = append(mark.Entries, Entry{Key: key, Value: string(d.Position)})
		}
		err := l.Target.Apply(ctx, batches, mark)
		if err == nil {
			for _, d := range pending {
				l.members[d.Table].position = d.Position
			}
			return pending
		}
		if errors.Is(err, ErrRevised) {
			err = l.controls.refresh(ctx)
		}
		if err != nil {
			blame(pending, err)
		}
	}
}

// blame sets err in the delivery of the table that it names, or else in all.
func blame(deliveries []*Delivery, err error) {
	if fault, ok := errors.AsType[*change.TableError](err); ok {
		if i := slices.IndexFunc(deliveries, func(d *Delivery) bool { return d.Table.Source == fault.Table }); i >= 0 {
			deliveries = deliveries[i : i+1]
		}
	}
	for _, d := range deliveries {
		d.Err = err
	}
}
