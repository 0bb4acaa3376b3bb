package datum

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Mode tells why a value is converted.
type Mode uint8

// The modes.
const (
	// Explicit is convert or cast.
	Explicit Mode = iota
	// Implicit is the server's own doing.
	Implicit
	// Store is implicit, and also drops what a column does not keep: trailing blanks and zeros.
	Store
)

func upper(k Kind) string { return strings.ToUpper(k.String()) }

func notImplicit(from, to Type) *Error {
	return Errorf(257, "Implicit conversion from datatype '%s' to '%s' is not allowed.  Use the CONVERT function to run this query.",
		upper(from.Kind), upper(to.Kind))
}

// allowed is ASE's chart of conversions.
func allowed(from, to Kind) (explicit, implicit bool) {
	switch {
	case from == Untyped || from == to:
		return true, true
	case to == Image:
		return from.IsString() || from == UniText, from.IsString()
	case to.IsLong():
		ok := from.IsString() || from.IsLong() && (from != Image || to == UniText)
		return ok, ok
	case from == Image:
		return to.IsBinary() || to.IsUnicode(), false
	case from.IsLong():
		return to.IsCharacter() || from == UniText && to.IsBinary(), false
	case from.IsBinary() || to.IsBinary():
		return true, true
	case from.IsNumber() != to.IsNumber():
		return from.IsCharacter() || to.IsCharacter(), false
	case from == Date && to.IsTimeOfDay() || from.IsTimeOfDay() && to == Date:
		return false, false
	}
	return true, true
}

func check(from, to Type, mode Mode) {
	switch explicit, implicit := allowed(from.Kind, to.Kind); {
	case mode == Explicit && !explicit:
		panic(Errorf(529, "Explicit conversion from datatype '%s' to '%s' is not allowed.", upper(from.Kind), upper(to.Kind)))
	case !explicit:
		panic(Errorf(206, "Operand type clash: %s is incompatible with %s", upper(from.Kind), upper(to.Kind)))
	case mode != Explicit && !implicit:
		panic(notImplicit(from, to))
	}
}

func same(v Value) Value { return v }

// Unchanged reports whether every value of from is, as it stands, a value of to.
func Unchanged(from, to Type) bool {
	if from.Kind == Untyped || from.base() == to.base() {
		return true
	}
	return from.Kind == to.Kind && from.Kind.IsString() && !from.Kind.IsPadded() && from.Len <= to.Len
}

// conversion is one pair of types.
type conversion struct {
	*Env
	from, to Type
	mode     Mode
}

// Converter looks up a conversion. The function takes no NULLs.
func (e *Env) Converter(from, to Type, mode Mode) func(Value) Value {
	check(from, to, mode)
	if Unchanged(from, to) && (mode != Store || !to.Kind.IsString()) {
		return same
	}
	c := &conversion{e, from, to, mode}
	switch {
	case to.Kind.IsString() || to.Kind.IsLong():
		return c.toString
	case from.Kind.IsBinary():
		return c.fromBytes
	case to.Kind.IsTemporal():
		return c.toTime
	case to.Kind.IsFloat():
		return c.toFloat
	}
	return c.toExact
}

// fail reports a value that cannot be converted.
func (c *conversion) fail(number int, v Value) *Error {
	what := map[int]string{241: "Scale error", 247: "Arithmetic overflow", 249: "Syntax error", 265: "Insufficient result space"}[number]
	how := "implicit"
	if c.mode == Explicit {
		how = "explicit"
	}
	return Errorf(number, "%s during %s conversion of %s value '%.255s' to a %s field.", what, how, upper(c.from.Kind), c.text(v), upper(c.to.Kind))
}

