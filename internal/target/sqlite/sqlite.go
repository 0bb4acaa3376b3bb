// Package sqlite is the SQLite target.
//
// Rows and the pipeline's state share one file, in WAL mode, and are committed
// together. Decimals and times are stored as text, so that they stay exact.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"strings"

	codes "modernc.org/sqlite/lib"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/internal/litestore"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// Options say where the target is.
type Options struct {
	Pipeline string
	// Path is a file's name, not a URI. Its directory must exist.
	Path string
	// Confined keeps SQL, such as a hook's, from reaching any other file.
	Confined bool
}

// Target is one pipeline's view of a SQLite file.
type Target struct {
	pipeline.Store
	pipeline.Notebook
	db       *litestore.DB
	path     string
	confined bool
}

var (
	_ pipeline.Target = (*Target)(nil)
	_ pipeline.Mirror = (*Target)(nil)
)

// Open checks that the file is a database, or could become one. It does not
// create it.
func Open(ctx context.Context, options Options) (*Target, error) {
	path, err := litestore.Locate(options.Path)
	if err != nil {
		return nil, err
	}
	open := litestore.Open
	if options.Confined {
		open = litestore.OpenConfined
	}
	db, err := open(path, options.Pipeline)
	if err != nil {
		return nil, err
	}
	err = db.View(ctx, func(c *sql.Conn) error { return exec(ctx, c, "select 1 from sqlite_schema limit 1") })
	if litestore.Code(err) == codes.SQLITE_NOTADB {
		err = fmt.Errorf("%s is not a SQLite database; name another file in the target's `url`", path)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Target{Store: db, Notebook: db, db: db, path: path, confined: options.Confined}, nil
}

// Address implements pipeline.Target.
func (t *Target) Address() string { return "sqlite:" + t.path }

// Address is that of the target in the file.
func Address(path string) string { return "sqlite:" + litestore.Located(path) }

// Close implements pipeline.Target.
func (t *Target) Close() error { return t.db.Close() }

// Exec implements pipeline.Target. Each statement commits by itself unless
// the SQL says otherwise.
func (t *Target) Exec(ctx context.Context, sqlText string) error {
	return t.db.Connect(ctx, func(c *sql.Conn) error {
		// The user's pragmas must not reach our own writes.
		defer discard(c)
		if t.confined && onlyVacuum.MatchString(sqlText) {
			if err := litestore.Release(c); err != nil {
				return err
			}
		}
		err := exec(ctx, c, sqlText)
		if t.confined && err != nil && (litestore.Code(err) == codes.SQLITE_AUTH || strings.Contains(err.Error(), "not authorized to use function")) {
			return errors.New("on a server, SQL cannot reach beyond the target's own file; remove ATTACH, VACUUM INTO, load_extension " +
				"and pragmas for folders or the heap, and give a plain VACUUM a hook of its own")
		}
		if err != nil {
			return err
		}
		if exec(context.WithoutCancel(ctx), c, "rollback") == nil {
			return errors.New("the SQL left a transaction open, which was rolled back; end it with commit")
		}
		return nil
	})
}

var onlyVacuum = regexp.MustCompile(`(?i)^\s*vacuum[\s;]*$`)

// discard closes the connection instead of returning it to the pool.
func discard(c *sql.Conn) {
	_ = c.Raw(func(any) error { return driver.ErrBadConn }) // returns that same error
}

func exec(ctx context.Context, c *sql.Conn, sqlText string, args ...any) error {
	_, err := c.ExecContext(ctx, sqlText, args...)
	return err
}

// commit runs f in a transaction with the mark.
func (t *Target) commit(ctx context.Context, mark pipeline.Mark, f func(*sql.Conn) error) error {
	if !t.db.Exists() {
		return pipeline.ErrFenced
	}
	return t.db.Connect(ctx, func(c *sql.Conn) error {
		return t.db.Commit(ctx, c, mark, func() error { return f(c) })
	})
}

// refusesValue reports whether an error is about one row's values.
func refusesValue(err error) bool {
	code := litestore.Code(err)
	return code == codes.SQLITE_CONSTRAINT || code == codes.SQLITE_MISMATCH || code == codes.SQLITE_TOOBIG
}

// blame makes an error in a statement the fault of table t. Faults of the
// whole file are left alone.
func blame(t *change.Table, err error) error {
	if _, done := errors.AsType[*change.TableError](err); done {
		return err
	}
	if litestore.Code(err) == codes.SQLITE_ERROR || refusesValue(err) {
		return rules.Fault(t, fmt.Errorf("SQLite: %s; run `syphon check`, mend the target table, then resume", rules.OneLine(err.Error())))
	}
	return err
}
