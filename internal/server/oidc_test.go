package server_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/auth"
)

func TestOIDC(t *testing.T) {
	t.Parallel()
	provider, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = provider.Shutdown() }()
	l := newLab(t, server.Options{OIDC: &auth.OIDC{
		Issuer: provider.Issuer(), ClientID: provider.ClientID, ClientSecret: config.Secret(provider.ClientSecret),
		Scopes: []string{"profile", "groups"}, Claim: "groups", Groups: map[api.Role][]string{api.Viewer: {"staff"}, api.Admin: {"dba"}},
	}})
	l.stranger().gets(http.StatusOK, "GET //auth/methods", "", `"oidc":true`)
	// arrive follows the redirects, each of which meddle may change, and returns where they end.
	arrive := func(subject, name string, groups []string, meddle func(*client, url.Values)) (*client, string) {
		provider.QueueUser(&mockoidc.MockUser{Subject: subject, PreferredUsername: name, Groups: groups})
		c := l.stranger()
		c.http.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
			if values := next.URL.Query(); meddle != nil {
				meddle(c, values)
				next.URL.RawQuery = values.Encode()
			}
			return nil
		}
		return c, c.gets(http.StatusOK, "GET //auth/oidc", "").Request.URL.Fragment
	}
	dba := []string{"staff", "dba"}
	ada, page := arrive("1", "ada", dba, nil)
	l.expect("the page", page, "/")
	ada.headers["X-CSRF-Token"] = ask[api.Session](ada, "GET /session", "").CSRF
	ada.gets(http.StatusOK, "GET /session", "", `"name":"ada"`, `"role":"admin"`, `"oidc":true`)
	ada.gets(http.StatusConflict, "PUT /account/password", `{"password": "a way around the provider"}`)
	l.admin.gets(http.StatusConflict, "POST /users/ada/link", "")
	token := l.bearing(ask[api.Token](ada, "POST /tokens", `{"label": "x"}`).Secret)

	// The role follows the groups, and the account the subject.
	again, _ := arrive("1", "renamed", []string{"staff"}, nil)
	again.gets(http.StatusOK, "GET /session", "", `"name":"ada"`, `"role":"viewer"`)
	token.gets(http.StatusForbidden, "GET /users", "")

	refused := func(code, subject, name string, groups []string, meddle func(*client, url.Values)) {
		t.Helper()
		c, page := arrive(subject, name, groups, meddle)
		l.expect("the page", page, "/sign-in?error="+code)
		c.gets(http.StatusUnauthorized, "GET /session", "")
	}
	replace := func(key string) func(*client, url.Values) {
		return func(_ *client, v url.Values) {
			if v.Has(key) {
				v.Set(key, strings.Repeat("x", 43))
			}
		}
	}
	refused("no_role", "1", "ada", []string{"sales"}, nil)
	token.gets(http.StatusUnauthorized, "GET /session", "")
	refused("name_taken", "2", "ROOT", dba, nil)
	refused("expired", "3", "eve", dba, replace("state"))
	refused("provider", "3", "eve", dba, replace("nonce"))
	refused("provider", "3", "eve", dba, replace("code_challenge"))
	refused("provider", "3", "eve", dba, replace("code"))
	refused("expired", "3", "eve", dba, func(c *client, _ url.Values) { c.http.Jar = l.stranger().http.Jar })
	refused("denied", "3", "eve", dba, func(_ *client, v url.Values) { v.Set("error", "access_denied") })
	l.admin.gets(http.StatusOK, "PATCH /users/ada", `{"disabled": true}`)
	refused("disabled", "1", "ada", dba, nil)
	provider.AccessTTL = -time.Hour
	refused("provider", "3", "eve", dba, nil)
	if said := l.said.String(); strings.Contains(said, provider.ClientSecret) || !strings.Contains(said, "token is expired") {
		t.Errorf("the log has the secret, or lacks the last cause:\n%s", said)
	}
}
