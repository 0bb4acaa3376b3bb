package selftest

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// deviations gives, for each case, the servers that it must fail on, and words
// of the failure that show it to be for that reason.
var deviations = map[string]map[asesim.Deviation]string{
	"integers":       {asesim.UnsignedCapped: "unsigned bigint not null by copy"},
	"decimals":       {asesim.MoneyInCents: "money not null by copy"},
	"floats":         {asesim.FloatAsReal: "float not null by copy"},
	"times":          {asesim.NoMicroseconds: "bigtime not null by copy", asesim.ConvertDropsFraction: "datetime not null by insert"},
	"strings":        {asesim.BlankAsNull: "null by copy"},
	"unicode":        {asesim.BigEndianUnicode: "unichar(3) not null by copy"},
	"binary":         {asesim.VarbinaryPadded: "varbinary(4) not null by copy"},
	"long-values":    {asesim.TextSizeCapped: "32770 bytes"},
	"row-version":    {asesim.TimestampReversed: "by copy"},
	"charset":        {asesim.ConvertsUnasked: "the bytes stored"},
	"charset-table":  {asesim.OtherUnicodeTable: "conversion to Unicode"},
	"key-literals":   {asesim.HexAsText: "0x6f276b", asesim.ASCIIUnicodeLiterals: "key U&", asesim.ConvertDropsFraction: "59.003"},
	"copy-ranges":    {asesim.RangeOmitsBound: "the copy: got"},
	"user-types":     {asesim.UserTypesUnresolved: "unknown"},
	"index-columns":  {asesim.SixteenIndexColumns: "16 15] unique"},
	"hidden-columns": {asesim.HiddenColumnUnmarked: "sybfi"},
	"row-count":      {asesim.RowCountStale: "after 20 inserts", asesim.RowCountAfterTruncate: "after truncate"},
	"next-identity":  {asesim.NextIdentityIsLast: `got "3", want "2"`},
	"reader-waits":   {asesim.ReadsPassLocks: "did not wait", asesim.ReadsAreDirty: "did not wait"},
	"lock-wait":      {asesim.OtherLockError: "server error 1222"},
	"lock-nowait":    {asesim.NowaitIgnored: "still waiting", asesim.OtherLockError: "server error 1222"},

	"rollback":     {asesim.RollbackSparesTrigger: `got "1|1"`},
	"savepoint":    {asesim.SavepointSparesTrigger: `got "1|2"`},
	"key-swap":     {asesim.UpdateTestFalse: "id + 1"},
	"out-of-order": {asesim.ReadsAreDirty: "transactions are open", asesim.ReadsWaitForInserts: "trace flag 693"},
	"read-by-key":  {asesim.ConvertDropsFraction: "(unavailable)"},
	"wide-rows":    {asesim.ShortRows: "server error 511"},
	"teardown":     {asesim.DropTriggerIgnored: "objects that are left"},

	"app-identity":    {asesim.TriggerLeaksIdentity: `want "21"`},
	"app-rowcount":    {asesim.TriggerLeaksRowCount: "@@rowcount after"},
	"app-options":     {asesim.TriggerLeaksOptions: `got "3", want no row`},
	"app-row-limit":   {asesim.TriggerKeepsRowLimit: "the copy: got"},
	"app-rights":      {asesim.NoOwnershipChain: "other user's write: server error 10330"},
	"app-long-string": {asesim.ConvertRefusesToCut: "server error 9502"},

	"identity-order": {asesim.IdentityInBlocks: "inserts by identity"},
	"sorted-insert":  {asesim.InsertIgnoresOrder: "rows by identity"},
	"wide-sort":      {asesim.NarrowSorts: "server error 1767"},
	"dirty-count":    {asesim.NoDirtyReads: "two inserts open"},
	"purge-locks":    {asesim.EarlyEscalation: "had to wait"},
	"lock-table":     {asesim.LockTableSilent: "no message 12207"},

	"trigger-text":       {asesim.TextReversed: "does not recognise"},
	"disabled-trigger":   {asesim.FirstDisabledUnmarked: "is disabled"},
	"second-trigger":     {asesim.LaterDisabledUnmarked: "is disabled", asesim.OneTrigger: "first trigger wrote"},
	"hidden-trigger":     {asesim.HiddenTextNoDepends: "got no row"},
	"replace-trigger":    {asesim.ReplaceIgnored: `got "7|1"`},
	"schemacnt":          {asesim.SchemaCountNoAlter: "adding a column", asesim.SchemaCountNoTriggers: "creating a first trigger"},
	"schemacnt-disable":  {asesim.SchemaCountNoDisable: "is the same"},
	"alter-add":          {asesim.AddDropsTriggers: "nothing was logged"},
	"alter-widen":        {asesim.ModifyDropsTriggers: "nothing was logged"},
	"alter-retype":       {asesim.ModifyDropsTriggers: "nothing was logged"},
	"alter-change-table": {asesim.AddDropsDependents: "nothing was logged"},
	"syb-quit":           {asesim.QuitIgnored: "went on"},

	"log-marking":       {asesim.MarkUnlisted: "after sp_setreptable", asesim.LongMarkUnlisted: `got "0", want "3"`},
	"log-connects":      {asesim.AgentEncryptsLogin: "did not connect", asesim.PointUnlisted: "did not connect"},
	"log-agent-status":  {asesim.AgentStatusRenamed: "sp_help_rep_agent", asesim.AgentUnlisted: "sysprocesses"},
	"log-agent-options": {asesim.AgentLargerBuffer: "refuses the agent's options", asesim.AgentOptionsRenamed: "its own login"},
	"log-integers":      {asesim.LTLUnsignedCapped: "unsigned bigint not null by insert"},
	"log-decimals":      {asesim.LTLMoneyInCents: "money not null by insert"},
	"log-floats":        {asesim.LTLShortFloats: "does not suit the column"},
	"log-times":         {asesim.LTLNoMicroseconds: "bigtime not null by insert"},
	"log-strings":       {asesim.LTLBlankAsNull: `null by insert: got "4|NULL"`},
	"log-unicode":       {asesim.LTLLittleEndianUnicode: "unichar(3) not null by insert"},
	"log-binary":        {asesim.LTLEndsAtZero: "binary(4) not null by insert"},
	"log-identity":      {asesim.LTLIdentityAsZero: `got "1|0"`},
	"log-row-version":   {asesim.LTLTimestampReversed: "by capture"},
	"log-charset":       {asesim.LTLASCIIText: "by capture"},
	"log-wide-rows":     {asesim.LTLShortStrings: "255 bytes"},
	"log-long-names":    {asesim.LTLShortNames: "lacks a column of its key"},
	"log-rollback":      {asesim.LTLCommitsRollback: `got "1|1"`},
	"log-savepoint":     {asesim.LTLOmitsSavepoint: `got "1|2"`},
	"log-failed-insert": {asesim.LTLOmitsUndo: `got "insert 11"`},
	"log-commit-order":  {asesim.LTLOneTransactionID: "while the first is open"},
	"log-key-swap":      {asesim.LTLOmitsDeletes: "id + 1"},
	"log-long-update":   {asesim.LTLOmitsLongUpdate: "set a = 'new'"},
	"log-read-by-key":   {asesim.ConvertDropsFraction: "(unavailable)"},
	"log-truncate":      {asesim.LTLOmitsTruncate: `want "truncate"`},
	"log-no-key":        {asesim.LTLOmitsNulls: "the changes: got"},
	"log-ddl":           {asesim.LTLOmitsDDL: "showed nothing"},
	"log-point-moves":   {asesim.PointStays: "has not moved"},
	"log-restart":       {asesim.LTLResendsLate: `want "insert 1"`},
	"log-teardown":      {asesim.UnmarkIgnored: "what is left", asesim.PointKept: "still has an agent or a truncation point"},
}

