package pipeline

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// parts feeds the target a transaction of a log that is too large for one batch.
type parts struct {
	lane *lane
	ctx  context.Context
	// deliveries is the current part, and given is set once the target has it.
	deliveries []*Delivery
	given      bool
	writes     map[*Table]*write
}

// commitParts is lane.commitDeliveries for a first part. It returns the deliveries
// of the last, or those at fault.
func (l *lane) commitParts(ctx context.Context, first []*Delivery) []*Delivery {
	p := &parts{lane: l, ctx: ctx, deliveries: first, writes: map[*Table]*write{}}
	err := l.Target.ApplyParts(ctx, p)
	fault, blamed := errors.AsType[*change.TableError](err)
	switch {
	case err == nil:
		for _, w := range p.writes {
			w.committed()
		}
		return p.deliveries
	case errors.Is(err, errAbandoned):
		return slices.DeleteFunc(p.deliveries, func(d *Delivery) bool { return d.Err == nil })
	case errors.Is(err, ErrRevised):
		if err = l.controls.refresh(ctx); err == nil {
			return nil
		}
	case blamed && errors.As(err, new(*change.Clash)):
		err = &change.TableError{Table: fault.Table, Key: fault.Key, Err: errors.Join(errLongShift, fault.Err)}
	}
	var failed []*Delivery
	for t := range p.writes {
		if blamed && t.Source == fault.Table {
			return []*Delivery{{Table: t, Err: err}}
		}
		failed = append(failed, &Delivery{Table: t, Err: err})
	}
	// The target may have failed before it asked for a part.
	if len(failed) == 0 {
		failed = []*Delivery{{Table: first[0].Table, Err: err}}
	}
	return failed
}

func unfinished(deliveries []*Delivery) bool { return len(deliveries) > 0 && deliveries[0].Unfinished }

func (p *parts) Next() ([]*change.Batch, error) {
	if p.given && !unfinished(p.deliveries) {
		return nil, io.EOF
	}
	if p.given {
		p.deliveries = p.lane.logged().ReadOn(p.ctx)
	}
	p.given = true
	var batches []*change.Batch
	for _, d := range p.deliveries {
		if d.Err == nil && d.Batch != nil {
			if d.Err = p.add(d); d.Err == nil {
				batches = append(batches, p.writes[d.Table].output())
			}
		}
		if d.Err != nil {
			return nil, errAbandoned
		}
	}
	return batches, nil
}

func (p *parts) add(d *Delivery) (err error) {
	w := p.writes[d.Table]
	if w == nil {
		m := p.lane.members[d.Table]
		w = m.newWrite(m.ctx, &change.Batch{})
		// There is no second try, so a refused row must be caught at the first.
		if w.inParts = true; d.Table.Settings.OnRefused == config.SetAside {
			if w.sieve, err = w.newSieve(w.ctx, w.table); err != nil {
				return err
			}
		}
		p.writes[d.Table] = w
	}
	w.take(d)
	return errors.Join(w.err, w.ctx.Err())
}

func (p *parts) Mark() Mark {
	mark := Mark{Fence: p.lane.fence, Revision: p.lane.controls.current()}
	for _, w := range slices.Collect(maps.Values(p.writes)) {
		// A table that has been paused since its last part must fail the commit.
		if w.ctx.Err() != nil {
			mark.Revision = -1
		}
		w.addTo(&mark)
		mark.Entries = append(mark.Entries, w.sieve.entries()...)
	}
	return mark
}
