package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
)

const orders = "select id, label from orders order by id"

func TestTrials(t *testing.T) {
	t.Parallel()
	s := newLab(t, server.Options{}).newShop()
	source := func(password string) string {
		return fmt.Sprintf(`"document": {"source": {"url": %q, "password": %q}`, s.source, password)
	}
	s.admin.gets(http.StatusOK, "POST /trials/source", "{"+source("wrong")+"}}", `"ready":false`, "source.password")
	s.admin.gets(http.StatusOK, "POST /trials/source", "{"+source(shopPassword)+"}}", `"ready":true`, "TLS")
	s.admin.gets(http.StatusBadGateway, "POST /trials/tables", "{"+source("wrong")+"}}", "source.password")
	s.admin.gets(http.StatusOK, "POST /trials/tables", "{"+source(shopPassword)+"}}", `[{"owner":"dbo","name":"items"},{"owner":"dbo","name":"orders"}]`)
	s.admin.gets(http.StatusOK, "POST /trials/preview", `{"tables": ["dbo.orders"], `+source(shopPassword)+`, "tables": [{"name": "dbo.orders", "rename": {"label": "title"}}]}}`,
		`"key":["id"]`, `\"title\" varchar(30)`)
	s.admin.gets(http.StatusUnprocessableEntity, "POST /trials/source", `{"document": {"name": "x"}}`, "source.url is missing")
	s.pg("create table orders (id int primary key, label varchar(30)); insert into orders values (9, 'mine')")
	s.admin.gets(http.StatusOK, "POST /trials/check", textOf(s.yaml("orders", "")), `"ready":false`, "already has rows")
	s.admin.gets(http.StatusOK, "POST /trials/check", textOf(s.yaml("orders", "  existing: merge")), `"ready":true`)
	// The line is that of the text as it was sent, comments and all.
	s.admin.gets(http.StatusUnprocessableEntity, "POST /pipelines", textOf("\ufeff# one\r\n# two\r\n"+s.yaml("orders", "verify: {repair: true}")), `"line":11`, "verify.every")
	s.expect("the pipelines", s.admin.call("GET /pipelines", "").body, "[]\n")
	s.expect("our objects", s.ourObjects(), "0")
}

