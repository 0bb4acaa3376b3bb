package disk

import (
	"slices"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
)

// Column is what storage needs to know of a column.
type Column struct {
	Type     datum.Type
	Variable bool // it is nullable, long, or of a varying type
	Nullable bool // and not filled in when it was added, as a computed column is
	Virtual  bool // it is computed, and not stored
}

// Offsets gives each column's syscolumns.offset, and the length of an allpages row that has only its fixed columns.
// The offsets are those of an allpages table, in every lock scheme.
func Offsets(columns []Column) (offsets []int, fixed int) {
	offsets, fixed = make([]int, len(columns)), 2
	variable, bits, shared := 0, 0, 0
	for i, col := range columns {
		switch {
		case col.Virtual:
		case col.Variable:
			variable++
			offsets[i] = -variable
		case col.Type.Kind == datum.Bit:
			if bits++; bits%8 == 1 {
				shared, fixed = fixed, fixed+1
			}
			offsets[i] = shared
		default:
			offsets[i], fixed = fixed, fixed+col.Type.Size()
		}
	}
	return offsets, fixed
}

// appendValue appends a value that is not NULL, long or a bit.
func (db *Database) appendValue(b []byte, v datum.Value, t datum.Type) []byte {
	start := len(b)
	switch k := t.Kind; {
	case k == datum.Numeric:
		if b = datum.AppendNumeric(b, v, t.Size()); db.opts.Quirks.ReversedNumeric {
			slices.Reverse(b[start+1:])
		}
		return b
	case k.IsUnicode():
		if b = datum.AppendUTF16(b, v.S); v.S == "" {
			b = append(b, ' ', 0)
		}
		if db.opts.BigEndian {
			datum.SwapUnits(b[start:])
		}
		return b
	case k.IsBinary() && v.S == "":
		return append(b, 0)
	case k.IsString() && v.S == "":
		return append(b, ' ')
	case k.IsString():
		return append(b, v.S...)
	}
	return datum.AppendFixed(b, v, t, db.opts.BigEndian)
}

// encode returns a row of the engine as a page holds it, with 0 for its number. texts has the pages of its long values.
func (t *Table) encode(row string, texts [][]uint32) []byte {
	db, shift := t.db, 0
	if t.DataOnly {
		shift = 4
	}
	b := append(t.scratch[:0], make([]byte, t.fixed+shift+2)...)
	starts, stored, bits := t.starts[:0], 0, 0
	for i, col := range t.Columns {
		switch v := t.Layout.Get(row, i); {
		case col.Virtual:
		case col.Type.Kind == datum.Bit:
			b[t.offsets[i]+shift] |= byte(v.N) << (bits % 8)
			bits++
		case !col.Variable:
			t.cell = db.appendValue(t.cell[:0], v, col.Type)
			copy(b[t.offsets[i]+shift:][:col.Type.Size()], t.cell)
		default:
			start := len(b)
			if col.Type.Kind.IsLong() {
				b = db.appendPointer(b, texts, i)
			} else if !v.Null {
				b = db.appendValue(b, v, col.Type)
			}
			if starts = append(starts, start); len(b) > start {
				stored = len(starts)
			}
		}
	}
	t.starts, starts = starts, starts[:stored]
	switch {
	case stored == 0:
		b = b[:t.fixed+shift]
	case t.DataOnly:
		b = db.appendDataOnlyOffsets(b, starts)
	default:
		b = db.appendAllPagesOffsets(b, starts)
	}
	if stored > 0 {
		db.order.PutUint16(b[t.fixed+shift:], uint16(len(b)))
	}
	if t.DataOnly && len(b) < stubSize {
		b = append(b, make([]byte, stubSize-len(b))...)
	}
	t.scratch = b
	return slices.Clone(b)
}

// appendPointer appends the 16 bytes that name a long value's first page, if it has ever had one.
func (db *Database) appendPointer(b []byte, texts [][]uint32, column int) []byte {
	if texts == nil || texts[column] == nil {
		return b
	}
	return append(db.order.AppendUint32(b, texts[column][0]), make([]byte, 12)...)
}

func (db *Database) appendDataOnlyOffsets(b []byte, starts []int) []byte {
	db.order.PutUint16(b[4:], uint16(len(starts)))
	if db.opts.Quirks.ForwardOffsets {
		slices.Reverse(starts)
	}
	for _, start := range slices.Backward(starts) {
		b = db.order.AppendUint16(b, uint16(start))
	}
	return b
}

// appendAllPagesOffsets appends the adjust table, which says where the offsets pass each multiple of 256, and then
// their low bytes. Both run backwards.
func (db *Database) appendAllPagesOffsets(b []byte, starts []int) []byte {
	b[0] = byte(len(starts))
	offsets := append(slices.Clip(starts), len(b))
	high := len(b) / 256
	for b = append(b, byte(len(offsets))); high > 0 && !db.opts.Quirks.NoAdjustTable; high-- {
		first, _ := slices.BinarySearch(offsets, 256*high)
		b = append(b, byte(first+1))
	}
	for _, offset := range slices.Backward(offsets) {
		b = append(b, byte(offset))
	}
	return b
}
