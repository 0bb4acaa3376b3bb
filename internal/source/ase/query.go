package ase

import (
	"context"
	"errors"
	"fmt"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

// Charset is the character set of the reply's strings.
func (q *Query) Charset() *charset.Charset { return q.resource.Value().Charset() }

// Int returns cell i of the current row, which is a whole number, with NULL as 0.
func (q *Query) Int(i int) int64 {
	c, raw := &q.Columns()[i], q.Values()[i]
	switch {
	case raw == nil:
		return 0
	case c.Class == tds.ClassUint:
		return int64(c.Uint(raw))
	case c.Class == tds.ClassDecimal:
		neg, _, lo, _ := c.Decimal(raw)
		if neg {
			return -int64(lo)
		}
		return int64(lo)
	default:
		return c.Int(raw)
	}
}

// String returns cell i of the current row, which is catalog text, with NULL
// as "". A byte that the character set lacks shows as an escape, so that one
// odd name does not hide the whole catalog.
func (q *Query) String(i int) string { return q.Decode(q.Values()[i]) }

// Decode is String for bytes that were put together from several cells.
func (q *Query) Decode(raw []byte) string {
	var text []byte
	for {
		decoded, err := q.Charset().AppendDecode(text, raw)
		invalid, ok := errors.AsType[*charset.InvalidError](err)
		if !ok {
			return string(decoded)
		}
		text, _ = q.Charset().AppendDecode(text, raw[:invalid.Offset]) // valid up to there
		text, raw = fmt.Appendf(text, `\x%02x`, invalid.Byte), raw[invalid.Offset+1:]
	}
}

// Rows runs a batch and calls row for each row of each of its result sets.
func (s *Source) Rows(ctx context.Context, sql string, row func(*Query)) error {
	q, err := s.Query(ctx, sql)
	if err != nil {
		return err
	}
	defer q.abandon()
	for q.NextResult() {
		for q.Next() {
			row(q)
		}
	}
	return q.Finish()
}

// maxStatements keeps one batch within a modest share of ASE's procedure cache.
const maxStatements = 250

// ErrEnough is returned by a Task's Read to stop the whole batch. That task
// has succeeded, and those after it fail with ErrEnough.
var ErrEnough = errors.New("read enough")

// Task is SQL that gives exactly one result set, and may safely run twice.
type Task struct {
	SQL string
	// Read is called at most once, positioned before the first row. If Err is
	// set afterwards, it may have seen only some of the rows.
	Read func(*Query) error
	Err  error
}

// RunAll runs the tasks in as few round trips as it can, and sets Err in
// those that fail. One task's fault does not fail the others.
func (s *Source) RunAll(ctx context.Context, tasks []*Task) {
	limit := maxStatements
	for len(tasks) > 0 {
		group := tasks[:min(limit, len(tasks))]
		done, started, err := s.runGroup(ctx, group)
		tasks = tasks[done:]
		switch {
		case err == nil:
		case ctx.Err() != nil, errors.Is(err, ErrEnough), errors.Is(err, errConnectionLost), errors.Is(err, errLogin):
			for _, t := range tasks {
				t.Err = err
			}
			return
		case started, len(group) == 1, change.IsTransient(err):
			tasks[0].Err, tasks, limit = err, tasks[1:], maxStatements
		default:
			// An error in compiling comes before any result, whichever
			// statement it is about, so narrow it down.
			limit = max((len(group)-done)/2, 1)
		}
	}
}

// runGroup returns how many tasks succeeded, and whether the next one had
// begun to return rows when err came.
func (s *Source) runGroup(ctx context.Context, tasks []*Task) (done int, started bool, err error) {
	var sql []byte
	for _, t := range tasks {
		sql = append(append(sql, t.SQL...), '\n')
	}
	q, err := s.Query(ctx, string(sql))
	if err != nil {
		return 0, false, err
	}
	defer q.abandon()
	for done, t := range tasks {
		if !q.NextResult() {
			if err = q.Finish(); err == nil {
				err = fmt.Errorf("the source sent %d result sets for %d queries", done, len(tasks))
			}
			return done, false, err
		}
		if t.Read != nil {
			err = t.Read(q)
		}
		if errors.Is(err, ErrEnough) {
			_ = q.Close() // what was read stands, whatever becomes of the rest
			return done + 1, false, ErrEnough
		}
		for err == nil && q.Next() {
		}
		if err != nil || q.Err() != nil {
			if closeErr := q.Close(); closeErr != nil {
				err = closeErr
			}
			return done, true, err
		}
	}
	if err := q.Finish(); err != nil {
		return len(tasks) - 1, true, err
	}
	return len(tasks), false, nil
}
