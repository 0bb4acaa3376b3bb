package faults

import (
	"testing"
	"time"
)

// As in order_test.go, each scenario here stages a rare order, and catches a mutant.

// openAcrossKill has the agent answered while a transaction is open, and others have
// committed since it began. It commits after the program is killed.
func openAcrossKill(r *rig) violations {
	run := r.follow()
	open := r.workload.begin(r.connect())
	open.enter(3)
	r.writeTo(accounts)
	r.writeTo(accounts)
	r.require(r.drain(run))
	run.kill()
	open.enter(3)
	must(r.t, open.commit())
	return r.check()
}

// powerFailsAfterAnswer loses all that is unsynced, once the source has let go.
func powerFailsAfterAnswer(r *rig) violations {
	r.follow().kill()
	r.spoolOnly()
	if start, end := r.spool.unsynced(); start < end {
		r.spool.cut(start)
	}
	return r.check()
}

// tornAfterApply tears commits off the spool that the target already has.
func tornAfterApply(r *rig) violations {
	run := r.follow()
	for {
		r.writeTo(r.tables...)
		held := r.target.applying(heap).unheard().arm()
		r.writeTo(r.tables...)
		run.reaches(held)
		run.kill()
		held.cut()
		if r.spool.tear() {
			return r.check()
		}
		run = r.start("run")
	}
}

func rolledBackToSavepoint(r *rig) violations {
	run := r.follow()
	tx := r.workload.begin(r.admin)
	tx.enter(1)
	tx.undone(func(tx *transaction) { tx.enter(2) }, func(tx *transaction) {
		if r.workload.twins {
			tx.addTwins(1, 1)
		}
	})
	tx.enter(1)
	must(r.t, tx.commit())
	defer run.kill()
	return r.checkLive(run)
}

// oneTableStartsLate holds one of the bank's tables back while a transfer is waiting.
func oneTableStartsLate(r *rig) violations {
	r.follow().kill()
	r.writeTo(checking)
	held := r.agent.attaching(savings).arm()
	run := r.start("run")
	defer run.kill()
	run.reaches(held)
	run.says("table=dbo." + checking)
	r.until("the transfer to be received", r.agent.barrier())
	// Nothing is due meanwhile. This only gives a wrong program its chance.
	time.Sleep(time.Second)
	held.pass()
	return r.checkLive(run)
}

func TestStagedOrdersUnderAgent(t *testing.T) {
	t.Parallel()
	for name, agent := range map[string]agentOptions{"resuming after": resumingAfter, "resending open": resendingOpen} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, options{agent: &agent})
			for _, scenario := range []func(*rig) violations{openAcrossKill, powerFailsAfterAnswer, tornAfterApply, rolledBackToSavepoint, oneTableStartsLate} {
				r.require(scenario(r))
			}
		})
	}
}
