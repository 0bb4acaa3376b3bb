package repagent

import (
	"bytes"
	"hash/maphash"

	"github.com/syphon-cdc/syphon/internal/change"
)

// mostMoves bounds the keys that are remembered of one transaction.
const mostMoves = 250_000

// moves follows the key changes of a transaction.
//
// The log does not show where a statement ends. In `set id = id + 1`, row 1 may come
// to key 2 before row 2 leaves it, and that leaving must then delete nothing. So the
// rows that have come to a key are remembered, and told from the one that leaves by
// their other columns. Where those are the same, only the source can say.
type moves struct {
	// any is set once a key has changed in the round.
	any bool
	// taken tells which transaction arrivals is of. It has a digest of each row by
	// that of its key, unless there are too many.
	taken    int
	arrivals map[uint64]uint64
	overflow bool
	a, b     []byte
}

var seed = maphash.MakeSeed()

func (m *moves) forget() { m.arrivals, m.overflow = nil, false }

func (m *moves) differ(b *change.Batch, before, after change.RowID) bool {
	m.a, m.b = b.Row(before).AppendKey(m.a[:0]), b.Row(after).AppendKey(m.b[:0])
	return !bytes.Equal(m.a, m.b)
}

// tracking reports whether a key has changed in the entry's transaction.
func (m *moves) tracking(e *entry) bool {
	if m.taken != e.taken {
		m.forget()
		m.taken = e.taken
	}
	return m.arrivals != nil
}

func (m *moves) digests(f *feed, id change.RowID) (key, whole uint64) {
	row := f.stage.Row(id)
	m.a, m.b = row.AppendKey(m.a[:0]), m.b[:0]
	for i := range f.table.Columns {
		m.b = row.AppendCell(m.b, i)
	}
	return maphash.Bytes(seed, m.a), maphash.Bytes(seed, m.b)
}

func (m *moves) arrive(f *feed, e *entry) {
	if m.any = true; !m.tracking(e) {
		m.arrivals = map[uint64]uint64{}
	}
	if m.overflow = m.overflow || len(m.arrivals) >= mostMoves; !m.overflow {
		key, whole := m.digests(f, e.after)
		m.arrivals[key] = whole
	}
}

func (m *moves) rewrite(f *feed, e *entry) {
	if !m.tracking(e) {
		return
	}
	key, whole := m.digests(f, e.after)
	if _, arrived := m.arrivals[key]; arrived {
		m.arrivals[key] = whole
	}
}

func (m *moves) remove(f *feed, e *entry) {
	if m.tracking(e) {
		key, _ := m.digests(f, e.before)
		delete(m.arrivals, key)
	}
}

// leave is for the old key of a row whose key changes.
func (f *feed) leave(e *entry) {
	m, unsure := &f.moves, false
	if m.tracking(e) {
		key, whole := m.digests(f, e.before)
		arrival, arrived := m.arrivals[key]
		if arrived && arrival != whole && !m.overflow {
			return
		}
		unsure = arrived || m.overflow
		delete(m.arrivals, key)
	}
	if f.emit(change.Delete, e.before, change.NoRow, e); unsure {
		f.ahead = true
		f.probe(e.before, e, omit)
	}
}
