// Package repagent simulates ASE's Replication Agent: a thread that connects to a Replication Server and sends it a
// database's log in Log Transfer Language (LTL), over TDS 5.0. It shares no code with the programs that listen to it,
// and forgives them nothing.
package repagent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
)

// Config is what an agent reads once, when it starts.
type Config struct {
	Interfaces             string // the file in which Server is looked up
	Server, User, Password string
	EncryptPassword        bool
	DataServer, Database   string // the names that it gives for its source
	Charset                string
	SPID                   int
	BigEndian              bool
	Version                int // of LTL

	PacketSize                int
	BatchBytes                int // 0 sends each command by itself
	ScanBatch                 int // commands between requests for the truncation point
	ScanTimeout, RetryTimeout time.Duration
	SendMaintenance           bool // the maintenance user's transactions too

	// ResendOpen starts each connection at the oldest transaction that the answer names, and not after the answer.
	ResendOpen bool
	// OmitLong leaves columns that are never replicated out of rows.
	OmitLong bool

	// Ways to be wrong on purpose.
	ShortFloats, LittleEndianUnicode, ResendLate       bool
	ShortNames, OmitNulls, OneTransactionID, KeepPoint bool
	// Distortion gives what is done to a column's values, or nil.
	Distortion func(*translog.Column) func(*datum.Value)

	// Report is told of each failure, before the agent retries or stops.
	Report func(*Failure)
}

// The numbers of an agent's failures.
const (
	ErrProtocol        = 9210 // the peer broke the protocol, which has crashed a real server
	ErrConnection      = 9214 // the only one that is retried
	ErrTruncationPoint = 9215
	ErrRefused         = 9261
)

// Failure is why a connection ended.
type Failure struct {
	Number int
	Reason string
}

func (f *Failure) Error() string { return fmt.Sprintf("error %d: %s", f.Number, f.Reason) }

func failure(number int, format string, args ...any) error {
	return &Failure{number, fmt.Sprintf(format, args...)}
}

// State is what an agent is doing.
type State uint8

// The states.
const (
	Stopped State = iota
	Active
	AtEndOfLog
	AwaitingRetry
)

// Status is what sp_help_rep_agent shows.
type Status struct {
	State              State
	Start, Current     translog.Position // of this connection's scan
	Retries, LastError int
}

// Agent is one life of the thread, from its start to its stop. Its methods are safe for concurrent use.
type Agent struct {
	cfg Config
	log *translog.Log
	// stopping ends when the agent is to finish its batch and go, and killed when it is to go at once.
	stopping, killed context.Context
	stop, kill       context.CancelFunc
	done             chan struct{}

	mu     sync.Mutex
	status Status
}

// New returns an agent that counts as running until Run returns.
func New(log *translog.Log, cfg Config) *Agent {
	a := &Agent{cfg: cfg, log: log, done: make(chan struct{}), status: Status{State: Active}}
	a.killed, a.kill = context.WithCancel(context.Background())
	a.stopping, a.stop = context.WithCancel(a.killed)
	return a
}

// Stop asks the agent to log out once its batch is answered.
func (a *Agent) Stop() { a.stop() }

// Close drops the agent's connection, and returns when it has stopped.
func (a *Agent) Close() error {
	a.kill()
	<-a.done
	return nil
}

// Status returns the agent's present state, or its last.
func (a *Agent) Status() Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.status
}

func (a *Agent) update(change func(*Status)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.status)
}

// Run sends the log until the agent is stopped, or meets a failure that is not retried.
func (a *Agent) Run() {
	defer close(a.done)
	defer a.kill()
	defer a.update(func(s *Status) { s.State = Stopped })
	for {
		err := a.converse()
		f, ok := errors.AsType[*Failure](err)
		if !ok {
			if a.stopping.Err() != nil {
				return
			}
			f = &Failure{ErrConnection, err.Error()}
		}
		a.cfg.Report(f)
		a.update(func(s *Status) { s.LastError = f.Number })
		if f.Number != ErrConnection {
			return
		}
		a.update(func(s *Status) { s.State, s.Retries = AwaitingRetry, s.Retries+1 })
		select {
		case <-a.stopping.Done():
			return
		case <-time.After(a.cfg.RetryTimeout):
		}
		a.update(func(s *Status) { s.State = Active })
	}
}

// converse is one connection. It returns nil only after Stop.
func (a *Agent) converse() error {
	if !a.log.Held() {
		return failure(ErrTruncationPoint, "the database has no valid secondary truncation point")
	}
	l, err := dial(a.stopping, &a.cfg)
	if err != nil {
		return err
	}
	defer l.close()
	defer context.AfterFunc(a.killed, l.close)()
	greeted := context.AfterFunc(a.stopping, l.close)
	s, err := a.greet(l)
	if greeted(); err != nil {
		return err
	}
	return s.run()
}

func (a *Agent) greet(l *link) (*stream, error) {
	if err := l.login(); err != nil {
		return nil, err
	}
	if err := l.connectSource(); err != nil {
		return nil, err
	}
	maintenance, err := l.maintenanceUser()
	if err != nil {
		return nil, err
	}
	s := &stream{Agent: a, link: l, encoder: newEncoder(&a.cfg, a.log.Point().Generation)}
	if !a.cfg.SendMaintenance {
		s.ignored = maintenance
	}
	return s, s.resume()
}
