package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

// manyTables makes and copies t0, t1 and so on, each like orders but empty.
func (r *rig) manyTables(count int) {
	for i := range count {
		r.create(table{fmt.Sprint("t", i), orders.columns}, 0)
	}
	r.pipeline(r.addr, "'t*'")
	r.catchUp()
}

func insertOrder(table, id int) string {
	return fmt.Sprintf("insert t%d values (%d, 'customer-%[2]d', 'new', 19.99, getdate())\n", table, id)
}

// traffic inserts rows in turn into some tables, each row in a transaction of
// its own, and watches for them on the target. Row n has the id n.
type traffic struct {
	rig    *rig
	conn   *tds.Conn
	tables int
	// watched is how many of the tables are looked at on the target.
	watched int

	mu sync.Mutex
	// sent holds when each row was sent, which is before its commit.
	sent []time.Time
}

// run writes at a rate for a time, and returns the rate achieved and, in
// order, the seconds that each watched row took to show.
func (t *traffic) run(perSecond, perRequest int, period, look time.Duration) (float64, []float64) {
	r := t.rig
	first, rows := len(t.sent), max(int(period.Seconds()*float64(perSecond))/perRequest, 1)*perRequest
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	var writer sync.WaitGroup
	var took time.Duration
	writer.Go(func() {
		began := time.Now()
		for done := 0; done < rows && ctx.Err() == nil; done += perRequest {
			time.Sleep(time.Until(began.Add(time.Duration(done) * time.Second / time.Duration(perSecond))))
			if err := t.send(ctx, perRequest); err != nil {
				cancel(err)
			}
		}
		took = time.Since(began)
	})
	lags := t.watch(ctx, first, first+rows, look)
	writer.Wait()
	slices.Sort(lags)
	return float64(rows) / took.Seconds(), lags
}

func (t *traffic) send(ctx context.Context, rows int) error {
	var sql strings.Builder
	t.mu.Lock()
	for range rows {
		sql.WriteString(insertOrder(len(t.sent)%t.tables, len(t.sent)))
		t.sent = append(t.sent, time.Now())
	}
	t.mu.Unlock()
	return t.conn.Exec(ctx, sql.String())
}

func (t *traffic) watch(ctx context.Context, first, end int, look time.Duration) []float64 {
	stride := t.tables / t.watched
	var maxima []string
	// next holds each watched table's first id that has not shown.
	next := make([]int, t.watched)
	for i := range next {
		maxima = append(maxima, fmt.Sprintf("coalesce((select max(id) from t%d), -1)", i*stride))
		next[i] = first + ((i*stride-first)%t.tables+t.tables)%t.tables
	}
	var lags []float64
	t.rig.until(10*time.Minute, look, func() bool {
		must(context.Cause(ctx))
		shown := strings.Fields(t.rig.sql("select array_to_string(array[%s], ' ')", strings.Join(maxima, ", ")))
		now := time.Now()
		t.mu.Lock()
		defer t.mu.Unlock()
		for i := range next {
			for last := got(strconv.Atoi(shown[i])); next[i] <= last; next[i] += t.tables {
				lags = append(lags, now.Sub(t.sent[next[i]]).Seconds())
			}
		}
		return slices.Min(next) >= end
	})
	return lags
}

// expectAll waits until the target has every row that was sent.
func (t *traffic) expectAll() {
	counts := make([]string, t.tables)
	for i := range counts {
		counts[i] = fmt.Sprintf("((select count(*) from t%d))", i)
	}
	t.rig.until(time.Minute, 200*time.Millisecond, func() bool {
		return t.rig.sql("select sum(column1) from (values %s) counts", strings.Join(counts, ", ")) == strconv.Itoa(len(t.sent))
	})
}

func latencyJob(r *rig, mostMilliseconds float64) {
	r.manyTables(1)
	r.follow(1)
	t := &traffic{rig: r, conn: r.connectASE(), tables: 1, watched: 1}
	// The first change after a quiet time is the idle job's figure.
	t.run(1000, 1, time.Second, 2*time.Millisecond)
	var rates, medians, tails series
	for range r.runs {
		rate, lags := t.run(1000, 1, r.period(5*time.Second), 2*time.Millisecond)
		rates.add(rate)
		medians.add(lags[len(lags)/2] * 1000)
		tails.add(lags[len(lags)*99/100] * 1000)
	}
	t.expectAll()
	title := r.titled(fmt.Sprintf("Commit to visible at %.0f changes/s", rates.median()))
	r.figure(title+": median", medians, "ms")
	r.goal(title+": p99", tails, "ms", atMost(mostMilliseconds))
}

func idleJob(r *rig) {
	tables := r.size(500)
	r.manyTables(tables)
	for table := range tables { // so that each has sentinels to look at
		r.ase("%s%s", insertOrder(table, -1), insertOrder(table, -2))
	}
	r.catchUp()
	link := r.proxy(0)
	r.pipeline(link.addr, "'t*'")
	run := r.follow(tables)
	r.sleep(2 * time.Second)
	conn := r.connectASE()
	var trips, cpu, waits series
	id := 0
	for range r.runs {
		// The window is as long as the slowest of Syphon's timers.
		began, requests, used := time.Now(), link.requests.Load(), run.cpu()
		r.sleep(r.period(20 * time.Second))
		window := time.Since(began).Seconds()
		trips.add(float64(link.requests.Load()-requests) / window)
		cpu.add((run.cpu() - used).Seconds() / window * 100)
		var slowest time.Duration
		for range 4 {
			id++
			table, began := rand.N(tables), time.Now()
			must(conn.Exec(r.ctx, insertOrder(table, id)))
			r.until(time.Minute, 2*time.Millisecond, func() bool { return r.sql("select id from t%d where id = %d", table, id) != "" })
			slowest = max(slowest, time.Since(began))
		}
		waits.add(slowest.Seconds())
		r.sleep(r.period(2 * time.Second))
	}
	title := fmt.Sprintf("Idle, %d tables", tables)
	r.goal(title+": round trips to the source", trips, "a second", atMost(10))
	r.goal(title+": Syphon's processor time", cpu, "% of a core", atMost(2))
	r.goal(title+": longest wait for a change", waits, "s", atMost(1))
}

func busyJob(r *rig) {
	tables := r.size(800)
	r.manyTables(tables)
	link := r.proxy(20 * time.Millisecond)
	r.pipeline(link.addr, "'t*'")
	r.follow(tables)
	t := &traffic{rig: r, conn: r.connectASE(), tables: tables, watched: min(tables, 47)}
	var rates, lags series
	for range r.runs {
		// A little is added so that the rate achieved is not just under the goal.
		rate, lag := t.run(5050, 50, r.period(10*time.Second), 50*time.Millisecond)
		rates.add(rate)
		lags.add(lag[len(lag)-1])
	}
	t.expectAll()
	title := fmt.Sprintf("%d busy tables, 20 ms from the source", tables)
	r.goal(title+": changes", rates, "a second", atLeast(5000))
	r.goal(title+": greatest lag", lags, "s", atMost(2))
	r.goal(title+": connections", series{float64(link.count(0))}, "", atMost(25))
}
