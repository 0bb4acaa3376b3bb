package disk

import (
	"slices"
	"time"
)

// Author is the session that writes a transaction.
type Author struct{ SPID, Login, User int }

// Transaction logs changes, and can take them back.
type Transaction struct {
	// Mark is kept with each change, for UndoTo. It must not fall, except to a mark that was undone to.
	Mark int

	db     *Database
	author Author
	began  Place
	steps  []step
	// touched has the rows whose room is decided at the end.
	touched []tableRow
}

// step is a record that a rollback compensates, or a change that it takes back.
type step struct {
	mark   int
	table  *Table
	page   *page
	offset uint16
	index  uint8
	undo   func()
}

type tableRow struct {
	table *Table
	row   *row
}

// Begin opens a transaction.
func (db *Database) Begin(name string, author Author) *Transaction {
	tx := &Transaction{db: db, author: author}
	tx.began = db.append(record{op: opBegin, event: &event{Author: author, name: name, time: time.Now()}}).at
	db.open = append(db.open, tx)
	return tx
}

// system runs a change of structure in a transaction of its own, which stands whatever becomes of this one.
func (tx *Transaction) system(name string, change func(*Transaction)) {
	own := tx.db.Begin(name, tx.author)
	change(own)
	own.End(true)
}

// Save logs a savepoint.
func (tx *Transaction) Save(name string) {
	tx.db.append(record{op: opSave, began: tx.began, event: &event{name: name}})
}

// note logs a change to a page. The record's op, offset and row are the caller's.
func (tx *Transaction) note(t *Table, p *page, r record) {
	if other := dataOnlyOps[r.op]; other != nil && t.DataOnly {
		r.op = other
	}
	r.began, r.object, r.partition, r.dataOnly = tx.began, int32(t.ID), int32(t.partition), t.DataOnly
	if r.page = p.number; r.op != opCompensate { // whose page may since have been put to another use
		r.index = uint8(p.index)
	}
	for _, ix := range t.Indexes {
		if ix.ID == int(r.index) {
			r.partition = int32(ix.Partition)
		}
	}
	r.oldStamp = tx.db.stamp(p)
	r.newStamp = p.stamp
	tx.db.append(r)
}

// change is note for a record that a rollback compensates.
func (tx *Transaction) change(t *Table, p *page, r record) {
	tx.note(t, p, r)
	tx.steps = append(tx.steps, step{mark: tx.Mark, table: t, page: p, offset: r.offset, index: uint8(p.index)})
}

// changeRow logs a change to a row, with the bytes given, which may be none.
func (tx *Transaction) changeRow(kind *op, t *Table, r *row, data []byte) {
	tx.change(t, r.page, record{op: kind, offset: uint16(r.offset()), rowNumber: uint16(r.number), row: data})
}

// onUndo says how to take back a change to a row. That runs before the records logged so far are compensated.
func (tx *Transaction) onUndo(t *Table, r *row, undo func()) {
	r.writer = tx
	tx.steps, tx.touched = append(tx.steps, step{mark: tx.Mark, undo: undo}), append(tx.touched, tableRow{t, r})
}

// UndoTo takes back the changes that were made under a mark of at least this.
func (tx *Transaction) UndoTo(mark int) {
	n := len(tx.steps)
	for ; n > 0 && tx.steps[n-1].mark >= mark; n-- {
		switch s := tx.steps[n-1]; {
		case s.undo != nil:
			s.undo()
		case !tx.db.opts.Quirks.OmitsCLR && !tx.db.opts.Quirks.CommitsRollback:
			tx.note(s.table, s.page, record{op: opCompensate, offset: s.offset, index: s.index})
		}
	}
	tx.steps = slices.Delete(tx.steps, n, len(tx.steps))
}

// End commits or rolls back, and then gives up the room that a rollback could have needed.
func (tx *Transaction) End(commit bool) {
	db := tx.db
	if !commit {
		tx.UndoTo(0)
	}
	db.append(record{op: opEnd, began: tx.began, event: &event{time: time.Now(), aborted: !commit && !db.opts.Quirks.CommitsRollback}})
	db.open = without(db.open, tx)
	for _, touched := range tx.touched {
		if touched.row.writer == tx {
			touched.row.writer = nil
			touched.table.settle(tx, touched.row)
		}
	}
}
