package selftest

import (
	"fmt"

	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// applicationCases show that the application does not notice our triggers.
var applicationCases = []testCase{
	{"app-identity", "our triggers leave the application's @@identity alone", appIdentity},
	{"app-rowcount", "our triggers leave the application's @@rowcount alone", appRowCount},
	{"app-options", "the set options of our triggers end with them", appOptions},
	{"app-row-limit", "the application's set rowcount does not cut short what our triggers log", appRowLimit},
	{"app-rights", "a user who may write to a table needs no right to its change table", appRights},
	{"app-long-string", "a write works after its column has outgrown the change table's", appLongString},
}

func appIdentity(l *lab) {
	t := l.table("identity", "(id numeric(10,0) identity primary key, v int not null)")
	// This puts the table's values well ahead of its change table's.
	l.exec("declare @i int select @i = 0 while @i < 20 begin insert %s (v) values (0) select @i = @i + 1 end", t)
	l.replicate(t)
	app := l.connect()
	got := app.rows(`insert %[1]s (v) values (1) select @@identity
update %[1]s set v = 2 where v = 1 select @@identity`, t)
	id := app.value("select id from %s where v = 2", t)
	got = append(got, app.value("delete %s where v = 2 select @@identity", t))
	l.equal("@@identity after an insert, an update and a delete", got, id, id, id)
}

func appRowCount(l *lab) {
	t := l.items(3)
	l.replicate(t)
	app := l.connect()
	for _, c := range []struct{ what, sql, want string }{
		{"an insert", "insert %[1]s select id + 10, v from %[1]s", "3"},
		{"an update", "update %s set v = 1 where id > 1", "5"},
		{"an update of keys", "update %s set id = id + 10 where id > 11", "2"},
		{"an update of no row", "update %s set v = 1 where id = 0", "0"},
		{"a delete", "delete %s where id < 20", "4"},
	} {
		app.expect("@@rowcount after "+c.what, fmt.Sprintf(c.sql, t)+" select @@rowcount", c.want)
	}
}

func appOptions(l *lab) {
	t := l.items(3)
	l.replicate(t)
	l.connect().expect("a select under set rowcount 2, after a write",
		fmt.Sprintf("set rowcount 2 update %[1]s set v = 1 where id = 1 select id from %[1]s order by id", t), "1", "2")
}

func appRowLimit(l *lab) {
	t := l.items(3)
	r := l.replicate(t)
	l.connect().exec("set rowcount 3 update %s set v = 1", t)
	r.catchUp()
	r.holds("the copy", "id v", "1|1", "2|1", "3|1")
}

func appRights(l *lab) {
	if l.Writer.User == "" {
		l.skipf("it needs a second login; give one with --writer")
		return
	}
	app := l.connectWith(l.writerSettings())
	user := app.value("select user_name()")
	t := l.items(1)
	r := l.replicate(t)
	// Unlike exec, this does not quote the batch, which names the user.
	l.check("granting the writer the table", l.attempt("grant select, insert, update, delete on %s to %s", t, ase.Quote(user)))
	owner := ase.Quote(l.server.User) + "."
	if err := app.attempt("delete %s where 1 = 0", owner+r.changeTable()); err == nil {
		l.skipf("the --writer login may use any table; give one with no special rights")
	} else if !ase.IsDenied(err) {
		l.check("trying the writer's rights", err)
	}
	if err := app.attempt("insert %[1]s values (2, 0) update %[1]s set v = 1 delete %[1]s where id = 1", owner+t); err != nil {
		l.stop(&stepError{"the other user's write", err})
	}
	r.catchUp()
	r.holds("the copy", "id v", "2|1")
}

func appLongString(l *lab) {
	t := l.table("widened", "(id int not null primary key, c varchar(4) null, b varbinary(4) null, u univarchar(4) null) lock datarows")
	l.replicate(t)
	l.exec("alter table %s modify c varchar(300) null, b varbinary(300) null, u univarchar(300) null", t)
	// Some drivers turn this option on, and it makes a silent cut an error.
	app := l.connect()
	app.exec("set string_rtruncation on")
	app.exec("insert %s values (1, replicate('a', 300), 0x%s, replicate('a', 300))", t, long[:600])
}
