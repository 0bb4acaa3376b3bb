package selftest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site has a table of the user's, a login that may only create tables, and one
// that may do nothing.
const site = `create table orders (id int primary key)
go
insert orders values (1)
exec sp_addlogin maker, 'maker-secret', demo
exec sp_adduser maker
exec sp_addlogin clerk, 'clerk-secret', demo
exec sp_adduser clerk
go
grant create table to maker`

type fixture struct {
	t    *testing.T
	sim  *asesim.Server
	addr string
	// logKeys are those of a source whose agent finds the selftest.
	logKeys string
}

func start(t *testing.T, options asesim.Options, script string) *fixture {
	t.Helper()
	options.Interfaces, options.AgentSecond = filepath.Join(t.TempDir(), "interfaces"), 10*time.Millisecond
	port := agentPort()
	must(t, os.WriteFile(options.Interfaces, fmt.Appendf(nil, "LAB\n\tquery tcp ether 127.0.0.1 %d\n", port), 0o600))
	sim, err := asesim.New(options)
	must(t, err)
	must(t, sim.Run(t.Context(), site+"\ngo\n"+script))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = sim.Serve(listener) }()
	t.Cleanup(func() {
		_ = sim.Close()
		must(t, errors.Join(sim.AgentFaults()...))
	})
	return &fixture{t, sim, listener.Addr().String(), fmt.Sprintf("capture: repagent, repagent: {listen: '127.0.0.1:%d', server: LAB},", port)}
}

var agentPorts atomic.Int32

// agentPort finds a free port below those that the system hands out, since it must
// stay free until a pipeline listens there.
func agentPort() int {
	for {
		port := 10000 + (os.Getpid()*97+int(agentPorts.Add(1)))%10000
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

// options takes user:password, and more keys of the source, each with a comma.
func (f *fixture) options(login, keys string, cases ...string) Options {
	f.t.Helper()
	cfg, err := config.Parse(fmt.Appendf(nil, "{name: t, source: {%s url: 'ase://%s@%s/demo'}, target: {url: 'jsonl:-'}, tables: ['*']}", keys, login, f.addr), "")
	must(f.t, err)
	return Options{Source: &cfg.Source, Writer: Login{"clerk", "clerk-secret"}, Cases: cases, Log: slog.New(slog.DiscardHandler)}
}

const sa = "sa:sybase"

func (f *fixture) source() *ase.Source {
	f.t.Helper()
	source, err := ase.New(f.options(sa, "").Source)
	must(f.t, err)
	f.t.Cleanup(source.Close)
	return source
}

// objects lists all that is in the database but ASE's own.
func (f *fixture) objects() string {
	f.t.Helper()
	var names []string
	must(f.t, f.source().Rows(context.Background(), "select name from sysobjects where type <> 'S' order by name select name from systypes where usertype >= 100",
		func(q *ase.Query) { names = append(names, q.String(0)) }))
	return strings.Join(names, " ")
}

// replication describes the agent, the truncation point, the marks and the server's setting.
func (f *fixture) replication() string {
	f.t.Helper()
	var state []int64
	source := f.source()
	must(f.t, source.Rows(context.Background(), "select is_rep_agent_enabled(db_id()) select count(*) from sysobjects where sysstat < 0 "+selectThreads,
		func(q *ase.Query) { state = append(state, q.Int(0)) }))
	must(f.t, source.Rows(context.Background(), "dbcc gettrunc", func(q *ase.Query) { state = append(state, q.Int(1)) }))
	return fmt.Sprintf("agent %d, marks %d, threads %d, point %d", state[0], state[1], state[2], state[3])
}

func (f *fixture) state() string { return f.objects() + "; " + f.replication() }

// run also requires that the database is left as it was.
func (f *fixture) run(o Options) *Report {
	f.t.Helper()
	before := f.state()
	report, err := Run(f.t.Context(), o)
	must(f.t, err)
	if after := f.state(); after != before {
		f.t.Errorf("the database had %s, and now has %s", before, after)
	}
	return report
}

// together runs subtests several at a time. They mostly wait for locks, so
// t.Parallel, which allows one for each processor, would leave those idle.
type together struct {
	t     *testing.T
	wait  sync.WaitGroup
	slots chan struct{}
}

func newTogether(t *testing.T) *together { return &together{t: t, slots: make(chan struct{}, 6)} }

func (g *together) run(name string, test func(*testing.T)) {
	g.slots <- struct{}{}
	g.wait.Go(func() {
		defer func() { <-g.slots }()
		g.t.Run(name, test)
	})
}
