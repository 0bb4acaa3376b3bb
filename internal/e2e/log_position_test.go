package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestLog_OpenTransactionSurvivesARestart(t *testing.T) {
	for name, resendsOpen := range map[string]bool{"after the answer": false, "from the oldest begin": true} {
		t.Run(name, func(t *testing.T) {
			l := newLogLab(t, asesim.Options{AgentResendsOpen: resendsOpen})
			l.items("t", 300)
			l.write(file{tables: "t", target: "jsonl:out.jsonl"})
			run := l.follow("t")
			early := l.open("insert t values (-1, 'early')")
			l.ase("update t set label = 'a' where id > 0")
			late := l.open("insert t values (-2, 'late')")
			early("commit")
			l.ase("update t set label = 'b' where id > 0")
			lines := func() string {
				data, _ := os.ReadFile(filepath.Join(l.dir, "out.jsonl"))
				return string(data)
			}
			l.untilRows(func() []string { return []string{fmt.Sprint(strings.Count(lines(), "\n"))} }, "901")
			// Lines come before their position is stored, and would be written again.
			l.ase("update t set label = 'c' where id = 1")
			l.untilRows(func() []string { return []string{fmt.Sprint(strings.Count(lines(), "\n"))} }, "902")
			run.interrupt()
			late("insert t values (-3, 'late') commit")
			l.ok(catchUp)
			rest := slices.DeleteFunc(l.events(lines())[902:], func(e string) bool { return strings.HasSuffix(e, "{id:1,label:c}") })
			l.expect(rest, "insert null {id:-2,label:late}", "insert null {id:-3,label:late}")
		})
	}
}

// Only other tables are written, by far more than the log holds.
func TestLog_PointMovesWhileOurTablesAreIdle(t *testing.T) {
	for _, ack := range []string{"spool", "target"} {
		t.Run(ack, func(t *testing.T) {
			l := newLogLab(t, asesim.Options{LogPages: 200})
			l.items("t", 1)
			l.items("other", 100)
			l.write(file{tables: "t", source: "ack: " + ack + ","})
			l.follow("t")
			l.churn("other", map[string]int{"spool": 200, "target": 10}[ack])
			l.untilLogIsFree()
		})
	}
}

func TestLog_StatusWarnsOfHeldLog(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 500)
	l.write(file{tables: "t", source: "log_warning: 200KB,"})
	l.ok(catchUp)
	if s := l.logStatus(); len(s.Warnings) > 0 {
		t.Fatal(s)
	}
	l.churn("t", 20)
	if s := l.logStatus(); s.Held < 200<<10 || len(s.Warnings) != 1 {
		t.Fatal(s)
	}
	l.ok("status p.yaml", "Log held on the source: ", "its writers stop when the log is full")
	l.ok("check p.yaml", "its writers stop when the log is full")
}

func TestLog_TargetOutageDoesNotFillTheLog(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 500)
	l.write(file{tables: "t"})
	l.follow("t")
	l.pgRows("begin; lock table t")
	l.churn("t", 10)
	l.untilLogIsFree()
	l.pgRows("commit")
	l.converges("t")
}

func TestLog_Gaps(t *testing.T) {
	const stop = "exec sp_stop_rep_agent demo, 'nowait'\ngo\n"
	for name, c := range map[string]struct{ sql, cause string }{
		"released":           {stop + "dbcc settrunc('ltm', 'ignore')", "truncation point in the source log was released"},
		"released and reset": {stop + "dbcc settrunc('ltm', 'ignore')\ngo\ndelete t where id > 5\ngo\ndbcc settrunc('ltm', 'valid')", "no longer reaches back"},
		"disabled":           {stop + "exec sp_config_rep_agent demo, 'disable'", "Replication Agent was disabled"},
		"new generation":     {stop + "dbcc settrunc('ltm', 'gen_id', 1)", "new generation, 1"},
		"unmarked":           {"exec sp_setreptable t, 'false'", "unmarked for replication"},
		"restored":           {"update syphon_repagent set beat = 0", "gone back to an earlier state"},
		"state dropped":      {"delete syphon_repagent_tables", "unmarked for replication"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLogLab(t, asesim.Options{})
			l.items("t", 500)
			l.write(file{tables: "t"})
			l.ok(catchUp)
			l.ase(c.sql)
			l.ase("delete t where id = 1")
			l.fails(catchUp, "gap in the captured changes", c.cause, "syphon reload p.yaml dbo.t")
			l.fails(catchUp, "gap in the captured changes")
			l.ok("reload p.yaml t")
			l.ok(catchUp)
			l.ase("delete t where id = 2")
			l.ok(catchUp)
			l.equal("t")
		})
	}
}

func TestLog_ReleaseIsNoticedWhileRunning(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 5)
	l.write(file{tables: "t"})
	run := l.follow("t")
	l.ase("exec sp_stop_rep_agent demo, 'nowait'\ngo\ndbcc settrunc('ltm', 'ignore')\ngo\ndelete t where id = 1")
	run.says("gap in the captured changes: the truncation point")
	l.expect(l.aseRows("select name from master..syslogshold"))
	l.ok("reload p.yaml t")
	l.converges("t")
}

