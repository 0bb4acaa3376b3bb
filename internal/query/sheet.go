package query

import (
	"encoding/hex"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/syphon-cdc/syphon/internal/change"
)

// cellCost is counted for each cell besides its text, so that NULLs too fill a result.
const cellCost = 8

// Sheet collects a result, within its limits.
type Sheet struct {
	result      Result
	rows, bytes int // the room that is left
}

func newSheet(rows int) *Sheet {
	return &Sheet{result: Result{Columns: []string{}, Rows: [][]*string{}}, rows: min(rows, MaxResult/cellCost), bytes: MaxResult}
}

// Wanted is the most rows worth reading: those that fit, and one to show that more follow.
func (s *Sheet) Wanted() int { return s.rows + 1 }

// AddColumn names the next column.
func (s *Sheet) AddColumn(name string) {
	name = *Text(name)
	s.result.Columns, s.bytes = append(s.result.Columns, name), s.bytes-len(name)
}

// AddRow asks for the cell of each column, and reports false if the row did not fit.
func (s *Sheet) AddRow(cell func(i int) *string) bool {
	row := make([]*string, len(s.result.Columns))
	s.rows, s.bytes = s.rows-1, s.bytes-cellCost*len(row)
	for i := 0; i < len(row) && s.rows >= 0 && s.bytes >= 0; i++ {
		if row[i] = cell(i); row[i] != nil {
			s.bytes -= len(*row[i])
		}
	}
	if s.result.Truncated = s.rows < 0 || s.bytes < 0; !s.result.Truncated {
		s.result.Rows = append(s.result.Rows, row)
	}
	return !s.result.Truncated
}

// Text makes a cell of valid UTF-8, which shares no memory with a longer text.
func Text(text string) *string {
	text = strings.ToValidUTF8(text[:min(len(text), MaxCell+utf8.UTFMax)], "\ufffd")
	if len(text) > MaxCell {
		return new(strings.ToValidUTF8(text[:MaxCell], "") + "...")
	}
	return new(strings.Clone(text))
}

// Binary makes a cell of 0x and hex digits.
func Binary(value []byte) *string {
	return Text("0x" + hex.EncodeToString(value[:min(len(value), MaxCell/2)]))
}

// Moment makes a cell of a Date, Time or Timestamp, from what a change.Row would hold.
func Moment(kind change.Kind, value int64) *string {
	b := change.Batch{Table: &change.Table{Columns: []change.Column{{Type: change.Type{Kind: kind}}}}}
	_, row := b.AddRow()
	row.SetInt(0, value)
	return new(string(row.AppendText(nil, 0)))
}

// Clock makes a cell of a Time, Timestamp or Zoned from SQL's own notation. A value
// that has no other form, such as infinity, stays as it is.
func Clock(kind change.Kind, text string) *string {
	if kind == change.Time {
		if t, err := time.Parse(time.DateTime, "1970-01-01 "+text); err == nil {
			return Moment(kind, t.UnixMicro())
		}
	} else if t, err := time.Parse(time.DateTime, text); err == nil {
		return Moment(change.Timestamp, t.UnixMicro())
	}
	for _, zone := range []string{"-07:00", "-07"} {
		if t, err := time.Parse(time.DateTime+zone, text); err == nil {
			_, seconds := t.Zone()
			return new(string(change.AppendZoned(nil, t.UnixMicro(), seconds/60)))
		}
	}
	return Text(text)
}
