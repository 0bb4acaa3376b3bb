package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

const (
	longestPassingPause = 15 * time.Second
	// longestPause is for a lasting fault. It is long since the checks may scan the source's tables.
	longestPause = 10 * time.Minute
	// soundRun is how long a run must last for its failure to count as the first.
	soundRun = time.Minute
	// windDown is how long a run or a job has to end after a panic. A run's closing hooks may take 30 seconds of it.
	windDown = 40 * time.Second
	never    = time.Duration(math.MaxInt64)
)

// The reasons for which a unit is stopped.
var (
	// errLost is an ErrFenced, so that the run leaves its closing hooks to the new holder.
	errLost       = fmt.Errorf("another host has its lease: %w", pipeline.ErrFenced)
	errHandedOver = errors.New("it is handed to another host")
	errRemoved    = errors.New("it has been removed")
)

// unit is a pipeline for as long as this host holds it. It works in rounds, each of which reads
// the store and builds the pipeline afresh.
type unit struct {
	*Fleet
	name     string
	log      *slog.Logger
	monitor  *monitor.Monitor
	ctx      context.Context
	stop     context.CancelCauseFunc
	done     chan struct{}
	nudged   chan struct{}
	restarts atomic.Int64
	reporter reporter
	// failures counts the rounds in a row that have failed.
	failures int
	// untold is set by a round that got stuck as it was being ended, for the next one to report.
	untold error

	mu       sync.Mutex
	lease    store.Lease
	endRound context.CancelFunc
	now      condition
}

func (f *Fleet) startUnit(ctx context.Context, l store.Lease) *unit {
	u := &unit{
		Fleet: f, name: l.Name, log: f.Log.With("pipeline", l.Name), monitor: monitor.New(l.Name),
		done: make(chan struct{}), nudged: make(chan struct{}, 1), lease: l, endRound: func() {},
	}
	u.ctx, u.stop = context.WithCancelCause(ctx)
	f.working.Go(func() {
		defer close(u.done)
		if l.Lapsed != "" {
			u.announce(u.ctx, "takeover", fmt.Sprintf("server %s stopped renewing its lease, so %s has taken the pipeline over; find out what became of %[1]s", l.Lapsed, f.Host.Name))
		}
		for u.ctx.Err() == nil {
			u.round()
		}
		if ctx.Err() == nil {
			u.leave(ctx)
		}
	})
	return u
}

func (u *unit) ended() bool {
	select {
	case <-u.done:
		return true
	default:
		return false
	}
}

func (u *unit) leave(ctx context.Context) {
	cause := context.Cause(u.ctx)
	u.log.Info("this server no longer holds it", "reason", cause)
	if errors.Is(cause, errHandedOver) {
		_ = u.Store.Release(ctx, u.name, u.Host.ID) // or else it is started here again
	}
}

// heed acts on what has changed in the lease.
func (u *unit) heed(l store.Lease) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if l.Generation != u.lease.Generation && l.Generation != u.now.stored.Generation {
		u.endRound()
	} else if l.Nudges != u.lease.Nudges {
		u.monitor.Refresh()
		signal(u.nudged)
	}
	u.lease = l
}

func (u *unit) condition() condition {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.now
}

// update changes the condition, and reports it.
func (u *unit) update(ctx context.Context, edit func(*condition)) {
	u.mu.Lock()
	edit(&u.now)
	u.mu.Unlock()
	u.report(ctx)
}

