package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/verify"
)

// sentinel keeps an eye on a few of a table's rows. A truncate takes them away,
// and a refill seldom brings them back just as they were, so this catches what
// leaves the count of rows as it was.
type sentinel struct {
	// table leaves out the long columns.
	table  *Table
	record *record
	writer *writer
	alarm  chan struct{}
	// swept holds the rows that have been given a second repair to go in.
	swept map[change.Key]bool

	mu sync.Mutex
	// rows holds the digests of the target's rows as of that many commits. It is nil
	// when they must be read again.
	rows    map[change.Key]uint64
	commits int64
	// comparison is nil until it is needed, and after a fault.
	comparison *comparison
	// suspects are the rows that did not match at the last glance.
	suspects []verify.Suspect
	// stubborn is the table's entry of that name.
	stubborn bool
}

func (s *supervisor) newSentinel(w *writer) *sentinel {
	if _, mirror := s.Target.(Mirror); !mirror || s.logged() != nil || s.Config.Verify.Watch == 0 || !s.table.Follows || s.state.record.Uncopied {
		return nil
	}
	return &sentinel{table: s.table.withoutLong(), record: s.state.record, writer: w, stubborn: s.state.stubborn, alarm: make(chan struct{}, 1), swept: map[change.Key]bool{}}
}

// alarmed reports whether the last glance calls for anything. s may be nil.
func (s *sentinel) alarmed() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stubborn != (len(s.suspects) > 0)
}

// sentries is the sentinels of a run, which are glanced at together so that they
// share their round trips.
type sentries struct {
	mu  sync.Mutex
	all map[*sentinel]bool
}

func (s *sentries) add(one *sentinel) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all = map[*sentinel]bool{}
	}
	s.all[one] = true
}

func (s *sentries) remove(one *sentinel) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.all, one)
}

func (r *runner) watchSentinels(ctx context.Context) {
	for r.Config.Verify.Watch > 0 && sleep(ctx, r.Config.Verify.Watch) == nil {
		r.sentries.mu.Lock()
		all := slices.Collect(maps.Keys(r.sentries.all))
		r.sentries.mu.Unlock()
		r.glance(ctx, all...)
	}
}

// glimpse is one glance at a sentinel's rows.
type glimpse struct {
	*sentinel
	comparison *comparison
	lookup     *Lookup
	// sampled and sampledAt are for the sentinel's rows and commits.
	sampled   map[change.Key]uint64
	sampledAt int64
	// unmatched holds those of the rows that the source has not shown the same.
	unmatched map[change.Key]uint64
	// changed has those of them that the source has.
	changed map[change.Key]bool
}

// glance compares the sentinels' rows once. A row that is locked, like any other
// fault, shows nothing: it is for the table's own work to meet.
func (r *runner) glance(ctx context.Context, sentinels ...*sentinel) {
	var glimpses []*glimpse
	var lookups []*Lookup
	for _, s := range sentinels {
		if g, err := r.sample(ctx, s); err == nil {
			glimpses, lookups = append(glimpses, g), append(lookups, g.lookup)
		}
	}
	r.Source.Lookup(ctx, lookups...)
	for _, g := range glimpses {
		if g.lookup.Err != nil {
			continue
		}
		var suspects []verify.Suspect
		for key := range g.unmatched {
			// Under skip, the target's row may be meant to differ.
			if g.changed[key] && g.table.Settings.OnDuplicate != change.Skip || !g.changed[key] && !g.record.Merged {
				suspects = append(suspects, verify.Suspect{Key: key})
			}
		}
		g.mu.Lock()
		g.sentinel.comparison, g.suspects = g.comparison, suspects
		if len(g.unmatched) == 0 {
			g.rows, g.commits = g.sampled, g.sampledAt
		}
		g.mu.Unlock()
		if g.alarmed() {
			signal(g.alarm)
		}
	}
}

