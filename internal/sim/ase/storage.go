package ase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/sim/ase/disk"
	"github.com/syphon-cdc/syphon/internal/sim/store"
)

// This file mirrors what sessions do on the pages and in the full log of a database, if it has them: see
// Options.Devices.

// The ids of the system tables that DDL writes to.
const (
	sysobjectsID    = 1
	sysindexesID    = 2
	syscolumnsID    = 3
	sysprotectsID   = 9
	syspartitionsID = 28
)

// diskBranch is a session's open transaction in one database's storage.
type diskBranch struct {
	db *database
	*disk.Transaction
}

func (srv *Server) openDevices(id int, name string) (*disk.Database, error) {
	opts, is := srv.opts, srv.deviates
	if opts.Devices == "" {
		return nil, nil
	}
	if strings.ContainsAny(name, `/\`) {
		name = fmt.Sprint("db", id)
	}
	return disk.Open(disk.Options{
		Folder: opts.Devices, Name: name, PageSize: opts.PageSize, FirstDevice: 3*id - 10, LogPages: opts.LogPages,
		BigEndian: opts.BigEndian, MixedLog: opts.MixedLog, RawDevice: opts.RawDevice, Encrypted: opts.EncryptedDatabase, TornWrites: opts.TornWrites,
		Quirks: disk.Quirks{
			IgnoresPlace: is(LogIgnoresPlace), IgnoresCount: is(LogIgnoresCount), SilentWhenGone: is(LogSilentWhenGone),
			OmitsRows: is(LogOmitsRows), OmitsPage: is(LogOmitsPage), RenamesDOL: is(LogRenamesDOL),
			MarkedInPlace: is(LogMarkedInPlace), DeferredOldRows: is(LogDeferredOldRows),
			OmitsCLR: is(LogOmitsCLR), CommitsRollback: is(LogCommitsRollback), OmitsTruncate: is(LogOmitsTruncate),
			OmitsSplit: is(LogOmitsSplit), OmitsForward: is(LogOmitsForward),
			OmitsIndexKeys: is(LogOmitsIndexKeys), OmitsLongUpdate: is(LogOmitsLongUpdate),
			ReversedNumeric: is(RowsReversedNumeric), NoAdjustTable: is(RowsNoAdjustTable), ForwardOffsets: is(RowsForwardOffsets),
			OtherStatus: is(RowsOtherStatus), LongerHeader: is(PageHeaderLonger), IdleCheckpoint: is(CheckpointWritesNothing), DumpPassesPoint: is(DumpPassesPoint),
		},
	})
}

func mustWrite(err error) {
	if err != nil {
		panic(leveled(17, 823, "I/O error detected during write: %v.", err))
	}
}

func storedColumns(columns []*column) []disk.Column {
	stored := make([]disk.Column, len(columns))
	for i, col := range columns {
		stored[i] = disk.Column{Type: col.typ, Variable: col.isVariable(), Nullable: col.nullable && col.computed == nil, Virtual: col.computed != nil && !col.materialized}
	}
	return stored
}

// ordering is the index by which a table's pages are in order, or nil.
func (t *table) ordering() *index {
	return find(t.indexes, func(ix *index) bool { return ix.clustered && t.scheme == "allpages" })
}

func (o *object) shape() disk.Shape {
	shape := disk.Shape{ID: o.id, DataOnly: o.scheme != "allpages", Columns: storedColumns(o.columns), Layout: o.layout}
	for _, ix := range o.indexes {
		stored := disk.Index{ID: max(ix.id, 2), Partition: ix.partition}
		for _, key := range ix.keys {
			if key.position >= 0 {
				stored.Columns = append(stored.Columns, key.position)
			}
		}
		if ix != o.ordering() {
			shape.Indexes = append(shape.Indexes, stored)
			continue
		}
		s := o.db.srv.newSession(nil, o.db)
		shape.KeyColumns, shape.Key = stored.Columns, func(row string) string {
			s.key = s.entry(s.key, ix, row, 0)
			return string(s.key[:len(s.key)-idSize])
		}
	}
	return shape
}

func (s *session) beginOnDisk(db *database, name string) *disk.Transaction {
	return db.disk.Begin(name, disk.Author{SPID: int(s.spid), Login: s.login.id, User: cmp.Or(s.userIn(db), db.dbo).id})
}

// onDisk returns the session's transaction in a table's storage, ready for the change at a place in s.undo.
func (s *session) onDisk(o *object, statement string, change int) *disk.Transaction {
	i := slices.IndexFunc(s.diskBranches, func(b diskBranch) bool { return b.db == o.db })
	if i < 0 {
		if s.explicit {
			statement = cmp.Or(s.tranName, []string{"$user_transaction", "$chained_transaction"}[btoi(s.chained)])
		}
		i, s.diskBranches = len(s.diskBranches), append(s.diskBranches, diskBranch{o.db, s.beginOnDisk(o.db, statement)})
	}
	s.diskBranches[i].Mark = change
	return s.diskBranches[i].Transaction
}

func (s *session) storeInsert(o *object, id store.RowID, row string) {
	if s.bulk || s.filling == o {
		s.onDisk(o, "$bulk", len(s.undo)-1).Load(o.pages, id, row)
	} else {
		s.onDisk(o, "$ins", len(s.undo)-1).Insert(o.pages, id, row)
	}
}

// store mirrors the changes of a statement, which start at mark.
func (m *modification) store(mark int) {
	s, o := m.s, m.table
	var deferred []disk.Change
	for i, c := range s.undo[mark:] {
		switch {
		case m.writer == nil:
			s.onDisk(o, "$del", mark).Delete(o.pages, c.id, c.old)
		case m.joined || m.rekeys && len(m.changed) > 1:
			deferred = append(deferred, disk.Change{ID: c.id, Before: c.old, After: m.changed[i]})
		default:
			s.onDisk(o, "$upd", mark).Update(o.pages, disk.Change{ID: c.id, Before: c.old, After: m.changed[i]}, o.marking != nil)
		}
		s.Spend(1)
	}
	if deferred != nil {
		s.onDisk(o, "$upd", mark).UpdateDeferred(o.pages, deferred)
	}
}

// storeDefinition logs DDL: what change does, if there is one, and an update of each system table named.
func (s *session) storeDefinition(db *database, command string, change func(*disk.Transaction), system ...int) {
	if db.disk == nil {
		return
	}
	tx := s.beginOnDisk(db, "$"+strings.ToUpper(command))
	defer tx.End(true)
	for _, id := range system {
		tx.Catalog(disk.CatalogUpdate, disk.Shape{ID: id}, "")
	}
	if change != nil {
		change(tx)
	}
}

// storeCatalog logs the insert or delete of an object's rows in the system tables.
func (s *session) storeCatalog(tx *disk.Transaction, kind disk.CatalogChange, o *object) {
	for _, id := range []int{sysobjectsID, sysindexesID, syscolumnsID} {
		system := o.db.byID[id]
		for _, row := range s.describer(system)(o) {
			tx.Catalog(kind, disk.Shape{ID: id, Columns: storedColumns(system.columns), Layout: system.layout}, row)
		}
	}
	o.described = nil
}

func (s *session) storeCreated(o *object, command string) {
	s.storeDefinition(o.db, command, func(tx *disk.Transaction) {
		if s.storeCatalog(tx, disk.CatalogInsert, o); o.table != nil {
			o.pages = tx.Create(o.shape())
		}
	})
}

func (s *session) storeDropped(o *object, command string) {
	s.storeDefinition(o.db, command, func(tx *disk.Transaction) {
		if s.storeCatalog(tx, disk.CatalogDelete, o); o.table != nil {
			tx.Drop(o.pages)
		}
	})
}

// storeRedefined mirrors DDL on a table, whose storage was as given before.
func (s *session) storeRedefined(o *object, command string, was *table) {
	shape := o.shape()
	reordered := slices.ContainsFunc(o.indexes, func(ix *index) bool { return ix.clustered }) &&
		!slices.ContainsFunc(was.indexes, func(ix *index) bool { return ix.clustered })
	switch {
	case command == truncateCommand:
		s.storeDefinition(o.db, command, func(tx *disk.Transaction) { tx.Truncate(o.pages) }, syspartitionsID)
	case command == reorgCommand || reordered || o.scheme != was.scheme || !keepsRows(o.pages.Columns, shape.Columns):
		s.storeDefinition(o.db, command, func(tx *disk.Transaction) { mustWrite(tx.Rebuild(o.pages, shape, o.heap)) },
			sysobjectsID, sysindexesID, syscolumnsID, syspartitionsID)
	default:
		if o.pages.Redefine(shape); o.heap != was.heap {
			o.pages.Renumber()
		}
		s.storeDefinition(o.db, command, nil, sysobjectsID, sysindexesID, syscolumnsID)
	}
}

// keepsRows reports whether stored rows are still right after a change of columns. They are if strings were only
// widened, and nullable columns added.
func keepsRows(before, after []disk.Column) bool {
	if len(after) < len(before) {
		return false
	}
	for i, col := range before {
		if col.Variable && col.Type.Kind.IsString() {
			col.Type.Len = max(col.Type.Len, after[i].Type.Len)
		}
		if col.Nullable = after[i].Nullable; col != after[i] {
			return false
		}
	}
	return !slices.ContainsFunc(after[len(before):], func(col disk.Column) bool { return !col.Virtual && !col.Nullable })
}

// checkpoint writes a database's changed pages, and frees its log if asked to or if the database's option says so.
func (db *database) checkpoint(truncate bool) {
	if db.disk == nil {
		return
	}
	if mustWrite(db.disk.Checkpoint()); truncate || db.options["trunc log on chkpt"] {
		db.disk.TruncateLog()
	}
}

// InjectRecord logs a committed transaction with one record, of any name and op, that concerns a table of demo.
func (srv *Server) InjectRecord(table, name string, op int) error {
	srv.enter()
	defer srv.leave()
	s := srv.newSession(srv.logins[0], srv.database("demo"))
	o := s.lookupText(table)
	if o == nil || o.table == nil || o.pages == nil {
		return fmt.Errorf("there is no table %s with pages: create it, on a server with Options.Devices", table)
	}
	s.storeDefinition(o.db, name, func(tx *disk.Transaction) { tx.Inject(o.pages, name, op) })
	return nil
}

// RunBulk is Run, but logs inserts as fast bcp does: only their pages, unless the table is in clustered order.
func (srv *Server) RunBulk(ctx context.Context, text string) error {
	if srv.opts.Devices == "" {
		return errors.New("a bulk load needs Options.Devices")
	}
	return srv.run(ctx, text, true)
}
