package selftest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/repagent"
)

const (
	enableThreads = "exec sp_configure 'enable rep agent threads', 1\ngo\n"
	otherAgent    = enableThreads + "exec sp_config_rep_agent demo, 'enable', 'RS1', 'rs_user', 'pw'"
	replicator    = "use master\ngo\ngrant role replication_role to maker\ngo\n"
)

func logNames() []string {
	return slices.DeleteFunc(Names(), func(name string) bool { return !usesLog(name) })
}

func TestLog_PassesOnAFaithfulServer(t *testing.T) {
	t.Parallel()
	group := newTogether(t)
	defer group.wait.Wait()
	group.run("no interfaces entry", missingEntry)
	for name, c := range map[string]struct {
		server              asesim.Options
		script, login, keys string
		cases               []string
	}{
		"16.0": {login: sa},
		"15.7, least privilege": {
			server: asesim.Options{
				Version: "15.7", Charset: "iso_1", PageSize: 16384, CaseInsensitive: true,
				KeyUpdatesInPlace: true, OmitLongColumns: true, AgentResendsOpen: true, AgentBigEndian: true,
			},
			script: enableThreads + replicator, login: "maker:maker-secret", cases: logNames(),
			keys: "trim: true, setup: manual, exclude_users: [maker], ack: target, connections: 2,",
		},
	} {
		group.run(name, func(t *testing.T) {
			f := start(t, c.server, c.script)
			spool := filepath.Join(t.TempDir(), "spool")
			o, source := f.options(c.login, f.logKeys+c.keys+" spool: {dir: '"+spool+"'},", c.cases...), f.source()
			o.Progress = func(r Result) {
				if r.Outcome != Passed {
					t.Errorf("%s %s: %s", r.Name, r.Outcome, r.Detail)
				}
				must(t, source.Rows(t.Context(), "select name from sysobjects where type = 'TR'", func(*ase.Query) { t.Errorf("%s made a trigger", r.Name) }))
			}
			if report := f.run(o); report.Passed < len(logCases) || report.LogUntested() {
				t.Errorf("%d passed", report.Passed)
			}
			if _, err := os.Stat(spool); err == nil {
				t.Error("the user's spool was used")
			}
		})
	}
}

func missingEntry(t *testing.T) {
	f := start(t, asesim.Options{}, "")
	o := f.options(sa, strings.Replace(f.logKeys, "LAB", "ABSENT", 1), "log-connects", "log-rollback")
	told := ""
	o.Progress = func(r Result) { told += r.Detail }
	got := f.run(o).Cases
	if !strings.Contains(told, "server ABSENT with `query tcp ether 127.0.0.1") {
		t.Errorf("the user is told: %s", told)
	}
	if got[0].Outcome != Failed || !strings.HasSuffix(got[0].Detail, "interfaces file has the entry for Syphon") || got[1].Outcome != Skipped {
		t.Errorf("the report has %+v", got)
	}
}

func TestLog_GoesOnAfterAFailure(t *testing.T) {
	f := start(t, asesim.Options{Deviation: asesim.LTLShortNames}, "")
	if report := f.run(f.options(sa, f.logKeys, "log-long-names", "log-rollback")); report.Failed != 1 || report.Passed != 1 {
		t.Errorf("the report has %+v", report.Cases)
	}
}

func TestLog_TouchesNothingThatIsInUse(t *testing.T) {
	for name, c := range map[string]struct {
		deviation           asesim.Deviation
		script, login, says string
	}{
		"agent":          {script: otherAgent, says: "has a Replication Agent"},
		"agent only":     {script: otherAgent + "\ngo\ndbcc settrunc('ltm', 'ignore')", says: "has a Replication Agent"},
		"point":          {script: "dbcc settrunc('ltm', 'valid')", says: "secondary truncation point"},
		"unlisted point": {deviation: asesim.PointUnlisted, script: "dbcc settrunc('ltm', 'valid')", says: "secondary truncation point"},
		"pipeline":       {script: "create table syphon_repagent (id int)", says: "a Syphon pipeline"},
		"marks":          {script: "exec sp_setreptable orders, 'true'", says: "marked for replication"},
		"no role":        {login: "maker:maker-secret", says: "lacks replication_role"},
		"no threads":     {script: replicator, login: "maker:maker-secret", says: "enable rep agent threads"},
		"port":           {says: "listen is in use"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, asesim.Options{Deviation: c.deviation}, c.script)
			o := f.options(cmp.Or(c.login, sa), f.logKeys, append(logNames(), "floats")...)
			if name == "port" {
				listener, err := net.Listen("tcp", o.Source.RepAgent.Listen)
				must(t, err)
				defer func() { _ = listener.Close() }()
			}
			before := f.replication()
			o.Progress = func(r Result) {
				if now := f.replication(); now != before {
					t.Errorf("after %s: %s, was %s", r.Name, now, before)
				}
			}
			report := f.run(o)
			if report.Passed != 1 || !report.LogUntested() || !strings.Contains(report.Cases[1].Detail, c.says) {
				t.Errorf("the report has %+v", report.Cases[:3])
			}
		})
	}
}

