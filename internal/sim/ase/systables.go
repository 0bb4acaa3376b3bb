package ase

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/disk"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// put adds a row to a system table. Columns at the end may be left out: they are then NULL, or else zero.
type put func(values ...datum.Value)

// systemTable defines a system table by one of three ways to list its rows.
type systemTable struct {
	id            int
	name, columns string
	key           string                      // the column that has the id of the object given to ofObject, if rows can be found by it
	master        bool                        // only the master database has it
	physical      bool                        // only a server with devices has it, and its rows are never kept
	ofObject      func(o *object, add put)    // for each object; kept until that object changes
	ofDatabase    func(db *database, add put) // kept until any definition changes
	ofServer      func(s *session, add put)   // never kept
}

// systemRows holds the rows of a system table for one schema version.
type systemRows struct {
	*systemTable
	set     *rowset
	version uint64
}

var systemTables = []*systemTable{
	{id: 1, name: "sysobjects", key: "id", ofObject: describeObject, columns: `name longsysname not null, id int, uid int, type char(2),
		userstat smallint, sysstat smallint, indexdel smallint, schemacnt smallint, sysstat2 int, crdate datetime,
		expdate datetime, deltrig int, instrig int, updtrig int, seltrig int, ckfirst int, cache smallint, audflags int null,
		objspare smallint, versionts binary(12) null, loginame varchar(30) null, sysstat3 unsigned int null`},
	{id: 2, name: "sysindexes", key: "id", ofObject: describeIndexes, columns: `name longsysname, id int, indid smallint, status2 smallint,
		status smallint, keycnt smallint, identitygap int null, status3 smallint null, segment smallint, crdate datetime null`},
	{id: 3, name: "syscolumns", key: "id", ofObject: describeColumns, columns: `id int, number smallint, colid smallint, status tinyint,
		type tinyint, length int, offset smallint, usertype smallint, cdefault int, domain int, name longsysname not null,
		printfmt varchar(255) null, prec tinyint null, scale tinyint null, status2 int null, status3 smallint null,
		computedcol int null, encrtype int null, encrlen int null, inrowlen smallint null, lobcomp_lvl tinyint null`},
	{id: 4, name: "systypes", ofDatabase: describeTypes, columns: `uid int, usertype smallint, variable bit, allownulls bit,
		type tinyint, length int, tdefault int, domain int, name longsysname not null, printfmt varchar(255) null,
		prec tinyint null, scale tinyint null, ident tinyint null`},
	{id: 6, name: "syscomments", key: "id", ofObject: describeText, columns: `id int, number smallint, colid smallint, texttype smallint,
		language smallint, text varchar(255) null, colid2 smallint null, status smallint null, partitionid int null,
		version smallint null`},
	{id: 9, name: "sysprotects", ofObject: func(o *object, add put) { describeGrants(o.id, o.owner, o.grants, add) },
		ofDatabase: func(db *database, add put) { describeGrants(0, db.dbo, db.grants, add) },
		columns:    `id int, uid int, action smallint, protecttype tinyint, columns varbinary(133) null, grantor int`},
	{id: 10, name: "sysusers", ofDatabase: describeUsers, columns: `suid int, uid int, gid int, name sysname not null, environ varchar(255) null`},
	{id: 11, name: "sysalternates", ofDatabase: describeAliases, columns: `suid int, altsuid int`},
	{id: 12, name: "sysdepends", key: "id", ofObject: describeDependencies, columns: `id int, number smallint, depid int, depnumber smallint, status smallint`},
	{id: 16, name: "sysreferences", key: "constrid", ofObject: describeReference, columns: `indexid smallint, constrid int, tableid int,
		reftabid int, keycnt smallint, status smallint, frgndbid smallint null, pmrydbid smallint null,
		frgndbname varchar(30) null, pmrydbname varchar(30) null` + referenceKeys()},
	{id: 17, name: "sysconstraints", key: "tableid", ofObject: describeConstraints, columns: `colid smallint, constrid int, tableid int, error int, status int, spare2 int`},
	{id: 30, name: "sysdatabases", master: true, ofServer: describeDatabases, columns: `name sysname not null, dbid smallint,
		suid int, status smallint, crdate datetime, status2 smallint null, status3 int null, status4 int null`},
	{id: syspartitionsID, name: "syspartitions", physical: true, ofDatabase: describePartitions, columns: `name longsysname not null,
		indid smallint, id int, partitionid int, firstpage int, rootpage int`},
	{id: 31, name: "sysusages", master: true, physical: true, ofServer: describeUsages, columns: `dbid smallint, segmap int,
		lstart unsigned int, size unsigned int, vstart int, vdevno int`},
	{id: 35, name: "sysdevices", master: true, physical: true, ofServer: describeDevices, columns: `low int, high int, status smallint,
		cntrltype smallint, name sysname not null, phyname varchar(127), vdevno int, status2 int null`},
	{id: 33, name: "syslogins", master: true, ofServer: describeLogins, columns: `suid int, status smallint, dbname sysname,
		name sysname not null, language varchar(30) null, fullname varchar(30) null`},
	{id: 34, name: "sysprocesses", master: true, ofServer: describeProcesses, columns: `spid smallint, status char(12), suid int,
		hostname varchar(30) null, program_name varchar(30) null, cmd varchar(30) null, blocked smallint, dbid smallint, uid int,
		tran_name varchar(64) null, kpid int, fid smallint null`},
	{id: 37, name: "sysconfigures", master: true, ofServer: describeConfig, columns: `config smallint, value int null,
		comment varchar(255), name varchar(255) null, status int null, value2 varchar(255) null`},
	{id: 38, name: "syscurconfigs", master: true, ofServer: describeConfig, columns: `config smallint, value int,
		comment varchar(255), name varchar(255) null, status int, value2 varchar(255) null`},
	{id: 53, name: "syslogshold", master: true, ofServer: describeOldest, columns: `dbid smallint, reserved int, spid smallint,
		page int, starttime datetime, name char(67), xloid int null`},
}

