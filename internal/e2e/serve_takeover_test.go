package e2e

import (
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/server/api"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	anysim "github.com/syphon-cdc/syphon/internal/sim/sqlanywhere"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere/sqlanytest"
)

// A server holds a pipeline under each capture. It freezes within their transactions, and
// comes back. Then it has to take over in turn, with spools that have gone stale.
func TestServe_TakesOver(t *testing.T) {
	triggers := newLab(t, asesim.Options{})
	triggers.items("t", 20)
	interfaces := filepath.Join(t.TempDir(), "interfaces")
	agent := triggers.another(asesim.Options{Interfaces: interfaces, AgentSecond: 10 * time.Millisecond})
	dbtran := &lab{t: t, anywhere: sqlanytest.Start(t, anysim.Options{}), dir: t.TempDir()}
	dbtran.parts(20, "t")
	sources := []*lab{agent, dbtran, triggers}
	write := func(firstID int) (stopAndCompare func()) {
		var stops []func()
		for _, l := range sources {
			stops = append(stops, l.trickle(firstID))
		}
		return func() {
			t.Helper()
			for i, l := range sources {
				l.delivers()
				stops[i]()
				l.converges("t")
			}
		}
	}

	// The address floats by a change of port, which a frozen server would not give up. Likewise, only new connections follow it.
	float := func() string {
		port := agentPort()
		agent.agentAddr = "127.0.0.1:" + port
		agent.must(os.WriteFile(interfaces, []byte("LAB\n\tquery tcp ether 127.0.0.1 "+port+"\n"), 0o600))
		return agent.document(file{name: "agent"})
	}
	c := triggers.cluster(pgtest.NewDatabase(t))
	c.env = []string{"SQLANY17=" + dbtran.anywhere.Client}
	a, b := c.serve("a", ""), c.serve("b", "--standby")
	float()
	b.create(agent, file{name: "agent"}, "copy")
	b.create(dbtran, file{name: "dbtran"}, "copy")
	b.create(triggers, file{name: "triggers"}, "copy")
	b.shows("agent healthy a", "dbtran healthy a", "triggers healthy a")
	var copies []string
	for _, l := range sources {
		copies = append(copies, l.copiedBy()...)
		l.pgRows("begin; select from t where id = 2 for update")
	}

	compare := write(1000)
	for _, l := range sources {
		l.untilRows(func() []string {
			return l.pgRows("select distinct 1 from pg_locks where not granted and pg_backend_pid() = any (pg_blocking_pids(pid))")
		}, "1")
	}
	a.freeze()
	for _, l := range sources {
		l.pgRows("commit")
		l.untilRows(func() []string {
			return l.pgRows("select distinct 1 from pg_stat_activity where datname = current_database() and state = 'idle in transaction' and backend_xid is not null")
		}, "1")
	}
	ask[api.Document](b, "PUT /pipelines/agent/document", jsonOf(api.Text{YAML: float()}))
	b.shows("agent healthy b", "dbtran healthy b", "triggers healthy b")
	compare()
	b.says("the Replication Agent hangs, so it is stopped and started again")

	// With no more writes, anything stale would stay. The standby gives back what has no spool.
	a.thaw()
	for _, name := range []string{"agent", "dbtran", "triggers"} {
		a.says(`no longer holds it" pipeline=` + name + ` reason="another host has its lease`)
	}
	a.shows("agent healthy b", "dbtran healthy b", "triggers healthy a")
	for _, l := range sources {
		l.equal("t")
	}
	c.expect(slices.Concat(agent.fence(), dbtran.fence(), triggers.fence()), "2", "2", "3")

	// Neither source keeps the log that lies between a's spool and the target.
	compare = write(100_000)
	compare()
	agent.ase("dump tran demo with truncate_only")
	dbtran.anywhere.RenameLog()
	dbtran.delivers()
	dbtran.delivers()
	dbtran.anywhere.HideRenamedLogs()
	compare = write(200_000)
	agent.delivers()
	b.kill()
	a.shows("agent healthy a", "dbtran healthy a", "triggers healthy a")
	compare()
	c.expect(slices.Concat(agent.copiedBy(), dbtran.copiedBy(), triggers.copiedBy()), copies...)
	c.expect(a.notified(), tookOver("agent", "a", "b"), tookOver("agent", "b", "a"),
		tookOver("dbtran", "a", "b"), tookOver("dbtran", "b", "a"), tookOver("triggers", "a", "b"))
	if said := a.output() + b.output(); strings.Contains(said, "gap in") || strings.Contains(said, "repair") {
		t.Error("a takeover has left a gap")
	}
	for _, fault := range agent.sim.AgentFaults() {
		t.Error(fault)
	}
}

