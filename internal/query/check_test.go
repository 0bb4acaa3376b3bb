package query_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/query"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere/watcom"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

var (
	all      = []query.Dialect{query.ASE, query.SQLAnywhere, query.Postgres, query.SQLite}
	sap      = all[:2]
	ase      = all[:1]
	anywhere = all[1:2]
	postgres = all[2:3]
	sqlite   = all[3:]
)

// cases have a part of the refusal, or nothing if they pass.
var cases = []struct {
	dialects     []query.Dialect
	sql, refusal string
}{
	{all, "SELECT a.x, count(*) FROM a JOIN b ON (a.x = b.x) WHERE y IN (1, 2.5e-3) AND NOT EXISTS (SELECT 1) GROUP BY a.x;", ""},
	{all, "(select 1) union all select 2 except select 3", ""},
	{all, "with a (x) as (select 1), b (y) as (select 2) select * from a, b", ""},
	{all, `select 'it''s; delete', "update", größe, deleted_at /* drop */ from t -- ; delete`, ""},
	{all, "select cast(x as varchar(9)), case when (x > 1) then 1 end from (select 1) as d (x)", ""},
	{sap, "select top 5 [delete], @@version, 0xff, $1.50, convert(char(3), x) from dbo.t (index ix)", ""},
	{anywhere, `select top 5 start at 3 truncate(x, 1), 'c:\\', g.ST_AsText() from t with (nolock) // delete`, ""},
	{postgres, "select x::text, a[1], j #>> '{}', $$;'$$, lo_limit, nextval, set from t fetch first 1 rows only", ""},
	{sqlite, "select replace(`a;`, '\\', ''), [b;] from pragma_table_info('t')", ""},
	{all[:3], "select 1 /* /* */ delete */", ""},

	{all, " -- nothing\n;", "empty"},
	{all, "select '" + strings.Repeat("x", query.MaxSQL) + "'", "shorten"},
	{all, "select 1\x00", "NUL"},
	{all, "select '\xff'", "UTF-8"},
	{all, "sp_who", "start it with SELECT"},
	{all, "()", "start it with SELECT"},
	{all, "select 1;\nselect 2", "line 2: a second statement"},
	{all, "select 1;;", "second statement"},
	{all, "select 1 select 2", "second statement"},
	{all, "(select 1) select 2", "second statement"},
	{all, "select 1) x, (select 2", "closes nothing"},
	{all, "select (1", "not closed"},
	{all, "select 'a", "not closed"},
	{all, "select 1 /*/", "not closed"},
	{all, "select 1 DeLeTe t", "DELETE"},
	{all, "select 1/**/delete t", "DELETE"},
	{all, "select'a'delete t", "DELETE"},
	{all, "select 1 --\rdelete t", "DELETE"},
	{all, "select 1e1delete t", "runs into"},
	{all, "select 1.delete t", "runs into"},
	{all, "select 0xdelete t", "runs into"},
	{all, "select 1\u00a0delete t", "not allowed"},
	{all, "select * into u from t", "INTO"},
	{all, "select * from t for update", "UPDATE"},
	{all, "with d as (delete from t returning *) select * from d", "DELETE"},
	{all, "with c as (select 1) insert into t select * from c", "INSERT"},
	{sap, "select $1delete t", "runs into"},
	{sap, "select 1 édelete t", "DELETE"},
	{sap, "select 1 exec('drop table t')", "EXEC"},
	{sap, "select 1 commit", "COMMIT"},
	{sap, "select 1 shutdown", "SHUTDOWN"},
	{sap, "select 1 truncate table t", "TRUNCATE"},
	{sap, "select 1 waitfor delay '1:00'", "WAITFOR"},
	{sap, "select * from t holdlock", "HOLDLOCK"},
	{sap, "select next value for s", "NEXT VALUE"},
	{sap, "select @x = 1", "variable"},
	{sap, "select dbo.abs(1)", "built-in"},
	{sap, "select [abs](1)", "built-in"},
	{sap, "select 1 as [a]]'] delete t --']", "two ways"},
	{sap, `select 1 as "a\" delete t --"`, "backslash"},
	{ase, "select * from t at isolation 3", "AT ISOLATION"},
	{ase, "select reserve_identity('t', 9)", "built-in"},
	{ase, "select set_appcontext /**/ ('a', 'b', 'c')", "built-in"},
	{ase, "select lct_admin('abort', 0, 2)", "built-in"},
	{ase, "select 1 transfer table t to 'f'", "TRANSFER TABLE"},
	{anywhere, "select * from sa_flush_cache()", "built-in"},
	{anywhere, "select * from t, lateral(dbo.\"p\"(1)) x", "built-in"},
	{anywhere, "select xp_cmdshell('x')", "built-in"},
	{anywhere, "select * from (update t set a = 1) referencing (final as f)", "UPDATE"},
	{anywhere, "select * from openstring(file 'f') with (a text) x", "OPENSTRING"},
	{anywhere, "select s.nextval", "NEXTVAL"},
	{anywhere, "select * from t with (xlock)", "XLOCK"},
	{anywhere, "select 1 stop database", "STOP"},
	{anywhere, "select 1 start java", "START"},
	{anywhere, "select 1 // '\ndelete t --'", "DELETE"},
	{all[1:3], `select '\'' delete t --'`, "two ways"},
	{postgres, "select * from t for key share", "KEY SHARE"},
	{postgres, "select pg_catalog.pg_terminate_backend(1)", "pg_terminate_backend"},
	{postgres, `select "set_config"('a', 'b', false)`, "set_config"},
	{postgres, "select ('f'::text).pg_read_file", "pg_read_file"},
	{postgres, `select U&"\0070g_read_file"('f')`, "escapes"},
	{postgres, "select * from dblink('', '') as t(a int)", "dblink"},
	{postgres, "select lo_export(1, 'f')", "lo_export"},
	{postgres, "select query_to_xml('select 1', true, true, '')", "query_to_xml"},
	{postgres, "select * from pg_hba_file_rules", "pg_hba_file_rules"},
	{postgres, "select $a$ $$", "not closed"},
	{sqlite, "select 1 /* /* */ delete */", "DELETE"},
	{sqlite, "attach 'f' as f", "start it with SELECT"},
	{sqlite, "select * from 'pragma_optimize'", "pragma_optimize"},
	{sqlite, "select load_extension('f')", "load_extension"},
	{sqlite, "select $a(')", "not allowed"},
}

