package postgres_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/postgres"
	tt "github.com/syphon-cdc/syphon/internal/target/targettest"
)

// finisher carries one schema to a database.
type finisher struct {
	*database
	target *postgres.Target
	schema *change.Schema
}

func newFinisher(db *database, options postgres.Options, tables ...change.TableSchema) *finisher {
	db.t.Helper()
	options.Pipeline = "cutover"
	target, err := postgres.Open(db.t.Context(), options)
	if err != nil {
		db.t.Fatal(err)
	}
	db.t.Cleanup(func() { _ = target.Close() })
	return &finisher{db, target, &change.Schema{Tables: tables}}
}

func finisherAfter(t *testing.T, sql string, tables ...change.TableSchema) *finisher {
	t.Helper()
	db := connect(t, pgtest.NewDatabase(t))
	db.run(sql)
	return newFinisher(db, postgres.Options{URL: db.url}, tables...)
}

func (f *finisher) plan() *pipeline.CutoverPlan {
	f.t.Helper()
	plan, err := f.target.PlanCutover(f.t.Context(), f.schema)
	if err != nil {
		f.t.Fatal(err)
	}
	return plan
}

func cutoverTasks(p *pipeline.CutoverPlan) []pipeline.Task {
	return slices.Concat(p.Prepare, p.Switch, p.Afterwards)
}

// cutoverSQL leaves out the setting of sequences, which every plan has.
func cutoverSQL(tasks []pipeline.Task) string {
	var lines []string
	for _, task := range tasks {
		if !strings.HasPrefix(task.What, "next value") {
			lines = append(lines, task.SQL...)
		}
	}
	return strings.Join(lines, "\n")
}

// carryAll does each task twice, as after a lost reply, and checks that a new
// plan then has exactly the rest.
func (f *finisher) carryAll(plan *pipeline.CutoverPlan) {
	f.t.Helper()
	tasks := cutoverTasks(plan)
	for i, task := range tasks {
		for range 2 {
			if err := f.target.Carry(f.t.Context(), task); err != nil {
				f.t.Fatalf("%v\n%q", err, task.SQL)
			}
		}
		if got, want := cutoverSQL(cutoverTasks(f.plan())), cutoverSQL(tasks[i+1:]); got != want {
			f.t.Fatalf("after %s the plan is\n%s\nwant\n%s", task.What, got, want)
		}
	}
}

func (f *finisher) wantLeft(want ...string) {
	f.t.Helper()
	var got []string
	for _, l := range f.plan().Left {
		got = append(got, l.Kind+" "+l.Name)
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("left %q, want %q", f.plan().Left, want)
	}
}

func (f *finisher) wantRefusal(task pipeline.Task, transient bool, text string) {
	f.t.Helper()
	if err := f.target.Carry(f.t.Context(), task); err == nil || change.IsTransient(err) != transient || !strings.Contains(err.Error(), text) {
		f.t.Fatalf("%s gave %v; want %q, transient %t", task.What, err, text, transient)
	}
}

func (f *finisher) wantViolation(sql, code string) {
	f.t.Helper()
	if _, err := f.query(sql); err == nil || !strings.Contains(err.Error(), code) {
		f.t.Fatalf("%s gave %v, want %s", sql, err, code)
	}
}

func cutoverConstantOf(column int, text string) change.Default {
	return change.Default{Column: column, Kind: change.Constant, Text: text}
}

