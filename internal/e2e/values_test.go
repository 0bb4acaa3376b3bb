package e2e

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// TestValues holds faults that users of other tools have reported. Each value
// is written twice, to arrive once by copy and once by capture.
func TestValues(t *testing.T) {
	picture := bytes.Repeat([]byte{0xff, 0xd8, 0, 1, 2}, 148655/5)
	for name, c := range map[string]struct {
		server                 asesim.Options
		before, source         string
		column, value          string
		show, want, targetType string
	}{
		"accents in iso_1":   {server: asesim.Options{Charset: "iso_1"}, column: "varchar(9)", value: "convert(varchar(9), 0x6772e87665)", want: "grève"},
		"cp1256 mislabelled": {server: asesim.Options{Charset: "iso_1"}, source: "charset: cp1256,", column: "varchar(9)", value: "convert(varchar(9), 0xe3d1cdc8c7)", want: "مرحبا"},
		"cp936 mislabelled":  {server: asesim.Options{Charset: "iso_1"}, source: "charset: CP936,", column: "text", value: "convert(varchar(9), 0xd6d0cec4)", want: "中文"},
		"sjis":               {server: asesim.Options{Charset: "sjis"}, column: "char(6)", value: "'表示'", want: "表示    "},
		"empty is a blank":   {column: "varchar(5) not null", value: "''", want: " "},
		"blank made empty":   {source: "empty_strings: true,", column: "varchar(5) not null", value: "''", want: ""},
		"trailing blanks":    {column: "varchar(5)", value: "'ab  '", want: "ab"},
		"char is padded":     {column: "char(5) null", value: "'ab'", want: "ab   ", targetType: "character(5)"},
		"char trimmed":       {source: "trim: true,", column: "char(5)", value: "'ab'", want: "ab", targetType: "character varying(5)"},
		"unicode length":     {column: "univarchar(60)", value: "replicate('x', 60)", want: strings.Repeat("x", 60), targetType: "character varying(60)"},
		"image beyond 32 KB": {column: "image", value: fmt.Sprintf("0x%x", picture), show: "length(v), md5(v)", want: fmt.Sprintf("148655|%x", md5.Sum(picture))},
		"wide varchar": {server: asesim.Options{PageSize: 4096}, column: "varchar(2500)", value: "replicate('w', 2500)",
			show: "length(v)", want: "2500", targetType: "character varying(2500)"},
		"unsigned":           {column: "unsigned bigint null", value: "18446744073709551615", want: "18446744073709551615"},
		"datetime tick":      {column: "datetime", value: "'2020-01-01 13:47:13.346'", want: "2020-01-01 13:47:13.346"},
		"second tick":        {column: "datetime", value: "'2020-01-01 00:00:00.007'", want: "2020-01-01 00:00:00.006"},
		"milliseconds":       {column: "datetime", value: "'2020-01-01 10:00:00.123'", want: "2020-01-01 10:00:00.123"},
		"microseconds":       {column: "bigdatetime", value: "'2020-01-01 10:00:00.123456'", want: "2020-01-01 10:00:00.123456"},
		"float has 64 bits":  {column: "float", value: "0.1", show: "v = 0.1::float8", want: "t"},
		"user type of int":   {before: "sp_addtype counter, int", column: "counter null", value: "7", want: "7", targetType: "integer"},
		"user numeric":       {before: "sp_addtype ident, 'numeric(10,0)'", column: "ident", value: "9999999999", want: "9999999999", targetType: "numeric(10,0)"},
		"user univarchar":    {before: "sp_addtype title, 'univarchar(60)'", column: "title null", value: "'你好'", want: "你好", targetType: "character varying(60)"},
		"trailing zero byte": {column: "binary(4) null", value: "0x01000000", want: `\x01000000`},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, c.server)
			l.ase(c.before)
			l.ase("create table t (id int primary key, v " + c.column + ")")
			l.write(file{tables: "t", source: c.source})
			for id := range 2 {
				l.ase(fmt.Sprintf("insert t values (%d, %s)", id, c.value))
				l.ok(catchUp)
			}
			if c.show == "" {
				c.show = "v"
			}
			l.expect(l.pgRows("select "+c.show+" from t"), c.want, c.want)
			if c.targetType != "" {
				l.expect(l.columnTypes("t")[1:], "v "+c.targetType)
			}
		})
	}
}

