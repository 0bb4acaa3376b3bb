package faults

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	writers = 4
	hotKeys = 8
)

// workload is the application. The seed decides what each writer does, but not
// how they interleave.
//
// Writers take turns on a key here rather than in the server. That way each
// knows what its statements do, and the model owes nothing to the database.
type workload struct {
	t       *testing.T
	model   *model
	dialect *dialect
	ids     idRange
	// forLog adds what is in logwork_test.go, and wipes the table that is truncated.
	forLog, wipes bool
	// twins is set if there is a heap. stretches makes bodies of all lengths.
	twins, stretches bool
	// keepsAuditedKeys is for captures that read such rows from the table, and so ahead of their changes.
	keepsAuditedKeys bool
	// eases slows the writers as the commits since the last pause mount up. SQL Anywhere is
	// written in so many round trips that on a busy machine the program would fall ever
	// further behind.
	eases      bool
	sincePause atomic.Int64
	// version and entries are the last version and ledger id handed out.
	version, entries            atomic.Int64
	commits, rollbacks, changes atomic.Int64

	// gate is held for reading by each transaction of a writer.
	gate   sync.RWMutex
	paused bool

	freed *sync.Cond // its lock guards busy
	busy  map[key]bool
}

func newWorkload(t *testing.T, d *dialect, tables []string, ids idRange) *workload {
	return &workload{
		t: t, model: newModel(), dialect: d, ids: ids,
		forLog: slices.Contains(tables, checking), twins: slices.Contains(tables, heap), wipes: slices.Contains(tables, wiped),
		freed: sync.NewCond(new(sync.Mutex)), busy: map[key]bool{},
	}
}

// fill gives the tables their first rows.
func (w *workload) fill(conn session) {
	tx := w.begin(conn)
	tx.enter(keySpace)
	for _, table := range hotTables {
		tx.insert(table, 1, keySpace)
	}
	if w.forLog {
		tx.fillLogTables()
	}
	must(w.t, tx.commit())
}

// start runs the writers until the test ends.
func (w *workload) start(connect func() session) {
	var running sync.WaitGroup
	for n := range uint64(writers) {
		conn, random := connect(), rand.New(rand.NewPCG(*seed, 1+n+uint64(w.ids)))
		running.Go(func() { w.write(w.t.Context(), conn, random) })
	}
	w.t.Cleanup(running.Wait)
}

// pause returns once the writers have no transaction open. Within another pause, it does nothing.
func (w *workload) pause() (resume func()) {
	if w.paused {
		return func() {}
	}
	w.gate.Lock()
	w.paused = true
	w.sincePause.Store(0)
	return func() {
		w.paused = false
		w.gate.Unlock()
	}
}

func (w *workload) write(ctx context.Context, conn session, random *rand.Rand) {
	for ctx.Err() == nil {
		if err := w.transact(conn, random); err != nil && !w.dialect.passing(err) {
			w.t.Errorf("a valid write failed: %v", err)
			return
		}
		rest := between(random, 5*time.Millisecond, 35*time.Millisecond)
		if w.eases {
			rest *= time.Duration(1 + w.sincePause.Add(1)/25)
		}
		time.Sleep(rest)
	}
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func (w *workload) transact(conn session, random *rand.Rand) error {
	if w.wipes && random.IntN(100) == 0 {
		w.gate.RLock()
		defer w.gate.RUnlock()
		return w.truncate(conn)
	}
	choose := func(random *rand.Rand) (step, []key) {
		return w.changing(random, hotTables[random.IntN(len(hotTables))])
	}
	if w.forLog {
		choose = w.changingForLog
	}
	var keys []key
	steps := []step{entering(random)}
	for range 1 + random.IntN(3) {
		s, touched := choose(random)
		steps, keys = append(steps, s), append(keys, touched...)
	}
	// A long transaction commits after many that took their ids later.
	if random.IntN(40) == 0 {
		wait := between(random, 30*time.Millisecond, 200*time.Millisecond)
		steps = append(steps, func(*transaction) { time.Sleep(wait) })
	}
	random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })

	w.gate.RLock()
	defer w.gate.RUnlock()
	defer w.reserve(keys)()
	tx := w.begin(conn)
	for _, s := range steps {
		s(tx)
	}
	if random.IntN(6) == 0 {
		return tx.rollBack()
	}
	return tx.commit()
}

type step func(*transaction)

// entering sometimes adds more rows than a batch holds.
func entering(random *rand.Rand) step {
	n := int64(1)
	if random.IntN(50) == 0 {
		n = 40 + random.Int64N(batchRows)
	}
	return func(tx *transaction) { tx.enter(n) }
}

// changing returns a step on a hot table, and the keys that it may touch.
func (w *workload) changing(random *rand.Rand, table string) (step, []key) {
	id := 1 + random.Int64N(keySpace)
	if random.IntN(2) == 0 {
		id = 1 + id%hotKeys
	}
	span := func(n int64) (first, last int64, keys []key) {
		first = min(id, keySpace-n+1)
		return first, first + n - 1, keysFrom(table, first, n)
	}
	switch n := random.IntN(100); {
	case n < 2:
		first, last, keys := span(50)
		return func(tx *transaction) { tx.touch(table, first, last) }, keys
	case n < 20 && table == audited && w.keepsAuditedKeys:
		return func(tx *transaction) { tx.touch(table, id, id) }, []key{{table, id}}
	case n < 7:
		first, last, keys := span(5)
		return func(tx *transaction) { tx.shift(table, first, last) }, keys
	case n < 20:
		other := 1 + (id+random.Int64N(keySpace-1))%keySpace
		return func(tx *transaction) { tx.swap(table, id, other) }, []key{{table, id}, {table, other}}
	case n < 30:
		return func(tx *transaction) { tx.delete(table, id, id) }, []key{{table, id}}
	default:
		return func(tx *transaction) { tx.write(table, id) }, []key{{table, id}}
	}
}

func keysFrom(table string, first, n int64) (keys []key) {
	for i := range n {
		keys = append(keys, key{table, first + i})
	}
	return keys
}

// reserve waits until it can take all the keys at once.
func (w *workload) reserve(keys []key) (free func()) {
	w.freed.L.Lock()
	defer w.freed.L.Unlock()
	for slices.ContainsFunc(keys, func(k key) bool { return w.busy[k] }) {
		w.freed.Wait()
	}
	for _, k := range keys {
		w.busy[k] = true
	}
	return func() {
		w.freed.L.Lock()
		defer w.freed.L.Unlock()
		for _, k := range keys {
			delete(w.busy, k)
		}
		w.freed.Broadcast()
	}
}

// trimLedger keeps a long run's checks and copies short. It must only remove
// rows that have been checked, and the writers must be paused.
func (w *workload) trimLedger(conn session) {
	ids := w.model.ids(ledger)
	if extra := len(ids) - 2*keySpace; extra > 0 {
		tx := w.begin(conn)
		tx.delete(ledger, ids[0], ids[extra-1])
		must(w.t, tx.commit())
	}
}
