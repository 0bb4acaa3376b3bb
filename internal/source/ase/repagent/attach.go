package repagent

import (
	"cmp"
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

// marking returns the table's, which is zero unless it is marked.
func (c *Capture) marking(ctx context.Context, t *pipeline.Table) (marking, error) {
	if _, err := c.establish(ctx, ""); err != nil {
		return marking{}, err
	}
	c.link.retry()
	id := t.Definition.ID
	all, err := c.markings(ctx, fmt.Sprint("o.id = ", id))
	if !all[id].marked {
		return marking{}, err
	}
	return all[id], err
}

// needMarking is for a table that has only just been set up.
func (c *Capture) needMarking(ctx context.Context, t *pipeline.Table) (marking, error) {
	m, err := c.marking(ctx, t)
	if err == nil && m.beat == 0 {
		err = pipeline.ErrRedefined
	}
	return m, err
}

// expect stops keeping the table's changes until the beat with the token is
// received. The caller must call cancel.
func (l *ledger) expect(t *tally, m marking) (w *waiter, token int64) {
	w, token = &waiter{tally: t, at: position{marking: m.token}, done: make(chan struct{})}, newBeatToken()
	l.mu.Lock()
	defer l.mu.Unlock()
	t.held, t.start, l.waiters[token] = false, nil, w
	return w, token
}

func (l *ledger) cancel(token int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.waiters, token)
}

// awaitBeat returns once done is closed, or the beat with that number is received.
func (c *Capture) awaitBeat(ctx context.Context, number func() int64, done <-chan struct{}) error {
	for began, wait := time.Now(), time.Millisecond; !isClosed(done); wait = min(2*wait, 250*time.Millisecond) {
		if last, _ := c.ledger.end(); number() > 0 && last.beat >= number() {
			return nil
		}
		if err := cmp.Or(c.link.trouble(), c.ledger.jammed()); err != nil {
			return err
		}
		if time.Since(began) > beatInterval {
			c.warn("waiting for the Replication Agent to send the log up to now")
		}
		if !pause(ctx, wait, done) {
			return ctx.Err()
		}
	}
	return nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// await returns once the waiter's beat, which has been written, is received. Should a
// later one come without it, it was lost to a gap.
func (c *Capture) await(ctx context.Context, w *waiter) error {
	err := c.awaitBeat(ctx, c.beats.ask().Load, w.done)
	if err == nil && !isClosed(w.done) {
		return errBeatLost
	}
	return err
}

// Begin implements [pipeline.Capture].
func (c *Capture) Begin(ctx context.Context, t *pipeline.Table, _ pipeline.Owner, how pipeline.Waiting, confirm pipeline.Confirm) (pipeline.Position, error) {
	if err := confirm(ctx); err != nil {
		return "", err
	}
	m, err := c.needMarking(ctx, t)
	if err != nil {
		return "", err
	}
	account := c.ledger.tally(t.Source, c.logName(t.Source))
	if how == pipeline.KeepWaiting {
		return c.beginAtMarking(ctx, t, account, m)
	}
	// A transaction that wrote before the table was marked is in neither log nor copy.
	if err := c.AwaitWriters(ctx, t); err != nil {
		return "", err
	}
	// A copy over older rows does not show what has been deleted since they were written.
	if earlier := c.ledger.kept(account); how == pipeline.RereadWaiting && len(t.Key) > 0 && earlier.marking == m.token {
		return earlier.encode(), nil
	}
	w, token := c.ledger.expect(account, m)
	defer c.ledger.cancel(token)
	if _, err := c.beat(ctx, token); err != nil {
		return "", err
	}
	if err := c.await(ctx, w); err != nil {
		return "", err
	}
	return w.at.encode(), nil
}

// kept returns the table's position if its changes may still be had, or else zero.
func (l *ledger) kept(t *tally) position {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.needs(t) {
		return t.at
	}
	return position{}
}

// Snapshot implements [pipeline.LogCapture]. A beat in the transaction that holds the
// lock comes after every change that the rows have, and before every other.
func (c *Capture) Snapshot(ctx context.Context, t *pipeline.Table, batchRows int) (pipeline.Snapshot, error) {
	table, err := c.ours(ctx, stateTable)
	if err != nil {
		return nil, err
	}
	m, err := c.needMarking(ctx, t)
	if err != nil {
		return nil, err
	}
	w, token := c.ledger.expect(c.ledger.tally(t.Source, c.logName(t.Source)), m)
	// The table is not locked for a beat that could not be received.
	var rows pipeline.Rows
	if err = c.ledger.jammed(); err == nil {
		rows, err = c.source.ReadLocked(ctx, t, batchRows, beatSQL(table, token))
	}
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
	m, err := c.marking(ctx, t)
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
	if m.token != at.marking {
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
