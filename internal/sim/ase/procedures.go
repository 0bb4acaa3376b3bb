package ase

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// systemProcedure takes its arguments as strings, with "" for NULL or none.
type systemProcedure struct {
	parameters string
	required   int
	run        func(s *session, args []string)
}

var systemProcedures = map[string]systemProcedure{
	"sp_addlogin":     {"@loginame @passwd @defdb", 2, (*session).addLogin},
	"sp_droplogin":    {"@loginame", 1, (*session).dropLogin},
	"sp_locklogin":    {"@loginame @locktype", 2, (*session).lockLogin},
	"sp_password":     {"@caller_password @new_password @loginame", 2, (*session).setPassword},
	"sp_displaylogin": {"@loginame", 0, (*session).displayLogin},
	"sp_role":         {"@action @rolename @grantee", 3, func(s *session, a []string) { s.grantRoles(a[1:2], a[2:], a[0] == "revoke") }},
	"sp_adduser":      {"@loginame @name_in_db", 1, (*session).addUser},
	"sp_dropuser":     {"@name_in_db", 1, (*session).dropUser},
	"sp_addalias":     {"@loginame @name_in_db", 2, (*session).addAlias},
	"sp_dropalias":    {"@loginame", 1, (*session).dropAlias},
	"sp_addtype":      {"@typename @phystype @nulltype", 2, (*session).addType},
	"sp_droptype":     {"@typename", 1, (*session).dropType},
	"sp_rename":       {"@objname @newname @objtype", 2, (*session).rename},
	"sp_help":         {"@objname", 0, (*session).help},
	"sp_helpindex":    {"@objname", 1, (*session).helpIndex},
	"sp_who":          {"@loginame", 0, (*session).who},
	"sp_spaceused":    {"@objname", 0, (*session).spaceUsed},
	"sp_helptext":     {"@objname", 1, (*session).helpText},
	"sp_hidetext":     {"@objname", 1, (*session).hideText},
	"sp_helptrigger":  {"@tablename", 1, (*session).helpTrigger},
	"sp_configure":    {"@configname @configvalue", 1, (*session).configure},
	"sp_dboption":     {"@dbname @optname @optvalue", 3, (*session).setDatabaseOption},
	"sp_chgattribute": {"@objname @optname @optvalue @optvalue2", 3, (*session).changeAttribute},

	"sp_setreptable":      {"@replicate_name @setflag @repdefmode", 0, (*session).setReplicatedTable},
	"sp_setrepcol":        {"@table_name @column_name @setflag", 1, (*session).setReplicatedColumn},
	"sp_config_rep_agent": {"@dbname @configname @configvalue @rs_username @rs_password", 0, (*session).configureAgent},
	"sp_start_rep_agent":  {"@dbname @recovery", 1, (*session).startAgent},
	"sp_stop_rep_agent":   {"@dbname @stop_option", 1, (*session).stopAgent},
	"sp_help_rep_agent":   {"@dbname @type", 0, (*session).helpAgent},
}

// callSystem runs a system procedure, and returns its status. Its errors end nothing but itself.
func (c *compiler) callSystem(call *tsql.Exec, args []expr) int {
	proc, ok := systemProcedures[c.s.env.Fold(call.Proc.Object)]
	if !ok {
		refuseMissing(missingProcedures, call.Proc.Object)
		panic(errorf(2812, "Stored procedure '%s' not found. Specify owner.objectname or use sp_help to check whether the object exists (sp_help may produce lots of output).", call.Proc))
	}
	names := strings.Fields(proc.parameters)
	values := make([]string, len(names))
	for i, at := range bind(call, names) {
		if at >= 0 {
			values[i] = strings.TrimRight(c.convert(args[at], varchar(1024), datum.Explicit).eval().S, " ")
		} else if i < proc.required {
			panic(missingArgument(call, names[i]))
		}
	}
	s, db := c.s, c.s.db
	if call.Proc.DB != "" {
		s.db = s.enterable(call.Proc.DB)
		defer func() { s.db = db }()
	}
	if err := try(func() { proc.run(s, values) }); err == errAborted || err != nil && reachOf(err) == endsTransaction {
		panic(err)
	} else if err != nil {
		err.Procedure, err.Line = call.Proc.Object, 1
		s.report(err)
		return 1
	}
	if !strings.HasPrefix(call.Proc.Object, "sp_help") {
		s.srv.changed(nil)
	}
	s.succeeded()
	return 0
}

