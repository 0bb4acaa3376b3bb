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
	"slices"

	"github.com/syphon-cdc/syphon/internal/pipeline"
)

const claimFormat = 1

// claim records on this host that the truncation point is this pipeline's, which nothing
// on the source shows. Each target's state does too, but a new target has none, and one
// may be down.
type claim struct {
	Format int `json:"format"`
	// Targets has the ID of each, by its address.
	Targets map[string]string `json:"targets"`
}

func (c *Station) claimPath() string { return filepath.Join(c.dir, "logscan-claim") }

// loadClaim takes one that it cannot read for none.
func (c *Station) loadClaim() map[string]string {
	var saved claim
	if data, err := os.ReadFile(c.claimPath()); c.dir == "" || err != nil || json.Unmarshal(data, &saved) != nil || saved.Format != claimFormat {
		return nil
	}
	return saved.Targets
}

// saveClaim adds the targets, all at once.
func (c *Station) saveClaim(targets map[string]string) error {
	was, all := c.loadClaim(), map[string]string{}
	maps.Copy(all, was)
	if maps.Copy(all, targets); maps.Equal(all, was) {
		return nil
	}
	data, err := json.Marshal(claim{Format: claimFormat, Targets: all})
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

// owns reports whether a point that is set is that of the owner's pipeline. A copy of the
// file with other targets has the same folder, and so the claim counts only by its targets.
func (c *Station) owns(owner pipeline.Owner) bool {
	if owner.Holds {
		c.hold.vouched.Store(true)
	}
	if c.hold.vouched.Load() {
		return true
	}
	for address, id := range c.loadClaim() {
		if slices.Contains(c.options.Addresses, address) && (address != owner.Address || owner.Absent || id == owner.ID) {
			return true
		}
	}
	return false
}

// Adopt implements [pipeline.Installer]. Only a point that this host has a claim to changes hands.
func (c *Station) Adopt(_ context.Context, owner pipeline.Owner) error {
	if c.loadClaim() == nil {
		return nil
	}
	return c.saveClaim(map[string]string{owner.Address: owner.ID})
}
