package main

import (
	"fmt"
	"strings"
)

// verifyJob times a comparison of every row, straight after the copy that it is
// held against. PostgreSQL then has yet to set the rows' hint bits.
func verifyJob(r *rig, t table) {
	rows := r.size(1_000_000)
	r.numbers(rows)
	r.create(t, rows)
	r.pipeline(r.addr, t.name)
	title := fmt.Sprintf("Verify of %s rows of %s", short(rows), t.name)
	spent := r.profile(title)
	var copies, verifies, repairs series
	for range r.runs {
		copies.add(r.timed(r.catchUp))
		verifies.add(r.profiled(spent, func() { r.expectSaid(fmt.Sprintf("%d rows, equal", rows), "verify", "p.yaml") }))
		r.sql("update %s set status = 'wrong' where id %% 1000 = 0", t.name)
		repairs.add(r.timed(func() { r.expectSaid(fmt.Sprintf("%d repaired", rows/1000), "verify", "--repair", "p.yaml") }))
		r.syphon("teardown", "p.yaml")
		r.sql("drop table %s", t.name)
	}
	r.goal(title+": time against the copy", verifies.over(copies), "×", atMost(1.5))
	r.figure(title+", repairing one row in 1,000: time against the copy", repairs.over(copies), "×")
}

func (r *rig) expectSaid(text string, args ...string) {
	if out := r.command(r.program, args...); !strings.Contains(out, text) {
		must(fmt.Errorf("syphon %s did not say %q:\n%.2000s", args[0], text, out))
	}
}
