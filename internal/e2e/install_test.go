package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// runIn runs a program that must succeed, and returns what it printed.
func runIn(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", name, args, err, out)
	}
	return string(out)
}

// runsDemo uses an empty folder, which is also the home.
func runsDemo(t *testing.T, syphon string) {
	t.Helper()
	dir := t.TempDir()
	if out := runIn(t, dir, []string{"HOME=" + dir, "XDG_STATE_HOME="}, syphon, "demo", "--duration", "1s"); !strings.Contains(out, "dbo.orders") {
		t.Errorf("the demo printed:\n%s", out)
	}
}

// It finds a file that the build needs and that was never committed.
func TestInstall_FromAFreshClone(t *testing.T) {
	t.Parallel()
	need(t, "git")
	if _, err := os.Stat("../../.git"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("this is no git checkout")
	}
	clone, bin := t.TempDir(), t.TempDir()
	runIn(t, "../..", nil, "git", "clone", "--quiet", ".", clone)
	// The libraries come from the build cache. Our own packages cannot, and compile sooner unoptimised.
	runIn(t, clone, []string{"GOBIN=" + bin}, "go", "install", "-gcflags=./...=-N -l -dwarf=false", "-ldflags=-s -w", "./cmd/syphon")
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	runsDemo(t, filepath.Join(bin, "syphon"))
}

func TestInstall_DebianPackage(t *testing.T) {
	t.Parallel()
	need(t, "dpkg-deb")
	folder, root, deb := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "syphon.deb")
	runIn(t, "../..", nil, "cp", "-R", program, "LICENSE", "docs", folder)
	runIn(t, "../..", []string{"DEB_COMPRESSION=none"}, "sh", "scripts/deb.sh", folder, "v1.2.3-rc.1", runtime.GOARCH, deb)
	if got := runIn(t, root, nil, "dpkg-deb", "--field", deb, "Version"); got != "1.2.3~rc.1\n" {
		t.Errorf("its version is %q", got)
	}
	runIn(t, root, nil, "dpkg-deb", "--extract", deb, ".")
	runsDemo(t, filepath.Join(root, "usr/bin/syphon"))
	if info, err := os.Stat(filepath.Join(root, "etc/default/syphon")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file that may have secrets: %v, %v", info, err)
	}
	runIn(t, root, nil, "ls", "lib/systemd/system/syphon-broker.service", "etc/default/syphon-broker")
}

func TestInstall_FilesUseFlagsThatExist(t *testing.T) {
	t.Parallel()
	for path, lines := range map[string]string{
		"deploy/debian/syphon.service": `ExecStart=.*`, "deploy/debian/default": `SYPHON_OPTS=.*`,
		"deploy/kubernetes/syphon.yaml": `- --.*`, "Dockerfile": `CMD .*`,
		"deploy/debian/syphon-broker.service": `ExecStart=.*`, "deploy/debian/broker-default": `SYPHON_BROKER_OPTS=.*`,
	} {
		command := map[bool]string{true: "broker", false: "serve"}[strings.Contains(path, "broker")]
		help := runIn(t, t.TempDir(), nil, program, command, "--help")
		text, err := os.ReadFile(filepath.Join("../..", path))
		flags := regexp.MustCompile(`--[a-z-]+`).FindAllString(strings.Join(regexp.MustCompile(lines).FindAllString(string(text), -1), " "), -1)
		if err != nil || len(flags) == 0 {
			t.Errorf("%s has no flags: %v", path, err)
		}
		for _, flag := range flags {
			if !strings.Contains(help, flag+" ") {
				t.Errorf("%s has %s, which %s does not take", path, flag, command)
			}
		}
	}
}
