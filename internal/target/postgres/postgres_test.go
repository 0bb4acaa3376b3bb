package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/postgres"
	tt "github.com/syphon-cdc/syphon/internal/target/targettest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// database is the superuser's own connection, for setting up and reading back.
type database struct {
	t    testing.TB
	url  string
	conn *pgconn.PgConn
}

func connect(t testing.TB, url string) *database {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url+"&timezone=UTC")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return &database{t, url, conn}
}

func (db *database) query(sql string) ([]tt.Row, error) {
	results, err := db.conn.Exec(db.t.Context(), sql).ReadAll()
	if err != nil {
		return nil, err
	}
	var rows []tt.Row
	for _, values := range results[len(results)-1].Rows {
		var row tt.Row
		for _, v := range values {
			if v == nil {
				v = []byte(tt.Null)
			}
			row = append(row, string(v))
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// run returns the last result, with | between columns and a line for each row.
func (db *database) run(sql string) string {
	db.t.Helper()
	rows, err := db.query(sql)
	if err != nil {
		db.t.Fatalf("%s: %v", sql, err)
	}
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.ReplaceAll(strings.Join(row, "|"), tt.Null, "NULL"))
	}
	return strings.Join(lines, "\n")
}

func (db *database) want(sql, want string) {
	db.t.Helper()
	if got := db.run(sql); got != want {
		db.t.Fatalf("%s\ngave %s\nwant %s", sql, got, want)
	}
}

// await polls until the query returns true.
func (db *database) await(sql string) {
	db.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); db.run(sql) != "t"; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			db.t.Fatalf("never true: %s", sql)
		}
	}
}

func (db *database) awaitBlocked(sessions int) {
	db.t.Helper()
	db.await(fmt.Sprintf(`select pg_stat_clear_snapshot(); select count(*) = %d from pg_stat_activity
		where datname = current_database() and wait_event_type = 'Lock'`, sessions))
}

func (db *database) place() tt.Place { return db.placeFor(postgres.Options{URL: db.url}) }

func (db *database) placeFor(options postgres.Options) tt.Place {
	return tt.Place{
		Open: func(name string) (pipeline.Target, error) {
			options.Pipeline = name
			return postgres.Open(db.t.Context(), options)
		},
		Rows: func(t *change.Table) ([]tt.Row, error) {
			var names []string
			for _, c := range t.Columns {
				names = append(names, pgx.Identifier{c.Target}.Sanitize())
			}
			table := slices.DeleteFunc(pgx.Identifier{t.Target.Schema, t.Target.Table}, func(s string) bool { return s == "" })
			return db.query("select " + strings.Join(names, ", ") + " from " + table.Sanitize())
		},
	}
}

// newRole makes a role with no rights, and gives the options to log in as it.
func (db *database) newRole() (string, postgres.Options) {
	role := "app_" + db.run("select current_database()")
	db.run("create role " + role + " login password 'p@ss/word'")
	return role, postgres.Options{URL: strings.Replace(db.url, "postgres@", role+"@", 1), Password: "p@ss/word"}
}

func setUp(t testing.TB, sql ...string) (*database, *tt.Driver) {
	t.Helper()
	db := connect(t, pgtest.NewDatabase(t))
	for _, s := range sql {
		db.run(s)
	}
	return db, tt.NewDriver(t, db.place())
}

func setDefault(setting string) string {
	return `do $$ begin execute format('alter database %I set ` + setting + `', current_database()); end $$`
}

func TestConformance(t *testing.T) {
	tt.Run(t, func(t testing.TB) tt.Place { return connect(t, pgtest.NewDatabase(t)).place() })
}

