package pipeline

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/contain"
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
	if s.finite && s.convoy == nil {
		if w.lane != nil {
			if err := <-w.lane.join(ctx, w, true); err != nil {
				return err
			}
		}
		if t.sentinel != nil {
			s.glance(ctx, t.sentinel)
		}
		if w.doubt.Load() == nil && !t.sentinel.alarmed() {
			return nil
		}
	}
	group, inner := errgroup.WithContext(ctx)
	if w.lane != nil {
		left := w.lane.join(inner, w, false)
		group.Go(contain.Task(ctx, func() error { return <-left }))
	}
	group.Go(contain.Task(ctx, func() error { return t.serve(inner) }))
	group.Go(contain.Task(ctx, func() error { return t.watch(inner) }))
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
			return cmp.Or(t.convoy.finish(ctx, t.table.Source), errTended)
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

// catchUp has the capture look the table over anew, and deliver what is waiting.
func (t *tender) catchUp(ctx context.Context) error {
	w := t.writer
	if w.lane == nil {
		return nil
	}
	err := w.do(ctx, func(ctx context.Context) error {
		select {
		case <-w.caughtUp:
		default:
		}
		return t.Capture.Attach(ctx, t.table, t.owner, t.state.position, false)
	})
	if err != nil {
		return err
	}
	return t.awaitCaughtUp(ctx)
}

// audit does all that a run which is to catch up would, and then answers the token.
func (t *tender) audit(ctx context.Context, token string) error {
	if err := t.catchUp(ctx); err != nil {
		return err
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
		if t.writer.doubt.Load() == nil {
			return nil
		}
		// The other signs of the same cause then come before the repair, and start no second.
		if err := t.catchUp(ctx); err != nil {
			return err
		}
		d := t.writer.doubt.Load()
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
	if err := t.recheckSentinel(ctx); err != nil {
		return err
	}
	w := t.writer
	return w.do(ctx, func(ctx context.Context) error {
		if w.doubt.Load() != d {
			return nil
		}
		err := w.note(ctx, func(next *write) { next.entries = []Entry{t.state.entry("doubt", "")} })
		if err == nil {
			w.doubt.Store(nil)
		}
		return err
	})
}
