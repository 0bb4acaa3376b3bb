package bcp

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// scratch is the folder that holds a private one for each chunk. Whoever has one shares a lock,
// so what is there while nobody does was left by a killed process.
type scratch struct{ path string }

func (s scratch) lock() *flock.Flock { return flock.New(filepath.Join(s.path, "lock")) }

func (s scratch) chunks() string { return filepath.Join(s.path, "chunks") }

// folder is one chunk's.
type folder struct {
	path string
	lock *flock.Flock
}

func (s scratch) open(ctx context.Context) (*folder, error) {
	if err := errors.Join(os.MkdirAll(s.path, 0o700), s.sweep(s.chunks())); err != nil {
		return nil, err
	}
	f := &folder{lock: s.lock()}
	_, err := f.lock.TryRLockContext(ctx, 10*time.Millisecond)
	if err == nil {
		err = os.MkdirAll(s.chunks(), 0o700)
	}
	if err == nil {
		f.path, err = os.MkdirTemp(s.chunks(), "")
	}
	if err == nil {
		f.path, err = filepath.Abs(f.path) // the program runs in it
	}
	if err != nil {
		return nil, errors.Join(err, f.lock.Close())
	}
	return f, nil
}

func (f *folder) remove() {
	_ = os.RemoveAll(f.path) // a later sweep tries again, and reports a failure
	_ = f.lock.Close()
}

// sweep removes the path unless a chunk is being read.
func (s scratch) sweep(path string) error {
	lock := s.lock()
	if idle, err := lock.TryLock(); err != nil || !idle {
		return err
	}
	return errors.Join(os.RemoveAll(path), lock.Close())
}

func (s scratch) discard() error {
	if _, err := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return s.sweep(s.path)
}
