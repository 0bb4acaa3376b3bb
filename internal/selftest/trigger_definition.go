package selftest

import (
	"fmt"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
)

// definitionCases are about DDL: what it does to triggers, and how it shows.
var definitionCases = []testCase{
	{"trigger-text", "Syphon knows its triggers again by their text in syscomments", triggerText},
	{"disabled-trigger", "sysobjects marks a disabled trigger", disabledTrigger},
	{"second-trigger", "our triggers fire beside yours, and sysconstraints marks a disabled one", secondTrigger},
	{"hidden-trigger", "sysdepends lists the tables of a trigger whose text is hidden", hiddenTrigger},
	{"replace-trigger", "a trigger can be replaced under its name in one statement", replaceTrigger},
	{"schemacnt", "schemacnt changes with alter table, and when a trigger is created or dropped", schemaCount},
	{"schemacnt-disable", "schemacnt changes when a trigger is disabled and enabled again", schemaCountOnDisable},
	{"alter-add", "our triggers still log after a column is added", logsAfterAlter("add extra int null")},
	{"alter-widen", "our triggers still log after a varchar is widened", logsAfterAlter("modify c varchar(20) null")},
	{"alter-retype", "our triggers still log after a change of type rebuilds the table", logsAfterAlter("modify v bigint not null")},
	{"alter-change-table", "our triggers still log after a column is added to the change table", alterChangeTable},
	{"syb-quit", "select syb_quit() ends the session", sybQuit},
}

// triggersOn lists a table's triggers by name.
func (l *lab) triggersOn(table string) []string {
	return l.rows("select name from sysobjects where type = 'TR' and deltrig = object_id('%s') order by name", table)
}

// auditText is a trigger such as a user's, without its first word. It writes
// its mark into a table of items.
func auditText(name, table, log string, mark int) string {
	return fmt.Sprintf("trigger %s on %s for insert, update, delete as insert %s select id, %d from inserted", name, table, log, mark)
}

// audit puts such a trigger, with the mark 1, on a table.
func (l *lab) audit(table string) (trigger, log string) {
	trigger, log = l.name("audit"), l.table("log", "(id int not null, v int not null)")
	l.exec("create %s", auditText(trigger, table, log, 1))
	return trigger, log
}

// setUp creates the table's capture objects, and copies nothing.
func (l *lab) setUp(table string) *replica {
	r := l.newReplica(table)
	if l.stopped() {
		return r
	}
	plans, err := r.pipeline.PlanSetup(l.ctx, nil)
	if err == nil {
		err = r.pipeline.Setup(l.ctx, plans)
	}
	l.check("setting up capture", err)
	return r
}

func triggerText(l *lab) {
	if l.setUp(l.items(0)).needsSetup() {
		l.failf("Syphon does not recognise the triggers that it has just created")
	}
}

// noticesDisabling disables each of our triggers in turn.
func (r *replica) noticesDisabling(ours []string) {
	l := r.lab
	if len(ours) != 3 {
		l.failf("the catalog lists %d triggers of ours on the table, want 3", len(ours))
	}
	for _, trigger := range ours {
		if l.exec("alter table %s disable trigger %s", r.table, trigger); !r.needsSetup() {
			l.failf("Syphon does not notice that %s is disabled", trigger)
		}
		if l.exec("alter table %s enable trigger %s", r.table, trigger); r.needsSetup() {
			l.failf("Syphon does not notice that %s is enabled again", trigger)
		}
	}
}

func disabledTrigger(l *lab) {
	t := l.items(0)
	l.setUp(t).noticesDisabling(l.triggersOn(t))
}

func secondTrigger(l *lab) {
	if !l.server.SeveralTriggers() {
		l.skipf("before ASE 16.0 a table has one trigger for each operation")
	}
	t := l.items(0)
	theirs, log := l.audit(t)
	r := l.replicate(t)
	l.exec("insert %s values (7, 0)", t)
	l.expect("what the first trigger wrote", "select id, v from "+log, "7|1")
	r.catchUp()
	r.holds("the copy", "id", "7")
	r.noticesDisabling(slices.DeleteFunc(l.triggersOn(t), func(name string) bool { return name == theirs }))
}

