package logscan

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/spool"
	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
)

// format's images are a tag, and then a row as ASE stores it.
var format = spooled.Format{Name: "logscan1", PlaceSize: 16, Selective: true, Paired: true}

var be = binary.BigEndian

// placeAt is a record's ordinal, and then a number for the commits of our own that follow
// it, or 0 for the record itself.
func placeAt(ordinal, own uint64) spool.Position {
	return spool.Position(be.AppendUint64(be.AppendUint64(make([]byte, 0, format.PlaceSize), ordinal), own))
}

func ownNumber(place spool.Position) uint64 {
	if len(place) != format.PlaceSize {
		return 0
	}
	return be.Uint64([]byte(place[8:]))
}

// mark is a record that has been read. Pages of the log are used again, so only its
// ordinal orders it, and only its fingerprint shows that it is still there.
type mark struct {
	// ordinal counts records from 1 at the start of the epoch. A zero mark is none.
	ordinal     uint64
	id          dbcclog.ID
	fingerprint uint32
}

func markOf(r *dbcclog.Record, ordinal uint64) mark {
	data := append(make([]byte, 0, 96), r.Name...)
	for _, n := range [...]uint64{uint64(r.Session.Page)<<16 | uint64(r.Session.Row), uint64(r.Length), uint64(r.Object), uint64(r.Page), uint64(r.New), uint64(r.Time)} {
		data = be.AppendUint64(data, n)
	}
	return mark{ordinal: ordinal, id: r.At, fingerprint: crc32.ChecksumIEEE(data)}
}

func earlier(a, b mark) mark {
	if a.ordinal == 0 || 0 < b.ordinal && b.ordinal < a.ordinal {
		return b
	}
	return a
}

// trail is what each commit in the spool says of the reading so far.
type trail struct {
	// from is where to read again: before each open transaction, and each update whose
	// page is yet to be fetched. through must then be met, or the log is another.
	from, through mark
}

// stored has 48 bits of each ordinal, and sorts by the first.
func (t trail) stored() (r spooled.Resume) {
	for i, m := range [...]mark{t.from, t.through} {
		be.PutUint64(r[16*i:], m.ordinal<<16|uint64(m.id.Row))
		be.PutUint32(r[16*i+8:], m.id.Page)
		be.PutUint32(r[16*i+12:], m.fingerprint)
	}
	return r
}

func trailOf(r spooled.Resume) trail {
	read := func(b []byte) mark {
		return mark{ordinal: be.Uint64(b) >> 16, id: dbcclog.ID{Page: be.Uint32(b[8:]), Row: be.Uint16(b[6:])}, fingerprint: be.Uint32(b[12:])}
	}
	return trail{from: read(r[:]), through: read(r[16:])}
}

// tag names a way of storing a table's rows.
type tag struct {
	columns uint16
	digest  uint32
}

const tagSize = 6

func (t tag) append(dst []byte) []byte {
	return be.AppendUint32(be.AppendUint16(dst, t.columns), t.digest)
}

func cutTag(image []byte) (t tag, row []byte) {
	if len(image) < tagSize {
		return t, nil
	}
	return tag{columns: be.Uint16(image), digest: be.Uint32(image[2:])}, image[tagSize:]
}

// marking is a position's: which table it is of, and how that was stored and logged.
type marking struct {
	object int32
	tag    tag
	marked bool
	// partitions and keyIndex are digests of which ones it had.
	partitions, keyIndex uint32
}

const markingForm = "%d-%d-%x-%t-%x-%x"

func (m marking) String() string {
	return fmt.Sprintf(markingForm, m.object, m.tag.columns, m.tag.digest, m.marked, m.partitions, m.keyIndex)
}

const rebuilt = "it has been rebuilt, as by reorg rebuild, create clustered index or alter table"

// doubt says why the log may not have all that was done to the table since it was as before.
func (m marking) doubt(before marking, filtered bool) string {
	switch {
	case m.partitions != before.partitions:
		return rebuilt
	case m.keyIndex != before.keyIndex && (!m.marked || !before.marked):
		return "the index of its key has been dropped or created, and without that the log does not show a key that is changed in place"
	case m.marked && !before.marked && filtered:
		return "it has been marked, and an update from before that may have taken a row out of its where"
	}
	return ""
}

func parseMarking(text string) (m marking, ok bool) {
	_, err := fmt.Sscanf(text, markingForm, &m.object, &m.tag.columns, &m.tag.digest, &m.marked, &m.partitions, &m.keyIndex)
	return m, err == nil
}

func parsePosition(text pipeline.Position) (spooled.Position, marking, error) {
	at, err := format.Parse(text)
	m, ok := parseMarking(at.Marking)
	if err == nil && !ok {
		err = fmt.Errorf("its stored position %.40q is damaged; reload the table", text)
	}
	return at, m, err
}

// latestEpoch is zero if there has been none. An epoch is the source's clock at its start.
func latestEpoch(seen map[string]int64) (latest int64) {
	for text := range seen {
		epoch, _ := strconv.ParseInt(text, 10, 64) // any other is never the latest
		latest = max(latest, epoch)
	}
	return latest
}
