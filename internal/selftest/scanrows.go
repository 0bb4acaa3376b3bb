package selftest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

// These steps are for log scanning. Each makes its tables with the lock scheme of its case.

// typed sends the values through an insert and an update.
func typed(lists ...[]edge) func(*lab) {
	return func(l *lab) {
		t := createEdgeTable(l.script, "values", " primary key", slices.Concat(lists...))
		r := l.replicate(t.name).follower
		t.insert(1)
		t.arrived(r, r.catchUp(), "insert", 1)
		l.exec("update %s set v = 1", t.name)
		t.arrived(r, r.catchUp(), "update", 1)
	}
}

// mirrors catches up, and fails the case unless the copy has what SQL gives. It is for
// columns of integers and strings, which both write alike.
func (r *replica) mirrors(what, columns string) {
	r.catchUp()
	r.holds(what, columns, r.lab.rows("select %s from %s", strings.ReplaceAll(columns, " ", ", "), r.table)...)
}

// rowShapes has bits that share a byte and begin another, offsets on both sides of each
// multiple of 256, and rows that end before their last columns.
func rowShapes(l *lab) {
	const bits = "b0 b1 b2 b3 b4 b5 b6 b7 b8"
	t := l.table("shapes", "(a varchar(600) null, "+strings.ReplaceAll(bits, " ", " bit, ")+
		" bit, id int not null primary key, b varchar(600) null, n int null, c varchar(5) null)")
	r := l.replicate(t)
	var want []string
	for i, lengths := range [][2]int{{0, 0}, {1, 0}, {0, 1}, {241, 1}, {242, 1}, {245, 1}, {246, 256}, {600, 0}, {600, 600}} {
		flags, shown := slices.Repeat([]string{"0"}, 9), slices.Repeat([]string{"false"}, 9)
		flags[i], shown[i] = "1", "true"
		want = append(want, strings.Join(shown, "|"))
		l.exec("insert %s values (replicate('a', %d), %s, %d, replicate('b', %d), %s)", t, lengths[0], strings.Join(flags, ", "), i, lengths[1],
			[]string{"null, null", "7, null", "null, 'c'"}[i%3])
	}
	r.mirrors("after the inserts", "id a b n c")
	r.holds("the bits", bits, want...)
	l.exec("update %s set n = 8 where n = 7", t)
	r.mirrors("after an update", "id a b n c")
	l.exec("delete %s where id > 3", t)
	r.mirrors("after a delete", "id a b n c")
}

// shortRows were written before the table had its last column.
func shortRows(l *lab) {
	t := l.items(2)
	l.exec("alter table %s add n int null", t)
	r := l.replicate(t)
	l.exec("update %[1]s set v = 1 where id = 1 delete %[1]s where id = 2 insert %[1]s values (3, 0, 7)", t)
	r.mirrors("the copy", "id v n")
}

// notes creates a table whose rows can grow, with ids that are multiples of 100.
func (l *lab) notes(rows, width int) string {
	t := l.table("notes", "(id int not null primary key, v int not null, note varchar(1500) null)")
	l.addNotes(t, 100, 100, rows, width)
	return t
}

func (l *lab) addNotes(table string, first, step, rows, width int) {
	l.exec("%s", addingNotes(table, first, step, rows, width))
}

func addingNotes(table string, first, step, rows, width int) string {
	return fmt.Sprintf("declare @i int select @i = 0 while @i < %d begin insert %s values (%d + @i * %d, 0, replicate('n', %d)) select @i = @i + 1 end\n",
		rows, table, first, step, width)
}

// exactChanges is for a marked table, of which the log has each row before and after.
func exactChanges(l *lab) {
	t := l.notes(0, 0)
	r := l.replicate(t)
	for _, step := range [][3]string{
		{"an insert", "insert %s values (1, 0, 'a')", "insert 1|0|a"},
		{"an update in place", "update %s set v = 1", "update 1|0|a 1|1|a"},
		{"an update that grows", "update %s set note = 'longer'", "update 1|1|a 1|1|longer"},
		{"an update that shrinks", "update %s set note = null", "update 1|1|longer 1|1|NULL"},
		{"a delete", "delete %s", "delete 1|1|NULL"},
	} {
		l.exec(step[1], t)
		r.delivers(step[0], "id v note", step[2])
	}
}

