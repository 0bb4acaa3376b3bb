package ase

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/disk"
	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
	"github.com/syphon-cdc/syphon/internal/sim/sched"
	"github.com/syphon-cdc/syphon/internal/sim/store"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// The types of object, as sysobjects spells them.
const (
	kindTable     = "U"
	kindSystem    = "S"
	kindView      = "V"
	kindTrigger   = "TR"
	kindProcedure = "P"
	kindDefault   = "D"
	kindCheck     = "R"
	kindReference = "RI"
	kindComputed  = "C"
)

type login struct {
	id             int
	name, password string
	database       string
	roles          []string
	locked         bool
}

func (l *login) has(role string) bool { return slices.Contains(l.roles, role) }

type user struct {
	id   int
	name string
	suid int
}

type userType struct {
	name     string
	uid      int // of its owner; 0 for ASE's own
	typ      datum.Type
	nullable bool
	identity bool
}

type objectKey struct {
	owner *user
	name  string // folded
}

type database struct {
	srv     *Server
	id      int
	name    string
	created datum.Value
	// indexesMade numbers the partitions of indexes.
	indexesMade int
	dbo         *user
	users       []*user
	aliases     map[int]*user // by login id
	types       []*userType
	grants      grants
	options     map[string]bool
	byName      map[objectKey]*object
	byID        map[int]*object
	objects     []*object // by rising id
	log         *translog.Log
	agent       agentThread
	disk        *disk.Database // nil without devices
}

type column struct {
	name        string
	typ         datum.Type
	nullable    bool
	identity    bool
	encrypted   bool
	inRowLength int // only recorded
	compression int // of a long value; only recorded
	// fallback is the default, and computed the expression of a computed column.
	fallback, computed *object
	materialized       bool
}

func layoutOf(columns []*column) *datum.Layout {
	types := make([]datum.Type, len(columns))
	for i, c := range columns {
		types[i] = c.typ
	}
	return datum.NewLayout(types)
}

// object is a row of sysobjects.
type object struct {
	id           int
	name, kind   string
	db           *database
	owner        *user
	created      datum.Value
	schemaCount  int
	grants       grants
	text         string
	hidden       bool                // its text
	uses, usedBy []*object           // as sysdepends lists them
	parent       *object             // the table of a trigger, constraint, default or computed column
	described    map[string][]string // its rows in the system tables

	module     *tsql.CreateModule // of a view, trigger or procedure
	disabled   bool
	formula    tsql.Expr // of a check, default or computed column
	declaredOn *column   // of a check or reference that is part of a column's definition
	// A reference from the parent's columns to the target's.
	target   *object
	from, to []*column

	columns []*column
	layout  *datum.Layout
	system  *systemRows
	marking *marking // of a table that is replicated
	*table
}

// table is the part of an object that only a user table has.
type table struct {
	home         *database
	heap         *store.Heap
	pages        *disk.Table // nil without devices
	scheme       string
	compression  int // the bits of sysstat3; only recorded
	indexes      []*index
	children     []*object // in the order of creation
	referencedBy []*object
	lastIdentity int64
	identityGap  int
	phantomRows  int // that row_count adds, under a deviation
	locks        sched.Table
}

func (t *table) childrenOf(kind string) []*object {
	var found []*object
	for _, o := range t.children {
		if o.kind == kind {
			found = append(found, o)
		}
	}
	return found
}

func (o *object) fullName() tsql.Name {
	return tsql.Name{DB: o.db.name, Owner: o.owner.name, Object: o.name}
}

func (o *object) isTemporary() bool { return strings.HasPrefix(o.name, "#") }

func remove[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(x T) bool { return x == item })
}

func now() datum.Value {
	v, _ := datum.FitTime(datum.FromTime(time.Now()), datum.DateTime)
	return v
}

// sameName compares identifiers, which follow the sort order.
func (srv *Server) sameName(a, b string) bool {
	return a == b || srv.env.NoCase && srv.env.Fold(a) == srv.env.Fold(b)
}

func (srv *Server) database(name string) *database {
	return find(srv.databases, func(db *database) bool { return srv.sameName(db.name, name) })
}

func (srv *Server) login(name string) *login {
	return find(srv.logins, func(l *login) bool { return srv.sameName(l.name, name) })
}

func (srv *Server) user(db *database, name string) *user {
	return find(db.users, func(u *user) bool { return srv.sameName(u.name, name) })
}

func (srv *Server) columnIndex(columns []*column, name string) int {
	return slices.IndexFunc(columns, func(c *column) bool { return srv.sameName(c.name, name) })
}

func (srv *Server) mustColumn(columns []*column, name string) int {
	i := srv.columnIndex(columns, name)
	if i < 0 {
		panic(invalidColumn(name))
	}
	return i
}

func find[T any](list []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return nil
}