func (c *conversion) text(v Value) string {
	switch k := c.from.Kind; {
	case k.IsMoney():
		v, _, _ = rescale(v, -2, true)
		return FormatExact(v, 2)
	case k.IsExact():
		return FormatExact(v, int(c.from.Scale))
	case k == Real:
		return strconv.FormatFloat(v.Float(), 'g', 9, 32)
	case k == Float:
		return strconv.FormatFloat(v.Float(), 'g', 17, 64)
	case k.IsTemporal():
		return FormatTime(v, k, 0)
	}
	return v.S
}

func (c *conversion) toExact(in Value) Value {
	v, scale := in, int(c.from.Scale)
	switch {
	case c.from.Kind.IsFloat():
		whole, fraction, _ := strings.Cut(strconv.FormatFloat(v.Float(), 'f', -1, 8*c.from.Size()), ".")
		fraction = fraction[:min(len(fraction), int(c.to.Scale)+1, max(0, 38-len(strings.TrimLeft(whole, "-0"))))]
		var ok bool
		if v, _, ok = ParseExact(whole + "." + fraction); !ok {
			panic(c.fail(247, in))
		}
		scale = len(fraction)
	case c.from.Kind.IsCharacter():
		s := strings.TrimSpace(v.S)
		if c.to.Kind.IsMoney() {
			s = strings.NewReplacer("$", "", ",", "").Replace(s)
		}
		if s == "" {
			s = "0"
		}
		parsed, t, ok := ParseExact(s)
		if !ok || c.to.Kind.IsInteger() && strings.Contains(s, ".") {
			panic(c.fail(249, in))
		}
		v, scale = parsed, int(t.Scale)
	}
	if c.to.Kind == Bit {
		return Bool(v.N != 0 || v.S != "")
	}
	v, lost, ok := rescale(v, int(c.to.Scale)-scale, c.to.Kind.IsMoney() || c.from.Kind.IsMoney() && c.to.Kind.IsInteger())
	if !ok || !c.to.Holds(v) {
		panic(c.fail(247, in))
	}
	if lost && c.mode != Explicit && c.NumericTruncation && c.from.Kind == Numeric && !c.to.Kind.IsMoney() {
		panic(c.fail(241, in))
	}
	return v
}

// Bool returns 1 or 0.
func Bool(b bool) Value {
	if b {
		return Value{N: 1}
	}
	return Value{}
}

func (c *conversion) toFloat(v Value) Value {
	f := v.Float()
	switch {
	case c.from.Kind.IsInteger() && v.S == "":
		f = float64(v.N)
	case c.from.Kind.IsExact():
		f, _ = strconv.ParseFloat(FormatExact(v, int(c.from.Scale)), 64) // 38 digits are always in range
	case c.from.Kind.IsCharacter():
		var err error
		if f, err = strconv.ParseFloat(strings.TrimSpace(v.S), 64); err != nil || strings.Trim(v.S, " 0123456789.eE+-") != "" {
			panic(c.fail(249, v))
		}
	}
	if c.to.Kind == Real {
		if f = float64(float32(f)); math.IsInf(f, 0) {
			panic(c.fail(247, v))
		}
	}
	return FromFloat(f)
}

func (c *conversion) toTime(in Value) Value {
	v := in
	var ok bool
	if c.from.Kind.IsCharacter() {
		if v, ok = parseTime(v.S, c.DateFormat); !ok {
			panic(c.fail(249, in))
		}
	}
	if v, ok = FitTime(v, c.to.Kind); !ok {
		panic(c.fail(247, in))
	}
	return v
}

func (c *conversion) toString(v Value) Value {
	from, to := c.from.Kind, c.to.Kind
	fromBytes, toBytes := from.IsBinary() || from == Image, to.IsBinary() || to == Image
	s := v.S
	switch {
	case toBytes:
		s = c.bytesOf(v, c.from)
	case from.IsNumber():
		if s = c.text(v); len(s) > int(c.to.Len) {
			panic(c.fail(265, v))
		}
	case from.IsTemporal():
		s = c.text(v)
	case to.IsUnicode() && fromBytes:
		s = DecodeUTF16(s)
	case to.IsUnicode() && !from.IsUnicode():
		s = c.ToUTF8(s)
	case from.IsUnicode() && !to.IsUnicode():
		s, _ = c.FromUTF8(s) // what the character set lacks becomes a question mark
	}
	return Value{S: c.fit(s, toBytes)}
}

