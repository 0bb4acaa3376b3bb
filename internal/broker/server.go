package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// The limits that options may change.
const (
	DefaultRequests    = 1000
	DefaultRate        = 64 << 20
	DefaultConnections = 32
)

const (
	// Callers who are not yet known have places of their own, so they take none from those who are.
	mostHandshakes     = 256
	mostHandshakesEach = 16
	handshakeTimeout   = 5 * time.Second
	idleTimeout        = 2 * time.Minute
	// longestWait is how long a request may be held back for the rates, before it is refused.
	longestWait = 5 * time.Second
)

// Options are a broker's configuration.
type Options struct {
	StateDir string
	// Allow has the folders whose files are served.
	Allow []string
	// Trust has who may call, besides the server that has been joined.
	Trust []Fingerprint
	// Requests and Rate, in bytes, are for each second and for all callers together. Zero means the default.
	Requests, Rate, Connections int
	Log                         *slog.Logger
}

// Server is a broker.
type Server struct {
	Options
	identity        *Identity
	paths           *paths
	requests, bytes *rate.Limiter
	// complaints keeps callers from filling the log.
	complaints  *rate.Limiter
	connections chan struct{}

	mu sync.Mutex
	// handshakes has the host of each that is under way.
	handshakes []string
}

// Open makes the identity if there is none.
func Open(options Options) (_ *Server, err error) {
	s := &Server{
		Options: options, complaints: rate.NewLimiter(1, 20), connections: make(chan struct{}, cmp.Or(options.Connections, DefaultConnections)),
		requests: rate.NewLimiter(rate.Limit(cmp.Or(options.Requests, DefaultRequests)), cmp.Or(options.Requests, DefaultRequests)),
		bytes:    rate.NewLimiter(rate.Limit(cmp.Or(options.Rate, DefaultRate)), mostBytes),
	}
	if s.identity, err = LoadIdentity(s.StateDir); err != nil {
		return nil, err
	}
	if s.paths, err = openPaths(s.Allow, s.StateDir); err != nil {
		return nil, err
	}
	return s, nil
}

// Fingerprint is what its callers must pin.
func (s *Server) Fingerprint() Fingerprint { return s.identity.Fingerprint() }

// Close is for after Serve, or in its place.
func (s *Server) Close() { s.paths.close() }

// Serve answers until ctx ends, and closes the listener and every connection before it returns.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	ctx, stop := context.WithCancel(ctx)
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	callers.Go(func() {
		<-ctx.Done()
		_ = listener.Close() // it may have been already
	})
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			s.complain("a connection could not be accepted", listener.Addr(), err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		callers.Go(func() {
			defer func() { _ = conn.Close() }()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			s.attend(ctx, conn)
		})
	}
}

func (s *Server) complain(what string, address net.Addr, err error) {
	if s.complaints.Allow() {
		s.Log.Warn(what, "address", address.String(), "error", err)
	}
}

// trusts looks at the state each time, so that joining and leaving need no restart.
func (s *Server) trusts(caller Fingerprint) bool {
	if slices.Contains(s.Trust, caller) {
		return true
	}
	joined, err := Joined(s.StateDir)
	return err == nil && joined != nil && joined.Server == caller
}

func (s *Server) handshake(raw net.Conn) (*tls.Conn, error) {
	host, _, _ := net.SplitHostPort(raw.RemoteAddr().String())
	if !s.beginHandshake(host) {
		return nil, errors.New("too many handshakes are under way")
	}
	defer s.endHandshake(host)
	conn := tls.Server(raw, &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, Certificates: []tls.Certificate{s.identity.certificate},
		ClientAuth: tls.RequireAnyClientCert, SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if caller := peerOf(state); !s.trusts(caller) {
				return fmt.Errorf("%w; if `syphon broker fingerprint` prints it on a host of yours, add `--trust %s`; for a server, run `syphon broker join URL`", stranger{caller}, caller)
			}
			return nil
		},
	})
	if err := cmp.Or(conn.SetDeadline(time.Now().Add(handshakeTimeout)), conn.Handshake()); err != nil {
		if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
			err = fmt.Errorf("%w; the caller does not trust this broker, so set its source.logscan.broker.fingerprint to %s, or run `syphon broker join URL`", err, s.Fingerprint())
		}
		return nil, err
	}
	return conn, nil
}

func (s *Server) beginHandshake(host string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	same := 0
	for _, other := range s.handshakes {
		if other == host {
			same++
		}
	}
	if same >= mostHandshakesEach || len(s.handshakes) >= mostHandshakes {
		return false
	}
	s.handshakes = append(s.handshakes, host)
	return true
}

func (s *Server) endHandshake(host string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.handshakes, host)
	s.handshakes = slices.Delete(s.handshakes, i, i+1)
}

func (s *Server) attend(ctx context.Context, raw net.Conn) {
	conn, err := s.handshake(raw)
	if err != nil {
		s.complain("a connection was refused", raw.RemoteAddr(), err)
		return
	}
	reply := func(body []byte, fault error) bool {
		return conn.SetWriteDeadline(time.Now().Add(callTimeout)) == nil && writeReply(conn, body, fault) == nil
	}
	select {
	case s.connections <- struct{}{}:
		defer func() { <-s.connections }()
	default:
		err := refuse(statusLater, "it has %d connections already; raise its --max-connections", cap(s.connections))
		s.complain("a connection was refused", raw.RemoteAddr(), err)
		reply(nil, err)
		return
	}
	caller := peerOf(conn.ConnectionState())
	s.Log.Info("connected", "address", raw.RemoteAddr().String(), "caller", caller.String())
	for going := reply(nil, nil); going && conn.SetReadDeadline(time.Now().Add(idleTimeout)) == nil; {
		r, err := readRequest(conn)
		if _, malformed := errors.AsType[*refusal](err); malformed {
			s.complain("a request was refused", raw.RemoteAddr(), err)
			reply(nil, err)
		}
		if err != nil || !s.trusts(caller) {
			return
		}
		body, err := s.answer(ctx, r)
		if err != nil && ctx.Err() == nil {
			s.complain("a request was refused", raw.RemoteAddr(), fmt.Errorf("%q: %w", r.path, err))
		}
		going = reply(body, err)
	}
}

func (s *Server) answer(ctx context.Context, r *request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	if s.requests.Wait(ctx) != nil {
		return nil, refuse(statusLater, "it takes %.0f requests a second; raise its --max-requests", s.requests.Limit())
	}
	if r.op == opStat {
		info, err := s.paths.stat(r.path)
		body := append(binary.BigEndian.AppendUint64(nil, uint64(info.Size)), 0)
		if info.Regular {
			body[8] = 1
		}
		return body, err
	}
	file, size, err := s.paths.open(r.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	if end := slices.Max(r.offsets) + int64(r.size); end > size {
		return nil, refuse(statusRefused, "it has %d bytes, and a range ends at %d; check that this is the host whose ASE the pipeline reads", size, end)
	}
	if s.bytes.WaitN(ctx, r.size*len(r.offsets)) != nil {
		return nil, refuse(statusLater, "it serves %.0f bytes a second; raise its --max-rate", s.bytes.Limit())
	}
	return readSteady(uncached(file), r.offsets, r.size)
}
