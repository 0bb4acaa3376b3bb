package selftest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/broker/brokertest"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
)

// scanFixture is a server with devices, a broker of those, and a state folder.
type scanFixture struct {
	*fixture
	dir, keys string
}

func startScan(t *testing.T, options asesim.Options, script string) *scanFixture {
	t.Helper()
	options.Devices = t.TempDir()
	f := &scanFixture{fixture: start(t, options, script), dir: t.TempDir()}
	b := brokertest.Start(t, f.dir, options.Devices)
	f.keys = fmt.Sprintf("capture: logscan, logscan: {dump_log: true, heartbeat: {every: 1s}, broker: {address: '%s', fingerprint: '%s'}},", b.Address, b.Fingerprint)
	return f
}

func (f *scanFixture) scanning(login string, cases ...string) Options {
	o := f.options(login, f.keys, cases...)
	o.Proofs, o.Brokers = proof.Folder(f.dir), broker.Pinned(f.dir)
	return o
}

// runPipeline is `syphon run --until-caught-up` of the user's table.
func (f *scanFixture) runPipeline() (string, error) {
	cfg, err := config.Parse(fmt.Appendf(nil, "{name: t, source: {%s url: 'ase://%s@%s/demo'}, target: {url: 'jsonl:-'}, tables: [orders]}", f.keys, sa, f.addr), "")
	must(f.t, err)
	var out bytes.Buffer
	p, closePipeline, err := connect.Open(f.t.Context(), cfg, connect.Options{StateDir: f.dir, Stdout: &out, Log: slog.New(slog.DiscardHandler)})
	must(f.t, err)
	defer closePipeline()
	err = p.Run(f.t.Context(), pipeline.RunOptions{UntilCaughtUp: true})
	return out.String(), err
}

func (f *scanFixture) oldestLogPage() (page int64) {
	must(f.t, f.source().Rows(f.t.Context(), "select loginfo(db_id(), 'first_page')", func(q *ase.Query) { page = q.Int(0) }))
	return page
}

// Each lock scheme has a server, since the cases mostly wait.
func TestScan_PassesOnAFaithfulServerAndLetsARunStart(t *testing.T) {
	t.Parallel()
	group := newTogether(t)
	defer group.wait.Wait()
	const common, dataOnly = "BEGINXACT INOOP DNOOP ALLOC SAVEXACT DEALLOC CLR ENDXACT TEXTINSERT TRUNCTAB ",
		"BT_INSERT BT_DELETE DOL_INSERT DOL_DELETE DOL_INSIND DOL_UPDATE DOL_ROW_FORWARD"
	for scheme, c := range map[string]struct {
		server  asesim.Options
		records string
	}{
		proof.AllPages:  {asesim.Options{}, common + "INSERT DELETE INSIND IINSERT IDELETE MODIFY SPLIT"},
		proof.DataPages: {asesim.Options{Version: "15.7", Charset: "iso_1", PageSize: 16384, BigEndian: true, CaseInsensitive: true}, common + dataOnly},
		proof.DataRows:  {asesim.Options{}, common + dataOnly},
	} {
		group.run(scheme, func(t *testing.T) {
			f := startScan(t, c.server, "create table payroll (note varchar(20))\ngo\nalter table orders lock "+scheme)
			if _, err := f.runPipeline(); !strings.Contains(fmt.Sprint(err), "syphon selftest") {
				t.Fatalf("a run before selftest gave %v", err)
			}
			listing := f.passBesideAWriter(scheme)
			if bytes.Contains(listing.Text, []byte("SECRET")) {
				t.Error("the listing has a row of the user's")
			}
			names := map[string]bool{}
			parser := dbcclog.NewParser(func(r *dbcclog.Record) { names[r.Name] = true })
			parser.Feed(string(listing.Text))
			must(t, cmp.Or(parser.Close(), listing.Fault))
			for name := range strings.FieldsSeq(c.records) {
				if !names[name] {
					t.Errorf("the listing has no %s, so no case has tried it", name)
				}
			}
			if out, err := f.runPipeline(); err != nil || !strings.Contains(out, `"id":1`) {
				t.Errorf("a run after selftest gave %v: %s", err, out)
			}
		})
	}
}

