package datum

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

var (
	bias      = new(big.Int).Lsh(big.NewInt(1), 127)
	powers    [19]int64
	bigPowers [120]*big.Int
)

func init() {
	for i := range bigPowers {
		bigPowers[i] = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(i)), nil)
		if i < len(powers) {
			powers[i] = bigPowers[i].Int64()
		}
	}
}

// Overflow is the error for a result that its type cannot hold.
func Overflow() *Error { return Errorf(3606, "Arithmetic overflow occurred.") }

// FromBig returns an exact value, and false beyond 38 digits. A large one is kept as 16 bytes that sort as it does.
func FromBig(n *big.Int) (Value, bool) {
	if n.IsInt64() {
		return Value{N: n.Int64()}, true
	}
	if n.CmpAbs(bigPowers[38]) >= 0 {
		return Value{}, false
	}
	return Value{S: string(new(big.Int).Add(n, bias).FillBytes(make([]byte, 16)))}, true
}

// Big returns an exact value without its decimal point.
func (v Value) Big() *big.Int {
	if v.S == "" {
		return big.NewInt(v.N)
	}
	n := new(big.Int).SetBytes([]byte(v.S))
	return n.Sub(n, bias)
}

// FromFloat returns a floating value.
func FromFloat(f float64) Value { return Value{N: int64(math.Float64bits(f))} }

// Float returns a floating value's number.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.N)) }

func multiply(a, b int64) (int64, bool) {
	hi, lo := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b)))
	return a * b, hi == 0 && lo <= math.MaxInt64
}

// rescale moves the decimal point by shift digits, cutting or rounding those that drop off.
func rescale(v Value, shift int, round bool) (out Value, lost, ok bool) {
	switch {
	case shift == 0:
		return v, false, true
	case v.S != "":
	case shift > 0 && shift < len(powers):
		if n, ok := multiply(v.N, powers[shift]); ok {
			return Value{N: n}, false, true
		}
	case shift < 0 && -shift < len(powers):
		q, r := v.N/powers[-shift], v.N%powers[-shift]
		if round {
			q += 2 * r / powers[-shift]
		}
		return Value{N: q}, r != 0, true
	}
	n, lost := rescaleBig(v.Big(), shift, round)
	out, ok = FromBig(n)
	return out, lost, ok
}

func rescaleBig(n *big.Int, shift int, round bool) (_ *big.Int, lost bool) {
	if shift >= 0 {
		return n.Mul(n, bigPowers[shift]), false
	}
	n, r := n.QuoRem(n, bigPowers[-shift], new(big.Int))
	lost = r.Sign() != 0
	if round {
		n.Add(n, r.Quo(r.Lsh(r, 1), bigPowers[-shift]))
	}
	return n, lost
}

// Round rounds an exact value to a multiple of 10^digits units of its last place.
func Round(v Value, digits int) Value {
	if digits <= 0 {
		return v
	}
	digits = min(digits, 40)
	v, _, _ = rescale(v, -digits, true)
	v, _, ok := rescale(v, digits, false)
	if !ok {
		panic(Overflow())
	}
	return v
}

// Holds reports whether an exact value is in the type's range.
func (t Type) Holds(v Value) bool {
	if v.S != "" {
		return t.Kind == UBigInt && v.Big().IsUint64() || t.Kind == Numeric && v.Big().CmpAbs(bigPowers[t.Prec]) < 0
	}
	switch t.Kind {
	case TinyInt:
		return v.N == int64(uint8(v.N))
	case SmallInt:
		return v.N == int64(int16(v.N))
	case USmallInt:
		return v.N == int64(uint16(v.N))
	case Int, SmallMoney:
		return v.N == int64(int32(v.N))
	case UInt:
		return v.N == int64(uint32(v.N))
	case UBigInt:
		return v.N >= 0
	case Numeric:
		return t.Prec > 18 || v.N < powers[t.Prec] && v.N > -powers[t.Prec]
	}
	return true
}

// ParseExact reads a decimal number, and returns the narrowest numeric type that holds it.
func ParseExact(s string) (v Value, t Type, ok bool) {
	unsigned := strings.TrimPrefix(strings.TrimPrefix(s, "-"), "+")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := whole + fraction
	prec := len(strings.TrimLeft(whole, "0")) + len(fraction)
	if digits == "" || prec > 38 || len(s) > len(unsigned)+1 || strings.Trim(digits, "0123456789") != "" {
		return v, t, false
	}
	if s[0] == '-' {
		digits = "-" + digits
	}
	t = Decimal(max(prec, 1), len(fraction))
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return Value{N: n}, t, true
	}
	n, _ := new(big.Int).SetString(digits, 10)
	v, ok = FromBig(n)
	return v, t, ok
}

