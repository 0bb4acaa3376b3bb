// Package disk is the physical side of a simulated database: rows on pages, the log that dbcc log lists, and the device
// files. It mirrors what the engine does, and no query reads from it. Nothing here is safe for concurrent use.
//
// Allpages rows and three kinds of record follow a listing from a real server. Most of the rest is a guess, and
// docs/simulator.md says which parts.
package disk

import (
	"encoding/binary"
	"slices"
)

// Options say what kind of database to be.
type Options struct {
	Folder, Name string // the devices are files in Folder whose names start with Name
	PageSize     int
	FirstDevice  int // the number of the first of three devices
	LogPages     int // the size of the log segment, until more is needed; 0 for a default
	BigEndian    bool
	MixedLog     bool // the log has no device of its own
	RawDevice    bool // the second data device is a partition, and has no file
	Encrypted    bool // pages are written scrambled
	TornWrites   bool // some pages are written in two halves, with a pause between
	Quirks       Quirks
}

// Quirks are ways to differ from what ASE is believed to do.
type Quirks struct {
	IgnoresPlace, IgnoresCount, SilentWhenGone bool
	OmitsRows, OmitsPage, RenamesDOL           bool
	MarkedInPlace, DeferredOldRows             bool
	OmitsCLR, CommitsRollback, OmitsTruncate   bool
	OmitsSplit, OmitsForward                   bool
	OmitsIndexKeys, OmitsLongUpdate            bool
	ReversedNumeric, NoAdjustTable             bool
	ForwardOffsets, OtherStatus                bool
	LongerHeader                               bool
	IdleCheckpoint, DumpPassesPoint            bool
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// Database is the storage of one database.
type Database struct {
	opts  Options
	order byteOrder
	space
	log
	clock       uint64  // the last timestamp
	dirty       []*page // in the order in which they were first changed
	images      int     // pages written so far
	partitions  int
	systemPages map[int]*page
}

// Open creates the device files, replacing any that are there.
func Open(opts Options) (*Database, error) {
	db := &Database{opts: opts, order: binary.LittleEndian, clock: 0x17d2, systemPages: map[int]*page{}}
	if opts.BigEndian {
		db.order = binary.BigEndian
	}
	if err := db.createDevices(); err != nil {
		return nil, err
	}
	db.turnLogPage()
	return db, db.Checkpoint()
}

// stamp gives a page the next timestamp, and returns the one that it had.
func (db *Database) stamp(p *page) (old uint64) {
	db.clock++
	old, p.stamp = p.stamp, db.clock
	db.touch(p)
	return old
}

// touch notes that a page differs from what its device holds.
func (db *Database) touch(p *page) {
	if !p.dirty {
		p.dirty, db.dirty = true, append(db.dirty, p)
	}
}

// Checkpoint writes every changed page, whether or not its changes are committed.
func (db *Database) Checkpoint() error {
	if !db.opts.Quirks.IdleCheckpoint {
		if err := db.flush(len(db.dirty)); err != nil {
			return err
		}
	}
	db.checkpoint = db.append(record{op: opCheckpoint}).at.Page
	return nil
}

// washEvery is how many records are logged for each page that is written unasked.
const washEvery = 200

// wash now and then writes the page that has been dirty for longest. It is called only between changes, so that a page
// is never written before its records.
func (db *Database) wash() {
	if db.unwashed >= washEvery && len(db.dirty) > 0 && !db.opts.Quirks.IdleCheckpoint {
		db.unwashed = 0
		_ = db.flush(1) // the page stays dirty, and the next checkpoint reports the fault
	}
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