// A server loses the control database while it checks a pipeline that is to start from now.
// Then both lose it.
func TestServe_OutlastsItsDatabase(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 20)
	control := pgtest.NewServer(t, pgtest.Options{})
	c, link := l.cluster(control.URL("postgres")), l.door()
	address, err := url.Parse(c.database)
	l.must(err)
	go link.relay(address.Host)
	a, b := c.serve("a", "--database "+strings.Replace(c.database, address.Host, link.Addr().String(), 1)), c.serve("b", "--standby")

	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.ase("insert t values (99, 'skipped')")
	// Only a run's checks ask for the login's roles.
	gate, held, release := l.holdOnce("proc_role")
	b.create(l, file{sourceURL: "ase://sa:sybase@" + gate + "/demo"}, "now")
	l.untilClosed(held)
	link.setDown(true)
	b.shows("test healthy b")
	ask[api.Affected](b, "POST /pipelines/test/pause", "{}")
	l.ase("insert t values (100, 'waiting')")
	close(release)
	a.says("it waits until its lease can be confirmed")
	l.expect(l.fence(), "2")

	// This is what a server has in mind that froze just after it had confirmed its lease.
	(&lab{t: t, pgURL: c.database}).pgRows("update syphon_server.pipelines set start_from = 'now'")
	link.setDown(false)
	a.says(`reason="another host has its lease`)
	ask[api.Affected](a, "POST /pipelines/test/resume", "{}")
	b.shows("test healthy a")
	l.untilRows(func() []string { return l.pgRows("select * from t where id > 20") }, "100|waiting")
	l.expect(l.fence(), "3")

	l.ase("delete t where id = 99")
	stop := l.trickle(1000)
	a.answers("/metrics", "syphon_server_database_up 1\n")
	l.must(control.Crash())
	a.answers("/readyz", "503 the server's own database is out of reach")
	b.answers("/readyz", "503")
	a.answers("/metrics", "syphon_server_database_up 0\n")
	a.answers("/healthz", "200 ok")
	a.answers("/api/v1/pipelines", "503")
	l.delivers()

	l.must(control.Restart())
	a.answers("/metrics", "syphon_server_database_up 1\n")
	b.answers("/readyz", "200 ok")
	b.shows("test healthy a")
	l.delivers()
	stop()
	l.converges("t")
	l.expect(l.fence(), "3")
	l.expect(b.notified(), tookOver("test", "a", "b"))
}

func (l *lab) untilClosed(c <-chan struct{}) {
	l.t.Helper()
	select {
	case <-c:
	case <-time.After(*patience):
		l.t.Fatal("gave up waiting for a request")
	}
}

// holdOnce is holdAt, but lets later requests with that text pass meanwhile.
func (l *lab) holdOnce(text string) (addr string, held, release chan struct{}) {
	first, held, release := l.holdAt(text)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	l.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			select {
			case <-held:
				splice(client, l.addr)
			default:
				splice(client, first)
			}
		}
	}()
	return listener.Addr().String(), held, release
}

func splice(client net.Conn, addr string) {
	server, err := net.Dial("tcp", addr)
	if err != nil {
		_ = client.Close()
		return
	}
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			_ = ends[0].Close()
		}()
	}
}
