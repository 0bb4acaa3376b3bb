package datum

import (
	"cmp"
	"encoding/binary"
	"strings"
	"unicode/utf8"
)

// NotComparable is the error for a long value where only like may test it.
func NotComparable() *Error {
	return Errorf(306, "TEXT, IMAGE and UNITEXT datatypes may not be used in a WHERE, ORDER BY or GROUP BY clause, except with the LIKE expression.")
}

// Fold returns a string in the server's character set as the sort order sees it.
func (e *Env) Fold(s string) string {
	if !e.NoCase {
		return s
	}
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			if folded, ok := e.FromUTF8(strings.ToLower(e.ToUTF8(s))); ok {
				return folded
			}
			return s
		}
	}
	return strings.ToLower(s)
}

// collate returns what decides a string's order. Padding does not.
func (e *Env) collate(s string, k Kind) string {
	switch {
	case k.IsBinary():
		return trim(s, 0)
	case k.IsUnicode():
		return trim(s, ' ')
	}
	return e.Fold(trim(s, ' '))
}

// domain returns the type in which an a and a b are compared.
func domain(a, b Type) Type {
	if a.Kind.IsLong() || b.Kind.IsLong() {
		panic(NotComparable())
	}
	if a.Kind.IsCharacter() && b.Kind.IsNumber() {
		panic(notImplicit(a, b))
	} else if b.Kind.IsCharacter() && a.Kind.IsNumber() {
		panic(notImplicit(b, a))
	}
	t := Common(a, b)
	switch {
	case t.Kind.IsString():
		return Sized(t.Varying().Kind, 1<<30)
	case t.Kind.IsFloat():
		return Of(Float)
	case t.Kind == SmallDateTime && a.Kind != b.Kind && min(a.Kind, b.Kind).IsTemporal():
		return Of(DateTime)
	}
	return t
}

// Comparer looks up the order of two types. Each operand is first passed through its conversion, which is nil when
// there is none. None of the functions takes NULLs.
func (e *Env) Comparer(a, b Type) (order func(x, y Value) int, left, right func(Value) Value) {
	if a.Kind.IsExact() && b.Kind.IsExact() {
		return exactOrder(int(a.Scale), int(b.Scale)), nil, nil
	}
	t := domain(a, b)
	if a.Kind.IsTimeOfDay() && b.Kind > Date || b.Kind.IsTimeOfDay() && a.Kind > Date {
		t = Of(BigTime)
	}
	if !Unchanged(a.Varying(), t) {
		left = e.Converter(a, t, Implicit)
	}
	if !Unchanged(b.Varying(), t) {
		right = e.Converter(b, t, Implicit)
	}
	switch k := t.Kind; {
	case k.IsFloat():
		order = func(x, y Value) int { return cmp.Compare(x.Float(), y.Float()) }
	case k.IsString():
		order = func(x, y Value) int { return strings.Compare(e.collate(x.S, k), e.collate(y.S, k)) }
	default:
		order = exactOrder(0, 0)
	}
	return order, left, right
}

func exactOrder(scaleA, scaleB int) func(x, y Value) int {
	shiftA, shiftB := max(0, scaleB-scaleA), max(0, scaleA-scaleB)
	return func(x, y Value) int {
		if shiftA == shiftB && x.S == "" && y.S == "" {
			return cmp.Compare(x.N, y.N)
		}
		a, _, okA := rescale(x, shiftA, false)
		b, _, okB := rescale(y, shiftB, false)
		if okA && okB && a.S == "" && b.S == "" {
			return cmp.Compare(a.N, b.N)
		}
		m, _ := rescaleBig(x.Big(), shiftA, false)
		n, _ := rescaleBig(y.Big(), shiftB, false)
		return m.Cmp(n)
	}
}

// Fit tells how well a probe stands for the value it was made from.
type Fit uint8

// The fits.
const (
	// Exact is the same value.
	Exact Fit = iota
	// Near is the next value of the column's type, up or down.
	Near
	// Beyond is no value: the column's type has none so large or so small.
	Beyond
)

// Prober returns a function that turns a value, compared with a column, into one that can be sought among the
// column's keys. It returns nil when the comparison does not follow the order of those keys.
func (e *Env) Prober(from, column Type) func(Value) (Value, Fit) {
	if from.Kind.IsExact() && column.Kind.IsExact() {
		return func(v Value) (Value, Fit) {
			switch v, lost, ok := rescale(v, int(column.Scale)-int(from.Scale), false); {
			case !ok || v.S != "" && !column.wide():
				return v, Beyond
			case lost:
				return v, Near
			default:
				return v, Exact
			}
		}
	}
	t := domain(from, column)
	if k := column.Kind; t.Kind != column.Varying().Kind && (!t.Kind.IsFloat() || !k.IsFloat()) && (t.Kind < Date || k < Date) ||
		from.Kind.IsTimeOfDay() && k >= Date {
		return nil
	}
	convert := e.Converter(from, t, Implicit)
	return func(v Value) (Value, Fit) { return convert(v), Exact }
}

// AppendKey appends bytes that sort as the value does, NULL first. No key is a prefix of another, or starts with 0xff.
func (e *Env) AppendKey(b []byte, v Value, t Type) []byte {
	if v.Null {
		return append(b, 0)
	}
	b = append(b, 1)
	switch {
	case t.Kind.IsString():
		s := e.collate(v.S, t.Kind)
		for {
			before, after, found := strings.Cut(s, "\x00")
			if b = append(b, before...); !found {
				return append(b, 0, 0)
			}
			b, s = append(b, 0, 1), after
		}
	case t.Kind.IsFloat() && v.N < 0:
		v.N = -(v.N &^ (-1 << 63))
	case v.S != "":
		return append(b, v.S...)
	case t.wide():
		b = binary.BigEndian.AppendUint64(b, uint64(v.N>>63)^1<<63)
		return binary.BigEndian.AppendUint64(b, uint64(v.N))
	}
	return binary.BigEndian.AppendUint64(b, uint64(v.N)^1<<63)
}
