package logscan

import (
	"maps"

	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
)

// mostPages bounds a set. A table whose pages do not fit is repaired instead.
const mostPages = 250_000

// mostHeirs is more pages than one split allocates.
const mostHeirs = 16

const tooManyPages = "more of its pages have been updated at once than can be followed"

type pageKey struct {
	object int32
	number uint32
}

func pageOf(record *dbcclog.Record) pageKey { return pageKey{record.Object, record.Page} }

// page is one whose rows may have been updated.
type page struct {
	partition int32
	// stamp is the least that a copy of it must have.
	stamp dbcclog.Timestamp
	// spare is set in an open transaction's page that counts only if something is undone.
	spare bool
	// flush is set when only a checkpoint is sure to bring it to disk, and freed when
	// nothing is.
	flush, freed bool

	// fetched is the stamp of the copy whose keys have been spooled, if taken.
	taken   bool
	fetched dbcclog.Timestamp
	// fault is why the last copy would not do, and tries counts those.
	fault fault
	tries uint8
}

type pageSet struct {
	pages map[pageKey]page
	// since is a record from which all that made them count can be read again.
	since mark
}

// add reports false if there is no room.
func (s *pageSet) add(key pageKey, p page) bool {
	was, known := s.pages[key]
	if !known && len(s.pages) >= mostPages {
		return false
	}
	if s.pages == nil {
		s.pages = map[pageKey]page{}
	}
	if known {
		if was.stamp > p.stamp {
			p.partition, p.stamp, p.freed = was.partition, was.stamp, was.freed
		}
		p.spare, p.flush = p.spare && was.spare, p.flush || was.flush
	}
	s.pages[key] = p
	return true
}

func (s *pageSet) restamp(key pageKey, stamp dbcclog.Timestamp) {
	if p, known := s.pages[key]; known {
		p.stamp = max(p.stamp, stamp)
		s.pages[key] = p
	}
}

// watch has the pages of committed updates, from the commit until their keys are spooled
// and the log has been read to where it ended after the fetch. Until then a record may
// show that rows had left the copy that was fetched.
type watch struct {
	// due is what the current poll must settle, and dirty what has come since.
	dirty, due pageSet
	// doubts has a cause for each table whose pages have been given up.
	doubts map[int32]string
}

func newWatch() watch { return watch{doubts: map[int32]string{}} }

// pageWork is what a transaction has done to the pages of one table.
type pageWork struct {
	// hides is set once it has taken a key from a page, which a fetch meanwhile would
	// miss. That matters if anything is undone, or the row was only forwarded.
	hides, undone, forwarded bool
	// spreads is set once it has moved rows from a page that is watched. They are then on
	// pages that it has allocated, or will.
	spreads bool
	// overflow is set once a page has found no room, and spilled if that was a spare one.
	overflow, spilled bool
	allocations       int
	// allocated has the last of those.
	allocated []heir
	freed     []pageKey
}

type heir struct {
	key  pageKey
	page page
}

// follow keeps track of the pages on which updated rows lie.
func (r *reading) follow(tx *transaction, w *work, k kind, record *dbcclog.Record) {
	key, p := pageOf(record), page{partition: record.Partition, stamp: record.New}
	switch {
	case k == updates:
		w.overflow = !tx.pages.add(key, p) || w.overflow
	case k == allocates:
		w.allocations++
		p.flush = true
		if w.allocated = append(w.allocated[max(len(w.allocated)+1-mostHeirs, 0):], heir{key, p}); w.spreads {
			w.overflow = !tx.pages.add(key, p) || w.overflow
		}
	case k == frees:
		if len(w.freed) < mostPages {
			w.freed = append(w.freed, key)
		}
		r.spread(w, record, true)
	case k == splits:
		r.spread(w, record, false)
	case (k == deletes || k == left || k == forwards) && r.paged(r.shapes[key.object]):
		p.spare, w.hides, w.forwarded = true, true, w.forwarded || k == forwards
		w.spilled = !tx.pages.add(key, p) || w.spilled
	}
}

// spread is for a page that loses rows to others, or is freed. Whoever watches it, even an
// open transaction, must now watch those too.
func (r *reading) spread(w *work, record *dbcclog.Record, freed bool) {
	key := pageOf(record)
	visit := func(s *pageSet) {
		p, watched := s.pages[key]
		if !watched || p.taken && p.fetched < record.New && !freed {
			return // a copy from before has all the keys
		}
		p.freed = p.freed || freed
		if s.pages[key] = p; w.truncated {
			return
		}
		if w.spreads = true; !freed && w.allocations == 0 || freed && w.allocations > mostHeirs {
			r.watch.doubts[key.object] = "an updated page has been split or rebuilt, and the log does not show where its rows went"
		}
		for _, to := range w.allocated {
			if to.page.spare = p.spare; !s.add(to.key, to.page) {
				r.watch.doubts[key.object] = tooManyPages
			}
		}
	}
	visit(&r.watch.due)
	visit(&r.watch.dirty)
	for e := r.begun.Front(); e != nil; e = e.Next() {
		visit(&e.Value.(*transaction).pages)
	}
}

// inherit takes over the pages of a transaction that has ended.
func (w *watch) inherit(tx *transaction, committed, excluded bool) {
	count := func() { w.dirty.since = earlier(w.dirty.since, tx.before) }
	exposes := func(done *work) bool { return done.hides && (done.undone || !committed) || done.forwarded && excluded }
	for object, done := range tx.tables {
		if done.overflow && committed || (done.overflow || done.spilled) && exposes(done) {
			w.doubts[object] = tooManyPages
		}
		if w.doubts[object] != "" {
			count()
		}
		for _, key := range done.freed {
			for _, s := range [...]*pageSet{&w.due, &w.dirty, &tx.pages} {
				if committed && s.pages[key].freed {
					delete(s.pages, key)
				}
			}
		}
	}
	for key, p := range tx.pages.pages {
		done := tx.workOn(key.object)
		if wanted := committed && (done.spreads || !excluded) && !p.spare; !wanted && !exposes(done) {
			continue
		}
		if p.spare = false; !w.dirty.add(key, p) {
			w.doubts[key.object] = tooManyPages
		}
		count()
	}
}

// promote makes all that is dirty due.
func (w *watch) promote() {
	for key, p := range w.dirty.pages {
		if !w.due.add(key, p) {
			w.doubts[key.object] = tooManyPages
		}
	}
	w.due.since, w.dirty = earlier(w.due.since, w.dirty.since), pageSet{}
	maps.DeleteFunc(w.due.pages, func(key pageKey, _ page) bool { return w.doubts[key.object] != "" })
}

// giveUp has every table with a page that is due repaired.
func (w *watch) giveUp(cause string) {
	for key := range w.due.pages {
		w.doubts[key.object] = cause
	}
	w.due.pages = nil
}