func hiddenTrigger(l *lab) {
	trigger, log := l.audit(l.items(0))
	// Without a name, this procedure would hide the text of everything that the user owns.
	l.exec("exec sp_hidetext '%s'", trigger)
	l.expect("the pieces of its text that still show", "select count(*) from syscomments where text is not null and id = object_id('"+trigger+"')", "0")
	l.expect("the table that the trigger writes to", fmt.Sprintf(
		"select distinct object_name(depid) from sysdepends where id = object_id('%s') and depid = object_id('%s')", trigger, log), log)
}

func replaceTrigger(l *lab) {
	t := l.items(0)
	trigger, log := l.audit(t)
	verb := "create"
	if l.server.SeveralTriggers() {
		verb = "create or replace"
	}
	l.exec("%s %s", verb, auditText(trigger, t, log, 2))
	l.equal("the table's triggers", l.triggersOn(t), trigger)
	l.exec("insert %s values (7, 0)", t)
	l.expect("what the trigger wrote", "select id, v from "+log, "7|2")
}

// changesSchemaCount runs the batches, and compares the count before and after them all.
func (l *lab) changesSchemaCount(table, what string, batches ...string) {
	const count = "select schemacnt from sysobjects where id = object_id('%s')"
	before := l.number(count, table)
	for _, sql := range batches {
		l.exec("%s", sql)
	}
	if l.number(count, table) == before {
		l.failf("schemacnt is the same after %s", what)
	}
}

const alterable = "(id int not null primary key, v int not null, c varchar(10) null) lock datarows"

func schemaCount(l *lab) {
	t := l.table("altered", alterable)
	l.changesSchemaCount(t, "adding a column", "alter table "+t+" add extra int null")
	l.changesSchemaCount(t, "widening a column", "alter table "+t+" modify c varchar(20) null")
	// From 16.0 the second is an added one, of which nothing else in the table's row tells.
	log := l.table("log", "(id int not null, v int not null)")
	for _, label := range []string{"first", "second"} {
		l.changesSchemaCount(t, "creating a "+label+" trigger", "create "+auditText(l.name(label), t, log, 1))
	}
	l.changesSchemaCount(t, "dropping a trigger", "drop trigger "+l.name("second"))
}

func schemaCountOnDisable(l *lab) {
	t := l.items(0)
	trigger, _ := l.audit(t)
	l.changesSchemaCount(t, "disabling and enabling a trigger", "alter table "+t+" disable trigger "+trigger, "alter table "+t+" enable trigger "+trigger)
}

// stillLogs looks at the change table itself, since the pipeline's answer to a
// change of schema is not what is in question.
func (r *replica) stillLogs() {
	l := r.lab
	count := "select count(*) from " + r.changeTable() + " where id = 7"
	for _, write := range []string{"insert %s (id, v) values (7, 0)", "update %s set v = 1", "delete %s"} {
		before := l.number("%s", count)
		if l.exec(write, r.table); l.number("%s", count) <= before {
			l.failf("nothing was logged for %s", stepOf(fmt.Sprintf(write, r.table)))
		}
	}
}

// warm makes the server compile the triggers, so that DDL meets plans in use.
func (l *lab) warm() *replica {
	r := l.setUp(l.table("altered", alterable))
	r.stillLogs()
	return r
}

func logsAfterAlter(action string) func(*lab) {
	return func(l *lab) {
		r := l.warm()
		l.exec("alter table %s %s", r.table, action)
		r.stillLogs()
	}
}

func alterChangeTable(l *lab) {
	r := l.warm()
	l.exec("alter table %s add extra varchar(255) null", r.changeTable())
	r.stillLogs()
}

func sybQuit(l *lab) {
	// The option marks the session: a new one would not have it.
	const mark = "12345"
	s := l.connect()
	s.expect("the session's mark", "set textsize "+mark+" select @@textsize", mark)
	// The connection may end during this batch or be found dead by the next,
	// and either way the one after that has a new session.
	if err := s.attempt("select syb_quit()"); !change.IsTransient(err) {
		l.check("`select syb_quit()`", err)
	}
	_ = s.attempt("select 1")
	if s.value("select @@textsize") == mark {
		l.failf("the session went on")
	}
}
