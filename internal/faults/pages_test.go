package faults

import (
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"
)

// As in order_test.go, each scenario here stages a rare order. In most, an update names a
// page, and its row is elsewhere by the time that the program looks.

// touchSome commits updates in place to a few rows that lie far apart.
func (r *rig) touchSome(table string) (ids []int64) {
	tx := r.workload.begin(r.admin)
	for id := int64(20); id < keySpace; id += 45 {
		tx.touch(table, id, id)
		ids = append(ids, id)
	}
	must(r.t, tx.commit())
	return ids
}

// swell makes rows as long as can be, and rolls back. Those that it has moved stay moved.
func (r *rig) swell(table string) {
	tx := r.workload.begin(r.admin)
	tx.exec("update %s set body = replicate('x', %d)", table, longestBody)
	must(r.t, tx.rollBack())
}

func splitAfterUpdate(r *rig) violations {
	r.follow().kill()
	r.touchSome(accounts)
	r.swell(accounts)
	return r.check()
}

func forwardedAfterUpdate(r *rig) violations {
	r.follow().kill()
	r.touchSome(audited)
	r.swell(audited)
	return r.check()
}

// hiddenByOpenDelete has the rows missing from their pages, until a rollback.
func hiddenByOpenDelete(r *rig) violations {
	r.follow().kill()
	open := r.workload.begin(r.connect())
	for _, table := range []string{accounts, audited} {
		for _, id := range r.touchSome(table) {
			open.delete(table, id, id)
		}
	}
	run := r.start("run")
	defer run.kill()
	run.says("following")
	// This only gives a wrong program its chance.
	time.Sleep(time.Second)
	must(r.t, open.rollBack())
	return r.checkLive(run)
}

func keyChangedInPlace(r *rig) violations {
	r.follow().kill()
	tx := r.workload.begin(r.admin)
	for _, table := range rekeyedInPlace {
		tx.write(table, 1)
		tx.delete(table, 2, 2)
		tx.swap(table, 1, 2)
	}
	must(r.t, tx.commit())
	return r.check()
}

// openAcrossDump has the log freed as far as may be, while a transaction is open.
func openAcrossDump(r *rig) violations {
	run := r.follow()
	open := r.workload.begin(r.connect())
	open.enter(3)
	for range 2 {
		tx := r.workload.begin(r.admin)
		tx.touch(checking, 1, keySpace)
		must(r.t, tx.commit())
		r.require(r.drain(run))
		time.Sleep(300 * time.Millisecond) // for the point to be moved, if it wrongly would be
	}
	run.kill()
	open.enter(3)
	must(r.t, open.commit())
	r.query(dumpLog)
	return r.check()
}

// dumpedUnread has someone release the truncation point and free the log.
func dumpedUnread(r *rig) violations {
	r.follow().kill()
	r.writeTo(r.tables...)
	r.query("dbcc settrunc('ltm', 'ignore') update numbers set n = n %s", dumpLog)
	named, found := r.checkOverGap()
	if len(named) == 0 {
		found.add(lost, "no gap was reported")
	}
	return found
}

func TestStagedOrdersUnderScan(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scan      *scanOptions
		scenarios []func(*rig) violations
	}{
		"marked":   {&markedScan, []func(*rig) violations{rolledBackToSavepoint, keyChangedInPlace, openAcrossDump, dumpedUnread}},
		"unmarked": {&unmarkedScan, []func(*rig) violations{splitAfterUpdate, forwardedAfterUpdate, hiddenByOpenDelete, keyChangedInPlace}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, options{scan: c.scan})
			for _, scenario := range c.scenarios {
				r.require(scenario(r))
			}
		})
	}
}

// batching sends a transaction's statements in one request.
type batching struct {
	session
	held strings.Builder
}

func (b *batching) exec(sql string) error {
	if b.held.WriteString(sql + "\n"); sql != aseDialect.commit && sql != aseDialect.rollBack {
		return nil
	}
	defer b.held.Reset()
	return b.session.exec(b.held.String())
}

// Updates of single rows grow them, shrink them or keep their length, while inserts
// between those rows split their pages.
func TestOrdinaryUpdatesNeedNoRepair(t *testing.T) {
	t.Parallel()
	const updates, perTransaction, rows, spacing = 100_000, 50, 1000, 4
	tables := []string{accounts, checking, rewritten, savings}
	r := newRig(t, options{scan: &scanOptions{records: 10_000}, tuning: "follow: {poll: 100ms}\nverify: {watch: 0s}"})
	idOf := func(n, offset int64) int64 { return keySpace + 1 + n*spacing + offset }
	// write gives change the tables in turn, and counts i for each.
	write := func(conn session, times int, change func(tx *transaction, table string, i int)) {
		for at := 0; at < times; at += perTransaction {
			tx := r.workload.begin(&batching{session: conn})
			for i := at; i < at+perTransaction; i++ {
				change(tx, tables[at/perTransaction%len(tables)], at/perTransaction/len(tables)*perTransaction+i-at)
			}
			if err := tx.commit(); err != nil {
				t.Error(err)
				return
			}
		}
	}
	write(r.admin, rows*len(tables), func(tx *transaction, table string, i int) { tx.insert(table, idOf(int64(i), 0), 1) })
	run := r.start("run")
	r.require(r.checkLive(run))
	r.scan.keepDumping()

	var writing sync.WaitGroup
	updater, inserter, random := r.connect(), r.connect(), rand.New(rand.NewPCG(*seed, 0))
	const inserts = rows * (spacing - 1)
	order := random.Perm(inserts)
	// The inserts keep pace with the updates.
	updated := make(chan struct{}, updates)
	writing.Go(func() {
		defer close(updated)
		write(updater, updates, func(tx *transaction, table string, i int) {
			if id := idOf(random.Int64N(rows), 0); i%2 == 0 {
				tx.touch(table, id, id)
			} else {
				tx.write(table, id)
			}
			updated <- struct{}{}
		})
	})
	writing.Go(func() {
		write(inserter, inserts*len(tables), func(tx *transaction, table string, i int) {
			for range updates / (inserts * len(tables)) {
				<-updated
			}
			tx.insert(table, idOf(int64(order[i]%rows), int64(1+order[i]/rows)), 1)
		})
	})
	writing.Wait()
	r.require(r.checkLive(run))
	if tables := r.scan.repairs(); len(tables) > 0 {
		t.Errorf("%v had to be repaired", tables)
	}
}
