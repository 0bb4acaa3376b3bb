package tds

import "math"

// The encoders in this file append one cell, with its length if the wire type
// has one. They mirror the decoders, take the same units, and allocate only to
// grow dst. The value must be within the range of the column's type.

// AppendNull appends NULL. It panics if the column's encoding has none, which
// means that ColumnSpec.Nullable was not set.
func (c *Column) AppendNull(dst []byte) []byte {
	switch layouts[c.Wire].frame {
	case frameFixed:
		panic("tds: NULL in column " + c.Name + ", which is not nullable")
	case frameLong:
		return le.AppendUint32(dst, 0)
	}
	return append(dst, 0)
}

// appendScalar appends the low c.Length bytes of v.
func (c *Column) appendScalar(dst []byte, v uint64) []byte {
	if layouts[c.Wire].frame != frameFixed {
		dst = append(dst, byte(c.Length))
	}
	switch c.Length {
	case 4:
		return le.AppendUint32(dst, uint32(v))
	case 8:
		return le.AppendUint64(dst, v)
	}
	return appendLittleEndian(dst, v, c.Length)
}

// AppendInt appends a bit, tinyint, smallint, int or bigint.
func (c *Column) AppendInt(dst []byte, v int64) []byte {
	if c.isNumeric() {
		return c.AppendDecimal(dst, v < 0, 0, magnitude(v))
	}
	return c.appendScalar(dst, uint64(v))
}

// AppendUint appends an unsigned smallint, int or bigint.
func (c *Column) AppendUint(dst []byte, v uint64) []byte {
	if c.isNumeric() {
		return c.AppendDecimal(dst, false, 0, v)
	}
	return c.appendScalar(dst, v)
}

// AppendFloat appends a real or a float.
func (c *Column) AppendFloat(dst []byte, v float64) []byte {
	if c.Length == 4 {
		return c.appendScalar(dst, uint64(math.Float32bits(float32(v))))
	}
	return c.appendScalar(dst, math.Float64bits(v))
}

// AppendDecimal appends a numeric, decimal, money or smallmoney, given as a
// sign and a 128-bit magnitude already multiplied by 10^Scale.
func (c *Column) AppendDecimal(dst []byte, neg bool, hi, lo uint64) []byte {
	if !c.isNumeric() {
		if neg {
			lo = -lo
		}
		if c.Length == 8 {
			lo = lo<<32 | lo>>32
		}
		return c.appendScalar(dst, lo)
	}
	var sign byte
	if neg {
		sign = 1
	}
	dst = append(dst, byte(c.Length), sign)
	for i := c.Length - 2; i >= 8; i-- {
		dst = append(dst, byte(hi>>(8*uint(i-8))))
	}
	for i := min(c.Length-2, 7); i >= 0; i-- {
		dst = append(dst, byte(lo>>(8*uint(i))))
	}
	return dst
}

// AppendDays appends a date, given as days since 1970-01-01.
func (c *Column) AppendDays(dst []byte, days int64) []byte {
	return c.appendScalar(dst, uint64(uint32(days+daysFrom1900)))
}

// AppendMicros appends a time or bigtime, given as microseconds since midnight,
// or any kind of datetime, given as microseconds since 1970-01-01. Types that
// count 1/300 s take the nearest tick of the same day, so that .003 and .003333
// are the same; smalldatetime drops the seconds.
func (c *Column) AppendMicros(dst []byte, micros int64) []byte {
	switch c.Wire {
	case WireBigTime:
		return c.appendScalar(dst, uint64(micros))
	case WireBigDateTime:
		return c.appendScalar(dst, uint64(micros+daysFromYearZero*microsPerDay))
	}
	days, rest := micros/microsPerDay, micros%microsPerDay
	if rest < 0 {
		days, rest = days-1, rest+microsPerDay
	}
	if !c.on1900 {
		days += daysFrom1900
	}
	ticks := uint64(min((rest*3+5000)/10000, ticksPerDay-1))
	switch {
	case c.Class == ClassTime:
		return c.appendScalar(dst, ticks)
	case c.Length == 4:
		return c.appendScalar(dst, uint64(uint16(days))|uint64(rest/microsPerMinute)<<16)
	}
	return c.appendScalar(dst, uint64(uint32(days))|ticks<<32)
}

// lobPrefix is a text pointer of 16 bytes and a timestamp. Only readtext and
// writetext give them meaning.
const lobPrefix = "\x10\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x01"

// AppendBytes appends a character or binary value: ClassString in the
// connection's character set, ClassUnicode in little-endian UTF-16. It does not
// pad, and cuts what exceeds Length. Since length zero means NULL, an empty
// value is sent as ASE stores it: one space, or one zero byte.
func (c *Column) AppendBytes(dst, v []byte) []byte { return appendVariable(c, dst, v) }

// AppendString is AppendBytes for bytes held in a string.
func (c *Column) AppendString(dst []byte, v string) []byte { return appendVariable(c, dst, v) }

func appendVariable[T string | []byte](c *Column, dst []byte, v T) []byte {
	if len(v) == 0 {
		switch c.Class {
		case ClassString:
			return appendVariable(c, dst, " ")
		case ClassUnicode:
			return appendVariable(c, dst, " \x00")
		}
		return appendVariable(c, dst, "\x00")
	}
	v = v[:min(len(v), c.Length)]
	switch layouts[c.Wire].frame {
	case frameLOB:
		dst = le.AppendUint32(append(dst, lobPrefix...), uint32(len(v)))
	case frameLong:
		dst = le.AppendUint32(dst, uint32(len(v)))
	default:
		dst = append(dst, byte(len(v)))
	}
	return append(dst, v...)
}
