package postgres_test

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	tt "github.com/syphon-cdc/syphon/internal/target/targettest"
)

func typed(c change.Column, targetType string) change.Column {
	c.TargetType = targetType
	return c
}

func TestCreatedTable(t *testing.T) {
	db, d := setUp(t)
	table := tt.Table("t", 1, tt.Col("a", change.Int32), tt.Opt("b", change.Bool), tt.Opt("c", change.Int16),
		tt.Opt("d", change.Uint32), tt.Opt("e", change.Int64), tt.Col("f", change.Numeric, 19, 4), tt.Opt("g", change.Float32),
		tt.Opt("h", change.Float64), tt.Opt("i", change.Char, 3), tt.Opt("j", change.Varchar, 2500), tt.Opt("k", change.Text),
		tt.Opt("l", change.Binary), tt.Opt("m", change.Date), tt.Opt("n", change.Time), tt.Opt("o", change.Timestamp))
	const keys = `select pg_get_constraintdef(oid) from pg_constraint where conrelid = 't'::regclass`
	for _, rows := range []pipeline.Clearing{pipeline.ExpectEmpty, pipeline.RemoveRows} {
		d.Prepare(table, rows)
		db.want(keys, "")
		d.OK(d.Target.Finish(t.Context(), table))
		db.want(keys, "PRIMARY KEY (a)")
	}
	db.want(`select string_agg(format_type(atttypid, atttypmod) || case when attnotnull then '!' else '' end, ', ' order by attnum)
		from pg_attribute where attrelid = 't'::regclass and attnum > 0`,
		"integer!, boolean, smallint, bigint, bigint, numeric(19,4)!, real, double precision, character(3), "+
			"character varying(2500), text, bytea, date, time without time zone, timestamp without time zone")

	// A view that groups by the key depends on it.
	db.run("create view by_key as select a, b from t group by a")
	d.Prepare(table, pipeline.RemoveRows)
	db.want(keys, "PRIMARY KEY (a)")
}

func TestChosenTypes(t *testing.T) {
	db, d := setUp(t, setDefault(`timezone = "Asia/Tokyo"`), setDefault(`datestyle = "SQL, DMY"`),
		`create type mood as enum ('glad'); create domain short as varchar(3); create domain "Shorter" as short`)
	for n, c := range []struct {
		column                  change.Column
		targetType, value, want string
	}{
		{tt.Col("k", change.Bool), "smallint", "true", "1"},
		{tt.Col("k", change.Bool), "bit", "false", "0"},
		{tt.Col("k", change.Bool), "text", "true", "true"},
		{tt.Col("k", change.Int16), "boolean", "1", "t"},
		{tt.Col("k", change.Int32), "BIGINT", "-7", "-7"},
		{tt.Col("k", change.Int64), "character varying (20)", "-9223372036854775808", "-9223372036854775808"},
		{tt.Col("k", change.Numeric, 10, 0), "bigint", "9999999999", "9999999999"},
		{tt.Col("k", change.Numeric, 9, 3), "numeric(12, 1)", "1.250", "1.3"},
		{tt.Col("k", change.Numeric, 9, 2), "money", "12.30", "$12.30"},
		{tt.Col("k", change.Float32), "double precision", "0.1", "0.1"},
		{tt.Col("k", change.Timestamp), "timestamptz", "2021-03-04T02:30:00.003", "2021-03-04 02:30:00.003+00"},
		{tt.Col("k", change.Timestamp), "timestamp(0) without time zone", "2021-03-04T02:30:00.996", "2021-03-04 02:30:01"},
		{tt.Col("k", change.Timestamp), "date", "2021-03-04T00:00:00", "2021-03-04"},
		{tt.Col("k", change.Date), "timestamp with time zone", "2021-03-04", "2021-03-04 00:00:00+00"},
		{tt.Col("k", change.Time), "timetz", "10:00:00", "10:00:00+00"},
		{tt.Col("k", change.Binary), "uuid", "0x00112233445566778899aabbccddeeff", "00112233-4455-6677-8899-aabbccddeeff"},
		{tt.Col("k", change.Binary), "bigint", "0x00000000002f46a2", "3098274"},
		{tt.Col("k", change.Binary), "bit varying", "0x05", "00000101"},
		{tt.Col("k", change.Binary), "text", "0x0100", "0x0100"},
		{tt.Col("k", change.Text), "bytea", "a\x00b", `\x610062`},
		{tt.Col("k", change.Text), "jsonb", `{"a":1}`, `{"a": 1}`},
		{tt.Col("k", change.Text), "integer[]", `{1,2}`, `{1,2}`},
		{tt.Col("k", change.Text), "public.mood", "glad", "glad"},
		{tt.Col("k", change.Text), `"Shorter"`, "abc", "abc"},
	} {
		table := tt.Table(fmt.Sprint("t", n), 1, typed(c.column, c.targetType))
		read := "select k from " + table.Target.Table
		d.Copy(table, tt.Row{c.value})
		db.want(read, c.want)
		d.Apply(table, tt.Delete(c.value))
		db.want(read, "")
		d.Apply(table, tt.Insert(c.value))
		db.want(read, c.want)
	}
}

