package ltl

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A packet's header has its type, its status, its whole length as two
// big-endian bytes, and four bytes that mean nothing here.
const (
	headerSize = 8
	statusLast = 0x01

	packetText      = 0x01
	packetLogin     = 0x02
	packetReply     = 0x04
	packetAttention = 0x06
	packetTokens    = 0x0F

	// minPacketSize is what every client accepts. Each reply fits in it.
	minPacketSize = 512
	maxPacketSize = 65535
)

// messageReader joins packets into messages.
type messageReader struct {
	in      *bufio.Reader
	header  [headerSize]byte
	message []byte
}

// next returns a message that is valid until the next call. The error is io.EOF
// only between messages.
func (r *messageReader) next(limit int) (packetType byte, message []byte, err error) {
	r.message = r.message[:0]
	for first := true; ; first = false {
		if _, err := io.ReadFull(r.in, r.header[:]); first && errors.Is(err, io.EOF) {
			return 0, nil, io.EOF
		} else if err != nil {
			return 0, nil, cutOff(err)
		}
		have, size := len(r.message), int(binary.BigEndian.Uint16(r.header[2:]))-headerSize
		switch {
		case size < 0:
			return 0, nil, errors.New("a packet is shorter than its header")
		case !first && r.header[0] != packetType:
			return 0, nil, fmt.Errorf("a packet of type %#02x interrupts a message", r.header[0])
		case have+size > limit:
			return 0, nil, ErrTooLarge
		}
		packetType, r.message = r.header[0], slices.Grow(r.message, size)[:have+size]
		if _, err := io.ReadFull(r.in, r.message[have:]); err != nil {
			return 0, nil, cutOff(err)
		}
		if r.header[1]&statusLast != 0 {
			return packetType, r.message, nil
		}
	}
}

func cutOff(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("read from the agent: %w", err)
}

// appendPacket frames a whole reply.
func appendPacket(dst, tokens []byte) []byte {
	dst = binary.BigEndian.AppendUint16(append(dst, packetReply, statusLast), uint16(headerSize+len(tokens)))
	return append(append(dst, 0, 0, 0, 0), tokens...)
}
