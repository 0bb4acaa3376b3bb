package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// process is a run of the program.
type process struct {
	rig *rig
	cmd *exec.Cmd
	// log is the file that has its standard error.
	log    string
	stdout strings.Builder // not to be read before ended is closed
	ended  chan struct{}
}

// start runs a command on the rig's pipeline file.
func (r *rig) start(command string, args ...string) *process {
	r.t.Helper()
	return r.launch(r.state, command, append([]string{pipelineFile}, args...)...)
}

// launch runs any command, with that state folder.
func (r *rig) launch(state, command string, args ...string) *process {
	r.t.Helper()
	log, err := os.CreateTemp(r.dir, command+"-*.log")
	must(r.t, err)
	defer func() { _ = log.Close() }() // the process has its own copy
	p := &process{rig: r, log: log.Name(), ended: make(chan struct{})}
	p.cmd = exec.Command(r.program, append([]string{command}, args...)...)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = r.dir, &p.stdout, log
	p.cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+filepath.Join(r.dir, state))
	must(r.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the outcome is read from ProcessState
		close(p.ended)
	}()
	r.processes = append(r.processes, p)
	return p
}

// endProcesses shows the last runs if the test has failed.
func (r *rig) endProcesses() {
	for _, p := range r.processes {
		p.kill()
	}
	if r.t.Failed() {
		runs := slices.DeleteFunc(r.processes, func(p *process) bool { return p.cmd.Args[1] != "run" })
		for _, p := range runs[max(0, len(runs)-3):] {
			r.t.Logf("%v: %v\n%s", p.cmd.Args[1:], p.cmd.ProcessState, p.lastWords())
		}
	}
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.ended
}

func (p *process) freeze() { p.signal(syscall.SIGSTOP) }
func (p *process) thaw()   { p.signal(syscall.SIGCONT) }

func (p *process) signal(s syscall.Signal) {
	p.rig.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.rig.t.Fatalf("the program has ended by itself: %v", err)
	}
}

// children lists the processes that p has started, and that are alive.
func (p *process) children() (pids []int) {
	entries, err := os.ReadDir("/proc")
	must(p.rig.t, err)
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil && parentOf(pid) == p.cmd.Process.Pid {
			pids = append(pids, pid)
		}
	}
	return pids
}

// parentOf gives 0 for a process that has ended.
func parentOf(pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent); err != nil || state == "Z" {
		return 0
	}
	return parent
}

func (p *process) exitCode() int {
	p.rig.t.Helper()
	p.rig.await("the program's end", p.ended, nil)
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) output() string {
	text, err := os.ReadFile(p.log)
	must(p.rig.t, err)
	return string(text)
}

func (p *process) lastWords() string {
	text := p.output()
	return text[max(0, len(text)-2000):]
}

// says waits until the process has logged text.
func (p *process) says(text string) {
	p.rig.t.Helper()
	p.rig.until("the program to say "+text, func() bool { return strings.Contains(p.output(), text) })
}

// reaches waits until the process is held by the trap.
func (p *process) reaches(t *trap) {
	p.rig.t.Helper()
	p.rig.await(t.name, t.sprung, p.ended)
}

// ok runs a command that must succeed, and returns its standard output.
func (r *rig) ok(command string, args ...string) string {
	r.t.Helper()
	if r.beside != nil {
		args = append(args, "--target", "kafka")
	}
	p := r.start(command, args...)
	if code := p.exitCode(); code != 0 {
		r.t.Fatalf("%s exited with %d:\n%s%s", command, code, &p.stdout, p.lastWords())
	}
	return p.stdout.String()
}

type tableStatus struct {
	Table, State, Error string
	Backlog             *int64
}

func (s tableStatus) name() string { return s.Table[strings.IndexByte(s.Table, '.')+1:] }

// status also holds the program to its word: once both of the bank's tables are
// said to be following, the teller watches them.
func (r *rig) status() []tableStatus {
	r.t.Helper()
	var status struct{ Tables []tableStatus }
	must(r.t, json.Unmarshal([]byte(r.ok("status", "--json")), &status))
	if len(status.Tables) != len(r.tables) {
		r.t.Fatalf("status lists %v", status.Tables)
	}
	astray := func(s tableStatus) bool { return isBank(s.name()) && s.State != "following" }
	if r.teller != nil && !slices.ContainsFunc(status.Tables, astray) {
		r.teller.watch(true)
	}
	return status.Tables
}