func (f *scanFixture) passBesideAWriter(scheme string) *Listing {
	ctx, stop := context.WithCancel(f.t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	writing.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			_ = f.sim.Run(ctx, "insert payroll values ('SECRETSECRETSECRET')")
		}
	})
	o, oldest := f.scanning(sa), f.oldestLogPage()
	for _, c := range scanCases {
		if c.scheme == "" || c.scheme == scheme {
			o.Cases = append(o.Cases, c.name)
		}
	}
	report := f.run(o)
	if got, want := f.proven(o), fmt.Sprintf("[%[1]s] [%[1]s] true", scheme); got != want || report.Passed != len(o.Cases) || report.Err() != nil {
		f.t.Fatalf("the proof has %s, and the report %+v", got, report.Cases)
	}
	if f.oldestLogPage() != oldest {
		f.t.Error("the log was dumped")
	}
	return report.Listing
}

func TestScan_IsChosenByTheFilesCapture(t *testing.T) {
	f := startScan(t, asesim.Options{}, "")
	report := f.run(f.scanning("clerk:clerk-secret"))
	names := make([]string, len(report.Cases))
	for i, c := range report.Cases {
		names[i] = c.Name
	}
	if !slices.Equal(names[len(names)-len(scanCases):], namesOf(scanTests())) || slices.ContainsFunc(names, usesLog) || report.Verdict != nil || report.Err() == nil {
		t.Errorf("the report has %s, and the verdict %v", names, report.Verdict)
	}
}

// scanDeviations is deviations for log scanning.
var scanDeviations = map[string]map[asesim.Deviation]string{
	"scan-point":       {asesim.PointNotSet: "does not show the point"},
	"scan-listing":     {asesim.LogOmitsRows: "row under xrow", asesim.LogOmitsPage: "pageno"},
	"scan-places":      {asesim.LogIgnoresPlace: "starts at", asesim.LogIgnoresCount: "more than the 1 "},
	"scan-gone":        {asesim.LogSilentWhenGone: "gives no error"},
	"scan-point-moves": {asesim.PageIDRefused: "server error 2560", asesim.PageIDIgnored: "at the page"},

	"allpages-values":    {asesim.RowsNoAdjustTable: "does not fit"},
	"datapages-values":   {asesim.RowsForwardOffsets: "numbers and times"},
	"datarows-values":    {asesim.RowsReversedNumeric: "numbers and times"},
	"allpages-changes":   {asesim.LogMarkedInPlace: "single rows", asesim.LogDeferredOldRows: "deferred update"},
	"datapages-changes":  {asesim.LogRenamesDOL: "single rows", asesim.LogOmitsLongUpdate: "long values"},
	"datarows-changes":   {asesim.LogOmitsTruncate: "truncate"},
	"allpages-undo":      {asesim.LogOmitsCLR: "savepoint"},
	"datapages-undo":     {asesim.LogCommitsRollback: "rollback"},
	"datarows-undo":      {asesim.LogOmitsCLR: "savepoint"},
	"allpages-pages":     {asesim.PageHeaderLonger: "numbers and times"},
	"datapages-pages":    {asesim.CheckpointWritesNothing: "numbers and times"},
	"datarows-pages":     {asesim.RowsOtherStatus: "neighbours"},
	"allpages-unmarked":  {asesim.LogOmitsSplit: "splits"},
	"datapages-unmarked": {asesim.LogOmitsForward: "no DOL_ROW_FORWARD"},
	"datarows-unmarked":  {asesim.LogOmitsIndexKeys: "key in place"},
}

// untried is what only a dump of the log would show.
const untried = asesim.DumpPassesPoint

