package selftest

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	anysim "github.com/syphon-cdc/syphon/internal/sim/sqlanywhere"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere/translog"
	"github.com/syphon-cdc/syphon/internal/source/sqlanywhere"
)

func styled(style translog.Style) anysim.Options {
	return anysim.Options{Log: translog.Options{Style: style}}
}

func TestAnywhere_CasesPassOnAFaithfulServer(t *testing.T) {
	t.Parallel()
	group := newTogether(t)
	defer group.wait.Wait()
	// These are the styles that exclude another.
	const rivals = translog.MonthNames | translog.Concatenation | translog.BinaryUUIDs | translog.NoConnect
	var most translog.Style
	for _, style := range translog.Styles() {
		most |= style &^ rivals
	}
	logged := slices.DeleteFunc(anywhereNames(), func(name string) bool { return !usesDBTran(name) })
	values := namesOf(anywhereValueCases)
	for name, c := range map[string]struct {
		server         anysim.Options
		login, keys    string
		cases, skipped []string
	}{
		"plain": {login: tester},
		"most styles": {
			server: anysim.Options{Log: translog.Options{Style: most, Start: 1 << 40}, Snapshot: true, CaseSensitive: true, BlankPadding: true},
			login:  "dba:sybase", keys: "trim: true, pool: false, connections: 2, exclude_users: [dba],",
		},
		"other styles": {server: anysim.Options{Log: translog.Options{Style: rivals}, Charset: "cp1252"}, login: tester, cases: append(values, "dbtran-syntax", "dbtran-exclude", "target-nchar")},
		"sjis":         {server: anysim.Options{Charset: "sjis"}, login: tester, cases: []string{"sa-charset", "sa-nchar", "sa-long-values", "target-openstring"}},
		"mislabeled":   {server: anysim.Options{Charset: "iso_1"}, login: tester, keys: "charset: cp1256,", cases: []string{"sa-charset"}},
		"copy only":    {login: maker, keys: "capture: none,", cases: []string{"sa-times", "dbtran-keyed", "times"}, skipped: []string{"dbtran-keyed", "times"}},
		"no log":       {login: maker, cases: append(logged, "sa-times", "sa-catalog", "target-merge"), skipped: append(logged, "sa-times")},
		"no privilege": {login: clerk, skipped: anywhereNames()},
	} {
		group.run(name, func(t *testing.T) {
			f := startAnywhere(t, c.server)
			report := f.run(f.options(c.login, c.keys, c.cases...))
			for _, got := range report.Cases {
				want := Passed
				if slices.Contains(c.skipped, got.Name) {
					want = Skipped
				}
				if got.Outcome != want || (got.Detail == "") != (want == Passed) {
					t.Errorf("%s %s, want %s: %s", got.Name, got.Outcome, want, got.Detail)
				}
			}
			if total := len(c.cases); len(report.Cases) != total && (total > 0 || len(report.Cases) != len(anywhereNames())) {
				t.Errorf("the report has %d cases", len(report.Cases))
			}
			switch saved := report.Transcript; {
			case c.login == maker || c.login == clerk:
				if saved != nil || c.keys == "" && !report.LogUntested() {
					t.Error("the log is given as tested")
				}
			case saved.Fault != nil || !strings.Contains(string(saved.SQL), "--UPDATE-") || !strings.Contains(string(saved.Console), "ends at offset"):
				t.Errorf("the transcript has %d bytes, the fault %v, and the console %s", len(saved.SQL), saved.Fault, saved.Console)
			}
		})
	}
}

