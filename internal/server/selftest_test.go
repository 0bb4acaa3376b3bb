package server_test

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/server/api"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// scannedShop has the pipeline shop, stopped, which scans the log for marked tables.
func (l *lab) scannedShop(deviation asesim.Deviation) *shop {
	l.t.Helper()
	sim, err := asesim.New(asesim.Options{Devices: l.t.TempDir(), Deviation: deviation})
	l.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	go func() { _ = sim.Serve(listener) }()
	s := &shop{lab: l, sim: sim, source: "ase://sa@" + listener.Addr().String() + "/demo", target: pgtest.NewDatabase(l.t)}
	l.t.Cleanup(func() {
		l.stop()
		_ = sim.Close()
	})
	s.ase("create table orders (id int primary key, label varchar(30) null) lock datarows\ngo\ninsert orders values (1, 'one')")
	yaml := strings.NewReplacer(shopPassword, "sybase\n  capture: logscan\n  logscan: {mark: true}", "poll: 50ms", "poll: 100ms").Replace(s.yaml("orders", ""))
	l.admin.gets(http.StatusCreated, "POST /pipelines", textOf(yaml))
	return s
}

func TestSelftest_LetsLogScanningStart(t *testing.T) {
	eachStore(t, func(l *lab) {
		s := l.scannedShop(asesim.PageIDIgnored)
		const route = "POST /pipelines/shop/selftest"
		l.admin.gets(http.StatusOK, "POST /pipelines/shop/check", "", "“Run selftest”")
		l.admin.gets(http.StatusUnprocessableEntity, route, `{"cases": ["scan-plaecs"]}`, "the nearest is scan-places")

		job := l.admin.job(api.JobDone, route, `{"cases": ["scan-point", "scan-listing", "scan-places", "datarows-values", "datarows-changes", "datarows-undo"]}`,
			"Marked tables: datarows, with")
		if len(job.Selftest.Cases) != 6 || !job.Selftest.Listing {
			l.t.Errorf("the job has %s", toJSON(job))
		}
		l.admin.gets(http.StatusOK, "GET /jobs/"+job.ID+"/listing", "", "DOL_INSERT", "xrow:")
		l.admin.gets(http.StatusNotFound, "GET /jobs/none/listing", "", "has no listing")
		failed := l.admin.job(api.JobFailed, route, `{"cases": ["scan-point-moves"]}`, "accept_growth")
		l.expect("the case", failed.Selftest.Cases[0].Outcome, "failed")

		yaml := strings.Replace(ask[api.Document](l.admin, "GET /pipelines/shop/document", "").YAML, "mark: true", "mark: true\n    accept_growth: true", 1)
		l.admin.gets(http.StatusOK, "PUT /pipelines/shop/document", textOf(yaml))
		l.admin.gets(http.StatusOK, "POST /pipelines/shop/start", "")
		l.admin.sees("/pipelines/shop/tables", `"following"`)
		s.ase("update orders set label = 'uno'")
		s.untilPG("select label from orders", "uno")
	})
}
