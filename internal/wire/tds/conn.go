package tds

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// attentionTimeout is how long a server has to acknowledge an attention.
const attentionTimeout = 5 * time.Second

// Conn is a client's connection. It runs one batch at a time and is not safe
// for concurrent use: to stop a batch, cancel its context.
type Conn struct {
	sock *socket
	r    *packetReader
	w    *packetWriter
	rows rowReader

	charset          *charset.Charset
	charsetImposed   bool
	charsetLabel     string
	encrypted        bool
	attentionTimeout time.Duration

	sending sync.Mutex // keeps an attention out of the middle of a request
	active  *Results
	broken  error
	closed  bool
}

func newConn(nc net.Conn, cs *charset.Charset, readTimeout time.Duration, maxCell int) *Conn {
	sock := &socket{Conn: nc, timeout: readTimeout}
	return &Conn{
		sock: sock, r: newPacketReader(sock, true), w: newPacketWriter(sock, packetNormal), rows: rowReader{maxCell: maxCell},
		charset: cs, charsetImposed: cs != nil, attentionTimeout: attentionTimeout,
	}
}

// Charset returns the character set of ClassString cells.
func (c *Conn) Charset() *charset.Charset { return c.charset }

// CharsetLabel is the name that the server gives its character set, whatever was imposed.
func (c *Conn) CharsetLabel() string { return c.charsetLabel }

// PasswordEncrypted reports whether the password was sent encrypted with RSA.
func (c *Conn) PasswordEncrypted() bool { return c.encrypted }

// PacketSize returns the packet size that the server granted.
func (c *Conn) PacketSize() int { return c.w.size }

// Broken reports whether the connection is unusable, and must be closed.
func (c *Conn) Broken() bool { return c.broken != nil }

// Close logs out and closes the connection. The server rolls back any open
// transaction. Closing again does nothing.
func (c *Conn) Close() error {
	if c.closed {
		return nil
	}
	c.closed = true
	if c.broken == nil && c.active == nil {
		// Without a logout, ASE writes each disconnection to its error log.
		c.sock.limit(time.Second)
		if c.send([]byte{tokenLogout, 0}) == nil {
			_ = c.r.discard()
		}
	}
	wasBroken := c.broken != nil
	c.broken = net.ErrClosed
	err := c.sock.Close()
	if c.active != nil {
		c.active.fail(net.ErrClosed)
	}
	if wasBroken {
		return nil
	}
	return err
}

// Exec runs a batch, discards its rows, and returns its first error.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	res, err := c.Query(ctx, sql)
	if err != nil {
		return err
	}
	return res.Drain()
}

