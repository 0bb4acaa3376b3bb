package litestore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"

	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

const (
	stateFormat = 1

	createTables = `
		create table syphon_format (version integer not null);
		create table syphon_pipelines (
			name text not null primary key,
			id text not null,
			fence integer not null,
			revision integer not null);
		create table syphon_entries (
			pipeline text not null,
			key text not null,
			value text not null,
			primary key (pipeline, key)) without rowid;
		create view syphon_set_aside as
			select pipeline, value ->> 'table' as source_table, value ->> 'key' as key, value ->> 'column' as source_column,
				value ->> 'error' as error, value -> 'values' as source_row, value ->> 'at' as set_aside_at
			from syphon_entries e where e.key glob '` + pipeline.AsidePrefix + `*'`
)

// Tables are the names that the state takes in the file.
var Tables = []string{"syphon_format", "syphon_pipelines", "syphon_entries", "syphon_set_aside"}

var _ pipeline.Store = (*DB)(nil)

// hasState reports whether the state's tables exist, in a format that we know.
func hasState(ctx context.Context, c *sql.Conn) (bool, error) {
	var exists bool
	err := c.QueryRowContext(ctx, `select count(*) > 0 from pragma_table_info('syphon_format')`).Scan(&exists)
	if err != nil || !exists {
		return false, err
	}
	var format int
	if err := c.QueryRowContext(ctx, `select coalesce(max(version), 0) from syphon_format`).Scan(&format); err != nil {
		return false, err
	}
	if format > stateFormat {
		return false, rules.NewerFormat(format, stateFormat)
	}
	return true, nil
}

