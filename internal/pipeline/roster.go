package pipeline

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/contain"
)

// catalogInterval is the longest between two looks for new tables.
const catalogInterval = 20 * time.Second

// roster is the tables of a run, which more may join.
type roster struct {
	lanes   []*lane
	running sync.WaitGroup

	mu          sync.Mutex
	supervisors []*supervisor
	// listed holds each table as it was when it joined.
	listed   []*Table
	outcomes []error
}

func (r *roster) start(ctx context.Context, s *supervisor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := len(r.supervisors)
	s.lane = r.lanes[n%len(r.lanes)]
	listed := *s.table
	// One that gains a key is followed from then on.
	listed.Follows = listed.Follows || s.Capture != nil && config.IsPattern(listed.Settings.Name)
	r.supervisors, r.listed, r.outcomes = append(r.supervisors, s), append(r.listed, &listed), append(r.outcomes, nil)
	r.running.Go(func() {
		err := contain.Call(ctx, func() error { return s.run(ctx) })
		r.mu.Lock()
		defer r.mu.Unlock()
		r.outcomes[n] = err
	})
}

func (r *roster) tables() []*Table {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.listed)
}

func (r *roster) keyless() (names []change.Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, s := range r.supervisors {
		if s.keyless.Load() {
			names = append(names, r.listed[i].Source)
		}
	}
	return names
}

// wait returns what each supervisor ended with.
func (r *roster) wait() []error {
	r.running.Wait()
	return r.outcomes
}

// copying is the entry for a table that has come to match it. All the rows of such a
// table are changes made since the pipeline began, so start: now must not skip them.
func copying(entry *config.Table) *config.Table {
	entry = new(*entry)
	entry.Start = config.StartCopy
	return entry
}

// copyNewcomers applies copying to the tables that have come between two runs. For a
// pattern that is new itself, it returns the entries that list its tables.
func (all states) copyNewcomers(tables []*Table) (entries []Entry) {
	known := func(t *Table) bool { s := all.of(t.Source); return s.listed || s.record != nil }
	inUse := map[*config.Table]bool{}
	for _, t := range tables {
		inUse[t.Settings] = inUse[t.Settings] || known(t)
	}
	for _, t := range tables {
		switch {
		case known(t) || t.Settings.Start != config.StartNow || !config.IsPattern(t.Settings.Name):
		case inUse[t.Settings]:
			t.Settings = copying(t.Settings)
		default:
			entries = append(entries, all.of(t.Source).entry("listed", "1"))
		}
	}
	return entries
}

// watchCatalog starts the tables that come to match a pattern, until ctx ends.
func (r *runner) watchCatalog(ctx context.Context) {
	if !slices.ContainsFunc(r.Config.Tables, func(t config.Table) bool { return config.IsPattern(t.Name) }) {
		return
	}
	interval := catalogInterval
	if watch := r.Config.Verify.Watch; watch > 0 {
		interval = min(interval, watch)
	}
	for sleep(ctx, interval) == nil {
		if err := r.pickUpTables(ctx); err != nil && ctx.Err() == nil {
			r.warn("new tables could not be looked for", err)
		}
	}
}

func (r *runner) pickUpTables(ctx context.Context) error {
	listed, keyless := r.roster.tables(), r.roster.keyless()
	selected, err := r.selectObjects(ctx, namesOf(listed))
	if err != nil {
		return err
	}
	taken, known := targetNames{}, map[change.Name]bool{}
	for _, t := range listed {
		_ = taken.add(r.Config, t) // a table that clashes is barred already
		known[t.Source] = true
	}
	var unkeyed []Object
	for _, found := range selected {
		switch {
		case !config.IsPattern(found.entry.Name):
		case !known[found.Name]:
			r.Log.Info("a new table matches "+found.entry.Name, "table", found.Name)
			found.entry = copying(found.entry)
			s := &supervisor{runner: r, table: r.stub(found), state: states{}.of(found.Name), stale: true}
			s.barred = taken.add(r.Config, s.table)
			r.roster.start(ctx, s)
		case found.ID != 0 && slices.Contains(keyless, found.Name):
			unkeyed = append(unkeyed, found.Object)
		}
	}
	if len(unkeyed) == 0 {
		return nil
	}
	// A new table often gets its key a moment after it is created.
	definitions, err := r.Source.Describe(ctx, unkeyed)
	for _, d := range definitions {
		if d.NaturalKey() != nil {
			r.controls.interrupt(d.Name)
		}
	}
	return err
}
