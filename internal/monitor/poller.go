package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// poller reads the status for one target.
type poller struct {
	name string
	pace pace
	// pipeline is a copy, which only the poll that is under way may touch.
	pipeline       pipeline.Pipeline
	source, target *refusal
	closing        sync.WaitGroup

	// The rest belongs to the watch. status is nil until a poll has ended, at polled.
	status *pipeline.Status
	polled time.Time
	// since is when the poll that is under way began, or zero.
	since time.Time
	// rested is when the polls so far will have been a small enough share of the time.
	rested time.Time
	cost   time.Duration
	asked  bool
}

type answer struct {
	poller *poller
	status *pipeline.Status
	// cost leaves out waiting for a side that is not there, which burdens nothing.
	cost time.Duration
}

func newPoller(of *pipeline.Pipeline, source *refusal, pace pace) *poller {
	p := &poller{name: of.Config.Target.Name, pace: pace, pipeline: *of, source: source, target: &refusal{}}
	p.pipeline.Target = nil
	return p
}

func (p *poller) due(now time.Time, regular bool) bool {
	rest := p.rested.Sub(now)
	return p.since.IsZero() && (regular && rest <= 0 || p.asked && rest <= p.pace.credit)
}

func (p *poller) poll(ctx context.Context) answer {
	if err := p.reach(ctx); err != nil {
		p.hangUp(err)
	}
	began := time.Now()
	status, err := p.ask(ctx)
	if err != nil && p.pipeline.Target != nil && ctx.Err() == nil {
		// What the source holds matters most while the target is in trouble.
		p.hangUp(err)
		status, err = p.ask(ctx)
	}
	if err != nil {
		status = &pipeline.Status{Errors: []string{err.Error()}}
	}
	cost := time.Since(began)
	if change.IsTransient(status.SourceErr) {
		cost = min(cost, p.pace.interval)
	}
	return answer{poller: p, status: status, cost: cost}
}

func (p *poller) ask(ctx context.Context) (*pipeline.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, p.pace.limit)
	defer cancel()
	status, err := p.pipeline.StatusGiven(ctx, p.source.get())
	if err == nil {
		p.source.note(status.SourceErr)
	}
	return status, err
}

// unusedPrefix starts the key of no entry.
const unusedPrefix = "?"

// reach finds out quickly whether the target answers. A whole poll cannot be given so little
// time, since counting the source's backlogs may rightly take long.
func (p *poller) reach(ctx context.Context) error {
	if err := p.target.get(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, p.pace.patience)
	defer cancel()
	var err error
	if p.pipeline.Target != nil {
		_, err = p.pipeline.Target.Read(ctx, unusedPrefix)
	} else if target, failed := p.pipeline.Dial(ctx); failed == nil {
		p.pipeline.Target = target
	} else {
		err = failed
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the target has not answered within %s; check it, and the network to it: %w", p.pace.patience, err)
	}
	return err
}

// hangUp does not wait, since a target that hangs is slow to close too.
func (p *poller) hangUp(cause error) {
	if target := p.pipeline.Target; target != nil {
		p.closing.Go(func() { _ = target.Close() }) // nothing was written
	}
	p.pipeline.Target, p.pipeline.TargetErr = nil, cause
	p.target.note(cause)
}

// describe gives the last status that is known.
func (p *poller) describe(now time.Time) Target {
	t, overdue := Target{Name: p.name, Tables: []Table{}, Polled: p.polled}, p.pace.patience
	if s := p.status; s != nil {
		t.Running, t.Log, t.Errors, overdue = s.Running, s.Log, slices.Clone(s.Errors), p.pace.overdue
		t.Tables = make([]Table, len(s.Tables))
		for i, table := range s.Tables {
			t.Tables[i].TableStatus = table
		}
	}
	if !p.since.IsZero() && now.Sub(p.since) >= overdue {
		t.Errors = append(t.Errors, "reading the status is taking long, so the figures are out of date; look for locks or load on the source and the target")
	}
	return t
}

// refusal remembers that a side has refused the login, since trying again may lock the account.
type refusal struct {
	mu  sync.Mutex
	err error
}

func (r *refusal) get() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

func (r *refusal) note(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil && change.IsRefusedLogin(err) {
		r.err = err
	}
}
