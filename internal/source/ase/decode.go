package ase

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

// Decoder turns the cells of a result set into a table's normal values. The
// result's types may be wider than the table's, as a change table's are.
//
// ASE pads or trims char and binary values according to whether their column
// is nullable. The decoder undoes that, so that the same value has the same
// bytes from any table.
type Decoder struct {
	columns []columnDecoder
	byPath  [paths][]*columnDecoder
	first   int
	charset *charset.Charset
}

type columnDecoder struct {
	wire  *tds.Column
	cell  int // in the result's, from first
	index int // in the table's columns
	kind  change.Kind
	// size is the most bytes that the source column holds, or 0 for no limit.
	size int
	// pad is the length to fill to: characters for text, bytes for binary.
	pad      int
	min, max int64
	// divisor takes a decimal from the result's scale to the table's.
	divisor uint64
	// trim removes trailing blanks; empty turns a lone blank into nothing.
	trim, empty bool
	unicode     bool
	// Text that is not valid, and NUL, become U+FFFD when these are set.
	replaceInvalid, replaceNUL bool
}

// path is a short cut for a common column whose cells need no check or change.
type path uint8

const (
	general path = iota
	plainInt
	plainDecimal
	plainMicros
	plainFloat
	plainText
	paths
)

func (c *columnDecoder) shortCut() path {
	switch class := c.wire.Class; {
	case class == tds.ClassInt || class == tds.ClassBit:
		return plainInt
	case class == tds.ClassDecimal && c.kind == change.Numeric && c.divisor == 1:
		return plainDecimal
	case class == tds.ClassTime || class == tds.ClassDateTime:
		return plainMicros
	case c.kind == change.Float64:
		return plainFloat
	case class == tds.ClassString && c.size > 0 && !c.trim && !c.empty && !c.replaceNUL:
		return plainText
	}
	return general
}

// ErrAltered means that a value does not fit its column as we know it.
var ErrAltered = errors.New("the value does not fit the column as it was described, so the column has been altered; resume the table")

// NewDecoder reads the given columns of t, in that order, from the current
// result set's cells starting at first.
func NewDecoder(q *Query, first int, t *pipeline.Table, columns []int) (*Decoder, error) {
	wire := q.Columns()
	if len(wire) < first+len(columns) {
		return nil, fmt.Errorf("the source sent %d columns where %d were asked for", len(wire), first+len(columns))
	}
	return newDecoder(wire, q.Charset(), first, t, columns)
}

func newDecoder(wire []tds.Column, cs *charset.Charset, first int, t *pipeline.Table, columns []int) (*Decoder, error) {
	d := &Decoder{first: first, charset: cs, columns: make([]columnDecoder, len(columns))}
	for n, i := range columns {
		def, c := t.Column(i), newColumnDecoder(t, i)
		if c.wire, c.cell = &wire[first+n], n; !c.accepts(def) {
			return nil, &change.TableError{Table: t.Source, Column: def.Name, Err: fmt.Errorf(
				"the source sent another type than %s: %w", def.Native, ErrAltered)}
		}
		if c.kind == change.Numeric {
			for range c.wire.Scale - def.Type.Scale {
				c.divisor *= 10
			}
		}
		d.columns[n] = c
		d.byPath[c.shortCut()] = append(d.byPath[c.shortCut()], &d.columns[n])
	}
	return d, nil
}

func newColumnDecoder(t *pipeline.Table, i int) columnDecoder {
	def, typ := t.Column(i), t.Columns[i].Type
	c := columnDecoder{index: i, kind: typ.Kind, unicode: IsUnicode(def), divisor: 1, min: math.MinInt64, max: math.MaxInt64}
	switch typ.Kind {
	case change.Int16:
		c.min, c.max = math.MinInt16, math.MaxInt16
	case change.Int32:
		c.min, c.max = math.MinInt32, math.MaxInt32
	case change.Uint32:
		c.min, c.max = 0, math.MaxUint32
	case change.Char:
		c.pad = typ.Length
	}
	if typ.Kind.HasBytes() && !def.Long {
		c.size = def.Size
	}
	if def.Native == "binary" || def.Native == "timestamp" {
		c.pad = def.Size
	}
	c.trim = def.Type.Kind == change.Char || def.Type.Kind == change.Varchar && t.Trim()
	c.empty = t.EmptyStrings && typ.Kind != change.Char
	c.replaceInvalid, c.replaceNUL = t.Replaces(i)
	return c
}

