package repagent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/spool"
	"github.com/syphon-cdc/syphon/internal/wire/ltl"
)

// syncInterval is the least time between two syncs of the spool, since a busy agent
// asks after every thousand records.
const syncInterval = 50 * time.Millisecond

// receiver takes one connection's commands into the spool. Open transactions go with
// the connection, since the next one starts before the oldest of them.
type receiver struct {
	*Capture
	epoch  string
	parser ltl.Parser
	// previous is the last command's position, and zero before the first.
	previous ltl.OQID
	// first is the first command, before which the source may have nothing.
	first ltl.OQID
	open  map[string]*transaction
	// oldest has the open transactions in the order of their beginnings, among
	// some that have ended.
	oldest []*transaction
	spare  []*transaction

	// last is the newest commit that has been spooled. counts has the changes of
	// those that the ledger has yet to hear of.
	last   point
	counts map[string]*int64
	count  func(record []byte)
	// quiet is the newest commit after last, which had nothing to spool.
	quiet  point
	answer ltl.OQID
	synced time.Time

	name, buf []byte
}

type transaction struct {
	*spool.Tx
	// before is the command that came before the beginning. An orphan has had none.
	before, began ltl.OQID
	orphan, ended bool
	ddl           bool
	user          []byte
	beat, token   int64
}

func newReceiver(c *Capture, epoch string) *receiver {
	r := &receiver{Capture: c, epoch: epoch, open: map[string]*transaction{}, counts: map[string]*int64{}}
	r.count = func(data []byte) {
		name, _, _ := cutSized(data[1:]) // we have only just written it
		if r.counts[string(name)] == nil {
			r.counts[string(name)] = new(int64)
		}
		*r.counts[string(name)]++
	}
	return r
}

func (r *receiver) abandon() {
	for _, tx := range r.open {
		tx.Abort()
	}
}

// receive keeps the commits that come before a fault.
func (r *receiver) receive(ctx context.Context, message []byte) error {
	r.parser.Reset(message)
	for {
		cmd, err := r.parser.Next()
		if err == io.EOF { //nolint:errorlint // it is never wrapped
			return r.publish(0)
		}
		if err == nil {
			err = r.take(ctx, cmd)
		}
		if err != nil {
			return errors.Join(err, r.publish(0))
		}
		r.previous = cmd.At
	}
}

// publish makes what has been spooled visible.
func (r *receiver) publish(token int64) error {
	if r.previous == (ltl.OQID{}) {
		return nil
	}
	err := r.ledger.spool.Flush()
	if err == nil && r.ledger.spoolEnd().place == r.last.place {
		return r.ledger.receive(r.epoch, r.last, r.counts, token)
	}
	// A write has failed, and the spool has gone back by an unknown number of commits.
	return errors.Join(err, r.ledger.resume(r.epoch))
}

// meet makes sure that the first command joins up with what the spool has. Our
// answers are such that the last commit is always sent again.
func (r *receiver) meet(first ltl.OQID) error {
	last, anchored := r.ledger.end()
	r.last, r.first, r.previous = last, first, first
	switch place := placeOf(first); {
	case !anchored:
		return r.restart(place, "the spool is new, and the source no longer has the changes that an earlier one held")
	case place > last.place && place[:2] != last.place[:2]:
		return r.restart(place, newGeneration(first))
	case place > last.place:
		return r.restart(place, "the source's log no longer reaches back to what had been received, as when its truncation point is released, or another host has read on")
	}
	return nil
}

func newGeneration(at ltl.OQID) string {
	return fmt.Sprintf("the database has a new generation, %d, as after it is restored from a backup", at.Generation())
}

func (r *receiver) restart(since spool.Position, cause string) error {
	r.last, r.quiet = point{place: since}, point{}
	clear(r.counts)
	return r.ledger.restart(r.epoch, since, cause)
}

