package e2e

import (
	"bytes"
	"io"
	"net"
	"sync"
	"syscall"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func (l *lab) drained(table string) {
	l.t.Helper()
	l.untilRows(func() []string { return l.aseRows("select count(*) from " + l.object(table, "chg")) }, "0")
}

func TestGap_TargetRestoredWhileRunning(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	run := l.start("run p.yaml").says("following")
	l.pgRows("create table backup as table syphon.entries")
	l.ase("delete t where id = 3")
	l.drained("t")
	l.pgRows("begin; delete from syphon.entries; insert into syphon.entries table backup; insert into t values (3, 'item 3'); commit")
	l.ase("delete t where id = 2")
	run.exits(1, "gone back to an earlier state")
	l.fails(catchUp, "gap", "syphon reload p.yaml dbo.t")
}

func TestMerge_FilterNeverDeletesOthersRows(t *testing.T) {
	const audit = "create trigger audit on t for insert as return"
	for name, c := range map[string]struct{ before, after string }{
		"images":               {},
		"keys":                 {before: audit},
		"images, not believed": {after: audit},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.ase(`create table t (id int primary key, region varchar(5) null, n int null)
go
insert t values (1, 'east', 0) insert t values (2, 'west', 0) insert t values (3, 'west', 0)
insert t values (4, 'east', 0) insert t values (5, 'east', 0) insert t values (6, 'west', 0)
go
` + c.before)
			l.pgRows("create table t (id int primary key, region varchar(5), n int); insert into t values (2, 'other', 7), (3, 'other', 7)")
			l.write(file{tables: `{name: t, existing: merge, where: "region = 'east'"}`})
			l.ok(catchUp)
			l.ase(c.after + `
go
update t set n = 1 where id < 3 delete t where id in (3, 4)
update t set region = 'west' where id = 5 update t set region = 'east' where id = 6`)
			l.ok(catchUp)
			l.expect(l.pgRows("table t order by id"), "1|east|1", "2|other|7", "3|other|7", "6|east|0")
		})
	}
}

func TestStartNow_ReloadKeepsRowsThatWereThere(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 1)
	l.pgRows("create table t (id int primary key, label varchar(30)); insert into t values (99, 'not ours')")
	l.write(file{tables: "{name: t, start: now}"})
	l.ok(catchUp)
	l.ok("reload p.yaml t")
	l.fails(catchUp, "has rows")
	l.expect(l.pgRows("select id from t"), "99")
}

func TestMerge_ReloadAfterAGapWarnsOfLeftoverRows(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "{name: t, existing: merge}"})
	l.ok(catchUp)
	l.ase("drop trigger " + l.object("t", "del") + "\ngo\ndelete t where id = 1")
	l.fails(catchUp, "gap")
	l.ok("reload p.yaml t")
	l.ok(catchUp, "still on the target")
}

func TestResume_GetsPastAMendedRow(t *testing.T) {
	for name, c := range map[string]struct{ table, bad, mend, says string }{
		"key":    {"t", "convert(varchar(10), 0x61ff62), 1", "code = 'ab'", "column code"},
		"filter": {`{name: t, where: "100 / n > 1"}`, "'a', 0", "n = 5", "its where fails"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.ase("create table t (code varchar(10) primary key, n int null)")
			l.write(file{tables: c.table})
			l.ok(catchUp)
			l.ase("insert t values (" + c.bad + ")")
			l.fails(catchUp, c.says, "resume")
			l.fails(catchUp, c.says, "resume")
			l.ase("update t set " + c.mend)
			l.ok("resume p.yaml t")
			l.ok(catchUp)
			l.equal("t")
		})
	}
}

// holdAt relays connections to the source, and holds the first request that has
// the text until release is closed.
func (l *lab) holdAt(text string) (addr string, held, release chan struct{}) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	l.t.Cleanup(func() { _ = listener.Close() })
	held, release = make(chan struct{}), make(chan struct{})
	var once sync.Once
	source := l.addr
	relay := func(client net.Conn) {
		server, err := net.Dial("tcp", source)
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
		for buf := make([]byte, 1<<16); err == nil; {
			var n int
			if n, err = client.Read(buf); bytes.Contains(buf[:n], []byte(text)) {
				once.Do(func() { close(held); <-release })
			}
			_, _ = server.Write(buf[:n]) // the other direction sees the end
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String(), held, release
}

func TestReplacedProcess_DropsNoChange(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	direct := l.addr
	addr, held, release := l.holdAt("lock table")
	l.addr = addr
	l.write(file{path: "old.yaml", tables: "t"})
	l.addr = direct
	old := l.start("run old.yaml")
	<-held
	// The old process must not hear of the new one before it has gone on.
	l.must(old.cmd.Process.Signal(syscall.SIGSTOP))
	l.ok(catchUp)
	l.ase("update t set label = 'needed' where id = 1")
	close(release)
	l.must(old.cmd.Process.Signal(syscall.SIGCONT))
	old.exits(1, "taken over")
	l.ok(catchUp)
	l.equal("t")
}

func TestLock_TableThatWaitsIsDeliveredAfterwards(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("a", 2)
	l.items("b", 2)
	l.ase("alter table a add note text null")
	l.write(file{tables: "a, b", source: "lock_wait: 1s,", more: "follow: {workers: 1, poll: 50ms}"})
	l.ok(catchUp)
	l.ase("update a set label = 'x' where id = 1")
	finish := l.open("update a set label = 'y' where id = 1")
	l.start("run p.yaml").says("waiting for a transaction")
	l.untilBlocked("1 = 1")
	l.ase("update b set label = 'free'")
	l.converges("b")
	finish("commit")
	l.converges("a")
}

func TestHooks_BeforeCopyIsNotRepeatedOnResume(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 300)
	l.pgRows("create table t (id int primary key, label varchar(30))")
	l.write(file{tables: "t", more: "copy: {chunk_rows: 20, rows_per_second: 100}\nhooks: {before_copy: [{target: truncate t}]}"})
	run := l.start("run p.yaml")
	l.untilRows(func() []string { return l.pgRows("select count(*) > 0 from t") }, "t")
	run.interrupt()
	l.ok(catchUp)
	l.equal("t")
}

func TestOwnership_AnotherSourceIntoTheSameTarget(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 2)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	staging, err := asesim.New(asesim.Options{})
	l.must(err)
	t.Cleanup(func() { _ = staging.Close() })
	l.sim = staging
	l.addr = l.listen()
	l.items("t", 1)
	l.write(file{tables: "t"})
	l.fails("reload p.yaml t", "give this pipeline another name")
	l.fails(catchUp, "give this pipeline another name")
	l.expect(l.pgRows("select count(*) from t"), "2")
}
