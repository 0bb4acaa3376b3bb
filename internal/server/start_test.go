package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
)

func TestAStartFromNowWaitsForEachTarget(t *testing.T) {
	t.Parallel()
	s := newLab(t, server.Options{}).newShop()
	s.pg("create role late login password 'old' superuser")
	late := strings.Replace(s.target, "postgres@", "late:new@", 1)
	yaml := strings.Replace(s.yaml("orders", ""), "target:\n  url: "+s.target, "targets: ['sqlite:sub/first.db', '"+late+"']", 1)
	s.admin.gets(http.StatusCreated, "POST /pipelines", toJSON(api.NewPipeline{Text: api.Text{YAML: yaml}, Start: &api.Start{From: "now"}}))
	s.admin.sees("/pipelines/shop", `"health":"failing"`)
	s.admin.gets(http.StatusOK, "POST /pipelines/shop/stop", "", `"from":"now"`, "will start from now")
	s.must(os.Mkdir(filepath.Join(s.Files, "sub"), 0o700))
	s.admin.gets(http.StatusOK, "POST /pipelines/shop/start", "")
	s.admin.sees("/pipelines/shop", `"following":1`, `"health":"failing"`, `"from":"now"`)
	found := s.admin.gets(http.StatusOK, "POST /pipelines/shop/check", "", `"error","target":"postgres"`, `"warning","message":"TLS to the source`)
	if strings.Count(found.body, "TLS to the source") != 1 {
		t.Errorf("the source's warning is repeated: %s", found.body)
	}

	// The first target must not start from now again, and the second must still.
	s.stop()
	s.ase("insert orders values (3, 'for the first')")
	s.start()
	s.admin.sees("/pipelines/shop/tables?target=sqlite", `"changes":1`)
	s.admin.sees("/pipelines/shop", `"health":"failing"`)
	s.pg("alter role late password 'new'")
	s.admin.gets(http.StatusOK, "POST /pipelines/shop/start", "")
	s.admin.sees("/pipelines/shop", `"following":2`)
	s.ase("insert orders values (4, 'for both')")
	s.untilPG(orders, "4 for both")
	s.expect("the start that is pending", ask[api.Pipeline](s.admin, "GET /pipelines/shop", "").From, "")

	other := strings.NewReplacer("name: shop", "name: other", s.target, "jsonl:sub/first.db").Replace(s.yaml("orders", ""))
	s.admin.gets(http.StatusUnprocessableEntity, "POST /pipelines", textOf(other), "choose another file")
}

func TestWhatFailsAtTheEndIsTold(t *testing.T) {
	t.Parallel()
	s := newLab(t, server.Options{}).newShop()
	s.run("orders", "hooks: {after_capture: [delete from no_such_table]}")
	doc := ask[api.Document](s.admin, "GET /pipelines/shop/document", "")
	s.withToken("ada", api.Operator).gets(http.StatusForbidden, "PUT /pipelines/shop/document", textOf(strings.Replace(doc.YAML, s.target, s.target+"2", 1)), "where they run")
	s.admin.gets(http.StatusOK, "POST /pipelines/shop/stop", "")
	s.admin.sees("/notifications", "did not end cleanly", "no_such_table")

	// A removal that cannot begin leaves the pipeline running.
	s.admin.gets(http.StatusOK, "PUT /pipelines/shop/document", textOf(strings.Replace(doc.YAML, s.target, s.target+"_gone", 1)))
	s.admin.gets(http.StatusOK, "POST /pipelines/shop/start", "")
	s.admin.job(api.JobFailed, "DELETE /pipelines/shop", "", "by force")
	s.admin.gets(http.StatusOK, "GET /pipelines/shop", "", `"started":true`)
	s.admin.job(api.JobDone, "DELETE /pipelines/shop?teardown=force", "", "all that it had set up on 127.0.0.1")
	s.expect("our objects", s.ourObjects(), "0")
	s.admin.job(api.JobDone, "DELETE /pipelines/probe", "", "It had nothing on")
}
