package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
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

// Writers contend for a few keys, in transactions that overlap, change keys and
// roll back, while the program is killed again and again from its first copy on.
func TestWorkloadUnderKills(t *testing.T) {
	l := newLab(t, asesim.Options{})
	tables := []string{"plain", "noted", "audited"}
	for _, table := range tables {
		l.items(table, 300)
	}
	l.ase("alter table noted add note text null\ngo\ncreate trigger audit on audited for insert as update audited set label = 'seen' from audited a, inserted i where a.id = i.id")
	l.write(file{tables: "plain, noted, audited", more: "copy: {chunk_rows: 20, rows_per_second: 1000}\nfollow: {poll: 20ms, batch_rows: 50}"})
	l.ok("setup p.yaml")

	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for seed := range uint64(4) {
		conn := l.session("sa", "sybase")
		writers.Go(func() { writeAtRandom(ctx, t, conn, rand.New(rand.NewPCG(seed, 1)), tables) })
	}
	random := rand.New(rand.NewPCG(9, 1))
	for range 10 {
		run := l.start("run p.yaml")
		time.Sleep(time.Duration(100+random.IntN(700)) * time.Millisecond)
		run.kill()
	}
	// Catching up ends even though the writes do not.
	l.ok(catchUp)
	stop()
	writers.Wait()
	l.ok(catchUp)
	l.equal(tables...)
}

func writeAtRandom(ctx context.Context, t *testing.T, conn *tds.Conn, random *rand.Rand, tables []string) {
	const deadlock, duplicate = 1205, 2601
	for ctx.Err() == nil {
		sql := "begin tran\n"
		for range 1 + random.IntN(4) {
			table, id := tables[random.IntN(len(tables))], 1+random.IntN(30)*10
			sql += []string{
				fmt.Sprintf("insert %s (id, label) values (%d, 'new')", table, id),
				fmt.Sprintf("delete %s where id = %d", table, id),
				fmt.Sprintf("update %s set label = 'v%d' where id between %d and %[3]d + 25", table, random.Int32(), id),
				fmt.Sprintf("update %s set id = %d where id = %d", table, 1+random.IntN(30)*10, id),
				fmt.Sprintf("update noted set note = 'n%d' where id = %d", random.Int32(), id),
				"waitfor delay '00:00:00.005'",
			}[random.IntN(6)] + "\n"
		}
		sql += []string{"commit", "commit", "commit", "rollback"}[random.IntN(4)] + " tran"
		err := conn.Exec(context.WithoutCancel(ctx), sql)
		if e, ok := errors.AsType[*tds.Error](err); err != nil && (!ok || e.Number != deadlock && e.Number != duplicate) {
			t.Errorf("a valid write failed: %v", err)
			return
		}
		time.Sleep(2 * time.Millisecond)
	}
}