func TestCheck(t *testing.T) {
	for _, c := range cases {
		for _, dialect := range c.dialects {
			_, err := query.Check(dialect, c.sql)
			if refusal, refused := errors.AsType[*query.Refusal](err); refused != (c.refusal != "") || refused && !strings.Contains(refusal.Reason, c.refusal) {
				t.Errorf("dialect %d, %.80q: got %v", dialect, c.sql, err)
			}
		}
	}
}

func TestCheck_SendsNoComments(t *testing.T) {
	got, err := query.Check(query.Postgres, "select/* a\nb */1 -/**/-F(x.g), '--' -- c\n; -- d")
	if err != nil || got.SQL != "select\n1 - -F(x.g), '--'" || !slices.Equal(got.Calls, []string{"f", "g"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

// FuzzCheck has the simulators' parsers, which share no code with Check, read what it passes.
func FuzzCheck(f *testing.F) {
	for _, c := range cases {
		f.Add(c.sql[:min(len(c.sql), 200)])
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for _, dialect := range all {
			statement, err := query.Check(dialect, sql)
			if err != nil {
				continue
			}
			if again, err := query.Check(dialect, statement.SQL); err != nil || again.SQL != statement.SQL {
				t.Fatalf("dialect %d: %q became %q, %v", dialect, statement.SQL, again.SQL, err)
			}
			for _, tail := range []string{" delete t", "delete t", "\n;select 1"} {
				// A tail may only become part of the last word.
				if longer, err := query.Check(dialect, statement.SQL+tail); err == nil && (tail[0] != 'd' || writes(dialect, longer.SQL)) {
					t.Fatalf("dialect %d passes %q", dialect, longer.SQL)
				}
			}
			if writes(dialect, statement.SQL) {
				t.Fatalf("dialect %d passes %q", dialect, statement.SQL)
			}
		}
	})
}

func writes(dialect query.Dialect, sql string) bool {
	switch dialect {
	case query.ASE:
		statements, _ := tsql.Parse(sql, tsql.Options{})
		return slices.ContainsFunc(statements, func(s tsql.Stmt) bool {
			q, ok := s.(*tsql.Select)
			return !ok || q.Into != (tsql.Name{})
		})
	case query.SQLAnywhere:
		batch, _ := watcom.Parse(sql, watcom.Options{})
		return slices.ContainsFunc(batch.Stmts, func(s watcom.Stmt) bool {
			q, ok := s.(*watcom.Select)
			// The parser takes even a quoted alias that starts with @ for a variable.
			return !ok || len(q.Into) > 0 && !strings.HasPrefix(q.Into[0], "@")
		})
	}
	return false
}

func TestWrites(t *testing.T) {
	for _, dialect := range sap {
		if writes(dialect, "select 1") || !writes(dialect, "select 1 delete from t") || !writes(dialect, "select a into b from t") {
			t.Errorf("the fuzzer's judge is blind in dialect %d", dialect)
		}
	}
}