// head reads all but the entries, and leaves into alone if nothing is stored.
func (db *DB) head(ctx context.Context, c *sql.Conn, into *pipeline.Stored) error {
	if exists, err := hasState(ctx, c); !exists {
		return err
	}
	err := c.QueryRowContext(ctx, `select id, fence, revision from syphon_pipelines where name = ?`, db.pipeline).
		Scan(&into.ID, &into.Fence, &into.Revision)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

func (db *DB) read(ctx context.Context, c *sql.Conn, prefix string, into *pipeline.Stored) error {
	if err := db.head(ctx, c, into); err != nil || into.ID == "" {
		return err
	}
	// No UTF-8 text has the byte FF.
	rows, err := c.QueryContext(ctx, `select key, value from syphon_entries where pipeline = ? and key >= ? and key < ?`,
		db.pipeline, prefix, min(prefix+"\xff", pipeline.NotePrefix))
	if err != nil {
		return err
	}
	for rows.Next() {
		var key, value string
		if err := rows.Scan(&key, &value); err != nil {
			return errors.Join(err, rows.Close())
		}
		into.Entries[key] = value
	}
	return rows.Err()
}

func nothingStored() pipeline.Stored {
	return pipeline.Stored{Revision: 1, Entries: map[string]string{}}
}

// Read implements pipeline.Store.
func (db *DB) Read(ctx context.Context, prefix string) (pipeline.Stored, error) {
	stored := nothingStored()
	err := db.View(ctx, func(c *sql.Conn) error { return db.read(ctx, c, prefix, &stored) })
	return stored, err
}

// Admits fails as Write would just now, and writes nothing.
func (db *DB) Admits(ctx context.Context, mark pipeline.Mark) error {
	if !db.Exists() {
		return pipeline.ErrFenced
	}
	return db.View(ctx, func(c *sql.Conn) error { return db.admit(ctx, c, mark) })
}

func (db *DB) admit(ctx context.Context, c *sql.Conn, mark pipeline.Mark) error {
	var stored pipeline.Stored
	if err := db.head(ctx, c, &stored); err != nil {
		return err
	}
	if err := rules.Admit(mark, db.claimed.Load().(string), stored); err != nil {
		return err
	}
	for _, e := range mark.Expect {
		var held bool
		const query = `select exists (select 1 from syphon_entries where pipeline = ? and key = ? and value = ?)`
		if err := c.QueryRowContext(ctx, query, db.pipeline, e.Key, e.Value).Scan(&held); err != nil {
			return err
		}
		if !held {
			return pipeline.ErrRolledBack
		}
	}
	return nil
}

// Commit calls f and writes the mark in one transaction, if the mark's fence
// and revision hold.
func (db *DB) Commit(ctx context.Context, c *sql.Conn, mark pipeline.Mark, f func() error) error {
	return db.Transact(ctx, c, func() error {
		if err := db.admit(ctx, c, mark); err != nil {
			return err
		}
		if err := f(); err != nil {
			return err
		}
		return db.put(ctx, c, mark.All())
	})
}

// CommitAfter is Commit for a mark that is known only once the work is done.
func (db *DB) CommitAfter(ctx context.Context, c *sql.Conn, f func() (pipeline.Mark, error)) error {
	return db.Transact(ctx, c, func() error {
		mark, err := f()
		if err == nil {
			err = db.admit(ctx, c, mark)
		}
		if err != nil {
			return err
		}
		return db.put(ctx, c, mark.All())
	})
}

func (db *DB) put(ctx context.Context, c *sql.Conn, entries []pipeline.Entry) error {
	for _, e := range entries {
		var err error
		if e.Value == "" {
			_, err = c.ExecContext(ctx, `delete from syphon_entries where pipeline = ? and key = ?`, db.pipeline, e.Key)
		} else {
			_, err = c.ExecContext(ctx, `replace into syphon_entries values (?, ?, ?)`, db.pipeline, e.Key, e.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Write implements pipeline.Store.
func (db *DB) Write(ctx context.Context, mark pipeline.Mark) error {
	if !db.Exists() {
		return pipeline.ErrFenced
	}
	return db.Connect(ctx, func(c *sql.Conn) error {
		return db.Commit(ctx, c, mark, func() error { return nil })
	})
}

// raise creates the state if need be, adds to the fence and the revision, and
// calls f in the same transaction.
func (db *DB) raise(ctx context.Context, fence, revision int, f func(*sql.Conn) error) error {
	return db.Connect(ctx, func(c *sql.Conn) error {
		return db.Transact(ctx, c, func() error {
			exists, err := hasState(ctx, c)
			if err == nil && !exists {
				_, err = c.ExecContext(ctx, fmt.Sprintf("%s; insert into syphon_format values (%d)", createTables, stateFormat))
			}
			if err != nil {
				return err
			}
			_, err = c.ExecContext(ctx, `insert into syphon_pipelines values (?1, ?2, ?3, 1 + ?4)
				on conflict (name) do update set fence = fence + ?3, revision = revision + ?4`,
				db.pipeline, rand.Text(), fence, revision)
			if err != nil {
				return err
			}
			return f(c)
		})
	})
}

// Claim implements pipeline.Store.
func (db *DB) Claim(ctx context.Context) (pipeline.Stored, error) {
	stored := nothingStored()
	if err := db.raise(ctx, 1, 0, func(c *sql.Conn) error { return db.read(ctx, c, "", &stored) }); err != nil {
		return pipeline.Stored{}, err
	}
	db.claimed.Store(stored.ID)
	return stored, nil
}

// Request implements pipeline.Store.
func (db *DB) Request(ctx context.Context, entries []pipeline.Entry) error {
	return db.raise(ctx, 0, 1, func(c *sql.Conn) error { return db.put(ctx, c, entries) })
}

// Forget implements pipeline.Store. The file stays, since another process may
// have it open.
func (db *DB) Forget(ctx context.Context) error {
	var stored pipeline.Stored
	if err := db.View(ctx, func(c *sql.Conn) error { return db.head(ctx, c, &stored) }); err != nil || stored.ID == "" {
		return err
	}
	return db.Connect(ctx, func(c *sql.Conn) error {
		return db.Transact(ctx, c, func() error { return db.forget(ctx, c) })
	})
}

func (db *DB) forget(ctx context.Context, c *sql.Conn) error {
	if exists, err := hasState(ctx, c); !exists {
		return err
	}
	_, err := c.ExecContext(ctx, `delete from syphon_entries where pipeline = ?1; delete from syphon_pipelines where name = ?1`, db.pipeline)
	if err != nil {
		return err
	}
	var used bool
	if err := c.QueryRowContext(ctx, `select exists (select 1 from syphon_pipelines)`).Scan(&used); err != nil || used {
		return err
	}
	_, err = c.ExecContext(ctx, `drop view if exists syphon_set_aside; drop table syphon_entries; drop table syphon_pipelines; drop table syphon_format`)
	return err
}
