package browser

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// TestBrokers joins one by the command that the page gives.
func TestBrokers(t *testing.T) {
	l := newLab(t, asesim.Options{})
	b := l.admin()
	b.click("Brokers")
	b.see("main", "No broker has joined")
	b.click("Add a broker")
	b.see("dialog", "syphon_join_")
	b.inspect("add-broker")
	shown := strings.Fields(b.text("dialog pre"))
	join := exec.Command(program, append(shown[1:4:4], "--address", "ase1", "--state", filepath.Join(l.dir, "broker"))...)
	join.Stdin = strings.NewReader(shown[4] + "\n")
	out, err := join.CombinedOutput()
	fingerprint := regexp.MustCompile(`sha256:\w+`).Find(out)
	if err != nil || fingerprint == nil {
		t.Fatalf("joining: %v\n%s", err, out)
	}

	b.click("Done")
	b.see("main table", "ase1:7003 Pending ase1")
	b.click("Actions for ase1:7003", "Approve…")
	b.see("dialog", string(fingerprint))
	b.fill("Sources", "ase1, 10.0.0.5:5000")
	b.inspect("approve-broker")
	b.click("Approve broker")
	b.see("main table", "Approved ase1, 10.0.0.5:5000")
	b.inspect("brokers")
	b.click("Actions for ase1:7003", "Revoke…", "Revoke broker")
	b.see("main table", "Revoked")

	b.click("Pipelines", "New pipeline", "YAML", "Log scan (experimental)", "Mark the tables for replication")
	b.fill("Broker", "ase1:7003")
	b.see("textarea", "capture: logscan", "mark: true", "ase1:7003")
	b.inspect("wizard-logscan")
	b.click("Triggers")
	b.holds("!document.querySelector('textarea').value.includes('logscan')")
}
