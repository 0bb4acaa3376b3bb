//go:build !linux

package broker

import (
	"io"
	"os"
)

// uncached relies on the system to keep its cache in step with direct writes.
func uncached(f *os.File) io.ReaderAt { return f }
