package sqlany

import (
	"context"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/query"
	"github.com/syphon-cdc/syphon/internal/wire/dbcapi"
)

// Select is that of a [query.Database]. The server has no read-only transaction.
func (db *DB) Select(ctx context.Context, statement query.Statement, sheet *query.Sheet) error {
	// A connection of its own takes none from the pipeline, whose successor would also
	// know it by its name, and end it.
	settings := db.settings
	settings.Name, settings.Connections, settings.ReadTimeout, settings.LockWait = "syphon_query", 1, 0, query.LockWait
	// The client gives such a time as a string, which is not to be told from text afterwards.
	settings.Options = [][2]string{{"timestamp_with_time_zone_format", "YYYY-MM-DDTHH:NN:SS.SSSSSS+HH:NN"}}
	own := Open(settings)
	defer own.Close()
	c, err := own.Acquire(ctx)
	if err != nil {
		return err
	}
	defer c.Discard() // which closes the cursor, and rolls back
	s, err := c.Prepare(ctx, statement.SQL)
	if err != nil {
		return err
	}
	if _, err := s.Exec(ctx); err != nil {
		return err
	}
	return c.do(func() error { return fillSheet(ctx, s.stmt, sheet) })
}

func fillSheet(ctx context.Context, s *dbcapi.Stmt, sheet *query.Sheet) error {
	columns, err := s.Describe(ctx)
	if err != nil {
		return err
	}
	for _, c := range columns {
		sheet.AddColumn(c.Name)
	}
	for {
		row, err := s.FetchExcerpt(ctx, columns, query.MaxCell+utf8.UTFMax)
		if row == nil || !sheet.AddRow(func(i int) *string { return showCell(columns[i].Native, row[i]) }) {
			return err
		}
	}
}

func showCell(native dbcapi.Native, v Value) *string {
	switch {
	case v.Type == dbcapi.Null:
		return nil
	case v.Type == dbcapi.Binary:
		return query.Binary(v.Bytes)
	case native == dbcapi.NativeBit:
		return new(strconv.FormatBool(v.Bits != 0))
	case native == dbcapi.NativeReal && v.Type == dbcapi.Float:
		return new(strconv.FormatFloat(v.Float(), 'g', -1, 32))
	case native == dbcapi.NativeDecimal: // which may come as .5
		digits, negative := strings.CutPrefix(string(appendPlain(nil, v)), "-")
		if strings.HasPrefix(digits, ".") {
			digits = "0" + digits
		}
		if negative {
			digits = "-" + digits
		}
		return &digits
	case native == dbcapi.NativeTime:
		return query.Clock(change.Time, string(v.Bytes))
	case native == dbcapi.NativeTimestamp:
		return query.Clock(change.Timestamp, string(v.Bytes))
	}
	return query.Text(string(appendPlain(nil, v)))
}
