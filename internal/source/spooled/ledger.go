package spooled

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/spool"
)

// ErrReplaced is for a receiver of an epoch that has ended, or of a spool that is damaged.
var ErrReplaced = errors.New("the log has started anew")

// Ledger knows what the spool holds, and has an account of what each target still needs.
type Ledger struct {
	Spool    *spool.Spool
	format   Format
	dir      string
	settings *config.Source
	log      *slog.Logger
	warned   sync.Map // of time.Time, by message
	run      int64
	accounts []*Account
	// uncounted is signalled when a tally is to be counted again.
	uncounted chan struct{}

	mu sync.Mutex
	// epochCause says why the last epoch ended, and cause why the spool was emptied
	// at that place.
	epoch, epochCause, cause string
	emptied                  spool.Position
	// anchored is set once the spool is known to be of this epoch, and unbroken.
	anchored bool
	// last is the newest commit that the tallies include. Nothing later is read.
	last Point
	// seen has the highest beat that is known of each epoch.
	seen map[string]int64
	// kept is nil unless the spool has only some tables' changes.
	kept *selection
	// waiters go by the token of the beat that they wait for.
	waiters map[int64]*Waiter
	// beaten is closed, and replaced, at each beat.
	beaten chan struct{}
	// full says why the source is being held back, if it is, and jam is set once
	// that has lasted.
	full string
	jam  *jam
}

func newLedger(store *spool.Spool, format Format, cfg *config.Pipeline, log *slog.Logger) *Ledger {
	l := &Ledger{
		Spool: store, format: format, settings: &cfg.Source, log: log, run: rand.Int64N(1 << 50),
		uncounted: make(chan struct{}, 1), beaten: make(chan struct{}), seen: map[string]int64{}, waiters: map[int64]*Waiter{},
	}
	for _, view := range cfg.ByTarget() {
		l.accounts = append(l.accounts, newAccount(l, view.Target.Name))
	}
	if err := store.Damage(); err != nil {
		l.condemn(err)
	}
	if epoch, labelled := strings.CutPrefix(store.Label(), format.label("")); labelled {
		l.seen[epoch] = l.spoolEnd().Beat
	}
	return l
}

// condemn has the spool emptied when the log is next received.
func (l *Ledger) condemn(damage error) {
	l.log.Error("the spool is damaged, and starts again with what the source still has", "error", damage)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.anchored, l.last, l.cause = false, Point{}, fmt.Sprintf("the source no longer has changes that were lost from the spool (%v)", damage)
}

// spoolEnd is the last commit that the spool has made visible.
func (l *Ledger) spoolEnd() Point {
	var h Header
	place, data := l.Spool.Last()
	_ = h.parse(data) // an empty spool has none
	return Point{Place: place, Resume: h.Resume, Beat: h.Beat}
}

// BeatsSeen gives the highest that is known of each epoch.
func (l *Ledger) BeatsSeen() map[string]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.seen)
}

// Enter reports whether the epoch is another than before.
func (l *Ledger) Enter(epoch, cause string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if epoch == l.epoch {
		return false
	}
	l.epoch, l.epochCause, l.last, l.emptied = epoch, cause, Point{}, ""
	if l.anchored = l.Spool.Label() == l.format.label(epoch); l.anchored {
		l.last = l.spoolEnd()
	}
	Signal(l.uncounted)
	l.Wake()
	return true
}

func (l *Ledger) restart(epoch string, since spool.Position, cause string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if epoch != l.epoch {
		return ErrReplaced
	}
	if err := l.Spool.Reset(l.format.label(epoch), since); err != nil {
		return err
	}
	if l.anchored || l.cause == "" {
		l.cause = cause
	}
	l.anchored, l.last, l.emptied = true, Point{Place: since}, since
	for t := range l.tallies {
		l.doubt(t)
	}
	l.Wake()
	return nil
}

// rewind goes on from wherever a failed write has left the spool.
func (l *Ledger) rewind(epoch string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.anchored && epoch == l.epoch {
		l.last = l.spoolEnd()
		for t := range l.tallies {
			// It may have had changes that were not counted, and so has not been quiet.
			t.received++
			l.doubt(t)
		}
	}
	return errors.New("the spool has lost its last commits, which will be read again")
}

func (l *Ledger) doubt(t *tally) {
	t.counted = false
	t.version++
	Signal(l.uncounted)
}

// End returns false until the spool may be read.
func (l *Ledger) End() (Point, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last, l.anchored
}

// gap says why the changes after the table's position cannot be had, if so. l.mu is held.
func (l *Ledger) gap(t *tally) string {
	switch {
	case t.dropped != "":
		return t.dropped
	case l.epoch != "" && t.at.Epoch != l.epoch:
		return cmp.Or(l.epochCause, "capture was set up again, or one side was restored from a backup")
	case l.anchored && t.at.Place < l.emptied:
		return l.cause
	case l.anchored && t.at.Place < l.Spool.Since():
		return "the spool no longer reaches back to its position, as when the target is restored from a backup, or was out of the file"
	case l.anchored && t.at.Place < l.kept.since(t.logName, l.last.Place):
		return "the log has been read on without it, as when its target was out of the file, or down while the spool was new"
	}
	return ""
}

func (l *Ledger) needs(t *tally) bool { return t.held && l.gap(t) == "" }

