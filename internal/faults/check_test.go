package faults

import (
	"slices"
	"strconv"
	"testing"
)

// require fails the test on any violation.
func (r *rig) require(found violations) {
	r.t.Helper()
	if len(found) > 0 {
		r.t.Fatalf("check %d with seed %d found %v", r.checks, *seed, found)
	}
}

// check holds the writers, lets a new process catch up, and judges the target.
func (r *rig) check() (found violations) {
	r.t.Helper()
	defer r.workload.pause()()
	if run := r.start("run", "--until-caught-up"); run.exitCode() != 0 {
		found.add(stopped, "%s", run.lastWords())
	}
	r.alertTeller()
	found = append(found, r.judge()...)
	r.workload.trimLedger(r.admin)
	return found
}

// alertTeller has the teller watch again, as soon as status allows.
func (r *rig) alertTeller() {
	if r.teller != nil && !r.teller.watching() {
		r.status()
	}
}

// checkLive is check for a process that must catch up by itself, and go on.
func (r *rig) checkLive(run *process) violations {
	r.t.Helper()
	defer r.workload.pause()()
	return append(r.drain(run), r.judge()...)
}

// drain waits until the process says that it has nothing left to do. Waiting
// for the rows to agree instead would give a late row the time to be mended.
func (r *rig) drain(run *process) (found violations) {
	r.t.Helper()
	passed := r.capture.barrier()
	r.until("the backlog to drain", func() bool {
		if !run.running() {
			found.add(stopped, "%s", run.lastWords())
			return true
		}
		current := passed()
		tables := r.status()
		for _, s := range tables {
			if s.State == "stopped" {
				found.add(stopped, "%s", s.Error)
			}
		}
		busy := func(s tableStatus) bool { return s.State != "following" || s.Backlog == nil || *s.Backlog > 0 }
		return len(found) > 0 || current && !slices.ContainsFunc(tables, busy)
	})
	return found
}

// judge compares the target with the model, which must be at rest.
func (r *rig) judge() violations {
	r.t.Helper()
	want := r.workload.model.snapshot()
	altered := compare(want, readRows(r.t, r.admin, r.tables, r.options.ids))
	if r.options.to == nil && len(altered) > 0 {
		r.t.Fatalf("the source itself differs from the model: %v", altered)
	}
	r.checks++
	found := r.judgeTarget(r.target, want)
	if r.beside != nil {
		found = append(found, r.judgeTarget(r.beside, want).in("the second target")...)
	}
	return slices.Concat(found, r.kafka.judgeUncommitted(want), r.teller.take(), r.scan.needlessRepairs(), r.echoes(altered))
}

func (r *rig) judgeTarget(g *target, want map[key]row) violations {
	rows, writes := g.rows(), g.takeAudit()
	r.rowsCompared += len(rows)
	r.writesAudited += len(writes)
	return append(compare(want, rows), g.auditor.review(writes)...)
}

func readRows(t *testing.T, s session, tables []string, ids idRange) (records []record) {
	for _, table := range tables {
		for _, cells := range mustQuery(t, s, "select id - %d, version, body from %s where %s", ids, table, ids.condition()) {
			records = append(records, record{key{table, number(t, cells[0])}, row{number(t, cells[1]), cells[2]}})
		}
	}
	return numberTwins(records)
}

func number(t *testing.T, text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	must(t, err)
	return n
}
