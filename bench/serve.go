package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/syphon-cdc/syphon/internal/server/api"
)

// node is a `syphon serve`, which goes on until it is killed or the job ends.
type node struct {
	follower
	rig        *rig
	cmd        *exec.Cmd
	url, token string
}

// serve returns once the server answers. storage is the flags for its database, if that is not SQLite.
func (r *rig) serve(name string, storage []string, flags ...string) *node {
	storage = append([]string{"--state", name}, storage...)
	logPath := filepath.Join(r.dir, name+".log")
	logFile := got(os.Create(logPath))
	n := &node{rig: r, cmd: exec.Command(r.program, append(append([]string{"serve", "--listen", "0", "--name", name}, storage...), flags...)...)}
	n.cmd.Dir, n.cmd.Stdout, n.cmd.Stderr = r.dir, logFile, logFile
	must(errors.Join(n.cmd.Start(), logFile.Close()))
	n.pid = n.cmd.Process.Pid
	r.later(n.kill)
	r.until(time.Minute, 50*time.Millisecond, func() bool {
		text := got(os.ReadFile(logPath))
		if bytes.Contains(text, []byte("syphon: ")) {
			must(fmt.Errorf("syphon failed:\n%s", text))
		}
		n.url = string(regexp.MustCompile(`http://127\.0\.0\.1:\d+`).Find(text))
		return n.url != ""
	})
	n.token = strings.TrimSpace(r.command(r.program, append([]string{"user", "token", "admin"}, storage...)...))
	return n
}

func (n *node) kill() {
	_ = n.cmd.Process.Kill() // it may have ended
	_ = n.cmd.Wait()
}

func (n *node) call(method, path string, body []byte) []byte {
	request := got(http.NewRequestWithContext(n.rig.ctx, method, n.url+"/api/v1"+path, bytes.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+n.token)
	request.Header.Set("Content-Type", "application/json")
	reply := got(http.DefaultClient.Do(request))
	defer func() { _ = reply.Body.Close() }()
	text := got(io.ReadAll(reply.Body))
	if reply.StatusCode >= http.StatusMultipleChoices {
		must(fmt.Errorf("%s %s: %s", method, path, text))
	}
	return text
}

// document is that of the pipeline for a table, with every setting at its default.
func (r *rig) document(addr string, table int) api.Text {
	return api.Text{YAML: fmt.Sprintf("name: p%d\nsource: {%s}\ntarget: {%s}\ntables: [t%[1]d]\n", table, r.aseKeys(addr), r.postgresKeys())}
}

func (n *node) create(document api.Text) {
	n.call(http.MethodPost, "/pipelines", got(json.Marshal(api.NewPipeline{Text: document, Start: &api.Start{}})))
}

// awaitHealth returns once every pipeline is healthy on that host.
func (n *node) awaitHealth(host string) {
	deadline := time.Now().Add(5 * time.Minute)
	n.rig.until(10*time.Minute, 250*time.Millisecond, func() bool {
		var all []api.Pipeline
		must(json.Unmarshal(n.call(http.MethodGet, "/pipelines", nil), &all))
		for _, p := range all {
			if p.Health == api.Healthy && p.Host == host {
				continue
			} else if time.Now().After(deadline) {
				must(fmt.Errorf("pipeline %s is %s on %q: %s", p.Name, p.Health, p.Host, p.Message))
			}
			return false
		}
		return true
	})
}

// peakMegabytes is the most that has been resident since the program began.
func (n *node) peakMegabytes() float64 {
	status := got(os.ReadFile(fmt.Sprintf("/proc/%d/status", n.pid)))
	return got(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)) * 1024 / 1e6
}

