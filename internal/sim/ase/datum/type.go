// Package datum holds the simulator's types and values: ASE's rules for converting, comparing and computing with them,
// and their compact encodings as rows and index keys.
//
// Operations are looked up once for a pair of types and returned as functions. Both the look-up and the functions
// report a SQL error by panicking with an *Error, which the engine recovers at the end of the statement.
package datum

import "fmt"

// Error is a server message.
type Error struct {
	Number, Severity int
	Message          string
	Procedure        string
	Line             int
}

func (e *Error) Error() string {
	where := ""
	if e.Procedure != "" {
		where = fmt.Sprintf(", Procedure '%s'", e.Procedure)
	}
	return fmt.Sprintf("Msg %d, Level %d%s, Line %d: %s", e.Number, e.Severity, where, e.Line, e.Message)
}

// Errorf returns an error of severity 16, that of most mistakes in a statement.
func Errorf(number int, format string, args ...any) *Error {
	return &Error{Number: number, Severity: 16, Message: fmt.Sprintf(format, args...)}
}

// Kind is a system type. The numbers and the times are in rising order of precedence.
type Kind uint8

// The kinds. Untyped is that of the constant NULL.
const (
	Untyped Kind = iota
	Bit
	TinyInt
	SmallInt
	USmallInt
	Int
	UInt
	BigInt
	UBigInt
	SmallMoney
	Money
	Numeric
	Real
	Float
	Binary
	VarBinary
	Char
	VarChar
	UniChar
	UniVarChar
	Time
	BigTime
	Date
	SmallDateTime
	DateTime
	BigDateTime
	Image
	Text
	UniText
)

// MaxLength is the longest string that is not a text, unitext or image, in bytes.
const MaxLength = 16384

// kinds gives each kind's name in systypes, usertype, size, and decimal digits.
var kinds = [...]struct {
	name               string
	user, size, digits int
}{
	Untyped: {"NULL", 7, 4, 1}, Bit: {"bit", 16, 1, 1}, TinyInt: {"tinyint", 5, 1, 3}, SmallInt: {"smallint", 6, 2, 5},
	USmallInt: {"usmallint", 44, 2, 5}, Int: {"int", 7, 4, 10}, UInt: {"uint", 45, 4, 10}, BigInt: {"bigint", 43, 8, 19},
	UBigInt: {"ubigint", 46, 8, 20}, SmallMoney: {"smallmoney", 21, 4, 10}, Money: {"money", 11, 8, 19},
	Numeric: {"numeric", 10, 0, 0}, Real: {"real", 23, 4, 0}, Float: {"float", 8, 8, 0},
	Binary: {"binary", 3, 0, 0}, VarBinary: {"varbinary", 4, 0, 0}, Char: {"char", 1, 0, 0}, VarChar: {"varchar", 2, 0, 0},
	UniChar: {"unichar", 34, 0, 0}, UniVarChar: {"univarchar", 35, 0, 0}, Time: {"time", 38, 4, 0},
	BigTime: {"bigtime", 49, 8, 0}, Date: {"date", 37, 4, 0}, SmallDateTime: {"smalldatetime", 22, 4, 0},
	DateTime: {"datetime", 12, 8, 0}, BigDateTime: {"bigdatetime", 48, 8, 0}, Image: {"image", 20, 16, 0},
	Text: {"text", 19, 16, 0}, UniText: {"unitext", 36, 16, 0},
}

func (k Kind) String() string { return kinds[k].name }

// IsInteger includes bit.
func (k Kind) IsInteger() bool { return k >= Bit && k <= UBigInt }

// IsExact reports an integer, money or numeric.
func (k Kind) IsExact() bool { return k >= Bit && k <= Numeric }

// IsMoney reports money or smallmoney.
func (k Kind) IsMoney() bool { return k == Money || k == SmallMoney }

// IsFloat reports real or float.
func (k Kind) IsFloat() bool { return k == Real || k == Float }

// IsNumber reports an exact or floating number.
func (k Kind) IsNumber() bool { return k >= Bit && k <= Float }

// IsBinary reports binary or varbinary.
func (k Kind) IsBinary() bool { return k == Binary || k == VarBinary }

// IsCharacter reports a character type other than text and unitext.
func (k Kind) IsCharacter() bool { return k >= Char && k <= UniVarChar }

// IsString reports a type that is declared with a length.
func (k Kind) IsString() bool { return k >= Binary && k <= UniVarChar }

