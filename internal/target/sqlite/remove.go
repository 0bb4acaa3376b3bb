package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/target/internal/fold"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// removeSQL counts the images that are alike, and deletes as many rows for each. The
// cross join makes it one scan of the table, with a look-up for each row. The
// temporary columns are on the left so that their collation, binary, decides.
const removeSQL = `
	create temp table syphon_wanted as select %[2]s, count(*) as asked from temp.syphon_images group by %[3]s;
	create index temp.syphon_wanted_cells on syphon_wanted (%[4]s);
	delete from %[1]s as t where (%[6]s) in (
		select %[7]s from (
			select %[8]s, w.asked as asked, row_number() over (partition by w.rowid) as nth
			from %[1]s as t cross join temp.syphon_wanted as w indexed by syphon_wanted_cells
			where (%[9]s) is (%[5]s))
		where nth <= asked);
	drop table temp.syphon_wanted;
	drop table temp.syphon_images`

// remove carries out a fold.Remove.
func remove(ctx context.Context, c *sql.Conn, net *fold.Net, g fold.Group) error {
	t := net.Batch.Table
	place, err := locator(ctx, c, t)
	if err != nil {
		return err
	}
	columns := slices.DeleteFunc(allColumns(t), func(i int) bool { return g.Shape[i] != fold.Match })
	if len(columns) == 0 {
		return exec(ctx, c, fmt.Sprintf("delete from %s as t where (%s) in (select %[2]s from %[1]s as t limit ?)", tableName(t), strings.Join(place, ", ")), len(g.Items))
	}
	var cells, given, held []string
	for n, i := range columns {
		cell, form := "t."+rules.Quote(t.Columns[i].Target), "+%s"
		if t.Columns[i].Type.Kind == change.Char {
			form = "rtrim(%s)" // a row may be from before the column was widened
		}
		cells, given, held = append(cells, cell), append(given, fmt.Sprintf(form, fmt.Sprint("c", n))), append(held, fmt.Sprintf(form, cell))
	}
	// Columns made this way have the table's affinities, and so alter values as it did.
	if err := exec(ctx, c, "create temp table syphon_images as select "+aliased(cells, "c")+" from "+tableName(t)+" as t where 0"); err != nil {
		return err
	}
	if err := stageImages(ctx, c, net, g.Items, columns); err != nil {
		return err
	}
	return exec(ctx, c, fmt.Sprintf(removeSQL, tableName(t), aliased(given, "c"), strings.Join(given, ", "), numbered("c", len(columns)),
		strings.Join(held, ", "), strings.Join(place, ", "), numbered("p", len(place)), aliased(place, "p"), numbered("w.c", len(columns))))
}

func stageImages(ctx context.Context, c *sql.Conn, net *fold.Net, items []fold.Item, columns []int) error {
	insert, err := c.PrepareContext(ctx, "insert into temp.syphon_images values ("+placeholders(len(columns))+")")
	if err != nil {
		return err
	}
	defer func() { _ = insert.Close() }() // can only repeat the last error
	args := make([]any, len(columns))
	for _, item := range items {
		if arguments(args, net, item, columns) != nil {
			continue // no row here has a value that cannot be written
		}
		if _, err := insert.Exec(args...); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	return nil
}

// locator returns the columns of t that tell its rows apart.
func locator(ctx context.Context, c *sql.Conn, t *change.Table) (columns []string, err error) {
	r, err := describe(ctx, c, t)
	if err != nil {
		return nil, err
	}
	if r.kind != "table" {
		return nil, rules.Fault(t, rules.Missing(t))
	}
	var withoutRowID bool
	if err := c.QueryRowContext(ctx, `select wr from pragma_table_list(?) where schema = 'main'`, t.Target.Table).Scan(&withoutRowID); err != nil {
		return nil, err
	}
	if withoutRowID {
		for _, a := range r.columns {
			if a.primary {
				columns = append(columns, "t."+rules.Quote(a.name))
			}
		}
		return columns, nil
	}
	for _, name := range []string{"_rowid_", "rowid", "oid"} {
		if r.column(name) == nil {
			return []string{"t." + name}, nil
		}
	}
	return nil, rules.Fault(t, errors.New("it has no key, and its columns hide every name of SQLite's rowid; use `rename` on one of _rowid_, rowid and oid"))
}

// aliased is a select list whose columns have the names that numbered gives.
func aliased(expressions []string, prefix string) string {
	items := make([]string, len(expressions))
	for n, e := range expressions {
		items[n] = fmt.Sprint(e, " as ", prefix, n)
	}
	return strings.Join(items, ", ")
}

func numbered(prefix string, count int) string {
	names := make([]string, count)
	for n := range names {
		names[n] = fmt.Sprint(prefix, n)
	}
	return strings.Join(names, ", ")
}
