package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestCopy_PatternsViewsAndKeylessTables(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("order_a", 3)
	l.items("other", 3)
	l.ase(`create table order_unique (code char(2), n int null)
create unique index by_n on order_unique (n)
create unique index by_code on order_unique (code)
create table order_heap (n int)
go
create view order_view as select id from order_a where id > 1
go
insert order_unique values ('ab', null) insert order_heap values (1) insert order_heap values (1)`)
	l.write(file{tables: "'dbo.order_*', ORDER_VIEW"})
	l.ok("check p.yaml", "table dbo.order_heap: it has no primary key", "table dbo.order_view: it is a view", "copied only")
	l.ok(catchUp)
	l.equal("order_a", "order_unique", "order_heap", "order_view")
	l.expect(l.pgRows("select conrelid::regclass::text from pg_constraint where contype = 'p' and connamespace = 'public'::regnamespace order by 1"), "order_a", "order_unique")
	l.ase("update order_unique set n = 1")
	l.ok(catchUp)
	l.equal("order_unique", "order_heap")

	// A pattern for everything takes none of our own tables.
	l.write(file{path: "all.yaml", name: "all", tables: "'*'", source: "capture: none,", target: "jsonl:-"})
	if out := l.ok("run all.yaml"); strings.Contains(out, "syphon_") || strings.Count(out, "\n") != 9 {
		t.Fatalf("copied:\n%s", out)
	}
}

func TestCopy_KeyThatIsNotUnique(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (a int, b int)\ngo\ninsert t values (1, 1) insert t values (1, 2)")
	l.write(file{tables: "{name: t, key: a}"})
	l.fails(catchUp, "its key is not unique", "a=1")
	l.write(file{tables: "{name: t, key: [a, b]}"})
	l.ok(catchUp, "no unique index enforces its key")
	l.equal("t")
}

func TestCopy_Splits(t *testing.T) {
	for name, c := range map[string]struct{ sql, settings string }{
		"dense key":      {},
		"identity jump":  {sql: "update t set id = id + 2000000000 where id > 250"},
		"nullable split": {sql: "update t set label = null where id % 7 = 0 update t set label = 'same' where id % 3 = 0", settings: ", split_key: label"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("t", 500)
			l.ase(c.sql)
			l.write(file{tables: "{name: t" + c.settings + "}", source: "capture: none,", more: "copy: {chunk_rows: 50}"})
			l.ok("run p.yaml", "rows=500")
			l.equal("t")
			// Each chunk is a transaction of its own.
			l.expect(l.pgRows("select count(distinct xmin::text) between 7 and 12 from t"), "t")
		})
	}
}

func TestCopy_ResumesByChunk(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 1000)
	l.ase("create table heap (id int)\ncreate index by_id on heap (id)\ngo\ninsert heap select id from t")
	const tables = "t, {name: heap, split_key: id}"
	l.write(file{tables: tables, more: "copy: {chunk_rows: 20, rows_per_second: 200}"})
	run := l.start("run p.yaml")
	l.untilRows(func() []string {
		rows, _ := l.pgQuery("select (select count(*) from t) > 0 and (select count(*) from heap) > 0") // not there at first
		return rows
	}, "t")
	run.kill()
	early := l.pgRows("select id, xmin from t order by id")
	if s := l.status("dbo.t"); s.State != "copying" || len(early) == 1000 {
		t.Fatalf("the copy was not cut short: %s with %d rows", s.State, len(early))
	}
	last := strings.Split(early[len(early)-1], "|")[0]

	l.ase("update t set id = -id where id > 900 delete t where id = 800")
	l.write(file{tables: tables})
	l.ok(catchUp)
	l.equal("t", "heap")
	again := l.pgRows("select id, xmin from t where id between 1 and " + last + " order by id")
	for _, row := range early {
		if !strings.Contains("\n"+strings.Join(again, "\n")+"\n", "\n"+row+"\n") {
			t.Fatalf("row %s was written again", row)
		}
	}
}

func TestCopy_ColumnSettings(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (ID int primary key, Flag bit, Code char(4), Secret int, Spare int)\ngo\ninsert t values (1, 1, 'a', 0, 0)")
	l.write(file{targetKeys: "schema: copy,", tables: `{name: t, target: u, columns: [id, flag, code, secret], exclude: [secret],
 rename: {code: sku}, types: {flag: smallint, id: "numeric(9,1)"}, trim: true}`})
	l.ok(catchUp)
	l.ase("insert t values (2, 0, 'b', 0, 0)")
	l.ok(catchUp)
	l.expect(l.columnTypes("copy.u"), "id numeric(9,1)", "flag smallint", "sku character varying(4)")
	l.expect(l.pgRows("select * from copy.u order by id"), "1.0|1|a", "2.0|0|b")
}

