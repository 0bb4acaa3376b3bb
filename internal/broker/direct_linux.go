package broker

import (
	"errors"
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// block suits direct I/O on sectors of either 512 or 4,096 bytes.
const block = 4096

// uncached reads past the page cache, where the file system allows that. ASE may write with
// direct I/O, and a cached read that races with such a write can leave old bytes in the cache,
// on which any two later readings would agree.
func uncached(f *os.File) io.ReaderAt {
	if setFlags(f, unix.O_DIRECT) != nil {
		return f
	}
	return &direct{file: f}
}

func setFlags(f *os.File, flags int) error {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETFL, flags)
	return err
}

// direct widens each read to whole blocks, in memory that is aligned likewise.
type direct struct {
	file   *os.File
	buffer []byte
}

func (d *direct) ReadAt(into []byte, offset int64) (int, error) {
	skip := int(offset % block)
	length := (skip + len(into) + block - 1) / block * block
	if len(d.buffer) < length {
		d.buffer = make([]byte, length+block)
		d.buffer = d.buffer[-uintptr(unsafe.Pointer(&d.buffer[0]))%block:]
	}
	// os.File would go on after a short read at the file's end, from a place that is not aligned.
	n, err := unix.Pread(int(d.file.Fd()), d.buffer[:length], offset-int64(skip))
	switch {
	case errors.Is(err, unix.EINVAL) && setFlags(d.file, 0) == nil: // its blocks are larger
		return d.file.ReadAt(into, offset)
	case err != nil:
		return 0, err
	case n < skip+len(into):
		return 0, io.ErrUnexpectedEOF
	}
	return copy(into, d.buffer[skip:]), nil
}
