package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
	"github.com/syphon-cdc/syphon/internal/server/webhook"
)

func TestRoom(t *testing.T) {
	t.Parallel()
	// A host is a letter, and a capital one is a standby. So is each lease's holder, or a dot.
	for _, c := range []struct {
		hosts, holders string
		want           int
	}{
		{"a", "...", 3},
		{"ab", "...", 2},
		{"ab", "aaa", -1},
		{"ba", "aaa", 2},
		{"abc", "aab.", 0},
		{"aB", "..B", 3},
		{"Ba", "..B", -1},
		{"BC", "...", 2},
		{"B", "B..", 2},
	} {
		var hosts []store.Host
		var leases []store.Lease
		for _, name := range strings.Split(c.hosts, "") {
			hosts = append(hosts, store.Host{ID: name, Standby: name < "a"})
		}
		for _, holder := range strings.Split(c.holders, "") {
			leases = append(leases, store.Lease{Holder: strings.Trim(holder, ".")})
		}
		if got := room(hosts[0], hosts, leases); got != c.want {
			t.Errorf("the first of %s has room for %d of %s, want %d", c.hosts, got, c.holders, c.want)
		}
	}
}

func TestLocate(t *testing.T) {
	t.Parallel()
	// Each host has the address (+), lacks it (-), or has not looked (?). The first one asks.
	for signs, want := range map[string]whereabouts{
		"+-": here, "+-+": here, "-+": elsewhere, "--+": elsewhere, "?+": unsought, "?-": unsought,
		"++": anywhere, "--": anywhere, "+?": anywhere, "-?": anywhere, "?": anywhere,
	} {
		var hosts []store.Host
		for i, sign := range signs {
			hosts = append(hosts, store.Host{ID: fmt.Sprint(i), Addresses: map[rune]map[string]bool{'+': {"vip": true}, '-': {"vip": false}}[sign]})
		}
		if got := locate("0", hosts, "vip"); got != want {
			t.Errorf("%s: got %d, want %d", signs, got, want)
		}
		if got := locate("0", hosts, ""); got != anywhere {
			t.Errorf("%s, for no address: got %d", signs, got)
		}
	}
}

func TestFloatingAddress(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ listen, advertise, want string }{
		{":5100", "", ""}, {"0.0.0.0:5100", "", ""}, {"[::]:5100", "vip:1", "vip"}, {"192.0.2.1:5100", "nat:1", "192.0.2.1"},
	} {
		source := &config.Source{Capture: config.CaptureRepAgent}
		source.RepAgent.Listen, source.RepAgent.Advertise = c.listen, c.advertise
		if got := floatingAddress(source); got != c.want {
			t.Errorf("%v: got %q", c, got)
		}
		if source.Capture = config.CaptureTriggers; floatingAddress(source) != "" {
			t.Errorf("%v has one under triggers", c)
		}
	}
}

// Nothing is sent: the addresses are only looked for among the interfaces.
func TestHasAddress(t *testing.T) {
	t.Parallel()
	own, err := net.InterfaceAddrs()
	check(t, err)
	for _, a := range own {
		if ip := a.(*net.IPNet).IP.String(); !hasAddress(t.Context(), ip) {
			t.Errorf("%s is missed", ip)
		}
	}
	if hasAddress(t.Context(), "2001:db8::5100") {
		t.Error("an address for documentation is taken for ours")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sharedStore has started pipelines, whose sources and targets refuse every connection. Each
// listens for an agent on the floating address.
func sharedStore(t *testing.T, floating string, names ...string) *store.Store {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	check(t, os.WriteFile(path, []byte(strings.Repeat("k", 32)), 0o600))
	key, err := store.ReadKey(path)
	check(t, err)
	db, err := store.OpenPostgres(t.Context(), config.Secret(pgtest.NewDatabase(t)), key)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	dead, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = dead.Close() })
	go func() {
		for conn, err := dead.Accept(); err == nil; conn, err = dead.Accept() {
			_ = conn.Close()
		}
	}()
	for _, name := range names {
		yaml := fmt.Sprintf("name: %s\nsource: {url: 'ase://u:p@%s/d', capture: repagent, repagent: {listen: '%s:5100'}}\ntarget: {url: 'postgres://u@%[2]s/d'}\ntables: [t]\n",
			name, dead.Addr(), floating)
		cfg, err := sharedLoader(t).Load([]byte(yaml))
		check(t, err)
		if !cfg.ByTarget()[0].Source.AckTarget() {
			t.Fatal("a shared pipeline does not have ack: target")
		}
		group, closeGroup, err := sharedLoader(t).Open(cfg, slog.New(slog.DiscardHandler))
		check(t, err)
		check(t, db.AddPipeline(t.Context(), store.Pipeline{Name: name, Definition: store.Definition{YAML: yaml}, Outline: Outline(group), Started: true}))
		closeGroup()
	}
	return db
}

