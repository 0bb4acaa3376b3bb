// Package ase simulates SAP ASE: a small database in memory that runs a subset of Transact-SQL, with ASE's system
// tables, triggers, locks and errors, and serves it over TDS 5.0. It follows SAP's manuals and has never been compared
// with a real server; docs/simulator.md lists the known differences.
//
// A batch is parsed (package tsql), compiled statement by statement into closures (statement.go, query.go, join.go,
// expr.go), and run against heaps and indexes (package store) of encoded rows (package datum). One session at a time
// holds the engine (package sched).
// Writes also go to a log (package translog), which a Replication Agent (package repagent) reads beside the engine.
// With devices, they are also mirrored on pages and in a log of every change (package disk).
package ase

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/lenient"
	"github.com/syphon-cdc/syphon/internal/sim/sched"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

const serverName = "SYPHONSIM"

// Options say what kind of server to be. The zero value works.
type Options struct {
	Charset                  string // default utf8
	Version                  string // "16.0" (default) or "15.7"
	PageSize                 int    // 2048 (default), 4096, 8192 or 16384
	CaseInsensitive          bool   // a nocase sort order, which also holds for names
	RequireEncryptedPassword bool
	TLS                      *tls.Config // nil for none
	Deviation                Deviation   // empty for none

	// LogPages is the size of each database's log, at which writers are suspended. 0 is no limit.
	LogPages int
	// Interfaces is the file in which a Replication Agent looks up its server, each time that it connects.
	Interfaces string
	// AgentSecond is how long a second of an agent's timers lasts; by default, a second.
	AgentSecond time.Duration
	// AgentResendsOpen makes an agent that reconnects send everything from the oldest transaction that was open at the
	// position which it is given. By default it sends only what follows that position.
	AgentResendsOpen bool
	AgentBigEndian   bool
	LTLVersion       int // 740, 750 or 760; by default 760, or 740 for version 15.7
	// KeyUpdatesInPlace logs an update of a unique key in several rows as updates, and not as deletes and then inserts.
	KeyUpdatesInPlace bool
	// OmitLongColumns leaves do_not_replicate columns out of LTL rows. By default they have a status and no value.
	OmitLongColumns bool

	// Devices is a folder for the device files of demo and of databases created later. It gives them pages, and a log
	// that dbcc log lists and only a dump or a checkpoint truncates. The options below it need it.
	Devices           string
	BigEndian         bool // in rows and pages, and in numbers converted to binary
	MixedLog          bool // the log shares the data's devices
	RawDevice         bool // one data device is a partition, and has no file
	EncryptedDatabase bool
	TornWrites        bool // some pages reach their file in two halves

	// ErrorLog is told why an agent lost its connection or stopped. It may be nil.
	ErrorLog *log.Logger
}

const minLogPages = 8

// Server is a simulated server. Its methods are safe for concurrent use.
type Server struct {
	opts    Options
	charset lenient.Charset
	env     datum.Env
	logFull atomic.Bool
	// leastGrab is the fewest identity values that a session takes at a time, whatever is configured.
	leastGrab int

	engine       *sched.Engine
	version      uint64 // of all definitions and rights
	databases    []*database
	logins       []*login
	config       []configOption
	sessions     map[uint16]*session
	logged       int // sessions so far
	lastObjectID int
	lastLoginID  int
	timestamp    uint64

	mu      sync.Mutex
	closed  bool
	closers map[io.Closer]bool // listeners, connections and agents
	serving sync.WaitGroup

	faultsMu sync.Mutex
	faults   []error
}

// New returns a server with the databases master, tempdb and demo, and the login sa, whose password is sybase and whose
// default database is demo.
func New(opts Options) (*Server, error) {
	opts.Version, opts.PageSize = cmp.Or(opts.Version, "16.0"), cmp.Or(opts.PageSize, 2048)
	opts.AgentSecond, opts.LTLVersion = cmp.Or(opts.AgentSecond, time.Second), cmp.Or(opts.LTLVersion, 740+bit(opts.Version == "16.0", 20))
	cs, err := charset.Lookup(cmp.Or(opts.Charset, "utf8"))
	switch {
	case err != nil:
		return nil, err
	case opts.Version != "16.0" && opts.Version != "15.7":
		return nil, fmt.Errorf("cannot simulate version %q: use 16.0 or 15.7", opts.Version)
	case maxKeySize[opts.PageSize] == 0:
		return nil, fmt.Errorf("cannot simulate page size %d: use 2048, 4096, 8192 or 16384", opts.PageSize)
	case !slices.Contains([]int{740, 750, 760}, opts.LTLVersion):
		return nil, fmt.Errorf("cannot simulate LTL version %d: use 740, 750 or 760", opts.LTLVersion)
	case opts.LogPages != 0 && opts.LogPages < minLogPages:
		return nil, fmt.Errorf("cannot simulate a log of %d pages: use at least %d, or 0 for no limit", opts.LogPages, minLogPages)
	case opts.Devices == "" && (opts.BigEndian || opts.MixedLog || opts.RawDevice || opts.EncryptedDatabase || opts.TornWrites):
		return nil, errors.New("the options that shape storage need a folder for the devices: add --devices DIR")
	case opts.EncryptedDatabase && opts.Version != "16.0":
		return nil, errors.New("only version 16.0 can encrypt a database")
	case opts.AgentSecond < 0:
		return nil, fmt.Errorf("an agent's second cannot last %s", opts.AgentSecond)
	case opts.Deviation != "" && opts.Deviation.Effect() == "":
		return nil, fmt.Errorf("there is no deviation %q: `syphon-sim deviations` lists them", opts.Deviation)
	}
	if opts.Devices != "" {
		if opts.Devices, err = filepath.Abs(opts.Devices); err == nil {
			err = os.MkdirAll(opts.Devices, 0o700)
		}
		if err != nil {
			return nil, fmt.Errorf("make the folder for the devices: %w", err)
		}
	}
	srv := &Server{
		opts: opts, charset: lenient.Charset{Charset: cs}, engine: sched.NewEngine(), config: slices.Clone(defaultConfig),
		sessions: map[uint16]*session{}, closers: map[io.Closer]bool{}, lastObjectID: 16_000_000, lastLoginID: 2,
	}
	srv.leastGrab = bit(srv.deviates(IdentityInBlocks), 10)
	srv.env = datum.Env{Charset: srv.charset, NoCase: opts.CaseInsensitive, BigEndian: opts.BigEndian, DateFormat: "mdy", NumericTruncation: true}
	srv.logins = []*login{{id: 1, name: "sa", password: "sybase", database: "demo", roles: []string{"sa_role", "sso_role", "oper_role", "replication_role"}}}
	master, tempdb := srv.addDatabase(1, "master"), srv.addDatabase(2, "tempdb")
	for _, db := range []*database{master, tempdb} {
		db.users = append(db.users, &user{id: 2, name: "guest", suid: -1})
	}
	tempdb.grants = grants{{0, actions["create table"]}}
	tempdb.options["select into/bulkcopy/pllsort"] = true
	if srv.addDatabase(4, "demo").disk, err = srv.openDevices(4, "demo"); err != nil {
		return nil, fmt.Errorf("create the devices: %w", err)
	}
	if opts.Devices != "" {
		srv.logins[0].roles = append(srv.logins[0].roles, "sybase_ts_role")
	}
	return srv, nil
}