func TestAPipelinesLife(t *testing.T) {
	eachStore(t, func(l *lab) {
		s, c := l.newShop(), l.withToken("ada", api.Operator)
		s.run("dbo.*", "verify: {watch: 0s} # or the run may mend the row that is spoilt below")
		c.gets(http.StatusConflict, "POST /pipelines", textOf(strings.Replace(s.yaml("orders", ""), "name: shop", "name: SHOP", 1)), "already")
		c.gets(http.StatusOK, "GET /pipelines/shop/tables?search=ORD", "", `"total":1`, `"state":"following"`, `"copied_rows":2`)
		c.gets(http.StatusOK, "GET /server", "", `"pipelines":1`)
		s.expect("the copy", s.pg(orders), "1 one 2 two")

		n := 0
		s.until(func() string {
			n++
			s.ase(fmt.Sprintf("update items set label = 'x%d' update orders set label = 'v%[1]d' where id = 2", n))
			events := ask[[]monitor.Event](c, "GET /pipelines/shop/tail?table=dbo.orders", "")
			if len(events) == 0 {
				return "no change in the tail"
			}
			s.expect("the change", events[0].Table+" "+events[0].Op+" "+events[0].Key, "dbo.orders update id=2")
			return ""
		})
		c.sees("//metrics", `syphon_table_changes_total{pipeline="shop"`)

		c.gets(http.StatusUnprocessableEntity, "POST /pipelines/shop/pause", `{"tables": ["ordrs"]}`, "the nearest is dbo.orders")
		c.gets(http.StatusOK, "POST /pipelines/shop/pause", "", `["dbo.items","dbo.orders"]`)
		s.ase("update orders set label = 'late'")
		c.sees("/pipelines/shop", `"health":"paused"`)
		c.sees("/pipelines/shop/samples", `"backlog":`)
		s.expect("rows delivered while paused", s.pg("select count(*) from orders where label = 'late'"), "0")
		c.gets(http.StatusOK, "POST /pipelines/shop/resume", "")
		s.untilPG(orders, "1 late 2 late")

		s.pg("update orders set label = 'wrong' where id = 1")
		report := c.job(api.JobDone, "POST /pipelines/shop/verify", "", "differs from the source in 1 row").Report
		s.expect("the difference", toJSON(report.Tables[1].Differences), `[{"kind":"different","key":"id=1","columns":["label"],"count":1}]`)
		c.job(api.JobDone, "POST /pipelines/shop/verify", `{"repair": true}`, "Repaired 1 row")
		s.expect("the repaired copy", s.pg(orders), "1 late 2 late")

		s.pg("delete from orders")
		c.gets(http.StatusUnprocessableEntity, "POST /pipelines/shop/reload", "{}", "or all")
		c.gets(http.StatusOK, "POST /pipelines/shop/reload", `{"tables": ["orders"]}`)
		s.untilPG(orders, "1 late 2 late")

		// A restart goes on with what was started.
		l.stop()
		s.ase("insert orders values (3, 'while down')")
		l.start()
		s.untilPG(orders, "1 late 2 late 3 while down")

		// Starting from now skips what is waiting, and does so once.
		c.gets(http.StatusOK, "POST /pipelines/shop/stop", "", `"health":"stopped"`)
		c.sees("/pipelines/shop/tables", `"state":"following"`)
		l.stop()
		l.start()
		s.ase("insert orders values (4, 'skipped')")
		c.sees("/pipelines/shop", `"health":"stopped"`, `"backlog":1`)
		c.gets(http.StatusOK, "POST /pipelines/shop/start", `{"from": "now"}`)
		c.sees("/pipelines/shop", `"health":"healthy"`, `"backlog":0`)
		l.stop()
		s.ase("insert orders values (5, 'kept')")
		l.start()
		s.untilPG("select id from orders order by id", "1 2 3 5")
		c.job(api.JobDone, "POST /pipelines/shop/verify", `{"repair": true}`, "equal")

		c.job(api.JobFailed, "POST /pipelines/shop/remove-tables", `{"tables": ["dbo.nothing"]}`, "no table")
		c.job(api.JobDone, "POST /pipelines/shop/remove-tables", `{"tables": ["dbo.items"]}`, "Removed")
		c.sees("/pipelines/shop", `"health":"healthy"`, `"tables":1`)
		c.gets(http.StatusOK, "GET /pipelines/shop/export", "", "except:\n  - dbo.items")
		c.job(api.JobFailed, "POST /pipelines/shop/remove-tables", `{"tables": ["dbo.orders"]}`, "remove the pipeline")

		s.ase("create index by_label on orders (label)")
		c.gets(http.StatusOK, "GET /pipelines/shop/cutover", "", "by_label")
		c.job(api.JobDone, "POST /pipelines/shop/cutover", `{"step": "prepare"}`, "Prepared")
		c.job(api.JobDone, "POST /pipelines/shop/cutover", `{"step": "finish"}`, "complete")
		s.expect("the index", s.pg("select count(*) from pg_indexes where tablename = 'orders' and indexdef like '%(label)'"), "1")
		c.sees("/pipelines/shop", `"health":"finished"`)

		c.gets(http.StatusConflict, "POST /pipelines/shop/start", `{"from": "copy"}`, "undo the cutover")

		c.job(api.JobDone, "DELETE /pipelines/shop", "", "removed")
		c.gets(http.StatusNotFound, "GET /pipelines/shop", "")
		s.expect("our objects", s.ourObjects(), "0")
		s.expect("the rows that stay", s.pg("select count(*) from orders"), "5")
		if strings.Contains(l.said.String(), shopPassword) {
			l.t.Error("the source's password was shown")
		}
	})
}

