package server_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

const password = "correct horse café"

func TestPasswordsAndLinks(t *testing.T) {
	eachStore(t, func(l *lab) {
		link := api.SignIn{Link: codeOf(ask[api.Link](l.admin, "POST /users", `{"name": "Ada", "role": "operator"}`))}
		l.admin.gets(http.StatusConflict, "POST /users", `{"name": "ADA", "role": "viewer"}`, "already")
		l.stranger().gets(http.StatusUnauthorized, "POST /session", `{"name": "ada", "password": ""}`)
		l.bearing(link.Link).gets(http.StatusUnauthorized, "GET /session", "")
		ada := l.signIn(link)
		l.stranger().gets(http.StatusUnauthorized, "POST /session", toJSON(link), "has been used")

		ada.gets(http.StatusUnprocessableEntity, "PUT /account/password", `{"password": "short"}`, "at least 12")
		ada.gets(http.StatusNoContent, "PUT /account/password", toJSON(api.PasswordChange{Password: password}))
		ada.gets(http.StatusUnprocessableEntity, "PUT /account/password", `{"password": "without the old one"}`, "current password")
		// In another case, and with the accent typed apart from its letter.
		other := l.signIn(api.SignIn{Name: " ada ", Password: "correct horse cafe\u0301"})
		other.gets(http.StatusOK, "GET /session", "", `"name":"Ada"`, `"role":"operator"`)
		ada.gets(http.StatusNoContent, "PUT /account/password", toJSON(api.PasswordChange{Current: password, Password: password + "!"}))
		other.gets(http.StatusUnauthorized, "GET /session", "")

		l.admin.gets(http.StatusOK, "PATCH /users/ada", `{"role": "viewer"}`)
		ada.gets(http.StatusForbidden, "GET /jobs", "")
		l.admin.gets(http.StatusOK, "PATCH /users/ada", `{"disabled": true}`, `"role":"viewer"`)
		ada.gets(http.StatusUnauthorized, "GET /session", "")
		l.stranger().gets(http.StatusUnauthorized, "POST /session", toJSON(api.SignIn{Name: "ada", Password: password + "!"}))
		l.admin.gets(http.StatusConflict, "DELETE /users/ROOT", "", "your own")

		expired, err := l.Store().Issue(l.t.Context(), store.Grant{Kind: store.Link, User: "root", Role: api.Admin, Life: time.Millisecond})
		l.must(err)
		time.Sleep(5 * time.Millisecond)
		l.stranger().gets(http.StatusUnauthorized, "POST /session", toJSON(api.SignIn{Link: expired.Secret}))
		if said := l.said.String(); strings.Contains(said, "horse") || strings.Contains(said, "argon2") {
			l.t.Error("a password or its hash was shown")
		}
	})
}

func TestTokens(t *testing.T) {
	eachStore(t, func(l *lab) {
		ada, bob := l.newUser("ada", api.Operator), l.newUser("bob", api.Operator)
		l.withToken("root", api.Viewer).gets(http.StatusOK, "GET /session", "", `{"name":"root","role":"admin"`, `},"role":"viewer"`)
		ada.gets(http.StatusForbidden, "POST /tokens", `{"label": "more", "role": "admin"}`)
		full := ask[api.Token](ada, "POST /tokens", `{"label": "deploy"}`)
		for _, limits := range []string{`"role": "viewer"`, `"days": 1`} {
			limited := l.bearing(ask[api.Token](ada, "POST /tokens", `{"label": "limited", `+limits+`}`).Secret)
			limited.gets(http.StatusOK, "GET //metrics", "", "syphon_server_database_up")
			limited.gets(http.StatusForbidden, "POST /tokens", `{"label": "for ever"}`)
			limited.gets(http.StatusForbidden, "DELETE /tokens/"+full.ID, "")
		}
		l.expect("bob's tokens", bob.call("GET /tokens", "").body, "[]\n")
		bob.gets(http.StatusNotFound, "DELETE /tokens/"+full.ID, "")
		if listed := l.admin.gets(http.StatusOK, "GET /tokens", "", full.ID).body; strings.Contains(listed, full.Secret) {
			l.t.Error("a token's secret was shown again")
		}
		program := l.bearing(full.Secret)
		program.gets(http.StatusOK, "GET /jobs", "")
		l.admin.gets(http.StatusOK, "PATCH /users/ada", `{"role": "viewer"}`)
		program.gets(http.StatusForbidden, "GET /jobs", "")
		l.admin.gets(http.StatusOK, "PATCH /users/ada", `{"role": "admin"}`)
		program.gets(http.StatusForbidden, "GET /users", "")
		ada.gets(http.StatusNoContent, "DELETE /tokens/"+full.ID, "")
		program.gets(http.StatusUnauthorized, "GET /session", "")
		l.admin.gets(http.StatusNoContent, "DELETE /users/bob", "")
		bob.gets(http.StatusUnauthorized, "GET /session", "")
	})
}

