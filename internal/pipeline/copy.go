package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/syphon-cdc/syphon/internal/change"
)

// copyBatchRows keeps a batch within the processor's cache.
const copyBatchRows = 1024

// Progress shows copies as they go.
type Progress interface {
	// Copying announces a copy that has done that many of about total rows.
	Copying(table change.Name, done, total int64) Meter
}

// Meter follows one table's copy. Add may be called concurrently.
type Meter interface {
	Add(rows int64)
	End()
}

type noMeter struct{}

func (noMeter) Add(int64) {}
func (noMeter) End()      {}

// copy starts the table if need be, and loads the ranges that are left.
func (s *supervisor) copy(ctx context.Context) error {
	if err := s.copies.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.copies.Release(1)
	t, state, began := s.table, s.state, time.Now()
	how := planStart(t, state)
	if !state.starting() {
		how.copy = len(state.record.Ranges) > 0
	}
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
	if err := s.Target.Finish(ctx, t.Table); err != nil {
		return err
	}
	if err := s.afterCopy(ctx); err != nil {
		return err
	}
	done := *state.record
	done.Phase, done.Rows, done.Ranges, done.SplitKey = phaseCopied, state.copiedRows(), nil, ""
	mark := s.mark(state.replace(&done)...)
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

// chunkRows is at most a second's worth under a throttle, so that the waiting
// is done between queries, while the source holds no lock for us.
func (r *runner) chunkRows() int {
	if r.throttle == nil {
		return r.Config.Copy.ChunkRows
	}
	return min(r.Config.Copy.ChunkRows, r.throttle.Burst())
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
		meter = s.options.Progress.Copying(t.Source, s.state.copiedRows(), rec.Rows)
	}
	var (
		group  errgroup.Group
		failed atomic.Bool
		mu     sync.Mutex // guards state.chunks
	)
	group.SetLimit(s.Config.Copy.Readers)
	for _, n := range left {
		group.Go(func() error {
			if failed.Load() {
				return nil
			}
			c := &chunk{supervisor: s, ctx: ctx, table: &t, number: n, meter: meter}
			if err := c.load(); err != nil {
				failed.Store(true)
				return err
			}
			s.failures.Store(0)
			mu.Lock()
			defer mu.Unlock()
			s.state.chunks[n] = c.rows
			return nil
		})
	}
	err := group.Wait()
	meter.End()
	return err
}

// chunk feeds one range to the target.
type chunk struct {
	supervisor *supervisor
	ctx        context.Context
	table      *Table
	number     int
	meter      Meter

	source Rows
	rows   int64
	// paid is how many rows the throttle has allowed so far.
	paid int64
}

func (c *chunk) load() error {
	s := c.supervisor
	rec := s.state.record
	if err := c.pay(min(int64(s.chunkRows()), rec.Rows/int64(len(rec.Ranges)))); err != nil {
		return err
	}
	if err := s.writers.Acquire(c.ctx, 1); err != nil {
		return err
	}
	defer s.writers.Release(1)
	err := s.Target.Load(c.ctx, c.table.Table, c)
	if c.source != nil {
		c.source.Close()
	}
	return err
}

// pay waits until the throttle allows the chunk that many rows in all, which
// is at most one burst more than before.
func (c *chunk) pay(rows int64) error {
	throttle := c.supervisor.throttle
	if throttle == nil || rows <= c.paid {
		return nil
	}
	due := rows - c.paid
	c.paid = rows
	return throttle.WaitN(c.ctx, int(due))
}

// Next starts the query only once the target is ready for rows, since the
// source holds a lock for as long as it waits to send them.
func (c *chunk) Next() (*change.Batch, error) {
	s := c.supervisor
	if c.source == nil {
		var err error
		if c.source, err = s.Source.Read(c.ctx, c.table, s.state.record.Ranges[c.number], min(copyBatchRows, s.chunkRows())); err != nil {
			return nil, err
		}
	}
	batch, err := c.source.Next()
	if errors.Is(err, io.EOF) {
		c.source.Close()
	}
	if err != nil {
		return nil, err
	}
	batch.Origin = "copy-" + strconv.Itoa(c.number)
	c.rows += int64(len(batch.Events))
	c.meter.Add(int64(len(batch.Events)))
	return batch, c.pay(c.rows)
}

func (c *chunk) Mark() Mark {
	s := c.supervisor
	return s.mark(s.state.chunkEntry(c.number, strconv.FormatInt(c.rows, 10)))
}