func (srv *Server) addDatabase(id int, name string) *database {
	db := &database{
		srv: srv, id: id, name: name, created: now(), dbo: &user{id: 1, name: "dbo", suid: 1},
		aliases: map[int]*user{}, options: map[string]bool{}, byName: map[objectKey]*object{}, byID: map[int]*object{},
		log: translog.New(srv.opts.PageSize),
	}
	db.users = []*user{{id: 0, name: "public", suid: -2}, db.dbo}
	srv.databases = append(srv.databases, db)
	srv.addSystemTables(db)
	srv.version++
	return db
}

func (srv *Server) key(owner *user, name string) objectKey {
	return objectKey{owner, srv.env.Fold(name)}
}

// changed notes that an object's definition changed, which ends the life of all plans.
func (srv *Server) changed(o *object) {
	srv.version++
	for ; o != nil; o = o.parent {
		if o.described = nil; o.marking != nil {
			o.marking.replica = nil
		}
	}
}

// dependOn notes what the text of a view, trigger or procedure names, but only while that module is being created.
func (o *object) dependOn(used *object) {
	if o != nil && o.id == 0 && used != nil && used.db == o.db && !used.isTemporary() && !slices.Contains(o.uses, used) {
		o.uses = append(o.uses, used)
	}
}

func (s *session) register(o *object) {
	srv := s.srv
	srv.lastObjectID += 16
	o.id, o.created = srv.lastObjectID, now()
	if o.parent != nil {
		o.parent.children = append(o.parent.children, o)
		o.parent.schemaCount += btoi(o.kind == kindTrigger && !s.srv.deviates(SchemaCountNoTriggers))
	}
	for _, used := range o.uses {
		used.usedBy = append(used.usedBy, o)
	}
	if o.isTemporary() {
		s.temporary = append(s.temporary, o)
	} else {
		o.db.byName[srv.key(o.owner, o.name)] = o
	}
	o.db.byID[o.id] = o
	o.db.objects = append(o.db.objects, o)
	srv.changed(o)
}

func (s *session) unregister(o *object) {
	if o.table != nil {
		for _, child := range o.children {
			s.unregister(child)
		}
	}
	if o.parent != nil {
		o.parent.children = remove(o.parent.children, o)
		o.parent.schemaCount += btoi(o.kind == kindTrigger && !s.srv.deviates(SchemaCountNoTriggers))
	}
	for _, used := range o.uses {
		used.usedBy = remove(used.usedBy, o)
	}
	for _, module := range o.usedBy {
		module.uses = remove(module.uses, o)
		s.srv.changed(module)
	}
	if o.target != nil {
		o.target.referencedBy = remove(o.target.referencedBy, o)
	}
	s.temporary = remove(s.temporary, o)
	delete(o.db.byName, s.srv.key(o.owner, o.name))
	delete(o.db.byID, o.id)
	o.db.objects = remove(o.db.objects, o)
	s.srv.changed(o)
}

// userIn returns who the session is in a database, or nil. A system administrator is the owner of every database.
func (s *session) userIn(db *database) *user {
	if s.login.has("sa_role") {
		return db.dbo
	}
	if u := find(db.users, func(u *user) bool { return u.suid == s.login.id }); u != nil {
		return u
	}
	if u := db.aliases[s.login.id]; u != nil {
		return u
	}
	return s.srv.user(db, "guest")
}

func (s *session) enterable(name string) *database {
	db := s.srv.database(name)
	if db == nil {
		panic(leveled(11, 911, "Attempt to locate entry in sysdatabases for database '%s' by name failed - no entry found under that name. Make sure that name is entered properly.", name))
	}
	if s.userIn(db) == nil {
		panic(leveled(14, 10351, "Server user id %d is not a valid user in database '%s'", s.login.id, db.name))
	}
	return db
}

// lookup finds an object, or returns nil. A name without an owner is tried as the user's, then as dbo's. Inside a view,
// trigger or procedure, the user and the database are those of that module.
func (s *session) lookup(name tsql.Name, within *object) *object {
	if strings.HasPrefix(name.Object, "#") {
		return find(s.temporary, func(o *object) bool { return s.srv.sameName(o.name, name.Object) })
	}
	db := s.db
	if within != nil {
		db = within.db
	}
	if name.DB != "" {
		if db = s.srv.database(name.DB); db == nil {
			return nil
		}
	}
	var owner *user
	switch {
	case name.Owner != "":
		return db.byName[s.srv.key(s.srv.user(db, name.Owner), name.Object)]
	case within != nil && within.db == db:
		owner = within.owner
	default:
		owner = s.userIn(db)
	}
	if o := db.byName[s.srv.key(owner, name.Object)]; o != nil {
		return o
	}
	return db.byName[s.srv.key(db.dbo, name.Object)]
}

// lookupText finds an object whose name was given as a string.
func (s *session) lookupText(text string) *object {
	name, ok := tsql.ParseName(strings.TrimRight(text, " "))
	if !ok {
		return nil
	}
	return s.lookup(name, nil)
}

