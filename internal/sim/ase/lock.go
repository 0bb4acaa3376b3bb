package ase

import (
	"slices"
	"time"
)

// lockMode is a table lock. Rows are locked in the heap: see the row flags.
type lockMode uint8

const (
	lockPin   lockMode = 1 << iota // a statement is using the table
	lockWrite                      // a transaction has written to it
	lockShare
	lockExclusive
)

func (m lockMode) conflicts(other lockMode) bool {
	return (m|other)&lockExclusive != 0 || m|other == lockWrite|lockShare
}

type tableLock struct {
	s    *session
	mode lockMode
	// wanted marks a share or exclusive lock that is being waited for. Newcomers queue behind it, so that a stream
	// of writers cannot starve it.
	wanted bool
}

func (s *session) deadline(seconds int) time.Time {
	if seconds < 0 {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(seconds) * time.Second)
}

func (s *session) lockTimeout() *Error {
	number := 12205
	if s.srv.deviates(OtherLockError) {
		number = 1222
	}
	return leveled(17, number, "Could not acquire a lock within the specified wait period. SESSION level wait period. Aborting the transaction.")
}

// await waits until one of the blockers has released something, and reports false once the deadline has passed.
// The session that would close a cycle is the deadlock's victim.
func (s *session) await(blockers []*session, deadline time.Time) bool {
	seen := map[*session]bool{}
	for todo := slices.Clone(blockers); len(todo) > 0; todo = todo[1:] {
		if todo[0] == s {
			panic(leveled(13, 1205, "Your server command (family id #0, process id #%d) encountered a deadlock situation. Please re-run your command.", s.spid))
		}
		if !seen[todo[0]] {
			seen[todo[0]] = true
			todo = append(todo, todo[0].blockedBy...)
		}
	}
	s.blockedBy = blockers
	s.srv.waiting = append(s.srv.waiting, s)
	defer func() { s.blockedBy, s.srv.waiting = nil, remove(s.srv.waiting, s) }()
	return s.sleep(deadline)
}

// awaitRow waits for the session that has locked a row. deadline is kept between calls for the same row.
func (s *session) awaitRow(owner uint16, deadline *time.Time) {
	if deadline.IsZero() {
		*deadline = s.deadline(s.lockWait)
	}
	if !s.await([]*session{s.srv.sessions[owner]}, *deadline) {
		panic(s.lockTimeout())
	}
}

// released wakes those who wait for this session, to look again.
func (s *session) released() {
	for _, w := range s.srv.waiting {
		if slices.Contains(w.blockedBy, s) {
			w.blockedBy = nil
			w.signal()
		}
	}
}

func (s *session) blockers(t *table, mode lockMode) (found []*session) {
	holds := slices.ContainsFunc(t.locks, func(l tableLock) bool { return l.s == s && !l.wanted })
	behind := !holds
	for _, l := range t.locks {
		if l.s == s {
			behind = false
		} else if mode.conflicts(l.mode) && (!l.wanted || behind) {
			found = append(found, l.s)
		}
	}
	return found
}

func (t *table) unlock(l tableLock) {
	if i := slices.Index(t.locks, l); i >= 0 {
		t.locks = slices.Delete(t.locks, i, i+1)
	}
}

// tryLock locks a table, waiting no longer than the seconds given. A pin lasts until the end of the statement, and
// any other lock until the end of the transaction.
func (s *session) tryLock(t *table, mode lockMode, seconds int) bool {
	lock := tableLock{s: s, mode: mode}
	if slices.Contains(t.locks, lock) {
		return true
	}
	if blockers := s.blockers(t, mode); blockers != nil {
		if mode >= lockShare {
			wanted := tableLock{s, mode, true}
			t.locks = append(t.locks, wanted)
			defer s.released()
			defer t.unlock(wanted)
		}
		for deadline := s.deadline(seconds); blockers != nil; blockers = s.blockers(t, mode) {
			if !s.await(blockers, deadline) {
				return false
			}
		}
	}
	t.locks = append(t.locks, lock)
	if mode == lockPin {
		s.pins = append(s.pins, t)
	} else {
		s.held = append(s.held, tableUse{t, mode})
	}
	return true
}

func (s *session) lock(t *table, mode lockMode) {
	if !s.tryLock(t, mode, s.lockWait) {
		panic(s.lockTimeout())
	}
}

// unpin releases all pins but the first n.
func (s *session) unpin(n int) {
	if len(s.pins) > n {
		for _, t := range s.pins[n:] {
			t.unlock(tableLock{s: s, mode: lockPin})
		}
		s.pins = s.pins[:n]
		s.released()
	}
}

// lockFound locks the table that find returns. It finds it again after a wait, in case it was dropped or replaced.
func (s *session) lockFound(find func() *object, mode lockMode) *object {
	for {
		o := find()
		if s.lock(o.table, mode); find() == o {
			return o
		}
	}
}
