package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

func TestLogScan_PointMovesButNotPastAnOpenTransaction(t *testing.T) {
	eachVariant(t, asesim.Options{}, func(l *scanLab, _ bool) {
		l.table("t", "datarows", 20)
		l.items("other", 200)
		l.scan(file{tables: "t"}, "advance: 100ms")
		run := l.follow("t")
		l.churn("other", 3)
		l.untilDumpFrees()
		open := l.open("insert t values (100, 0, 'open') update t set n = 1 where id = 1")
		l.churn("other", 3)
		l.ase("insert t values (101, 0, 'later')")
		l.untilRows(func() []string { return l.pgRows("select id from t where id > 99") }, "101")
		run.kill()
		open("commit")
		l.dump()
		if l.logStatus().Held == 0 {
			l.t.Error("status shows no log held")
		}
		l.ok(catchUp)
		l.equal("t")
		// Even a run that ends before the timer has moved it.
		l.untilDumpFrees()
	})
}

func TestLogScan_TransactionOlderThanTheCapture(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.table("t", "datarows", 3)
	l.table("u", "datarows", 3)
	early, late := l.open("update t set n = 1 where id = 1"), l.open("update u set n = 1 where id = 1")
	l.scan(file{tables: "t"})
	run := l.start("run p.yaml")
	run.says("waiting for a transaction")
	early("insert t values (4, 0, null) commit")
	run.says("msg=following table=dbo.t")
	late("update t set n = 2 where id = 2 insert t values (5, 0, null) commit")
	l.converges("t")
	l.stopUnrepaired(run)
}

func TestLogScan_TruncatedLogIsAGap(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.items("t", 100)
	l.scan(file{tables: "t"})
	l.ok(catchUp)
	l.ase("dbcc settrunc('ltm', 'ignore')")
	l.churn("t", 2)
	l.dump()
	l.fails(catchUp, "truncated past its position", "syphon reload")
	l.ok("reload p.yaml t")
	l.ok(catchUp)
	l.ase("delete t where id = 1")
	l.ok(catchUp)
	l.equal("t")
}

// A restored source still has the position of a table that was behind, and not the other's.
func TestLogScan_PositionThatTheLogLacksIsAGap(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.items("behind", 1)
	l.items("ahead", 1)
	l.scan(file{tables: "behind, ahead"})
	l.ok(catchUp)
	// These are the ordinals of its place, and of the last record that was read.
	l.pgRows(`update syphon.entries set value = regexp_replace(value, ' \w{16}(\w{16} \w{32})\w{12}', ' 0000a00000000000\1a00000000000') where key like '%/ahead/position'`)
	l.fails(catchUp, "table dbo.ahead", "restored from a backup")
}

func TestLogScan_StandbyNeedsNoSpool(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.table("t", "allpages", 200)
	a, b := l.branch("a"), l.branch("b")
	l.writeFor(l.scanning(file{source: "ack: target,"}, "advance: 100ms"), a, b)
	l.ok(catchUp)
	standby := l.standby()

	run := l.start("run p.yaml")
	l.ok("pause p.yaml --target b")
	l.ase("update t set n = 1 insert t values (1000, 0, null)")
	a.converges("t")
	run.kill()
	l.dump()
	l.ok("resume p.yaml")

	// The new host has read on without the target that is behind.
	b.setDown(true)
	run = l.start("run p.yaml" + standby)
	l.ase("update t set n = 2 where id < 10")
	a.converges("t")
	l.dump()
	b.setDown(false)
	b.converges("t")
	l.stopUnrepaired(run)

	// The first host's spool is stale when it comes back.
	l.ase("update t set n = 3 where id > 190")
	l.dump()
	l.ok(catchUp)
	a.equal("t")
	b.equal("t")
}

func TestLogScan_RunFreesAFullLog(t *testing.T) {
	eachVariant(t, asesim.Options{LogPages: 200}, func(l *scanLab, _ bool) {
		l.items("t", 100)
		l.scan(file{tables: "t"}, "advance: 100ms", "dump_log: true")
		l.ok(catchUp, "truncates the log with no backup")
		done := l.flood("t", 100)
		l.start("run p.yaml")
		l.ends(done)
		l.converges("t")
	})
}

