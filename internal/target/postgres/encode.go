package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"

	"github.com/syphon-cdc/syphon/internal/change"
)

// format is how a column's values are sent.
type format uint8

const (
	// The binary forms of PostgreSQL's own types.
	binaryBool format = iota
	binaryInt2
	binaryInt4
	binaryInt8
	binaryNumeric
	binaryFloat4
	binaryFloat8
	binaryBytes
	binaryDate
	binaryTimestamp

	// Text for the server to parse.
	textPlain
	textVerbatim // a string, which need not be copied
	textDigit    // a boolean as 0 or 1
	textUTC      // a date or time, with the offset that makes it UTC
	textHex      // bytes as bare hex digits
	textBits     // bytes as a bit string
	textUnsigned // bytes as a big-endian number
)

func (f format) isText() bool { return f >= textPlain }

// PostgreSQL counts from 2000-01-01.
const (
	epochDays   = 10957
	epochMicros = epochDays * 86400 * 1_000_000
)

// codec encodes one column.
type codec struct {
	format format
	kind   change.Kind
	scale  int
}

// cell writes cell i with its length, the form that both COPY and arrays use.
func (o *output) cell(c *codec, r change.Row, i int) {
	be := binary.BigEndian
	if r.Null(i) {
		o.int32(-1)
		return
	}
	switch c.format {
	case binaryBool:
		o.buf = append(o.buf, 0, 0, 0, 1, byte(r.Int(i)))
	case binaryInt2:
		v := r.Int(i)
		o.buf = append(o.buf, 0, 0, 0, 2, byte(v>>8), byte(v))
	case binaryInt4:
		o.buf = be.AppendUint64(o.buf, 4<<32|uint64(uint32(r.Int(i))))
	case binaryInt8:
		o.buf = be.AppendUint64(be.AppendUint32(o.buf, 8), uint64(r.Int(i)))
	case binaryNumeric:
		o.buf = appendNumeric(o.buf, r.Decimal(i), c.scale)
	case binaryFloat4:
		o.buf = be.AppendUint64(o.buf, 4<<32|uint64(math.Float32bits(float32(r.Float(i)))))
	case binaryFloat8:
		o.buf = be.AppendUint64(be.AppendUint32(o.buf, 8), math.Float64bits(r.Float(i)))
	case binaryBytes, textVerbatim:
		o.value(r.Bytes(i))
	case binaryDate:
		o.buf = be.AppendUint64(o.buf, 4<<32|uint64(uint32(r.Int(i)-epochDays)))
	case binaryTimestamp:
		o.buf = be.AppendUint64(be.AppendUint32(o.buf, 8), uint64(r.Int(i)-epochMicros))
	default:
		f := o.openValue()
		o.buf = c.appendText(o.buf, r, i)
		o.close(f)
	}
}

func (c *codec) appendText(dst []byte, r change.Row, i int) []byte {
	switch c.format {
	case textDigit:
		return append(dst, '0'+byte(r.Int(i)))
	case textUTC:
		dst = r.AppendText(dst, i)
		if c.kind == change.Date {
			dst = append(dst, "T00:00:00"...)
		}
		return append(dst, "+00"...)
	case textHex:
		return hex.AppendEncode(dst, r.Bytes(i))
	case textBits:
		return hex.AppendEncode(append(dst, 'x'), r.Bytes(i))
	case textUnsigned:
		return new(big.Int).SetBytes(r.Bytes(i)).Append(dst, 10)
	default:
		return r.AppendText(dst, i)
	}
}

// appendNumeric writes a numeric: a count of base-10000 digits, the weight of
// the first, the sign, the scale, and the digits. They are aligned on the
// decimal point, so the last is padded when the scale is no multiple of four.
func appendNumeric(dst []byte, d change.Decimal, scale int) []byte {
	var digits [11]uint16 // least significant first
	n := 0
	var sign uint64
	if d.Neg {
		sign = 0x4000
	}
	if partial := scale & 3; partial != 0 {
		powers := [4]uint64{1, 10, 100, 1000}
		var rest uint64
		if d.Hi == 0 {
			d.Lo, rest = d.Lo/powers[partial], d.Lo%powers[partial]
		} else {
			d, rest = d.DivMod(powers[partial])
		}
		digits[0], n = uint16(rest*powers[4-partial]), 1
	}
	for ; d.Hi != 0; n++ {
		var rest uint64
		d, rest = d.DivMod(10000)
		digits[n] = uint16(rest)
	}
	for v := d.Lo; v != 0; v /= 10000 {
		digits[n] = uint16(v % 10000)
		n++
	}
	weight := uint16(n - 1 - (scale+3)>>2)
	dst = binary.BigEndian.AppendUint32(dst, uint32(8+2*n))
	dst = binary.BigEndian.AppendUint64(dst, uint64(n)<<48|uint64(weight)<<32|sign<<16|uint64(scale))
	for n--; n >= 0; n-- {
		dst = binary.BigEndian.AppendUint16(dst, digits[n])
	}
	return dst
}

// tuple writes a row of binary COPY. It reports false if a cell is
// unavailable, and the output is then of no use.
func (o *output) tuple(codecs []codec, r change.Row) bool {
	o.int16(len(codecs))
	for i := range codecs {
		if r.Unavailable(i) {
			return false
		}
		o.cell(&codecs[i], r, i)
	}
	return true
}

// openArray starts a parameter that is an array of n cells.
func (o *output) openArray(element uint32, n int) lengthField {
	f := o.openValue()
	o.int32(1) // dimensions
	o.int32(1) // may hold NULL
	o.int32(int(element))
	o.int32(n)
	o.int32(1) // lower bound
	return f
}

func (o *output) textValue(s string) {
	o.int32(len(s))
	o.buf = append(o.buf, s...)
}

func (o *output) int8Value(v int64) {
	o.int32(8)
	o.buf = binary.BigEndian.AppendUint64(o.buf, uint64(v))
}
