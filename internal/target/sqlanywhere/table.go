package sqlanywhere

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/sqlany"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// Prepare implements pipeline.Writer. The key is there from the start. A table is
// truncated ahead of the mark's commit, but a site's rows are deleted with it.
func (t *Target) Prepare(ctx context.Context, table *change.Table, rows pipeline.Clearing, mark pipeline.Mark) error {
	var p *plan
	err := t.guard(ctx, table, mark, func(s *session) (err error) {
		p, err = t.prepare(ctx, s, table, rows)
		return err
	})
	if err != nil {
		return err
	}
	return t.transact(ctx, func(tx *transaction) (pipeline.Mark, error) {
		if rows != pipeline.RemoveRows || p.site == nil {
			return mark, nil
		}
		tx.written = append(tx.written, p)
		if err := tx.lock(ctx, table); err != nil {
			return mark, blame(table, err)
		}
		return mark, blame(table, p.deleteRows(ctx, tx.session))
	})
}

func (t *Target) prepare(ctx context.Context, s *session, table *change.Table, rows pipeline.Clearing) (*plan, error) {
	k, err := t.inspect(ctx, s, table)
	if err != nil {
		return nil, err
	}
	for _, f := range k.findings {
		if f.Severity == pipeline.Unmet {
			return nil, rules.Fault(table, errors.New(f.Message))
		}
	}
	created := false
	if k.held == nil {
		err := s.Immediate(ctx, createSQL(table, sqlany.QuoteName(t.nameOf(table))))
		if created = err == nil; !created && !hasCode(err, sqlany.CodeExists) { // another site may be quicker
			return nil, err
		}
	}
	p, err := t.readPlan(ctx, s, table)
	switch {
	case err != nil, created:
	case rows == pipeline.RemoveRows && p.site != nil:
		_, err = p.mayEmpty(ctx, s)
	case rows == pipeline.RemoveRows:
		err = p.empty(ctx, s)
	case rows == pipeline.ExpectEmpty:
		var occupied bool
		if occupied, err = p.hasRows(ctx, s); occupied {
			err = rules.Fault(table, rules.HasRows(table))
		}
	}
	if err == nil && !created && table.Existing != change.Merge && p.site == nil {
		p, err = t.dropFormerKey(ctx, s, p)
	}
	if err != nil {
		return nil, err
	}
	return p, p.ensureKey(ctx, s)
}

// keyName is that of the constraint or index that Syphon makes for a table's key.
func keyName(table *change.Table) string {
	return fmt.Sprintf("syphon_key_%08x", crc32.ChecksumIEEE([]byte(strings.ToLower(table.Target.Table))))
}

func keyList(table *change.Table) string {
	return list(table.Key, func(i int) string { return sqlany.Quote(table.Columns[i].Target) })
}

func primaryKey(table *change.Table) string {
	return "CONSTRAINT " + sqlany.Quote(keyName(table)) + " PRIMARY KEY (" + keyList(table) + ")"
}

// hasPrimaryKey reports whether createSQL gives the table its key.
func hasPrimaryKey(table *change.Table) bool {
	return len(table.Key) > 0 && !slices.ContainsFunc(table.Key, func(i int) bool { return table.Columns[i].Nullable })
}

func uniqueIndexSQL(table *change.Table, quotedName string) string {
	return "CREATE UNIQUE INDEX " + sqlany.Quote(keyName(table)) + " ON " + quotedName + " (" + keyList(table) + ") WITH NULLS NOT DISTINCT"
}

// createSQL is for a table that has passed inspection.
func createSQL(table *change.Table, quotedName string) string {
	var parts []string
	for i, c := range table.Columns {
		declared, _ := declaredType(table, i) // see above
		if !c.Nullable {
			declared += " NOT"
		}
		parts = append(parts, sqlany.Quote(c.Target)+" "+declared+" NULL")
	}
	if hasPrimaryKey(table) {
		parts = append(parts, primaryKey(table))
	}
	return "CREATE TABLE " + quotedName + " (\n  " + strings.Join(parts, ",\n  ") + "\n)"
}

func (p *plan) primary() (sqlany.Index, bool) {
	if len(p.held.Indexes) == 0 {
		return sqlany.Index{}, false
	}
	return p.held.Indexes[0], p.held.Indexes[0].Primary
}

func (p *plan) addKeySQL() string {
	if _, taken := p.primary(); taken || slices.ContainsFunc(p.table.Key, func(i int) bool { return p.fields[i].Nullable }) {
		return uniqueIndexSQL(p.table, p.name)
	}
	return "ALTER TABLE " + p.name + " ADD " + primaryKey(p.table)
}

