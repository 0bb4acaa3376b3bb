package e2e

import (
	"context"
	"fmt"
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

// scan is write, with more keys for source.logscan.
func (l *scanLab) scan(f file, keys ...string) {
	f.source += fmt.Sprintf(" capture: logscan, poll: 100ms, logscan: {%s},", strings.Join(append(keys, l.keys), ", "))
	if !strings.Contains(f.more, "follow:") {
		f.more += "\nfollow: {}"
	}
	l.write(f)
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
