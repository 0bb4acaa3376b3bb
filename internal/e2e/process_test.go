package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// process is a run of the program.
type process struct {
	lab            *lab
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

// start runs the program with a command line that is split at spaces.
func (l *lab) start(line string) *process {
	l.t.Helper()
	p := &process{lab: l, cmd: exec.Command(program, strings.Fields(line)...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = l.dir, &p.stdout, &p.stderr
	p.cmd.Env = append(append(os.Environ(), "XDG_STATE_HOME="+filepath.Join(l.dir, "state")), l.env...)
	l.must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the exit code is read from ProcessState
		close(p.ended)
	}()
	l.t.Cleanup(func() {
		p.kill()
		if l.t.Failed() {
			l.t.Logf("syphon %s\n%.4000s%.6000s", line, p.stdout.String(), p.stderr.String())
		}
	})
	return p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.ended
}

// exits waits for the exit code, and for texts that the output must hold.
func (p *process) exits(code int, texts ...string) *process {
	t := p.lab.t
	t.Helper()
	select {
	case <-p.ended:
	case <-time.After(*patience):
		t.Fatalf("%v did not end", p.cmd.Args[1:])
	}
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		t.Fatalf("%v exited with %d, want %d", p.cmd.Args[1:], got, code)
	}
	for _, text := range texts {
		if !strings.Contains(p.output(), text) {
			t.Fatalf("%v did not say %q", p.cmd.Args[1:], text)
		}
	}
	return p
}

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }

// says waits until the process has printed text.
func (p *process) says(text string) *process {
	p.lab.t.Helper()
	p.lab.until(func() string {
		if !strings.Contains(p.output(), text) {
			return fmt.Sprintf("%v has not said %q", p.cmd.Args[1:], text)
		}
		return ""
	})
	return p
}

// interrupt is Ctrl-C, after which the exit must be clean.
func (p *process) interrupt() {
	p.lab.t.Helper()
	p.lab.must(p.cmd.Process.Signal(os.Interrupt))
	p.exits(0)
}

// ok runs a command that must succeed, and returns its standard output.
func (l *lab) ok(line string, texts ...string) string {
	l.t.Helper()
	return l.start(line).exits(0, texts...).stdout.String()
}

// fails runs a command that must exit with 1.
func (l *lab) fails(line string, texts ...string) *process {
	l.t.Helper()
	return l.start(line).exits(1, texts...)
}

const catchUp = "run p.yaml --until-caught-up"

type tableStatus struct {
	Table, State, Error, Warning string
	Backlog                      *int
	Replaced                     int `json:"replaced_values"`
	SetAside                     int `json:"set_aside_rows"`
	Verified                     *struct{ Differences, Unrepaired int }
}

// status returns one table's line of `status --json`.
func (l *lab) status(table string) tableStatus {
	l.t.Helper()
	var status struct{ Tables []tableStatus }
	l.must(json.Unmarshal([]byte(l.ok("status p.yaml --json")), &status))
	for _, s := range status.Tables {
		if s.Table == table {
			return s
		}
	}
	l.t.Fatalf("status has no table %s", table)
	return tableStatus{}
}

func (l *lab) untilState(table, state string) {
	l.t.Helper()
	l.untilRows(func() []string { return []string{l.status(table).State} }, state)
}

// events gives JSON lines as "op before after", with "?" and the columns that
// are unavailable.
func (l *lab) events(lines string) []string {
	l.t.Helper()
	var events []string
	for line := range strings.Lines(lines) {
		var e struct {
			Op            string
			Before, After json.RawMessage
			Unavailable   []string
		}
		l.must(json.Unmarshal([]byte(line), &e))
		event := fmt.Sprintf("%s %s %s", e.Op, e.Before, e.After)
		if len(e.Unavailable) > 0 {
			event += " ?" + strings.Join(e.Unavailable, ",")
		}
		events = append(events, strings.ReplaceAll(event, `"`, ""))
	}
	return events
}
