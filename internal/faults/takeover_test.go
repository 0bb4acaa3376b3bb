package faults

import (
	"strings"
	"testing"
)

// replacedAt freezes a process at a moment, lets another catch up and end, and
// thaws the first, which must leave without a trace.
//
// With a reload, only that table is written. The old process could otherwise be
// ended first by another table's position, which would leave the fence untried.
func replacedAt(r *rig, reload string, at moment) violations {
	old := r.follow()
	held := at.arm()
	tables := allTables
	if reload != "" {
		r.ok("reload", reload)
		tables = []string{reload}
	}
	r.writeTo(tables...)
	old.reaches(held)
	old.freeze()

	r.writeTo(tables...)
	if found := r.check(); len(found) > 0 {
		return found
	}
	left := r.workload.model.snapshot()
	r.writeTo(tables...)
	held.pass()
	old.thaw()
	var found violations
	r.until("the replaced process to end or to write", func() bool {
		ended := !old.running()
		if changed := compare(left, r.target.rows()); len(changed) > 0 {
			found.add(unfenced, "after it was replaced: %s", changed[0].detail)
		}
		return ended || len(found) > 0
	})
	if len(found) > 0 {
		return found
	}
	requireTakenOver(old)
	return r.check()
}

func requireTakenOver(p *process) {
	p.rig.t.Helper()
	if code := p.exitCode(); code != 1 || !strings.Contains(p.output(), "taken over") {
		p.rig.t.Fatalf("a replaced process exited with %d:\n%s", code, p.lastWords())
	}
}

// replacedBeforeCopy leaves the old process about to empty the table.
func replacedBeforeCopy(r *rig) violations {
	return replacedAt(r, ledger, r.capture.beginning().unheard())
}

func TestReplacedWhileFrozen(t *testing.T) {
	t.Parallel()
	r := newRig(t, options{})
	r.require(replacedBeforeCopy(r))
	r.require(replacedAt(r, ledger, r.capture.opening()))
	r.require(replacedAt(r, audited, r.target.loading(audited)))
	r.require(replacedAt(r, accounts, r.target.handingOver()))
	r.require(replacedAt(r, "", r.capture.reading().unheard()))
	r.require(replacedAt(r, "", r.target.applying(audited)))
	r.require(replacedAt(r, "", r.capture.releasing()))
}

func TestTwoProcesses(t *testing.T) {
	t.Parallel()
	r := newRig(t, options{})
	run := r.follow()
	r.startWriters()
	for range 5 {
		busy := r.target.applying(audited).after(r.random.IntN(5)).arm()
		run.reaches(busy)
		busy.pass()
		old := run
		run = r.start("run")
		requireTakenOver(old)
	}
	r.require(r.checkLive(run))
}
