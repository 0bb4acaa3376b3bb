package connect_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	sim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestSetAside(t *testing.T) {
	t.Parallel()
	l := newASE(t, sim.Options{}, `create table a (id int primary key, qty int null, note varchar(9) null)
create table b (id int primary key, qty int null, note varchar(9) null)
go
insert a values (1, -1, null) insert a values (2, 2, 'x') insert a values (3, -3, null)
insert b values (4, -4, null) insert b values (5, -5, null)`)
	_, anywhere := newAnywhere(t)
	for name, target := range map[string]string{"postgres": "url: '" + pgtest.NewDatabase(t) + "'", "sqlite": "url: 'sqlite:copy.db'", "sqlanywhere": anywhere} {
		t.Run(name, func(t *testing.T) {
			p := document{source: l.keys() + ", capture: none", target: target + ", on_refused: set_aside"}.open(t)
			if rows, next, err := p.SetAside(t.Context(), "", 10); len(rows) > 0 || next != "" || err != nil {
				t.Fatalf("before a run: %v, %q, %v", rows, next, err)
			}
			for _, table := range []string{"a", "b"} {
				noError(t, p.Target.Exec(t.Context(), "create table "+table+" (id int primary key, qty int null check (qty > 0), note varchar(9) null)"))
			}
			catchUp(t, p)
			var got []string
			after := ""
			for page := range 2 {
				rows, next, err := p.SetAside(t.Context(), after, 2)
				if noError(t, err); len(rows) != 2 || (next == "") != (page == 1) {
					t.Fatalf("page %d: %v, %q", page, rows, next)
				}
				for _, r := range rows {
					note, known := r.Values["note"]
					got = append(got, fmt.Sprint(r.Table, " ", r.Key, " ", *r.Values["qty"], " ", known && note == nil && r.Error != "" && !r.At.IsZero()))
				}
				after = next
			}
			slices.Sort(got)
			if want := []string{"dbo.a id=1 -1 true", "dbo.a id=3 -3 true", "dbo.b id=4 -4 true", "dbo.b id=5 -5 true"}; !slices.Equal(got, want) {
				t.Errorf("got %q", got)
			}
			if _, _, err := p.SetAside(t.Context(), "\xff", 2); err == nil {
				t.Error("a made-up place was accepted")
			}
		})
	}
	if rows, _, err := (document{source: l.keys(), target: "url: 'jsonl:-'"}).open(t).SetAside(t.Context(), "", 5); rows == nil || len(rows) > 0 || err != nil {
		t.Errorf("JSON lines: %v, %v", rows, err)
	}
}