func TestScan_FailsOnADeviatingServer(t *testing.T) {
	t.Parallel()
	group := newTogether(t)
	defer group.wait.Wait()
	for _, c := range scanCases {
		if len(scanDeviations[c.name]) == 0 {
			t.Errorf("case %s has no deviation, so nothing shows that it can fail", c.name)
		}
		for deviation, words := range scanDeviations[c.name] {
			group.run(c.name+"/"+string(deviation), func(t *testing.T) {
				f := startScan(t, asesim.Options{Deviation: deviation}, "")
				o := f.scanning(sa, c.name)
				o.patience = time.Second
				f.prove(o)
				report := f.run(o)
				if got := report.Cases[0]; got.Outcome != Failed || !strings.Contains(got.Detail, words) {
					t.Errorf("%s: %s; want a failure with %q", got.Outcome, got.Detail, words)
				}
				if got, want := f.proven(o), without(c.claim); got != want {
					t.Errorf("the proof has %s, want %s. %s", got, want, report.Verdict)
				}
			})
		}
	}
}

func (f *scanFixture) build() (build string, pageSize int) {
	must(f.t, f.source().Rows(f.t.Context(), "select @@version, @@maxpagesize", func(q *ase.Query) { build, pageSize = strings.TrimSpace(q.String(0)), int(q.Int(1)) }))
	return build, pageSize
}

// prove saves a proof of everything.
func (f *scanFixture) prove(o Options) {
	p := proof.Proof{Schemes: lockSchemes, Unmarked: lockSchemes, Advance: proof.ByPageID}
	p.Build, p.PageSize = f.build()
	must(f.t, o.Proofs.Save(f.t.Context(), &p))
}

func (f *scanFixture) proven(o Options) string {
	build, pageSize := f.build()
	p, err := o.Proofs.Load(f.t.Context(), build, pageSize)
	if must(f.t, err); p == nil {
		return "nothing"
	}
	return fmt.Sprint(p.Schemes, p.Unmarked, p.Advance != "")
}

// without is what proven gives once a claim has fallen.
func without(c claim) string {
	if c.kind == basics {
		return "nothing"
	}
	left := func(kind claimKind) []string {
		return slices.DeleteFunc(slices.Clone(lockSchemes), func(s string) bool { return c == claim{kind, s} })
	}
	return fmt.Sprint(left(marked), left(unmarked), c.kind != advancing)
}

func TestEvidence_DecidesTheProof(t *testing.T) {
	failed, lost := errors.New("no"), errors.New("read tcp 127.0.0.1:5000: connection reset by peer")
	for name, c := range map[string]struct {
		earlier bool
		ends    evidence
		says    string
	}{
		"a scheme fails":            {ends: evidence{"datarows-undo": failed}, says: "Marked tables: allpages and datapages, with datarows left out. Unmarked tables: every"},
		"a scheme is skipped":       {ends: evidence{"allpages-pages": skip("")}, says: "Unmarked tables: datapages and datarows, with allpages left out"},
		"it was proven before":      {earlier: true, ends: evidence{"allpages-pages": skip(""), "scan-places": lost}, says: "Unmarked tables: every"},
		"the point does not move":   {ends: evidence{"scan-point-moves": failed}, says: "accept_growth"},
		"the basics fail":           {ends: evidence{"scan-places": failed}, says: "No proof is saved"},
		"the basics are unsettled":  {ends: evidence{"scan-places": lost}, says: "No proof is saved"},
		"the basics no longer pass": {earlier: true, ends: evidence{"scan-places": failed}, says: "withdrawn"},
		"every scheme fails": {says: "No proof is saved", ends: evidence{
			"allpages-undo": failed, "datapages-undo": failed, "datarows-undo": failed, "allpages-pages": failed, "datapages-pages": failed, "datarows-pages": failed,
		}},
	} {
		store := proof.Folder(t.TempDir())
		if c.earlier {
			must(t, store.Save(t.Context(), &proof.Proof{Build: "b", PageSize: 2048, Schemes: lockSchemes, Unmarked: lockSchemes}))
		}
		for _, s := range scanCases {
			c.ends[s.name] = cmp.Or(c.ends[s.name], nil)
		}
		verdict, err := c.ends.conclude(t.Context(), store, "b", 2048)
		must(t, err)
		p, err := store.Load(t.Context(), "b", 2048)
		if must(t, err); !strings.Contains(verdict.String(), c.says) || verdict.Proven != (p != nil) {
			t.Errorf("%s: %s The store has %+v", name, verdict, p)
		}
	}
}

