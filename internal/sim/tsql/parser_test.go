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
		"select 1;":                                     102,
		"select * from t limit 1":                       102,
		"select top (1) * from t":                       102,
		"select `a` from t":                             102,
		"select 1::int":                                 102,
		"select 1 = 1":                                  102,
		"select * from t where a":                       102,
		"select * from t with (nolock)":                 156,
		"select * from a cross join b":                  102,
		"select * from a full outer join b on 1 = 1":    102,
		"select 1 except select 2":                      156,
		"select * from (select 1 a)":                    11753,
		"select (select top 1 a from t)":                154,
		"select * from (select a from t order by a)d":   154,
		"select @a = 1, 2":                              141,
		"with c as (select 1) select * from c":          156,
		"insert t values (1), (2)":                      102,
		"update t x set a = 1":                          102,
		"declare @a int = 1":                            102,
		"declare @a varchar(max)":                       156,
		"drop table if exists t":                        156,
		"create table t (a int identity(1, 1))":         102,
		"create table t (a int not null default 1)":     156,
		"create table t (key int)":                      156,
		"alter table t add column a int":                102,
		"create table t (plan int)":                     156,
		"select open from t":                            156,
		"create index i on t (a) with (fillfactor = 9)": 102,
		"create login l with password = 'secret12'":     102,
		"select identity(int, 1, 1) a into u from t":    156,
		"begin end":                                     156,
		"print 'a' + 'b'":                               102,
		"break":                                         135,
		"select 1 create view v as select 1 a":          111,
		"select 'a":                                     105,
		"select 1 /*":                                   113,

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

func TestParse_Unsupported(t *testing.T) {
	for sql := range strings.Lines(`declare c cursor for select 1
		select 1 fetch c
		delete t where current of c
		again: select 1
		goto again
		merge into t using u on 1 = 1 when matched then delete
		dbcc checkdb
		mount database all from 'manifest'
		dump database d to 'file'
		waitfor time '10:00'
		set statistics io on
		set nocount, showplan on
		exec @name
		select a from t order by a compute sum(a)
		select a from t plan '(t_scan t)'
		select a from t for update
		select a from t group by all a
		select a from t, u where a *= b
		select a from t, u where a =* b
		select a from t join u on 1 = 1 right join v on 1 = 1
		select a from (t join u on 1 = 1)
		select a from t (index i prefetch 16)
		select a into u lock datarows from t
		select dbo.f(1)
		select patindex('%a%', b, using bytes)
		update t set @a = 1
		create function f returns int as return 1
		create unique index i on t (a) with fillfactor = 9, ignore_dup_key
		create table t (a int) partition by roundrobin 2
		create table t (a int) with index_compression = page
		create trigger g on v instead of insert as return
		create view v as select a from t with check option
		create proc p with recompile as return
		create login l with password secret12 fullname 'L'
		alter table t drop partition p
		grant select on t (a) to u
		grant select on t to u with grant option`) {
		_, err := Parse(sql, Options{})
		if e, ok := errors.AsType[*Error](err); !ok || e.Number != Unsupported {
			t.Errorf("%s: got %v", strings.TrimSpace(sql), err)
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
