package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	codes "modernc.org/sqlite/lib"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/target/internal/litestore"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// relation is what the file has under a target table's name.
type relation struct {
	kind      string // table, view or index; empty if there is nothing
	columns   []column
	keyed     bool // an upsert on the key is possible
	triggered bool
	// keyedWithoutSite is set when one is possible on the rest of the key instead.
	keyedWithoutSite bool
}

type column struct {
	name, declared                          string
	notNull, hasDefault, primary, generated bool
}

func describe(ctx context.Context, c *sql.Conn, t *change.Table) (*relation, error) {
	r := new(relation)
	err := c.QueryRowContext(ctx, `select type, exists (select 1 from sqlite_schema where type = 'trigger' and tbl_name = ?1 collate nocase)
		from sqlite_schema where name = ?1 collate nocase and type <> 'trigger'`, t.Target.Table).Scan(&r.kind, &r.triggered)
	if errors.Is(err, sql.ErrNoRows) {
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	return r.complete(ctx, c, t)
}

// listRelations gives what describe starts from, for every name with its case folded.
// sqlite_schema has no index, so asking for each of many tables would take far longer.
func listRelations(ctx context.Context, c *sql.Conn) (map[string]relation, error) {
	rows, err := c.QueryContext(ctx, `select type, iif(type = 'trigger', tbl_name, name) from sqlite_schema`)
	if err != nil {
		return nil, err
	}
	all := map[string]relation{}
	for rows.Next() {
		var kind, name string
		if err := rows.Scan(&kind, &name); err != nil {
			return nil, errors.Join(err, rows.Close())
		}
		r := all[foldCase(name)]
		if kind == "trigger" {
			r.triggered = true
		} else {
			r.kind = kind
		}
		all[foldCase(name)] = r
	}
	return all, rows.Err()
}

// complete adds a table's columns and keys to its kind.
func (r *relation) complete(ctx context.Context, c *sql.Conn, t *change.Table) (*relation, error) {
	if r.kind != "table" {
		return r, nil
	}
	rows, err := c.QueryContext(ctx, `select name, type, "notnull", dflt_value is not null, pk > 0, hidden > 1 from pragma_table_xinfo(?, 'main')`, t.Target.Table)
	if err != nil {
		return nil, err
	}
	for rows.Next() {
		var a column
		if err := rows.Scan(&a.name, &a.declared, &a.notNull, &a.hasDefault, &a.primary, &a.generated); err != nil {
			return nil, errors.Join(err, rows.Close())
		}
		r.columns = append(r.columns, a)
	}
	if err := rows.Err(); err != nil || len(t.Key) == 0 {
		return r, err
	}
	if r.keyed, err = canUpsert(ctx, c, t); err == nil && !r.keyed && t.SiteColumn() >= 0 {
		rest := *t
		rest.Key = slices.DeleteFunc(slices.Clone(t.Key), func(i int) bool { return i == t.SiteColumn() })
		r.keyedWithoutSite, err = canUpsert(ctx, c, &rest)
	}
	return r, err
}

// canUpsert lets SQLite be the judge of which indexes fit a conflict clause.
func canUpsert(ctx context.Context, c *sql.Conn, t *change.Table) (bool, error) {
	err := exec(ctx, c, fmt.Sprintf("explain insert into %s (%s) values (null) on conflict (%s) do nothing",
		tableName(t), rules.ColumnList(t, t.Key[0]), keyTerms(t)))
	if litestore.Code(err) == codes.SQLITE_ERROR {
		return false, nil
	}
	return err == nil, err
}

// ignoresSite reports whether a table that exists cannot keep t's rows apart from
// those of other sites.
func (r *relation) ignoresSite(t *change.Table) bool {
	return !t.Site.IsZero() && r.kind == "table" && (r.column(t.Site.Column) == nil || r.keyedWithoutSite)
}

// foldCase gives the form in which SQLite compares names: only ASCII letters
// have a case.
func foldCase(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

func (r *relation) column(name string) *column {
	i := slices.IndexFunc(r.columns, func(c column) bool { return foldCase(c.name) == foldCase(name) })
	if i < 0 {
		return nil
	}
	return &r.columns[i]
}

func tableName(t *change.Table) string { return "main." + rules.Quote(t.Target.Table) }

// ownRows names the table as t, with a WHERE for the rows that are the pipeline's.
func ownRows(t *change.Table) string { return tableName(t) + " as t where " + isOwn(t, "t.") }

// isOwn is the condition for such a row. The column's affinity applies to the value.
func isOwn(t *change.Table, qualifier string) string {
	if t.Site.IsZero() {
		return "1"
	}
	return qualifier + rules.Quote(t.Site.Column) + " = " + siteValue(t)
}

func siteValue(t *change.Table) string {
	return "'" + strings.ReplaceAll(t.Site.Value, "'", "''") + "'"
}

// emptySQL removes the pipeline's rows. With no WHERE, SQLite does not visit them.
func emptySQL(t *change.Table) string {
	if t.Site.IsZero() {
		return "delete from " + tableName(t)
	}
	return "delete from " + ownRows(t)
}

// keyTerm wraps an expression for a key column. A unique index takes NULLs to
// be distinct, so NULL is replaced by a value of a class that the column
// never holds.
func keyTerm(c change.Column, expression string) string {
	switch {
	case !c.Nullable:
		return expression
	case c.Type.Kind == change.Binary:
		return "ifnull(" + expression + ", 0)"
	}
	return "ifnull(" + expression + ", x'')"
}

func keyTerms(t *change.Table) string {
	terms := make([]string, len(t.Key))
	for n, i := range t.Key {
		terms[n] = keyTerm(t.Columns[i], rules.Quote(t.Columns[i].Target))
	}
	return strings.Join(terms, ", ")
}

// hasPrimaryKey reports whether createSQL gives the table its key.
func hasPrimaryKey(t *change.Table) bool {
	return len(t.Key) > 0 && !slices.ContainsFunc(t.Key, func(i int) bool { return t.Columns[i].Nullable })
}

func createSQL(t *change.Table) string {
	var parts []string
	for _, c := range t.Columns {
		part := rules.Quote(c.Target) + " " + declaredType(c)
		if !c.Nullable {
			part += " not null"
		}
		parts = append(parts, part)
	}
	if hasPrimaryKey(t) {
		parts = append(parts, "primary key ("+keyTerms(t)+")")
	}
	return "create table " + tableName(t) + " (\n  " + strings.Join(parts, ",\n  ") + "\n)"
}

func addKeySQL(t *change.Table) string {
	index := "main." + rules.Quote("syphon_key_"+t.Target.Table)
	return fmt.Sprintf("drop index if exists %[1]s; create unique index %[1]s on %s (%s)", index, rules.Quote(t.Target.Table), keyTerms(t))
}

// conflictClause makes an insert of all columns an upsert.
func conflictClause(t *change.Table) string {
	if len(t.Key) == 0 {
		return ""
	}
	var sets []string
	for i, c := range t.Columns {
		if !t.IsKey(i) {
			sets = append(sets, rules.Quote(c.Target)+" = excluded."+rules.Quote(c.Target))
		}
	}
	if len(sets) == 0 {
		return " on conflict (" + keyTerms(t) + ") do nothing"
	}
	return " on conflict (" + keyTerms(t) + ") do update set " + strings.Join(sets, ", ")
}

// insertInto overrides a table's own ON CONFLICT IGNORE or REPLACE, which
// would lose rows with no error.
func insertInto(t *change.Table) string {
	return "insert or abort into " + tableName(t) + " as t (" + rules.ColumnList(t) + ") "
}

func declaredType(c change.Column) string {
	if c.TargetType != "" {
		return c.TargetType
	}
	switch c.Type.Kind {
	case change.Bool, change.Int16, change.Int32, change.Uint32, change.Int64:
		return "integer"
	case change.Float32, change.Float64:
		return "real"
	case change.Binary:
		return "blob"
	default:
		return "text"
	}
}

var (
	typeName = regexp.MustCompile(`(?i)^[a-z_]\w{0,40}(?: +[a-z_]\w{0,40}){0,3}(?: *\( *\d{1,9} *(?:, *\d{1,9} *)?\))?$`)
	// Any word can be part of a type, but these start a constraint.
	constraintWord = regexp.MustCompile(`(?i)\b(?:constraint|primary|not|null|unique|check|default|collate|references|generated|as|deferrable)\b`)
)

func isTypeName(s string) bool { return typeName.MatchString(s) && !constraintWord.MatchString(s) }

// alters reports whether a column of the declared type would change some
// values of typ, by SQLite's rules of affinity.
func alters(declared string, typ change.Type) bool {
	declared = strings.ToLower(declared)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(p string) bool { return strings.Contains(declared, p) })
	}
	kind := typ.Kind
	mayLookNumeric := kind.IsText() || kind == change.Bits || kind == change.BigNumeric
	switch {
	case has("int"):
	case has("char", "clob", "text"):
		return kind == change.Float32 || kind == change.Float64
	case has("blob"), declared == "":
		return false
	case has("real", "floa", "doub"): //nolint:misspell // SQLite looks for just these letters
		return mayLookNumeric || kind == change.Numeric || kind == change.Int64
	}
	return mayLookNumeric || kind == change.Numeric && (typ.Scale > 0 || typ.Precision > 18)
}