func (srv *Server) addSystemTables(db *database) {
	s := srv.newSession(nil, db)
	for _, def := range systemTables {
		if def.master && db.name != "master" || def.physical && srv.opts.Devices == "" {
			continue
		}
		columns := def.columns
		if def.name == "sysdatabases" && srv.is16() {
			columns += ", status5 int null"
		}
		stmts, err := tsql.Parse("create table t ("+columns+")", tsql.Options{})
		if err != nil {
			panic(err) // the definitions are constants
		}
		o := &object{id: def.id, name: def.name, kind: kindSystem, db: db, owner: db.dbo, created: db.created, system: &systemRows{systemTable: def}}
		s.addColumns(o, stmts[0].(*tsql.CreateTable).Columns)
		db.byName[srv.key(o.owner, o.name)], db.byID[o.id], db.objects = o, o, append(db.objects, o)
	}
}

// collector returns a put that appends to rows.
func (s *session) collector(t *object, rows *[]string) put {
	row := make([]datum.Value, len(t.columns))
	var enc encoder
	return func(values ...datum.Value) {
		for i, col := range t.columns {
			if row[i] = (datum.Value{Null: col.nullable}); i < len(values) {
				row[i] = values[i]
			}
			if col.typ.Kind == datum.Char {
				row[i] = s.env.Converter(varchar(255), col.typ, datum.Explicit)(row[i])
			}
		}
		*rows = append(*rows, enc.row(t.layout, row))
	}
}

// describer returns a function that gives the rows which the system table t has for one object.
func (s *session) describer(t *object) func(o *object) []string {
	var rows []string
	add := s.collector(t, &rows)
	return func(o *object) []string {
		if kept, ok := o.described[t.name]; ok {
			return kept
		}
		rows = nil
		if t.system.ofObject(o, add); o.described == nil {
			o.described = map[string][]string{}
		}
		o.described[t.name] = rows
		return rows
	}
}