func TestCases_FailOnADeviatingServer(t *testing.T) {
	t.Parallel()
	group := newTogether(t)
	defer group.wait.Wait()
	unused := slices.DeleteFunc(asesim.Deviations(), func(d asesim.Deviation) bool {
		return d == untried || slices.ContainsFunc(scanCases, func(c scanCase) bool { return scanDeviations[c.name][d] != "" })
	})
	// The slowest wait for an agent that never comes, and start first.
	for _, name := range slices.Concat([]string{"log-connects"}, slices.DeleteFunc(namesButScan(), named("log-connects"))) {
		if len(deviations[name]) == 0 {
			t.Errorf("case %s has no deviation, so nothing shows that it can fail", name)
		}
		for deviation, words := range deviations[name] {
			unused = slices.DeleteFunc(unused, func(d asesim.Deviation) bool { return d == deviation })
			group.run(name+"/"+string(deviation), func(t *testing.T) {
				f := start(t, asesim.Options{Deviation: deviation}, "")
				if got := f.deviating(name, deviation); got.Outcome != Failed || !strings.Contains(got.Detail, words) {
					t.Errorf("%s: %s; want a failure with %q", got.Outcome, got.Detail, words)
				}
			})
		}
	}
	if len(unused) > 0 {
		t.Errorf("no case notices %s", unused)
	}
}