func (c *columnDecoder) accepts(def *pipeline.ColumnDefinition) bool {
	const mostExtraScale = 19 // the divisor is a uint64
	switch class := c.wire.Class; c.kind {
	case change.Bool, change.Int16, change.Int32, change.Uint32, change.Int64:
		return class == tds.ClassBit || class == tds.ClassInt || class == tds.ClassUint || class == tds.ClassDecimal && c.wire.Scale == 0
	case change.Numeric:
		extra := c.wire.Scale - def.Type.Scale
		return class == tds.ClassDecimal && extra >= 0 && extra <= mostExtraScale || class == tds.ClassUint && def.Type.Scale == 0
	case change.Float32, change.Float64:
		return class == tds.ClassFloat
	case change.Char, change.Varchar, change.Text:
		if c.unicode {
			// UTF-16 travels as binary, told apart only by a usertype that a
			// user-defined type may replace.
			return class == tds.ClassUnicode || class == tds.ClassBinary
		}
		return class == tds.ClassString
	case change.Binary:
		return class == tds.ClassBinary
	case change.Date:
		return class == tds.ClassDate
	case change.Time:
		return class == tds.ClassTime
	default:
		return class == tds.ClassDateTime
	}
}

// Decode sets the cells of a new row. A cell that cannot be read is left unavailable,
// and the first such is reported as a *change.TableError that names the row.
func (d *Decoder) Decode(values [][]byte, row change.Row) error {
	values = values[d.first:]
	// A short cut that does not work out leaves the cell unavailable, for the
	// general way. Each has a loop of its own, which spares a switch for each cell.
	missed := len(d.byPath[general]) > 0
	for _, c := range d.byPath[plainInt] {
		if raw := values[c.cell]; raw == nil {
			row.SetNull(c.index)
		} else if v := c.wire.Int(raw); c.min <= v && v <= c.max {
			row.SetInt(c.index, v)
		} else {
			missed = true
		}
	}
	for _, c := range d.byPath[plainDecimal] {
		if raw := values[c.cell]; raw == nil {
			row.SetNull(c.index)
		} else if neg, hi, lo, ok := c.wire.Decimal(raw); ok {
			row.SetDecimal(c.index, change.Decimal{Neg: neg, Hi: hi, Lo: lo})
		} else {
			missed = true
		}
	}
	for _, c := range d.byPath[plainMicros] {
		if raw := values[c.cell]; raw == nil {
			row.SetNull(c.index)
		} else {
			row.SetInt(c.index, c.wire.Micros(raw))
		}
	}
	for _, c := range d.byPath[plainFloat] {
		if raw := values[c.cell]; raw == nil {
			row.SetNull(c.index)
		} else {
			row.SetFloat(c.index, c.wire.Float(raw))
		}
	}
	for _, c := range d.byPath[plainText] {
		if raw := values[c.cell]; raw == nil {
			row.SetNull(c.index)
		} else if len(raw) <= c.size && charset.IsASCII(raw) {
			row.SetBytes(c.index, raw)
		} else {
			missed = true
		}
	}
	if missed {
		return d.decodeRest(values, row)
	}
	return nil
}

// decodeRest decodes the cells that no short cut has set.
func (d *Decoder) decodeRest(values [][]byte, row change.Row) error {
	var failure error
	failed := 0
	for n := range d.columns {
		var err error
		switch c, raw := &d.columns[n], values[n]; {
		case !row.Unavailable(c.index):
		case raw == nil:
			row.SetNull(c.index)
		case c.kind.IsText():
			err = c.text(raw, row, d.charset)
		default:
			err = c.other(raw, row)
		}
		if err != nil && failure == nil {
			failure, failed = err, d.columns[n].index
		}
	}
	if failure != nil {
		return change.RowError(row, failed, failure)
	}
	return nil
}

