package repagent

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/spool"
	"github.com/syphon-cdc/syphon/internal/wire/ltl"
)

const (
	// mostConnections bounds those that are open at once, logged in or not.
	mostConnections = 8
	// absence is how long the agent may be away before that counts as trouble.
	absence = 20 * time.Second
)

// link is our end of the agent's connections, of which one at a time is received from.
type link struct {
	*Station
	listener net.Listener
	// turn is held by the connection that writes to the spool.
	turn sync.Mutex

	mu sync.Mutex
	// current is the agent's connection, if it has one.
	current *session
	// lost is when the agent was last connected, and heard when it was last answered,
	// or zero while it is being.
	lost, heard time.Time
	// fault will recur, and so keeps the agent out until a table is tried again.
	fault error
	// news is the last thing known to have kept the agent away.
	news string
	// failing is the spool's last fault, until its end has moved from failedAt.
	failing  error
	failedAt spool.Position
	// spurned is set while the last connection has sent nothing after our answer.
	spurned bool
}

func (l *link) serve(ctx context.Context) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	context.AfterFunc(ctx, func() { _ = l.listener.Close() })
	places := make(chan struct{}, mostConnections)
	for {
		conn, err := l.listener.Accept()
		if err != nil {
			if !spooled.Pause(ctx, 100*time.Millisecond, nil) {
				return
			}
			l.ledger.Warn("a connection could not be accepted", "error", err)
			continue
		}
		if !l.admits(ctx, conn.RemoteAddr()) {
			_ = conn.Close()
			continue
		}
		select {
		case places <- struct{}{}:
			sessions.Go(contain.Func(ctx, func() {
				l.converse(ctx, conn)
				<-places
			}))
		default:
			_ = conn.Close()
		}
	}
}

func (l *link) admits(ctx context.Context, peer net.Addr) bool {
	addr := peer.(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
	networks := l.settings.RepAgent.Networks
	if slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(addr) }) {
		return true
	}
	if len(networks) == 0 {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		own, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", l.settings.Endpoint.Host) // with none, nobody is let in
		if slices.ContainsFunc(own, func(a netip.Addr) bool { return a.Unmap().WithZone("") == addr }) {
			return true
		}
	}
	l.ledger.Warn("a connection was refused, since it is not from the source; if it is, list its address under source.repagent.from", "from", addr)
	l.note(fmt.Sprintf("a connection from %s was refused, since source.repagent.from lacks that address", addr))
	return false
}

func (l *link) note(news string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.news = news
}

func (l *link) noteUnlessKnown(news string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.news = cmp.Or(l.news, news)
}

// session is one connection. It implements [ltl.Handler].
type session struct {
	*link
	ctx   context.Context
	close context.CancelFunc
	// receiver is nil until the session has its turn.
	receiver        *receiver
	answered, blind bool
}

func (l *link) converse(ctx context.Context, conn net.Conn) {
	s := &session{link: l}
	s.ctx, s.close = context.WithCancel(ctx)
	defer s.close()
	context.AfterFunc(s.ctx, func() { _ = conn.Close() })
	err := contain.Call(ctx, func() error { return ltl.Serve(conn, s) }) // the turn must be given up
	if errors.Is(err, ltl.ErrEncryptedLogin) {
		l.note("it wants to encrypt its password; run `syphon setup FILE`")
	}
	if s.receiver == nil {
		if err != nil && s.ctx.Err() == nil && l.stopped() == nil {
			l.ledger.Warn("a login to the agent's port failed", "from", conn.RemoteAddr(), "error", err)
		}
		return
	}
	s.receiver.abandon()
	l.mu.Lock()
	if l.current == s {
		l.current, l.lost = nil, time.Now()
	}
	switch {
	case errors.Is(err, ltl.ErrUnsupported):
		l.fault = fmt.Errorf("the log cannot be read on from %s: %w; nothing is lost while the source keeps its log; once the cause is removed, run `syphon resume FILE`", s.receiver.previous, err)
	case err != nil && s.ctx.Err() == nil:
		l.news = "its last connection ended: " + err.Error()
		l.ledger.Warn("the Replication Agent's connection has ended", "error", err)
	}
	l.mu.Unlock()
	l.turn.Unlock()
	l.ledger.Wake()
}

