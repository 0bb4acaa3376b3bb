package e2e

import (
	"fmt"
	"testing"
	"time"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// flood rewrites a table in the background, and returns once the log is full.
func (l *lab) flood(table string, times int) (done chan struct{}) {
	conn := l.session("sa", "sybase")
	done = make(chan struct{})
	go func() {
		defer close(done)
		for i := range times {
			if conn.Exec(l.t.Context(), fmt.Sprintf("update %s set label = 'flood %d'", table, i)) != nil {
				return
			}
		}
	}()
	l.untilRows(func() []string {
		return l.aseRows("select distinct 1 from master..sysprocesses where cmd like 'LOG SUSPEND%'")
	}, "1")
	return done
}

func (l *lab) ends(done chan struct{}) {
	l.t.Helper()
	select {
	case <-done:
	case <-time.After(*patience):
		l.t.Fatalf("the application is still suspended: %q", l.aseRows("select spid, cmd, blocked, program_name from master..sysprocesses"))
	}
}

// untilBeatIsSuspended waits until one of Syphon's own writes is stuck in the full log.
func (l *lab) untilBeatIsSuspended() {
	l.t.Helper()
	l.untilRows(func() []string {
		return l.aseRows("select distinct 1 from master..sysprocesses where cmd = 'LOG SUSPEND' and program_name = 'syphon'")
	}, "1")
}

func TestLog_RunFreesAFullLog(t *testing.T) {
	for name, first := range map[string]string{"after a run": catchUp, "after only a setup": "setup p.yaml"} {
		t.Run(name, func(t *testing.T) {
			l := newLogLab(t, asesim.Options{LogPages: 200})
			l.items("t", 100)
			l.write(file{tables: "t"})
			l.ok(first)
			done := l.flood("t", 150)
			l.start("run p.yaml")
			l.ends(done)
			l.converges("t")
		})
	}
}

func TestLog_TeardownFreesAFullLog(t *testing.T) {
	l := newLogLab(t, asesim.Options{LogPages: 200})
	l.items("t", 100)
	l.write(file{tables: "t", source: "ack: target,"})
	l.ok(catchUp)
	l.ok("pause p.yaml")
	done := l.flood("t", 150)
	l.start("run p.yaml")
	l.untilBeatIsSuspended()
	l.ok("teardown p.yaml")
	l.ends(done)
	l.hasNoReplication()
}

func TestLog_ResumeWithFullLog(t *testing.T) {
	for _, how := range []string{"paused", "refused"} {
		t.Run(how, func(t *testing.T) {
			l := newLogLab(t, asesim.Options{LogPages: 200})
			l.items("t", 5)
			l.items("other", 100)
			l.write(file{tables: "t", source: "ack: target,"})
			l.follow("t")
			if how == "paused" {
				l.ok("pause p.yaml")
			} else {
				l.pgRows("alter table t add constraint never check (id < 6)")
			}
			l.ase("insert t values (6, 'x')")
			l.untilState("dbo.t", map[string]string{"paused": "paused", "refused": "stopped"}[how])
			l.flood("other", 120)
			l.pgRows("alter table t drop constraint if exists never")
			l.ok("resume p.yaml")
			l.converges("t")
		})
	}
}

func TestLog_CopyEndsWithFullLog(t *testing.T) {
	l := newLogLab(t, asesim.Options{LogPages: 200})
	l.items("t", 5)
	l.items("other", 100)
	l.pgRows(`create table t (id int primary key, label text);
create function slow() returns trigger language plpgsql as 'begin perform pg_advisory_xact_lock(77); return new; end';
create trigger slow before insert on t for each row execute function slow(); alter table t enable always trigger slow; select pg_advisory_lock(77)`)
	l.write(file{tables: "t", source: "ack: target,"})
	run := l.start("run p.yaml")
	l.untilRows(func() []string {
		return l.pgRows("select count(*) from pg_locks where locktype = 'advisory' and objid = 77 and not granted")
	}, "1")
	l.flood("other", 120)
	l.pgRows("select pg_advisory_unlock(77)")
	run.says("msg=copied")
}

func TestLog_CopySlotAndFullSpool(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("a", 5)
	l.items("b", 500)
	l.pgRows("create table a (id int primary key, label text, constraint never check (id < 3))")
	l.write(file{tables: "a, b", source: "spool: {limit: 1MB},", more: "copy: {tables: 1}"})
	run := l.follow("b")
	l.untilState("dbo.a", "stopped")
	l.churn("b", 60)
	run.says("table dbo.a is furthest behind")
	l.ok("reload p.yaml b")
	run.says("table dbo.b: the spool is at its limit")
	l.pgRows("alter table a drop constraint never")
	l.ok("resume p.yaml a")
	l.converges("a")
}

func TestLog_CatchUpEndsWithFullSpool(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("a", 5)
	l.items("b", 500)
	l.write(file{tables: "a, b", source: "spool: {limit: 1MB},"})
	l.ok(catchUp)
	l.ok("pause p.yaml a")
	l.churn("b", 60)
	l.fails(catchUp, "table dbo.a is furthest behind")
}

func TestLog_DroppedTableHoldsNothing(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t1", 5)
	l.items("t2", 500)
	l.write(file{tables: "'t*'", source: "spool: {limit: 1MB},"})
	run := l.follow("t1", "t2")
	l.ase("drop table t1")
	run.says("msg=stopped")
	run.interrupt()
	l.follow("t2")
	l.churn("t2", 60)
	l.converges("t2")
}

func TestLog_KeylessCopyGetsPastItsOwnHold(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.ase("create table k (id int, label varchar(30) null)\ngo\ninsert k values (1,'a') insert k values (5,'b')")
	l.items("b", 500)
	l.pgRows("create table k (id int, label text, constraint never check (id < 3))")
	l.write(file{tables: "{name: k, lock: true}, b", source: "spool: {limit: 1MB},"})
	run := l.follow("b")
	l.untilState("dbo.k", "stopped")
	l.churn("b", 60)
	run.says("table dbo.k is furthest behind")
	l.pgRows("alter table k drop constraint never")
	l.ok("resume p.yaml k")
	l.converges("k", "b")
}

func TestLog_SetupInFullLog(t *testing.T) {
	for _, paused := range []bool{false, true} {
		t.Run(fmt.Sprint("paused=", paused), func(t *testing.T) {
			l := newLogLab(t, asesim.Options{LogPages: 200})
			l.items("t", 100)
			l.items("u", 1)
			l.items("v", 1)
			l.write(file{tables: "t", source: "ack: target,"})
			l.ok(catchUp)
			if paused {
				l.ok("pause p.yaml t")
			}
			done := l.flood("t", 150)
			l.write(file{tables: "u, t, v", source: "ack: target,"})
			l.start("run p.yaml").says("has connected")
			l.untilBeatIsSuspended()
			l.ok("resume p.yaml t")
			l.ends(done)
		})
	}
}
