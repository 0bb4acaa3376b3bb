package repagent

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"time"
)

// The types of packet.
const (
	packetText   = 0x01
	packetLogin  = 0x02
	packetReply  = 0x04
	packetTokens = 0x0f
)

const (
	headerSize      = 8
	loginPacketSize = 512
	maxReplySize    = 64 << 10
	dialTimeout     = 10 * time.Second
)

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// link carries messages to a Replication Server, and one reply to each back.
type link struct {
	cfg        *Config
	conn       net.Conn
	reader     *bufio.Reader
	order      byteOrder
	packetSize int
	in, out    []byte
}

func dial(ctx context.Context, cfg *Config) (*link, error) {
	addresses, err := lookUp(cfg.Interfaces, cfg.Server)
	for _, address := range addresses {
		l := &link{cfg: cfg, order: binary.LittleEndian, packetSize: loginPacketSize}
		if cfg.BigEndian {
			l.order = binary.BigEndian
		}
		if l.conn, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address); err == nil {
			l.reader = bufio.NewReader(l.conn)
			return l, nil
		}
	}
	return nil, err
}

func (l *link) close() { _ = l.conn.Close() }

func (l *link) send(packetType byte, message []byte) error {
	l.out = l.out[:0]
	for len(message) > 0 {
		n, status := min(len(message), l.packetSize-headerSize), byte(0)
		if n == len(message) {
			status = 1
		}
		l.out = be.AppendUint16(append(l.out, packetType, status), uint16(headerSize+n))
		l.out, message = append(append(l.out, 0, 0, 0, 0), message[:n]...), message[n:]
	}
	_, err := l.conn.Write(l.out)
	return err
}

// receive reads a reply, which is valid until the next. A spare one that arrives too late to be seen here is taken for
// the next reply, as by a real agent, and is found out when a shape does not fit.
func (l *link) receive(request string) ([]byte, error) {
	l.in = l.in[:0]
	for last := false; !last; {
		header, err := l.reader.Peek(headerSize)
		if err != nil {
			return nil, err
		}
		size, start := int(be.Uint16(header[2:])), len(l.in)
		if header[0] != packetReply || size < headerSize || size > l.packetSize || start > maxReplySize {
			return nil, failure(ErrProtocol, "the reply to %s has the packet header %x", request, header)
		}
		last = header[1]&1 != 0
		l.in = slices.Grow(l.in, size)[:start+size]
		if _, err := io.ReadFull(l.reader, l.in[start:]); err != nil {
			return nil, err
		}
		l.in = slices.Delete(l.in, start, start+headerSize)
	}
	if l.reader.Buffered() > 0 {
		return nil, failure(ErrProtocol, "%s got more than one reply", request)
	}
	return l.in, nil
}
