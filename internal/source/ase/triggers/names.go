package triggers

import (
	"crypto/sha256"
	"encoding/hex"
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
		prefix: fmt.Sprintf("syphon_%s_%s_%s_", slug(c.pipeline), slug(table.Table), digest(8, c.pipeline, table.Table)),
		state:  change.Name{Schema: table.Schema, Table: c.stateTable()},
	}
}

// stateTable has a row for each captured table of its owner.
func (c *Capture) stateTable() string {
	return fmt.Sprintf("syphon_%s_%s_state", slug(c.pipeline), digest(8, c.pipeline))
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

func digest(digits int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:digits]
}

// label fits text into a varchar(255) in any character set, and keeps
// different texts different.
func label(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || c == '%' || c == '\\' {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	if b.Len() > 255 {
		return b.String()[:230] + "..." + digest(16, text)
	}
	return b.String()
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
