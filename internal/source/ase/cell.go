package ase

import (
	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// Cell does for values of one column that come from the log what a Decoder does for
// those of a query. A value that cannot be read leaves the row as it was.
type Cell struct{ decoder columnDecoder }

// NewCell is for t.Columns[i].
func NewCell(t *pipeline.Table, i int) Cell { return Cell{newColumnDecoder(t, i)} }

// SetText takes bytes in cs, or little-endian UTF-16 for a Unicode column.
func (c *Cell) SetText(raw []byte, row change.Row, cs *charset.Charset) error {
	return c.decoder.text(raw, row, cs)
}

// SetBinary pads the value as its column does.
func (c *Cell) SetBinary(raw []byte, row change.Row) error { return c.decoder.binary(raw, row) }

// SetInt refuses a number that is beyond its column.
func (c *Cell) SetInt(v int64, row change.Row) error {
	if v < c.decoder.min || v > c.decoder.max {
		return ErrAltered
	}
	row.SetInt(c.decoder.index, v)
	return nil
}