// faults gives, for each case, a server or a dbtran that it must fail on, and words of the
// failure that show it to be for that reason.
var faults = map[string]struct {
	fault
	words string
}{
	"sa-client":      {fault{from: "it's", to: "it s"}, "values that were bound"},
	"sa-options":     {fault{from: "SS.SSSSSS'", to: "SS.SSS'   "}, "formats of dates"},
	"sa-catalog":     {fault{from: `k."sequence"`, to: `k.column_id `}, "the indexes"},
	"sa-copy-ranges": {fault{from: `"id" <= `, to: `"id" <  `}, "the copy: got"},
	"sa-open-delete": {fault{from: "isolation_level = '3'", to: "isolation_level = '1'"}, `got "3", want "2"`},
	"sa-lock-table":  {fault{from: "LOCK TABLE \"", to: "COMMIT --  \""}, "while a write to it was open"},
	"sa-integers":    {fault{sql: "s/18446744073709551615/9223372036854775807/g"}, "unsigned bigint not null by insert"},
	"sa-decimals":    {fault{sql: `s/5477\.5808/5477.58/g`}, "money not null by insert"},
	"sa-floats":      {fault{sql: `s/0\.30000000000000004/0.3/g`}, "double not null by insert"},
	"sa-times":       {fault{sql: `s/\.999999/.999/g`}, "time not null by insert"},
	"sa-far-times":   {fault{sql: "s/9999-12-31 00:00/9999-12-31 23:59/g"}, "timestamp not null by insert"},
	"sa-strings":     {fault{sql: "s/'a  '/'a'/g"}, "varchar(6) not null by insert"},
	"sa-charset":     {fault{sql: "s/é/e/g"}, "by insert"},
	"sa-nchar":       {fault{sql: "s/😀/?/g"}, "nvarchar(6) not null by insert"},
	"sa-binary":      {fault{sql: "s/0d2000/0d20/g"}, "varbinary(6) not null by insert"},
	"sa-long-values": {fault{sql: `/^SET n[0-9]+ = n.*  '$/s/  '$/'/`}, "long varchar not null by insert"},
	"sa-geometry":    {fault{sql: "s/0x0102000020e6100000/0x0102000000/g"}, "st_geometry not null by insert"},

	"dbtran-runs":         {fault{arguments: "s,/dev/fd/3,/dev/fd/9,"}, "dbtran has failed (exit status 255)"},
	"dbtran-syntax":       {fault{sql: "s/^DELETE FROM/REMOVE FROM/"}, `got "unknown keyed"`},
	"dbtran-console":      {fault{console: "s/ends at offset 0/ends at offset 1/"}, "dbtran's end"},
	"dbtran-offsets":      {fault{sql: "s/^(--COMMIT-[0-9]+-)0/\\11/"}, "the commit + 1"},
	"dbtran-log-size":     {fault{console: "s/starts at offset [0-9]+/starts at offset 1/"}, "its offsets span"},
	"dbtran-range":        {fault{arguments: "s/-ir [0-9]+/-ir 1/"}, "from the second's commit"},
	"dbtran-begin":        {fault{sql: "/^--BEGIN/,/^go/d"}, "no BEGIN"},
	"dbtran-connect":      {fault{server: styled(translog.NoConnect)}, "no CONNECT"},
	"dbtran-exclude":      {fault{arguments: "s/ -x .*//"}, "without this login"},
	"dbtran-keyed":        {fault{sql: `s/,"n"\)/)/; s/,7,NULL\)/,7)/`}, "the insert: got"},
	"dbtran-no-key":       {fault{sql: `/AND "v" IS NULL/d`}, "the changes: got"},
	"dbtran-key-shift":    {fault{sql: `s/SET "id"=4/SET "id"=9/`}, "id + 1"},
	"dbtran-read-by-key":  {fault{sql: `s/\.000003/.000000/`}, `got "0|kept"`},
	"dbtran-rollback":     {fault{from: "ROLLBACK TO SAVEPOINT part", to: "RELEASE SAVEPOINT     part"}, `got "insert 21"`},
	"dbtran-commit-order": {fault{sql: `s/VALUES \(1,0\)/VALUES (9,0)/`}, "after the first has committed"},
	"dbtran-triggers":     {fault{arguments: "s/ -t / /"}, `want "insert audit`},
	"dbtran-cascades":     {fault{arguments: "s/ -t / /"}, "the child table"},
	"dbtran-truncate":     {fault{sql: "s/^TRUNCATE TABLE.*/CHECKPOINT/"}, "the copy: got"},
	"dbtran-alter":        {fault{sql: "s/^ALTER TABLE.*/CHECKPOINT/"}, `want "alter items"`},
	"dbtran-load":         {fault{sql: "s/^LOAD TABLE.*/CHECKPOINT/"}, `want "load items"`},

	"target-openstring": {fault{from: "ESCAPES ON STRIP OFF", to: "ESCAPES OFF STRIP ON"}, "does not read rows in bulk"},
	"target-merge":      {fault{from: "THEN DELETE", to: "THEN SKIP  "}, "the rows in bulk"},
	"target-decimals":   {fault{from: "NUMERIC(127,27)", to: "NUMERIC(127,19)"}, "after the insert row by row"},
	"target-nchar":      {fault{server: anysim.Options{Charset: "cp1252"}, from: "BINARY) AS LONG NVARCHAR", to: "BINARY) AS LONG VARCHAR "}, "row by row"},
	"target-key-case":   {fault{from: " AND CAST(", to: "  OR CAST("}, "after keys of another case were written"},
	"target-late-times": {fault{from: "7910-12-31 23:59", to: "7910-12-31 00:00"}, "after the insert"},
}

func TestAnywhere_CasesFailOnAFault(t *testing.T) {
	t.Parallel()
	group := newTogether(t)
	defer group.wait.Wait()
	for _, name := range anywhereNames() {
		group.run(name, func(t *testing.T) {
			c := faults[name]
			f := startFaulty(t, c.fault)
			if got := f.run(f.options(tester, "", name)).Cases[0]; got.Outcome != Failed || !strings.Contains(got.Detail, c.words) {
				t.Errorf("%s: %s; want a failure with %q", got.Outcome, got.Detail, c.words)
			}
		})
	}
}

