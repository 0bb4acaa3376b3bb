package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

const reader = "reader:Secret123"

func (l *lab) addReader(more string) {
	l.t.Helper()
	l.ase("sp_addlogin reader, 'Secret123'\ngo\n" + more)
}

// suggestedSQL is the SQL under the errors that check lists.
func suggestedSQL(check *process) string {
	var sql string
	errors, _, _ := strings.Cut(check.stdout.String(), "\nwarning: ")
	for line := range strings.Lines(errors) {
		if text, indented := strings.CutPrefix(line, "    "); indented {
			sql += text
		}
	}
	return sql
}

func (l *lab) replicates(table string) {
	l.t.Helper()
	l.ok(catchUp)
	l.ase("update " + table + " set label = 'changed' where id = 1 insert " + table + " values (1000, 'new') delete " + table + " where id = 2")
	l.ok(catchUp)
	l.equal(table)
}

func TestPrivileges_DBARunsWhatCheckShows(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.addReader("")
	l.write(file{tables: "t", login: reader})
	l.fails("check p.yaml", "sp_adduser reader")
	l.ase("sp_adduser reader")
	l.fails("setup p.yaml", "neither owns the table nor has sa_role", "syphon setup --print p.yaml")
	l.tsql(suggestedSQL(l.fails("check p.yaml", "user reader may not read it", "neither owns the table")))
	l.ok("check p.yaml")
	l.replicates("t")

	l.ase("revoke delete on " + l.object("t", "chg") + " from reader")
	l.tsql(suggestedSQL(l.fails("check p.yaml", "has not been granted")))
	l.ok(catchUp)

	l.fails("teardown p.yaml", "syphon teardown --print p.yaml")
	l.tsql(l.ok("teardown p.yaml --print"))
	l.expect(l.ourObjects())
}

func TestPrivileges_OwnerNeedsNoRole(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.addReader("sp_adduser reader")
	l.items("reader.t", 3)
	l.write(file{tables: "reader.t", login: reader})
	l.fails("check p.yaml", "grant create table to reader")
	l.ase("grant create table to reader")
	l.replicates("reader.t")
	l.ok("teardown p.yaml")
	l.expect(l.ourObjects())
}

func TestPrivileges_AliasOfDBO(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.addReader("sp_addalias reader, dbo")
	l.items("t", 3)
	l.write(file{tables: "t", login: reader})
	l.replicates("t")
}

func TestUserTrigger_RunsBesideOurs(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.ase("create table audit (id int)\ngo\ncreate trigger t_audit on t for insert as insert audit select id from inserted")
	l.write(file{tables: "t"})
	l.replicates("t")
	l.ok("teardown p.yaml")
	l.ase("insert t values (1001, 'after')")
	l.expect(l.aseRows("select id from audit order by id"), "1000", "1001")
}

var commented = regexp.MustCompile(`(?m)^-- ?(.*\n)`)

func TestUserTrigger_MergedOn157(t *testing.T) {
	l := newLab(t, asesim.Options{Version: "15.7"})
	l.items("t", 3)
	const theirs = "create trigger t_audit on t for insert, update as\ninsert audit select id from inserted\n"
	l.ase("create table audit (id int)\ngo\n" + theirs)
	l.write(file{tables: "t"})
	l.fails(catchUp, "would replace t_audit", "syphon setup --print p.yaml")
	l.expect(l.ourObjects())

	script := l.ok("setup p.yaml --print")
	l.tsql(script)
	l.fails("check p.yaml", "would replace t_audit")
	var ours string
	for _, line := range commented.FindAllStringSubmatch(script, -1) {
		if !strings.HasPrefix(line[1], "BY HAND") {
			ours += "\t" + line[1]
		}
	}
	l.tsql(theirs + "/* " + ours + " */")
	l.fails("check p.yaml", "would replace t_audit")
	l.tsql(theirs + strings.ReplaceAll(ours, "'I'", "'D'"))
	l.fails("check p.yaml", "trigger t_audit does not log inserts as Syphon would")
	l.tsql(theirs + "-- for Syphon\n" + strings.ReplaceAll(ours, "select", "SELECT "))
	l.replicates("t")
	l.expect(l.aseRows("select id from audit order by id"), "1", "1000")

	l.fails("teardown p.yaml", "trigger t_audit still writes to the change table")
	l.ase("insert t values (1001, 'still works')")
	l.ok(catchUp)
	l.equal("t")
	l.tsql(theirs)
	l.ok("teardown p.yaml")
	l.expect(l.aseRows("select name from sysobjects where type = 'TR' or name like 'syphon%'"), "t_audit")
}

func TestOwnership_StagingCopyOfTheFile(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	objects := l.ourObjects()
	l.ase("delete t where id = 1")

	staging := pgtest.NewDatabase(t)
	l.write(file{path: "staging.yaml", tables: "t", target: staging})
	for _, command := range []string{"run", "check", "setup", "teardown"} {
		l.fails(command+" staging.yaml", "belong to a pipeline of this name that feeds")
	}
	l.expect(l.ourObjects(), objects...)

	// Under another name it gets objects of its own.
	l.write(file{path: "staging.yaml", name: "staging", tables: "t", target: staging})
	l.ok("run staging.yaml --until-caught-up")
	l.ok("teardown staging.yaml")
	l.expect(l.ourObjects(), objects...)
	l.ok(catchUp)
	l.equal("t")
}

