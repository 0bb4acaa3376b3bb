package repagent

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/spool"
	"github.com/syphon-cdc/syphon/internal/wire/ltl"
)

// These name the stored formats. A spool's label is spoolFormat and the epoch.
const (
	positionFormat = "ltl1"
	spoolFormat    = "ltl1 "
)

// point is a commit in the log.
type point struct {
	place spool.Position
	// resume is the answer that makes the agent send this commit again, and every
	// transaction that commits after it from its beginning.
	resume ltl.OQID
	// beat is the last one up to here, or 0 if that is not known.
	beat int64
}

func placeOf(q ltl.OQID) spool.Position { return spool.Position(q[:ltl.PlaceSize]) }

// position is how far a table has been delivered.
type position struct {
	point
	// epoch changes when the log's history has been broken, and marking when the
	// table has been marked anew.
	epoch, marking string
}

func (p position) encode() pipeline.Position {
	return pipeline.Position(fmt.Sprintf("%s %s %s %x %x %d", positionFormat, p.epoch, p.marking, string(p.place), p.resume[:], p.beat))
}

func parsePosition(text pipeline.Position) (p position, err error) {
	if parts := strings.Split(string(text), " "); len(parts) == 6 && parts[0] == positionFormat {
		place, placeErr := hex.DecodeString(parts[3])
		resume, resumeErr := hex.DecodeString(parts[4])
		p.beat, err = strconv.ParseInt(parts[5], 10, 64)
		if errors.Join(placeErr, resumeErr, err) == nil && len(place) == ltl.PlaceSize && len(resume) == len(p.resume) {
			p.epoch, p.marking, p.place, p.resume = parts[1], parts[2], spool.Position(place), ltl.OQID(resume)
			return p, nil
		}
	}
	return position{}, fmt.Errorf("its stored position %.40q is not one that this version reads; use the version that wrote it, or reload the table", text)
}

// header is what the spool has of a transaction besides its rows: a byte of flags,
// resume, three numbers of 8 bytes, the user with its length, and the id.
type header struct {
	flags  byte
	resume ltl.OQID
	beat   int64
	// time is the source's, in microseconds, and received ours, in seconds.
	time, received int64
	user, id       []byte
}

const (
	flagDDL = 1 << iota
	flagBeat
)

const headerSize = 1 + len(ltl.OQID{}) + 3*8

var errRecord = fmt.Errorf("%w: a record is not in this version's format", spool.ErrDamaged)

func (h *header) append(dst []byte) []byte {
	dst = append(append(dst, h.flags), h.resume[:]...)
	for _, n := range [...]int64{h.beat, h.time, h.received} {
		dst = binary.BigEndian.AppendUint64(dst, uint64(n))
	}
	return append(appendSized(dst, h.user), h.id...)
}

func (h *header) parse(data []byte) (err error) {
	if len(data) < headerSize {
		return errRecord
	}
	h.flags, h.resume = data[0], ltl.OQID(data[1:])
	for i, n := range [...]*int64{&h.beat, &h.time, &h.received} {
		*n = int64(binary.BigEndian.Uint64(data[1+len(h.resume)+8*i:]))
	}
	h.user, h.id, err = cutSized(data[headerSize:])
	return err
}

// record is one change in the spool: its operation, the table's name and the before
// image, each with its length, and the after image. Images are as the agent sent them.
type record struct {
	op            byte
	table         []byte
	before, after ltl.Row
}

const (
	opInsert   = 'i'
	opUpdate   = 'u'
	opDelete   = 'd'
	opTruncate = 't'
	// opTruncatePart is for some of the table's partitions.
	opTruncatePart = 'p'
	// opTouch has only an after image, of a row whose long value was written.
	opTouch = 'w'
)

func appendName(dst, owner, table []byte) []byte {
	return append(append(append(dst, owner...), 0), table...)
}

func (r *record) append(dst []byte) []byte {
	return append(appendSized(appendSized(append(dst, r.op), r.table), r.before), r.after...)
}

func (r *record) parse(data []byte) (err error) {
	if len(data) == 0 {
		return errRecord
	}
	r.op = data[0]
	if r.table, data, err = cutSized(data[1:]); err == nil {
		r.before, r.after, err = cutSized(data)
	}
	return err
}

func appendSized(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

func cutSized(data []byte) (first, rest []byte, err error) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil, errRecord
	}
	return data[n : n+int(size)], data[n+int(size):], nil
}
