package logscan

import (
	"slices"

	"github.com/syphon-cdc/syphon/internal/wire/asepage"
)

// longIndex is the index id of the pages of long values.
const longIndex = 255

// longWork matches the pages of long values that a transaction writes in one table with
// the row records that follow them, since only those make a row be read.
type longWork struct {
	// loose counts the pages that no row accounts for.
	loose int
	// run has the last of them, since a row was last written. Those before parted have
	// been followed by a delete.
	run    []uint32
	parted int
}

func (l *longWork) write(page uint32) {
	if len(l.run) == mostSteps {
		l.run, l.parted = l.run[:0], 0
	}
	l.loose, l.run = l.loose+1, append(l.run, page)
}

func (l *longWork) undo() {
	l.loose, l.run = max(l.loose-1, 0), l.run[:max(len(l.run)-1, 0)]
	l.parted = min(l.parted, len(l.run))
}

// account takes a record of a data page, with its row if it has one, and returns how many
// pages are that row's. A row that is logged has those from the first that it points to.
// An update in place shows no pointer, and is taken to have all that come just before it.
func (l *longWork) account(k kind, s *shape, row *asepage.Row) int32 {
	first := l.parted
	switch k {
	case inserts, arrives:
		if first = slices.IndexFunc(l.run, func(page uint32) bool { return s.pointsTo(row, page) }); first < 0 {
			first = len(l.run)
		}
	case updates:
	case deletes, left:
		l.parted = len(l.run)
		return 0
	default:
		return 0
	}
	n := len(l.run) - first
	l.loose, l.run, l.parted = l.loose-n, l.run[:0], 0
	return int32(n)
}

// pointsTo looks at each word of a text pointer, since it is not known which is the page.
func (s *shape) pointsTo(row *asepage.Row, page uint32) bool {
	const pointerSize, word = 16, 4
	for _, cell := range row.Cells {
		for i := 0; len(cell) == pointerSize && i < pointerSize; i += word {
			if s.order.Uint32(cell[i:]) == page {
				return true
			}
		}
	}
	return false
}
