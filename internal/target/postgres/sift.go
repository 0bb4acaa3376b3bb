package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/target/internal/fold"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// sifter runs steps under savepoints, and so finds the very rows that the server
// refuses. It is the slow way, for steps that have failed or are expected to.
type sifter struct {
	conn *pgx.Conn
	// rest is the step under way and those after it.
	rest []step
	// clashes holds what is known about each batch that has had one.
	clashes map[*fold.Net]*clash
}

// sift leaves out the rows that their batch lets it, and fails at any other.
func sift(ctx context.Context, c *pgx.Conn, steps []step) error {
	s := &sifter{conn: c, clashes: map[*fold.Net]*clash{}}
	for i, st := range steps {
		s.rest = steps[i:]
		if err := s.step(ctx, st); err != nil {
			return err
		}
	}
	return nil
}

func (s *sifter) step(ctx context.Context, st step) error {
	for {
		e, err := s.try(ctx, st, true)
		if isClash(e) && st.action == fold.Upsert && !s.clashOf(st).rewritten {
			if err = s.rewrite(ctx, st); err == nil {
				continue
			}
		}
		if e == nil || err != nil {
			return err
		}
		if len(st.items) == 0 {
			return blame(st.plan.table, e)
		}
		n, e, err := s.shortestFailure(ctx, st, e)
		if err != nil {
			return err
		}
		if n > 1 {
			// If these fail now, the server is fickle, and the refusal is no row's.
			if again, err := s.try(ctx, st.with(st.items[:n-1]), true); err != nil {
				return err
			} else if again != nil {
				return blame(st.plan.table, again)
			}
		}
		culprit := st.with(st.items[n-1 : n])
		fault, err := s.describe(ctx, culprit, e)
		// No row has a value that its column's type refuses, so there is none to remove.
		if err == nil && (st.action != fold.Remove || fault.Column == "" || !hasCode(e, invalidData)) {
			err = rules.Refuse(st.net.Batch, st.net.Batch.Row(culprit.items[0].ID), fault)
		}
		if st.items = st.items[n:]; err != nil || len(st.items) == 0 {
			return err
		}
	}
}

// try runs a step, and undoes it if it is refused for a value or is not to be kept.
func (s *sifter) try(ctx context.Context, st step, keep bool) (*pgconn.PgError, error) {
	session := sessionOf(s.conn)
	return s.within(ctx, st.plan, keep, func() error {
		return session.pipeline(ctx, func() error { return session.queue(st) }).err
	})
}

func (s *sifter) within(ctx context.Context, p *plan, keep bool, work func() error) (*pgconn.PgError, error) {
	if err := run(ctx, s.conn, "savepoint sift"); err != nil {
		return nil, err
	}
	switch err := work(); {
	case err != nil && !hasCode(err, valueFaults...):
		return nil, blame(p.table, err)
	case err == nil && keep:
		return nil, run(ctx, s.conn, "release sift")
	default:
		return serverError(err), run(ctx, s.conn, "rollback to sift; release sift")
	}
}

// shortestFailure finds the fewest leading items that the server refuses, given
// that it refuses all. It starts small, since bad rows often come in runs.
func (s *sifter) shortestFailure(ctx context.Context, st step, e *pgconn.PgError) (int, *pgconn.PgError, error) {
	good, bad := 0, len(st.items)
	for good+1 < bad {
		middle := min(2*good+1, (good+bad)/2)
		again, err := s.try(ctx, st.with(st.items[:middle]), false)
		switch {
		case err != nil:
			return 0, nil, err
		case again != nil:
			bad, e = middle, again
		default:
			good = middle
		}
	}
	return bad, e, nil
}

// describe words the refusal of a step's one item.
func (s *sifter) describe(ctx context.Context, st step, e *pgconn.PgError) (*change.TableError, error) {
	p, row := st.plan, st.net.Batch.Row(st.items[0].ID)
	column := p.columnNamedBy(e)
	if isClash(e) {
		if st.action == fold.Create && e.Code == uniqueViolation {
			st.statement = p.statement(&fold.Group{Action: fold.Create}, change.Skip)
			if again, err := s.try(ctx, st, false); again == nil {
				return rules.Duplicate(row), err
			}
		}
		holders, err := s.holders(ctx, st)
		return change.RowError(row, column, &change.Clash{Holders: holders, Evictable: s.clashOf(st).evictable, Err: refusal(e, "")}), err
	}
	var err error
	if column < 0 {
		_, err = s.within(ctx, p, false, func() (err error) {
			column, err = unparsable(ctx, s.conn, st, st.items[0])
			return err
		})
	}
	return change.RowError(row, column, refusal(e, "")), err
}
