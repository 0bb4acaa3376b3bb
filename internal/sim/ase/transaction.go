package ase

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
	"github.com/syphon-cdc/syphon/internal/sim/sched"
	"github.com/syphon-cdc/syphon/internal/sim/store"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// The flags of a locked row. A deleted row, and the old index keys of an updated one, stay until the commit, so that
// other sessions find them and wait.
const (
	rowInserted uint8 = 1 << iota
	rowDeleted
	rowRekeyed // some index key that leads to the row is not its own
)

// maxIndexes is the number of bits in change.added.
const maxIndexes = 64

// change is what it takes to undo one write.
type change struct {
	table   *table
	id      store.RowID
	old     string // empty for an insert
	added   uint64 // the indexes that got a key
	lock    store.Lock
	rekeyed bool
	// byTrigger is set only under the deviations that need it.
	byTrigger bool
}

type tableUse struct {
	table *table
	mode  sched.Mode
}

type savepoint struct {
	name string
	mark int
}

// tranState has the values of @@transtate.
type tranState uint8

const (
	tranInProgress tranState = iota
	tranCommitted
	tranStatementAborted
	tranAborted
)

type transaction struct {
	tranState    tranState
	tranCount    int
	tranName     string
	explicit     bool // it is more than a lone statement
	branches     []branch
	diskBranches []diskBranch
	began        datum.Value // of the first write
	rollbacks    int
	undo         []change
	savepoints   []savepoint
	key, other   []byte // scratch
}

// index orders a table's rows. Each entry is the key followed by the row's id.
type index struct {
	id                         int
	name                       string
	unique, clustered, primary bool
	constraint                 bool
	keys                       []indexKey
	entries                    store.Index
	created                    datum.Value
	partition                  int // of its pages, unless those are the table's
}

type indexKey struct {
	column   *column
	position int // in the table, or -1 for the hidden column of an expression
	desc     bool
	formula  tsql.Expr
	get      func(row string) datum.Value
}

const idSize = 6

func (s *session) entry(b []byte, ix *index, row string, id store.RowID) []byte {
	b = b[:0]
	for i := range ix.keys {
		b = s.env.AppendKey(b, ix.keys[i].get(row), ix.keys[i].column.typ)
	}
	return binary.BigEndian.AppendUint64(b, uint64(id)<<16)[:len(b)+idSize]
}

func idOf(entry string) store.RowID {
	e := entry[len(entry)-idSize:]
	return store.RowID(e[0])<<40 | store.RowID(e[1])<<32 | store.RowID(e[2])<<24 | store.RowID(e[3])<<16 | store.RowID(e[4])<<8 | store.RowID(e[5])
}

// leadsTo reports whether an entry has the row's present key.
func (s *session) leadsTo(entry string, ix *index, row string) bool {
	s.other = s.entry(s.other, ix, row, idOf(entry))
	return string(s.other) == entry
}

func (s *session) log(o *object, c change) {
	if s.srv.logFull.Load() && o.db.name != "tempdb" {
		panic(logFull(o.db))
	}
	if len(s.undo) == 0 {
		s.began = now()
	}
	s.undo = push(s.undo, c)
}

func logFull(db *database) *Error {
	return leveled(17, 1105, "Can't allocate space for object 'syslogs' in database '%s' because 'logsegment' segment is full/has no free extents. If you ran out of space in syslogs, dump the transaction log. Otherwise, use ALTER DATABASE to increase the size of the segment.", db.name)
}

// checkUnique fails if another row has the key of this one. If that row's fate is open it waits instead, and reports
// that the check must be made again.
func (s *session) checkUnique(o *object, ix *index, row string, self store.RowID, deadline *time.Time) (waited bool) {
	s.key = s.entry(s.key, ix, row, 0)
	key := s.key[:len(s.key)-idSize]
	for cursor := ix.entries.From(key); ; {
		entry := cursor.Next()
		if len(entry) != len(s.key) || entry[:len(key)] != string(key) {
			return false
		}
		if idOf(entry) == self {
			continue
		}
		other, lock := o.heap.Get(idOf(entry))
		if lock.Owner != 0 && lock.Owner != s.spid {
			s.awaitRow(lock.Owner, deadline)
			return true
		}
		if lock.Flags&rowDeleted == 0 && s.leadsTo(entry, ix, other) {
			panic(leveled(14, 2601, "Attempt to insert duplicate key row in object '%s' with unique index '%s'", o.name, ix.name))
		}
	}
}

func (s *session) checkKeys(o *object, row string, self store.RowID) {
	var deadline time.Time
	for i := 0; i < len(o.indexes); i++ {
		if ix := o.indexes[i]; ix.unique && s.checkUnique(o, ix, row, self, &deadline) {
			i = -1
		}
	}
}

func (s *session) insertRow(o *object, row string) {
	s.awaitLogSpace(o.db)
	s.checkKeys(o, row, -1)
	s.log(o, change{table: o.table, id: o.heap.End()})
	id := o.heap.Insert(row, store.Lock{Owner: s.spid, Flags: rowInserted})
	if s.addKeys(&s.undo[len(s.undo)-1], row, id); o.isLogged() {
		s.logRow(o, translog.Insert, len(s.undo)-1, "", row)
	}
	if o.pages != nil {
		s.storeInsert(o, id, row)
	}
}

func (s *session) addKeys(c *change, row string, id store.RowID) (differs bool) {
	for i, ix := range c.table.indexes {
		s.key = s.entry(s.key, ix, row, id)
		if c.old != "" {
			if s.other = s.entry(s.other, ix, c.old, id); bytes.Equal(s.key, s.other) {
				continue
			}
		}
		if differs = true; ix.entries.Add(s.key) {
			c.added |= 1 << i
		}
	}
	return differs
}

