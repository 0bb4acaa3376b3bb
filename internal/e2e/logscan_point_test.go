package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

const (
	releasePoint = "dbcc settrunc('ltm', 'ignore')"
	setPoint     = "dbcc settrunc('ltm', 'valid')"
	pointOfOther = "another product or pipeline holds"
)

func (l *scanLab) point() []string { return l.aseRows("dbcc gettrunc") }

func TestLogScan_PointAfterOnFull(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.prove(proof.Proof{Schemes: lockSchemes})
	l.items("t", 50)
	l.scan(file{tables: "t", source: "max_backlog: 150, on_full: release,"}, "accept_growth: true", "advance: 100ms")
	run := l.follow("t")
	l.churn("t", 4)
	run.says("dump the log, and run the pipeline again")
	l.ase("delete t where id = 1")
	l.converges("t")
	run.interrupt()

	l.ase(setPoint)
	others := l.point()
	l.fails("check p.yaml", "1 unmet requirement")
	l.fails(catchUp, pointOfOther)
	l.fails("teardown p.yaml", "--force")
	l.expect(l.point(), others...)
	l.ase(releasePoint)

	// The backlog counts from the new point.
	run = l.follow("t")
	for id := range 3 {
		l.ase(fmt.Sprintf("delete t where id = %d waitfor delay '00:00:00.2'", id+2))
		l.converges("t")
	}
	if run.interrupt(); !l.pointIsSet() {
		t.Error(run.output())
	}
}

// A full disk, which is a likely cause of the backlog, also keeps the claim from being written.
func TestLogScan_PointIsReleasedThoughItsClaimCannotBeWritten(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.items("t", 50)
	l.scan(file{tables: "t", source: "max_backlog: 150, on_full: release,"}, "advance: 100ms")
	run := l.follow("t")
	l.until(func() string {
		if err := os.Mkdir(filepath.Join(l.spoolDir(), "logscan-claim.new"), 0o700); err != nil {
			return err.Error()
		}
		return ""
	})
	l.churn("t", 4)
	if run.says("released, as on_full says"); l.pointIsSet() {
		t.Error("the point is still set")
	}
}

func TestLogScan_PointTakenDuringARun(t *testing.T) {
	for name, c := range map[string]struct{ sql, warning, refusal string }{
		"set again": {releasePoint + " " + setPoint, "secondary truncation point", pointOfOther},
		"agent": {
			"exec sp_configure 'enable rep agent threads', 1\ngo\nexec sp_config_rep_agent demo, 'enable', 'RS', 'u', 'p'",
			"a Replication Agent has been enabled", "has a Replication Agent",
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newScanLab(t, true, asesim.Options{})
			l.items("t", 50)
			l.scan(file{tables: "t"}, "advance: 100ms", "dump_log: true")
			run := l.follow("t")
			l.ase(c.sql)
			others := l.point()
			l.churn("t", 3)
			run.says(c.warning)
			run.says("a dump of the log before it has been read")
			l.converges("t")
			run.interrupt()
			l.fails(catchUp, c.refusal)
			l.ok("teardown p.yaml --force")
			l.expect(l.point(), others...)
		})
	}
}

func TestLogScan_PointSetAgainBetweenRunsNeedsAdopting(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.items("t", 50)
	l.scan(file{tables: "t"})
	l.ok(catchUp)
	// After a dump, the new point is on the very page of the old.
	l.dump()
	l.ase(releasePoint + " " + setPoint)
	l.fails(catchUp, pointOfOther, "setup --adopt")
	l.ok("setup --adopt p.yaml", "nothing showed whose")
	l.ok(catchUp + l.standby())
	l.ok("teardown p.yaml")
	if l.pointIsSet() {
		t.Error("the point is still set")
	}
}

func TestLogScan_PointMovedWhileATargetWasDown(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.items("t", 50)
	l.items("other", 200)
	a, b := l.branch("a"), l.branch("b")
	l.writeFor(l.scanning(file{tables: "t"}, "advance: 100ms"), a, b)
	l.ok(catchUp)
	a.setDown(true)
	run := l.start("run p.yaml")
	l.churn("other", 3)
	l.ase("delete t where id = 1")
	b.converges("t")
	l.untilDumpFrees()
	run.kill()
	a.setDown(false)
	// Only b knows where the point is now.
	l.must(os.RemoveAll(filepath.Join(l.spoolDir(), "logscan-claim")))
	l.ok(catchUp)
	a.equal("t")
}

func TestLogScan_PointOfALostTarget(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.items("t", 3)
	l.scan(file{tables: "t", target: "sqlite:lost.db"})
	l.ok(catchUp)
	files, err := filepath.Glob(filepath.Join(l.dir, "lost.db*"))
	l.must(err)
	for _, path := range files {
		l.must(os.Remove(path))
	}
	l.fails(catchUp, "lost its state", "teardown --force")
	l.fails("teardown p.yaml", "teardown --force")
	l.ok("teardown p.yaml --force")
	if l.pointIsSet() {
		t.Error("the point is still set")
	}
}

func TestLogScan_BacklogOfAPointThatHasNeverMoved(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.items("t", 50)
	a, b := l.branch("a"), l.branch("b")
	l.writeFor(l.scanning(file{tables: "t", source: "ack: target, max_backlog: 150, on_full: release,"}, "advance: 100ms"), a, b)
	b.setDown(true)
	run := l.start("run p.yaml")
	run.says("msg=following")
	l.churn("t", 4)
	run.says("released, as on_full says")
}

func TestLogScan_BacklogThatCannotBeRead(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{Deviation: asesim.LogIgnoresPlace})
	l.items("t", 200)
	l.churn("t", 5)
	l.scan(file{tables: "t", source: "max_backlog: 100, on_full: release,"}, "advance: 100ms")
	run := l.start("run p.yaml")
	if run.says("released, as on_full says"); strings.Contains(run.output(), "msg=following") {
		t.Error("the log has been read:", run.output())
	}
}

func TestLogScan_BacklogOfAPointWhoseMovesFail(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{Deviation: asesim.PageIDIgnored})
	l.items("t", 50)
	l.scan(file{tables: "t", source: "max_backlog: 150, on_full: release,"}, "advance: 100ms")
	run := l.follow("t")
	l.churn("t", 4)
	run.says("was asked for")
	if run.says("released, as on_full says"); l.pointIsSet() {
		t.Error("the point is still set")
	}
}
