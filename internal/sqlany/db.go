// Package sqlany connects to SAP SQL Anywhere through SAP's client. It holds what
// the source, its capture and the target share: sessions, errors, the catalog,
// and one reading of every value.
package sqlany

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/puddle/v2"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/wire/dbcapi"
)

const (
	// staleAfter is the idle time after which a pooled connection is tested.
	staleAfter            = 5 * time.Second
	defaultConnectTimeout = 15 * time.Second
)

// DB is one database. Its methods may be called concurrently.
type DB struct {
	settings Settings
	pool     *puddle.Pool[*session]
	// reached is set once a login has succeeded.
	reached atomic.Bool

	mu       sync.Mutex
	database *Database // nil until asked for
}

// Open touches nothing: the client is loaded for the first connection.
func Open(settings Settings) *DB {
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, defaultConnectTimeout)
	settings.authority = &authorityFile{}
	db := &DB{settings: settings}
	db.pool, _ = puddle.NewPool(&puddle.Config[*session]{ // fails only for a size below 1
		Constructor: db.connect,
		Destructor:  func(s *session) { s.Close() },
		MaxSize:     int32(max(settings.Connections, 1)),
	})
	return db
}

// Close waits for the connections in use, and closes them all.
func (db *DB) Close() {
	db.pool.Close()
	db.settings.authority.remove()
}

// ConnectionString is for SAP's programs. It has no double quote and no line break,
// and is empty if the settings are such that Acquire fails.
func (db *DB) ConnectionString() config.Secret {
	parameters, _ := db.settings.parameters()
	return parameters
}

func (db *DB) connect(ctx context.Context) (*session, error) {
	parameters, err := db.settings.parameters()
	if err != nil {
		return nil, err
	}
	client, err := db.Client()
	if err != nil {
		return nil, err
	}
	library, err := client.load()
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeoutCause(ctx, db.settings.ConnectTimeout, dbcapi.ErrTimeout)
	defer cancel()
	conn, err := library.Connect(limited, parameters.Reveal()+";CON="+cmp.Or(db.settings.Name, "syphon")+";CharSet=utf-8")
	if err != nil {
		return nil, db.loginError(err)
	}
	db.reached.Store(true)
	s := &session{Conn: conn}
	s.Timeout = db.settings.ConnectTimeout
	if err := s.setUp(ctx, db.settings.Options, db.usualMode()); err != nil {
		s.Close()
		return nil, db.classify(err)
	}
	return s, nil
}

func (db *DB) usualMode() Mode { return Mode{Isolation: ReadCommitted, LockWait: db.settings.LockWait} }

// Acquire returns a connection that reads committed rows and waits for a lock as
// long as the settings say. It must be released or discarded.
func (db *DB) Acquire(ctx context.Context) (*Conn, error) { return db.AcquireIn(ctx, db.usualMode()) }

// AcquireIn is Acquire for another mode.
func (db *DB) AcquireIn(ctx context.Context, mode Mode) (*Conn, error) {
	for {
		r, err := db.pool.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		s := r.Value()
		if s.Timeout = db.settings.ConnectTimeout; r.IdleDuration() >= staleAfter && s.ping(ctx) != nil {
			r.Destroy()
			continue
		}
		s.Timeout = db.settings.ReadTimeout
		c := &Conn{db: db, resource: r, session: s}
		if err := c.SetMode(ctx, mode); err != nil {
			c.Discard()
			return nil, err
		}
		return c, nil
	}
}

// With runs a function on a connection, and then releases it.
func (db *DB) With(ctx context.Context, use func(*Conn) error) error {
	c, err := db.Acquire(ctx)
	if err != nil {
		return err
	}
	defer c.Release()
	return use(c)
}
