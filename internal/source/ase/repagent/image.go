package repagent

import (
	"bytes"
	"errors"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
	"github.com/syphon-cdc/syphon/internal/wire/ltl"
)

// imageDecoder gives the images of a table's records the values that its copy has.
type imageDecoder struct {
	codec *charset.Charset
	// columns are the source's, in its order, which is that of an image.
	columns []imageColumn
	swapped []byte
}

type imageColumn struct {
	name []byte
	// index is its place among the replicated columns, or -1 if it is not read.
	index   int
	typ     change.Type
	unicode bool
	cell    ase.Cell
}

func newImageDecoder(c *Station, t *pipeline.Table) *imageDecoder {
	d := &imageDecoder{codec: c.codec}
	for defined := range t.Definition.Columns {
		def := &t.Definition.Columns[defined]
		column := imageColumn{name: c.encode(def.Name), index: -1, unicode: ase.IsUnicode(def)}
		if i := slices.Index(t.Defined, defined); i >= 0 && logged.Has(def) {
			column.index, column.typ, column.cell = i, t.Columns[i].Type, ase.NewCell(t, i)
		}
		d.columns = append(d.columns, column)
	}
	return d
}

// Read implements [spooled.Images].
func (d *imageDecoder) Read(image []byte, row change.Row, faults *[]spooled.Fault) (strange bool, _ error) {
	for next := 0; len(image) > 0; {
		name, v, rest, err := ltl.Row(image).Next()
		if image = rest; err != nil {
			return strange, err
		}
		at := d.find(name, next)
		if at < 0 {
			strange = true
			continue
		}
		c := &d.columns[at]
		if next = at + 1; c.index < 0 {
			continue
		}
		if err := d.set(c, v, row); err != nil {
			*faults = append(*faults, spooled.Fault{Column: c.index, Err: err})
		}
	}
	return strange, nil
}

// find looks from the column where the name is most likely to be.
func (d *imageDecoder) find(name []byte, from int) int {
	for n := range d.columns {
		at := from + n
		if at >= len(d.columns) {
			at -= len(d.columns)
		}
		if bytes.Equal(d.columns[at].name, name) {
			return at
		}
	}
	return -1
}

const microsPerDay = 24 * 60 * 60 * 1_000_000

func (d *imageDecoder) set(c *imageColumn, v ltl.Value, row change.Row) error {
	switch kind := c.typ.Kind; {
	case v.Type == ltl.Null:
		row.SetNull(c.index)
		return nil
	case kind.IsText() && v.Type == ltl.String && !c.unicode:
		return c.cell.SetText(orBlank(v.Raw, " "), row, d.codec)
	case kind.IsText() && v.Type == ltl.Unicode && c.unicode:
		d.swapped = logged.AppendSwapped(d.swapped[:0], orBlank(v.Raw, "\x00 "))
		return c.cell.SetText(d.swapped, row, d.codec)
	case kind == change.Binary && v.Type == ltl.Binary:
		return c.cell.SetBinary(orBlank(v.Raw, "\x00"), row)
	case kind == change.Numeric:
		if neg, hi, lo, ok := v.Decimal(c.typ.Scale); ok {
			row.SetDecimal(c.index, change.Decimal{Neg: neg, Hi: hi, Lo: lo})
			return nil
		}
	case kind == change.Bool || kind.IsExact():
		if n, ok := v.Int(); ok {
			return c.cell.SetInt(n, row)
		}
	case kind == change.Float32, kind == change.Float64:
		bits := 64
		if kind == change.Float32 {
			bits = 32
		}
		if n, ok := v.Float(bits); ok {
			row.SetFloat(c.index, n)
			return nil
		}
	case kind == change.Date && v.Type == ltl.Date:
		if n, ok := v.Micros(); ok {
			row.SetInt(c.index, n/microsPerDay)
			return nil
		}
	case kind == change.Time && v.Type == ltl.Time, kind == change.Timestamp && (v.Type == ltl.DateTime || v.Type == ltl.Date):
		if n, ok := v.Micros(); ok {
			row.SetInt(c.index, n)
			return nil
		}
	}
	return errUnreadable
}

var errUnreadable = errors.New("the log's value does not suit the column; if that has been altered, resume the table, and if not, run `syphon selftest FILE`")

// orBlank gives what ASE stores for an empty value, which it cannot hold.
func orBlank(raw []byte, blank string) []byte {
	if len(raw) == 0 {
		return []byte(blank)
	}
	return raw
}
