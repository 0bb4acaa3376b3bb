package vault_test

import (
	"bufio"
	"encoding/json"
	"encoding/pem"
	"errors"
	"flag"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/vault"
)

var program = flag.String("vault", "", "run the tests against `vault server -dev` of this `program`, in place of the stand-in")

const rootToken = "root-hunter2"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// use points the environment at an address, and at nothing of the developer's own.
func use(t *testing.T, address string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "VAULT_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("VAULT_ADDR", address)
	t.Setenv("VAULT_TOKEN", rootToken)
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	use(t, server.URL)
	return server.URL
}

// start gives a Vault with some secrets, and the policy app, which may read those below app.
func start(t *testing.T) {
	if *program == "" {
		serve(t, newStandIn())
	} else {
		startReal(t)
	}
	admin(t, "POST", "sys/mounts/old", `{"type":"kv"}`)
	admin(t, "POST", "sys/mounts/team/kv", `{"type":"kv","options":{"version":"2"}}`)
	admin(t, "POST", "sys/policies/acl/app", `{"policy":"path \"secret/data/app/*\" {capabilities = [\"read\"]}"}`)
	admin(t, "POST", "old/ase", `{"password":"one","data":"plain"}`)
	admin(t, "POST", "secret/data/app/ase", `{"data":{"password":"earlier"}}`)
	admin(t, "POST", "secret/data/app/ase", `{"data":{"password":"hunter2 \"é\"\n","pin":90210,"map":{"a":"hunter2"},"none":null}}`)
	admin(t, "POST", "secret/data/other", `{"data":{"password":"hunter2"}}`)
	admin(t, "POST", "secret/data/gone", `{"data":{"password":"hunter2"}}`)
	admin(t, "DELETE", "secret/data/gone", "")
	admin(t, "POST", "team/kv/data/data/my%20db", `{"data":{"pass word":"nested"}}`)
}

func startReal(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	use(t, "http://"+listener.Addr().String())
	cmd := exec.CommandContext(t.Context(), *program, "server", "-dev", "-dev-no-store-token", "-dev-root-token-id="+rootToken, "-dev-listen-address="+listener.Addr().String())
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.Contains(lines.Text(), "Root Token") {
			return
		}
	}
	t.Fatal("vault did not start")
}

// admin makes a request as root, and returns the token in the reply, if any.
func admin(t *testing.T, method, path, body string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, os.Getenv("VAULT_ADDR")+"/v1/"+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set("X-Vault-Token", rootToken)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	if strings.Contains(string(data), "Upgrading from non-versioned") { // as a new mount is for a moment
		return admin(t, method, path, body)
	}
	if response.StatusCode/100 != 2 {
		t.Fatalf("%s: %s %s", path, response.Status, data)
	}
	var reply struct {
		Auth struct {
			Token string `json:"client_token"`
		}
	}
	_ = json.Unmarshal(data, &reply) // most have no body
	return reply.Auth.Token
}

func read(t *testing.T, text string) (string, error) {
	r, err := vault.ParseReference(text)
	if err != nil {
		return "", err
	}
	return vault.Read(t.Context(), r)
}

func wantValue(t *testing.T, text, want string) {
	t.Helper()
	if got, err := read(t, text); got != want || err != nil {
		t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
	}
}

func wantError(t *testing.T, text, want string, passing bool) {
	t.Helper()
	_, err := read(t, text)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || errors.Is(err, vault.ErrUnavailable) != passing {
		t.Errorf("%s: got %v; want %q, passing: %v", text, err, want, passing)
	}
}

const pin, pinValue = "secret/app/ase#pin", "90210"

func TestRead(t *testing.T) {
	start(t)
	for text, want := range map[string]string{
		"secret/app/ase#password": "hunter2 \"é\"\n", " /secret/app/ase/ # pin ": pinValue,
		"old/ase#password": "one", "old/ase#data": "plain", "team/kv/data/my db#pass word": "nested",
	} {
		wantValue(t, text, want)
	}
	for text, want := range map[string]string{
		"secret/app/ase":               "path and field",
		"secret/app/ase#Password":      `no field "Password"; it has ["map" "none" "password" "pin"]`,
		"secret/app/ase#map":           "is not text",
		"secret/app/ase#none":          "is not text",
		"secret/data/app/ase#password": "without data/",
		"secret/gone#password":         "no secret secret/gone",
		"secret#password":              "no secret secret",
		"old/absent#password":          "no secret old/absent",
		"nowhere/ase#password":         "check the path",
		"auth/token/lookup-self#id":    "not in a key/value engine",
		"secret/app/../other#password": "a part of dots",
		"secret/app/%2e%2e/other#a":    "or %",
		"secret/other?version=1#a":     "or % ?",
	} {
		wantError(t, text, want, false)
	}
}

