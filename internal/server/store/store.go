// Package store is the control plane's database: SQLite for one server, or PostgreSQL for
// several.
//
// Every change is one statement, so a server that freezes holds no lock. Every time is by the
// database's clock, so the servers' clocks need not agree.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // the driver

	"github.com/syphon-cdc/syphon/internal/config"
)

// patience bounds each statement.
const patience = 5 * time.Second

var (
	// ErrNotFound means that no row has that name.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that the name is taken, or the row has changed since it was read.
	ErrConflict = errors.New("conflict")
	// ErrUnavailable marks every fault of the database itself.
	ErrUnavailable = errors.New("the server's own database has failed")
)

// Store may be used concurrently.
type Store struct {
	// figures is for what is written often and soon outdated. It is not synced, and cannot
	// hold up a lease.
	durable, figures handle
	key              *Key
	shared           bool
}

// OpenSQLite creates the file if need be.
func OpenSQLite(ctx context.Context, path string, key *Key) (*Store, error) {
	// SQLite would make it readable by all, and gives its journals the same mode.
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		f, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
		if err == nil {
			err = f.Close()
		}
		if err != nil {
			return nil, err
		}
	}
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	name := file.String() + "?_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)&_pragma=foreign_keys(1)&_pragma=secure_delete(1)&_pragma=synchronous"
	durable, err := sql.Open("sqlite", name+"(full)")
	if err != nil {
		return nil, err
	}
	figures, err := sql.Open("sqlite", name+"(normal)")
	if err != nil {
		return nil, errors.Join(err, durable.Close())
	}
	durable.SetMaxOpenConns(2)
	figures.SetMaxOpenConns(1)
	return open(ctx, &Store{durable: handle{durable, sqlite}, figures: handle{figures, sqlite}, key: key})
}

// OpenPostgres keeps its tables in the schema syphon_server, which it creates if need be.
func OpenPostgres(ctx context.Context, address config.Secret, key *Key) (*Store, error) {
	settings, err := pgx.ParseConfig(address.Reveal())
	if err != nil {
		// Any part of it could be the password.
		return nil, config.Errorf(0, "--database is not a URL of the form postgres://user@host:5432/database, or names a file that cannot be read")
	}
	settings.RuntimeParams["search_path"], settings.RuntimeParams["application_name"] = "syphon_server", "syphon serve"
	settings.RuntimeParams["default_transaction_isolation"] = "read committed"
	settings.RuntimeParams["idle_in_transaction_session_timeout"] = "5s" // for a server that freezes in a migration
	unsynced := settings.Copy()
	unsynced.RuntimeParams["synchronous_commit"] = "off"
	durable, figures := stdlib.OpenDB(*settings), stdlib.OpenDB(*unsynced)
	durable.SetMaxOpenConns(4)
	durable.SetMaxIdleConns(4)
	figures.SetMaxOpenConns(2)
	return open(ctx, &Store{durable: handle{durable, postgres}, figures: handle{figures, postgres}, key: key, shared: true})
}

func open(ctx context.Context, s *Store) (*Store, error) {
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Shared reports whether other servers may use the database too.
func (s *Store) Shared() bool { return s.shared }

// Key is the one that the store's secrets are encrypted under.
func (s *Store) Key() *Key { return s.key }

// Close waits for the statements under way.
func (s *Store) Close() error { return errors.Join(s.durable.db.Close(), s.figures.db.Close()) }

// The dialects fill in what differs between the two. Times are milliseconds since 1970.
var (
	sqlite = strings.NewReplacer("{now}", "cast(unixepoch('subsec') * 1000 as integer)",
		"{serial}", "integer primary key autoincrement", "{bytes}", "blob")
	postgres = strings.NewReplacer("{now}", "(extract(epoch from statement_timestamp()) * 1000)::bigint",
		"{serial}", "bigint generated always as identity primary key", "{bytes}", "bytea")
)

type handle struct {
	db      *sql.DB
	dialect *strings.Replacer
}

func unavailable(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// clean keeps text storable in PostgreSQL, whatever a caller or a database has put in it.
func clean(args []any) []any {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
		}
	}
	return args
}

func (h handle) exec(ctx context.Context, text string, args ...any) error {
	return h.change(ctx, nil, text, args...)
}

// change fails with none if no row is affected.
func (h handle) change(ctx context.Context, none error, text string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	result, err := h.db.ExecContext(ctx, h.dialect.Replace(text), clean(args)...)
	if err != nil {
		return unavailable(err)
	}
	if n, err := result.RowsAffected(); err != nil || n > 0 {
		return unavailable(err)
	}
	return none
}

// list makes a T of each row, whose columns go where fields says. The result is never nil.
func list[T any](ctx context.Context, h handle, fields func(*T) []any, text string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	rows, err := h.db.QueryContext(ctx, h.dialect.Replace(text), clean(args)...)
	if err != nil {
		return nil, unavailable(err)
	}
	defer func() { _ = rows.Close() }() // Err has anything that it could say
	all := []T{}
	for rows.Next() {
		var item T
		if err := rows.Scan(fields(&item)...); err != nil {
			return nil, unavailable(err)
		}
		all = append(all, item)
	}
	return all, unavailable(rows.Err())
}

// one is list for a single row.
func one[T any](ctx context.Context, h handle, fields func(*T) []any, text string, args ...any) (T, error) {
	all, err := list(ctx, h, fields, text, args...)
	if err == nil && len(all) == 0 {
		err = ErrNotFound
	}
	if err != nil {
		return *new(T), err
	}
	return all[0], nil
}

func only[T any](value *T) []any { return []any{value} }

// fold is the form in which names of users and pipelines are unique.
func fold(name string) string { return strings.ToLower(name) }
