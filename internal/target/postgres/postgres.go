// Package postgres is the PostgreSQL target.
//
// A copy goes in by binary COPY and gets its key afterwards. Changes are
// reduced to their net effect and sent as binary arrays to a few prepared
// statements for each table. The pipeline's state lives in the schema syphon,
// and is committed with the rows.
//
// PostgreSQL 13 is the oldest version accepted. A key with a nullable column
// needs 15.
package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

const (
	oldestVersion         = 13_0000
	nullableKeyVersion    = 15_0000
	parameterGrantVersion = 15_0000
	tidRangeVersion       = 14_0000
	mergeVersion          = 15_0000

	defaultConnections = 8
	stateConnections   = 2
	connectTimeout     = 15 * time.Second
)

// Options say where the target is.
type Options struct {
	Pipeline string
	// URL has the form that libpq reads, with the same parameters.
	URL string
	// Password, if set, overrides the URL's.
	Password string
	// Connections limits the transactions that write rows at once; the
	// default is 8. State has two more connections, and Exec makes its own.
	// All are opened when first needed.
	Connections int
	// TLS, if it has a Mode, overrides the URL's sslmode and certificates.
	TLS config.TLS
	// Confined takes no setting from PG* variables or the home folder, and refuses Unix
	// sockets. The URL's parameters are for config.ParseConfined to check.
	Confined bool
}

// Target is one pipeline's view of a PostgreSQL database.
type Target struct {
	pipeline  string
	address   string
	role      string
	database  string
	version   int
	cleartext bool // traffic leaves this host with no TLS

	// Long copies must not keep state from being read or written.
	rows, state *pgxpool.Pool

	mu      sync.Mutex
	claimed string // the ID of the state that was last claimed
	plans   map[change.Name]*plan
}

var (
	_ pipeline.Target = (*Target)(nil)
	_ pipeline.Mirror = (*Target)(nil)
)

