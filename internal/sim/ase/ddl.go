package ase

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/sched"
	"github.com/syphon-cdc/syphon/internal/sim/store"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// Limits of a table.
const (
	maxColumns         = 1024
	maxVariableColumns = 254 // when it is locked by allpages
	maxKeyColumns      = 31
)

// The bits of sysobjects.sysstat3.
const (
	lobCompressed   = 0x800
	rowCompressed   = 0x1000
	pageCompressed  = 0x2000
	holdsCompressed = 0x4000
)

// maxKeySize is by page size.
var maxKeySize = map[int]int{2048: 600, 4096: 1250, 8192: 2600, 16384: 5300}

func duplicateColumn(name string) *Error {
	return errorf(2705, "Column names in each table must be unique. Column name '%s' is specified more than once.", name)
}

func (s *session) createDatabase(name string) {
	s.needRole("sa_role")
	s.outsideTransaction("CREATE DATABASE")
	if s.srv.database(name) != nil {
		panic(errorf(1801, "Database '%s' already exists.", name))
	}
	id := len(s.srv.databases) + 2
	storage, err := s.srv.openDevices(id, name)
	mustWrite(err)
	s.srv.addDatabase(id, name).disk = storage
}

func (s *session) mustBeNew(name tsql.Name) {
	db := cmp.Or(s.srv.database(name.DB), s.db)
	if o := s.lookup(name, nil); o != nil && (name.Owner != "" || o.isTemporary() || o.owner == s.userIn(db)) {
		panic(duplicateObject(name.Object))
	}
}

// newTable registers a table, and drops it again if define fails.
func (s *session) newTable(name tsql.Name, scheme string, define func(*object)) *object {
	o := &object{name: name.Object, kind: kindTable, table: &table{heap: &store.Heap{}, scheme: cmp.Or(scheme, "allpages")}}
	s.outsideTransaction("CREATE TABLE")
	o.db, o.owner = s.creator(name, "create table")
	o.home = o.db
	s.mustBeNew(name)
	s.register(o)
	if err := try(func() { define(o) }); err != nil {
		s.unregister(o)
		panic(err)
	}
	s.logDefinition(o.db, "CREATE TABLE")
	s.storeCreated(o, "CREATE TABLE")
	return o
}

func (s *session) createTable(stmt *tsql.CreateTable) {
	s.newTable(stmt.Table, stmt.LockScheme, func(o *object) {
		o.identityGap = stmt.IdentityGap
		s.addColumns(o, stmt.Columns)
		o.compression = map[string]int{"row": rowCompressed, "page": pageCompressed}[stmt.Compression] | bit(stmt.LOBCompression > 0, lobCompressed)
		for _, col := range o.columns {
			col.compression = cmp.Or(col.compression, bit(col.typ.Kind.IsLong(), stmt.LOBCompression))
		}
		s.checkShape(o)
		s.addConstraints(o, stmt.Constraints)
	})
}

// detached returns a compiler for an expression that the catalog keeps, over one row of a table.
func (s *session) detached(o *object) (*compiler, *source) {
	c := &compiler{frame: &frame{s: s}, plan: &plan{}, scalarOnly: true}
	return c, c.rowScope(o, o.name)
}

// addChild registers a constraint, default or computed column, making up a name if there is none.
func (s *session) addChild(o *object, kind, name, hint string, f *tsql.Formula) *object {
	child := &object{name: name, kind: kind, db: o.db, owner: o.owner, parent: o}
	if name == "" {
		child.name = generatedName(o.name, hint, s.srv.lastObjectID)
	} else if o.db.byName[s.srv.key(o.owner, name)] != nil {
		panic(duplicateObject(name))
	}
	if f != nil {
		child.formula = f.X
		child.text = fmt.Sprintf(map[string]string{kindDefault: "DEFAULT  %s", kindCheck: "CHECK (%s)", kindComputed: "AS %s"}[kind], f.Text)
	}
	s.register(child)
	return child
}

