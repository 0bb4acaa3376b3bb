package ase

import (
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

func TestCatalog(t *testing.T) {
	body := "create trigger long on [my table] for delete as return /*" + strings.Repeat(" ", 600) + "*/"
	c := start(t, Options{}, `sp_addtype code, 'univarchar(60)', 'null'
		go
		create table [my table] (id int identity primary key, k code, c char(4) null, n nchar(2), d decimal(9,2), f float(10), e as id + 1) lock datarows with identity_gap = 50
		create unique index fx on [my table] (id, upper(c))
		go
`+body).connect()
	c.play(`
		select type, sysstat2, object_name(deltrig) from sysobjects where id = object_id('dbo.[my table]') => U |32840|long
		select c.name, t.name, c.type, c.length, c.status, c.status2, c.status3 from syscolumns c, systypes t where c.usertype = t.usertype and c.id = object_id('my table') order by colid => id|int|56|4|128|NULL|0;k|code|155|120|8|NULL|0;c|char|39|4|8|NULL|0;n|nchar|47|6|0|NULL|0;d|decimal|55|5|0|NULL|0;f|real|59|4|0|NULL|0;e|int|38|4|8|16|0;sybfi3_1|varchar|39|4|8|48|1
		select indid, status, keycnt, identitygap, index_col('my table', indid, 2, 1) from sysindexes => 0|0|0|50|NULL;2|2050|2|NULL|NULL;3|2|3|NULL|sybfi3_1
		select colid, datalength(text) from syscomments where id = object_id('long') => 1|255;2|255;3|149
		insert [my table] (c, n, d, f) values ('a', 'b', 1, 2) select row_count(db_id(), object_id('my table')) => 1
		select * from [my table] where e = 0
		grant create table to public select id, uid, action, protecttype from sysprotects => 0|0|198|1
		select db_name(), user_name(), suser_name(), proc_role('sa_role'), @@maxpagesize => demo|dbo|sa|1|2048
		select name from master..sysdatabases => master;tempdb;demo
		select name from sysdatabases => !208`)
	if got := strings.ReplaceAll(c.ask("select text from syscomments where id = object_id('long') order by number, colid2, colid"), ";", ""); got != body {
		t.Errorf("the text is %q", got)
	}
}

func TestConstraintCatalog(t *testing.T) {
	f := start(t, Options{}, `
		create table p (a int, b int, id int identity, constraint pk primary key (b desc, a))
		create table k (x int default 7, y int constraint positive check (y > 0), z as x + y,
			constraint fk foreign key (y, x) references p (b, a), constraint ordered check (x < y))
		go
		create trigger g on p for insert as select 'fired'
		go
		create login app with password secret12 default database demo exec sp_adduser app`)
	f.connect().play(`
		select object_name(constrid), object_name(tableid), object_name(reftabid), indexid, keycnt, fokey1, fokey2, fokey16, refkey1, refkey2, refkey16 from sysreferences => fk|k|p|1|2|2|1|0|2|1|0
		select c.name, m.text from syscolumns c, syscomments m where m.id = c.cdefault => x|DEFAULT  7
		select k.colid, k.status, m.text from sysconstraints k left join syscomments m on m.id = k.constrid order by 1, 2 => 0|64|NULL;0|128|CHECK (x < y);2|128|CHECK (y > 0);3|256|AS x + y
		select index_colorder('p', 1, 1), index_colorder('p', 1, 2), index_colorder('p', 1, 3) => DESC|ASC|NULL
		insert p values (1, 1) => fired
		set triggers off insert p values (2, 2) set triggers on
		truncate table p select row_count(db_id(), object_id('p')), next_identity('p'), next_identity('k') => 0|3|NULL`)
	f.connectAs("app", "secret12", "").play("set triggers off => !10353")
}

func TestLoginsAndRights(t *testing.T) {
	f := start(t, Options{}, "create table dbo.items (id int, name varchar(30))")
	sa := f.connect()
	sa.play("sp_addlogin capture, secret12\nsp_addlogin app, 'secret34', demo\nsp_adduser app")
	for _, config := range []tds.Config{{User: "capture", Password: "wrong"}, {User: "nobody", Password: "secret12"}} {
		config.Addr = f.addr
		if _, err := tds.Connect(t.Context(), config); err == nil || !strings.Contains(err.Error(), "4002") {
			t.Errorf("login as %s: %v", config.User, err)
		}
	}
	c := f.connectAs("capture", "secret12", "")
	c.says("use demo", "Server user id 3 is not a valid user in database 'demo'")
	sa.play("sp_addalias capture, dbo")
	c.play("use demo select user_name() => dbo")
	const changes = "create table capture.dbo_items_CDC (GS_ID bigint identity primary key, TIMESTAMP datetime, OPERATION char(1), id int null)"
	c.says(changes, "User name capture does not exist in sysusers.")
	sa.play("sp_dropalias capture\nsp_adduser capture, capture")
	c.says(changes, "Permission denied, database demo, owner dbo. You need the following permission(s) to run this command: CREATE TABLE.")
	c.says("select * from items", "SELECT permission denied on object items, database demo, owner dbo")
	sa.play("grant create table to capture grant select on dbo.items to capture grant all on items to app")
	c.play(changes + " select * from items")
	const trigger = "CREATE TRIGGER items_insert ON dbo.items FOR INSERT AS BEGIN INSERT INTO capture.dbo_items_CDC (TIMESTAMP, OPERATION, id) SELECT GETDATE(), 'I', id FROM inserted END"
	c.says(trigger, "CREATE TRIGGER permission denied on object items, database demo, owner dbo")
	c.says("create table dbo.x (i int)", "You must have any of the following role(s) to execute this command/procedure: 'sa_role' .")
	sa.play("use master grant role sa_role to capture use demo")
	sa.says("sp_displaylogin capture", "sa_role (default ON)")
	c.play(trigger)
	sa.play("select u.name, o.name from sysobjects o, sysusers u where o.uid = u.uid and o.type in ('U', 'TR') order by o.name => capture|dbo_items_CDC;dbo|items;dbo|items_insert")
	sa.says("sp_helptext items_insert", "FOR INSERT")

	// The trigger and the table that it writes have different owners, so the writer needs a right to both.
	app := f.connectAs("app", "secret34", "")
	app.play("insert items values (1, 'a') => !10330")
	sa.play("grant insert on capture.dbo_items_CDC to public create table audit (id int)\ncreate trigger audited on items for insert as insert audit select id from inserted")
	app.play("insert items values (1, 'a')\nselect * from audit => !10330")
	sa.play("update capture.dbo_items_CDC set TIMESTAMP = dateadd(hour, -48, TIMESTAMP) where GS_ID <= 600 select @@rowcount, count(*) from audit => 1|1")
	sa.play("revoke select on items from app drop table capture.dbo_items_CDC")
	app.play("select * from items => !10330")
	app.says("insert items values (2, 'b')", "capture.dbo_items_CDC not found. Specify owner.objectname")
}

func TestDependenciesAndHiddenText(t *testing.T) {
	c := start(t, Options{}, "create table a (i int) create table b (i int) create table c (i int)").connect()
	c.play(`
		create view v as select a.i from a, b
		create trigger g on a for insert as if 1 = 0 insert b select i from inserted delete b where i in (select i from c)
		create proc p as create table #t (i int) update c set i = 1 select * from v
		create proc q as exec p
		select object_name(id), object_name(depid) from sysdepends order by 1, 2 => g|a;g|b;g|c;p|c;p|v;q|p;v|a;v|b
		drop table c drop view v
		create table c (i int)
		select object_name(id), object_name(depid) from sysdepends order by 1, 2 => g|a;g|b;q|p
		select text, status from syscomments where id = object_id('q') => create proc q as exec p|0
		sp_hidetext q
		select text, status from syscomments where id = object_id('q') => NULL|1
		sp_helptext q => !18406
		sp_hidetext nothing => !17461`)
}

func TestSchemaCountRises(t *testing.T) {
	c := start(t, Options{}, "create table a (i int)").connect()
	const count = "select schemacnt from sysobjects where id = object_id('a')"
	for _, sql := range []string{
		"alter table a add j int null", "alter table a modify j bigint", "alter table a drop j",
		"create trigger g on a for insert as return", "create or replace trigger g on a for delete as return",
		"alter table a disable trigger g", "alter table a enable trigger", "drop trigger g", "create index x on a (i)", "drop index a.x",
	} {
		before := c.ask(count)
		c.play(sql)
		c.want(count+" and schemacnt <= "+before, "")
	}
	c.want("insert a values (1) truncate table a "+count, c.ask(count))
}

func TestCatalogByID(t *testing.T) {
	f := start(t, Options{}, "create table a (i int check (i > 0), j int) create table b (k int)\ngo\ncreate view v as select k from b")
	f.connect().play(`
		select name from sysobjects where id in (object_id('b'), null, 77777, object_id('a'), object_id('b')) => a;b
		select name from sysobjects where id = 1.0 or id = 2.5 => sysobjects
		select o.name, c.name from syscolumns c, sysobjects o where c.id = o.id and o.id in (object_id('a'), object_id('b')) => a|i;a|j;b|k
		select o.name, k.status from sysobjects o left join sysconstraints k on k.tableid = o.id where o.id in (object_id('a'), object_id('b')) => a|128;b|NULL
		select object_name(d.depid), m.colid from sysdepends d, syscomments m where d.id = object_id('v') and m.id = d.id => b|1`)
	f.enter()
	defer f.leave()
	for _, o := range f.database("demo").objects {
		if o.system != nil && o.system.set != nil {
			t.Errorf("all of %s was read", o.name)
		}
	}
}

func TestQuit(t *testing.T) {
	f := start(t, Options{}, "create table a (i int)")
	c := f.connect()
	c.play("if 1 = 0 select syb_quit()")
	c.says("insert a values (1) begin tran insert a values (2) print 'farewell' select syb_quit() commit", "farewell")
	if _, _, err := c.rows(t.Context(), "select 1"); err == nil {
		t.Error("the connection is still open")
	}
	f.connect().play("select i from a holdlock => 1")
}
