package connect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/connect"
	sim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// BenchmarkManyTables measures what the pages ask of a source with 5,000 tables.
func BenchmarkManyTables(b *testing.B) {
	var script strings.Builder
	names := make([]string, 5000)
	for i := range names {
		names[i] = fmt.Sprintf("dbo.table_%04d", i)
		fmt.Fprintf(&script, "create table %s (id int primary key, label varchar(30) null, qty int null)\ngo\n", names[i])
	}
	l := newASE(b, sim.Options{}, script.String())
	for _, tables := range [][2]string{{"pattern", "'*'"}, {"listed", strings.Join(names, ", ")}} {
		d := document{source: l.keys(), target: "url: 'sqlite:copy.db'", tables: tables[1]}
		p, ctx := d.open(b), b.Context()
		measure := func(name string, f func() error) {
			b.Run(tables[0]+"/"+name, func(b *testing.B) {
				for b.Loop() {
					noError(b, f())
				}
			})
		}
		measure("Open", func() error { d.open(b); return nil })
		measure("List", func() error { _, err := p.Source.List(ctx); return err })
		measure("CheckSource", func() error { _, err := p.CheckSource(ctx); return err })
		measure("Preview", func() error { _, err := connect.Preview(ctx, p, names[:100]); return err })
		measure("Status", func() error { _, err := p.Status(ctx); return err })
		measure("Check", func() error { _, err := p.Check(ctx); return err })
	}
}