func TestScan_TouchesNothingThatIsInUse(t *testing.T) {
	for name, c := range map[string]struct {
		server              asesim.Options
		script, login, says string
	}{
		"agent":          {script: otherAgent, says: "another database"},
		"point":          {script: "dbcc settrunc('ltm', 'valid')", says: "another database"},
		"unlisted point": {server: asesim.Options{Deviation: asesim.PointUnlisted}, script: "dbcc settrunc('ltm', 'valid')", says: "another database"},
		"no role":        {login: "maker:maker-secret", says: "lacks sa_role"},
		"mixed log":      {server: asesim.Options{MixedLog: true}, says: "requirement"},
	} {
		t.Run(name, func(t *testing.T) {
			f := startScan(t, c.server, c.script)
			o := f.scanning(cmp.Or(c.login, sa), "allpages-undo", "datarows-undo")
			f.prove(o)
			before := f.proven(o)
			if report := f.run(o); !report.LogUntested() || !strings.Contains(report.Cases[0].Detail, c.says) || f.proven(o) != before {
				t.Errorf("the report has %+v, and the proof %s", report.Cases, f.proven(o))
			}
		})
	}
}

func TestScan_SkipsUnmarkedTablesWithoutABroker(t *testing.T) {
	f := startScan(t, asesim.Options{}, "")
	f.keys = fmt.Sprintf("capture: logscan, logscan: {broker: {address: '127.0.0.1:%d'}},", agentPort())
	if got := f.run(f.scanning(sa, "datarows-undo", "datarows-pages")).Cases; got[0].Outcome != Passed || got[1].Outcome != Skipped {
		t.Errorf("the report has %+v", got)
	}
}

func TestScan_CleansUpWhenInterrupted(t *testing.T) {
	for name, c := range map[string]struct{ name, sign string }{
		"as the point is set":     {"scan-point-moves", selectPoint},
		"as the pipeline sets it": {"datarows-changes", selectPoint},
		"in the midst of it":      {"datarows-changes", "select 1 from sysobjects where name like '%amounts'"},
	} {
		t.Run(name, func(t *testing.T) {
			f := startScan(t, asesim.Options{}, "")
			before, watcher := f.state(), f.source()
			ctx, interrupt := context.WithCancel(t.Context())
			go func() {
				for ctx.Err() == nil {
					_ = watcher.Rows(ctx, c.sign, func(*ase.Query) { interrupt() })
				}
			}()
			_, err := Run(ctx, f.scanning(sa, c.name, "datarows-undo"))
			if interrupt(); !errors.Is(err, context.Canceled) || f.state() != before {
				t.Errorf("got %v, and the database has %s", err, f.state())
			}
		})
	}
}

func TestScan_ReleasesAKilledSelftestsPointAndNoOther(t *testing.T) {
	for name, c := range map[string]struct{ since, want string }{
		"its own":        {want: "point 0"},
		"somebody's now": {releasePoint + " waitfor delay '00:00:00:020' dbcc settrunc('ltm', 'valid')", "point 1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := startScan(t, asesim.Options{}, "")
			r := &run{Options: f.scanning(sa), source: f.source(), sieve: newListingSieve()}
			var err error
			r.scratch, err = openScratch(t.Context(), r.source)
			must(t, err)
			l := r.newLab(t.Context(), 1)
			l.claimScan()
			l.marks = true
			l.replicate(l.items(1))
			must(t, l.err)
			if got := f.run(f.scanning(sa, "scan-point")).Cases[0]; !strings.Contains(got.Detail, "another selftest has") {
				t.Errorf("beside a running one: %+v", got)
			}

			r.shared.stop()
			r.scratch.keeper.Close()
			for l.number("select count(*) from master..sysprocesses where spid = hextoint('%s')", r.scratch.id[:8]) > 0 {
				time.Sleep(time.Millisecond)
			}
			must(t, f.sim.Run(t.Context(), c.since))
			_, err = Run(t.Context(), f.options(sa, "", "next-identity"))
			if must(t, err); f.objects() != "orders" || !strings.HasSuffix(f.state(), c.want) {
				t.Errorf("the database has %s", f.state())
			}
		})
	}
}
