// Package translog is the transaction log of a simulated database. It serves replication, not recovery: records that
// a Replication Agent would not send only take up room. Pages are freed as soon as neither an open transaction nor the
// secondary truncation point needs them, as under "trunc log on chkpt".
package translog

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
)

const (
	firstPage = 0x10000
	// recordOverhead is the room that a record takes besides its rows.
	recordOverhead = 24
)

type page struct {
	number       uint32
	rows         uint16
	used         int
	data         strings.Builder
	transactions []*Transaction
	tables       []*Table
	next         *page
}

// Log is safe for concurrent use.
type Log struct {
	pageSize int
	held     atomic.Bool
	flushed  chan struct{}

	mu          sync.Mutex
	first, last *page
	open        []*Transaction // oldest first
	point       Point
	header      []byte // scratch
}

// Point is the secondary truncation point.
type Point struct {
	Valid      bool
	Page       uint32
	Since      time.Time // when it came to that page
	Generation uint16
}

// New returns an empty log with no truncation point.
func New(pageSize int) *Log {
	p := &page{number: firstPage}
	return &Log{pageSize: pageSize, flushed: make(chan struct{}, 1), first: p, last: p}
}

// Flushed signals to one reader that a transaction has ended or a page has filled.
func (l *Log) Flushed() <-chan struct{} { return l.flushed }

func (l *Log) flush() {
	l.truncate()
	select {
	case l.flushed <- struct{}{}:
	default:
	}
}

func (l *Log) truncate() {
	keep := l.last.number
	if l.point.Valid {
		keep = l.point.Page
	}
	if len(l.open) > 0 {
		keep = min(keep, l.open[0].Begin.Page())
	}
	for l.first.number < keep {
		l.first = l.first.next
	}
}

// place takes room for a record. One that is larger than a page has a page to itself.
func (l *Log) place(size int) Position {
	if size += recordOverhead; l.last.used > 0 && l.last.used+size > l.pageSize {
		l.last.next = &page{number: l.last.number + 1}
		l.last = l.last.next
		l.flush()
	}
	l.last.used += size
	l.last.rows++
	return At(l.last.number, l.last.rows-1)
}

// listed returns an item's place in a list, and adds it unless it is the last.
func listed[T any](list *[]*T, item *T) int {
	if n := len(*list); item != nil && (n == 0 || (*list)[n-1] != item) {
		*list = append(*list, item)
	}
	return max(len(*list)-1, 0)
}

func (l *Log) write(r *Record) {
	r.At = l.place(len(r.Before) + len(r.After))
	p := l.last
	if p.data.Cap() == 0 {
		p.data.Grow(l.pageSize)
	}
	l.header = r.appendHeader(l.header[:0], listed(&p.transactions, r.Transaction), listed(&p.tables, r.Table))
	p.data.Write(l.header)
	p.data.WriteString(r.Before)
	p.data.WriteString(r.After)
}

// Begin opens a transaction, and sets its position.
func (l *Log) Begin(t *Transaction) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := Record{Kind: Begin, Transaction: t}
	l.write(&r)
	t.Begin = r.At
	l.open = append(l.open, t)
}

// Append copies a record of an open transaction into the log, and sets its position.
func (l *Log) Append(r *Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.write(r)
}

// Occupy takes room for so many bytes that no reader sees.
func (l *Log) Occupy(size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; size > 0; size -= l.pageSize {
		l.place(min(size, l.pageSize))
	}
}

// End closes a transaction by a Commit or a Rollback.
func (l *Log) End(t *Transaction, how Kind, now datum.Value) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.write(&Record{Kind: how, Transaction: t, Time: now})
	l.open = slices.DeleteFunc(l.open, func(other *Transaction) bool { return other == t })
	l.flush()
}

// Pages counts the pages in use.
func (l *Log) Pages() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return int(l.last.number-l.first.number) + 1
}

// Last is the position of the newest record.
func (l *Log) Last() Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return At(l.last.number, max(l.last.rows, 1)-1)
}

// From returns a cursor at the start of a page, or nil if the log has no such page.
func (l *Log) From(number uint32) *Cursor {
	l.mu.Lock()
	defer l.mu.Unlock()
	for p := l.first; p != nil && p.number <= number; p = p.next {
		if p.number == number {
			return &Cursor{log: l, page: p}
		}
	}
	return nil
}

// Held reports whether the truncation point is valid. It takes no lock.
func (l *Log) Held() bool { return l.held.Load() }

// Point returns the truncation point.
func (l *Log) Point() Point {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.point
}

// Hold sets the truncation point at the oldest page, unless it is valid already.
func (l *Log) Hold() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.held.Swap(true) {
		l.point.Valid, l.point.Page, l.point.Since = true, l.first.number, time.Now()
	}
}

// Release gives up the truncation point, and the pages that it held.
func (l *Log) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held.Store(false)
	l.point.Valid = false
	l.truncate()
}

// Advance moves the truncation point to a page, but never back. It reports false if the log has no such page.
func (l *Log) Advance(number uint32) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if number < l.first.number || number > l.last.number {
		return false
	}
	if number > l.point.Page {
		l.point.Page, l.point.Since = number, time.Now()
		l.truncate()
	}
	return true
}

// SetGeneration sets the number with which all queue ids start.
func (l *Log) SetGeneration(n uint16) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.point.Generation = n
}
