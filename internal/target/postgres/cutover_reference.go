package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// partitionedNotValidVersion first lets a partitioned table's foreign key be NOT VALID.
const partitionedNotValidVersion = 18_0000

func (p *cutoverPlanner) foreignKeys(_ context.Context, t *cutoverTable) error {
	for _, key := range t.ForeignKeys {
		i := slices.IndexFunc(p.tables, func(other *cutoverTable) bool { return other.Table.Source == key.Parent.Source })
		if i < 0 {
			p.leave(t, "foreign key", key.Name, "it refers to %s, which is not a plain table on the target", key.Parent.Source)
			continue
		}
		p.foreignKey(t, p.tables[i], key)
	}
	return nil
}

func (p *cutoverPlanner) foreignKey(t, parent *cutoverTable, key change.ForeignKey) {
	want := cutoverReference{Parent: parent.name, Columns: t.columnNames(key.Columns), ParentColumns: parent.columnNames(key.ParentColumns)}
	want.Name = p.claim(t.cutoverRelation, "foreign key", key.Name, func(name string) bool {
		return slices.ContainsFunc(t.References, func(r cutoverReference) bool { return r.Name == name && r.equals(want) })
	}).Table
	what, quoted := "foreign key "+want.Name, rules.Quote(want.Name)
	validate := func() {
		p.plan.Afterwards = append(p.plan.Afterwards, t.task("validation of "+what, t.alter()+"validate constraint "+quoted))
	}
	if slices.ContainsFunc(t.References, want.equals) {
		// One of the user's that is not valid may be meant to stay so.
		if slices.ContainsFunc(t.References, func(r cutoverReference) bool { return r.Name == want.Name && !r.Valid }) {
			validate()
		}
		return
	}
	for n, i := range key.Columns {
		if from, to := &t.columns[i], &parent.columns[key.ParentColumns[n]]; !p.joinable(from.Base.OID, to.Base.OID) {
			p.leave(t, "foreign key", key.Name, "column %s of type %s cannot refer to %s.%s of type %s", from.Name, from.Type, parent.name, to.Name, to.Type)
			return
		}
	}
	add := fmt.Sprintf("%sadd constraint %s foreign key (%s) references %s (%s)", t.alter(), quoted,
		rules.ColumnList(t.Table, key.Columns...), qualified(parent.name), rules.ColumnList(parent.Table, key.ParentColumns...))
	if key.MatchFull {
		add += " match full"
	}
	switch {
	case !parent.canBeParent(want.ParentColumns):
		p.leave(t, "foreign key", key.Name, "%s has no unique index that it could refer to", parent.name)
	case t.Kind == "p" && p.target.version < partitionedNotValidVersion:
		p.leave(t, "foreign key", key.Name, "on a partitioned table it blocks writes while every row is checked; at a quiet time, run: %s", add)
	default:
		task := t.task(what, add+" not valid")
		task.Unless = t.hasConstraintSQL(want.Name)
		p.plan.Switch = append(p.plan.Switch, task)
		t.References, parent.referredTo = append(t.References, want), true
		validate()
	}
}

// equals ignores the names, and the order of the pairs of columns.
func (r cutoverReference) equals(other cutoverReference) bool {
	if r.Parent != other.Parent || len(r.Columns) != len(other.Columns) {
		return false
	}
	for n, column := range r.Columns {
		if at := slices.Index(other.Columns, column); at < 0 || other.ParentColumns[at] != r.ParentColumns[n] {
			return false
		}
	}
	return true
}

// canBeParent reports whether a foreign key can refer to the columns.
func (r *cutoverRelation) canBeParent(columns []string) bool {
	return slices.ContainsFunc(r.Built, func(x cutoverIndex) bool {
		return x.Valid && x.Unique && !x.Deferrable && slices.Equal(slices.Sorted(slices.Values(x.Columns)), slices.Sorted(slices.Values(columns)))
	})
}

// cutoverFamilies are the types that a B-tree compares with each other.
var cutoverFamilies = [][]uint32{
	{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID},
	{pgtype.Float4OID, pgtype.Float8OID},
	{pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID},
}

// joinable follows the server's rule: the parent's index must compare the two
// types, or the child's must convert implicitly.
func (p *cutoverPlanner) joinable(child, parent uint32) bool {
	if parent == pgtype.VarcharOID { // it is indexed as text
		parent = pgtype.TextOID
	}
	return child == parent || p.casts[[2]uint32{child, parent}] || slices.ContainsFunc(cutoverFamilies, func(family []uint32) bool {
		return slices.Contains(family, child) && slices.Contains(family, parent)
	})
}
