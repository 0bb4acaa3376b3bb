package triggers

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// names spells one table's objects. They all belong to the table's owner, so
// that ASE checks no permission of the application's when a trigger writes.
// Objects are found by these names, so they must not change between releases.
type names struct {
	table  change.Name
	prefix string
	state  change.Name
}

func (c *Capture) namesOf(table change.Name) names {
	return names{
		table:  table,
		prefix: fmt.Sprintf("syphon_%s_%s_%s_", slug(c.pipeline), slug(table.Table), ase.Digest(8, c.pipeline, table.Table)),
		state:  change.Name{Schema: table.Schema, Table: c.stateTable()},
	}
}

// stateTable has a row for each captured table of its owner.
func (c *Capture) stateTable() string {
	return fmt.Sprintf("syphon_%s_%s_state", slug(c.pipeline), ase.Digest(8, c.pipeline))
}

func (n names) changes() change.Name {
	return change.Name{Schema: n.table.Schema, Table: n.prefix + "chg"}
}

func (n names) trigger(op operation) change.Name {
	return change.Name{Schema: n.table.Schema, Table: n.prefix + op.String()[:3]}
}

func (n names) changesSQL() string { return ase.QuoteName(n.changes()) }
func (n names) stateSQL() string   { return ase.QuoteName(n.state) }

// stateRow is the condition that picks the table's row of the state table.
func (n names) stateRow() string { return "table_name = " + ase.Literal(n.table.Table) }

var notPlain = regexp.MustCompile(`[^a-z0-9_]+`)

// slug is the readable part of a name. The digest beside it keeps it unique.
func slug(name string) string {
	plain := notPlain.ReplaceAllString(strings.ToLower(name), "_")
	return plain[:min(len(plain), 40)]
}

// operation is a set of the statements that fire a trigger.
type operation uint8

const (
	onInsert operation = 1 << iota
	onUpdate
	onDelete
)

var operations = []operation{onInsert, onUpdate, onDelete}

func (op operation) String() string {
	return map[operation]string{onInsert: "insert", onUpdate: "update", onDelete: "delete"}[op]
}