func TestCrossSiteCallsAreRefused(t *testing.T) {
	t.Parallel()
	l := newLab(t, server.Options{})
	link := ask[api.Link](l.admin, "POST /users/root/link", "")
	c := l.stranger()
	cookie := c.gets(http.StatusOK, "POST /session", toJSON(api.SignIn{Link: codeOf(link)})).Cookies()[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode {
		t.Errorf("the cookie is %+v", cookie)
	}
	const call, body = "POST /tokens", `{"label": "x"}`
	c.gets(http.StatusForbidden, call, body, "X-CSRF-Token")
	c.headers["X-CSRF-Token"] = l.newUser("other", api.Admin).headers["X-CSRF-Token"]
	c.gets(http.StatusForbidden, call, body, "X-CSRF-Token")
	c.headers["X-CSRF-Token"] = ask[api.Session](c, "GET /session", "").CSRF
	c.gets(http.StatusCreated, call, body)
	for header, value := range map[string]string{"Origin": "http://elsewhere.example", "Sec-Fetch-Site": "same-site"} {
		c.headers[header] = value
		c.gets(http.StatusForbidden, call, body, "another site")
		c.gets(http.StatusForbidden, "POST /session", "{}", "another site")
		delete(c.headers, header)
	}
	c.gets(http.StatusNoContent, "DELETE /session", "")
	c.headers["Cookie"] = cookie.Name + "=" + cookie.Value
	c.gets(http.StatusUnauthorized, "GET /session", "")
}

func TestSignInIsLimited(t *testing.T) {
	t.Parallel()
	// untilRefused returns how many attempts were let through. The limits refill as it goes.
	untilRefused := func(c *client, attempt func(n int) string) int {
		for n := range 100 {
			if a := c.call("POST /session", attempt(n)); a.StatusCode == http.StatusTooManyRequests && a.Header.Get("Retry-After") != "" {
				return n
			}
		}
		return -1
	}
	l := newLab(t, server.Options{Proxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
	l.newUser("ada", api.Viewer).gets(http.StatusNoContent, "PUT /account/password", toJSON(api.PasswordChange{Password: password}))
	c := l.stranger()
	if n := untilRefused(c, func(n int) string {
		c.headers["X-Forwarded-For"] = fmt.Sprintf("192.0.2.%d", n)
		return `{"name": "ada", "password": "wrong"}`
	}); n < 10 {
		t.Errorf("one name, from many addresses, was refused after %d attempts", n)
	}
	c.gets(http.StatusTooManyRequests, "POST /session", toJSON(api.SignIn{Name: "ADA", Password: password}))
	l.admin.gets(http.StatusOK, "GET /audit", "", `"address":"192.0.2.9"`)

	// With no proxy trusted, the header changes nothing.
	c = newLab(t, server.Options{}).stranger()
	if n := untilRefused(c, func(n int) string {
		c.headers["X-Forwarded-For"] = fmt.Sprintf("192.0.2.%d", n)
		return `{"link": "guess"}`
	}); n < 20 {
		t.Errorf("one address was refused after %d attempts", n)
	}
}

func TestBadBodiesAreRefusedWithoutBeingQuoted(t *testing.T) {
	t.Parallel()
	l := newLab(t, server.Options{})
	l.stranger().gets(http.StatusRequestEntityTooLarge, "POST /session", `{"name": "`+strings.Repeat("a", 20<<10)+`"}`)
	l.admin.gets(http.StatusRequestEntityTooLarge, "POST /pipelines", textOf(strings.Repeat("#", 2<<20)))
	l.admin.gets(http.StatusUnprocessableEntity, "POST /pipelines", textOf(strings.Repeat("#", 1<<20+1)), "1 MiB")
	for _, body := range []string{
		`{"yaml": "source: {password: hunter2"`, `{"yaml": "source: {password: hunter2"}`, `{"yaml": ["hunter2"]}`, `{"password": "hunter2"}`,
		`{"document": {"source": {"password": ["hunter2"]}}}`, `{"document": {"sauce": {"password": "hunter2"}}}`, `{"document": "hunter2"}`,
		`{"document": ` + strings.Repeat(`{"a":`, 5000) + `"hunter2"` + strings.Repeat("}", 5001),
	} {
		if a := l.admin.call("POST /pipelines", body); a.StatusCode/100 != 4 || strings.Contains(a.body, "hunter2") {
			t.Errorf("%.60s gave %d: %s", body, a.StatusCode, a.body)
		}
	}
	l.admin.gets(http.StatusUnprocessableEntity, "POST /pipelines", `{"document": {"sauce": {}}}`, "source")
	l.admin.gets(http.StatusBadRequest, "POST /tokens", "{\"label\": \"caf\xe9\"}", "not UTF-8")
	l.admin.gets(http.StatusCreated, "POST /tokens", "\ufeff{\"label\": \"café\"}\r\n")
}

func TestAudit(t *testing.T) {
	eachStore(t, func(l *lab) {
		s := l.newShop()
		ada := l.newUser("ada", api.Operator)
		ada.gets(http.StatusCreated, "POST /pipelines", textOf(s.yaml("orders", "")))
		ada.gets(http.StatusOK, "GET /pipelines/shop", "")
		ada.gets(http.StatusOK, "POST /pipelines/shop/pause", `{"tables": ["orders"]}`)
		ada.gets(http.StatusForbidden, "POST /pipelines/shop/query", "")
		ada.gets(http.StatusNotFound, "POST /pipelines/a%00%ff/stop", "")
		for range 3 {
			ada.gets(http.StatusOK, "GET /pipelines/shop/tail", "")
		}
		l.admin.gets(http.StatusOK, "POST /pipelines/shop/query", `{"side": "source", "sql": "select 1"}`)
		l.stranger().gets(http.StatusUnauthorized, "POST /session", `{"name": "my-password", "password": "ada"}`)
		entries := ask[[]api.AuditEntry](l.admin, "GET /audit", "")
		var lines []string
		for _, e := range slices.Backward(entries) {
			lines = append(lines, fmt.Sprintf("%s|%s|%s|%s|%d", e.User, e.Action, e.Subject, e.Detail, e.Status))
		}
		l.expect("the log", strings.Join(lines, "\n"), `|create-token|root|admin|200
root|create-user|ada|operator; by token from the command line|201
ada|sign-in||by link|200
ada|create-pipeline|shop||201
ada|pause|shop|orders|200
ada|query|shop||403
ada|stop|a��||404
ada|tail|shop||200
root|query|shop|source: select 1; by token from the command line|200
|sign-in||by password|401`)
		l.expect("the next page", fmt.Sprint(len(ask[[]api.AuditEntry](l.admin, fmt.Sprint("GET /audit?before=", entries[1].ID), ""))), "8")
	})
}
