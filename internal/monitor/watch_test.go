package monitor

import (
	"context"
	"io"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// relay counts the connections to a server, and passes nothing on while it is frozen.
type relay struct {
	addr        string
	connections atomic.Int64
	frozen      sync.RWMutex
}

func (l *lab) relay(server string) *relay {
	listener := l.listen()
	r := &relay{addr: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.connections.Add(1)
			inner, err := net.Dial("tcp", server)
			if err != nil {
				_ = client.Close()
				continue
			}
			go r.pass(client, inner)
			go r.pass(inner, client)
		}
	}()
	return r
}

func (r *relay) pass(to, from net.Conn) {
	_, _ = io.Copy(thawed{r, to}, from)
	_ = to.Close()
}

type thawed struct {
	*relay
	to io.Writer
}

func (w thawed) Write(p []byte) (int, error) {
	w.frozen.RLock()
	defer w.frozen.RUnlock()
	return w.to.Write(p)
}

// postgres returns the URL of a new database, by way of a relay.
func (l *lab) postgres() (*url.URL, *relay) {
	u, err := url.Parse(pgtest.NewDatabase(l.t))
	l.must(err)
	r := l.relay(u.Host)
	u.Host = r.addr
	return u, r
}

func says(text string) func(Target) bool {
	return func(t Target) bool { return strings.Contains(strings.Join(t.Errors, "\n"), text) }
}

func TestWatch_AHungTargetHoldsUpNoOther(t *testing.T) {
	l := newLab(t, "triggers")
	// The freeze may come in the middle of a poll, which then lasts until its limit.
	l.pace.patience, l.pace.limit = time.Second, 5*time.Second
	u, wire := l.postgres()
	group := l.open("targets: [{name: a, url: 'sqlite:a.db'}, {name: b, url: '" + u.String() + "'}]")
	l.must(group.Run(t.Context(), pipeline.RunOptions{UntilCaughtUp: true}))
	l.watch(group)
	l.untilTable(1, "b is read", following)

	wire.frozen.Lock()
	thaw := sync.OnceFunc(wire.frozen.Unlock)
	defer thaw()
	l.exec("delete from t where id <= 2")
	twoWait := func(t Table) bool { return t.Backlog != nil && *t.Backlog == 2 }
	l.untilTable(0, "a's backlog shows", twoWait)
	l.untilTarget(1, "b is reported", says("the target has not answered"))
	if table := l.untilTable(1, "b's backlog shows", twoWait); table.State != pipeline.StateUnknown {
		t.Errorf("its table is %s", table.State)
	}
	thaw()
	l.untilTarget(1, "b is dialled again", func(t Target) bool { return len(t.Errors) == 0 && following(t.Tables[0]) })
}

func TestWatch_DoesNotRepeatARefusedLogin(t *testing.T) {
	t.Parallel()
	t.Run("target", func(t *testing.T) {
		l := newLab(t, "triggers")
		u, wire := l.postgres()
		u.User = url.UserPassword("nobody", "wrong")
		l.watch(l.open("target: {url: '" + u.String() + "'}"))
		l.untilTarget(0, "it is refused", says("password"))
		tries := wire.connections.Load()
		l.outlast(3)
		if target := l.Latest().Targets[0]; wire.connections.Load() != tries || !says("password")(target) || len(target.Tables) != 1 {
			t.Errorf("%d connections after the first %d; %+v", wire.connections.Load(), tries, target)
		}
	})
	for _, capture := range []config.Capture{"triggers", "dbtran"} {
		t.Run(string(capture), func(t *testing.T) {
			l := newLab(t, capture)
			server := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(l.source)
			wire := l.relay(server)
			l.source = strings.Replace(l.source, ":sybase@"+server, ":wrong@"+wire.addr, 1)
			l.watch(l.open(oneTarget))
			l.untilTarget(0, "it is refused", says("source.password"))
			l.outlast(3)
			if target := l.Latest().Targets[0]; wire.connections.Load() != 1 || !says("source.password")(target) {
				t.Errorf("%d connections; %+v", wire.connections.Load(), target)
			}
		})
	}
}

// costly is a source with no tables, whose backlogs take some time to count.
type costly struct {
	pipeline.Source
	pipeline.Installer
	cost  time.Duration
	polls atomic.Int64
}

func (c *costly) List(context.Context) ([]pipeline.Object, error) { return nil, nil }

func (c *costly) Backlogs(ctx context.Context) (map[change.Name]pipeline.Backlog, error) {
	c.polls.Add(1)
	select {
	case <-time.After(c.cost):
	case <-ctx.Done():
	}
	return nil, ctx.Err()
}

// watchCostly must be called in a synctest bubble, whose clock is simulated.
func watchCostly(t *testing.T, cost time.Duration, targets int, idle bool) (*Monitor, *costly) {
	m, source := New("test"), &costly{cost: cost}
	var group pipeline.Group
	for range targets {
		group = append(group, &pipeline.Pipeline{
			Config: &config.Pipeline{}, Source: source, Installer: source,
			Dial: func(context.Context) (pipeline.Target, error) { return nil, io.ErrUnexpectedEOF },
		})
	}
	go m.Watch(t.Context(), group, func() bool { return idle }, nil)
	return m, source
}

func TestWatch_Pace(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		cost          time.Duration
		targets       int
		idle, refresh bool
		least, most   int64
	}{
		"cheap":               {cost: ms, targets: 1, least: 300, most: 301},
		"idle":                {cost: ms, targets: 1, idle: true, least: 38, most: 43},
		"idle, but refreshed": {cost: ms, targets: 1, idle: true, refresh: true, least: 599, most: 650},
		"costly":              {cost: 3000 * ms, targets: 1, least: 19, most: 22},
		"costly for three":    {cost: 3000 * ms, targets: 3, least: 19, most: 24},
		"costly, refreshed":   {cost: 3000 * ms, targets: 1, refresh: true, least: 20, most: 23},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, source := watchCostly(t, c.cost, c.targets, c.idle)
				for range 600 {
					if time.Sleep(time.Second); c.refresh {
						m.Refresh()
					}
				}
				if polls := source.polls.Load(); polls < c.least || polls > c.most {
					t.Errorf("%d polls in ten minutes, want %d to %d", polls, c.least, c.most)
				}
			})
		})
	}
}

func TestWatch_GoesOnWhileTheSourceHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, source := watchCostly(t, time.Hour, 1, false)
		time.Sleep(time.Minute)
		if s := m.Latest(); time.Since(s.At) > m.pace.interval || !says("taking long")(s.Targets[0]) {
			t.Errorf("after a minute: %+v", s)
		}
		time.Sleep(10 * time.Minute)
		if source.polls.Load() < 2 {
			t.Error("it has not tried again")
		}
	})
}
