package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

func TestLogScan_RefusesWithoutAProof(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.items("t", 1)
	l.scan(file{tables: "t"})
	l.must(os.RemoveAll(filepath.Join(l.stateDir(), ".proofs")))
	l.fails(catchUp, "have not been tested on this build", "syphon selftest p.yaml")
	l.prove(proof.Proof{Schemes: lockSchemes, Unmarked: []string{proof.AllPages}, Advance: proof.ByPageID})
	l.fails(catchUp, "its lock scheme is datarows", "can be read unmarked")
	if l.pointIsSet() {
		t.Error("a run that was refused has set the point")
	}
	// A table that somebody else has marked is of the other variant.
	l.ase("exec sp_setreptable t, 'true'")
	l.ok(catchUp)
}

func TestLogScan_CheckNamesWhatIsUnmet(t *testing.T) {
	t.Parallel()
	t.Run("database and tables", func(t *testing.T) {
		l := newScanLab(t, false, asesim.Options{MixedLog: true, EncryptedDatabase: true})
		l.serve(t.TempDir())
		l.ase(`exec sp_addlogin reader, 'password1'
go
exec sp_adduser reader
go
create table keyless (id int null, body text null)
create table loose (id int not null)
create table packed (id int primary key) with compression = row
create table secret (id int primary key, pin int encrypt)
create table near (id int primary key, body text in row (200))
go
dbcc settrunc('ltm', 'valid')
go
use master
go
exec sp_dboption demo, 'trunc log on chkpt', true`)
		tables := "keyless, {name: loose, key: [id]}, packed, secret, near"
		l.scan(file{tables: tables})
		l.fails("check p.yaml", "mixed log and data", "sp_logdevice", "the database is encrypted", "'trunc log on chkpt', false",
			"the broker does not serve device", "--allow-paths", "another product or pipeline holds",
			"dbo.keyless: it has no key, which", "dbo.loose: no unique index has just", "dbo.packed: it is compressed", "reorg rebuild [dbo].[packed]",
			"column pin is encrypted", "column body keeps long values in the row")
		l.scan(file{tables: tables, login: "reader:password1"})
		l.fails("check p.yaml", "grant role sa_role to [reader]", "grant role sybase_ts_role to [reader]")
	})
	t.Run("raw device and agent", func(t *testing.T) {
		l := newScanLab(t, false, asesim.Options{RawDevice: true})
		l.items("t", 1)
		l.ase("exec sp_configure 'enable rep agent threads', 1\ngo\nexec sp_config_rep_agent demo, 'enable', 'RS', 'rs_user', 'password1'")
		l.scan(file{tables: "t", source: "exclude_users: [sa],"}, "heartbeat: {every: 1s, owner: nobody}")
		l.fails("check p.yaml", "is a raw device", "the database has a Replication Agent", `"nobody", which is no user`, "dbo.t: it is not marked, so another user's update is missed")
	})
	t.Run("character set", func(t *testing.T) {
		l := newScanLab(t, true, asesim.Options{})
		l.items("t", 1)
		l.scan(file{tables: "t", source: "charset: roman99,"})
		l.start("check p.yaml").exits(2, "roman99")
	})
}

// The proof is another server's, whose pages were otherwise.
func TestLogScan_SamplePagesAreCompared(t *testing.T) {
	t.Parallel()
	for name, deviation := range map[string]asesim.Deviation{"header": asesim.PageHeaderLonger, "value": asesim.RowsReversedNumeric} {
		t.Run(name, func(t *testing.T) {
			l := newScanLab(t, false, asesim.Options{Deviation: deviation})
			l.ase("create table t (id int primary key, amount numeric(9,2) not null)\ngo\ninsert t values (1, 12.34)")
			l.scan(file{tables: "t"})
			l.fails(catchUp, "its pages are not read rightly")
		})
	}
}

func TestLogScan_PagesAreComparedAtTheFirstFetch(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{Deviation: asesim.RowsReversedNumeric})
	l.ase("create table t (id numeric(9,0) primary key, n int not null, pad char(1200) not null) lock datarows")
	l.ase("insert t values (1, 0, '') insert t values (2, 0, '') delete t where id = 1 checkpoint")
	l.scan(file{tables: "t"})
	l.ok(catchUp, "the first that is updated will be compared")
	l.ase("update t set n = 1")
	l.ok(catchUp, "repairing it, since its pages are not read rightly")
	l.equal("t")
}

func TestLogScan_SampleBearsAnOpenInsert(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.items("t", 1)
	l.scan(file{tables: "t"})
	l.ok(catchUp)
	l.open("insert t values (2, 'open')")
	l.ase("checkpoint")
	l.ok(catchUp, "the first that is updated will be compared")
}

func TestLogScan_SampleGoesPastAnEmptyPage(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.table("t", "datarows", 300)
	l.ase("delete t where id < 200 checkpoint")
	l.scan(file{tables: "t"})
	if run := l.start(catchUp).exits(0); strings.Contains(run.output(), "will be compared") {
		t.Error(run.output())
	}
}
