package ltl

import (
	"math"
	"math/bits"
	"strconv"
)

// Type is as much of a column's type as the agent shows.
type Type uint8

// The types of value.
const (
	Null     Type = iota
	Integer       // bit and every integer type
	Numeric       // numeric and decimal, without trailing zeros
	Money         // money and smallmoney
	Float         // float and real
	String        // in the agent's character set; char may lack its padding
	Unicode       // UTF-16, big-endian on every host
	Binary        // binary and varbinary
	DateTime      // datetime, smalldatetime and bigdatetime
	Date
	Time // time and bigtime
	Long // the status words of a text, unitext or image column, or a piece of its value
)

// Value is one cell. The conversions allocate nothing, and report false for
// another type or for malformed content.
type Value struct {
	Type Type
	Real bool // a Float of 32 bits
	Raw  []byte
}

// Int converts an Integer, or a Numeric that is whole. An unsigned bigint may
// need [Value.Decimal].
func (v Value) Int() (int64, bool) {
	neg, hi, lo, ok := v.Decimal(0)
	switch {
	case !ok || hi != 0 || v.Type == Money:
		return 0, false
	case neg && lo <= 1<<63:
		return int64(-lo), true
	case !neg && lo <= math.MaxInt64:
		return int64(lo), true
	}
	return 0, false
}

// Decimal converts an Integer, Numeric or Money to a sign and a magnitude in
// units of 10^-scale. Zero is never negative. It reports false if digits would
// be lost, or the magnitude needs over 128 bits.
func (v Value) Decimal(scale int) (neg bool, hi, lo uint64, ok bool) {
	if v.Type != Integer && v.Type != Numeric && v.Type != Money || scale < 0 {
		return false, 0, 0, false
	}
	text := v.Raw
	if v.Type == Money {
		text, _ = cutByte(text, '$')
	}
	text, neg = cutByte(text, '-')
	var point bool
	for _, c := range text {
		switch digit := uint64(c - '0'); {
		case c == '.' && !point:
			point = true
			continue
		case digit > 9:
			ok = false
		case point && scale == 0:
			ok = digit == 0
		default:
			if hi, lo, ok = appendDigit(hi, lo, digit); point {
				scale--
			}
		}
		if !ok {
			break
		}
	}
	for ; ok && scale > 0 && hi|lo != 0; scale-- {
		hi, lo, ok = appendDigit(hi, lo, 0)
	}
	if !ok {
		return false, 0, 0, false
	}
	return neg && hi|lo != 0, hi, lo, true
}

func cutByte(text []byte, first byte) ([]byte, bool) {
	if len(text) > 0 && text[0] == first {
		return text[1:], true
	}
	return text, false
}

func appendDigit(hi, lo, digit uint64) (newHi, newLo uint64, ok bool) {
	if hi|lo>>60 == 0 {
		return 0, lo*10 + digit, true
	}
	over, hi := bits.Mul64(hi, 10)
	up, lo := bits.Mul64(lo, 10)
	lo, carry := bits.Add64(lo, digit, 0)
	hi, carry = bits.Add64(hi, up, carry)
	return hi, lo, over|carry == 0
}

// Float converts a Float, Numeric or Integer to the nearest number of 32 or 64
// bits. The agent may send only 15 significant digits, which is fewer than a
// float has.
func (v Value) Float(bits int) (float64, bool) {
	if v.Type != Float && v.Type != Numeric && v.Type != Integer {
		return 0, false
	}
	// ParseFloat also reads hex, NaN and infinities, which ASE does not have.
	for _, c := range v.Raw {
		if classes[c]&classWord != 0 && classes[c]&classDigit == 0 && c|0x20 != 'e' {
			return 0, false
		}
	}
	f, err := strconv.ParseFloat(string(v.Raw), bits)
	if err != nil {
		return 0, false
	}
	return f, true
}