// Open connects to the database, and changes nothing in it.
func Open(ctx context.Context, options Options) (*Target, error) {
	settings, err := configure(options)
	if err != nil {
		return nil, err
	}
	t := &Target{pipeline: options.Pipeline, address: options.Address(), plans: make(map[change.Name]*plan)}
	stateConfig := settings.Copy()
	stateConfig.MaxConns = stateConnections
	if t.rows, err = pgxpool.NewWithConfig(ctx, settings); err != nil {
		return nil, err
	}
	if t.state, err = pgxpool.NewWithConfig(ctx, stateConfig); err != nil {
		t.rows.Close()
		return nil, err
	}
	if err := use(ctx, t.state, func(c *pgx.Conn) error { return t.greet(ctx, c) }); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func configure(options Options) (*pgxpool.Config, error) {
	settings, err := options.parse()
	if err != nil {
		return nil, err
	}
	conn := settings.ConnConfig
	if err := secure(&conn.Config, options.TLS); err != nil {
		return nil, err
	}
	if options.Password != "" {
		conn.Password = options.Password
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	conn.DialFunc = dialSockets(conn.DialFunc)
	conn.RuntimeParams["application_name"] = "syphon"
	conn.RuntimeParams["client_encoding"] = "UTF8"
	settings.MaxConns = defaultConnections
	if options.Connections > 0 {
		settings.MaxConns = int32(min(options.Connections, 1<<16))
	}
	settings.AfterConnect = setUpSession
	return settings, nil
}

// setUpSession overrides defaults that do not suit us. Commits must be
// durable, since the source is released on their word; a stronger setting is
// kept. A copy may be long and may wait for the source. The server should
// notice soon if this host vanishes with locks held. Floats are compared as
// text, which must have all their digits.
func setUpSession(ctx context.Context, c *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, c.Config().ConnectTimeout)
	defer cancel()
	if err := startWatching(ctx, c); err != nil {
		return err
	}
	return c.PgConn().Exec(ctx, `
		select set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false);
		set default_transaction_isolation = 'read committed';
		set statement_timeout = 0;
		set idle_in_transaction_session_timeout = 0;
		set tcp_keepalives_idle = 30;
		set tcp_keepalives_interval = 10;
		set tcp_keepalives_count = 3;
		set extra_float_digits = 1;
		set jit = off`).Close()
}

func (t *Target) greet(ctx context.Context, c *pgx.Conn) error {
	const query = `select current_user, current_database(), current_setting('server_version_num')::int`
	if err := c.QueryRow(ctx, query).Scan(&t.role, &t.database, &t.version); err != nil {
		return err
	}
	if t.version < oldestVersion {
		return fmt.Errorf("%s runs PostgreSQL %d; upgrade it to %d or later", t.address, t.version/1_0000, oldestVersion/1_0000)
	}
	t.cleartext = isCleartext(c.PgConn().Conn())
	return nil
}

// Address is that of the target which the options open. It is only the scheme if none would.
func (o Options) Address() string {
	settings, err := o.parse()
	if err != nil {
		return "postgres:"
	}
	c := settings.ConnConfig
	return "postgres://" + hostPort(c.Host, c.Port) + "/" + cmp.Or(c.Database, c.User)
}

func hostPort(host string, port uint16) string {
	if !strings.HasPrefix(host, "/") {
		host = strings.ToLower(host)
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func isCleartext(c net.Conn) bool {
	_, encrypted := c.(*tls.Conn)
	peer, tcp := c.RemoteAddr().(*net.TCPAddr)
	return !encrypted && tcp && !peer.IP.IsLoopback()
}

// Address implements pipeline.Target.
func (t *Target) Address() string { return t.address }

// Exec implements pipeline.Target. The statements run as one transaction
// unless they say otherwise, in a session of their own, so that what they set
// does not reach ours.
func (t *Target) Exec(ctx context.Context, sql string) error {
	defer t.dropPlans()
	c, err := pgx.ConnectConfig(ctx, t.rows.Config().ConnConfig)
	if err != nil {
		return classify(ctx, err)
	}
	defer func() { _ = c.Close(ctx) }() // the outcome is known by then
	if err := setUpSession(ctx, c); err != nil {
		return classify(ctx, err)
	}
	if err := c.PgConn().Exec(ctx, sql).Close(); err != nil {
		return classify(ctx, err)
	}
	if c.PgConn().TxStatus() != 'I' {
		return errors.New("the SQL left a transaction open, which was rolled back; end it with commit")
	}
	return nil
}

// Close implements pipeline.Target. It waits for calls in progress.
func (t *Target) Close() error {
	t.rows.Close()
	t.state.Close()
	return nil
}

// use lends a connection to f, rolls back whatever f leaves open, and
// classifies the error.
func use(ctx context.Context, pool *pgxpool.Pool, f func(*pgx.Conn) error) error {
	lease, err := pool.Acquire(ctx)
	if err != nil {
		return classify(ctx, err)
	}
	defer lease.Release()
	c := lease.Conn()
	err = classify(ctx, f(c))
	if !c.IsClosed() && c.PgConn().TxStatus() != 'I' {
		// If this fails the pool closes the connection, to the same effect.
		_ = run(ctx, c, "rollback")
	}
	if hasCode(err, readOnly) || errors.Is(err, errStalled) {
		// After a failover, only new connections can find the new primary.
		// After a stall, the idle ones have most likely stalled too.
		pool.Reset()
	}
	return err
}

// run executes statements that have no parameters.
func run(ctx context.Context, c *pgx.Conn, sql string) error {
	return c.PgConn().Exec(ctx, sql).Close()
}

// attempt runs statements within a transaction, which survives their failure.
func attempt(ctx context.Context, c *pgx.Conn, sql string) error {
	err := run(ctx, c, "savepoint attempt; "+sql+"; release attempt")
	if err != nil && !c.IsClosed() {
		if err := run(ctx, c, "rollback to attempt"); err != nil {
			return err
		}
	}
	return err
}
