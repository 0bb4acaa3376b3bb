// Package ase reads SAP ASE: its catalog and its tables. The ways of capturing
// changes are packages below it, and share its connections and its decoder, so
// that a value reads the same whichever way it comes.
package ase

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/jackc/puddle/v2"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

// Source is one ASE database. It implements [pipeline.Source].
type Source struct {
	settings *config.Source
	dial     tds.Config
	pool     *puddle.Pool[*tds.Conn]

	mu     sync.Mutex
	server *Server // nil until asked for
}

var _ pipeline.Source = (*Source)(nil)

// New returns a source that connects when it is first used.
func New(settings *config.Source) (*Source, error) {
	e := settings.Endpoint
	s := &Source{settings: settings, dial: tds.Config{
		Addr: e.Addr(), User: e.User, Password: e.Password.Reveal(), Database: e.Database, AppName: "syphon",
		Charset: settings.Charset, PacketSize: settings.PacketSize,
		ConnectTimeout: settings.ConnectTimeout, ReadTimeout: settings.ReadTimeout,
	}}
	switch settings.PasswordEncryption {
	case "require":
		s.dial.Encryption = tds.EncryptionRequire
	case "off":
		s.dial.Encryption = tds.EncryptionOff
	}
	var err error
	if s.dial.TLS, err = settings.TLS.Load(); err != nil {
		return nil, config.Errorf(0, "source.tls: %v", err)
	}
	s.pool, err = puddle.NewPool(&puddle.Config[*tds.Conn]{
		Constructor: s.connect,
		Destructor:  func(c *tds.Conn) { _ = c.Close() },
		MaxSize:     int32(settings.Connections),
	})
	return s, err
}

// Close waits for the connections in use, and closes them all.
func (s *Source) Close() { s.pool.Close() }

// Settings returns what the source was made with.
func (s *Source) Settings() *config.Source { return s.settings }

// connect sets every option that our SQL relies on, since a login script may
// have changed any of them.
func (s *Source) connect(ctx context.Context) (*tds.Conn, error) {
	conn, err := tds.Connect(ctx, s.dial)
	if err != nil {
		return nil, s.loginError(err)
	}
	err = conn.Exec(ctx, fmt.Sprintf(`set chained off
set transaction isolation level 1
set quoted_identifier off
set ansinull off
set rowcount 0
set nocount on
set lock wait %d`, s.LockWaitSeconds()))
	if err != nil {
		_ = conn.Close()
		return nil, s.classify(err)
	}
	return conn, nil
}

// LockWaitSeconds is the longest that a statement of ours waits for a lock.
func (s *Source) LockWaitSeconds() int { return int(s.settings.LockWait / time.Second) }

// staleAfter is the idle time after which a pooled connection is tested.
const staleAfter = 5 * time.Second

func (s *Source) acquire(ctx context.Context) (*puddle.Resource[*tds.Conn], error) {
	for {
		r, err := s.pool.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		if r.IdleDuration() < staleAfter || r.Value().Exec(ctx, "select 1") == nil {
			return r, nil
		}
		r.Destroy()
	}
}

// Query is a batch whose reply is being read. It holds a connection until Close.
type Query struct {
	*tds.Results
	source   *Source
	resource *puddle.Resource[*tds.Conn]
	err      error
	// once is set when the batch may be cut short within a transaction.
	once bool
}

// Query starts a batch. The batch must leave the session's options as it
// found them, and no transaction open, unless it fails or is closed early.
func (s *Source) Query(ctx context.Context, sql string) (*Query, error) {
	r, err := s.acquire(ctx)
	if err != nil {
		return nil, err
	}
	q := &Query{source: s, resource: r}
	if q.Results, err = r.Value().Query(ctx, sql); err != nil {
		return nil, q.release(err)
	}
	return q, nil
}

// Close cancels what is left of the batch, and returns its error, if any, with
// passing faults marked. It may be called again.
func (q *Query) Close() error {
	if q.resource == nil {
		return q.err
	}
	return q.release(q.Results.Close())
}

// Finish is Close, but lets the batch run to its end.
func (q *Query) Finish() error {
	if q.resource == nil {
		return q.err
	}
	return q.release(q.Drain())
}

// abandon is deferred, so that a panic among the rows leaves no session holding locks.
func (q *Query) abandon() {
	if q.resource != nil {
		q.resource.Destroy()
		q.resource = nil
	}
}

// release does not reuse a connection after an error, which may have cut a
// batch short between a `set` and its undoing, or inside a transaction.
func (q *Query) release(err error) error {
	broken := q.resource.Value().Broken()
	if err != nil || broken || q.once {
		q.resource.Destroy()
	} else {
		q.resource.Release()
	}
	q.resource, q.err = nil, q.source.classify(err)
	if broken && errors.Is(q.err, errConnectionLost) {
		q.source.pool.Reset() // the others are most likely gone too
	}
	return q.err
}

// Exec implements [pipeline.Source].
func (s *Source) Exec(ctx context.Context, sql string) error {
	q, err := s.Query(ctx, sql)
	if err != nil {
		return err
	}
	return q.Finish()
}

var batchEnd = regexp.MustCompile(`(?im)^[ \t]*go[ \t]*$`)

// RunScript implements [pipeline.Source]. Lines of `go` divide the batches.
func (s *Source) RunScript(ctx context.Context, script string) error {
	r, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer r.Destroy()
	const ended = "if @@trancount > 0 raiserror 20001 'the script left a transaction open, which is rolled back'"
	for _, batch := range append(batchEnd.Split(script, -1), ended) {
		if strings.TrimSpace(batch) == "" {
			continue
		}
		if err := r.Value().Exec(ctx, batch); err != nil {
			return s.classify(err)
		}
	}
	return nil
}
