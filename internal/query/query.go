// Package query runs a person's SELECT on a source or a target, within limits, and
// refuses whatever else it is given.
//
// The text is checked here, for each dialect, and the database is sent only what was
// checked: the statement without its comments. Each database then adds what
// enforcement it has, on a connection that is rolled back and not used again.
package query

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The limits that no caller can raise, in bytes.
const (
	MaxSQL    = 64 << 10
	MaxCell   = 4 << 10
	MaxResult = 4 << 20
)

const (
	// LockWait is the longest that a query waits for a lock.
	LockWait = 2 * time.Second

	defaultRows = 1000
	defaultTime = 30 * time.Second
)

// Limits bound one query. Unless they are positive, they are 1,000 rows and 30 s.
type Limits struct {
	Rows int
	// Time includes that taken to connect.
	Time time.Duration
}

// Result is a query's rows. A value of over MaxCell bytes is cut there, and gets "...".
type Result struct {
	Columns []string `json:"columns"`
	// Rows has nil for NULL.
	Rows [][]*string `json:"rows"`
	// Truncated is set when rows were left out, for Limits.Rows or MaxResult.
	Truncated bool `json:"truncated"`
}

// Refusal is the error for a query that was not run.
type Refusal struct {
	// Reason has the cause and the next step.
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

// Refusef makes a *Refusal.
func Refusef(format string, args ...any) error { return &Refusal{Reason: fmt.Sprintf(format, args...)} }

// ErrTimeout means that a query was cancelled at Limits.Time.
var ErrTimeout = errors.New("the query was cancelled at its time limit")

// Database is a source or a target that runs SQL.
type Database interface {
	Dialect() Dialect
	// Select gives the sheet the statement's columns, and its rows until the sheet takes
	// no more. It leaves nothing running on the server, then or when ctx ends. ctx has
	// a deadline.
	Select(ctx context.Context, statement Statement, sheet *Sheet) error
}

// Run checks the SQL, and runs it.
func Run(ctx context.Context, db Database, sql string, limits Limits) (*Result, error) {
	statement, err := Check(db.Dialect(), sql)
	if err != nil {
		return nil, err
	}
	if limits.Rows <= 0 {
		limits.Rows = defaultRows
	}
	if limits.Time <= 0 {
		limits.Time = defaultTime
	}
	limited, cancel := context.WithTimeout(ctx, limits.Time)
	defer cancel()
	sheet := newSheet(limits.Rows)
	switch err := db.Select(limited, statement, sheet); {
	case err == nil:
		return &sheet.result, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return nil, fmt.Errorf("%w of %s; narrow it, or allow it longer", ErrTimeout, limits.Time)
	default:
		return nil, err
	}
}
