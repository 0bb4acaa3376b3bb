package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/contain"
)

const (
	controlInterval   = 250 * time.Millisecond
	heartbeatInterval = 3 * time.Second
	// shutdownTimeout bounds the work that is done after the run has ended.
	shutdownTimeout = 30 * time.Second
)

// RunOptions are the choices for one run.
type RunOptions struct {
	// UntilCaughtUp ends the run once everything committed before it began
	// has been delivered.
	UntilCaughtUp bool
	// From, if set, starts every table again.
	From Restart
	// FromID, if set, keeps From from acting again in another run that has the same one.
	FromID string
	// Begun names the targets of a Group for which From has acted already.
	Begun []string
	// Entitled, if set, ends the run unless it may have the pipeline. It is asked before the
	// fence is raised, and again after that, since the process may have frozen in between.
	Entitled func(context.Context) error
	// Progress and Observer may be nil.
	Progress Progress
	Observer Observer
	// UnderWay, if set, is called each time that a target's tables are about to be started,
	// by when From has been recorded for that target. Calls for several targets may overlap.
	UnderWay func(target string)

	// assisting lists the tables of a run that only serves a command, and so
	// starts no repair or comparison of its own.
	assisting []change.Name
}

// ErrInterrupted ends a run that was to catch up, and was stopped first.
var ErrInterrupted = errors.New("stopped before catching up; run again to go on")

// runner is what the tables of one run share.
type runner struct {
	*Pipeline
	options  RunOptions
	owner    Owner
	fence    int64
	controls *controls
	// fail ends the run.
	fail context.CancelCauseFunc

	*crew
	copies *semaphore.Weighted
	*rations
	// comparisons is apart from copies, so that a long copy holds up no repair.
	comparisons *semaphore.Weighted
	// finite is set when the run ends once the tables have caught up.
	finite bool
	// notes numbers those that the run writes.
	notes    atomic.Int64
	roster   roster
	sentries sentries
	// convoy is nil unless the capture reads a log.
	convoy *convoy

	copyHooks    copyHooks
	captureHooks bracket
	warnings     warnings
}

// Run checks, sets up, copies and follows until ctx ends, which is not an
// error. A table that fails is stopped, and the others go on.
func (p *Pipeline) Run(ctx context.Context, options RunOptions) error {
	if options.Observer != nil {
		options.Progress = observedProgress{options.Progress, options.Observer, p.Config.Target.Name}
	}
	return options.outcome(ctx, p.run(ctx, options))
}

// outcome is what a run ends with.
func (options RunOptions) outcome(ctx context.Context, err error) error {
	if ctx.Err() == nil || !errors.Is(err, context.Canceled) {
		return err
	}
	if options.UntilCaughtUp {
		return ErrInterrupted
	}
	return nil
}

func (options RunOptions) entitled(ctx context.Context) error {
	if options.Entitled == nil {
		return nil
	}
	return options.Entitled(ctx)
}

