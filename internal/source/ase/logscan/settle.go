package logscan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/wire/asepage"
	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
)

const (
	// pagesPerFetch bounds the pages in memory, and the rows of one commit of our own.
	pagesPerFetch = 256
	// mostTries is how often a page is fetched before its fault is believed. The log
	// may yet show that it was freed, and a write may have been under way.
	mostTries = 3
)

// fault is why a copy of a page will not do.
type fault uint8

const (
	sound fault = iota
	// stale is a copy that is older than the log says, or of another page.
	stale
	// astray is one that has since been given to something else.
	astray
	garbled
)

// settle spools the keys of the pages that committed updates have named. The log has just
// been read to its end.
func (s *scanner) settle(ctx context.Context) error {
	w := &s.reading.watch
	w.promote()
	s.giveUpMarked()
	for len(w.due.pages) > 0 {
		err := s.fetch(ctx)
		if errors.Is(err, errLogFull) {
			// Only the point's moving on can free it, and these pages hold that back.
			w.giveUp("the source's log was full, so that no checkpoint could bring its updated pages to disk")
			break
		}
		if err == nil {
			err = s.readToEnd(ctx)
		}
		if err == nil {
			s.giveUpMarked()
			err = w.review()
		}
		if err != nil {
			return err
		}
	}
	if err := s.confirmFetched(ctx); err != nil {
		return err
	}
	if len(w.doubts) > 0 {
		if err := s.write(ctx, nil, s.spoolDoubts); err != nil {
			return err
		}
	}
	w.due = pageSet{}
	return nil
}

// giveUpMarked has a table repaired that is marked now, or is meant to be, and has pages due.
// Its deletes are taken to be exact, and so would hide such an update.
func (s *scanner) giveUpMarked() {
	w := &s.reading.watch
	for key := range w.due.pages {
		if table := s.shapes[key.object]; s.settings.LogScan.Mark || table != nil && table.marked {
			w.doubts[key.object] = "the log has an update of it without its row, as when it was not marked"
			delete(w.due.pages, key)
		}
	}
}

func (s *scanner) spoolDoubts(r *reading) error {
	return s.spoolOwn(r, func(own *transaction) error {
		defer clear(r.watch.doubts)
		for object, cause := range r.watch.doubts {
			if err := r.add(own, object, spooled.OpDoubt, []byte(cause)); err != nil {
				return err
			}
		}
		return nil
	})
}

// spoolOwn commits what fill adds, if anything.
func (s *scanner) spoolOwn(r *reading, fill func(*transaction) error) error {
	var own transaction
	defer own.abort()
	if err := fill(&own); err != nil || own.rows == nil {
		return err
	}
	rows := own.rows
	own.rows = nil
	return r.commitOwn(rows, s.now, 0)
}

// review lets go of the pages that were fetched before the log was last read.
func (w *watch) review() (err error) {
	for key, p := range w.due.pages {
		switch {
		case p.taken, p.freed && p.fault != sound:
		case p.tries < mostTries:
			continue
		case p.fault == stale:
			p.tries, err = 0, fmt.Errorf("after a checkpoint, the broker's copy of page %d is still older than the log says; make sure that the broker runs on the source's host, and serves its live devices", key.number)
			w.due.pages[key] = p
			continue
		case p.fault == astray:
			w.doubts[key.object] = fmt.Sprintf("its page %d has been given up, and the log does not show where the updated rows went", key.number)
		default:
			w.doubts[key.object] = fmt.Sprintf("its updated page %d cannot be read (if that recurs, run `syphon selftest FILE`)", key.number)
		}
		delete(w.due.pages, key)
	}
	return err
}

// fetch takes the keys of each page that is due. It checkpoints at most once, and only
// when a page on disk will not do.
func (s *scanner) fetch(ctx context.Context) error {
	due, flushed := s.reading.watch.due.pages, false
	keys := slices.SortedFunc(maps.Keys(due), func(a, b pageKey) int { return cmp.Compare(a.number, b.number) })
	for group := range slices.Chunk(slices.DeleteFunc(keys, func(key pageKey) bool { return due[key].taken }), pagesPerFetch) {
		if err := s.ledger.AwaitRoom(ctx); err != nil {
			return err
		}
		numbers, objects := make([]uint32, len(group)), map[int32]bool{}
		for i, key := range group {
			numbers[i], objects[key.object] = key.number, true
		}
		copies, err := s.disk.read(ctx, numbers)
		for i := 0; err == nil && !flushed && i < len(group); i++ {
			p := due[group[i]]
			if _, f := s.inspect(group[i], p, copies[i]); f != sound || p.flush || p.freed {
				if flushed, err = true, s.disk.checkpoint(ctx); err == nil {
					copies, err = s.disk.read(ctx, numbers)
				}
			}
		}
		if err != nil {
			return err
		}
		err = s.write(ctx, objects, func(r *reading) error {
			return s.spoolOwn(r, func(own *transaction) (err error) {
				for i := 0; err == nil && i < len(group); i++ {
					err = s.takeKeys(own, group[i], copies[i])
				}
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) inspect(key pageKey, p page, data []byte) (asepage.Header, fault) {
	h, err := asepage.ParseHeader(s.host.order, data)
	switch {
	case err != nil, h.Number != key.number, dbcclog.Timestamp(h.Timestamp) < p.stamp && !p.freed:
		return h, stale
	case h.Owner != p.partition && h.Owner != key.object, !h.Data && !p.flush:
		return h, astray
	}
	return h, sound
}

func (s *scanner) takeKeys(own *transaction, key pageKey, data []byte) error {
	r := s.reading
	p, table := r.watch.due.pages[key], r.shapes[key.object]
	if r.kept[key.object] == nil || table == nil {
		delete(r.watch.due.pages, key)
		return nil
	}
	h, f := s.inspect(key, p, data)
	var rows [][]byte
	if f == sound && h.Data {
		var err error
		if rows, err = table.layout.Rows(data); err != nil {
			f = garbled
		}
	}
	p.fault, p.tries, p.taken, p.fetched = f, p.tries+1, f == sound, dbcclog.Timestamp(h.Timestamp)
	r.watch.due.pages[key] = p
	if _, done := s.sampled.Load(key.object); !done && len(rows) > 0 && !p.freed {
		s.witnesses[key.object] = witness{key.number, p.partition}
	}
	for _, row := range rows {
		r.image = append(table.tag().append(r.image[:0]), row...)
		if err := r.add(own, key.object, spooled.OpRefresh, r.image); err != nil {
			return err
		}
	}
	return nil
}