func TestBadTypes(t *testing.T) {
	db, d := setUp(t)
	for _, name := range []string{"nosuch", "no.such", "serial", "record", "varchar(0)", "numeric(1,2,3)", "select", "int day",
		"int not null", "int, extra int", "int); create table x (", "int -- x", "int /* */", "int\n", "text default 'x'"} {
		table := tt.Table("t", 0, typed(tt.Col("v", change.Text), name))
		d.WantFindings(table, `error: column "v": type`)
		d.WantFault(d.Target.Prepare(t.Context(), table, pipeline.ExpectEmpty, d.Mark()), table, "", "v", "cannot be used")
	}
	db.want("select count(*) from pg_tables where schemaname = 'public'", "0")
}

func TestRefusedValues(t *testing.T) {
	db, d := setUp(t, `create domain short as varchar(3); create domain positive as int check (value > 0);
		create table parent (v text primary key); insert into parent values ('1')`)
	for n, c := range []struct {
		kind            change.Kind
		definition, bad string
		want            string
	}{
		{change.Text, "text", "a\x00b", "NUL character"},
		{change.Text, "varchar(9)", "a\x00b", "NUL character"},
		{change.Text, "varchar(3)", `a"\d`, "too long"},
		{change.Text, "char(3)", "abcd", "too long"},
		{change.Text, "short", "abcd", "too long"},
		{change.Int32, "varchar(3)", "1234", "too long"},
		{change.Int32, "short", "1234", "too long"},
		{change.Int32, "smallint", "70000", "out of range"},
		{change.Int32, "positive", "0", "check constraint"},
		{change.Numeric, "numeric(3,0)", "1234", "overflow"},
		{change.Text, "integer", "one\ntwo", "invalid input"},
		{change.Text, "text not null", tt.Null, "not-null"},
		{change.Text, "text check (v <> 'no')", "no", "check constraint"},
	} {
		table := tt.Table(fmt.Sprint("t", n), 2, tt.Col("id", change.Int32), tt.Col("code", change.Varchar, 5), tt.Opt("v", c.kind), tt.Opt("w", change.Text))
		db.run(fmt.Sprintf("create table t%d (id int, code text, v %s, w text)", n, c.definition))
		var rows []tt.Row
		var events []tt.Event
		for id := range 300 {
			row := tt.Row{strconv.Itoa(id), "a b", "1", "fine"}
			if id == 137 || id == 250 {
				row[2] = c.bad
			}
			rows, events = append(rows, row), append(events, tt.Insert(row...))
		}
		const key = `id=137, code="a b"`
		d.Prepare(table, pipeline.ExpectEmpty)
		d.WantFault(d.TryLoad(table, rows...), table, key, "v", c.want)
		d.OK(d.Target.Finish(t.Context(), table))
		d.WantFault(d.TryLoad(table, rows...), table, key, "v", c.want)
		d.WantFault(d.TryApply(table, events...), table, key, "v", c.want)
		d.Want(table)
		d.Apply(table, tt.Insert("137", "a b", "1", "fine"))
		d.WantFault(d.TryApply(table, tt.Update("137", "a b", c.bad, tt.Unknown)), table, key, "v", c.want)
	}
}

func TestRefusedValueLateInChunk(t *testing.T) {
	_, d := setUp(t)
	table := tt.Pairs("t1, line 9")
	rows := make([]tt.Row, 250_000) // more than one COPY takes
	for id := range rows {
		rows[id] = tt.Row{strconv.Itoa(id), "fine"}
	}
	d.Prepare(table, pipeline.ExpectEmpty)
	rows[200_000][1] = "\x00"
	d.WantFault(d.TryLoad(table, rows...), table, "id=200000", "v", "NUL")
	d.Want(table)
}

func TestMendedTableIsSeen(t *testing.T) {
	db, d := setUp(t, "create table t (id int primary key, v smallint)")
	table := tt.Pairs("t")
	d.WantFault(d.TryApply(table, tt.Insert("1", "word")), table, "id=1", "v", "invalid input")
	db.run("alter table t alter v type text")
	d.Apply(table, tt.Insert("1", "word"))
	db.run("alter table t drop constraint t_pkey")
	d.WantFault(d.TryApply(table, tt.Insert("1", "a")), table, "", "", "syphon check")
	d.WantFault(d.TryApply(table, tt.Insert("1", "a")), table, "", "", "lost its key")
	db.run("drop table t")
	d.WantFault(d.TryApply(table, tt.Insert("1", "a")), table, "", "", "does not exist")
}

