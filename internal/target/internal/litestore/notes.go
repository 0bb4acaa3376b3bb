package litestore

import (
	"context"
	"database/sql"
	"errors"

	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// No UTF-8 text has the byte FF.
const underPrefix = ` from syphon_entries where pipeline = ?1 and key >= ?2 and key < ?3`

// viewState calls f only if the state's tables exist.
func (db *DB) viewState(ctx context.Context, f func(*sql.Conn) error) error {
	return db.View(ctx, func(c *sql.Conn) error {
		if exists, err := hasState(ctx, c); !exists {
			return err
		}
		return f(c)
	})
}

// Notes implements pipeline.Notebook.
func (db *DB) Notes(ctx context.Context, prefix, after string, limit int) (notes []pipeline.Entry, err error) {
	err = db.viewState(ctx, func(c *sql.Conn) error {
		rows, err := c.QueryContext(ctx, `select key, value`+underPrefix+` and key > ?4 order by key limit ?5`,
			db.pipeline, max(prefix, after), prefix+"\xff", after, limit)
		if err != nil {
			return err
		}
		for rows.Next() {
			var e pipeline.Entry
			if err := rows.Scan(&e.Key, &e.Value); err != nil {
				return errors.Join(err, rows.Close())
			}
			notes = append(notes, e)
		}
		return rows.Err()
	})
	return notes, err
}

// CountNotes implements pipeline.Notebook.
func (db *DB) CountNotes(ctx context.Context, prefix string) (n int64, err error) {
	err = db.viewState(ctx, func(c *sql.Conn) error {
		return c.QueryRowContext(ctx, `select count(*)`+underPrefix, db.pipeline, prefix, prefix+"\xff").Scan(&n)
	})
	return n, err
}

// DropNotes implements pipeline.Notebook.
func (db *DB) DropNotes(ctx context.Context, prefix string) error {
	if n, err := db.CountNotes(ctx, prefix); n == 0 {
		return err
	}
	return db.Connect(ctx, func(c *sql.Conn) error {
		return db.Transact(ctx, c, func() error {
			_, err := c.ExecContext(ctx, `delete`+underPrefix, db.pipeline, prefix, prefix+"\xff")
			return err
		})
	})
}