func TestOwnership_AnotherTargetAtTheSameAddress(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.pgRows("drop schema syphon cascade; drop table t")
	l.fails(catchUp, "another target at the same address", "syphon setup --adopt p.yaml")
	l.ok("setup --adopt p.yaml")
	l.replicates("t")

	l.write(file{tables: "t", target: "postgres://nobody@127.0.0.1:1/gone"})
	l.fails("teardown p.yaml", "--force")
	l.ok("teardown p.yaml --force")
	l.expect(l.ourObjects())
}

func TestOwnership_SecondPipelineOn157(t *testing.T) {
	l := newLab(t, asesim.Options{Version: "15.7"})
	l.items("t", 3)
	l.write(file{tables: "t"})
	l.write(file{path: "second.yaml", name: "second", tables: "t", target: "jsonl:-"})
	l.ok("setup p.yaml")
	l.fails("run second.yaml", "is another pipeline's")
	l.replicates("t")
}

func TestGap(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(*lab)
		says   string
	}{
		"change table dropped": {func(l *lab) { l.ase("drop table " + l.object("t", "chg")) }, "is gone"},
		"trigger dropped":      {func(l *lab) { l.ase("drop trigger " + l.object("t", "upd")) }, "no trigger logs its updates"},
		"trigger disabled":     {func(l *lab) { l.ase("alter table t disable trigger " + l.object("t", "del")) }, "is disabled"},
		"set up again": {func(l *lab) {
			l.ase("drop trigger " + l.object("t", "ins"))
			l.ok("setup p.yaml")
		}, "set up again"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("t", 3)
			l.items("other", 3)
			l.write(file{tables: "t, other"})
			l.ok(catchUp)
			c.damage(l)
			l.fails("check p.yaml", c.says, "syphon reload p.yaml dbo.t")
			l.ase("delete other where id = 1")
			l.fails(catchUp, "gap", "syphon reload p.yaml dbo.t")
			l.equal("other")
			// The application can write again, and the gap is not forgotten.
			l.ase("update t set label = 'missed' delete t where id = 3")
			l.ok("resume p.yaml")
			l.fails(catchUp, "gap")
			l.ok("reload p.yaml t")
			l.replicates("t")
		})
	}
}

func TestGap_TargetRestoredFromBackup(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.pgRows("create table backup as table syphon.entries")
	l.ase("delete t where id = 3")
	l.ok(catchUp)
	l.pgRows("delete from syphon.entries; insert into syphon.entries table backup; insert into t values (3, 'item 3')")
	l.fails(catchUp, "target is restored from a backup", "syphon reload p.yaml dbo.t")
	l.ok("reload p.yaml --all")
	l.replicates("t")
}

func TestGap_TargetTableDropped(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.pgRows("drop table t")
	l.fails(catchUp, "public.t does not exist", "reload")
	l.ok("reload p.yaml t")
	l.replicates("t")
}

func TestCheck_TruncateAndPadding(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.ase("alter table t add code char(3) null")
	const leftOver = "it is empty on the source but target table"
	for name, target := range map[string]string{"pg": "", "lite": "sqlite:out.db"} {
		l.ase("insert t values (9, 'x', 'x')")
		l.write(file{name: name, tables: "t", target: target})
		l.ok(catchUp)
		l.ase("truncate table t")
		l.ok("check p.yaml", leftOver, "dbo.t.code, arrive padded")
		l.ok("reload p.yaml t")
		l.ok(catchUp)
		if out := l.ok("check p.yaml"); strings.Contains(out, leftOver) {
			t.Fatal(out)
		}
	}
}

func TestGap_SourceRestoredFromBackup(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	l.replicates("t")
	state := l.aseRows("select name from sysobjects where name like 'syphon%state' and type = 'U'")[0]
	l.ase("update " + state + " set batch = batch - 1")
	l.fails(catchUp, "source is restored from a backup")
}

func TestBacklog_Limit(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 30)
	l.write(file{tables: "t", source: "max_backlog: 20,"})
	l.ok(catchUp)
	l.ok("pause p.yaml")
	l.ase("delete t where id > 5")
	l.ok("check p.yaml", "25 changes are waiting on the source, against a max_backlog of 20")
	l.start("run p.yaml").says("25 changes are waiting").interrupt()
	waiting := func() []string { return l.aseRows("select count(*) from " + l.object("t", "chg")) }
	l.expect(waiting(), "25")

	l.write(file{tables: "t", source: "max_backlog: 20, on_full: release,"})
	run := l.start("run p.yaml")
	l.untilRows(waiting, "0")
	l.ok("resume p.yaml")
	run.says("gap")
	l.ok("reload p.yaml t")
	l.converges("t")
}

func TestTableLeftOutOfTheFile(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("a", 1)
	l.items("b", 1)
	l.items("dropped", 1)
	l.write(file{tables: "a, b, dropped"})
	l.ok(catchUp)
	l.ase("drop table dropped")
	l.write(file{tables: "a"})
	l.ok("check p.yaml", "table dbo.b: this file does not follow it", "syphon teardown p.yaml dbo.b")
	l.ok("teardown p.yaml")
	l.expect(l.ourObjects())
}
