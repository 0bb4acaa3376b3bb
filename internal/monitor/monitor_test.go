package monitor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// shown is a Progress that was there before the monitor.
type shown struct{ rows atomic.Int64 }

func (s *shown) Begin(string, change.Name, int64, int64) pipeline.Meter { return s }
func (s *shown) Add(rows int64)                                         { s.rows.Add(rows) }
func (s *shown) End()                                                   {}

// With -race, this also shows that polling is safe beside a run of the same group.
func TestMonitor_CountsAcrossRunsUnderEachCapture(t *testing.T) {
	t.Parallel()
	for _, capture := range []config.Capture{"triggers", "repagent", "dbtran"} {
		t.Run(string(capture), func(t *testing.T) {
			l := newLab(t, capture)
			group := l.open(twoTargets)
			l.watch(group)
			l.untilTable(0, "it is new", func(t Table) bool { return t.State == pipeline.StateNew })
			var progress shown
			var underWay atomic.Int64
			options := pipeline.RunOptions{Progress: &progress, UnderWay: func(string) { underWay.Add(1) }}
			stop := l.run(group, options)
			for i := range group {
				l.untilTable(i, "it follows", following)
			}
			l.Tail(l.table)
			l.exec("update t set label = 'new' where id = 3")
			l.exec("delete from t where id = 4")
			for i := range group {
				l.untilTable(i, "2 changes", func(t Table) bool { return t.Changes == 2 && t.Read == 20 && t.CopiedRows == 20 })
			}
			var got []string
			for _, e := range l.Tail(l.table) {
				got = append(got, fmt.Sprintf("%s %s %s %s", e.Target, e.Table, e.Op, e.Key))
			}
			slices.Sort(got)
			want := []string{"a " + l.table + " delete id=4", "a " + l.table + " update id=3", "b " + l.table + " delete id=4", "b " + l.table + " update id=3"}
			if !slices.Equal(got, want) {
				t.Errorf("the tail is %q, want %q", got, want)
			}

			stop()
			l.untilTarget(0, "it is not running", func(t Target) bool { return !t.Running })
			l.exec("insert into t values (21, 'late')")
			l.run(group, options)
			for i := range group {
				l.untilTable(i, "3 changes", func(t Table) bool { return t.Changes == 3 && t.Read == 20 })
			}
			target := l.untilTarget(1, "it is running", func(t Target) bool { return t.Running })
			if target.Name != "b" || len(target.Errors) > 0 || (target.Log != nil) != capture.ReadsLog() {
				t.Errorf("target: %+v", target)
			}
			if underWay.Load() != 4 || progress.rows.Load() != 40 {
				t.Errorf("under way %d times, and %d rows shown; want 4 and 40", underWay.Load(), progress.rows.Load())
			}
		})
	}
}

// wayward is a target that fails the first transaction with rows, once it has been given all of
// them, and holds each chunk back before its commit.
type wayward struct {
	pipeline.Target
	failed  *atomic.Bool
	inParts *atomic.Bool
	commit  <-chan struct{}
}

var errWayward = change.Transient(errors.New("the connection broke"))

func (w wayward) Apply(ctx context.Context, batches []*change.Batch, mark pipeline.Mark) error {
	if slices.ContainsFunc(batches, func(b *change.Batch) bool { return len(b.Events) > 0 }) && !w.failed.Swap(true) {
		return errWayward
	}
	return w.Target.Apply(ctx, batches, mark)
}

func (w wayward) ApplyParts(ctx context.Context, parts pipeline.Parts) error {
	if w.inParts.Store(true); w.failed.Swap(true) {
		return w.Target.ApplyParts(ctx, parts)
	}
	for {
		if _, err := parts.Next(); err != nil {
			return errWayward
		}
	}
}

func (w wayward) Load(ctx context.Context, t *change.Table, rows pipeline.Chunk) error {
	return w.Target.Load(ctx, t, heldChunk{rows, ctx, w.commit})
}

type heldChunk struct {
	pipeline.Chunk
	ctx    context.Context
	commit <-chan struct{}
}

func (c heldChunk) Next() (*change.Batch, error) {
	b, err := c.Chunk.Next()
	if errors.Is(err, io.EOF) {
		select {
		case <-c.commit:
		case <-c.ctx.Done():
		}
	}
	return b, err
}

func TestMonitor_ShowsACopyLiveAndCountsOnlyCommits(t *testing.T) {
	t.Parallel()
	for capture, batchRows := range map[config.Capture]int{"triggers": 100, "dbtran": 3} {
		t.Run(string(capture), func(t *testing.T) {
			l := newLab(t, capture)
			group := l.open("target: {url: 'jsonl:a.jsonl'}", fmt.Sprintf("follow: {batch_rows: %d}", batchRows))
			commit, dial := make(chan struct{}), group[0].Dial
			var failed, inParts atomic.Bool
			group[0].Dial = func(ctx context.Context) (pipeline.Target, error) {
				target, err := dial(ctx)
				return wayward{target, &failed, &inParts, commit}, err
			}
			l.watch(group)
			l.run(group, pipeline.RunOptions{})
			l.untilTable(0, "the open chunk shows", func(t Table) bool { return t.State == pipeline.StateCopying && t.CopiedRows == 20 })
			close(commit)
			l.untilTable(0, "it follows", following)

			l.Tail("")
			l.exec("update t set label = 'new'")
			l.until("the changes come", func() bool { return len(l.Tail("")) > 0 })
			l.exec("delete from t where id = 1")
			l.until("the delete comes", func() bool { return slices.ContainsFunc(l.Tail(""), func(e Event) bool { return e.Op == "delete" }) })
			l.outlast(1)
			if table := l.Latest().Targets[0].Tables[0]; table.Changes != 21 || len(l.Tail("")) != 21 {
				t.Errorf("%d changes, and %d in the tail; want 21", table.Changes, len(l.Tail("")))
			}
			if !failed.Load() || inParts.Load() != capture.ReadsLog() {
				t.Errorf("failed: %v; in parts: %v", failed.Load(), inParts.Load())
			}
		})
	}
}

func TestMonitor_Rate(t *testing.T) {
	m, name := New("test"), change.Name{Schema: "dbo", Table: "t"}
	began := m.rated
	at := func(after time.Duration) Table {
		s := &Snapshot{At: began.Add(after), Targets: []Target{{Name: "a", Tables: make([]Table, 1)}}}
		s.Targets[0].Tables[0].Table = "dbo.t"
		m.count(s)
		return s.Targets[0].Tables[0]
	}
	meter := observer{m}.Copying("a", name, 1000)
	meter.Add(30)
	meter.Add(-30)
	deliver(m, "t", inserts(10))
	if got := at(2 * time.Second); got.Rate != 20 || got.Read != 30 || got.Changes != 10 {
		t.Errorf("after 2 s: %+v", got)
	}
	if got := at(2010 * time.Millisecond); got.Rate != 20 {
		t.Errorf("a moment later, the rate is %v", got.Rate)
	}
	if got := at(4 * time.Second); got.Rate != 0 || got.Changes != 10 {
		t.Errorf("after a quiet time: %+v", got)
	}
}
