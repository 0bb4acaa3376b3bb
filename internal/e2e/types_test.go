package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// typeCases gives each type's PostgreSQL type, and its least and greatest
// values, first as ASE literals and then as PostgreSQL prints them.
var typeCases = []struct{ ase, postgres, low, high, wantLow, wantHigh string }{
	{"bit", "boolean", "0", "1", "f", "t"},
	{"tinyint", "smallint", "0", "255", "0", "255"},
	{"smallint", "smallint", "-32768", "32767", "-32768", "32767"},
	{"int", "integer", "-2147483648", "2147483647", "-2147483648", "2147483647"},
	{"bigint", "bigint", "-9223372036854775808", "9223372036854775807", "-9223372036854775808", "9223372036854775807"},
	{"unsigned smallint", "integer", "0", "65535", "0", "65535"},
	{"unsigned int", "bigint", "0", "4294967295", "0", "4294967295"},
	{"unsigned bigint", "numeric(20,0)", "0", "18446744073709551615", "0", "18446744073709551615"},
	{"numeric(38,0)", "numeric(38,0)", "-" + nines, nines, "-" + nines, nines},
	{"numeric(38,38)", "numeric(38,38)", "-." + nines, "." + nines, "-0." + nines, "0." + nines},
	{"decimal(3,2)", "numeric(3,2)", "-0.05", "9.99", "-0.05", "9.99"},
	{"numeric(24,6)", "numeric(24,6)", "-999999999999999999.999999", "999999999999999999.999999", "-999999999999999999.999999", "999999999999999999.999999"},
	{"money", "numeric(19,4)", "-922337203685477.5808", "922337203685477.5807", "-922337203685477.5808", "922337203685477.5807"},
	{"smallmoney", "numeric(10,4)", "-214748.3648", "214748.3647", "-214748.3648", "214748.3647"},
	{"real", "real", "-3.4028234e38", "3.4028234e38", "-3.4028235e+38", "3.4028235e+38"},
	{"float(8)", "real", "1.17549435e-38", "0.1", "1.1754944e-38", "0.1"},
	{"float", "double precision", "-1.7976931348623157e308", "1.7976931348623157e308", "-1.7976931348623157e+308", "1.7976931348623157e+308"},
	{"double precision", "double precision", "2.2250738585072014e-308", "0.1", "2.2250738585072014e-308", "0.1"},
	{"char(5)", "character(5)", "''", "'é~~~'", "     ", "é~~~ "},
	{"nchar(2)", "character(2)", "'a'", "'你好'", "a ", "你好"},
	{"unichar(3)", "character(3)", "''", "'😀z'", "   ", "😀z "},
	{"varchar(6)", "character varying(6)", "''", `'a''"\|b'`, " ", `a'"\|b`},
	{"nvarchar(2)", "character varying(2)", "' '", "'你好'", " ", "你好"},
	{"univarchar(4)", "character varying(4)", "''", "'😀😀'", " ", "😀😀"},
	{"sysname", "character varying(30)", "'a  '", "replicate('z', 30)", "a", strings.Repeat("z", 30)},
	{"text", "text", "''", "'long é  '", " ", "long é  "},
	{"unitext", "text", "'a'", "'😀 long'", "a", "😀 long"},
	{"binary(4)", "bytea", "0x00", "0xffffff00", `\x00000000`, `\xffffff00`},
	{"varbinary(4)", "bytea", "0x00", "0xffffffff", `\x00`, `\xffffffff`},
	{"image", "bytea", "0x00", "0xff0000", `\x00`, `\xff0000`},
	{"date", "date", "'0001-01-01'", "'9999-12-31'", "0001-01-01", "9999-12-31"},
	{"time", "time without time zone", "'00:00:00'", "'23:59:59.996'", "00:00:00", "23:59:59.996"},
	{"bigtime", "time without time zone", "'00:00:00.000001'", "'23:59:59.999999'", "00:00:00.000001", "23:59:59.999999"},
	{"smalldatetime", "timestamp without time zone", "'1900-01-01 00:00'", "'2079-06-06 23:59'", "1900-01-01 00:00:00", "2079-06-06 23:59:00"},
	{"datetime", "timestamp without time zone", "'1753-01-01 00:00:00.003'", "'9999-12-31 23:59:59.996'", "1753-01-01 00:00:00.003", "9999-12-31 23:59:59.996"},
	{"bigdatetime", "timestamp without time zone", "'0001-01-01 00:00:00.000001'", "'9999-12-31 23:59:59.999999'", "0001-01-01 00:00:00.000001", "9999-12-31 23:59:59.999999"},
	// Clocks skipped these times in New York and on Lord Howe Island.
	{"datetime", "timestamp without time zone", "'2024-03-10 02:30:00'", "'2024-10-06 02:15:00'", "2024-03-10 02:30:00", "2024-10-06 02:15:00"},
}

