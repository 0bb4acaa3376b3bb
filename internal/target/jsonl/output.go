package jsonl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
)

const (
	lockTimeout = 30 * time.Second
	lockPoll    = 2 * time.Millisecond
)

// writeStream's errors are all permanent: part of a line may be out, and a
// stream cannot take it back.
func writeStream(w io.Writer, write func(io.Writer) error) error {
	err := write(w)
	if f, ok := w.(*os.File); ok && err == nil {
		if info, statErr := f.Stat(); statErr == nil && info.Mode().IsRegular() {
			err = f.Sync()
		}
	}
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe) {
		return fmt.Errorf("the reader of standard output has gone; run again to go on from here: %w", err)
	}
	if err != nil {
		return fmt.Errorf("write to standard output: %w", err)
	}
	return nil
}

// appendFile opens the file anew each time, so it can be rotated at will.
// admit is asked again if another process had to be waited for.
func appendFile(ctx context.Context, path string, admit func() error, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return fileError(err)
	}
	defer func() { _ = f.Close() }() // what matters has been synced
	waited, err := lock(ctx, f)
	if err == nil && waited {
		err = admit()
	}
	if err != nil {
		return err
	}
	return fileError(appendLocked(f, write))
}

// lock keeps other processes' lines out until the file is closed.
func lock(ctx context.Context, f *os.File) (waited bool, err error) {
	for deadline := time.Now().Add(lockTimeout); ctx.Err() == nil; waited = true {
		if locked, err := tryLock(f); locked || err != nil {
			return waited, fileError(err)
		}
		if time.Now().After(deadline) {
			return true, change.Transient(fmt.Errorf("another process has held the lock on %s for %s", f.Name(), lockTimeout))
		}
		time.Sleep(lockPoll)
	}
	return waited, ctx.Err()
}

func appendLocked(f *os.File, write func(io.Writer) error) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return write(f)
	}
	if err := mendTail(f, info.Size()); err != nil {
		return err
	}
	if err := write(f); err != nil {
		return err
	}
	if err := f.Sync(); err != nil || info.Size() > 0 {
		return err
	}
	return syncDir(filepath.Dir(f.Name()))
}

// mendTail cuts off a last line that a crash or a full disk left unfinished.
// Its mark was never stored, so it will come again. Text that we did not
// write is kept, and ended with a newline.
func mendTail(f *os.File, size int64) error {
	start, err := lastLineStart(f, size)
	if err != nil || start == size {
		return err
	}
	head := make([]byte, min(size-start, int64(len(lineStart))))
	if _, err := f.ReadAt(head, start); err != nil {
		return err
	}
	// Some file systems leave zeros where data had not reached the disk.
	if strings.HasPrefix(lineStart, string(bytes.TrimRight(head, "\x00"))) {
		return f.Truncate(start)
	}
	_, err = f.WriteString("\n")
	return err
}

func lastLineStart(f *os.File, end int64) (int64, error) {
	for window := int64(1); end > 0; window = 64 << 10 {
		buf := make([]byte, min(window, end))
		end -= int64(len(buf))
		if _, err := f.ReadAt(buf, end); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(buf, '\n'); i >= 0 {
			return end + int64(i) + 1, nil
		}
	}
	return 0, nil
}

// fileError marks a full disk as transient, and a file that was cut short
// while its end was being read.
func fileError(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("write JSON lines: %w", err)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, io.EOF) {
		return change.Transient(err)
	}
	return err
}
