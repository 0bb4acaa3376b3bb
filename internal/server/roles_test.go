package server_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
)

var update = flag.Bool("update", false, "write docs/openapi.json again")

// leastRole is written out here, so that a route cannot be added, or its role changed, unnoticed.
var leastRole = map[api.Role]string{
	api.Viewer: `GET /session, DELETE /session, PUT /account/password, GET /tokens, POST /tokens, DELETE /tokens/x, GET /server, GET /notifications,
		GET /pipelines, GET /pipelines/x, GET /pipelines/x/tables, GET /pipelines/x/samples`,
	api.Operator: `POST /pipelines, DELETE /pipelines/x, GET /pipelines/x/document, PUT /pipelines/x/document, GET /pipelines/x/export,
		POST /pipelines/x/start, POST /pipelines/x/stop, POST /pipelines/x/pause, POST /pipelines/x/resume, POST /pipelines/x/reload,
		POST /pipelines/x/check, GET /pipelines/x/cutover, POST /pipelines/x/cutover, GET /pipelines/x/set-aside, GET /pipelines/x/tail,
		POST /pipelines/x/remove-tables, POST /pipelines/x/verify, POST /pipelines/x/retry, POST /pipelines/x/setup,
		POST /pipelines/x/selftest, GET /jobs/x/listing, GET /jobs, GET /jobs/x, POST /jobs/x/cancel, GET /brokers,
		POST /trials/convert, POST /trials/source, POST /trials/tables, POST /trials/preview, POST /trials/check,
		PUT /pipelines/x/agents/x/config/credentials, PUT /pipelines/x/agents/x/config/specific,
		PUT //pipelines/x/agents/x/config/credentials, PUT //pipelines/x/agents/x/config/specific`,
	api.Admin: `POST /pipelines/x/query, GET /users, POST /users, PATCH /users/x, DELETE /users/x, POST /users/x/link, GET /audit,
		POST /brokers/codes, POST /brokers/x/approve, POST /brokers/x/revoke, DELETE /brokers/x`,
}

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	eachStore(t, func(l *lab) {
		needs := map[string]api.Role{}
		for role, routes := range leastRole {
			for route := range strings.SplitSeq(routes, ",") {
				needs[strings.TrimSpace(route)] = role
			}
		}
		type description struct {
			Paths map[string]map[string]json.RawMessage
		}
		var described []string
		for path, methods := range ask[description](l.admin, "GET /openapi.json", "").Paths {
			path, inAPI := strings.CutPrefix(regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "x"), "/api/v1")
			for method := range methods {
				described = append(described, strings.ToUpper(method)+map[bool]string{true: " ", false: " /"}[inAPI]+path)
			}
		}
		slices.Sort(described)
		l.expect("the list of routes", strings.Join(described, "\n"), strings.Join(slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(needs)), "POST /session", "POST /brokers/join"))), "\n"))

		needs["GET //metrics"], needs["GET /openapi.json"], needs["GET /nothing"], needs["PUT /pipelines"] = api.Viewer, api.Viewer, api.Viewer, api.Viewer
		for route := range needs {
			for _, c := range []*client{l.stranger(), l.bearing("syphon_wrong")} {
				l.expect("the challenge", c.gets(http.StatusUnauthorized, route, "").Header.Get("WWW-Authenticate"), `Bearer realm="syphon"`)
			}
		}
		for rank, role := range api.Roles {
			// Signing out comes last.
			routes := slices.SortedFunc(maps.Keys(needs), func(a, b string) int {
				return strings.Count(a, "DELETE /session") - strings.Count(b, "DELETE /session")
			})
			for _, c := range []*client{l.withToken("program-"+string(role), role), l.newUser("person-"+string(role), role)} {
				for _, route := range routes {
					status, allowed := c.call(route, "").StatusCode, rank >= slices.Index(api.Roles, needs[route])
					if allowed == (status == http.StatusForbidden) || status == http.StatusUnauthorized || status >= 500 {
						l.t.Errorf("%s as %s gave %d, and needs %s", route, role, status, needs[route])
					}
				}
			}
		}
		for _, open := range []string{"GET //", "GET //healthz", "GET //readyz", "GET //auth/methods"} {
			if policy := l.stranger().gets(http.StatusOK, open, "").Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
				l.t.Errorf("%s has the policy %q", open, policy)
			}
		}
	})
}

func TestOpenAPI_IsInTheDocs(t *testing.T) {
	t.Parallel()
	l := newLab(t, server.Options{})
	var served bytes.Buffer
	l.must(json.Indent(&served, []byte(l.admin.gets(http.StatusOK, "GET /openapi.json", "").body), "", " "))
	const file = "../../docs/openapi.json"
	if *update {
		l.must(os.WriteFile(file, served.Bytes(), 0o644))
	}
	if stored, err := os.ReadFile(file); err != nil || !bytes.Equal(stored, served.Bytes()) {
		t.Fatalf("%s is out of date (%v); run this test with -update", file, err)
	}
}
