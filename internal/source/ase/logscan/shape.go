package logscan

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
	"github.com/syphon-cdc/syphon/internal/wire/asepage"
)

// host is what does not change about the server.
type host struct {
	*ase.Server
	order binary.ByteOrder
	// proof is nil unless selftest has passed on its build.
	proof *proof.Proof
}

const unproven = "`capture: logscan` relies on formats that SAP does not publish, and they have not been tested on this build of ASE at this page size; run `syphon selftest FILE`"

func (c *Station) readHost(ctx context.Context) (h host, err error) {
	if h.Server, err = c.source.Server(ctx); err != nil {
		return h, err
	}
	var build string
	h.order = binary.LittleEndian
	err = c.source.Rows(ctx, "select @@version, convert(binary(4), 1)", func(q *ase.Query) {
		if build = strings.TrimSpace(q.String(0)); string(q.Values()[1]) == "\x00\x00\x00\x01" {
			h.order = binary.BigEndian
		}
	})
	if err == nil {
		h.proof, err = c.options.Proofs.Load(ctx, build, h.PageSize)
	}
	return h, err
}

// shape is how a table is stored.
type shape struct {
	object int32
	name   change.Name
	stamp  stamp
	scheme string
	marked bool
	// compression has the bits of sysobjects.sysstat3 for that.
	compression int64
	columns     []column
	layout      *asepage.Layout
	order       binary.ByteOrder
	// digests has one for each number of the first columns, from 0.
	digests []uint32
	// indexes are by their ids, which ASE uses again.
	indexes    map[int]index
	partitions []partition
}

type index struct {
	// key is as indexKey gives it, or "" unless the index is unique.
	key string
	// created and partitions tell it from an earlier one of its id.
	created    string
	partitions []int32
}

type column struct {
	asepage.Column
	name                       string
	nullable, encrypted, inRow bool
}

type partition struct {
	id        int32
	firstPage uint32
}

// stamp changes whenever a table's columns, indexes or mark do.
type stamp [3]int64

// stampOf takes a row of sysobjects that begins with stampColumns.
func stampOf(q *ase.Query) stamp { return stamp{q.Int(1), q.Int(2), q.Int(3) & logged.StatMarked} }

const stampColumns = "id, schemacnt, sysstat2, sysstat"

// Bits and numbers of the system tables.
const (
	lockDataPages = 0x4000 // sysobjects.sysstat2
	lockDataRows  = 0x8000

	compressedLong = 0x800 // sysobjects.sysstat3
	compressedAny  = 0x7800

	columnNullable     = 8    // syscolumns.status
	columnMaterialized = 0x20 // syscolumns.status2
	typeBit            = 50   // syscolumns.type
	indexUnique        = 2    // sysindexes.status
	mostIndexColumns   = 31
)

// widening has the types whose values are stored alike at any length: varbinary, varchar and univarchar.
var widening = []int64{37, 39, 155}

func (s *shape) tag() tag {
	return tag{columns: uint16(len(s.columns)), digest: s.digests[len(s.columns)]}
}

// marking takes the table's key as indexKey gives it.
func (s *shape) marking(key string) marking {
	var partitions, indexes []byte
	for _, p := range s.partitions {
		partitions = be.AppendUint32(partitions, uint32(p.id))
	}
	for _, id := range slices.Sorted(maps.Keys(s.indexes)) {
		if ix := s.indexes[id]; ix.key == key {
			indexes = fmt.Appendf(indexes, "%d %x %d;", id, ix.created, ix.partitions)
		}
	}
	return marking{object: s.object, tag: s.tag(), marked: s.marked, partitions: crc32.ChecksumIEEE(partitions), keyIndex: crc32.ChecksumIEEE(indexes)}
}

func (s *shape) hasIndex(key string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.indexes)), func(ix index) bool { return ix.key == key })
}

// reads reports whether rows that were stored that way still can be. Only columns that
// allow NULL are added without every row being written anew.
func (s *shape) reads(t tag) bool {
	n := int(t.columns)
	return n <= len(s.columns) && s.digests[n] == t.digest && !slices.ContainsFunc(s.columns[n:], func(c column) bool { return !c.nullable })
}

// indexKey is the same for the same columns in any order.
func indexKey(columns []string) string {
	return strings.Join(slices.Sorted(slices.Values(columns)), "\x00")
}

func objectList(objects []int32) string { return ase.List(objects, logName) }

