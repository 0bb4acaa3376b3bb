package datum

import "encoding/binary"

// Layout encodes rows of given types as strings, so that any column can be read without reading the others: a bit for
// each NULL, a slot of fixed size for each column, and then the strings, whose slots hold where they end.
type Layout struct {
	fields []field
	fixed  int
}

type encoding uint8

const (
	asInt32 encoding = iota
	asInt64
	asString
	asWide // as a string: 8 bytes of N, or the 16 of S
)

type field struct {
	encoding encoding
	slot     int
	previous int // the slot of the string before this one, or 0
}

// NewLayout returns the layout of rows of these types.
func NewLayout(types []Type) *Layout {
	l := &Layout{fields: make([]field, len(types)), fixed: len(types)/8 + 1}
	previous := 0
	for i, t := range types {
		f := field{slot: l.fixed, previous: previous}
		l.fixed += 4
		switch {
		case t.wide():
			f.encoding, previous = asWide, f.slot
		case t.Kind.IsString() || t.Kind.IsLong():
			f.encoding, previous = asString, f.slot
		case t.Kind > Int:
			f.encoding = asInt64
			l.fixed += 4
		}
		l.fields[i] = f
	}
	return l
}

// Len counts the columns.
func (l *Layout) Len() int { return len(l.fields) }

// Append appends a row, which is never empty.
func (l *Layout) Append(b []byte, values []Value) []byte {
	start := len(b)
	b = append(b, make([]byte, l.fixed)...)
	for i, f := range l.fields {
		v := values[i]
		if v.Null {
			b[start+i/8] |= 1 << (i % 8)
			v.S = ""
		}
		switch {
		case f.encoding == asInt32:
			binary.LittleEndian.PutUint32(b[start+f.slot:], uint32(v.N))
			continue
		case f.encoding == asInt64:
			binary.LittleEndian.PutUint64(b[start+f.slot:], uint64(v.N))
			continue
		case f.encoding == asWide && v.S == "":
			b = binary.LittleEndian.AppendUint64(b, uint64(v.N))
		default:
			b = append(b, v.S...)
		}
		binary.LittleEndian.PutUint32(b[start+f.slot:], uint32(len(b)-start))
	}
	return b
}

func uint32At(s string, i int) uint32 {
	s = s[i : i+4]
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
}

func int64At(s string, i int) int64 { return int64(uint32At(s, i)) | int64(uint32At(s, i+4))<<32 }

// Get reads a column. Every column of the empty row is NULL, which serves outer joins.
func (l *Layout) Get(row string, i int) Value {
	if row == "" || row[i>>3]&(1<<(i&7)) != 0 {
		return Value{Null: true}
	}
	f := &l.fields[i]
	switch f.encoding {
	case asInt32:
		return Value{N: int64(int32(uint32At(row, f.slot)))}
	case asInt64:
		return Value{N: int64At(row, f.slot)}
	}
	start := l.fixed
	if f.previous != 0 {
		start = int(uint32At(row, f.previous))
	}
	s := row[start:uint32At(row, f.slot)]
	if f.encoding == asWide && len(s) == 8 {
		return Value{N: int64At(s, 0)}
	}
	return Value{S: s}
}

// Decode reads every column into values.
func (l *Layout) Decode(row string, values []Value) {
	for i := range l.fields {
		values[i] = l.Get(row, i)
	}
}
