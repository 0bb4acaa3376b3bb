package ase

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
)

func twoRows(t *testing.T, scheme string) (f *fixture, a, b *client) {
	f = start(t, Options{}, "create table t (id int primary key, v int) lock "+scheme+" insert t values (1, 10) insert t values (5, 50)")
	return f, f.connect(), f.connect()
}

func TestUncommittedInsert(t *testing.T) {
	for _, scheme := range []string{"allpages", "datapages", "datarows"} {
		t.Run(scheme, func(t *testing.T) {
			f, a, b := twoRows(t, scheme)
			a.play("begin tran insert t values (3, 30)")
			b.play("select count(*) from t at isolation 0 => 3")
			if scheme == "datarows" {
				b.play("select id from t => 1;5\ndelete t where id = 3 select @@rowcount => 0")
				return
			}
			answer := f.blocked(b, "select id from t order by id")
			a.play("commit")
			f.receive(answer, "1;3;5")
		})
	}
}

func TestUncommittedUpdateAndDelete(t *testing.T) {
	for _, tc := range []struct{ write, end, want string }{
		{"update t set v = 11 where id = 1", "commit", "1|11;5|50"},
		{"update t set v = 11 where id = 1", "rollback", "1|10;5|50"},
		{"update t set id = 9 where id = 1", "commit", "5|50;9|10"},
		{"update t set id = 9 where id = 1 update t set id = 1 where id = 9", "rollback", "1|10;5|50"},
		{"delete t where id = 1", "commit", "5|50"},
		{"delete t where id = 1 insert t values (1, 12)", "commit", "1|12;5|50"},
	} {
		f, a, b := twoRows(t, "datarows")
		a.play("begin tran " + tc.write)
		b.play("select v from t where id > 1 and id <= 5 => 50\nselect id from t readpast => 5")
		answer := f.blocked(b, "select * from t order by id")
		a.play(tc.end)
		f.receive(answer, tc.want)
	}
}

func TestScanIsNoSnapshot(t *testing.T) {
	f, a, b := twoRows(t, "datarows")
	c := f.connect()
	c.play("begin tran insert t values (2, 20)")
	a.play("begin tran update t set v = 51 where id = 5")
	answer := f.blocked(b, "select id from t order by id")
	c.play("insert t values (7, 70) commit")
	a.play("commit")
	f.receive(answer, "1;5;7") // it has half of c's transaction
}

func TestUniqueKeyWaits(t *testing.T) {
	for end, want := range map[string]string{"commit": "!2601", "rollback": ""} {
		f, a, b := twoRows(t, "datarows")
		a.play("begin tran insert t values (3, 30)")
		answer := f.blocked(b, "insert t values (3, 31)")
		a.play(end)
		f.receive(answer, want)
	}
}

func TestDeadlock(t *testing.T) {
	f, a, b := twoRows(t, "datarows")
	a.play("begin tran update t set v = 11 where id = 1")
	b.play("begin tran update t set v = 51 where id = 5")
	answer := f.blocked(a, "update t set v = v + 2 where id = 5 commit")
	b.play("update t set v = 12 where id = 1 => !1205")
	f.receive(answer, "")
	b.play("select v, @@trancount from t => 11|0;52|0")
}

func TestTableLocks(t *testing.T) {
	f, a, b := twoRows(t, "datarows")
	a.play("begin tran insert t values (3, 30)")
	b.play(`
		begin tran lock table t in share mode nowait => !12207
		select @@trancount => 1
		set lock nowait update t set v = 0 insert t values (3, 0) => !12205
		select @@trancount, sum(v) from t => 0|60
		set lock wait 1 drop table t => !12205
		select count(*) from master..syslogshold where dbid = db_id() => 1
		set lock wait`)
	shared := f.blocked(b, "begin tran lock table t in share mode select count(*) from t")
	later := f.blocked(f.connect(), "insert t values (4, 40)")
	a.play("commit")
	f.receive(shared, "3")
	b.play("select count(*) from t commit => 3")
	f.receive(later, "")
}