func (s *session) systemRows(t *object) *rowset {
	sys := t.system
	if sys.version == s.srv.version && !sys.physical {
		return sys.set
	}
	set := &rowset{}
	if sys.ofServer != nil {
		sys.ofServer(s, s.collector(t, &set.rows))
		return set
	}
	if sys.ofDatabase != nil {
		sys.ofDatabase(t.db, s.collector(t, &set.rows))
	}
	if sys.ofObject != nil {
		describe := s.describer(t)
		for _, o := range t.db.objects {
			set.rows = append(set.rows, describe(o)...)
		}
	}
	sys.set, sys.version = set, s.srv.version
	return set
}

var zero = num(0)

func bit(set bool, value int) int { return btoi(set) * value }

func idOrZero(o *object) datum.Value {
	if o == nil {
		return zero
	}
	return num(o.id)
}

var events = []tsql.Events{tsql.OnDelete, tsql.OnInsert, tsql.OnUpdate}

// firstTrigger is the one that the table's row of sysobjects names: the oldest without an order.
func (t *table) firstTrigger(event tsql.Events) *object {
	return find(t.triggersFor(event), func(o *object) bool { return o.module.Order == 0 })
}

func describeObject(o *object, add put) {
	var triggers [3]*object // delete, insert, update
	status := 0
	if o.kind == kindTrigger {
		triggers[0] = o.parent
	} else if o.table != nil {
		status = map[string]int{"allpages": 8192, "datapages": 16384, "datarows": 32768}[o.scheme] |
			bit(o.childrenOf(kindCheck) != nil, 1) | bit(o.childrenOf(kindReference) != nil, 2) | bit(len(o.referencedBy) > 0, 4) |
			bit(slices.ContainsFunc(o.indexes, func(ix *index) bool { return ix.primary }), 8) |
			bit(slices.ContainsFunc(o.columns, func(col *column) bool { return col.identity }), 64) |
			bit(o.marking != nil && o.marking.ownerOn, 4096)
		for i, event := range events {
			triggers[i] = o.firstTrigger(event)
			status |= bit(triggers[i] != nil && triggers[i].disabled && !o.db.srv.deviates(FirstDisabledUnmarked), []int{2097152, 1048576, 4194304}[i])
		}
	}
	kinds := map[string]int{kindSystem: 1, kindView: 2, kindTable: 3, kindProcedure: 4, kindDefault: 6, kindCheck: 7, kindTrigger: 8, kindReference: 9}
	sysstat := kinds[o.kind] | bit(o.marking != nil && !o.db.srv.deviates(MarkUnlisted), math.MinInt16)
	add(str(o.name), num(o.id), num(o.owner.id), str(o.kind), zero, num(sysstat), zero, num(int16(o.schemaCount)), num(status),
		o.created, o.created, idOrZero(triggers[0]), idOrZero(triggers[1]), idOrZero(triggers[2]),
		zero, zero, zero, datum.Null, zero, datum.Null, datum.Null, o.status3())
}

// status3 is sysobjects.sysstat3. A table that compresses its rows is taken to hold some that are compressed.
func (o *object) status3() datum.Value {
	if o.table == nil {
		return zero
	}
	return num(o.compression | bit(o.compression&(rowCompressed|pageCompressed) != 0, holdsCompressed))
}

func describeIndexes(o *object, add put) {
	if o.table == nil {
		return
	}
	gap := datum.Value{N: int64(o.identityGap), Null: o.identityGap == 0}
	if !slices.ContainsFunc(o.indexes, func(ix *index) bool { return ix.id == 1 }) {
		add(str(o.name), num(o.id), zero, zero, zero, zero, gap, zero)
	}
	for _, ix := range slices.SortedFunc(slices.Values(o.indexes), func(a, b *index) int { return a.id - b.id }) {
		status := bit(ix.unique, 2) | bit(ix.id == 1, 16) | bit(ix.primary, 2048) | bit(ix.constraint && !ix.primary, 4096)
		status2 := bit(ix.constraint, 2) | bit(ix.clustered && ix.id != 1, 512)
		// keycnt also counts the row id that every index but an allpages clustered one has.
		add(str(ix.name), num(o.id), num(ix.id), num(status2), num(status), num(len(ix.keys)+btoi(ix.id != 1)),
			datum.Value{N: gap.N, Null: gap.Null || ix.id != 1}, zero, zero, ix.created)
	}
	if slices.ContainsFunc(o.columns, func(col *column) bool { return col.typ.Kind.IsLong() }) {
		add(str("t"+o.name), num(o.id), num(255), zero, zero, zero, datum.Null, zero)
	}
}

