package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// transaction writes to the source, and works out the effect for itself. No
// other may be open on the keys that it touches. After an error, statements do
// nothing, and commit returns the error.
type transaction struct {
	w       *workload
	conn    session
	effects []effect
	err     error
}

func (w *workload) begin(conn session) *transaction {
	tx := &transaction{w: w, conn: conn}
	if w.dialect.begin != "" {
		tx.exec("%s", w.dialect.begin)
	}
	return tx
}

func (tx *transaction) exec(format string, args ...any) {
	if tx.err == nil {
		tx.err = tx.conn.exec(fmt.Sprintf(format, args...))
	}
}

// execFor changes at most n rows.
func (tx *transaction) execFor(n int, verb, format string, args ...any) {
	tx.exec(tx.w.dialect.limited, verb, n, fmt.Sprintf(format, args...))
}

// id is the database's for one of the model's.
func (tx *transaction) id(n int64) int64 { return int64(tx.w.ids) + n }

func (tx *transaction) commit() error {
	if tx.exec("%s", tx.w.dialect.commit); tx.err != nil {
		return tx.rollBack()
	}
	tx.w.model.commit(tx.effects)
	tx.w.commits.Add(1)
	tx.w.changes.Add(int64(len(tx.effects)))
	return nil
}

func (tx *transaction) rollBack() error {
	tx.w.rollbacks.Add(1)
	return errors.Join(tx.err, tx.conn.exec(tx.w.dialect.rollBack))
}

func (tx *transaction) get(k key) (row, bool) {
	for _, e := range slices.Backward(tx.effects) {
		if e.key == k {
			return e.row, !e.deleted
		}
	}
	return tx.w.model.get(k)
}

// between returns the rows that exist from id first to last.
func (tx *transaction) between(table string, first, last int64) []record {
	var records []record
	for k := (key{table, first}); k.id <= last; k.id++ {
		if r, ok := tx.get(k); ok {
			records = append(records, record{k, r})
		}
	}
	return records
}

func (tx *transaction) put(k key, r row) {
	tx.effects = append(tx.effects, effect{record: record{k, r}})
}

func (tx *transaction) remove(records []record) {
	for _, r := range records {
		tx.effects = append(tx.effects, effect{r, true})
	}
}

// newRow takes the next version. Its body is NULL now and then.
func (tx *transaction) newRow(table string) (r row, bodySQL string) {
	r.version = tx.w.version.Add(1)
	if r.version%10 == 0 {
		return r, "null"
	}
	if r.body = fmt.Sprintf("v%d.", r.version); table == notes {
		r.body = strings.Repeat(r.body, 1+int(r.version%7*r.version%400))
	} else if tx.w.stretches {
		r.body = strings.Repeat(r.body, 1+int(r.version*r.version%31))
	}
	return r, "'" + r.body + "'"
}

// insert adds n rows, at most keySpace, from id first on.
func (tx *transaction) insert(table string, first, n int64) {
	r, body := tx.newRow(table)
	tx.exec("insert into %s select %d + n, %d, %s from numbers where n < %d", table, tx.id(first), r.version, body, n)
	if table == rewritten {
		r.body = strings.ToUpper(r.body)
	}
	for i := range n {
		tx.put(key{table, first + i}, r)
	}
}

// enter adds n rows to the ledger.
func (tx *transaction) enter(n int64) { tx.insert(ledger, tx.w.entries.Add(n)-n+1, n) }

// write updates the row, or inserts it if there is none.
func (tx *transaction) write(table string, id int64) {
	if _, ok := tx.get(key{table, id}); !ok {
		tx.insert(table, id, 1)
		return
	}
	r, body := tx.newRow(table)
	tx.exec("update %s set version = %d, body = %s where id = %d", table, r.version, body, tx.id(id))
	tx.put(key{table, id}, r)
}

func (tx *transaction) delete(table string, first, last int64) {
	tx.exec("delete from %s where id between %d and %d", table, tx.id(first), tx.id(last))
	tx.remove(tx.between(table, first, last))
}

// touch raises the rows' versions, and leaves their bodies alone.
func (tx *transaction) touch(table string, first, last int64) {
	version := tx.w.version.Add(1)
	tx.exec("update %s set version = %d where id between %d and %d", table, version, tx.id(first), tx.id(last))
	for _, r := range tx.between(table, first, last) {
		tx.put(r.key, row{version, r.body})
	}
}

// swap exchanges two different keys. If only one exists, its row moves to the other.
func (tx *transaction) swap(table string, a, b int64) {
	version := tx.w.version.Add(1)
	tx.exec("update %s set id = %d - id, version = %d where id in (%d, %d)", table, tx.id(a)+tx.id(b), version, tx.id(a), tx.id(b))
	tx.move(append(tx.between(table, a, a), tx.between(table, b, b)...), version, func(id int64) int64 { return a + b - id })
}

// shift moves each row to the next key, over the row at last.
func (tx *transaction) shift(table string, first, last int64) {
	tx.delete(table, last, last)
	version := tx.w.version.Add(1)
	tx.exec("update %s set id = id + 1, version = %d where id between %d and %d", table, version, tx.id(first), tx.id(last-1))
	tx.move(tx.between(table, first, last-1), version, func(id int64) int64 { return id + 1 })
}

func (tx *transaction) move(records []record, version int64, to func(int64) int64) {
	tx.remove(records)
	for _, r := range records {
		tx.put(key{r.table, to(r.id)}, row{version, r.body})
	}
}
