package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/syphon-cdc/syphon/internal/server/api"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// cluster is the servers of one test, which have one database and one key.
type cluster struct {
	*lab
	// database is empty for SQLite.
	database, token string
}

func (l *lab) cluster(database string) *cluster {
	l.must(os.WriteFile(filepath.Join(l.dir, "key"), []byte(strings.Repeat("k", 32)), 0o600))
	return &cluster{lab: l, database: database}
}

// storage gives the flags for a server's state. One that has the name again has the same folder.
func (c *cluster) storage(name string) string {
	if c.database == "" {
		return " --state " + name
	}
	return " --state " + name + " --key-file key --database " + c.database
}

// node is a `syphon serve`.
type node struct {
	*process
	*cluster
	name, url string
}

// launch does not wait for the server. Flags override the cluster's.
func (c *cluster) launch(name, flags string) *node {
	return &node{process: c.start("serve --listen 0 --name " + name + c.storage(name) + " " + flags), cluster: c, name: name}
}

func (c *cluster) serve(name, flags string) *node {
	c.t.Helper()
	return c.launch(name, flags).ready()
}

func (n *node) ready() *node {
	n.t.Helper()
	n.url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(n.says("Syphon is serving on").stdout.String())
	if n.token == "" {
		n.token = strings.TrimSpace(n.ok("user token admin" + n.storage(n.name)))
	}
	n.answers("/readyz", "200 ok")
	return n
}

// freeze returns once every thread has stopped.
func (n *node) freeze() {
	n.t.Helper()
	n.must(n.cmd.Process.Signal(syscall.SIGSTOP))
	n.until(func() string {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", n.cmd.Process.Pid)) // the pattern is sound
		for _, thread := range threads {
			if stat, err := os.ReadFile(thread); err == nil && !bytes.Contains(stat, []byte(") T ")) {
				return thread + " is running"
			}
		}
		return ""
	})
}

func (n *node) thaw() { n.must(n.cmd.Process.Signal(syscall.SIGCONT)) }

// try gives the status code and the text of the reply to a request, such as "GET /metrics".
func (n *node) try(request, body string) string {
	n.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequest(method, n.url+path, strings.NewReader(body))
	n.must(err)
	r.Header.Set("Authorization", "Bearer "+n.token)
	r.Header.Set("Content-Type", "application/json")
	reply, err := (&http.Client{Timeout: *patience}).Do(r)
	n.must(err)
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(reply.Body)
	n.must(err)
	return fmt.Sprintf("%d %s", reply.StatusCode, text)
}

// answers waits until a page has that text.
func (n *node) answers(path, text string) {
	n.t.Helper()
	n.until(func() string {
		if reply := n.try("GET "+path, ""); !strings.Contains(reply, text) {
			return fmt.Sprintf("%s of %s lacks %q: %.2000s", path, n.name, text, reply)
		}
		return ""
	})
}

// ask makes a request of the API, which must succeed.
func ask[T any](n *node, request, body string) (reply T) {
	n.t.Helper()
	status, text, _ := strings.Cut(n.try(strings.Replace(request, " ", " /api/v1", 1), body), " ")
	if status[0] != '2' {
		n.t.Fatalf("%s of %s: %s %s", request, n.name, status, text)
	}
	n.must(json.Unmarshal([]byte(text), &reply))
	return reply
}

// document is that of a pipeline from the lab's source, for table t. No repair may hide a change that was lost.
func (l *lab) document(f file) string {
	f.tables, f.more = "t", unwatched
	l.write(f)
	yaml, err := os.ReadFile(filepath.Join(l.dir, "p.yaml"))
	l.must(err)
	return string(yaml)
}

func jsonOf[T api.Text | api.NewPipeline](body T) string {
	text, _ := json.Marshal(body) // they all can be
	return string(text)
}

// newPipeline is the body that creates and starts one.
func (l *lab) newPipeline(f file, from string) string {
	return jsonOf(api.NewPipeline{Text: api.Text{YAML: l.document(f)}, Start: &api.Start{From: from}})
}

func (n *node) create(source *lab, f file, from string) {
	n.t.Helper()
	ask[api.Pipeline](n, "POST /pipelines", source.newPipeline(f, from))
}

// shows waits until the pipelines are these, each as "name health host".
func (n *node) shows(want ...string) {
	n.t.Helper()
	n.until(func() string {
		var got, messages []string
		for _, p := range ask[[]api.Pipeline](n, "GET /pipelines", "") {
			got, messages = append(got, fmt.Sprint(p.Name, " ", p.Health, " ", p.Host)), append(messages, p.Message)
		}
		if slices.Equal(got, want) {
			return ""
		}
		time.Sleep(100 * time.Millisecond)
		return fmt.Sprintf("%s shows %q, want %q; %q", n.name, got, want, messages)
	})
}

// notified gives the start of each notification that there has been, sorted.
func (n *node) notified() (all []string) {
	n.t.Helper()
	for _, note := range ask[[]api.Notification](n, "GET /notifications", "") {
		cause, _, _ := strings.Cut(note.Message, ";")
		all = append(all, note.Pipeline+": "+cause)
	}
	slices.Sort(all)
	return all
}

func tookOver(pipeline, from, to string) string {
	return fmt.Sprintf("%s: server %s stopped renewing its lease, so %s has taken the pipeline over", pipeline, from, to)
}

// another gives the test a further ASE, folder and target, with a table t.
func (l *lab) another(options asesim.Options) *lab {
	sim, err := asesim.New(options)
	l.must(err)
	l.t.Cleanup(func() { _ = sim.Close() })
	other := &lab{t: l.t, sim: sim, dir: l.t.TempDir()}
	other.addr = other.listen()
	other.items("t", 20)
	return other
}

// trickle writes to t until it is stopped. Each transaction adds a row that no later one would
// mend, and changes row 2. Row 1 is left alone.
func (l *lab) trickle(firstID int) (stop func()) {
	var exec func(statements ...string) error
	if l.anywhere != nil {
		session := l.anywhere.Session()
		exec = func(statements ...string) error {
			for _, sql := range statements {
				session.Exec(sql)
			}
			session.Commit()
			return nil
		}
	} else {
		conn := l.session("sa", "sybase")
		exec = func(statements ...string) error {
			return conn.Exec(l.t.Context(), "begin tran\n"+strings.Join(statements, "\n")+"\ncommit")
		}
	}
	done := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		for id := firstID; ; id++ {
			err := exec(fmt.Sprintf("insert into t (id, label) values (%d, 'new')", id), fmt.Sprintf("update t set label = 'after %d' where id = 2", id))
			if err != nil && l.t.Context().Err() == nil {
				l.t.Error(err)
			}
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(done)
		writer.Wait()
	})
	l.t.Cleanup(stop)
	return stop
}

// delivers waits until a change that is made now has reached the target.
func (l *lab) delivers() {
	l.t.Helper()
	label := fmt.Sprint(time.Now().UnixNano())
	l.change("update t set label = '" + label + "' where id = 3")
	l.untilRows(func() []string { return l.pgRows("select label from t where id = 3") }, label)
}

// fence counts the runs that have claimed the target.
func (l *lab) fence() []string { return l.pgRows("select fence from syphon.pipelines") }

// copiedBy changes if t is copied again.
func (l *lab) copiedBy() []string { return l.pgRows("select xmin from t where id = 1") }
