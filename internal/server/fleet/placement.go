package fleet

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/server/store"
)

const (
	// grace is how long a lease is left to a host with a better claim. It is also how long the
	// others have to renew theirs, after the store has been out of reach.
	grace = 3 * time.Second
	// shunning is how long a host leaves alone a pipeline that it has given up.
	shunning = 2 * grace
	// settling is how long a host keeps a pipeline that no other would take.
	settling = 10 * time.Minute
)

// placement is a host's memory for deciding which pipelines to hold. Its maps are by name.
type placement struct {
	// steadySince is when the host began to renew its leases without a break.
	steadySince                          time.Time
	unheldSince, shunnedUntil, keptUntil map[string]time.Time
}

func newPlacement() placement {
	return placement{unheldSince: map[string]time.Time{}, shunnedUntil: map[string]time.Time{}, keptUntil: map[string]time.Time{}}
}

func (p *placement) steady() bool { return time.Since(p.steadySince) >= grace }

// room is how many more leases the host should have, or how many fewer. A standby has a share
// only when all the hosts are standbys.
func room(self store.Host, hosts []store.Host, leases []store.Lease) int {
	sharers := len(slices.DeleteFunc(slices.Clone(hosts), func(h store.Host) bool { return h.Standby }))
	share := 0
	if sharers == 0 || !self.Standby {
		if sharers == 0 {
			sharers = max(len(hosts), 1)
		}
		share = (len(leases) + sharers - 1) / sharers
	}
	for _, l := range leases {
		if l.Holder == self.ID {
			share--
		}
	}
	return share
}

// acquire takes the host's share of the leases that nobody holds, and any that nobody else
// takes. It marks them in leases.
func (f *Fleet) acquire(ctx context.Context, hosts []store.Host, leases []store.Lease) error {
	p, now, free := &f.placement, time.Now(), room(f.Host, hosts, leases)
	for _, until := range []map[string]time.Time{p.shunnedUntil, p.keptUntil} {
		maps.DeleteFunc(until, func(_ string, at time.Time) bool { return at.Before(now) })
	}
	seen := p.unheldSince
	p.unheldSince = map[string]time.Time{}
	for i, l := range leases {
		if l.Holder != "" {
			continue
		}
		since, known := seen[l.Name]
		if !known {
			since = now
		}
		p.unheldSince[l.Name] = since
		if _, shunned := p.shunnedUntil[l.Name]; shunned || l.Lapsed != "" && !p.steady() || free <= 0 && now.Sub(since) < grace {
			continue
		}
		// Many leases take a while, and those already held must not run out meanwhile.
		if time.Since(now) > tickInterval {
			f.Wake()
			break
		}
		err := f.Store.Acquire(ctx, l.Name, f.Host.ID)
		if errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		if free <= 0 {
			p.keptUntil[l.Name] = now.Add(settling)
		}
		leases[i].Holder, free = f.Host.ID, free-1
	}
	return nil
}

// shed gives up the pipelines whose floating address is elsewhere, and one at a time, those
// above the host's share.
func (f *Fleet) shed(hosts []store.Host, leases []store.Lease) {
	if len(hosts) < 2 {
		return
	}
	p, held, excess := &f.placement, f.held(), -room(f.Host, hosts, leases)
	f.mu.Lock()
	balanced := excess <= 0 || len(held) < len(f.units)
	f.mu.Unlock()
	for _, u := range held {
		c := u.condition()
		_, kept := p.keptUntil[u.name]
		if misplaced := c.listen != "" && !isLocal(c.listen); misplaced || !balanced && !kept && c.movable() && !f.hasJob(u) {
			p.shunnedUntil[u.name], balanced = time.Now().Add(shunning), true
			u.stop(errHandedOver)
		}
	}
}

// isLocal reports whether this host has the address now.
func isLocal(host string) bool {
	conn, err := net.ListenPacket("udp", net.JoinHostPort(host, "0"))
	return err == nil && conn.Close() == nil
}
