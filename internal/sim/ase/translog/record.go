package translog

import (
	"encoding/binary"
	"fmt"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
)

// Position is the page and row of a record. Later records have greater positions.
type Position uint64

// At returns the position of a row of a page.
func At(page uint32, row uint16) Position { return Position(page)<<16 | Position(row) }

// Page is the number of the record's page.
func (p Position) Page() uint32 { return uint32(p >> 16) }

// Row is the record's place on its page, from 0.
func (p Position) Row() uint16 { return uint16(p) }

// Timestamp is that of the record's page. It rises with the page, and faster, as ASE's does.
func (p Position) Timestamp() uint64 { return 0x1000 + 83*uint64(p.Page()-firstPage) }

func (p Position) String() string { return fmt.Sprintf("(%d,%d)", p.Page(), p.Row()) }

// Author is the session that wrote a transaction. One of the server's own tasks has only a process id.
type Author struct {
	Login, PasswordHash string
	SPID                int
}

// Transaction is what a begin record says. It does not change once [Log.Begin] has returned.
type Transaction struct {
	Name     string
	Author   *Author
	Implicit bool // it is one statement, with no begin transaction before it
	Time     datum.Value
	Begin    Position
}

// Replication says when a long column's value is sent. It has the values of the low bits of syscolumns.status.
type Replication uint8

// The choices of sp_setrepcol.
const (
	Never Replication = iota
	Always
	IfChanged
)

// The states of a long column. A logged row holds one of them in place of the value.
const (
	NoPointer = "tpnull"
	SetToNull = "tpinit"
	Follows   = "hastext"
	NotSent   = "notrep"
)

// Column is a column that is replicated.
type Column struct {
	Name          string
	Position      int // in the table's layout
	Type          datum.Type
	Key, Identity bool
	Replication   Replication
}

// Table is the definition under which a row was written. It never changes.
type Table struct {
	Owner, Name string
	Columns     []Column
	Layout      *datum.Layout
}

// Kind is what a record says has happened.
type Kind uint8

// The kinds, each with the fields of a Record that it uses.
const (
	Begin      Kind = iota
	Commit          // Time
	Rollback        // Time
	RollbackTo      // Undone
	Purge
	Insert   // Table, After
	Update   // Table, Before, After
	Delete   // Table, Before
	Truncate // Table
	TextRow  // Table, After: the row that writetext changes
	Text     // Table, Piece, After: a part of a long value of the row before
)

// Piece places a part of a long value.
type Piece struct {
	Column         int // in Table.Columns
	Offset, Length int // of the part, and of the whole value
	Changed        bool
}

// Record is an entry of the log.
type Record struct {
	Kind          Kind
	At            Position
	Transaction   *Transaction
	Table         *Table
	Before, After string
	Time          datum.Value
	Undone        Position // the first record that a partial rollback takes back
	Piece         Piece
}

func appendNumbers(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

// appendHeader encodes all of a record but its rows. A page holds transactions and tables in lists, by their places.
func (r *Record) appendHeader(b []byte, transaction, table int) []byte {
	b = appendNumbers(b, int(r.Kind), int(r.At.Row()), transaction, table, len(r.Before), len(r.After))
	switch r.Kind {
	case Commit, Rollback:
		b = binary.AppendUvarint(b, uint64(r.Time.N))
	case RollbackTo:
		b = binary.AppendUvarint(b, uint64(r.Undone))
	case Text:
		b = appendNumbers(b, r.Piece.Column, r.Piece.Offset, r.Piece.Length, int(datum.Bool(r.Piece.Changed).N))
	}
	return b
}

// Cursor reads a log in order. It is for one goroutine.
type Cursor struct {
	log  *Log
	page *page
	// What the page held when it was last looked at. Appending changes none of it.
	data         string
	transactions []*Transaction
	tables       []*Table
	offset       int
}

// Next reads the next record, and reports false at the end of the log. It may be called again when the log has grown.
func (c *Cursor) Next(r *Record) bool {
	if c.offset == len(c.data) && !c.refresh() {
		return false
	}
	r.Kind = Kind(c.number())
	r.At = At(c.page.number, uint16(c.number()))
	r.Transaction = c.transactions[c.number()]
	table := c.number()
	if r.Table = nil; r.Kind >= Insert {
		r.Table = c.tables[table]
	}
	before, after := int(c.number()), int(c.number())
	switch r.Kind {
	case Commit, Rollback:
		r.Time = datum.Value{N: int64(c.number())}
	case RollbackTo:
		r.Undone = Position(c.number())
	case Text:
		r.Piece = Piece{int(c.number()), int(c.number()), int(c.number()), c.number() != 0}
	}
	r.Before, r.After = c.data[c.offset:][:before], c.data[c.offset+before:][:after]
	c.offset += before + after
	return true
}

func (c *Cursor) number() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := c.data[c.offset]
		c.offset++
		if n |= uint64(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
}

func (c *Cursor) refresh() bool {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	for c.offset == c.page.data.Len() && c.page.next != nil {
		c.page, c.offset = c.page.next, 0
	}
	c.data, c.transactions, c.tables = c.page.data.String(), c.page.transactions, c.page.tables
	return c.offset < len(c.data)
}
