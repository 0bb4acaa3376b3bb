package selftest

import (
	"fmt"
	"strings"
)

// queueCases are what reading a change table as a queue rests on.
var queueCases = []testCase{
	{"identity-order", "sessions get identity values in the order of their inserts", identityOrder},
	{"sorted-insert", "insert ... select ... order by hands out identity values in that order", sortedInsert},
	{"wide-sort", "an update of 250 columns of varying length is logged with its old row", wideSort},
	{"dirty-count", "a count at isolation 0 sees uncommitted changes without waiting", dirtyCount},
	{"purge-locks", "a purge of 150 changes does not hold up writers", purgeLocks},
}

// waiting holds for the rows of a change table that have not been delivered.
const waiting = "syphon_delivered is null"

// changeTable finds the name of the case's only change table.
func (r *replica) changeTable() string {
	return r.lab.value("select name from sysobjects where type = 'U' and name like '%s%%[_]chg'", r.lab.prefix)
}

func identityOrder(l *lab) {
	l.needImages()
	t := l.table("queue", "(id bigint identity, v int not null) lock datarows with identity_gap = 1000")
	sessions := []*session{l.connect(), l.connect()}
	for v := range 4 {
		sessions[v%2].exec("insert %s (v) values (%d)", t, v)
	}
	l.expect("the inserts by identity", "select v from "+t+" order by id", "0", "1", "2", "3")
}

func sortedInsert(l *lab) {
	const rows = 100
	l.needImages()
	t := l.items(rows)
	queue := l.table("queue", "(seq bigint identity, op char(1) not null, id int not null) lock datarows")
	l.exec("insert %s (op, id) select 'B', id from %s union all select 'U', id from %[2]s order by 2, 1", queue, t)
	var sorted, updates []string
	for id := 1; id <= rows; id++ {
		sorted, updates = append(sorted, fmt.Sprint(id, "|B"), fmt.Sprint(id, "|U")), append(updates, fmt.Sprintf("update %d|0 to %[1]d|1", id))
	}
	l.expect("the rows by identity", "select id, op from "+queue+" order by seq", sorted...)
	r := l.replicate(t)
	l.exec("update %s set v = 1", t)
	l.equal("a change", showEvents(r.catchUp(), "id", "v"), updates...)
}

func showEvents(events []event, columns ...string) []string {
	shown := make([]string, len(events))
	for i, e := range events {
		shown[i] = fmt.Sprintf("%s %s to %s", e.Op, e.Before.show(columns...), e.After.show(columns...))
	}
	return shown
}

func wideSort(l *lab) {
	l.needImages()
	columns := []string{"id int not null primary key"}
	for i := 1; i < 250; i++ {
		columns = append(columns, fmt.Sprintf("c%d varchar(2) null", i))
	}
	t := l.table("columns", "("+strings.Join(columns, ", ")+") lock datarows")
	l.exec("insert %s values (1%s)", t, strings.Repeat(", 'ab'", len(columns)-1))
	r := l.replicate(t)
	l.exec("update %s set c249 = 'cd'", t)
	l.equal("the change", showEvents(r.catchUp(), "c1", "c249"), "update ab|ab to ab|cd")
}

func dirtyCount(l *lab) {
	t := l.items(0)
	count := "select count(*) from " + l.replicate(t).changeTable() + " where " + waiting + " and syphon_id > 0 at isolation read uncommitted"
	writer, reader := l.connect(), l.connect()
	before := reader.number("%s", count)
	writer.exec("begin tran insert %[1]s values (1, 0) insert %[1]s values (2, 0)", t)
	l.unhindered("the count", reader.impatiently(count))
	reader.expect("the count with two inserts open", count, fmt.Sprint(before+2))
	writer.exec("rollback tran")
	reader.expect("the count after their rollback", count, fmt.Sprint(before))
}

func purgeLocks(l *lab) {
	const purgeRows = 150
	t := l.items(0)
	changes := l.replicate(t).changeTable()
	l.fill(t, 1, purgeRows+10)
	// The transaction keeps whatever locks the delete took, for the writer to meet.
	l.connect().expect("the rows purged",
		fmt.Sprintf("begin tran set rowcount %d delete %s where %s select @@rowcount", purgeRows, changes, waiting), fmt.Sprint(purgeRows))
	l.unhindered("a writer", l.connect().impatiently("insert "+t+" values (0, 0)"))
}
