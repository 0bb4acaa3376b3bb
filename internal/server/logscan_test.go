package server_test

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/server"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

func TestLogScan_ThroughAJoinedBroker(t *testing.T) {
	t.Parallel()
	l, devices := newLab(t, server.Options{}), t.TempDir()
	sim, err := asesim.New(asesim.Options{Devices: devices})
	l.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	go func() { _ = sim.Serve(listener) }()
	s := &shop{lab: l, sim: sim, source: "ase://sa@" + listener.Addr().String() + "/demo", target: pgtest.NewDatabase(t)}
	t.Cleanup(func() {
		l.stop()
		_ = sim.Close()
	})
	s.ase("create table orders (id int primary key, n int not null) lock datarows\ngo\ninsert orders values (1, 0)")
	yaml := strings.NewReplacer(shopPassword, "sybase\n  capture: logscan", "50ms", "100ms").Replace(s.yaml("orders", ""))
	l.admin.gets(http.StatusCreated, "POST /pipelines", textOf(yaml))
	type result struct{ Rows [][]string }
	build := ask[result](l.admin, "POST /pipelines/shop/query", `{"side": "source", "sql": "select @@version"}`).Rows[0][0]
	schemes := []string{proof.DataRows}
	l.must(l.Store().Proofs().Save(t.Context(), &proof.Proof{Build: strings.TrimSpace(build), PageSize: 2048, Schemes: schemes, Unmarked: schemes, Advance: proof.ByPageID}))

	m := l.newBroker(devices)
	m.joins()
	l.admin.gets(http.StatusOK, "POST /pipelines/shop/check", "", `"ready":false`, "is pending")
	m.is("approve", "")
	l.admin.gets(http.StatusOK, "POST /pipelines/shop/start", "")
	l.admin.sees("/pipelines/shop/tables", `"following"`)
	s.ase("update orders set n = 1")
	s.untilPG("select n from orders", "1")

	// Updates go on until one has met the revocation, and the last must then be held.
	m.is("revoke", "")
	l.until(func() string {
		if s.ase("update orders set n = n + 1"); strings.Contains(l.said.String(), "is revoked") {
			return ""
		}
		return "the pipeline has not noticed"
	})
	s.ase("update orders set n = -1")
	l.admin.sees("/pipelines/shop/tables", "is revoked")
	l.expect("the rows delivered without a broker", s.pg("select count(*) from orders where n = -1"), "0")
	m.is("approve", "")
	s.untilPG("select n from orders", "-1")
}