func TestCutover_PlanMadeBeforeTheCopy(t *testing.T) {
	const awkward = "it's \\ $$ ;\n--"
	people := tt.Table(`pe"o'ple`, 1, tt.Col("id", change.Numeric, 10, 0), tt.Col("code", change.Char, 2), tt.Opt("mail", change.Varchar, 20))
	orders := tt.Table("orders", 1, tt.Col("id", change.Int32), tt.Opt("code", change.Varchar, 2), tt.Opt("note", change.Text),
		tt.Opt("at", change.Timestamp), tt.Opt("day", change.Date), tt.Opt("raw", change.Binary), tt.Opt("paid", change.Bool))
	long := strings.Repeat("é", 40)
	db, d := setUp(t)
	f := newFinisher(db, postgres.Options{URL: db.url}, change.TableSchema{
		Table: orders, Identity: &change.Identity{Next: "5001"},
		Indexes:     []change.Index{{Name: long + "a", Columns: []int{1, 3}, Descending: []bool{false, true}}, {Name: long + "A", Columns: []int{4}}},
		ForeignKeys: []change.ForeignKey{{Name: "who", Columns: []int{1}, Parent: people, ParentColumns: []int{1}}},
		Defaults: []change.Default{
			cutoverConstantOf(2, awkward), {Column: 3, Kind: change.UTCClock}, {Column: 4, Kind: change.LocalClock},
			cutoverConstantOf(5, "0x00ff"), cutoverConstantOf(6, "true"),
		},
	}, change.TableSchema{
		Table: people, Identity: &change.Identity{Next: "7"},
		Indexes: []change.Index{{Name: "code", Columns: []int{1}, Descending: []bool{true}, Unique: true}, {Name: "mail", Columns: []int{2}, Unique: true}},
	})
	plan := f.plan()
	d.Copy(people, tt.Row{"41", "ab", tt.Null})
	d.Copy(orders, tt.Row{"100", "ab", tt.Null, tt.Null, tt.Null, tt.Null, tt.Null})
	f.carryAll(plan)
	f.wantLeft()

	db.want(`set timezone = 'Asia/Tokyo'; insert into orders (code) values ('ab')
		returning id, note, at = now() at time zone 'UTC', day = current_date, raw, paid`, "5001|"+awkward+`|t|t|\x00ff|t`)
	db.want(`insert into "pe""o'ple" (code, mail) values ('cd', 'x') returning id`, "42")
	db.want(`select contype, convalidated from pg_constraint where connamespace = 'public'::regnamespace and contype in ('f', 'u') order by 1`, "f|t\nu|t")
	db.want(`select attidentity from pg_attribute where attrelid = 'orders'::regclass and attname = 'id'`, "d")
	db.want(`select count(*) from pg_indexes where tablename = 'orders'`, "3")
	f.wantViolation(`insert into orders (code) values ('zz')`, "23503") // takes 5002
	f.wantViolation(`insert into "pe""o'ple" (code) values ('ef')`, "23505")

	db.run("delete from orders")
	f.carryAll(f.plan())
	db.want(`insert into orders default values returning id`, "5003")
	d.Apply(orders, tt.Insert("1", "ab", tt.Null, tt.Null, tt.Null, tt.Null, tt.Null))
	db.want("select count(*) from orders", "2")
}

