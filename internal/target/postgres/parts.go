package postgres

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/internal/fold"
)

var (
	savePartStatement    = &statement{sql: "savepoint part"}
	releasePartStatement = &statement{sql: "release part"}
	// originStatement undoes replicaStatement. A role that is always a replica may
	// have no right to set the parameter, and then does not.
	originStatement = &rowStatement{statement: statement{
		sql: `select set_config(name, reset_val, true) from pg_settings where name = 'session_replication_role' and setting <> reset_val`,
	}}
)

// ApplyParts implements pipeline.Writer. No request is open while a part is being
// waited for, so that is never taken for a stall.
func (t *Target) ApplyParts(ctx context.Context, parts pipeline.Parts) error {
	w := workPool.Get().(*work)
	defer w.release()
	var unread error
	err := use(ctx, t.rows, func(c *pgx.Conn) error {
		if err := run(ctx, c, t.beginChanges()); err != nil {
			return err
		}
		written := make(map[change.Name]*change.Table)
		for {
			batches, err := parts.Next()
			if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure of the source
				return blameDeferred(slices.Collect(maps.Values(written)), t.commit(ctx, c, parts.Mark()))
			}
			if unread = err; err != nil {
				return errSource
			}
			for _, b := range batches {
				if len(b.Events) > 0 && written[b.Table.Source] == nil {
					// Whether a part needs a savepoint depends on the table as it is now.
					t.dropPlan(b.Table.Source)
					written[b.Table.Source] = b.Table
				}
			}
			if err := t.applyPart(ctx, c, w, batches); err != nil {
				return err
			}
		}
	})
	if unread != nil {
		return unread
	}
	t.dropBlamedPlan(err)
	return err
}

func (t *Target) applyPart(ctx context.Context, c *pgx.Conn, w *work, batches []*change.Batch) error {
	w.reset()
	if err := t.arrange(ctx, c, w, batches); err != nil || len(w.steps) == 0 {
		return err
	}
	if p := w.steps[len(w.steps)-1].plan; p.linked {
		// The next part may have tables whose triggers must fire.
		w.steps = append(w.steps, step{plan: p, statement: originStatement})
	}
	var opening, closing []*statement
	saved := slices.ContainsFunc(w.steps, step.needsEarlierParts)
	if saved {
		opening, closing = []*statement{savePartStatement}, []*statement{releasePartStatement}
	}
	s := sessionOf(c)
	r := s.pipeline(ctx, func() error {
		if err := s.executeAll(opening); err != nil {
			return err
		}
		if err := s.queue(w.steps...); err != nil {
			return err
		}
		return s.executeAll(closing)
	})
	switch at := r.completed - len(opening); {
	case r.err == nil || at < 0 || at >= len(w.steps):
		return r.err
	case !saved || !hasCode(r.err, valueFaults...):
		return t.explainLost(ctx, c, w.steps[at].plan, w.steps[at:at+1], r.err)
	}
	if err := run(ctx, c, "rollback to part; release part"); err != nil {
		return err
	}
	return sift(ctx, c, w.steps)
}

// needsEarlierParts reports whether the transaction might go on after a refusal of
// the step, or the row at fault could not be found without what came before. Only
// then does a part get a savepoint: from 64 of them on, every other session of the
// server has more work to do for each row that it reads.
func (st step) needsEarlierParts() bool {
	if st.net == nil {
		return false
	}
	p := st.plan
	return st.net.Batch.Conflicts.Refuse != nil || st.action != fold.Upsert && st.action != fold.Delete ||
		p.relation.Reactive || p.relation.Kind != "r" ||
		slices.ContainsFunc(p.relation.Constraints, func(k constraint) bool { return k.Kind != "c" && !k.covers(p.table) })
}
