package ase

import (
	"cmp"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
	"github.com/syphon-cdc/syphon/internal/sim/sched"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// markingTransaction is the name under which ASE logs a change to what is replicated.
const markingTransaction = "rs_logexec"

// marking is what sp_setreptable and sp_setrepcol have said of a table.
type marking struct {
	ownerOn bool
	chosen  map[*column]translog.Replication
	// replica is kept until the table changes, and hasLong goes with it.
	replica *translog.Table
	hasLong bool
}

var replicationNames = []string{translog.Never: "do_not_replicate", translog.Always: "always_replicate", translog.IfChanged: "replicate_if_changed"}

// replicationOf is Never for all but the long columns of a marked table.
func (o *object) replicationOf(col *column) translog.Replication {
	if o.marking == nil || !col.typ.Kind.IsLong() {
		return translog.Never
	}
	if chosen, ok := o.marking.chosen[col]; ok {
		return chosen
	}
	return translog.Always
}

func (o *object) primaryKey() *index {
	return cmp.Or(find(o.indexes, func(ix *index) bool { return ix.primary }), &index{name: "no primary key"})
}

// replica describes a marked table to the log. Computed columns are replicated only if they are materialized.
func (o *object) replica() *translog.Table {
	m := o.marking
	if m.replica != nil {
		return m.replica
	}
	m.replica, m.hasLong = &translog.Table{Owner: o.owner.name, Name: o.name, Layout: o.layout}, false
	key := o.primaryKey().columns()
	for i, col := range o.columns {
		if col.computed == nil || col.materialized {
			m.hasLong = m.hasLong || col.typ.Kind.IsLong()
			m.replica.Columns = append(m.replica.Columns, translog.Column{
				Name: col.name, Position: i, Type: col.typ, Key: slices.Contains(key, col), Identity: col.identity, Replication: o.replicationOf(col),
			})
		}
	}
	return m.replica
}

func (m *marking) mode() string {
	if m != nil && m.ownerOn {
		return "owner_on"
	}
	return "owner_off"
}

func (s *session) mayReplicate(db *database) bool {
	return s.userIn(db) == db.dbo || s.login.has("replication_role")
}

func (s *session) localTable(text string) *object {
	if name, _ := tsql.ParseName(text); name.DB != "" && !s.srv.sameName(name.DB, s.db.name) {
		panic(errorf(18101, "Table must be in the current database."))
	}
	o := s.lookupText(text)
	if o == nil || o.kind != kindTable || o.db != s.db {
		panic(errorf(18102, "Table '%s' does not exist in this database.", text))
	}
	return o
}

// remark changes a table's marking, once its writers have finished.
func (s *session) remark(name string, change func(o *object)) {
	if !s.mayReplicate(s.db) {
		panic(errorf(18418, "Only the System Administrator (SA), the Database Owner (dbo) or a user with REPLICATION authorization may execute this stored procedure."))
	}
	s.awaitLogSpace(s.db)
	o := s.lockFound(func() *object { return s.localTable(name) }, sched.Share)
	change(o)
	s.srv.changed(o)
	s.logEmpty(o.db, markingTransaction)
	s.storeDefinition(o.db, markingTransaction, nil, sysobjectsID)
}

func (s *session) setReplicatedTable(args []string) {
	name, flag, mode := args[0], strings.ToLower(args[1]), cmp.Or(strings.ToLower(args[2]), "owner_off")
	switch {
	case name == "" && flag == "":
		s.listReplicatedTables()
		return
	case flag == "":
		m := s.localTable(name).marking
		s.print("The replication status for '%s' is currently %t, %s.", name, m != nil, m.mode())
		return
	case flag != "true" && flag != "false" || mode != "owner_on" && mode != "owner_off":
		panic(errorf(18100, "Usage: sp_setreptable table_name, {true | false}, {owner_on | owner_off}"))
	}
	s.remark(name, func(o *object) {
		clashes := func(other *object) bool {
			return other.marking != nil && !other.marking.ownerOn && s.srv.sameName(other.name, o.name)
		}
		switch {
		case (o.marking != nil) == (flag == "true"):
			panic(errorf(17962, "The replication status for '%s' is already set to %s. Replication status for '%[1]s' does not change.", name, flag))
		case flag == "false" && s.srv.deviates(UnmarkIgnored):
		case flag == "false":
			o.marking = nil
		case mode == "owner_off" && slices.ContainsFunc(o.db.objects, clashes):
			panic(errorf(18103, "An object with the same name, but owned by a different user is already being replicated. The table '%s' cannot be replicated.", name))
		default:
			o.marking = &marking{ownerOn: mode == "owner_on", chosen: map[*column]translog.Replication{}}
		}
		s.print("The replication status for '%s' is set to %s, %s.", name, flag, o.marking.mode())
	})
}

func (s *session) listReplicatedTables() {
	var rows [][]string
	for _, o := range s.db.objects {
		if o.marking != nil {
			rows = append(rows, []string{o.name, o.marking.mode(), o.primaryKey().name})
		}
	}
	slices.SortFunc(rows, slices.Compare)
	s.result([]string{"Name", "Repdef Mode", "Primary Key"}, rows...)
}

// longColumns returns the named long column of a marked table, or all of them if there is no name.
func (s *session) longColumns(o *object, name string) []*column {
	if o.marking == nil {
		panic(errorf(18104, "The table '%s' is not marked for replication. Use sp_setreptable first.", o.name))
	}
	columns := slices.DeleteFunc(slices.Clone(o.columns), func(col *column) bool {
		return !col.typ.Kind.IsLong() || name != "" && !s.srv.sameName(col.name, name)
	})
	if len(columns) == 0 {
		panic(errorf(18106, "The table '%s' has no such text, unitext or image column.", o.name))
	}
	return columns
}

func (s *session) setReplicatedColumn(args []string) {
	if args[2] == "" {
		o := s.localTable(args[0])
		var rows [][]string
		for _, col := range s.longColumns(o, args[1]) {
			rows = append(rows, []string{col.name, col.typ.Kind.String(), replicationNames[o.replicationOf(col)]})
		}
		s.result([]string{"Name", "Type", "Replication Status"}, rows...)
		return
	}
	choice := slices.Index(replicationNames, strings.ToLower(args[2]))
	if choice < 0 {
		panic(errorf(18105, "Usage: sp_setrepcol table_name, {column_name | null}, {do_not_replicate | always_replicate | replicate_if_changed}"))
	}
	s.remark(args[0], func(o *object) {
		for _, col := range s.longColumns(o, args[1]) {
			o.marking.chosen[col] = translog.Replication(choice)
		}
	})
}