// waiting errs on the high side. l.mu is held.
func (l *Ledger) waiting(t *tally) int64 {
	if t.at.Owed != "" {
		return max(t.received-t.delivered, 1)
	}
	if !t.counted && t.at.Place < l.last.Place {
		return max(t.received-t.delivered, 1)
	}
	if !t.counted {
		return 0
	}
	return t.received - t.delivered
}

// receive takes in commits that the spool has made visible, the last of which is a
// beat if it has a token.
func (l *Ledger) receive(epoch string, last Point, counts map[string]*int64, token int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if epoch != l.epoch || !l.anchored {
		return ErrReplaced
	}
	for name, n := range counts {
		if *n == 0 {
			continue
		}
		for _, a := range l.accounts {
			t := a.tallyOf(name)
			if t.received == t.delivered {
				t.after, t.since = l.last.Beat, time.Now().Unix()
			}
			t.received += *n
		}
		*n = 0
	}
	for _, a := range l.accounts {
		if t := a.starters[token]; t != nil && t.start != nil {
			t.start.at, t.start.beat = last, min(t.start.beat, last.Beat)
		}
	}
	if w := l.waiters[token]; w != nil {
		t := w.tally
		w.At.Point, w.At.Epoch = last, epoch
		t.held, t.at, t.dropped, t.delivered, t.counted = true, w.At, "", t.received, true
		t.version++
		close(w.Done)
		delete(l.waiters, token)
	}
	if last.Beat > l.last.Beat {
		close(l.beaten)
		l.beaten, l.seen[epoch] = make(chan struct{}), max(l.seen[epoch], last.Beat)
	}
	l.last = last
	l.Wake()
	return nil
}

// oldest returns the least position that is needed, or else the end. l.mu is held.
func (l *Ledger) oldest() (Point, *tally) {
	oldest := l.last
	var holder *tally
	for t := range l.tallies {
		if l.pins(t) && t.start.at.Place < oldest.Place {
			oldest, holder = t.start.at, t
		}
		if t.at.Place < oldest.Place && l.needs(t) {
			oldest, holder = t.at.Point, t
		}
	}
	return oldest, holder
}

// Earliest returns the least position of the epoch that a target has, and whether the
// spool has its table's changes from there. It is zero if there is none.
func (l *Ledger) Earliest() (at Point, served bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	served = true
	for t := range l.tallies {
		if !t.held || t.dropped != "" || t.at.Epoch != l.epoch {
			continue
		}
		if served = served && l.gap(t) == ""; at.Place == "" || t.at.Place < at.Place {
			at = t.at.Point
		}
	}
	return at, served
}

// StartOver has the spool emptied when the log is next received, which may be from an
// earlier place.
func (l *Ledger) StartOver() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.anchored, l.last = false, Point{}
}

// Acknowledgeable is how far the source may go once the spool has been synced.
func (l *Ledger) Acknowledgeable() Resume {
	l.mu.Lock()
	defer l.mu.Unlock()
	least := l.last.Resume
	if !l.settings.AckTarget() {
		return least
	}
	if l.unknown() != nil {
		return Resume{}
	}
	for t := range l.tallies {
		if l.pins(t) && bytes.Compare(t.start.at.Resume[:], least[:]) < 0 {
			least = t.start.at.Resume
		}
		if l.needs(t) && bytes.Compare(t.at.Resume[:], least[:]) < 0 {
			least = t.at.Resume
		}
	}
	return least
}

// trim holds the lock throughout, so that no table comes to need what it removes.
func (l *Ledger) trim() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.anchored || l.unknown() != nil {
		return nil
	}
	oldest, _ := l.oldest()
	return l.Spool.Release(oldest.Place)
}

// Keep trims the spool, and counts what waits in it, until ctx ends.
func (l *Ledger) Keep(ctx context.Context) {
	for Pause(ctx, time.Second, l.uncounted) {
		if err := l.trim(); err != nil {
			l.log.Warn("the spool could not be trimmed", "error", err)
		}
		for _, a := range l.accounts {
			a.recount(ctx)
		}
	}
}

// Wake has the readers look again, at the spool and at their capture's trouble.
func (l *Ledger) Wake() {
	for _, a := range l.accounts {
		Signal(a.arrived)
	}
}

// tallies yields those of all accounts. l.mu is held.
func (l *Ledger) tallies(yield func(*tally) bool) {
	for _, a := range l.accounts {
		for _, t := range a.tables {
			if !yield(t) {
				return
			}
		}
	}
}

// unknown returns an account that may need all that the spool has, or nil. l.mu is held.
func (l *Ledger) unknown() *Account {
	for _, a := range l.accounts {
		if !a.known {
			return a
		}
	}
	return nil
}

// Strangers returns the names in the log of the tables that have had changes and were
// never held. It leaves out those that have been dismissed.
func (l *Ledger) Strangers() (names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, t := range l.accounts[0].tables {
		held := slices.ContainsFunc(l.accounts, func(a *Account) bool { return a.tallyOf(name).name != change.Name{} })
		if !held && t.received > 0 && !t.dismissed {
			names = append(names, name)
		}
	}
	return names
}

// Dismiss is for a stranger that has been reported.
func (l *Ledger) Dismiss(logName string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.accounts[0].tallyOf(logName).dismissed = true
}
