package e2e

import (
	"fmt"
	"testing"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestRetry_LostConnections(t *testing.T) {
	l := newLab(t, asesim.Options{})
	server := pgtest.NewServer(t, pgtest.Options{Durable: true})
	l.pgURL = server.URL("postgres")
	l.ase("create table t (id int primary key, note text null)")
	l.write(file{tables: "t"})
	run := l.start("run p.yaml").says("following")

	l.sim.Disconnect()
	run.says("lost the connection to the source")
	// Every new connection must lift the limit on long values again.
	l.ase(fmt.Sprintf("insert t values (1, '%0100000d')", 7))
	l.converges("t")

	l.must(server.Crash())
	l.ase("insert t values (2, 'while the target was down')")
	l.fails("status p.yaml", "dbo.t  unknown  0       1")
	l.must(server.Restart())
	l.converges("t")
	run.interrupt()
}

func TestRetry_FullLog(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.ase("delete t where id = 1")
	l.sim.SetLogFull(true)
	l.ok("check p.yaml", "the transaction log of demo has only", "dump transaction")
	run := l.start(catchUp).says("log is full")
	l.sim.SetLogFull(false)
	run.exits(0)
	l.equal("t")
	l.expect(l.aseRows("select count(*) from "+l.object("t", "chg")), "0")

	l.ase("delete t where id = 2")
	l.sim.SetLogFull(true)
	l.write(file{tables: "t", more: "follow: {retries: 2}"})
	l.fails(catchUp, "gave up after 2 retries")
}

// Before a copy, Syphon locks the table and reads the last change row. It is held
// there until a rival that has the row before waits for the table, and so it is
// the one that closes the cycle.
func TestRetry_Deadlock(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 4)
	l.write(file{tables: "t", source: "lock_wait: 60s,"})
	l.ok("setup p.yaml")
	l.ase("delete t where id < 3")
	remove := "delete " + l.object("t", "chg") + " where syphon_delivered is null and syphon_id = "
	gate, rival := l.open("gate "+remove+"2"), l.session("sa", "sybase")
	l.must(rival.Exec(t.Context(), "begin tran rival "+remove+"1"))
	run := l.start(catchUp)
	l.untilBlocked(byGate)
	rivalled := make(chan error)
	go func() { rivalled <- rival.Exec(t.Context(), "delete t where id = 3 commit tran") }()
	l.untilBlocked("tran_name = 'rival'")
	gate("commit tran")
	l.must(<-rivalled)
	run.exits(0, "1205")
	l.equal("t")
}

func TestSecondProcessTakesOver(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	first := l.start("run p.yaml").says("following")
	second := l.start("run p.yaml")
	first.exits(1, "another process has taken over")
	l.ase("delete t where id = 1")
	l.converges("t")
	second.interrupt()
}
