package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
)

// convoyPatience is how long tables wait for one that has a fault of its own, unless they are
// to stop together. It is longer than the longest back-off.
const convoyPatience = 2 * longestBackOff

var errHeld = errors.New("consistency is transaction, so it waits")

// convoy keeps the tables of a log together. They start, and come back after a
// fault, one by one, and a transaction must not be delivered to only those that are
// there. A nil convoy does nothing.
type convoy struct {
	*runner
	// changed is signalled when describe has something new.
	changed chan struct{}
	// last is the report of the run before.
	last *LogReport

	mu     sync.Mutex
	places map[change.Name]*place
	// stalled is when the lane first had to wait since it last got anywhere.
	stalled time.Time
	// ended is closed once all the tables of a finite run are done.
	ended chan struct{}
}

type place struct {
	// awaited is set while nothing is delivered without the table, and joining
	// while its rows are not yet of the same moment as the others'.
	awaited, joining bool
	// obstacle is why the others cannot go on, and held is set once one has
	// stopped the table.
	obstacle error
	held     bool
	// atFault is set while its last failure was its own, and not one that all have.
	atFault bool
	// done is set once it has caught up in a finite run, or is halted.
	done, halted bool
}

func newConvoy(r *runner, last *LogReport) *convoy {
	return &convoy{runner: r, last: last, changed: make(chan struct{}, 1), places: map[change.Name]*place{}, ended: make(chan struct{})}
}

func (c *convoy) edit(name change.Name, edit func(*place)) {
	if c == nil {
		return
	}
	c.mu.Lock()
	p := c.places[name]
	if p == nil {
		p = &place{joining: c.last.Tables[ReportName(name)].Joining}
		c.places[name] = p
	}
	was := *p
	edit(p)
	now := *p
	c.mu.Unlock()
	if now.joining != was.joining {
		signal(c.changed)
	}
	if now != was {
		signal(c.roster.lanes[0].wake)
	}
}

// enlist is called before a table is tried, for the first time or after a halt.
func (c *convoy) enlist(s *supervisor) {
	var held []change.Name
	c.edit(s.table.Source, func(p *place) {
		for name, other := range c.places {
			if p.obstacle != nil && other.held {
				held, other.held = append(held, name), false
			}
		}
		p.awaited, p.obstacle, p.done, p.halted = s.state.copied() && s.state.captured(), nil, false, false
	})
	for _, name := range held {
		c.controls.interrupt(name)
	}
}

// leave lets the others go on, as while the table is copied.
func (c *convoy) leave(name change.Name) {
	c.edit(name, func(p *place) { p.awaited, p.joining = false, true })
}

// arrive is for a table that has caught up. It reports whether it was joining.
func (c *convoy) arrive(name change.Name) (joined bool) {
	c.edit(name, func(p *place) { joined, p.awaited, p.joining = p.joining, true, false })
	return joined
}

func (c *convoy) isJoining(name change.Name) (joining bool) {
	c.edit(name, func(p *place) { joining = p.joining })
	return joining
}

// isIdle reports whether the run is doing nothing for that table, if it is one.
func (c *convoy) isIdle(name change.Name) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.places[name] == nil || c.places[name].halted
}

// stumble is for a table that is to be tried again.
func (c *convoy) stumble(name change.Name, cause error) {
	_, blamed := errors.AsType[*change.TableError](cause)
	c.edit(name, func(p *place) { p.atFault = blamed || errors.Is(cause, ErrBlocked) || errors.Is(cause, ErrRedefined) })
}

// halt is for a table that will not move until someone asks.
func (c *convoy) halt(name change.Name, cause error) {
	c.edit(name, func(p *place) {
		switch {
		case cause == nil, errors.Is(cause, errHeld), errors.Is(cause, errCutOver):
		case p.awaited && c.Config.StopTogether() && !errors.Is(cause, errRemoved):
			p.obstacle = cause
		default:
			p.awaited, p.joining = false, true
		}
		p.halted = true
		c.retire(p)
	})
}

func (c *convoy) retire(p *place) {
	p.done = true
	for _, other := range c.places {
		if !other.done {
			return
		}
	}
	if c.finite && !c.over() {
		close(c.ended)
	}
}

func (c *convoy) over() bool {
	if c == nil {
		return false
	}
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// finish keeps a table of a finite run going until all are done, so that they end
// at the same transaction.
func (c *convoy) finish(ctx context.Context, name change.Name) error {
	if c == nil {
		return nil
	}
	c.edit(name, c.retire)
	select {
	case <-c.ended:
		return nil
	case <-ctx.Done():
		c.edit(name, func(p *place) { p.done = false })
		return ctx.Err()
	}
}

// moved restarts the patience.
func (c *convoy) moved() {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.stalled = time.Time{}
	}
}

// ready reports whether the lane's members may be delivered to. An error is what
// they are to stop with.
func (c *convoy) ready(members map[*Table]*member) (bool, error) {
	if c == nil {
		return true, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	missing := 0
	for name, p := range c.places {
		if p.obstacle != nil {
			for t := range members {
				c.places[t.Source].held = true
			}
			return false, fmt.Errorf("%w for table %s, which is paused or stopped; see `syphon status FILE`", errHeld, name)
		}
		if p.awaited {
			missing++
		}
	}
	for t := range members {
		if c.places[t.Source].awaited {
			missing--
		}
	}
	if missing == 0 {
		return true, nil
	}
	if c.stalled.IsZero() {
		c.stalled = time.Now()
	}
	if c.Config.StopTogether() || c.over() || time.Since(c.stalled) < convoyPatience {
		return false, nil
	}
	return c.excuse(members) == missing, nil
}

// excuse returns how many of the absent tables are no longer waited for. In an outage
// that is none, since they would come back one by one.
func (c *convoy) excuse(members map[*Table]*member) (excused int) {
	present := map[change.Name]bool{}
	for t := range members {
		present[t.Source] = true
	}
	for name, p := range c.places {
		if p.awaited && p.atFault && !present[name] {
			excused++
			c.Log.Warn("the other tables go on without it; `consistency: transaction` would make them wait", "table", name)
			p.awaited, p.joining = false, true
		}
	}
	signal(c.changed)
	return excused
}

func (c *convoy) describe(report *LogReport) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A table that is not in this run falls behind with its first change.
	for key, receipt := range report.Tables {
		receipt.Joining = receipt.Waiting > 0
		report.Tables[key] = receipt
	}
	for name, p := range c.places {
		key := ReportName(name)
		if receipt, listed := report.Tables[key]; listed || p.joining {
			receipt.Joining = p.joining
			report.Tables[key] = receipt
		}
	}
}
