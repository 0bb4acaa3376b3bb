package monitor

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	tailLength = 200
	// tailInterest is how long changes are recorded after they were last asked for.
	tailInterest = 15 * time.Second
	// maxTails bounds the memory that callers can pin. The one asked for longest ago gives way.
	maxTails  = 32
	allTables = ""
)

// Tail returns the last 200 committed changes of a table, given as owner.name, or of all if
// that is empty, oldest first. They are recorded only until 15 seconds after the latest call
// for that table, and then forgotten, so a first call returns none. Their cells are shared.
func (m *Monitor) Tail(table string) []Event { return m.tail.read(table) }

type tail struct {
	mu    sync.Mutex
	seq   int64
	feeds map[string]*feed
}

// feed is the changes of one table, or of all.
type feed struct {
	until  time.Time
	events []Event
}

func newTail() *tail { return &tail{feeds: map[string]*feed{}} }

func (t *tail) read(table string) []Event {
	t.expire()
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.feeds[table]
	if f == nil {
		f = &feed{}
		if all := t.feeds[allTables]; all != nil {
			f.events = slices.DeleteFunc(slices.Clone(all.events), func(e Event) bool { return e.Table != table })
		}
		if len(t.feeds) == maxTails {
			delete(t.feeds, slices.MinFunc(slices.Collect(maps.Keys(t.feeds)), func(a, b string) int {
				return t.feeds[a].until.Compare(t.feeds[b].until)
			}))
		}
		t.feeds[table] = f
	}
	f.until = time.Now().Add(tailInterest)
	return append([]Event{}, f.events...)
}

func (t *tail) expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.feeds, func(_ string, f *feed) bool { return !f.wanted() })
}

func (f *feed) wanted() bool { return f != nil && time.Now().Before(f.until) }

func (t *tail) wants(table string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.feeds[table].wanted() || t.feeds[allTables].wanted()
}

// record numbers the events. A count of microseconds stays ahead of those that an earlier
// process gave out, and below 2^53, where JavaScript would round it, until the year 2255.
func (t *tail) record(table string, events []Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now().UTC()
	for i := range events {
		t.seq = max(t.seq+1, now.UnixMicro())
		events[i].Seq, events[i].At = t.seq, now
	}
	for _, f := range []*feed{t.feeds[table], t.feeds[allTables]} {
		if f.wanted() {
			f.events = keepLast(f.events, events)
		}
	}
}

// keepLast appends to events, and drops all but the last tailLength.
func keepLast(events, more []Event) []Event {
	events = append(events, more...)
	return slices.Delete(events, 0, max(len(events)-tailLength, 0))
}