const nines = "99999999999999999999999999999999999999"

// typeTables makes a table for each case, with the type both not null and
// nullable, since ASE stores and sends the two differently. It returns the
// script that adds the three rows from an id on.
func typeTables(l *lab) func(first int) string {
	for i, c := range typeCases {
		nullable := c.ase + " null"
		if c.ase == "bit" {
			nullable = "tinyint null"
		}
		l.ase(fmt.Sprintf("create table t%d (id int primary key, fixed %s not null, nullable %s)", i, c.ase, nullable))
	}
	return func(first int) (script string) {
		for i, c := range typeCases {
			script += fmt.Sprintf("insert t%[1]d values (%[2]d, %[3]s, %[3]s) insert t%[1]d values (%[2]d + 1, %[4]s, %[4]s) insert t%[1]d values (%[2]d + 2, %[3]s, null)\n",
				i, first, c.low, c.high)
		}
		return script
	}
}

func TestTypes_SameByCopyAndCapture(t *testing.T) {
	for _, c := range []struct{ zone, before string }{
		{zone: "UTC"},
		{zone: "America/New_York"},
		// Here changed rows are read again by key, and not from their images.
		{zone: "Australia/Lord_Howe", before: "sp_configure 'identity grab size', 10"},
	} {
		t.Run(c.zone, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.env = []string{"TZ=" + c.zone, "PGTZ=" + c.zone}
			l.ase(c.before)
			insert := typeTables(l)
			l.write(file{tables: "'t*'"})
			l.ase(insert(10))
			l.ok(catchUp)
			l.ase(insert(20))
			l.ok(catchUp)
			for i, c := range typeCases {
				low, high := c.wantLow, c.wantHigh
				if c.ase == "bit" {
					low, high = c.low, c.high
				}
				want := []string{c.wantLow + "|" + low, c.wantHigh + "|" + high, c.wantLow + "|NULL"}
				if got := l.pgRows(fmt.Sprintf("select fixed, nullable from t%d order by id", i)); !slices.Equal(got, slices.Concat(want, want)) {
					t.Errorf("%s: got %q, want %q by copy and again by capture", c.ase, got, want)
				}
				if got := l.columnTypes(fmt.Sprint("t", i))[1]; got != "fixed "+c.postgres {
					t.Errorf("%s: became %s, want %s", c.ase, got, c.postgres)
				}
			}
		})
	}
}

func (l *lab) columnTypes(table string) []string {
	l.t.Helper()
	return l.pgRows(fmt.Sprintf("select attname || ' ' || format_type(atttypid, atttypmod) from pg_attribute where attrelid = '%s'::regclass and attnum > 0 order by attnum", table))
}

// PostgreSQL pads char values itself, and could hide a difference that JSON shows.
func TestTypes_SameInJSON(t *testing.T) {
	l := newLab(t, asesim.Options{})
	insert := typeTables(l)
	l.write(file{tables: "'t*'", target: "jsonl:-"})
	l.ase(insert(10))
	copied := l.events(l.ok(catchUp))
	for i := range typeCases {
		l.ase(fmt.Sprint("delete t", i))
	}
	l.ok(catchUp)
	l.ase(insert(10))
	captured := l.events(l.ok(catchUp))
	for i := range captured {
		captured[i] = strings.Replace(captured[i], "insert", "read", 1)
	}
	slices.Sort(copied)
	slices.Sort(captured)
	if len(copied) != 3*len(typeCases) {
		t.Fatalf("copied %d rows", len(copied))
	}
	l.expect(captured, copied...)
}

// Every type that can be a key must split a copy, and find its row again.
func TestTypes_AsKeys(t *testing.T) {
	l := newLab(t, asesim.Options{})
	var tables []string
	for i, c := range typeCases {
		if c.ase == "bit" || c.postgres == "text" || c.ase == "image" {
			continue
		}
		tables = append(tables, fmt.Sprint("t", i))
		l.ase(fmt.Sprintf("create table t%[1]d (k %[2]s not null primary key, note text null)\ngo\ninsert t%[1]d values (%[3]s, 'low') insert t%[1]d values (%[4]s, 'high')", i, c.ase, c.low, c.high))
	}
	l.write(file{tables: "'t*'", more: "copy: {chunk_rows: 1}"})
	l.ok(catchUp)
	for _, table := range tables {
		l.expect(l.pgRows("select '"+table+"', note from "+table+" order by note"), table+"|high", table+"|low")
		l.ase(fmt.Sprintf("update %[1]s set note = 'new' where note like 'high' delete %[1]s where note like 'low'", table))
	}
	l.ok(catchUp)
	for _, table := range tables {
		l.expect(l.pgRows("select '"+table+"', note from "+table), table+"|new")
	}
}