func (srv *Server) is16() bool { return srv.opts.Version == "16.0" }

var errClosed = errors.New("the simulator is closed")

// track has Close close c and wait for untrack. It closes c itself, and reports false, if that has happened already.
func (srv *Server) track(c io.Closer) bool {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	if srv.closed {
		_ = c.Close()
		return false
	}
	srv.closers[c] = true
	srv.serving.Add(1)
	return true
}

func (srv *Server) untrack(c io.Closer) (closed bool) {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	delete(srv.closers, c)
	srv.serving.Done()
	return srv.closed
}

// Serve accepts clients until Close, and then returns nil.
func (srv *Server) Serve(l net.Listener) error {
	if !srv.track(l) {
		return nil
	}
	for {
		nc, err := l.Accept()
		if err != nil {
			if srv.untrack(l) {
				return nil
			}
			return fmt.Errorf("accept a client: %w", err)
		}
		if srv.track(nc) {
			go func() {
				defer srv.untrack(nc)
				srv.converse(nc)
			}()
		}
	}
}

// Close ends the listeners, the agents and all sessions, and waits for them.
func (srv *Server) Close() error {
	srv.mu.Lock()
	srv.closed = true
	for c := range srv.closers {
		_ = c.Close() // it may have been closed from the other side
	}
	srv.mu.Unlock()
	srv.Disconnect()
	srv.serving.Wait()
	return nil
}

// Disconnect drops every client's connection, and returns once their transactions are rolled back.
func (srv *Server) Disconnect() {
	srv.enter()
	clients := slices.DeleteFunc(srv.sortedSessions(), func(s *session) bool { return s.local })
	srv.leave()
	for _, s := range clients {
		s.kill()
	}
	for _, s := range clients {
		<-s.ended
	}
}

// SetLogFull makes writes outside tempdb fail with error 1105, as in a database whose log is full and that has the
// option "abort tran on log full".
func (srv *Server) SetLogFull(full bool) { srv.logFull.Store(full) }

// script is the output and the io.Closer of Run.
type script struct {
	s     *session
	first *Error
}

func (*script) columns([]*column)    {}
func (*script) row([]datum.Value)    {}
func (*script) done(outcome)         {}
func (*script) returned(int)         {}
func (*script) database(_, _ string) {}

func (r *script) message(err *Error) {
	if r.first == nil && err.Severity > 10 {
		r.first = err
	}
}

func (r *script) Close() error {
	r.s.kill()
	return nil
}

// Run runs a script in a session of its own, as sa in demo. The script is UTF-8, in batches that end with "go". Run
// stops after the first batch with an error, and returns that as an *Error. An open transaction is rolled back.
func (srv *Server) Run(ctx context.Context, text string) error { return srv.run(ctx, text, false) }

func (srv *Server) run(ctx context.Context, text string, bulk bool) error {
	srv.enter()
	s := srv.newSession(srv.logins[0], srv.database("demo"))
	out := &script{s: s}
	s.out, s.local, s.bulk = out, true, bulk
	failure := s.open()
	srv.leave()
	if failure != nil {
		return failure
	}
	defer s.close()
	if !srv.track(out) {
		return errClosed
	}
	defer srv.untrack(out)
	defer context.AfterFunc(ctx, s.kill)()
	for i, batch := range tsql.Batches(text) {
		encoded, ok := srv.charset.FromUTF8(batch)
		if !ok {
			return fmt.Errorf("batch %d is not UTF-8, or has a character that %s lacks: write it as U&'\\xxxx' or 0x", i+1, srv.charset.Name())
		}
		if ctx.Err() == nil {
			s.batch(encoded)
		}
		switch {
		case out.first != nil:
			out.first.Message = srv.charset.ToUTF8(out.first.Message)
			return fmt.Errorf("batch %d: %w", i+1, out.first)
		case ctx.Err() != nil:
			return ctx.Err()
		case s.Killed():
			return errors.New("the session was killed")
		case s.quit:
			return errors.New("the script called syb_quit()")
		}
	}
	return nil
}
