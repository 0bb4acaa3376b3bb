package e2e

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/broker/brokertest"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

// scanLab is a lab whose files capture by log scanning, on a server that has a proof.
type scanLab struct {
	*lab
	// keys are those of source.logscan that choose the variant.
	keys string
}

var lockSchemes = []string{proof.AllPages, proof.DataPages, proof.DataRows}

func newScanLab(t *testing.T, marked bool, options asesim.Options) *scanLab {
	t.Helper()
	options.Devices = t.TempDir()
	l := &scanLab{lab: newLab(t, options), keys: "mark: true"}
	l.prove(proof.Proof{Schemes: lockSchemes, Unmarked: lockSchemes, Advance: proof.ByPageID})
	if !marked {
		l.serve(options.Devices)
	}
	return l
}

// eachVariant runs a test with marked tables, and without.
func eachVariant(t *testing.T, options asesim.Options, test func(l *scanLab, marked bool)) {
	t.Parallel()
	for name, marked := range map[string]bool{"marked": true, "unmarked": false} {
		t.Run(name, func(t *testing.T) { test(newScanLab(t, marked, options), marked) })
	}
}

func (l *scanLab) stateDir() string { return filepath.Join(l.dir, "state", "syphon") }

// serve starts a broker for the folder, and has the files use it.
func (l *scanLab) serve(folder string) {
	b := brokertest.Start(l.t, l.stateDir(), folder)
	l.keys = fmt.Sprintf("broker: {address: '%s', fingerprint: '%s'}", b.Address, b.Fingerprint)
}

func (l *scanLab) prove(p proof.Proof) {
	l.t.Helper()
	p.Build = strings.TrimSpace(l.aseRows("select @@version")[0])
	_, err := fmt.Sscan(l.aseRows("select @@maxpagesize")[0], &p.PageSize)
	l.must(err)
	l.must(proof.Folder(l.stateDir()).Save(context.Background(), &p))
}

// scanning returns the file with this capture, and more keys for source.logscan.
func (l *scanLab) scanning(f file, keys ...string) file {
	f.source += fmt.Sprintf(" capture: logscan, poll: 100ms, logscan: {%s},", strings.Join(append(keys, l.keys), ", "))
	if !strings.Contains(f.more, "follow:") {
		f.more += "\nfollow: {}"
	}
	return f
}

func (l *scanLab) scan(f file, keys ...string) { l.write(l.scanning(f, keys...)) }

// standby returns the option for another host's state folder, which has only the proof
// and the identity of this one.
func (l *scanLab) standby() string {
	dir := filepath.Join(l.t.TempDir(), "standby")
	l.must(os.CopyFS(dir, os.DirFS(l.stateDir())))
	spools, err := filepath.Glob(filepath.Join(dir, "spool-*"))
	l.must(err)
	for _, spool := range spools {
		l.must(os.RemoveAll(spool))
	}
	l.must(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error { return errors.Join(err, os.Chmod(path, 0o700)) }))
	return " --state " + dir
}

// untilDumpFrees waits until the point has moved so far that a dump leaves little of the log.
func (l *scanLab) untilDumpFrees() {
	l.t.Helper()
	l.until(func() string {
		if l.dump(); l.logPages() > 3 {
			return fmt.Sprintf("the log has %d pages", l.logPages())
		}
		return ""
	})
}

// table makes one like items, with a lock scheme.
func (l *scanLab) table(name, scheme string, rows int) {
	l.t.Helper()
	l.ase(fmt.Sprintf(`create table %[1]s (id int not null primary key, n int not null, label varchar(250) null) lock %[2]s
go
declare @i int select @i = 1
while @i <= %[3]d begin insert %[1]s values (@i, 0, 'item ' + convert(varchar(10), @i)) select @i = @i + 1 end`, name, scheme, rows))
}

func (l *scanLab) pointIsSet() bool {
	l.t.Helper()
	return strings.Split(l.aseRows("dbcc gettrunc")[0], "|")[1] == "1"
}

func (l *scanLab) dump() { l.ase("dump transaction demo with truncate_only") }

// stopUnrepaired ends a run, which must have needed no repair.
func (l *scanLab) stopUnrepaired(run *process) {
	l.t.Helper()
	if run.interrupt(); strings.Contains(run.output(), "repairing") {
		l.t.Error(run.output())
	}
}
