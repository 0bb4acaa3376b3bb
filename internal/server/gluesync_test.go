package server_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere/sqlanytest"
)

func credentials(side, address, password, client string) string {
	host, port, _ := net.SplitHostPort(address)
	return fmt.Sprintf(`{"agentType": %q, "agentTag": "sqlanywhere",
		"hostCredentials": {"connectionName": "a nickname", "host": %q, "port": %s, "databaseName": "demo", "username": "dba", "password": %q, "maxConnectionsCount": 100, "enableTls": false},
		"customHostCredentials": {"sqlAnywhereClientPath": %q, "serverName": ""}}`, side, host, port, password, client)
}

func TestGluesyncRoutes(t *testing.T) {
	t.Parallel()
	source, target, client := sqlanytest.Start(t, sqlanywhere.Options{}), sqlanytest.Start(t, sqlanywhere.Options{}), sqlanytest.Client(t)
	source.Exec("create table t (id int primary key)", "insert into t values (1)")
	l := newLab(t, server.Options{Limits: config.Limits{Clients: []string{client}}})
	c := l.withToken("ada", api.Operator)
	c.headers["Authorization"] = strings.TrimPrefix(c.headers["Authorization"], "Bearer ")
	const reader, writer = "PUT //pipelines/p1/agents/a7/config/", "PUT /pipelines/p1/agents/b9/config/"
	const settings = `{"configuration": {"logPollingIntervalMilliseconds": 100, "dbtranTimeoutSeconds": 900, "logRenameGapToleranceBytes": 0, "excludedUsers": "etl_loop, other,"}}`

	c.gets(http.StatusNotFound, reader+"specific", settings)
	c.gets(http.StatusUnprocessableEntity, reader+"credentials", credentials("SOURCE", source.Addr(), "x", t.TempDir()), "--allow-client")
	c.gets(http.StatusOK, reader+"credentials", credentials("SOURCE", "127.0.0.1:1", "x", "/opt/sqlanywhere17"), `"health":"draft"`, "needs a target and tables", `["connectionName"]`)
	c.gets(http.StatusUnprocessableEntity, reader+"credentials", credentials("SOURCE", "127.0.0.1:2", config.Kept, client), "again")
	c.gets(http.StatusOK, reader+"credentials", credentials("SOURCE", source.Addr(), sqlanytest.Password, client))
	c.gets(http.StatusOK, reader+"specific", settings)
	c.gets(http.StatusConflict, writer+"specific", `{"configuration": {"disableTruncateOnSnapshot": false}}`, "credentials first")
	c.gets(http.StatusOK, writer+"credentials", credentials("TARGET", target.Addr(), sqlanytest.Password, client), "it needs tables")
	c.gets(http.StatusUnprocessableEntity, writer+"specific", settings, "other side")
	c.gets(http.StatusUnprocessableEntity, writer+"specific", `{"configuration": {"unheardOf": 1}}`, "unheardOf")
	c.gets(http.StatusOK, writer+"specific", `{"configuration": {"disableTruncateOnSnapshot": true}}`)
	c.gets(http.StatusConflict, "POST /pipelines/p1/start", "", "is a draft")

	doc := ask[api.Document](c, "GET /pipelines/p1/document", "")
	l.expect("the document", doc.YAML, fmt.Sprintf(`name: p1
source:
  url: sqlanywhere://dba@%s/demo
  password: ${kept}
  connections: 100
  exclude_users:
    - etl_loop
    - other
  client: %[3]s
  poll: 100ms
  dbtran:
    timeout: 900s
    rename_tolerance: 0
target:
  url: sqlanywhere://dba@%[2]s/demo
  password: ${kept}
  existing: merge
  connections: 100
  client: %[3]s
`, source.Addr(), target.Addr(), client))
	c.gets(http.StatusOK, reader+"specific", `{"configuration": {"excludedUsers": "", "sourceChangeRetention": 24}}`, "sourceChangeRetention")
	c.gets(http.StatusOK, "PUT /pipelines/p1/document", textOf(ask[api.Document](c, "GET /pipelines/p1/document", "").YAML+"tables: [t]\n"))
	c.gets(http.StatusOK, "POST /pipelines/p1/start", "")
	c.sees("/pipelines/p1", `"following":1`, `"spool_limit_bytes"`)
	source.Exec("insert into t values (2)")
	l.until(func() string { return strings.TrimPrefix(target.Value("select count(*) from t")+" rows", "2 rows") })
}
