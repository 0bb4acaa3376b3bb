package logscan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

const (
	claimFormat = 2
	// tellPatience is how long a move waits for a target's state to be written.
	tellPatience = 2 * time.Second
)

// claim records on this host where this pipeline has left the truncation point, since
// nothing on the source shows whose it is. Each target's state does too, but a new target
// has none, and one may be down.
type claim struct {
	Format int `json:"format"`
	// Targets has the ID of each, by its address.
	Targets map[string]string `json:"targets"`
	Stand   stand             `json:"stand"`
}

// sharer is a target for which the point is held.
type sharer struct {
	id     string
	record func(context.Context, string) error
	// busy is set during a write, which alone touches told.
	busy, fenced atomic.Bool
	told         string
}

func (c *Station) claimPath() string { return filepath.Join(c.dir, "logscan-claim") }

// loadClaim takes one that it cannot read for none.
func (c *Station) loadClaim() (saved claim) {
	if data, err := os.ReadFile(c.claimPath()); c.dir == "" || err != nil || json.Unmarshal(data, &saved) != nil || saved.Format != claimFormat {
		return claim{}
	}
	return saved
}

// saveClaim adds the targets and replaces the stand, all at once.
func (c *Station) saveClaim(targets map[string]string, at stand) error {
	was, all := c.loadClaim(), map[string]string{}
	maps.Copy(all, was.Targets)
	if maps.Copy(all, targets); maps.Equal(all, was.Targets) && at == was.Stand {
		return nil
	}
	data, err := json.Marshal(claim{Format: claimFormat, Targets: all, Stand: at})
	if err != nil {
		return err
	}
	f, err := os.OpenFile(c.claimPath()+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		_, err = f.Write(data)
		err = errors.Join(err, f.Sync(), f.Close())
	}
	if err == nil {
		err = os.Rename(f.Name(), c.claimPath())
	}
	if err == nil {
		err = syncFolder(c.dir)
	}
	if err != nil {
		return fmt.Errorf("record whose the truncation point is: %w", err)
	}
	return nil
}

func (c *Station) dropClaim() error {
	for _, path := range []string{c.claimPath(), c.claimPath() + ".new"} {
		if c.dir == "" {
			break
		}
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// syncFolder makes a rename durable, where a folder can be synced.
func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// note records a stand beside the spool and in the targets. The hold's lock is held, as
// for tell, learn and recognise.
func (c *Station) note(ctx context.Context, at stand) error {
	targets := map[string]string{}
	for address, s := range c.hold.sharers {
		targets[address] = s.id
	}
	c.hold.stand = at
	if err := c.saveClaim(targets, at); err != nil {
		return err
	}
	c.tell(ctx)
	return nil
}

// tell writes the stand to each target that lacks it. One that is down or slow is left for
// the next time, since it must not make the source keep its log.
func (c *Station) tell(ctx context.Context) {
	text := c.hold.stand.text()
	var writes sync.WaitGroup
	for _, s := range c.hold.sharers {
		if s.fenced.Load() || !s.busy.CompareAndSwap(false, true) {
			continue
		}
		writes.Go(contain.Func(ctx, func() {
			defer s.busy.Store(false)
			if s.told == text {
				return
			}
			err := s.record(ctx, text)
			if s.fenced.Store(errors.Is(err, pipeline.ErrFenced)); err == nil {
				s.told = text
			}
		}))
	}
	done := make(chan struct{})
	go func() {
		writes.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(tellPatience):
	}
}

// superseded reports whether another process has taken over all the targets, and so the point.
func (h *hold) superseded() bool {
	for _, s := range h.sharers {
		if !s.fenced.Load() {
			return false
		}
	}
	return len(h.sharers) > 0
}

// learn keeps what a target's state says, which then speaks for the file's other targets too.
func (h *hold) learn(owner pipeline.Owner) {
	if at := standOf(owner.Hold); at != (stand{}) && !slices.Contains(h.heard, at) {
		h.heard = append(h.heard, at)
	}
}

// recognise reports whether the point is where the owners' pipeline has left it. A copy of
// the file with other targets has the same folder, and so the claim counts only by its
// targets, unless none is asked.
func (c *Station) recognise(p sighting, owners ...pipeline.Owner) (stand, bool) {
	saved, known := c.loadClaim(), []stand{c.hold.stand}
	for _, owner := range owners {
		c.hold.learn(owner)
		for address, id := range saved.Targets {
			if owner.Address == "" || slices.Contains(c.options.Addresses, address) && (address != owner.Address || owner.Absent || id == owner.ID) {
				known = append(known, saved.Stand)
			}
		}
	}
	for _, at := range append(known, c.hold.heard...) {
		if at, ok := at.confirm(p); ok {
			return at, true
		}
	}
	return stand{}, false
}

// claimedHere reports whether this host has left the point there, for whichever target.
func (c *Station) claimedHere(p sighting) bool {
	_, ok := c.loadClaim().Stand.confirm(p)
	return ok
}

// notOurs says why a point that is set is refused.
func (c *Station) notOurs(p sighting) string {
	if c.claimedHere(p) {
		return heldForAnother
	}
	return heldByAnother
}

// Adopt implements [pipeline.Installer]. It takes the user's word that the point is this
// pipeline's, unless it is an agent's.
func (c *Station) Adopt(ctx context.Context, owner pipeline.Owner) error {
	c.hold.mu.Lock()
	defer c.hold.mu.Unlock()
	p, err := c.sight(ctx)
	if err != nil || !p.set || p.agent {
		return err
	}
	at, known := c.recognise(p, owner, pipeline.Owner{})
	if !known {
		at = stand{spot: p.spot}
		c.log.Warn("nothing showed whose the secondary truncation point is; this pipeline now moves it, and releases it at teardown", "page", p.Page)
	}
	if c.hold.stand = at; c.dir == "" {
		return nil
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	return c.saveClaim(map[string]string{owner.Address: owner.ID}, at)
}

// Adopted implements [pipeline.HoldAdopter].
func (c *Station) Adopted() string {
	c.hold.mu.Lock()
	defer c.hold.mu.Unlock()
	return c.hold.stand.text()
}
