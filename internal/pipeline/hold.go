package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
)

// LogHolder is a LogCapture that has the source keep its log by a means which does not
// show whose it is. So the target's state records that, and [Owner.Hold] tells of it.
type LogHolder interface {
	// Hold has the log kept, unless it is for someone else. It calls record first, so that
	// a crash cannot leave a hold that nobody owns, and again whenever the hold changes,
	// until the last target's Close. An empty text is no hold. It comes after Open.
	Hold(ctx context.Context, record func(ctx context.Context, text string) error) error
	// Rest is for a target that is paused or stopping. It reports whether that has
	// given up its share in the hold, which ends with the last.
	Rest(ctx context.Context) (bool, error)
}

// HoldAdopter is the Installer of a LogHolder.
type HoldAdopter interface {
	// Adopted returns what the target's state is to record after Adopt.
	Adopted() string
}

// holdMoved reads the owner's record again, and reports whether it has changed, as it does
// while a process that is about to be replaced still runs.
func (p *Pipeline) holdMoved(ctx context.Context, owner *Owner) bool {
	if owner.Hold == "" {
		return false
	}
	now, _, err := p.readState(ctx)
	if err != nil || now.Hold == owner.Hold {
		return false
	}
	owner.Hold = now.Hold
	return true
}

func (r *runner) holdLog(ctx context.Context) error {
	holder, ok := r.Capture.(LogHolder)
	if !ok {
		return nil
	}
	target := r.Target // the pipeline's may be replaced once this run has ended
	return holder.Hold(ctx, func(ctx context.Context, text string) error {
		return target.Write(ctx, r.mark(Entry{Key: holdKey, Value: text}))
	})
}

func (r *runner) restLog(ctx context.Context) (rested bool, err error) {
	if holder, ok := r.Capture.(LogHolder); ok {
		rested, err = holder.Rest(ctx)
	}
	if rested {
		err = errors.Join(err, r.Target.Write(ctx, r.mark(Entry{Key: holdKey})))
	}
	return rested, err
}

// restIfStopped is for a run that ends before its tables have started.
func (r *runner) restIfStopped(ctx context.Context) error {
	if !errors.Is(context.Cause(ctx), context.Canceled) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	_, err := r.restLog(ctx)
	return err
}

// mindHold lets the capture rest for as long as all the tables are paused.
func (r *runner) mindHold(ctx context.Context) {
	if _, ok := r.Capture.(LogHolder); !ok {
		return
	}
	resting := false
	r.every(ctx, controlInterval, func(ctx context.Context) (err error) {
		switch paused := r.controls.allPaused(namesOf(following(r.roster.tables()))); {
		case paused && !resting:
			resting, err = r.restLog(ctx)
		case resting && !paused:
			if err = r.holdLog(ctx); err != nil && !isPassing(err) {
				r.fail(err)
			}
			resting = err != nil
		}
		return err
	})
}

func isPassing(err error) bool { return change.IsTransient(err) || errors.Is(err, context.Canceled) }

func (c *controls) allPaused(names []change.Name) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(names) > 0 && !slices.ContainsFunc(names, func(name change.Name) bool { return !c.tables.of(name).control.paused })
}
