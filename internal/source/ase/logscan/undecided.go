package logscan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
)

// longestPrepared bounds how long a prepared transaction holds the truncation point. It is
// not known that the server logs every outcome with a record of its own.
const longestPrepared = 10 * time.Minute

// undecided takes an ENDXACT that neither commits nor aborts.
func (r *reading) undecided(tx *transaction, record *dbcclog.Record) error {
	switch {
	case tx == nil:
		return nil
	case record.Prepared && len(tx.tables) > 0:
		tx.prepared, tx.since = true, record.Time
		return nil
	}
	return r.stop(fmt.Sprintf("a transaction that wrote to it ends at log record %s in a state that Syphon does not know", record.At), r.giveUp(tx)...)
}

// giveUp returns the tables that the transaction wrote to.
func (r *reading) giveUp(tx *transaction) []int32 {
	r.forget(tx)
	tx.abort()
	return slices.Sorted(maps.Keys(tx.tables))
}

// expire adds a gap for each table of a transaction that has been prepared for too long.
func (r *reading) expire(own *transaction, now int64) error {
	for _, tx := range r.open {
		if !tx.prepared {
			continue
		}
		if tx.since = cmp.Or(tx.since, now); now-tx.since < longestPrepared.Microseconds() {
			continue
		}
		cause := fmt.Sprintf("the transaction of log record %s wrote to it and was prepared, and after %.0f minutes the log does not show how it ended", tx.session, longestPrepared.Minutes())
		if err := r.addGaps(own, cause, r.giveUp(tx)); err != nil {
			return err
		}
	}
	return nil
}

// expirePrepared is for when the log has been read to its end.
func (s *scanner) expirePrepared(ctx context.Context) error {
	if !slices.ContainsFunc(slices.Collect(maps.Values(s.reading.open)), func(tx *transaction) bool { return tx.prepared }) {
		return nil
	}
	var now int64 // local, as the log's times are
	if err := s.reader.Rows(ctx, "select getdate()", func(q *ase.Query) { now = q.Columns()[0].Micros(q.Values()[0]) }); err != nil {
		return err
	}
	return s.write(ctx, nil, func(r *reading) error {
		return s.spoolOwn(r, func(own *transaction) error { return r.expire(own, now) })
	})
}
