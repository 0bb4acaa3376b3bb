package selftest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

var lockCases = []testCase{
	{"reader-waits", "a reader waits for an uncommitted update or delete", readerWaits},
	{"lock-wait", "under set lock wait, a read of a locked row ends with error 12205", lockWait},
	{"lock-nowait", "under set lock nowait it ends so at once, and the next batch works", lockNowait},
}

// writerCases are how any capture waits out a table's open transactions.
var writerCases = []testCase{
	{"lock-table", "a lock table that meets an open write ends with message 12207", lockTable},
}

const errLockWait = 12205

// impatiently runs a batch that fails rather than wait for a lock. The second
// that it allows rides out the server's own brief locks.
func (s *session) impatiently(sql string) error { return s.attempt("set lock wait 1\n%s", sql) }

// timedOut fails the case unless err is the server giving up on a lock.
func (l *lab) timedOut(what string, err error) {
	if err == nil {
		l.failf("%s did not wait for the lock", what)
	} else if ase.Number(err) != errLockWait {
		l.stop(&stepError{fmt.Sprintf("%s did not end with error %d", what, errLockWait), err})
	}
}

// unhindered fails the case if err says that a lock was in the way.
func (l *lab) unhindered(what string, err error) {
	if ase.Number(err) == errLockWait {
		l.failf("%s had to wait for a lock", what)
	}
	l.check(what, err)
}

func readerWaits(l *lab) {
	writer, reader := l.connect(), l.connect()
	for _, scheme := range lockSchemes {
		t := l.itemsLockedBy(scheme, 3)
		for _, write := range [][2]string{{"update", "set v = 1"}, {"delete", ""}} {
			writer.exec("begin tran %s %s %s where id = 2", write[0], t, write[1])
			for _, read := range [][2]string{{"scan", ""}, {"read by key", "where id = 2"}} {
				l.timedOut(fmt.Sprintf("%s: a %s that met an uncommitted %s", scheme, read[0], write[0]),
					reader.attempt("set lock nowait select id, v from %s %s", t, read[1]))
			}
			writer.exec("rollback tran")
		}
	}
}

// lockedRow returns a read of a row that the session has updated and not committed.
func (l *lab) lockedRow() (writer *session, read string) {
	t := l.items(1)
	writer = l.connect()
	writer.exec("begin tran update %s set v = 1", t)
	return writer, "select v from " + t + " where id = 1"
}

func lockWait(l *lab) {
	_, read := l.lockedRow()
	l.timedOut("the read", l.connect().impatiently(read))
}

func lockNowait(l *lab) {
	// atOnce allows for a slow network, and is far below the session's own wait.
	const atOnce = 5 * time.Second
	writer, read := l.lockedRow()
	reader := l.connect()
	if reader.exec("set lock wait 60"); l.stopped() {
		return
	}
	ctx, cancel := context.WithTimeout(l.ctx, atOnce)
	defer cancel()
	err := reader.source.Exec(ctx, "set lock nowait\n"+read)
	if errors.Is(err, context.DeadlineExceeded) {
		l.failf("the read was still waiting after %s", atOnce)
	}
	l.timedOut("the read", err)
	writer.exec("commit tran")
	reader.expect("the next batch", read+" select @@trancount", "1", "0")
}

func lockTable(l *lab) {
	t := l.items(1)
	writer := l.connect()
	writer.exec("begin tran insert %s values (2, 0)", t)
	if !l.lockTableTimesOut(t) {
		l.failf("lock table sent no message %d while a transaction was writing to the table", ase.ErrLockTableWait)
	}
	if writer.exec("commit tran"); l.lockTableTimesOut(t) {
		l.failf("lock table timed out although nobody was writing to the table")
	}
}

// lockTableTimesOut takes the message as an error or as information.
func (l *lab) lockTableTimesOut(table string) bool {
	if l.stopped() {
		return false
	}
	informed := false
	q, err := l.run.source.Query(l.ctx, "begin tran\nlock table "+table+" in share mode wait 1\ncommit tran")
	if err == nil {
		_ = q.Drain() // Finish returns its error
		informed = slices.ContainsFunc(q.Messages(), func(m tds.Error) bool { return m.Number == ase.ErrLockTableWait })
		err = q.Finish()
	}
	if ase.Number(err) == ase.ErrLockTableWait {
		return true
	}
	l.check("`lock table`", err)
	return informed
}