func TestOpenFailures(t *testing.T) {
	db := connect(t, pgtest.NewDatabase(t))
	role, options := db.newRole()
	stopped := pgtest.NewServer(t, pgtest.Options{})
	if err := stopped.Crash(); err != nil {
		t.Fatal(err)
	}
	withSecret := strings.Replace(options.URL, "@", ":s3cret@", 1)
	for _, c := range []struct {
		url, want string
		transient bool
	}{
		{withSecret, `password authentication failed for user "` + role, false},
		{strings.Replace(withSecret, "disable", "prefer", 1), "password authentication failed", false},
		{strings.Replace(withSecret, "disable", "require", 1), "TLS", false},
		{strings.Replace(db.url, "/test", "/nosuch", 1), `database "nosuch`, false},
		{stopped.URL("x") + "&password=s3cret", "connection refused", true},
		{strings.Replace(withSecret, "disable", "verify-full&sslrootcert="+t.TempDir()+"/ca.pem", 1), "ca.pem", false},
		{strings.Replace(withSecret, "disable", "maybe", 1), "not valid", false},
		{strings.Replace(withSecret, "s3cret", "s3cret%zz", 1), "not valid", false},
		{strings.Replace(withSecret, "s3cret", "1/s3cret", 1), "ambiguous", false},
		{strings.Replace(withSecret, "s3cret", "a@s3cret", 1), "ambiguous", false},
		{"password=s3cret", "must have the form", false},
	} {
		_, err := postgres.Open(t.Context(), postgres.Options{URL: c.url})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") ||
			strings.Contains(err.Error(), "\n") || change.IsTransient(err) != c.transient {
			t.Errorf("%s: got %v, want %q", c.url, err, c.want)
		}
	}
}

func TestLeavesNoTrace(t *testing.T) {
	db := connect(t, pgtest.NewDatabase(t))
	const objects = `select (select count(*) from pg_class), (select count(*) from pg_namespace)`
	before := db.run(objects)
	target, err := db.place().Open("orders")
	d := &tt.Driver{TB: t, Target: target}
	d.OK(err)
	defer func() { d.OK(target.Close()) }()
	if want, _, _ := strings.Cut(strings.Replace(db.url, "postgres@", "", 1), "?"); target.Address() != want {
		t.Errorf("address is %s, want %s", target.Address(), want)
	}
	d.WantFindings(tt.Pairs("t"))
	d.WantEntries()
	d.OK(target.Forget(t.Context()))
	db.want(objects, before)
	d.OK(target.Request(t.Context(), nil))
	d.OK(target.Forget(t.Context()))
	db.want(objects, before)
}

