package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/contain"
)

const (
	// A target that fails its checks is tried again after firstRecheck, and then after twice
	// as long each time, since some of them scan the source's tables.
	firstRecheck   = 2 * time.Second
	longestRecheck = 10 * time.Minute
)

// Group has a pipeline for some or all of the targets of one file.
type Group []*Pipeline

// Whole reports whether it has them all.
func (g Group) Whole() bool { return len(g) == len(g[0].Config.ByTarget()) }

// Attribute names the target in an error, if the file has several.
func (p *Pipeline) Attribute(err error) error {
	if err == nil || len(p.Config.ByTarget()) == 1 {
		return err
	}
	return fmt.Errorf("target %s: %w", p.Config.Target.Name, err)
}

// Each does work for one pipeline after the other, whether or not it fails for some.
func (g Group) Each(work func(*Pipeline) error) error {
	var errs []error
	for _, p := range g {
		errs = append(errs, p.Attribute(work(p)))
	}
	return errors.Join(errs...)
}

// Connect sets each pipeline's Target, or else its TargetErr.
func (g Group) Connect(ctx context.Context) {
	var dialling sync.WaitGroup
	for _, p := range g {
		dialling.Go(func() {
			p.TargetErr = contain.Call(ctx, func() error {
				target, err := p.Dial(ctx)
				if err == nil {
					p.Target = target
				}
				return err
			})
		})
	}
	dialling.Wait()
}

// Reach is Connect, and fails unless every target answers.
func (g Group) Reach(ctx context.Context) error {
	g.Connect(ctx)
	return g.Each(func(p *Pipeline) error { return p.TargetErr })
}

// Close closes the targets that Connect opened.
func (g Group) Close() {
	for _, p := range g {
		if p.Target != nil {
			_ = p.Target.Close() // all that matters has been committed
		}
	}
}

var (
	// errOthers ends the work for a target because of another's.
	errOthers = errors.New("the run has ended")
	// errStateGone is not tried again: that would undo a teardown, or write into a restore.
	errStateGone = errors.New("it has been torn down, or has lost its state; take it out of the file or restore it, and start the run again")
)

// Run is Pipeline.Run for each target, which it connects to itself. One that cannot be
// reached, or fails its checks, is tried again while the others go on. The run fails as a
// whole if none can start, the file is at fault, or another process takes over.
func (g Group) Run(ctx context.Context, options RunOptions) error {
	c := newCrew(len(g))
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	errs := make([]error, len(g))
	var running sync.WaitGroup
	for i, p := range g {
		running.Go(func() {
			errs[i] = p.Attribute(contain.Call(ctx, func() error { return c.keep(ctx, p, options, func() { end(errOthers) }) }))
		})
	}
	running.Wait()
	err := errors.Join(errs...)
	if errors.Is(err, ErrFenced) {
		return cmp.Or(g.twins(c.ids), err)
	}
	return err
}

// twins explains a run that has taken a target over from itself. Equal IDs alone are no
// fault, since one target may be a clone of another.
func (g Group) twins(ids map[string]string) error {
	first := map[string]string{}
	for _, p := range g {
		name := p.Config.Target.Name
		if other := first[ids[name]]; other != "" && ids[name] != "" {
			return fmt.Errorf("%w; targets %s and %s have the same state, so if they are one under two addresses, "+
				"run `syphon teardown FILE --target %[3]s --force`, and take that out of the file", ErrFenced, other, name)
		}
		first[ids[name]] = name
	}
	return nil
}

// keep runs for one target, again and again if that may help.
func (c *crew) keep(ctx context.Context, p *Pipeline, options RunOptions, endAll func()) error {
	if progress := options.Progress; progress != nil && c.size > 1 {
		options.Progress = targetProgress{progress, p.Config.Target.Name}
	}
	if slices.Contains(options.Begun, p.Config.Target.Name) {
		options.From = ""
	}
	announce := options.UnderWay
	for away := (&absence{Pipeline: p}); ; {
		underWay := false
		options.UnderWay = func(target string) {
			underWay, away = true, &absence{Pipeline: p}
			if c.begin(); announce != nil {
				announce(target)
			}
		}
		err := c.attempt(ctx, p, options)
		if underWay {
			options.From = ""
			c.end()
		}
		switch _, inFile := errors.AsType[*config.Error](err); {
		case errors.Is(context.Cause(ctx), errOthers):
			return cmp.Or(away.cause, unlessStopped(err))
		case err == nil || ctx.Err() != nil || c.size == 1:
			return err
		// With the last state gone, the whole pipeline may have been torn down, and a target
		// that is still being tried must not set it up again.
		case c.stumble(p), errors.Is(err, ErrFenced), errors.Is(err, errStateGone) && c.idle(), inFile && away.cause == nil:
			endAll()
			return err
		case options.UntilCaughtUp, p.Capture == nil, underWay && !errors.Is(err, ErrRolledBack) && !errors.Is(err, errStateGone):
			p.Log.Error("it has stopped; the other targets go on", "error", err)
			return err
		}
		away.wait(ctx, err)
	}
}

func unlessStopped(err error) error {
	if errors.Is(err, ErrInterrupted) || errors.Is(err, errOthers) {
		return nil
	}
	return err
}

func (c *crew) attempt(ctx context.Context, p *Pipeline, options RunOptions) error {
	own := Group{new(*p)}
	own.Connect(ctx)
	defer own.Close()
	if own[0].crew = c; own[0].Target == nil {
		return options.outcome(ctx, cmp.Or(ctx.Err(), own[0].TargetErr))
	}
	err := own[0].Run(ctx, options)
	if c.size > 1 && errors.Is(err, ErrFenced) {
		if stored, unread := own[0].Target.Read(ctx, heartbeatKey); unread == nil && stored.ID == "" {
			return errStateGone
		}
	}
	return err
}

// absence is a time in which a target has no run.
type absence struct {
	*Pipeline
	cause              error
	failures, refusals int
	warnings           warnings
	guarded            time.Time
}

// wait returns when it is time to try again, and guards the source's space meanwhile.
func (a *absence) wait(ctx context.Context, cause error) {
	a.cause, a.failures = cause, a.failures+1
	pause, news := backOff(a.failures), "it is not running, and will be tried again"
	switch {
	case change.IsRefusedLogin(cause), errors.Is(cause, errStateGone):
		pause, news = math.MaxInt64/2, "it is not running, and is not tried again until the next run"
	case !change.IsTransient(cause):
		pause, a.refusals = min(firstRecheck<<min(a.refusals, 10), longestRecheck), a.refusals+1
	}
	for again := time.Now().Add(pause); ctx.Err() == nil && time.Now().Before(again); {
		if a.warnings.warn(a.Log, news+"; the other targets go on", cause); time.Since(a.guarded) >= backlogInterval {
			a.guarded = time.Now()
			a.guardAbsent(ctx, &a.warnings)
		}
		_ = sleep(ctx, min(time.Until(again), backlogInterval)) // the loop sees to ctx
	}
}

// targetProgress tells one target's work from another's.
type targetProgress struct {
	Progress
	name string
}

func (t targetProgress) Begin(work string, table change.Name, done, total int64) Meter {
	return t.Progress.Begin(work+" for "+t.name, table, done, total)
}
