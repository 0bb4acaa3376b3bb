package tds

import "math"

// SQLType is a data type of ASE. Its value is its usertype in systypes.
type SQLType int

// The data types of ASE.
const (
	Char             SQLType = 1
	VarChar          SQLType = 2
	Binary           SQLType = 3
	VarBinary        SQLType = 4
	TinyInt          SQLType = 5
	SmallInt         SQLType = 6
	Int              SQLType = 7
	Float            SQLType = 8
	Numeric          SQLType = 10
	Money            SQLType = 11
	DateTime         SQLType = 12
	Bit              SQLType = 16
	SysName          SQLType = 18
	Text             SQLType = 19
	Image            SQLType = 20
	SmallMoney       SQLType = 21
	SmallDateTime    SQLType = 22
	Real             SQLType = 23
	NChar            SQLType = 24
	NVarChar         SQLType = 25
	Decimal          SQLType = 26
	UniChar          SQLType = userTypeUnichar
	UniVarChar       SQLType = userTypeUnivarchar
	UniText          SQLType = userTypeUnitext
	Date             SQLType = 37
	Time             SQLType = 38
	LongSysName      SQLType = 42
	BigInt           SQLType = 43
	UnsignedSmallInt SQLType = 44
	UnsignedInt      SQLType = 45
	UnsignedBigInt   SQLType = 46
	BigDateTime      SQLType = 48
	BigTime          SQLType = 49
	Timestamp        SQLType = 80
)

// ColumnSpec is a result column as a server's engine knows it.
type ColumnSpec struct {
	Name string
	Type SQLType
	// Length is the most bytes (not characters) that a cell of a character or
	// binary type can have. Other types, text and image too, ignore it.
	Length           int
	Precision, Scale int // of Numeric and Decimal
	// Nullable must be set if any cell can be NULL, since it picks the encoding.
	Nullable bool
	Identity bool
}

// wireForms gives the encodings of each type when it is NOT NULL and NULL.
var wireForms = map[SQLType]struct{ notNull, null WireType }{
	Bit:              {WireBit, WireBitN},
	TinyInt:          {WireInt1, WireIntN},
	SmallInt:         {WireInt2, WireIntN},
	Int:              {WireInt4, WireIntN},
	BigInt:           {WireInt8, WireIntN},
	UnsignedSmallInt: {WireUint2, WireUintN},
	UnsignedInt:      {WireUint4, WireUintN},
	UnsignedBigInt:   {WireUint8, WireUintN},
	Real:             {WireFloat4, WireFloatN},
	Float:            {WireFloat8, WireFloatN},
	SmallMoney:       {WireMoney4, WireMoneyN},
	Money:            {WireMoney, WireMoneyN},
	Numeric:          {WireNumeric, WireNumeric},
	Decimal:          {WireDecimal, WireDecimal},
	Date:             {WireDate, WireDateN},
	Time:             {WireTime, WireTimeN},
	SmallDateTime:    {WireDateTime4, WireDateTimeN},
	DateTime:         {WireDateTime, WireDateTimeN},
	BigTime:          {WireBigTime, WireBigTime},
	BigDateTime:      {WireBigDateTime, WireBigDateTime},
	Char:             {WireChar, WireVarChar},
	NChar:            {WireChar, WireVarChar},
	VarChar:          {WireVarChar, WireVarChar},
	NVarChar:         {WireVarChar, WireVarChar},
	SysName:          {WireVarChar, WireVarChar},
	LongSysName:      {WireVarChar, WireVarChar},
	Binary:           {WireBinary, WireVarBinary},
	VarBinary:        {WireVarBinary, WireVarBinary},
	Timestamp:        {WireVarBinary, WireVarBinary},
	UniChar:          {WireLongBinary, WireLongBinary},
	UniVarChar:       {WireLongBinary, WireLongBinary},
	Text:             {WireText, WireText},
	Image:            {WireImage, WireImage},
	UniText:          {WireUnitext, WireUnitext},
}

// Column returns the column as it is sent to a client with the given
// capabilities. A type that the client lacks is sent as one that it has:
//
//	bigint, unsigned int, unsigned bigint   numeric
//	unsigned smallint                       int
//	date, time, bigtime, bigdatetime        datetime
//	unitext                                 image, with unitext's usertype
//	strings and binary above 255 bytes      cut to 255
//
// The caller need not care: it uses the Append method that suits the type it
// asked for, which converts. Column panics if Type is not one of the constants.
func (s ColumnSpec) Column(caps Capabilities) Column {
	timeOfDay := s.Type == Time || s.Type == BigTime
	s = s.downgrade(caps)
	forms, ok := wireForms[s.Type]
	if !ok {
		panic("tds: column " + s.Name + " has an unknown SQLType")
	}
	c := Column{Name: s.Name, Wire: forms.notNull, UserType: int(s.Type), Nullable: s.Nullable, Identity: s.Identity}
	switch l := &layouts[c.Wire]; {
	case c.isNumeric():
		c.Precision, c.Scale, c.Length = s.Precision, s.Scale, numericSize(s.Precision)
	case l.frame == frameFixed:
		c.Length = int(l.size)
	case l.frame == frameSized, s.Type == Timestamp:
		c.Length = 8
	case l.frame == frameLOB:
		c.Length = math.MaxInt32
	case l.frame == frameLong:
		c.Length = max(s.Length, 2)
	default:
		c.Length = max(s.Length, 1)
	}
	if s.Nullable {
		c.Wire = forms.null
	}
	switch l := &layouts[c.Wire]; {
	case c.Wire == WireUnitext && !caps.Has(CapUnitext):
		c.Wire = WireImage
	case l.frame != frameShort || c.Length <= 255:
	case l.class == ClassString && caps.Has(CapLongChar):
		c.Wire = WireLongChar
	case l.class == ClassBinary && caps.Has(CapLongBinary):
		c.Wire = WireLongBinary
	default:
		c.Length = 255
	}
	c.classify()
	c.on1900 = timeOfDay && c.Class == ClassDateTime
	return c
}

func (s ColumnSpec) downgrade(caps Capabilities) ColumnSpec {
	unsigned := func(c Capability) bool { return caps.Has(c) && (!s.Nullable || caps.Has(CapNullableUint)) }
	switch {
	case s.Type == Bit && s.Nullable && !caps.Has(CapNullableBit):
		s.Type = TinyInt
	case s.Type == BigInt && !caps.Has(CapBigInt):
		s.Type, s.Precision, s.Scale = Numeric, 19, 0
	case s.Type == UnsignedSmallInt && !unsigned(CapUint2):
		s.Type = Int
	case s.Type == UnsignedInt && !unsigned(CapUint4):
		s.Type, s.Precision, s.Scale = Numeric, 10, 0
	case s.Type == UnsignedBigInt && !unsigned(CapUint8):
		s.Type, s.Precision, s.Scale = Numeric, 20, 0
	case s.Type == Date && !caps.Has(CapDate),
		s.Type == Time && !caps.Has(CapTime),
		(s.Type == BigTime || s.Type == BigDateTime) && !caps.Has(CapBigDateTime):
		s.Type = DateTime
	}
	return s
}

// numericSize is the size of a numeric cell: a sign, and room for the digits.
func numericSize(precision int) int {
	return 1 + int(math.Ceil(float64(max(precision, 1))*math.Log2(10)/8))
}
