package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestAddedColumn_IsFilledWhileTheTableIsWritten(t *testing.T) {
	for _, version := range []string{"15.7", "16.0"} {
		t.Run(version, func(t *testing.T) {
			l := newLab(t, asesim.Options{Version: version})
			l.items("t", 500)
			// No sign but the schema's own may start the back-fill.
			l.write(file{tables: "t", more: unwatched})
			run := l.start("run p.yaml").says("following")
			stop := l.keepWriting(func(r *rand.Rand) string {
				return fmt.Sprintf("delete t where id = %d insert t (id, label) values (%d, 'new')", r.IntN(100), r.IntN(100))
			})
			l.ase("alter table t add n int default 5 not null, note text null\ngo\nupdate t set n = 6, note = 'x' where id = 200")
			run.says("column n is new").says("msg=repaired")
			stop()
			l.converges("t")
			run.interrupt()
			l.ok("check p.yaml")
		})
	}
}

func TestWidenedColumn(t *testing.T) {
	for name, c := range map[string]struct{ from, to, old, value, typ string }{
		"longer":       {"varchar(5)", "varchar(500)", "'a'", "replicate('x', 500)", "character varying(500)"},
		"padded":       {"char(2)", "char(4)", "'a'", "'abcd'", "character(4)"},
		"larger":       {"smallint", "bigint", "1", "5000000000", "bigint"},
		"a fraction":   {"int", "numeric(12,2)", "1", "1.75", "numeric(12,2)"},
		"more digits":  {"numeric(5,2)", "numeric(12,6)", "1.5", "1.230045", "numeric(12,6)"},
		"microseconds": {"datetime", "bigdatetime", "'2020-01-01'", "'2020-01-01 10:00:00.123456'", "timestamp without time zone"},
	} {
		for _, key := range []string{"id", "v"} {
			t.Run(name+" "+key, func(t *testing.T) {
				l := newLab(t, asesim.Options{})
				l.ase(fmt.Sprintf("create table t (id int, v %s, primary key (%s))", c.from, key))
				l.write(file{tables: "t"})
				l.ok(catchUp)
				l.ase(fmt.Sprintf("insert t values (1, %s)\ngo\nalter table t modify v %s not null\ngo\ninsert t values (2, %s)", c.old, c.to, c.value))
				l.ok(catchUp, "has been widened")
				l.expect(l.columnTypes("t")[1:], "v "+c.typ)
				l.ok("verify p.yaml", "2 rows, equal")

				// From now on the triggers log it whole.
				l.write(file{tables: "t", more: unwatched})
				l.ase(fmt.Sprintf("delete t where id = 2 insert t values (3, %s)", c.value))
				l.ok(catchUp)
				l.ok("verify p.yaml", "2 rows, equal")
			})
		}
	}
}

func TestAddedColumn_LosesNoEventOfAStream(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 2)
	l.write(file{tables: "t", target: "jsonl:-"})
	l.ok(catchUp)
	l.ase("delete t where id = 1\ngo\nalter table t add n int default 5 not null")
	l.expect(l.events(l.ok(catchUp)), "read null {id:2,label:item 2,n:5}", "delete {id:1} null ?label,n")
	l.ase("update t set n = 6")
	l.expect(l.events(l.ok(catchUp)), "update {id:2,label:item 2,n:5} {id:2,label:item 2,n:6}")
}

func TestAddedColumn_NeedsNoRightToChangeTheSource(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.addReader("sp_adduser reader\ngo\ngrant select on t to reader")
	l.write(file{tables: "t", login: reader, target: "sqlite:copy.db"})
	l.tsql(l.ok("setup --print p.yaml"))
	l.ok(catchUp)
	l.ase("alter table t add n int default 5 not null\ngo\nupdate t set n = 6 where id = 2 delete t where id = 1")
	l.ok("check p.yaml", "column n is new", "have a DBA run")
	l.ok(catchUp, "read again by key")
	l.ok("verify p.yaml")

	l.ase("update t set n = 7")
	l.tsql(l.ok("setup --print p.yaml"))
	l.ase("update t set n = 8 where id = 3")
	if out := l.start(catchUp).exits(0).output(); strings.Contains(out, "by key") {
		t.Error(out)
	}
	l.ok("verify p.yaml")
}

