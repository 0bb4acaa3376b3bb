package tsql

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

var accepted = map[string]int{ // the number of statements in each
	"select 1 select 2 a, b = 3 /* a /* nested */ comment */ -- the end":                      2,
	"sp_addlogin name, 'secret' print 'x'":                                                    2,
	"select [a b].*, d..t.c from d..t, [a b] left outer join u on 1 = 1 order by 1 desc":      1,
	"if (update(a) or (1) = 1) and not exists (select * from t) begin return end else commit": 1,
	"create table t (a int default -1 not null primary key, b as a + 1) lock datarows":        1,
	"create table t (a int) lock table t in share mode wait 1":                                2,
	"create trigger g on t for insert, update as set nocount on delete u from deleted":        1,
	"insert t select 1 union all select U&'\\00e9' order by 1 exec('a' + @b)":                 2,
}

func TestParse_Accepts(t *testing.T) {
	for sql, want := range accepted {
		if stmts, err := Parse(sql, Options{}); err != nil || len(stmts) != want {
			t.Errorf("%s: %d statements, %v", sql, len(stmts), err)
		}
	}
}

func TestParse_Refuses(t *testing.T) {
	for sql, want := range map[string]int{
		"select 1;":                                   102,
		"select * from t limit 1":                     102,
		"select top (1) * from t":                     102,
		"select `a` from t":                           102,
		"select 1::int":                               102,
		"select 1 = 1":                                102,
		"select * from t where a":                     102,
		"select * from t with (nolock)":               156,
		"select * from a cross join b":                102,
		"select * from a full outer join b on 1 = 1":  102,
		"select 1 except select 2":                    156,
		"select * from (select 1 a)":                  11753,
		"select (select top 1 a from t)":              154,
		"select * from (select a from t order by a)d": 154,
		"select @a = 1, 2":                            141,
		"with c as (select 1) select * from c":        156,
		"insert t values (1), (2)":                    102,
		"update t x set a = 1":                        102,
		"declare @a int = 1":                          102,
		"declare @a varchar(max)":                     156,
		"drop table if exists t":                      156,
		"create table t (a int identity(1, 1))":       102,
		"create table t (a int not null default 1)":   156,
		"create table t (key int)":                    156,
		"alter table t add column a int":              102,
		"begin end":                                   156,
		"print 'a' + 'b'":                             102,
		"break":                                       135,
		"select 1 create view v as select 1 a":        111,
		"select 'a":                                   105,
		"select 1 /*":                                 113,

		"select [" + strings.Repeat("a", 254) + "]":  103,
		"select " + strings.Repeat("(", 1e6):         191,
		"if " + strings.Repeat("not ", 1e6):          191,
		strings.Repeat("begin ", 1e6):                191,
		"select 1" + strings.Repeat(" + 1 * 2", 1e6): 191,
	} {
		_, err := Parse(sql, Options{})
		if e, ok := errors.AsType[*Error](err); !ok || e.Number != want {
			t.Errorf("%.60s: got %+v, want error %d", sql, e, want)
		}
	}
}

func TestParse_Quotes(t *testing.T) {
	item := func(sql string, opts Options) Expr {
		stmts, err := Parse(sql, opts)
		if err != nil {
			t.Fatal(err)
		}
		return stmts[0].(*Select).Cores[0].Items[0].X
	}
	if x, ok := item("select \"a\"\"\\\nb\"", Options{}).(*Literal); !ok || x.Text != `a"b` {
		t.Errorf("as a string: %+v", x)
	}
	if x, ok := item(`select "a b"`, Options{QuotedIdentifier: true}).(*Column); !ok || x.Name != "a b" {
		t.Errorf("as a name: %+v", x)
	}
}

func TestBatches(t *testing.T) {
	if got := Batches("\ufeffa\r\n GO \r\ngo\nb go\ngo\nc"); !slices.Equal(got, []string{"a\n", "b go\n", "c"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzParse(f *testing.F) {
	for sql := range accepted {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		ParseName(sql)
		_, err := Parse(sql, Options{})
		if e, ok := errors.AsType[*Error](err); err != nil && (!ok || e.Line < 1 || e.Line > 1+strings.Count(sql, "\n")) {
			t.Errorf("got %+v", err)
		}
	})
}