// result sends a result set of strings.
func (s *session) result(headings []string, rows ...[]string) {
	columns, values := make([]*column, len(headings)), make([]datum.Value, len(headings))
	for i, name := range headings {
		columns[i] = &column{name: name, typ: varchar(255), nullable: true}
	}
	s.out.columns(columns)
	for _, row := range rows {
		for i, text := range row {
			values[i] = str(text)
		}
		s.out.row(values)
	}
	s.out.done(outcome{count: len(rows), nested: true})
}

const maxLoginName = 30

func (s *session) addLogin(args []string) {
	s.createLogin(args[0], args[1], cmp.Or(args[2], "master"))
	s.print("New login created.")
}

func (s *session) createLogin(name, password, database string) {
	s.needRole("sso_role")
	switch {
	case s.srv.login(name) != nil:
		panic(errorf(17262, "A user with the specified login name already exists."))
	case name == "" || len(name) > maxLoginName:
		panic(errorf(17240, "'%s' is not a valid name.", name))
	case len(password) < 6 || len(password) > maxLoginName:
		panic(errorf(10317, "The specified password is too short or too long. Passwords must be 6 to %d characters long.", maxLoginName))
	}
	db := s.enterable(database)
	s.srv.lastLoginID++
	s.srv.logins = append(s.srv.logins, &login{id: s.srv.lastLoginID, name: name, password: password, database: db.name})
}

func (s *session) dropLogin(args []string) {
	s.removeLogin(args[0])
	s.print("Login dropped.")
}

func (s *session) removeLogin(name string) {
	s.needRole("sso_role")
	l := s.mustLogin(name)
	for _, db := range s.srv.databases {
		if db.aliases[l.id] != nil || slices.ContainsFunc(db.users, func(u *user) bool { return u.suid == l.id }) {
			panic(errorf(17509, "User exists or is an alias or is a database owner in at least one database."))
		}
	}
	s.srv.logins = remove(s.srv.logins, l)
}

func (s *session) lockLogin(args []string) {
	s.needRole("sso_role")
	s.mustLogin(args[0]).locked = args[1] == "lock"
}

func (s *session) setPassword(args []string) {
	l := s.mustLogin(cmp.Or(args[2], s.login.name))
	if l != s.login {
		s.needRole("sso_role")
	}
	if args[0] != s.login.password {
		panic(errorf(10315, "Invalid caller's password specified, password left unchanged."))
	}
	l.password = args[1]
	s.print("Password correctly set.")
}

func (s *session) displayLogin(args []string) {
	l := s.mustLogin(cmp.Or(args[0], s.login.name))
	s.print("Suid: %d", l.id)
	s.print("Loginame: %s", l.name)
	s.print("Default Database: %s", l.database)
	s.print("Configured Authorization:")
	for _, role := range l.roles {
		s.print("\t%s (default ON)", role)
	}
	s.print("Locked: %s", []string{"NO", "YES"}[btoi(l.locked)])
}

// stranger returns a login that is not yet known in the current database.
func (s *session) stranger(name string) *login {
	s.needDBO()
	l := s.mustLogin(name)
	if s.db.aliases[l.id] != nil || slices.ContainsFunc(s.db.users, func(u *user) bool { return u.suid == l.id }) {
		panic(errorf(17331, "User already has a login under a different name, or alias access to the database."))
	}
	return l
}

func (s *session) addUser(args []string) {
	u := &user{id: 2, name: "guest", suid: -1}
	if s.needDBO(); args[0] != "guest" {
		u = &user{id: max(2, s.db.users[len(s.db.users)-1].id) + 1, name: cmp.Or(args[1], args[0]), suid: s.stranger(args[0]).id}
	}
	if s.srv.user(s.db, u.name) != nil {
		panic(errorf(17330, "A user with the same name already exists in the database."))
	}
	s.db.users = append(s.db.users, u)
	slices.SortFunc(s.db.users, func(a, b *user) int { return a.id - b.id })
	s.print("New user added.")
}

func (s *session) mustUser(name string) *user {
	u := s.srv.user(s.db, name)
	if u == nil || u.id == 0 {
		panic(errorf(17232, "No user with the specified name exists in the current database."))
	}
	return u
}

