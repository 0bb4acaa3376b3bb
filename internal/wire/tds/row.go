package tds

// lobTimestampSize is the size of the timestamp after a text pointer.
const lobTimestampSize = 8

// maxKeptSpill is the most memory that a rowReader keeps from row to row.
const maxKeptSpill = 4 << 20

// rowReader splits rows of one format into cells.
type rowReader struct {
	cols    []Column
	layouts []layout
	cells   [][]byte
	maxCell int
	spill   []byte // holds the cells of a row that did not lie in the window
}

func (rr *rowReader) setColumns(cols []Column) {
	rr.cols, rr.cells, rr.layouts = cols, make([][]byte, len(cols)), rr.layouts[:0]
	for i := range cols {
		rr.layouts = append(rr.layouts, layouts[cols[i].Wire])
	}
}

// read reads the cells of a row whose token has been read.
func (rr *rowReader) read(r *packetReader) error {
	if n := rr.split(r.buf[r.pos:r.end]); n >= 0 {
		r.pos += n
		return nil
	}
	rr.spill = rr.spill[:0]
	for i := range rr.cells {
		n, err := rr.readLength(r, i)
		if err != nil {
			return err
		}
		rr.cells[i] = rr.reserve(n)
		if err := r.readFull(rr.cells[i]); err != nil {
			return err
		}
	}
	return nil
}

// split is the fast path: it slices the cells out of b and returns the size of
// the row. It returns -1, leaving the diagnosis to read, if b does not hold a
// whole and valid row.
func (rr *rowReader) split(b []byte) int {
	p := 0
	cells := rr.cells[:len(rr.layouts)]
	for i := range rr.layouts {
		l := &rr.layouts[i]
		if p >= len(b) {
			return -1
		}
		n := int(l.size)
		if l.frame != frameFixed {
			n = int(b[p])
			p++
			switch {
			case l.frame == frameLong, l.frame == frameLOB && n != 0:
				if l.frame == frameLong {
					p--
				} else {
					p += n + lobTimestampSize
				}
				if p+4 > len(b) || int64(le.Uint32(b[p:])) > int64(min(len(b), rr.maxCell)) {
					return -1
				}
				n = int(le.Uint32(b[p:]))
				p += 4
			case l.frame == frameSized && n != 0 && !l.allows(n):
				return -1
			}
			if n == 0 {
				cells[i] = nil
				continue
			}
		}
		if p+n > len(b) {
			return -1
		}
		cells[i] = b[p : p+n : p+n]
		p += n
	}
	return p
}

// readLength reads what precedes cell i. Zero means NULL, even after a text
// pointer: a text column that was updated to NULL keeps its pointer.
func (rr *rowReader) readLength(r *packetReader, i int) (int, error) {
	l, width := &rr.layouts[i], 1
	switch l.frame {
	case frameFixed:
		return int(l.size), nil
	case frameLong:
		width = 4
	case frameLOB:
		pointer, err := r.length(1)
		if pointer == 0 {
			return 0, err
		}
		if _, err := r.take(int(pointer) + lobTimestampSize); err != nil {
			return 0, err
		}
		width = 4
	}
	n, err := r.length(width)
	switch {
	case l.frame == frameSized && n != 0 && !l.allows(int(n)):
		return 0, r.errorf("column %d (%q) of type 0x%02X cannot have %d bytes", i+1, rr.cols[i].Name, byte(rr.cols[i].Wire), n)
	case width == 4 && n > int64(rr.maxCell):
		return 0, r.errorf("column %d (%q) has a value of %d bytes, above the limit of %d", i+1, rr.cols[i].Name, n, rr.maxCell)
	}
	return int(n), err
}

// reserve returns room for a cell. A huge one gets exactly its size, and is
// garbage as soon as the next row replaces it.
func (rr *rowReader) reserve(n int) []byte {
	switch {
	case n == 0:
		return nil
	case n > maxKeptSpill:
		return make([]byte, n)
	case n > cap(rr.spill)-len(rr.spill):
		// Earlier cells of this row keep the old array alive.
		rr.spill = make([]byte, 0, min(2*(cap(rr.spill)+n)+1024, maxKeptSpill))
	}
	at := len(rr.spill)
	rr.spill = rr.spill[:at+n]
	return rr.spill[at : at+n : at+n]
}
