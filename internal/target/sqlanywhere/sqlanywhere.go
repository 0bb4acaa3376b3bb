// Package sqlanywhere is the SAP SQL Anywhere target.
//
// Each batch is reduced to its net effect, and written by plain statements or, in
// bulk, as one parameter that OPENSTRING reads. The pipeline's state lives in the
// tables syphon_*, and is committed with the rows.
//
// Three habits of the server shape the rest. It may take two different strings for
// equal, so text is matched by its bytes as well. It commits around DDL, so that runs
// under a lock which another connection holds. And its readers wait for writers, so a
// transaction locks the state only within the request that commits it.
package sqlanywhere

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/sqlany"
)

const (
	defaultConnections = 8
	stateConnections   = 2
	lockWait           = 30 * time.Second
)

// Options say where the target is.
type Options struct {
	Pipeline string
	Settings *config.Target
	// StatePrefix goes before the names of the state's objects. With one, no other pipeline shares them.
	StatePrefix string
	// Log may be nil.
	Log *slog.Logger
}

// Target is one pipeline's view of a SQL Anywhere database.
type Target struct {
	pipeline string
	settings *config.Target
	log      *slog.Logger
	database *sqlany.Database
	// state has the names of the state's objects.
	state stateNames
	// bulk is what the settings ask for, unless the probe failed.
	bulk config.Bulk

	// Long copies must not keep state from being read or written. aside is for work that
	// may be needed while all of rows are in use, or that takes one of those as well.
	rows, control, aside *sqlany.DB

	bulkWarning sync.Once

	mu      sync.Mutex
	claimed string // the ID of the state that was last claimed
	plans   map[change.Name]*plan
}

var (
	_ pipeline.Target   = (*Target)(nil)
	_ pipeline.Mirror   = (*Target)(nil)
	_ pipeline.Finisher = (*Target)(nil)
	_ pipeline.Evictor  = (*Target)(nil)
)

// Open connects to the database, and changes nothing in it.
func Open(ctx context.Context, options Options) (*Target, error) {
	s := options.Settings
	t := &Target{pipeline: options.Pipeline, settings: s, log: options.Log, bulk: s.Bulk, plans: map[change.Name]*plan{}}
	if t.log == nil {
		t.log = slog.New(slog.DiscardHandler)
	}
	open := func(name string, connections int, options ...[2]string) *sqlany.DB {
		// The source is released as soon as a commit returns.
		options = append(options, [2]string{"delayed_commits", "Off"})
		return sqlany.Open(sqlany.Settings{
			Endpoint: s.Endpoint, TLS: s.TLS, Client: s.Client, Server: s.Server, Pool: s.Pool, Side: "target",
			Connections: connections, LockWait: lockWait, Name: name, Options: options,
		})
	}
	connections := cmp.Or(s.Connections, defaultConnections)
	// The tables of a transaction are written in no fixed order.
	t.rows = open(t.connectionName(rowsRole), connections, [2]string{"wait_for_commit", "On"})
	t.control, t.aside = open(t.connectionName(stateRole), stateConnections), open(t.connectionName(asideRole), connections)
	var err error
	if t.database, err = t.control.Database(ctx); err == nil {
		t.state = newStateNames(cmp.Or(s.Schema, t.database.User), options.StatePrefix)
		err = t.probeBulk(ctx)
	}
	if err != nil {
		_ = t.Close() // it cannot fail
		return nil, err
	}
	return t, nil
}

// connectionName lets a successor find the pipeline's connections. Pipelines of one
// name are the same only if their state is in the same place.
func (t *Target) connectionName(role string) string {
	e := t.settings.Endpoint
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", strings.ToLower(cmp.Or(t.settings.Schema, e.User)), t.pipeline))
	return fmt.Sprintf("syphon_%s_%x", role, sum[:8])
}

// Address implements pipeline.Target.
func (t *Target) Address() string { return Address(t.settings.Endpoint) }

// Address is that of the target at the endpoint.
func Address(e config.Endpoint) string {
	return "sqlanywhere://" + strings.ToLower(e.Addr()+"/"+url.PathEscape(e.Database))
}

// Exec implements pipeline.Target. The statements run as one batch, in a session of
// their own, and are committed if they succeed.
func (t *Target) Exec(ctx context.Context, sql string) error {
	defer t.dropPlans()
	c, err := t.aside.Acquire(ctx)
	if err != nil {
		return err
	}
	defer c.Discard()
	if err := c.Immediate(ctx, sql); err != nil {
		return err
	}
	return c.Commit(ctx)
}

// Close implements pipeline.Target. It waits for calls in progress.
func (t *Target) Close() error {
	t.rows.Close()
	t.control.Close()
	t.aside.Close()
	return nil
}

// nameOf gives a table's name with its owner. Without one, the server would also
// look among the tables of the login's roles.
func (t *Target) nameOf(table *change.Table) change.Name { return ownedName(table, t.database.User) }

func ownedName(table *change.Table, user string) change.Name {
	return change.Name{Schema: cmp.Or(table.Target.Schema, user), Table: table.Target.Table}
}

// isOwn reports whether the login is that owner.
func (t *Target) isOwn(owner string) bool { return strings.EqualFold(owner, t.database.User) }