func TestRowsSetAside(t *testing.T) {
	t.Parallel()
	s := newLab(t, server.Options{}).newShop()
	s.run("orders, items", "  on_refused: set_aside")
	s.pg("alter table orders add constraint picky check (label <> 'bad')")
	s.ase("update orders set label = 'bad' where id = 2")
	s.admin.sees("/notifications?open=true", `"table":"dbo.orders"`, `"action":"retry"`, "use “Retry” for dbo.orders")
	s.admin.gets(http.StatusOK, "GET /pipelines/shop", "", `"health":"warning"`, `"set_aside_rows":1`)
	s.admin.gets(http.StatusOK, "GET /pipelines/shop/tables?limit=1", "", `"total":2`, `"table":"dbo.orders"`)
	s.admin.gets(http.StatusOK, "GET /pipelines/shop/set-aside", "", `"key":"id=2"`, `"label":"bad"`, "picky")
	s.admin.job(api.JobFailed, "POST /pipelines/shop/retry", "", "still refuses 1")
	s.pg("alter table orders drop constraint picky")
	s.admin.job(api.JobDone, "POST /pipelines/shop/retry", "", "Delivered 1 row")
	s.expect("the copy", s.pg(orders), "1 one 2 bad")
	s.admin.sees("/notifications", `"resolved"`)
}

func TestAJobIsAloneAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	s := newLab(t, server.Options{}).newShop()
	s.run("orders", "")
	// The job waits for as long as its table cannot be read.
	release := s.lockTarget("orders")
	job := ask[api.Job](s.admin, "POST /pipelines/shop/verify", "")
	s.admin.gets(http.StatusConflict, "DELETE /pipelines/shop", "", "has a job running")
	s.untilPG("select count(*) > 0 from pg_locks where not granted and relation = 'orders'::regclass", "t")
	s.admin.gets(http.StatusAccepted, "POST /jobs/"+job.ID+"/cancel", "")
	s.admin.sees("/jobs/"+job.ID, `"state":"cancelled"`)
	release()
	s.admin.job(api.JobDone, "POST /pipelines/shop/verify", "", "equal")
}

func TestATeardownFromOutsideIsNotUndone(t *testing.T) {
	t.Parallel()
	s := newLab(t, server.Options{}).newShop()
	s.run("orders", "  existing: truncate")
	s.must(s.Visit(t.Context(), "shop", func(group pipeline.Group) error {
		s.must(group.Reach(t.Context()))
		plans, err := group.PlanTeardown(t.Context(), nil)
		s.must(err)
		return group.Teardown(t.Context(), plans, true)
	}))
	s.admin.sees("/pipelines/shop", `"started":false`)
	s.admin.gets(http.StatusOK, "GET /notifications", "", "has been torn down")
	if open := s.admin.call("GET /notifications", "").body; strings.Contains(open, `"severity":"error"`) {
		t.Errorf("it was also reported as a fault: %s", open)
	}
	s.expect("our objects", s.ourObjects(), "0")
}

func TestQuery(t *testing.T) {
	t.Parallel()
	s := newLab(t, server.Options{}).newShop()
	s.run("orders", "")
	for _, side := range []string{"source", "target"} {
		query := func(sql string) string { return toJSON(api.Query{Side: side, SQL: sql, Rows: 1, Seconds: 1}) }
		s.expect("the result", string(ask[json.RawMessage](s.admin, "POST /pipelines/shop/query", query(orders))), `{"columns":["id","label"],"rows":[["1","one"]],"truncated":true}`)
		s.admin.gets(http.StatusUnprocessableEntity, "POST /pipelines/shop/query", query("select 1; delete from orders"))
		s.admin.gets(http.StatusUnprocessableEntity, "POST /pipelines/shop/query", query("select * from nothing"), "nothing")
	}
	s.admin.gets(http.StatusGatewayTimeout, "POST /pipelines/shop/query", `{"side": "target", "seconds": 1, "sql": "select count(*) from generate_series(1, 100000) a, generate_series(1, 100000) b"}`)
	s.admin.gets(http.StatusUnprocessableEntity, "POST /pipelines/shop/query", `{"side": "target", "sql": "select 1", "rows": 10001}`, "10000")
	s.expect("the copy", s.pg(orders), "1 one 2 two")
}
