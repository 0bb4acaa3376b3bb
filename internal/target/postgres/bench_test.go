package postgres_test

import (
	"fmt"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	tt "github.com/syphon-cdc/syphon/internal/target/targettest"
)

func durable(t testing.TB) *database {
	return connect(t, pgtest.NewServer(t, pgtest.Options{Durable: true}).URL("postgres"))
}

func BenchmarkTarget(b *testing.B) {
	tt.Benchmark(b, func(t testing.TB) tt.Place { return durable(t).place() })
}

// BenchmarkServerUpsert is the yardstick for Apply/1x20000: the same rows,
// already in the server.
func BenchmarkServerUpsert(b *testing.B) {
	const rows = 20_000
	db, table := durable(b), tt.Orders("orders")
	d := tt.NewDriver(b, db.place())
	d.Copy(table)
	d.OK(d.Target.Apply(b.Context(), []*change.Batch{tt.OrdersBatch(table, change.Insert, 0, rows)}, d.Mark()))
	db.run("create table staged as table orders")
	for b.Loop() {
		db.run(`insert into orders table staged on conflict (id) do update
			set customer = excluded.customer, amount = excluded.amount, placed = excluded.placed, note = excluded.note`)
	}
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkCheck800Tables(b *testing.B) {
	_, d := setUp(b)
	tables := make([]*change.Table, 800)
	for i := range tables {
		tables[i] = tt.Orders(fmt.Sprint("orders", i))
		d.Copy(tables[i])
	}
	for b.Loop() {
		d.Check(tables...)
	}
}
