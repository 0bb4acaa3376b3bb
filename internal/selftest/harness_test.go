package selftest

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"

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
}

func start(t *testing.T, options asesim.Options, script string) *fixture {
	t.Helper()
	sim, err := asesim.New(options)
	must(t, err)
	must(t, sim.Run(t.Context(), site+"\ngo\n"+script))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = sim.Serve(listener) }()
	t.Cleanup(func() { _ = sim.Close() })
	return &fixture{t, sim, listener.Addr().String()}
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

// run also requires that the database is left as it was.
func (f *fixture) run(o Options) *Report {
	f.t.Helper()
	before := f.objects()
	report, err := Run(f.t.Context(), o)
	must(f.t, err)
	if after := f.objects(); after != before {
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