// fit cuts, trims and pads a string for the target type. No string is empty: ASE keeps one blank or zero.
func (c *conversion) fit(s string, isBytes bool) string {
	pad := " "
	if isBytes {
		pad = "\x00"
	}
	if k, n := c.to.Kind, int(c.to.Len); !k.IsLong() {
		whole := s
		switch {
		case len(s) <= n:
		case isBytes:
			s = s[:n]
		case k.IsUnicode():
			s = cutUnits(s, n)
		default:
			s = c.Cut(s, n)
		}
		if c.mode == Store && c.StringTruncation && strings.TrimRight(whole[len(s):], pad) != "" {
			panic(Errorf(9502, "Data exception - string data right truncated."))
		}
		switch {
		case k == UniChar:
			s += strings.Repeat(pad, n-Units(s))
		case k.IsPadded():
			s += strings.Repeat(pad, n-len(s))
		case c.mode == Store:
			s = trim(s, pad[0])
		}
	}
	if s == "" {
		return pad
	}
	return s
}

func trim(s string, pad byte) string {
	for len(s) > 0 && s[len(s)-1] == pad {
		s = s[:len(s)-1]
	}
	return s
}

// Units counts the UTF-16 units of a Unicode value.
func Units(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

func cutUnits(s string, n int) string {
	for i, r := range s {
		if n -= utf16.RuneLen(r); n < 0 {
			return s[:i]
		}
	}
	return s
}

// AppendUTF16 appends a Unicode value as little-endian UTF-16.
func AppendUTF16(b []byte, s string) []byte {
	for _, r := range s {
		if r > 0xffff {
			var high rune
			high, r = utf16.EncodeRune(r)
			b = binary.LittleEndian.AppendUint16(b, uint16(high))
		}
		b = binary.LittleEndian.AppendUint16(b, uint16(r))
	}
	return b
}

// SwapUnits changes the byte order of UTF-16 in place, and returns it.
func SwapUnits(b []byte) []byte {
	for i := 1; i < len(b); i += 2 {
		b[i-1], b[i] = b[i], b[i-1]
	}
	return b
}

// DecodeUTF16 is the reverse of AppendUTF16.
func DecodeUTF16(s string) string {
	units := make([]uint16, (len(s)+1)/2)
	for i := range len(s) {
		units[i/2] |= uint16(s[i]) << (i % 2 * 8)
	}
	return string(utf16.Decode(units))
}

// BigDateTimeEpoch is 1900-01-01 on bigdatetime's own scale.
const BigDateTimeEpoch = 693961 * Day

// Bits returns a value of fixed size as a little-endian server holds it, in the low t.Size() bytes.
func Bits(v Value, t Type) uint64 {
	switch t.Kind {
	case UBigInt:
		if v.S != "" {
			return v.Big().Uint64()
		}
	case Money:
		return uint64(v.N)>>32 | uint64(v.N)<<32
	case Real:
		return uint64(math.Float32bits(float32(v.Float())))
	case Date:
		return uint64(v.N / Day)
	case Time:
		return uint64(Ticks(v.N))
	case SmallDateTime:
		return uint64(v.N/Day | v.N%Day/Minute<<16)
	case DateTime:
		days, micros := v.Split()
		return uint64(uint32(days)) | uint64(Ticks(micros))<<32
	case BigDateTime:
		return uint64(v.N + BigDateTimeEpoch)
	}
	return uint64(v.N)
}

// AppendNumeric appends a sign byte and a big-endian magnitude, size bytes in all.
func AppendNumeric(b []byte, v Value, size int) []byte {
	b = append(b, make([]byte, size)...)
	out := b[len(b)-size:]
	if v.N < 0 || v.S != "" && v.S[0] < 0x80 {
		out[0] = 1
	}
	if v.S != "" {
		v.Big().FillBytes(out[1:])
	}
	for i, n := size-1, uint64(max(v.N, -v.N)); n != 0; i, n = i-1, n>>8 {
		out[i] = byte(n)
	}
	return b
}

// AppendFixed appends a number other than a numeric, or a date or time, in the byte order given.
func AppendFixed(b []byte, v Value, t Type, bigEndian bool) []byte {
	start := len(b)
	if b = binary.LittleEndian.AppendUint64(b, Bits(v, t))[:start+t.Size()]; bigEndian {
		swapFixed(b[start:], t.Kind)
	}
	return b
}

// swapFixed changes a value's byte order in place. Some kinds are two numbers.
func swapFixed(b []byte, k Kind) {
	part := len(b)
	if k == Money || k == DateTime || k == SmallDateTime {
		part /= 2
	}
	for number := range slices.Chunk(b, part) {
		slices.Reverse(number)
	}
}

func (e *Env) bytesOf(v Value, t Type) string {
	switch {
	case t.Kind.IsUnicode():
		return string(AppendUTF16(nil, v.S))
	case t.Kind.IsString() || t.Kind.IsLong():
		return v.S
	case t.Kind == Numeric:
		return string(AppendNumeric([]byte{t.Prec, t.Scale}, v, t.Size()))
	}
	return string(AppendFixed(nil, v, t, e.BigEndian))
}

// fromBytes is the reverse of bytesOf, for numbers and times.
func (c *conversion) fromBytes(in Value) Value {
	b := make([]byte, 20)
	if copy(b[:c.to.Size()], in.S); c.BigEndian {
		short := max(c.to.Size()-len(in.S), 0) // and so padded on the left
		copy(b, append(make([]byte, short), b[:c.to.Size()-short]...))
		swapFixed(b[:c.to.Size()], c.to.Kind)
	}
	n := binary.LittleEndian.Uint64(b)
	v, ok := Value{N: int64(n)}, true
	switch c.to.Kind {
	case Bit:
		v = Bool(n != 0)
	case SmallInt:
		v.N = int64(int16(n))
	case Int, SmallMoney:
		v.N = int64(int32(n))
	case UBigInt:
		v, _ = FromBig(new(big.Int).SetUint64(n))
	case Money:
		v.N = int64(n>>32 | n<<32)
	case Real:
		v = FromFloat(float64(math.Float32frombits(uint32(n))))
	case Numeric:
		return c.numericFromBytes(in)
	case Date:
		v.N, ok = int64(int32(n))*Day, max(int32(n), -int32(n)) <= lastDate
	case Time:
		v.N = tickMicros(v.N)
	case SmallDateTime:
		v.N = v.N&0xffff*Day + v.N>>16*Minute
	case DateTime:
		v.N, ok = int64(int32(n))*Day+tickMicros(int64(n>>32)), max(int32(n), -int32(n)) <= lastDate
	case BigDateTime:
		v.N -= BigDateTimeEpoch
	}
	if ok && c.to.Kind.IsTemporal() {
		v, ok = FitTime(v, c.to.Kind)
	}
	if !ok || c.to.Kind.IsFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)) {
		panic(c.fail(247, in))
	}
	return v
}

func (c *conversion) numericFromBytes(in Value) Value {
	b := make([]byte, 20)
	copy(b, in.S)
	if b[0] < 1 || b[0] > 38 || b[1] > b[0] {
		panic(c.fail(249, in))
	}
	t := Decimal(int(b[0]), int(b[1]))
	n := new(big.Int).SetBytes(b[3 : 2+t.Size()])
	if b[2] != 0 {
		n.Neg(n)
	}
	v, ok := FromBig(n)
	if !ok {
		panic(c.fail(247, in))
	}
	return c.Converter(t, c.to, c.mode)(v)
}
