package repagent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/spool"
	"github.com/syphon-cdc/syphon/internal/wire/ltl"
)

// ledger knows what the spool holds, and which tables still need it.
type ledger struct {
	spool    *spool.Spool
	settings *config.Source
	log      *slog.Logger
	run      int64
	// arrived is signalled when the reader may have something to do, and uncounted
	// when a tally is to be counted again.
	arrived, uncounted chan struct{}

	mu sync.Mutex
	// epochCause says why the last epoch ended, and cause why the spool was emptied
	// at that place.
	epoch, epochCause, cause string
	emptied                  spool.Position
	// anchored is set once the spool is known to be of this epoch, and unbroken.
	anchored bool
	// last is the newest commit that the tallies include. Nothing later is read.
	last point
	// seen has the highest beat that is known of each epoch.
	seen    map[string]int64
	tallies map[string]*tally
	// waiters and starters go by the token of the beat that they wait for.
	waiters  map[int64]*waiter
	starters map[int64]*tally
	// beaten is closed, and replaced, at each beat.
	beaten chan struct{}
	// full says why the source is being held back, if it is, and jam is set once
	// that has lasted.
	full string
	jam  *pipeline.Jam
}

// tally is the ledger's account of one table. It goes by the name in the log.
type tally struct {
	name change.Name
	// held is set while the spool is kept from at, which is what the target has.
	held bool
	at   position
	// start is nil unless the table is to begin at its marking.
	start *start
	// dropped says why it has been given up.
	dropped string

	// reported is set for a table that is not ours, once that has been logged.
	reported bool

	received, delivered int64
	// counted is unset while delivered is not to be trusted. version rises whenever
	// that happens.
	counted bool
	version int
	// after and since are for a TableReceipt.
	after, since int64
}

// waiter waits for the beat that has its token, and holds the spool from there.
type waiter struct {
	tally *tally
	at    position
	done  chan struct{}
}

func newLedger(store *spool.Spool, settings *config.Source, log *slog.Logger) *ledger {
	l := &ledger{
		spool: store, settings: settings, log: log, run: rand.Int64N(1 << 50),
		arrived: make(chan struct{}, 1), uncounted: make(chan struct{}, 1), beaten: make(chan struct{}),
		seen: map[string]int64{}, tallies: map[string]*tally{}, waiters: map[int64]*waiter{}, starters: map[int64]*tally{},
	}
	if err := store.Damage(); err != nil {
		l.condemn(err)
	}
	if label := store.Label(); label != "" {
		l.seen[label[len(spoolFormat):]] = l.spoolEnd().beat
	}
	return l
}

// condemn has the spool emptied when the agent next connects.
func (l *ledger) condemn(damage error) {
	l.log.Error("the spool is damaged, and starts again with what the source still has", "error", damage)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.anchored, l.last, l.cause = false, point{}, fmt.Sprintf("the source no longer has changes that were lost from the spool (%v)", damage)
}

func (l *ledger) spoolEnd() point {
	var h header
	place, data := l.spool.Last()
	_ = h.parse(data) // an empty spool has none
	return point{place: place, resume: h.resume, beat: h.beat}
}

func (l *ledger) beatsSeen() map[string]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.seen)
}

// enter reports whether the epoch is another than before.
func (l *ledger) enter(epoch, cause string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if epoch == l.epoch {
		return false
	}
	l.epoch, l.epochCause, l.last, l.emptied = epoch, cause, point{}, ""
	if l.anchored = l.spool.Label() == spoolFormat+epoch; l.anchored {
		l.last = l.spoolEnd()
	}
	signal(l.uncounted)
	signal(l.arrived)
	return true
}

// restart empties the spool, since the log is known only from that place on.
func (l *ledger) restart(epoch string, since spool.Position, cause string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if epoch != l.epoch {
		return errReplaced
	}
	if err := l.spool.Reset(spoolFormat+epoch, since); err != nil {
		return err
	}
	if l.anchored || l.cause == "" {
		l.cause = cause
	}
	l.anchored, l.last, l.emptied = true, point{place: since}, since
	for _, t := range l.tallies {
		l.doubt(t)
	}
	signal(l.arrived)
	return nil
}

// resume goes on from wherever a failed write has left the spool.
func (l *ledger) resume(epoch string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.anchored && epoch == l.epoch {
		l.last = l.spoolEnd()
		for _, t := range l.tallies {
			// It may have had changes that were not counted, and so has not been quiet.
			t.received++
			l.doubt(t)
		}
	}
	return errors.New("the spool has lost its last commits, which the source will send again")
}

func (l *ledger) doubt(t *tally) {
	t.counted = false
	t.version++
	signal(l.uncounted)
}

// end returns false until the spool may be read.
func (l *ledger) end() (point, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last, l.anchored
}

func (l *ledger) tally(name change.Name, logName string) *tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.tallyOf(logName)
	t.name = name
	return t
}

func (l *ledger) tallyOf(logName string) *tally {
	if l.tallies[logName] == nil {
		l.tallies[logName] = &tally{}
	}
	return l.tallies[logName]
}

