package e2e

import (
	"fmt"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestEvents(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (id int primary key, v varchar(5))\ngo\ninsert t values (1, 'a') insert t values (2, 'b')")
	l.write(file{tables: "t", target: "jsonl:-"})
	l.expect(l.events(l.ok(catchUp)), "read null {id:1,v:a}", "read null {id:2,v:b}")
	for _, step := range [][]string{
		{"update t set v = 'c' where id = 1", "update {id:1,v:a} {id:1,v:c}"},
		{"update t set id = 1, v = 'a' where id = 1", "update {id:1,v:c} {id:1,v:a}"},
		{"update t set v = v where id = 9"},
		{"set rowcount 1 update t set v = v where id = 2", "update {id:2,v:b} {id:2,v:b}"},
		{"update t set id = id + 1", "delete {id:1,v:a} null", "delete {id:2,v:b} null", "insert null {id:2,v:a}", "insert null {id:3,v:b}"},
		{"update t set id = 5 - id", "delete {id:2,v:a} null", "delete {id:3,v:b} null", "insert null {id:3,v:a}", "insert null {id:2,v:b}"},
		{"begin tran delete t where id = 2 save tran s delete t rollback tran s commit tran", "delete {id:2,v:b} null"},
	} {
		l.ase(step[0])
		l.expect(l.events(l.ok(catchUp)), step[1:]...)
	}
}

func TestEvents_UpdateIsWholeWhereverABatchEnds(t *testing.T) {
	for _, batchRows := range []int{1, 7, 65, 101} {
		t.Run(fmt.Sprint(batchRows), func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("t", 150)
			l.write(file{tables: "t", target: "jsonl:-", more: fmt.Sprintf("follow: {batch_rows: %d}", batchRows)})
			l.ok(catchUp)
			l.ase("delete t where id = 1 update t set label = 'new'")
			want := []string{"delete {id:1,label:item 1} null"}
			for id := 2; id <= 150; id++ {
				want = append(want, fmt.Sprintf("update {id:%[1]d,label:item %[1]d} {id:%[1]d,label:new}", id))
			}
			l.expect(l.events(l.ok(catchUp)), want...)
		})
	}
}

func TestKey_CaseChangeWhereTheServerIgnoresCase(t *testing.T) {
	for name, before := range map[string]string{"images": "", "reread": "sp_configure 'identity grab size', 10"} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{CaseInsensitive: true})
			l.ase(before)
			l.ase("create table t (code varchar(5) primary key, note text null)")
			for _, code := range strings.Fields("abc B d E f") {
				l.ase("insert t values ('" + code + "', 'x')")
			}
			l.write(file{tables: "t", more: "copy: {chunk_rows: 2}"})
			l.ok(catchUp)
			l.equal("t")
			l.ase("update t set note = 'y' where code = 'abc' update t set code = 'ABC' where code = 'abc'")
			l.ok(catchUp)
			l.equal("t")
		})
	}
}

func TestQueue_LowerIDCommitsLater(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 0)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.ase("insert t values (1, 'first')")
	slow := l.open("insert t values (2, 'slow')")
	l.ase("insert t values (3, 'third')")
	l.ok(catchUp)
	l.expect(l.pgRows("select id from t order by id"), "1", "3")
	slow("commit tran")
	l.ok(catchUp)
	l.equal("t")
}

