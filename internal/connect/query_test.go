package connect_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/query"
	sim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/sqlany"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

type asker func(sql string, limits query.Limits) (*query.Result, error)

func onSource(t *testing.T, keys string) asker {
	p := document{source: keys}.open(t)
	return func(sql string, limits query.Limits) (*query.Result, error) {
		return connect.QuerySource(t.Context(), p, sql, limits)
	}
}

func onTarget(t *testing.T, p *pipeline.Pipeline) asker {
	return func(sql string, limits query.Limits) (*query.Result, error) {
		return connect.QueryTarget(t.Context(), p, sql, limits)
	}
}

func selected(t *testing.T, ask asker, sql string) string {
	t.Helper()
	result, err := ask(sql, query.Limits{})
	noError(t, err)
	var lines []string
	for _, row := range result.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = "NULL"; cell != nil {
				cells[i] = *cell
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, "\n")
}

func wantRefusal(t *testing.T, ask asker, sql string) {
	t.Helper()
	if _, err := ask(sql, query.Limits{}); !errors.As(err, new(*query.Refusal)) {
		t.Errorf("%s: got %v", sql, err)
	}
}

var querySchema = `create table v (id int primary key, flag bit, amount numeric(30,10) null, f real null, code char(4) not null, name univarchar(9) null,
	raw varbinary(4) null, d date null, c bigtime null, stamp bigdatetime null, nothing int null)
create table big (id int primary key, body text null, pic image null)
create table n (id int primary key)
go
insert v values (1, 1, 12345678901234567890.0123456789, 0.1, 'ab', 'Zoë', 0x00ff, '2024-02-29', '01:02:03.120000', '2024-02-29 01:02:03.000001', null)
insert big values (1, '` + strings.Repeat("€", 5000) + `', 0x` + strings.Repeat("ab", 15000) + `)
insert big values (2, null, null)
declare @i int select @i = 1 while @i <= 100 begin insert n values (@i) select @i = @i + 1 end`

// TestQuery puts the same questions to a source and to its copies.
func TestQuery(t *testing.T) {
	t.Parallel()
	l := newASE(t, sim.Options{}, querySchema)
	copyTo := func(t *testing.T, target string) asker {
		p := document{source: l.keys() + ", capture: none", target: target}.open(t)
		catchUp(t, p)
		return onTarget(t, p)
	}
	for name, open := range map[string]func(*testing.T) asker{
		"ase":                func(t *testing.T) asker { return onSource(t, l.keys()) },
		"postgres":           func(t *testing.T) asker { return copyTo(t, "url: '"+pgtest.NewDatabase(t)+"'") },
		"sqlite":             func(t *testing.T) asker { return copyTo(t, "url: 'sqlite:copy.db'") },
		"sqlanywhere target": func(t *testing.T) asker { _, keys := newAnywhere(t); return copyTo(t, keys) },
		"sqlanywhere source": func(t *testing.T) asker { _, keys := newAnywhere(t); copyTo(t, keys); return onSource(t, keys) },
	} {
		t.Run(name, func(t *testing.T) {
			ask := open(t)
			want := "1|true|12345678901234567890.0123456789|0.1|ab  |Zoë|0x00ff|2024-02-29|01:02:03.120|2024-02-29T01:02:03.000001|NULL"
			if name == "sqlite" { // which has neither booleans nor short floats
				want = strings.NewReplacer("true", "1", "|0.1|", "|0.10000000149011612|").Replace(want)
			}
			for sql, want := range map[string]string{
				"/* all */ select * from v -- of it\n;":                       want,
				"select id, id from n where id < 4 order by 1 desc":           "3|3\n2|2\n1|1",
				"select 'delete; -- /* it''s' from v":                         "delete; -- /* it's",
				"select body, pic from big order by id":                       strings.Repeat("€", query.MaxCell/3) + "...|0x" + strings.Repeat("ab", query.MaxCell/2-1) + "...\nNULL|NULL",
				"select count(*) from n where id in (select max(id) from v) ": "1",
			} {
				if got := selected(t, ask, sql); got != want {
					t.Errorf("%s: got %.200s", sql, got)
				}
			}
			testLimits(t, ask)
			for _, sql := range []string{"delete from n", "select 1; delete from n", "select 1 delete from n", "select * into m from n"} {
				wantRefusal(t, ask, sql)
			}
			if _, err := ask("select * from nowhere", query.Limits{}); err == nil || !strings.Contains(err.Error(), "nowhere") {
				t.Errorf("got %v", err)
			}
			if got := selected(t, ask, "select count(*) from n"); got != "100" {
				t.Errorf("%s rows are left", got)
			}
		})
	}
	wantRefusal(t, onTarget(t, document{source: l.keys(), target: "url: 'jsonl:-'"}.open(t)), "select 1")
}