// relation finds a table or view.
func (s *session) relation(name tsql.Name, within *object) *object {
	if name.DB != "" && name.DB != s.db.name && s.srv.database(name.DB) != nil {
		s.enterable(name.DB)
	}
	o := s.lookup(name, within)
	if o == nil || o.columns == nil {
		refuseMissing(missingTables, name.Object)
		panic(errorf(208, "%s not found. Specify owner.objectname or use sp_help to check whether the object exists (sp_help may produce lots of output).", name))
	}
	within.dependOn(o)
	return o
}

func (s *session) userTable(name tsql.Name, within *object) *object {
	o := s.relation(name, within)
	switch o.kind {
	case kindSystem:
		panic(errorf(259, "Ad-hoc updates to system catalogs not enabled. A user with System Security Officer (SSO) role must reconfigure system to allow this."))
	case kindView:
		panic(unsupported("this statement on a view"))
	}
	return o
}

var typeKinds = map[string]datum.Kind{
	"bit": datum.Bit, "tinyint": datum.TinyInt, "smallint": datum.SmallInt, "int": datum.Int, "integer": datum.Int,
	"bigint": datum.BigInt, "unsigned smallint": datum.USmallInt, "unsigned int": datum.UInt, "unsigned integer": datum.UInt,
	"unsigned bigint": datum.UBigInt, "smallmoney": datum.SmallMoney, "money": datum.Money, "numeric": datum.Numeric,
	"decimal": datum.Numeric, "dec": datum.Numeric, "real": datum.Real, "float": datum.Float, "double precision": datum.Float,
	"binary": datum.Binary, "varbinary": datum.VarBinary, "char": datum.Char, "character": datum.Char, "nchar": datum.Char,
	"varchar": datum.VarChar, "char varying": datum.VarChar, "character varying": datum.VarChar, "nvarchar": datum.VarChar,
	"nchar varying": datum.VarChar, "unichar": datum.UniChar, "univarchar": datum.UniVarChar, "time": datum.Time,
	"bigtime": datum.BigTime, "date": datum.Date, "smalldatetime": datum.SmallDateTime, "datetime": datum.DateTime,
	"bigdatetime": datum.BigDateTime, "image": datum.Image, "text": datum.Text, "unitext": datum.UniText,
}

// Usertypes that are not a kind of their own.
const (
	userSysname     = 18
	userNChar       = 24
	userNVarChar    = 25
	userDecimal     = 26
	userLongSysname = 42
	userTimestamp   = 80
	firstUserType   = 100
)

var namedTypes = []*userType{
	{name: "sysname", nullable: true, typ: datum.Type{Kind: datum.VarChar, Len: 30, User: userSysname}},
	{name: "longsysname", nullable: true, typ: datum.Type{Kind: datum.VarChar, Len: 255, User: userLongSysname}},
	{name: "timestamp", nullable: true, typ: datum.Type{Kind: datum.VarBinary, Len: 8, User: userTimestamp}},
}

// resolveType reads a type's name. length is that of a string type declared without one.
func (srv *Server) resolveType(db *database, name tsql.TypeName, length int) userType {
	lower, args := strings.ToLower(name.Name), name.Args
	kind, ok := typeKinds[lower]
	if !ok {
		named := find(namedTypes, func(t *userType) bool { return t.name == lower })
		if named == nil {
			named = find(db.types, func(t *userType) bool { return srv.sameName(t.name, name.Name) })
		}
		if named == nil {
			panic(errorf(2715, "Can't find type '%s'.", name.Name))
		}
		if args == nil {
			return *named
		}
	}
	t := datum.Of(kind)
	switch {
	case kind == datum.Numeric && len(args) <= 2:
		spec := [2]int{18, 0}
		if copy(spec[:], args); spec[0] < 1 || spec[0] > 38 || spec[1] > spec[0] {
			panic(errorf(2756, "Illegal precision or scale specified for type '%s': the precision is 1 to 38, and no less than the scale.", name.Name))
		}
		if t = datum.Decimal(spec[0], spec[1]); lower != "numeric" {
			t.User = userDecimal
		}
	case kind.IsString() && len(args) <= 1:
		if args != nil {
			length = args[0]
		}
		if t.Len = int32(min(length, datum.MaxLength+1)); lower[0] == 'n' {
			t.Len, t.User = t.Len*int32(srv.charset.MaxWidth()), userNChar+int16(kind-datum.Char)
		}
		if length < 1 || t.Size() > datum.MaxLength {
			panic(leveled(15, 131, "The size (%d) given to the type '%s' exceeds the maximum. The largest size allowed is %d.", length, name.Name, datum.MaxLength))
		}
	case lower == "float" && len(args) == 1 && args[0] >= 1 && args[0] <= 48:
		if args[0] < 16 {
			t = datum.Of(datum.Real)
		}
	case args != nil:
		panic(errorf(2716, "Can't specify a length, scale or storage property on type '%s'.", name.Name))
	}
	return userType{typ: t}
}

func generatedName(table, part string, id int) string {
	return fmt.Sprintf("%.10s_%.6s_%d", strings.TrimPrefix(table, "#"), part, id)
}
