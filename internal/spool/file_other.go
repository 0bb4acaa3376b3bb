//go:build !unix

package spool

// On this system the caller must keep two processes apart, and a folder cannot
// be synced.

func lockDir(string) (unlock func() error, err error) {
	return func() error { return nil }, nil
}

func (disk) syncDir(string) error { return nil }
