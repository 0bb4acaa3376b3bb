package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// A note's prefix ends in a slash, so the character after that bounds the search.
const underPrefix = ` from syphon.entries where pipeline = $1 and key >= $2 and key < left($2, -1) || '0'`

// useNotes takes a state that does not exist to have none.
func (t *Target) useNotes(ctx context.Context, f func(*pgx.Conn) error) error {
	return use(ctx, t.rows, func(c *pgx.Conn) error {
		if err := f(c); !stateIsGone(err) {
			return err
		}
		return nil
	})
}

// Notes implements pipeline.Notebook.
func (t *Target) Notes(ctx context.Context, prefix, after string, limit int) (notes []pipeline.Entry, err error) {
	err = t.useNotes(ctx, func(c *pgx.Conn) error {
		rows, err := c.Query(ctx, `select key, value`+underPrefix+` and key > $3 order by key limit $4`, t.pipeline, prefix, after, limit)
		if err == nil {
			notes, err = pgx.CollectRows(rows, pgx.RowToStructByPos[pipeline.Entry])
		}
		return err
	})
	return notes, err
}

// CountNotes implements pipeline.Notebook.
func (t *Target) CountNotes(ctx context.Context, prefix string) (n int64, err error) {
	err = t.useNotes(ctx, func(c *pgx.Conn) error {
		return c.QueryRow(ctx, `select count(*)`+underPrefix, t.pipeline, prefix).Scan(&n)
	})
	return n, err
}

// DropNotes implements pipeline.Notebook.
func (t *Target) DropNotes(ctx context.Context, prefix string) error {
	return t.useNotes(ctx, func(c *pgx.Conn) error {
		_, err := c.Exec(ctx, `delete`+underPrefix, t.pipeline, prefix)
		return err
	})
}
