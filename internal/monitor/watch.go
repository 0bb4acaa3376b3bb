package monitor

import (
	"context"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// pace is the timing of a watch.
type pace struct {
	interval, idleInterval time.Duration
	// straggle is how long a snapshot waits for the other targets once one has answered.
	straggle time.Duration
	// patience is how long a target has to show that it is there, and how long a snapshot
	// waits when none answers.
	patience time.Duration
	// overdue is when a poll that has not ended is reported, and limit when it is given up.
	overdue, limit time.Duration
	// credit is how much of its rest a poller skips for the sake of a Refresh.
	credit time.Duration
}

var usualPace = pace{
	interval: 2 * time.Second, idleInterval: 15 * time.Second, straggle: 500 * time.Millisecond,
	patience: 5 * time.Second, overdue: 30 * time.Second, limit: 5 * time.Minute, credit: 30 * time.Second,
}

// Refresh asks Watch for a poll now. It never blocks. Costly polls cannot be had in quick
// succession this way either.
func (m *Monitor) Refresh() {
	select {
	case m.refresh <- struct{}{}:
	default:
	}
}

// Watch makes snapshots until ctx ends, and gives them to each, one at a time. The group may
// be running or not. Watch dials the targets for itself, and has closed them, and left the
// source alone, by the time it returns.
//
// It polls every 2 seconds, or every 15 while idle reports true, and less often where that
// would take over a tenth of the time. A side that refuses the login is not asked again
// during this call. idle and each may be nil.
func (m *Monitor) Watch(ctx context.Context, group pipeline.Group, idle func() bool, each func(*Snapshot)) {
	w := &watch{Monitor: m, each: each, answers: make(chan answer, len(group))}
	source := &refusal{}
	for _, p := range group {
		w.pollers = append(w.pollers, newPoller(p, source, m.pace))
	}
	defer w.close()
	ticker := time.NewTicker(m.pace.interval)
	defer ticker.Stop()
	w.round(ctx, true)
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
			// Half a tick of slack keeps the idle interval from being rounded up.
			w.round(ctx, idle == nil || !idle() || time.Since(w.began)+m.pace.interval/2 >= m.pace.idleInterval)
		case <-m.refresh:
			for _, p := range w.pollers {
				p.asked = true
			}
			w.round(ctx, false)
		case late := <-w.answers:
			w.take(late)
			w.publish(ctx)
			w.round(ctx, false)
		case <-ctx.Done():
		}
	}
}

// watch is one call of Watch.
type watch struct {
	*Monitor
	each    func(*Snapshot)
	pollers []*poller
	answers chan answer
	polling sync.WaitGroup
	// began is that of the last regular round.
	began time.Time
}

// round starts the polls that are due, waits a little for them, and publishes. Unless it is a
// regular one, it is only for the pollers that have been asked.
func (w *watch) round(ctx context.Context, regular bool) {
	now, started := time.Now(), map[*poller]bool{}
	for _, p := range w.pollers {
		if p.due(now, regular) {
			p.since, p.asked, started[p] = now, false, true
			w.polling.Go(contain.Func(ctx, func() { w.answers <- p.poll(ctx) }))
		}
	}
	if regular {
		w.began = now
	} else if len(started) == 0 {
		return
	}
	for timeout, first := time.After(w.pace.patience), true; len(started) > 0; {
		select {
		case a := <-w.answers:
			w.take(a)
			if delete(started, a.poller); first {
				timeout, first = time.After(w.pace.straggle), false
			}
		case <-timeout:
			clear(started)
		case <-ctx.Done():
			return
		}
	}
	w.publish(ctx)
}

// pollShare keeps the polls of all targets together to one part in this many of the time.
const pollShare = 10

func (w *watch) take(a answer) {
	p := a.poller
	if p.rested.Before(p.since) {
		p.rested = p.since
	}
	// One slow poll is a stall, which must not leave the figures stale for ten times as long.
	p.rested = p.rested.Add(min(a.cost, p.cost) * time.Duration(pollShare*len(w.pollers)))
	p.status, p.cost, p.polled, p.since = a.status, a.cost, time.Now(), time.Time{}
}

func (w *watch) publish(ctx context.Context) {
	if ctx.Err() != nil {
		return // the polls were cut short
	}
	s := &Snapshot{Name: w.name, At: time.Now()}
	for _, p := range w.pollers {
		s.Targets = append(s.Targets, p.describe(s.At))
	}
	w.count(s)
	w.tail.expire()
	if w.latest.Store(s); w.each != nil {
		w.each(s)
	}
}

func (w *watch) close() {
	w.polling.Wait()
	for _, p := range w.pollers {
		p.hangUp(nil)
	}
	for _, p := range w.pollers {
		p.closing.Wait()
	}
}
