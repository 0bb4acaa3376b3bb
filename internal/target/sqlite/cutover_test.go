package sqlite_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/target/sqlite"
	tt "github.com/syphon-cdc/syphon/internal/target/targettest"
)

func TestCutover(t *testing.T) {
	people := tt.Table("people", 1, tt.Col("id", change.Int32), tt.Opt("ma`il", change.Varchar, 9), tt.Col("n", change.Int32))
	own := tt.Table("own", 1, tt.Col("id", change.Int32), tt.Col("up", change.Int32), tt.Col("n", change.Int32))
	schema := &change.Schema{Tables: []change.TableSchema{{
		Table: people, Identity: &change.Identity{Next: "5001"}, Defaults: []change.Default{{Column: 2, Kind: change.Constant, Text: "0"}},
		Indexes:     []change.Index{{Name: "x", Columns: []int{1}, Unique: true}, {Name: "X", Columns: []int{2, 0}, Descending: []bool{true, false}}},
		ForeignKeys: []change.ForeignKey{{Name: "down", Columns: []int{2}, Parent: own, ParentColumns: []int{0}}},
	}, {
		Table: own, Defaults: []change.Default{{Column: 2, Kind: change.Constant, Text: "0"}},
		Indexes:     []change.Index{{Name: "x", Columns: []int{1}}},
		ForeignKeys: []change.ForeignKey{{Name: "up", Columns: []int{1}, Parent: people, ParentColumns: []int{0}}},
	}}}
	f := newFile(t)
	target, err := sqlite.Open(t.Context(), sqlite.Options{Pipeline: "cutover", Path: f.path})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = target.Close() })
	if plan, err := target.PlanCutover(t.Context(), schema); err != nil || len(plan.Prepare) != 3 {
		t.Fatalf("with no file: %+v, %v", plan, err)
	}

	d := tt.NewDriver(t, f.place())
	d.Copy(people, tt.Row{"1", tt.Null, "1"}, tt.Row{"2", tt.Null, "1"})
	f.run("create table own (id integer primary key, UP int not null references People, n int default 4); create index mine on own (up desc)")
	plan, err := target.PlanCutover(t.Context(), schema)
	d.OK(err)
	var left []string
	for _, l := range plan.Left {
		left = append(left, l.Kind+" "+l.Name)
	}
	if got := fmt.Sprint(left); got != "[foreign key down default n identity id not null n]" || len(plan.Prepare) != 2 {
		t.Fatalf("%+v", plan)
	}
	if err := target.Carry(t.Context(), plan.Prepare[0]); !change.IsTransient(err) || !strings.Contains(err.Error(), "UNIQUE") {
		t.Fatalf("two NULLs gave %v", err)
	}
	f.want("select count(*) from pragma_index_list('people')", "0")

	d.Apply(people, tt.Update("2", "a", "1"))
	for _, task := range append(plan.Prepare, plan.Prepare...) {
		d.OK(target.Carry(t.Context(), task))
	}
	f.want("select count(*) from pragma_index_list('people')", "3")
	for _, mail := range []string{"null", "'a'"} {
		if _, err := f.db.Exec("insert into people values (3, " + mail + ", 1)"); err == nil {
			t.Errorf("a second %s was accepted", mail)
		}
	}
	if plan, err = target.PlanCutover(t.Context(), schema); err != nil || len(plan.Prepare) != 0 {
		t.Fatalf("afterwards: %+v, %v", plan, err)
	}
}