func TestAnywhere_TranscriptHasOnlyScratchTables(t *testing.T) {
	t.Parallel()
	group := newTogether(t)
	defer group.wait.Wait()
	for name, c := range map[string]struct {
		fault
		// saved is in the SQL, which is empty without it.
		saved string
		whole bool
	}{
		"plain":              {fault{}, `SET "v"=5`, true},
		"styled":             {fault{server: styled(translog.RawNewlines | translog.NoConnect | translog.CRLF | translog.BareNames)}, "SET v=5", true},
		"all users":          {fault{arguments: "s/ -u .*//"}, `SET "v"=5`, true},
		"not parsed":         {fault{sql: "s/^COMMIT WORK/COMMIT;/; s/^(--COMMIT-[0-9]+-)[0-9]+/\\17/"}, "-7-", true},
		"console not parsed": {fault{console: "/ends at/d"}, "CREATE TABLE", false},
		"no BEGIN":           {fault{sql: "/^--BEGIN/,/^go/d"}, `SET "v"=5`, true},
		"no COMMIT marker":   {fault{sql: "/^--(COMMIT|CONNECT)/d"}, `SET "v"=5`, false},
		"one connection":     {fault{sql: "/^--(COMMIT|BEGIN|CONNECT)/d; s/^(--[A-Z]+-)[0-9]+/\\11/"}, `SET "v"=5`, false},
		"no go":              {fault{sql: "/^go$/d"}, `SET "v"=5`, false},
		"no markers":         {fault{sql: "/^--/d"}, "", false},
		"no -u":              {fault{arguments: "s/ -u / -unknown /"}, "", false},
	} {
		group.run(name, func(t *testing.T) {
			f := startFaulty(t, c.fault)
			o := f.options(tester, "", "sa-options", "dbtran-keyed")
			// The application shares the login, and even copies a scratch table's name.
			o.Progress = func(r Result) {
				scratch := f.ourObjects()
				own := f.SessionAs("tester", "tester-secret")
				own.Exec("INSERT orders VALUES (LENGTH('" + r.Name + "'), 'payroll " + scratch + "\\ngo\\n' || REPEAT('payroll', 99))")
				own.Exec(`CREATE TABLE "payroll ` + r.Name + `" (id int)`)
				own.Client.Close()
				f.Exec("UPDATE tester.orders SET note = 'payroll'", `CREATE USER "payroll `+r.Name+`"`)
			}
			report := f.run(o)
			saved := report.Transcript
			if sql := string(saved.SQL); !strings.Contains(sql, c.saved) || (sql == "") != (c.saved == "") || (saved.Fault == nil) != c.whole || len(saved.Console) == 0 {
				t.Errorf("the fault is %v, the console %s, and the SQL:\n%s", saved.Fault, saved.Console, sql)
			}
			// A scratch table's name has random hex digits, which can spell dba.
			text := regexp.MustCompile(`[0-9a-f]{16,}`).ReplaceAllString(string(saved.SQL)+string(saved.Console), "")
			for _, private := range []string{"payroll", "orders", "dba", "secret"} {
				if strings.Contains(text, private) {
					t.Errorf("the transcript has %q:\n%s", private, saved.SQL)
				}
			}
		})
	}
}

func TestAnywhere_ReportNamesNothingOfTheSite(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, fault{console: "s/^SQL Anywhere/tester-secret at payroll/", arguments: "s/ -x / -unknown /", from: "DELETE FIRST FROM ", to: "DELETE payroll -- "})
	o := f.options(tester, "", "dbtran-exclude", "dbtran-no-key")
	var told string
	o.Progress = func(r Result) { told += r.Detail }
	report := f.run(o)
	text, err := json.Marshal(report)
	must(t, err)
	if report.Failed != 2 || !strings.Contains(string(text), "SQLCODE -141") || !strings.Contains(told, "payroll") || strings.Contains(told+string(report.Transcript.Console), "secret") {
		t.Errorf("the user is told %s, and the report is %s", told, text)
	}
	for _, private := range []string{"payroll", "tester", "127.0.0.1", "demo", f.client, "INSERT"} {
		if strings.Contains(string(text), private) {
			t.Errorf("the report has %q: %s", private, text)
		}
	}
}

