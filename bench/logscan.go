package main

import (
	"fmt"
	"path/filepath"

	"github.com/syphon-cdc/syphon/internal/broker/brokertest"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

// scanJobs drain the same backlog by each way of reading ASE's log.
var scanJobs = []job{
	{"scan-repagent", byLog(func(r *rig) { rateJob(r, "RepAgent") })},
	{"scan-marked", func(r *rig) { r.scanLog(true); rateJob(r, "Log scan, marked") }},
	{"scan-unmarked", func(r *rig) { r.scanLog(false); rateJob(r, "Log scan, unmarked") }},
}

// scanLog gives the job a simulator with devices, and makes its pipelines capture through dbcc log.
func (r *rig) scanLog(marked bool) {
	devices, state := filepath.Join(r.dir, "devices"), filepath.Join(r.dir, "syphon")
	r.startSimulator(asesim.Options{Devices: devices})

	results := got(r.connectASE().Query(r.ctx, "select @@version"))
	results.NextResult()
	results.Next()
	schemes := []string{proof.DataRows}
	passed := proof.Proof{Build: string(results.Values()[0]), PageSize: pageSize, Schemes: schemes, Unmarked: schemes, Advance: proof.ByPageID}
	must(results.Close())
	must(proof.Folder(state).Save(r.ctx, &passed))

	keys := "mark: true"
	if !marked {
		pinned, stop, err := brokertest.Run(state, devices)
		must(err)
		r.later(stop)
		keys = fmt.Sprintf("broker: {address: '%s', fingerprint: '%s'}", pinned.Address, pinned.Fingerprint)
	}
	r.capture = ", capture: logscan, logscan: {" + keys + "}"
}

// rateJob is drainJob with no peers.
func rateJob(r *rig, capture string) {
	changes := backlogGroup * r.size(200)
	r.numbers(changes + r.runs*changes/4)
	r.create(orders, changes)
	r.ase("dump transaction demo with truncate_only")
	r.pipeline(r.addr, orders.name)
	r.catchUp()
	title := fmt.Sprintf("%s: Draining %s changes to %s", capture, short(changes), orders.name)
	spent := r.profile(title)
	var seconds series
	for run := range r.runs {
		seconds.add(r.drain(orders, changes, run, spent))
	}
	r.figure(title, series{float64(changes) / 1000}.over(seconds), "thousand/s")
}
