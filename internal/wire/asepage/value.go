package asepage

import (
	"encoding/binary"
	"math"
)

// Type is the stored form of a value that is not text or bytes. A cell's length tells
// the sizes of one type apart.
type Type uint8

// The types, with the field of Value that each sets.
const (
	Int         Type = iota + 1 // Int; also bit. One byte has no sign.
	Uint                        // Lo
	Numeric                     // Neg, Hi and Lo, not yet divided by the scale
	Money                       // as Numeric, with a scale of 4
	Float                       // Float
	Date                        // Int: microseconds since 1970-01-01
	DateTime                    // likewise; also smalldatetime
	BigDateTime                 // likewise
	Time                        // Int: microseconds since midnight
	BigTime                     // likewise
)

// Value is a cell's.
type Value struct {
	Int    int64
	Float  float64
	Neg    bool
	Hi, Lo uint64
}

const (
	microsPerMinute = 60_000_000
	microsPerDay    = 24 * 60 * microsPerMinute
	ticksPerDay     = 24 * 60 * 60 * 300

	// These reach to 1970-01-01.
	daysFrom1900     = 25567
	daysFromYearZero = 693961 + daysFrom1900
	// And these from there to the years 1 and 10000.
	firstDay, endDay = -719162, 2932897
)

// Decode reports false for a cell that no value of the type is stored as.
func (t Type) Decode(order binary.ByteOrder, cell []byte) (v Value, ok bool) {
	size := len(cell)
	if t == Numeric {
		return decodeNumeric(cell)
	}
	var n uint64
	var signed int64
	switch size {
	case 1:
		n, signed = uint64(cell[0]), int64(cell[0])
	case 2:
		n = uint64(order.Uint16(cell))
		signed = int64(int16(n))
	case 4:
		n = uint64(order.Uint32(cell))
		signed = int64(int32(n))
	case 8:
		n = order.Uint64(cell)
		signed = int64(n)
	default:
		return v, false
	}
	switch {
	case t == Int:
		return Value{Int: signed}, true
	case t == Uint:
		return Value{Lo: n}, true
	case t == Money && size >= 4:
		if size == 8 { // the high half comes first in either byte order
			signed = int64(order.Uint32(cell))<<32 | int64(order.Uint32(cell[4:]))
		}
		if v.Neg, v.Lo = signed < 0, uint64(signed); v.Neg {
			v.Lo = -v.Lo
		}
		return v, true
	case t == Float && size >= 4:
		if v.Float = math.Float64frombits(n); size == 4 {
			v.Float = float64(math.Float32frombits(uint32(n)))
		}
		return v, true
	case t == Date && size == 4:
		return moment(signed-daysFrom1900, 0)
	case t == DateTime && size == 4:
		return moment(int64(order.Uint16(cell))-daysFrom1900, int64(order.Uint16(cell[2:]))*microsPerMinute)
	case t == DateTime && size == 8:
		return moment(int64(int32(order.Uint32(cell)))-daysFrom1900, tickMicros(uint64(order.Uint32(cell[4:]))))
	case t == BigDateTime && size == 8:
		return moment(int64(n/microsPerDay)-daysFromYearZero, int64(n%microsPerDay))
	case t == Time && size == 4:
		return Value{Int: tickMicros(n)}, n < ticksPerDay
	case t == BigTime && size == 8:
		return Value{Int: signed}, n < microsPerDay
	}
	return v, false
}

func moment(day, micros int64) (Value, bool) {
	return Value{Int: day*microsPerDay + micros}, firstDay <= day && day < endDay && micros < microsPerDay
}

// tickMicros gives the millisecond that ASE prints for a count of 1/300 s.
func tickMicros(ticks uint64) int64 { return int64(ticks * 10 / 3 * 1000) }

// decodeNumeric reads a sign and a magnitude, which is big-endian on any host.
func decodeNumeric(cell []byte) (v Value, ok bool) {
	if len(cell) < 2 || cell[0] > 1 {
		return v, false
	}
	for _, b := range cell[1:] {
		if v.Hi>>56 != 0 {
			return Value{}, false
		}
		v.Hi, v.Lo = v.Hi<<8|v.Lo>>56, v.Lo<<8|uint64(b)
	}
	v.Neg = cell[0] == 1 && v.Hi|v.Lo != 0
	return v, true
}
