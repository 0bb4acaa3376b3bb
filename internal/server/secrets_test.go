package server_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
)

func TestSecretsAreKeptAndNeverShown(t *testing.T) {
	t.Parallel()
	s := newLab(t, server.Options{}).newShop()
	c := s.newUser("ada", api.Operator)
	c.gets(http.StatusNoContent, "PUT /account/password", toJSON(api.PasswordChange{Password: password}))
	s.run("orders", "")
	doc := ask[api.Document](c, "GET /pipelines/shop/document", "")
	export := c.gets(http.StatusOK, "GET /pipelines/shop/export", "", "password: ${kept}")
	s.expect("the export", export.body+export.Header.Get("Content-Disposition"), doc.YAML+"attachment; filename=shop.yaml")

	// An edit keeps the password, and the run goes on with the new document.
	edit := func(old, new string) string {
		return toJSON(api.Document{Text: api.Text{YAML: strings.Replace(doc.YAML, old, new, 1)}, Revision: doc.Revision})
	}
	elsewhere := edit("127.0.0.1", "127.0.0.2")
	c.gets(http.StatusUnprocessableEntity, "PUT /pipelines/shop/document", elsewhere, "again")
	c.gets(http.StatusUnprocessableEntity, "POST /trials/source", strings.Replace(elsewhere, `"revision":1`, `"pipeline":"shop"`, 1), "again")
	c.gets(http.StatusUnprocessableEntity, "POST /pipelines", textOf(strings.Replace(doc.YAML, "name: shop", "name: copy", 1)), "kept")
	c.gets(http.StatusUnprocessableEntity, "PUT /pipelines/shop/document", edit("name: shop", "name: other"), "must stay shop")
	hooked := edit("name: shop", "name: shop\nhooks: {before_copy: [select 1]}")
	c.gets(http.StatusForbidden, "PUT /pipelines/shop/document", hooked, "only an admin")
	s.admin.gets(http.StatusOK, "PUT /pipelines/shop/document", hooked, `"revision":2`)
	doc = ask[api.Document](c, "GET /pipelines/shop/document", "")
	c.gets(http.StatusOK, "PUT /pipelines/shop/document", edit("- orders", "- orders\n  - items"))
	c.gets(http.StatusConflict, "PUT /pipelines/shop/document", toJSON(doc), "read it again")
	c.sees("/pipelines/shop", `"following":2`)

	token := strings.TrimPrefix(s.admin.headers["Authorization"], "Bearer ")
	s.must(filepath.WalkDir(s.StateDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		for _, secret := range []string{shopPassword, password, token} {
			if strings.Contains(string(data)+s.said.String(), secret) {
				t.Errorf("%s, the log or a reply has %s", path, secret)
			}
		}
		if info, _ := entry.Info(); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %s", path, info.Mode())
		}
		return err
	}))

	open := func(want string) {
		t.Helper()
		if _, err := server.Open(t.Context(), s.options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("opening gave %v, want %q", err, want)
		}
	}
	open("another server is using")
	s.stop()
	key := filepath.Join(s.StateDir, "server", "secret.key")
	s.must(os.Rename(key, key+".moved"))
	open("give --key-file the key")
	s.options.KeyFile = writeFile(t, "key", strings.Repeat("x", 32))
	open("another key")
	text, err := os.ReadFile(key + ".moved")
	s.must(err)
	s.options.KeyFile = writeFile(t, "key", "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
	s.start()
	s.admin.gets(http.StatusOK, "POST /pipelines/shop/check", "", `"ready":true`)
}

