package repagent

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/syphon-cdc/syphon/internal/spool"
)

// walker reads the spool's transactions and their records.
type walker struct {
	*spool.Reader
	at     []byte
	header header
	record record
}

// next moves to the following transaction, unless that is after through.
func (w *walker) next(through spool.Position) (bool, error) {
	at, data, err := w.Next()
	if err == nil {
		w.at, err = at, w.header.parse(data)
	}
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return err == nil && spool.Position(at) <= through, err
}

func (w *walker) nextRecord() (bool, error) {
	data, err := w.Record()
	if err == nil {
		err = w.record.parse(data)
	}
	if err == io.EOF { //nolint:errorlint // it is never wrapped, and this is called for each row
		return false, nil
	}
	return err == nil, err
}

// walk visits each transaction after one place and through another, until visit
// returns false.
func walk(store *spool.Spool, after, through spool.Position, visit func(*walker) (bool, error)) error {
	cursor, err := store.Seek(after)
	if err != nil {
		return err
	}
	w := &walker{Reader: store.NewReader()}
	defer w.Close()
	for w.MoveTo(cursor); ; {
		more, err := w.next(through)
		if more {
			more, err = visit(w)
		}
		if !more || err != nil {
			return err
		}
	}
}

// recount finds how many changes wait for the tables whose positions have not come
// from a Release: at a start, or after a commit whose reply was lost.
func (l *ledger) recount(ctx context.Context) {
	type count struct {
		was                   tally
		waiting, after, since int64
	}
	counts := map[string]*count{}
	l.mu.Lock()
	through := l.last.place
	from := through
	for name, t := range l.tallies {
		if l.anchored && !t.counted && l.needs(t) && t.at.place <= through {
			counts[name], from = &count{was: *t}, min(from, t.at.place)
		}
	}
	l.mu.Unlock()
	if len(counts) == 0 {
		return
	}
	err := walk(l.spool, from, through, func(w *walker) (bool, error) {
		for {
			if more, err := w.nextRecord(); !more {
				return ctx.Err() == nil, err
			}
			if c := counts[string(w.record.table)]; c != nil && spool.Position(w.at) > c.was.at.place {
				if c.waiting++; c.waiting == 1 {
					c.after, c.since = w.header.beat, w.header.received
				}
			}
		}
	})
	if err != nil || ctx.Err() != nil {
		return // damage is for the reader to meet
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, c := range counts {
		if t := l.tallies[name]; t.version == c.was.version {
			t.delivered, t.counted = c.was.received-c.waiting+t.delivered-c.was.delivered, true
			if c.waiting > 0 {
				t.after, t.since = c.after, c.since
			} else if t.received > t.delivered {
				t.after, t.since = c.was.at.beat, time.Now().Unix()
			}
		}
	}
}
