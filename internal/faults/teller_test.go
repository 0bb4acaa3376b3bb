package faults

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// teller reads the bank's total on the target all the time, while it is watching.
type teller struct {
	readings atomic.Int64

	// mu is held over each reading, so that none outlasts the watch.
	mu    sync.Mutex
	on    bool
	found violations
}

func newTeller(t *testing.T, database string) *teller {
	e := new(teller)
	var running sync.WaitGroup
	running.Go(func() {
		// Tests crash and restore the server, so a failed connection is no violation.
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if conn, err := pgx.Connect(ctx, database); err == nil {
				for ctx.Err() == nil && e.read(ctx, conn) == nil {
					time.Sleep(4 * time.Millisecond)
				}
				_ = conn.Close(ctx)
			}
		}
	})
	t.Cleanup(func() {
		if running.Wait(); e.readings.Load() == 0 && !t.Failed() {
			t.Error("the bank's total was never read")
		}
	})
	return e
}

func (e *teller) read(ctx context.Context, conn *pgx.Conn) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.on {
		return nil
	}
	var total int64
	err := conn.QueryRow(ctx, "select coalesce(sum(body::int), 0) from (select body from checking union all select body from savings) bank").Scan(&total)
	if err != nil {
		return err
	}
	if e.readings.Add(1); total != bankTotal {
		e.found.add(split, "the bank had %d, and not %d", total, bankTotal)
	}
	return nil
}

func (e *teller) watch(on bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.on = on
}

func (e *teller) watching() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.on
}

// take returns what has been found since the last call. A nil teller finds nothing.
func (e *teller) take() (found violations) {
	if e == nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	found, e.found = e.found, nil
	return found
}