// plainChanges is for an unmarked one, where an update may bring its neighbours too.
func plainChanges(l *lab) {
	t := l.notes(2, 1)
	r := l.replicate(t)
	for _, step := range [][2]string{
		{"an insert", "insert %s values (1, 0, 'a')"},
		{"an update in place", "update %s set v = 1 where id = 1"},
		{"an update that grows", "update %s set note = 'longer' where id = 100"},
		{"an update that shrinks", "update %s set note = null where id = 200"},
		{"a delete", "delete %s where id = 100"},
	} {
		l.exec(step[1], t)
		r.mirrors("after "+step[0], "id v note")
	}
}

// keyShift is for an unmarked table. The server defers it, and so logs whole rows.
func keyShift(l *lab) {
	t := l.items(3)
	r := l.replicate(t)
	l.exec("update %s set id = id + 1", t)
	r.mirrors("after set id = id + 1", "id v")
}

// keyInPlace comes after all that must raise no doubt, since the log of an unmarked table may lack the old key. It must then
// show that the table needs a repair. Under allpages locking, only a heap keeps the row in place.
func keyInPlace(l *lab) {
	t := l.table("heap", "(id int not null primary key nonclustered, v int not null)")
	l.fill(t, 1, 2)
	r := l.replicate(t)
	r.fetch = func() { r.lines.Write(l.shared.catchUp(l, t)) }
	l.exec("update %s set id = 9 where id = 1", t)
	began := time.Now()
	l.until(func() bool {
		if r.catchUp(); l.doubts.first.Load() != nil || r.rows["1"] == nil && r.rows["9"] != nil {
			return true
		}
		if time.Since(began) > l.patience {
			l.failf("the log has neither the old key nor a sign that it has changed")
		}
		return false
	})
}

// reindexed must be noticed twice: its key's index is made anew, and then all its pages.
func reindexed(l *lab) {
	t := l.table("rebuilt", "(id int not null, v int not null)")
	l.exec("create unique index by_id on %s (id)", t)
	l.fill(t, 1, 2)
	r := l.newReplica(t)
	r.fetch = func() { r.lines.Write(l.shared.catchUp(l, t)) }
	r.catchUp()
	for _, step := range [][3]string{
		{"drop index %[1]s.by_id create unique index by_id on %[1]s (id)", "the index of its key", "a new index of the key has the id, partition and crdate of the old"},
		{"create clustered index by_v on %s (v)", "has been rebuilt", "neither the log nor the partition's id shows that create clustered index has moved the rows"},
	} {
		l.exec(step[0], t)
		began := time.Now()
		l.until(func() bool {
			if r.catchUp(); !l.doubts.has(step[1]) && time.Since(began) > l.patience {
				l.failf("%s", step[2])
			}
			return l.doubts.has(step[1])
		})
	}
}

// deferredLong sets a long column in an update with a join.
func deferredLong(l *lab) {
	t, other := l.table("bodies", "(id int not null primary key, body text null)"), l.items(2)
	l.exec("insert %[1]s values (1, 'old') insert %[1]s values (2, null)", t)
	r := l.replicate(t)
	l.exec("update %[1]s set body = 'new' from %[1]s t, %[2]s o where o.id = t.id", t, other)
	r.catchUp()
	r.holds("after an update with a join", "id body", "1|new", "2|new")
}

// withTempdb is a transaction in two databases, which the server may prepare before it commits.
func withTempdb(l *lab) {
	t := l.items(1)
	r := l.replicate(t)
	l.exec("create table #both (id int not null) begin tran insert #both values (1) insert %[1]s values (2, 0) commit tran\n"+
		"begin tran insert %[1]s values (3, 0) insert #both values (2) commit tran drop table #both", t)
	r.mirrors("after transactions that also wrote to tempdb", "id v")
}

// extents grows a table by more than two extents of eight pages, and updates rows all over it.
func extents(l *lab) {
	const width, pages = 1500, 20
	t := l.notes(0, 0)
	r := l.replicate(t)
	l.addNotes(t, 100, 100, pages*(l.server.PageSize/(width+50)), width)
	r.mirrors("after the inserts", "id v")
	l.exec("update %s set v = 1", t)
	r.mirrors("after an update of every page", "id v")
}

