package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/syphon-cdc/syphon/internal/query"
)

// longestValue bounds each value that a query reads or makes, since SQLite works in our memory.
const longestValue = 64 << 20

var _ query.Database = (*Target)(nil)

// Dialect implements query.Database.
func (t *Target) Dialect() query.Dialect { return query.SQLite }

// Select implements query.Database. A connection of View's has query_only set.
func (t *Target) Select(ctx context.Context, statement query.Statement, sheet *query.Sheet) error {
	if !t.db.Exists() {
		return errors.New("the target's file has not been created yet; start the pipeline first")
	}
	return t.db.View(ctx, func(c *sql.Conn) error {
		defer discard(c)
		for limit, value := range map[int]int{codes.SQLITE_LIMIT_ATTACHED: 0, codes.SQLITE_LIMIT_LENGTH: longestValue} {
			if _, err := sqlite.Limit(c, limit, value); err != nil {
				return err
			}
		}
		if err := exec(ctx, c, fmt.Sprintf("pragma busy_timeout = %d", query.LockWait.Milliseconds())); err != nil {
			return err
		}
		var columns []sqlite.ColumnInfo
		err := c.Raw(func(conn any) (err error) {
			columns, err = conn.(describer).ColumnInfo(statement.SQL)
			return err
		})
		if err != nil {
			return err
		}
		for _, column := range columns {
			sheet.AddColumn(column.Name)
		}
		return fillSheet(ctx, c, boundedSQL(statement.SQL, len(columns), sheet.Wanted()), len(columns), sheet)
	})
}

// describer is the driver's connection.
type describer interface {
	ColumnInfo(query string) ([]sqlite.ColumnInfo, error)
}

// boundedSQL cuts the values, and ends with the row that overfills a sheet. The driver
// can interrupt only the search for the first row, so all are found before that. The
// expressions also hide declared types, by which it would parse text as times.
func boundedSQL(statement string, width, rows int) string {
	const termsInSum = 100 // an expression's depth is limited
	var names, cells, sizes, sums []string
	for i := range width {
		name := "c" + strconv.Itoa(i)
		names, sizes = append(names, name), append(sizes, "ifnull(length("+name+"), 0)")
		cells = append(cells, fmt.Sprintf("iif(octet_length(%[1]s) > %[2]d, substr(%[1]s, 1, %[2]d + 1), %[1]s) as %[1]s", name, query.MaxCell))
	}
	for group := range slices.Chunk(sizes, termsInSum) {
		sums = append(sums, "("+strings.Join(group, " + ")+")")
	}
	// A cell takes at least as many bytes as it has characters, but for the one that shows a cut.
	return fmt.Sprintf(`with syphon_query (%[1]s) as (%[2]s),
		syphon_cut as (select %[3]s from syphon_query limit %[4]d),
		syphon_kept as materialized (select %[1]s from (
			select *, total(%[5]s) over (rows between unbounded preceding and 1 preceding) as used from syphon_cut) where used <= %[6]d)
		select * from syphon_kept`,
		strings.Join(names, ", "), statement, strings.Join(cells, ", "), rows, strings.Join(sums, " + "), query.MaxResult)
}

func fillSheet(ctx context.Context, c *sql.Conn, sqlText string, width int, sheet *query.Sheet) error {
	rows, err := c.QueryContext(ctx, sqlText)
	if err != nil {
		return err
	}
	cells, pointers := make([]shownCell, width), make([]any, width)
	for i := range cells {
		pointers[i] = &cells[i]
	}
	for more := true; more && rows.Next(); {
		err = rows.Scan(pointers...)
		more = err == nil && sheet.AddRow(func(i int) *string { return cells[i].text })
	}
	return errors.Join(err, rows.Err(), rows.Close())
}

type shownCell struct{ text *string }

// Scan implements sql.Scanner.
func (c *shownCell) Scan(value any) error {
	switch v := value.(type) {
	case nil:
		c.text = nil
	case []byte:
		c.text = query.Binary(v)
	default:
		c.text = query.Text(fmt.Sprint(v))
	}
	return nil
}
