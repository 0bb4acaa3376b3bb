package ase

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A locked row outside a statement's range shows whether it keeps to the index: a scan would meet the row and time out.
func TestQueueStatementsUseIndexes(t *testing.T) {
	f := start(t, Options{}, numbers(6)+captured+fillOrders+"update orders set amount = 0")
	f.connect().play("begin tran delete chg where syphon_id = 100 delete orders where id = 50")
	f.connect().play(`
		set lock nowait
		select count(*) from chg => !12205
		select top 2 syphon_id from chg where syphon_delivered is null order by syphon_delivered, syphon_id => 1;2
		select count(*), max(syphon_id) from chg where syphon_delivered is null and syphon_id <= 9 => 9|9
		if exists (select 1 from chg where syphon_delivered is null) select 17 => 17
		select max(syphon_id) from chg where syphon_delivered is null => 128
		select t.id from orders t, chg c where c.syphon_delivered is null and c.syphon_id between 1 and 900 and c.syphon_id in (3, 128) and t.id = convert(int, c.id) order by c.syphon_id => 2;64
		select count(*) from chg c, orders t where c.syphon_delivered is null and c.syphon_id between 1 and 9 and (t.id = c.id or (t.id is null and c.id is null)) => 9
		update chg set syphon_delivered = getutcdate() where syphon_delivered is null and syphon_id between 1 and 9 select @@rowcount => 9
		delete chg where syphon_delivered is null and syphon_id between 1 and 99 select @@rowcount => 90
		select min(id) from orders select max(id) from orders select count(*) from orders where id > 50 and id <= 60 => 1;64;10
		select count(*) from orders where (id = 1 and status = 'new') or (id = 64 and status = 'old') => 1
		declare @k int set rowcount 5 select @k = id from orders where id > 40 order by id set rowcount 0 select @k => 45`)
}

// Every query must give the same rows with indexes as without, after any writes, committed or not.
func TestIndexesChangeNoResult(t *testing.T) {
	must(t, flag.Set("rapid.seed", "1"))
	c := start(t, Options{}, `create table plain (id int identity, a int null, b varchar(3) null, n numeric(25,1) null)
		create table keyed (id int identity primary key, a int null, b varchar(3) null, n numeric(25,1) null) lock datarows
		create index ab on keyed (a, b) create index b on keyed (b) create index n on keyed (n)`).connect()
	values := map[string]*rapid.Generator[string]{
		"a": rapid.SampledFrom([]string{"null", "-1", "0", "1", "2"}),
		"b": rapid.SampledFrom([]string{"null", "''", "'a'", "'a '", "'ab'", "0x6100"}),
		"n": rapid.SampledFrom([]string{"null", "-99999999999999999999.5", "-0.5", "1", "99999999999999999999"}),
	}
	term := rapid.Custom(func(t *rapid.T) string {
		column := rapid.SampledFrom([]string{"a", "b", "n"}).Draw(t, "column")
		value := values[column]
		if column != "b" {
			value = rapid.OneOf(values["a"], values["n"], rapid.SampledFrom([]string{"0.55", "-0.55", "1e0"}))
		}
		op := rapid.SampledFrom([]string{"= %s", "< %s", "<= %s", "> %s", ">= %s", "in (%s, %[1]s, null)", "is null /* %s */"}).Draw(t, "op")
		return "x." + column + " " + fmt.Sprintf(op, value.Draw(t, "value"))
	})
	rapid.Check(t, func(t *rapid.T) {
		both := func(sql string) {
			plain, keyed := c.ask(strings.ReplaceAll(sql, "$T", "plain")), c.ask(strings.ReplaceAll(sql, "$T", "keyed"))
			if plain != keyed || strings.Contains(plain, "!") {
				t.Fatalf("%s\nwithout indexes: %s\nwith them: %s", sql, plain, keyed)
			}
		}
		c.want("begin tran", "")
		defer c.want(rapid.SampledFrom([]string{"commit", "rollback"}).Draw(t, "end"), "")
		for range 8 {
			where := strings.Join(rapid.SliceOfN(term, 1, 3).Draw(t, "terms"), rapid.SampledFrom([]string{" and ", " and ", " or "}).Draw(t, "joint"))
			a, b, n := values["a"].Draw(t, "a"), values["b"].Draw(t, "b"), values["n"].Draw(t, "n")
			both(fmt.Sprintf("insert $T values (%s, %s, %s)", a, b, n))
			both("select id from $T x where " + where + " order by id")
			both("select a, b from $T x where " + where + " order by a desc, b desc")
			both("select min(n) from $T x where " + where)
			both("select count(*), count(y.id) from $T x left join $T y on y.a = x.n and y.b >= x.b where " + where)
			both(rapid.SampledFrom([]string{"delete $T", "update $T set a = " + a, "update $T set b = " + b, "update $T set n = -n"}).Draw(t, "write") + " from $T x where " + where + " select @@rowcount")
		}
	})
}
