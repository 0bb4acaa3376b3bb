package spool

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
)

// writeSize is how much is gathered for one write.
const writeSize = 256 << 10

// writer is the end of the stream, with the commits that are not yet visible.
// It, and the unexported methods of Spool in this file, need Spool.writing.
type writer struct {
	filled []segment // those left behind since the last flush
	active segment   // its last is the spool's, even while it is empty
	file   *os.File  // of active; opened by the first write

	buf     []byte
	written int64 // the offset of buf[0]
	frame   int   // where in buf the unfinished frame starts
	flags   byte  // of that frame

	newFile    bool  // a segment's name may not be durable
	leftovers  bool  // the files may go on past the visible end
	distrusted error // see Spool.distrust
}

func (w *writer) closeFile() error {
	if w.file == nil {
		return nil
	}
	f := w.file
	w.file = nil
	return f.Close()
}

// Flush makes all commits visible to readers; none is before. It does not sync.
//
// If a write fails, here or in Sync, Add or Commit, the commits that were not
// yet visible are dropped, and the caller goes on from Last.
func (s *Spool) Flush() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return wrap("flush spool", s.flush())
}

// Sync flushes, and makes all commits durable. If the system fails to sync them,
// the spool refuses to change until it is reopened or Reset.
func (s *Spool) Sync() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return wrap("sync spool", s.sync())
}

func (s *Spool) writable() error {
	if s.closed.Load() {
		return ErrClosed
	}
	return s.w.distrusted
}

// distrust stops all writing after a failed sync. The system may have thrown
// the data away, and would then report a second sync as a success.
func (s *Spool) distrust(err error) error {
	s.w.distrusted = fmt.Errorf("%w; check the disk, then start again", err)
	return s.w.distrusted
}

// commit appends a transaction to the stream.
func (s *Spool) commit(t *Tx, at, header []byte, each func([]byte)) error {
	w := &s.w
	if w.active.size() >= s.segmentSize {
		if err := s.roll(); err != nil {
			return err
		}
	}
	w.beginFrame(flagBegin)
	w.buf = appendField(appendField(w.buf, at), header)
	if err := t.replay(each); err != nil {
		return err
	}
	s.endFrame(flagEnd, nil)
	w.active.add(at, header, w.written+int64(len(w.buf)))
	if len(w.buf) >= writeSize {
		return s.drain()
	}
	return nil
}

func (s *Spool) roll() error {
	w := &s.w
	if err := errors.Join(s.drain(), w.closeFile()); err != nil {
		return err
	}
	next := newSegment(w.active.end)
	next.last = append(next.last, w.active.last...)
	w.filled, w.active = append(w.filled, w.active), next
	return nil
}

func (w *writer) beginFrame(flags byte) {
	w.frame, w.flags = len(w.buf), flags
	w.buf = append(w.buf, make([]byte, frameHead)...)
}

// endFrame finishes the frame in the buffer. The caller writes tail after it.
func (s *Spool) endFrame(flags byte, tail []byte) {
	w := &s.w
	frame := w.buf[w.frame:]
	sealFrame(frame, seed(s.head.salt, w.written+int64(w.frame)), w.flags|flags, tail)
	s.stored.Add(int64(len(frame) + len(tail)))
}

// appendRecord adds a record to the transaction being committed.
func (s *Spool) appendRecord(record []byte) error {
	w := &s.w
	w.buf = binary.AppendUvarint(w.buf, uint64(len(record)))
	var tail []byte
	if len(record) >= frameSize {
		tail = record
	} else if w.buf = append(w.buf, record...); len(w.buf)-w.frame < frameSize {
		return nil
	}
	s.endFrame(0, tail)
	if tail != nil || len(w.buf) >= writeSize {
		if err := s.drain(); err != nil {
			return err
		}
		if err := s.write(tail); err != nil {
			return err
		}
	}
	w.beginFrame(0)
	return nil
}

