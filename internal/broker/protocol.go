package broker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// After the TLS handshake the broker sends one reply, as a greeting, and then one to each
// request. Numbers are big-endian.
//
//	request: op (1), the path's length (2), ranges (2), size (4), the path, an offset (8) for each range
//	reply:   status (1), length (4), body
//
// A stat's body is the size (8) and 1 if the file is regular. A read's is the ranges in order.
// A refusal's is its reason.
const (
	// protocol is negotiated by ALPN, and has the version.
	protocol = "syphon-broker/1"

	requestHead = 9
	statBody    = 9

	// The limits of one request. A client splits a larger read.
	longestPath = 1024
	mostRanges  = 1024
	mostBytes   = 1 << 20
	// farthest is beyond any device, and leaves room to add to an offset.
	farthest = 1 << 60

	longestReason = 4096
)

type op byte

const (
	opStat op = 1
	opRead op = 2
)

type status byte

const (
	statusOK status = iota
	statusNotServed
	// statusLater is for what may pass, and statusRefused for what will not.
	statusLater
	statusRefused
)

// refusal is an error that the client is told of.
type refusal struct {
	status status
	reason string
}

func (r *refusal) Error() string { return r.reason }

func refuse(s status, format string, args ...any) error {
	return &refusal{s, fmt.Sprintf(format, args...)}
}

type request struct {
	op      op
	path    string
	size    int
	offsets []int64
}

func checkShape(o op, path, ranges int, size int64) error {
	switch {
	case path == 0 || path > longestPath:
		return refuse(statusRefused, "a path must have 1 to %d bytes", longestPath)
	case o == opStat && ranges == 0 && size == 0:
		return nil
	case o != opRead:
		return refuse(statusRefused, "the request is of no known kind; run the same version of Syphon on both hosts")
	case ranges < 1 || ranges > mostRanges || size < 1 || size > mostBytes/int64(ranges):
		return refuse(statusRefused, "a request must have 1 to %d ranges, of 1 to %d bytes in all", mostRanges, mostBytes)
	}
	return nil
}

func (r *request) check() error {
	for _, offset := range r.offsets {
		if offset < 0 || offset > farthest {
			return refuse(statusRefused, "no file has the offset %d", offset)
		}
	}
	return checkShape(r.op, len(r.path), len(r.offsets), int64(r.size))
}

// encode is for a request that has been checked.
func (r *request) encode() []byte {
	data := binary.BigEndian.AppendUint16([]byte{byte(r.op)}, uint16(len(r.path)))
	data = binary.BigEndian.AppendUint16(data, uint16(len(r.offsets)))
	data = append(binary.BigEndian.AppendUint32(data, uint32(r.size)), r.path...)
	for _, offset := range r.offsets {
		data = binary.BigEndian.AppendUint64(data, uint64(offset))
	}
	return data
}

// readRequest refuses one that is too large by its head alone. After any error the stream is out of step.
func readRequest(from io.Reader) (*request, error) {
	var head [requestHead]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return nil, err
	}
	path, ranges, size := int(binary.BigEndian.Uint16(head[1:])), int(binary.BigEndian.Uint16(head[3:])), binary.BigEndian.Uint32(head[5:])
	if err := checkShape(op(head[0]), path, ranges, int64(size)); err != nil {
		return nil, err
	}
	body := make([]byte, path+8*ranges)
	if _, err := io.ReadFull(from, body); err != nil {
		return nil, err
	}
	r := &request{op: op(head[0]), path: string(body[:path]), size: int(size), offsets: make([]int64, ranges)}
	for i := range r.offsets {
		r.offsets[i] = int64(binary.BigEndian.Uint64(body[path+8*i:]))
	}
	return r, r.check()
}

// writeReply sends the body, or else the fault.
func writeReply(to io.Writer, body []byte, fault error) error {
	s := statusOK
	if fault != nil {
		s, body = statusLater, []byte(fault.Error())
		if r, ok := errors.AsType[*refusal](fault); ok {
			s = r.status
		}
		body = body[:min(len(body), longestReason)]
	}
	_, err := to.Write(append(binary.BigEndian.AppendUint32([]byte{byte(s)}, uint32(len(body))), body...))
	return err
}

var errGarbled = errors.New("its reply is not of this protocol")

// readReply returns a body of that length, or a *refusal.
func readReply(from io.Reader, want int) ([]byte, error) {
	var head [5]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return nil, err
	}
	s, length := status(head[0]), int64(binary.BigEndian.Uint32(head[1:]))
	if s > statusRefused || s == statusOK && length != int64(want) || s != statusOK && length > longestReason {
		return nil, errGarbled
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(from, body); err != nil {
		return nil, err
	}
	if s != statusOK {
		return nil, &refusal{s, printable(string(body))}
	}
	return body, nil
}

// printable is for another host's words, on their way to a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
