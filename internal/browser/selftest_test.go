package browser

import (
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// TestSelftest follows the advice of a pipeline that may not start, on a server that fails early.
func TestSelftest(t *testing.T) {
	l := newLab(t, asesim.Options{Devices: t.TempDir(), Deviation: asesim.LogOmitsRows})
	l.shop()
	l.start(strings.NewReplacer("password: sybase", "password: sybase, capture: logscan, logscan: {mark: true}", "50ms", "100ms").
		Replace(l.file("shop", "", "tables: [orders]")))
	b := l.admin()
	b.click("shop")
	b.see("main", "use “Run selftest”")
	b.click("Settings", "Run selftest…", "Run selftest")
	b.see("main", "No proof is saved", "has no INSERT with its row under xrow", "Raw listing")
	b.inspect("selftest")
}
