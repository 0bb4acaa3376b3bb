package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/target/internal/fold"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// PostgreSQL checks a unique index row by row, so it refuses a value that moves
// from one row to another although the outcome would be in order. Within a batch,
// rewriting the rows all at once gets past that. A row outside the batch is
// reported as a holder, for the pipeline to bring along.

// clash is what has been done about one batch.
type clash struct {
	rewritten, searched bool
	holders             []change.Key
}

const mostHolders = 20_000

func (s *sifter) clashOf(st step) *clash {
	if s.clashes[st.net] == nil {
		s.clashes[st.net] = &clash{}
	}
	return s.clashes[st.net]
}

// remaining lists the items of the step's batch that are yet to be written so.
func (s *sifter) remaining(st step, actions ...fold.Action) (items []fold.Item) {
	for _, later := range s.rest {
		if later.net == st.net && slices.Contains(actions, later.action) {
			items = append(items, later.items...)
		}
	}
	return items
}

// rewrite deletes the rows that are to be updated, and only then inserts them with
// their new values. Columns that are not ours keep theirs. A refusal changes nothing.
func (s *sifter) rewrite(ctx context.Context, st step) error {
	s.clashOf(st).rewritten = true
	p := st.plan
	if !p.keyed {
		return nil
	}
	var names, values, conditions []string
	for i, a := range p.attributes {
		names, values = append(names, rules.Quote(a.Name)), append(values, p.value(i))
		if p.table.IsKey(i) {
			conditions = append(conditions, p.matchAny(i))
		}
	}
	for _, a := range p.relation.Columns {
		if !a.Generated && !replicates(p.table, a.Name) {
			names, values = append(names, rules.Quote(a.Name)), append(values, "t."+rules.Quote(a.Name))
		}
	}
	name, carried := qualified(p.table.Target), make([]string, len(values))
	for n := range values {
		carried[n] = fmt.Sprintf("%s as v%d", values[n], n)
	}
	st.items = s.remaining(st, fold.Upsert)
	st.statement = p.over(p.all(), false, func(source string) string {
		return fmt.Sprintf(`with gone as (delete from %[1]s t using %s where %s returning %s)
			insert into %[1]s (%[5]s) overriding system value select * from gone where (select count(*) from gone) > 0`,
			name, source, strings.Join(conditions, " and "), strings.Join(carried, ", "), strings.Join(names, ", "))
	})
	_, err := s.try(ctx, st, true)
	return err
}

// matchAny is match for a key column that may be NULL.
func (p *plan) matchAny(i int) string {
	if !p.table.Columns[i].Nullable {
		return p.match(i)
	}
	return fmt.Sprintf("(%s or t.%s is null and u.c%d is null)", p.match(i), rules.Quote(p.attributes[i].Name), i)
}

// uniqueIndex gives an index's terms and condition in SQL, with bare column names.
type uniqueIndex struct {
	Terms, Condition string
	NullsEqual       bool
}

const uniqueIndexQuery = `
	select (select string_agg(pg_get_indexdef(indexrelid, n, true), ', ') from generate_series(1, indnkeyatts) n),
		coalesce(pg_get_expr(indpred, indrelid), 'true'), coalesce((to_jsonb(i) ->> 'indnullsnotdistinct')::bool, false)
	from pg_index i where indrelid = $1::text::regclass and indisunique`

// holders finds the rows that have a unique value which the batch needs. The copy
// has no use for them.
func (s *sifter) holders(ctx context.Context, st step) ([]change.Key, error) {
	known, p, r := s.clashOf(st), st.plan, newReflection(nil, st.plan)
	if known.searched || st.net.Batch.Events[0].Op == change.Read || !r.KeyIsExact() {
		return known.holders, nil
	}
	known.searched = true
	rows, err := s.conn.Query(ctx, uniqueIndexQuery, qualified(p.table.Target))
	if err != nil {
		return nil, err
	}
	indexes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[uniqueIndex])
	if st.items = s.remaining(st, fold.Upsert, fold.Create); err != nil || len(st.items) == 0 {
		return nil, err
	}
	st.statement = p.over(p.all(), false, func(source string) string { return r.holdersSQL(indexes, source) })
	// If some value is refused outright, there are no holders to tell of.
	_, err = s.within(ctx, p, false, func() error {
		return r.read(ctx, s.conn, st, p.table.Key, func(b *change.Batch) error {
			for _, e := range b.Events {
				known.holders = append(known.holders, b.Row(e.After).Key())
			}
			return nil
		})
	})
	return known.holders, err
}

func (r *reflection) holdersSQL(indexes []uniqueIndex, source string) string {
	p := r.plan
	values := make([]string, len(p.attributes))
	for i, a := range p.attributes {
		values[i] = p.value(i) + " as " + rules.Quote(a.Name)
	}
	var queries []string
	for _, index := range indexes {
		held := fmt.Sprintf("select %s from %s t where %s and ", r.list(p.table.Key), qualified(p.table.Target), index.Condition)
		queries = append(queries, held+fmt.Sprintf("(%s) in (select %[1]s from wanted where %s)", index.Terms, index.Condition))
		if index.NullsEqual {
			queries = append(queries, held+fmt.Sprintf("row(%s)::text in (select row(%[1]s)::text from wanted where not row(%[1]s) is not null)", index.Terms))
		}
	}
	return fmt.Sprintf("with wanted as (select %s from %s) %s limit %d", strings.Join(values, ", "), source, strings.Join(queries, " union "), len(indexes)*mostHolders)
}
