package repagent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/spool"
)

// reader takes transactions from the spool. Tables that are at the same place form a
// cohort, and get each transaction together. One that has fallen behind takes turns
// with the leading cohort until it joins it.
type reader struct {
	*Capture
	spool *spool.Reader
	feeds sync.Map // of *feed, by change.Name

	// members are the feeds of the last Read, and placed is set once each has been
	// moved past the transactions that have nothing for it.
	members []*feed
	byName  map[string]*feed
	placed  bool
	// lagging is set when it is the turn of the cohort that is furthest behind.
	lagging bool
	catalog catalog
	round   round
}

func newReader(c *Capture) *reader { return &reader{Capture: c, spool: c.ledger.spool.NewReader()} }

func (r *reader) muster(tables []*pipeline.Table) {
	same := len(tables) == len(r.members)
	for i := 0; same && i < len(tables); i++ {
		f, _ := r.feeds.Load(tables[i].Source)
		same = f == r.members[i]
	}
	if same {
		return
	}
	r.members, r.byName, r.placed = nil, map[string]*feed{}, false
	for _, t := range tables {
		stored, _ := r.feeds.Load(t.Source)
		f := stored.(*feed)
		r.members, r.byName[f.name] = append(r.members, f), f
	}
}

// Read implements [pipeline.Capture].
func (c *Capture) Read(ctx context.Context, tables []*pipeline.Table, wake <-chan struct{}) []*pipeline.Delivery {
	r := c.reader
	r.muster(tables)
	if failed := r.failures(c.ledger.check); failed != nil {
		return failed
	}
	if failed := r.watchCatalog(ctx); failed != nil {
		return failed
	}
	// Nothing more will come if there was trouble before the end was looked at.
	trouble := c.link.trouble()
	if end, anchored := c.ledger.end(); anchored {
		if deliveries, busy := r.read(ctx, end); busy {
			return deliveries
		}
	}
	if trouble != nil {
		return r.failures(func(*feed) error { return trouble })
	}
	select {
	case <-c.ledger.arrived:
	case <-wake:
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
	return nil
}

// failures returns a delivery for each member that has a fault.
func (r *reader) failures(fault func(*feed) error) (failed []*pipeline.Delivery) {
	for _, f := range r.members {
		if err := fault(f); err != nil {
			failed = append(failed, &pipeline.Delivery{Table: f.table, Err: err})
		}
	}
	return failed
}

// read reports whether it got anywhere.
func (r *reader) read(ctx context.Context, end point) (_ []*pipeline.Delivery, busy bool) {
	first := slices.MinFunc(r.members, byPlace).at
	lead := slices.MaxFunc(r.members, byPlace).at
	if lead.place > end.place {
		return nil, false // the spool is being filled again
	}
	if !r.placed {
		if err := r.place(first.place, lead.point); err != nil {
			return r.spoolFault(err), true
		}
		r.placed = true
		return nil, true
	}
	from, through := lead.place, end.place
	behind := first.place < lead.place
	if r.lagging = behind && !r.lagging; r.lagging {
		from, through = first.place, lead.place
		for _, f := range r.members {
			if f.at.place > from {
				through = min(through, f.at.place)
			}
		}
	}
	r.round.reset(r, from, through)
	deliveries := r.round.start(ctx)
	return deliveries, behind || len(deliveries) > 0 || r.round.end.place > from
}

func byPlace(a, b *feed) int { return strings.Compare(string(a.at.place), string(b.at.place)) }

// place moves each member up to its first change, or to the lead. A table that had
// no change in the last transactions may have an older position, and yet be in step.
func (r *reader) place(from spool.Position, lead point) error {
	unplaced := map[*feed]bool{}
	r.ledger.mu.Lock()
	for _, f := range r.members {
		if t := f.tally; f.at.place < lead.place && (!t.counted || t.received > t.delivered) {
			unplaced[f] = true
		} else {
			f.advance(lead)
		}
	}
	r.ledger.mu.Unlock()
	if len(unplaced) == 0 {
		return nil
	}
	var previous point
	err := walk(r.ledger.spool, from, lead.place, func(w *walker) (bool, error) {
		for len(unplaced) > 0 {
			more, err := w.nextRecord()
			if !more {
				previous = w.point()
				return true, err
			}
			if f := r.byName[string(w.record.table)]; unplaced[f] && spool.Position(w.at) > f.at.place {
				f.advance(previous)
				delete(unplaced, f)
			}
		}
		return false, nil
	})
	for f := range unplaced {
		if err == nil {
			f.advance(lead)
		}
	}
	return err
}

func (w *walker) point() point {
	return point{place: spool.Position(w.at), resume: w.header.resume, beat: w.header.beat}
}

// spoolError gives up the whole spool if it is damaged. The source may yet have what
// is needed, and each table finds out once the agent is back.
func (c *Capture) spoolError(err error) error {
	if errors.Is(err, spool.ErrDamaged) {
		c.ledger.condemn(err)
		c.link.hangUp()
	}
	return change.Transient(fmt.Errorf("read the spool in %s: %w", c.dir, err))
}

func (r *reader) spoolFault(err error) []*pipeline.Delivery {
	r.placed, err = false, r.spoolError(err)
	return r.failures(func(*feed) error { return err })
}

// ReadOn implements [pipeline.LogCapture].
func (c *Capture) ReadOn(ctx context.Context) []*pipeline.Delivery { return c.reader.round.part(ctx) }

// Release implements [pipeline.Capture].
func (c *Capture) Release(_ context.Context, deliveries []*pipeline.Delivery) {
	c.reader.round.release(deliveries)
}
