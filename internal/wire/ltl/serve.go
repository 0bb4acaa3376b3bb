package ltl

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	// MaxMessage is the size of the largest message that [Serve] reads.
	MaxMessage = 16 << 20

	// MaintenanceUser is the user whose changes the agent is told to leave out,
	// so nobody may log in by that name.
	MaintenanceUser = "syphon_no_such_login"

	loginTimeout = 10 * time.Second
)

// Handler decides what a link answers. Its methods are called one at a time, and
// in this order: Login, Connect, then the others. Any error ends the link.
type Handler interface {
	// Login gets at most 30 bytes of each. An error that matches [ErrRefused] is
	// answered with a refusal, and any other with silence.
	Login(user, password string) error
	// Connect does likewise. The text of its refusal goes to ASE's error log.
	Connect(server, database string) error
	// Truncation returns the position up to which ASE may give up its log, or
	// zero to start from the database's own truncation point.
	Truncation() (OQID, error)
	// Distribute gets a message for a [Parser], which is valid until it returns.
	// The agent waits for as long as it blocks.
	Distribute(message []byte) error
}

// Serve answers one agent, and closes conn. It returns nil after a logout, or
// if the agent hangs up between messages. Errors of the handler are returned as
// they are. To stop it, close conn.
func Serve(conn net.Conn, h Handler) error {
	defer func() { _ = conn.Close() }()
	l := link{conn: conn, handler: h, messages: messageReader{in: bufio.NewReaderSize(conn, 64<<10)}}
	if err := conn.SetDeadline(time.Now().Add(loginTimeout)); err != nil {
		return fmt.Errorf("limit the time for a login: %w", err)
	}
	for !l.ended {
		if err := l.exchange(); err != nil {
			return err
		}
	}
	return nil
}

type link struct {
	conn     net.Conn
	handler  Handler
	messages messageReader
	reply    reply
	packet   []byte

	loggedIn, connected, ended bool
	source                     source
}

// exchange reads one message, and then either writes one reply or fails. Nothing
// else writes: a reply out of step has crashed an ASE.
func (l *link) exchange() error {
	limit, answer := maxLogin, l.answerLogin
	if l.loggedIn {
		limit, answer = MaxMessage, l.answerRequest
	}
	packetType, message, err := l.messages.next(limit)
	switch {
	case errors.Is(err, io.EOF):
		l.ended = true
		return nil
	case errors.Is(err, ErrTooLarge) && !l.loggedIn:
		return errNotLogin
	case err != nil:
		return err
	}
	l.reply.tokens = l.reply.tokens[:0]
	if err = answer(packetType, message); err != nil && len(l.reply.tokens) == 0 {
		return err
	}
	l.packet = appendPacket(l.packet[:0], l.reply.tokens)
	if _, failed := l.conn.Write(l.packet); failed != nil && err == nil && !l.ended {
		return fmt.Errorf("answer the agent: %w", failed)
	}
	return err
}

func (l *link) answerLogin(packetType byte, message []byte) error {
	login, ok := parseLogin(message)
	if !ok || packetType != packetLogin {
		return errNotLogin
	}
	// An agent may be silent for ever. If this fails, so will the reply.
	_ = l.conn.SetDeadline(time.Time{})
	l.reply.order = login.order
	if login.encrypted {
		l.reply.refuseLogin("Login failed: " + ErrEncryptedLogin.Error())
		return ErrEncryptedLogin
	}
	err := l.handler.Login(login.user, login.password)
	switch {
	case err == nil:
		l.loggedIn = true
		l.reply.acceptLogin(login)
	case errors.Is(err, ErrRefused):
		l.reply.refuseLogin("Login failed")
	}
	return err
}

func (l *link) answerRequest(packetType byte, message []byte) error {
	r, err := parseRequest(packetType, message, l.reply.order)
	switch {
	case err != nil:
		return err
	case r.verb == verbAttention:
		l.reply.done(doneAttention)
	case r.verb == verbLogout:
		l.ended = true
		l.reply.done(doneFinal)
	case r.verb == verbConnect && !l.connected:
		return l.connect(r)
	case r.verb == verbConnect || !l.connected:
		return unsupportedError(fmt.Sprintf("the agent sent %q out of order", r.verb))
	case r.verb == verbDistribute:
		if err := l.handler.Distribute(r.text); err != nil {
			return err
		}
		l.reply.done(doneFinal)
	case r.source != l.source:
		return unsupportedError(fmt.Sprintf("the agent sent %q for another database than it connected for", r.verb))
	case r.verb == verbMaintenanceUser:
		l.reply.maintenanceUser()
	default:
		position, err := l.handler.Truncation()
		if err != nil {
			return err
		}
		l.reply.truncation(position)
	}
	return nil
}

func (l *link) connect(r request) error {
	if err := r.checkTerms(); err != nil {
		l.reply.refuseSource(err.Error())
		return err
	}
	err := l.handler.Connect(r.source.server, r.source.database)
	switch {
	case err == nil:
		l.connected, l.source = true, r.source
		l.reply.acceptSource(min(r.version, maxVersion))
	case errors.Is(err, ErrRefused):
		l.reply.refuseSource(err.Error())
	}
	return err
}
