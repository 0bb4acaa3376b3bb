package ase

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/query"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

var _ query.Database = (*Source)(nil)

// Dialect implements [query.Database].
func (s *Source) Dialect() query.Dialect { return query.ASE }

// longestSelected is the bytes of a value that are sure to fill a cell, in any character set.
const longestSelected = 2*query.MaxCell + 2*utf8.UTFMax

// Select implements [query.Database]. ASE has no read-only transaction, but within any
// transaction it refuses most commands that could not be rolled back.
func (s *Source) Select(ctx context.Context, statement query.Statement, sheet *query.Sheet) error {
	conn, err := s.connect(ctx) // not from the pool, which the pipeline needs
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // which rolls back
	if s.settings.Charset != "" {
		if err := checkAsBytes(statement, conn.Charset()); err != nil {
			return err
		}
	}
	wait := min(s.LockWaitSeconds(), int(query.LockWait/time.Second))
	if err := conn.Exec(ctx, fmt.Sprintf("set lock wait %d\nset textsize %d\nbegin transaction", wait, longestSelected)); err != nil {
		return s.classify(err)
	}
	results, err := conn.Query(ctx, statement.SQL)
	if err != nil {
		return s.classify(err)
	}
	if results.NextResult() {
		columns := results.Columns()
		for _, c := range columns {
			sheet.AddColumn(c.Name)
		}
		cell := func(i int) *string { return showCell(&columns[i], results.Values()[i], conn.Charset()) }
		for results.Next() && sheet.AddRow(cell) {
		}
	}
	return s.classify(results.Close()) // which cancels the rest
}

// checkAsBytes is for a server that does not know the character set, and so may take
// the second byte of a character for a bracket.
func checkAsBytes(statement query.Statement, cs *charset.Charset) error {
	raw, err := cs.AppendEncode(nil, []byte(statement.SQL))
	if err != nil {
		return query.Refusef("the query cannot be written in source.charset (%v); remove that character", err)
	}
	for i, b := range raw {
		if b >= utf8.RuneSelf {
			raw[i] = '_'
		}
	}
	if again, err := query.Check(query.ASE, string(raw)); err != nil || again.SQL != strings.TrimRight(string(raw), " \n") {
		return query.Refusef("in source.charset, the server would read a name in the query as something else; use * in place of that name")
	}
	return nil
}

func showCell(c *tds.Column, raw []byte, cs *charset.Charset) *string {
	if raw == nil {
		return nil
	}
	switch raw = raw[:min(len(raw), longestSelected)]; c.Class {
	case tds.ClassBit:
		return new(strconv.FormatBool(c.Int(raw) != 0))
	case tds.ClassString:
		return query.Text(string(charset.AppendReplacing(nil, raw, 1, cs.AppendDecode)))
	case tds.ClassUnicode:
		return query.Text(string(charset.AppendReplacing(nil, raw, 2, charset.AppendUTF16)))
	case tds.ClassBinary:
		return query.Binary(raw)
	case tds.ClassDate:
		return query.Moment(change.Date, c.Days(raw))
	case tds.ClassTime:
		return query.Moment(change.Time, c.Micros(raw))
	case tds.ClassDateTime:
		return query.Moment(change.Timestamp, c.Micros(raw))
	default:
		text, _ := c.Text(raw, cs) // a number cannot fail
		return &text
	}
}
