package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// load makes the state from the files, and leaves them tidy and durable.
func (s *Spool) load() error {
	h, err := s.readHead()
	if errors.Is(err, fs.ErrNotExist) {
		return s.create("")
	}
	var segments []segment
	if err == nil {
		segments, err = s.scan(h)
	}
	if errors.Is(err, ErrDamaged) {
		return s.create(err.Error())
	}
	if err != nil {
		return err
	}
	s.install(h, segments)
	// The head's name must be durable before the segments that it frees are removed.
	if err := s.disk.syncDir(string(s.dir)); err != nil {
		return err
	}
	if err := errors.Join(s.dir.sweep(isSpill), s.trim()); err != nil {
		return err
	}
	s.reserveHead()
	// Last may now be above what was synced, and the caller will rely on it.
	return s.sync()
}

// create starts an empty spool, in place of whatever is there.
func (s *Spool) create(damage string) error {
	dir := string(s.dir)
	if err := errors.Join(os.Chmod(dir, folderMode), s.dir.sweep(isSpill)); err != nil {
		return err
	}
	if err := s.disk.syncDir(filepath.Dir(dir)); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	h := newHead(1)
	h.damage = damage
	return s.restart(h)
}

// readHead gives fs.ErrNotExist only if nothing shows that there was a head.
func (s *Spool) readHead() (head, error) {
	path := s.dir.path(headName)
	b, err := os.ReadFile(path)
	if err == nil {
		return decodeHead(path, b)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return head{}, err
	}
	entries, listErr := os.ReadDir(string(s.dir))
	if listErr != nil {
		return head{}, listErr
	}
	for _, e := range entries {
		if e.Name() == spareName || isSegment(e.Name()) {
			return head{}, missing(path)
		}
	}
	return head{}, err
}

func missing(path string) error { return fmt.Errorf("%w: %s is missing", ErrDamaged, path) }

// scan follows the stream as far as it is sound. It changes nothing.
func (s *Spool) scan(h head) ([]segment, error) {
	var (
		segments []segment
		w        window
		cause    error // why the last segment gave no more
	)
	end, last := h.start, []byte(h.since)
	for {
		g := newSegment(end)
		g.last = bytes.Clone(last)
		err := s.scanSegment(&g, &w, h.salt)
		if errors.Is(err, fs.ErrNotExist) {
			if err = cause; err == nil {
				err = s.absent(segments, end)
			}
		}
		if err != nil && !errors.Is(err, ErrDamaged) {
			return nil, err
		}
		if g.size() == 0 {
			if end < h.synced {
				return nil, err
			}
			return segments, nil
		}
		segments, end, last, cause = append(segments, g), g.end, g.last, err
	}
}

// absent describes a stream that stops at end, between two transactions.
func (s *Spool) absent(segments []segment, end int64) error {
	err := missing(s.dir.segment(end))
	if n := len(segments); n > 0 {
		g := &segments[n-1]
		return fmt.Errorf("%w, or %s is cut short at offset %d", err, s.dir.segment(g.start), g.size())
	}
	return err
}

// scanSegment adds to g the whole transactions in its file. It gives nil only if
// there are some, and nothing follows them.
func (s *Spool) scanSegment(g *segment, w *window, salt uint32) error {
	f, err := os.Open(s.dir.segment(g.start))
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	e := extent{file: f, start: g.start, end: g.start + info.Size(), salt: salt}
	w.buf = w.buf[:0]
	var at, header []byte
	for off := g.start; g.end < e.end || g.size() == 0; {
		frame, err := w.read(e, off)
		if err != nil {
			return err
		}
		flags, records := frame[8], frame[frameHead:]
		ok := (flags&flagBegin != 0) == (off == g.end)
		if ok && off == g.end {
			var a, h []byte
			a, h, records, ok = cutCommit(records)
			at, header = append(at[:0], a...), append(header[:0], h...)
			ok = ok && bytes.Compare(at, g.last) > 0
		}
		for ok && len(records) > 0 {
			_, records, ok = cutField(records)
		}
		if !ok {
			return e.damaged(off, "a frame is malformed or out of order")
		}
		if off += int64(len(frame)); flags&flagEnd != 0 {
			g.add(at, header, off)
		}
	}
	return nil
}