func (r *receiver) take(ctx context.Context, cmd *ltl.Command) error {
	if r.previous == (ltl.OQID{}) {
		if err := r.meet(cmd.At); err != nil {
			return err
		}
	}
	switch cmd.Kind {
	case ltl.Purge:
		for id, tx := range r.open {
			if bytes.Compare(tx.began[:ltl.PlaceSize], cmd.To[:ltl.PlaceSize]) < 0 {
				r.abort([]byte(id), tx)
			}
		}
		return nil
	case ltl.Dump:
		return nil
	case ltl.Begin:
		if tx := r.open[string(cmd.Tx)]; tx != nil {
			r.abort(cmd.Tx, tx)
		}
		tx := r.begin(cmd)
		tx.ddl, tx.user = mayBeDDL(cmd.Name), append(tx.user, cmd.User...)
		return nil
	}
	tx := r.open[string(cmd.Tx)]
	if tx == nil {
		tx = r.begin(cmd)
		tx.orphan = true
	}
	switch cmd.Kind {
	case ltl.Commit:
		return r.commit(ctx, cmd, tx)
	case ltl.Rollback:
		r.abort(cmd.Tx, tx)
	case ltl.Undo:
		tx.Undo(cmd.From[:ltl.PlaceSize], cmd.To[:ltl.PlaceSize])
	case ltl.Execute:
		// The agent sends the call in place of the rows that it changed.
		if !bytes.HasPrefix(cmd.Name, []byte("rs_")) && !bytes.HasPrefix(cmd.Name, []byte("sp_")) {
			return fmt.Errorf("%w: procedure %.60q is replicated in place of its rows; unmark it with sp_setrepproc, then tear down and run again", ltl.ErrUnsupported, cmd.Name)
		}
		tx.ddl = true
	case ltl.WriteText: // long values are read by key
	default:
		return r.add(cmd, tx)
	}
	return nil
}

var writeNames = [][]byte{[]byte("_ins"), []byte("_upd"), []byte("_del"), []byte("_user_transaction"), []byte("_chained_transaction"), []byte("_dmpxact")}

// mayBeDDL goes by the name, which is all that the log shows of a change to the catalog.
func mayBeDDL(name []byte) bool {
	system := bytes.HasPrefix(name, []byte("_")) || bytes.HasPrefix(name, []byte("$")) || bytes.HasPrefix(name, []byte("rs_"))
	return system && !slices.ContainsFunc(writeNames, func(n []byte) bool { return bytes.Equal(n, name) })
}

func (r *receiver) begin(cmd *ltl.Command) *transaction {
	var tx *transaction
	if n := len(r.spare); n > 0 {
		tx, r.spare = r.spare[n-1], r.spare[:n-1]
	} else {
		tx = new(transaction)
	}
	*tx = transaction{Tx: r.ledger.spool.Begin(), before: r.previous, began: cmd.At, user: tx.user[:0]}
	if tx.before == cmd.At {
		tx.before = ltl.OQID{} // it is the connection's first command
	}
	r.open[string(cmd.Tx)], r.oldest = tx, append(r.oldest, tx)
	return tx
}

func (r *receiver) abort(id []byte, tx *transaction) {
	tx.Abort()
	r.end(id, tx)
}

// end leaves the oldest open transaction, if any, first in r.oldest.
func (r *receiver) end(id []byte, tx *transaction) {
	delete(r.open, string(id))
	if tx.ended = true; tx != r.oldest[0] && len(r.oldest) < 2*len(r.open)+16 {
		return
	}
	r.oldest = slices.DeleteFunc(r.oldest, func(tx *transaction) bool {
		if tx.ended {
			r.spare = append(r.spare, tx)
		}
		return tx.ended
	})
}

var ops = map[ltl.Kind]byte{ltl.Insert: opInsert, ltl.Update: opUpdate, ltl.Delete: opDelete, ltl.Truncate: opTruncate, ltl.DataRow: opTouch}

func (r *receiver) add(cmd *ltl.Command, tx *transaction) error {
	if string(cmd.Table) == stateTable {
		return r.readBeat(cmd, tx)
	}
	if len(cmd.Owner) == 0 {
		cmd.Owner = []byte("dbo") // the tables of others are marked to be sent with their owner
	}
	r.name = appendName(r.name[:0], cmd.Owner, cmd.Table)
	rec := record{op: ops[cmd.Kind], table: r.name, before: cmd.Before, after: cmd.After}
	if cmd.Partial {
		rec.op = opTruncatePart
	}
	r.buf = rec.append(r.buf[:0])
	return tx.Add(cmd.At[:ltl.PlaceSize], r.buf)
}