func digestOf(password string) string { return ase.Digest(64, password) }

func (s *session) Login(user, password string) error {
	if err := s.stopped(); err != nil {
		return errors.New("capture has stopped")
	}
	state, err := s.establish(s.ctx, "")
	if err != nil {
		return err
	}
	if user != s.user() || subtle.ConstantTimeCompare([]byte(digestOf(password)), []byte(state.secret)) != 1 {
		s.note(fmt.Sprintf("a login had the wrong password; to give the agent a new one, run `update %s set secret = null` on the source, and then `syphon setup FILE`", stateTable))
		return fmt.Errorf("%w: wrong user or password", ltl.ErrRefused)
	}
	s.mu.Lock()
	if s.current != nil {
		s.current.close()
	}
	s.current, s.heard = s, time.Now()
	s.mu.Unlock()
	s.turn.Lock()
	s.receiver = newReceiver(s.Station, state.epoch)
	return s.ctx.Err()
}

func (s *session) Connect(_, database string) error {
	if ours := s.settings.Endpoint.Database; !strings.EqualFold(database, string(s.encode(ours))) {
		s.note(fmt.Sprintf("it speaks for database %.40q, and not %s", database, ours))
		return fmt.Errorf("%w: this listener is for another database", ltl.ErrRefused)
	}
	s.log.Info("the Replication Agent has connected")
	return nil
}

// Truncation answers with zeros, which leave the source to start from its own point,
// if the agent has just spurned our answer: the source may have moved on without us.
func (s *session) Truncation() (ltl.OQID, error) {
	s.mu.Lock()
	blind := !s.answered && s.spurned
	if !s.answered {
		s.answered, s.spurned = true, true
	}
	s.heard = time.Now()
	s.mu.Unlock()
	if s.blind = s.blind || blind; s.blind && s.receiver.first == (ltl.OQID{}) {
		return ltl.OQID{}, nil
	}
	answer, err := s.receiver.acknowledge()
	return answer, s.spooled(err)
}

func (s *session) Distribute(message []byte) error {
	s.hear(time.Time{})
	defer func() { s.hear(time.Now()) }()
	if err := s.ledger.AwaitRoom(s.ctx); err != nil {
		return err
	}
	return s.spooled(s.receiver.receive(s.ctx, message))
}

// spooled remembers a fault of the disk, which a new connection would otherwise hide.
func (l *link) spooled(err error) error {
	if _, disk := errors.AsType[*fs.PathError](err); disk {
		last, _ := l.ledger.End()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.failing, l.failedAt = fmt.Errorf("the spool cannot be written, so the source's log grows: %w; make room, or choose another source.spool.dir", err), last.Place
	}
	return err
}

func (l *link) hear(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard, l.spurned, l.news = at, false, ""
}

func (l *link) hangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		l.current.close()
	}
}

// silence is how long a connected agent has sent nothing.
func (l *link) silence() (d time.Duration, connected bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.heard.IsZero() {
		d = time.Since(l.heard)
	}
	return d, l.current != nil
}

func (l *link) stopped() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fault
}

// retry lets the agent in again after a fault.
func (l *link) retry() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fault != nil {
		l.fault, l.lost = nil, time.Now()
	}
}

// trouble says why nothing is being received, if there is more to it than a pause.
func (l *link) trouble() error {
	last, _ := l.ledger.End()
	l.mu.Lock()
	if last.Place != l.failedAt {
		l.failing = nil
	}
	fault, away, news := cmp.Or(l.fault, change.Transient(l.failing)), l.current == nil && time.Since(l.lost) > absence, l.news
	l.mu.Unlock()
	if fault != nil || !away {
		return fault
	}
	if news == "" {
		news = l.interfacesAdvice()
	}
	return change.Transient(errors.New("the Replication Agent has not connected: " + news))
}
