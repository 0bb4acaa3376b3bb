package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/contain"
)

var (
	errPaused  = errors.New("it is paused; run `syphon resume FILE`")
	errCutOver = errors.New("the pipeline has been cut over, so the target is no longer Syphon's to write; run `syphon teardown FILE`, or `syphon cutover --undo FILE` to go back")
	errRemoved = errors.New("it has been torn down; the next run starts it anew, unless it is removed from the file")
)

// halt says why the table is not to run, if it is not.
func (c control) halt() error {
	switch {
	case c.removed:
		return errRemoved
	case c.cutOver:
		return errCutOver
	case c.paused:
		return errPaused
	}
	return nil
}

// supervisor takes one table through a run.
type supervisor struct {
	*runner
	table *Table
	lane  *lane

	state *tableState
	// stale is set once state may differ from what the target has.
	stale bool
	// checked is nil when the checks must be made again.
	checked *review
	// trouble is what the target has been, or is to be, told.
	trouble *trouble
	// reread is set after a bad row, which may have been mended since.
	reread bool
	// failures counts those since the table last made progress.
	failures atomic.Int64
	// following is set while the last attempt had got past the copy.
	following bool
	// alone is set once the table has made its lane wait for a lock.
	alone bool
	// barred, if set, keeps the table from running.
	barred error
	// keyless is set while the table is only copied, for want of a key.
	keyless atomic.Bool

	copyHooks, captureHooks bracket
}

func (r *runner) newSupervisor(t *Table, state *tableState, checked *review) *supervisor {
	s := &supervisor{runner: r, table: t, state: state, checked: &review{}, reread: state.trouble != nil && state.trouble.Row}
	for _, f := range checked.findings {
		if f.Table == t.Source {
			s.checked.findings = append(s.checked.findings, f)
		}
	}
	s.checked.plans = withShared(checked.plans, t.Source)
	copying := state.starting() && planStart(t, state).copy || !state.starting() && state.record.Phase == phaseCopying
	if copying && state.control.halt() == nil {
		r.copyHooks.pending[t.Source] = true
	}
	return s
}

// run works on the table until ctx ends. In a finite run, it returns as soon as
// the table is caught up, or with the reason that it will not be.
func (s *supervisor) run(ctx context.Context) error {
	for ctx.Err() == nil && !s.convoy.over() {
		control, watched, cancel := s.controls.watch(ctx, s.table.Source)
		s.convoy.enlist(s)
		err := s.persist(watched, control)
		if watched.Err() == nil {
			if s.convoy.halt(s.table.Source, err); s.finite {
				cancel()
				return err
			}
			<-watched.Done()
		}
		cancel()
		s.checked = nil
		s.failures.Store(0)
	}
	return ctx.Err()
}

