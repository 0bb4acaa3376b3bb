package ase

import (
	"fmt"
	"testing"
)

func TestTrigger_Images(t *testing.T) {
	start(t, Options{}, numbers(2)+captured+fillOrders).connect().play(`
		update orders set amount = 0 where id < 3 select @@rowcount, @@identity => 2|0
		select syphon_id, op, id, amount from chg => 1|B|1|1.50;2|U|1|0.00;3|B|2|3.00;4|U|2|0.00
		delete chg update orders set id = id where id = 1 select op from chg => B;U
		delete chg update orders set id = 9 where id = 1 select op, id from chg => D|1;B|1;U|9
		delete chg begin tran update orders set amount = 1 rollback select count(*) from chg => 0
		alter table orders disable trigger update orders set amount = 1 alter table orders enable trigger orders_u
		set triggers off update orders set amount = 2 set triggers on select count(*) from chg => 0
		set rowcount 1 update orders set amount = 3 set rowcount 0 select op from chg => B
		drop table chg
		update orders set amount = 4 => !208
		select max(amount) from orders => 3.00
	`)
}

func TestTrigger_Control(t *testing.T) {
	start(t, Options{}, "create table t (id int identity, v int, x text null) create table log (id int identity, n int unique) insert log values (-1)").connect().play(`
		create trigger bad on t for insert as select x from inserted => !311
		create trigger bad on t for insert as select nope from inserted => !207
		create trigger ti on t for insert as declare @n int select @n = @@rowcount * 100 + @@trancount * 10 insert log select @n + max(v) from inserted
		insert t (v) values (1) select @@identity, @@rowcount select max(n) from log => 1|1;111
		begin tran insert log values (0) insert t (v) values (2) commit select max(n) from log => 122
		insert t (v) values (1) select 'not reached' => !2601
		create trigger tu on t for update as if exists (select 1 from inserted where v = 7) rollback trigger if exists (select 1 from inserted where v = 8) rollback tran update t set v = t.v + 100 from inserted i where i.id = t.id and t.v < 300
		begin tran update t set v = 7 select @@trancount, max(v) from t commit => 1|2
		update t set v = 8 where id = 1 select 'not reached'
		update t set v = 3 where id = 2 select v from t where id = 2 => 103
		set self_recursion on update t set v = 3 where id = 2 => !217
	`)
}

func TestTrigger_Versions(t *testing.T) {
	const script = `create table t (v int) create table log (who char(1))
		go
		create trigger a on t for insert, delete as insert log values ('a')
		go
		create trigger b on t for insert as insert log values ('b')`
	const names = "select object_name(instrig), object_name(deltrig) from sysobjects where name = 't'"
	start(t, Options{Version: "15.7"}, script).connect().play(`
		insert t values (1) delete t select who from log => b;a
		` + names + ` => b|a
		create trigger b on t for insert as insert log values ('B')
		create or replace trigger b on t for insert as return => !156
		create trigger c on t for insert order 1 as return => !156
		select count(*) from sysconstraints => 0`)
	start(t, Options{}, script).connect().play(`
		create trigger b on t for insert as return => !2714
		create or replace trigger c on t for insert order 1 as insert log values ('c')
		insert t values (1) select who from log => c;a;b
		` + names + ` => a|a
		alter table t disable trigger b alter table t disable trigger a
		select object_name(constrid), colid, status from sysconstraints where tableid = object_id('t') => b|0|1280;c|1|256
		select sysstat2 & 7340032 from sysobjects where name = 't' => 3145728
		drop trigger a
		sp_helptrigger 'dbo.t' => c|insert|1|enabled;b|insert|no order|disabled`)
}

// An audit table kept by three hand-written triggers, through a day's work on 5,000 orders.
func TestTrigger_AuditTrail(t *testing.T) {
	script := `create table dbo.orders (id int not null, status varchar(20) null, amount numeric(12,2) null, notes text null, primary key (id))
		create table dbo.trail (seq bigint identity primary key, op char(1), id int null, amount numeric(12,2) null)
		declare @i int select @i = 1
		while @i <= 5000 begin
			insert dbo.orders values (@i, 'new', @i * 1.5, case when @i % 500 = 0 then 'note ' + convert(varchar(10), @i) else null end)
			select @i = @i + 1
		end`
	for event, image := range map[string]string{"insert": "inserted", "update": "inserted", "delete": "deleted"} {
		script += fmt.Sprintf("\ngo\nCREATE TRIGGER on_%s ON dbo.orders FOR %[1]s AS BEGIN INSERT INTO trail SELECT '%.1[1]s', id, amount FROM %s END", event, image)
	}
	start(t, Options{}, script).connect().play(`
		insert dbo.orders values (900001, 'new', 99.50, 'first') delete from dbo.orders where id = 6 update dbo.orders set id = 7000 where id = 7
		begin tran insert dbo.orders (id) values (900003) rollback tran
		update dbo.orders set notes = 'changed' where id = 900001
		select * from trail order by seq => 1|i|900001|99.50;2|d|6|9.00;3|u|7000|10.50;5|u|900001|99.50
		update dbo.orders set amount = amount + 1 where id between 100 and 1099
		select amount, notes from dbo.orders where id in (100, 500, 1099) => 151.00|NULL;751.00|note 500;1649.50|NULL
		truncate table dbo.orders select count(*), max(seq) from trail => 1004|1005`)
}