func TestLossyChange_StopsWithChoices(t *testing.T) {
	for name, c := range map[string]struct {
		ddl, undo, said, insert string
		columns                 []string
	}{
		"dropped": {"alter table t drop label", "alter table t add label varchar(30) null", "column label has been dropped or renamed", "(7)",
			[]string{"id integer", "label character varying(30)"}},
		"renamed": {"sp_rename 't.label', title", "sp_rename 't.title', label", "column label has been dropped or renamed, and column title is new", "(7, 'x')",
			[]string{"id integer", "label character varying(30)", "title character varying(30)"}},
		"narrowed": {"alter table t modify label varchar(8) null", "alter table t modify label varchar(30) null", "narrowed from varchar(30) to varchar(8)", "(7, 'x')",
			[]string{"id integer", "label character varying(30)"}},
	} {
		for _, choice := range []string{"undo", "resume --accept", "reload"} {
			t.Run(name+" "+choice, func(t *testing.T) {
				l := newLab(t, asesim.Options{})
				l.items("t", 3)
				l.items("other", 3)
				c := c
				l.write(file{tables: "t, other"})
				run := l.start("run p.yaml").says("following table=dbo.t")
				l.ase(c.ddl)
				run.says(c.said).says("`syphon resume --accept p.yaml dbo.t`").says("`syphon reload p.yaml dbo.t`")
				l.ase("insert t values " + c.insert + " delete t where id = 1 delete other where id = 1")
				l.converges("other")
				l.expect(l.pgRows("select count(*) from t where id < 7"), "3")
				if choice == "undo" {
					l.ase(c.undo)
					choice, c.columns = "resume", c.columns[:2]
				}
				if choice == "reload" && name == "narrowed" {
					c.columns = []string{"id integer", "label character varying(8)"}
				}
				run.interrupt()
				l.ok(choice + " p.yaml t")
				l.ok(catchUp)
				l.ok("verify p.yaml", "dbo.t: 3 rows, equal")
				l.expect(l.columnTypes("t"), c.columns...)
			})
		}
	}
}

func TestOtherKindOfType_NeedsAReload(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (id int primary key, v int)\ngo\ninsert t values (1, 1)")
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.ase("alter table t modify v varchar(9) not null")
	l.fails(catchUp, "column v has changed from int32 to varchar(9)")
	l.ase("insert t values (2, 'word')")
	l.fails("resume --accept p.yaml", "syphon reload")
	l.ok("reload p.yaml t")
	l.ok(catchUp)
	l.equal("t")
}

func TestOnSchemaChangeStop(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 2)
	l.write(file{tables: "t", more: "on_schema_change: stop"})
	l.ok(catchUp)
	l.ase("alter table t add a int default 1 not null")
	l.fails(catchUp, "column a is new, and on_schema_change is stop")
	l.ok("resume --accept p.yaml t")
	l.ok(catchUp)
	l.equal("t")

	// What was accepted was that one change.
	l.ase("alter table t add b int null")
	l.fails(catchUp, "column b is new")
	l.write(file{tables: "{name: t, exclude: [b]}", more: "on_schema_change: stop"})
	l.ok(catchUp)
}

func TestDropColumn_SafeSteps(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (id int primary key, old int not null, v int)\ngo\ninsert t values (1, 1, 1)")
	l.write(file{tables: "t"})
	l.ok("check p.yaml", "warning: Syphon's triggers name the replicated columns", "under `exclude`")
	l.ok(catchUp)
	l.write(file{tables: "{name: t, exclude: [old]}"})
	l.ok("setup p.yaml")
	l.ase("alter table t drop old\ngo\ninsert t values (2, 2)")
	l.ok(catchUp, "column old is now left out")
	l.ok(catchUp)
	l.expect(l.pgRows("select * from t order by id"), "1|1|1", "2|NULL|2")
}

func TestRenamedColumn_ThatWasLeftOutStaysOut(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (id int primary key, secret int)\ngo\ninsert t values (1, 1)")
	l.write(file{tables: "{name: t, exclude: [secret]}"})
	l.ok(catchUp)
	l.ase("sp_rename 't.secret', hidden")
	l.fails(catchUp, "column secret, which was left out, has been dropped or renamed")
	l.expect(l.columnTypes("t"), "id integer")
}

func TestTargetThatCannotBeAltered(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 2)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.pgRows("create view labels as select label from t")
	l.ase("alter table t modify label varchar(90) null")
	l.fails(catchUp, `alter table "public"."t" alter column "label" type varchar(90)`)
	l.pgRows("drop view labels; alter table t alter label type text")
	l.replicates("t")
}

