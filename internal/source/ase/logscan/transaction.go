package logscan

import (
	"container/list"
	"fmt"
	"math"
	"slices"

	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/spool"
	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
)

// kind is what a record does to its table.
type kind uint8

const (
	unknown kind = iota
	inserts
	deletes
	// A deferred update first logs what leaves and what arrives, then each delete, and
	// then each insert, which has no row.
	leaves
	arrives
	left
	arrived
	truncates
	// The rest have no effect on what is spooled.
	updates
	forwards
	allocates
	splits
	frees
	writesLong
	indexes
	unindexes
	compensates
)

// kinds goes by the printed names, since the numbers of the newer ones are not public.
var kinds = map[string]kind{
	"INSERT": inserts, "DOL_INSERT": inserts, "DELETE": deletes, "DOL_DELETE": deletes,
	"DNOOP": leaves, "INOOP": arrives, "INSIND": arrived, "DOL_INSIND": arrived, "TRUNCTAB": truncates,
	"MODIFY": updates, "DOL_UPDATE": updates, "DOL_ROW_FORWARD": forwards,
	"ALLOC": allocates, "SPLIT": splits, "DEALLOC": frees, "TEXTINSERT": writesLong,
	"IINSERT": indexes, "BT_INSERT": indexes, "IDELETE": unindexes, "BT_DELETE": unindexes, "CLR": compensates,
}

// lastDataIndex is the highest index id that a table's own pages have.
const lastDataIndex = 1

// mostSteps bounds how far back a rollback within a transaction is followed.
const mostSteps = 1 << 20

// transaction is an open one.
type transaction struct {
	session dbcclog.ID
	element *list.Element
	// before is a record from which all of it can be read again.
	before mark
	login  string
	// ddl is set once it has written to the catalog, and altered if to syscolumns.
	ddl, altered bool
	// prepared is set while it waits for its coordinator, since that time of the source's, if known.
	prepared bool
	since    int64

	// rows is nil until there are any, of which the last was added at that ordinal.
	rows  *spool.Tx
	added uint64
	// steps are what a rollback would undo, newest last.
	steps  []step
	tables map[int32]*work
	pages  pageSet
}

type step struct {
	ordinal uint64
	page    pageKey
	kind    kind
	// longs counts the pages of long values that it accounts for.
	longs int32
}

// work is what a transaction has done to one table.
type work struct {
	// cause says why the spool may not have all of it.
	cause string
	// leaving and arriving count the rows of a deferred update that are yet to be applied.
	leaving, arriving                        int
	long                                     longWork
	hasRows, updated, truncated, reorganised bool

	// Since the last update in place, deleted rows have gone, and unindexed entries of
	// each index. rekeyed has the indexes that have lost more.
	deleted   int
	unindexed map[int]int
	rekeyed   []int

	pageWork
}

func (tx *transaction) spooled(store *spool.Spool) *spool.Tx {
	if tx.rows == nil {
		tx.rows = store.Begin()
	}
	return tx.rows
}

func (tx *transaction) abort() {
	if tx.rows != nil {
		tx.rows.Abort()
	}
	tx.rows = nil
}

func (tx *transaction) workOn(object int32) *work {
	if tx.tables == nil {
		tx.tables = map[int32]*work{}
	}
	if tx.tables[object] == nil {
		tx.tables[object] = new(work)
	}
	return tx.tables[object]
}

// doubt is for a transaction that has committed.
func (w *work) doubt(tx *transaction) string {
	switch {
	case w.cause != "":
		return w.cause
	case w.leaving != 0 || w.arriving != 0:
		return fmt.Sprintf("a deferred update in the transaction of record %s is not whole in the log", tx.session)
	case w.long.loose > 0:
		return "a long value has been written without its row, as by writetext"
	case tx.altered && len(w.freed) > 0 && !w.truncated:
		return rebuilt
	case w.allocations > 1 && !w.hasRows && !w.truncated && !w.reorganised:
		return "it has been given pages with no rows in the log, as by a fast bcp"
	}
	return ""
}

// change takes a record that names a table which is kept.
func (r *reading) change(tx *transaction, record *dbcclog.Record) error {
	k, onData := kinds[record.Name], record.Index <= lastDataIndex
	if k == unknown || k < truncates && !onData {
		return r.stop(fmt.Sprintf("the log has a record of an unknown kind, %s, at %s", record.Name, record.At), record.Object)
	}
	if tx == nil {
		tx = r.begin(record.Session)
	}
	w := tx.workOn(record.Object)
	switch {
	case k == compensates:
		r.undo(tx, w, record)
		return nil
	case k == unindexes:
		return r.unindex(tx, w, record)
	case k == writesLong, k == updates && !onData:
		w.long.write(record.Page)
		return nil
	case k == indexes, !onData && k != truncates:
		return nil
	case k == deletes && w.leaving > 0:
		k = left
	}
	if len(tx.steps) == mostSteps {
		tx.steps = slices.Delete(tx.steps, 0, mostSteps/2)
	}
	tx.steps = append(tx.steps, step{ordinal: r.cursor.ordinal, page: pageOf(record), kind: k})
	r.follow(tx, w, k, record)
	err := r.apply(tx, w, k, record)
	tx.steps[len(tx.steps)-1].longs = w.long.account(k, r.shapes[record.Object], &r.row)
	return err
}

