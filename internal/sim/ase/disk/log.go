package disk

import (
	"slices"
	"time"
)

// op is a kind of record.
type op struct {
	number int
	name   string
}

var (
	opBegin       = &op{0, "BEGINXACT"}
	opInsert      = &op{4, "INSERT"}
	opDelete      = &op{5, "DELETE"}
	opInsertLater = &op{6, "INSIND"}
	opIndexInsert = &op{7, "IINSERT"}
	opIndexDelete = &op{8, "IDELETE"}
	opModify      = &op{9, "MODIFY"}
	opWillInsert  = &op{11, "INOOP"}
	opWillDelete  = &op{12, "DNOOP"}
	opAllocate    = &op{13, "ALLOC"}
	opSplit       = &op{16, "SPLIT"}
	opCheckpoint  = &op{17, "CHECKPOINT"}
	opSave        = &op{18, "SAVEXACT"}
	opDeallocate  = &op{21, "DEALLOC"}
	opCompensate  = &op{26, "CLR"}
	opEnd         = &op{30, "ENDXACT"}
	opText        = &op{32, "TEXTINSERT"}
	opTruncate    = &op{38, "TRUNCTAB"}
	opForward     = &op{67, "DOL_ROW_FORWARD"}

	// dataOnlyOps has what a table with data-only locking logs in place of each.
	dataOnlyOps = map[*op]*op{
		opInsert: {63, "DOL_INSERT"}, opInsertLater: {64, "DOL_INSIND"}, opModify: {65, "DOL_UPDATE"}, opDelete: {66, "DOL_DELETE"},
		opIndexInsert: {71, "BT_INSERT"}, opIndexDelete: {72, "BT_DELETE"},
	}
)

// Place is where a record lies. A later record may have a lower page.
type Place struct {
	Page uint32
	Row  int
}

type record struct {
	op        *op
	at, began Place
	*event    // of a record that begins, saves or ends a transaction

	// Of a record that concerns a page.
	object, partition  int32
	page               uint32
	offset             uint16
	index              uint8
	rowNumber          uint16
	dataOnly           bool
	oldStamp, newStamp uint64
	row                []byte
}

type event struct {
	Author
	name    string
	time    time.Time
	aborted bool
}

// size gives a record's length, and how much of that is padding.
func (r *record) size() (length, padding int) {
	switch length = 52 + len(r.row); r.op {
	case opBegin, opSave:
		length = 58 + len(r.name)
	case opEnd:
		length = 28
	}
	padding = -length & 7
	return length + padding, padding
}

type logPage struct {
	number  uint32
	serial  int // counts all the pages that there have been
	used    int
	records []record
}

type log struct {
	pages      []*logPage // oldest first
	byNumber   map[uint32]*logPage
	spare      []uint32
	logSize    int
	open       []*Transaction // oldest first
	point      *logPage       // the secondary truncation point, or nil
	checkpoint uint32
	unwashed   int
}

func (db *Database) turnLogPage() *logPage {
	if len(db.spare) == 0 {
		db.extendLog(db.logSize)
	}
	p := &logPage{number: db.spare[0]}
	if n := len(db.pages); n > 0 {
		p.serial, p.records = db.pages[n-1].serial+1, make([]record, 0, len(db.pages[n-1].records))
	} else {
		db.byNumber = map[uint32]*logPage{}
	}
	db.spare, db.pages, db.byNumber[p.number] = db.spare[1:], append(db.pages, p), p
	return p
}

// append logs a record. One that names no transaction names itself.
func (db *Database) append(r record) record {
	size, _ := r.size()
	p := db.pages[len(db.pages)-1]
	if p.used > 0 && p.used+size+2 > db.opts.PageSize-allPagesHeader {
		p = db.turnLogPage()
	}
	if r.at = (Place{p.number, len(p.records)}); r.began == (Place{}) {
		r.began = r.at
	}
	p.used, p.records = p.used+size+2, append(p.records, r)
	db.unwashed++
	return r
}

// Extent says which pages of the log are in use. A page that there is not is 0.
type Extent struct {
	First, Last, Point, Checkpoint, OldestOpen uint32
	Pages                                      int
}

// Extent describes the log.
func (db *Database) Extent() Extent {
	e := Extent{First: db.pages[0].number, Last: db.pages[len(db.pages)-1].number, Checkpoint: db.checkpoint, Pages: len(db.pages)}
	if db.point != nil {
		e.Point = db.point.number
	}
	if len(db.open) > 0 {
		e.OldestOpen = db.open[0].began.Page
	}
	return e
}

// Hold sets the secondary truncation point at the oldest page, unless it is set already.
func (db *Database) Hold() {
	if db.point == nil {
		db.point = db.pages[0]
	}
}

// Release gives up the secondary truncation point.
func (db *Database) Release() { db.point = nil }

// MovePoint moves the secondary truncation point either way. It reports false if there is none, or no such page.
func (db *Database) MovePoint(number uint32) bool {
	p := db.byNumber[number]
	if p == nil || db.point == nil {
		return false
	}
	db.point = p
	return true
}

// TruncateLog frees the pages before the last checkpoint, the oldest open transaction and the truncation point.
func (db *Database) TruncateLog() {
	keep := db.byNumber[db.checkpoint].serial
	if len(db.open) > 0 {
		keep = min(keep, db.byNumber[db.open[0].began.Page].serial)
	}
	if db.point != nil && !db.opts.Quirks.DumpPassesPoint {
		keep = min(keep, db.point.serial)
	}
	n := max(keep-db.pages[0].serial, 0)
	for _, p := range db.pages[:n] {
		delete(db.byNumber, p.number)
		db.spare = append(db.spare, p.number)
	}
	if db.pages = slices.Delete(db.pages, 0, n); db.point != nil && db.point.serial < keep {
		db.point = db.pages[0]
	}
}
