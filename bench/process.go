package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// command runs a program in the job's folder, and returns its output.
func (r *rig) command(name string, args ...string) string { return got(r.tryCommand(name, args...)) }

func (r *rig) tryCommand(name string, args ...string) (string, error) {
	cmd := exec.CommandContext(r.ctx, name, args...)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), "XDG_STATE_HOME="+r.dir, "TDSVER=5.0", "LC_ALL=C.UTF-8", "FREETDSCONF="+filepath.Join(r.dir, "freetds.conf"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, out)
	}
	return string(out), nil
}

func (r *rig) syphon(args ...string) { r.command(r.program, args...) }

func (r *rig) catchUp() { r.syphon("run", "p.yaml", "--until-caught-up") }

// launcherArgument makes this program a launcher. Linux counts a parent's
// memory into its child's peak, and the benchmark holds the simulator's.
const launcherArgument = "launch"

// launch runs a command, and prints its peak resident kilobytes.
func launch(args []string) int {
	cmd := exec.Command(args[0], args[1:]...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v\n%s", err, out)
		return 1
	}
	fmt.Println(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	return 0
}

func (r *rig) catchUpMeasured(p *profile) (seconds, megabytes float64) {
	return r.measured(p, "run", "p.yaml", "--until-caught-up")
}

// measured returns the seconds of one of Syphon's commands, and its peak resident megabytes.
func (r *rig) measured(p *profile, args ...string) (seconds, megabytes float64) {
	seconds = r.profiled(p, func() {
		out := r.command(got(os.Executable()), append([]string{launcherArgument, r.program}, args...)...)
		megabytes = got(strconv.ParseFloat(strings.TrimSpace(out), 64)) * 1024 / 1e6
	})
	return seconds, megabytes
}

// follower is a run that goes on until the job ends.
type follower struct{ pid int }

// follow returns once that many tables are being followed.
func (r *rig) follow(tables int) follower {
	logPath := filepath.Join(r.dir, "run.log")
	logFile := got(os.Create(logPath))
	cmd := exec.Command(r.program, "run", "p.yaml")
	cmd.Dir, cmd.Stderr, cmd.Env = r.dir, logFile, append(os.Environ(), "XDG_STATE_HOME="+r.dir)
	must(errors.Join(cmd.Start(), logFile.Close()))
	r.later(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	r.until(5*time.Minute, 100*time.Millisecond, func() bool {
		text := got(os.ReadFile(logPath))
		if bytes.Contains(text, []byte("level=ERROR")) || bytes.Contains(text, []byte("\nsyphon: ")) {
			must(fmt.Errorf("syphon failed:\n%s", text))
		}
		return bytes.Count(text, []byte("msg=following")) >= tables
	})
	return follower{cmd.Process.Pid}
}

func (r *rig) until(limit, interval time.Duration, done func() bool) {
	for deadline := time.Now().Add(limit); !done(); r.sleep(interval) {
		if time.Now().After(deadline) {
			must(fmt.Errorf("nothing came within %s", limit))
		}
	}
}

// cpu is the processor time that the process has used, in user and kernel mode.
func (f follower) cpu() time.Duration {
	stat := string(got(os.ReadFile(fmt.Sprintf("/proc/%d/stat", f.pid))))
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	return time.Duration(got(strconv.Atoi(fields[11]))+got(strconv.Atoi(fields[12]))) * clockTick
}
