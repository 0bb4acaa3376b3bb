package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func refill(label string, ids string) string {
	return fmt.Sprintf("insert t select id, %s from spare where %s", label, ids)
}

// Each case but the first leaves only one sign.
var unseenWrites = map[string]struct {
	write func(*lab)
	sign  string
}{
	"truncate": {func(l *lab) { l.ase("truncate table t") }, "as after a truncate"},
	"refill with other keys": {func(l *lab) {
		l.unlogged("truncate table t insert t select id + 1000, label from spare")
	}, "as after a truncate"},
	"refill with other values": {func(l *lab) { l.unlogged("truncate table t " + refill("'new'", "1 = 1")) }, ""},
	"a key that is held": {func(l *lab) {
		l.unlogged("delete t where id in (100, 101)")
		l.ase(refill("'new'", "id = 100"))
	}, "the source inserted id=100"},
	"fewer rows": {func(l *lab) { l.unlogged("delete t where id between 100 and 150") }, "counts 249 rows where its changes add up to 300"},
	"bcp":        {func(l *lab) { l.unlogged("insert t select id + 1000, label from spare") }, "as after a bcp"},
	"backlog removed": {func(l *lab) {
		for n := range 4 {
			l.ase(fmt.Sprintf("update t set label = 'v%d' where id between 2 and 299", n))
		}
		l.ase("truncate table " + l.object("t", "chg"))
	}, "missing from the head of its change table"},
	"disabled for a while": {func(l *lab) {
		trigger := l.object("t", "upd")
		l.ase("alter table t disable trigger " + trigger + " update t set label = 'x' where id = 100 alter table t enable trigger " + trigger)
	}, "DDL has been run"},
}

func TestUnseenWrites_AreRepairedByCatchingUp(t *testing.T) {
	for name, c := range unseenWrites {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("t", 300)
			l.items("spare", 300)
			l.write(file{tables: "t"})
			l.ok(catchUp)
			c.write(l)
			l.ok(catchUp, "repairing it", c.sign)
			l.equal("t")
			if out := l.start(catchUp).exits(0).output(); strings.Contains(out, "comparing") {
				t.Errorf("the next run scanned again:\n%s", out)
			}
		})
	}
}

func TestTruncate_WhileRunningAndBeingWritten(t *testing.T) {
	for name, target := range map[string]string{"postgres": "", "sqlite": "sqlite:copy.db"} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("t", 500)
			l.write(file{tables: "t", target: target, more: watched})
			run := l.start("run p.yaml").says("following")
			stop := l.keepWriting(func(r *rand.Rand) string { return fmt.Sprintf("insert t values (%d, 'new')", 1000+r.Int32N(1e6)) })
			l.ase("truncate table t")
			run.says("msg=repaired")
			stop()
			l.ok("verify p.yaml")
		})
	}
}

func TestOrdinaryWrites_RaiseNoDoubt(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 20)
	l.items("audited", 20)
	l.items("spare", 300)
	l.ase("create trigger audit on audited for insert as update audited set label = 'seen' from audited a, inserted i where a.id = i.id")
	l.write(file{tables: "t, audited", targetKeys: "on_duplicate: fail,", more: watched + "\nfollow: {poll: 20ms, batch_rows: 3}\ncopy: {chunk_rows: 2}"})
	l.ok("setup p.yaml")
	stop := l.keepWriting(func(r *rand.Rand) string {
		table, id := []string{"t", "audited"}[r.IntN(2)], 1+r.IntN(20)
		return []string{
			fmt.Sprintf("delete %s where id = %d", table, id),
			fmt.Sprintf("insert %s values (%d, 'new')", table, id),
			fmt.Sprintf("update %s set id = %d where id = %d", table, id, 1+r.IntN(20)),
			fmt.Sprintf("begin tran insert %s select id + 100, label from spare waitfor delay '00:00:00.02' rollback tran", table),
		}[r.IntN(100)/33]
	})
	run := l.start("run p.yaml").says("following table=dbo.t").says("following table=dbo.audited")
	l.ase("waitfor delay '00:00:02'")
	stop()
	l.converges("t", "audited")
	run.interrupt()

	// Nor do rows that are not committed yet.
	l.open("insert t select id + 100, label from spare update t set label = 'held'")
	if out := run.output() + l.start(catchUp).exits(0).output(); strings.Contains(out, "repairing") {
		t.Error(out)
	}
}