// FormatExact prints an exact value with all the digits of its scale.
func FormatExact(v Value, scale int) string {
	s := strconv.FormatInt(v.N, 10)
	if v.S != "" {
		s = v.Big().String()
	}
	if scale == 0 {
		return s
	}
	digits := strings.TrimPrefix(s, "-")
	sign := s[:len(s)-len(digits)]
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}

func arithmeticType(op byte, a, b Type) Type {
	t := Common(a, b)
	p1, s1, p2, s2 := int(a.Prec), int(a.Scale), int(b.Prec), int(b.Scale)
	switch {
	case t.Kind == Bit:
		return Of(TinyInt)
	case t.Kind != Numeric:
		return t.base()
	case a.Kind.IsMoney() || b.Kind.IsMoney():
		return Of(Money)
	case op == '*':
		return Decimal(p1+p2+1, s1+s2)
	case op == '/':
		scale := max(s1+p2-s2+1, 6)
		return Decimal(scale+p1-s1+s2, scale)
	}
	return Decimal(min(int(t.Prec)+1, 38), int(t.Scale))
}

// Arithmetic looks up an operator on numbers. The function takes no NULLs.
func (e *Env) Arithmetic(op byte, a, b Type) (func(x, y Value) Value, Type) {
	t := arithmeticType(op, a, b)
	bitwise := op == '&' || op == '|' || op == '^'
	for _, operand := range []Type{a, b} {
		k := operand.Kind
		if k != Untyped && !k.IsNumber() || bitwise && k > UBigInt {
			if k.IsCharacter() && (a.Kind.IsNumber() || b.Kind.IsNumber()) {
				panic(notImplicit(operand, Type{Kind: min(a.Kind, b.Kind)}))
			}
			panic(Errorf(403, "Invalid operator for datatype op: %c type: %s.", op, upper(k)))
		}
	}
	if t.Kind.IsFloat() {
		left, right, narrow := e.Converter(a, Of(Float), Implicit), e.Converter(b, Of(Float), Implicit), e.Converter(Of(Float), t, Implicit)
		return func(x, y Value) Value { return narrow(FromFloat(floatOp(op, left(x).Float(), right(y).Float()))) }, t
	}
	// The operands are shifted so that the integer operation gives a result of a known scale.
	scale := int(max(a.Scale, b.Scale))
	shiftA, shiftB := scale-int(a.Scale), scale-int(b.Scale)
	switch op {
	case '*':
		shiftA, shiftB, scale = 0, 0, int(a.Scale+b.Scale)
	case '/':
		scale = int(t.Scale)
		shiftA += scale
	}
	shift, round := int(t.Scale)-scale, t.Kind.IsMoney()
	return func(x, y Value) Value {
		v, ok := exactOp(op, x, y, shiftA, shiftB, shift, round)
		if !ok || !t.Holds(v) {
			panic(Overflow())
		}
		return v
	}, t
}

func divideByZero() *Error { return Errorf(3607, "Divide by zero occurred.") }

func floatOp(op byte, x, y float64) float64 {
	switch {
	case op == '+':
		x += y
	case op == '-':
		x -= y
	case op == '*':
		x *= y
	case y == 0:
		panic(divideByZero())
	case op == '/':
		x /= y
	default:
		x = math.Mod(x, y)
	}
	if math.IsInf(x, 0) {
		panic(Overflow())
	}
	return x
}

var bigOps = map[byte]func(z, x, y *big.Int) *big.Int{
	'+': (*big.Int).Add, '-': (*big.Int).Sub, '*': (*big.Int).Mul, '/': (*big.Int).Quo, '%': (*big.Int).Rem,
	'&': (*big.Int).And, '|': (*big.Int).Or, '^': (*big.Int).Xor,
}

func exactOp(op byte, x, y Value, shiftX, shiftY, shift int, round bool) (Value, bool) {
	if (op == '/' || op == '%') && y.N == 0 && y.S == "" {
		panic(divideByZero())
	}
	a, _, okA := rescale(x, shiftX, false)
	b, _, okB := rescale(y, shiftY, false)
	if okA && okB && a.S == "" && b.S == "" {
		if n, ok := intOp(op, a.N, b.N); ok {
			v, _, ok := rescale(Value{N: n}, shift, round)
			return v, ok
		}
	}
	m, _ := rescaleBig(x.Big(), shiftX, false)
	n, _ := rescaleBig(y.Big(), shiftY, false)
	m, _ = rescaleBig(bigOps[op](m, m, n), shift, round)
	return FromBig(m)
}

func intOp(op byte, a, b int64) (int64, bool) {
	switch op {
	case '+':
		return a + b, (a+b > a) == (b > 0)
	case '-':
		return a - b, (a-b < a) == (b > 0)
	case '*':
		return multiply(a, b)
	case '/':
		return a / b, a != math.MinInt64
	case '%':
		return a % b, true
	case '&':
		return a & b, true
	case '|':
		return a | b, true
	}
	return a ^ b, true
}
