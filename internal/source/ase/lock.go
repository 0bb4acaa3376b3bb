package ase

import (
	"context"
	"errors"
	"fmt"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// lockedSQL runs statements while no transaction that has written to the table is
// open. New writers queue behind a waiting lock, so it waits the least it can.
func lockedSQL(table change.Name, statements string) string {
	return fmt.Sprintf("begin tran\nlock table %s in share mode wait 1\n%s\ncommit tran", QuoteName(table), statements)
}

// missedLock finds a time-out, which ASE may report as mere information, and go on.
func (q *Query) missedLock() error {
	for _, message := range q.Messages() {
		if message.Number == ErrLockTableWait {
			return change.Transient(fmt.Errorf("%w: %w", pipeline.ErrBlocked, &message))
		}
	}
	return nil
}

// Locked takes a shared lock on the table for an instant, and returns the number
// that the query gives meanwhile.
func (s *Source) Locked(ctx context.Context, table change.Name, query string) (n int64, err error) {
	q, err := s.Query(ctx, lockedSQL(table, query))
	if err != nil {
		return 0, err
	}
	defer q.abandon()
	for q.NextResult() {
		for q.Next() {
			n = q.Int(0)
		}
	}
	return n, errors.Join(q.missedLock(), q.Finish())
}

// ReadLocked reads a whole table under a shared lock, and then runs the statement
// last in the same transaction.
func (s *Source) ReadLocked(ctx context.Context, t *pipeline.Table, batchRows int, last string) (pipeline.Rows, error) {
	sql, err := selectSQL(t)
	if err != nil {
		return nil, err
	}
	q, err := s.Query(ctx, lockedSQL(t.Source, sql+"\n"+last))
	if err != nil {
		return nil, err
	}
	q.once = true
	return q.rows(t, batchRows)
}