func sharedLoader(t *testing.T) *Loader {
	return &Loader{Files: t.TempDir(), StateDir: t.TempDir(), Limits: &config.Limits{}, Shared: true}
}

func newHost(t *testing.T, db *store.Store, host store.Host) *Fleet {
	log := slog.New(slog.DiscardHandler)
	return New(Options{Store: db, Host: host, Loader: sharedLoader(t), Webhooks: &webhook.Sender{Store: db, Log: log}, Log: log})
}

func TestPlacement_FollowsAFloatingAddress(t *testing.T) {
	t.Parallel()
	db := sharedStore(t, "127.0.0.2", "p")
	var owner atomic.Value
	owner.Store("nobody")
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, name := range []string{"a", "b", "c", "standby"} {
		f := newHost(t, db, store.Host{ID: name, Name: name, Standby: name == "standby"})
		f.hasAddress = func(_ context.Context, host string) bool { return host == "127.0.0.2" && owner.Load() == name }
		running.Go(func() { f.Run(t.Context()) })
	}
	await := func(host, message string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			entries, err := db.Entries(t.Context(), "p")
			check(t, err)
			if p := Describe(entries[0]); strings.HasPrefix(p.Host, host) && strings.Contains(p.Message, message) {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("it is on %q, with %q; want %q, with %q", p.Host, p.Message, host, message)
			}
		}
	}
	await("", "no server has the address 127.0.0.2 of source.repagent.listen")
	// Only a host that has the address gets as far as the target.
	owner.Store("standby")
	await("standby", "PostgreSQL")
	for _, name := range []string{"c", "standby"} {
		owner.Store(name)
		await(name, "")
	}
}

// The leases of all hosts run out together while the store is away, and one is first to be back.
func TestPlacement_LetsOthersRenewAfterAnOutage(t *testing.T) {
	t.Parallel()
	db := sharedStore(t, "", "p")
	check(t, db.Renew(t.Context(), store.Host{ID: "other", Name: "other"}, 0))
	check(t, db.Acquire(t.Context(), "p", "other"))
	f := newHost(t, db, store.Host{ID: "self", Name: "self"})
	t.Cleanup(f.working.Wait)
	var holders []string
	for _, away := range []time.Duration{time.Hour, leaseLife - tickInterval, tickInterval} {
		f.placement.steadySince = time.Time{}
		f.census.Store(&Census{At: time.Now().Add(-away)})
		check(t, f.tick(t.Context()))
		p, err := db.Pipeline(t.Context(), "p")
		check(t, err)
		holders = append(holders, p.Holder)
	}
	if want := []string{"", "", "self"}; !slices.Equal(holders, want) {
		t.Errorf("got %q, want %q", holders, want)
	}
}

func TestDescribe_DoesNotCreditAHolderWithAnothersHealth(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), sharedStore(t, "", "p")
	check(t, db.SetStarted(ctx, "p", true))
	p, err := db.Pipeline(ctx, "p")
	check(t, err)
	for _, host := range []string{"old", "new"} {
		check(t, db.Renew(ctx, store.Host{ID: host, Name: host}, time.Hour))
		check(t, db.Acquire(ctx, "p", host))
		for _, want := range []api.Health{api.Starting, api.Healthy} {
			entries, err := db.Entries(ctx, "p")
			if check(t, err); Describe(entries[0]).Health != want {
				t.Errorf("on the %s host it is %s, want %s", host, Describe(entries[0]).Health, want)
			}
			check(t, db.Report(ctx, host, p.Generation, api.Pipeline{Name: "p", Health: api.Healthy}))
		}
		check(t, db.Release(ctx, "p", host))
	}
}

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
