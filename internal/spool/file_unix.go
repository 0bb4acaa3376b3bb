//go:build unix

package spool

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// lockDir locks the folder itself, which leaves no lock file to remove.
func lockDir(path string) (unlock func() error, err error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errors.Join(ErrLocked, dir.Close())
	}
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("flock", err), dir.Close())
	}
	// The last holder may have removed the folder between the open and the lock.
	held, heldErr := dir.Stat()
	named, namedErr := os.Stat(path)
	if heldErr != nil || namedErr != nil || !os.SameFile(held, named) {
		return nil, errors.Join(ErrLocked, dir.Close())
	}
	return dir.Close, nil
}

// syncDir makes the names in a folder durable.
func (d disk) syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(d.sync(dir), dir.Close())
}