// The scan is held on a locked change row, after it has passed an uncommitted
// change and before it meets a later one to the same key. Without the count,
// the earlier change would be applied last.
func TestQueue_ScanPassesAChangeThatALaterOneDependsOn(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 1)
	l.write(file{tables: "t", source: "lock_wait: 60s,"})
	l.ok(catchUp)
	changes := l.object("t", "chg")
	gate := l.session("sa", "sybase")
	run := l.start("run p.yaml").says("following")
	l.ok("pause p.yaml")
	run.says("it is paused")

	earlier := l.open("update t set label = 'earlier' where id = 1")
	l.ase("insert t values (2, 'in the way') insert t values (3, 'last')")
	l.must(gate.Exec(t.Context(), "begin tran gate update "+changes+" set syphon_at = syphon_at where syphon_delivered is null and syphon_id = 3"))
	l.ok("resume p.yaml")
	l.untilBlocked(byGate)
	earlier("commit tran")
	l.ase("update t set label = 'later' where id = 1")
	l.must(gate.Exec(t.Context(), "commit tran"))

	l.untilRows(func() []string { return l.aseRows("select count(*) from " + changes) }, "0")
	l.equal("t")
}

func TestCopy_WaitsOutOpenTransactions(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 1)
	l.write(file{tables: "t"})
	l.ok("setup p.yaml")
	// Like a write from before the triggers, this one is not logged.
	writer := l.open("set triggers off insert t values (2, 'unlogged')")
	run := l.start(catchUp).says("waiting for a transaction that is open")
	writer("commit tran")
	run.exits(0)
	l.equal("t")
}

func TestReread_WhenImagesCannotBeTrusted(t *testing.T) {
	for name, c := range map[string]struct{ sql, reason string }{
		"rewriting trigger": {"create trigger shout on t for insert as update t set label = upper(t.label) from t, inserted i where t.id = i.id", "its trigger shout may rewrite rows"},
		"deleting trigger":  {"create trigger veto on t for insert as delete t from t, inserted i where t.id = i.id and i.id = 11", "its trigger veto may rewrite rows"},
		"grab size":         {"sp_configure 'identity grab size', 50", "identity grab size"},
		"wide row":          {"alter table t add wide varchar(1900) null\ngo\nupdate t set wide = replicate('w', 1900)", "holds only keys"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("t", 5)
			l.ase(c.sql)
			l.write(file{tables: "t"})
			l.ok("check p.yaml", c.reason)
			l.ok(catchUp)
			// Under a grab size, the first session's later change has the lower id.
			first := l.session("sa", "sybase")
			l.must(first.Exec(t.Context(), "update t set label = 'one' where id = 1"))
			l.ase("delete t where id = 2 insert t (id, label) values (10, 'new') insert t (id, label) values (11, 'new') update t set id = id + 100 where id > 3 and id < 6")
			l.must(first.Exec(t.Context(), "insert t (id, label) values (2, 'back') delete t where id = 10"))
			l.ok(catchUp)
			l.equal("t")
		})
	}
}

func TestLongValue_OfARowThatIsGone(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (id int primary key, note text not null)")
	l.write(file{tables: "t"})
	l.write(file{path: "j.yaml", name: "monitor", tables: "t", target: "jsonl:-"})
	l.ok(catchUp)
	l.ok("run j.yaml --until-caught-up")
	l.ase("insert t values (1, 'kept') update t set id = 2")
	l.ok(catchUp)
	l.equal("t")
	l.expect(l.events(l.ok("run j.yaml --until-caught-up")), "insert null {id:1} ?note", "delete {id:1} null ?note", "insert null {id:2,note:kept}")
}

func TestLongValue_MoreThanFitsABatch(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table a (id int primary key, note text null)\ncreate table b (id int primary key, note text null)")
	l.write(file{tables: "a, b", more: "follow: {workers: 1}"})
	l.ok(catchUp)
	for id := range 12 {
		l.ase(fmt.Sprintf("insert a values (%d, '%s') insert b select * from a where id = %[1]d", id, strings.Repeat(fmt.Sprint(id%10), 1<<20)))
	}
	l.ok(catchUp)
	l.equal("a", "b")
}