func (s *session) defineColumn(o *object, def tsql.ColumnDef) *column {
	t := s.srv.resolveType(o.db, def.Type, 1)
	col := &column{name: def.Name, typ: t.typ, identity: def.Identity || t.identity, encrypted: def.Encrypted}
	fallback := t.nullable || t.typ.User < firstUserType && t.typ.Kind != datum.Bit && o.db.options["allow nulls by default"]
	col.setNullable(def.Null || fallback && !def.NotNull && !col.identity)
	if k := col.typ.Kind; col.identity && (col.typ.Scale != 0 || k == datum.Bit || !k.IsExact()) {
		panic(errorf(2764, "Identity field '%s' must be an integer or a numeric with a scale of 0, and not null allowed.", def.Name))
	}
	col.inRowLength, col.compression = def.InRowLength, def.Compression
	if (def.InRow || def.Compression > 0) && !col.typ.Kind.IsLong() {
		panic(errorf(2716, "Can't specify a length, scale or storage property on type '%s'.", def.Type.Name))
	}
	return col
}

// setNullable also sets the storage type: ASE stores a nullable char as a varchar, and so for binary and unichar.
func (col *column) setNullable(nullable bool) {
	if col.nullable = nullable; nullable {
		col.typ = col.typ.Varying()
	}
	if nullable && col.typ.Kind == datum.Bit {
		panic(errorf(2718, "Column or parameter '%s': can't specify Null values on a column of type BIT.", col.name))
	}
}

func (s *session) setDefault(o *object, col *column, f *tsql.Formula) {
	(&compiler{frame: &frame{s: s}, plan: &plan{}, scalarOnly: true}).expr(f.X)
	col.fallback = s.addChild(o, kindDefault, "", col.name, f)
}

func (s *session) addColumns(o *object, defs []tsql.ColumnDef) {
	first := len(o.columns)
	o.columns = slices.Clone(o.columns)
	for _, def := range defs {
		if s.srv.columnIndex(o.columns, def.Name) >= 0 {
			panic(duplicateColumn(def.Name))
		}
		if len(o.columns) == maxColumns {
			panic(errorf(1702, "CREATE TABLE failed because column '%s' in table '%s' exceeds the maximum of %d columns.", def.Name, o.name, maxColumns))
		}
		col := &column{name: def.Name, nullable: !def.NotNull, materialized: def.Materialized}
		if def.Computed == nil {
			col = s.defineColumn(o, def)
		}
		if o.columns = append(o.columns, col); def.Default != nil {
			s.setDefault(o, col, def.Default)
		}
	}
	for i, def := range defs {
		if col := o.columns[first+i]; def.Computed != nil {
			c, _ := s.detached(o)
			col.typ = c.expr(def.Computed.X).typ
			col.computed = s.addChild(o, kindComputed, "", col.name, def.Computed)
		}
	}
	o.layout = layoutOf(o.columns)
}

// checkShape applies the limits of a page. A table whose rows may or may not fit gets only a warning.
func (s *session) checkShape(o *object) {
	variable, identities := 0, 0
	for _, col := range o.columns {
		variable, identities = variable+btoi(col.isVariable()), identities+btoi(col.identity)
	}
	limit := s.srv.maxRowSize(o)
	least, most := rowSize(o, func(int) int { return 0 }), rowSize(o, func(i int) int { return o.columns[i].typ.Size() })
	switch {
	case len(o.columns) == 0:
		panic(errorf(13911, "Table '%s' must have at least one column.", o.name))
	case identities > 1:
		panic(errorf(2744, "Multiple identity columns specified for table '%s'. Only one is allowed.", o.name))
	case variable > maxVariableColumns && o.scheme == "allpages":
		panic(errorf(1767, "Number of variable length columns exceeds limit of %d for allpage locked tables. CREATE TABLE for '%s' failed.", maxVariableColumns, o.name))
	case least > limit:
		panic(errorf(1701, "CREATE TABLE failed because the minimum row size would be %d bytes. This exceeds the maximum allowable size of a row for this table, %d bytes.", least, limit))
	case most > limit:
		s.out.message(leveled(10, 1708, "Warning: Row size (%d bytes) could exceed row size limit, which is %d bytes.", most, limit))
	}
}

