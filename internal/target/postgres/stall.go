package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// TCP's keep-alives find a dead host, but not a pooler or tunnel that hangs
// with both its sockets open. Nor will a plain time-out do, since building a
// key may rightly take hours. So when a connection has been silent for a while,
// another one asks the server whether that session is doing anything.

const (
	// writePiece keeps a long write over a slow link from looking like a stall.
	writePiece = 256 << 10
	// inFlight is the time allowed for bytes that were on their way.
	inFlight = time.Second
)

var errStalled = errors.New("the connection has stalled, with each end waiting for the other")

// socket is a connection that tells whether we are waiting on it.
type socket struct {
	net.Conn
	// steps rises whenever the three below change.
	steps            atomic.Int64
	reading, writing atomic.Int64
	// composing is set while a request is unfinished, which may be waiting for
	// the source. No reply is due then.
	composing atomic.Int64

	stalled atomic.Bool
	closed  chan struct{}
	closing sync.Once
}

func dialSockets(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		c, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &socket{Conn: c, closed: make(chan struct{})}, nil
	}
}

func socketOf(c *pgconn.PgConn) *socket {
	conn := c.Conn()
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	return conn.(*socket)
}

func (s *socket) step(state *atomic.Int64, by int64) {
	s.steps.Add(1)
	state.Add(by)
}

func (s *socket) Read(p []byte) (int, error) {
	s.step(&s.reading, 1)
	defer s.step(&s.reading, -1)
	n, err := s.Conn.Read(p)
	return n, s.explain("read", err)
}

func (s *socket) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		s.step(&s.writing, 1)
		n, err = s.Conn.Write(p[written:min(written+writePiece, len(p))])
		s.step(&s.writing, -1)
		written += n
	}
	return written, s.explain("write", err)
}

func (s *socket) explain(op string, err error) error {
	if err != nil && s.stalled.Load() {
		return &net.OpError{Op: op, Err: errStalled}
	}
	return err
}

func (s *socket) Close() error {
	s.closing.Do(func() { close(s.closed) })
	return s.Conn.Close()
}

// staysBlocked waits for d, and reports whether the socket is open, and has
// been waited on in vain since it had taken that many steps.
func (s *socket) staysBlocked(steps int64, d time.Duration) bool {
	select {
	case <-s.closed:
		return false
	case <-time.After(d):
	}
	blocked := s.writing.Load() > 0 || s.reading.Load() > 0 && s.composing.Load() == 0
	return blocked && s.steps.Load() == steps
}

// watch runs until the socket is closed, which it does itself on a stall. pid
// is the session's process on the server. The silence that it bears before
// asking is the connect time-out.
func (s *socket) watch(config *pgx.ConnConfig, pid uint32) {
	for {
		if steps := s.steps.Load(); s.staysBlocked(steps, config.ConnectTimeout) && s.endIfStalled(config, pid, steps) {
			s.stalled.Store(true)
			_ = s.Close() // whoever waits on it gets the error
		}
		select {
		case <-s.closed:
			return
		default:
		}
	}
}

// endIfStalled ends the session, and with it its locks, if it is waiting for
// us as we are for it. While the server cannot be asked, the answer is no: a
// retry would not reach it either.
func (s *socket) endIfStalled(config *pgx.ConnConfig, pid uint32, steps int64) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*config.ConnectTimeout+inFlight)
	defer cancel()
	c, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false
	}
	defer func() { _ = c.Close(ctx) }() // the outcome is known by then
	const query = `select exists (select from pg_stat_activity where pid = $1 and wait_event_type is distinct from 'Client')`
	var working bool
	if err := c.QueryRow(ctx, query, pid).Scan(&working); err != nil || working || !s.staysBlocked(steps, inFlight) {
		return false
	}
	// If this fails, the session is left to its own time-outs.
	_, _ = c.Exec(ctx, `select pg_terminate_backend(pid) from pg_stat_activity
		where pid = $1 and application_name = 'syphon' and wait_event_type = 'Client'`, pid)
	return true
}

// startWatching asks for the process id, since a pooler makes up the one that
// it gives at login.
func startWatching(ctx context.Context, c *pgx.Conn) error {
	var pid uint32
	if err := c.QueryRow(ctx, "select pg_backend_pid()", pgx.QueryExecModeExec).Scan(&pid); err != nil {
		return err
	}
	go socketOf(c.PgConn()).watch(c.Config(), pid)
	return nil
}
