package ase

import (
	"slices"

	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// administered returns a database for a command that only its owner, or a login with the role, may give.
func (s *session) administered(name, command, role string) *database {
	if s.tranCount > 0 {
		panic(errorf(226, "%s command not allowed within multi-statement transaction.", command))
	}
	if db := s.srv.database(name); db != nil && s.login.has(role) {
		return db
	}
	db := s.enterable(name)
	if s.userIn(db) != db.dbo {
		s.needRole("sa_role")
	}
	return db
}

// dumpLog makes room in the log. It writes no file.
func (s *session) dumpLog(name string, toDevice bool) {
	db := s.administered(name, "DUMP TRANSACTION", "oper_role")
	if toDevice && db.options["trunc log on chkpt"] {
		panic(errorf(4208, "DUMP TRANsaction to a dump device is not allowed while the trunc. log on chkpt. option is enabled. Disable the option with sp_dboption, then use DUMP DATABASE instead."))
	}
	s.srv.logFull.Store(false)
	db.logCheckpoint()
	db.checkpoint(true)
}

func (s *session) extendDatabase(name string, log bool) {
	if s.db.name != "master" {
		panic(errorf(5001, "User must be in the master database."))
	}
	if s.administered(name, "ALTER DATABASE", "sa_role"); log {
		s.srv.logFull.Store(false)
	}
}

const reorgCommand = "REORG REBUILD"

func (s *session) reorganize(name tsql.Name) { s.redefine(name, reorgCommand, func(*object) {}) }

// updateStatistics only checks its names and rights: plans here use no statistics.
func (s *session) updateStatistics(stmt *tsql.UpdateStatistics, within *object) {
	o := s.userTable(stmt.Table, within)
	s.mustOwn(o, "update statistics")
	for _, name := range stmt.Columns {
		s.srv.mustColumn(o.columns, name)
	}
	if stmt.Index != "" && !slices.ContainsFunc(o.indexes, func(ix *index) bool { return s.srv.sameName(ix.name, stmt.Index) }) {
		panic(errorf(1906, "Table '%s' has no index named '%s'.", o.name, stmt.Index))
	}
}