func testLimits(t *testing.T, ask asker) {
	for _, c := range []struct {
		sql   string
		limit int
		want  string
	}{
		{"select id as x from n where id = 0", 5, "[x] 0 false"},
		{"select id from n", 100, "[id] 100 false"},
		{"select id from n", 99, "[id] 99 true"},
		{"select body from n a, n b, big where big.id = 1 and b.id <= 20", 1 << 62, "[body] 1021 true"},
	} {
		r, err := ask(c.sql, query.Limits{Rows: c.limit})
		if noError(t, err); fmt.Sprint(r.Columns, len(r.Rows), r.Truncated) != c.want {
			t.Errorf("%s: got %v, %d rows, %t", c.sql, r.Columns, len(r.Rows), r.Truncated)
		}
	}
	// Neither would end by itself.
	const endless = " from n a, n b, n c, n d, n e, n f"
	if r, err := ask("select a.id"+endless, query.Limits{Rows: 3}); err != nil || len(r.Rows) != 3 {
		t.Errorf("got %v, %v", r, err)
	}
	if _, err := ask("select a.id"+endless+" where a.id + b.id + c.id + d.id + e.id + f.id = 6", query.Limits{Time: 200 * time.Millisecond}); !errors.Is(err, query.ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

func TestQuery_ASELock(t *testing.T) {
	t.Parallel()
	l := newASE(t, sim.Options{}, querySchema)
	writer, err := tds.Connect(t.Context(), tds.Config{Addr: l.addr, User: "sa", Password: "sybase", Database: "demo"})
	noError(t, err)
	defer func() { _ = writer.Close() }()
	noError(t, writer.Exec(t.Context(), "begin tran lock table n in exclusive mode"))
	if _, err := onSource(t, l.keys()+", lock_wait: 1m")("select * from n", query.Limits{}); !errors.Is(err, pipeline.ErrBlocked) {
		t.Errorf("got %v", err)
	}
}

func TestQuery_ASEWithAnotherCharset(t *testing.T) {
	t.Parallel()
	ask := onSource(t, newASE(t, sim.Options{Charset: "iso_1"}, "create table t (id int)").keys()+", charset: sjis")
	// The second byte of this character is that of ].
	wantRefusal(t, ask, "select 1 as [ゾ delete t --]")
	if got := selected(t, ask, "select 'ゾ'"); got != "ゾ" {
		t.Errorf("got %s", got)
	}
}

func TestQuery_SQLAnywhere(t *testing.T) {
	t.Parallel()
	server, keys := newAnywhere(t, "create table t (a numeric(3,2), b uniqueidentifier, c timestamp with time zone, d unsigned bigint, e long varchar)",
		"insert into t values (-0.5, '01234567-89ab-cdef-0123-456789abcdef', '2024-01-01 12:00:00+02:00', 18446744073709551615, '')")
	ask := onSource(t, keys)
	if got := selected(t, ask, "select * from t"); got != "-0.50|01234567-89ab-cdef-0123-456789abcdef|2024-01-01T12:00:00.000000+02:00|18446744073709551615|" {
		t.Errorf("got %s", got)
	}
	server.Session().Exec("update t set a = 1")
	if _, err := ask("select * from t", query.Limits{}); !errors.Is(err, sqlany.ErrLocked) {
		t.Errorf("got %v", err)
	}
}

// TestQuery_Postgres is about what the text cannot show.
func TestQuery_Postgres(t *testing.T) {
	t.Parallel()
	url := pgtest.NewDatabase(t)
	p := document{source: newASE(t, sim.Options{}, "").keys(), target: "url: '" + url + "'"}.open(t)
	noError(t, p.Target.Exec(t.Context(), `create table t (id int);
		create function "Writes"(t) returns int language sql as 'insert into t values (1) returning id';
		create function doubled(int) returns int language sql immutable as 'select 2 * $1';
		create view writing as select "Writes"(null)`))
	ask := onTarget(t, p)
	for _, sql := range []string{`select public."Writes"(null)`, `select t."Writes" from t`, "select setseed(0)"} {
		wantRefusal(t, ask, sql)
	}
	if _, err := ask("select * from writing", query.Limits{}); err == nil || !strings.Contains(err.Error(), "read-only transaction") {
		t.Errorf("got %v", err)
	}
	const sql = `with c(x) as (values (2)) select doubled(x), random() < 1, $a$;'$a$, timestamptz '2024-01-01 12:00+02', 'infinity'::timestamp, row(null, null), array[1] from c`
	if got := selected(t, ask, sql); got != "4|true|;'|2024-01-01T10:00:00+00:00|infinity|(,)|{1}" {
		t.Errorf("got %s", got)
	}
	if got := selected(t, ask, "select repeat('x', 40000000)"); len(got) != query.MaxCell+3 {
		t.Errorf("got %d bytes", len(got))
	}

	conn, err := pgx.Connect(t.Context(), url)
	noError(t, err)
	defer func() { _ = conn.Close(context.Background()) }()
	if _, err := ask("select pg_sleep(600)", query.Limits{Time: 300 * time.Millisecond}); !errors.Is(err, query.ErrTimeout) {
		t.Errorf("got %v", err)
	}
	var sleeping int
	noError(t, conn.QueryRow(t.Context(), "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'").Scan(&sleeping))
	if sleeping > 0 {
		t.Error("the query is still running")
	}
	_, err = conn.Exec(t.Context(), "begin; lock table t")
	noError(t, err)
	if _, err := ask("select * from t", query.Limits{}); err == nil || !strings.Contains(err.Error(), "lock timeout") {
		t.Errorf("got %v", err)
	}
}

func TestQuery_SQLite(t *testing.T) {
	t.Parallel()
	p := document{source: newASE(t, sim.Options{}, "").keys(), target: "url: 'sqlite:copy.db'"}.open(t)
	ask := onTarget(t, p)
	if _, err := ask("select 1", query.Limits{}); err == nil || !strings.Contains(err.Error(), "not been created") {
		t.Errorf("got %v", err)
	}
	noError(t, p.Target.Exec(t.Context(), "create table t (at datetime); insert into t values ('2024-01-01 00:00:00')"))
	if got := selected(t, ask, "with c as (select at from t) select at, name, '', x'' from c, pragma_table_info('t')"); got != "2024-01-01 00:00:00|at||0x" {
		t.Errorf("got %s", got)
	}
	if got := selected(t, ask, "select 1"+strings.Repeat(", 1", 1500)); len(got) != 3001 {
		t.Errorf("got %d bytes", len(got))
	}
	if _, err := ask("select zeroblob(900000000)", query.Limits{}); err == nil || !strings.Contains(err.Error(), "too big") {
		t.Errorf("got %v", err)
	}
}
