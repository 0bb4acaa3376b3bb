package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/internal/fold"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// stage holds a chunk in a temporary table, which is private to a connection
// and takes no lock on the file.
type stage struct {
	conn  *sql.Conn
	table *change.Table
	rows  int64 // their rowids count from 1
}

// Load implements pipeline.Writer. The chunk is staged first, so the file is
// never locked while the source is being waited for.
func (t *Target) Load(ctx context.Context, table *change.Table, rows pipeline.Chunk) error {
	if !t.db.Exists() {
		return pipeline.ErrFenced
	}
	return t.db.Connect(ctx, func(c *sql.Conn) error {
		defer discard(c) // and the temporary table with it
		first, err := next(rows)
		if err != nil {
			return err
		}
		if first != nil && (first.Conflicts.Refuse != nil || first.Conflicts.OnDuplicate == change.Skip || first.Conflicts.OnDuplicate == change.Fail) {
			return t.loadByRow(ctx, c, first, rows)
		}
		s := &stage{conn: c, table: table}
		if err := s.fill(ctx, first, rows); err != nil {
			return err
		}
		return t.db.Commit(ctx, c, rows.Mark(), func() error { return blame(table, s.publish(ctx)) })
	})
}

// next returns nil at the end.
func next(rows pipeline.Chunk) (*change.Batch, error) {
	b, err := rows.Next()
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure of the source
		return nil, nil
	}
	return b, err
}

// loadByRow is for a chunk whose rows are judged one by one. It holds the
// file's lock while it reads.
func (t *Target) loadByRow(ctx context.Context, c *sql.Conn, b *change.Batch, rows pipeline.Chunk) error {
	return t.db.CommitAfter(ctx, c, func() (_ pipeline.Mark, err error) {
		var net fold.Net
		for b != nil {
			if err = cmp.Or(rules.Whole(b), applyBatch(ctx, c, &net, b)); err == nil {
				b, err = next(rows)
			}
			if err != nil {
				return pipeline.Mark{}, err
			}
		}
		return rows.Mark(), nil
	})
}

func (s *stage) fill(ctx context.Context, b *change.Batch, rows pipeline.Chunk) error {
	width := len(s.table.Columns)
	if err := exec(ctx, s.conn, "create temp table syphon_chunk ("+numbered("c", width)+"); begin"); err != nil {
		return blame(s.table, err)
	}
	insert, err := s.conn.PrepareContext(ctx, "insert into temp.syphon_chunk values ("+placeholders(width)+")")
	if err != nil {
		return err
	}
	defer func() { _ = insert.Close() }() // can only repeat the last error
	for b != nil && ctx.Err() == nil {
		if err = s.add(insert, b); err == nil {
			b, err = next(rows)
		}
		if err != nil {
			return err
		}
	}
	return exec(ctx, s.conn, "commit")
}

func (s *stage) add(insert *sql.Stmt, b *change.Batch) (err error) {
	args := make([]any, len(s.table.Columns))
	for _, e := range b.Events {
		row := b.Row(e.After)
		for i := range args {
			if args[i], err = argument(s.table, row, i); err != nil {
				return err
			}
		}
		if _, err := insert.Exec(args...); refusesValue(err) {
			return refusal(s.table, row.KeyString(), err)
		} else if err != nil {
			return err
		}
		s.rows++
	}
	return nil
}

// publish moves the rows into the table. If one is refused it bisects for it.
func (s *stage) publish(ctx context.Context) error {
	upsert := insertInto(s.table) + "select * from temp.syphon_chunk where rowid > ? and rowid <= ? order by rowid" + conflictClause(s.table)
	if err := exec(ctx, s.conn, "savepoint publish"); err != nil {
		return err
	}
	cause := exec(ctx, s.conn, upsert, 0, s.rows)
	if !refusesValue(cause) {
		return cause
	}
	good, bad := int64(0), s.rows
	for good+1 < bad {
		// A trigger can end the transaction. Going on would then commit rows.
		if exec(ctx, s.conn, "release publish; savepoint publish") != nil {
			return refusal(s.table, "", cause)
		}
		middle := (good + bad) / 2
		switch err := exec(ctx, s.conn, upsert, good, middle); {
		case err == nil:
			good = middle
		case refusesValue(err):
			bad, cause = middle, err
		default:
			return err
		}
	}
	key, err := s.key(ctx, bad)
	if err != nil {
		return errors.Join(cause, err)
	}
	return refusal(s.table, key, cause)
}

// key gives a staged row's key in the form of change.Row.KeyString.
func (s *stage) key(ctx context.Context, rowid int64) (string, error) {
	var parts []string
	for _, i := range s.table.Key {
		var v any
		err := s.conn.QueryRowContext(ctx, fmt.Sprintf("select c%d from temp.syphon_chunk where rowid = ?", i), rowid).Scan(&v)
		if err != nil {
			return "", err
		}
		c, format := s.table.Columns[i], "%s=%v"
		switch {
		case v == nil:
			v = "NULL"
		case c.Type.Kind == change.Bool:
			v = v != int64(0)
		case c.Type.Kind == change.Float32:
			v = float32(v.(float64))
		case c.Type.Kind == change.Binary:
			format = "%s=0x%x"
		case c.Type.Kind.IsText():
			format = "%s=%q"
		}
		parts = append(parts, fmt.Sprintf(format, c.Source, v))
	}
	return strings.Join(parts, ", "), nil
}
