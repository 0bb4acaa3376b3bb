package postgres

import (
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	tt "github.com/syphon-cdc/syphon/internal/target/targettest"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

const (
	blockRows = 1000
	pathRows  = 1000 * blockRows
)

// serveOrders answers every select with the same rows, encoded beforehand, so
// that it allocates nothing and takes little of the time.
func serveOrders(nc net.Conn) {
	sc, err := tds.Accept(nc, tds.ServerConfig{Name: "ORDERS"})
	if err != nil {
		return
	}
	defer func() { _ = sc.Close() }()
	c := []tds.Column{
		sc.Column(tds.ColumnSpec{Type: tds.Int}),
		sc.Column(tds.ColumnSpec{Type: tds.VarChar, Length: 50}),
		sc.Column(tds.ColumnSpec{Type: tds.VarChar, Length: 20, Nullable: true}),
		sc.Column(tds.ColumnSpec{Type: tds.Numeric, Precision: 12, Scale: 2, Nullable: true}),
		sc.Column(tds.ColumnSpec{Type: tds.DateTime, Nullable: true}),
	}
	var block []byte
	for n := int64(500_000); n < 500_000+blockRows; n++ {
		block = c[1].AppendString(c[0].AppendInt(append(block, tds.RowToken), n), fmt.Sprint("customer-", n))
		block = c[4].AppendMicros(c[3].AppendDecimal(c[2].AppendString(block, "new"), false, 0, uint64(n*150)), 1.7e15+n*1e6)
	}
	for err = sc.Welcome("demo", charset.UTF8); err == nil; err = sc.EndReply(tds.Done{}) {
		_, sql, err := sc.ReadRequest()
		if err != nil {
			return
		}
		if strings.Contains(string(sql), "[orders]") {
			sc.WriteColumns(c)
			for range pathRows / blockRows {
				sc.WriteRows(block)
			}
		}
	}
}

// tdsToCopy returns a function that does all of a chunk's work, from a loopback
// socket to the bytes of COPY, and returns how many allocations that took.
func tdsToCopy(tb testing.TB) func() uint64 {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = listener.Close() })
	go func() {
		for nc, err := listener.Accept(); err == nil; nc, err = listener.Accept() {
			go serveOrders(nc)
		}
	}()
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	settings, err := config.ForSource(config.Endpoint{Host: host, Port: port, User: "sa", Database: "demo"}, config.TLS{}, "")
	if err != nil {
		tb.Fatal(err)
	}
	settings.PasswordEncryption = "off"
	source, err := ase.New(settings)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(source.Close)
	orders := tt.Table("orders", 1, tt.Col("id", change.Int32), tt.Col("customer", change.Varchar, 50), tt.Opt("status", change.Varchar, 20),
		tt.Opt("amount", change.Numeric, 12, 2), tt.Opt("created", change.Timestamp))
	table := &pipeline.Table{Table: orders, Definition: &pipeline.Definition{}, Settings: &config.Table{Trim: new(false)}}
	for i, c := range table.Columns {
		table.Defined = append(table.Defined, i)
		table.Definition.Columns = append(table.Definition.Columns, pipeline.ColumnDefinition{Name: c.Source, Type: c.Type, Size: c.Type.Length})
	}
	encode := copyEncoder(table.Table)
	return func() uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		rows, err := source.Read(tb.Context(), table, pipeline.Range{}, 1024)
		if err != nil {
			tb.Fatal(err)
		}
		defer rows.Close()
		count := 0
		batch, err := rows.Next()
		for ; err == nil; batch, err = rows.Next() {
			encode(batch)
			count += len(batch.Events)
		}
		if !errors.Is(err, io.EOF) || count != pathRows {
			tb.Fatalf("read %d rows: %v", count, err)
		}
		runtime.ReadMemStats(&after)
		return after.Mallocs - before.Mallocs
	}
}

// copyEncoder returns a function that does Load's work for each row of a
// batch, short of writing to the socket.
func copyEncoder(table *change.Table) func(*change.Batch) {
	var codecs []codec
	for _, c := range table.Columns {
		codecs = append(codecs, codec{natural[c.Type.Kind].format, c.Type.Kind, c.Type.Scale})
	}
	var o output
	var keys keyLog
	return func(b *change.Batch) {
		o.reset()
		keys.reset(table)
		for _, e := range b.Events {
			row := b.Row(e.After)
			o.tuple(codecs, row)
			keys.add(row)
		}
	}
}

func TestTDSToCopy_AllocatesNothingPerRow(t *testing.T) {
	copyOnce := tdsToCopy(t)
	copyOnce() // connects, and grows the buffers
	if n := copyOnce(); n > pathRows/blockRows {
		t.Errorf("%d allocations for %d rows", n, pathRows)
	}
}

func BenchmarkTDSToCopy(b *testing.B) {
	copyOnce := tdsToCopy(b)
	copyOnce()
	var allocations uint64
	for b.Loop() {
		allocations += copyOnce()
	}
	b.ReportMetric(float64(allocations)/float64(b.N), "allocs/query")
	b.ReportMetric(float64(b.N)*pathRows/b.Elapsed().Seconds(), "rows/s")
}
