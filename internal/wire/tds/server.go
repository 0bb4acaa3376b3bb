package tds

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// ServerConfig is how a server meets its clients. The zero value works.
type ServerConfig struct {
	Name    string  // in messages whose Server is empty
	Product string  // default "ASE"
	Version [4]byte // default 16.0.2.0

	// Key, of at least 1024 bits, lets clients encrypt their passwords. Without
	// it, a client that asks to is seen with the password of its login record,
	// which is normally empty.
	Key *rsa.PrivateKey
	// RequireEncryption makes Accept refuse a clear password, with errors 1640
	// and 4002.
	RequireEncryption bool

	MaxPacketSize  int           // the most that is granted; default 65024
	MaxRequestSize int           // default 512 MiB
	LoginTimeout   time.Duration // for all of Accept; default 30 s
}

// ServerConn is the server's end of a connection. One goroutine calls its
// methods, except that any may call Close.
//
// After [Accept], call Welcome or Reject. Then alternate ReadRequest with a
// reply: any number of Write calls, then EndReply. The Write methods buffer and
// do not allocate; a failed write is reported by Flush and EndReply, and ends
// the request's context.
type ServerConn struct {
	nc      net.Conn
	cfg     ServerConfig
	login   Login
	charset *charset.Charset
	r       *packetReader
	w       *packetWriter
	scratch []byte

	requests  chan *request // from listen; nil stands for an attention between requests
	readErr   error         // set before requests is closed
	current   *request
	closed    chan struct{}
	closeOnce sync.Once
}

// request is a batch, and the meeting point of its reply and its attention.
type request struct {
	sql    []byte
	ctx    context.Context
	cancel context.CancelCauseFunc
	state  atomic.Int32
}

const (
	requestRunning = iota
	requestInterrupted
	requestAnswered
)

// ErrAttention is the [context.Cause] of a request that the client cancelled.
var ErrAttention = errors.New("the client cancelled the request")

// Accept reads the login from nc, decrypting the password if need be. For TLS,
// pass a *tls.Conn. On an error it closes nc.
func Accept(nc net.Conn, cfg ServerConfig) (*ServerConn, error) {
	cfg.Product = cmp.Or(cfg.Product, "ASE")
	cfg.Version = cmp.Or(cfg.Version, [4]byte{16, 0, 2, 0})
	cfg.MaxPacketSize = min(cmp.Or(cfg.MaxPacketSize, maxPacketSize), maxPacketSize)
	cfg.MaxRequestSize = cmp.Or(cfg.MaxRequestSize, 512<<20)
	s := &ServerConn{
		nc: nc, cfg: cfg, charset: charset.UTF8,
		r: newPacketReader(nc, false), w: newPacketWriter(nc, packetReply),
		requests: make(chan *request, 1), closed: make(chan struct{}),
	}
	if err := s.handshake(); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("read login: %w", err)
	}
	return s, nil
}

func (s *ServerConn) handshake() (err error) {
	if err := s.nc.SetDeadline(time.Now().Add(cmp.Or(s.cfg.LoginTimeout, 30*time.Second))); err != nil {
		return err
	}
	if s.login, err = readLogin(s.r); err != nil {
		return err
	}
	s.login.Encrypted = s.login.Encrypted && s.cfg.Key != nil
	if s.login.Encrypted {
		if s.login.Password, err = s.challenge(); err != nil {
			return err
		}
	} else if s.cfg.RequireEncryption {
		refusal := &Error{Number: NumberEncryptionRequired, State: 2, Severity: 16,
			Message: "Adaptive Server requires encryption of the login password on the network.\n"}
		return errors.Join(refusal, s.Reject(refusal))
	}
	return s.nc.SetDeadline(time.Time{})
}

// challenge runs the RSA exchange and returns the password.
func (s *ServerConn) challenge() (string, error) {
	id := msgChallenge
	if s.login.Capabilities.Has(capCommandEncryption) {
		id = msgChallengeSessionKey
	}
	nonce := make([]byte, 32)
	_, _ = rand.Read(nonce) // never fails
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PUBLIC KEY", Bytes: x509.MarshalPKCS1PublicKey(&s.cfg.Key.PublicKey)})
	s.writeLoginAck(ackNegotiate)
	s.emit(appendSecurityMessage(s.scratch, id, []WireType{WireInt4, WireLongBinary, WireLongBinary},
		le.AppendUint32(nil, cipherRSA), key, nonce))
	if err := s.EndReply(Done{}); err != nil {
		return "", err
	}

	s.r.begin()
	token, body, err := s.r.readToken()
	if err != nil {
		return "", err
	}
	if token != tokenMsg {
		return "", s.r.errorf("token 0x%02X in place of the encrypted password", token)
	}
	answer, err := readSecurityMessage(s.r, body)
	if err != nil {
		return "", err
	}
	if answer.id != msgPassword || len(answer.params) != 1 {
		return "", s.r.errorf("security message %d in place of the encrypted password", answer.id)
	}
	if err := s.r.discard(); err != nil { // passwords for remote servers; a session key
		return "", err
	}
	plain, err := rsa.DecryptOAEP(sha1.New(), nil, s.cfg.Key, answer.params[0], nil)
	password, fresh := bytes.CutPrefix(plain, nonce)
	if err != nil || !fresh {
		return "", errors.Join(errors.New("the password was not encrypted with this key and nonce"), s.Reject())
	}
	return string(password), nil
}