func TestCutover_UsersOwnTables(t *testing.T) {
	parent := tt.Table("parent", 1, tt.Col("id", change.Int32), tt.Col("code", change.Int32))
	child := tt.Table("child", 1, tt.Col("id", change.Int32), tt.Col("up", change.Int32), tt.Opt("code", change.Int32), tt.Col("flag", change.Bool),
		tt.Opt("kept", change.Int32), tt.Opt("short", change.Varchar, 9), tt.Opt("doc", change.Text), tt.Opt("at", change.Timestamp), tt.Opt("tag", change.Binary))
	f := finisherAfter(t, `
		create sequence tens increment 10;
		create table parent (id int primary key default nextval('tens'), code int not null);
		create unique index mine on parent (code);
		create table child (id serial primary key, up bigint not null references parent, code numeric, flag smallint,
			kept int default 9, short varchar(2), doc json, at timestamptz, tag uuid);
		create index also_mine on child (up desc);
		insert into parent values (default, 1), (default, 2)`,
		change.TableSchema{Table: parent, Identity: &change.Identity{Next: "15"}, Indexes: []change.Index{{Name: "u", Columns: []int{1}, Unique: true}}},
		change.TableSchema{
			Table: child, Identity: &change.Identity{Next: "50"},
			Indexes: []change.Index{{Name: "up", Columns: []int{1}}, {Name: "doc", Columns: []int{6}}},
			ForeignKeys: []change.ForeignKey{
				{Name: "up", Columns: []int{1}, Parent: parent, ParentColumns: []int{0}},
				{Name: "code", Columns: []int{2}, Parent: parent, ParentColumns: []int{1}},
			},
			Defaults: []change.Default{
				cutoverConstantOf(3, "true"), cutoverConstantOf(4, "1"), cutoverConstantOf(5, "abc"), cutoverConstantOf(6, "{"),
				cutoverConstantOf(7, "2020-01-01T00:00:00"), cutoverConstantOf(8, "0x"+strings.Repeat("ab", 16)),
			},
		})
	f.run(setDefault("timezone = ''Asia/Tokyo''"))
	f = newFinisher(f.database, postgres.Options{URL: f.url}, f.schema.Tables...)
	f.carryAll(f.plan())
	f.wantLeft("index doc", "foreign key code", "default short", "default doc")
	f.want("insert into child (up) values (1) returning id, flag, kept, at, tag", "50|1|9|2020-01-01 00:00:00+00|abababab-abab-abab-abab-abababababab")
	f.want("insert into parent (code) values (3) returning id", "21")
	f.want("select count(*) from pg_class where relnamespace = 'public'::regnamespace", "8")
	f.wantViolation("insert into child (up, flag) values (1, null)", "23502")
}

func TestCutover_Identities(t *testing.T) {
	table := func(name, next string) change.TableSchema {
		return change.TableSchema{Table: tt.Table(name, 0, tt.Col("id", change.Numeric, 30, 0)), Identity: &change.Identity{Next: next}}
	}
	f := finisherAfter(t, `
		create table unindexed (id numeric not null); insert into unindexed values (100);
		create table empty (id bigint not null); create table far (id numeric not null);
		create table high (id numeric primary key); insert into high values (1e20);
		create table small (id smallint primary key); create table words (id text primary key)`,
		table("unindexed", ""), table("empty", ""), table("far", "9223372036854775808"), table("high", ""), table("small", "32768"), table("words", "1"))
	role, _ := f.newRole()
	f.run("alter table unindexed owner to " + role)
	f.carryAll(f.plan())
	f.wantLeft("identity id", "identity id", "identity id", "identity id")
	f.want("insert into unindexed default values returning id", "101")
	f.want("insert into empty default values returning id", "1")
	f.want("select count(*), pg_get_serial_sequence('unindexed', 'id') is not null from pg_indexes where tablename = 'unindexed'", "1|t")
}

func TestCutover_Partitions(t *testing.T) {
	parent := tt.Table("parent", 1, tt.Col("id", change.Int32))
	parts := tt.Table("parts", 1, tt.Col("id", change.Int32), tt.Col("n", change.Int32))
	f := finisherAfter(t, `
		create table parent (id int primary key);
		create table parts (id int primary key, n int) partition by range (id);
		create table low partition of parts for values from (0) to (10);
		create table high partition of parts default;
		create index on low (n); insert into parts values (1, 1), (20, 2); insert into parent values (20)`,
		change.TableSchema{Table: parent, ForeignKeys: []change.ForeignKey{{Name: "down", Columns: []int{0}, Parent: parts, ParentColumns: []int{0}}}},
		change.TableSchema{
			Table: parts, Identity: &change.Identity{Next: "3"},
			Indexes: []change.Index{{Name: "n", Columns: []int{1}}, {Name: "both", Columns: []int{1, 0}, Unique: true}, {Name: "alone", Columns: []int{1}, Unique: true}},
		})
	f.carryAll(f.plan())
	f.wantLeft("unique index alone")
	f.want("select tablename, count(*) from pg_indexes where tablename in ('parts', 'low', 'high') group by 1 order by 1", "high|3\nlow|3\nparts|3")
	f.want("insert into parts (n) values (5) returning id", "21")
	f.wantViolation("insert into parent values (99)", "23503")
	if f.run("select current_setting('server_version_num')::int < 180000") == "t" {
		f.schema.Tables[1].ForeignKeys = []change.ForeignKey{{Name: "up", Columns: []int{1}, Parent: parent, ParentColumns: []int{0}}}
		f.wantLeft("unique index alone", "foreign key up")
	}
}

