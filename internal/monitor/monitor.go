// Package monitor watches one pipeline. It counts the rows that its runs move, polls its
// status, and keeps its latest changes while someone is looking at them.
package monitor

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// Monitor outlives the pipeline's runs, so its counters keep rising across restarts. Its
// methods may be called concurrently.
type Monitor struct {
	name    string
	pace    pace
	refresh chan struct{}
	latest  atomic.Pointer[Snapshot]
	tail    *tail

	mu       sync.Mutex
	counters map[place]*counter
	// rated is when the counters' rates were last worked out.
	rated time.Time
}

// Snapshot is a pipeline's condition. It is shared, and must not be changed.
type Snapshot struct {
	Name    string    `json:"name"`
	At      time.Time `json:"at"`
	Targets []Target  `json:"targets"`
}

// Target is the condition of the pipeline for one of its targets.
type Target struct {
	// Name is always set.
	Name    string              `json:"name"`
	Running bool                `json:"running"`
	Tables  []Table             `json:"tables"`
	Log     *pipeline.LogStatus `json:"log,omitempty"`
	Errors  []string            `json:"errors,omitempty"`
	// Polled is when its status was read, or zero before the first time. That is well before
	// the snapshot if polls are slow or costly. The counters are always current.
	Polled time.Time `json:"-"`
}

// Table is a table's status, in which CopiedRows includes the chunks that are under way.
type Table struct {
	pipeline.TableStatus
	// Changes counts those delivered by this process, and Read the rows that it has copied.
	Changes int64 `json:"changes"`
	Read    int64 `json:"read"`
	// Rate is of both, per second, since the last snapshot.
	Rate float64 `json:"rate"`
}

// New returns the monitor of the pipeline with that name.
func New(name string) *Monitor {
	return &Monitor{
		name: name, pace: usualPace, refresh: make(chan struct{}, 1), tail: newTail(),
		counters: map[place]*counter{}, rated: time.Now(),
	}
}

// Observe returns the options for a run that the monitor is to count.
func (m *Monitor) Observe(options pipeline.RunOptions) pipeline.RunOptions {
	options.Observer = observer{m}
	return options
}

// Latest returns the last snapshot, or nil before the first.
func (m *Monitor) Latest() *Snapshot { return m.latest.Load() }

// place is a table of a target.
type place struct{ target, table string }

type counter struct {
	changes, read atomic.Int64
	// copying is nil unless a copy is under way.
	copying atomic.Pointer[copyMeter]

	// The monitor's mutex guards rate, and the sum that it was worked out from.
	rate float64
	sum  int64
}

func (m *Monitor) counter(at place) *counter {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counters[at] == nil {
		m.counters[at] = &counter{}
	}
	return m.counters[at]
}

// count adds the counters to the snapshot.
func (m *Monitor) count(s *Snapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// Over a moment, as between two snapshots in a row, a rate would be noise.
	if elapsed := s.At.Sub(m.rated); elapsed >= m.pace.interval/4 {
		m.rated = s.At
		for _, c := range m.counters {
			sum := c.changes.Load() + c.read.Load()
			c.rate, c.sum = float64(sum-c.sum)/elapsed.Seconds(), sum
		}
	}
	for _, target := range s.Targets {
		for i := range target.Tables {
			t := &target.Tables[i]
			c := m.counters[place{target.Name, t.Table}]
			if c == nil {
				continue
			}
			t.Changes, t.Read, t.Rate = c.changes.Load(), c.read.Load(), c.rate
			if meter := c.copying.Load(); meter != nil && t.State == pipeline.StateCopying {
				t.CopiedRows = meter.rows.Load()
			}
		}
	}
}

// observer keeps the methods that only a run calls out of Monitor's.
type observer struct{ *Monitor }

func (o observer) Copying(target string, table change.Name, done int64) pipeline.Meter {
	meter := &copyMeter{counter: o.counter(place{target, table.String()})}
	meter.rows.Store(done)
	meter.copying.Store(meter)
	return meter
}

type copyMeter struct {
	*counter
	rows atomic.Int64
}

func (c *copyMeter) Add(rows int64) {
	c.rows.Add(rows)
	c.read.Add(max(rows, 0)) // a counter never falls
}

func (c *copyMeter) End() { c.copying.CompareAndSwap(c, nil) }

func (o observer) Delivering(target string, table change.Name) pipeline.Tally {
	return &tally{monitor: o.Monitor, place: place{target, table.String()}}
}

// tally holds what is not yet committed.
type tally struct {
	monitor *Monitor
	place
	changes int64
	events  []Event
}

func (t *tally) Add(b *change.Batch) {
	if t.changes += int64(len(b.Events)); t.monitor.tail.wants(t.table) {
		t.events = keepLast(t.events, describe(t.place, b))
	}
}

func (t *tally) Committed() {
	t.monitor.counter(t.place).changes.Add(t.changes)
	if len(t.events) > 0 {
		t.monitor.tail.record(t.table, t.events)
	}
}
