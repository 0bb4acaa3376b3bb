package browser

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// TestLogAndCopy shows what only a log capture has, and a copy that is under way.
func TestLogAndCopy(t *testing.T) {
	interfaces := filepath.Join(t.TempDir(), "interfaces")
	l := newLab(t, asesim.Options{Interfaces: interfaces})
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	_, port, _ := net.SplitHostPort(free.Addr().String())
	must(t, os.WriteFile(interfaces, fmt.Appendf(nil, "LAB\n\tquery tcp ether 127.0.0.1 %s\n", port), 0o600))
	l.shop()

	b := l.admin()
	b.click("New pipeline", "YAML")
	b.fill("YAML", l.file("shop", "", "tables: [orders]\ncopy: {rows_per_second: 1, chunk_rows: 2}"))
	b.click("Apply")
	b.see("aside .notice", "sends no password")
	b.fill("Password", "sybase")
	b.click("RepAgent")
	b.fill("Port for the agent", free.Addr().String())
	b.see("textarea", "capture: repagent", port)
	// A password that was typed in the form outlasts the YAML, which has it masked.
	b.fill("YAML", eval[string](b, "document.querySelector('textarea').value.replace('listen:', 'server: LAB\\n    listen:')"))
	b.click("Apply", "Test connection")
	b.see(".notice.good", "the source is ready")
	b.click("Start")
	b.see(".notice.good", "Both sides are ready")
	b.inspect("wizard-repagent")
	b.click("Create and start")

	b.see(tables, "dbo.orders Copying", "of about 40")
	b.see(".tiles", "Copy", "Log held", "of 10 GB")
	b.holds("document.querySelector('td progress').value > 0")
	b.inspect("overview-copying")
}