func TestValues_BadOneStopsOnlyItsTable(t *testing.T) {
	for name, c := range map[string]struct{ bytes, cause string }{
		"NUL":            {"0x610062", "NUL"},
		"undefined byte": {"0x61ff62", "source.charset"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("bad", 3)
			l.items("good", 3)
			l.write(file{tables: "bad, good"})
			for _, phase := range []string{"copy", "capture"} {
				l.ase("update bad set label = convert(varchar(9), " + c.bytes + ") where id = 2 update good set label = '" + phase + "'")
				l.fails(catchUp, "table dbo.bad, row id=2, column label", c.cause)
				l.equal("good")
				if s := l.status("dbo.bad"); s.State != "stopped" || !strings.Contains(s.Error, "id=2") {
					t.Fatalf("status: %+v", s)
				}
				// The bad image is still in the queue once the row is mended.
				l.ase("update bad set label = 'mended in " + phase + "' where id = 2")
				l.ok(catchUp)
				l.equal("bad")
			}
		})
	}
}

func TestValues_TimestampIsBytes(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (id int primary key, n int, version timestamp)\ngo\ninsert t (id, n) values (1, 0) insert t (id, n) values (2, 0)")
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.ase("update t set n = 1 where id = 2")
	l.ok(catchUp)
	l.expect(l.pgRows("select length(version) from t"), "8", "8")
	l.expect(l.pgRows("select '0x' || encode(version, 'hex') from t order by id"), l.aseRows("select convert(binary(8), version) from t order by id")...)
}

func TestColumns_HiddenAndComputed(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase(`create table t (iden int primary key, val varchar(10), twice as iden * 2)
go
create index by_upper on t (iden, upper(val))
insert t (iden, val) values (1, 'a')`)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.ase("insert t (iden, val) values (2, 'b')")
	l.ok(catchUp)
	l.expect(l.columnTypes("t"), "iden integer", "val character varying(10)", "twice integer")
	l.expect(l.pgRows("select * from t order by 1"), "1|a|2", "2|b|4")
}

func TestNames_KeptAsText(t *testing.T) {
	l := newLab(t, asesim.Options{})
	const table = `[O'Neil; "x" -- é]`
	l.ase("create table " + table + ` ([Name] int primary key, [name] varchar(9) null, [select] int null, [syphon_id] int null, [MyMixedCase */] text null)
go
insert ` + table + " values (1, 'a', 2, 3, 'x')")
	l.write(file{tables: "'O*'"})
	l.start(catchUp).exits(2, "columns Name and name would both be name")
	l.expect(l.ourObjects())

	l.write(file{name: "my-db", tables: "'O*'", targetKeys: "names: keep,"})
	l.ok(catchUp)
	l.ase("update " + table + " set [Name] = 2, [syphon_id] = 4")
	l.ok(catchUp)
	l.expect(l.pgRows(`select "Name", name, "select", syphon_id, "MyMixedCase */" from "O'Neil; ""x"" -- é"`), "2|a|2|4|x")
	l.ok("teardown p.yaml")
	l.expect(l.ourObjects())
}

func TestNames_Collisions(t *testing.T) {
	l := newLab(t, asesim.Options{})
	long := strings.Repeat("t", 63)
	for _, name := range []string{"Items", "items", long + "1", long + "2"} {
		l.items(name, 1)
	}
	l.write(file{tables: "Items, items"})
	l.start(catchUp).exits(2, "dbo.Items and dbo.items would both be public.items")
	l.write(file{tables: "'ttt*'"})
	l.start(catchUp).exits(2, "would both be public."+long+" ")
	l.write(file{tables: "items, {name: Items, target: shop.Big}, " + long + "1"})
	l.ok(catchUp)
	l.expect(l.pgRows(`select id from shop."Big" union all select id from items union all select id from `+long), "1", "1", "1")
}

func TestKey_NullInUniqueIndex(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (a int, b int null, c varchar(5), d text null)\ngo\ncreate unique index u on t (a, b)\ninsert t values (1, null, 'old', 'x') insert t values (1, 2, 'old', 'y')")
	const tables = "{name: t, key: [a, b]}"
	l.write(file{tables: tables})
	l.write(file{path: "j.yaml", name: "monitor", tables: tables, target: "jsonl:-"})
	l.ok(catchUp)
	l.ok("run j.yaml --until-caught-up")
	l.ase("update t set c = 'new', b = b where b is null")
	l.ok(catchUp)
	l.equal("t")
	l.expect(l.events(l.ok("run j.yaml --until-caught-up")), "update {a:1,b:null,c:old} {a:1,b:null,c:new,d:x} ?d")
}
