package verify

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// A part's file is a series of segments. A segment has a slot for each bucket,
// and then its records, ordered by bucket. A record is a row's digest, the
// length of its key, and the key, whose own digest decides the bucket.
const (
	buckets = 1024
	// A slot holds where the bucket's records end, their number, and their sum.
	slotSize   = 16
	headerSize = buckets * slotSize
	// segmentSize bounds the memory of one reader.
	segmentSize = 4 << 20
)

var (
	order      = binary.LittleEndian
	errDamaged = errors.New("a file of digests is damaged")
)

// tally sums up records. Equal multisets of rows have equal tallies.
type tally struct {
	rows int64
	sum  uint64
}

func (t *tally) add(other tally) { t.rows, t.sum = t.rows+other.rows, t.sum+other.sum }

// nextRecord returns false if src does not start with a whole record.
func nextRecord(src []byte) (digest uint64, key, rest []byte, ok bool) {
	if len(src) < 9 {
		return 0, nil, nil, false
	}
	size, n := binary.Uvarint(src[8:])
	if n <= 0 || size > uint64(len(src)-8-n) {
		return 0, nil, nil, false
	}
	end := 8 + n + int(size)
	return order.Uint64(src), src[8+n : end], src[end:], true
}

// segmentWriter gathers records, and writes them a segment at a time.
type segmentWriter struct {
	out     io.Writer
	records []byte
	placed  []uint16 // each record's bucket
	sizes   [buckets]uint32
	tallies [buckets]tally
	sorted  []byte
}

var segmentWriters = sync.Pool{New: func() any { return new(segmentWriter) }}

func (w *segmentWriter) reset(out io.Writer) {
	*w = segmentWriter{out: out, records: w.records[:0], placed: w.placed[:0], sorted: w.sorted}
}

func (w *segmentWriter) add(digest uint64, key []byte) error {
	start, keyDigest := len(w.records), xxhash.Sum64(key)
	bucket := keyDigest % buckets
	w.records = append(binary.AppendUvarint(order.AppendUint64(w.records, digest), uint64(len(key))), key...)
	w.placed = append(w.placed, uint16(bucket))
	w.sizes[bucket] += uint32(len(w.records) - start)
	w.tallies[bucket].add(weigh(digest, keyDigest))
	if len(w.records) < segmentSize {
		return nil
	}
	return w.flush()
}

// weigh takes in the key, so that a tally is also the checksum of its records.
func weigh(digest, keyDigest uint64) tally { return tally{1, digest + 2*keyDigest} }

func (w *segmentWriter) flush() error {
	if len(w.records) == 0 {
		return nil
	}
	size := headerSize + len(w.records)
	w.sorted = slices.Grow(w.sorted[:0], size)[:size]
	var next [buckets]uint32
	var end uint32
	for b, t := range w.tallies {
		next[b], end = end, end+w.sizes[b]
		slot := w.sorted[b*slotSize:]
		order.PutUint32(slot, end)
		order.PutUint32(slot[4:], uint32(t.rows))
		order.PutUint64(slot[8:], t.sum)
	}
	rest := w.records
	for _, b := range w.placed {
		_, _, after, _ := nextRecord(rest)
		next[b] += uint32(copy(w.sorted[headerSize+next[b]:], rest[:len(rest)-len(after)]))
		rest = after
	}
	_, err := w.out.Write(w.sorted)
	w.reset(w.out)
	return err
}

// segment is one that is being read.
type segment struct {
	file   io.ReaderAt
	offset int64
	header [headerSize]byte
}

func (s *segment) end(bucket int) int64 {
	if bucket < 0 {
		return 0
	}
	return int64(order.Uint32(s.header[bucket*slotSize:]))
}

func (s *segment) tally(bucket int) tally {
	slot := s.header[bucket*slotSize:]
	return tally{int64(order.Uint32(slot[4:])), order.Uint64(slot[8:])}
}

// records visits those of the buckets from first to last. It reads them into
// buf, and returns that for reuse.
func (s *segment) records(first, last int, buf []byte, visit func(digest, keyDigest uint64, key []byte)) ([]byte, error) {
	from, to := s.end(first-1), s.end(last)
	if to < from || to > s.end(buckets-1) {
		return buf, errDamaged
	}
	buf = slices.Grow(buf[:0], int(to-from))[:to-from]
	if _, err := s.file.ReadAt(buf, s.offset+headerSize+from); err != nil && len(buf) > 0 {
		return buf, err
	}
	var want, got tally
	for b := first; b <= last; b++ {
		want.add(s.tally(b))
	}
	for rest := buf; len(rest) > 0; {
		digest, key, after, ok := nextRecord(rest)
		if !ok {
			return buf, errDamaged
		}
		keyDigest := xxhash.Sum64(key)
		got.add(weigh(digest, keyDigest))
		visit(digest, keyDigest, key)
		rest = after
	}
	if got != want {
		return buf, errDamaged
	}
	return buf, nil
}

func eachSegment(file io.ReaderAt, size int64, visit func(*segment) error) error {
	s := &segment{file: file}
	for ; s.offset+headerSize <= size; s.offset += headerSize + s.end(buckets-1) {
		if _, err := file.ReadAt(s.header[:], s.offset); err != nil {
			return err
		}
		if s.offset+headerSize+s.end(buckets-1) > size {
			return errDamaged
		}
		if err := visit(s); err != nil {
			return err
		}
	}
	if s.offset != size {
		return errDamaged
	}
	return nil
}

func eachSegmentOf(path string, visit func(*segment) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // it was only read
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return eachSegment(f, info.Size(), visit)
}