// persist retries the table's work until it is done, or fails for good.
func (s *supervisor) persist(ctx context.Context, c control) error {
	name := s.table.Source
	if reason := c.halt(); reason != nil {
		s.Log.Info(reason.Error(), "table", name)
		return &change.TableError{Table: name, Err: reason}
	}
	for {
		err := s.attempt(ctx, c)
		s.stale = true
		// A lane can hear of the end of the run before this context does.
		if s.endIfLost(err) || errors.Is(err, context.Canceled) {
			<-ctx.Done()
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		s.convoy.stumble(s.table.Source, err)
		if errors.Is(err, ErrRedefined) || s.outgrown(ctx, err) {
			s.Log.Info("checking it again, since "+ErrRedefined.Error(), "table", name)
			s.checked = nil
			if err := sleep(ctx, backOff(int(s.failures.Add(1)))); err != nil {
				return err
			}
			continue
		}
		fault := asFault(s.table, err)
		failures, limit := int(s.failures.Add(1)), s.Config.Copy.Retries
		if s.following {
			limit = s.Config.Follow.Retries
		}
		if !change.IsTransient(err) {
			return s.stop(ctx, fault)
		}
		if limit != config.Unlimited && failures > limit {
			return s.stop(ctx, &change.TableError{Table: name, Err: fmt.Errorf("gave up after %d retries: %w", limit, fault.Err)})
		}
		s.warn("retrying", fault)
		s.alone = s.alone || s.convoy == nil && s.following && errors.Is(err, ErrBlocked)
		s.trouble = &trouble{Error: fault.Error()}
		_ = s.report(ctx) // the next attempt reports again, and does not go on unless that works
		if err := sleep(ctx, s.retryWait(failures, s.following)); err != nil {
			return err
		}
	}
}

// asFault makes err a fault of t, unless it is one of some table.
func asFault(t *Table, err error) *change.TableError {
	if fault, ok := errors.AsType[*change.TableError](err); ok {
		return fault
	}
	return &change.TableError{Table: t.Source, Err: err}
}

// outgrown reports whether a lasting fault may come from a change to the table's
// columns that has not been noticed yet.
func (s *supervisor) outgrown(ctx context.Context, err error) bool {
	if change.IsTransient(err) || errors.Is(err, ErrGap) || s.checked == nil || s.table.Definition == nil {
		return false
	}
	now, err := s.describeAgain(ctx, s.table, s.state.record)
	return err == nil && !slices.Equal(now.Definition.Columns, s.table.Definition.Columns)
}

// stop records why the table cannot go on.
func (s *supervisor) stop(ctx context.Context, fault *change.TableError) error {
	s.Log.Error("stopped", "error", fault)
	s.trouble, s.reread = &trouble{Error: fault.Error(), Stopped: true, Row: fault.Row}, s.reread || fault.Row
	entries := []Entry{s.state.entry("trouble", marshal(s.trouble))}
	gap := fault.Err
	if s.logged() != nil && errors.Is(fault, errDropped) {
		gap = s.table.Gap("it was dropped or renamed on the source")
	}
	if errors.Is(gap, ErrGap) && s.state.record != nil {
		s.state.record.Gap = gap.Error()
		entries = append(entries, s.state.entry("record", marshal(s.state.record)))
	}
	// Only a new start can mend such a table, and that needs none of its changes.
	if log := s.logged(); log != nil && (errors.Is(gap, ErrGap) || s.state.record == nil && !keepsWaiting(s.table, s.state)) {
		log.Forget(s.table.Source)
	}
	if err := s.retryBriefly(ctx, func() error { return s.Target.Write(ctx, s.mark(entries...)) }); err != nil && ctx.Err() == nil {
		s.warn("the reason for a stop was not recorded", err)
	}
	return fault
}

func (s *supervisor) report(ctx context.Context) error {
	return s.Target.Write(ctx, s.mark(s.state.entry("trouble", marshal(s.trouble))))
}

// recovered withdraws the report of trouble, if there is one.
func (s *supervisor) recovered(ctx context.Context) error {
	if s.trouble == nil {
		return nil
	}
	s.trouble = nil
	return s.report(ctx)
}

// attempt takes the table on from what the target has stored. It returns nil
// when there is no more to do.
func (s *supervisor) attempt(ctx context.Context, c control) error {
	if err := s.reloadState(ctx); err != nil {
		return err
	}
	s.state.control = c
	s.following = s.state.copied()
	if s.keyless.Store(false); s.barred != nil {
		return s.barred
	}
	if err := s.admit(ctx); err != nil {
		return err
	}
	if err := s.evolve(ctx); err != nil {
		return err
	}
	s.keyless.Store(len(s.table.Key) == 0 && !s.table.Definition.View)
	if s.following = s.state.copied(); !s.following {
		if err := s.copy(ctx); err != nil {
			return err
		}
	}
	if !s.table.Follows {
		if err := s.recovered(ctx); err != nil {
			return err
		}
		return s.tend(ctx, s.newWriter(nil))
	}
	s.following = true
	return s.follow(ctx)
}

func (s *supervisor) reloadState(ctx context.Context) error {
	if !s.stale {
		return nil
	}
	if s.trouble != nil && s.trouble.Stopped {
		s.trouble = nil
	}
	// The write also waits out a commit whose reply we never got.
	if err := s.report(ctx); err != nil {
		return err
	}
	stored, err := s.Target.Read(ctx, keyOf(tablePrefix, s.table.Source, ""))
	if err != nil {
		return err
	}
	all, err := parseStates(stored.Entries)
	if err != nil {
		return err
	}
	s.state = all.of(s.table.Source)
	return nil
}

func (s *supervisor) follow(ctx context.Context) error {
	if err := s.captureHooksOpen(ctx); err != nil {
		return err
	}
	if err := s.Capture.Attach(ctx, s.table, s.owner, s.state.position, s.reread); err != nil {
		return err
	}
	if err := s.recovered(ctx); err != nil {
		return err
	}
	if s.convoy.isJoining(s.table.Source) {
		s.Log.Info("catching up", "table", s.table.Source)
	} else if s.failures.Load() == 0 {
		s.Log.Info("following", "table", s.table.Source)
	}
	l := s.lane
	if s.alone {
		l = newLane(s.runner)
		own, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(contain.Func(ctx, func() { l.run(own) }))
		defer running.Wait()
		defer stop()
	}
	return s.tend(ctx, s.newWriter(l))
}

// progressed is called after each round of the table's that went well.
func (s *supervisor) progressed() {
	s.reread = false
	if s.failures.Swap(0) > 0 {
		s.Log.Info("following again", "table", s.table.Source)
	}
}

func (s *supervisor) captureHooksOpen(ctx context.Context) error {
	if err := s.runner.captureHooks.open(ctx, s.hooks("before_capture", s.Config.Hooks.BeforeCapture)); err != nil {
		return err
	}
	return s.captureHooks.open(ctx, s.hooks("before_capture", s.table.Settings.Hooks.BeforeCapture))
}