// sample reads the target's rows, unless none has been written since they last
// matched, and readies the lookup of the source's.
func (r *runner) sample(ctx context.Context, s *sentinel) (_ *glimpse, err error) {
	g := &glimpse{sentinel: s, sampledAt: s.writer.commits.Load(), changed: map[change.Key]bool{}}
	s.mu.Lock()
	if s.commits == g.sampledAt {
		g.sampled = s.rows
	}
	g.comparison, s.comparison, s.rows = s.comparison, nil, nil
	s.mu.Unlock()
	if g.comparison == nil {
		if g.comparison, err = r.newComparison(ctx, s.table, s.record, r.rations, poll, retryNever); err != nil {
			return nil, err
		}
	}
	c := g.comparison
	var hasher verify.Hasher
	each := func(see func(change.Key, uint64)) func(*change.Batch) error {
		return func(b *change.Batch) error {
			for _, e := range b.Events {
				see(b.Row(e.After).Key(), hasher.Row(c.Table, b.Row(e.After)))
			}
			return nil
		}
	}
	if g.sampled == nil && !c.Multiset {
		g.sampled = map[change.Key]uint64{}
		err = c.reflection.Sample(ctx, each(func(key change.Key, digest uint64) { g.sampled[key] = digest }))
	}
	g.unmatched = maps.Clone(g.sampled)
	g.lookup = &Lookup{Table: s.table, Keys: slices.Collect(maps.Keys(g.unmatched)), Glance: true, Visit: echoing(ctx, c.reflection, each(func(key change.Key, digest uint64) {
		if g.changed[key] = true; g.unmatched[key] == digest {
			delete(g.unmatched, key)
		}
	}))}
	return g, err
}

// confirmSentinel returns the rows of the last glance that really differ.
func (t *tender) confirmSentinel(ctx context.Context) ([]verify.Difference, error) {
	s := t.sentinel
	s.mu.Lock()
	suspects := s.suspects
	s.mu.Unlock()
	if len(suspects) == 0 {
		return nil, nil
	}
	c, err := t.newComparison(ctx, s.table, s.record, t.rations, poll, retryNever)
	if err != nil {
		return nil, err
	}
	found, _, err := c.Confirm(ctx, suspects)
	if err != nil && !errors.Is(err, ErrBlocked) {
		return nil, err
	}
	if found = slices.DeleteFunc(found, func(d verify.Difference) bool { return d.Key == "" }); len(found) == 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.suspects = nil
	}
	return found, nil
}

// heedSentinel raises a doubt if the last glance was right, unless the rows are
// known to be beyond repair.
func (t *tender) heedSentinel(ctx context.Context) error {
	if !t.sentinel.alarmed() {
		return nil
	}
	if t.state.stubborn {
		return t.setStubborn(ctx, false)
	}
	found, err := t.confirmSentinel(ctx)
	if len(found) == 0 {
		return err
	}
	return t.raiseFor(ctx, found[0])
}

func (t *tender) raiseFor(ctx context.Context, found verify.Difference) error {
	d := Doubt{Cause: fmt.Sprintf("row %s differs from the source's with no change to say why", found.Row)}
	if found.Kind == verify.Extra {
		d = Doubt{Cause: fmt.Sprintf("row %s has gone from the source with no change to say so, as after a truncate", found.Row), Emptied: true}
	}
	return t.note(ctx, func(w *write) { w.raise(d) })
}

// recheckSentinel follows a repair. Rows that differ still are written once more. If
// that mends them, the source was written unseen again. If not, something such as a
// trigger of the target alters them, and they must not start one repair after another.
func (t *tender) recheckSentinel(ctx context.Context) error {
	if t.sentinel == nil {
		return nil
	}
	t.glance(ctx, t.sentinel)
	found, err := t.confirmSentinel(ctx)
	if err != nil || len(found) == 0 && !t.state.stubborn {
		return err
	}
	if len(found) == 0 {
		return t.setStubborn(ctx, false)
	}
	var keys []change.Key
	for _, d := range found {
		keys = append(keys, d.Key)
	}
	// Only the scan of a repair can tell for sure that a row is to go.
	if err := t.repair(ctx, keys, nil); err != nil {
		return err
	}
	still, err := t.confirmSentinel(ctx)
	if err != nil {
		return err
	}
	gone := slices.ContainsFunc(still, func(d verify.Difference) bool { return d.Kind == verify.Extra && !t.sentinel.swept[d.Key] })
	if len(still) < len(found) || gone {
		for _, d := range still {
			t.sentinel.swept[d.Key] = true
		}
		return t.raiseFor(ctx, found[0])
	}
	t.Log.Warn("a row differs from the source's even after a repair; run `syphon verify FILE`", "table", t.table.Source, "key", found[0].Row)
	return t.setStubborn(ctx, true)
}

func (t *tender) setStubborn(ctx context.Context, stubborn bool) error {
	t.sentinel.mu.Lock()
	t.sentinel.stubborn, t.state.stubborn = stubborn, stubborn
	t.sentinel.mu.Unlock()
	return t.store(ctx, "stubborn", map[bool]string{true: "1"}[stubborn])
}
