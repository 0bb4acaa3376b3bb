package fleet

import (
	"context"
	"errors"
	"maps"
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

// whereabouts is where a pipeline's floating address is, as one host sees it.
type whereabouts int

const (
	// anywhere is also for a pipeline without one, and for one that no host has, or all do.
	anywhere whereabouts = iota
	here
	elsewhere
	unsought
)

func locate(self string, hosts []store.Host, address string) whereabouts {
	var ours, sought, someHave, someLack bool
	for _, h := range hosts {
		has, looked := h.Addresses[address]
		if someHave, someLack = someHave || has, someLack || looked && !has; h.ID == self {
			ours, sought = has, looked
		}
	}
	switch {
	case address == "" || len(hosts) < 2:
		return anywhere
	case !sought:
		return unsought
	case !someHave || !someLack:
		return anywhere
	case ours:
		return here
	}
	return elsewhere
}

// acquire takes, of the leases that nobody holds, those whose floating address it has, its
// share of the rest, and any that nobody else takes. It marks them in leases.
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
		_, shunned := p.shunnedUntil[l.Name]
		address := locate(f.Host.ID, hosts, l.Outline.Floating)
		wanted := address == here || address == anywhere && !shunned && (free > 0 || now.Sub(since) >= grace)
		if !wanted || l.Lapsed != "" && !p.steady() {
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
		if free <= 0 && address != here {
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
	for _, l := range leases {
		u := f.unit(l.Name)
		if u == nil {
			continue
		}
		_, kept := p.keptUntil[l.Name]
		if locate(f.Host.ID, hosts, l.Outline.Floating) == elsewhere {
			u.stop(errHandedOver)
		} else if !balanced && !kept && u.condition().movable() && !f.hasJob(u) {
			p.shunnedUntil[l.Name], balanced = time.Now().Add(shunning), true
			u.stop(errHandedOver)
		}
	}
}