// readBeat ignores the beats of other epochs, which an old log may still have.
func (r *receiver) readBeat(cmd *ltl.Command, tx *transaction) error {
	var epoch []byte
	var beat, token int64
	beats := false
	for after, row := range []ltl.Row{cmd.Before, cmd.After} {
		for len(row) > 0 {
			name, v, rest, err := row.Next()
			if row = rest; err != nil {
				return err
			}
			switch string(name) {
			case "epoch":
				epoch = v.Raw
			case "token":
				token, _ = v.Int()
			case "beat":
				beat, _ = v.Int()
				beats = after == 1
			}
		}
	}
	if beats && string(epoch) == r.epoch {
		tx.beat, tx.token = beat, token
	}
	return nil
}

func (r *receiver) commit(ctx context.Context, cmd *ltl.Command, open *transaction) error {
	tx := *open
	r.end(cmd.Tx, open)
	place := cmd.At[:ltl.PlaceSize]
	var err error
	switch {
	case spool.Position(place) <= r.last.place:
		// The log's places have been used twice if a beat that we never had is among them.
		if r.last.beat > 0 && tx.beat > r.last.beat {
			_, err = r.establish(ctx, restored)
			err = errors.Join(errReplaced, err)
		}
	case spool.Position(place[:2]) != r.last.place[:2]:
		err = r.restart(spool.Position(place), newGeneration(cmd.At))
	case tx.orphan:
		err = r.restart(spool.Position(place), fmt.Sprintf("the agent sent the commit at %s without the beginning of its transaction", cmd.At))
	default:
		return r.spoolCommit(cmd, &tx)
	}
	tx.Abort()
	return err
}

func (r *receiver) spoolCommit(cmd *ltl.Command, tx *transaction) error {
	h := header{resume: r.previous, beat: max(r.last.beat, tx.beat), time: cmd.Time, user: tx.user, id: cmd.Tx}
	if len(r.oldest) > 0 {
		h.resume = r.oldest[0].before
	}
	if tx.ddl {
		h.flags |= flagDDL
	}
	if tx.beat > 0 {
		h.flags |= flagBeat
	}
	at := point{place: placeOf(cmd.At), resume: h.resume, beat: h.beat}
	if h.flags == 0 && tx.Empty() {
		tx.Abort()
		r.quiet = at
		return nil
	}
	if err := r.write(tx.Tx, at, &h); err != nil || tx.beat == 0 {
		return err
	}
	return r.publish(tx.token)
}

func (r *receiver) write(tx *spool.Tx, at point, h *header) error {
	h.received = time.Now().Unix()
	r.buf = h.append(r.buf[:0])
	if err := tx.Commit([]byte(at.place), r.buf, r.count); err != nil {
		r.last = point{}
		return err
	}
	r.last = at
	return nil
}

// acknowledge returns how far the source may truncate its log, and never goes back.
func (r *receiver) acknowledge() (ltl.OQID, error) {
	if time.Since(r.synced) < syncInterval {
		return r.answer, nil
	}
	// Without this the point would not pass other tables' transactions until the next
	// beat, which cannot be written if they have filled the log.
	if r.quiet.place > r.last.place {
		err := r.write(r.ledger.spool.Begin(), r.quiet, &header{resume: r.quiet.resume, beat: r.last.beat})
		if err = errors.Join(err, r.publish(0)); err != nil {
			return ltl.OQID{}, err
		}
	}
	safe := r.ledger.acknowledgeable()
	if err := r.ledger.spool.Sync(); err != nil {
		return ltl.OQID{}, err
	}
	if r.synced = time.Now(); bytes.Compare(safe[:], r.answer[:]) > 0 && safe.ComparePlace(r.first) >= 0 {
		r.answer = safe
	}
	return r.answer, nil
}
