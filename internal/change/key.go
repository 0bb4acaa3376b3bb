package change

import (
	"encoding/binary"
	"slices"
)

// Key is a row's key as AppendKey writes it. Keys are stored, so the form must
// not change between releases.
type Key string

// Key returns the row's key.
func (r Row) Key() Key { return Key(r.AppendKey(nil)) }

// AppendKey appends bytes that are equal exactly when two rows have the same
// key. They say nothing about order.
func (r Row) AppendKey(dst []byte) []byte {
	for _, i := range r.batch.Table.Key {
		dst = r.AppendCell(dst, i)
	}
	return dst
}

// AppendCell appends bytes that are equal exactly when two cells of a column are.
func (r Row) AppendCell(dst []byte, i int) []byte {
	c := &r.cells[i]
	dst = append(dst, byte(c.state))
	switch kind := r.batch.Table.Columns[i].Type.Kind; {
	case c.state != present:
		return dst
	case kind.HasBytes():
		return append(binary.AppendUvarint(dst, c.hi-c.lo), r.Bytes(i)...)
	case kind == Numeric:
		sign := byte('+')
		if c.neg {
			sign = '-'
		}
		return binary.AppendUvarint(binary.AppendUvarint(append(dst, sign), c.hi), c.lo)
	case (kind == Float32 || kind == Float64) && r.Float(i) == 0:
		// Databases hold that -0 equals 0.
		return binary.BigEndian.AppendUint64(dst, 0)
	default:
		return binary.BigEndian.AppendUint64(dst, c.lo)
	}
}

// AddKey adds a row that has only its key. It reports false if the key has a
// cell that is unavailable, or is not one of this table's.
func (b *Batch) AddKey(key Key) (RowID, Row, bool) {
	id, row := b.AddRow()
	rest, ok := []byte(key), true
	for _, i := range b.Table.Key {
		if rest, ok = row.readCell(i, rest); !ok {
			break
		}
	}
	return id, row, ok && len(rest) == 0 && !slices.ContainsFunc(b.Table.Key, row.Unavailable)
}

// readCell undoes AppendCell, and returns what follows.
func (r Row) readCell(i int, src []byte) ([]byte, bool) {
	if len(src) == 0 || cellState(src[0]) > present {
		return nil, false
	}
	state, src := cellState(src[0]), src[1:]
	ok := true
	number := func() uint64 {
		v, n := binary.Uvarint(src)
		src, ok = src[max(n, 0):], ok && n > 0
		return v
	}
	switch kind := r.batch.Table.Columns[i].Type.Kind; {
	case state != present:
		r.cells[i] = cell{state: state}
	case kind.HasBytes():
		n := number()
		if n > uint64(len(src)) {
			return nil, false
		}
		r.SetBytes(i, src[:n])
		src = src[n:]
	case kind == Numeric && len(src) > 0:
		d := Decimal{Neg: src[0] == '-'}
		src = src[1:]
		d.Hi = number()
		d.Lo = number()
		r.SetDecimal(i, d)
	case len(src) >= 8:
		r.SetInt(i, int64(binary.BigEndian.Uint64(src)))
		src = src[8:]
	default:
		ok = false
	}
	return src, ok
}

// KeyBatch makes a Delete of each key that AddKey accepts, which is the form in
// which keys alone are written as SQL.
func KeyBatch(t *Table, keys []Key) *Batch {
	b := &Batch{Table: t}
	for _, key := range keys {
		if id, _, ok := b.AddKey(key); ok {
			b.AddEvent(Delete, id)
		}
	}
	return b
}