func TestCutover_Failures(t *testing.T) {
	table := tt.Table("t", 1, tt.Col("id", change.Int32), tt.Col("n", change.Int32))
	f := finisherAfter(t, "create table t (id int primary key, n int); insert into t values (1, 5), (2, 5), (3, null)", change.TableSchema{
		Table: table, Indexes: []change.Index{{Name: "n", Columns: []int{1}, Unique: true}},
		ForeignKeys: []change.ForeignKey{{Name: "up", Columns: []int{1}, Parent: table, ParentColumns: []int{0}}},
	})
	plan := f.plan()
	notNull, unique := plan.Prepare[0], plan.Prepare[1]

	// A failure leaves nothing that would refuse the pipeline's rows.
	f.wantRefusal(notNull, false, "the column has NULLs")
	f.wantRefusal(unique, true, "Key (n)=(5) is duplicated")
	f.want("select (select count(*) from pg_index where indrelid = 't'::regclass), count(*) from pg_constraint where conrelid = 't'::regclass and contype = 'c'", "1|0")

	role, options := f.newRole()
	stranger := newFinisher(f.database, options, f.schema.Tables...)
	if unmet := stranger.plan().Unmet; len(unmet) != 1 || !strings.Contains(unmet[0].Error(), `alter table "public"."t" owner to "`+role) {
		t.Errorf("unmet: %v", unmet)
	}
	stranger.wantRefusal(unique, false, "make role "+role+" the table's owner")

	// A killed build leaves an invalid index.
	f.wantViolation(unique.SQL[1], "23505")
	f.run("update t set n = id + 1")
	if got, want := cutoverSQL(cutoverTasks(f.plan())), cutoverSQL(cutoverTasks(plan)); got != want {
		t.Fatalf("with an invalid index the plan is\n%s\nwant\n%s", got, want)
	}

	hasty := newFinisher(f.database, postgres.Options{URL: f.url + "&lock_timeout=50"})
	f.run("begin; lock table t in row exclusive mode")
	hasty.wantRefusal(unique, true, "lock timeout")
	hasty.wantRefusal(plan.Switch[1], true, "lock timeout")
	f.run("rollback")

	for _, task := range slices.Concat(plan.Prepare, plan.Switch) {
		if err := f.target.Carry(t.Context(), task); err != nil {
			t.Fatal(err)
		}
	}
	f.wantRefusal(plan.Afterwards[0], false, "Key (n)=(4) is not present")
	f.run("update t set n = id")
	f.carryAll(f.plan())
	f.want("select count(*), bool_and(indisvalid) from pg_index where indrelid = 't'::regclass", "2|t")
}

func TestCutover_NameInUse(t *testing.T) {
	table := tt.Table("t", 1, tt.Col("id", change.Int32), tt.Col("n", change.Int32))
	f := finisherAfter(t, "create table t (id int primary key, n int not null); create table other (n int)",
		change.TableSchema{Table: table, Indexes: []change.Index{{Name: "n", Columns: []int{1}}}})
	name := strings.TrimPrefix(f.plan().Prepare[0].What, "index ")
	f.run("create index " + name + " on other (n)")
	f.carryAll(f.plan())
	f.want("select tablename, count(*) from pg_indexes where schemaname = 'public' group by 1 order by 1", "other|1\nt|2")
}
