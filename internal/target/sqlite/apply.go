package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/internal/fold"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// Apply implements pipeline.Writer.
func (t *Target) Apply(ctx context.Context, batches []*change.Batch, mark pipeline.Mark) error {
	return t.commit(ctx, mark, func(c *sql.Conn) error {
		var net fold.Net
		for _, b := range batches {
			if len(b.Events) == 0 {
				continue
			}
			if len(b.Table.Key) == 0 {
				return rules.Fault(b.Table, rules.ErrNoKey)
			}
			net.Reduce(b)
			for _, g := range net.Groups {
				if err := applyGroup(ctx, c, &net, g); err != nil {
					return blame(b.Table, err)
				}
			}
		}
		return nil
	})
}

func applyGroup(ctx context.Context, c *sql.Conn, net *fold.Net, g fold.Group) error {
	t := net.Batch.Table
	sqlText, columns := groupSQL(t, g)
	statement, err := c.PrepareContext(ctx, sqlText)
	if err != nil {
		return err
	}
	defer func() { _ = statement.Close() }() // can only repeat the last error
	args := make([]any, len(columns))
	for _, item := range g.Items {
		if err := ctx.Err(); err != nil {
			return err
		}
		for n, i := range columns {
			if args[n], err = argument(t, net.Row(item, i), i); err != nil {
				return err
			}
		}
		// With a context, the driver would start a goroutine for each row.
		if _, err := statement.Exec(args...); refusesValue(err) {
			return refusal(t, net.Batch.Row(item.ID).KeyString(), err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// groupSQL returns a statement and the columns that are its parameters.
func groupSQL(t *change.Table, g fold.Group) (string, []int) {
	var columns []int
	if g.Action == fold.Upsert {
		for i := range t.Columns {
			columns = append(columns, i)
		}
		return insertInto(t) + "values (" + placeholders(len(columns)) + ")" + conflictClause(t), columns
	}
	var sets, conditions []string
	for i, c := range t.Columns {
		if g.Shape[i] == fold.Set {
			sets, columns = append(sets, rules.Quote(c.Target)+" = ?"), append(columns, i)
		}
	}
	for _, i := range t.Key {
		// Unless it is qualified, a name that is no column is read as a string.
		c := t.Columns[i]
		conditions, columns = append(conditions, keyTerm(c, "t."+rules.Quote(c.Target))+" = "+keyTerm(c, "?")), append(columns, i)
	}
	where := " where " + strings.Join(conditions, " and ")
	if g.Action == fold.Delete {
		return "delete from " + tableName(t) + " as t" + where, columns
	}
	return "update or abort " + tableName(t) + " as t set " + strings.Join(sets, ", ") + where, columns
}

func placeholders(n int) string { return "?" + strings.Repeat(", ?", n-1) }

var errNaN = errors.New("SQLite would store NaN as NULL; correct the value at the source, then reload the table")

// argument gives cell i as the driver takes it.
func argument(t *change.Table, r change.Row, i int) (any, error) {
	switch {
	case r.Unavailable(i):
		return nil, change.RowError(r, i, rules.ErrUnavailable)
	case r.Null(i):
		return nil, nil
	}
	switch t.Columns[i].Type.Kind {
	case change.Bool, change.Int16, change.Int32, change.Uint32, change.Int64:
		return r.Int(i), nil
	case change.Float32, change.Float64:
		if math.IsNaN(r.Float(i)) {
			return nil, change.RowError(r, i, errNaN)
		}
		return r.Float(i), nil
	case change.Binary:
		if len(r.Bytes(i)) == 0 {
			return []byte{}, nil // a nil slice would be NULL
		}
		return r.Bytes(i), nil
	case change.Char, change.Varchar, change.Text:
		return string(r.Bytes(i)), nil
	default:
		var buf [48]byte
		return string(r.AppendText(buf[:0], i)), nil
	}
}

// refusal reports a row that SQLite would not take.
func refusal(t *change.Table, key string, err error) error {
	fault := &change.TableError{Table: t.Source, Key: key, Row: true, Err: fmt.Errorf(
		"SQLite refused the value: %s; correct it at the source or change the target table, then resume or reload the table",
		rules.OneLine(err.Error()))}
	// Messages end with table.column, and then the code in brackets.
	message := foldCase(err.Error())
	for _, c := range t.Columns {
		if strings.Contains(message, foldCase(" "+t.Target.Table+"."+c.Target+" (")) {
			fault.Column = c.Source
		}
	}
	return fault
}
