package asepage

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// The sizes of a page's header, by the lock scheme.
const (
	allPagesHeader = 32
	dataOnlyHeader = 46
)

// Header is what a page says of itself.
type Header struct {
	Number uint32
	// Next follows it in an allpages table, or is zero.
	Next uint32
	// Owner is the id of its partition.
	Owner int32
	// Timestamp is that of the last change to it.
	Timestamp uint64
	// Data is unset for a page of an index, or of long values.
	Data bool

	slots int
}

// ErrPage is a page whose parts do not fit together.
var ErrPage = errors.New("a page is not in the form that Syphon knows")

// ParseHeader reads the start of any page.
func ParseHeader(order binary.ByteOrder, page []byte) (Header, error) {
	if len(page) < dataOnlyHeader {
		return Header{}, fmt.Errorf("%w: it has only %d bytes", ErrPage, len(page))
	}
	return Header{
		Number: order.Uint32(page), Next: order.Uint32(page[4:]), Owner: int32(order.Uint32(page[12:])),
		Timestamp: uint64(order.Uint16(page[16:]))<<32 | uint64(order.Uint32(page[18:])),
		Data:      page[25] == 0, slots: int(order.Uint16(page[22:])),
	}, nil
}

// The bits of a data-only row's status, for one that is deleted, and for the address that a
// row leaves behind when it is forwarded.
const (
	rowDeleted = 1
	rowStub    = 2
)

// Rows returns each row of a data page, as a part of it that Split accepts.
func (l *Layout) Rows(page []byte) (rows [][]byte, err error) {
	h, err := ParseHeader(l.order, page)
	if err != nil {
		return nil, err
	}
	first, end := allPagesHeader, len(page)-2*h.slots
	if l.dataOnly {
		first = dataOnlyHeader
	}
	if end < first {
		return nil, fmt.Errorf("%w: it claims %d rows", ErrPage, h.slots)
	}
	var row Row
	for slot := range h.slots {
		at := int(l.order.Uint16(page[len(page)-2-2*slot:]))
		switch {
		case at == 0:
			continue
		case at < first || at >= end:
			return nil, fmt.Errorf("%w: row %d is at offset %d", ErrPage, slot, at)
		case l.dataOnly && at+4 <= end && l.order.Uint16(page[at+2:])&(rowDeleted|rowStub) != 0:
			continue
		}
		if err := l.Split(page[at:end], &row); err != nil {
			return nil, fmt.Errorf("row %d: %w", slot, err)
		}
		rows = append(rows, page[at:at+row.Size])
	}
	return rows, nil
}

// Fragment is a run of a database's pages on one device, as sysusages has it.
type Fragment struct {
	First, Pages uint32
	// Start counts units of 2 KB, whatever the size of a page.
	Start int64
}

// Offset gives the place of a page in the device's file, if the fragment has it.
func (f Fragment) Offset(page uint32, pageSize int) (int64, bool) {
	return f.Start*2048 + int64(page-f.First)*int64(pageSize), page >= f.First && page-f.First < f.Pages
}