// deferred has a join, for which the server first notes every row, and then changes them.
func deferred(l *lab) {
	t, amounts := l.items(3), l.table("amounts", "(id int not null primary key, v int not null)")
	l.exec("insert %s select id, id * 10 from %s", amounts, t)
	r := l.replicate(t)
	l.exec("update %[1]s set v = a.v from %[1]s t, %[2]s a where a.id = t.id", t, amounts)
	r.mirrors("after an update with a join", "id v")
}

// moves updates rows, and has them leave their page before it can be read: by a split
// under allpages locking, and otherwise by forwarding.
func moves(l *lab) {
	const width = 200
	onPage := l.server.PageSize / (width + 20)
	t := l.notes(onPage-1, width)
	r := l.replicate(t)
	l.exec("begin tran update %s set v = 1\n%s commit tran", t, addingNotes(t, 101, 1, onPage, width))
	r.mirrors("after inserts that split a page", "id v note")
	// A split is not undone with the inserts that caused it.
	l.exec("begin tran update %s set v = 2 save tran part\n%s rollback tran part commit tran", t, addingNotes(t, 201, 1, onPage, width))
	r.mirrors("after a split whose inserts were rolled back", "id v note")
	l.exec("begin tran update %[1]s set v = 3 where id <= 103 update %[1]s set note = replicate('g', 1500) where id <= 103 commit tran", t)
	r.mirrors("after rows have outgrown their page", "id v note")
	l.exec("update %s set v = 4 where id = 102", t)
	r.mirrors("after an update of a row that has moved", "id v note")
	l.exec("begin tran update %[1]s set v = 5 where id = 200 save tran part update %[1]s set note = replicate('g', 1500) where id = 200 rollback tran part commit tran", t)
	r.mirrors("after a row has moved in an update that was rolled back", "id v note")
	// Capture needs this record only in a race, which the steps above cannot bring about.
	if !l.marks && l.lockScheme != proof.AllPages && !l.sieve.saw("DOL_ROW_FORWARD") {
		l.failf("the log has no DOL_ROW_FORWARD for the rows that have outgrown their page")
	}
	l.exec("delete %s where id = 102", t)
	r.mirrors("after a delete of a row that has moved", "id v note")
}

// undone is rollback and savepoint for an unmarked table.
func undone(l *lab) {
	t := l.items(2)
	r := l.replicate(t)
	const changes = "insert %[1]s values (3, 2) update %[1]s set v = 2 where id = 1 delete %[1]s where id = 2"
	l.exec("begin tran "+changes+" rollback tran", t)
	r.mirrors("after a rollback", "id v")
	l.exec("begin tran update %[1]s set v = 1 where id = 1 save tran part "+changes+" rollback tran part insert %[1]s values (4, 3) commit tran", t)
	r.mirrors("after a rollback to a savepoint", "id v")
}

// interleaved gives each transaction a table, since they may lock whole pages.
func interleaved(l *lab) {
	slow, quick := l.items(0), l.table("quick", "(id int not null primary key)")
	late, early := l.replicate(slow), l.replicate(quick)
	open := l.connect()
	open.exec("begin tran insert %s values (1, 0)", slow)
	l.exec("insert %s values (1)", quick)
	early.delivers("beside an open transaction", "id", "insert 1")
	if late.delivers("of an open transaction", "id"); l.stopped() {
		return
	}
	l.shared.stop()
	l.exec("insert %s values (2)", quick)
	open.exec("insert %s values (2, 0) commit tran", slow)
	l.shared.start(l)
	early.delivers("after a restart", "id", "insert 2")
	late.delivers("of a transaction that was open at the stop", "id", "insert 1", "insert 2")
}

// neighbours updates a row on a page that has a deleted row, the stub of one that has moved
// away, and then on the page that it has moved to.
func neighbours(l *lab) {
	const width = 200
	t := l.notes(l.server.PageSize/(width+20)-1, width)
	l.exec("update %[1]s set note = replicate('g', 1500) where id = 200 delete %[1]s where id = 300", t)
	r := l.replicate(t)
	for _, id := range []int{100, 200} {
		l.exec("update %s set v = 1 where id = %d", t, id)
		r.mirrors(fmt.Sprint("after an update of row ", id), "id v note")
	}
}
