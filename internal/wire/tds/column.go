package tds

import (
	"errors"
	"fmt"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// Column describes the cells of one column of a result set.
type Column struct {
	Name             string
	Class            Class
	Precision, Scale int // of ClassDecimal; money has scale 4

	Wire     WireType
	UserType int // systypes.usertype
	Length   int // of the longest cell, in bytes
	Nullable bool
	Identity bool

	on1900 bool // a time of day that a server sends as a datetime on 1900-01-01
}

// Class says which method of [Column] decodes a cell.
type Class uint8

// The classes of column.
const (
	ClassBit      Class = iota + 1 // Int
	ClassInt                       // Int: the signed integers, and tinyint
	ClassUint                      // Uint
	ClassDecimal                   // Decimal: numeric, decimal, money, smallmoney
	ClassFloat                     // Float
	ClassString                    // bytes in the connection's character set
	ClassUnicode                   // little-endian UTF-16
	ClassBinary                    // bytes
	ClassDate                      // Days
	ClassTime                      // Micros
	ClassDateTime                  // Micros
)

// WireType is the protocol's code for a cell's encoding.
type WireType byte

// The wire types. Those that end in N are the nullable forms of fixed types.
const (
	WireImage       WireType = 0x22
	WireText        WireType = 0x23
	WireVarBinary   WireType = 0x25
	WireIntN        WireType = 0x26
	WireVarChar     WireType = 0x27
	WireBinary      WireType = 0x2D
	WireChar        WireType = 0x2F
	WireInt1        WireType = 0x30
	WireDate        WireType = 0x31
	WireBit         WireType = 0x32
	WireTime        WireType = 0x33
	WireInt2        WireType = 0x34
	WireInt4        WireType = 0x38
	WireDateTime4   WireType = 0x3A
	WireFloat4      WireType = 0x3B
	WireMoney       WireType = 0x3C
	WireDateTime    WireType = 0x3D
	WireFloat8      WireType = 0x3E
	WireUint1       WireType = 0x40
	WireUint2       WireType = 0x41
	WireUint4       WireType = 0x42
	WireUint8       WireType = 0x43
	WireUintN       WireType = 0x44
	WireBitN        WireType = 0x68
	WireDecimal     WireType = 0x6A
	WireNumeric     WireType = 0x6C
	WireFloatN      WireType = 0x6D
	WireMoneyN      WireType = 0x6E
	WireDateTimeN   WireType = 0x6F
	WireMoney4      WireType = 0x7A
	WireDateN       WireType = 0x7B
	WireTimeN       WireType = 0x93
	WireUnitext     WireType = 0xAE
	WireLongChar    WireType = 0xAF
	WireBigDateTime WireType = 0xBB
	WireBigTime     WireType = 0xBC
	WireInt8        WireType = 0xBF
	WireLongBinary  WireType = 0xE1
)

// framing is how a cell states its length. Length zero means NULL.
type framing uint8

const (
	frameFixed framing = iota // not at all
	frameSized                // in one byte, and only some lengths are valid
	frameShort                // in one byte
	frameLong                 // in four bytes
	frameLOB                  // in four bytes, after a text pointer and a timestamp
)

// layout is what a wire type implies.
type layout struct {
	class Class
	frame framing
	size  uint8  // for frameFixed
	sizes uint64 // for frameSized: bit n is set if n bytes are valid
}

func (l *layout) allows(n int) bool { return l.sizes>>uint(n)&1 != 0 }

const (
	integerSizes = 1<<1 | 1<<2 | 1<<4 | 1<<8
	decimalSizes = 1<<34 - 1<<2 // a sign and 1 to 32 bytes, for up to 77 digits
	maxPrecision = 77
)

var layouts = [256]layout{
	WireBit:       {class: ClassBit, size: 1},
	WireInt1:      {class: ClassInt, size: 1},
	WireInt2:      {class: ClassInt, size: 2},
	WireInt4:      {class: ClassInt, size: 4},
	WireInt8:      {class: ClassInt, size: 8},
	WireUint1:     {class: ClassUint, size: 1},
	WireUint2:     {class: ClassUint, size: 2},
	WireUint4:     {class: ClassUint, size: 4},
	WireUint8:     {class: ClassUint, size: 8},
	WireFloat4:    {class: ClassFloat, size: 4},
	WireFloat8:    {class: ClassFloat, size: 8},
	WireMoney4:    {class: ClassDecimal, size: 4},
	WireMoney:     {class: ClassDecimal, size: 8},
	WireDate:      {class: ClassDate, size: 4},
	WireTime:      {class: ClassTime, size: 4},
	WireDateTime4: {class: ClassDateTime, size: 4},
	WireDateTime:  {class: ClassDateTime, size: 8},

	WireBitN:        {class: ClassBit, frame: frameSized, sizes: 1 << 1},
	WireIntN:        {class: ClassInt, frame: frameSized, sizes: integerSizes},
	WireUintN:       {class: ClassUint, frame: frameSized, sizes: integerSizes},
	WireFloatN:      {class: ClassFloat, frame: frameSized, sizes: 1<<4 | 1<<8},
	WireMoneyN:      {class: ClassDecimal, frame: frameSized, sizes: 1<<4 | 1<<8},
	WireNumeric:     {class: ClassDecimal, frame: frameSized, sizes: decimalSizes},
	WireDecimal:     {class: ClassDecimal, frame: frameSized, sizes: decimalSizes},
	WireDateN:       {class: ClassDate, frame: frameSized, sizes: 1 << 4},
	WireTimeN:       {class: ClassTime, frame: frameSized, sizes: 1 << 4},
	WireBigTime:     {class: ClassTime, frame: frameSized, sizes: 1 << 8},
	WireDateTimeN:   {class: ClassDateTime, frame: frameSized, sizes: 1<<4 | 1<<8},
	WireBigDateTime: {class: ClassDateTime, frame: frameSized, sizes: 1 << 8},

	WireChar:       {class: ClassString, frame: frameShort},
	WireVarChar:    {class: ClassString, frame: frameShort},
	WireBinary:     {class: ClassBinary, frame: frameShort},
	WireVarBinary:  {class: ClassBinary, frame: frameShort},
	WireLongChar:   {class: ClassString, frame: frameLong},
	WireLongBinary: {class: ClassBinary, frame: frameLong},
	WireText:       {class: ClassString, frame: frameLOB},
	WireImage:      {class: ClassBinary, frame: frameLOB},
	WireUnitext:    {class: ClassUnicode, frame: frameLOB},
}

// Unicode travels as binary, and only the user type tells them apart.
const (
	userTypeUnichar    = 34
	userTypeUnivarchar = 35
	userTypeUnitext    = 36
)

const (
	columnHasStatus = 0x08
	columnUpdatable = 0x10
	columnNullable  = 0x20
	columnIdentity  = 0x40
)

func (c *Column) isNumeric() bool { return c.Wire == WireNumeric || c.Wire == WireDecimal }

// classify sets what follows from the wire type, user type and length.
func (c *Column) classify() {
	c.Class = layouts[c.Wire].class
	switch {
	case c.Class == ClassBinary && c.UserType >= userTypeUnichar && c.UserType <= userTypeUnitext:
		c.Class = ClassUnicode
	case c.Class == ClassDecimal && !c.isNumeric():
		c.Precision, c.Scale = 19, 4
		if c.Length == 4 {
			c.Precision = 10
		}
	}
}

// parseFormat reads the body of ROWFMT, ROWFMT2, PARAMFMT or PARAMFMT2.
func parseFormat(token byte, body []byte, cs *charset.Charset) ([]Column, error) {
	const minColumnSize = 8
	f := fields{rest: body}
	count := f.uint(2)
	if count == 0 || count > len(f.rest)/minColumnSize {
		return nil, fmt.Errorf("a format of %d bytes cannot hold %d columns", len(body), count)
	}
	cols := make([]Column, count)
	for i := range cols {
		if err := cols[i].parse(&f, token, cs); err != nil {
			return nil, fmt.Errorf("column %d (%q): %w", i+1, cols[i].Name, err)
		}
	}
	if len(f.rest) > 0 {
		return nil, fmt.Errorf("%d bytes follow the last column of a format", len(f.rest))
	}
	return cols, nil
}

func (c *Column) parse(f *fields, token byte, cs *charset.Charset) error {
	name := f.counted(1)
	if token == tokenRowFmt2 {
		f.counted(1) // database
		f.counted(1) // owner
		f.counted(1) // table
		if own := f.counted(1); len(name) == 0 {
			name = own
		}
	}
	status := f.uint(1)
	if token == tokenRowFmt2 || token == tokenParamFmt2 {
		f.bytes(3)
	}
	c.Name, c.Nullable, c.Identity = label(name, cs), status&columnNullable != 0, status&columnIdentity != 0
	c.UserType, c.Wire = f.int32(), WireType(f.uint(1))

	l := &layouts[c.Wire]
	switch l.frame {
	case frameFixed:
		c.Length = int(l.size)
	case frameSized, frameShort:
		c.Length = f.uint(1)
	case frameLong:
		c.Length = f.int32()
	case frameLOB:
		c.Length = f.int32()
		f.counted(2) // table
	}
	if c.isNumeric() {
		c.Precision, c.Scale = f.uint(1), f.uint(1)
	} else if c.Wire == WireBigDateTime || c.Wire == WireBigTime {
		f.bytes(1) // digits in the fraction, always six
	}
	f.counted(1) // locale
	c.classify()

	switch {
	case f.short:
		return errors.New("its format is cut short")
	case l.class == 0:
		return fmt.Errorf("unknown data type 0x%02X", byte(c.Wire))
	case status&columnHasStatus != 0:
		return errors.New("its cells have status bytes, which were not asked for")
	case c.Precision > maxPrecision || c.Scale > c.Precision:
		return fmt.Errorf("precision %d and scale %d are not valid", c.Precision, c.Scale)
	}
	return nil
}

// appendFormat appends ROWFMT, ROWFMT2 or PARAMFMT.
func appendFormat(dst []byte, token byte, cols []Column, cs *charset.Charset, maxName int) []byte {
	width := 2
	if token == tokenRowFmt2 {
		width = 4
	}
	dst, at := openLength(append(dst, token), width)
	dst = le.AppendUint16(dst, uint16(len(cols)))
	for i := range cols {
		c := &cols[i]
		var status byte
		if c.Nullable {
			status |= columnNullable
		}
		if c.Identity {
			status |= columnIdentity
		}
		dst = appendLabel(dst, c.Name, cs, 1, maxName)
		if token == tokenRowFmt2 {
			dst = appendLabel(append(dst, 0, 0, 0), c.Name, cs, 1, maxName)
			dst = le.AppendUint32(dst, uint32(status|columnUpdatable))
		} else {
			dst = append(dst, status)
		}
		dst = append(c.appendType(dst), 0) // no locale
	}
	return closeLength(dst, at, width)
}

func (c *Column) appendType(dst []byte) []byte {
	dst = append(le.AppendUint32(dst, uint32(c.UserType)), byte(c.Wire))
	switch layouts[c.Wire].frame {
	case frameSized, frameShort:
		dst = append(dst, byte(c.Length))
	case frameLong:
		dst = le.AppendUint32(dst, uint32(c.Length))
	case frameLOB:
		dst = append(le.AppendUint32(dst, uint32(c.Length)), 0, 0) // no table name
	}
	if c.isNumeric() {
		dst = append(dst, byte(c.Precision), byte(c.Scale))
	} else if c.Wire == WireBigDateTime || c.Wire == WireBigTime {
		dst = append(dst, 6)
	}
	return dst
}