// IsUnicode reports unichar, univarchar or unitext.
func (k Kind) IsUnicode() bool { return k == UniChar || k == UniVarChar || k == UniText }

// IsTemporal reports a date, a time or both.
func (k Kind) IsTemporal() bool { return k >= Time && k <= BigDateTime }

// IsTimeOfDay reports a time without a date.
func (k Kind) IsTimeOfDay() bool { return k == Time || k == BigTime }

// IsLong reports text, unitext or image.
func (k Kind) IsLong() bool { return k >= Image }

// IsPadded reports a string type of fixed length.
func (k Kind) IsPadded() bool { return k == Binary || k == Char || k == UniChar }

// Type is a data type.
type Type struct {
	Kind        Kind
	Prec, Scale uint8 // Scale is 4 for money
	User        int16 // the usertype
	Len         int32 // of a string: bytes, or UTF-16 units for Unicode
}

// Of returns the type of a kind that has no length or precision.
func Of(k Kind) Type {
	t := Type{Kind: k, User: int16(kinds[k].user), Prec: uint8(kinds[k].digits)}
	if k.IsMoney() {
		t.Scale = 4
	}
	return t
}

// Sized returns a string type.
func Sized(k Kind, n int) Type {
	t := Of(k)
	t.Len = int32(max(n, 1))
	return t
}

// Decimal returns numeric(prec, scale), giving up scale beyond 38 digits.
func Decimal(prec, scale int) Type {
	if prec > 38 {
		prec, scale = 38, max(scale-(prec-38), min(scale, 6))
	}
	t := Of(Numeric)
	t.Prec, t.Scale = uint8(prec), uint8(scale)
	return t
}

// Varying returns the type as a nullable column stores it: without padding, under the same usertype.
func (t Type) Varying() Type {
	if t.Kind.IsPadded() {
		t.Kind++
	}
	return t
}

// Size is the length that syscolumns shows, in bytes.
func (t Type) Size() int {
	switch {
	case t.Kind == Numeric:
		return 1 + (int(t.Prec)*3322/1000+8)/8
	case t.Kind == UniChar || t.Kind == UniVarChar:
		return 2 * int(t.Len)
	case t.Kind.IsString():
		return int(t.Len)
	}
	return kinds[t.Kind].size
}

// wide reports an exact type whose values may not fit an int64.
func (t Type) wide() bool { return t.Kind == UBigInt || t.Kind == Numeric && t.Prec > 18 }

// Common returns the type of an expression that yields either an a or a b, as in a union or a case.
func Common(a, b Type) Type {
	if a.Kind < b.Kind {
		a, b = b, a
	}
	switch {
	case b.Kind == Untyped || a == b:
		return a
	case a.Kind == Numeric:
		scale := int(max(a.Scale, b.Scale))
		return Decimal(int(max(a.Prec-a.Scale, b.Prec-b.Scale))+scale, scale)
	case a.Kind.IsBinary() && b.Kind.IsNumber():
		return b.base()
	case a.Kind.IsString() && b.Kind.IsString():
		if a.Kind != b.Kind {
			a = a.Varying()
		}
		return Sized(a.Kind, int(max(a.Len, b.Len)))
	}
	return a.base()
}

// base returns the system type behind a user-defined one.
func (t Type) base() Type {
	t.User = Of(t.Kind).User
	return t
}

// Value is a value of a type that is known elsewhere.
//
// An exact number is N, scaled by the type; one beyond an int64 is S instead (see FromBig). A float is its bits in N.
// Dates and times are microseconds since 1900-01-01, a datetime's tick cut to the millisecond. Strings are S: bytes in
// the server's character set, or UTF-8 for the Unicode types.
type Value struct {
	N    int64
	S    string
	Null bool
}

// Null is NULL.
var Null = Value{Null: true}

// Charset is the server's character set.
type Charset interface {
	// ToUTF8 decodes s, replacing what is not defined.
	ToUTF8(s string) string
	// FromUTF8 encodes s, and reports whether all its characters exist.
	FromUTF8(s string) (string, bool)
	// Cut returns the most whole characters of s that fit n bytes.
	Cut(s string, n int) string
}

// Env holds the settings on which operations depend. They may change after a function has been looked up.
type Env struct {
	Charset
	NoCase            bool
	BigEndian         bool   // in conversions between binary and numbers or times
	DateFormat        string // such as mdy
	NumericTruncation bool   // losing scale implicitly is an error
	StringTruncation  bool   // losing characters implicitly is an error
}
