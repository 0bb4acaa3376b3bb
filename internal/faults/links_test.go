package faults

import (
	"testing"
	"time"
)

func (r *rig) cutAll() {
	r.capture.sourceProxy().cut()
	r.target.proxy.cut()
	if r.agent != nil {
		r.agent.link.cut()
	}
}

// One process must come through all of it.
func TestCutConnections(t *testing.T) {
	fromASE(resumingAfter).withScans(unmarkedScan).withAnywhere().withKafka().run(t, cutConnections)
}

func cutConnections(t *testing.T, o options) {
	r := newRig(t, o)
	run := r.follow()
	r.startWriters()
	cutOne := (*trap).cut
	cutAll := func(held *trap) {
		r.cutAll()
		held.cut()
	}
	// The program has given up on a request that the server has yet to get.
	deliverLate := func(held *trap) {
		held.hangUp()
		time.AfterFunc(300*time.Millisecond, held.pass)
	}
	// A scan's late move of the truncation point comes only once the next has been sent.
	releaseLate := deliverLate
	if r.scan != nil {
		releaseLate = func(held *trap) {
			r.busy(run, 3)
			next := r.capture.releasing().arm()
			held.hangUp()
			run.reaches(next)
			held.pass()
			r.busy(run, 3)
			next.pass()
		}
	}
	type cut struct {
		reload string
		at     moment
		fault  func(*trap)
	}
	cuts := []cut{
		{"", r.target.applying(ledger), cutOne},
		{"", r.target.applying(audited).unheard(), cutOne},
		{"", r.target.applying(audited), deliverLate},
		{"", r.target.applying(notes), cutAll},
		{"", r.capture.reading().unheard(), cutOne},
		{"", r.capture.releasing(), cutOne},
		{"", r.capture.releasing().unheard(), cutAll},
		{"", r.capture.releasing(), releaseLate},
		{accounts, r.capture.beginning().unheard(), cutOne},
		{rewritten, r.target.emptying().unheard(), cutOne},
		{ledger, r.target.loading(ledger).after(2), deliverLate},
		{audited, r.target.loading(audited).unheard(), cutAll},
		{notes, r.target.handingOver().unheard(), cutOne},
	}
	if r.agent != nil {
		cuts = append(cuts, cut{"", r.agent.reading(), deliverLate}, cut{"", r.agent.lookingUp(), cutOne})
	}
	if r.dbtran != nil {
		cuts = append(cuts, cut{"", r.dbtran.writing(), cutOne}, cut{"", r.dbtran.lookingUp(), cutOne})
	}
	if r.scan != nil {
		r.scan.keepDumping()
		cuts = append(cuts, cut{"", r.scan.lookingUp(), cutOne})
	}
	if r.scan != nil && r.scan.broker != nil {
		killBroker := func(held *trap) {
			restart := r.scan.killBroker()
			held.cut()
			restart()
		}
		cuts = append(cuts, cut{"", r.scan.checkpointing().unheard(), cutOne}, cut{"", r.scan.fetching().unheard(), cutOne}, cut{"", r.scan.fetching(), killBroker})
	}
	if r.workload.twins {
		cuts = append(cuts,
			cut{"", r.target.applying(heap).unheard(), cutOne},
			cut{"", r.target.applying(heap), deliverLate},
			cut{heap, r.target.loading(heap).unheard(), cutAll},
			cut{savings, r.target.handingOver().unheard(), cutOne})
	}
	for _, c := range cuts {
		t.Log("at", c.at.name)
		held := c.at.arm()
		if c.reload != "" {
			r.reload(c.reload)
		}
		run.reaches(held)
		c.fault(held)
		if r.teller != nil && isBank(c.reload) {
			r.until("the bank to be following", func() bool { r.alertTeller(); return r.teller.watching() })
			r.busy(run, 3)
		}
		r.require(r.checkLive(run))
	}
}

// Each stall leaves work half done, and on the target its locks held.
func TestStalledConnections(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		agent  *agentOptions
		reload string
		at     func(*rig) moment
	}{
		"source":            {nil, "", func(r *rig) moment { return r.capture.releasing() }},
		"target":            {nil, "", func(r *rig) moment { return r.target.applying(audited) }},
		"target, in a copy": {nil, ledger, func(r *rig) moment { return streaming(r.target) }},
		"repagent, source":  {&resumingAfter, "", func(r *rig) moment { return r.agent.lookingUp() }},
		"repagent, target":  {&resendingOpen, "", func(r *rig) moment { return r.target.applying(heap) }},
		"repagent, agent":   {&resumingAfter, "", func(r *rig) moment { return r.agent.reading().unheard() }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, options{agent: c.agent, silence: 3 * time.Second})
			run := r.follow()
			r.startWriters()
			held := c.at(r).arm()
			if c.reload != "" {
				r.reload(c.reload)
			}
			run.reaches(held)
			held.proxy.stall()
			r.require(r.checkLive(run))
		})
	}
}
