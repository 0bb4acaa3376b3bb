package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// phase is what the program was doing, as the two servers show it.
type phase string

const (
	inStart     phase = "start-up"        // it has not taken the pipeline over yet
	inCopy      phase = "copy"            // a table has chunks left
	inHandOver  phase = "hand-over"       // its chunks are in, and no change is yet
	inApply     phase = "apply"           // a batch is written, and not committed
	inRelease   phase = "commit to purge" // the target has a batch that the source still holds
	inReceive   phase = "receiving"       // the agent is waiting for an answer
	inScan      phase = "scanning"        // the program is waiting for the source
	inTranslate phase = "translating"     // dbtran is running
	inOther     phase = "reading or idle"
)

// phases looks at a process that stands still, and was started at that fence.
// Its tables may be in different phases.
func (r *rig) phases(run *process, fence int64) map[phase]bool {
	if r.target.fence() == fence {
		return map[phase]bool{inStart: true}
	}
	phases := map[phase]bool{}
	var others []progress
	writing := r.target.writing(r.target)
	for _, p := range r.target.progress() {
		switch {
		case p.copying && p.chunksLeft > 0:
			phases[inCopy] = true
		case !p.copying && slices.Contains(writing, p.table):
			phases[inApply] = true
		default:
			others = append(others, p)
		}
	}
	for _, p := range r.capture.phases(run, others) {
		phases[p] = true
	}
	if len(phases) == 0 {
		phases[inOther] = true
	}
	return phases
}

// killer starts the program and kills it, over and over.
type killer struct {
	*rig
	kills, tears int
	byPhase      map[phase]int
}

func newKiller(r *rig) *killer {
	if r.dbtran != nil {
		r.dbtran.keepRenaming()
	}
	return &killer{rig: r, byPhase: map[phase]int{}}
}

func (k *killer) anyTable() string { return k.tables[k.random.IntN(len(k.tables))] }

// checkRound requires a check to pass, and then removes the renamed logs that it has read.
func (k *killer) checkRound() {
	k.t.Helper()
	if k.dbtran != nil {
		defer k.dbtran.renamedLogs()()
	}
	k.require(k.check())
}

func (k *killer) requirePhases(phases ...phase) {
	for _, p := range phases {
		if k.byPhase[p] == 0 {
			k.t.Errorf("no kill landed in the phase %q", p)
		}
	}
}

// kill freezes the process first, since its open transactions end with it.
func (k *killer) kill(run *process, fence int64) {
	run.freeze()
	for p := range k.phases(run, fence) {
		k.byPhase[p]++
	}
	run.kill()
	k.kills++
	// One in three stands for a power failure.
	if k.triggers == nil && k.random.IntN(3) == 0 && k.spool.tear() {
		k.tears++
	}
	k.alertTeller()
}

// killAt returns the trap, which still holds its connection.
func (k *killer) killAt(m moment) *trap {
	fence, trap := k.target.fence(), m.arm()
	run := k.start("run")
	run.reaches(trap)
	k.kill(run, fence)
	return trap
}

// killAround kills at the moment in one of three ways. The request is lost; or
// it is done, unheard; or it arrives late, as the next process starts.
func (k *killer) killAround(m moment) {
	switch k.random.IntN(3) {
	case 0:
		k.killAt(m).cut()
	case 1:
		k.killAt(m.unheard()).cut()
	default:
		delay := between(k.random, 0, 80*time.Millisecond)
		time.AfterFunc(delay, k.killAt(m).pass)
	}
}

// killAnywhere finds the moments that nobody thought of.
func (k *killer) killAnywhere() {
	fence := k.target.fence()
	run := k.start("run")
	time.Sleep(between(k.random, 0, 300*time.Millisecond))
	k.kill(run, fence)
}

// killWithBroker kills both while pages are being fetched.
func (k *killer) killWithBroker() {
	held := k.killAt(k.scan.fetching().after(4 + k.random.IntN(10)))
	restart := k.scan.killBroker()
	held.cut()
	restart()
}

// round lists the kills that take one table from a reload to following. Each
// leaves the next one's moment still to come, however slow the machine.
func (k *killer) round(table string) []func() {
	// These may have only one chunk.
	chunks := 3
	if table == heap || table == wiped {
		chunks = 1
	}
	releasing := func() moment { return k.capture.releasing().after(len(k.tables) + k.random.IntN(10)) }
	if k.agent != nil {
		releasing = func() moment {
			return []moment{k.agent.settling(), k.agent.reading().after(k.random.IntN(20))}[k.random.IntN(2)]
		}
	}
	if k.dbtran != nil {
		releasing = func() moment {
			return []moment{k.dbtran.reading(), k.dbtran.writing()}[k.random.IntN(2)].after(1 + k.random.IntN(2))
		}
	}
	last := k.killAnywhere
	if k.scan != nil {
		releasing = func() moment {
			return []moment{k.scan.settling(), k.scan.reading().after(k.random.IntN(10))}[k.random.IntN(2)]
		}
		if k.scan.broker != nil {
			last = k.killWithBroker
		}
	}
	return []func(){
		func() { k.killAround(k.target.emptying()) },
		func() { k.killAt(k.target.loading(table).after(k.random.IntN(chunks))).cut() },
		func() { k.killAround(k.target.loading(table)) },
		func() { k.killAround(k.target.handingOver()) },
		func() { k.killAt(k.target.applying(table).after(k.random.IntN(3))).cut() },
		func() { k.killAt(k.target.applying(audited).unheard().after(k.random.IntN(3))).cut() },
		func() { k.killAround(k.target.applying(k.anyTable()).after(k.random.IntN(5))) },
		func() { k.killAround(releasing()) },
		k.killAnywhere,
		last,
	}
}