// storageTypes gives syscolumns.type for a column that is not null, and for one that is.
var storageTypes = map[datum.Kind][2]int{
	datum.Untyped: {56, 38}, datum.Bit: {50, 50}, datum.TinyInt: {48, 38}, datum.SmallInt: {52, 38}, datum.Int: {56, 38},
	datum.BigInt: {191, 38}, datum.USmallInt: {65, 68}, datum.UInt: {66, 68}, datum.UBigInt: {67, 68},
	datum.SmallMoney: {122, 110}, datum.Money: {60, 110}, datum.Numeric: {63, 108}, datum.Real: {59, 109}, datum.Float: {62, 109},
	datum.Binary: {45, 37}, datum.VarBinary: {37, 37}, datum.Char: {47, 39}, datum.VarChar: {39, 39}, datum.UniChar: {135, 155},
	datum.UniVarChar: {155, 155}, datum.Time: {51, 147}, datum.BigTime: {190, 188}, datum.Date: {49, 123},
	datum.SmallDateTime: {58, 111}, datum.DateTime: {61, 111}, datum.BigDateTime: {189, 187}, datum.Image: {34, 34},
	datum.Text: {35, 35}, datum.UniText: {174, 174},
}

func storageType(t datum.Type, nullable bool) datum.Value {
	if t.User == userDecimal {
		return num([2]int{55, 106}[btoi(nullable)])
	}
	return num(storageTypes[t.Kind][btoi(nullable)])
}

func digits(t datum.Type) (prec, scale datum.Value) {
	if t.Kind != datum.Numeric {
		return datum.Null, datum.Null
	}
	return num(t.Prec), num(t.Scale)
}

// allColumns includes the hidden columns of function-based indexes.
func (o *object) allColumns() []*column {
	columns := slices.Clip(o.columns)
	for i := 0; o.table != nil && i < len(o.indexes); i++ {
		for _, key := range o.indexes[i].keys {
			if key.formula != nil {
				columns = append(columns, key.column)
			}
		}
	}
	return columns
}

func describeColumns(o *object, add put) {
	bits := 0
	offsets, _ := disk.Offsets(storedColumns(o.allColumns()))
	for i, col := range o.allColumns() {
		status := bit(col.nullable, 8) | bit(col.identity, 128) | bit(!o.db.srv.deviates(LongMarkUnlisted), int(o.replicationOf(col)))
		if col.typ.Kind == datum.Bit {
			status, bits = status|bits%8, bits+1
		}
		computed, encrypted := idOrZero(col.computed), storageType(col.typ, col.nullable)
		computed.Null, encrypted.Null = col.computed == nil, !col.encrypted
		status2 := bit(col.computed != nil, 16) | bit(col.materialized, 32) | bit(col.encrypted, 128)
		prec, scale := digits(col.typ)
		add(num(o.id), zero, num(i+1), num(status), storageType(col.typ, col.nullable), num(col.typ.Size()), num(offsets[i]), num(col.typ.User),
			idOrZero(col.fallback), zero, str(col.name), datum.Null, prec, scale, datum.Value{N: int64(status2), Null: status2 == 0},
			datum.Bool(i >= len(o.columns) && !o.db.srv.deviates(HiddenColumnUnmarked)), computed, encrypted, datum.Null,
			datum.Value{N: int64(col.inRowLength), Null: col.inRowLength == 0}, datum.Value{N: int64(col.compression), Null: col.compression == 0})
	}
}

