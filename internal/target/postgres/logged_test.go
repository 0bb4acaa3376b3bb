package postgres_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	tt "github.com/syphon-cdc/syphon/internal/target/targettest"
)

func TestTruncateSparesSnapshots(t *testing.T) {
	db, d := setUp(t)
	table := tt.Pairs("t")
	d.Copy(table, tt.Row{"1", "a"})
	db.run("begin isolation level repeatable read; select 1")
	d.Apply(table, tt.Truncate())
	d.Want(table, tt.Row{"1", "a"})
	db.run("commit")
	d.Want(table)
}

func TestTruncateRefusedByTrigger(t *testing.T) {
	_, d := setUp(t, `create table t (id int primary key, v text); insert into t values (1);
		create function no() returns trigger language plpgsql as $$ begin raise 'keep it'; end $$;
		create trigger no before delete on t for each row execute function no()`)
	table := tt.Pairs("t")
	d.WantFault(d.TryApply(table, tt.Truncate()), table, "", "", "keep it")
	d.WantFault(d.TryParts(tt.Batch(table, tt.Truncate())), table, "", "", "keep it")
}

func TestPartsAreReplicasOnlyForLinkedTables(t *testing.T) {
	db, d := setUp(t, `create table parent (id int primary key, v text); create table child (id int primary key references parent, v text);
		create table plain (id int primary key, v text, role text default current_setting('session_replication_role'));
		create table late (id int primary key, v text unique deferrable initially deferred)`)
	parent, child, plain, late := tt.Pairs("parent"), tt.Pairs("child"), tt.Pairs("plain"), tt.Pairs("late")
	d.OK(d.TryParts(tt.Batch(child, tt.Insert("1", "a")), tt.Batch(plain, tt.Insert("1", "a")),
		tt.Batch(parent, tt.Truncate(), tt.Insert("1", "a")), tt.Batch(plain, tt.Insert("2", "a"))))
	db.want("select role, count(*) from plain group by 1", "origin|2")
	d.Want(child, tt.Row{"1", "a"})
	d.WantFault(d.TryParts(tt.Batch(late, tt.Insert("1", "a")), tt.Batch(late, tt.Insert("2", "a"))), late, "", "", "duplicate")
}

func TestPlainPartsHaveNoSubtransactions(t *testing.T) {
	db, d := setUp(t)
	table := tt.Pairs("t")
	d.Copy(table)
	d.OK(d.TryParts(tt.Batch(table, tt.Insert("1", "a")), tt.Batch(table, tt.Insert("2", "a"), tt.Delete("3"))))
	db.want("select count(distinct xmin::text) from t", "1")
}

func TestNoKeyWithOtherTypes(t *testing.T) {
	db, d := setUp(t, setDefault("extra_float_digits = -3"), `create domain price as numeric(5,1);
		create collation caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`)
	text, money := change.Type{Kind: change.Text}, change.Type{Kind: change.Numeric, Precision: 9, Scale: 2}
	for n, c := range []struct {
		kind                change.Type
		target, gone, other string
		unfit               []string
	}{
		{text, "json", `{"a": 1}`, `{"a":1}`, []string{"{"}},
		{text, "jsonb", `{"b":1,  "a":2}`, `{}`, nil},
		{text, "xml", "<a/>", "<b/>", nil},
		{text, "point", "(1, 2)", "(1,3)", nil},
		{text, "int[]", "{1, NULL}", "{1}", nil},
		{text, "char(5)", "ab", "abc", nil},
		{text, "varchar(2)", "ab", "cd", []string{"cde"}},
		{text, "bytea", "a\x00", "a", nil},
		{text, "text collate caseless", "a", "A", nil},
		{money, "price", "1.26", "1.20", []string{"1234567.00"}},
		{money, "money", "1.26", "1.20", nil},
		{money, "real", "0.10", "0.11", nil},
		{change.Type{Kind: change.Float64}, "float8", "0.30000000000000004", "0.3", nil},
		{change.Type{Kind: change.Int64}, "smallint", "1", "2", []string{"99999"}},
		{change.Type{Kind: change.Bool}, "bit", "true", "false", nil},
		{change.Type{Kind: change.Binary}, "uuid", "0x000102030405060708090a0b0c0d0e0f", "0x100102030405060708090a0b0c0d0e0f", []string{"0x00"}},
		{change.Type{Kind: change.Timestamp}, "timestamptz(0)", "2020-01-01T00:00:00.7", "2020-01-01T00:00:00", nil},
		{change.Type{Kind: change.Timestamp}, "date", "2020-01-01T10:00:00", "2020-01-02T10:00:00", nil},
	} {
		table := tt.Table(fmt.Sprint("t", n), 0, change.Column{Source: "v", Target: "v", Type: c.kind}, tt.Col("tag", change.Text))
		db.run(fmt.Sprintf("create table t%d (v %s, tag text)", n, c.target))
		d.Apply(table, tt.Insert(c.other, "other"), tt.Insert(c.gone, "twin"), tt.Insert(c.gone, "twin"))
		events := []tt.Event{tt.Delete(c.gone)}
		for _, v := range c.unfit {
			events = append(events, tt.Delete(v))
		}
		d.OK(d.TryParts(tt.Batch(table, events...)))
		db.want(fmt.Sprintf("select string_agg(tag, ' ' order by tag) from t%d -- %s", n, c.target), "other twin")
	}
}

func TestNoKeyInPartitions(t *testing.T) {
	_, d := setUp(t, `create table t (id int, v text) partition by list (id);
		create table one partition of t for values in (1); create table rest partition of t default`)
	table := tt.Table("t", 0, tt.Col("id", change.Int32), tt.Col("v", change.Text))
	d.Copy(table, tt.Row{"1", "a"}, tt.Row{"1", "b"}, tt.Row{"2", "a"}, tt.Row{"2", "b"})
	d.Apply(table, tt.Delete("1", "a"), tt.Delete("2", "b"))
	d.Want(table, tt.Row{"1", "b"}, tt.Row{"2", "a"})
}

// The statement is planned while the table is known to be empty.
func TestNoKeyScansOnce(t *testing.T) {
	db, d := setUp(t, "create table t (id int, v text); analyze t")
	table := tt.Table("t", 0, tt.Col("id", change.Int32), tt.Col("v", change.Text))
	d.Apply(table, tt.Delete("0", "a"))
	db.run("insert into t select generate_series(1, 50000), 'a'")
	var events []tt.Event
	for id := range 20_000 {
		events = append(events, tt.Delete(strconv.Itoa(id+1), "a"))
	}
	d.Apply(table, events...)
	d.OK(d.Target.Close()) // a session reports its counts when it ends
	db.await("select pg_stat_clear_snapshot(); select n_tup_del = 20000 from pg_stat_user_tables where relname = 't'")
	db.want("select seq_scan from pg_stat_user_tables where relname = 't'", "2")
}