func TestNewTable_IsPickedUp(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("order_a", 2)
	l.write(file{tables: "'order_*'", more: watched})
	run := l.start("run p.yaml").says("following")
	l.items("order_b", 3)
	l.items("unmatched", 1)
	l.ase("create table order_c (id int, label varchar(30))\ngo\ninsert order_c select * from order_b")
	run.says("msg=copied table=dbo.order_c")
	l.items("order_B", 1)
	l.ase("create unique index k on order_c (id)")
	run.says("following table=dbo.order_c").says("would both be public.order_b")
	l.ase("delete order_b where id = 1 delete order_c where id = 1")
	l.converges("order_b", "order_c")
	run.interrupt()

	// The table that clashes does not keep the others from running.
	l.ase("delete order_a")
	l.start(catchUp).exits(2, "would both be public.order_b")
	l.equal("order_a", "order_b")
	l.expect(l.pgRows("select to_regclass('unmatched')"), "NULL")
}

func TestWidenedKey_InSQLite(t *testing.T) {
	for _, c := range [][3]string{{"int", "numeric(20,0)", "1"}, {"numeric(5,0)", "numeric(25,2)", "1"}, {"date", "datetime", "'20200101'"}, {"char(2)", "char(4)", "'a'"}} {
		t.Run(c[1], func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.ase(fmt.Sprintf("create table t (id %s primary key, v int)\ngo\ninsert t values (%s, 1)", c[0], c[2]))
			l.write(file{tables: "t", target: "sqlite:copy.db"})
			l.ok(catchUp)
			l.ase("alter table t modify id " + c[1] + " not null\ngo\nupdate t set v = 2")
			l.ok(catchUp)
			l.expect(l.sqliteRows("copy.db")("select v from t"), "2")
			l.ok("verify p.yaml")
		})
	}
}

func TestOtherKey_NeedsAReload(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (id int, b int, constraint k primary key (id))\ngo\ninsert t values (1, 1)")
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.ase("alter table t drop constraint k\ngo\nalter table t add primary key (id, b)\ngo\ninsert t values (1, 2)")
	l.fails(catchUp, "its key or its entry in the file has changed")
	l.ok("reload p.yaml t")
	l.ok(catchUp)
	l.ase("insert t values (1, 3) delete t where b = 1")
	l.ok(catchUp)
	l.equal("t")
}

func TestDroppedColumn_OfAFilter(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 2)
	l.items("other", 2)
	l.write(file{tables: "{name: t, where: label <> 'x', exclude: [label]}, other"})
	l.ok(catchUp)
	l.ase("alter table t drop label\ngo\ndelete other where id = 1")
	l.fails(catchUp, "is not a column of the table")
	l.ase("insert t values (3)")
	l.equal("other")
}

func TestWidenedKey_UnderAMergedTrigger(t *testing.T) {
	l := newLab(t, asesim.Options{Version: "15.7"})
	l.items("t", 2)
	l.ase("create trigger mine on t for insert as return")
	l.write(file{tables: "t"})
	merge := func() {
		script := l.ok("setup --print p.yaml")
		_, commented, _ := strings.Cut(script, "\n--\n")
		commented, _, _ = strings.Cut(commented, "\n\n")
		l.tsql(script)
		l.ase("create trigger mine on t for insert as\n" + strings.ReplaceAll(commented, "-- ", ""))
	}
	merge()
	l.ok(catchUp)
	l.ase("alter table t modify id numeric(20,0) not null\ngo\ninsert t values (11, 'a')")
	for range 2 {
		l.fails(catchUp, "replace Syphon's statements in that trigger")
	}
	l.ase("insert t values (12, 'b')")
	merge()
	l.write(file{tables: "t", more: unwatched})
	l.ok(catchUp)
	l.ase("insert t values (99999999999999999999, 'c')")
	l.ok(catchUp)
	l.equal("t")
}

func TestNewTable_IsCopiedUnderStartNow(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t1", 2)
	l.write(file{tables: "{name: 't*', start: now}"})
	l.ok(catchUp)
	l.items("t2", 3)
	l.ok(catchUp)
	l.expect(l.pgRows("select count(*) from t1; select count(*) from t2"), "0", "3")
}