// TestKills is also the soak. The agent's two forms share their kills, but each has
// enough to reach every phase, and starts its reloads at another table.
func TestKills(t *testing.T) {
	t.Parallel()
	half := max((*kills+1)/2, 23)
	t.Run("triggers", func(t *testing.T) { killOften(t, options{}, *kills, 0) })
	t.Run("repagent, resuming after", func(t *testing.T) { killOften(t, options{agent: &resumingAfter}, half, 0) })
	t.Run("repagent, resending open", func(t *testing.T) { killOften(t, options{agent: &resendingOpen}, half, 2) })
	t.Run("triggers to Kafka and PostgreSQL", func(t *testing.T) { killOften(t, options{toKafka: true, withPostgres: true}, half, 2) })
	t.Run("repagent to Kafka and PostgreSQL", func(t *testing.T) {
		killOften(t, options{agent: &resumingAfter, toKafka: true, withPostgres: true}, half, 0)
	})

	// These are slower, so outside the soak they have one round.
	const oneRound = 13
	whole, part := oneRound, oneRound
	if *kills > usualKills {
		whole, part = *kills, half
		t.Run("triggers to SQL Anywhere", func(t *testing.T) { killOften(t, options{toAnywhere: true}, part, 2) })
		t.Run("dbtran to Kafka", func(t *testing.T) { killOften(t, options{dbtran: &dbtranOptions{}, toKafka: true}, part, 0) })
	}
	t.Run("repagent to SQL Anywhere", func(t *testing.T) { killOften(t, options{agent: &resumingAfter, toAnywhere: true}, part, 0) })
	t.Run("dbtran", func(t *testing.T) { killOften(t, options{dbtran: &dbtranOptions{}}, whole, 1) })
	t.Run("logscan marked", func(t *testing.T) { killOften(t, options{scan: &markedScan}, whole, 0) })
	t.Run("logscan unmarked", func(t *testing.T) { killOften(t, options{scan: &unmarkedScan}, whole, 4) })
	t.Run("two-way", func(t *testing.T) { killPair(t, whole) })
}

func killOften(t *testing.T, o options, kills, firstTable int) {
	t.Parallel()
	t.Logf("seed %d", *seed)
	began := time.Now()
	k := newKiller(newRig(t, o))
	unseen := k.target.proxy.expect(k.target.fastPaths()...)
	k.startWriters()
	// Setup and the first copy take all tables at once, in no fixed order.
	k.killAt(k.capture.beginning()).cut()
	k.killAround(k.target.emptying())
	k.killAround(k.target.handingOver())
	k.checkRound()
	if k.scan != nil {
		k.scan.keepDumping()
	}

	reloads := 0
	for ; k.kills < kills; reloads++ {
		// A reload wipes out the evidence, so it only ever follows a check.
		table := k.tables[(firstTable+reloads)%len(k.tables)]
		k.reload(table)
		round := k.round(table)
		for _, kill := range round[:min(len(round), kills-k.kills)] {
			kill()
		}
		k.checkRound()
	}

	k.requirePhases(inCopy, inHandOver, inApply, k.capture.ownPhase())
	if texts := unseen(); len(texts) > 0 {
		t.Errorf("the target was never sent %q", texts)
	}
	t.Log(k.summary(reloads, time.Since(began)))
}

func (k *killer) summary(reloads int, took time.Duration) string {
	var b strings.Builder
	line := func(name string, value any) { fmt.Fprintf(&b, "\n%-26s%v", name, value) }
	line("seed", *seed)
	line("kills", k.kills)
	for _, p := range []phase{inStart, inCopy, inHandOver, inApply, k.capture.ownPhase(), inOther} {
		line("  in "+string(p), k.byPhase[p])
	}
	line("reloads", reloads)
	line("transactions committed", k.workload.commits.Load())
	line("transactions rolled back", k.workload.rollbacks.Load())
	line("row changes committed", k.workload.changes.Load())
	line("checks passed", k.checks)
	line("rows compared", k.rowsCompared)
	line("writes audited", k.writesAudited)
	if k.dbtran != nil {
		line("logs renamed", k.dbtran.source.renames.Load())
	}
	if k.scan != nil {
		line("log dumps", k.scan.dumps.Load())
		line("brokers killed", k.scan.brokerKills)
		line("tables repaired", k.scan.repairs())
	}
	if k.triggers == nil {
		line("spool tails torn", k.tears)
	}
	if k.teller != nil {
		line("bank totals read", k.teller.readings.Load())
	}
	line("time", took.Round(time.Second))
	return b.String()
}
