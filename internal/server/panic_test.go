package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
)

func (t *transcript) panicOn(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trap = text
}

func TestAPanicEndsOnlyItsOwnWork(t *testing.T) {
	t.Parallel()
	l := newLab(t, server.Options{})
	s := l.newShop()
	s.run("orders", "")

	l.said.panicOn("msg=copied pipeline=parts")
	parts := strings.Replace(s.yaml("items", ""), "name: shop", "name: parts", 1)
	l.admin.gets(http.StatusCreated, "POST /pipelines", toJSON(api.NewPipeline{Text: api.Text{YAML: parts}, Start: &api.Start{}}))
	l.admin.sees("/pipelines/parts", `"health":"failing"`, "a fault in Syphon itself")
	s.ase("insert orders values (3, 'three') insert items values (2, 'nut')")
	s.untilPG("select count(*) from orders", "3")
	s.untilPG("select label from items order by id", "bolt nut")
	l.admin.sees("//metrics", `syphon_pipeline_restarts_total{pipeline="parts"} 1`, `syphon_pipeline_restarts_total{pipeline="shop"} 0`)

	l.said.panicOn("delivering the last changes")
	job := l.admin.job(api.JobFailed, "POST /pipelines/parts/cutover", `{"step": "finish"}`, "a fault in Syphon itself")
	if strings.Contains(toJSON(job), "a row's data") {
		t.Errorf("the job's outcome has the panic's value: %s", toJSON(job))
	}
	s.ase("insert items values (3, 'pin')")
	s.untilPG("select count(*) from items", "3")
	if log := l.said.String(); !strings.Contains(log, `pipeline=parts panic="a row's data" stack=`) {
		t.Error("the log lacks the panic and its stack")
	}
}