func TestRead_TokenFile(t *testing.T) {
	start(t)
	t.Setenv("VAULT_TOKEN", "")
	wantError(t, pin, "no token for Vault", false)
	must(t, os.WriteFile(filepath.Join(os.Getenv("HOME"), ".vault-token"), []byte(rootToken), 0o600))
	wantValue(t, pin, pinValue)

	file := filepath.Join(t.TempDir(), "hunter2")
	t.Setenv("VAULT_TOKEN_FILE", file)
	wantError(t, pin, "Vault Agent", true)
	for range 2 {
		token := admin(t, "POST", "auth/token/create", `{"policies":["app"]}`)
		must(t, os.WriteFile(file, []byte(token+"\n"), 0o600))
		wantValue(t, pin, pinValue)
		wantError(t, "secret/other#password", "its policy allows it", false)
		wantError(t, "old/ase#password", "its policy allows it", false)
		admin(t, "POST", "auth/token/revoke", `{"token":"`+token+`"}`)
		wantError(t, pin, "has not expired", false)
	}
	must(t, os.WriteFile(file, []byte("hunter2\nmore"), 0o600))
	wantError(t, pin, "give the token alone", false)
}

func TestRead_AppRole(t *testing.T) {
	start(t)
	admin(t, "POST", "sys/auth/approle", `{"type":"approle"}`)
	admin(t, "POST", "auth/approle/role/syphon", `{"policies":["app"],"role_id":"role","secret_id_num_uses":2}`)
	admin(t, "POST", "auth/approle/role/syphon/custom-secret-id", `{"secret_id":"hunter2"}`)
	t.Setenv("VAULT_TOKEN", "")
	t.Setenv("VAULT_ROLE_ID", "role")
	t.Setenv("VAULT_SECRET_ID", "not hunter2")
	wantError(t, pin, "refuses the AppRole login", false)
	t.Setenv("VAULT_SECRET_ID", "hunter2")
	// The secret ID is good for two logins, so none may be spent while the token lasts.
	for range 2 {
		for range 2 {
			wantValue(t, pin, pinValue)
			wantError(t, "secret/other#password", "its policy allows it", false)
		}
		admin(t, "POST", "sys/leases/revoke-prefix/auth/approle", `{"sync":true}`)
	}
	wantError(t, pin, "refuses the AppRole login", false)
}

func TestRead_Sealed(t *testing.T) {
	if *program == "" {
		serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"errors":["Vault is sealed"]}`, http.StatusServiceUnavailable)
		}))
	} else {
		startReal(t)
		admin(t, "POST", "sys/seal", "")
	}
	wantError(t, pin, "unsealed", true)
}

func TestRead_NoAnswer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	use(t, server.URL)
	t.Setenv("VAULT_CLIENT_TIMEOUT", "50ms")
	wantError(t, pin, "no answer in 50ms", true)
	server.Close()
	t.Setenv("VAULT_CLIENT_TIMEOUT", "10")
	wantError(t, pin, "refused", true)
}

func TestRead_NotVault(t *testing.T) {
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>hunter2") }))
	wantError(t, pin, "is not Vault's", false)
	for address, want := range map[string]string{
		"": "is not set", "127.0.0.1:8200": "must be an address", strings.Replace(address, "//", "//u:hunter2@", 1): "must be an address",
		strings.Replace(address, "http", "https", 1): "does not speak TLS",
	} {
		t.Setenv("VAULT_ADDR", address)
		wantError(t, pin, want, false)
	}
}

func TestRead_Redirects(t *testing.T) {
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect))
	wantError(t, pin, "does not send its token", false)
	serve(t, http.RedirectHandler("/again", http.StatusTemporaryRedirect))
	wantError(t, pin, "redirects", false)
}

// Only Vault Enterprise has namespaces, so this is for the stand-in alone.
func TestRead_TLSAndNamespace(t *testing.T) {
	s := newStandIn()
	s.secrets["secret/data/app/ase"] = json.RawMessage(`{"data":{"pin":"1"}}`)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Vault-Namespace") != "team" {
			http.NotFound(w, r)
			return
		}
		s.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()
	use(t, server.URL)
	wantError(t, pin, "VAULT_CACERT", false)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("VAULT_CACERT", ca)
	wantError(t, pin, "no secret", false)
	t.Setenv("VAULT_NAMESPACE", "team")
	wantValue(t, pin, "1")
}

func FuzzParseReference(f *testing.F) {
	f.Add("secret/app#password")
	f.Add("/a/./..//b#c#d")
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := vault.ParseReference(text); err == nil && (path.Clean("/"+r.Path) != "/"+r.Path || r.Field == "") {
			t.Fatalf("accepted %+v", r)
		}
	})
}