func describeTypes(db *database, add put) {
	types := slices.Concat(namedTypes, db.types, []*userType{
		{name: "nchar", nullable: true, typ: datum.Type{Kind: datum.Char, Len: 255, User: userNChar}},
		{name: "nvarchar", nullable: true, typ: datum.Type{Kind: datum.VarChar, Len: 255, User: userNVarChar}},
		{name: "decimal", nullable: true, typ: datum.Type{Kind: datum.Numeric, Prec: 38, User: userDecimal}},
	})
	for k := datum.Bit; k <= datum.UniText; k++ {
		t := datum.Sized(k, 255)
		if k == datum.Numeric {
			t.Prec = 38
		}
		types = append(types, &userType{name: k.String(), typ: t, nullable: k != datum.Bit})
	}
	for _, t := range types {
		prec, scale := digits(t.typ)
		storage := storageType(t.typ, false)
		if t.typ.User >= firstUserType && db.srv.deviates(UserTypesUnresolved) {
			storage = zero
		}
		add(num(t.uid), num(t.typ.User), datum.Bool(t.typ.Kind.IsString() && !t.typ.Kind.IsPadded()), datum.Bool(t.nullable),
			storage, num(t.typ.Size()), zero, zero, str(t.name), datum.Null, prec, scale, datum.Bool(t.identity))
	}
	// The nullable forms of the fixed types have rows too: usertype, type, length.
	for _, t := range []struct {
		name string
		n    [3]int
	}{
		{"intn", [3]int{13, 38, 4}}, {"floatn", [3]int{14, 109, 8}}, {"datetimn", [3]int{15, 111, 8}}, {"moneyn", [3]int{17, 110, 8}},
		{"decimaln", [3]int{27, 106, 17}}, {"numericn", [3]int{28, 108, 17}}, {"daten", [3]int{39, 123, 4}}, {"timen", [3]int{40, 147, 4}},
		{"uintn", [3]int{47, 68, 4}}, {"bigdatetimen", [3]int{50, 187, 8}}, {"bigtimen", [3]int{51, 188, 8}},
	} {
		add(zero, num(t.n[0]), zero, num(1), num(t.n[1]), num(t.n[2]), zero, zero, str(t.name))
	}
}

func describeText(o *object, add put) {
	for i := 0; i*255 < len(o.text); i++ {
		piece := str(o.text[i*255 : min(len(o.text), (i+1)*255)])
		if o.hidden {
			piece = datum.Null
		}
		colid := i + 1
		if o.db.srv.deviates(TextReversed) {
			colid = (len(o.text)+254)/255 - i
		}
		add(num(o.id), num(btoi(o.kind == kindProcedure)), num(colid), zero, zero, piece, zero, datum.Bool(o.hidden))
	}
}

func describeDependencies(o *object, add put) {
	if o.hidden && o.db.srv.deviates(HiddenTextNoDepends) {
		return
	}
	for _, used := range o.uses {
		add(num(o.id), num(btoi(o.kind == kindProcedure)), num(used.id), num(btoi(used.kind == kindProcedure)))
	}
}

func describeGrants(id int, grantor *user, list grants, add put) {
	for _, g := range list {
		columns := datum.Value{S: "\x01", Null: g.action != actions["select"] && g.action != actions["update"]}
		add(num(id), num(g.uid), num(g.action), num(1), columns, num(grantor.id))
	}
}

func describeUsers(db *database, add put) {
	for _, u := range db.users {
		add(num(u.suid), num(u.id), zero, str(u.name))
	}
	for i, role := range roles {
		add(num(-2), num(firstRoleUID+i), num(firstRoleUID+i), str(role))
	}
}

func describeAliases(db *database, add put) {
	for _, suid := range slices.Sorted(maps.Keys(db.aliases)) {
		add(num(suid), num(db.aliases[suid].suid))
	}
}

const maxReferenceKeys = 16

func referenceKeys() (columns string) {
	for _, side := range []string{"fokey", "refkey"} {
		for i := range maxReferenceKeys {
			columns += ", " + side + datum.FormatExact(num(i+1), 0) + " smallint"
		}
	}
	return columns
}

func describeReference(o *object, add put) {
	if o.kind != kindReference {
		return
	}
	keys := make([]datum.Value, 2*maxReferenceKeys)
	for i := range min(len(o.from), maxReferenceKeys) {
		keys[i], keys[maxReferenceKeys+i] = num(slices.Index(o.parent.columns, o.from[i])+1), num(slices.Index(o.target.columns, o.to[i])+1)
	}
	ix := cmp.Or(find(o.target.indexes, func(ix *index) bool { return slices.Equal(ix.columns(), o.to) }), &index{})
	add(append([]datum.Value{num(ix.id), num(o.id), num(o.parent.id), num(o.target.id), num(len(o.from)), zero, num(o.db.id),
		num(o.target.db.id), datum.Null, datum.Null}, keys...)...)
}

