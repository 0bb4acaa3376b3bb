package ase

import (
	"fmt"
	"slices"
	"sync"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
	"github.com/syphon-cdc/syphon/internal/sim/sched"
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

// output receives what a batch produces. It never blocks while the engine is held: see sched.Task.Offstage.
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

// session is one connection's state.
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
	tracesToClient      bool
	bulk                bool    // its inserts are logged as fast bcp's
	filling             *object // by select into
	transaction

	sched.Task
	killOnce sync.Once
}

func (srv *Server) enter() { srv.engine.Enter() }
func (srv *Server) leave() { srv.engine.Leave() }

// kill may be called from any goroutine.
func (s *session) kill() {
	s.Kill()
	s.killOnce.Do(s.hangUp)
}

const (
	firstSPID = 11
	lastSPID  = 32767
)

func (srv *Server) newSession(l *login, db *database) *session {
	s := &session{srv: srv, login: l, db: db, hangUp: func() {}, ended: make(chan struct{})}
	s.Init(srv.engine, errAborted, s.deadlocked)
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
	s.ID, srv.sessions[s.spid] = int(s.spid), s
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
	s.Unpin(0)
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
	s.running = true
	s.Refill()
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