func (r *reading) apply(tx *transaction, w *work, k kind, record *dbcclog.Record) error {
	w.hasRows = w.hasRows || k < truncates || k == updates
	if (k == leaves || k == arrives) && w.leaving == 0 && w.arriving == 0 {
		if err := r.add(tx, record.Object, spooled.OpStatement, nil); err != nil {
			return err
		}
	}
	switch w.count(k, 1); k {
	case inserts:
		return r.addRow(tx, spooled.OpInsert, record)
	case deletes:
		w.deleted++
		return r.addRow(tx, spooled.OpDelete, record)
	case leaves:
		return r.addRow(tx, spooled.OpLeave, record)
	case arrives:
		return r.addRow(tx, spooled.OpArrive, record)
	case left:
		w.deleted++
	case updates:
		w.updated, w.deleted = true, 0
		clear(w.unindexed)
	case splits, frees:
		w.reorganised = true
	case truncates:
		if w.truncated = true; len(r.shapes[record.Object].partitions) > 1 {
			return r.add(tx, record.Object, spooled.OpTruncatePart, nil)
		}
		return r.add(tx, record.Object, spooled.OpTruncate, nil)
	}
	return nil
}

// count is given -1 for a record that is undone.
func (w *work) count(k kind, n int) {
	switch k {
	case leaves:
		w.leaving += n
	case left:
		w.leaving -= n
	case arrives:
		w.arriving += n
	case arrived:
		w.arriving -= n
	}
}

func (r *reading) addRow(tx *transaction, op byte, record *dbcclog.Record) error {
	// A row may be padded: a data-only one to ten bytes, and any to a word.
	const shortest, padding = 10, 7
	s := r.shapes[record.Object]
	err := s.layout.Split(record.Row, &r.row)
	if err == nil && len(record.Row) > max(r.row.Size+padding, shortest) {
		err = fmt.Errorf("it has %d bytes, and its columns take %d", len(record.Row), r.row.Size)
	}
	if err != nil {
		return r.stop(fmt.Sprintf("the row of log record %s cannot be read, as when the table has been altered since (%v)", record.At, err), record.Object)
	}
	r.image = append(s.tag().append(r.image[:0]), record.Row[:r.row.Size]...)
	return r.add(tx, record.Object, op, r.image)
}

// unindex notices a key that is changed in place: its index loses an entry, and no row goes.
func (r *reading) unindex(tx *transaction, w *work, record *dbcclog.Record) error {
	if !w.updated {
		return nil
	}
	if w.unindexed == nil {
		w.unindexed = map[int]int{}
	}
	// The record may be of an earlier index with that id, which could have been the key's.
	var key string
	ix := r.shapes[record.Object].indexes[record.Index]
	known := slices.Contains(ix.partitions, record.Partition)
	if known {
		key = ix.key
	}
	if w.unindexed[record.Index]++; w.unindexed[record.Index] <= w.deleted || known && key == "" || slices.Contains(w.rekeyed, record.Index) {
		return nil
	}
	w.hides, w.rekeyed = true, append(w.rekeyed, record.Index)
	return r.add(tx, record.Object, spooled.OpRekey, []byte(key))
}

// undo takes a compensation record, which is for the newest step that stands. It may pass
// over steps that have spooled nothing. Where it does not match, nothing is guessed.
func (r *reading) undo(tx *transaction, w *work, record *dbcclog.Record) {
	page := pageOf(record)
	if w.undone, w.rekeyed = true, nil; record.Index == longIndex {
		w.long.undo()
	}
	if record.Index > lastDataIndex {
		return
	}
	tx.pages.restamp(page, record.New)
	for i, s := range slices.Backward(tx.steps) {
		if s.page == page {
			if w.count(s.kind, -1); tx.rows != nil && tx.added >= s.ordinal {
				tx.rows.Undo(be.AppendUint64(nil, s.ordinal), be.AppendUint64(nil, math.MaxUint64))
				tx.added = s.ordinal - 1
			}
			for _, undone := range tx.steps[i:] {
				tx.workOn(undone.page.object).long.loose += int(undone.longs)
			}
			tx.steps = tx.steps[:i]
			return
		}
		if record.Index != 0 {
			return // it is for a page of the clustered index
		}
		if s.kind <= truncates && r.kept[s.page.object] != nil {
			break
		}
	}
	if record.Index == 0 {
		w.cause = fmt.Sprintf("a transaction was partly rolled back, and log record %s does not show which change that undid", record.At)
	}
}
