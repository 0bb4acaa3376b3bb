package spool

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sort"
)

// Cursor stands between two transactions; two are equal if they stand in the
// same place. It works until a transaction after it is released. The zero Cursor
// gives ErrReleased.
type Cursor struct{ off int64 }

// Seek gives the cursor before the first commit above after, or at the visible
// end if there is none. It gives ErrReleased if after is below Since.
func (s *Spool) Seek(after Position) (Cursor, error) {
	c, exact, err := s.seekMark(after)
	if err != nil || exact {
		return c, err
	}
	r := s.NewReader()
	defer r.Close()
	r.MoveTo(c)
	for {
		at, _, err := r.Next()
		if err != nil {
			return Cursor{}, err
		}
		if string(at) > string(after) {
			return Cursor{r.begin}, nil
		}
	}
}

// seekMark gives a cursor at or shortly before the one that Seek wants.
func (s *Spool) seekMark(after Position) (c Cursor, exact bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed.Load():
		return Cursor{}, false, ErrClosed
	case after < s.head.since:
		return Cursor{}, false, ErrReleased
	case after == s.head.since:
		return Cursor{s.head.start}, true, nil
	}
	i := s.firstAbove(after)
	if i == len(s.segments) {
		return Cursor{s.end.Load()}, true, nil
	}
	g := &s.segments[i]
	if n := sort.Search(len(g.marks), func(j int) bool { return g.marks[j].after > after }); n > 0 {
		return Cursor{g.marks[n-1].off}, false, nil
	}
	return Cursor{g.start}, false, nil
}

// Reader reads visible transactions in order, for one goroutine at a time. It
// hands out only bytes whose checksum it has verified, and they must not be
// changed. It does not hold back Release.
type Reader struct {
	s      *Spool
	extent extent
	window window
	closed bool

	off        int64 // of the next frame
	begin      int64 // of the current transaction
	at, header []byte
	records    []byte // what is left of the current frame
	more       bool   // the current transaction has another frame
}

// NewReader gives a reader that stands before the oldest transaction.
func (s *Spool) NewReader() *Reader { return &Reader{s: s, off: s.start.Load()} }

// MoveTo puts the reader at c. It keeps its buffer, and reads nothing.
func (r *Reader) MoveTo(c Cursor) { r.off, r.records, r.more = c.off, nil, false }

// Cursor is the place after the current transaction. It is valid once Record has
// given io.EOF, and before any Next.
func (r *Reader) Cursor() Cursor { return Cursor{r.off} }

// Next goes to the next transaction, skipping what is left of the current one.
// At the visible end it gives io.EOF, and may be called again later. The slices
// are valid until the next call of Next or MoveTo.
func (r *Reader) Next() (at, header []byte, err error) {
	r.records = nil
	if err := r.skip(); err != nil {
		return nil, nil, err
	}
	// The end is loaded first: a Reset raises it only after the start.
	end := r.s.end.Load()
	switch {
	case r.closed || r.s.closed.Load():
		return nil, nil, ErrClosed
	case r.off < r.s.start.Load():
		return nil, nil, ErrReleased
	case r.off >= end:
		r.window.shrink()
		return nil, nil, io.EOF
	}
	frame, err := r.frame()
	if err != nil {
		return nil, nil, err
	}
	at, header, records, ok := cutCommit(frame[frameHead:])
	if !ok || frame[8]&flagBegin == 0 {
		return nil, nil, r.extent.damaged(r.off, "not the start of a transaction")
	}
	r.begin = r.off
	r.enter(frame, records)
	if r.more { // later frames will overwrite the buffer
		r.at, r.header = append(r.at[:0], at...), append(r.header[:0], header...)
		return r.at, r.header, nil
	}
	return at, header, nil
}

// Record gives the next record of the current transaction, or io.EOF at its end.
// The record is valid until the next call of any method.
func (r *Reader) Record() ([]byte, error) {
	if r.off < r.s.floor.Load() {
		return nil, ErrReleased
	}
	for len(r.records) == 0 {
		if !r.more {
			return nil, io.EOF
		}
		if err := r.advance(); err != nil {
			return nil, err
		}
	}
	record, rest, ok := cutField(r.records)
	if !ok {
		return nil, r.extent.damaged(r.begin, "malformed record")
	}
	r.records = rest
	return record, nil
}

// Close frees the reader's file and buffer.
func (r *Reader) Close() {
	r.s.mu.Lock()
	defer r.s.mu.Unlock()
	r.s.closeHandle(r.extent.file)
	*r = Reader{s: r.s, off: r.off, more: true, closed: true}
}

func (r *Reader) enter(frame, records []byte) {
	r.off += int64(len(frame))
	r.records, r.more = records, frame[8]&flagEnd == 0
}

// advance goes to the next frame of the current transaction.
func (r *Reader) advance() error {
	frame, err := r.frame()
	if err == nil {
		r.enter(frame, frame[frameHead:])
	}
	return err
}

// skip passes the remaining frames of the current transaction.
func (r *Reader) skip() error {
	for r.more {
		err := r.advance()
		r.records = nil
		if err != nil && (!errors.Is(err, ErrReleased) || !r.skipReleased()) {
			return err
		}
	}
	return nil
}

// skipReleased passes the current transaction if it is the last one released,
// in which case the reader has missed nothing.
func (r *Reader) skipReleased() bool {
	s := r.s
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.off < s.floor.Load() || string(r.at) != string(s.head.since) {
		return false
	}
	r.MoveTo(Cursor{s.head.start})
	return true
}

// frame gives the frame at r.off, which must be below the visible end. The buffer
// cannot be stale, since a visible offset is never written again.
func (r *Reader) frame() ([]byte, error) {
	if frame := r.window.buffered(r.off); frame != nil {
		return frame, nil
	}
	if err := r.locate(); err != nil {
		return nil, err
	}
	frame, err := r.window.read(r.extent, r.off)
	if err != nil {
		// Release, Reset or Close may have closed the file during the read.
		if gone := r.locate(); gone != nil {
			return nil, gone
		}
	}
	return frame, err
}

// locate makes r.extent the segment that holds r.off.
func (r *Reader) locate() error {
	s := r.s
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.closed || s.closed.Load() {
		return ErrClosed
	}
	i := sort.Search(len(s.segments), func(i int) bool { return s.segments[i].end > r.off })
	if r.off < s.head.start || i == len(s.segments) {
		return ErrReleased
	}
	g := &s.segments[i]
	if r.extent.start != g.start {
		f, err := os.Open(s.dir.segment(g.start))
		if errors.Is(err, fs.ErrNotExist) {
			return missing(s.dir.segment(g.start))
		}
		if err != nil {
			return wrap("read spool", err)
		}
		s.closeHandle(r.extent.file)
		s.handles[f] = g.start
		r.extent = extent{file: f, start: g.start, salt: s.head.salt}
	}
	r.extent.end = g.end
	return nil
}

// closeHandles closes readers' files of the segments that start below off, so
// that an idle reader does not keep a removed file on the disk. It needs s.mu.
func (s *Spool) closeHandles(off int64) {
	for f, start := range s.handles {
		if start < off {
			s.closeHandle(f)
		}
	}
}

func (s *Spool) closeHandle(f *os.File) {
	if _, ok := s.handles[f]; ok {
		delete(s.handles, f)
		_ = f.Close() // it was only read
	}
}
