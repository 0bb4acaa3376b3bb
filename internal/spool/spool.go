package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// Position is a place in the source's log. Positions are ordered as bytes, and
// "" is before all others.
type Position string

// The largest sizes, in bytes.
const (
	MaxPosition = 255
	MaxHeader   = 1 << 20
	MaxRecord   = 32 << 20
)

const (
	minSegment = 64 << 10
	maxSegment = 16 << 20
)

var (
	// ErrLocked means that the spool is open elsewhere.
	ErrLocked = errors.New("the spool is in use by another process")
	// ErrDamaged means that a file does not hold what was written to it.
	ErrDamaged = errors.New("the spool is damaged")
	// ErrReleased means that Release or Reset removed what was asked for.
	ErrReleased = errors.New("the spool no longer holds that position")
	// ErrFormat means that a later version wrote the spool. It is left as it is.
	ErrFormat = errors.New("the spool is too new")
	// ErrClosed means that the Spool or Reader was used after Close.
	ErrClosed = errors.New("the spool is closed")
)

// Spool is an open spool. Begin and the methods of every Tx are for one
// goroutine at a time; its other methods may be called from any.
type Spool struct {
	dir         folder
	disk        disk
	limit       int64
	segmentSize int64
	unlock      func() error

	open openSet

	// writing is held to change any file, and is taken before mu.
	writing sync.Mutex
	w       writer

	// mu guards what readers see, and is never held over a write. The head and
	// segments change only under both locks, so either is enough to read them.
	mu       sync.Mutex
	head     head
	segments []segment
	handles  map[*os.File]int64 // readers' files, and the segment of each

	// These change under both locks too, and are read under none.
	floor      atomic.Int64 // offsets below it are from before a Reset
	start, end atomic.Int64 // of the visible stream
	closed     atomic.Bool

	stored atomic.Int64 // bytes of commits, visible or not
}

// Open locks the spool in dir, making it if there is none, and checks all of it.
// A torn tail is dropped. Damage is no error: the spool is emptied, and Damage
// tells of it. The limit only sizes segments; the caller enforces it with Size.
func Open(dir string, limit int64) (*Spool, error) {
	s, err := open(dir, limit, realDisk)
	if err != nil {
		return nil, fmt.Errorf("open spool %s: %w", dir, err)
	}
	return s, nil
}

func open(dir string, limit int64, d disk) (*Spool, error) {
	if err := os.MkdirAll(dir, folderMode); err != nil {
		return nil, err
	}
	unlock, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	s := &Spool{
		dir:         folder(filepath.Clean(dir)),
		disk:        d,
		limit:       limit,
		segmentSize: min(max(limit/16, minSegment), maxSegment),
		unlock:      unlock,
		open:        openSet{budget: openMemory, each: txMemory},
		handles:     map[*os.File]int64{},
	}
	if err := s.load(); err != nil {
		return nil, errors.Join(err, unlock())
	}
	return s, nil
}

// Close syncs the spool, discards open transactions and gives up the lock.
// A second Close does nothing.
func (s *Spool) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed.Load() {
		return nil
	}
	err := s.sync()
	s.mu.Lock()
	s.closed.Store(true)
	s.closeHandles(s.end.Load())
	s.mu.Unlock()
	return wrap("close spool", errors.Join(err, s.w.closeFile(), s.dir.sweep(isSpill), s.unlock()))
}

func wrap(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", action, err)
}

// Damage says why Open emptied the spool, as an ErrDamaged, or is nil. It lasts
// until Reset, also over reopening, so that a crash cannot hide the loss.
func (s *Spool) Damage() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.head.damage == "" {
		return nil
	}
	return recordedDamage(s.head.damage)
}

type recordedDamage string

func (d recordedDamage) Error() string { return string(d) }
func (recordedDamage) Unwrap() error   { return ErrDamaged }

// Label is as given to Reset, and "" for a new or damaged spool.
func (s *Spool) Label() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.head.label
}

// Since is the position after which the spool holds every commit: the one given
// to Reset, or the last commit that Release removed.
func (s *Spool) Since() Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.head.since
}

// Last gives the last visible commit, even if it was released, with a copy of
// its header. If there was none since Reset, it gives Since and nil.
func (s *Spool) Last() (at Position, header []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.segments); n > 0 {
		return Position(s.segments[n-1].last), append(header, s.segments[n-1].header...)
	}
	return s.head.since, append(header, s.head.header...)
}

// Size is the bytes of commits, flushed or not, and of open transactions.
func (s *Spool) Size() int64 { return s.stored.Load() + s.OpenSize() }

// OpenSize is the bytes of open transactions, in memory or spilled.
func (s *Spool) OpenSize() int64 { return s.open.size.Load() }
