package ase

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// Quote delimits a name. Brackets need no session option, so they also work
// in a trigger that a DBA creates. ASE has no escape for ] within them;
// Describe and List keep such names from getting here.
func Quote(name string) string { return "[" + name + "]" }

// QuoteName delimits a table's owner and name.
func QuoteName(n change.Name) string { return Quote(n.Schema) + "." + Quote(n.Table) }

// quotable also refuses line breaks, with which a name could end a batch in a
// printed script.
func quotable(name string) bool { return !strings.ContainsAny(name, "]\r\n\x00") }

// Literal quotes a string.
func Literal(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// List joins the text of each item with commas.
func List[T any](items []T, text func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = text(item)
	}
	return strings.Join(parts, ", ")
}

// IDList joins object ids with commas.
func IDList(ids []int64) string {
	return List(ids, func(id int64) string { return strconv.FormatInt(id, 10) })
}

// TypeSQL is a type to convert to that holds and compares values as the
// column does.
func TypeSQL(c *pipeline.ColumnDefinition) string {
	varying := "var"
	if !c.Nullable && (c.Type.Kind == change.Char || c.Native == "binary") {
		varying = ""
	}
	switch {
	case c.Long:
		return c.Native
	case IsUnicode(c):
		return fmt.Sprintf("uni%schar(%d)", varying, c.Type.Length)
	case c.Type.Kind.IsText():
		return fmt.Sprintf("%schar(%d)", varying, c.Size)
	case c.Type.Kind == change.Binary:
		return fmt.Sprintf("%sbinary(%d)", varying, c.Size)
	case c.Native == "numeric", c.Native == "decimal":
		return fmt.Sprintf("numeric(%d,%d)", c.Type.Precision, c.Type.Scale)
	default:
		return c.Native
	}
}

// IsUnicode reports whether the column is stored as UTF-16.
func IsUnicode(c *pipeline.ColumnDefinition) bool { return strings.HasPrefix(c.Native, "uni") }

var ownObject = regexp.MustCompile(`(?i)^syphon_(\w*[0-9a-f]{8}_(chg|state|ins|upd|del|bcp)|repagent|repagent_tables)$`)

// ScratchName matches the objects of a selftest. Its group is the run's id.
var ScratchName = regexp.MustCompile(`^syphon_selftest_([0-9a-f]{24})_\d+_\w+$`)

// IsOurs reports whether an object's name is of the form that Syphon gives its
// own, in any pipeline or selftest.
func IsOurs(name string) bool { return ownObject.MatchString(name) || ScratchName.MatchString(name) }
