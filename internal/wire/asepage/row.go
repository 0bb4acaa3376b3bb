// Package asepage reads rows and data pages as ASE stores them.
//
// The rows are those that bulk copy sends, which open-source clients write. No dump of a real
// page has confirmed the page's header, so a caller must check what it reads.
// No error quotes a row's bytes.
package asepage

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Column is how one column is stored.
type Column struct {
	// Size is the bytes of a value, or the most if it is Variable, as all that allow NULL are.
	Size     int
	Variable bool
	// Bit columns share bytes.
	Bit bool
}

// Layout is how a table's rows are stored.
type Layout struct {
	order    binary.ByteOrder
	dataOnly bool
	places   []place
	// fixedEnd is where the fixed columns end.
	fixedEnd, variables int
}

type place struct {
	Column
	// at is the offset of a fixed column, or the index of a variable one among those.
	at   int
	mask byte
}

// NewLayout takes the stored columns in the order of their ids. dataOnly is for the lock
// schemes datapages and datarows.
func NewLayout(order binary.ByteOrder, dataOnly bool, columns []Column) *Layout {
	l := &Layout{order: order, dataOnly: dataOnly, fixedEnd: 2}
	if dataOnly {
		l.fixedEnd = 6
	}
	var bits place
	for _, c := range columns {
		p := place{Column: c, at: l.fixedEnd}
		switch {
		case c.Variable:
			p.at = l.variables
			l.variables++
		case c.Bit:
			if bits.mask <<= 1; bits.mask == 0 {
				bits.at, bits.mask = l.fixedEnd, 1
				l.fixedEnd++
			}
			p.at, p.mask = bits.at, bits.mask
		default:
			l.fixedEnd += c.Size
		}
		l.places = append(l.places, p)
	}
	return l
}

// ErrRow is a row that the layout does not describe.
var ErrRow = errors.New("a stored row does not fit its table's layout")

func rowError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRow, fmt.Sprintf(format, args...))
}

// Row is a stored row's cells. It can be used again.
type Row struct {
	// Cells has one for each column, and nil for NULL. A bit is a byte, 0 or 1.
	Cells [][]byte
	// Size is the bytes that the row takes.
	Size int
	// bounds has the start of each variable column, and then the end of the last.
	bounds []int
}

var bitCells = [2][]byte{{0}, {1}}

// Split reads the row at the start of data, to which its cells refer.
func (l *Layout) Split(data []byte, r *Row) error {
	if len(data) < l.fixedEnd {
		return rowError("it has %d bytes, and its fixed columns need %d", len(data), l.fixedEnd)
	}
	n := int(data[0])
	if l.dataOnly {
		n = int(l.order.Uint16(data[4:]))
	}
	if r.Cells, r.Size, r.bounds = r.Cells[:0], l.fixedEnd, r.bounds[:0]; n > 0 {
		if err := l.readBounds(data, n, r); err != nil {
			return err
		}
	}
	for i, p := range l.places {
		var cell []byte
		switch {
		case p.mask != 0:
			cell = bitCells[min(data[p.at]&p.mask, 1)]
		case !p.Variable:
			cell = data[p.at : p.at+p.Size]
		case p.at < n && r.bounds[p.at] < r.bounds[p.at+1]:
			if cell = data[r.bounds[p.at]:r.bounds[p.at+1]]; len(cell) > p.Size {
				return rowError("column %d has %d bytes, and holds only %d", i+1, len(cell), p.Size)
			}
		}
		r.Cells = append(r.Cells, cell)
	}
	return nil
}

func (l *Layout) readBounds(data []byte, n int, r *Row) error {
	start := l.fixedEnd + 2
	if n > l.variables || len(data) < start {
		return rowError("it has %d variable columns, and the table %d", n, l.variables)
	}
	table := n + 1
	if l.dataOnly {
		table = 2 * n
	}
	if r.Size = int(l.order.Uint16(data[l.fixedEnd:])); r.Size > len(data) || r.Size < start+table {
		return rowError("it gives its length as %d", r.Size)
	}
	if data = data[:r.Size]; l.dataOnly {
		for i := range n {
			r.bounds = append(r.bounds, int(l.order.Uint16(data[r.Size-2-2*i:])))
		}
		r.bounds = append(r.bounds, r.Size-table)
	} else {
		r.bounds = appendAdjusted(r.bounds, data, n)
	}
	for i, bound := range r.bounds {
		if bound < start || i == 0 && bound != start || bound > r.Size-table {
			return rowError("the offset of variable column %d is out of order", i+1)
		}
		start = bound
	}
	return nil
}

// appendAdjusted reads an allpages row's offsets. Backwards from its end, it has the low
// byte of each, and then for each multiple of 256 the number of the first that reaches it.
func appendAdjusted(bounds []int, row []byte, n int) []int {
	lows := len(row) - (n + 1)
	end := lows - int(byte(lows)-row[lows])
	adjust := row[lows-max(end, 0)/256 : lows]
	for j := 1; j <= n+1; j++ {
		bound := int(row[len(row)-j])
		for _, first := range adjust {
			if int(first) <= j {
				bound += 256
			}
		}
		bounds = append(bounds, bound)
	}
	return bounds
}