func (u *unit) round() {
	ctx, cancel := context.WithCancel(u.ctx)
	defer cancel()
	u.mu.Lock()
	u.endRound = cancel
	u.mu.Unlock()
	stored, err := u.Store.Pipeline(ctx, u.name)
	if err != nil || stored.Holder != u.Host.ID {
		pause(ctx, tickInterval, nil)
		return
	}
	u.update(ctx, func(c *condition) {
		if c.stored.Generation != stored.Generation {
			*c, u.failures = condition{snapshot: c.snapshot}, 0
		}
		c.stored = stored
		c.stored.Definition = store.Definition{}
	})
	if stored.Outline.Lacks != "" {
		<-ctx.Done()
		return
	}
	if err, u.untold = u.untold, nil; err == nil {
		err = contain.Run(ctx, u.log, windDown, func(ctx context.Context) error { return u.hold(ctx, stored) })
	}
	if ctx.Err() != nil && errors.Is(err, contain.ErrStuck) {
		u.untold = err
	} else if err != nil {
		u.update(ctx, func(c *condition) { c.snapshot = nil })
		u.rest(ctx, err)
	}
}

// hold opens the pipeline and watches it, through its run and the rest after that.
func (u *unit) hold(ctx context.Context, stored store.Pipeline) error {
	group, closeGroup, err := u.open(stored, u.log)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer func() {
		cancel()
		watching.Wait()
		closeGroup()
	}()
	watching.Go(contain.Func(ctx, func() {
		u.monitor.Watch(ctx, group, func() bool { return !u.condition().running }, func(s *monitor.Snapshot) {
			u.update(ctx, func(c *condition) { c.snapshot = s })
		})
	}))
	if stored.Started {
		u.rest(ctx, u.run(ctx, group, stored))
	} else {
		<-ctx.Done()
	}
	return nil
}

func (f *Fleet) open(stored store.Pipeline, log *slog.Logger) (pipeline.Group, func(), error) {
	cfg, err := f.Loader.Load([]byte(stored.Definition.YAML))
	if err != nil {
		return nil, nil, err
	}
	return f.Loader.Open(cfg, log)
}

func (u *unit) run(ctx context.Context, group pipeline.Group, stored store.Pipeline) error {
	if err := u.awaitAddress(ctx, &group[0].Config.Source); err != nil {
		return err
	}
	began, pending := time.Now(), stored
	var recording sync.Mutex
	err := group.Run(ctx, u.monitor.Observe(pipeline.RunOptions{
		From: pipeline.Restart(stored.From), FromID: stored.FromID, Begun: stored.Begun, Entitled: u.entitled,
		UnderWay: func(target string) {
			recording.Lock()
			defer recording.Unlock()
			u.recordStart(ctx, &pending, group, target)
			u.update(ctx, func(c *condition) { c.running, c.finished, c.fault, c.since = true, false, "", time.Now() })
			u.monitor.Refresh()
		},
	}))
	if errors.Is(context.Cause(ctx), contain.ErrPanicked) {
		return contain.ErrPanicked
	}
	if ctx.Err() != nil && err != nil && u.condition().running && !errors.Is(err, context.Canceled) && !errors.Is(err, context.Cause(ctx)) && !errors.Is(err, pipeline.ErrFenced) {
		u.announce(context.WithoutCancel(ctx), "unclean", "the run did not end cleanly: "+Reword(err.Error()))
	}
	if u.condition().running && time.Since(began) > soundRun {
		u.failures = 0
	}
	// A host that has been replaced may hear of it from the target first, and that is no fault of the pipeline's.
	if errors.Is(err, pipeline.ErrFenced) && u.entitled(ctx) == nil {
		return u.afterFence(ctx, group, err)
	}
	return err
}

// recordStart holds a target's tables back until From cannot act on them again, as it would
// on one that is added later.
func (u *unit) recordStart(ctx context.Context, p *store.Pipeline, group pipeline.Group, target string) {
	if p.From == "" {
		return
	}
	p.Begun = append(slices.Clip(p.Begun), target)
	if !slices.ContainsFunc(group, func(other *pipeline.Pipeline) bool { return !slices.Contains(p.Begun, other.Config.Target.Name) }) {
		p.From, p.Begun = "", nil
	}
	for u.Store.UnderWay(ctx, *p) != nil && ctx.Err() == nil {
		pause(ctx, tickInterval, nil)
	}
}

