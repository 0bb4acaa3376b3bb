//go:build unix

package rules

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Writable fails if the file could not be written, or created. It touches nothing.
func Writable(path string) error {
	err := unix.Access(path, unix.R_OK|unix.W_OK)
	if errors.Is(err, fs.ErrNotExist) {
		path = filepath.Dir(path)
		err = unix.Access(path, unix.W_OK|unix.X_OK)
	}
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w; change its permissions, or the target's `url`", path, err)
	}
	return nil
}