func (s *session) addConstraints(o *object, constraints []tsql.Constraint) {
	clustered := slices.ContainsFunc(o.indexes, func(ix *index) bool { return ix.clustered }) ||
		slices.ContainsFunc(constraints, func(c tsql.Constraint) bool { return c.Clustered })
	for _, def := range constraints {
		switch {
		case def.Check != nil:
			c, _ := s.detached(o)
			c.condition(def.Check.X)
			s.addChild(o, kindCheck, def.Name, "check", def.Check).declaredOn = s.constrained(o, def)
		case def.References.Object == "":
			ix := &index{name: def.Name, unique: true, constraint: true, primary: def.Primary}
			ix.clustered = def.Clustered || def.Primary && !def.NonClustered && !clustered
			s.addIndex(o, ix, def.Keys)
		}
	}
	for _, def := range constraints {
		if def.References.Object != "" {
			s.addReference(o, def)
		}
	}
}

// constrained returns the column in whose definition a constraint stands, or nil for a constraint of the table.
func (s *session) constrained(o *object, def tsql.Constraint) *column {
	return find(o.columns, func(col *column) bool { return s.srv.sameName(col.name, def.Column) })
}

func (s *session) addReference(o *object, def tsql.Constraint) {
	target := s.userTable(def.References, nil)
	if err := s.denied(target, "references", nil); err != nil {
		panic(err)
	}
	var from, to []*column
	for _, key := range def.Keys {
		from = append(from, o.columns[s.srv.mustColumn(o.columns, key.X.(*tsql.Column).Name)])
	}
	for _, name := range def.Referenced {
		to = append(to, target.columns[s.srv.mustColumn(target.columns, name)])
	}
	if primary := find(target.indexes, func(ix *index) bool { return ix.primary }); to == nil && primary != nil {
		to = primary.columns()
	}
	if len(from) != len(to) || !slices.ContainsFunc(target.indexes, func(ix *index) bool { return ix.unique && slices.Equal(ix.columns(), to) }) {
		panic(errorf(1712, "There is no unique constraint on the referenced columns in the referenced table specified in the referential constraint declaration on the table '%s'.", o.name))
	}
	ref := s.addChild(o, kindReference, def.Name, from[0].name, nil)
	ref.target, ref.from, ref.to, ref.declaredOn = target, from, to, s.constrained(o, def)
	target.referencedBy = append(target.referencedBy, ref)
}

func (ix *index) columns() []*column {
	columns := make([]*column, len(ix.keys))
	for i, key := range ix.keys {
		columns[i] = key.column
	}
	return columns
}

// redefine runs a change to a table's definition once nobody else is using the table.
func (s *session) redefine(name tsql.Name, command string, change func(o *object)) {
	s.outsideTransaction(command)
	o := s.lockFound(func() *object {
		o := s.userTable(name, nil)
		s.mustOwn(o, command)
		return o
	}, sched.Exclusive)
	defer s.srv.changed(o)
	was := *o.table
	if change(o); o.pages != nil {
		s.storeRedefined(o, command, &was)
	}
	if command == truncateCommand {
		s.logTruncate(o)
		return
	}
	o.schemaCount++
	s.logDefinition(o.db, command)
}

func (s *session) createIndex(stmt *tsql.CreateIndex) {
	s.redefine(stmt.Table, "CREATE INDEX", func(o *object) {
		s.addIndex(o, &index{name: stmt.Name, unique: stmt.Unique, clustered: stmt.Clustered}, stmt.Keys)
	})
}

