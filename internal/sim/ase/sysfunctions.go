package ase

import (
	"cmp"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
)

type global struct {
	typ  datum.Type
	read func(s *session) datum.Value
}

func counter(read func(s *session) int) global {
	return global{intType, func(s *session) datum.Value { return num(read(s)) }}
}

var globals = map[string]global{
	"@@rowcount":       counter(func(s *session) int { return s.rowCount }),
	"@@error":          counter(func(s *session) int { return s.lastError }),
	"@@trancount":      counter(func(s *session) int { return s.tranCount }),
	"@@transtate":      counter(func(s *session) int { return int(s.tranState) }),
	"@@tranchained":    counter(func(s *session) int { return btoi(s.chained) }),
	"@@textsize":       counter(func(s *session) int { return s.textSize }),
	"@@isolation":      counter(func(s *session) int { return s.isolation }),
	"@@nestlevel":      counter(func(s *session) int { return s.nesting }),
	"@@setrowcount":    counter(func(s *session) int { return s.rowLimit }),
	"@@lock_timeout":   counter(func(s *session) int { return s.lockWait }),
	"@@maxpagesize":    counter(func(s *session) int { return s.srv.opts.PageSize }),
	"@@pagesize":       counter(func(*session) int { return 2048 }),
	"@@ncharsize":      counter(func(s *session) int { return s.srv.charset.MaxWidth() }),
	"@@maxcharlen":     counter(func(s *session) int { return s.srv.charset.MaxWidth() }),
	"@@unicharsize":    counter(func(*session) int { return 2 }),
	"@@max_precision":  counter(func(*session) int { return 38 }),
	"@@version_number": counter(func(s *session) int { return 15700 + 300*btoi(s.srv.is16()) }),
	"@@spid":           {datum.Of(datum.SmallInt), func(s *session) datum.Value { return num(s.spid) }},
	"@@identity":       {datum.Decimal(38, 0), func(s *session) datum.Value { return s.identity }},
	"@@servername":     {varchar(30), func(*session) datum.Value { return str(serverName) }},
	"@@client_csname":  {varchar(30), func(s *session) datum.Value { return str(s.clientCharset) }},
	"@@language":       {varchar(30), func(*session) datum.Value { return str("us_english") }},
	"@@version": {nameType, func(s *session) datum.Value {
		release := []string{"15.7/EBF 00000 SMP SP138", "16.0 SP02 PL02/EBF 00000 SMP"}[btoi(s.srv.is16())]
		return str("Adaptive Server Enterprise/" + release + "/P/x86_64/Syphon simulator")
	}},
}

func (c *compiler) global(name string) expr {
	g, ok := globals[strings.ToLower(name)]
	if !ok {
		refuseMissing(missingGlobals, strings.ToLower(name))
		c.variable(name)
	}
	return expr{typ: g.typ, nullable: true, eval: func() datum.Value { return g.read(c.s) }}
}

// databaseAt returns the database whose id is the optional argument i, or else the current one.
func (s *session) databaseAt(v []datum.Value, i int) *database {
	if i >= len(v) {
		return s.db
	}
	return cmp.Or(find(s.srv.databases, func(db *database) bool { return int64(db.id) == v[i].N }), &database{})
}

// field returns what read takes from x, or NULL if there is no x.
func field[T any](x *T, read func(*T) datum.Value) datum.Value {
	if x == nil {
		return datum.Null
	}
	return read(x)
}

// chosen returns the first of a list that matches the optional argument, or else the session's own.
func chosen[T any](v []datum.Value, own *T, list []*T, match func(*T) bool) *T {
	if len(v) == 0 {
		return own
	}
	return find(list, match)
}

