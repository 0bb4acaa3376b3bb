package logscan

import (
	"container/list"
	"errors"
	"fmt"

	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/spool"
	"github.com/syphon-cdc/syphon/internal/wire/asepage"
	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
)

// reading assembles transactions from one place in the log on. None of it is durable: it
// can all be had again from the trail of the spool's last commit.
type reading struct {
	epoch    string
	store    *spool.Spool
	writer   *spooled.Writer
	paged    func(*shape) bool
	excludes func(login string) bool
	// kept has the name in the spool of each table whose changes are needed. shapes lacks
	// those that have been dropped.
	kept   map[int32][]byte
	shapes map[int32]*shape
	logins map[int32]string

	// cursor is the last record read, and firm the last commit, which a crash of the
	// source does not take back. expected is the last that an earlier reading got to.
	cursor, firm, expected mark
	// resumed is set if it began at the spool's end, and joined once it has found that record.
	resumed, joined bool
	// own is the last number of a commit of our own, and time that of the source's last.
	own  uint64
	time int64

	open map[dbcclog.ID]*transaction
	// begun has the open transactions, oldest first.
	begun list.List
	watch watch

	row        asepage.Row
	image, buf []byte
}

func newReading(s *scanner, last spooled.Point) *reading {
	t, epoch := trailOf(last.Resume), s.epochName()
	r := &reading{
		epoch: epoch, store: s.ledger.Spool, writer: s.ledger.NewWriter(epoch), paged: s.paged, excludes: s.excludes,
		kept: map[int32][]byte{}, shapes: s.shapes, logins: s.logins,
		cursor: t.from, firm: t.from, expected: t.through, own: max(ownNumber(last.Place), uint64(s.ledger.BeatsSeen()[epoch])),
		open: map[dbcclog.ID]*transaction{}, watch: newWatch(),
	}
	r.writer.Last = last
	return r
}

func (r *reading) abandon() {
	for _, tx := range r.open {
		tx.abort()
	}
}

var errDiverged = errors.New("the log is not the one that was read before")

// The ids of system tables.
const (
	sysobjects = 1
	sysindexes = 2
	syscolumns = 3
)

func (r *reading) take(record *dbcclog.Record) error {
	if r.cursor = markOf(record, r.cursor.ordinal+1); r.cursor == r.expected {
		r.firm = r.cursor
	} else if r.cursor.ordinal == r.expected.ordinal {
		return errDiverged
	}
	tx := r.open[record.Session]
	switch {
	case record.Name == dbcclog.Begin:
		if tx != nil {
			r.forget(tx)
			tx.abort()
		}
		r.begin(record.Session).login = r.logins[record.Login]
	case record.Name == dbcclog.End && !record.Committed && !record.Aborted:
		return r.undecided(tx, record)
	case record.Name == dbcclog.End:
		return r.end(tx, record)
	case r.kept[record.Object] != nil && r.shapes[record.Object] != nil:
		return r.change(tx, record)
	case tx != nil && (record.Object == sysobjects || record.Object == sysindexes || record.Object == syscolumns):
		tx.ddl, tx.altered = true, tx.altered || record.Object == syscolumns
	}
	return nil
}

// begin is also for a transaction that began before the reading did. Either that has been
// spooled already, or it is older than the epoch. A table begins only after its open
// transactions have ended, so what is missed of it is of no table that needs it.
func (r *reading) begin(session dbcclog.ID) *transaction {
	tx := &transaction{session: session, before: r.firm}
	r.open[session], tx.element = tx, r.begun.PushBack(tx)
	return tx
}

func (r *reading) forget(tx *transaction) {
	delete(r.open, tx.session)
	r.begun.Remove(tx.element)
}

func (r *reading) end(tx *transaction, record *dbcclog.Record) error {
	if record.Committed {
		r.firm, r.time = r.cursor, record.Time
	}
	if tx == nil {
		return nil
	}
	r.forget(tx)
	defer tx.abort()
	if r.watch.inherit(tx, record.Committed, r.excludes(tx.login)); !record.Committed {
		return nil
	}
	for object, w := range tx.tables {
		if cause := w.doubt(tx); cause != "" {
			if err := r.add(tx, object, spooled.OpDoubt, []byte(cause)); err != nil {
				return err
			}
		}
	}
	if tx.rows == nil && !tx.ddl {
		return nil
	}
	h := spooled.Header{User: []byte(tx.login), ID: fmt.Appendf(nil, "%d,%d", tx.session.Page, tx.session.Row)}
	if tx.ddl {
		h.Flags = spooled.FlagDDL
	}
	rows := tx.spooled(r.store)
	tx.rows = nil
	return r.commit(rows, &h)
}

// add puts a record into the transaction. The data is the image that its operation has.
func (r *reading) add(tx *transaction, object int32, op byte, data []byte) error {
	if r.kept[object] == nil {
		return nil
	}
	record := spooled.Record{Op: op, Table: r.kept[object], After: data}
	if op == spooled.OpDelete || op == spooled.OpLeave {
		record.Before, record.After = data, nil
	}
	r.buf, tx.added = record.Append(r.buf[:0]), r.cursor.ordinal
	var at [8]byte
	be.PutUint64(at[:], tx.added)
	return tx.spooled(r.store).Add(at[:], r.buf)
}

// stop gives tables a gap at the record in hand, whatever becomes of its transaction.
func (r *reading) stop(cause string, objects ...int32) error {
	var alone transaction
	defer alone.abort()
	if err := r.addGaps(&alone, cause, objects); err != nil || alone.rows == nil {
		return err
	}
	rows := alone.rows
	r.firm, alone.rows = r.cursor, nil
	return r.commit(rows, &spooled.Header{})
}

func (r *reading) addGaps(tx *transaction, cause string, objects []int32) error {
	for _, object := range objects {
		if err := r.add(tx, object, spooled.OpGap, []byte(cause)); err != nil {
			return err
		}
	}
	return nil
}

// commit spools rows at the last commit of the log, unless the spool has got that far.
func (r *reading) commit(rows *spool.Tx, h *spooled.Header) error {
	place := placeAt(r.firm.ordinal, 0)
	if place <= r.writer.Last.Place {
		rows.Abort()
		return nil
	}
	h.Beat = r.writer.Last.Beat
	return r.commitAt(rows, place, h)
}

// commitOwn spools rows that no transaction of the source has, or a beat if that is not
// zero. Their number follows the clock, and so is above those of any earlier run.
func (r *reading) commitOwn(rows *spool.Tx, now, beat int64) error {
	h := spooled.Header{Beat: r.writer.Last.Beat}
	if beat > 0 {
		h.Flags, h.Beat = spooled.FlagBeat, beat
	}
	r.own = max(r.own+1, uint64(now))
	return r.commitAt(rows, placeAt(r.firm.ordinal, r.own), &h)
}

func (r *reading) commitAt(rows *spool.Tx, place spool.Position, h *spooled.Header) error {
	from := earlier(r.firm, earlier(r.watch.dirty.since, r.watch.due.since))
	if oldest := r.begun.Front(); oldest != nil {
		from = earlier(from, oldest.Value.(*transaction).before)
	}
	h.Resume, h.Time = trail{from: from, through: r.firm}.stored(), r.time
	return r.writer.Commit(rows, place, h)
}