// fleetJob starts a server afresh for each run. The first copies, and the others resume after kill -9.
func fleetJob(r *rig) {
	pipelines, rows := r.size(100), r.size(10_000)
	r.numbers(rows)
	r.ase("update numbers set n = -n") // traffic's ids start at 0
	for i := range pipelines {
		t := table{fmt.Sprint("t", i), orders.columns}
		r.create(t, 0)
		r.ase("%s", t.insert(-rows-1, 0))
	}
	link := r.proxy(0)
	t := &traffic{rig: r, conn: r.connectASE(), tables: pipelines, watched: pipelines}
	var memory, starts, lags, busy, idle, sources, targets series
	for run := range r.runs {
		began := time.Now()
		n := r.serve("a", nil)
		for i := 0; run == 0 && i < pipelines; i++ {
			n.create(r.document(link.addr, i))
		}
		// What the last process reported may still be shown, so a change has to arrive too.
		n.awaitHealth("a")
		if t.run(1000, pipelines, 0, 100*time.Millisecond); run > 0 {
			starts.add(time.Since(began).Seconds())
		}
		var lag []float64
		busy.add(n.load(func() { _, lag = t.run(1000, 10, r.period(10*time.Second), 100*time.Millisecond) }))
		lags.add(lag[len(lag)*99/100])
		sources.add(float64(link.now()))
		targets.add(got(strconv.ParseFloat(r.sql("select count(*) from pg_stat_activity where application_name = 'syphon'"), 64)))
		r.sleep(r.period(5 * time.Second))
		idle.add(n.load(func() { r.sleep(r.period(20 * time.Second)) }))
		n.awaitHealth("a")
		memory.add(n.peakMegabytes())
		n.kill()
	}
	for i := range pipelines {
		r.expect(rows+len(t.sent)/pipelines, "select count(*) from t%d", i)
	}
	title := fmt.Sprintf("%d pipelines on one server", pipelines)
	r.goal(fmt.Sprintf("%s, which all begin by copying %s rows: peak memory", title, short(rows)), memory[:1], "MB", atMost(1000))
	if r.runs > 1 {
		r.goal(title+", resumed: peak memory", memory[1:], "MB", atMost(1000))
		r.figure(title+": from a restart until each has delivered a change", starts, "s")
	}
	r.figure(title+", 1000 changes/s in all: p99 of commit to visible", lags, "s")
	r.figure(title+", 1000 changes/s in all: processor time", busy, "% of a core")
	r.figure(title+", idle: processor time", idle, "% of a core")
	r.figure(title+": connections to the source", sources, "")
	r.figure(title+": connections to the target", targets, "")
}

// load is the percentage of a core that the server uses during work.
func (n *node) load(work func()) float64 {
	began, used := time.Now(), n.cpu()
	work()
	return (n.cpu() - used).Seconds() / time.Since(began).Seconds() * 100
}

// takeoverJob has two standbys replace each other in turn. goal may be nil.
func takeoverJob(r *rig, goal *limit) {
	must(os.WriteFile(filepath.Join(r.dir, "key"), []byte(rand.Text()+rand.Text()), 0o600))
	storage := []string{"--database", r.pgURL, "--key-file", "key"}
	r.create(table{"t0", orders.columns}, 0)
	names := []string{"a", "b"}
	holder := r.serve(names[0], storage, "--standby")
	holder.create(r.document(r.addr, 0))
	t := &traffic{rig: r, conn: r.connectASE(), tables: 1, watched: 1}
	for _, fault := range []struct {
		name   string
		signal syscall.Signal
	}{{"kill -9", syscall.SIGKILL}, {"SIGSTOP", syscall.SIGSTOP}} {
		var waits series
		for run := range r.runs {
			standby := r.serve(names[1], storage, "--standby")
			standby.awaitHealth(names[0])
			// The fault comes under writes, and at another point between two renewals each time.
			t.run(200, 1, 5*time.Second+time.Duration(run)*time.Second/time.Duration(r.runs), 10*time.Millisecond)
			must(t.send(r.ctx, 100))
			began := time.Now()
			must(holder.cmd.Process.Signal(fault.signal))
			if r.capture != "" {
				r.placeAgent() // a frozen process keeps its port
				standby.call(http.MethodPut, "/pipelines/p0/document", got(json.Marshal(r.document(r.addr, 0))))
			}
			t.run(1, 1, 0, 10*time.Millisecond)
			waits.add(time.Since(began).Seconds())
			t.expectAll()
			holder.kill()
			holder, names[0], names[1] = standby, names[1], names[0]
		}
		r.goal(r.titled("From "+fault.name+" until a standby has delivered a new change"), waits, "s", goal)
	}
}