// Query sends a batch, given in UTF-8. The server's errors are reported by the
// Results, which must be closed or read to the end before the next batch.
//
// If ctx ends first, the batch is cancelled and the Results report the context's
// error. The connection stays usable if the server acknowledges in five seconds.
func (c *Conn) Query(ctx context.Context, sql string) (*Results, error) {
	switch {
	case c.broken != nil:
		return nil, fmt.Errorf("the connection is no longer usable: %w", c.broken)
	case c.active != nil:
		return nil, errors.New("the connection is busy: close the previous results first")
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	message, at := openLength(append(make([]byte, 0, 6+len(sql)), tokenLanguage), 4)
	message, err := c.charset.AppendEncode(append(message, 0), []byte(sql))
	if err != nil {
		return nil, fmt.Errorf("encode SQL for the server: %w", err)
	}

	res := &Results{conn: c, ctx: ctx}
	c.active = res
	c.sending.Lock()
	if ctx.Done() != nil {
		res.attended = make(chan struct{})
		res.unwatch = context.AfterFunc(ctx, func() {
			c.sendAttention()
			close(res.attended)
		})
	}
	err = c.send(closeLength(message, at, 4))
	c.sending.Unlock()
	if err != nil {
		c.breakWith(err)
		res.fail(err)
		return nil, res.err
	}
	return res, nil
}

func (c *Conn) send(message []byte) error {
	c.r.begin()
	if err := c.w.finish(message); err != nil {
		return fmt.Errorf("send request: %w", err)
	}
	return nil
}

// breakWith gives the connection up. It closes the socket at once, so that the
// server lets go of the session's locks.
func (c *Conn) breakWith(err error) {
	if c.broken == nil {
		c.broken = err
		_ = c.sock.Close()
	}
}

// sendAttention asks the server to stop, and wakes the reader. It may run on
// any goroutine. If it fails, so does the wait for the acknowledgement.
func (c *Conn) sendAttention() {
	c.sock.interrupt(c.attentionTimeout)
	c.sending.Lock()
	defer c.sending.Unlock()
	if _, err := c.sock.Conn.Write([]byte{packetAttention, statusLast, 0, headerSize, 0, 0, 0, 0}); err != nil {
		_ = c.sock.Close()
	}
}

// awaitAcknowledgement discards replies up to the one that acknowledges the
// attention. That is a message of its own if the batch had already ended.
func (c *Conn) awaitAcknowledgement() {
	c.sock.limit(c.attentionTimeout)
	for {
		if err := c.r.discard(); err != nil {
			c.breakWith(fmt.Errorf("the server did not acknowledge a cancellation: %w", err))
			return
		}
		if c.r.acknowledged() {
			c.sock.unlimit()
			return
		}
		c.r.begin()
	}
}

func (c *Conn) applyEnvChange(body []byte) error {
	for f := (fields{rest: body}); len(f.rest) > 0; {
		kind, value, _ := EnvKind(f.uint(1)), string(f.counted(1)), f.counted(1)
		switch {
		case f.short:
			return c.r.errorf("malformed ENVCHANGE token")
		case kind == EnvPacketSize:
			size, err := strconv.Atoi(value)
			if err != nil || size < 256 || size > 0xFFFF {
				return c.r.errorf("the server chose the packet size %q", value)
			}
			c.w.size = size
		case kind == EnvCharset && c.charsetImposed:
			c.charsetLabel = value
		case kind == EnvCharset:
			cs, err := charset.Lookup(value)
			if err != nil {
				return fmt.Errorf("the server's %w", err)
			}
			c.charset, c.charsetLabel = cs, value
		}
	}
	return nil
}

// socket puts time limits on a connection. Only interrupt and Close may be
// called from another goroutine.
type socket struct {
	net.Conn
	timeout     time.Duration // for each read and write
	limited     bool          // one deadline for everything replaces timeout
	interrupted atomic.Bool
}

var errInterrupted = errors.New("interrupted")

// A deadline can be refused only by a closed connection, which the next read or
// write reports. So those errors are ignored below.

func (s *socket) Read(p []byte) (int, error) {
	timed := s.timeout > 0 && !s.limited
	if timed {
		_ = s.SetReadDeadline(time.Now().Add(s.timeout))
	}
	// Checked after the deadline is set, which may have undone an interrupt's.
	if s.interrupted.Load() {
		return 0, errInterrupted
	}
	n, err := s.Conn.Read(p)
	if timed && errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("the server was silent for %s: %w", s.timeout, err)
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	if s.timeout > 0 && !s.limited && !s.interrupted.Load() {
		_ = s.SetWriteDeadline(time.Now().Add(s.timeout))
	}
	return s.Conn.Write(p)
}

// interrupt fails reads from now on, and writes after grace.
func (s *socket) interrupt(grace time.Duration) {
	s.interrupted.Store(true)
	_ = s.SetReadDeadline(time.Unix(1, 0))
	_ = s.SetWriteDeadline(time.Now().Add(grace))
}

// limit ends an interrupt, and allows d for all that follows.
func (s *socket) limit(d time.Duration) {
	s.interrupted.Store(false)
	s.limited = true
	_ = s.SetDeadline(time.Now().Add(d))
}

func (s *socket) unlimit() {
	s.limited = false
	_ = s.SetDeadline(time.Time{})
}