func TestTruncate_OfAStreamReloadsIt(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t", target: "jsonl:-"})
	l.ok(catchUp)
	l.unlogged("truncate table t insert t values (7, 'x')")
	l.expect(l.events(l.ok(catchUp)), "truncate null null", "read null {id:7,label:x}")
}

func TestTruncate_SparesRowsThatAreNotOurs(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.pgRows("create table t (id int primary key, label text); insert into t values (50, 'theirs')")
	l.write(file{tables: "t", targetKeys: "existing: merge,"})
	l.ok(catchUp)
	l.ase("truncate table t")
	l.ok(catchUp, "its 4 rows that the source lacks were left")
	l.expect(l.pgRows("select count(*) from t"), "4")
	l.ok("status p.yaml", "seems to have been truncated")
}

func TestRepair_SurvivesAKill(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 300)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.unlogged("delete t where id between 100 and 150")
	direct := l.addr
	proxy, held, release := l.holdAt("in (100, 101")
	defer close(release)
	l.addr = proxy
	l.write(file{tables: "t"})
	run := l.start(catchUp)
	<-held
	run.kill()
	l.addr = direct
	l.write(file{tables: "t"})
	l.expect([]string{l.status("dbo.t").State}, "repairing")
	l.ok(catchUp, "taking up a comparison")
	l.equal("t")
}

func TestRowsThatNoRepairMends_StartOnlyOne(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.pgRows(`create table t (id int primary key, label text);
		create function shout() returns trigger language plpgsql as 'begin new.label = upper(new.label); return new; end';
		create trigger shout before insert or update on t for each row execute function shout()`)
	l.write(file{tables: "t"})
	l.ok(catchUp, "even after a repair")
	if out := l.start(catchUp).exits(0).output(); strings.Contains(out, "repairing") {
		t.Error(out)
	}
	l.differs("verify p.yaml --repair", "3 different")
}

func TestTampering_IsAGapWhileRunning(t *testing.T) {
	for name, damage := range map[string]func(*lab){
		"change table dropped": func(l *lab) { l.ase("drop table " + l.object("t", "chg")) },
		"trigger replaced": func(l *lab) {
			l.ase("create or replace trigger " + l.object("t", "ins") + " on t for insert as return")
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("t", 3)
			l.write(file{tables: "t"})
			run := l.start("run p.yaml").says("following")
			damage(l)
			run.says("gap in the captured changes")
		})
	}
}

func TestTruncate_DuringTheCopy(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 100)
	l.items("spare", 100)
	proxy, held, release := l.holdAt("[id] > 50 and")
	l.addr = proxy
	l.write(file{tables: "t", more: "copy: {chunk_rows: 10, readers: 1}"})
	run := l.start(catchUp)
	<-held
	l.unlogged("truncate table t " + refill("'new'", "1 = 1"))
	close(release)
	run.exits(0)
	l.equal("t")
}

func TestRefill_AgainDuringItsRepair(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 300)
	l.items("spare", 300)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.unlogged("truncate table t " + refill("case when id = 150 then label else 'second' end", "1 = 1"))
	// The repair's write waits here, having read its rows.
	l.pgRows("begin; select from t where id = 200 for update")
	run := l.start(catchUp).says("repairing")
	l.untilRows(func() []string {
		return l.pgRows("select count(*) from pg_locks where not granted and pg_backend_pid() = any (pg_blocking_pids(pid))")
	}, "1")
	l.unlogged("truncate table t " + refill("'third'", "1 = 1"))
	l.pgRows("commit")
	run.exits(0)
	l.equal("t")
}