func (p *Pipeline) run(ctx context.Context, options RunOptions) (err error) {
	if store, ok := p.Target.(Evictor); ok {
		if err := store.Evict(ctx); err != nil {
			return err
		}
	}
	owner, all, err := p.readState(ctx)
	if err != nil {
		return err
	}
	tables, faulty, err := p.resolve(ctx, all)
	if err != nil {
		return err
	}
	listed := all.copyNewcomers(tables)
	if options.assisting != nil {
		tables, faulty = slices.DeleteFunc(tables, func(t *Table) bool { return !slices.Contains(options.assisting, t.Source) }), nil
	}
	var checked *review
	err = p.retryBriefly(ctx, func() (err error) {
		checked, err = p.admit(ctx, tables, owner, all, options)
		for tries := 0; tries < 3 && err != nil && p.holdMoved(ctx, &owner); tries++ {
			checked, err = p.admit(ctx, tables, owner, all, options)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := options.entitled(ctx); err != nil {
		return err
	}
	if options.From != "" {
		if err := refuseCutOver(all, namesOf(tables)); err != nil {
			return err
		}
		if err := p.request(ctx, namesOf(tables), map[string]string{"restart": options.From.tokenOf(options.FromID)}); err != nil {
			return err
		}
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r, all, err := p.claim(ctx, options, listed, fail)
	if err == nil {
		err = options.entitled(ctx)
	}
	if err != nil {
		return err
	}
	// The source must not be made to keep its log for a run that cannot receive it.
	log := p.logged()
	if log != nil {
		if err := r.openLog(ctx, tables, all); err != nil {
			return errors.Join(err, r.Target.Write(ctx, r.mark(Entry{Key: heartbeatKey})))
		}
		defer func() { err = errors.Join(err, log.Close()) }()
		r.muster(ctx, p)
		if err := r.vouch(); err != nil && len(all.started()) == 0 {
			return errors.Join(err, r.Target.Write(ctx, r.mark(Entry{Key: heartbeatKey})))
		}
		if err := r.retryBriefly(ctx, func() error { return r.holdLog(ctx) }); err != nil {
			if unrested := r.restIfStopped(ctx); unrested != nil {
				return unrested
			}
			return errors.Join(err, r.Target.Write(ctx, r.mark(Entry{Key: heartbeatKey})))
		}
	}
	if err := r.setUpShared(ctx, tables, checked); err != nil {
		return cmp.Or(r.restIfStopped(ctx), err)
	}
	if log != nil {
		log.Receive(ctx)
	}
	if options.UnderWay != nil {
		options.UnderWay(p.Config.Target.Name)
	}
	supervisors := make([]*supervisor, len(tables))
	for i, t := range tables {
		supervisors[i] = r.newSupervisor(t, all.of(t.Source), checked)
	}
	for _, t := range faulty {
		// With no checks to go by, it meets its fault for itself.
		s := &supervisor{runner: r, table: t.Table, state: all.of(t.Source)}
		if supervisors = append(supervisors, s); t.lasting {
			s.barred = t.err
		}
	}
	ended, unclosed := r.supervise(ctx, supervisors), r.shutDown(ctx)
	if unclosed != nil && errors.Is(ended, context.Canceled) {
		return unclosed // together they would pass for a clean stop
	}
	return errors.Join(ended, unclosed)
}

// admit runs the checks. A fault in a table that someone has just added to the
// file refuses the run, before anything is changed. In any other table it stops
// only that one, since a restart may be unattended, and the others' changes must
// keep flowing.
func (p *Pipeline) admit(ctx context.Context, tables []*Table, owner Owner, all states, options RunOptions) (*review, error) {
	from, quiet := options.From, options.assisting != nil
	if from != "" {
		for _, t := range tables {
			all.of(t.Source).control.restart = string(from)
		}
	}
	checked, err := p.review(ctx, tables, owner, all)
	if err != nil {
		return nil, err
	}
	foreign := slices.IndexFunc(checked.plans, func(plan Plan) bool { return plan.Foreign })
	if p.noteForeign(foreign >= 0); foreign >= 0 {
		return nil, Refusal(checked.plans[foreign : foreign+1])
	}
	if !options.UntilCaughtUp && !quiet {
		checked.waitOut()
	}
	underWay, known := len(all.started()) > 0, map[change.Name]bool{}
	for _, t := range tables {
		s := all.of(t.Source)
		known[t.Source] = s.record != nil || s.trouble != nil || underWay && config.IsPattern(t.Settings.Name)
	}
	if err := firstUnmet(checked.findings, func(f Finding) bool { return !known[f.Table] }); err != nil {
		return nil, err
	}
	for _, f := range checked.findings {
		if f.Severity == Warning && !quiet {
			p.Log.Warn(f.String())
		}
	}
	return checked, nil
}

// claim takes the pipeline over from any other process, and then writes the entries.
func (p *Pipeline) claim(ctx context.Context, options RunOptions, entries []Entry, fail context.CancelCauseFunc) (*runner, states, error) {
	stored, err := p.Target.Claim(ctx)
	if err != nil {
		return nil, nil, err
	}
	all, err := parseStates(stored.Entries)
	if err != nil {
		return nil, nil, err
	}
	cfg := p.Config
	r := &runner{
		Pipeline:    p,
		crew:        cmp.Or(p.crew, newCrew(1)),
		options:     options,
		owner:       Owner{Address: p.Target.Address(), ID: stored.ID, Hold: stored.Entries[holdKey]},
		fence:       stored.Fence,
		fail:        fail,
		copies:      semaphore.NewWeighted(int64(cfg.Copy.Tables)),
		rations:     newRations(cfg),
		comparisons: semaphore.NewWeighted(int64(cfg.Copy.Tables)),
	}
	r.claimed(p, stored.ID)
	r.copyHooks.pending = map[change.Name]bool{}
	r.controls = &controls{
		store: p.Target, id: stored.ID, fence: r.fence, revision: stored.Revision,
		tables: states{}, watches: map[change.Name]context.CancelFunc{}, revised: make(chan struct{}),
	}
	r.copyHooks.bracket.opened = stored.Entries[copyHooksKey] != ""
	entries = append(entries, heartbeat(), p.sourceEntry(), Entry{Key: captureKey, Value: string(cfg.Source.Capture)})
	for name, s := range all {
		// A table that was torn down, and is still in the file, is new again.
		if options.assisting != nil && !slices.Contains(options.assisting, name) && name != wholePipeline {
			continue
		} else if s.control.removed {
			entries = append(append(entries, s.erase()...), Entry{Key: keyOf(controlPrefix, name, "removed")})
			delete(all, name)
			s.control.removed = false
			all.of(name).control = s.control
		} else if s.trouble != nil {
			entries = append(entries, s.entry("trouble", ""))
		}
		r.controls.tables.of(name).control, r.controls.tables.of(name).errands = s.control, s.errands
	}
	return r, all, p.Target.Write(ctx, r.mark(entries...))
}

func heartbeat() Entry {
	return Entry{Key: heartbeatKey, Value: time.Now().UTC().Format(time.RFC3339Nano)}
}

func (r *runner) mark(entries ...Entry) Mark { return Mark{Fence: r.fence, Entries: entries} }

// supervise runs the tables and the work around them until all have ended.
func (r *runner) supervise(ctx context.Context, supervisors []*supervisor) error {
	background, stop := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	help := func(work func(context.Context)) { helpers.Go(contain.Func(ctx, func() { work(background) })) }
	help(func(ctx context.Context) { r.every(ctx, controlInterval, r.controls.refresh) })
	help(func(ctx context.Context) {
		r.every(ctx, heartbeatInterval, func(ctx context.Context) error { return r.Target.Write(ctx, r.mark(heartbeat())) })
	})
	lanes := r.Config.Follow.Workers
	if r.convoy != nil {
		lanes = 1
	}
	for range lanes {
		l := newLane(r)
		r.roster.lanes = append(r.roster.lanes, l)
		help(l.run)
	}
	follows, own := slices.ContainsFunc(supervisors, func(s *supervisor) bool { return s.table.Follows }), r.options.assisting == nil
	// With nothing to follow, there is nothing to wait for after the copy.
	r.finite = own && (r.options.UntilCaughtUp || !follows)
	for _, s := range supervisors {
		r.convoy.enlist(s)
	}
	for _, s := range supervisors {
		r.roster.start(ctx, s)
	}
	queue, _ := r.Capture.(QueueCapture)
	if r.convoy != nil {
		help(r.publish)
		help(r.mindHold)
	} else if follows {
		help(func(ctx context.Context) { r.watchBacklogs(ctx, queue) })
	}
	if own && !r.finite {
		help(r.watchSentinels)
		r.roster.running.Go(contain.Func(ctx, func() { r.watchCatalog(ctx) }))
	}
	outcomes := r.roster.wait()
	stop()
	helpers.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if r.options.UntilCaughtUp && follows && queue != nil {
		if err := queue.Expire(ctx, following(r.roster.tables())); err != nil {
			r.Log.Warn("old delivered changes were not removed", "error", err)
		}
	}
	return summarise(outcomes)
}

// summarise gives one line: the first table that did not finish, and the names
// of the others.
func summarise(outcomes []error) error {
	failed := slices.DeleteFunc(outcomes, func(err error) bool { return err == nil })
	// A table that only waits for another is not the news.
	if causes := slices.DeleteFunc(slices.Clone(failed), func(err error) bool { return errors.Is(err, errHeld) }); len(causes) > 0 && len(causes) < len(failed) {
		return fmt.Errorf("%w (the other tables wait for it, since consistency is transaction)", summarise(causes))
	}
	switch len(failed) {
	case 0:
		return nil
	case 1:
		return failed[0]
	}
	var others []string
	for _, err := range failed[1:] {
		if e, ok := errors.AsType[*change.TableError](err); ok {
			others = append(others, e.Table.String())
		}
	}
	return fmt.Errorf("%w (also not caught up: %s)", failed[0], strings.Join(others, ", "))
}

// endIfLost ends the run if the target's state is no longer the one that it
// claimed, and reports whether it did. A rollback affects every table, idle
// ones too, and starting again is what checks them all.
func (r *runner) endIfLost(err error) bool {
	switch {
	case errors.Is(err, ErrFenced):
		r.fail(ErrFenced)
	case errors.Is(err, ErrRolledBack):
		r.fail(fmt.Errorf("%w, as when it is restored from a backup; run again to learn which tables to reload", ErrRolledBack))
	default:
		return false
	}
	return true
}

// every repeats work until ctx ends.
func (r *runner) every(ctx context.Context, interval time.Duration, work func(context.Context) error) {
	for sleep(ctx, interval) == nil {
		if err := work(ctx); err != nil && !r.endIfLost(err) && ctx.Err() == nil {
			r.warn("the pipeline's state is out of reach", err)
		}
	}
}

// shutDown runs the closing hooks, unless another process has taken over.
func (r *runner) shutDown(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), ErrFenced) {
		return nil
	}
	clean := ctx.Err() == nil || errors.Is(context.Cause(ctx), context.Canceled)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	var errs []error
	if clean {
		_, err := r.restLog(ctx)
		errs = append(errs, err)
	}
	for _, s := range r.roster.supervisors {
		errs = append(errs, s.captureHooks.close(ctx, r.hooks("after_capture", s.table.Settings.Hooks.AfterCapture)))
	}
	errs = append(errs, r.captureHooks.close(ctx, r.hooks("after_capture", r.Config.Hooks.AfterCapture)))
	// A heartbeat that stays behind goes stale by itself.
	ctx, cancel = context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	last := []Entry{{Key: heartbeatKey}}
	if r.convoy != nil {
		report, _ := r.reportEntry()
		last = append(last, report)
	}
	_ = r.Target.Write(ctx, r.mark(last...))
	return errors.Join(errs...)
}