func (c *columnDecoder) other(raw []byte, row change.Row) error {
	switch c.kind {
	case change.Numeric:
		return c.decimal(raw, row)
	case change.Date:
		row.SetInt(c.index, c.wire.Days(raw))
	case change.Float32:
		v := c.wire.Float(raw)
		if float64(float32(v)) != v {
			return ErrAltered
		}
		row.SetFloat(c.index, v)
	case change.Binary:
		return c.binary(raw, row)
	default:
		v, ok := c.integer(raw)
		if !ok || v < c.min || v > c.max {
			return ErrAltered
		}
		row.SetInt(c.index, v)
	}
	return nil
}

func (c *columnDecoder) binary(raw []byte, row change.Row) error {
	if c.size > 0 && len(raw) > c.size {
		return ErrAltered
	}
	buf := append(row.Buffer(), raw...)
	row.SetAppended(c.index, append(buf, make([]byte, max(c.pad-len(raw), 0))...))
	return nil
}

func (c *columnDecoder) integer(raw []byte) (int64, bool) {
	switch c.wire.Class {
	case tds.ClassUint:
		v := c.wire.Uint(raw)
		return int64(v), v <= math.MaxInt64
	case tds.ClassDecimal:
		neg, hi, lo, ok := c.wire.Decimal(raw)
		if neg {
			return -int64(lo), ok && hi == 0 && lo <= 1<<63
		}
		return int64(lo), ok && hi == 0 && lo <= math.MaxInt64
	default:
		return c.wire.Int(raw), true
	}
}

func (c *columnDecoder) decimal(raw []byte, row change.Row) error {
	if c.wire.Class == tds.ClassUint {
		row.SetDecimal(c.index, change.Decimal{Lo: c.wire.Uint(raw)})
		return nil
	}
	neg, hi, lo, ok := c.wire.Decimal(raw)
	v, remainder := change.Decimal{Neg: neg, Hi: hi, Lo: lo}, uint64(0)
	if c.divisor != 1 {
		v, remainder = v.DivMod(c.divisor)
	}
	if !ok || remainder != 0 {
		return ErrAltered
	}
	row.SetDecimal(c.index, v)
	return nil
}

func (c *columnDecoder) text(raw []byte, row change.Row, cs *charset.Charset) error {
	if c.size > 0 && len(raw) > c.size {
		return ErrAltered
	}
	buf := row.Buffer()
	start := len(buf)
	var err error
	if c.unicode {
		buf, err = charset.AppendUTF16(buf, raw)
	} else {
		buf, err = cs.AppendDecode(buf, raw)
	}
	replaced := err != nil
	switch {
	case err == nil:
	case c.replaceInvalid && c.unicode:
		buf = charset.AppendReplacing(buf, raw, 2, charset.AppendUTF16)
	case c.replaceInvalid:
		buf = charset.AppendReplacing(buf, raw, 1, cs.AppendDecode)
	case c.unicode:
		return fmt.Errorf("%w; %s", err, mendText)
	default:
		return fmt.Errorf("%w; set source.charset if the bytes are in another character set, or else %s", err, mendText)
	}
	if c.replaceNUL && bytes.IndexByte(buf[start:], 0) >= 0 {
		buf, replaced = append(buf[:start], bytes.ReplaceAll(buf[start:], []byte{0}, []byte("\ufffd"))...), true
	}
	if c.trim {
		buf = buf[:start+len(bytes.TrimRight(buf[start:], " "))]
	}
	if c.empty && len(buf) == start+1 && buf[start] == ' ' {
		buf = buf[:start]
	}
	if c.pad > 0 {
		for range c.pad - utf8.RuneCount(buf[start:]) {
			buf = append(buf, ' ')
		}
	}
	if row.SetAppended(c.index, buf); replaced {
		row.MarkReplaced(c.index)
	}
	return nil
}

const mendText = "mend the value on the source and resume the table (`on_invalid_text: replace` lets it through, unless it is in the key)"