func TestFilter(t *testing.T) {
	for name, c := range map[string]struct{ settings, show string }{
		"on images":          {`where: "status = 'open' and n / 2 < 5"`, "id, status, n"},
		"on excluded column": {`where: "status = 'open' and n / 2 < 5", exclude: [status]`, "id, n"},
		"on long column":     {`where: "note like 'open%' and n / 2 < 5"`, "id, status, n"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.ase("create table t (id int primary key, status char(6) null, n int, note text null)")
			set := func(id int, status string, n int) {
				l.ase(fmt.Sprintf("update t set status = %[2]s, note = %[2]s, n = %[3]d where id = %[1]d if @@rowcount = 0 insert t values (%[1]d, %[2]s, %[3]d, %[2]s)", id, status, n))
			}
			same := func(rows int) {
				t.Helper()
				l.ok(catchUp)
				want := l.aseRows("select " + c.show + " from t where status = 'open' and n < 10 order by id")
				got := l.pgRows("select " + c.show + " from t order by id")
				if len(want) != rows || strings.ReplaceAll(fmt.Sprint(got), " ", "") != strings.ReplaceAll(fmt.Sprint(want), " ", "") {
					t.Fatalf("got %q, want the %d rows %q", got, rows, want)
				}
			}
			l.write(file{tables: "{name: t, " + c.settings + "}"})
			set(1, "'open'", 1)
			set(2, "'closed'", 1)
			set(3, "'open'", 9)
			same(2)
			set(1, "null", 1)
			set(2, "'open'", 1)
			set(3, "'open'", 8)
			set(4, "'closed'", 1)
			set(5, "'open'", 10)
			same(2)
		})
	}
}

func TestFilter_Events(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 0)
	l.write(file{tables: "{name: t, where: label <> 'out'}", target: "jsonl:-"})
	l.ok(catchUp)
	l.ase("insert t values (1, 'out') update t set label = 'out' update t set label = 'in' update t set label = 'out' delete t")
	l.expect(l.events(l.ok(catchUp)), "insert null {id:1,label:in}", "delete {id:1,label:in} null")
}

func TestKeepDelivered(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t", source: "keep_delivered: 24h,"})
	l.ok(catchUp)
	changes := l.object("t", "chg")
	l.ase("delete t where id < 3")
	l.ok(catchUp)
	l.expect(l.aseRows("select id from "+changes+" where syphon_delivered is not null order by id"), "1", "2")

	// Age removes a delivered row, and never one that is waiting.
	l.ok("pause p.yaml")
	l.ase("delete t update " + changes + " set syphon_at = dateadd(hour, -48, syphon_at), syphon_delivered = dateadd(hour, -48, syphon_delivered) where id <> 2")
	l.fails(catchUp, "paused")
	l.expect(l.aseRows("select id from "+changes+" order by id"), "2", "3")
	l.ok("resume p.yaml")
	l.ok(catchUp)
	l.expect(l.pgRows("select id from t"))
}

func TestTriggers_DoNoHarm(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase(`create table t (id numeric(9,0) identity primary key, name varchar(5) null, n smallint null, price numeric(5,2) null)
go
sp_addlogin app, 'Secret123'
go
sp_adduser app
go
grant all on t to app`)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	changes := l.object("t", "chg")
	l.expect(l.aseRows("select sysstat2 & 32768 from sysobjects where name = '"+changes+"'"), "32768")
	l.expect(l.aseRows("select max(identitygap) from sysindexes where id = object_id('"+changes+"')"), "1000")

	// The application needs no grant on our objects, and sees nothing of them.
	l.sa = l.session("app", "Secret123")
	l.expect(l.aseRows("insert t (name) values ('a') update t set n = 1 insert t (name) values ('b') select @@identity, @@rowcount"), "2|1")
	l.ok(catchUp)

	l.ase("alter table t modify name varchar(900) null, n bigint null, price numeric(20,9) null")
	l.aseRows("set string_rtruncation on insert t values (replicate('x', 900), 5000000000, 12345678901.123456789)")
	l.ok(catchUp)
	l.expect(l.pgRows("select length(name), n, price from t where id = 3"), "900|5000000000|12345678901.123456789")
}
