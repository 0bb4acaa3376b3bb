package postgres_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	tt "github.com/syphon-cdc/syphon/internal/target/targettest"
)

// mend runs the SQL of every finding about the tables or their schemas.
func mend(db *database, findings []pipeline.Finding) {
	for _, f := range findings {
		if f.SQL != "" && !strings.Contains(f.Message, "fsync") {
			db.run(f.SQL)
		}
	}
}

func TestCheckDefinitions(t *testing.T) {
	db, d := setUp(t, "create table parent (v text primary key)")
	for n, c := range []struct {
		definition, want string
		hasSQL           bool
	}{
		{"id int", `error: target table t0 has no column "v"`, true},
		{"id int, v text, extra int not null", `error: target column "extra" is NOT NULL`, true},
		{"id int, v text, primary key (id, v)", "", true},
		{"id int primary key deferrable, v text", "is deferrable", true},
		{"id int, v text generated always as ('x') stored", `error: target column "v" is generated`, true},
		{"id int, v text not null", `warning: column "v" is NOT NULL`, true},
		{"id int, v text references parent", "it is written as a replica", false},
		{"id int, v text unique", "note: unique index", false},
		{"id int, v name", "error: column \"v\" has type name", false},
		{"id real, v text", `warning: key column "id" is real`, false},
	} {
		table := tt.Pairs(fmt.Sprint("t", n))
		db.run(fmt.Sprintf("create table t%d (%s)", n, c.definition))
		if c.want == "" {
			d.WantFindings(table, "NOT NULL", "error: the target's primary key (id, v) conflicts")
			findings := d.Check(table)
			slices.Reverse(findings)
			mend(db, findings)
		} else {
			d.WantFindings(table, c.want)
			mend(db, d.Check(table))
		}
		if c.hasSQL {
			d.WantFindings(table)
			d.Copy(table, tt.Row{"1", tt.Null})
			d.Apply(table, tt.Update("1", "x"))
		}
	}
	db.run("create view a_view as select 1 as id, '' as v; create table chosen (n int)")
	d.WantFindings(tt.Pairs("a_view"), "not a table")
	d.WantFindings(tt.Table("new", 0, typed(tt.Col("n", change.Numeric, 9, 3), "numeric(9,2)")), "warning: column \"n\" is numeric(9,2)")
	chosen := tt.Table("chosen", 0, typed(tt.Col("n", change.Int32), "bigint"))
	d.WantFindings(chosen, "exists as integer, not bigint")
	mend(db, d.Check(chosen))
	d.WantFindings(chosen)
}

func TestCheckPrivileges(t *testing.T) {
	for _, stateExists := range []bool{false, true} {
		db := connect(t, pgtest.NewDatabase(t))
		db.run("create schema closed; create table closed.theirs (id int, v text); revoke create on schema public from public")
		_, options := db.newRole()
		if stateExists {
			tt.NewDriver(t, db.place())
		}
		tables := []*change.Table{tt.Pairs("a"), tt.Pairs("b"), tt.Pairs("c"), tt.Pairs("theirs")}
		tables[2].Target.Schema, tables[3].Target.Schema, tables[3].Existing = "absent", "closed", change.Empty

		target, err := db.placeFor(options).Open("orders")
		outsider := &tt.Driver{TB: t, Target: target}
		outsider.OK(err)
		unmet := func() []pipeline.Finding {
			return slices.DeleteFunc(outsider.Check(tables...), func(f pipeline.Finding) bool { return f.Severity != pipeline.Unmet })
		}
		want := []string{"create schema syphon", "tables in schema public", "create schema absent", "use schema closed",
			"lacks select, insert, update, delete", "lacks truncate", "does not own it"}
		if stateExists {
			want = append([]string{"use schema syphon", "write the state"}, want[1:]...)
		}
		got := unmet()
		if !slices.EqualFunc(got, want, func(f pipeline.Finding, text string) bool { return strings.Contains(f.Message, text) }) {
			t.Fatalf("findings are %q, want %q", got, want)
		}
		mend(db, got)
		if got := unmet(); len(got) > 0 {
			t.Fatalf("still unmet: %q", got)
		}
		outsider.OK(target.Close())

		d := tt.NewDriver(t, db.placeFor(options))
		for _, table := range tables {
			d.Copy(table, tt.Row{"1", "a"}, tt.Row{"1", "a"}, tt.Row{"1", "a"})
			d.Apply(table, tt.Delete("1"), tt.Insert("2", "b"))
			d.Want(table, tt.Row{"2", "b"})
			d.Prepare(table, pipeline.RemoveRows)
		}
		d.OK(d.Target.Forget(t.Context()))
		d.WantEntries()
		db.want("select count(*) from pg_namespace where nspname = 'syphon'", "1")
	}
}

func TestCheckServer(t *testing.T) {
	db := connect(t, pgtest.NewDatabase(t))
	name := db.run("select current_database()")
	db.run("create database " + name + "_latin template template0 encoding 'LATIN1'")
	latin := connect(t, strings.Replace(db.url, name, name+"_latin", 1))
	d, table := tt.NewDriver(t, latin.place()), tt.Pairs("t")
	if got := fmt.Sprint(d.Check()); !strings.Contains(got, "encoding is LATIN1") || strings.Contains(got, "TLS") {
		t.Errorf("findings are %s", got)
	}
	d.Copy(table, tt.Row{"1", "grève"})
	d.WantFault(d.TryApply(table, tt.Insert("2", "中文")), table, "id=2", "v", "LATIN1")
}
