package repagent

import (
	"bytes"
	"strconv"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
)

// markers has a structured token's marker for a length of one digit, of two and of three.
type markers string

const (
	functionName markers = `!`
	// No capture has a column name of over 63 bytes. It is sent like any other long name.
	columnName    markers = `$#`
	keyColumnName markers = `G#`
	characters    markers = `"#9`
	binaries      markers = `,-:`
	unicodes      markers = `67<`
)

// appendLength writes a length in base 64, with ! for the digit 0.
func appendLength(b []byte, n, digits int) []byte {
	for shift := 6 * (digits - 1); shift >= 0; shift -= 6 {
		b = append(b, '!'+byte(n>>shift&63))
	}
	return b
}

func appendToken[T string | []byte](b []byte, m markers, payload T) []byte {
	digits := 1
	for len(payload)>>(6*digits) > 0 {
		digits++
	}
	return append(appendLength(append(b, '~', m[digits-1]), len(payload), digits), payload...)
}

// valueEncoder appends a value that is not NULL.
type valueEncoder func(b []byte, v datum.Value) []byte

// short makes a token of a text that is always under 64 bytes.
func short(marker byte, text valueEncoder) valueEncoder {
	return func(b []byte, v datum.Value) []byte {
		start := len(b) + 3
		b = text(append(b, '~', marker, 0), v)
		b[start-1] = '!' + byte(len(b)-start)
		return b
	}
}

var replicationWords = [...]string{translog.Never: " never_rep ", translog.Always: " always_rep ", translog.IfChanged: " rep_if_changed "}

func (e *encoder) valueEncoder(col *translog.Column) valueEncoder {
	switch k := col.Type.Kind; {
	case k.IsLong():
		return func(b []byte, v datum.Value) []byte {
			return append(append(b, v.S...), replicationWords[col.Replication]...)
		}
	case k.IsNumber():
		return e.numberEncoder(col)
	case k.IsTemporal():
		return timeEncoders[k]
	case k.IsBinary():
		return func(b []byte, v datum.Value) []byte { return appendToken(b, binaries, v.S) }
	case k.IsUnicode():
		var units []byte
		return func(b []byte, v datum.Value) []byte {
			if units = datum.AppendUTF16(units[:0], v.S); !e.cfg.LittleEndianUnicode {
				datum.SwapUnits(units)
			}
			return appendToken(b, unicodes, units)
		}
	}
	return func(b []byte, v datum.Value) []byte { return appendToken(b, characters, v.S) }
}

func (e *encoder) numberEncoder(col *translog.Column) valueEncoder {
	scale := int(col.Type.Scale)
	exact := func(b []byte, v datum.Value) []byte { return appendExact(b, v, scale) }
	money := func(b []byte, v datum.Value) []byte { return exact(append(b, '$'), v) }
	float := func(digits, bits int) valueEncoder {
		return func(b []byte, v datum.Value) []byte { return strconv.AppendFloat(b, v.Float(), 'g', digits, bits) }
	}
	switch k := col.Type.Kind; {
	case k.IsInteger():
		return func(b []byte, v datum.Value) []byte { return append(appendExact(b, v, 0), ' ') }
	case k == datum.Money:
		return short('(', money)
	case k == datum.SmallMoney:
		return short(')', money)
	case k == datum.Real:
		return short('\'', float(-1, 32))
	case k == datum.Float && e.cfg.ShortFloats:
		return short('&', float(15, 64))
	case k == datum.Float:
		return short('&', float(-1, 64))
	case col.Identity:
		return short('0', exact)
	case scale == 0:
		return short('%', exact)
	}
	return short('%', func(b []byte, v datum.Value) []byte { return bytes.TrimRight(exact(b, v), "0") }) // the point stays
}

// appendExact is datum.FormatExact, without an allocation for the usual values.
func appendExact(b []byte, v datum.Value, scale int) []byte {
	if v.S != "" {
		return append(b, datum.FormatExact(v, scale)...)
	} else if scale == 0 {
		return strconv.AppendInt(b, v.N, 10)
	}
	magnitude := uint64(v.N)
	if v.N < 0 {
		b, magnitude = append(b, '-'), -magnitude
	}
	var buf [20]byte
	digits := strconv.AppendUint(buf[:0], magnitude, 10)
	whole := len(digits) - scale
	if whole > 0 {
		return append(append(append(b, digits[:whole]...), '.'), digits[whole:]...)
	}
	for b = append(b, "0."...); whole < 0; whole++ {
		b = append(b, '0')
	}
	return append(b, digits...)
}

var timeEncoders = map[datum.Kind]valueEncoder{
	datum.DateTime:      func(b []byte, v datum.Value) []byte { return appendDateTime(b, '*', v) },
	datum.SmallDateTime: func(b []byte, v datum.Value) []byte { return appendDateTime(b, '+', v) },
	datum.Date:          short('=', appendDate),
	datum.Time:          short('>', appendTime),
	datum.BigDateTime:   short('E', func(b []byte, v datum.Value) []byte { return appendBigTime(append(appendDate(b, v), ' '), v) }),
	// No capture has a bigtime. Its type code follows that of bigdatetime, so its marker is taken to do so too.
	datum.BigTime: short('F', appendBigTime),
}

func appendDateTime(b []byte, marker byte, v datum.Value) []byte {
	const length = len("20060102 15:04:05:000")
	return appendTime(append(appendDate(append(b, '~', marker, '!'+byte(length)), v), ' '), v)
}

func appendPair(b []byte, n int) []byte { return append(b, '0'+byte(n/10), '0'+byte(n%10)) }

func appendDate(b []byte, v datum.Value) []byte {
	year, month, day := v.Time().Date()
	return appendPair(appendPair(appendPair(appendPair(b, year/100), year%100), int(month)), day)
}

func appendClock(b []byte, v datum.Value) (_ []byte, micros int) {
	_, sinceMidnight := v.Split()
	seconds := int(sinceMidnight / datum.Second)
	b = append(appendPair(b, seconds/3600), ':')
	b = append(appendPair(b, seconds/60%60), ':')
	return appendPair(b, seconds%60), int(sinceMidnight % datum.Second)
}

func appendTime(b []byte, v datum.Value) []byte {
	b, micros := appendClock(b, v)
	return appendPair(append(b, ':', '0'+byte(micros/100_000)), micros/1000%100)
}

func appendBigTime(b []byte, v datum.Value) []byte {
	b, micros := appendClock(b, v)
	return appendPair(appendPair(appendPair(append(b, '.'), micros/10_000), micros/100%100), micros%100)
}
