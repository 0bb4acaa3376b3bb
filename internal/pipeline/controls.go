package pipeline

import (
	"context"
	"maps"
	"sync"

	"github.com/syphon-cdc/syphon/internal/change"
)

// controls is a running process's view of what commands have asked for.
type controls struct {
	store Store
	id    string
	fence int64

	mu       sync.Mutex
	revision int64
	tables   states
	watches  map[change.Name]context.CancelFunc
	// revised is closed, and replaced, when the revision rises.
	revised chan struct{}
}

// errandsOf returns the table's errands, and a channel that is closed when they
// may have changed.
func (c *controls) errandsOf(name change.Name) (errands, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tables.of(name).errands, c.revised
}

// repaired forgets a request, since removing its entry does not raise the revision.
func (c *controls) repaired(name change.Name, key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := &c.tables.of(name).errands
	e.repairs = maps.Clone(e.repairs)
	delete(e.repairs, key)
}

// watch returns the table's control, and a context that ends when it changes.
func (c *controls) watch(ctx context.Context, name change.Name) (control, context.Context, context.CancelFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	c.watches[name] = cancel
	return c.tables.of(name).control, ctx, cancel
}

// removed lists the tables that have been torn down.
func (c *controls) removed() (names []change.Name) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, s := range c.tables {
		if s.control.removed {
			names = append(names, name)
		}
	}
	return names
}

// interrupt sends the table back to its supervisor.
func (c *controls) interrupt(name change.Name) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.watches[name]; cancel != nil {
		cancel()
	}
}

// current returns the revision. Every watch that it affects has already ended.
func (c *controls) current() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.revision
}

func (c *controls) refresh(ctx context.Context) error {
	known := c.current()
	stored, err := c.store.Read(ctx, controlPrefix)
	if err != nil {
		return err
	}
	if stored.Fence > c.fence || stored.ID != c.id {
		return ErrFenced
	}
	if stored.Fence < c.fence || stored.Revision < known {
		return ErrRolledBack
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if stored.Revision <= c.revision {
		return nil
	}
	tables, err := parseStates(stored.Entries)
	if err != nil {
		return err
	}
	for name, cancel := range c.watches {
		if tables.of(name).control != c.tables.of(name).control {
			cancel()
		}
	}
	close(c.revised)
	c.revision, c.tables, c.revised = stored.Revision, tables, make(chan struct{})
	return nil
}
