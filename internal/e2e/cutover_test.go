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
	l.fails("teardown p.yaml", "since the cutover", "--force")
	l.ok(cutover, "since the cutover")
	l.expect(l.pgRows("select count(*) from orders"), "101")

	l.ok("cutover p.yaml --undo")
	l.converges("customers", "orders")
	run.interrupt()
	l.ok(cutover, "has not found it equal")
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
	l.ok(cutover, "dbo.orders: 1 row changed since --prepare, equal", "foreign key")
	l.expect(l.sqliteRows("copy.db")("select count(*) from sqlite_schema where type = 'index' and sql is not null"), "2")

	l.write(file{name: "lines", tables: "orders", target: "jsonl:-"})
	l.fails(cutover, "no tables to cut over to")
}

func TestCutover_HoldsForTheWholePipeline(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 2)
	l.ase("create table keyless (n int)")
	l.write(file{tables: "'*'", targetKeys: "existing: truncate,"})
	l.ok(catchUp)
	l.ase("insert keyless values (1)")
	l.ok("cutover p.yaml --prepare", "left for the cutover")
	l.differs(cutover, "n=1")
	l.ok("verify p.yaml --repair")
	l.ok(cutover)

	l.pgRows("create table later (id int, label text); insert into later values (9, 'live'); insert into t values (9, 'live'); insert into keyless values (9)")
	l.items("later", 1)
	l.ok("teardown p.yaml t")
	l.fails("reload p.yaml t", "has been cut over")
	l.fails(catchUp, "has been cut over")
	l.ok(cutover)
	l.expect(l.pgRows("select label from later; select label from t where id = 9"), "live", "live")

	l.ok("cutover p.yaml --undo")
	l.ok(catchUp)
	l.equal("t", "later", "keyless")
}

func TestCutover_ComparesAllOfATableInDoubt(t *testing.T) {
	for name, more := range map[string]string{"found by a run": "verify: {every: 100ms}", "unwatched": unwatched} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("t", 100)
			l.write(file{tables: "t", more: more})
			run := l.start("run p.yaml").says("following")
			l.ok("cutover p.yaml --prepare")
			l.unlogged("update t set label = 'unseen' where id = 50")
			if more != unwatched {
				run.says("differs from the source in 1 row;")
			}
			l.differs(cutover, "id=50")
		})
	}
}

func TestCutover_FailedIndexCutsNothingOver(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 2)
	l.ase("create unique index labels on t (label)")
	l.pgRows("create table t (id int primary key, label text); insert into t values (9, 'item 1')")
	l.write(file{tables: "t", targetKeys: "existing: merge,"})
	l.ok(catchUp)
	l.fails(cutover, "nothing has been cut over")
	l.expect([]string{l.status("dbo.t").State}, "following")
}

func TestPreparedIndex_LetsEveryValueShift(t *testing.T) {
	for name, target := range map[string]string{"postgres": "", "sqlite": "sqlite:copy.db"} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("spare", 1500)
			l.ase("create table t (id int primary key, place int unique)\ngo\ninsert t select id, id from spare")
			l.write(file{tables: "t", target: target, more: "follow: {poll: 20ms, batch_rows: 500}"})
			l.ok(catchUp)
			l.ok("cutover p.yaml --prepare")
			l.ase("update t set place = place + 1")
			l.ok(cutover, "1500 rows changed since --prepare, equal")
			l.ok("verify p.yaml")
		})
	}
}
