package faults

import (
	"testing"
	"time"
)

// One process must come through all of it.
func TestCutConnections(t *testing.T) {
	t.Parallel()
	r := newRig(t, options{})
	run := r.follow()
	r.startWriters()
	cutOne := (*trap).cut
	cutAll := func(held *trap) {
		r.capture.proxy.cut()
		r.target.proxy.cut()
		held.cut()
	}
	// The program has given up on a request that the server has yet to get.
	deliverLate := func(held *trap) {
		held.hangUp()
		time.AfterFunc(300*time.Millisecond, held.pass)
	}
	for _, c := range []struct {
		reload string
		at     moment
		fault  func(*trap)
	}{
		{"", r.target.applying(ledger), cutOne},
		{"", r.target.applying(audited).unheard(), cutOne},
		{"", r.target.applying(audited), deliverLate},
		{"", r.target.applying(notes), cutAll},
		{"", r.capture.reading().unheard(), cutOne},
		{"", r.capture.releasing(), cutOne},
		{"", r.capture.releasing().unheard(), cutAll},
		{"", r.capture.releasing(), deliverLate},
		{accounts, r.capture.beginning().unheard(), cutOne},
		{rewritten, r.target.emptying().unheard(), cutOne},
		{ledger, r.target.loading(ledger).after(2), deliverLate},
		{audited, r.target.loading(audited).unheard(), cutAll},
		{notes, r.target.handingOver().unheard(), cutOne},
	} {
		t.Log("at", c.at.name)
		held := c.at.arm()
		if c.reload != "" {
			r.ok("reload", c.reload)
		}
		run.reaches(held)
		c.fault(held)
		r.require(r.checkLive(run))
	}
}

// Each stall leaves work half done, and on the target its locks held.
func TestStalledConnections(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		reload string
		at     func(*rig) moment
	}{
		"source":            {"", func(r *rig) moment { return r.capture.releasing() }},
		"target":            {"", func(r *rig) moment { return r.target.applying(audited) }},
		"target, in a copy": {ledger, func(r *rig) moment { return r.target.streaming() }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, options{silence: 3 * time.Second})
			run := r.follow()
			r.startWriters()
			held := c.at(r).arm()
			if c.reload != "" {
				r.ok("reload", c.reload)
			}
			run.reaches(held)
			held.proxy.stall()
			r.require(r.checkLive(run))
		})
	}
}
