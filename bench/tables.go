package main

import (
	"fmt"
	"strings"
)

// table is a table to measure with. Its key is id, and it has a status.
type table struct {
	name    string
	columns []column
}

// column has an expression for its value in row number n.
type column struct{ name, typ, value string }

var orders = table{"orders", []column{
	{"id", "int not null", "n"},
	{"customer", "varchar(50) not null", "'customer-' + convert(varchar(10), n)"},
	{"status", "varchar(20) null", "'new'"},
	{"amount", "numeric(12,2) null", "convert(numeric(12,2), n * 1.5)"},
	{"created", "datetime null", "dateadd(second, n, '20240101')"},
}}

// wide has 40 columns, of types that every peer can read.
var wide = func() table {
	kinds := []column{
		{"city", "varchar(40) null", "'Zürich-Höngg ' + convert(varchar(10), n % 977)"},
		{"quantity", "int null", "n % 10007"},
		{"price", "numeric(18,4) null", "convert(numeric(18,4), n * 0.37)"},
		{"title", "univarchar(20) null", "'東京都 ' + convert(varchar(10), n % 89)"},
		{"weight", "float null", "n / 7e0"},
		{"seen", "datetime null", "case when n % 5 = 0 then null else dateadd(minute, n % 500000, '20200101') end"},
		{"code", "char(8) not null", "'Ω' + convert(varchar(6), n % 1000)"},
		{"serial", "bigint null", "convert(bigint, n) * 1000003"},
		{"fee", "money null", "convert(money, n % 5000)"},
		{"flag", "bit not null", "n % 2"},
		{"level", "smallint null", "n % 30000"},
		{"remark", "varchar(100) null", "case when n % 3 = 0 then 'доставка до двери, после обеда' else null end"},
	}
	t := table{"wide", append([]column{}, orders.columns...)}
	for i := 0; len(t.columns) < 40; i++ {
		c := kinds[i%len(kinds)]
		c.name += fmt.Sprint(1 + i/len(kinds))
		t.columns = append(t.columns, c)
	}
	return t
}()

func (t table) list(text func(column) string) string {
	parts := make([]string, len(t.columns))
	for i, c := range t.columns {
		parts[i] = text(c)
	}
	return strings.Join(parts, ", ")
}

// insert is the statement that adds the rows after first, up to last.
func (t table) insert(first, last int) string {
	return fmt.Sprintf("insert %s select %s from numbers where n > %d and n <= %d", t.name, t.list(func(c column) string { return c.value }), first, last)
}

// numbers makes the table that the others' rows are made from.
func (r *rig) numbers(count int) {
	r.ase("create table numbers (n int not null primary key)\ngo\ninsert numbers values (1)")
	for have := 1; have < count; have *= 2 {
		r.ase("insert numbers select n + %d from numbers where n <= %d", have, count-have)
	}
}

// create makes the table on the source, with that many rows.
func (r *rig) create(t table, rows int) {
	r.ase("create table %s (%s, primary key (id)) lock datarows", t.name, t.list(func(c column) string { return c.name + " " + c.typ }))
	r.grow(t, 0, rows)
}

func (r *rig) grow(t table, from, to int) {
	const step = 100_000
	for ; from < to; from += step {
		r.ase("%s", t.insert(from, min(from+step, to)))
	}
}