func TestNewerFormat(t *testing.T) {
	db, d := setUp(t)
	db.run("update syphon.format set version = 2")
	_, readErr := d.Target.Read(t.Context(), "")
	_, claimErr := d.Target.Claim(t.Context())
	for _, err := range []error{readErr, claimErr, d.Target.Request(t.Context(), nil), d.Target.Forget(t.Context())} {
		if err == nil || !strings.Contains(err.Error(), "format 2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestSessionSettings(t *testing.T) {
	db, d := setUp(t, setDefault("synchronous_commit = off"), setDefault(`client_encoding = latin1`), `create table t (id int primary key, v text,
		seen text default concat_ws(' ', current_setting('synchronous_commit'), current_setting('application_name'), current_setting('work_mem')))`)
	d.OK(d.Target.Exec(t.Context(), "set work_mem = '77MB'; create table hook (); insert into hook default values"))
	d.Apply(tt.Pairs("t"), tt.Insert("1", "é"))
	db.want("select v, seen, (select count(*) from hook) from t", "é|on syphon 4MB|1")
	if err := d.Target.Exec(t.Context(), "begin; drop table hook"); err == nil || !strings.Contains(err.Error(), "open") {
		t.Errorf("an open transaction gave %v", err)
	}
	if err := d.Target.Exec(t.Context(), "drop table hook; select 1/0"); err == nil || change.IsTransient(err) {
		t.Errorf("a failing hook gave %v", err)
	}
	db.want("select count(*) from hook", "1")
}

func TestCrashIsTransient(t *testing.T) {
	server := pgtest.NewServer(t, pgtest.Options{Durable: true})
	d, table := tt.NewDriver(t, connect(t, server.URL("postgres")).place()), tt.Pairs("t")
	d.Copy(table)
	d.OK(d.Target.Apply(t.Context(), []*change.Batch{tt.Batch(table, tt.Insert("1", "a"))}, d.Mark("position", "1")))
	chunk := tt.NewChunk(table, d.Mark("position", "2"), 1, tt.Row{"2", "lost"})
	chunk.AtEnd = server.Crash
	for _, err := range []error{d.Target.Load(t.Context(), table, chunk), d.TryApply(table, tt.Insert("2", "lost")), d.Target.Write(t.Context(), d.Mark())} {
		if !change.IsTransient(err) {
			t.Fatalf("not transient: %v", err)
		}
	}
	d.OK(server.Restart())
	d.Place = connect(t, server.URL("postgres")).place()
	d.Apply(table, tt.Insert("3", "c"))
	d.Want(table, tt.Row{"1", "a"}, tt.Row{"3", "c"})
	d.WantEntries("position", "1")
}

func TestPassingFaults(t *testing.T) {
	db, d := setUp(t, `create table t (id int primary key, v text);
		create function fail() returns trigger language plpgsql as $$ begin raise 'no' using errcode = new.v; end $$;
		create trigger fail before insert on t for each row execute function fail()`)
	for _, code := range []string{"40P01", "40001", "53100", "53300", "57P01", "25006", "08006"} {
		for _, err := range []error{d.TryApply(tt.Pairs("t"), tt.Insert("1", code)), d.TryLoad(tt.Pairs("t"), tt.Row{"1", code})} {
			if _, blamed := errors.AsType[*change.TableError](err); blamed || !change.IsTransient(err) {
				t.Errorf("%s gave %v", code, err)
			}
		}
	}
	db.want("select count(*) from t", "0")
}

func TestCancelWhileBlocked(t *testing.T) {
	db, d := setUp(t)
	table := tt.Pairs("t")
	d.Copy(table)
	db.run("begin; lock table t")
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() {
		result <- d.Target.Apply(ctx, []*change.Batch{tt.Batch(table, tt.Insert("1", strings.Repeat("x", 20<<20)))}, d.Mark())
	}()
	db.awaitBlocked(1)
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	db.run("rollback")
	d.Apply(table, tt.Insert("2", "b"))
	d.Want(table, tt.Row{"2", "b"})
}

// A deferred trigger holds a commit up, as a lost reply would leave it in doubt.
func TestWriteWaitsForCommitInDoubt(t *testing.T) {
	db, d := setUp(t, `create table t (id int primary key, v text);
		create function hold() returns trigger language plpgsql as $$ begin perform pg_advisory_xact_lock(1); return null; end $$;
		create constraint trigger hold after insert on t initially deferred for each row execute function hold();
		select pg_advisory_lock(1)`)
	results := make(chan error, 2)
	go func() {
		results <- d.Target.Apply(t.Context(), []*change.Batch{tt.Batch(tt.Pairs("t"), tt.Insert("1", "a"))}, d.Mark("position", "1"))
	}()
	db.awaitBlocked(1)
	go func() { results <- d.Target.Write(t.Context(), d.Mark()) }()
	db.awaitBlocked(2)
	d.WantEntries()
	db.run("select pg_advisory_unlock(1)")
	d.OK(errors.Join(<-results, <-results))
	d.WantEntries("position", "1")
}

func TestConcurrentPrepareInNewSchema(t *testing.T) {
	db, d := setUp(t)
	results := make(chan error)
	for n := range 6 {
		table := tt.Pairs(fmt.Sprint("t", n))
		table.Target.Schema = `Sales "EU"`
		go func() {
			results <- errors.Join(d.Target.Prepare(t.Context(), table, pipeline.ExpectEmpty, d.Mark()), d.Target.Finish(t.Context(), table))
		}()
	}
	for range 6 {
		d.OK(<-results)
	}
	db.want(`select count(*) from pg_indexes where schemaname = 'Sales "EU"'`, "6")
}