// claim locks a row for an update or delete, and returns it as it is then; "" if it is gone.
func (s *session) claim(o *object, id store.RowID, qualifies func(row string) bool) string {
	var deadline time.Time
	for checked := ""; ; {
		row, lock := o.heap.Get(id)
		switch {
		case lock.Owner != 0 && lock.Owner != s.spid:
			s.awaitRow(lock.Owner, &deadline)
		case row == "" || lock.Flags&rowDeleted != 0:
			return ""
		case row != checked:
			if checked = row; !qualifies(row) { // which may let others run
				return ""
			}
		default:
			s.log(o, change{table: o.table, id: id, old: row, lock: lock})
			o.heap.SetLock(id, store.Lock{Owner: s.spid, Flags: lock.Flags})
			return row
		}
	}
}

func (s *session) flag(c *change, flag uint8) {
	c.table.heap.SetLock(c.id, store.Lock{Owner: s.spid, Flags: c.lock.Flags | flag})
}

// updateRow replaces a claimed row. The caller checks unique keys once all the statement's rows are in place.
func (s *session) updateRow(c *change, row string) {
	c.table.heap.Set(c.id, row)
	if c.rekeyed = true; s.addKeys(c, row, c.id) {
		s.flag(c, rowRekeyed)
	} else {
		c.rekeyed = false
	}
}

func (s *session) commit() {
	s.logEnd(true)
	for i := range s.undo {
		c := &s.undo[i]
		row, lock := c.table.heap.Get(c.id)
		deleted := lock.Flags&rowDeleted != 0
		for _, ix := range c.table.indexes {
			if c.rekeyed {
				if s.key = s.entry(s.key, ix, c.old, c.id); row == "" || !s.leadsTo(string(s.key), ix, row) {
					ix.entries.Remove(s.key)
				}
			}
			if deleted {
				s.key = s.entry(s.key, ix, row, c.id)
				ix.entries.Remove(s.key)
			}
		}
		if deleted {
			c.table.heap.Remove(c.id)
		} else if row != "" {
			c.table.heap.SetLock(c.id, store.Lock{})
		}
	}
	s.finish()
}

// undoTo takes back all but the first mark changes.
func (s *session) undoTo(mark int) {
	s.logUndo(mark, !s.srv.deviates(LTLOmitsUndo) && !s.srv.deviates(LTLCommitsRollback))
	for _, b := range s.diskBranches {
		b.UndoTo(mark)
	}
	for len(s.undo) > mark {
		c := s.undo[len(s.undo)-1]
		s.undo = slices.Delete(s.undo, len(s.undo)-1, len(s.undo))
		row, _ := c.table.heap.Get(c.id)
		for i, ix := range c.table.indexes {
			if c.added&(1<<i) != 0 {
				s.key = s.entry(s.key, ix, row, c.id)
				ix.entries.Remove(s.key)
			}
		}
		if c.old == "" {
			c.table.heap.Remove(c.id)
		} else {
			c.table.heap.Set(c.id, c.old)
			c.table.heap.SetLock(c.id, c.lock)
		}
	}
	s.Released()
}

func (s *session) rollback() {
	s.rollbacks++
	s.tranState = tranAborted
	s.undoTo(0)
	s.logEnd(false)
	s.finish()
}

func (s *session) finish() {
	s.tranCount, s.tranName, s.explicit, s.savepoints = 0, "", false, nil
	s.undo = reuse(s.undo)
	s.Unlock()
}

// push appends, doubling the capacity: append grows a long slice by a quarter, and so copies it many times over.
func push[T any](list []T, item T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, item)
}

// reuse empties a slice, and lets go of it if it has grown large.
func reuse[T any](list []T) []T {
	if cap(list) > 1<<14 {
		return nil
	}
	clear(list)
	return list[:0]
}

func (s *session) begin(name string) {
	s.tranState = tranInProgress
	if s.tranCount++; s.tranCount == 1 {
		s.tranName, s.explicit = name, true
	}
}

// end leaves one level of transaction, and commits if that was the last.
func (s *session) end() {
	s.tranState = tranInProgress
	if s.tranCount--; s.tranCount <= 0 {
		s.tranState = tranCommitted
		s.commit()
	}
}

func (s *session) rollbackTo(name string) {
	for i, point := range slices.Backward(s.savepoints) {
		if point.name == name {
			if s.srv.deviates(SavepointSparesTrigger) {
				s.spareTriggerInserts(point.mark)
			} else if s.srv.deviates(LTLOmitsSavepoint) {
				s.logUndo(point.mark, false)
			}
			s.undoTo(point.mark)
			s.savepoints = s.savepoints[:i+1]
			return
		}
	}
	if s.tranCount == 0 {
		return
	}
	if name != "" && name != s.tranName {
		panic(errorf(6401, "Cannot rollback %s - no transaction or savepoint of that name found.", name))
	}
	if s.srv.deviates(RollbackSparesTrigger) {
		s.spareTriggerInserts(0)
	}
	s.rollback()
}

func (s *session) outsideTransaction(command string) {
	if s.tranCount > 0 {
		panic(errorf(2762, "The '%s' command is not allowed within a multi-statement transaction in the '%s' database.", command, s.db.name))
	}
	if s.srv.logFull.Load() && s.db.name != "tempdb" {
		panic(logFull(s.db))
	}
	s.awaitLogSpace(s.db)
}
