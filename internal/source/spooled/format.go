package spooled

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/spool"
)

// Format is how one kind of log's positions and spools are told from any other's.
type Format struct {
	// Name has the version. It starts each position, and the spool's label, which
	// goes on with the epoch.
	Name      string
	PlaceSize int
	// Selective is set if the capture spools only the tables that Needed gives.
	Selective bool
	// Paired is set if the log has an update as a delete, and an insert straight after it.
	Paired bool
}

func (f Format) label(epoch string) string { return f.Name + " " + epoch }

// Resume is what a capture needs to take the log up again at a commit.
type Resume = [32]byte

// Point is a commit in the log.
type Point struct {
	Place  spool.Position
	Resume Resume
	// Beat is the last one up to here, or 0 if that is not known.
	Beat int64
}

// Position is how far a table has been delivered.
type Position struct {
	Point
	// Epoch changes when the log's history has been broken, and Marking when the
	// table's has.
	Epoch, Marking string
	// Owed has the keys whose rows are yet to be read as of here, in one word.
	Owed string
}

// Encode gives the form that the target stores.
func (f Format) Encode(p Position) pipeline.Position {
	text := fmt.Sprintf("%s %s %s %x %x %d", f.Name, p.Epoch, p.Marking, string(p.Place), p.Resume[:], p.Beat)
	if p.Owed != "" {
		text += " " + p.Owed
	}
	return pipeline.Position(text)
}

// Parse undoes Encode.
func (f Format) Parse(text pipeline.Position) (p Position, err error) {
	parts := strings.Split(string(text), " ")
	if len(parts) == 7 && parts[6] != "" && validDebt(parts[6]) {
		p.Owed, parts = parts[6], parts[:6]
	}
	if len(parts) == 6 && parts[0] == f.Name {
		place, placeErr := hex.DecodeString(parts[3])
		resume, resumeErr := hex.DecodeString(parts[4])
		p.Beat, err = strconv.ParseInt(parts[5], 10, 64)
		if errors.Join(placeErr, resumeErr, err) == nil && len(place) == f.PlaceSize && len(resume) == len(p.Resume) {
			p.Epoch, p.Marking, p.Place, p.Resume = parts[1], parts[2], spool.Position(place), Resume(resume)
			return p, nil
		}
	}
	return Position{}, fmt.Errorf("its stored position %.40q is not one that this version reads; use the version that wrote it, or reload the table", text)
}

// Header is what the spool has of a transaction besides its rows: a byte of flags,
// resume, three numbers of 8 bytes, the user with its length, and the id.
type Header struct {
	Flags  byte
	Resume Resume
	Beat   int64
	// Time is the source's, in microseconds, and Received ours, in seconds.
	Time, Received int64
	User, ID       []byte
}

// The flags of a transaction that may have changed the catalog, and of a beat.
const (
	FlagDDL = 1 << iota
	FlagBeat
)

const headerSize = 1 + len(Resume{}) + 3*8

var errRecord = fmt.Errorf("%w: a record is not in this version's format", spool.ErrDamaged)

// Append writes the stored form.
func (h *Header) Append(dst []byte) []byte {
	dst = append(append(dst, h.Flags), h.Resume[:]...)
	for _, n := range [...]int64{h.Beat, h.Time, h.Received} {
		dst = binary.BigEndian.AppendUint64(dst, uint64(n))
	}
	return append(AppendSized(dst, h.User), h.ID...)
}

func (h *Header) parse(data []byte) (err error) {
	if len(data) < headerSize {
		return errRecord
	}
	h.Flags, h.Resume = data[0], Resume(data[1:])
	for i, n := range [...]*int64{&h.Beat, &h.Time, &h.Received} {
		*n = int64(binary.BigEndian.Uint64(data[1+len(h.Resume)+8*i:]))
	}
	h.User, h.ID, err = cutSized(data[headerSize:])
	return err
}

// Record is one change in the spool: its operation, the table's name and the before
// image, each with its length, and the after image. Images are in the capture's own form.
type Record struct {
	Op            byte
	Table         []byte
	Before, After []byte
}

// The operations of a Record.
const (
	OpInsert   = 'i'
	OpUpdate   = 'u'
	OpDelete   = 'd'
	OpTruncate = 't'
	// OpTruncatePart is for some of the table's partitions.
	OpTruncatePart = 'p'
	// OpTouch has only an after image, of a row whose long value was written.
	OpTouch = 'w'
	// OpAlter only makes its transaction one of the table's.
	OpAlter = 'a'
	// OpRefresh has only an after image, whose key is to be read again.
	OpRefresh = 'r'
	// OpRekey has in its place the name of an index whose key has changed unseen, or nothing.
	OpRekey = 'k'

	// In a Paired log, OpLeave and OpArrive are the delete and the insert of a statement
	// that makes all its deletes first, and OpStatement comes before the first of them.
	OpLeave     = 'D'
	OpArrive    = 'I'
	OpStatement = 's'
	// opReplace is a delete and an insert, and so an update if their keys are the same.
	// It is never stored.
	opReplace = 'R'

	// The rest have a cause in place of the after image. It is why the table is to be
	// repaired, to be copied again, or to stop with a gap.
	OpDoubt  = '?'
	OpReload = 'l'
	OpGap    = 'g'
)

// AppendName writes a table's name as a Record has it.
func AppendName(dst, owner, table []byte) []byte {
	return append(append(append(dst, owner...), 0), table...)
}

// Append writes the stored form.
func (r *Record) Append(dst []byte) []byte {
	return append(AppendSized(AppendSized(append(dst, r.Op), r.Table), r.Before), r.After...)
}

func (r *Record) parse(data []byte) (err error) {
	if len(data) == 0 {
		return errRecord
	}
	r.Op = data[0]
	if r.Table, data, err = cutSized(data[1:]); err == nil {
		r.Before, r.After, err = cutSized(data)
	}
	return err
}

// AppendSized writes the data after its length.
func AppendSized(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

func cutSized(data []byte) (first, rest []byte, err error) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil, errRecord
	}
	return data[n : n+int(size)], data[n+int(size):], nil
}
