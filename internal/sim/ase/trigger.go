package ase

import (
	"cmp"
	"math"
	"slices"

	"github.com/syphon-cdc/syphon/internal/sim/sched"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// maxTriggers is how many triggers one operation on a table may have, from version 16.0.
const maxTriggers = 50

// aftermath is what follows a write: its referential checks, then its triggers.
type aftermath struct {
	s                 *session
	parents, children []referenceCheck
	triggers          []*object
	assigned          []bool
	needsRows         bool
}

type referenceCheck struct {
	constraint *object
	row        *source
	broken     predicate
}

// triggersFor lists a table's triggers for an operation: those with an order first, then the rest by age.
func (t *table) triggersFor(event tsql.Events) []*object {
	triggers := slices.DeleteFunc(t.childrenOf(kindTrigger), func(o *object) bool { return o.module.Events&event == 0 })
	slices.SortStableFunc(triggers, func(a, b *object) int {
		return cmp.Compare(cmp.Or(a.module.Order, math.MaxInt), cmp.Or(b.module.Order, math.MaxInt))
	})
	return triggers
}

func (c *compiler) aftermath(o *object, event tsql.Events, assigned []bool) *aftermath {
	a := &aftermath{s: c.s, assigned: assigned}
	if c.s.srv.deviates(UpdateTestFalse) {
		a.assigned = make([]bool, len(assigned))
	}
	a.triggers = slices.DeleteFunc(o.triggersFor(event), func(o *object) bool { return o.disabled })
	touches := func(columns []*column) bool {
		return event != tsql.OnUpdate || slices.ContainsFunc(columns, func(col *column) bool { return assigned[slices.Index(o.columns, col)] })
	}
	for _, ref := range o.childrenOf(kindReference) {
		if event != tsql.OnDelete && touches(ref.from) {
			a.parents = append(a.parents, c.referenceCheck(ref, o, ref.from))
		}
	}
	for _, ref := range o.referencedBy {
		if event != tsql.OnInsert && touches(ref.to) {
			a.children = append(a.children, c.referenceCheck(ref, o, ref.to))
		}
	}
	a.needsRows = len(a.triggers)+len(a.parents)+len(a.children) > 0
	return a
}

// referenceCheck compiles the test that the key in a row of o is in the referring table but not in the referred one.
func (c *compiler) referenceCheck(ref, o *object, key []*column) referenceCheck {
	outer := c.scope
	c.constraint = true
	defer func() { c.scope, c.constraint = outer, false }()
	qualified := func(table string, col *column) tsql.Expr {
		return &tsql.Column{Table: tsql.Name{Object: table}, Name: col.name}
	}
	has := func(t *object, columns []*column) tsql.Expr {
		match := &tsql.Logical{}
		for i, col := range columns {
			match.Terms = append(match.Terms, &tsql.Compare{Op: "=", L: qualified("other", col), R: qualified("this", key[i])})
		}
		core := &tsql.Core{Top: -1, Items: []tsql.Item{{X: one}}, From: []tsql.Source{{Table: t.fullName(), Alias: "other"}}, Where: match}
		return &tsql.Exists{Query: &tsql.Select{Cores: []*tsql.Core{core}, Isolation: -1}}
	}
	check := referenceCheck{constraint: ref, row: c.rowScope(o, "this")}
	check.broken = c.condition(&tsql.Logical{Terms: []tsql.Expr{&tsql.Not{X: has(ref.target, ref.to)}, has(ref.parent, ref.from)}})
	return check
}

func checkReferences(checks []referenceCheck, rows []string, number int, what string) {
	for _, check := range checks {
		for _, check.row.row = range rows {
			if ref := check.constraint; check.broken() == isTrue {
				panic(errorf(number, "%s, dbname =  '%s', table name = '%s', constraint name = '%s'.", what, ref.db.name, ref.parent.name, ref.name))
			}
		}
	}
}

// run ends a write that raised @@trancount, and whose changes start at mark.
func (a *aftermath) run(rows int, inserted, deleted []string, mark int) flow {
	s := a.s
	checkReferences(a.parents, inserted, 546, "Foreign key constraint violation occurred")
	checkReferences(a.children, deleted, 547, "Dependent foreign key constraint violation in a referential integrity constraint")
	for _, trigger := range a.triggers {
		if s.triggersOff || !s.selfRecursion && len(s.triggers) > 0 && s.triggers[len(s.triggers)-1] == trigger {
			continue
		}
		f := s.frameFor(trigger)
		f.inserted.rows, f.deleted.rows, f.assigned, f.mark = inserted, deleted, a.assigned, mark
		if s.rowCount = rows; s.fire(f) == flowFailed { // rollback trigger
			rows = 0
			break
		}
		if s.srv.deviates(TriggerLeaksRowCount) {
			rows = s.rowCount
		}
	}
	s.end() // before the client hears of it
	return s.finished(rows, false)
}

// fire runs a trigger. The session's @@identity is as before afterwards. A rollback in the trigger ends the batch.
func (s *session) fire(f *frame) flow {
	identity, rollbacks, mark := s.identity, s.rollbacks, len(s.undo)
	s.triggers = append(s.triggers, f.module)
	defer func() { s.identity, s.triggers = identity, s.triggers[:len(s.triggers)-1] }()
	next := f.call()
	if next == flowAbort || s.rollbacks != rollbacks {
		panic(errAborted)
	}
	switch s.srv.opts.Deviation {
	case TriggerLeaksIdentity:
		identity = s.identity
	case RollbackSparesTrigger, SavepointSparesTrigger:
		for i := mark; i < len(s.undo); i++ {
			s.undo[i].byTrigger = true
		}
	}
	return next
}

func (s *session) createModule(stmt *tsql.CreateModule) {
	kind := map[string]string{"view": kindView, "trigger": kindTrigger, "procedure": kindProcedure}[stmt.Kind]
	s.outsideTransaction("CREATE " + stmt.Kind)
	o := &object{name: stmt.Name.Object, kind: kind, module: stmt, text: stmt.Text}
	if o.isTemporary() {
		panic(unsupported("a temporary " + stmt.Kind))
	}
	if kind == kindTrigger {
		s.placeTrigger(o)
	} else {
		o.db, o.owner = s.creator(stmt.Name, "create "+stmt.Kind)
	}
	old := o.db.byName[s.srv.key(o.owner, o.name)]
	replaces := stmt.Replace || kind == kindTrigger && !s.srv.is16()
	switch {
	case stmt.Replace && !s.srv.is16():
		panic(leveled(15, 156, "Incorrect syntax near the keyword 'or'."))
	case old != nil && (!replaces || old.kind != kind || old.parent != o.parent):
		panic(duplicateObject(o.name))
	case old != nil && kind == kindTrigger && s.srv.deviates(ReplaceIgnored):
		return
	}
	if kind == kindView {
		c := &compiler{frame: &frame{s: s}, within: o, plan: &plan{}}
		o.columns = c.named(c.query(stmt.Query).columns, stmt.Columns)
		o.layout = layoutOf(o.columns)
	} else if err := s.frameFor(o).check(); err != nil {
		panic(err)
	}
	if kind == kindTrigger {
		s.makeRoom(o, old)
	}
	if old != nil && o.db.byID[old.id] != nil {
		o.grants = old.grants
		s.unregister(old)
	}
	s.register(o)
	s.logDefinition(o.db, "CREATE "+stmt.Kind)
	s.storeCreated(o, "CREATE "+stmt.Kind)
}

func (s *session) placeTrigger(o *object) {
	stmt := o.module
	if stmt.Order != 0 && !s.srv.is16() {
		panic(leveled(15, 156, "Incorrect syntax near the keyword 'order'."))
	}
	t := s.lockFound(func() *object {
		t := s.userTable(stmt.Table, nil)
		s.mustOwn(t, "create trigger")
		return t
	}, sched.Exclusive)
	if t.db != s.db || t.isTemporary() {
		panic(errorf(2108, "Cannot create a trigger on '%s': it is not a permanent table of the current database.", stmt.Table))
	}
	o.db, o.owner, o.parent = t.db, t.owner, t
	if stmt.Name.Owner != "" && !s.srv.sameName(stmt.Name.Owner, t.owner.name) {
		_, o.owner = s.creator(stmt.Name, "create trigger")
	}
}

// makeRoom applies the rule on several triggers for one operation. Before 16.0 the new one silently takes the old one's
// place; from 16.0 it joins them.
func (s *session) makeRoom(o, replaced *object) {
	for _, event := range []tsql.Events{tsql.OnInsert, tsql.OnUpdate, tsql.OnDelete} {
		others := remove(o.parent.triggersFor(event&o.module.Events), replaced)
		if len(others) >= maxTriggers {
			panic(errorf(2110, "Cannot create more than %d triggers for one operation on table '%s'.", maxTriggers, o.parent.name))
		}
		for _, other := range others {
			if o.module.Order != 0 && other.module.Order == o.module.Order {
				panic(errorf(2111, "Trigger '%s' on table '%s' already has order %d.", other.name, o.parent.name, o.module.Order))
			}
			if !s.srv.is16() || s.srv.deviates(OneTrigger) {
				rest := *other.module
				rest.Events &^= event
				if other.module = &rest; rest.Events == 0 {
					s.unregister(other)
				}
			}
		}
	}
}
