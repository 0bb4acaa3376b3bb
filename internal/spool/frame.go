package spool

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

const (
	frameHead = 9
	// frameSize is where a frame is cut. The record that passes it stays whole.
	frameSize = 32 << 10
	maxFrame  = MaxRecord + MaxHeader + 2*frameSize
	readSize  = 256 << 10

	flagBegin = 1
	flagEnd   = 2
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func damaged(path string, off int64, what string) error {
	return fmt.Errorf("%w: %s, offset %d: %s", ErrDamaged, path, off, what)
}

func seed(salt uint32, off int64) uint32 { return salt ^ uint32(off) ^ uint32(off>>32) }

// sealFrame fills in the first frameHead bytes of a frame. The frame goes on in
// the slices of more, so that a large record need not be copied.
func sealFrame(frame []byte, seed uint32, flags byte, more ...[]byte) {
	size := len(frame)
	for _, b := range more {
		size += len(b)
	}
	le.PutUint32(frame[4:], uint32(size))
	frame[8] = flags
	sum := crc32.Update(seed, castagnoli, frame[4:])
	for _, b := range more {
		sum = crc32.Update(sum, castagnoli, b)
	}
	le.PutUint32(frame, sum)
}

func appendField(dst, field []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

func cutField(b []byte) (field, rest []byte, ok bool) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil, false
	}
	end := n + int(size)
	return b[n:end:end], b[end:], true
}

// cutCommit takes the position and header from a transaction's first frame.
func cutCommit(b []byte) (at, header, records []byte, ok bool) {
	if at, b, ok = cutField(b); ok {
		header, records, ok = cutField(b)
	}
	return at, header, records, ok
}

// extent is a file of frames, which holds the offsets [start, end).
type extent struct {
	file       *os.File
	start, end int64
	salt       uint32
}

func (e extent) damaged(off int64, what string) error {
	return damaged(e.file.Name(), off-e.start, what)
}

// window reads frames through a buffer. A frame is valid until the next read.
type window struct {
	buf  []byte
	off  int64 // of buf[0]
	salt uint32
}

// buffered gives the frame at off if it is in the buffer and sound, or else nil.
func (w *window) buffered(off int64) []byte {
	i := off - w.off
	if i < 0 || i+frameHead > int64(len(w.buf)) {
		return nil
	}
	b := w.buf[i:]
	size := int64(le.Uint32(b[4:]))
	if size < frameHead || size > int64(len(b)) ||
		le.Uint32(b) != crc32.Update(seed(w.salt, off), castagnoli, b[4:size]) {
		return nil
	}
	return b[:size]
}

// read gives the frame at off, with its checksum verified.
func (w *window) read(e extent, off int64) ([]byte, error) {
	if frame := w.buffered(off); frame != nil {
		return frame, nil
	}
	if err := w.fill(e, off, min(readSize, e.end-off)); err != nil {
		return nil, err
	}
	if len(w.buf) < frameHead {
		return nil, e.damaged(off, "the file ends too soon")
	}
	size := int64(le.Uint32(w.buf[4:]))
	if size < frameHead || size > min(maxFrame, e.end-off) {
		return nil, e.damaged(off, "a frame is cut short or has a wrong size")
	}
	if size > readSize {
		if err := w.fill(e, off, size); err != nil {
			return nil, err
		}
	}
	if size > int64(len(w.buf)) {
		return nil, e.damaged(off, "the file ends too soon")
	}
	frame := w.buffered(off)
	if frame == nil {
		return nil, e.damaged(off, "wrong checksum")
	}
	return frame, nil
}

// fill reads size bytes, or as many as the file has.
func (w *window) fill(e extent, off, size int64) error {
	w.shrink()
	if int64(cap(w.buf)) < size {
		w.buf = make([]byte, max(size, readSize))
	}
	n, err := e.file.ReadAt(w.buf[:size], off-e.start)
	w.buf, w.off, w.salt = w.buf[:n], off, e.salt
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// shrink lets go of a buffer that grew for a very large record.
func (w *window) shrink() {
	if cap(w.buf) > 2*txMemory {
		w.buf = nil
	}
}
