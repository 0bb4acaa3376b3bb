package ase

import (
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// actions has the numbers that sysprotects uses.
var actions = map[string]int{
	"references": 151, "select": 193, "insert": 195, "delete": 196, "update": 197, "execute": 224,
	"create table": 198, "create view": 207, "create procedure": 222, "create trigger": 280,
}

var roles = []string{"sa_role", "sso_role", "oper_role", "sybase_ts_role", "navigator_role", "replication_role", "mon_role"}

// firstRoleUID is the uid that stands for the first role in sysusers and sysprotects.
const firstRoleUID = 16384

type grant struct{ uid, action int }

type grants []grant

func (s *session) granted(g grants, db *database, action string) bool {
	u, number := s.userIn(db), actions[action]
	return slices.ContainsFunc(g, func(g grant) bool {
		return g.action == number && (g.uid == 0 || u != nil && g.uid == u.id || g.uid >= firstRoleUID && s.login.has(roles[g.uid-firstRoleUID]))
	})
}

func (s *session) owns(o *object) bool {
	return o.isTemporary() || s.userIn(o.db) == o.owner || s.login.has("sa_role")
}

func deniedOn(o *object, action string) *Error {
	return leveled(14, 10330, "%s permission denied on object %s, database %s, owner %s", strings.ToUpper(action), o.name, o.db.name, o.owner.name)
}

// denied returns why the session may not use an object, or nil. A module's use of its owner's objects is not checked.
func (s *session) denied(o *object, action string, within *object) *Error {
	chained := within != nil && within.owner == o.owner && (within.kind != kindTrigger || !s.srv.deviates(NoOwnershipChain))
	if s.owns(o) || o.kind == kindSystem || chained || s.granted(o.grants, o.db, action) {
		return nil
	}
	return deniedOn(o, action)
}

func (s *session) mustOwn(o *object, action string) {
	if !s.owns(o) {
		panic(deniedOn(o, action))
	}
}

func (s *session) needRole(role string) {
	if !s.login.has(role) {
		panic(leveled(14, 10353, "You must have any of the following role(s) to execute this command/procedure: '%s' . Please contact a user with the appropriate role for help.", role))
	}
}

func (s *session) needDBO() {
	if s.userIn(s.db) != s.db.dbo {
		s.needRole("sa_role")
	}
}

// creator checks that the session may create an object of this name, and returns where and for whom.
func (s *session) creator(name tsql.Name, action string) (*database, *user) {
	db := s.db
	if strings.HasPrefix(name.Object, "#") {
		db = s.srv.database("tempdb")
		return db, db.dbo
	}
	if name.DB != "" {
		db = s.enterable(name.DB)
	}
	owner := s.userIn(db)
	if owner != db.dbo && !s.granted(db.grants, db, action) {
		panic(leveled(14, 10331, "Permission denied, database %s, owner dbo. You need the following permission(s) to run this command: %s.", db.name, strings.ToUpper(action)))
	}
	if name.Owner == "" {
		return db, owner
	}
	named := s.srv.user(db, name.Owner)
	if named == nil || named.id == 0 {
		panic(errorf(2765, "User name %s does not exist in sysusers.", name.Owner))
	}
	if named != owner {
		s.needRole("sa_role")
	}
	return db, named
}

func (s *session) grant(g *tsql.Grant) {
	if g.Roles != nil {
		s.grantRoles(g.Roles, g.Grantees, g.Revoke)
		return
	}
	s.outsideTransaction("GRANT")
	db, list, all := s.db, &s.db.grants, []string{"create table", "create view", "create procedure", "create trigger"}
	var o *object
	if g.Object.Object == "" {
		s.needDBO()
	} else {
		if o = s.lookup(g.Object, nil); o != nil && o.kind == kindProcedure {
			all = []string{"execute"}
		} else {
			o, all = s.relation(g.Object, nil), []string{"select", "insert", "update", "delete", "references"}
		}
		s.mustOwn(o, "grant")
		db, list = o.db, &o.grants
	}
	named, updated := g.Actions, *list
	if slices.Contains(named, "all") {
		named = all
	}
	for _, action := range named {
		if !slices.Contains(all, action) {
			panic(errorf(4606, "Privilege %s may not be GRANTed or REVOKEd here.", strings.ToUpper(action)))
		}
		for _, name := range g.Grantees {
			entry := grant{s.grantee(db, name), actions[action]}
			if updated = remove(updated, entry); !g.Revoke {
				updated = append(updated, entry)
			}
		}
	}
	*list = updated
	s.srv.changed(o)
	s.logDefinition(db, "GRANT REVOKE")
	s.storeDefinition(db, "GRANT REVOKE", nil, sysprotectsID)
}

func (s *session) grantee(db *database, name string) int {
	if u := s.srv.user(db, name); u != nil {
		return u.id
	}
	if i := slices.Index(roles, name); i >= 0 {
		return firstRoleUID + i
	}
	panic(errorf(11105, "No such user/role '%s' exists.", name))
}

func (s *session) grantRoles(names, grantees []string, revoke bool) {
	s.needRole("sso_role")
	for _, role := range names {
		if !slices.Contains(roles, role) {
			panic(errorf(11106, "No such role '%s' exists.", role))
		}
		for _, name := range grantees {
			l := s.mustLogin(name)
			if l.roles = remove(l.roles, role); !revoke {
				l.roles = append(l.roles, role)
			}
		}
	}
	s.srv.changed(nil)
}

func (s *session) mustLogin(name string) *login {
	l := s.srv.login(name)
	if l == nil {
		panic(errorf(17231, "No login with the specified name exists."))
	}
	return l
}
