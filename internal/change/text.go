package change

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"
)

// AppendText appends the one text form of cell i, which must hold a value:
// true or false, plain decimal numbers, the shortest float that reads back
// the same, 0x and hex digits, and ISO 8601 times with no zone and with none,
// three or six decimals.
func (r Row) AppendText(dst []byte, i int) []byte {
	switch typ := r.batch.Table.Columns[i].Type; typ.Kind {
	case Bool:
		return strconv.AppendBool(dst, r.Int(i) != 0)
	case Numeric:
		return r.Decimal(i).Append(dst, typ.Scale)
	case Float32:
		return strconv.AppendFloat(dst, r.Float(i), 'g', -1, 32)
	case Float64:
		return strconv.AppendFloat(dst, r.Float(i), 'g', -1, 64)
	case Char, Varchar, Text:
		return append(dst, r.Bytes(i)...)
	case Binary:
		return hex.AppendEncode(append(dst, "0x"...), r.Bytes(i))
	case Date:
		return appendDate(dst, r.Int(i))
	case Time:
		return appendClock(dst, r.Int(i))
	case Timestamp:
		days, micros := r.Int(i)/microsPerDay, r.Int(i)%microsPerDay
		if micros < 0 {
			days, micros = days-1, micros+microsPerDay
		}
		return appendClock(append(appendDate(dst, days), 'T'), micros)
	default:
		return strconv.AppendInt(dst, r.Int(i), 10)
	}
}

const microsPerDay = 86400 * 1_000_000

func appendDate(dst []byte, days int64) []byte {
	year, month, day := time.Unix(days*86400, 0).UTC().Date()
	dst = append(appendPadded(dst, uint64(year), 4), '-')
	dst = append(appendPadded(dst, uint64(month), 2), '-')
	return appendPadded(dst, uint64(day), 2)
}

func appendClock(dst []byte, micros int64) []byte {
	seconds, fraction := uint64(micros/1e6), uint64(micros%1e6)
	dst = append(appendPadded(dst, seconds/3600, 2), ':')
	dst = append(appendPadded(dst, seconds/60%60, 2), ':')
	dst = appendPadded(dst, seconds%60, 2)
	switch {
	case fraction == 0:
		return dst
	case fraction%1000 == 0:
		return appendPadded(append(dst, '.'), fraction/1000, 3)
	default:
		return appendPadded(append(dst, '.'), fraction, 6)
	}
}

// KeyString gives the row's key for a message, such as id=7, code="a b". It
// is one line whatever the values hold, and empty for a table with no key.
func (r Row) KeyString() string {
	t := r.batch.Table
	parts := make([]string, len(t.Key))
	for n, i := range t.Key {
		var value string
		switch {
		case r.Unavailable(i):
			value = "?"
		case r.Null(i):
			value = "NULL"
		case t.Columns[i].Type.Kind.IsText():
			value = strconv.Quote(string(r.Bytes(i)))
		default:
			value = string(r.AppendText(nil, i))
		}
		parts[n] = t.Columns[i].Source + "=" + value
	}
	return strings.Join(parts, ", ")
}
