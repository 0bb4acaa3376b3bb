package connect_test

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"testing"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	sim "github.com/syphon-cdc/syphon/internal/sim/ase"
	anysim "github.com/syphon-cdc/syphon/internal/sim/sqlanywhere"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere/sqlanytest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type aseLab struct {
	*sim.Server
	addr string
}

func newASE(t testing.TB, options sim.Options, script string) aseLab {
	t.Helper()
	server, err := sim.New(options)
	noError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { noError(t, server.Close()) })
	noError(t, server.Run(t.Context(), script))
	return aseLab{server, listener.Addr().String()}
}

// keys are those of a source, for sa.
func (l aseLab) keys() string { return l.keysFor("sa", "sybase") }

func (l aseLab) keysFor(login, password string) string {
	return fmt.Sprintf("url: 'ase://%s@%s/demo', password: %s", login, l.addr, password)
}

func newAnywhere(t *testing.T, statements ...string) (server *sqlanytest.Server, keys string) {
	t.Helper()
	server = sqlanytest.Start(t, anysim.Options{})
	server.Exec(statements...)
	return server, fmt.Sprintf("url: '%s', client: '%s'", server.URL(), server.Client)
}

// document has the keys of a source and a target, and the entries of tables. Without a
// target, it has one that is not connected, as it is when offline is set.
type document struct {
	source, target, tables, except string
	offline                        bool
}

func (d document) open(t testing.TB) *pipeline.Pipeline {
	t.Helper()
	dir := t.TempDir()
	cfg, err := config.Parse(fmt.Appendf(nil, "name: p\nsource: {%s}\ntarget: {%s}\ntables: [%s]\nexcept: [%s]\n",
		d.source, cmp.Or(d.target, "url: 'jsonl:-'"), cmp.Or(d.tables, "'*'"), d.except), dir)
	noError(t, err)
	p, closeAll, err := connect.Open(t.Context(), cfg, connect.Options{
		StateDir: dir, Stdout: io.Discard, Log: slog.New(slog.DiscardHandler), WithoutTarget: d.offline || d.target == "",
	})
	noError(t, err)
	t.Cleanup(closeAll)
	noError(t, p.TargetErr)
	return p
}

func catchUp(t *testing.T, p *pipeline.Pipeline) {
	t.Helper()
	noError(t, p.Run(t.Context(), pipeline.RunOptions{UntilCaughtUp: true}))
}
