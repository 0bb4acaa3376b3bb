package selftest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

const (
	// pickUpInterval is how soon the pipeline starts a table that a case gives it.
	pickUpInterval = 100 * time.Millisecond
	pollInterval   = 25 * time.Millisecond
)

// logPipeline is the product's pipeline over the database's log. The cases share it
// and add their tables while it runs, since an agent takes seconds to connect again.
type logPipeline struct {
	config *config.Pipeline
	// options lacks Stdout.
	options connect.Options

	// These belong to one run of the pipeline. end is nil between two.
	*pipeline.Pipeline
	capture *observedCapture
	ended   context.Context
	end     func()

	mu     sync.Mutex
	tables []string
	// unread is the output that has not been sorted into lines, which go by table.
	unread []byte
	lines  map[string][]byte
}

// observedCapture tells the cases what the pipeline asks of its capture.
type observedCapture struct {
	pipeline.LogCapture
	opened chan struct{}
	// columns has the number that each table, by name, was last known to have.
	columns sync.Map
}

// observedHolder is one that sets the truncation point itself.
type observedHolder struct {
	*observedCapture
	pipeline.LogHolder
}

func (c *observedCapture) Receive(ctx context.Context) {
	c.LogCapture.Receive(ctx)
	close(c.opened)
}

func (c *observedCapture) Attach(ctx context.Context, t *pipeline.Table, owner pipeline.Owner, stored pipeline.Position, reread bool) error {
	c.columns.Store(t.Source.Table, len(t.Definition.Columns))
	return c.LogCapture.Attach(ctx, t, owner, stored, reread)
}

// logConfig is the file of a run's pipeline, which is named after the run.
func logConfig(source *config.Source, id string) (*config.Pipeline, error) {
	cfg, err := scratchConfig(source, runPrefix+id, "'"+runPrefix+"*'", stateDir(id))
	if err != nil {
		return nil, err
	}
	// Under log capture the watch repairs nothing, and only looks for new tables.
	cfg.Source.Capture, cfg.Verify.Watch, cfg.Tables[0].Lock = config.CaptureRepAgent, pickUpInterval, true
	return cfg, nil
}

// startLog starts the shared pipeline if there is none. Its agent is then set up, but
// may not have connected.
func (l *lab) startLog() {
	if l.stopped() || l.shared != nil {
		return
	}
	cfg, err := logConfig(l.Source, l.scratch.id)
	if l.check("opening the pipeline", err); err == nil {
		l.shared = &logPipeline{
			config: cfg, options: connect.Options{StateDir: logDir(l.scratch.id), Log: slog.New(slog.DiscardHandler)},
			tables: []string{l.scratch.claim()}, lines: map[string][]byte{},
		}
		l.claimLog()
		l.shared.start(l)
	}
	l.unconnected = l.stopped()
}

// joinLog returns once the shared pipeline has been sent the log up to now.
func (l *lab) joinLog() {
	if l.startLog(); !l.stopped() {
		l.shared.catchUp(l, l.scratch.claim())
		l.unconnected = l.stopped()
	}
}

// start sets capture up if need be, and returns once the pipeline listens.
func (p *logPipeline) start(l *lab) {
	if l.stopped() {
		return
	}
	options := p.options
	options.Stdout = p
	product, closeProduct, err := openPipeline(l.ctx, p.config, options, p.has)
	if l.check("opening the pipeline", err); err != nil {
		return
	}
	capture := &observedCapture{LogCapture: product.Capture.(pipeline.LogCapture), opened: make(chan struct{})}
	if holder, ok := product.Capture.(pipeline.LogHolder); ok {
		product.Capture = observedHolder{capture, holder}
	} else {
		product.Capture = capture
	}
	// It outlives the case that starts it.
	running, stop := context.WithCancel(context.WithoutCancel(l.ctx))
	ended, finish := context.WithCancelCause(context.WithoutCancel(l.ctx))
	go func() {
		finish(contain.Call(running, func() error { return product.Run(running, pipeline.RunOptions{}) }))
	}()
	p.Pipeline, p.capture, p.ended = product, capture, ended
	p.end = func() {
		stop()
		<-ended.Done()
		closeProduct()
	}
	select {
	case <-capture.opened:
	case <-ended.Done():
		l.check("starting the pipeline", quoting(context.Cause(ended)))
	case <-l.ctx.Done():
		l.check("starting the pipeline", l.ctx.Err())
	}
}

// logDir is the state folder of a run's logPipeline.
func logDir(id string) string { return filepath.Join(stateDir(id), "log") }

// stop leaves capture set up, as the end of any run does.
func (p *logPipeline) stop() {
	if p.end != nil {
		p.end()
		p.end = nil
	}
}

func (p *logPipeline) add(table string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.tables, table) {
		p.tables = append(p.tables, table)
	}
}

func (p *logPipeline) has(table string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.tables, table)
}

// Write takes the target's output, which may end within a line.
func (p *logPipeline) Write(output []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unread = append(p.unread, output...)
	for {
		line, rest, whole := bytes.Cut(p.unread, []byte("\n"))
		if !whole {
			return len(output), nil
		}
		var e struct{ Table string }
		if err := json.Unmarshal(line, &e); err != nil {
			return 0, err
		}
		table := withoutOwner(e.Table)
		p.lines[table], p.unread = append(p.lines[table], line...), rest
	}
}

func withoutOwner(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// catchUp copies the table if it is new, waits for all that is committed, and
// returns the table's lines since the last call.
func (p *logPipeline) catchUp(l *lab, table string) []byte {
	if l.stopped() {
		return nil
	}
	p.add(table)
	p.await(l, table, 0)
	if !l.stopped() {
		beat, err := p.capture.Beat(l.ctx)
		l.check("writing a beat", err)
		p.await(l, table, beat)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	defer delete(p.lines, table)
	return p.lines[table]
}

func (p *logPipeline) await(l *lab, table string, beat int64) {
	l.until(func() bool {
		done, err := p.delivered(l.ctx, table, beat)
		l.check("running the pipeline", err)
		return done
	})
}

// delivered reports whether the table is followed, and has all that came before the beat.
func (p *logPipeline) delivered(ctx context.Context, table string, beat int64) (bool, error) {
	if p.ended.Err() != nil {
		return false, quoting(context.Cause(p.ended))
	}
	report, _ := p.capture.Report()
	if strings.Contains(report.Trouble, "has not connected") {
		return false, &siteError{
			public: "the agent did not connect; see that the source's interfaces file has the entry for Syphon",
			cause:  fmt.Errorf("%s (its interfaces entry is %s)", report.Trouble, p.config.Source.RepAgent.Server),
		}
	} else if report.Trouble != "" {
		return false, quoting(errors.New(report.Trouble))
	}
	status, err := p.Status(ctx)
	if err != nil {
		return false, err
	}
	i := slices.IndexFunc(status.Tables, func(t pipeline.TableStatus) bool { return withoutOwner(t.Table) == table })
	if i < 0 {
		return false, nil
	}
	t := status.Tables[i]
	if t.State == pipeline.StateStopped {
		return false, quoting(errors.New(t.Error))
	}
	owner := strings.TrimSuffix(t.Table, "."+table)
	waiting := report.Tables[pipeline.ReportName(change.Name{Schema: owner, Table: table})].Waiting
	return t.State == pipeline.StateFollowing && report.Beat >= beat && waiting == 0, nil
}