// describeConstraints also lists the triggers for which the table's row of sysobjects has no room.
func describeConstraints(o *object, add put) {
	if o.table == nil {
		return
	}
	for _, child := range o.children {
		status := map[string]int{kindReference: 64, kindCheck: 128, kindComputed: 256}[child.kind]
		colid := 1 + slices.IndexFunc(o.allColumns(), func(col *column) bool { return col == child.declaredOn || col.computed == child })
		if child.kind == kindTrigger {
			for i, event := range events {
				status |= bit(child.module.Events&event != 0 && o.firstTrigger(event) != child, 128<<i)
			}
			colid = child.module.Order
		}
		if status != 0 {
			add(num(colid), num(child.id), num(o.id), zero, num(status|bit(child.disabled && !o.db.srv.deviates(LaterDisabledUnmarked), 1024)))
		}
	}
}

func describeDatabases(s *session, add put) {
	for _, db := range s.srv.databases {
		status := 0
		for name, on := range db.options {
			status |= bit(on, databaseOptions[name])
		}
		mixed, encrypted := db.disk != nil && s.srv.opts.MixedLog, db.disk != nil && s.srv.opts.EncryptedDatabase
		add(str(db.name), num(db.id), num(db.dbo.suid), num(status), db.created, num(bit(mixed, math.MinInt16)), zero, zero, datum.Bool(encrypted))
	}
}

func describeLogins(s *session, add put) {
	for _, l := range s.srv.logins {
		add(num(l.id), num(bit(l.locked, 2)), str(l.database), str(l.name))
	}
}

func (srv *Server) sortedSessions() []*session {
	return slices.SortedFunc(maps.Values(srv.sessions), func(a, b *session) int { return cmp.Compare(a.spid, b.spid) })
}

// activity is what sysprocesses and sp_who say of a session. blocker is a process id, or 0.
func (s *session) activity() (status, command string, blocker int) {
	switch {
	case s.Blocker() != 0:
		return "lock sleep", "EXECUTE", s.Blocker()
	case s.suspended:
		return "sleeping", "LOG SUSPEND", 0
	case s.running:
		return "running", "EXECUTE", 0
	}
	return "recv sleep", "AWAITING COMMAND", 0
}

func describeProcesses(asker *session, add put) {
	for _, s := range asker.srv.sortedSessions() {
		status, command, blocker := s.activity()
		name := str(cmp.Or(s.tranName, "$user_transaction"))
		name.Null = s.tranCount == 0
		add(num(s.spid), str(status), num(s.login.id), str(s.host), str(s.program), str(command), num(blocker), num(s.db.id),
			num(cmp.Or(s.userIn(s.db), &user{}).id), name)
	}
	for _, db := range asker.srv.databases {
		if db.agent.isRunning() && !asker.srv.deviates(AgentUnlisted) {
			add(num(db.agent.spid), str("background"), zero, str(""), str(""), str("REP AGENT"), zero, num(db.id), zero, datum.Null)
		}
	}
}

func describeConfig(s *session, add put) {
	for _, c := range s.srv.config {
		add(num(c.id), num(c.value), str(c.name), str(c.name))
	}
}

// describeOldest lists the oldest transaction that has written in each database, and its secondary truncation point.
func describeOldest(asker *session, add put) {
	for _, db := range asker.srv.databases {
		var oldest *session
		for _, s := range asker.srv.sortedSessions() {
			if len(s.undo) > 0 && s.undo[0].table.home == db && (oldest == nil || s.began.N < oldest.began.N) {
				oldest = s
			}
		}
		if oldest != nil {
			add(num(db.id), zero, num(oldest.spid), num(int(oldest.logPage(db))), oldest.began, str(cmp.Or(oldest.tranName, "$user_transaction")))
		}
		describeTruncationPoint(db, add)
	}
}
