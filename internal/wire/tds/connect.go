package tds

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// Config says where and how to connect.
type Config struct {
	Addr           string // host:port
	User, Password string
	Database       string // empty for the login's default
	AppName        string // shown in sysprocesses; cut to 30 bytes

	// Charset says what the server's bytes really are, in place of the label
	// that it announces. The login names no character set either way, so that
	// the server converts nothing.
	Charset string

	TLS        *tls.Config // nil for none
	Encryption Encryption

	// PacketSize is a wish, from 512 to 65024; the server decides. Zero asks for
	// a large one.
	PacketSize int

	ConnectTimeout time.Duration // for all of Connect; zero for none
	ReadTimeout    time.Duration // the longest silence of the server; zero for none

	// MaxValueSize is the longest cell accepted, in bytes. Zero means ASE's own
	// limit, 2 GiB less one byte.
	MaxValueSize int
}

// Encryption says how the password travels, apart from any TLS.
type Encryption int

const (
	// EncryptionPrefer asks for RSA. Only if the server does not offer it does
	// a second connection send the password in clear.
	EncryptionPrefer Encryption = iota
	// EncryptionRequire never sends the password in clear.
	EncryptionRequire
	// EncryptionOff always does.
	EncryptionOff
)

const largePacketSize = 16384

var errNoRSA = errors.New("the server does not offer RSA password encryption")

// Connect logs in, changes to cfg.Database, and lifts the limit on the size of
// text and image values. A refused login is an [*Error] numbered 4002.
func Connect(ctx context.Context, cfg Config) (*Conn, error) {
	if cfg.ConnectTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, cfg.ConnectTimeout,
			fmt.Errorf("no answer within %s: %w", cfg.ConnectTimeout, context.DeadlineExceeded))
		defer cancel()
	}
	c, err := connect(ctx, &cfg)
	if err != nil {
		return nil, fmt.Errorf("connect to %s as %q: %w", cfg.Addr, cfg.User, err)
	}
	return c, nil
}

func connect(ctx context.Context, cfg *Config) (*Conn, error) {
	login, cs, err := cfg.login()
	if err != nil {
		return nil, err
	}
	c, err := attempt(ctx, cfg, login, cs)
	if cfg.PacketSize == 0 && refusedPacketSize(err) {
		login.PacketSize = minPacketSize
		c, err = attempt(ctx, cfg, login, cs)
	}
	if cfg.Encryption == EncryptionPrefer && errors.Is(err, errNoRSA) {
		login.Encrypted = false
		c, err = attempt(ctx, cfg, login, cs)
	}
	return c, err
}

// login checks the configuration, and returns the login that it describes and
// the character set that it imposes, if any.
func (cfg *Config) login() (*Login, *charset.Charset, error) {
	host, _ := os.Hostname() // only a label
	l := &Login{
		User: cfg.User, Password: cfg.Password, Host: host, AppName: cfg.AppName, Library: "syphon",
		PacketSize: cmp.Or(cfg.PacketSize, largePacketSize), Encrypted: cfg.Encryption != EncryptionOff,
		Capabilities: ClientCapabilities(),
	}
	switch {
	case len(l.User) > fieldUser.size:
		return nil, nil, fmt.Errorf("the user name is longer than %d bytes", fieldUser.size)
	case l.PacketSize < minPacketSize || l.PacketSize > maxPacketSize:
		return nil, nil, fmt.Errorf("packet size %d is not between %d and %d", l.PacketSize, minPacketSize, maxPacketSize)
	case strings.ContainsAny(cfg.Database, "]\x00"):
		return nil, nil, fmt.Errorf("the database name %q has a character that cannot be quoted", cfg.Database)
	case cfg.Charset == "":
		return l, nil, nil
	}
	cs, err := charset.Lookup(cfg.Charset)
	return l, cs, err
}

// refusedPacketSize reports whether a server refused the login over its packet
// size, rather than grant a smaller one.
func refusedPacketSize(err error) bool {
	e, _ := errors.AsType[*Error](err)
	for ; e != nil; e = e.Cause {
		if strings.Contains(strings.ToLower(e.Message), "packet size") {
			return true
		}
	}
	return false
}

// attempt makes one connection and one login.
func attempt(ctx context.Context, cfg *Config, login *Login, cs *charset.Charset) (*Conn, error) {
	if !login.Encrypted && len(login.Password) > fieldPassword.size {
		return nil, fmt.Errorf("a password longer than %d bytes can only be sent with RSA encryption", fieldPassword.size)
	}
	nc, err := dial(ctx, cfg)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	c := newConn(nc, cs, cfg.ReadTimeout, cmp.Or(cfg.MaxValueSize, math.MaxInt32))
	stop := context.AfterFunc(ctx, func() { _ = nc.Close() })
	if err = c.logIn(login); err == nil {
		err = c.prepare(context.WithoutCancel(ctx), cfg.Database)
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = nc.Close()
		return nil, err
	}
	return c, nil
}