func (s *session) dropUser(args []string) {
	s.needDBO()
	u := s.mustUser(args[0])
	if slices.ContainsFunc(s.db.objects, func(o *object) bool { return o.owner == u }) {
		panic(errorf(17545, "You cannot drop user because he or she owns objects in database."))
	}
	s.db.users = remove(s.db.users, u)
	theirs := func(g grant) bool { return g.uid == u.id }
	s.db.grants = slices.DeleteFunc(s.db.grants, theirs)
	for _, o := range s.db.objects {
		o.grants = slices.DeleteFunc(o.grants, theirs)
		s.srv.changed(o)
	}
	s.print("User has been dropped from current database.")
}

func (s *session) addAlias(args []string) {
	s.db.aliases[s.stranger(args[0]).id] = s.mustUser(args[1])
	s.print("Alias user added.")
}

func (s *session) dropAlias(args []string) {
	s.needDBO()
	l := s.mustLogin(args[0])
	if s.db.aliases[l.id] == nil {
		panic(errorf(17481, "No alias for specified user exists."))
	}
	delete(s.db.aliases, l.id)
	s.print("Alias user dropped.")
}

func (s *session) addType(args []string) {
	stmts, err := tsql.Parse("declare @v "+args[1], tsql.Options{})
	if err != nil || len(stmts) != 1 {
		panic(errorf(17304, "Physical datatype does not exist."))
	}
	if try(func() { s.srv.resolveType(s.db, tsql.TypeName{Name: args[0]}, 1) }) == nil {
		panic(errorf(17302, "A type with the specified name already exists."))
	}
	t := s.srv.resolveType(s.db, stmts[0].(*tsql.Declare).Variables[0].Type, 1)
	t.name, t.uid, t.typ.User = args[0], s.userIn(s.db).id, firstUserType
	if n := len(s.db.types); n > 0 {
		t.typ.User = s.db.types[n-1].typ.User + 1
	}
	t.nullable, t.identity = strings.EqualFold(args[2], "null"), strings.EqualFold(args[2], "identity")
	s.db.types = append(s.db.types, &t)
	s.srv.changed(nil)
	s.print("Type added.")
}

func (s *session) mustObject(name string) *object {
	o := s.lookupText(name)
	if o == nil {
		panic(errorf(17461, "Object does not exist in this database."))
	}
	return o
}

func (s *session) rename(args []string) {
	s.outsideTransaction("sp_rename")
	o, name := s.lookupText(args[0]), args[1]
	if dot := strings.LastIndexByte(args[0], '.'); dot > 0 && (o == nil || args[2] == "column" || args[2] == "index") {
		s.redefine(s.mustObject(args[0][:dot]).fullName(), "sp_rename", func(o *object) {
			part := strings.Trim(args[0][dot+1:], "[]")
			if ix := find(o.indexes, func(ix *index) bool { return ix.name == part }); ix != nil && args[2] != "column" {
				ix.name = name
				return
			}
			if s.srv.columnIndex(o.columns, name) >= 0 {
				panic(duplicateColumn(name))
			}
			o.columns[s.srv.mustColumn(o.columns, part)].name = name
		})
		s.print("Column or index name has been changed.")
		return
	}
	o = s.mustObject(args[0])
	if s.mustOwn(o, "sp_rename"); o.kind == kindSystem || o.isTemporary() || name == "" || name[0] == '#' {
		panic(errorf(17240, "'%s' cannot be renamed to '%s'.", args[0], name))
	}
	if o.db.byName[s.srv.key(o.owner, name)] != nil {
		panic(duplicateObject(name))
	}
	delete(o.db.byName, s.srv.key(o.owner, o.name))
	o.name, o.db.byName[s.srv.key(o.owner, name)] = name, o
	s.srv.changed(o)
	s.logDefinition(o.db, "sp_rename")
	s.storeDefinition(o.db, "sp_rename", nil, sysobjectsID)
	s.print("Object name has been changed.")
}

func (s *session) dropType(args []string) {
	t := find(s.db.types, func(t *userType) bool { return s.srv.sameName(t.name, args[0]) })
	if t == nil || t.uid != s.userIn(s.db).id && !s.login.has("sa_role") {
		panic(errorf(17540, "The type doesn't exist or you don't own it."))
	}
	for _, o := range s.db.objects {
		if slices.ContainsFunc(o.columns, func(col *column) bool { return col.typ.User == t.typ.User }) {
			panic(errorf(17541, "Type is being used. You cannot drop it."))
		}
	}
	s.db.types = remove(s.db.types, t)
	s.srv.changed(nil)
}

