package ase

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// outcome describes the end of a statement.
type outcome struct {
	count         int
	counted       bool
	failed        bool
	nested        bool // in a procedure or trigger
	inTransaction bool
}

// output receives what a batch produces. It never blocks while the engine is held: see session.offstage.
type output interface {
	columns([]*column)
	row([]datum.Value)
	done(outcome)
	message(*Error)
	returned(status int)
	database(from, to string)
}

// settings are what the set command changes. A trigger's or procedure's changes end with it.
type settings struct {
	textSize, rowLimit int
	lockWait           int // seconds, or -1 for ever
	isolation          int
	noCount, chained   bool
	quotedIdentifier   bool
	ansiNull           bool
	formatOnly         bool
	triggersOff        bool
	selfRecursion      bool
	identityInsert     *object
	env                datum.Env
}

const defaultTextSize = 32768

// session is one connection's state. Only the session that holds the engine runs; it hands the engine on every few
// rows, and whenever it waits for a lock, a timer or the network.
type session struct {
	srv           *Server
	spid          uint16
	login         *login
	db            *database
	host, program string
	clientCharset string // as named at login
	out           output
	hangUp        func()
	local         bool // it has no connection
	ended         chan struct{}
	settings

	rowCount, lastError int
	identity            datum.Value
	nesting             int
	triggers            []*object // those running, outermost first
	temporary           []*object
	grabbed             map[*object]*identityBlock
	frames              map[*tsql.CreateModule][]*frame // compiled and idle
	cache               batchCache
	running             bool
	quit                bool // the connection ends with this batch
	statements          int  // so far
	suspended           bool // for a full log
	author              *translog.Author
	transaction

	credit    int
	blockedBy []*session
	wake      chan struct{}
	cancelled atomic.Bool // the current batch is to stop
	killed    atomic.Bool
	killOnce  sync.Once
}

func (srv *Server) enter() { srv.engine <- struct{}{} }
func (srv *Server) leave() { <-srv.engine }

// slice is the work, in rows, that a session does before the others get their turn.
const slice = 128

// spend accounts for work. Other sessions may run before it returns.
func (s *session) spend(rows int) {
	if s.credit -= rows; s.credit < 0 {
		s.yield()
	}
}

func (s *session) yield() {
	s.credit = slice
	s.srv.leave()
	s.srv.enter()
	s.checkCancelled()
}

func (s *session) checkCancelled() {
	if s.cancelled.Load() || s.killed.Load() {
		panic(errAborted)
	}
}

// offstage runs something slow without holding the engine.
func (s *session) offstage(f func()) {
	s.srv.leave()
	defer s.srv.enter()
	f()
}

// sleep waits for a signal or the deadline, if there is one. It reports false once the deadline has passed.
func (s *session) sleep(deadline time.Time) bool {
	var timeout <-chan time.Time
	if !deadline.IsZero() {
		if time.Until(deadline) <= 0 {
			return false
		}
		timeout = time.After(time.Until(deadline))
	}
	s.checkCancelled()
	s.offstage(func() {
		select {
		case <-s.wake:
		case <-timeout:
		}
	})
	s.checkCancelled()
	return true
}

func (s *session) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// cancel stops the running batch. It and kill may be called from any goroutine.
func (s *session) cancel() {
	s.cancelled.Store(true)
	s.signal()
}

func (s *session) kill() {
	s.killed.Store(true)
	s.signal()
	s.killOnce.Do(s.hangUp)
}

const (
	firstSPID = 11
	lastSPID  = 32767
)

func (srv *Server) newSession(l *login, db *database) *session {
	s := &session{srv: srv, login: l, db: db, hangUp: func() {}, wake: make(chan struct{}, 1), ended: make(chan struct{})}
	s.settings = settings{textSize: defaultTextSize, lockWait: -1, isolation: 1, env: srv.env}
	s.tranState = tranCommitted
	s.grabbed, s.frames = map[*object]*identityBlock{}, map[*tsql.CreateModule][]*frame{}
	return s
}

// open gives a session its process id. The caller holds the engine.
func (s *session) open() *Error {
	srv := s.srv
	if len(srv.sessions) > lastSPID-firstSPID {
		return leveled(17, 1601, "There are not enough 'user connections' available to start a new process.")
	}
	for s.spid == 0 || srv.sessions[s.spid] != nil {
		s.spid = srv.nextSPID()
	}
	srv.sessions[s.spid] = s
	return nil
}

func (srv *Server) nextSPID() uint16 {
	srv.logged++
	return uint16(firstSPID + srv.logged%(lastSPID-firstSPID+1))
}

func (s *session) close() {
	s.srv.enter()
	defer s.srv.leave()
	s.rollback()
	s.unpin(0)
	s.dropTemporary(nil)
	delete(s.srv.sessions, s.spid)
	close(s.ended)
}

func (s *session) dropTemporary(keep []*object) {
	for _, o := range s.temporary {
		if !slices.Contains(keep, o) {
			s.unregister(o)
		}
	}
}

func (s *session) parse(text string) ([]tsql.Stmt, error) {
	return tsql.Parse(text, tsql.Options{QuotedIdentifier: s.quotedIdentifier, ToUTF8: s.env.ToUTF8})
}

// batch runs text, which is in the server's character set.
func (s *session) batch(text string) {
	f, kept := s.cache.frame(s, text)
	var stmts []tsql.Stmt
	var err error
	if !kept {
		stmts, err = s.parse(text)
	}
	s.srv.enter()
	defer s.srv.leave()
	s.running, s.credit = true, slice
	defer func() { s.running = false }()
	switch {
	case err != nil:
		s.report(syntaxError(err))
	case kept:
		f.clearVariables()
		f.run()
	default:
		f.start(stmts)
	}
}

func (s *session) report(err *Error) {
	s.lastError, s.rowCount = err.Number, 0
	s.out.message(err)
	s.out.done(outcome{failed: true, nested: s.nesting > 0, inTransaction: s.tranCount > 0})
}

// print sends a message that is not an error.
func (s *session) print(format string, args ...any) {
	s.out.message(&Error{Message: fmt.Sprintf(format, args...), Line: 1})
}
