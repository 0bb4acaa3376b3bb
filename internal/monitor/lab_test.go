package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	anysim "github.com/syphon-cdc/syphon/internal/sim/sqlanywhere"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere/sqlanytest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// lab is a source with a table t of 20 rows, and a monitor that polls quickly.
type lab struct {
	*Monitor
	t   *testing.T
	dir string
	// source is that section's keys, and table the name of t.
	source, table string
	exec          func(sql string)
}

func newLab(t *testing.T, capture config.Capture) *lab {
	t.Parallel()
	l := &lab{Monitor: New("test"), t: t, dir: t.TempDir()}
	l.pace.interval, l.pace.straggle = 20*time.Millisecond, 20*time.Millisecond
	if capture == "dbtran" {
		server := sqlanytest.Start(t, anysim.Options{})
		l.source, l.table = fmt.Sprintf("url: '%s', client: '%s', poll: 100ms", server.URL(), server.Client), "dba.t"
		l.exec = func(sql string) { server.Exec(sql) }
	} else {
		l.startASE(capture)
	}
	l.exec("create table t (id int not null primary key, label varchar(30) null)")
	for id := 1; id <= 20; id++ {
		l.exec(fmt.Sprintf("insert into t values (%d, 'item')", id))
	}
	return l
}

func (l *lab) startASE(capture config.Capture) {
	interfaces := filepath.Join(l.dir, "interfaces")
	sim, err := asesim.New(asesim.Options{Interfaces: interfaces, AgentSecond: 10 * time.Millisecond})
	l.must(err)
	listener := l.listen()
	go func() { _ = sim.Serve(listener) }()
	l.t.Cleanup(func() { _ = sim.Close() })
	l.source, l.table = fmt.Sprintf("url: 'ase://sa:sybase@%s/demo', capture: %s", listener.Addr(), capture), "dbo.t"
	l.exec = func(sql string) { l.must(sim.Run(context.Background(), sql)) }
	if capture == config.CaptureRepAgent {
		port := agentPort()
		l.must(os.WriteFile(interfaces, []byte("LAB\n\tquery tcp ether 127.0.0.1 "+port+"\n"), 0o600))
		l.source += ", repagent: {listen: '127.0.0.1:" + port + "', server: LAB}"
	}
}

// agentPort finds a free port below those that the system hands out, and that other packages' tests take.
func agentPort() string {
	for n := os.Getpid(); ; n++ {
		port := strconv.Itoa(15000 + n%4000)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

func (l *lab) listen() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	l.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

const (
	oneTarget  = "target: {url: 'sqlite:a.db'}"
	twoTargets = "targets: [{name: a, url: 'sqlite:a.db'}, {name: b, url: 'jsonl:b.jsonl'}]"
)

// open builds the pipeline for t, with the further lines of its file.
func (l *lab) open(lines ...string) pipeline.Group {
	l.t.Helper()
	cfg, err := config.Parse(fmt.Appendf(nil, "name: test\nsource: {%s}\ntables: [t]\n%s\n", l.source, strings.Join(lines, "\n")), l.dir)
	l.must(err)
	group, closeSource, err := connect.Group(cfg, connect.Options{StateDir: l.dir, Log: slog.New(slog.NewTextHandler(l.t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))})
	l.must(err)
	l.t.Cleanup(closeSource)
	return group
}

// start does work in the background, until the test ends or stop is called.
func (l *lab) start(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	working.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		working.Wait()
	}
	l.t.Cleanup(stop)
	return stop
}

func (l *lab) watch(group pipeline.Group) {
	l.start(func(ctx context.Context) { l.Watch(ctx, group, nil, nil) })
}

func (l *lab) run(group pipeline.Group, options pipeline.RunOptions) (stop func()) {
	return l.start(func(ctx context.Context) {
		if err := group.Run(ctx, l.Observe(options)); err != nil {
			l.t.Error(err)
		}
	})
}

func (l *lab) until(what string, met func() bool) {
	l.t.Helper()
	for deadline := time.Now().Add(time.Minute); !met(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.t.Fatalf("gave up waiting until %s; the snapshot is %+v", what, l.Latest())
		}
	}
}

// untilTarget waits for the target in that place of a snapshot to meet a condition.
func (l *lab) untilTarget(i int, what string, met func(Target) bool) (found Target) {
	l.t.Helper()
	l.until(what, func() bool {
		s := l.Latest()
		if s != nil {
			found = s.Targets[i]
		}
		return s != nil && met(found)
	})
	return found
}

// untilTable is untilTarget for the target's one table.
func (l *lab) untilTable(i int, what string, met func(Table) bool) Table {
	l.t.Helper()
	return l.untilTarget(i, what, func(t Target) bool { return len(t.Tables) == 1 && met(t.Tables[0]) }).Tables[0]
}

func following(t Table) bool { return t.State == pipeline.StateFollowing }

// outlast waits for that many more polls of the first target to end.
func (l *lab) outlast(polls int) {
	l.t.Helper()
	var last time.Time
	for range polls + 1 {
		last = l.untilTarget(0, "another poll", func(t Target) bool { return t.Polled.After(last) }).Polled
	}
}
