package ase

import (
	"fmt"
	"strings"
	"testing"
)

const millionDoublings = 20

func (c *client) count(sql string) (rows int) {
	res, err := c.Query(c.t.Context(), sql)
	must(c.t, err)
	for res.NextResult() {
		for res.Next() {
			rows++
		}
	}
	must(c.t, res.Close())
	return rows
}

func reportRows(b *testing.B, each int) {
	b.ReportMetric(float64(each*b.N)/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkScan(b *testing.B) {
	c := start(b, Options{}, numbers(millionDoublings)+captured+fillOrders).connect()
	for b.Loop() {
		if n := c.count("select * from orders where id > 0"); n != 1<<millionDoublings {
			b.Fatalf("read %d rows", n)
		}
	}
	reportRows(b, 1<<millionDoublings)
}

func BenchmarkInsertSelect(b *testing.B) {
	f := start(b, Options{}, numbers(millionDoublings)+captured)
	for b.Loop() {
		must(b, f.Run(b.Context(), "truncate table orders "+fillOrders))
	}
	reportRows(b, 1<<millionDoublings)
}

func BenchmarkUpdateWithTrigger(b *testing.B) {
	c := start(b, Options{}, numbers(millionDoublings)+captured+fillOrders).connect()
	for b.Loop() {
		c.play("truncate table chg update orders set amount = amount + 1")
	}
	reportRows(b, 1<<millionDoublings)
}

func BenchmarkPurge(b *testing.B) {
	c := start(b, Options{}, numbers(millionDoublings-1)+captured+fillOrders).connect()
	for b.Loop() {
		b.StopTimer()
		c.play("update orders set amount = 1")
		b.StartTimer()
		c.play("set rowcount 150 delete chg where syphon_delivered is null while @@rowcount > 0 delete chg where syphon_delivered is null and syphon_id > 0 set rowcount 0")
	}
	reportRows(b, 1<<millionDoublings)
}

func BenchmarkSmallStatements(b *testing.B) {
	c := start(b, Options{}, numbers(10)+captured+fillOrders).connect()
	for name, statement := range map[string]string{
		"poll":   "if exists (select 1 from chg where syphon_delivered is null and syphon_id < 0) select 17\n",
		"update": "update orders set amount = amount + 1 where id = 77\n",
	} {
		for novelty, step := range map[string]int{"new": 1, "repeated": 0} {
			b.Run(name+"/"+novelty, func(b *testing.B) {
				batch, n := strings.Repeat(statement, 1000), 0
				for b.Loop() {
					n += step
					c.want(fmt.Sprint(batch, "-- ", n), "")
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(1000*b.N), "ns/statement")
			})
		}
	}
}

func BenchmarkLargeCatalog(b *testing.B) {
	var script strings.Builder
	for i := range 2500 {
		fmt.Fprintf(&script, "create table t%d (id int primary key, a int, b int, c int)\ngo\ncreate trigger g%[1]d on t%[1]d for insert as return\ngo\n", i)
	}
	c := start(b, Options{}, script.String()).connect()
	ids := strings.ReplaceAll(c.ask("select id from sysobjects where type = 'U'"), ";", ", ")
	for b.Loop() {
		n := c.count(`grant select on t1 to public
			select o.name, c.name, t.name, g.name from sysusers u, systypes t, syscolumns c, sysobjects o, sysobjects g
			where o.uid = u.uid and c.id = o.id and t.usertype = c.usertype and g.deltrig = o.id and o.id in (` + ids + ") order by o.id, c.colid")
		if n != 10000 {
			b.Fatalf("read %d rows", n)
		}
	}
}

func BenchmarkCatalogByID(b *testing.B) {
	var script strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&script, "create table t%d (id int)\ngo\ncreate trigger g%[1]d on t%[1]d for insert as delete t0\ngo\n", i)
	}
	c := start(b, Options{}, script.String()).connect()
	ids := strings.ReplaceAll(c.ask("select id from sysobjects where name in ('t7', 'g7')"), ";", ", ")
	batch := "grant select on t1 to public select 1 from sysconstraints where tableid in (" + ids + ")"
	for _, name := range []string{"sysobjects", "syscolumns", "syscomments", "sysdepends"} {
		batch += " select id from " + name + " where id in (" + ids + ")"
	}
	for b.Loop() {
		if n := c.count(batch); n != 5 {
			b.Fatalf("read %d rows", n)
		}
	}
}