// The source has let go of changes that only the spool had.
func TestLog_LostSpool(t *testing.T) {
	for name, c := range map[string]struct {
		harm  func(segment string, data []byte) error
		cause string
	}{
		"removed": {func(segment string, _ []byte) error { return os.RemoveAll(filepath.Dir(segment)) }, "the spool is new"},
		"damaged": {func(segment string, data []byte) error {
			data[len(data)/2] ^= 1
			return os.WriteFile(segment, data, 0o600)
		}, "lost from the spool"},
		"torn": {func(segment string, data []byte) error {
			return os.WriteFile(segment, append(data, data[100:200]...), 0o600)
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLogLab(t, asesim.Options{})
			l.items("t", 500)
			l.write(file{tables: "t"})
			run := l.follow("t")
			l.ok("pause p.yaml")
			l.churn("t", 3)
			l.untilLogIsFree()
			run.interrupt()
			l.must(c.harm(l.largestIn(l.spoolDir())))
			if l.ok("resume p.yaml"); c.cause != "" {
				l.fails(catchUp, "gap in the captured changes", c.cause)
				l.ok("reload p.yaml t")
			}
			l.ok(catchUp)
			l.equal("t")
		})
	}
}

func (l *lab) largestIn(dir string) (path string, data []byte) {
	l.t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	l.must(err)
	for _, candidate := range paths {
		if content, err := os.ReadFile(candidate); err == nil && len(content) > len(data) {
			path, data = candidate, content
		}
	}
	return path, data
}

func TestLog_StandbyNeedsNoSpool(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 500)
	l.write(file{tables: "t", source: "ack: target,"})
	run := l.follow("t")
	l.ok("pause p.yaml")
	l.churn("t", 3)
	l.untilRows(func() []string { return []string{fmt.Sprint(*l.status("dbo.t").Backlog)} }, "1500")
	run.kill()
	l.ok("resume p.yaml")
	// The first host's spool is stale when it comes back.
	for _, host := range []string{" --state standby", ""} {
		run = l.start("run p.yaml" + host)
		l.churn("t", 3)
		l.converges("t")
		l.untilLogIsFree()
		run.interrupt()
	}
}

func TestLog_SpoolLimit(t *testing.T) {
	for _, policy := range []string{"hold", "release"} {
		t.Run(policy, func(t *testing.T) {
			l := newLogLab(t, asesim.Options{})
			l.items("t", 500)
			l.items("u", 500)
			l.items("idle", 1)
			l.write(file{tables: "t, u, idle", source: "spool: {limit: 1MB}, on_full: " + policy + ","})
			run := l.follow("t", "u", "idle")
			// Many times the limit passes through while every table runs.
			l.churn("u", 100)
			l.converges("u")
			l.ok("pause p.yaml t")
			l.churn("t", 60)
			l.churn("u", 1)
			if policy == "release" {
				run.says("run `syphon reload p.yaml dbo.t`")
				l.converges("u")
				l.untilLogIsFree()
				l.untilState("dbo.t", "stopped")
				l.ok("reload p.yaml t")
			} else {
				run.says("table dbo.t is furthest behind")
				if s := l.logStatus(); s.Spool > 1100<<10 || !slices.ContainsFunc(s.Warnings, func(w string) bool { return strings.Contains(w, "held back") }) {
					t.Fatal(s)
				}
				l.ok("resume p.yaml t")
			}
			l.converges("t", "u")
			l.expect([]string{l.status("dbo.idle").State, l.status("dbo.u").State}, "following", "following")
		})
	}
}

func TestLog_TransactionOverTheLimitLosesNothing(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 30000)
	l.write(file{tables: "t", source: "spool: {limit: 1MB}, on_full: release,"})
	run := l.follow("t")
	l.churn("t", 1)
	run.says("raise source.spool.limit").interrupt()
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.equal("t")
}

func TestLog_MergeReloadOnAStandby(t *testing.T) {
	for _, host := range []string{"", " --state standby"} {
		t.Run(strings.TrimSpace(host), func(t *testing.T) {
			l := newLogLab(t, asesim.Options{})
			l.items("t", 5)
			l.write(file{tables: "t", source: "ack: target,", targetKeys: "existing: merge,"})
			l.ok(catchUp)
			l.ase("delete t where id = 1")
			l.ok("reload p.yaml t")
			l.ok(catchUp + host)
			l.equal("t")
		})
	}
}

func TestLog_TransactionOlderThanTheSetup(t *testing.T) {
	for _, resends := range []bool{false, true} {
		t.Run(fmt.Sprint(resends), func(t *testing.T) {
			l := newLogLab(t, asesim.Options{AgentResendsOpen: resends})
			l.items("t", 5)
			l.items("other", 500)
			l.items("more", 500)
			old := l.open("update other set label = 'old'")
			l.churn("more", 2)
			l.write(file{tables: "t"})
			l.ok(catchUp)
			old("update other set label = 'older'")
			l.ase("delete t where id = 2")
			l.ok(catchUp)
			old("commit")
			l.ase("delete t where id = 1")
			l.ok(catchUp)
			l.equal("t")
		})
	}
}

func TestLog_AckSwitchedToTarget(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 500)
	l.items("u", 500)
	l.write(file{tables: "t, u"})
	run := l.follow("t", "u")
	l.ok("pause p.yaml t")
	l.churn("u", 5)
	l.untilLogIsFree()
	run.interrupt()
	l.write(file{tables: "t, u", source: "ack: target,"})
	l.start("run p.yaml")
	l.churn("u", 20)
	l.converges("u")
}
