package e2e

import (
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestExcept(t *testing.T) {
	l := newLab(t, asesim.Options{})
	for _, name := range []string{"t1", "t2", "t_old", "t_named", "u"} {
		l.items(name, 1)
	}
	const onTarget = "select tablename from pg_tables where schemaname = 'public' order by 1"
	l.write(file{tables: "'u*'", more: "except: u"})
	l.start("check p.yaml").exits(2, "is under `except`")

	l.write(file{tables: "'t*', 'u*', t_named", more: watched + "\nexcept: ['t_*', DBO.U, absent]"})
	run := l.start("run p.yaml")
	l.converges("t1", "t2", "t_named")
	l.items("t_new", 1)
	l.items("t3", 1)
	l.converges("t3")
	run.interrupt()
	l.expect(l.pgRows(onTarget), "t1", "t2", "t3", "t_named")

	// A started table is let go as if its entry had been removed.
	l.write(file{tables: "'t?'", more: "except: dbo.t2"})
	l.ok("teardown p.yaml t2 t_named")
	l.ase("delete t1\ndelete t2")
	l.ok(catchUp)
	l.expect(l.pgRows("select (select count(*) from t1) || ' ' || (select count(*) from t2)"), "0 1")
}
