package e2e

import (
	"testing"
	"time"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestLog_StartNowKeepsChangesSinceSetup(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 2)
	l.write(file{tables: "t", more: "start: now"})
	l.ok("setup p.yaml")
	l.ase("insert t values (3, 'since')")
	l.ok(catchUp)
	l.expect(l.pgRows("select id from t"), "3")
}

func TestLog_StartNowKeepsALargeBacklog(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 2)
	l.items("u", 500)
	l.write(file{tables: "t, u", more: "start: now", source: "spool: {limit: 1MB},"})
	l.ok("setup p.yaml")
	l.ase("insert t values (3, 'since')")
	l.churn("u", 40)
	l.ok(catchUp)
	l.expect(l.pgRows("select id from t"), "3")
}

func TestLog_StartNowOfAnAddedTable(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 2)
	l.items("u", 2)
	l.write(file{tables: "u", more: "start: now"})
	l.ok(catchUp)
	l.write(file{tables: "t, u", more: "start: now"})
	l.ok("setup p.yaml")
	l.ase("insert t values (3, 'since')")
	l.ok(catchUp)
	l.expect(l.pgRows("select id from t"), "3")
}

func TestLog_TableThatWaitsToBeMarkedHoldsNothing(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 1)
	l.items("b", 500)
	l.write(file{tables: "b", source: "spool: {limit: 1MB},"})
	l.ok(catchUp)
	l.open("update t set label = 'held'")
	l.write(file{tables: "{name: t, start: now}, b", source: "spool: {limit: 1MB},"})
	l.follow("b")
	l.churn("b", 60)
	l.converges("b")
}

func TestLog_StartNowPausedFirst(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 0)
	l.items("b", 500)
	l.write(file{tables: "{name: t, start: now}, b", source: "spool: {limit: 4MB},"})
	l.ok("setup p.yaml")
	l.ok("pause p.yaml t")
	l.ase("insert t values (1, 'x')")
	l.follow("b")
	l.churn("b", 30)
	l.converges("b")
	time.Sleep(2 * time.Second) // for the spool to be trimmed
	l.ok("resume p.yaml t")
	l.converges("t")
}

func TestLog_StartNowStoppedFirst(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 0)
	l.items("b", 500)
	l.pgRows("create type t as enum ('x')")
	l.write(file{tables: "{name: t, start: now}, b", source: "spool: {limit: 4MB},"})
	l.ok("setup p.yaml")
	l.ase("insert t values (1, 'x')")
	run := l.start("run p.yaml")
	run.says("msg=following table=dbo.b")
	l.churn("b", 30)
	l.converges("b")
	time.Sleep(2 * time.Second) // for the spool to be trimmed
	l.pgRows("drop type t")
	l.ok("resume p.yaml t")
	l.converges("t")
}
