package postgres

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/target/internal/fold"
)

// columnNamedBy returns the one column that an error points to, or -1.
func (p *plan) columnNamedBy(e *pgconn.PgError) int {
	name := e.ColumnName
	for _, k := range p.relation.Constraints {
		if k.Name == e.ConstraintName && len(k.Columns) == 1 {
			name = k.Columns[0]
		}
	}
	return slices.IndexFunc(p.attributes, func(a *attribute) bool { return a.Name == name })
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// unparsable returns the first column whose type refuses the item's value, or
// -1. It goes through array_in, the one way in SQL to call any type's input
// function with a length.
func unparsable(ctx context.Context, c *pgx.Conn, st step, item fold.Item) (int, error) {
	const probe = `select array_in($1::text::cstring, $2::oid, $3::int4) is null`
	for _, i := range st.statement.columns {
		row, a, codec := st.net.Row(item, i), st.plan.attributes[i], &st.plan.codecs[i]
		literal := "{NULL}"
		switch {
		case row.Null(i):
		case a.Base.OID == pgtype.ByteaOID:
			continue // bytea takes anything
		case codec.format == binaryBytes && a.Base.Modifier < 0 && len(row.Bytes(i)) > maxStepBytes:
			// This spares a very long text several copies.
			if slices.Contains(row.Bytes(i), 0) {
				return i, nil
			}
			continue
		default:
			literal = `{"` + arrayEscaper.Replace(string(codec.appendText(nil, row, i))) + `"}`
		}
		_, err := c.Exec(ctx, probe, literal, a.OID, a.Modifier)
		if refused(err) {
			return i, nil
		}
		if err != nil {
			return -1, err
		}
	}
	return -1, nil
}

var firstNumber = regexp.MustCompile(`[0-9]+`)

// copyError explains a failed COPY. keys has the key of each row sent.
func (p *plan) copyError(keys *keyLog, err error) error {
	if !hasCode(err, valueFaults...) {
		return blame(p.table, err)
	}
	e := serverError(err)
	if e.Code == uniqueViolation {
		// The table had no key when the chunk began; the next try will upsert.
		return change.Transient(explain(err))
	}
	// The context reads "COPY table, line 7, column name". Its words may be
	// translated, so only the order of its parts is relied on.
	_, where, _ := strings.Cut(e.Where[max(0, strings.LastIndex(e.Where, "\nCOPY ")):], "COPY "+p.table.Target.Table)
	if where == "" {
		_, where, _ = strings.Cut(e.Where, p.table.Target.Table)
	}
	line, _ := strconv.Atoi(firstNumber.FindString(where)) // zero if there is none
	if line < 1 || line > keys.rows {
		return blame(p.table, err)
	}
	fault := &change.TableError{Table: p.table.Source, Key: keys.key(line - 1), Row: true, Err: refusal(e, "")}
	column := p.columnNamedBy(e)
	if column < 0 && strings.Count(where, ",") > 1 {
		for i, a := range p.attributes {
			if strings.HasSuffix(where, " "+a.Name) && (column < 0 || len(a.Name) > len(p.attributes[column].Name)) {
				column = i
			}
		}
	}
	if column >= 0 {
		fault.Column = p.table.Columns[column].Source
	}
	return fault
}
