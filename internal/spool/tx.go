package spool

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// An entry is a record with its position, laid out to be walked both ways.
const (
	entryHead = 5
	entryTail = 4
)

var errEnded = errors.New("the transaction has ended")

// Tx is an open transaction. It must not be used after Commit or Abort, since
// Begin will hand it out again.
type Tx struct {
	s     *Spool
	index int // in openSet.txs, or -1 once ended
	added bool
	last  []byte // the highest position added
	buf   []byte // the entries that follow the spilled ones
	spill spill
}

func tooLarge(what string, size, limit int) error {
	return fmt.Errorf("a %s of %d bytes is over the limit of %d", what, size, limit)
}

func entrySize(at, record []byte) int { return entryHead + len(at) + len(record) + entryTail }

func appendEntryHead(dst, at, record []byte) []byte {
	return append(le.AppendUint32(append(dst, byte(len(at))), uint32(len(record))), at...)
}

func cutEntry(b []byte) (at, record, rest []byte) {
	i := entryHead + int(b[0])
	j := i + int(le.Uint32(b[1:]))
	return b[entryHead:i], b[i:j:j], b[j+entryTail:]
}

// Add copies a record into the transaction. Its position, which only Undo uses,
// must not be below the one before. After an error the record is not added, and
// the transaction is as it was; see also Flush.
func (t *Tx) Add(at, record []byte) error {
	return wrap("add to spool", t.add(at, record))
}

func (t *Tx) add(at, record []byte) error {
	switch {
	case t.index < 0:
		return errEnded
	case len(at) > MaxPosition:
		return tooLarge("position", len(at), MaxPosition)
	case len(record) > MaxRecord:
		return tooLarge("record", len(record), MaxRecord)
	case bytes.Compare(at, t.last) < 0:
		return fmt.Errorf("position %x is below %x", string(at), t.last)
	}
	size := entrySize(at, record)
	if size > t.s.open.each {
		if err := t.spillLarge(at, record); err != nil {
			return err
		}
	} else {
		if size > cap(t.buf)-len(t.buf) {
			if err := t.grow(size); err != nil {
				return err
			}
		}
		t.buf = le.AppendUint32(append(appendEntryHead(t.buf, at, record), record...), uint32(size))
		t.s.open.size.Add(int64(size))
	}
	t.added, t.last = true, append(t.last[:0], at...)
	return nil
}

// Undo discards the records added so far with from <= position <= to. Those
// already spilled keep their space until the transaction ends.
func (t *Tx) Undo(from, to []byte) {
	if t.index < 0 || bytes.Compare(from, to) > 0 {
		return
	}
	t.spill.undo(from, to)
	// From the end, since a rollback to a savepoint takes the latest records.
	start, end := len(t.buf), len(t.buf)
	for start > 0 {
		i := start - int(le.Uint32(t.buf[start-entryTail:]))
		at, _, _ := cutEntry(t.buf[i:])
		if bytes.Compare(at, from) < 0 {
			break
		}
		if start = i; bytes.Compare(at, to) > 0 {
			end = i
		}
	}
	t.buf = slices.Delete(t.buf, start, end)
	t.s.open.size.Add(int64(start - end))
}

// Empty reports whether nothing was ever added. Undo does not make it true.
func (t *Tx) Empty() bool { return !t.added }

// Commit appends the transaction, which may have no records, at a position above
// that of every earlier commit. It ends the transaction even if it fails; see
// also Flush.
//
// It calls each, unless nil, with every record that was not undone. The record
// is valid during the call, which must not change the spool.
func (t *Tx) Commit(at, header []byte, each func(record []byte)) error {
	if t.index < 0 {
		return wrap("commit to spool", errEnded)
	}
	s := t.s
	s.writing.Lock()
	defer s.writing.Unlock()
	defer t.end()
	err := s.writable()
	switch {
	case err != nil:
	case len(at) > MaxPosition:
		err = tooLarge("position", len(at), MaxPosition)
	case len(header) > MaxHeader:
		err = tooLarge("header", len(header), MaxHeader)
	case bytes.Compare(at, s.w.active.last) <= 0:
		err = fmt.Errorf("position %x is not above %x", string(at), s.w.active.last)
	default:
		if err = s.commit(t, at, header, each); err != nil {
			err = s.rollBack(err)
		}
	}
	return wrap("commit to spool", err)
}

// replay gives the surviving records to each and to the stream.
func (t *Tx) replay(each func([]byte)) error {
	if len(t.spill.files) > 0 {
		if err := t.replaySpill(each); err != nil {
			return err
		}
	}
	for rest := t.buf; len(rest) > 0; {
		var record []byte
		_, record, rest = cutEntry(rest)
		if err := t.emit(record, each); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tx) emit(record []byte, each func([]byte)) error {
	if each != nil {
		each(record)
	}
	return t.s.appendRecord(record)
}

// Abort discards the transaction.
func (t *Tx) Abort() {
	if t.index < 0 {
		return
	}
	if len(t.spill.files) > 0 {
		t.s.writing.Lock()
		defer t.s.writing.Unlock()
	}
	t.end()
}

// end frees the transaction. It needs Spool.writing if there are spill files.
func (t *Tx) end() {
	for len(t.spill.files) > 0 {
		t.dropSpillFile()
	}
	t.s.open.size.Add(-int64(len(t.buf)))
	t.added, t.last, t.buf, t.spill = false, t.last[:0], t.buf[:0], spill{}
	t.s.open.retire(t)
}
