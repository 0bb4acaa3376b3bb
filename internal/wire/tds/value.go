package tds

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// The decoders in this file take a cell that is not NULL, as Results.Values
// gives it, and belong to the classes that they name. The cell's length has
// been checked, so they cannot fail.

const (
	microsPerMinute = 60_000_000
	microsPerDay    = 24 * 60 * microsPerMinute
	ticksPerDay     = 24 * 60 * 60 * 300

	daysFrom1900     = 25567                 // to 1970-01-01
	daysFromYearZero = 693961 + daysFrom1900 // bigdatetime's origin, to 1970-01-01
)

// Int decodes ClassBit and ClassInt.
func (c *Column) Int(raw []byte) int64 {
	switch len(raw) {
	case 4:
		return int64(int32(le.Uint32(raw)))
	case 8:
		return int64(le.Uint64(raw))
	case 2:
		return int64(int16(le.Uint16(raw)))
	}
	return int64(raw[0]) // tinyint has no sign
}

// Uint decodes ClassUint.
func (c *Column) Uint(raw []byte) uint64 { return littleEndian(raw) }

// Float decodes ClassFloat. A real, whose cell has four bytes, widens exactly.
func (c *Column) Float(raw []byte) float64 {
	if len(raw) == 4 {
		return float64(math.Float32frombits(le.Uint32(raw)))
	}
	return math.Float64frombits(le.Uint64(raw))
}

// Decimal decodes ClassDecimal into a sign and a magnitude that is not yet
// divided by 10^Scale. Zero is never negative. ok is false above 128 bits,
// which only a computed value of more than 38 digits can reach.
func (c *Column) Decimal(raw []byte) (neg bool, hi, lo uint64, ok bool) {
	if !c.isNumeric() {
		v := int64(int32(le.Uint32(raw)))
		if len(raw) == 8 { // the high half comes first
			v = v<<32 | int64(le.Uint32(raw[4:]))
		}
		return v < 0, 0, magnitude(v), true
	}
	switch digits := raw[1:]; {
	case len(digits) <= 8:
		for _, b := range digits {
			lo = lo<<8 | uint64(b)
		}
		return raw[0] != 0 && lo != 0, 0, lo, true
	case len(digits) == 16: // 38 digits
		hi, lo = binary.BigEndian.Uint64(digits), binary.BigEndian.Uint64(digits[8:])
		return raw[0] != 0 && hi|lo != 0, hi, lo, true
	}
	for _, b := range raw[1:] {
		if hi>>56 != 0 {
			return false, 0, 0, false
		}
		hi, lo = hi<<8|lo>>56, lo<<8|uint64(b)
	}
	return raw[0] != 0 && hi|lo != 0, hi, lo, true
}

func magnitude(v int64) uint64 {
	if v < 0 {
		return -uint64(v)
	}
	return uint64(v)
}

// Days decodes ClassDate into days since 1970-01-01.
func (c *Column) Days(raw []byte) int64 { return int64(int32(le.Uint32(raw))) - daysFrom1900 }

// Micros decodes ClassTime into microseconds since midnight, and ClassDateTime
// into microseconds since 1970-01-01, in no time zone. A tick of 1/300 s is
// truncated to the millisecond that ASE prints: .003, .006, .996.
func (c *Column) Micros(raw []byte) int64 {
	switch {
	case c.Wire == WireBigTime:
		return int64(le.Uint64(raw))
	case c.Wire == WireBigDateTime:
		return int64(le.Uint64(raw)) - daysFromYearZero*microsPerDay
	case len(raw) == 8:
		return c.Days(raw)*microsPerDay + tickMicros(le.Uint32(raw[4:]))
	case c.Class == ClassTime:
		return tickMicros(le.Uint32(raw))
	}
	return (int64(le.Uint16(raw))-daysFrom1900)*microsPerDay + int64(le.Uint16(raw[2:]))*microsPerMinute
}

func tickMicros(ticks uint32) int64 { return int64(uint64(ticks) * 10 / 3 * 1000) }

// Text gives any cell in a readable form, for tools and tests: NULL as "NULL",
// decimals with all their scale, binary as 0x and hex, and times as
// "2006-01-02 15:04:05.000" with the 0, 3 or 6 decimals of their type.
func (c *Column) Text(raw []byte, cs *charset.Charset) (string, error) {
	if raw == nil {
		return "NULL", nil
	}
	switch c.Class {
	case ClassBit, ClassInt:
		return strconv.FormatInt(c.Int(raw), 10), nil
	case ClassUint:
		return strconv.FormatUint(c.Uint(raw), 10), nil
	case ClassFloat:
		return strconv.FormatFloat(c.Float(raw), 'g', -1, 8*len(raw)), nil
	case ClassDecimal:
		return c.decimalText(raw), nil
	case ClassString:
		text, err := cs.AppendDecode(nil, raw)
		return string(text), err
	case ClassUnicode:
		text, err := charset.AppendUTF16(nil, raw)
		return string(text), err
	case ClassBinary:
		return "0x" + hex.EncodeToString(raw), nil
	case ClassDate:
		return time.Unix(c.Days(raw)*24*60*60, 0).UTC().Format(time.DateOnly), nil
	case ClassTime, ClassDateTime:
		return time.UnixMicro(c.Micros(raw)).UTC().Format(c.timeLayout(raw)), nil
	}
	return "", fmt.Errorf("column %q has no class", c.Name)
}

func (c *Column) timeLayout(raw []byte) string {
	switch {
	case c.Wire == WireBigTime:
		return time.TimeOnly + ".000000"
	case c.Wire == WireBigDateTime:
		return time.DateTime + ".000000"
	case c.Class == ClassTime:
		return time.TimeOnly + ".000"
	case len(raw) == 8:
		return time.DateTime + ".000"
	}
	return time.DateTime
}

func (c *Column) decimalText(raw []byte) string {
	neg, hi, lo, ok := c.Decimal(raw)
	digits := strconv.FormatUint(lo, 10)
	if hi != 0 || !ok {
		neg, digits = raw[0] != 0, new(big.Int).SetBytes(raw[1:]).String()
	}
	if c.Scale > 0 {
		digits = strings.Repeat("0", max(0, c.Scale+1-len(digits))) + digits
		digits = digits[:len(digits)-c.Scale] + "." + digits[len(digits)-c.Scale:]
	}
	if neg {
		return "-" + digits
	}
	return digits
}
