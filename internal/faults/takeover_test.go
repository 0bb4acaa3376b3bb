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
	tables := r.tables
	if reload != "" {
		r.reload(reload)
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
	r.require(replacedAt(r, ledger, r.triggers.opening()))
	r.require(replacedAt(r, audited, r.target.loading(audited)))
	r.require(replacedAt(r, accounts, r.target.handingOver()))
	r.require(replacedAt(r, "", r.capture.reading().unheard()))
	r.require(replacedAt(r, "", r.target.applying(audited)))
	r.require(replacedAt(r, "", r.capture.releasing()))
}

// There the frozen process holds locks that its successor needs.
func TestReplacedWhileFrozenOnAnywhere(t *testing.T) {
	t.Parallel()
	r := newRig(t, options{toAnywhere: true, noSnapshots: true})
	r.require(replacedBeforeCopy(r))
	r.require(replacedAt(r, audited, r.target.loading(audited)))
	r.require(replacedAt(r, "", r.target.applying(audited)))
}

// There it holds a place in the queue of the state's partition.
func TestReplacedWhileFrozenOnKafka(t *testing.T) {
	t.Parallel()
	r := newRig(t, options{toKafka: true})
	r.require(replacedBeforeCopy(r))
	r.require(replacedAt(r, audited, r.target.loading(audited)))
	r.require(replacedAt(r, "", r.capture.reading().unheard()))
	r.require(replacedAt(r, "", r.target.applying(audited)))
}

func TestTwoProcesses(t *testing.T) {
	fromASE(resumingAfter).withScans(markedScan).withAnywhere().withKafka().run(t, twoProcesses)
}

func twoProcesses(t *testing.T, o options) {
	r := newRig(t, o)
	run := r.follow()
	r.startWriters()
	for range 5 {
		r.busy(run, r.random.IntN(5))
		old := run
		run = r.start("run")
		requireTakenOver(old)
	}
	r.require(r.checkLive(run))
}

// Each standby has a state folder of its own. The last is the first host again,
// whose spool has gone stale.
func TestStandby(t *testing.T) {
	t.Parallel()
	agent := resendingOpen
	agent.ack = "target"
	r := newRig(t, options{agent: &agent})
	run := r.follow()
	r.startWriters()
	takeOver := func(state string, at moment, fault func(*process)) *process {
		held, old := at.arm(), run
		old.reaches(held)
		fault(old)
		held.cut()
		r.agent.moveTo(state)
		run = r.start("run")
		r.require(r.checkLive(run))
		return old
	}
	takeOver("second", r.agent.releasing().unheard(), (*process).kill)
	requireTakenOver(takeOver("third", r.target.applying(heap).unheard().after(3), func(*process) {}))
	frozen := takeOver("state", r.target.applying(savings).after(3), (*process).freeze)
	frozen.thaw()
	requireTakenOver(frozen)
	r.busy(run, 3)
	r.require(r.checkLive(run))
}
