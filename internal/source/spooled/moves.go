package spooled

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
// their other columns. Where those are the same, either its twin leaves or it does
// itself, and both leave the key as it was. Only where the insert can no longer be
// taken back, or the images lack values that may differ, is the source asked.
type moves struct {
	// any is set once a key has changed in the round.
	any bool
	// taken tells which transaction arrivals is of. It goes by a digest of the key, and
	// leaves out a row that is known to be alone there.
	taken    int
	arrivals map[uint64]arrival
	overflow bool
	a, b     []byte
}

type arrival struct {
	digest uint64
	// event is its insert, among those of that part.
	event, part int32
}

// cancelled is the operation of an event that has been taken back.
const cancelled change.Op = 0

var seed = maphash.MakeSeed()

func (m *moves) forget() { m.arrivals, m.overflow = nil, false }

func (m *moves) differ(b *change.Batch, before, after change.RowID) bool {
	m.a, m.b = b.Row(before).AppendKey(m.a[:0]), b.Row(after).AppendKey(m.b[:0])
	return !bytes.Equal(m.a, m.b)
}

// tracking reports whether a key has changed in the entry's transaction.
func (m *moves) tracking(e *Entry) bool {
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

// arrive is called just before the insert is emitted.
func (m *moves) arrive(f *feed, e *Entry) {
	if m.any = true; !m.tracking(e) {
		m.arrivals = map[uint64]arrival{}
	}
	if m.overflow = m.overflow || len(m.arrivals) >= mostMoves; !m.overflow {
		key, whole := m.digests(f, e.After)
		m.arrivals[key] = arrival{digest: whole, event: int32(len(f.stage.Events)), part: f.part}
	}
}

// settle is for a change that shows any statement which moved a row to its key to be over.
func (m *moves) settle(f *feed, e *Entry, image change.RowID) {
	if m.tracking(e) {
		key, _ := m.digests(f, image)
		delete(m.arrivals, key)
	}
}

// leave is for the old key of a row whose key changes.
func (f *feed) leave(e *Entry) {
	m, unsure := &f.moves, false
	if m.tracking(e) {
		key, whole := m.digests(f, e.Before)
		came, arrived := m.arrivals[key]
		delete(m.arrivals, key)
		switch {
		case !arrived || m.overflow || f.sparse:
		case came.digest != whole, f.paired: // whose arrivals are all of this statement
			return
		case came.part == f.part && f.stage.Row(e.Before).Whole():
			f.stage.Events[came.event].Op = cancelled
			return
		}
		unsure = arrived || m.overflow
	}
	if f.emit(change.Delete, e.Before, change.NoRow, e); unsure {
		f.ahead = true
		f.probe(e.Before, e, omit)
	}
}