func TestLogScan_ReleaseOnPause(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.items("t", 3)
	l.scan(file{tables: "t"}, "release_on_pause: true")
	untilPoint := func(want bool) {
		l.untilRows(func() []string { return []string{fmt.Sprint(l.pointIsSet())} }, fmt.Sprint(want))
	}
	run := l.follow("t")
	untilPoint(true)
	l.ok("pause p.yaml")
	untilPoint(false)
	l.ase("delete t where id = 1")
	l.ok("resume p.yaml")
	untilPoint(true)
	l.converges("t")
	run.interrupt()
	untilPoint(false)
	// What is set afterwards is no longer this pipeline's.
	l.ase("dbcc settrunc('ltm', 'valid')")
	l.fails(catchUp, "another product or pipeline holds")
}

func TestLogScan_ReleaseOnAStopWhileThePointIsSet(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.items("t", 3)
	gate, held, release := l.holdAt("'valid'")
	l.scan(file{tables: "t", sourceURL: "ase://sa:sybase@" + gate + "/demo"}, "release_on_pause: true")
	run := l.start("run p.yaml")
	l.untilClosed(held)
	// The run hears of the stop and of the point together.
	l.must(run.cmd.Process.Signal(syscall.SIGSTOP))
	close(release)
	l.untilRows(func() []string { return []string{fmt.Sprint(l.pointIsSet())} }, "true")
	l.must(run.cmd.Process.Signal(os.Interrupt))
	l.must(run.cmd.Process.Signal(syscall.SIGCONT))
	if run.exits(0); l.pointIsSet() {
		t.Error("the point is still set")
	}
}

func TestLogScan_PointThatCannotBeMoved(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.prove(proof.Proof{Schemes: lockSchemes})
	l.items("t", 50)
	l.scan(file{tables: "t"})
	l.fails(catchUp, "no way to move", "accept_growth")
	l.scan(file{tables: "t", source: "max_backlog: 150,"}, "accept_growth: true", "advance: 100ms")
	run := l.follow("t")
	point := l.aseRows("dbcc gettrunc")
	l.churn("t", 3)
	run.says("more than the max_backlog of 150 log records")
	run.interrupt()
	l.expect(l.aseRows("dbcc gettrunc"), point...)

	l.scan(file{tables: "t", source: "max_backlog: 150, on_full: release,"}, "accept_growth: true", "advance: 100ms")
	l.start("run p.yaml").says("released, as on_full says")
	if l.pointIsSet() {
		t.Error("the point is still set")
	}
}

func TestLogScan_PointIsOnePipelines(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.items("t", 3)
	l.items("found", 3)
	l.ase("exec sp_setreptable found, 'true'")
	l.scan(file{tables: "t, found"}, "heartbeat: {every: 100ms}")
	run := l.follow("t", "found")
	l.untilRows(func() []string { return l.aseRows("select count(*) from " + l.ourObjects()[0] + " where beat > 1") }, "1")
	run.interrupt()

	l.scan(file{path: "copy.yaml", tables: "t", target: "sqlite:copy.db"})
	l.fails("run copy.yaml --until-caught-up", "for another target")
	l.fails("teardown copy.yaml", "for another target")

	// The target's state is enough to know it by.
	l.must(os.RemoveAll(l.spoolDir()))
	l.ok("teardown p.yaml t")
	if !l.pointIsSet() {
		t.Error("the point was released while a table needs it")
	}
	l.ok("teardown p.yaml")
	l.expect(l.ourObjects())
	l.expect(l.aseRows("select name from sysobjects where type = 'U' and sysstat < 0"), "found")
	if l.pointIsSet() {
		t.Error("the point is still set")
	}
}

func TestLogScan_UnmarkedInstallsNothing(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.items("t", 3)
	l.scan(file{tables: "t"})
	l.ok("check p.yaml", "experimental")
	if l.pointIsSet() {
		t.Error("check has set the point")
	}
	l.ok(catchUp, "experimental")
	l.expect(l.aseRows("select name from sysobjects where type != 'S' and name like 'syphon%' or sysstat < 0"))
	l.ok("teardown p.yaml")
	if left, _ := os.ReadDir(l.stateDir()); l.pointIsSet() || strings.Contains(fmt.Sprint(left), "spool") {
		t.Errorf("teardown has left the point, or a spool in %v", left)
	}
}
