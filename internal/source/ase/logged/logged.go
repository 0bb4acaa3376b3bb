// Package logged is what the two captures of ASE's log have in common on the source:
// marking tables, the secondary truncation point, and judging filters.
package logged

import (
	"fmt"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// PointSQL picks the secondary truncation point of the database.
const PointSQL = "master..syslogshold where dbid = db_id() and name = '$replication_truncation_point'"

// StatMarked is the bit of sysobjects.sysstat for a table whose changes are logged whole.
const StatMarked = 0x8000

// Has reports whether the log has the column's value as a query gives it.
func Has(c *pipeline.ColumnDefinition) bool { return !c.Long && !c.Computed && !c.Encrypted }

// ProcName is a table as the replication procedures take it.
func ProcName(n change.Name) string {
	if n.Schema == "dbo" || n.Schema == "" {
		return ase.Literal(n.Table)
	}
	return ase.Literal(n.String())
}

// MarkSQL marks the table unless it is marked.
func MarkSQL(t *pipeline.Table) string {
	// The owner tells apart tables of one name, which could not both be marked otherwise.
	return fmt.Sprintf("if exists (select 1 from sysobjects where id = %d and sysstat >= 0) exec sp_setreptable %s, 'true', %s",
		t.Definition.ID, ProcName(t.Source), map[bool]string{true: "'owner_off'", false: "'owner_on'"}[t.Source.Schema == "dbo"])
}

// UnmarkSQL undoes MarkSQL.
func UnmarkSQL(table change.Name) string {
	return fmt.Sprintf("exec sp_setreptable %s, 'false'", ProcName(table))
}

// OmitLongSQL keeps a marked table's long values out of the log, since they are read by key.
func OmitLongSQL(table change.Name) string {
	return fmt.Sprintf("exec sp_setrepcol %s, null, 'do_not_replicate'", ProcName(table))
}

// LongWarning is for a table with long columns that is yet to be marked.
func LongWarning(table change.Name) pipeline.Finding {
	return pipeline.Finding{Severity: pipeline.Warning, Table: table,
		Message: "it has long columns, so marking it may lock it while ASE visits each value; if it is large, run `syphon setup FILE` at a quiet time"}
}

// MarkFindings refuses a table that cannot be marked.
func MarkFindings(table change.Name) []pipeline.Finding {
	if !strings.Contains(table.Schema+table.Table, ".") {
		return nil
	}
	return []pipeline.Finding{{Severity: pipeline.Unmet, Table: table,
		Message: "sp_setreptable would take the dot in its name for that after an owner; rename it, or follow it with `capture: triggers`"}}
}

// ColumnFindings refuses what would need a value that the log lacks.
func ColumnFindings(t *pipeline.Table) (findings []pipeline.Finding) {
	refuse := func(c *pipeline.ColumnDefinition, use, next string) {
		if !Has(c) {
			findings = append(findings, pipeline.Finding{Severity: pipeline.Unmet, Table: t.Source, Message: fmt.Sprintf(
				"column %s is long, computed or encrypted, so the log lacks its value, and it cannot be %s; %s", c.Name, use, next)})
		}
	}
	for i := range t.Columns {
		if len(t.Key) == 0 {
			refuse(t.Column(i), "read without a key", "`exclude` it, or name unique columns with `key`")
		} else if t.IsKey(i) {
			refuse(t.Column(i), "part of the key", "give another `key`")
		}
	}
	filter, _ := ase.TableFilter(t) // the source's own check reports that
	for _, defined := range filter.Columns() {
		refuse(&t.Definition.Columns[defined], "in a where", "filter on other columns")
	}
	return findings
}

// LogPagesSQL gives the pages that the log has, and those that are free.
const LogPagesSQL = "select data_pages(db_id(), 8), lct_admin('logsegment_freepages', db_id())"

// Held describes that many pages which are kept for us.
func Held(pages, free int64, pageSize int, limit config.Size) (held pipeline.HeldLog) {
	if held.Bytes = pages * int64(pageSize); held.Bytes >= int64(limit) || pages > free {
		held.Warnings = append(held.Warnings, fmt.Sprintf(
			"the source keeps %s of its log for this pipeline, with %s free and a log_warning of %s, and its writers stop when the log is full; get the pipeline running, or tear it down",
			config.Size(held.Bytes), config.Size(free*int64(pageSize)), limit))
	}
	return held
}

// AppendSwapped turns big-endian UTF-16 into that of a query.
func AppendSwapped(dst, units []byte) []byte {
	for ; len(units) >= 2; units = units[2:] {
		dst = append(dst, units[1], units[0])
	}
	return append(dst, units...)
}