func (s *session) addIndex(o *object, ix *index, keys []tsql.IndexKey) {
	taken := func(other *index) bool { return other.id == ix.id }
	if ix.id = 1; !ix.clustered || o.scheme != "allpages" {
		for ix.id = 2; slices.ContainsFunc(o.indexes, taken); {
			ix.id++
		}
	}
	size, hidden := 0, 0
	for _, def := range keys {
		key := indexKey{position: -1, desc: def.Desc, formula: def.X}
		if name, ok := def.X.(*tsql.Column); ok {
			key.column, key.formula = o.columns[s.srv.mustColumn(o.columns, name.Name)], nil
		} else {
			hidden++
			c, _ := s.detached(o)
			key.column = &column{name: fmt.Sprintf("sybfi%d_%d", ix.id, hidden), typ: c.expr(def.X).typ, nullable: true, materialized: true}
		}
		if k := key.column.typ.Kind; k.IsLong() || k == datum.Bit {
			panic(errorf(1919, "Column '%s' -- Can't create index on a column of %s data type.", key.column.name, strings.ToUpper(k.String())))
		}
		if ix.primary && key.column.nullable {
			panic(errorf(1706, "Column '%s' of table '%s' allows NULL, so it cannot be part of a primary key.", key.column.name, o.name))
		}
		ix.keys, size = append(ix.keys, key), size+key.column.typ.Size()
	}
	if ix.name == "" {
		ix.name = generatedName(o.name, ix.keys[0].column.name, o.id*10+ix.id)
	}
	s.checkIndex(o, ix, size)
	s.fill(o, ix)
	for i, key := range ix.keys {
		if key.formula != nil {
			key.column.computed = s.addChild(o, kindComputed, "", key.column.name, &keys[i].Formula)
		}
	}
	o.db.indexesMade++
	ix.created, ix.partition = now(), 1_700_000_000+o.db.indexesMade
	o.indexes = append(slices.Clip(o.indexes), ix)
}

func (s *session) checkIndex(o *object, ix *index, size int) {
	switch limit := maxKeySize[s.srv.opts.PageSize]; {
	case len(ix.keys) > maxKeyColumns:
		panic(errorf(1904, "Cannot specify more than %d column names for index key list. %d specified.", maxKeyColumns, len(ix.keys)))
	case size > limit:
		panic(errorf(1903, "%d is the maximum allowable size of an index. Composite index specified is %d bytes.", limit, size))
	case len(o.indexes) == maxIndexes:
		panic(unsupported(fmt.Sprintf("more than %d indexes on a table", maxIndexes)))
	}
	for _, other := range o.indexes {
		switch {
		case s.srv.sameName(other.name, ix.name):
			panic(errorf(1913, "There is already an index on table '%s' named '%s'.", o.name, ix.name))
		case other.primary && ix.primary:
			panic(errorf(1920, "Table '%s' already has a primary key.", o.name))
		case other.clustered && ix.clustered:
			panic(errorf(1902, "Cannot create more than one clustered index on table '%s'. Drop the existing clustered index '%s' before creating another.", o.name, other.name))
		}
	}
}

// fill binds an index's keys to the table's layout, and enters all its rows. The table is locked.
func (s *session) fill(o *object, ix *index) {
	for i := range ix.keys {
		key, layout := &ix.keys[i], o.layout
		if position := slices.Index(o.columns, key.column); position >= 0 {
			key.position, key.get = position, func(row string) datum.Value { return layout.Get(row, position) }
			continue
		}
		c, src := s.srv.newSession(s.login, s.db).detached(o) // whose settings never change
		eval := c.expr(key.formula).eval
		key.get = func(row string) datum.Value {
			src.row = row
			return eval()
		}
	}
	ix.entries = store.Index{}
	for id, row := range o.heap.All() {
		if ix.unique && try(func() { s.checkUnique(o, ix, row, id, nil) }) != nil {
			panic(leveled(14, 1505, "Create unique index aborted on duplicate key."))
		}
		s.key = s.entry(s.key, ix, row, id)
		ix.entries.Add(s.key)
	}
}