// Login returns what the client sent.
func (s *ServerConn) Login() Login { return s.login }

// Welcome accepts the login. It announces the database, the packet size, and cs
// as the connection's character set: the one that the client named, if it named
// one, else the server's own. Names and messages are converted to cs from then
// on. Requests and cells are not: that is the caller's work.
func (s *ServerConn) Welcome(database string, cs *charset.Charset) error {
	s.charset = cs
	size := max(minPacketSize, min(s.login.PacketSize, s.cfg.MaxPacketSize)/minPacketSize*minPacketSize)
	s.WriteEnvChange(EnvCharset, cs.Name(), "")
	s.WriteEnvChange(EnvDatabase, database, "master")
	s.WriteMessage(&Error{Number: NumberDatabaseChanged, State: 2, Severity: maxInfoSeverity,
		Message: "Changed database context to '" + database + "'.\n"})
	s.WriteEnvChange(EnvPacketSize, strconv.Itoa(size), strconv.Itoa(minPacketSize))
	s.writeLoginAck(ackAccepted)
	s.emit(appendCapabilities(s.scratch, s.login.Capabilities))
	err := s.EndReply(Done{})
	s.w.size = size
	go s.listen()
	return err
}

// Reject refuses the login with the given errors, if any, and then 4002, and
// closes the connection.
func (s *ServerConn) Reject(reasons ...*Error) error {
	for _, e := range reasons {
		s.WriteMessage(e)
	}
	s.WriteMessage(&Error{Number: NumberLoginFailed, State: 1, Severity: 14, Message: "Login failed.\n"})
	s.writeLoginAck(ackRejected)
	return errors.Join(s.EndReply(Done{Status: DoneError}), s.Close())
}

func (s *ServerConn) writeLoginAck(status byte) {
	b, at := openLength(append(s.scratch, tokenLoginAck), 2)
	b = appendLabel(append(b, status, 5, 0, 0, 0), s.cfg.Product, s.charset, 1, 255)
	s.emit(closeLength(append(b, s.cfg.Version[:]...), at, 2))
}

// Close closes the connection, which ends the context of a running request.
func (s *ServerConn) Close() (err error) {
	s.closeOnce.Do(func() {
		close(s.closed)
		err = s.nc.Close()
	})
	return err
}

// ReadRequest waits for the next batch, and returns its text in the connection's
// character set. The caller may keep sql.
//
// ctx ends when the client sends an attention (its cause is then ErrAttention)
// or disconnects. The caller should then stop work and call EndReply, which
// acknowledges. An attention that arrives between requests is handled here.
//
// The error is io.EOF if the client logged out or closed the connection.
func (s *ServerConn) ReadRequest() (ctx context.Context, sql []byte, err error) {
	for req := range s.requests {
		if req != nil {
			s.current = req
			return req.ctx, req.sql, nil
		}
		if err := s.EndReply(Done{Status: DoneAttention}); err != nil {
			return nil, nil, err
		}
	}
	if errors.Is(s.readErr, errLogout) {
		s.readErr = io.EOF
		_ = s.EndReply(Done{}) // clients need not wait for it
	}
	return nil, nil, s.readErr
}

var errLogout = errors.New("logout")

// listen reads from the client all the time, so that an attention is noticed
// while the reply is being computed or is stuck in a full socket.
func (s *ServerConn) listen() {
	defer close(s.requests)
	var last *request
	for {
		req, err := s.readMessage()
		switch {
		case err != nil:
			if s.readErr = err; last != nil {
				last.cancel(err)
			}
			return
		case req != nil:
			last = req
		case last != nil && last.state.CompareAndSwap(requestRunning, requestInterrupted):
			last.cancel(ErrAttention)
			continue
		}
		select {
		case s.requests <- req:
		case <-s.closed:
			s.readErr = net.ErrClosed
			return
		}
	}
}

// readMessage reads a request, or an attention, for which it returns nil.
func (s *ServerConn) readMessage() (*request, error) {
	r := s.r
	r.begin()
	if _, err := r.src.Peek(1); err != nil {
		return nil, err
	}
	if err := r.readHeader(); err != nil {
		return nil, err
	}
	if r.kind == packetAttention {
		r.status |= statusLast // not every client sets it
		return nil, r.discard()
	}
	token, err := r.length(1)
	switch {
	case err != nil:
		return nil, err
	case token == tokenLogout:
		return nil, errLogout
	case token != tokenLanguage:
		return nil, r.errorf("request 0x%02X is not supported: only language batches are", token)
	}
	size, err := r.length(4)
	if err != nil {
		return nil, err
	}
	if size < 1 || size-1 > int64(s.cfg.MaxRequestSize) {
		return nil, r.errorf("a request of %d bytes is outside the limit of %d", size-1, s.cfg.MaxRequestSize)
	}
	body := make([]byte, size)
	if err := r.readFull(body); err != nil {
		return nil, err
	}
	if more, err := r.more(); err != nil {
		return nil, err
	} else if more || body[0] != 0 {
		return nil, r.errorf("requests with parameters are not supported")
	}
	req := &request{sql: body[1:]}
	req.ctx, req.cancel = context.WithCancelCause(context.Background())
	return req, nil
}
