package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/internal/litestore"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// Check implements pipeline.Writer.
func (t *Target) Check(ctx context.Context, tables []*change.Table, stage func(*change.Table) pipeline.Stage) ([]pipeline.Finding, error) {
	relations, occupied := make([]relation, len(tables)), make([]bool, len(tables))
	err := t.db.View(ctx, func(c *sql.Conn) error {
		listed, err := listRelations(ctx, c)
		if err != nil {
			return err
		}
		for i, table := range tables {
			r, err := new(listed[foldCase(table.Target.Table)]).complete(ctx, c, table)
			if err == nil && r.kind == "table" && !r.ignoresSite(table) {
				occupied[i], err = hasRows(ctx, c, table)
			}
			if err != nil {
				return err
			}
			relations[i] = *r
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var findings []pipeline.Finding
	if err := rules.Writable(t.path); err != nil {
		findings = append(findings, pipeline.Finding{Severity: pipeline.Unmet, Message: err.Error()})
	}
	taken := make(map[string]*change.Table)
	for i, table := range tables {
		k := inspect(table, &relations[i])
		name := foldCase(table.Target.Table)
		if other := taken[name]; other != nil {
			k.report(pipeline.Unmet, "", "SQLite takes its name for that of %s; choose another with `target`", other.Source)
		}
		taken[name] = table
		switch {
		case stage(table) == pipeline.Fresh && occupied[i] && table.Existing != change.Merge && table.Existing != change.Empty:
			k.report(pipeline.Unmet, "", "%v", rules.HasRows(table))
		case stage(table) == pipeline.Emptied && occupied[i]:
			k.report(pipeline.Warning, "", "%v", rules.LeftOver(table))
		case stage(table) >= pipeline.Started && relations[i].kind == "":
			k.report(pipeline.Unmet, "", "%v", rules.Missing(table))
		}
		findings = append(findings, k.findings...)
	}
	return findings, nil
}

func hasRows(ctx context.Context, c *sql.Conn, t *change.Table) (occupied bool, err error) {
	err = c.QueryRowContext(ctx, "select exists (select 1 from "+ownRows(t)+")").Scan(&occupied)
	return occupied, err
}

// inspection is the findings about one table's definition.
type inspection struct {
	table    *change.Table
	relation *relation
	findings []pipeline.Finding
}

func (k *inspection) report(severity pipeline.Severity, sqlText, format string, args ...any) {
	k.findings = append(k.findings, pipeline.Finding{
		Severity: severity, Table: k.table.Source, Message: fmt.Sprintf(format, args...), SQL: sqlText,
	})
}

func inspect(t *change.Table, r *relation) *inspection {
	k := &inspection{table: t, relation: r}
	name := foldCase(t.Target.Table)
	if strings.HasPrefix(name, "sqlite_") || slices.Contains(litestore.Tables, name) || r.kind != "" && r.kind != "table" {
		k.report(pipeline.Unmet, "", "the name %s is reserved or in use on the target, and not for a table; choose another with `target`", t.Target)
		return k
	}
	if r.ignoresSite(t) {
		k.report(pipeline.Unmet, "", "%v", rules.Unshared(t))
		return k
	}
	if t.Existing == change.Merge && len(t.Key) == 0 {
		k.report(pipeline.Unmet, "", "%v", rules.ErrMergeNoKey)
	}
	replicated := make(map[string]bool)
	for i, c := range t.Columns {
		if replicated[foldCase(c.Target)] {
			k.report(pipeline.Unmet, "", "column %q differs from another only in case, which SQLite ignores; use `rename`", c.Target)
		}
		replicated[foldCase(c.Target)] = true
		k.column(i)
	}
	var primary []string
	foreign := false // the primary key has a column that is not replicated
	for _, a := range r.columns {
		ours := replicated[foldCase(a.name)]
		if a.primary {
			primary, foreign = append(primary, foldCase(a.name)), foreign || !ours
		}
		isRowID := a.primary && strings.EqualFold(a.declared, "integer")
		if !ours && a.notNull && !a.hasDefault && !a.generated && !isRowID {
			k.report(pipeline.Unmet, "", "target column %q is NOT NULL, has no default and is not replicated; give it a default, or allow NULL", a.name)
		}
	}
	same := len(primary) == len(t.Key) &&
		!slices.ContainsFunc(t.Key, func(i int) bool { return !slices.Contains(primary, foldCase(t.Columns[i].Target)) })
	if len(t.Key) > 0 && len(primary) > 0 && !r.keyed && !foreign && !same {
		k.report(pipeline.Unmet, "", "the target's primary key (%s) conflicts with the key (%s); recreate the table, or set `key` to match",
			strings.Join(primary, ", "), rules.ColumnList(t, t.Key...))
	}
	return k
}

func (k *inspection) column(i int) {
	t, c := k.table, k.table.Columns[i]
	if c.TargetType != "" && !isTypeName(c.TargetType) {
		k.report(pipeline.Unmet, "", "%v", badType(c))
		return
	}
	declared := declaredType(c)
	if k.relation.kind != "" {
		a := k.relation.column(c.Target)
		if a == nil {
			k.report(pipeline.Unmet, "alter table "+tableName(t)+" add column "+rules.Quote(c.Target)+" "+declared+";", "%v", rules.MissingColumn(t, i))
			return
		}
		if a.generated {
			k.report(pipeline.Unmet, "", "target column %q is generated; leave it out with `exclude`", c.Target)
		}
		declared = a.declared
	}
	switch {
	case !alters(declared, c.Type), i == t.SiteColumn():
	case c.TargetType == "":
		k.report(pipeline.Unmet, "", "target column %q is %s, in which SQLite alters %s values; make it %s, or accept that by naming its type under `types`",
			c.Target, declared, c.Type, declaredType(c))
	default:
		k.report(pipeline.Warning, "", "column %q is %s on the target, in which SQLite alters %s values; remove it from `types` to keep them exact",
			c.Target, declared, c.Type)
	}
}