func dial(ctx context.Context, cfg *Config) (net.Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 30 * time.Second, Interval: 10 * time.Second, Count: 6}}
	nc, err := dialer.DialContext(ctx, "tcp", cfg.Addr)
	if err != nil || cfg.TLS == nil {
		return nc, err
	}
	tlsConfig := cfg.TLS.Clone()
	if tlsConfig.ServerName == "" {
		tlsConfig.ServerName, _, _ = net.SplitHostPort(cfg.Addr) // it has just been dialled
	}
	allowCommonName(tlsConfig)
	if cfg.ReadTimeout > 0 {
		_ = nc.SetReadDeadline(time.Now().Add(cfg.ReadTimeout)) // the handshake fails too if this does
	}
	tc := tls.Client(nc, tlsConfig)
	if err := tc.HandshakeContext(ctx); err != nil {
		_ = nc.Close()
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return nil, fmt.Errorf("TLS handshake: %w", err)
		}
		return nil, fmt.Errorf("TLS handshake: %w; check that the server uses TLS on this port", err)
	}
	return tc, nil
}

// loginReply is what one message of the server said during login.
type loginReply struct {
	ack       byte
	challenge securityMessage
	failure   *Error
}

func (c *Conn) logIn(login *Login) error {
	c.w.kind = packetLogin
	reply, err := c.loginExchange(appendLogin(nil, login))
	if err != nil {
		return err
	}
	c.w.kind = packetNormal
	if reply.ack == ackNegotiate {
		if id := reply.challenge.id; !login.Encrypted {
			return fmt.Errorf("the server asks for security exchange %d, which is not supported", id)
		} else if id != msgChallenge && id != msgChallengeSessionKey {
			return fmt.Errorf("%w (it asks for security exchange %d)", errNoRSA, id)
		}
		answer, err := appendChallengeAnswer(nil, reply.challenge, login.Password)
		if err != nil {
			return err
		}
		if reply, err = c.loginExchange(answer); err != nil {
			return err
		}
		c.encrypted = true
	}
	if reply.ack == ackAccepted {
		return nil
	}
	failure := cmp.Or(reply.failure, &Error{Number: NumberLoginFailed, Severity: 14, Message: "Login failed."})
	// A server that does not know RSA takes the missing password for a wrong
	// one. A refusal with any other reason is no ground to send it in clear.
	if login.Encrypted && !c.encrypted && failure.Number == NumberLoginFailed && failure.Cause == nil {
		return fmt.Errorf("%w: %w", errNoRSA, failure)
	}
	return failure
}

func (c *Conn) loginExchange(message []byte) (loginReply, error) {
	var reply loginReply
	if err := c.send(message); err != nil {
		return reply, fmt.Errorf("%w; %s", err, c.silenceHint())
	}
	for {
		more, err := c.r.more()
		if more {
			err = c.readLoginToken(&reply)
		}
		switch {
		case err != nil && reply.failure != nil && reply.ack != ackAccepted:
			return reply, nil // the server said why before it hung up
		case err != nil && c.r.kind == 0:
			return reply, fmt.Errorf("no valid reply to the login: %w; %s", err, c.silenceHint())
		case err != nil:
			return reply, err
		case !more && reply.ack == 0 && reply.failure == nil:
			return reply, c.r.errorf("the reply to the login neither accepts nor refuses it")
		case !more:
			return reply, nil
		}
	}
}

// silenceHint names the likely reason why a server hangs up on a login.
func (c *Conn) silenceHint() string {
	if _, ok := c.sock.Conn.(*tls.Conn); ok {
		return "check the port, and whether it needs a client certificate"
	}
	return "check the port, and whether it needs TLS"
}

func (c *Conn) readLoginToken(reply *loginReply) error {
	token, body, err := c.r.readToken()
	if err != nil {
		return err
	}
	switch token {
	case tokenLoginAck:
		if len(body) < 5 || body[1] != 5 {
			return c.r.errorf("the server does not speak TDS 5.0")
		}
		reply.ack = body[0] &^ 0x80 // set by a server that supports failover
	case tokenMsg:
		reply.challenge, err = readSecurityMessage(c.r, body)
	case tokenEnvChange:
		err = c.applyEnvChange(body)
	case tokenEED, tokenError, tokenInfo:
		e, ok := parseMessage(token, body, c.charset)
		switch {
		case !ok:
			return c.r.errorf("malformed message token")
		case e.Number == NumberLoginFailed && (reply.failure == nil || reply.failure.Number != e.Number):
			e.Cause, reply.failure = reply.failure, e
		case e.Severity > maxInfoSeverity && reply.failure == nil:
			reply.failure = e
		case e.Severity > maxInfoSeverity && reply.failure.Number == NumberLoginFailed && reply.failure.Cause == nil:
			reply.failure.Cause = e
		}
	case tokenCapability, tokenDone:
	default:
		err = c.r.errorf("token 0x%02X in the reply to the login", token)
	}
	return err
}

// prepare sets up the session after login.
func (c *Conn) prepare(ctx context.Context, database string) error {
	if c.charset == nil {
		return errors.New("the server did not announce its character set: name it in the configuration")
	}
	if database != "" {
		if err := c.Exec(ctx, "use ["+database+"]"); err != nil {
			return fmt.Errorf("use database %q: %w", database, err)
		}
	}
	// By default the server cuts long values to 32 KB, and says nothing.
	if err := c.Exec(ctx, "set textsize 2147483647"); err != nil {
		return fmt.Errorf("set textsize: %w", err)
	}
	return nil
}
