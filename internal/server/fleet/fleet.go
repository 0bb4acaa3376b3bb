// Package fleet runs the pipelines of one server.
//
// Requests only change the store. Each pipeline has one holder, the server with its lease,
// which acts on what the store says: it runs the pipeline if that is started, watches it
// whether or not, does its jobs, and writes its condition back. So any server can answer for
// any pipeline, and servers never call each other.
//
// A lease decides who should run a pipeline, and the target's fence who can. A holder that
// cannot reach the store therefore goes on running, and only starts nothing.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/metrics"
	"github.com/syphon-cdc/syphon/internal/server/store"
	"github.com/syphon-cdc/syphon/internal/server/webhook"
)

const (
	tickInterval = time.Second
	// leaseLife leaves a standby about half of 15 seconds in which to start.
	leaseLife     = 7 * time.Second
	pruneInterval = time.Minute
)

// Options are a fleet's parts.
type Options struct {
	Store    *store.Store
	Host     store.Host
	Loader   *Loader
	Webhooks *webhook.Sender
	Log      *slog.Logger
}

// Fleet is the pipelines that one host holds.
type Fleet struct {
	Options
	wake    chan struct{}
	working sync.WaitGroup
	census  atomic.Pointer[Census]
	// floating has the addresses that pipelines name, and own whether this host has each.
	floating   atomic.Pointer[[]string]
	own        atomic.Pointer[map[string]bool]
	hasAddress func(ctx context.Context, host string) bool

	// Only the goroutine of Run uses placement.
	placement placement

	mu    sync.Mutex
	units map[string]*unit
	jobs  map[string]*job
}

// Census is what a host saw at its last tick.
type Census struct {
	// At is when it last renewed its leases.
	At time.Time
	// Peers counts the hosts that are alive, itself among them.
	Peers, Unheld int
}

// Current reports whether the host's leases are still in force.
func (c Census) Current() bool { return time.Since(c.At) < leaseLife }

// New returns a fleet that holds nothing until it is run.
func New(options Options) *Fleet {
	f := &Fleet{
		Options: options, wake: make(chan struct{}, 1), hasAddress: hasAddress, placement: newPlacement(),
		units: map[string]*unit{}, jobs: map[string]*job{},
	}
	f.census.Store(&Census{})
	f.floating.Store(new([]string))
	f.own.Store(new(map[string]bool))
	return f
}

// Census returns the latest.
func (f *Fleet) Census() Census { return *f.census.Load() }

// Wake has the store looked at now, and not at the next tick.
func (f *Fleet) Wake() { signal(f.wake) }

// Run holds pipelines until ctx ends. It then stops them, and gives up their leases.
func (f *Fleet) Run(ctx context.Context) {
	f.working.Go(func() { every(ctx, tickInterval/2, f.supplyTails) })
	f.working.Go(func() { every(ctx, pruneInterval, f.Store.Prune) })
	if f.Store.Shared() {
		f.working.Go(func() { every(ctx, tickInterval/2, f.findAddresses) })
	}
	for failing := false; ctx.Err() == nil; {
		err := f.tick(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			f.Log.Error("pipelines that are running go on, and none is started", "error", err)
		} else if err == nil && failing {
			f.Log.Info("the server's own database works again")
		}
		failing = err != nil
		pause(ctx, tickInterval, f.wake)
	}
	// Stopping may take longer than a lease lasts.
	ctx = context.WithoutCancel(ctx)
	renewing, stopped := context.WithCancel(ctx)
	go func() {
		f.working.Wait()
		stopped()
	}()
	every(renewing, tickInterval, func(context.Context) error { return f.Store.Renew(ctx, f.Host, leaseLife) })
	if err := f.Store.Retire(ctx, f.Host.ID); err != nil {
		f.Log.Warn("the leases are left to run out", "error", err)
	}
}

func (f *Fleet) tick(ctx context.Context) error {
	began := time.Now()
	self := f.Host
	self.Addresses = *f.own.Load()
	if err := f.Store.Renew(ctx, self, leaseLife); err != nil {
		return err
	}
	hosts, err := f.Store.Hosts(ctx)
	if err != nil {
		return err
	}
	leases, err := f.Store.Leases(ctx)
	if err != nil {
		return err
	}
	// What kept this host from the store may have cost the others their leases, which are older or newer by a tick or two.
	if time.Since(f.Census().At) > leaseLife-grace {
		f.placement.steadySince = time.Now()
	}
	census := &Census{At: began, Peers: len(hosts)}
	var floating []string
	for _, l := range leases {
		if l.Holder == "" {
			census.Unheld++
		}
		if a := l.Outline.Floating; a != "" && !slices.Contains(floating, a) {
			floating = append(floating, a)
		}
	}
	f.census.Store(census)
	f.floating.Store(&floating)
	err = f.acquire(ctx, hosts, leases)
	f.follow(ctx, leases)
	f.shed(hosts, leases)
	return errors.Join(err, f.tendJobs(ctx, leases))
}

// follow makes the units agree with the leases.
func (f *Fleet) follow(ctx context.Context, leases []store.Lease) {
	f.mu.Lock()
	defer f.mu.Unlock()
	gone := maps.Clone(f.units)
	for _, l := range leases {
		u := f.units[l.Name]
		switch delete(gone, l.Name); {
		case u != nil && l.Holder != f.Host.ID:
			u.stop(errLost)
		case u != nil && u.ended():
			// This lease may have been read before the unit gave it up.
			delete(f.units, l.Name)
			f.Wake()
		case u != nil:
			u.heed(l)
		case l.Holder == f.Host.ID:
			f.units[l.Name] = f.startUnit(ctx, l)
		}
	}
	for _, u := range gone {
		u.stop(errRemoved)
	}
	maps.DeleteFunc(f.units, func(_ string, u *unit) bool { return u.ended() })
}

// held lists the units that have not been told to stop.
func (f *Fleet) held() []*unit {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(f.units)), func(u *unit) bool { return u.ctx.Err() != nil })
}

func (f *Fleet) unit(name string) *unit {
	f.mu.Lock()
	defer f.mu.Unlock()
	if u := f.units[name]; u != nil && u.ctx.Err() == nil {
		return u
	}
	return nil
}

// Metrics lists the pipelines that this host holds.
func (f *Fleet) Metrics() (all []metrics.Pipeline) {
	for _, u := range f.held() {
		c := u.condition()
		all = append(all, metrics.Pipeline{Name: u.name, Wanted: c.stored.Started && !c.finished, Restarts: u.restarts.Load(), Snapshot: c.snapshot})
	}
	return all
}

func (f *Fleet) supplyTails(ctx context.Context) error {
	tails, err := f.Store.Tails(ctx, f.Host.ID)
	for _, t := range tails {
		if u := f.unit(t.Pipeline); u != nil {
			if events := u.monitor.Tail(t.Table); len(events) > 0 {
				err = errors.Join(err, f.Store.SupplyTail(ctx, t, events))
			}
		}
	}
	return err
}

// every repeats work on the store until ctx ends. A fault of the store is for tick to report.
func every(ctx context.Context, interval time.Duration, work func(context.Context) error) {
	for pause(ctx, interval, nil); ctx.Err() == nil; pause(ctx, interval, nil) {
		_ = work(ctx)
	}
}

// pause ends early with ctx, or a token from wake.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-wake:
	case <-timer.C:
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
