package spool

import (
	"encoding/binary"
	"errors"
	"io"
	"testing"
)

// load writes rows of 150 bytes, at positions as long as RepAgent's.
type load struct {
	s      *Spool
	n      uint64
	at     [36]byte
	header [24]byte
	record [150]byte
}

func newLoad(t testing.TB) *load {
	l := &load{s: newSpool(t)}
	l.s.segmentSize = maxSegment
	return l
}

func (l *load) next() []byte {
	l.n++
	binary.BigEndian.PutUint64(l.at[2:], l.n)
	return l.at[:]
}

func (l *load) commit(t testing.TB, rows int) {
	tx := l.s.Begin()
	for range rows {
		if err := tx.Add(l.next(), l.record[:]); err != nil {
			t.Fatal(err)
		}
	}
	if err := tx.Commit(l.next(), l.header[:], nil); err != nil {
		t.Fatal(err)
	}
}

// readThrough reads one transaction, or goes back to start if there is none.
func readThrough(t testing.TB, r *Reader, start Cursor) {
	_, _, err := r.Next()
	if err != nil {
		r.MoveTo(start)
	}
	for err == nil {
		_, err = r.Record()
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
}

func TestSpool_HotPathsDoNotAllocate(t *testing.T) {
	l := newLoad(t)
	r := l.s.NewReader()
	start := r.Cursor()
	allocs := testing.AllocsPerRun(1000, func() {
		l.commit(t, 1)
		must(t, l.s.Flush())
		readThrough(t, r, start)
		must(t, l.s.Release(""))
	})
	if allocs != 0 {
		t.Errorf("%v allocations for each transaction", allocs)
	}
}

func BenchmarkCommit_OneRow(b *testing.B) {
	l := newLoad(b)
	b.ReportAllocs()
	for b.Loop() {
		if l.commit(b, 1); l.n%100_000 == 0 {
			must(b, l.s.Flush())
			must(b, l.s.Release(Position(l.at[:])))
		}
	}
}

func BenchmarkCommit_Spilled(b *testing.B) {
	const rows = 1_000_000
	l := newLoad(b)
	b.ReportAllocs()
	for b.Loop() {
		l.commit(b, rows)
		must(b, l.s.Flush())
		must(b, l.s.Release(Position(l.at[:])))
	}
	b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkRead_OneRow(b *testing.B) {
	l := newLoad(b)
	for range 200_000 {
		l.commit(b, 1)
	}
	must(b, l.s.Flush())
	r := l.s.NewReader()
	start := r.Cursor()
	b.ReportAllocs()
	for b.Loop() {
		readThrough(b, r, start)
	}
}