func TestLog_CleansUpWhenInterrupted(t *testing.T) {
	for name, sign := range map[string]string{
		"in setup":           "select 1 from sysobjects where name = 'syphon_repagent'",
		"in the midst of it": "select 1 from sysobjects where name like '%items' and sysstat < 0",
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, asesim.Options{Deviation: asesim.PointStays}, "")
			before, watcher := f.state(), f.source()
			ctx, interrupt := context.WithCancel(t.Context())
			go func() {
				for ctx.Err() == nil {
					_ = watcher.Rows(ctx, sign, func(*ase.Query) { interrupt() })
				}
			}()
			_, err := Run(ctx, f.options(sa, f.logKeys, "log-point-moves"))
			if interrupt(); !errors.Is(err, context.Canceled) || f.state() != before {
				t.Errorf("got %v, and the database has %s", err, f.state())
			}
		})
	}
}

func TestLog_IsReleasedForAKilledSelftestButNotARunningOne(t *testing.T) {
	f := start(t, asesim.Options{}, "")
	before := f.state()
	r := &run{Options: f.options(sa, f.logKeys), source: f.source()}
	var err error
	r.scratch, err = openScratch(t.Context(), r.source)
	must(t, err)
	l := r.newLab(t.Context(), 1)
	l.logged = true
	l.replicate(l.items(1))
	must(t, l.err)
	if got := f.run(f.options(sa, f.logKeys, "log-connects")).Cases[0]; !strings.Contains(got.Detail, "another selftest has") {
		t.Errorf("beside a running one: %+v", got)
	}

	r.shared.stop()
	r.scratch.abandon()
	for l.number("select count(*) from master..sysprocesses where spid = hextoint('%s')", r.scratch.id[:8]) > 0 {
		time.Sleep(time.Millisecond)
	}
	// The next one need not be for the log.
	_, err = Run(t.Context(), f.options(sa, "", "next-identity"))
	if must(t, err); f.state() != before {
		t.Errorf("the database has %s", f.state())
	}
}

func TestLog_AnOldClaimLeavesAnotherAgentAlone(t *testing.T) {
	const killed = "00007fff0000000100000000"
	f := start(t, asesim.Options{}, fmt.Sprintf("create table %s (id int) create table %s (id int)\ngo\n%s",
		claimTable(killed, claimLabel), claimTable(killed, threadsLabel), otherAgent))
	before := f.replication()
	_, err := Run(t.Context(), f.options(sa, f.logKeys, "log-connects"))
	if must(t, err); f.state() != "orders; "+before {
		t.Errorf("the database has %s", f.state())
	}
}

func TestLoadSource_NamesThePipelinesInterfacesEntry(t *testing.T) {
	const source = "source: {url: 'ase://app@db1/shop', capture: repagent}\n"
	want := repagent.ServerName(&config.Pipeline{Name: "orders"})
	for text, want := range map[string]string{
		"name: orders\n" + source + "target: {url: 'jsonl:-'}\ntables: [a]\n": want,
		source + "name: orders\n":                                      want,
		strings.Replace(source, "}", ", repagent: {server: MINE}}", 1): "MINE",
		source: "name is missing",
	} {
		path := filepath.Join(t.TempDir(), "p.yaml")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if got, err := LoadSource(path); !strings.Contains(fmt.Sprint(err), want) && (err != nil || got.RepAgent.Server != want) {
			t.Errorf("%q: got %+v, %v; want %s", text, got, err, want)
		}
	}
}

func TestRedactor_DropsWhatAFaultQuotesOfTheLog(t *testing.T) {
	err := &stepError{"running", quoting(errors.New(`procedure "pay\"roll" is replicated; unknown marker 'Q'`))}
	if got := newRedactor("0123", nil, nil).forReport(err); got != "running: procedure [private] is replicated; unknown marker 'Q'" {
		t.Errorf("got %s", got)
	}
}
