package pipeline

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/contain"
)

// copyBatchRows keeps a batch within the processor's cache.
const copyBatchRows = 1024

// Progress shows copies and comparisons as they go.
type Progress interface {
	// Begin announces work, such as "copying", that has done that many of about
	// total rows.
	Begin(work string, table change.Name, done, total int64) Meter
}

// Meter follows the work on one table. Add may be called concurrently.
type Meter interface {
	Add(rows int64)
	End()
}

type noMeter struct{}

func (noMeter) Add(int64) {}
func (noMeter) End()      {}

// copy starts the table if need be, and loads the ranges that are left.
func (s *supervisor) copy(ctx context.Context) error {
	s.convoy.leave(s.table.Source)
	t, state := s.table, s.state
	how := planStart(t, state)
	if !state.starting() {
		how.copy = len(state.record.Ranges) > 0
	}
	// A log is kept whole until such a table has begun, so it waits for no other's copy.
	if how.copy || s.logged() == nil {
		if err := s.copies.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.copies.Release(1)
	}
	began := time.Now()
	if how.copy {
		if err := s.beforeCopy(ctx); err != nil {
			return err
		}
	}
	if state.starting() {
		if err := s.begin(ctx, how); err != nil {
			return err
		}
	}
	if err := s.recovered(ctx); err != nil {
		return err
	}
	if how.copy {
		if err := s.loadRanges(ctx); err != nil {
			return err
		}
	}
	if err := s.finishCopy(ctx); err != nil {
		return err
	}
	if err := s.afterCopy(ctx); err != nil {
		return err
	}
	done := *state.record
	done.Phase, done.Rows, done.Ranges, done.SplitKey = phaseCopied, state.copiedRows(), nil, ""
	mark := s.mark(state.replace(&done)...)
	if how.copy && t.Follows {
		// The copy may have had any change that has been committed by now.
		newest, err := s.newest(ctx, t)
		if err != nil {
			return err
		}
		state.ahead = max(state.ahead, newest)
		mark.Entries = append(mark.Entries, state.entry("ahead", strconv.FormatInt(state.ahead, 10)))
	}
	mark.Expect = []Entry{state.entry("record", marshal(state.record))}
	for n, rows := range state.chunks {
		mark.Expect = append(mark.Expect, state.chunkEntry(n, strconv.FormatInt(rows, 10)))
	}
	if err := s.Target.Write(ctx, mark); err != nil {
		return err
	}
	state.record = &done
	s.failures.Store(0)
	if how.copy {
		s.Log.Info("copied", "table", t.Source, "rows", done.Rows, "took", time.Since(began).Round(time.Millisecond))
	}
	return nil
}

func (s *supervisor) finishCopy(ctx context.Context) error {
	announcer, ok := s.Target.(Announcer)
	if !ok {
		return s.Target.Finish(ctx, s.table.written)
	}
	return s.runner.copyHooks.finish(s.table.Source, func(last bool) error {
		if last {
			return announcer.FinishAll(ctx, s.table.written)
		}
		return s.Target.Finish(ctx, s.table.written)
	})
}

// beforeCopy does not repeat a hook for a copy that resumes, since the hook may
// well empty the table. The pipeline's hook is remembered in an entry.
func (s *supervisor) beforeCopy(ctx context.Context) error {
	before := s.remembered(s.hooks("before_copy", s.Config.Hooks.BeforeCopy), "open")
	if err := s.runner.copyHooks.enter(ctx, s.table.Source, before); err != nil {
		return err
	}
	s.copyHooks.opened = !s.state.starting()
	return s.copyHooks.open(ctx, s.hooks("before_copy", s.table.Settings.Hooks.BeforeCopy))
}

func (s *supervisor) afterCopy(ctx context.Context) error {
	if err := s.copyHooks.close(ctx, s.hooks("after_copy", s.table.Settings.Hooks.AfterCopy)); err != nil {
		return err
	}
	return s.runner.copyHooks.leave(ctx, s.table.Source, s.remembered(s.hooks("after_copy", s.Config.Hooks.AfterCopy), ""))
}

func (r *runner) remembered(hook func(context.Context) error, value string) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := hook(ctx); err != nil {
			return err
		}
		return r.Target.Write(ctx, r.mark(Entry{Key: copyHooksKey, Value: value}))
	}
}

// loadRanges loads in parallel. After a fault it starts no more, but lets
// those under way commit.
func (s *supervisor) loadRanges(ctx context.Context) error {
	rec := s.state.record
	t := *s.table
	if rec.SplitKey != "" {
		// The file's split_key may have changed since the ranges were made.
		if t.SplitColumn = t.Definition.FindColumn(rec.SplitKey); t.SplitColumn < 0 {
			return fmt.Errorf("column %s, by which its copy is split, is gone; %s", rec.SplitKey, reloadAdvice(t.Source))
		}
	}
	var left []int
	for n := range rec.Ranges {
		if _, done := s.state.chunks[n]; !done {
			left = append(left, n)
		}
	}
	var meter Meter = noMeter{}
	if s.options.Progress != nil {
		meter = s.options.Progress.Begin("copying", t.Source, s.state.copiedRows(), rec.Rows)
	}
	var (
		group  errgroup.Group
		failed atomic.Bool
		mu     sync.Mutex // guards state.chunks
	)
	earlier := s.state.doubt
	group.SetLimit(s.Config.Copy.Readers)
	for _, n := range left {
		group.Go(contain.Task(ctx, func() error {
			if failed.Load() {
				return nil
			}
			c := &chunk{supervisor: s, ctx: ctx, table: &t, number: n, meter: meter, doubt: earlier}
			if err := c.load(); err != nil {
				failed.Store(true)
				return err
			}
			s.failures.Store(0)
			mu.Lock()
			defer mu.Unlock()
			if s.state.chunks[n] = c.rows; c.doubt != earlier {
				s.state.doubt = c.doubt
			}
			if c.snapshot != nil {
				s.state.position = c.snapshot.Position()
			}
			return nil
		}))
	}
	err := group.Wait()
	meter.End()
	return err
}