func TestDeferredConstraint(t *testing.T) {
	_, d := setUp(t, "create table t (id int primary key, v text unique initially deferred)")
	table := tt.Pairs("t")
	d.WantFault(d.TryApply(table, tt.Insert("1", "x"), tt.Insert("2", "x")), table, "", "", "(v)=(x)")
	d.WantFault(d.TryLoad(table, tt.Row{"1", "x"}, tt.Row{"2", "x"}), table, "", "", "(v)=(x)")
}

func TestUsersOwnTables(t *testing.T) {
	db, d := setUp(t, `
		create table reordered (extra text not null default 'x', v varchar(9), dropped int, id int generated always as identity);
		alter table reordered drop column dropped;
		create table surrogate (n serial primary key, v text, id bigint);
		create table parted (id int, v text) partition by hash (id);
		create table part0 partition of parted for values with (modulus 2, remainder 0);
		create table part1 partition of parted for values with (modulus 2, remainder 1);
		create table covering (id int, v text); create unique index on covering (id) include (v)`)
	for _, name := range []string{"reordered", "surrogate", "parted", "covering"} {
		table := tt.Pairs(name)
		d.WantFindings(table)
		d.Copy(table, tt.Row{"1", "a"}, tt.Row{"2", "b"}, tt.Row{"3", "c"}, tt.Row{"1", "a"})
		d.Apply(table, tt.Delete("2"), tt.Update("3", "x"), tt.Insert("4", "d"))
		d.Want(table, tt.Row{"1", "a"}, tt.Row{"3", "x"}, tt.Row{"4", "d"})
	}
	db.want("select distinct extra from reordered", "x")
	d.Prepare(tt.Pairs("covering"), pipeline.RemoveRows)
	db.want("select indexname from pg_indexes where tablename = 'covering'", "covering_id_v_idx")
}

func TestMergeIntoTableWithNoKey(t *testing.T) {
	db, d := setUp(t, "create table t (id int, v text, note text); insert into t values (1, 'a', 'x'), (1, 'b', 'y'), (2, 'c', 'z')")
	table := tt.Pairs("t")
	table.Existing = change.Merge
	d.WantFault(d.Target.Prepare(t.Context(), table, pipeline.KeepRows, d.Mark()), table, "", "", "share a key")
	d.WantFault(d.Target.Finish(t.Context(), table), table, "", "", "share a key")
	db.want("delete from t where v = 'b' returning note", "y")
	d.Prepare(table, pipeline.KeepRows)
	d.OK(d.TryLoad(table, tt.Row{"2", "ours"}))
	db.want("select * from t order by id", "1|a|x\n2|ours|z")
}

// The statements are planned while the table has one row.
func TestChangesGoThroughTheKey(t *testing.T) {
	db, d := setUp(t, `create table t (a char(4), b int, v text, w text, unique nulls not distinct (a, b)) with (autovacuum_enabled = off);
		insert into t values ('x', 0); analyze t`)
	table := tt.Table("t", 2, tt.Opt("a", change.Char, 4), tt.Opt("b", change.Int32), tt.Opt("v", change.Text), tt.Opt("w", change.Text))
	events := []tt.Event{tt.Delete("7   ", tt.Null), tt.Delete(tt.Null, "8"), tt.Delete("9   ", "9"), tt.Update("5   ", tt.Null, "v", tt.Unknown)}
	events = append(events, tt.Delete("same", "3"), tt.Update("same", "4", "v", tt.Unknown))
	d.Apply(table, events...)
	db.run(`insert into t select a, b from generate_series(1, 2000) n, lateral (values (n::text, n), (null, n), (n::text, null), ('same', n)) v (a, b)`)
	d.Apply(table, events...)
	d.OK(d.Target.Close()) // a session reports its counts when it ends
	db.await("select n_tup_del = 4 and n_tup_upd = 2 from pg_stat_user_tables where relname = 't'")
	db.want("select seq_tup_read + idx_tup_fetch < 20 from pg_stat_user_tables where relname = 't'", "t")
}

func TestHugeValueIsNotCopied(t *testing.T) {
	db, d := setUp(t)
	table := tt.Pairs("t")
	huge := strings.Repeat("0123456789", 4<<20)
	d.Prepare(table, pipeline.ExpectEmpty)
	chunk := tt.NewChunk(table, d.Mark(), 1, tt.Row{"1", huge})
	batch := tt.Batch(table, tt.Insert("2", "a"), tt.Insert("3", huge), tt.Insert("4", "b"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	d.OK(d.Target.Load(t.Context(), table, chunk))
	d.OK(d.Target.Finish(t.Context(), table))
	d.OK(d.Target.Apply(t.Context(), []*change.Batch{batch}, d.Mark()))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
	db.want("select id, v = repeat('0123456789', 4 << 20) from t order by id", "1|t\n2|f\n3|t\n4|f")
}