func (s *Spool) drain() error {
	err := s.write(s.w.buf)
	s.w.buf = s.w.buf[:0]
	return err
}

func (s *Spool) write(b []byte) error {
	w := &s.w
	if len(b) == 0 {
		return nil
	}
	if w.leftovers {
		if err := s.trim(); err != nil {
			return err
		}
	}
	if w.file == nil {
		f, err := os.OpenFile(s.dir.segment(w.active.start), os.O_WRONLY|os.O_CREATE, fileMode)
		if err != nil {
			return err
		}
		w.file, w.newFile = f, true
	}
	n, err := s.disk.writeAt(w.file, b, w.written-w.active.start)
	w.written += int64(n)
	return err
}

func (s *Spool) flush() error {
	w := &s.w
	if err := s.writable(); err != nil || w.active.end == s.end.Load() {
		return err
	}
	if err := s.drain(); err != nil {
		return s.rollBack(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range w.filled {
		s.publish(&w.filled[i])
	}
	s.publish(&w.active)
	w.filled = nil
	s.end.Store(w.active.end)
	return nil
}

// publish shows readers the commits in g. It needs s.mu too.
func (s *Spool) publish(g *segment) {
	if g.end <= s.end.Load() {
		return
	}
	if n := len(s.segments); n == 0 || s.segments[n-1].start != g.start {
		s.segments = append(s.segments, newSegment(g.start))
	}
	s.segments[len(s.segments)-1].extend(g)
}

func (s *Spool) sync() error {
	if err := s.flush(); err != nil {
		return err
	}
	end := s.end.Load()
	if end == s.head.synced {
		return nil
	}
	for i := len(s.segments) - 1; i >= 0 && s.segments[i].end > s.head.synced; i-- {
		if err := s.syncSegment(&s.segments[i], false); err != nil {
			return err
		}
	}
	if s.w.newFile {
		if err := s.disk.syncDir(string(s.dir)); err != nil {
			return s.distrust(err)
		}
		s.w.newFile = false
	}
	return s.writeSynced(end)
}

// syncSegment makes g durable, after cutting off whatever follows it if asked.
func (s *Spool) syncSegment(g *segment, cut bool) error {
	f, err := os.OpenFile(s.dir.segment(g.start), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if cut {
		if err := f.Truncate(g.size()); err != nil {
			return errors.Join(err, f.Close())
		}
	}
	if err := errors.Join(s.disk.sync(f), f.Close()); err != nil {
		return s.distrust(err)
	}
	return nil
}

// rollBack drops the commits that are not visible, and returns its cause.
func (s *Spool) rollBack(cause error) error {
	s.rewind()
	s.w.leftovers = true
	return errors.Join(cause, s.trim())
}

// rewind puts the writer at the visible end.
func (s *Spool) rewind() {
	w, end := &s.w, s.end.Load()
	_ = w.closeFile() // a visible byte that was lost fails the next sync or read
	w.filled, w.buf, w.written = nil, w.buf[:0], end
	w.active = newSegment(end)
	w.active.last = []byte(s.head.since)
	if n := len(s.segments); n > 0 {
		g := &s.segments[n-1]
		w.active.start, w.active.marked = g.start, g.marked
		w.active.last = append(w.active.last[:0], g.last...)
	}
	s.stored.Store(end - s.head.start)
}

// trim removes from the files all that is not visible. That must be durable
// before the offsets are used again, or a power loss could mix old frames with
// new ones.
func (s *Spool) trim() error {
	if err := s.dir.keepSegments(s.head.start, s.end.Load()); err != nil {
		return err
	}
	if n := len(s.segments); n > 0 {
		if err := s.syncSegment(&s.segments[n-1], true); err != nil {
			return err
		}
	}
	if err := s.disk.syncDir(string(s.dir)); err != nil {
		return s.distrust(err)
	}
	s.w.leftovers = false
	return nil
}
