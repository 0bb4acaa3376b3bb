package change

import (
	"math/bits"
	"strconv"
)

// Decimal is an exact number without its scale, which the column's type
// holds: 12.30 in a numeric(9,2) has the magnitude 1230. Zero is never
// negative.
type Decimal struct {
	Neg    bool
	Hi, Lo uint64
}

// DivMod divides the magnitude by n.
func (d Decimal) DivMod(n uint64) (quotient Decimal, remainder uint64) {
	quotient.Hi, remainder = d.Hi/n, d.Hi%n
	quotient.Lo, remainder = bits.Div64(remainder, d.Lo, n)
	quotient.Neg = d.Neg && !quotient.IsZero()
	return quotient, remainder
}

// MulAdd multiplies the magnitude by m and adds a. It reports false on overflow.
func (d Decimal) MulAdd(m, a uint64) (Decimal, bool) {
	over, hi := bits.Mul64(d.Hi, m)
	up, lo := bits.Mul64(d.Lo, m)
	lo, carry := bits.Add64(lo, a, 0)
	hi, carry = bits.Add64(hi, up, carry)
	return Decimal{Neg: d.Neg, Hi: hi, Lo: lo}, over|carry == 0
}

// IsZero reports whether the number is zero.
func (d Decimal) IsZero() bool { return d.Hi|d.Lo == 0 }

// Append writes the number with exactly scale digits after the point.
func (d Decimal) Append(dst []byte, scale int) []byte {
	if d.Neg {
		dst = append(dst, '-')
	}
	var buf [40]byte
	digits := d.appendMagnitude(buf[:0])
	whole := len(digits) - scale
	if whole > 0 {
		dst = append(dst, digits[:whole]...)
	} else {
		dst = append(dst, '0')
	}
	if scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	for ; whole < 0; whole++ {
		dst = append(dst, '0')
	}
	return append(dst, digits[whole:]...)
}

func (d Decimal) appendMagnitude(dst []byte) []byte {
	if d.Hi == 0 {
		return strconv.AppendUint(dst, d.Lo, 10)
	}
	high, low := d.DivMod(1e19)
	if high.Hi != 0 {
		top, middle := high.DivMod(1e19)
		dst = appendPadded(strconv.AppendUint(dst, top.Lo, 10), middle, 19)
	} else {
		dst = strconv.AppendUint(dst, high.Lo, 10)
	}
	return appendPadded(dst, low, 19)
}

// appendPadded writes n with leading zeros up to width, which is at most 20.
func appendPadded(dst []byte, n uint64, width int) []byte {
	var buf [20]byte
	for i := width - 1; i >= 0; i-- {
		buf[i] = '0' + byte(n%10)
		n /= 10
	}
	return append(dst, buf[:width]...)
}