// readShapes leaves out the tables that are gone.
func (h host) readShapes(ctx context.Context, source *ase.Source, objects []int32) (map[int32]*shape, error) {
	shapes := map[int32]*shape{}
	for group := range slices.Chunk(objects, ase.ObjectsPerQuery) {
		if err := readGroup(ctx, source, objectList(group), shapes); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(shapes, func(_ int32, s *shape) bool { return len(s.columns) == 0 })
	for _, s := range shapes {
		stored := make([]asepage.Column, len(s.columns))
		for i, c := range s.columns {
			stored[i] = c.Column
		}
		s.layout, s.order = asepage.NewLayout(h.order, s.scheme != proof.AllPages, stored), h.order
	}
	return shapes, nil
}

// readGroup reads the stamps first, so that one is never newer than the rest of its shape.
func readGroup(ctx context.Context, source *ase.Source, ids string, shapes map[int32]*shape) error {
	err := source.Rows(ctx, "select "+stampColumns+", user_name(uid), name, sysstat3 from sysobjects where type = 'U' and id in ("+ids+")", func(q *ase.Query) {
		s := &shape{
			object: int32(q.Int(0)), stamp: stampOf(q), name: change.Name{Schema: q.String(4), Table: q.String(5)},
			scheme: proof.AllPages, marked: q.Int(3)&logged.StatMarked != 0, compression: q.Int(6) & compressedAny, digests: []uint32{0}, indexes: map[int]index{},
		}
		if q.Int(2)&lockDataRows != 0 {
			s.scheme, s.digests[0] = proof.DataRows, 1
		} else if q.Int(2)&lockDataPages != 0 {
			s.scheme, s.digests[0] = proof.DataPages, 1
		}
		shapes[s.object] = s
	})
	var keys strings.Builder
	for n := 1; n <= mostIndexColumns; n++ {
		fmt.Fprintf(&keys, ", index_col(o.name, i.indid, %d, o.uid)", n)
	}
	for _, query := range []struct {
		sql  string
		read func(*shape, *ase.Query)
	}{
		{"select id, name, type, length, prec, scale, offset, status, status2, computedcol, encrtype, inrowlen, lobcomp_lvl from syscolumns where id in (" + ids + ") order by id, colid", (*shape).addColumn},
		{"select i.id, i.indid, i.status, i.crdate" + keys.String() + " from sysindexes i, sysobjects o where i.id = o.id and i.indid between 1 and 254 and o.id in (" + ids + ")", (*shape).addIndex},
		{"select id, partitionid, firstpage, indid from syspartitions where id in (" + ids + ") order by partitionid", (*shape).addPartition},
	} {
		if err != nil {
			break
		}
		err = source.Rows(ctx, query.sql, func(q *ase.Query) {
			if s := shapes[int32(q.Int(0))]; s != nil {
				query.read(s, q)
			}
		})
	}
	return err
}

func (s *shape) addColumn(q *ase.Query) {
	if virtual := q.Int(9) != 0 && q.Int(8)&columnMaterialized == 0; virtual {
		return
	}
	storage, size := q.Int(2), q.Int(3)
	c := column{
		Column: asepage.Column{Size: int(size), Variable: q.Int(6) < 0, Bit: storage == typeBit},
		name:   q.String(1), nullable: q.Int(7)&columnNullable != 0, encrypted: q.Int(10) != 0, inRow: q.Int(11) != 0,
	}
	if q.Int(12) != 0 {
		s.compression |= compressedLong
	}
	if slices.Contains(widening, storage) {
		size = 0
	}
	// The name tells a column from one that has taken its place.
	text := fmt.Appendf(nil, "%q %d %d %d %d %t", c.name, storage, size, q.Int(4), q.Int(5), c.Variable)
	s.digests, s.columns = append(s.digests, crc32.Update(s.digests[len(s.columns)], crc32.IEEETable, text)), append(s.columns, c)
}

func (s *shape) addIndex(q *ase.Query) {
	var columns []string
	for n := 0; q.Int(2)&indexUnique != 0 && n < mostIndexColumns && q.String(4+n) != ""; n++ {
		columns = append(columns, q.String(4+n))
	}
	s.indexes[int(q.Int(1))] = index{key: indexKey(columns), created: string(q.Values()[3])}
}

func (s *shape) addPartition(q *ase.Query) {
	id, of := int32(q.Int(1)), int(q.Int(3))
	if of <= lastDataIndex {
		s.partitions = append(s.partitions, partition{id: id, firstPage: uint32(q.Int(2))})
	}
	if ix, known := s.indexes[of]; known {
		ix.partitions = append(ix.partitions, id)
		s.indexes[of] = ix
	}
}

// refreshShapes brings those of the objects up to date. One that is gone is removed.
func (h host) refreshShapes(ctx context.Context, source *ase.Source, shapes map[int32]*shape, objects []int32) error {
	current := map[int32]bool{}
	for group := range slices.Chunk(objects, ase.ObjectsPerQuery) {
		err := source.Rows(ctx, "select "+stampColumns+" from sysobjects where id in ("+objectList(group)+")", func(q *ase.Query) {
			s := shapes[int32(q.Int(0))]
			current[int32(q.Int(0))] = s != nil && s.stamp == stampOf(q)
		})
		if err != nil {
			return err
		}
	}
	stale := slices.DeleteFunc(slices.Clone(objects), func(object int32) bool { return current[object] })
	fresh, err := h.readShapes(ctx, source, stale)
	if err != nil {
		return err
	}
	for _, object := range stale {
		delete(shapes, object)
	}
	maps.Copy(shapes, fresh)
	return nil
}
