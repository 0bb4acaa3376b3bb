package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// Prepare implements pipeline.Writer.
func (t *Target) Prepare(ctx context.Context, table *change.Table, rows pipeline.Clearing, mark pipeline.Mark) error {
	return t.redefine(ctx, table, mark, func(c *pgx.Conn) error { return t.prepare(ctx, c, table, rows) })
}

// redefine commits DDL for a table together with the mark.
func (t *Target) redefine(ctx context.Context, table *change.Table, mark pipeline.Mark, ddl func(*pgx.Conn) error) error {
	t.dropPlan(table.Source)
	return use(ctx, t.rows, func(c *pgx.Conn) error {
		if err := checkTypes(ctx, c, table); err != nil {
			return err
		}
		if err := t.beginDDL(ctx, c); err != nil {
			return err
		}
		if err := ddl(c); err != nil {
			return blame(table, err)
		}
		return t.commit(ctx, c, mark)
	})
}

// beginDDL bounds the wait for a table's lock, during which the table's
// readers queue up behind us.
func (t *Target) beginDDL(ctx context.Context, c *pgx.Conn) error {
	return run(ctx, c, "begin; "+t.enlistStatement().sql+"; "+boundLockWaits)
}

func checkTypes(ctx context.Context, c *pgx.Conn, table *change.Table) error {
	for _, column := range table.Columns {
		if column.TargetType == "" {
			continue
		}
		_, err := resolveType(ctx, c, column.TargetType)
		if _, bad := errors.AsType[*badType](err); bad {
			return &change.TableError{Table: table.Source, Column: column.Source, Err: err}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Target) prepare(ctx context.Context, c *pgx.Conn, table *change.Table, rows pipeline.Clearing) error {
	shared := isShared(table)
	if table.Existing == change.Merge && len(table.Key) == 0 {
		return rules.Fault(table, rules.ErrMergeNoKey)
	}
	r, err := provide(ctx, c, table)
	if err != nil {
		return err
	}
	p, err := newPlan(table, r)
	if err != nil {
		return err
	}
	needsKey := len(table.Key) > 0 && !p.keyed
	if needsKey && r.nullableKey(table) && t.version < nullableKeyVersion {
		return rules.Fault(table, errNullableKey)
	}
	occupied := false
	if rows == pipeline.RemoveRows {
		err = empty(ctx, c, table, r)
	} else {
		err = c.QueryRow(ctx, hasRowsSQL(table), pgx.QueryExecModeExec).Scan(&occupied)
	}
	switch {
	case err != nil:
		return err
	case occupied && rows == pipeline.ExpectEmpty:
		return rules.Fault(table, rules.HasRows(table))
	case needsKey && (occupied || shared):
		// The copy must replace the rows that are there, or another site is to write
		// meanwhile, so the key cannot wait. Duplicates that are ours to remove are
		// left to Finish.
		if err := buildKey(ctx, c, table, r); !hasCode(err, uniqueViolation) {
			return err
		}
		if shared {
			return rules.Fault(table, rules.Duplicates(table))
		}
	}
	return nil
}

// isShared reports whether the table may have rows that are not the pipeline's.
func isShared(table *change.Table) bool {
	return table.Existing == change.Merge || !table.Site.IsZero()
}

// provide creates the table, or readies the one that is there.
func provide(ctx context.Context, c *pgx.Conn, table *change.Table) (r *relation, err error) {
	if table.Site.IsZero() {
		r, err = describeOne(ctx, c, table.Target)
	} else {
		r, err = describeShared(ctx, c, table)
	}
	switch {
	case err != nil:
		return nil, err
	case !r.exists():
		return create(ctx, c, table, r)
	case isShared(table):
		return r, checkSite(ctx, c, table, r)
	}
	return dropFormerKey(ctx, c, table, r)
}

// dropFormerKey drops a key that we built for other columns.
func dropFormerKey(ctx context.Context, c *pgx.Conn, table *change.Table, r *relation) (*relation, error) {
	i := slices.IndexFunc(r.Constraints, func(k constraint) bool { return k.Ours && !k.covers(table) })
	if i < 0 || !r.Owned {
		return r, nil
	}
	if err := run(ctx, c, "alter table "+qualified(table.Target)+" drop constraint "+rules.Quote(r.Constraints[i].Name)); err != nil {
		return nil, err
	}
	return describeOne(ctx, c, table.Target)
}

var errNullableKey = errors.New("a key with a nullable column needs PostgreSQL 15; upgrade, or choose another `key`")

func hasRowsSQL(table *change.Table) string {
	return "select exists (select from " + ownRows(table) + ")"
}

func createSchemaSQL(table *change.Table) string {
	return "create schema if not exists " + rules.Quote(schemaOf(table.Target))
}

func createSQL(table *change.Table) string {
	columns := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		columns[i] = rules.Quote(column.Target) + " " + declaredType(column)
		if !column.Nullable {
			columns[i] += " not null"
		}
	}
	return "create table " + qualified(table.Target) + " (\n  " + strings.Join(columns, ",\n  ") + "\n)"
}

func create(ctx context.Context, c *pgx.Conn, table *change.Table, r *relation) (*relation, error) {
	if !r.SchemaExists {
		// Tables of one schema are prepared at once. IF NOT EXISTS does not
		// see a schema that is yet to be committed.
		if err := run(ctx, c, lockCreation+"; "+createSchemaSQL(table)); err != nil {
			return nil, err
		}
	}
	err := run(ctx, c, createSQL(table))
	if hasCode(err, uniqueViolation, tableExists) {
		return nil, change.Transient(explain(err)) // another process was quicker
	}
	if err != nil {
		return nil, err
	}
	return describeOne(ctx, c, table.Target)
}

// empty removes the rows, and the key too if we built it, so that the reload
// can use COPY. The key stays if something depends on it, or may: logical
// replication finds rows by it.
func empty(ctx context.Context, c *pgx.Conn, table *change.Table, r *relation) error {
	name := qualified(table.Target)
	switch {
	case r.Referenced:
		return run(ctx, c, replicaStatement.sql+"; delete from "+ownRows(table))
	case !table.Site.IsZero():
		return run(ctx, c, "delete from "+ownRows(table))
	}
	if err := run(ctx, c, "truncate table "+name); err != nil {
		return err
	}
	key := r.key(table)
	if key == nil || !key.Ours || !r.Owned || r.Published || r.Reactive || table.Existing == change.Merge {
		return nil
	}
	err := attempt(ctx, c, "alter table "+name+" drop constraint "+rules.Quote(key.Name))
	if hasCode(err, stillDependedOn) {
		return nil
	}
	return err
}

// buildKey leaves the transaction usable if there are duplicates.
func buildKey(ctx context.Context, c *pgx.Conn, table *change.Table, r *relation) error {
	// The key of several sites is not marked, since none of them may drop it.
	if err := attempt(ctx, c, r.addKey(table)); err != nil || !table.Site.IsZero() {
		return err
	}
	r, err := describeOne(ctx, c, table.Target)
	if err != nil {
		return err
	}
	key := r.key(table)
	if key == nil {
		return rules.Fault(table, fmt.Errorf("the key of target table %s was changed while it was being built; reload the table", table.Target))
	}
	index := qualified(change.Name{Schema: table.Target.Schema, Table: key.Name})
	return run(ctx, c, "comment on index "+index+" is '"+keyComment+"'")
}

// Finish implements pipeline.Writer.
func (t *Target) Finish(ctx context.Context, table *change.Table) error {
	if len(table.Key) == 0 {
		return nil
	}
	t.dropPlan(table.Source)
	return use(ctx, t.rows, func(c *pgx.Conn) error {
		if err := t.beginDDL(ctx, c); err != nil {
			return err
		}
		if err := finish(ctx, c, table); err != nil {
			return blame(table, err)
		}
		return run(ctx, c, "commit")
	})
}

func finish(ctx context.Context, c *pgx.Conn, table *change.Table) error {
	name := qualified(table.Target)
	r, err := describeOne(ctx, c, table.Target)
	if err == nil && r.isTable() && r.key(table) == nil {
		// Look again under the lock: an earlier call whose connection broke
		// may still be building the key.
		r, err = describeLocked(ctx, c, table.Target)
	}
	if err != nil {
		return err
	}
	if p, err := newPlan(table, r); err != nil || p.keyed {
		return err
	}
	if err := buildKey(ctx, c, table, r); !hasCode(err, uniqueViolation) {
		return err
	}
	if isShared(table) {
		return rules.Fault(table, rules.Duplicates(table))
	}
	// Which version stays does not matter: a row that was read twice has
	// changed, and its changes are still to be applied.
	err = run(ctx, c, fmt.Sprintf(`delete from %[1]s where (tableoid, ctid) in (
		select tableoid, ctid from (
			select tableoid, ctid, row_number() over (partition by %[2]s order by ctid desc) as n from %[1]s
		) numbered where n > 1)`, name, rules.ColumnList(table, table.Key...)))
	if err != nil {
		return err
	}
	return buildKey(ctx, c, table, r)
}