// hold takes a position that the target has stored.
func (l *ledger) hold(t *tally, at position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !t.held || t.at != at {
		l.doubt(t)
	}
	t.held, t.start, t.at, l.seen[at.epoch] = true, nil, at, max(l.seen[at.epoch], at.beat)
}

func (l *ledger) forget(logName string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.tallyOf(logName)
	t.held, t.start = false, nil
}

// gap says why the changes after the table's position cannot be had, if so. l.mu is held.
func (l *ledger) gap(t *tally) string {
	switch {
	case t.dropped != "":
		return t.dropped
	case l.epoch != "" && t.at.epoch != l.epoch:
		return cmp.Or(l.epochCause, "capture was set up again, or one side was restored from a backup")
	case l.anchored && t.at.place < l.emptied:
		return l.cause
	case l.anchored && t.at.place < l.spool.Since():
		return "the spool no longer reaches back to its position, as when the target is restored from a backup"
	}
	return ""
}

func (l *ledger) needs(t *tally) bool { return t.held && l.gap(t) == "" }

// waiting errs on the high side. l.mu is held.
func (l *ledger) waiting(t *tally) int64 {
	if !t.counted && t.at.place < l.last.place {
		return max(t.received-t.delivered, 1)
	}
	if !t.counted {
		return 0
	}
	return t.received - t.delivered
}

// receive takes in commits that the spool has made visible, the last of which is a
// beat if it has a token.
func (l *ledger) receive(epoch string, last point, counts map[string]*int64, token int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if epoch != l.epoch || !l.anchored {
		return errReplaced
	}
	for name, n := range counts {
		if *n == 0 {
			continue
		}
		t := l.tallyOf(name)
		if t.received == t.delivered {
			t.after, t.since = l.last.beat, time.Now().Unix()
		}
		t.received, *n = t.received+*n, 0
	}
	if t := l.starters[token]; t != nil && t.start != nil {
		t.start.at, t.start.beat = last, min(t.start.beat, last.beat)
	}
	if w := l.waiters[token]; w != nil {
		t := w.tally
		w.at.point, w.at.epoch = last, epoch
		t.held, t.at, t.dropped, t.delivered, t.counted = true, w.at, "", t.received, true
		t.version++
		close(w.done)
		delete(l.waiters, token)
	}
	if last.beat > l.last.beat {
		close(l.beaten)
		l.beaten, l.seen[epoch] = make(chan struct{}), max(l.seen[epoch], last.beat)
	}
	l.last = last
	signal(l.arrived)
	return nil
}

// oldest returns the least position that is needed, or else the end. l.mu is held.
func (l *ledger) oldest() (point, *tally) {
	oldest := l.last
	var holder *tally
	for _, t := range l.tallies {
		if l.pins(t) && t.start.at.place < oldest.place {
			oldest, holder = t.start.at, t
		}
		if t.at.place < oldest.place && l.needs(t) {
			oldest, holder = t.at.point, t
		}
	}
	return oldest, holder
}

// acknowledgeable is how far the source may go once the spool has been synced.
func (l *ledger) acknowledgeable() ltl.OQID {
	l.mu.Lock()
	defer l.mu.Unlock()
	least := l.last.resume
	if !l.settings.AckTarget() {
		return least
	}
	for _, t := range l.tallies {
		if l.pins(t) && bytes.Compare(t.start.at.resume[:], least[:]) < 0 {
			least = t.start.at.resume
		}
		if l.needs(t) && bytes.Compare(t.at.resume[:], least[:]) < 0 {
			least = t.at.resume
		}
	}
	return least
}

// trim holds the lock throughout, so that no table comes to need what it removes.
func (l *ledger) trim() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.anchored {
		return nil
	}
	oldest, _ := l.oldest()
	return l.spool.Release(oldest.place)
}

func (l *ledger) keep(ctx context.Context) {
	for pause(ctx, time.Second, l.uncounted) {
		if err := l.trim(); err != nil {
			l.log.Warn("the spool could not be trimmed", "error", err)
		}
		l.recount(ctx)
	}
}

func (l *ledger) report() (*pipeline.LogReport, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := &pipeline.LogReport{Beat: l.last.beat, Run: l.run, SpoolBytes: l.spool.Size(), Trouble: l.full, Jam: l.jam, Tables: map[string]pipeline.TableReceipt{}}
	for _, t := range l.tallies {
		if !t.held {
			continue
		}
		receipt := pipeline.TableReceipt{Received: t.received, Gap: l.gap(t)}
		if waiting := l.waiting(t); waiting > 0 && receipt.Gap == "" {
			receipt.Waiting, receipt.After = waiting, t.at.beat
			if t.counted {
				receipt.After, receipt.Since = t.after, time.Unix(t.since, 0).UTC()
			}
		}
		if receipt != (pipeline.TableReceipt{}) {
			r.Tables[pipeline.ReportName(t.name)] = receipt
		}
	}
	return r, l.beaten
}
