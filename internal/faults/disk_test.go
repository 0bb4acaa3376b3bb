package faults

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// smallDisk is pgtest.SmallDisk for the test's own account, which may not be the
// server's. It is a tmpfs in the namespaces of a shell, and goes with that shell.
type smallDisk struct {
	t    *testing.T
	root string
}

// newSmallDisk skips the test where such namespaces are forbidden.
func newSmallDisk(t *testing.T) smallDisk {
	const script = `mount -t tmpfs -o size=16m,mode=700 tmpfs "$1" && cd "$1" && echo mounted && exec cat`
	holder := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", script, "faults", t.TempDir())
	out, err := holder.StdoutPipe()
	must(t, err)
	lifeline, err := holder.StdinPipe()
	must(t, err)
	if err = holder.Start(); err == nil {
		t.Cleanup(func() { _, _ = lifeline.Close(), holder.Wait() })
		_, err = bufio.NewReader(out).ReadString('\n')
	}
	if err != nil {
		t.Skipf("cannot mount a private tmpfs: %v", err)
	}
	return smallDisk{t, fmt.Sprintf("/proc/%d/cwd", holder.Process.Pid)}
}

func (d smallDisk) ballast() string { return filepath.Join(d.root, "ballast") }

func (d smallDisk) fill() {
	if err := os.WriteFile(d.ballast(), make([]byte, 17<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk gave %v", err)
	}
}

func (d smallDisk) free() { must(d.t, os.Remove(d.ballast())) }