func TestAttention(t *testing.T) {
	f, a, b := twoRows(t, "allpages")
	a.play("begin tran update t set v = 0 where id = 5")
	b.play("begin tran")
	for _, sql := range []string{"delete t", "waitfor delay '01:00:00'", "declare @i int set nocount on while 1 = 1 select @i = 1"} {
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error, 1)
		f.until("an idle server", func() bool { return !f.sortedSessions()[1].running })
		go func() { result <- b.Exec(ctx, sql) }()
		f.until("the batch", func() bool { return f.sortedSessions()[1].running })
		if cancel(); !errors.Is(<-result, context.Canceled) {
			t.Errorf("%s was not cancelled", sql)
		}
		b.play("select v, @@trancount from t where id = 1 => 10|1")
	}
}

func TestSlowClient(t *testing.T) {
	f := start(t, Options{}, numbers(14))
	slow := f.connect()
	res, err := slow.Query(t.Context(), "select replicate('x', 10000) from numbers")
	if must(t, err); !res.NextResult() || !res.Next() {
		t.Fatal(res.Err())
	}
	f.connect().play("delete numbers where n > 16000 select count(*) from master..sysprocesses where status = 'running' => 2")
	must(t, res.Close())
	slow.play("select count(*) from numbers => 16000")
}

func TestLostConnections(t *testing.T) {
	f, a, b := twoRows(t, "allpages")
	a.play("begin tran delete t")
	must(t, a.Close())
	b.play("select count(*) from t => 2")
	spid := b.ask("begin tran delete t select @@spid")
	c := f.connect()
	c.play("kill " + spid + " select count(*) from t begin tran delete t => 2")
	f.Disconnect()
	if c.Exec(t.Context(), "select 1") == nil {
		t.Error("the connection outlived Disconnect")
	}
	f.connect().play("select count(*) from t => 2")
}

func TestLogFull(t *testing.T) {
	f, a, _ := twoRows(t, "datarows")
	a.play("begin tran insert t values (2, 20)")
	f.SetLogFull(true)
	a.says("delete t", "Can't allocate space for object 'syslogs' in database 'demo' because 'logsegment' segment is full/has no free extents")
	a.play("select count(*), @@trancount, lct_admin('logsegment_freepages', db_id()) from t => 2|0|0")
	f.SetLogFull(false)
	a.play("delete t")
}

func TestIdentity(t *testing.T) {
	f := start(t, Options{}, "create table t (id bigint identity, v int) lock datarows")
	a, b := f.connect(), f.connect()
	const insert = "insert t values (0) select @@identity"
	a.play("begin tran insert t values (0) rollback\n" + insert + " => 2\nsp_configure 'identity grab size', 10 => identity grab size|1|10|10")
	a.want(insert, "3")
	b.want(insert, "13")
	a.want(insert, "4")
	a.want("select next_identity('t'), value from master..syscurconfigs where comment = 'identity grab size'", "23|10")
}

// Transfers between accounts keep their sum, through whatever waits and deadlocks they meet.
func TestConcurrentTransfers(t *testing.T) {
	f := start(t, Options{}, numbers(3)+"create table t (id int primary key, v int) lock datarows create index byV on t (v) insert t select n, 0 from numbers")
	var wg sync.WaitGroup
	for worker := range 4 {
		c := f.connect()
		wg.Go(func() {
			for i := range 300 {
				c.want("begin tran", "")
				for _, change := range [][2]int{{(i + worker) % 8, i}, {i * (worker + 2) % 8, -i}} {
					if got := c.ask(fmt.Sprintf("if @@trancount = 1 update t set v = v + %d where id = %d", change[1], change[0]+1)); got != "" && got != "!1205" {
						t.Error(got)
					}
				}
				c.want("commit", "")
			}
		})
	}
	wg.Wait()
	f.connect().play("select count(*), sum(v) from t select count(*), sum(v) from t where v > -1000000 => 8|0;8|0")
}
