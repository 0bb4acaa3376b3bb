package spool

import (
	"cmp"
	"slices"
	"sync/atomic"
)

const (
	openMemory = 16 << 20 // for the buffers of all transactions
	txMemory   = 2 << 20  // for the buffer of one
	minBuffer  = 256
	maxIdle    = 1024
)

// openSet is the open transactions and their memory. But for size, it belongs
// to the goroutine that calls Begin.
type openSet struct {
	budget, each int
	held         int // the capacity of all buffers, in txs and idle
	txs, idle    []*Tx
	spillFiles   int64 // how many were ever made
	size         atomic.Int64
}

// Begin opens a transaction. Any number may be open at once.
func (s *Spool) Begin() *Tx {
	o := &s.open
	var t *Tx
	if n := len(o.idle); n > 0 {
		t, o.idle = o.idle[n-1], o.idle[:n-1]
	} else {
		t = &Tx{s: s}
	}
	t.index, o.txs = len(o.txs), append(o.txs, t)
	return t
}

// retire takes an ended transaction out of the set, and keeps it for reuse.
func (o *openSet) retire(t *Tx) {
	n := len(o.txs) - 1
	moved := o.txs[n]
	o.txs[t.index], moved.index = moved, t.index
	o.txs[n], o.txs, t.index = nil, o.txs[:n], -1
	if len(o.idle) < maxIdle {
		o.idle = append(o.idle, t)
	} else {
		o.setBuffer(t, nil)
	}
}

func (o *openSet) setBuffer(t *Tx, buf []byte) {
	o.held += cap(buf) - cap(t.buf)
	t.buf = buf
}

// grow makes room in the buffer for size more bytes, at most openSet.each.
func (t *Tx) grow(size int) error {
	o := &t.s.open
	if len(t.buf)+size > o.each {
		if err := t.spillBuffer(); err != nil || size <= cap(t.buf) {
			return err
		}
	}
	capacity := min(max(2*cap(t.buf), len(t.buf)+size, minBuffer), o.each)
	if o.held-cap(t.buf)+capacity > o.budget {
		if err := o.evict(); err != nil {
			return err
		}
	}
	o.setBuffer(t, append(make([]byte, 0, capacity), t.buf...))
	return nil
}

// evict frees half the budget, so that it is seldom needed. The largest buffers
// go first, which makes the fewest writes.
func (o *openSet) evict() error {
	for _, t := range o.idle {
		o.setBuffer(t, nil)
	}
	bySize := slices.SortedFunc(slices.Values(o.txs), func(a, b *Tx) int { return cmp.Compare(cap(b.buf), cap(a.buf)) })
	for _, t := range bySize {
		if o.held <= o.budget/2 {
			break
		}
		if err := t.spillBuffer(); err != nil {
			return err
		}
		o.setBuffer(t, nil)
	}
	return nil
}
