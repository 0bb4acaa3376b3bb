package disk

import "slices"

const (
	allPagesHeader = 32
	dataOnlyHeader = 46
	// maxRows is what the row number of an allpages row can count.
	maxRows = 256
	// stubSize is that of a forwarding address, and so the least that a row of a data-only table takes.
	stubSize  = 10
	textIndex = 255
)

// The bits of a data-only row's status.
const (
	statusDeleted = 1 << iota
	statusStub
	statusForwarded
)

type page struct {
	number, next, previous uint32
	partition, index       int
	stamp                  uint64
	dirty, dataOnly        bool
	low                    string // no key on a page of a clustered table is less
	rows                   []*row // in the order in which they lie
	slots                  []*row // by their numbers
	used                   int
}

// row is a row, or the address that a forwarded one leaves at home.
type row struct {
	page   *page
	number int
	data   []byte // never changed in place, since records share it
	// room is what it takes on its page. Until its transaction ends, that is the most that a rollback could need.
	room    int
	key     string     // in a clustered table
	texts   [][]uint32 // the pages of each long column
	deleted bool
	settled bool // deleted for good, so that its room may be taken
	home    *row // of a forwarded row
	moved   *row // of a stub
	// writer is the last to change it. A rollback to a savepoint lets another in before the first ends.
	writer *Transaction
}

func (p *page) header() int {
	if p.dataOnly {
		return dataOnlyHeader
	}
	return allPagesHeader
}

func (db *Database) freeBytes(p *page) int {
	free := db.opts.PageSize - p.header() - p.used - 2*len(p.slots)
	if db.opts.Quirks.LongerHeader {
		free -= extraHeader
	}
	return free
}

// makeRoom reports whether a page has so many bytes free, after collecting its deleted rows if need be.
func (db *Database) makeRoom(p *page, size int) bool {
	if db.freeBytes(p) < size && p.dataOnly {
		for i := len(p.rows) - 1; i >= 0; i-- {
			if p.rows[i].settled {
				p.remove(p.rows[i])
				db.stamp(p)
			}
		}
	}
	return db.freeBytes(p) >= size
}

func (db *Database) takesRow(p *page, size int) bool {
	return db.makeRoom(p, size+2) && (p.dataOnly || len(p.rows) < maxRows)
}

// add puts a row before the one at i, under the lowest number that is free.
func (p *page) add(r *row, i int) {
	if r.number = len(p.slots); len(p.rows) < len(p.slots) {
		r.number = slices.Index(p.slots, nil)
	} else {
		p.slots = append(p.slots, nil)
	}
	r.page, p.slots[r.number], p.rows = p, r, slices.Insert(p.rows, i, r)
	p.used += r.room
}

func (p *page) remove(r *row) {
	p.slots[r.number], p.rows = nil, without(p.rows, r)
	for n := len(p.slots); n > 0 && p.slots[n-1] == nil; n-- {
		p.slots = p.slots[:n-1]
	}
	p.used -= r.room
	r.page = nil
}

func (r *row) resize(room int) {
	r.page.used += room - r.room
	r.room = room
}

// span is how much of its page a row covers now. An allpages page has no gaps.
func (r *row) span() int {
	switch {
	case r.page.dataOnly:
		return r.room
	case r.deleted:
		return 0
	}
	return len(r.data)
}

func (r *row) offset() int {
	offset := r.page.header()
	for _, other := range r.page.rows {
		if other == r {
			break
		}
		offset += other.span()
	}
	return offset
}

// numberRow writes a row's number into a copy of its bytes.
func (db *Database) numberRow(b []byte, number int, dataOnly bool) {
	if dataOnly {
		db.order.PutUint16(b, uint16(number))
	} else {
		b[1] = byte(number)
	}
}

// extraHeader is what the quirk LongerHeader puts before a header.
const extraHeader = 8

// draw fills image with a page as it lies on a device.
func (db *Database) draw(image []byte, p *page) {
	clear(image)
	header, offset := image, p.header()
	if db.opts.Quirks.LongerHeader {
		header, offset = image[extraHeader:], offset+extraHeader
	}
	shortest := 0
	for _, r := range p.rows {
		if r.span() == 0 {
			continue
		}
		b := image[offset:]
		copy(b, r.data)
		if db.numberRow(b, r.number, p.dataOnly); p.dataOnly {
			db.drawStatus(b, r)
		}
		db.order.PutUint16(image[len(image)-2-2*r.number:], uint16(offset))
		if offset += r.span(); shortest == 0 || len(r.data) < shortest {
			shortest = len(r.data)
		}
	}
	for i, n := range []uint32{p.number, p.next, p.previous, uint32(p.partition)} {
		db.order.PutUint32(header[4*i:], n)
	}
	db.order.PutUint16(header[16:], uint16(p.stamp>>32))
	db.order.PutUint32(header[18:], uint32(p.stamp))
	db.order.PutUint16(header[22:], uint16(len(p.slots)))
	header[25] = byte(p.index)
	db.order.PutUint16(header[26:], uint16(offset))
	db.order.PutUint16(header[28:], uint16(shortest))
}

func (db *Database) drawStatus(b []byte, r *row) {
	var status uint16
	if r.deleted {
		status = statusDeleted
	}
	if r.home != nil {
		status |= statusForwarded
	}
	if r.moved != nil {
		status |= statusStub
		if r.moved.page != nil {
			db.order.PutUint32(b[4:], r.moved.page.number)
			db.order.PutUint16(b[8:], uint16(r.moved.number))
		}
	}
	if db.opts.Quirks.OtherStatus {
		status <<= 12
	}
	db.order.PutUint16(b[2:], status)
}
