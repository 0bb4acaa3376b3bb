package spooled

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/spool"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// Origin is what a Reader asks of its capture.
type Origin interface {
	// Trouble says why nothing is being received, if there is more to it than a pause.
	Trouble() error
	// Markings describes the tables that the log has changes of, by their IDs.
	Markings(ctx context.Context) (map[int64]Marking, error)
	// Excludes reports whether the transactions of a header's user are left out.
	Excludes(user []byte) bool
	// Refill is called once the spool has been given up.
	Refill()
}

// Options are what a Reader is made with.
type Options struct {
	Origin Origin
	Source pipeline.Source
	Config *config.Pipeline
	// Codec is that of a header's user, and IDSize how much of its ID is shown.
	Codec  *charset.Charset
	IDSize int
}

// Reader takes transactions from the spool. Tables that are at the same place form a
// cohort, and get each transaction together. One that has fallen behind takes turns
// with the leading cohort until it joins it.
//
// It has those methods of a [pipeline.LogCapture] that deliver.
type Reader struct {
	options Options
	ledger  *Account
	spool   *spool.Reader
	feeds   sync.Map // of *feed, by change.Name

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

// NewReader returns the account's one reader.
func (a *Account) NewReader(options Options) *Reader {
	return &Reader{options: options, ledger: a, spool: a.Spool.NewReader()}
}

// Close frees its file.
func (r *Reader) Close() { r.spool.Close() }

// Feed readies a table for Read, unless it has a gap.
func (r *Reader) Feed(a Attachment) error {
	f := newFeed(a, r.options.Source, r.ledger.format.Paired)
	r.ledger.Hold(a.Name, a.At)
	r.ledger.mu.Lock()
	f.tally = r.ledger.named(a.Name)
	r.ledger.mu.Unlock()
	if err := r.ledger.check(f); err != nil {
		return err
	}
	if a.Gap != "" {
		return a.Table.Gap(a.Gap)
	}
	r.feeds.Store(a.Table.Source, f)
	return nil
}

func (l *Ledger) check(f *feed) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cause := l.gap(f.tally); cause != "" {
		return f.table.Gap(cause)
	}
	return nil
}

func (r *Reader) muster(tables []*pipeline.Table) {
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
func (r *Reader) Read(ctx context.Context, tables []*pipeline.Table, wake <-chan struct{}) []*pipeline.Delivery {
	r.muster(tables)
	if failed := r.failures(r.ledger.check); failed != nil {
		return failed
	}
	if failed := r.watchCatalog(ctx); failed != nil {
		return failed
	}
	// Nothing more will come if there was trouble before the end was looked at.
	trouble := r.options.Origin.Trouble()
	if end, anchored := r.ledger.End(); anchored {
		if deliveries, busy := r.read(ctx, end); busy {
			return deliveries
		}
	}
	if trouble != nil {
		return r.failures(func(*feed) error { return trouble })
	}
	select {
	case <-r.ledger.arrived:
	case <-wake:
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
	return nil
}

// failures returns a delivery for each member that has a fault.
func (r *Reader) failures(fault func(*feed) error) (failed []*pipeline.Delivery) {
	for _, f := range r.members {
		if err := fault(f); err != nil {
			failed = append(failed, &pipeline.Delivery{Table: f.table, Err: err})
		}
	}
	return failed
}

// read reports whether it got anywhere.
func (r *Reader) read(ctx context.Context, end Point) (_ []*pipeline.Delivery, busy bool) {
	first := slices.MinFunc(r.members, byPlace).at
	lead := slices.MaxFunc(r.members, byPlace).at
	if lead.Place > end.Place {
		return nil, false // the spool is being filled again
	}
	if !r.placed {
		if err := r.place(first.Place, lead.Point); err != nil {
			return r.spoolFault(err), true
		}
		r.placed = true
		return nil, true
	}
	from, through := lead.Place, end.Place
	behind := first.Place < lead.Place
	if r.lagging = behind && !r.lagging; r.lagging {
		from, through = first.Place, lead.Place
		for _, f := range r.members {
			if f.at.Place > from {
				through = min(through, f.at.Place)
			}
		}
	}
	r.round.reset(r, from, through)
	deliveries := r.round.start(ctx)
	return deliveries, behind || len(deliveries) > 0 || r.round.end.Place > from
}

func byPlace(a, b *feed) int { return strings.Compare(string(a.at.Place), string(b.at.Place)) }

// place moves each member up to its first change, or to the lead. A table that had
// no change in the last transactions may have an older position, and yet be in step.
func (r *Reader) place(from spool.Position, lead Point) error {
	unplaced := map[*feed]bool{}
	r.ledger.mu.Lock()
	for _, f := range r.members {
		if t := f.tally; f.at.Place < lead.Place && (!t.counted || t.received > t.delivered) {
			unplaced[f] = true
		} else {
			f.advance(lead)
		}
	}
	r.ledger.mu.Unlock()
	if len(unplaced) == 0 {
		return nil
	}
	var previous Point
	err := Walk(r.ledger.Spool, from, lead.Place, func(w *Walker) (bool, error) {
		for len(unplaced) > 0 {
			more, err := w.NextRecord()
			if !more {
				previous = w.point()
				return true, err
			}
			if f := r.byName[string(w.Change.Table)]; unplaced[f] && spool.Position(w.at) > f.at.Place {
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

func (w *Walker) point() Point {
	return Point{Place: spool.Position(w.at), Resume: w.header.Resume, Beat: w.header.Beat}
}

// SpoolError gives up the whole spool if it is damaged. The source may yet have what
// is needed, and each table finds out once the log is received again.
func (r *Reader) SpoolError(err error) error {
	if errors.Is(err, spool.ErrDamaged) {
		r.ledger.condemn(err)
		r.options.Origin.Refill()
	}
	return change.Transient(fmt.Errorf("read the spool in %s: %w", r.ledger.dir, err))
}

func (r *Reader) spoolFault(err error) []*pipeline.Delivery {
	r.placed, err = false, r.SpoolError(err)
	// The spool may have been emptied for a gap since the tables were checked.
	return r.failures(func(f *feed) error { return cmp.Or(r.ledger.check(f), err) })
}

// ReadOn implements [pipeline.LogCapture].
func (r *Reader) ReadOn(ctx context.Context) []*pipeline.Delivery { return r.round.part(ctx) }

// Release implements [pipeline.Capture].
func (r *Reader) Release(_ context.Context, deliveries []*pipeline.Delivery) {
	r.round.release(deliveries)
}
