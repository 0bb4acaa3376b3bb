package pipeline

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/syphon-cdc/syphon/internal/config"
)

// rations bound the load that copies and comparisons put on the two sides.
type rations struct {
	// streams leaves one connection on each side for the tables that are following.
	streams  *semaphore.Weighted
	throttle *rate.Limiter // nil for none
	// chunkRows is at most a second's worth under a throttle, so that the waiting
	// is done between queries, while the source holds no lock for us.
	chunkRows int
	batch     int
}

func newRations(cfg *config.Pipeline) *rations {
	r := &rations{
		streams:   semaphore.NewWeighted(int64(min(cfg.Copy.Writers, cfg.Source.Connections/len(cfg.ByTarget())-1, cfg.Target.Connections-1))),
		chunkRows: cfg.Copy.ChunkRows,
		batch:     cmp.Or(cfg.Copy.BatchRows, copyBatchRows),
	}
	if n := cfg.Copy.RowsPerSecond; n > 0 {
		r.throttle, r.chunkRows = rate.NewLimiter(rate.Limit(n), n), min(r.chunkRows, n)
		r.throttle.AllowN(time.Now(), n) // start empty, so that the first second is no burst
	}
	return r
}

// stream runs work that holds a connection to each side for long.
func (r *rations) stream(ctx context.Context, work func() error) error {
	if err := r.streams.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.streams.Release(1)
	return work()
}

// fare is what one range has been allowed by the throttle.
type fare struct {
	*rations
	paid int64
}

// pay waits until the throttle allows that many rows in all, which is at most one
// burst more than before.
func (f *fare) pay(ctx context.Context, rows int64) error {
	if f.throttle == nil || rows <= f.paid {
		return nil
	}
	due := rows - f.paid
	f.paid = rows
	return f.throttle.WaitN(ctx, int(due))
}

// prepay pays for the rows that one of some ranges is expected to have.
func (f *fare) prepay(ctx context.Context, tableRows int64, ranges int) error {
	return f.pay(ctx, min(int64(f.chunkRows), tableRows/int64(max(ranges, 1))))
}

func (r *rations) batchRows() int { return min(r.batch, r.chunkRows) }
