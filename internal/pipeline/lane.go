package pipeline

import (
	"context"
	"sync"
	"time"
)

// choreTime is how long a lane goes on taking chores while changes may be waiting.
const choreTime = 200 * time.Millisecond

// lane delivers the changes of many tables together, so that the round trips
// and commits do not grow with their number. The writers of the tables that have
// joined it work only in its goroutine.
type lane struct {
	*runner
	joining chan *member
	chores  chan *chore
	members map[*Table]*member
	// tables holds the members, and is nil when it must be listed again.
	tables []*Table
}

type member struct {
	*writer
	ctx context.Context
	// passing is set for one that leaves once it has caught up.
	passing bool
	left    chan error
}

// chore is work for a member, between two of its batches.
type chore struct {
	table *Table
	work  func(context.Context) error
	done  chan struct{}
}

func newLane(r *runner) *lane {
	return &lane{runner: r, joining: make(chan *member), chores: make(chan *chore), members: map[*Table]*member{}}
}

// join starts delivering an attached table's changes, until ctx ends or that
// fails. The channel then says which, or gives nil for a passing table that has
// caught up. None of the table's work is in flight by then.
func (l *lane) join(ctx context.Context, w *writer, passing bool) <-chan error {
	m := &member{writer: w, ctx: ctx, passing: passing, left: make(chan error, 1)}
	select {
	case l.joining <- m:
	case <-ctx.Done():
		m.left <- ctx.Err()
	}
	return m.left
}

// do has work done for a member. If that fails, the table leaves the lane, and
// do waits for ctx, which must end when it has.
func (l *lane) do(ctx context.Context, t *Table, work func(context.Context) error) error {
	c := &chore{table: t, work: work, done: make(chan struct{})}
	select {
	case l.chores <- c:
	case <-ctx.Done():
	}
	select {
	case <-c.done:
		return nil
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

// admit updates the members and does their chores, and waits until there is a
// member. It returns false when ctx has ended.
func (l *lane) admit(ctx context.Context) bool {
	for t, m := range l.members {
		if err := m.ctx.Err(); err != nil {
			l.evict(t, err)
		}
	}
	for began := time.Now(); ctx.Err() == nil; {
		chores := l.chores
		if time.Since(began) > choreTime {
			chores = nil
		}
		var m *member
		select {
		case m = <-l.joining:
		case c := <-chores:
			l.see(c)
			continue
		default:
			if len(l.members) > 0 {
				l.list()
				return true
			}
			select {
			case m = <-l.joining:
			case <-ctx.Done():
				return false
			}
		}
		l.members[m.table], l.tables = m, nil
	}
	return false
}

func (l *lane) see(c *chore) {
	m := l.members[c.table]
	if m == nil {
		return
	}
	if err := c.work(m.ctx); err != nil {
		l.evict(c.table, err)
	} else {
		close(c.done)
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
	l.members[t].left <- err
	delete(l.members, t)
	l.tables = nil
}

// deliver commits what was read, and only then releases it at the source. Under
// a backlog the source is read while the target works.
func (l *lane) deliver(ctx context.Context, deliveries []*Delivery) {
	var behind []*Table
	var read []*Delivery
	var writes []*write
	for _, d := range deliveries {
		if d.Err != nil || d.Batch == nil {
			continue
		}
		m := l.members[d.Table]
		if read, writes = append(read, d), append(writes, m.delivered(m.ctx, d)); d.More {
			behind = append(behind, d.Table)
		}
	}
	var reading sync.WaitGroup
	if len(behind) > 0 {
		reading.Go(func() { l.Capture.ReadAhead(ctx, behind) })
	}
	l.commit(ctx, writes)
	reading.Wait()
	var committed []*Delivery
	for i, d := range read {
		if d.Err = writes[i].err; d.Err == nil {
			committed = append(committed, d)
		}
	}
	if len(committed) > 0 {
		l.Capture.Release(ctx, committed)
	}
	for _, d := range deliveries {
		m := l.members[d.Table]
		if d.Err == nil {
			m.progressed()
		}
		if d.Err == nil && d.CaughtUp {
			signal(m.caughtUp)
		}
		if d.Err != nil || d.CaughtUp && m.passing {
			l.evict(d.Table, d.Err)
		}
	}
}

// signal leaves a token in a channel with room for one, unless one is there.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
