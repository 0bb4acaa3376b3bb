package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/contain"
)

// lane delivers the changes of many tables together, so that the round trips
// and commits do not grow with their number. The writers of the tables that have
// joined it work only in its goroutine.
type lane struct {
	*runner
	members map[*Table]*member
	// tables holds the members, and is nil when it must be listed again.
	tables []*Table
	// wake is signalled when there is something for admit to do.
	wake chan struct{}

	mu      sync.Mutex
	joiners []*member
	chores  []*chore
	ended   bool
}

type member struct {
	*writer
	ctx context.Context
	// passing is set for one that leaves once it has caught up.
	passing bool
	left    chan error
	// unwatch stops waking the lane when ctx ends.
	unwatch func() bool
}

// chore is work for a member, between two of its batches.
type chore struct {
	writer *writer
	work   func(context.Context) error
	done   chan struct{}
}

func newLane(r *runner) *lane {
	return &lane{runner: r, members: map[*Table]*member{}, wake: make(chan struct{}, 1)}
}

// join starts delivering an attached table's changes, until ctx ends or that
// fails. The channel then says which, or gives nil for a passing table that has
// caught up. None of the table's work is in flight by then.
func (l *lane) join(ctx context.Context, w *writer, passing bool) <-chan error {
	m := &member{writer: w, ctx: ctx, passing: passing, left: make(chan error, 1)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		m.left <- context.Canceled
	} else {
		l.joiners, m.unwatch = append(l.joiners, m), context.AfterFunc(ctx, func() { signal(l.wake) })
		signal(l.wake)
	}
	return m.left
}

// do has work done for a member. If that fails, the table leaves the lane, and
// do waits for ctx, which must end when it has.
func (l *lane) do(ctx context.Context, w *writer, work func(context.Context) error) error {
	c := &chore{writer: w, work: work, done: make(chan struct{})}
	l.mu.Lock()
	l.chores = append(l.chores, c)
	l.mu.Unlock()
	signal(l.wake)
	select {
	case <-c.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run has all the members leave when it ends, also by a panic, since their tables wait for that.
func (l *lane) run(ctx context.Context) {
	err := contain.Call(ctx, func() error { return l.serve(ctx) })
	l.mu.Lock()
	l.ended, l.chores = true, nil
	l.mu.Unlock()
	l.admit()
	for t := range l.members {
		l.evict(t, err)
	}
}

func (l *lane) serve(ctx context.Context) error {
	for ctx.Err() == nil {
		var again <-chan time.Time
		if l.admit(); len(l.members) == 0 {
			l.convoy.moved()
		} else if ready, err := l.convoy.ready(l.members); ready {
			l.list()
			l.deliver(ctx, l.Capture.Read(ctx, l.tables, l.wake))
			continue
		} else if again = time.After(time.Second); err != nil {
			for t := range l.members {
				l.evict(t, err)
			}
		}
		select {
		case <-again:
		case <-l.wake:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// admit updates the members, and does the chores that are waiting.
func (l *lane) admit() {
	l.mu.Lock()
	joiners, chores := l.joiners, l.chores
	l.joiners, l.chores = nil, nil
	l.mu.Unlock()
	for _, m := range joiners {
		l.members[m.table], l.tables = m, nil
	}
	for _, c := range chores {
		if m := l.members[c.writer.table]; m == nil || m.writer != c.writer || m.ctx.Err() != nil {
			continue
		} else if err := c.work(m.ctx); err != nil {
			l.evict(m.table, err)
		} else {
			close(c.done)
		}
	}
	for t, m := range l.members {
		if err := m.ctx.Err(); err != nil {
			l.evict(t, err)
		}
	}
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
	l.members[t].unwatch()
	l.members[t].left <- err
	delete(l.members, t)
	l.tables = nil
}

// deliver commits what was read, and only then releases it at the source.
func (l *lane) deliver(ctx context.Context, deliveries []*Delivery) {
	if unfinished(deliveries) {
		deliveries = l.commitParts(ctx, deliveries)
	} else {
		l.commitDeliveries(ctx, deliveries)
	}
	committed := slices.DeleteFunc(slices.Clone(deliveries), func(d *Delivery) bool { return d.Err != nil || d.Batch == nil })
	if len(committed) > 0 {
		l.Capture.Release(ctx, committed)
		l.convoy.moved()
	}
	for _, d := range deliveries {
		m := l.members[d.Table]
		if errors.Is(d.Err, errAbandoned) {
			continue
		}
		if d.Err == nil {
			m.progressed()
		}
		if d.Err == nil && d.CaughtUp {
			if signal(m.caughtUp); l.convoy.arrive(d.Table.Source) {
				l.Log.Info("following", "table", d.Table.Source)
			}
		}
		if d.Err != nil || d.CaughtUp && m.passing {
			l.evict(d.Table, d.Err)
		}
	}
}

// commitDeliveries sets Err in those that fail. Under a backlog, a queue is read
// while the target works.
func (l *lane) commitDeliveries(ctx context.Context, deliveries []*Delivery) {
	var behind []*Table
	var read []*Delivery
	var writes []*write
	for _, d := range deliveries {
		if d.Err != nil || d.Batch == nil {
			continue
		}
		m := l.members[d.Table]
		w := m.newWrite(m.ctx, &change.Batch{})
		w.take(d)
		if read, writes = append(read, d), append(writes, w); d.More {
			behind = append(behind, d.Table)
		}
	}
	var reading sync.WaitGroup
	defer reading.Wait()
	if queue, ok := l.Capture.(QueueCapture); ok && len(behind) > 0 {
		reading.Go(contain.Func(ctx, func() { queue.ReadAhead(ctx, behind) }))
	}
	l.commit(ctx, writes)
	for i, d := range read {
		d.Err = writes[i].err
	}
}

// signal leaves a token in a channel with room for one, unless one is there.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
