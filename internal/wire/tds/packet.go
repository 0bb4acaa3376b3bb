package tds

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A message travels as packets, each with a header of type, status, big-endian
// length (header included) and four bytes that we do not use.
const (
	headerSize    = 8
	minPacketSize = 512
	maxPacketSize = 65024 // the largest multiple of 512 that the header can state

	packetLogin     = 2
	packetReply     = 4
	packetAttention = 6
	packetNormal    = 15

	statusLast         = 0x01
	statusAttentionAck = 0x02

	bufferSize = 64 << 10
)

var le = binary.LittleEndian

// packetReader presents the packets of one message at a time as a window of
// contiguous bytes, so that tokens may straddle packets. A failed read loses
// nothing: after a timeout, reading can go on.
type packetReader struct {
	src *bufio.Reader

	buf      []byte
	pos, end int   // buf[pos:end] is unread
	base     int64 // offset of buf[0] in the message

	fromServer   bool
	kind, status byte // of the latest packet
	left         int  // its payload not yet in buf

	// tail holds the last bytes received. It lets a client find the
	// acknowledgement of its attention without parsing what it discards.
	tail [doneSize]byte
}

func newPacketReader(src io.Reader, fromServer bool) *packetReader {
	return &packetReader{src: bufio.NewReaderSize(src, bufferSize), buf: make([]byte, bufferSize), fromServer: fromServer}
}

// begin prepares for the next message. The last must be wholly received.
func (r *packetReader) begin() {
	r.pos, r.end, r.base, r.kind, r.status, r.tail = 0, 0, 0, 0, 0, [doneSize]byte{}
}

// received reports whether all of the message has left the socket.
func (r *packetReader) received() bool { return r.left == 0 && r.status&statusLast != 0 }

func (r *packetReader) offset() int64 { return r.base + int64(r.pos) }

func (r *packetReader) errorf(format string, args ...any) error {
	return &ProtocolError{Offset: r.offset(), Reason: fmt.Sprintf(format, args...)}
}

func (r *packetReader) readHeader() error {
	h, err := r.src.Peek(headerSize)
	if err != nil {
		return readError(err)
	}
	kind, size := h[0], int(binary.BigEndian.Uint16(h[2:]))
	known := kind == packetNormal || kind == packetReply
	if !r.fromServer {
		known = kind == packetNormal || kind == packetLogin || kind == packetAttention
	}
	if !known || size < headerSize {
		return r.errorf("% x is not a TDS 5.0 packet header", h)
	}
	r.kind, r.status, r.left = kind, h[1], size-headerSize
	_, err = r.src.Discard(headerSize)
	return err
}

// advance takes one step through an unfinished message: it reads a header, or
// some payload into the free end of buf.
func (r *packetReader) advance() error {
	if r.left == 0 {
		return r.readHeader()
	}
	n, err := r.src.Read(r.buf[r.end:min(r.end+r.left, len(r.buf))])
	got := r.buf[r.end : r.end+n]
	if n >= doneSize {
		copy(r.tail[:], got[n-doneSize:])
	} else {
		copy(r.tail[copy(r.tail[:], r.tail[n:]):], got)
	}
	r.end += n
	r.left -= n
	if n == 0 && err != nil {
		return readError(err)
	}
	return nil
}

func readError(err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("the connection was closed by the other side: %w", io.ErrUnexpectedEOF)
	}
	return err
}

// fill makes n bytes available, or fewer if the message ends first. It also
// takes in whatever else has already arrived. n must not exceed bufferSize.
func (r *packetReader) fill(n int) error {
	r.base += int64(r.pos)
	r.pos, r.end = 0, copy(r.buf, r.buf[r.pos:r.end])
	for !r.received() && (r.end < n || r.end < len(r.buf) && r.src.Buffered() >= headerSize) {
		if err := r.advance(); err != nil && r.end < n {
			return err
		} else if err != nil {
			break // it will recur when these bytes are used up
		}
	}
	return nil
}

// more reports whether the message has another byte.
func (r *packetReader) more() (bool, error) {
	if r.pos < r.end {
		return true, nil
	}
	err := r.fill(1)
	return r.pos < r.end, err
}

// need makes n bytes available at buf[pos:].
func (r *packetReader) need(n int) error {
	if r.end-r.pos >= n {
		return nil
	}
	if err := r.fill(n); err != nil {
		return err
	}
	if r.end < n {
		return r.errorf("the message ends too soon")
	}
	return nil
}

// take returns the next n bytes, which are valid until the next read.
func (r *packetReader) take(n int) ([]byte, error) {
	if err := r.need(n); err != nil {
		return nil, err
	}
	r.pos += n
	return r.buf[r.pos-n : r.pos], nil
}

// length reads an unsigned integer of 1, 2 or 4 bytes.
func (r *packetReader) length(width int) (int64, error) {
	b, err := r.take(width)
	return int64(littleEndian(b)), err
}

// readFull fills dst, which may be of any size.
func (r *packetReader) readFull(dst []byte) error {
	for len(dst) > 0 {
		if err := r.need(1); err != nil {
			return err
		}
		n := copy(dst, r.buf[r.pos:r.end])
		r.pos += n
		dst = dst[n:]
	}
	return nil
}

// discard drops the rest of the message.
func (r *packetReader) discard() error {
	for r.pos = r.end; !r.received(); r.pos = r.end {
		if err := r.fill(1); err != nil {
			return err
		}
	}
	return nil
}

// acknowledged reports whether the message, wholly received, acknowledges an
// attention. Servers say so in the header or in a closing DONE.
func (r *packetReader) acknowledged() bool {
	return r.status&statusAttentionAck != 0 ||
		r.tail[0] >= tokenDone && DoneStatus(le.Uint16(r.tail[1:]))&DoneAttention != 0
}

// packetWriter cuts messages into packets and sends them in large writes. Its
// first error sticks.
type packetWriter struct {
	dst  io.Writer
	kind byte
	size int

	buf   []byte // whole packets, then the open one
	start int    // of the open packet
	err   error
}

func newPacketWriter(dst io.Writer, kind byte) *packetWriter {
	return &packetWriter{dst: dst, kind: kind, size: minPacketSize, buf: make([]byte, headerSize, minPacketSize)}
}

func (w *packetWriter) write(p []byte) {
	for w.err == nil {
		n := min(len(p), w.start+w.size-len(w.buf))
		w.buf = append(w.buf, p[:n]...)
		if p = p[n:]; len(p) == 0 {
			return
		}
		if len(w.buf) >= bufferSize {
			w.send(0)
			continue
		}
		w.seal(0)
		w.start = len(w.buf)
		w.buf = le.AppendUint64(w.buf, 0)
	}
}

func (w *packetWriter) seal(status byte) {
	packet := w.buf[w.start:]
	packet[0], packet[1] = w.kind, status
	binary.BigEndian.PutUint16(packet[2:], uint16(len(packet)))
}

func (w *packetWriter) send(status byte) {
	w.seal(status)
	if w.err == nil {
		_, w.err = w.dst.Write(w.buf)
	}
	w.buf, w.start = w.buf[:headerSize], 0
}

// flush sends what has been written without ending the message.
func (w *packetWriter) flush() error {
	if len(w.buf) > headerSize {
		w.send(0)
	}
	return w.err
}

// finish ends the message with p.
func (w *packetWriter) finish(p []byte) error {
	w.write(p)
	w.send(statusLast)
	return w.err
}