func TestDocumentsAreConfined(t *testing.T) {
	allowed := writeFile(t, "password", shopPassword)
	vaultToken, hook := writeFile(t, "token", "token"), writeFile(t, "hook", "https://127.0.0.1:1/secret")
	vault := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Vault-Token") != "token":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/v1/kv/team/shop":
			_, _ = fmt.Fprintf(w, `{"data": {"password": %q}}`, shopPassword)
		case strings.HasPrefix(r.URL.Path, "/v1/sys/internal/ui/mounts/kv/"):
			_, _ = fmt.Fprint(w, `{"data": {"path": "kv/", "type": "kv", "options": {"version": "1"}}}`)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer vault.Close()
	for name, value := range map[string]string{"SHOP_PASSWORD": shopPassword, "OTHER": shopPassword, "VAULT_ADDR": vault.URL, "VAULT_TOKEN": "", "VAULT_TOKEN_FILE": vaultToken} {
		t.Setenv(name, value)
	}
	// The state folder is beside the allowed one, and both are under the folder that is allowed.
	limits := config.Limits{Env: []string{"SHOP_*"}, Read: []string{filepath.Dir(filepath.Dir(allowed))}, Vault: []string{"kv/team"}}
	if err := limits.Protect("${file:" + hook + "}${env:OTHER}${vault:kv/other#url}"); err != nil {
		t.Fatal(err)
	}
	s := newLab(t, server.Options{Hosts: []string{"127.0.0.0/31", "*.example.com"}, Limits: limits}).newShop()
	with := func(old, new string) string { return textOf(strings.Replace(s.yaml("orders", ""), old, new, 1)) }
	for _, reference := range []string{"${env:SHOP_PASSWORD}", "${file:" + allowed + "}", "${vault:kv/team/shop#password}"} {
		s.admin.gets(http.StatusOK, "POST /trials/source", with(shopPassword, reference), `"ready":true`)
	}
	own := filepath.Join(s.StateDir, "server")
	for _, c := range []struct{ old, new, flag string }{
		{"app@127.0.0.1", "app@127.0.0.2", "--allow-host"},
		{s.target, "postgres://u@127.0.0.1:1,127.0.0.2:1/db", "--allow-host"},
		{s.target, "kafka://127.0.0.1:1,127.0.0.2:1", "--allow-host"},
		{s.target, "sqlanywhere://u@localhost:1/db", "--allow-host"},
		{shopPassword, shopPassword + "\n  bcp: {host: 127.0.0.2}\ncopy: {method: bcp}", "--allow-host"},
		{shopPassword, "${env:OTHER}", "--allow-env"},
		{shopPassword, "${vault:kv/other#password}", "--allow-vault"},
		{shopPassword, "${file:" + own + "/secret.key}", "--allow-read"},
		{shopPassword, "${file:../secret.key}", "--allow-read"},
		{shopPassword, "${file:" + vaultToken + "}", "--allow-read"},
		{shopPassword, "${file:" + hook + "}", "--allow-read"},
		{s.target, "sqlite:../control.db", "--allow-write"},
		{s.target, "jsonl:" + allowed, "--allow-write"},
		{s.target, "sqlanywhere://dba@127.0.0.1:1/db\n  client: .", "--allow-client"},
	} {
		for _, route := range []string{"POST /pipelines", "POST /trials/check"} {
			s.admin.gets(http.StatusUnprocessableEntity, route, with(c.old, c.new), c.flag)
		}
	}
	// A limit that is tightened holds for what is stored.
	s.admin.gets(http.StatusCreated, "POST /pipelines", with(shopPassword, "${env:SHOP_PASSWORD}"))
	s.admin.gets(http.StatusOK, "GET /pipelines/shop/export", "", "${env:SHOP_PASSWORD}")
	s.stop()
	s.options.Limits.Env = nil
	s.start()
	s.admin.gets(http.StatusOK, "POST /pipelines/shop/start", "")
	s.admin.sees("/pipelines/shop", `"health":"failing"`, "--allow-env")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	l := newLab(t, server.Options{Network: server.Network{
		TLSCert: writeFile(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}))),
		TLSKey:  writeFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
	}})
	link, err := server.Enrol(t.Context(), l.Store(), "root", "", false)
	l.must(err)
	c, roots := l.stranger(), x509.NewCertPool()
	roots.AddCert(issuer.Certificate())
	c.http.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	a := c.gets(http.StatusOK, "POST /session", toJSON(api.SignIn{Link: codeOf(api.Link{URL: link})}))
	if cookie := a.Cookies()[0]; a.TLS == nil || !cookie.Secure || !strings.HasPrefix(cookie.Name, "__Host-") || a.Header.Get("Strict-Transport-Security") == "" {
		t.Errorf("the reply has %v", a.Header)
	}
	c.gets(http.StatusOK, "GET /session", "")

	options := server.Options{Storage: server.Storage{StateDir: t.TempDir()}, Network: server.Network{Listen: "0.0.0.0:0"}}
	if _, err := server.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "--tls-cert") {
		t.Errorf("plain HTTP beyond loopback gave %v", err)
	}
}