func (c *compiler) selectInto(name tsql.Name, q *query) func() flow {
	s, columns := c.s, c.named(q.columns, nil)
	s.mustBeNew(name)
	return func() flow {
		o := s.newTable(name, "", func(o *object) {
			if !o.db.options["select into/bulkcopy/pllsort"] {
				panic(errorf(268, "You can't run SELECT INTO in this database. Please check with the Database Owner."))
			}
			for _, from := range columns {
				col := *from
				if col.typ.Kind == datum.Untyped {
					col.typ = datum.Of(datum.Int)
				}
				col.setNullable(col.nullable && col.typ.Kind != datum.Bit)
				o.columns = append(o.columns, &col)
			}
			o.layout = layoutOf(o.columns)
			s.checkShape(o)
		})
		s.lock(o.table, sched.Write)
		s.filling = o
		defer func() { s.filling = nil }()
		w, identity := c.writer(o), slices.IndexFunc(o.columns, func(col *column) bool { return col.identity })
		return s.finished(s.drain(c.coerce(q, o.columns, datum.Store), func(row []datum.Value) {
			if copy(w.values, row); identity >= 0 && row[identity].Null && !o.columns[identity].nullable {
				w.values[identity] = s.nextIdentity(o, o.columns[identity].typ)
			} else if identity >= 0 {
				o.lastIdentity = max(o.lastIdentity, row[identity].N)
			}
			s.insertRow(o, w.encode())
		}), false)
	}
}

const truncateCommand = "TRUNCATE TABLE"

// truncate empties a table. It fires no trigger, and the identity goes on where it was.
func (s *session) truncate(name tsql.Name) {
	s.redefine(name, truncateCommand, func(o *object) {
		for _, ref := range o.referencedBy {
			if ref.parent != o && ref.parent.heap.Len() > 0 {
				panic(errorf(4712, "Cannot truncate table '%s' because there are referential constraints on it, and table '%s' has rows.", o.name, ref.parent.name))
			}
		}
		o.phantomRows += bit(s.srv.deviates(RowCountAfterTruncate), o.heap.Len())
		o.heap = &store.Heap{}
		for _, ix := range o.indexes {
			ix.entries = store.Index{}
		}
	})
}

func (s *session) drop(stmt *tsql.Drop) {
	command := "DROP " + strings.ToUpper(stmt.Kind)
	kind := map[string]string{"table": kindTable, "view": kindView, "trigger": kindTrigger, "procedure": kindProcedure}[stmt.Kind]
	for _, name := range stmt.Names {
		if stmt.Kind == "index" {
			s.redefine(tsql.Name{Owner: name.DB, Object: name.Owner}, command, func(o *object) { s.dropIndex(o, name.Object, false) })
			continue
		}
		s.outsideTransaction(command)
		for done := false; !done; {
			o := s.lookup(name, nil)
			if o == nil || o.kind != kind {
				panic(leveled(11, 3701, "Cannot drop the %s '%s', because it doesn't exist in the system catalogs.", stmt.Kind, name))
			}
			s.mustOwn(o, command)
			if t := cmp.Or(o.parent, o).table; t != nil {
				s.lock(t, sched.Exclusive)
			}
			if o.table != nil && slices.ContainsFunc(o.referencedBy, func(ref *object) bool { return ref.parent != o }) {
				panic(errorf(3712, "Cannot drop table '%s' because it still has referential integrity constraints.", name))
			}
			if done = s.lookup(name, nil) == o; done && (kind != kindTrigger || !s.srv.deviates(DropTriggerIgnored)) {
				s.storeDropped(o, command)
				s.unregister(o)
				s.logDefinition(o.db, command)
			}
		}
	}
}

func (s *session) dropIndex(o *object, name string, constraint bool) {
	ix := find(o.indexes, func(ix *index) bool { return s.srv.sameName(ix.name, name) })
	if ix == nil {
		panic(leveled(11, 3703, "Cannot drop the index or constraint '%s.%s', because it doesn't exist in the system catalogs.", o.name, name))
	}
	if ix.constraint != constraint {
		panic(errorf(3716, "Cannot drop '%s' this way: use ALTER TABLE for a constraint, and DROP INDEX for an index.", name))
	}
	for _, key := range ix.keys {
		if key.formula != nil {
			s.unregister(key.column.computed)
		}
	}
	o.indexes = remove(o.indexes, ix)
}
