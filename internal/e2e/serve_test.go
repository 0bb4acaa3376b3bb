package e2e

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/server/api"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestServe_SharesPipelines(t *testing.T) {
	one := newLab(t, asesim.Options{})
	one.items("t", 20)
	two, c := one.another(asesim.Options{}), one.cluster(pgtest.NewDatabase(t))
	nodes := []*node{c.launch("a", ""), c.launch("b", ""), c.launch("c", "")}
	for _, n := range nodes {
		n.ready()
	}
	nodes[1].interrupt()
	nodes[2].interrupt()
	a := nodes[0]

	c.must(os.WriteFile(filepath.Join(c.dir, "other"), []byte(strings.Repeat("x", 32)), 0o600))
	c.launch("d", "--key-file other").exits(2, "was made with another key")
	for _, target := range []string{"sqlite:copy.db", "jsonl:copy.jsonl"} {
		if reply := a.try("POST /api/v1/pipelines", one.newPipeline(file{target: target}, "copy")); !strings.HasPrefix(reply, "422") || !strings.Contains(reply, "is a file, which another host") {
			t.Errorf("%s: %s", target, reply)
		}
	}

	// A server that joins is handed its share.
	a.create(one, file{name: "one"}, "copy")
	a.create(two, file{name: "two"}, "copy")
	a.shows("one healthy a", "two healthy a")
	copies := slices.Concat(one.copiedBy(), two.copiedBy())
	stops := []func(){one.trickle(1000), two.trickle(1000)}
	b := c.serve("b", "")
	b.shows("one healthy b", "two healthy a")

	// Either answers for the other's.
	a.answers("/api/v1/pipelines/one/tail", `"after 1`)
	c.expect(ask[api.Affected](b, "POST /pipelines/two/pause", "{}").Tables, "dbo.t")
	b.shows("one healthy b", "two paused a")
	ask[api.Affected](b, "POST /pipelines/two/resume", "{}")
	two.delivers()
	job := ask[api.Job](b, "POST /pipelines/two/verify", "{}")
	b.answers("/api/v1/jobs/"+job.ID, `"state":"done"`)

	// A job ends with its server, and makes room for the next.
	one.pgRows("begin; lock table t")
	job = ask[api.Job](a, "POST /pipelines/one/verify", "{}")
	b.says("pipeline=one job=verify")
	b.kill()
	one.pgRows("commit")
	a.answers("/api/v1/jobs/"+job.ID, "its server stopped, or lost the pipeline")
	a.shows("one healthy a", "two healthy a")
	one.delivers()
	job = ask[api.Job](a, "POST /pipelines/one/verify", "{}")
	a.answers("/api/v1/jobs/"+job.ID, `"state":"done"`)

	// After a clean stop no lease has to run out, which would be notified.
	standby := c.serve("s", "--standby")
	a.interrupt()
	standby.shows("one healthy s", "two healthy s")
	for i, l := range []*lab{one, two} {
		l.delivers()
		stops[i]()
		l.converges("t")
	}
	c.expect(slices.Concat(one.copiedBy(), two.copiedBy()), copies...)
	c.expect(standby.notified(), tookOver("one", "b", "a"))
}

// With its state in SQLite, a server has a healthy pipeline beside two that fail.
func TestServe_ResumesAndKeepsFaultsApart(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 20)
	away, c := l.another(asesim.Options{}), l.cluster("")
	link := l.door()
	link.setDown(true)
	go link.relay(away.addr)

	counter, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	t.Cleanup(func() { _ = counter.Close() })
	var logins atomic.Int32
	go func() {
		for client, err := counter.Accept(); err == nil; client, err = counter.Accept() {
			logins.Add(1)
			splice(client, l.addr)
		}
	}()

	a := c.serve("a", "")
	a.create(away, file{name: "away", sourceURL: "ase://sa:sybase@" + link.Addr().String() + "/demo"}, "copy")
	a.create(l, file{name: "refused", sourceURL: "ase://sa:wrong@" + counter.Addr().String() + "/demo"}, "copy")
	a.create(l, file{name: "sound"}, "copy")
	a.create(l, file{name: "stopped", target: "sqlite:stopped.db", source: "capture: none,"}, "copy")
	ask[api.Pipeline](a, "POST /pipelines/stopped/stop", "")
	a.shows("away failing a", "refused failing a", "sound healthy a", "stopped stopped a")
	copied, stop := l.copiedBy(), l.trickle(1000)

	// The one is tried again and again, and the other never: once by the run, and once by the watch.
	a.answers("/metrics", `syphon_pipeline_restarts_total{pipeline="away"} 3`)
	a.answers("/metrics", `syphon_pipeline_restarts_total{pipeline="refused"} 0`)
	if n := logins.Load(); n > 2 {
		t.Errorf("the wrong password was tried %d times", n)
	}
	l.delivers()
	l.expect(l.fence(), "1")

	a.kill()
	a = c.serve("a", "")
	a.shows("away failing a", "refused failing a", "sound healthy a", "stopped stopped a")
	link.setDown(false)
	a.shows("away healthy a", "refused failing a", "sound healthy a", "stopped stopped a")
	l.delivers()
	stop()
	l.converges("t")
	away.equal("t")
	l.expect(l.copiedBy(), copied...)
	c.launch("a", "").exits(1, "another server is using")
}
