package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/verify"
)

// errTended ends the work on a table in a finite run.
var errTended = errors.New("the table has caught up")

// tender looks after a table while its changes are delivered: it repairs what
// is in doubt, compares on the schedule, and sees to errands.
type tender struct {
	*supervisor
	writer *writer
	// sentinel is nil for a table that has none.
	sentinel *sentinel
}

// tend works on a table that has been copied, until ctx ends or it fails. In a
// finite run it returns nil once the table has caught up and is in no doubt.
func (s *supervisor) tend(ctx context.Context, w *writer) error {
	t := &tender{supervisor: s, writer: w, sentinel: s.newSentinel(w)}
	if s.finite {
		if w.lane != nil {
			if err := <-w.lane.join(ctx, w, true); err != nil {
				return err
			}
		}
		if t.sentinel != nil && !s.fresh {
			s.glance(ctx, t.sentinel)
		}
		if w.doubt.Load() == nil && !t.sentinel.alarmed() {
			return nil
		}
	}
	group, inner := errgroup.WithContext(ctx)
	if w.lane != nil {
		left := w.lane.join(inner, w, false)
		group.Go(func() error { return <-left })
	}
	group.Go(func() error { return t.serve(inner) })
	group.Go(func() error { return t.watch(inner) })
	if err := group.Wait(); !errors.Is(err, errTended) {
		return err
	}
	return nil
}

