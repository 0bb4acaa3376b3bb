package bcp

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// set gives a cell the value that ase.Decoder would. It may change raw.
func (r *rows) set(c *column, raw []byte, row change.Row) error {
	switch kind := c.Type.Kind; {
	case len(raw) == 0:
		row.SetNull(c.index)
		return nil
	case kind.IsText():
		if r.bigEndian && ase.IsUnicode(c.ColumnDefinition) {
			for i := 1; i < len(raw); i += 2 {
				raw[i-1], raw[i] = raw[i], raw[i-1]
			}
		}
		return c.cell.SetText(raw, row, r.charset)
	case kind == change.Binary:
		return c.cell.SetBinary(raw, row)
	case c.form == asFloat:
		return c.setFloat(raw, r.bigEndian, row)
	case c.form != asNumber:
		return c.setTime(string(raw), row)
	case kind == change.Numeric:
		return c.setDecimal(raw, row)
	}
	n, err := strconv.ParseInt(string(raw), 10, 64)
	if err != nil {
		return odd("a value is not a whole number")
	}
	return c.cell.SetInt(n, row)
}

func (c *column) setFloat(raw []byte, bigEndian bool, row change.Row) error {
	var whole [8]byte // ASE may have dropped trailing zeros
	if copy(whole[:], raw) < len(raw) {
		return odd("a float has %d bytes", len(raw))
	}
	bits := binary.LittleEndian.Uint64(whole[:])
	if bigEndian {
		bits = binary.BigEndian.Uint64(whole[:])
	}
	v := math.Float64frombits(bits)
	if c.Type.Kind == change.Float32 && float64(float32(v)) != v {
		return ase.ErrAltered
	}
	row.SetFloat(c.index, v)
	return nil
}

func (c *column) setDecimal(raw []byte, row change.Row) error {
	digits, negative := bytes.CutPrefix(raw, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if len(whole)+len(fraction) == 0 {
		return odd("a value is not a decimal")
	}
	fraction = bytes.TrimRight(fraction, "0")
	var v change.Decimal
	fits := len(fraction) <= c.Type.Scale
	for _, part := range [][]byte{whole, fraction} {
		for _, digit := range part {
			if digit < '0' || digit > '9' {
				return odd("a value is not a decimal")
			}
			if fits {
				v, fits = v.MulAdd(10, uint64(digit-'0'))
			}
		}
	}
	for places := len(fraction); fits && places < c.Type.Scale; places++ {
		v, fits = v.MulAdd(10, 0)
	}
	if !fits {
		return ase.ErrAltered
	}
	v.Neg = negative && !v.IsZero()
	row.SetDecimal(c.index, v)
	return nil
}

func (c *column) setTime(text string, row change.Row) error {
	const (
		layout     = "2006-01-02 15:04:05.000000"
		second     = 1_000_000
		day        = 24 * 60 * 60 * second
		tickMicros = 3333
	)
	if c.form == asClock {
		text = "1970-01-01 " + text
	}
	moment, err := time.Parse(layout, text)
	if err != nil {
		return odd("a value is not a time")
	}
	micros := moment.UnixMicro()
	switch {
	case c.Type.Kind == change.Date && micros%day != 0:
		return ase.ErrAltered
	case c.Type.Kind == change.Date:
		micros /= day
	case c.Tick == tickMicros:
		// Whether the server gives a tick as .006000 or .006667, it reads as .006.
		fraction := int64(moment.Nanosecond() / 1000)
		ticks := (fraction*300 + second/2) / second
		micros += ticks*10/3*1000 - fraction
	}
	row.SetInt(c.index, micros)
	return nil
}