func TestExisting(t *testing.T) {
	l := newLab(t, asesim.Options{})
	for _, table := range []string{"merged", "emptied"} {
		l.items(table, 3)
		l.pgRows("create table " + table + " (id int primary key, label text); insert into " + table + " values (1, 'old'), (99, 'theirs')")
	}
	l.write(file{tables: "merged, emptied"})
	l.fails(catchUp, "dbo.merged", "existing")
	l.expect(l.ourObjects())

	l.write(file{tables: "{name: merged, existing: merge}, emptied", targetKeys: "existing: truncate,"})
	l.ok(catchUp)
	l.equal("emptied")
	// A reload keeps their row and our delete, and does not replay an image
	// that an unlogged write has outdated.
	l.ase("delete merged where id = 2 update merged set label = 'logged' set triggers off update merged set label = 'unlogged'")
	l.ok("reload p.yaml merged")
	l.ok(catchUp)
	l.expect(l.pgRows("select * from merged order by id"), "1|unlogged", "3|unlogged", "99|theirs")
}

func TestStart(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 2)
	l.write(file{tables: "{name: t, start: now}"})
	l.ok(catchUp)
	l.ase("insert t values (3, 'seen')")
	l.ok(catchUp)
	l.ase("insert t values (4, 'skipped')")
	l.ok(catchUp + " --from now")
	l.ase("insert t values (5, 'seen')")
	l.ok(catchUp + " --from stopped")
	l.expect(l.pgRows("select id from t order by id"), "3", "5")
	l.ok(catchUp + " --from copy")
	l.equal("t")
}

func TestControls_OneTableWhileOthersRun(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("a", 5)
	l.items("b", 5)
	l.write(file{tables: "a, b", more: "follow: {workers: 1, poll: 50ms}"})
	run := l.start("run p.yaml")
	l.untilState("dbo.a", "following")
	l.ok("pause p.yaml a")
	l.ase("update a set label = 'held' update b set label = 'flows'")
	l.converges("b")
	l.expect(l.pgRows("select count(*) from a where label = 'held'"), "0")
	l.ok("resume p.yaml dbo.a")
	l.converges("a")

	// A truncate fires no trigger. The reload must not replay what came before it.
	l.ok("pause p.yaml a")
	l.ase("insert a values (6, 'truncated') truncate table a insert a values (7, 'after')")
	l.start("reload p.yaml").exits(2, "--all")
	l.ok("reload p.yaml a")
	l.ase("delete b where id = 1")
	l.converges("a", "b")
	run.interrupt()
	l.ok(catchUp)
	l.equal("a", "b")
}

func TestHooks(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("a", 2)
	l.items("b", 3)
	l.ase("create table marks (what varchar(20))")
	l.pgRows("create table calls (n serial, what text)")
	note := func(what string) string { return fmt.Sprintf(`"insert into calls (what) select %s"`, what) }
	l.write(file{tables: "a, {name: b, hooks: {after_copy: " + note("'b has ' || count(*) from b") + "}}", more: fmt.Sprintf(`hooks:
  before_copy: [%s, {source: "insert marks values ('copy')"}]
  after_copy: %s
  after_capture: [{target: %s}]
  before_capture: {source: "insert marks values ('capture')"}`,
		note("'before copy'"), note("'all have ' || count(*) from (table a union all table b) t"), note("'after capture'"))})
	l.ok(catchUp)
	l.ok(catchUp)
	l.expect(l.pgRows("select what from calls order by n"), "before copy", "b has 3", "all have 5", "after capture", "after capture")
	l.expect(l.aseRows("select what from marks order by what"), "capture", "capture", "copy")

	l.write(file{tables: "a, b", more: "hooks: {before_capture: select nonsense}"})
	l.fails(catchUp, "the before_capture hook on line 5 failed", "nonsense")
}

func TestSQLite(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table Prices (id int primary key, price numeric(38,10))\ngo\ninsert Prices values (1, 1234567890123456789012345678.0123456789)")
	l.write(file{tables: "prices", target: "sqlite:out.db"})
	l.ok(catchUp)
	l.ase("insert Prices values (2, -0.1)")
	l.ok(catchUp)
	var got string
	l.must(l.sqlite("out.db").QueryRow("select group_concat(price, ' ') from Prices").Scan(&got))
	l.expect([]string{got}, "1234567890123456789012345678.0123456789 -0.1000000000")
}

func TestCopy_StoppedMidwayIsNoSuccess(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("items", 20)
	writer := l.open("update items set label = 'changed' where id = 15")
	l.write(file{source: "capture: none, lock_wait: 60s,", tables: "items"})
	p := l.start("run p.yaml")
	l.untilBlocked("1 = 1")
	l.must(p.cmd.Process.Signal(os.Interrupt))
	p.exits(1, "run again")
	writer("commit")
	l.ok("run p.yaml")
	l.equal("items")
}