func (s *session) hideText(args []string) {
	o := s.mustObject(args[0])
	s.mustOwn(o, "sp_hidetext")
	o.hidden = true
	s.srv.changed(o)
}

func (s *session) helpText(args []string) {
	if o := s.mustObject(args[0]); o.hidden {
		panic(errorf(18406, "Source text for compiled object %s (id = %d) is hidden.", o.name, o.id))
	}
	var pieces [][]string
	describeText(s.mustObject(args[0]), func(row ...datum.Value) { pieces = append(pieces, []string{row[5].S}) })
	if pieces == nil {
		panic(errorf(17679, "There is no source text for object '%s'.", args[0]))
	}
	s.result([]string{"# Lines of Text"}, []string{strconv.Itoa(len(pieces))})
	s.result([]string{"text"}, pieces...)
}

func (s *session) helpTrigger(args []string) {
	if !s.srv.is16() {
		panic(errorf(2812, "Stored procedure 'sp_helptrigger' not found."))
	}
	o := s.userTable(s.mustObject(args[0]).fullName(), nil)
	var rows [][]string
	for i, event := range events {
		for _, t := range o.triggersFor(event) {
			order := "no order"
			if t.module.Order != 0 {
				order = strconv.Itoa(t.module.Order)
			}
			rows = append(rows, []string{t.name, []string{"delete", "insert", "update"}[i], order, []string{"enabled", "disabled"}[btoi(t.disabled)]})
		}
	}
	s.result([]string{"Trigger Name", "Firing Action", "Firing Order", "Enabled Status"}, rows...)
}

type configOption struct {
	id       int
	name     string
	value    int
	settable bool
}

// Places in defaultConfig.
const (
	identityGrabSize = iota
	enableRepAgentThreads
)

var defaultConfig = []configOption{
	{171, "identity grab size", 1, true}, {290, "enable rep agent threads", 0, true},
	{103, "number of user connections", 1000, true}, {106, "number of locks", 10000, true},
	{107, "number of open objects", 10000, true}, {128, "allow nested triggers", 1, false},
	{141, "identity burning set factor", 5000, false},
}

func integerArgument(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		panic(errorf(17413, "'%s' is not a legal value for this option.", text))
	}
	return n
}

func (s *session) configure(args []string) {
	i := slices.IndexFunc(s.srv.config, func(c configOption) bool { return c.name == args[0] })
	if i < 0 {
		panic(errorf(17410, "Configuration option doesn't exist."))
	}
	c := &s.srv.config[i]
	if args[1] != "" {
		if s.tranCount > 0 {
			panic(errorf(17260, "Can't run sp_configure from within a transaction."))
		}
		if s.needRole("sa_role"); !c.settable {
			panic(unsupported("changing " + c.name))
		}
		c.value = integerArgument(args[1])
		for _, other := range s.srv.sessions {
			clear(other.grabbed)
		}
	}
	value := strconv.Itoa(c.value)
	s.result([]string{"Parameter Name", "Default", "Config Value", "Run Value"}, []string{c.name, strconv.Itoa(defaultConfig[i].value), value, value})
}

// databaseOptions has the bits of sysdatabases.status.
var databaseOptions = map[string]int{"select into/bulkcopy/pllsort": 4, "trunc log on chkpt": 8, "allow nulls by default": 8192}

func (s *session) setDatabaseOption(args []string) {
	s.needRole("sa_role")
	for name := range databaseOptions {
		if len(args[1]) > 4 && strings.HasPrefix(name, args[1]) {
			s.enterable(args[0]).options[name] = args[2] == "true" || args[2] == "on"
			return
		}
	}
	panic(unsupported("the database option '" + args[1] + "'"))
}

func (s *session) changeAttribute(args []string) {
	s.redefine(s.mustObject(args[0]).fullName(), "sp_chgattribute", func(o *object) {
		switch args[1] {
		case "identity_gap":
			o.identityGap = integerArgument(args[2])
		case "identity_burn_max":
			o.lastIdentity = int64(integerArgument(args[3]))
		default:
			panic(unsupported("the attribute '" + args[1] + "'"))
		}
	})
}