func (f *fixture) deviating(name string, deviation asesim.Deviation) Result {
	if !usesLog(name) {
		return f.run(f.options(sa, "", name)).Cases[0]
	}
	o := f.options(sa, f.logKeys, name)
	if o.patience = time.Millisecond; deviation != asesim.PointKept {
		return f.run(o).Cases[0]
	}
	report, err := Run(f.t.Context(), o)
	if !strings.Contains(fmt.Sprint(err), "log may still be held") || !strings.Contains(f.objects(), "_0_"+claimLabel) {
		f.t.Errorf("got %v, and the database has %s", err, f.objects())
	}
	return report.Cases[0]
}

func namesButScan() []string { return slices.DeleteFunc(aseNames(), usesScan) }

// triggerNames are the cases in the report of a file that reads no log.
func triggerNames() []string { return slices.DeleteFunc(namesButScan(), usesLog) }

func TestCases_PassOnAFaithfulServer(t *testing.T) {
	t.Parallel()
	group := newTogether(t)
	defer group.wait.Wait()
	text := []string{"strings", "unicode", "long-values", "charset", "charset-table", "key-literals"}
	for name, c := range map[string]struct {
		server              asesim.Options
		script, login, keys string
		cases, skipped      []string
	}{
		"16.0": {login: sa},
		"15.7": {server: asesim.Options{Version: "15.7", Charset: "iso_1", PageSize: 16384}, login: sa, skipped: []string{"second-trigger"}},
		"least privilege": {
			server: asesim.Options{Charset: "sjis", CaseInsensitive: true, PageSize: 4096}, login: "maker:maker-secret",
			keys: "trim: true, empty_strings: true, setup: manual, keep_delivered: 1h, max_backlog: 1, on_full: release, connections: 2,",
		},
		"roman8":     {server: asesim.Options{Charset: "roman8"}, login: sa, cases: text},
		"gb18030":    {server: asesim.Options{Charset: "gb18030"}, login: sa, cases: text},
		"mislabeled": {server: asesim.Options{Charset: "iso_1"}, login: sa, keys: "charset: cp1256,", cases: text, skipped: []string{"charset-table"}},
		"keys only": {
			script: "sp_configure 'identity grab size', 10", login: sa, skipped: []string{"identity-order", "sorted-insert", "wide-sort"},
			cases: []string{"times", "row-version", "next-identity", "rollback", "savepoint", "key-swap", "out-of-order", "app-identity", "identity-order", "sorted-insert", "wide-sort"},
		},
		"copy only":         {login: sa, keys: "capture: none,", cases: []string{"times", "charset", "rollback", "app-identity"}, skipped: []string{"rollback", "app-identity"}},
		"privileged writer": {script: "grant role sa_role to clerk", login: sa, cases: []string{"app-rights"}, skipped: []string{"app-rights"}},
		"no privilege":      {login: "clerk:clerk-secret", skipped: triggerNames()},
	} {
		group.run(name, func(t *testing.T) {
			f := start(t, c.server, c.script)
			report := f.run(f.options(c.login, c.keys, c.cases...))
			total := len(c.cases)
			if total == 0 {
				total = len(triggerNames())
			}
			for _, got := range report.Cases {
				want := Passed
				if slices.Contains(c.skipped, got.Name) {
					want = Skipped
				}
				if got.Outcome != want || (got.Detail == "") != (want == Passed) {
					t.Errorf("%s %s, want %s: %s", got.Name, got.Outcome, want, got.Detail)
				}
			}
			if report.Skipped != len(c.skipped) || report.Passed != total-len(c.skipped) {
				t.Errorf("%d passed and %d were skipped, of %d", report.Passed, report.Skipped, total)
			}
		})
	}
}

func TestDocs_NameEveryCaseWithItsDeviations(t *testing.T) {
	page, err := os.ReadFile("../../docs/selftest.md")
	must(t, err)
	known := maps.Clone(deviations)
	maps.Copy(known, scanDeviations)
	for _, name := range Names() {
		_, rest, _ := strings.Cut(string(page), "\n| `"+name+"` |")
		row, _, _ := strings.Cut(rest, "\n")
		for deviation := range maps.Keys(known[name]) {
			if !strings.Contains(row, "`"+string(deviation)+"`") {
				t.Errorf("docs/selftest.md has no row for %s with %s", name, deviation)
			}
		}
	}
}