// serve has the rows written again that other processes ask for.
func (t *tender) serve(ctx context.Context) error {
	name := t.table.Source
	for {
		errands, revised := t.controls.errandsOf(name)
		for _, request := range slices.Sorted(maps.Keys(errands.repairs)) {
			keys, sweep, err := parseKeyList(t.table, Entry{Key: request, Value: errands.repairs[request]})
			if err == nil {
				err = t.repair(ctx, keys, sweep, Entry{Key: request})
			}
			if err != nil {
				return err
			}
			t.controls.repaired(name, request)
		}
		select {
		case <-revised:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *tender) repair(ctx context.Context, keys, sweep []change.Key, entries ...Entry) error {
	return t.writer.do(ctx, func(ctx context.Context) error { return t.writer.repair(ctx, keys, sweep, entries...) })
}

func (t *tender) note(ctx context.Context, edit func(*write)) error {
	return t.writer.do(ctx, func(ctx context.Context) error { return t.writer.note(ctx, edit) })
}

func (t *tender) store(ctx context.Context, item, value string) error {
	return t.note(ctx, func(w *write) { w.entries = []Entry{t.state.entry(item, value)} })
}

func (t *tender) awaitCaughtUp(ctx context.Context) error {
	if t.writer.lane == nil {
		return nil
	}
	select {
	case <-t.writer.caughtUp:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *tender) watch(ctx context.Context) error {
	if err := t.awaitCaughtUp(ctx); err != nil {
		return err
	}
	own := t.options.assisting == nil
	var alarm chan struct{}
	if t.sentinel != nil && own && !t.finite {
		alarm = t.sentinel.alarm
		t.glance(ctx, t.sentinel)
		t.sentries.add(t.sentinel)
		defer t.sentries.remove(t.sentinel)
	}
	for {
		errands, revised := t.controls.errandsOf(t.table.Source)
		var err error
		switch {
		case errands.audit != "" && errands.audit != t.state.audited:
			err = t.audit(ctx, errands.audit)
		case own:
			err = t.dispel(ctx)
		}
		if err != nil {
			return err
		}
		if t.finite {
			return errTended
		}
		select {
		case <-revised:
		case <-t.writer.doubted:
		case <-alarm:
		case <-t.scheduled():
			err = t.compareOnSchedule(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

// audit does all that a run which is to catch up would, and then answers the token.
func (t *tender) audit(ctx context.Context, token string) error {
	if w := t.writer; w.lane != nil {
		err := w.do(ctx, func(ctx context.Context) error {
			select {
			case <-w.caughtUp:
			default:
			}
			return t.Capture.Attach(ctx, t.table, t.owner, t.state.position, false)
		})
		if err == nil {
			err = t.awaitCaughtUp(ctx)
		}
		if err != nil {
			return err
		}
	}
	if t.sentinel != nil {
		t.glance(ctx, t.sentinel)
	}
	if err := t.dispel(ctx); err != nil {
		return err
	}
	t.state.audited = token
	return t.store(ctx, "audited", token)
}

// dispel returns once the table is in no doubt.
func (t *tender) dispel(ctx context.Context) error {
	if t.writer.doubt.Load() == nil {
		if err := t.heedSentinel(ctx); err != nil {
			return err
		}
	}
	for failures := 1; ; {
		d := t.writer.doubt.Load()
		if d == nil {
			return nil
		}
		err := t.mend(ctx, d)
		if _, blamed := errors.AsType[*change.TableError](err); err != nil && (blamed || t.finite || t.options.assisting != nil || ctx.Err() != nil) {
			return err
		}
		// A fault of our own, such as a full disk, is no reason to hold changes back.
		if err != nil {
			t.warn("the repair failed, and will be tried again", asFault(t.table, err))
			failures++
			err = sleep(ctx, backOff(failures))
		} else {
			err = t.clear(ctx, d)
		}
		if err != nil {
			return err
		}
	}
}

// clear withdraws a doubt, unless another has taken its place.
func (t *tender) clear(ctx context.Context, d *doubt) error {
	w := t.writer
	err := w.do(ctx, func(ctx context.Context) error {
		if w.doubt.Load() != d {
			return nil
		}
		err := w.note(ctx, func(next *write) { next.entries = []Entry{t.state.entry("doubt", "")} })
		if err == nil {
			w.doubt.Store(nil)
		}
		return err
	})
	if err != nil || w.doubt.Load() != nil {
		return err
	}
	return t.recheckSentinel(ctx)
}

// compare runs work on a comparison of the table. What it has done is kept for
// the same occasion if ctx ends first.
func (t *tender) compare(ctx context.Context, purpose, occasion string, work func(*comparison, *workspace) error) error {
	if err := t.comparisons.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.comparisons.Release(1)
	c, err := t.newComparison(ctx, t.table, t.state.record, t.rations, poll, t.retryPatiently)
	if err != nil {
		return err
	}
	w, err := c.openWorkspace(purpose, occasion)
	if err != nil {
		return err
	}
	defer func() { w.close(ctx.Err() != nil) }()
	return work(c, w)
}

// mend writes again every row that a scan does not find alike. It need not tell
// those from rows whose changes are on their way, since it does them no harm.
func (t *tender) mend(ctx context.Context, d *doubt) error {
	rec, name, began := t.state.record, t.table.Source, time.Now()
	if _, mirror := t.Target.(Mirror); !mirror {
		if d.Emptied && rec.reloadable() {
			return t.reload(ctx, d.Cause)
		}
		t.Log.Warn("it may have been written without a trigger firing, since "+d.Cause+"; if so, "+reloadAdvice(name), "table", name)
		return nil
	}
	t.Log.Warn("repairing it, since "+d.Cause, "table", name)
	var written, spared int64
	err := t.compare(ctx, "repair", d.Token, func(c *comparison, w *workspace) error {
		if c.Multiset {
			return t.mendByReload(ctx, c.newInquest(0), w)
		}
		if _, err := c.Settle(ctx); err != nil {
			return err
		}
		_, err := c.suspects(ctx, w, t.options.Progress, func(suspects []verify.Suspect) error {
			var keys, sweep []change.Key
			for _, s := range suspects {
				switch {
				case s.Source == 0 && t.writer.sweeps():
					sweep = append(sweep, s.Key)
				case s.Source == 0:
					spared++
				case s.Target > 0 || !rec.Uncopied:
					keys = append(keys, s.Key)
				}
			}
			written += int64(len(keys) + len(sweep))
			return t.repair(ctx, keys, sweep)
		})
		return err
	})
	if err != nil {
		return err
	}
	t.Log.Info("repaired", "table", name, "rows", written, "took", time.Since(began).Round(time.Millisecond))
	if spared == 0 || !d.Emptied {
		return nil
	}
	return t.pronounce(ctx, &Verdict{At: time.Now().UTC(), Error: fmt.Sprintf(
		"the source seems to have been truncated, but the target's table has rows that are not Syphon's, so its %d rows that the source lacks were left", spared)})
}

func (t *tender) mendByReload(ctx context.Context, q *inquest, w *workspace) error {
	q.unasked = true
	if err := q.run(ctx, w, t.options.Progress); err != nil || q.report.Found() == 0 {
		return err
	}
	if q.record.reloadable() {
		return t.reload(ctx, "rows differ that cannot be found by key")
	}
	return t.pronounce(ctx, q.report.verdict())
}

func (t *tender) pronounce(ctx context.Context, v *Verdict) error {
	if warning := v.warning(t.table.Source); warning != "" {
		t.Log.Error(warning, "table", t.table.Source)
	}
	t.state.verdict = v
	return t.store(ctx, "verdict", marshal(v))
}

// lastCompared is when the table was last compared on the schedule, or else started.
func (t *tender) lastCompared() time.Time {
	if v := t.state.verdict; v != nil {
		return v.At
	}
	return t.state.record.Started
}

// scheduled returns nil if no comparison is to come.
func (t *tender) scheduled() <-chan time.Time {
	if t.Config.Verify.Every == 0 || !t.table.Follows || t.options.assisting != nil {
		return nil
	}
	return time.After(time.Until(t.lastCompared().Add(t.Config.Verify.Every)))
}

// compareOnSchedule records a fault in comparing, rather than stop the table for it.
func (t *tender) compareOnSchedule(ctx context.Context) error {
	const listed = 10
	report := &TableReport{}
	err := t.compare(ctx, "schedule", fmt.Sprint(t.lastCompared().UnixNano()), func(c *comparison, w *workspace) error {
		q := c.newInquest(listed)
		if report, q.unasked = q.report, true; t.Config.Verify.Repair {
			q.mend = func(ctx context.Context, keys, sweep []change.Key) error { return t.repair(ctx, keys, sweep) }
		}
		err := q.run(ctx, w, t.options.Progress)
		if err == nil && q.mend != nil && q.Multiset && report.Found() > 0 && q.record.reloadable() {
			return t.reload(ctx, "rows differ that cannot be found by key")
		}
		return err
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, d := range report.Differences {
		t.Log.Warn("a row differs", "table", t.table.Source, "kind", d.Kind, "key", d.Row, "columns", d.Columns)
	}
	if err != nil {
		report.Error = "it could not be compared: " + err.Error()
	} else {
		t.Log.Info("verified", "table", t.table.Source, "rows", report.Source, "differences", report.Found(), "repaired", report.Repaired)
	}
	return t.pronounce(ctx, report.verdict())
}
