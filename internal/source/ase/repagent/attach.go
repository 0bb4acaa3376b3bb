package repagent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

var errBeatLost = change.Transient(errors.New("the log has started anew meanwhile"))

// AwaitWriters implements [pipeline.Capture].
func (c *Capture) AwaitWriters(ctx context.Context, t *pipeline.Table) error {
	_, err := c.source.Locked(ctx, t.Source, "select 1")
	return err
}

// marking returns the token of the table's marking, or "" if it has none.
func (c *Capture) marking(ctx context.Context, t *pipeline.Table) (string, error) {
	if _, err := c.establish(ctx, ""); err != nil {
		return "", err
	}
	c.link.retry()
	id := t.Definition.ID
	all, err := c.markings(ctx, fmt.Sprint("o.id = ", id))
	if !all[id].marked {
		return "", err
	}
	return all[id].token, err
}

// expect stops keeping the table's changes until the beat with the token is
// received. The caller must call c.ledger.cancel.
func (c *Capture) expect(ctx context.Context, t *pipeline.Table) (*waiter, int64, error) {
	marking, err := c.marking(ctx, t)
	if err == nil && marking == "" {
		err = pipeline.ErrRedefined
	}
	if err != nil {
		return nil, 0, err
	}
	l, token := c.ledger, newBeatToken()
	w := &waiter{tally: l.tally(t.Source, c.logName(t.Source)), at: position{marking: marking}, done: make(chan struct{})}
	l.mu.Lock()
	defer l.mu.Unlock()
	w.tally.held, l.waiters[token] = false, w
	return w, token, nil
}

func (l *ledger) cancel(token int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.waiters, token)
}

// await returns once the waiter's beat, which has been written, is received.
func (c *Capture) await(ctx context.Context, w *waiter) error {
	// Should a later beat come without it, it was lost to a gap.
	later := c.beats.ask()
	for began := time.Now(); ; {
		last, _ := c.ledger.end()
		passed := later.Load() > 0 && last.beat >= later.Load()
		select {
		case <-w.done:
			return nil
		default:
		}
		if err := c.link.trouble(); err != nil {
			return err
		}
		if passed {
			return errBeatLost
		}
		if time.Since(began) > beatInterval {
			c.warn("waiting for the Replication Agent to send the log up to now")
		}
		if !pause(ctx, 250*time.Millisecond, w.done) {
			return ctx.Err()
		}
	}
}

// Begin implements [pipeline.Capture].
func (c *Capture) Begin(ctx context.Context, t *pipeline.Table, _ pipeline.Owner, how pipeline.Waiting, confirm pipeline.Confirm) (pipeline.Position, error) {
	if err := confirm(ctx); err != nil {
		return "", err
	}
	// A transaction that wrote before the table was marked is in neither log nor copy.
	if err := c.AwaitWriters(ctx, t); err != nil {
		return "", err
	}
	earlier := c.ledger.earlier(c.logName(t.Source))
	w, token, err := c.expect(ctx, t)
	if err != nil {
		return "", err
	}
	// A copy over older rows does not show what has been deleted since they were written.
	if how == pipeline.RereadWaiting && len(t.Key) > 0 && earlier.marking == w.at.marking {
		c.ledger.cancel(token)
		c.ledger.hold(w.tally, earlier)
		return earlier.encode(), nil
	}
	defer c.ledger.cancel(token)
	if _, err := c.beat(ctx, token); err != nil {
		return "", err
	}
	if err := c.await(ctx, w); err != nil {
		return "", err
	}
	return c.ledger.start(w, how).encode(), nil
}

// earlier returns the table's position if its changes are still kept, or else zero.
func (l *ledger) earlier(logName string) position {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.tallyOf(logName); l.anchored && l.needs(t) {
		return t.at
	}
	return position{}
}

// start returns where a table begins whose beat has been received. One that is not
// copied gets the changes since the setup, if this is the pipeline's first run.
func (l *ledger) start(w *waiter, how pipeline.Waiting) position {
	l.mu.Lock()
	defer l.mu.Unlock()
	if how == pipeline.KeepWaiting && l.origin != "" && l.origin == l.spool.Since() {
		w.tally.at.point = point{place: l.origin}
		l.doubt(w.tally)
	}
	return w.tally.at
}

// Snapshot implements [pipeline.LogCapture]. A beat in the transaction that holds the
// lock comes after every change that the rows have, and before every other.
func (c *Capture) Snapshot(ctx context.Context, t *pipeline.Table, batchRows int) (pipeline.Snapshot, error) {
	table, err := c.ours(ctx, stateTable)
	if err != nil {
		return nil, err
	}
	w, token, err := c.expect(ctx, t)
	if err != nil {
		return nil, err
	}
	rows, err := c.source.ReadLocked(ctx, t, batchRows, beatSQL(table, token))
	if err != nil {
		c.ledger.cancel(token)
		return nil, err
	}
	return &snapshot{Rows: rows, capture: c, ctx: ctx, waiter: w, token: token}, nil
}

type snapshot struct {
	pipeline.Rows
	capture *Capture
	ctx     context.Context
	waiter  *waiter
	token   int64
}

func (s *snapshot) Next() (*change.Batch, error) {
	b, err := s.Rows.Next()
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a lost connection
		if err := s.capture.await(s.ctx, s.waiter); err != nil {
			return nil, err
		}
	}
	return b, err
}

func (s *snapshot) Close() {
	s.Rows.Close()
	s.capture.ledger.cancel(s.token)
}

func (s *snapshot) Position() pipeline.Position { return s.waiter.at.encode() }

// Attach implements [pipeline.Capture].
func (c *Capture) Attach(ctx context.Context, t *pipeline.Table, _ pipeline.Owner, stored pipeline.Position, reread bool) error {
	at, err := parsePosition(stored)
	if err != nil {
		return err
	}
	marking, err := c.marking(ctx, t)
	switch {
	case errors.Is(err, errNotSetUp):
		return t.Gap("its capture objects have been removed")
	case err != nil:
		return err
	}
	f, err := c.newFeed(t, at, reread)
	if err != nil {
		return err
	}
	c.ledger.hold(f.tally, at)
	if err := c.ledger.check(f); err != nil {
		return err
	}
	if marking != at.marking {
		return t.Gap(unmarked)
	}
	f.goal = c.beats.ask()
	c.reader.feeds.Store(t.Source, f)
	return nil
}

func (l *ledger) check(f *feed) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cause := l.gap(f.tally); cause != "" {
		return f.table.Gap(cause)
	}
	return nil
}
