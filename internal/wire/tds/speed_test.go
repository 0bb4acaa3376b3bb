package tds

import (
	"io"
	"testing"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

func orderColumns() []Column {
	var cols []Column
	for _, s := range []ColumnSpec{
		{Type: Int}, {Type: VarChar, Length: 50}, {Type: VarChar, Length: 20},
		{Type: Numeric, Precision: 12, Scale: 2}, {Type: DateTime},
	} {
		cols = append(cols, s.Column(ClientCapabilities()))
	}
	return cols
}

func appendOrder(dst []byte, cols []Column, id int64) []byte {
	dst = cols[0].AppendInt(append(dst, RowToken), id)
	dst = cols[1].AppendString(dst, "Customer number 1234"[:12+id%8])
	dst = cols[2].AppendString(dst, "shipped")
	dst = cols[3].AppendDecimal(dst, false, 0, uint64(id)*7)
	return cols[4].AppendMicros(dst, 1_700_000_000_000_000+id*10_000)
}

func orderPackets(rows int64) []byte {
	cols := orderColumns()
	reply := appendFormat(nil, tokenRowFmt2, cols, charset.UTF8, 30)
	for id := range rows {
		reply = appendOrder(reply, cols, id)
	}
	return packetize(packetReply, appendDone(reply, Done{}), largePacketSize-headerSize)
}

// readOrders decodes every cell of up to limit rows.
func readOrders(res *Results, limit int) (rows int, sum int64) {
	for cols := res.Columns(); rows < limit && res.Next(); rows++ {
		v := res.Values()
		_, _, amount, _ := cols[3].Decimal(v[3])
		sum += cols[0].Int(v[0]) + int64(len(v[1])+len(v[2])) + int64(amount) + cols[4].Micros(v[4])
	}
	return rows, sum
}

func TestReadingRowsDoesNotAllocate(t *testing.T) {
	const rows = 50_000 // many times the receive buffer
	res := replay(orderPackets(2*rows), 0)
	res.NextResult()
	allocs := testing.AllocsPerRun(1, func() {
		if n, _ := readOrders(res, rows); n != rows {
			t.Fatalf("read %d rows: %v", n, res.Err())
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations for %d rows", allocs, rows)
	}
}

func TestWritingRepliesDoesNotAllocate(t *testing.T) {
	sc := &ServerConn{charset: charset.UTF8, w: newPacketWriter(io.Discard, packetReply)}
	cols, message := orderColumns(), &Error{Number: 1, Message: "text"}
	var row []byte
	allocs := testing.AllocsPerRun(5, func() {
		sc.WriteColumns(cols)
		for id := range int64(5000) {
			row = appendOrder(row[:0], cols, id)
			sc.WriteRows(row)
		}
		sc.WriteDone(Done{})
		sc.WriteMessage(message)
		sc.WriteEnvChange(EnvDatabase, "new", "old")
		sc.WriteReturnStatus(0)
		check(t, sc.EndReply(Done{}))
	})
	if allocs != 0 {
		t.Errorf("%v allocations for a reply", allocs)
	}
}

func BenchmarkReadRows(b *testing.B) {
	const rows = 1_000_000
	packets := orderPackets(rows)
	b.SetBytes(int64(len(packets)))
	for b.Loop() {
		res := replay(packets, 0)
		res.NextResult()
		if n, _ := readOrders(res, rows); n != rows {
			b.Fatalf("read %d rows: %v", n, res.Err())
		}
	}
	b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkWriteRows(b *testing.B) {
	sc := &ServerConn{w: newPacketWriter(io.Discard, packetReply)}
	sc.w.size = largePacketSize
	cols := orderColumns()
	var row []byte
	for id := int64(0); b.Loop(); id++ {
		row = appendOrder(row[:0], cols, id)
		sc.WriteRows(row)
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "rows/s")
}
