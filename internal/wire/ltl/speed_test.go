package ltl

import (
	"fmt"
	"testing"
)

// orders is a message of transactions that insert one row each.
func orders(rows int) (message []byte) {
	stamp := "1 " + tok('*', "20261020 19:51:06:013") + ","
	for i := range rows {
		tags := fmt.Sprintf("4 %s,6 0x0000000000001c6d%04x4d5953594241534570686f656e69785f74657374", at(byte(i)), i)
		message = fmt.Appendf(message, "distribute %s%s begin transaction %s npw %s osid 37  ", stamp, tags, tok('"', "_ins"), tok('"', "sa"))
		message = fmt.Appendf(message, "distribute %s applied owner =%s %s.%s yielding after %s=%s,%s,%s,%s,%s ",
			tags, tok('"', "dbo"), tok('"', "orders"), tok('!', "rs_insert"), tok('G', "order_id"), tok('0', fmt.Sprint(500000000000002+int64(i))),
			col("account_no", tok('"', "ACC-0002")), col("amount", tok('%', "250.75")), col("currency", tok('"', "USD")),
			col("created_at", tok('*', "20261020 19:51:06:720")))
		message = fmt.Appendf(message, "distribute %s%s commit transaction  ", stamp, tags)
	}
	return message
}

// convertAll does what a capture does with a message, and counts the good values.
func convertAll(p *Parser, message []byte) (values int) {
	for p.Reset(message); ; {
		c, err := p.Next()
		if err != nil {
			return values
		}
		for _, row := range [...]Row{c.Before, c.After} {
			for len(row) > 0 {
				var v Value
				if _, v, row, err = row.Next(); err == nil && convert(v) {
					values++
				}
			}
		}
	}
}

func convert(v Value) (ok bool) {
	switch v.Type {
	case Integer:
		_, ok = v.Int()
	case Numeric, Money:
		_, _, _, ok = v.Decimal(4)
	case Float:
		_, ok = v.Float(64)
	case DateTime, Date, Time:
		_, ok = v.Micros()
	default:
		ok = true
	}
	return ok
}

// BenchmarkParse charges each row with a begin and a commit, the worst case.
func BenchmarkParse(b *testing.B) {
	const rows, columns = 20, 5
	message := orders(rows)
	var p Parser
	b.SetBytes(int64(len(message)))
	b.ReportAllocs()
	for b.Loop() {
		if got := convertAll(&p, message); got != rows*columns {
			b.Fatalf("got %d values", got)
		}
	}
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
}

func TestNoAllocation(t *testing.T) {
	message := orders(2)
	for text := range grammar {
		message = append(message, distribute(9, text)...)
	}
	message = append(message, distribute(9, applied("rs_insert", " yielding after "+col("a", tok('&', "-1.23456789012345e-300"))+","+col("b", "NULL")))...)
	_, err := parseAll(message)
	check(t, err)
	var p Parser
	if got := testing.AllocsPerRun(10, func() { convertAll(&p, message) }); got != 0 {
		t.Errorf("got %v allocations", got)
	}
}
