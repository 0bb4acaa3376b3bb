package console

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

const lineInterval = 5 * time.Second

// Begin implements [pipeline.Progress].
func (c *Console) Begin(work string, table change.Name, done, total int64) pipeline.Meter {
	p := &pace{work: work, began: time.Now(), resumed: done, total: total}
	p.done.Store(done)
	if c.terminal && c.Format() == Text {
		return c.newBar(table, p)
	}
	c.Log.Info(work, "table", table, "rows", done, "of_about", total)
	m := &lineMeter{pace: p, ended: make(chan struct{})}
	go m.report(c.Log, table)
	return m
}

// pace is the count and speed of some work. Its total is only an estimate.
type pace struct {
	work           string
	began          time.Time
	resumed, total int64
	done           atomic.Int64
}

func (p *pace) Add(rows int64) { p.done.Add(rows) }

func (p *pace) rate() int64 {
	return int64(float64(p.done.Load()-p.resumed) / max(time.Since(p.began).Seconds(), 0.001))
}

func (p *pace) left() string {
	rate, rows := p.rate(), p.total-p.done.Load()
	if rate == 0 || rows < 0 {
		return "?"
	}
	return (time.Duration((rows+rate-1)/rate) * time.Second).String()
}

type lineMeter struct {
	*pace
	ended chan struct{}
}

func (m *lineMeter) report(log *slog.Logger, table change.Name) {
	ticker := time.NewTicker(lineInterval)
	defer ticker.Stop()
	for {
		select {
		case <-m.ended:
			return
		case <-ticker.C:
			log.Info(m.work, "table", table, "rows", m.done.Load(), "of_about", m.total, "rows_per_second", m.rate(), "left", m.left())
		}
	}
}

func (m *lineMeter) End() { close(m.ended) }

type barMeter struct {
	*pace
	console *Console
	bar     *mpb.Bar
}

func (c *Console) newBar(table change.Name, p *pace) *barMeter {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shown++; c.bars == nil {
		c.bars = mpb.New(mpb.WithOutput(c.out), mpb.WithWidth(30))
	}
	// A bar made with no total does not complete by itself when it gets there.
	bar := c.bars.AddBar(0,
		mpb.PrependDecorators(decor.Name(p.work+" "+OneLine(table.String()), decor.WCSyncSpaceR)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
			return fmt.Sprintf("%d / %d rows  %d rows/s  %s left", p.done.Load(), p.total, p.rate(), p.left())
		})))
	bar.SetTotal(max(p.total, 1), false)
	bar.SetCurrent(p.resumed)
	return &barMeter{pace: p, console: c, bar: bar}
}

func (m *barMeter) Add(rows int64) {
	m.pace.Add(rows)
	m.bar.IncrInt64(rows)
}

func (m *barMeter) End() {
	m.bar.Abort(true)
	c := m.console
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shown--; c.shown == 0 {
		c.bars.Wait()
		c.bars = nil
	}
}
