package logscan

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
)

// clock reads the source's, in microseconds.
func clock(ctx context.Context, source *ase.Source) (now int64, err error) {
	err = source.Rows(ctx, "select getutcdate()", func(q *ase.Query) { now = q.Columns()[0].Micros(q.Values()[0]) })
	return now, err
}

// hurry is the beat that this process waits for, which need not wait for the next poll.
type hurry struct {
	wanted atomic.Int64
	wake   chan struct{}
}

// Beat implements [pipeline.LogGauge]. A poll that begins at a later tick of the source's
// clock reads all that has been committed by now.
func (c *Station) Beat(ctx context.Context) (int64, error) {
	beat, err := c.NextBeat(ctx)
	if err == nil {
		c.hurry.wanted.Store(beat)
		spooled.Signal(c.hurry.wake)
	}
	return beat, err
}

// NextBeat implements [pipeline.LogGauge].
func (c *Station) NextBeat(ctx context.Context) (int64, error) {
	now, err := clock(ctx, c.source)
	return now + 1, err
}

// writeHeartbeats keeps an idle log moving, if the file asks for that. Capture needs none.
func (c *Station) writeHeartbeats(ctx context.Context) {
	every := c.settings.LogScan.Heartbeat.Every
	for every > 0 && spooled.Pause(ctx, every, nil) {
		sql := fmt.Sprintf("update %[1]s set beat = beat + 1, written = getutcdate()\nif @@rowcount = 0 insert into %[1]s values (1, getutcdate())", ase.QuoteName(c.heartbeatTable()))
		if err := c.source.Exec(ctx, sql); err != nil && ctx.Err() == nil {
			c.ledger.Warn("the heartbeat table cannot be written", "error", err)
		}
	}
}
