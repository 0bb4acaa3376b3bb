package spool

import (
	"fmt"
	"slices"
	"sort"
)

// Reset drops every commit and starts again after since, durably and atomically.
// Open transactions stay usable. Earlier cursors give ErrReleased, and so do
// earlier readers until they are moved to a new cursor.
func (s *Spool) Reset(label string, since Position) error {
	if len(since) > MaxPosition {
		return fmt.Errorf("reset spool: %w", tooLarge("position", len(since), MaxPosition))
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed.Load() {
		return ErrClosed
	}
	// Skipping an offset puts even a cursor at the old end below the new start.
	h := newHead(s.w.active.end + 1)
	h.label, h.since = label, since
	return wrap("reset spool", s.restart(h))
}

// restart makes the spool empty, with the head h.
func (s *Spool) restart(h head) error {
	if err := s.writeHead(h); err != nil {
		return err
	}
	s.w.distrusted = nil
	s.install(h, nil)
	defer s.reserveHead()
	return s.dir.sweep(isSegment)
}

// install replaces the whole state, the writer's too.
func (s *Spool) install(h head, segments []segment) {
	end := h.start
	if n := len(segments); n > 0 {
		end = segments[n-1].end
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.head, s.segments = h, segments
	s.floor.Store(h.start)
	s.start.Store(h.start)
	s.end.Store(end)
	s.closeHandles(h.start)
	s.rewind()
}

// Release removes the segments that have no commit after through. The one being
// written goes too if it is full, or the spool is at half its limit, provided
// that every commit is flushed.
func (s *Spool) Release(through Position) error {
	if s.closed.Load() {
		return ErrClosed
	}
	if s.releasable(through) == 0 {
		return nil // without waiting for the writer
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.writable(); err != nil {
		return err
	}
	n := s.releasable(through)
	if n == 0 {
		return nil
	}
	h, g := s.head, s.segments[n-1]
	freed := g.end - h.start
	h.start, h.synced, h.since, h.header = g.end, max(h.synced, g.end), Position(g.last), g.header
	if err := s.writeHead(h); err != nil {
		return wrap("release spool", err)
	}

	s.mu.Lock()
	s.head, s.segments = h, slices.Delete(s.segments, 0, n)
	s.start.Store(h.start)
	s.stored.Add(-freed)
	s.closeHandles(h.start)
	if len(s.segments) == 0 {
		s.rewind()
	}
	s.mu.Unlock()

	defer s.reserveHead()
	return wrap("release spool", s.dir.keepSegments(h.start, s.w.active.end))
}

// releasable counts the segments that Release may remove.
func (s *Spool) releasable(through Position) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.firstAbove(through)
	if n == 0 || n < len(s.segments) {
		return n
	}
	flushed := s.stored.Load() == s.end.Load()-s.head.start
	if flushed && (s.Size() >= s.limit/2 || s.segments[n-1].size() >= s.segmentSize) {
		return n
	}
	return n - 1
}

// firstAbove finds the first segment with a commit above at. It needs s.mu.
func (s *Spool) firstAbove(at Position) int {
	return sort.Search(len(s.segments), func(i int) bool { return string(s.segments[i].last) > string(at) })
}