func init() {
	byID, byName := types(intType), types(varchar(1024))
	systemFunctions = map[string]function{
		"db_id": fixed(0, byName, datum.Of(datum.SmallInt), func(s *session, v []datum.Value) datum.Value {
			db := chosen(v, s.db, s.srv.databases, func(db *database) bool { return s.srv.sameName(db.name, v[0].S) })
			return field(db, func(db *database) datum.Value { return num(db.id) })
		}),
		"db_name": fixed(0, byID, varchar(30), func(s *session, v []datum.Value) datum.Value { return str(s.databaseAt(v, 0).name) }),
		"user_id": fixed(0, byName, intType, func(s *session, v []datum.Value) datum.Value {
			u := chosen(v, s.userIn(s.db), s.db.users, func(u *user) bool { return s.srv.sameName(u.name, v[0].S) })
			return field(u, func(u *user) datum.Value { return num(u.id) })
		}),
		"user_name": fixed(0, byID, varchar(30), func(s *session, v []datum.Value) datum.Value {
			u := chosen(v, s.userIn(s.db), s.db.users, func(u *user) bool { return int64(u.id) == v[0].N })
			return field(u, func(u *user) datum.Value { return str(u.name) })
		}),
		"suser_id": fixed(0, byName, intType, func(s *session, v []datum.Value) datum.Value {
			l := chosen(v, s.login, s.srv.logins, func(l *login) bool { return s.srv.sameName(l.name, v[0].S) })
			return field(l, func(l *login) datum.Value { return num(l.id) })
		}),
		"suser_name": fixed(0, byID, varchar(30), func(s *session, v []datum.Value) datum.Value {
			l := chosen(v, s.login, s.srv.logins, func(l *login) bool { return int64(l.id) == v[0].N })
			return field(l, func(l *login) datum.Value { return str(l.name) })
		}),
		"object_id": fixed(1, byName, intType, func(s *session, v []datum.Value) datum.Value { return field(s.lookupText(v[0].S), idOrZero) }),
		"object_name": fixed(1, types(intType, intType), nameType, func(s *session, v []datum.Value) datum.Value {
			return field(s.databaseAt(v, 1).byID[int(v[0].N)], func(o *object) datum.Value { return str(o.name) })
		}),
		"col_name": fixed(2, types(intType, intType, intType), nameType, func(s *session, v []datum.Value) datum.Value {
			columns := cmp.Or(s.databaseAt(v, 2).byID[int(v[0].N)], &object{}).allColumns()
			if v[1].N < 1 || v[1].N > int64(len(columns)) {
				return datum.Null
			}
			return str(columns[v[1].N-1].name)
		}),
		"col_length": fixed(2, types(byName[0], nameType), intType, func(s *session, v []datum.Value) datum.Value {
			columns := cmp.Or(s.lookupText(v[0].S), &object{}).columns
			col := find(columns, func(col *column) bool { return s.srv.sameName(col.name, v[1].S) })
			return field(col, func(col *column) datum.Value { return num(col.typ.Size()) })
		}),
		"row_count": fixed(2, types(intType, intType), datum.Of(datum.BigInt), func(s *session, v []datum.Value) datum.Value {
			if o := s.databaseAt(v, 0).byID[int(v[1].N)]; o != nil && o.table != nil && !s.srv.deviates(RowCountStale) {
				return num(o.heap.Len() + o.phantomRows)
			}
			return zero
		}),
		"index_col": fixed(3, types(byName[0], intType, intType, intType), nameType, func(s *session, v []datum.Value) datum.Value {
			return field(s.indexKey(v), func(key *indexKey) datum.Value { return str(key.column.name) })
		}),
		"index_colorder": fixed(3, types(byName[0], intType, intType, intType), varchar(4), func(s *session, v []datum.Value) datum.Value {
			return field(s.indexKey(v), func(key *indexKey) datum.Value { return str([]string{"ASC", "DESC"}[btoi(key.desc)]) })
		}),
		"next_identity": fixed(1, byName, varchar(40), func(s *session, v []datum.Value) datum.Value {
			o := s.lookupText(v[0].S)
			if o == nil || o.table == nil || !slices.ContainsFunc(o.columns, func(col *column) bool { return col.identity }) {
				return datum.Null
			}
			return str(datum.FormatExact(num(o.lastIdentity+int64(btoi(!s.srv.deviates(NextIdentityIsLast)))), 0))
		}),
		"proc_role": fixed(1, byName, intType, func(s *session, v []datum.Value) datum.Value { return datum.Bool(s.login.has(v[0].S)) }),
		"show_role": fixed(0, nil, nameType, func(s *session, _ []datum.Value) datum.Value { return str(strings.Join(s.login.roles, " ")) }),
		"host_name": fixed(0, nil, varchar(30), func(s *session, _ []datum.Value) datum.Value { return str(s.host) }),
		"syb_quit": fixed(0, nil, intType, func(s *session, _ []datum.Value) datum.Value {
			if s.srv.deviates(QuitIgnored) {
				return zero
			}
			s.quit = true
			panic(errAborted)
		}),
		"lct_admin": fixed(2, types(nameType, intType), intType, func(s *session, v []datum.Value) datum.Value {
			switch free := s.databaseAt(v, 1).freeLogPages(); v[0].S {
			case "logsegment_freepages":
				return num(free)
			case "logfull":
				return datum.Bool(free == 0)
			}
			panic(unsupported("lct_admin('" + v[0].S + "')"))
		}),
		"data_pages": fixed(2, types(intType, intType, intType), intType, func(s *session, v []datum.Value) datum.Value {
			if v[1].N != syslogsID {
				panic(unsupported("data_pages of anything but the log"))
			}
			if db := s.databaseAt(v, 0); db.log != nil {
				return num(db.logPages())
			}
			return zero
		}),
		"loginfo": fixed(2, types(intType, nameType), datum.Of(datum.BigInt), (*session).logInfo),
		"is_rep_agent_enabled": fixed(0, byID, intType, func(s *session, v []datum.Value) datum.Value {
			return datum.Bool(s.databaseAt(v, 0).agent.settings != nil)
		}),
		"textptr": {1, 1, func(_ *compiler, args []expr) expr {
			src := args[0].source
			if src == nil || src.load != nil || !args[0].typ.Kind.IsLong() {
				panic(errorf(7134, "The textptr function takes a text, unitext or image column of a table."))
			}
			return apply(args[0], datum.Sized(datum.VarBinary, 16), func(datum.Value) datum.Value { return str(textPointer(src.object, src.id)) })
		}},
	}
}

// indexKey finds the key that the arguments of index_col name: table, index, position, and perhaps the owner's uid.
func (s *session) indexKey(v []datum.Value) *indexKey {
	var o *object
	if len(v) > 3 {
		o = s.db.byName[s.srv.key(find(s.db.users, func(u *user) bool { return int64(u.id) == v[3].N }), v[0].S)]
	}
	if o == nil && (len(v) == 3 || strings.ContainsAny(v[0].S, ".[")) {
		o = s.lookupText(v[0].S)
	}
	if o == nil || o.table == nil {
		return nil
	}
	ix := find(o.indexes, func(ix *index) bool { return int64(ix.id) == v[1].N })
	if ix == nil || v[2].N < 1 || v[2].N > int64(len(ix.keys)) || v[2].N > 16 && s.srv.deviates(SixteenIndexColumns) {
		return nil
	}
	return &ix.keys[v[2].N-1]
}
