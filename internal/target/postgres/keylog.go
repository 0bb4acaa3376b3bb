package postgres

import (
	"encoding/binary"
	"math"

	"github.com/syphon-cdc/syphon/internal/change"
)

// keyLog keeps the keys of the rows of one COPY, whose batches are gone by
// the time that the server objects to a line. It is written for every row and
// hardly ever read.
type keyLog struct {
	table *change.Table
	rows  int
	// buf has a tag for each cell and, unless it is NULL, a word. A decimal
	// has a second word; the word of a string is the length of what follows.
	buf []byte
}

const (
	tagNull = iota
	tagValue
	tagNegative
)

func (k *keyLog) reset(t *change.Table) { k.table, k.rows, k.buf = t, 0, k.buf[:0] }

// add records a row, which must be whole.
func (k *keyLog) add(r change.Row) {
	le, buf := binary.LittleEndian, k.buf
	for _, i := range k.table.Key {
		switch kind := k.table.Columns[i].Type.Kind; {
		case r.Null(i):
			buf = append(buf, tagNull)
		case kind.HasBytes():
			buf = append(le.AppendUint64(append(buf, tagValue), uint64(len(r.Bytes(i)))), r.Bytes(i)...)
		case kind == change.Numeric:
			d, tag := r.Decimal(i), byte(tagValue)
			if d.Neg {
				tag = tagNegative
			}
			buf = le.AppendUint64(le.AppendUint64(append(buf, tag), d.Lo), d.Hi)
		case kind == change.Float32 || kind == change.Float64:
			buf = le.AppendUint64(append(buf, tagValue), math.Float64bits(r.Float(i)))
		default:
			buf = le.AppendUint64(append(buf, tagValue), uint64(r.Int(i)))
		}
	}
	k.buf = buf
	k.rows++
}

// key returns the key of row n, counting from 0.
func (k *keyLog) key(n int) string {
	var b change.Batch
	b.Reset(k.table)
	_, row := b.AddRow()
	buf := k.buf
	for range n + 1 {
		for _, i := range k.table.Key {
			buf = k.restore(buf, row, i)
		}
	}
	return row.KeyString()
}

// restore sets cell i from the start of buf, and returns the rest.
func (k *keyLog) restore(buf []byte, row change.Row, i int) []byte {
	if buf[0] == tagNull {
		row.SetNull(i)
		return buf[1:]
	}
	tag, word, rest := buf[0], binary.LittleEndian.Uint64(buf[1:]), buf[9:]
	switch kind := k.table.Columns[i].Type.Kind; {
	case kind.HasBytes():
		row.SetBytes(i, rest[:word])
		return rest[word:]
	case kind == change.Numeric:
		row.SetDecimal(i, change.Decimal{Neg: tag == tagNegative, Lo: word, Hi: binary.LittleEndian.Uint64(rest)})
		return rest[8:]
	case kind == change.Float32 || kind == change.Float64:
		row.SetFloat(i, math.Float64frombits(word))
	default:
		row.SetInt(i, int64(word))
	}
	return rest
}