// entitled stops the unit if another host has its lease, and waits for as long as that cannot be told.
func (u *unit) entitled(ctx context.Context) error {
	for tries := 0; u.Store.Shared() && ctx.Err() == nil; tries++ {
		switch stored, err := u.Store.Pipeline(ctx, u.name); {
		case errors.Is(err, store.ErrNotFound):
			u.stop(errRemoved)
		case err != nil, stored.Holder == "": // a lease that has run out may yet be renewed
		case stored.Holder == u.Host.ID:
			return nil
		default:
			u.stop(errLost)
		}
		if pause(ctx, tickInterval, nil); tries == 0 && ctx.Err() == nil {
			u.log.Warn("it waits until its lease can be confirmed")
		}
	}
	return ctx.Err()
}

// awaitAddress returns once this host has the address that a RepAgent's pipeline listens on.
func (u *unit) awaitAddress(ctx context.Context, source *config.Source) error {
	host := listenHost(source)
	// An address moves at about the time that a lease does, and then nobody need be told.
	began, told := time.Now(), false
	for ; u.Store.Shared() && host != "" && ctx.Err() == nil && !u.hasAddress(ctx, host); pause(ctx, tickInterval/2, nil) {
		if !told && time.Since(began) > grace {
			fault := fmt.Sprintf("no server has the address %s of source.repagent.listen; move it to one that is running", host)
			u.log.Error("the pipeline is not running", "error", fault)
			u.update(ctx, func(c *condition) { c.fault, told = fault, true })
		}
	}
	return ctx.Err()
}

// afterFence stops a pipeline that has been torn down from outside, which a new run would set up again.
func (u *unit) afterFence(ctx context.Context, group pipeline.Group, fenced error) error {
	for _, p := range group {
		for ctx.Err() == nil {
			gone, err := hasNoState(ctx, p)
			if err == nil && gone {
				u.announce(ctx, "torn down", "it has been torn down, or its target has lost its state, so it has been stopped; use “Remove”, or “Start” to set it up again")
				if err = u.Store.SetStarted(ctx, u.name, false); err == nil {
					u.Wake()
					<-ctx.Done()
				}
			}
			if err == nil || change.IsRefusedLogin(err) {
				break
			}
			pause(ctx, longestPassingPause, u.nudged)
		}
	}
	return change.Transient(fmt.Errorf("%w; end that process, since the two take the pipeline from each other", fenced))
}

func hasNoState(ctx context.Context, p *pipeline.Pipeline) (bool, error) {
	target, err := p.Dial(ctx)
	if err != nil {
		return false, err
	}
	defer func() { _ = target.Close() }() // it was only read
	stored, err := target.Read(ctx, "")
	return stored.ID == "", err
}

// rest waits, after a round's work has ended, until it is worth another.
func (u *unit) rest(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	select {
	case <-u.nudged: // one from before was for the run that has ended
	default:
	}
	wait, fault := never, ""
	if err != nil {
		u.failures++
		wait, fault = backOff(err, u.failures), err.Error()
		u.log.Error("the pipeline is not running", "error", Reword(fault))
	}
	u.update(ctx, func(c *condition) { c.running, c.finished, c.fault = false, err == nil, fault })
	u.monitor.Refresh()
	if pause(ctx, wait, u.nudged); err != nil && ctx.Err() == nil {
		u.restarts.Add(1)
	}
}

// backOff is the wait after that many failures in a row.
func backOff(err error, failures int) time.Duration {
	longest := longestPause
	fault, inDocument := errors.AsType[*config.Error](err)
	switch {
	case change.IsRefusedLogin(err):
		return never // more tries would lock the account
	case errors.Is(err, contain.ErrStuck):
		return never // each try could leave more connections open on the source
	case change.IsTransient(err), inDocument && fault.Passing():
		longest = longestPassingPause
	}
	wait := min(time.Second<<min(failures-1, 10), longest)
	return wait/2 + rand.N(wait/2)
}
