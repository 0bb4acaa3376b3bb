package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

const cutover = "cutover p.yaml --quiet-for 100ms"

func shopLab(t *testing.T, target string) *lab {
	l := newLab(t, asesim.Options{})
	l.items("spare", 100)
	l.ase(`create table customers (id int identity primary key, email varchar(30) not null unique, state varchar(5) default 'new' not null) lock datarows
go
create table orders (id numeric(10,0) identity primary key, customer int not null references customers (id), total money check (total >= 0), placed datetime default getdate()) lock datarows
go
create index by_customer on orders (customer)
go
create view open_orders as select id from orders
go
create procedure tidy as delete orders where total = 0
go
insert customers (email) select label from spare
insert orders (customer, total) select id, id from customers
exec sp_chgattribute customers, 'identity_burn_max', 0, '5000'`)
	l.write(file{tables: "customers, orders", target: target})
	return l
}

func TestCutover(t *testing.T) {
	l := shopLab(t, "")
	l.fails(cutover, "its copy has not been made yet")
	run := l.start("run p.yaml").says("following table=dbo.orders").says("following table=dbo.customers")
	l.ok("cutover p.yaml --print", "create index concurrently", "not valid;", "validate constraint", "--   procedure dbo.tidy", "--   view dbo.open_orders", "--   check constraint")
	l.expect(l.pgRows("select count(*) from pg_indexes where schemaname = 'public'"), "2")

	stop := l.keepWriting(func(r *rand.Rand) string {
		return fmt.Sprintf("update orders set total = total + 1 where id = %d", 1+r.IntN(5))
	})
	l.ok("cutover p.yaml --prepare", "dbo.customers: 100 rows, equal", "Prepared")
	l.expect(l.pgRows("select count(*) from pg_indexes where schemaname = 'public'"), "4")
	l.fails(cutover, "nothing has been cut over")
	stop()
	end := l.open("insert orders (customer, total) values (1, 1)")
	l.fails(cutover, "table dbo.orders: a transaction that has written to it is still open")
	end("commit tran")

	// Only rows that have changed are read, and one of those is wrong.
	l.ase("update orders set total = 1 where id <= 5 delete orders where id = 50")
	l.converges("orders")
	l.pgRows("update orders set total = 0 where id = 3")
	l.differs(cutover, "dbo.customers: 0 rows changed since --prepare, equal", "dbo.orders: 7 rows changed since --prepare, 1 different", "id=3")
	l.ok("verify p.yaml --repair")
	if out := l.start(cutover).exits(0, "The target is ready", "procedure dbo.tidy", "complete").output(); strings.Contains(out, "comparing") {
		t.Errorf("a table was scanned:\n%s", out)
	}
	l.equal("customers", "orders")
	l.expect(l.pgRows("insert into customers (email) values ('a') returning id, state; insert into orders (customer, total) values (5001, 1) returning id, placed is not null"), "5001|new", "102|t")
	l.expect(l.pgRows("select contype, convalidated from pg_constraint where connamespace = 'public'::regnamespace and contype <> 'p' order by 1"), "f|t", "u|t")
	l.expect(l.pgRows("select count(*) from syphon.entries where key like '~%'"), "0")

	// Nothing of Syphon's touches the application's rows now.
	l.ase("delete orders where id = 1")
	l.ok("status p.yaml", "cut_over", "since the cutover")
	for _, command := range []string{"reload p.yaml --all", "resume p.yaml", "verify p.yaml --repair", "run p.yaml --from copy", "cutover p.yaml --prepare"} {
		l.fails(command, "has been cut over")
	}
	l.fails(cutover, "since the cutover")
	l.expect(l.pgRows("select count(*) from orders"), "101")

	l.ok("cutover p.yaml --undo")
	l.converges("customers", "orders")
	run.interrupt()
	l.ok(cutover, "would have spared")
	l.ok(cutover)
	l.ok("teardown p.yaml")
	l.expect(l.ourObjects())
}

func TestCutover_NoticesWhatFiredNoTrigger(t *testing.T) {
	l := shopLab(t, "")
	l.ok(catchUp)
	l.pgRows("delete from orders where id = 50")
	l.differs("cutover p.yaml --prepare", "id=50")
	l.differs(cutover, "id=50")
	l.ok("verify p.yaml --repair")
	l.ok("cutover p.yaml --prepare")
	l.unlogged("update orders set total = 0 where id = 50")
	l.differs(cutover+" --full", "id=50")
	l.ase("truncate table orders alter table customers add vip bit default 1")
	l.fails(cutover, "let `syphon run p.yaml` carry that")
	l.ok("pause p.yaml orders")
	l.fails(catchUp, "paused")
	l.ok("resume p.yaml")
	l.ok(cutover, "repairing it", "dbo.customers: 100 rows, equal", "dbo.orders: 100 rows changed")
	l.expect(l.pgRows("select count(*) from orders; select attnotnull from pg_attribute where attname = 'vip' and attrelid = 'customers'::regclass"), "0", "t")
}

func TestCutover_OtherTargets(t *testing.T) {
	l := shopLab(t, "sqlite:copy.db")
	l.ok(catchUp)
	l.ok("cutover p.yaml --prepare")
	l.ase("delete orders where id = 1")
	l.ok(cutover, "dbo.orders: 1 rows changed since --prepare, equal", "foreign key")
	l.expect(l.sqliteRows("copy.db")("select count(*) from sqlite_schema where type = 'index' and sql is not null"), "2")

	l.write(file{name: "lines", tables: "orders", target: "jsonl:-"})
	l.fails(cutover, "no tables to cut over to")
}
