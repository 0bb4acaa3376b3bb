package web_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/query"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/web"
	"github.com/syphon-cdc/syphon/internal/verify"
)

func request(method, path, etag string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	r.Header.Set("If-None-Match", etag)
	web.Handler().ServeHTTP(w, r)
	return w
}

func TestHandler(t *testing.T) {
	for _, c := range []struct {
		method, path string
		status       int
		contentType  string
	}{
		{"GET", "/", 200, "text/html"},
		{"HEAD", "/assets/main.js", 200, "text/javascript"},
		{"GET", "/assets/style/base.css", 200, "text/css"},
		{"GET", "/assets/icon.svg", 200, "image/svg+xml"},
		{"GET", "/assets/", 404, "text/plain"},
		{"GET", "/assets/lib", 404, "text/plain"},
		{"GET", "/assets/../web.go", 404, "text/plain"},
		{"GET", "/pipelines", 404, "text/plain"},
		{"POST", "/", 405, "text/plain"},
	} {
		w := request(c.method, c.path, "")
		if got := w.Header().Get("Content-Type"); w.Code != c.status || !strings.HasPrefix(got, c.contentType) {
			t.Errorf("%s %s: %d %s, want %d %s", c.method, c.path, w.Code, got, c.status, c.contentType)
		}
	}
	etag := request("GET", "/assets/main.js", "").Header().Get("ETag")
	if same, other := request("GET", "/assets/main.js", etag), request("GET", "/", etag); same.Code != http.StatusNotModified || other.Code != http.StatusOK {
		t.Errorf("with the ETag %s: %d for its file, and %d for another", etag, same.Code, other.Code)
	}
}

func TestTypes(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("tsc"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal("tsc is not installed; run make test-deps")
	} else if err != nil {
		t.Skip("tsc is not installed; run make test-deps")
	}
	// Opening the files ties the cached result to them.
	for _, name := range []string{"tsconfig.json", "api.d.ts", "dom.d.ts"} {
		if _, err := fs.ReadFile(os.DirFS("."), name); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := exec.Command("tsc", "--project", ".").CombinedOutput(); err != nil {
		t.Fatalf("tsc: %v\n%s", err, out)
	}
}

// keysOf lists a struct's keys under a tag, with those of the structs that it embeds.
func keysOf(t reflect.Type, tag string) (keys []string) {
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get(tag), ","); field.Anonymous {
			keys = append(keys, keysOf(field.Type, tag)...)
		} else {
			keys = append(keys, name)
		}
	}
	return keys
}

// TestDeclarations fails when api.d.ts has a key that the server does not, which tsc cannot know.
func TestDeclarations(t *testing.T) {
	text, err := os.ReadFile("api.d.ts")
	if err != nil {
		t.Fatal(err)
	}
	known := map[string][]string{"Api.QueryResult": keysOf(reflect.TypeFor[query.Result](), "json")}
	for _, body := range []any{
		api.Methods{}, api.SignIn{}, api.Session{}, api.User{}, api.NewUser{}, api.UserChange{}, api.Link{}, api.PasswordChange{},
		api.Token{}, api.NewToken{}, api.AuditEntry{}, api.Server{}, api.Host{}, api.Pipeline{}, api.Source{}, api.Target{},
		api.Tables{}, api.Table{}, api.Sample{}, api.Notification{}, api.Start{}, api.Choice{}, api.Resume{}, api.Reload{},
		api.Verify{}, api.Setup{}, api.Affected{}, api.SetAside{}, api.Query{}, api.Cutover{}, api.CutoverPlan{}, api.Job{},
		api.Progress{}, api.Text{}, api.Document{}, api.NewPipeline{}, api.Trial{}, api.PreviewRequest{}, api.Findings{},
		api.Finding{}, api.Object{}, pipeline.LogStatus{}, pipeline.Verdict{}, pipeline.AsideRow{}, pipeline.Report{},
		pipeline.TableReport{}, pipeline.TablePreview{}, pipeline.ColumnPreview{}, monitor.Event{}, monitor.Cell{},
		change.Leftover{}, verify.Difference{}, api.Broker{}, api.Approval{}, api.JoinCode{}, api.SelftestReport{}, api.SelftestCase{},
	} {
		known["Api."+reflect.TypeOf(body).Name()] = keysOf(reflect.TypeOf(body), "json")
	}
	for name, section := range map[string]any{
		"Pipeline": config.Pipeline{}, "Side": config.Source{}, "TLS": config.TLS{}, "Source": config.Source{}, "Target": config.Target{}, "Table": config.Table{},
		"LogScan": config.LogScan{}, "Store": config.KeyStore{},
	} {
		known["Keys."+name] = keysOf(reflect.TypeOf(section), "key")
	}

	nested, key := regexp.MustCompile(`: \{[^{}]*\}`), regexp.MustCompile(`(\w+)\??:`)
	checked := 0
	for _, namespace := range strings.Split(nested.ReplaceAllString(string(text), ": object"), "declare namespace ")[1:] {
		for _, m := range regexp.MustCompile(`interface (\w+)[^{]*\{([^}]*)\}`).FindAllStringSubmatch(namespace, -1) {
			name := strings.Fields(namespace)[0] + "." + m[1]
			checked++
			for _, k := range key.FindAllStringSubmatch(m[2], -1) {
				if !slices.Contains(known[name], k[1]) {
					t.Errorf("%s has %s, which is not among the server's keys %q", name, k[1], known[name])
				}
			}
		}
	}
	if checked != len(known) {
		t.Errorf("api.d.ts has %d interfaces, and this test knows %d", checked, len(known))
	}
}