func (p *plan) ensureKey(ctx context.Context, s *session) error {
	if !p.lacksKey() {
		return nil
	}
	switch err := s.Immediate(ctx, p.addKeySQL()); {
	case isDuplicate(err):
		return rules.Fault(p.table, rules.Duplicates(p.table))
	case hasCode(err, codeIndexExists) && p.site != nil: // another site was quicker
		return nil
	default:
		return err
	}
}

// dropFormerKey drops a key that we built for other columns.
func (t *Target) dropFormerKey(ctx context.Context, s *session, p *plan) (*plan, error) {
	for _, index := range p.held.Indexes {
		if p.isKey(index) {
			continue
		}
		drop, err := p.dropKeySQL(ctx, s, index)
		if drop != "" {
			if err = s.Immediate(ctx, drop); err == nil {
				return t.readPlan(ctx, s, p.table)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

// dropKeySQL gives "" unless the index is a key that we built, and no foreign key would go with it.
func (p *plan) dropKeySQL(ctx context.Context, s *session, index sqlany.Index) (string, error) {
	name := keyName(p.table)
	if !index.Primary {
		if index.Name != name {
			return "", nil
		}
		return "DROP INDEX " + p.name + "." + sqlany.Quote(name), nil
	}
	ours, err := s.number(ctx, "SELECT COUNT(*) FROM SYS.SYSCONSTRAINT WHERE table_object_id = ? AND constraint_name = ?", sqlany.Int(p.held.ID), sqlany.String(name))
	if ours == 0 || err != nil {
		return "", err
	}
	if links, err := readLinks(ctx, s, p.held); links.referred > 0 || err != nil {
		return "", err
	}
	return "ALTER TABLE " + p.name + " DROP PRIMARY KEY", nil
}

// links are the foreign keys that refer to a table.
type links struct {
	// acting counts those that change their own rows when one of the table's is deleted.
	referred, acting int64
}

func readLinks(ctx context.Context, s *session, held *sqlany.Table) (l links, err error) {
	id := sqlany.Int(held.ID)
	l.referred, err = s.number(ctx, "SELECT COUNT(*) FROM SYS.SYSFKEY k JOIN SYS.SYSTAB t ON t.table_id = k.primary_table_id WHERE t.object_id = ?", id)
	if l.referred > 0 && err == nil {
		l.acting, err = s.number(ctx, `SELECT COUNT(*) FROM SYS.SYSTRIGGER g JOIN SYS.SYSTAB t ON t.table_id = g.table_id
			WHERE t.object_id = ? AND g.foreign_table_id <> g.table_id AND g."event" = 'D' AND g.referential_action IN ('C', 'D', 'N')`, id)
	}
	return l, err
}

const dropForeignKey = "; drop that foreign key, and let `syphon cutover` add it"

// mayEmpty fails if deleting the rows would change those of another table, unseen.
func (p *plan) mayEmpty(ctx context.Context, s *session) (links, error) {
	l, err := readLinks(ctx, s, p.held)
	if l.acting == 0 || err != nil {
		return l, err
	}
	if occupied, err := p.hasRows(ctx, s); !occupied {
		return l, err
	}
	return l, rules.Fault(p.table, fmt.Errorf("emptying target table %s would change another, whose foreign key acts on a delete"+dropForeignKey, p.table.Target))
}

// empty removes the rows, and commits.
func (p *plan) empty(ctx context.Context, s *session) error {
	links, err := p.mayEmpty(ctx, s)
	if err != nil {
		return err
	}
	if links.referred == 0 {
		if err := s.Immediate(ctx, "TRUNCATE TABLE "+p.name); !hasCode(err, sqlany.CodeDenied) {
			return err
		}
	}
	if err = p.deleteRows(ctx, s); err == nil {
		err = s.Commit(ctx)
	}
	if breaksReference(err) {
		return rules.Fault(p.table, explain(err, "%s, so target table %s cannot be emptied"+dropForeignKey, p.table.Target))
	}
	return err
}

// Finish implements pipeline.Writer. It has work only if the key was dropped since Prepare.
func (t *Target) Finish(ctx context.Context, table *change.Table) error {
	defer t.dropPlan(table)
	return use(ctx, t.rows, func(s *session) error {
		p, err := t.readPlan(ctx, s, table)
		if err != nil {
			return err
		}
		return blame(table, p.ensureKey(ctx, s))
	})
}