func TestAnywhere_LeavesNothingWhenInterrupted(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"dbtran-begin", "target-merge"} {
		f := startAnywhere(t, anysim.Options{})
		ctx, interrupt := context.WithCancel(t.Context())
		o := f.options(tester, "", name, "target-decimals")
		o.Progress = func(Result) { interrupt() }
		// The second run of dbtran is the case's, which then has tables and sessions.
		runs := 0
		f.OnScan(func(context.Context, []string) error {
			if runs++; runs == 2 {
				interrupt()
			}
			return nil
		})
		if name == "target-merge" {
			o.Source.Capture = "none"
		}
		if report, err := Run(ctx, o); report != nil || !errors.Is(err, context.Canceled) || f.ourObjects() != "NULL" && f.ourObjects() != "" {
			t.Errorf("%s: got %v, and the database has %s", name, err, f.ourObjects())
		}
	}
}

func TestAnywhere_SweepsAKilledSelftestButNotARunningOne(t *testing.T) {
	t.Parallel()
	f := startAnywhere(t, anysim.Options{})
	before := f.ourObjects()
	o := f.options(tester, "", "sa-options")
	source := sqlanywhere.New(o.Source)
	defer source.Close()
	other, err := openAnywhereScratch(t.Context(), source.DB(), o.Log)
	must(t, err)
	f.Exec("CREATE TABLE tester." + runPrefix + other.id + "_1_items (id int)")
	f.run(o)

	other.keeper.Discard()
	_, err = Run(t.Context(), o)
	must(t, err)
	if _, err := os.Stat(other.dir); err == nil || f.ourObjects() != before {
		t.Errorf("its folder is left, or the database has %s", f.ourObjects())
	}
}

func TestTarget_IsTestedBesideASE(t *testing.T) {
	t.Parallel()
	source, target := start(t, asesim.Options{}, ""), startAnywhere(t, anysim.Options{})
	// A pipeline's state, though it is empty, is not the selftest's to use or drop.
	target.Exec("CREATE TABLE maker.syphon_pipelines (id int)")
	o := source.options(sa, "", "floats", "target-merge")
	o.Target = target.options(maker, "").Target
	if report := target.run(o); report.Passed != 2 || !strings.HasPrefix(report.Target.Version, "SQL Anywhere 17") {
		t.Errorf("the report is %+v", report)
	}
	target.Stop()
	if report, err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), "the target was not tested") || len(report.Cases) != 1 {
		t.Errorf("with the target down: %v, and the report %+v", err, report)
	}
}

func FuzzSieve(f *testing.F) {
	f.Add("--CONNECT-1-5-u\n--BEGIN TRANSACTION-1-6\nBEGIN TRANSACTION\ngo\n--INSERT-1-7\nINSERT INTO u.ours_1 VALUES (1)\ngo\n--COMMIT-1-8\nCOMMIT WORK\ngo\n", 9)
	f.Add("--SQL-2-5\r\nDROP TABLE theirs\r\ngo\r\n--SQL-2-6\r\nDROP TABLE \"u\".\"ours_1\"\r\ngo", 40)
	f.Fuzz(func(t *testing.T, text string, cut int) {
		// Whatever comes before it, another's transaction is not kept.
		text += "\n--INSERT-987654321-9\nINSERT INTO u.theirs VALUES ('payroll')\ngo\n--COMMIT-987654321-10\nCOMMIT WORK\ngo\n"
		cut = min(max(cut, 0), len(text))
		whole, parted := newSieve("ours_"), newSieve("ours_")
		_, _ = whole.Write([]byte(text))
		_, _ = parted.Write([]byte(text[:cut]))
		_, _ = parted.Write([]byte(text[cut:]))
		kept := string(whole.finish())
		if kept != string(parted.finish()) || strings.Count(kept, "payroll") == strings.Count(text, "payroll") {
			t.Errorf("kept %q", kept)
		}
	})
}

func TestDocs_NameEveryCaseOfSQLAnywhere(t *testing.T) {
	for _, name := range []string{"selftest", "evidence"} {
		page, err := os.ReadFile("../../docs/" + name + ".md")
		must(t, err)
		for _, c := range anywhereNames() {
			if !strings.Contains(string(page), "`"+c+"`") {
				t.Errorf("docs/%s.md does not name %s", name, c)
			}
		}
	}
}

func TestLoadTarget_FailsOnlyForSQLAnywhere(t *testing.T) {
	const source, unset = "source: {url: 'ase://app:x@db1/shop'}\n", ", password: '${env:SYPHON_TEST_UNSET}'}\n"
	for text, want := range map[string]string{
		"":                                       "none",
		"target: {url: 'postgres://h/d'" + unset: "none",
		"target: {url: 'sqlanywhere://u@h/d'" + unset:      "error",
		"target: {url: 'sqlanywhere://u:x@h/d'}\nodd: 1\n": "h",
	} {
		path := filepath.Join(t.TempDir(), "p.yaml")
		must(t, os.WriteFile(path, []byte(source+text), 0o600))
		got := "none"
		if target, err := LoadTarget(path); err != nil {
			got = "error"
		} else if target != nil {
			got = target.Endpoint.Host
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
