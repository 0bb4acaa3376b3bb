package disk

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Scan has the arguments of dbcc log.
type Scan struct {
	// Object says what From means. Below 0, it is where to start. At 0, its page is a data page whose changes are
	// wanted. Above 0, it is a transaction; or, if it is zero, Object is a table.
	Object int
	From   Place
	// Count limits the records, unless it is 0. If it is negative, the scan runs backwards.
	Count       int
	Op          int // or -1 for all
	HeadersOnly bool
}

// ErrNoSuchPlace means that a scan was to start at a record that is not in the log.
var ErrNoSuchPlace = errors.New("the log has no such record")

func (s *Scan) wants(r *record) bool {
	switch {
	case s.Op >= 0 && r.op.number != s.Op:
		return false
	case s.Object < 0:
		return true
	case s.Object == 0:
		return s.From.Page == 0 || r.page == s.From.Page
	case s.From.Page == 0:
		return int(r.object) == s.Object
	}
	return r.began == s.From
}

// Listing is the records that a scan found. It stays valid while the database changes.
type Listing struct {
	db      *Database
	scan    Scan
	records []*record
}

// List runs a scan.
func (db *Database) List(scan Scan) (*Listing, error) {
	list, quirks := &Listing{db: db, scan: scan}, db.opts.Quirks
	page, row, step := 0, 0, 1
	if scan.Count < 0 {
		page, step = len(db.pages)-1, -1
		row = len(db.pages[page].records) - 1
	}
	if scan.Object < 0 && !quirks.IgnoresPlace {
		p := db.byNumber[scan.From.Page]
		if p == nil || scan.From.Row < 0 || scan.From.Row >= len(p.records) {
			if quirks.SilentWhenGone {
				return list, nil
			}
			return nil, ErrNoSuchPlace
		}
		page, row = p.serial-db.pages[0].serial, scan.From.Row
	}
	for scan.Count == 0 || len(list.records) < scan.Count*step || quirks.IgnoresCount {
		if r := &db.pages[page].records[row]; scan.wants(r) {
			list.records = append(list.records, r)
		}
		if row += step; row < 0 || row == len(db.pages[page].records) {
			if page += step; page < 0 || page == len(db.pages) {
				break
			}
			if row = 0; step < 0 {
				row = len(db.pages[page].records) - 1
			}
		}
	}
	return list, nil
}

const (
	indent = "        "
	// width is where the real listing breaks a line, even inside a number.
	width = 80
	// dumpAddress stands for the place in the server's memory that a dump of a row starts with.
	dumpAddress = 0x10003620d3c
)

// Print gives the listing line by line.
func (l *Listing) Print(database int, line func(string)) {
	direction := "Forward"
	if l.scan.Count < 0 {
		direction = "Backward"
	}
	line("LOG SCAN DEFINITION:")
	line(indent + "Database id : " + strconv.Itoa(database))
	line(indent + direction + " scan")
	line("LOG RECORDS:")
	var b []byte
	for _, r := range l.records {
		b = l.appendRecord(b[:0], r)
		for text := range strings.SplitSeq(string(b), "\n") {
			for ; len(text) > width; text = text[width:] {
				line(text[:width])
			}
			line(text)
		}
	}
	line("Total number of log records " + strconv.Itoa(len(l.records)))
}

func (l *Listing) appendRecord(b []byte, r *record) []byte {
	name, quirks := r.op.name, l.db.opts.Quirks
	if quirks.RenamesDOL {
		name = strings.Replace(name, "DOL_", "DATAROW_", 1)
	}
	length, padding := r.size()
	b = fmt.Appendf(b, indent+"%-24s (%d,%d)    sessionid=%d,%d\n"+
		indent+"attcnt=1 rno=%[3]d op=%[6]d padlen=%[7]d sessionid=%[4]d,%[5]d len=%[8]d\n"+
		indent+"odc_stat=0x0000 (0x0000)\n"+
		indent+"loh_status: 0x0 (0x00000000)", name, r.at.Page, r.at.Row, r.began.Page, r.began.Row, r.op.number, padding, length)
	switch {
	case l.scan.HeadersOnly || r.op == opCheckpoint:
		return b
	case r.op == opBegin:
		return fmt.Appendf(b, "\n"+indent+"masterxsid=(invalid sessionid)\n"+
			indent+"xstat=XBEG_ENDXACT,\n"+
			indent+"spid=%d suid=%d uid=%d masterdbid=0 dtmcord=0\n"+
			indent+"name=%s   time=%s", r.SPID, r.Login, r.User, r.name, r.clock("Jan _2"))
	case r.op == opSave:
		return fmt.Appendf(b, "\n"+indent+"name=%s", r.name)
	case r.op == opEnd:
		how := "COMMIT"
		if r.aborted {
			how = "ABORT"
		}
		return fmt.Appendf(b, "\n"+indent+"endstat=%s time=%s\n"+indent+"xstat=0x0 []", how, r.clock("Jan 2"))
	}
	b = fmt.Appendf(b, "\n"+indent+"objid=%d  ptnid=%d", r.object, r.partition)
	if !quirks.OmitsPage {
		b = strconv.AppendUint(append(b, " pageno="...), uint64(r.page), 10)
	}
	b = fmt.Appendf(b, " offset=%d status=0x800 (0x0800\n(XSTAT_EXPAGE))\n"+
		indent+"cid=0 indid=%d\n"+
		indent+"old ts=0x%04x 0x%08x  new ts=0x%04x 0x%08x", r.offset, r.index, r.oldStamp>>32, uint32(r.oldStamp), r.newStamp>>32, uint32(r.newStamp))
	if r.row == nil || quirks.OmitsRows {
		return b
	}
	row := append(make([]byte, 0, 256), r.row...)
	if r.index == 0 {
		l.db.numberRow(row, int(r.rowNumber), r.dataOnly)
	}
	return appendDump(append(b, "\n"+indent+"xrow:"...), row)
}

func (e *event) clock(day string) string {
	return fmt.Sprintf("%s:%03d%s", e.time.Format(day+" 2006 3:04:05"), e.time.Nanosecond()/1e6, e.time.Format("PM"))
}

// appendDump appends lines of 16 bytes, in hexadecimal and as characters.
func appendDump(b, row []byte) []byte {
	const digits = "0123456789abcdef"
	for at := 0; at < len(row); at += 16 {
		part := row[at:min(at+16, len(row))]
		b = fmt.Appendf(b, "\n%x (%6d): ", int64(dumpAddress)+int64(at), at)
		for i := range 16 {
			if i%4 == 0 {
				b = append(b, ' ')
			}
			if i < len(part) {
				b = append(b, digits[part[i]>>4], digits[part[i]&15])
			} else {
				b = append(b, "  "...)
			}
		}
		b = append(b, "  "...)
		for _, c := range part {
			if c < ' ' || c > '~' {
				c = '.'
			}
			b = append(b, c)
		}
	}
	return b
}
