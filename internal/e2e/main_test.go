package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/syphon-cdc/syphon/internal/pgtest"

	// The program is built by the go command, so these tie the cached test
	// result to its code.
	_ "github.com/syphon-cdc/syphon/internal/console"
	_ "github.com/syphon-cdc/syphon/internal/demo"
	_ "github.com/syphon-cdc/syphon/internal/scaffold"
)

// program is the path of the syphon under test.
var program string

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "syphon-e2e-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program = filepath.Join(dir, "syphon")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "../../cmd/syphon").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "build: %v\n%s", err, out)
		return 1
	}
	return pgtest.Main(m)
}

// need skips the test without a program, but fails it in CI.
func need(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed; run make test-deps", name)
	} else if err != nil {
		t.Skipf("%s is not installed; run make test-deps", name)
	}
}
