package config_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

const sample = `version: 1
name: orders
source:
  url: ase://syphon@ase1/demo
  password: 007
  tls: {ca: ca.pem}
  keep_delivered: 7d
target:
  url: postgres://app@pg1/app
  existing: merge
tables:
  - dbo.order_*
  - name: dbo.lines
    key: [order_id, line_no]
    types: {price: "numeric(9,2)"}
    existing: truncate
`

func parse(t *testing.T, text string) *config.Pipeline {
	t.Helper()
	p, err := config.Parse([]byte(text), "/etc/syphon")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestParse(t *testing.T) {
	p := parse(t, sample)
	got := fmt.Sprint(p.Source.Endpoint.Addr(), " ", p.Source.Endpoint.Password.Reveal(), " ", p.Source.TLS.Mode, " ", p.Source.TLS.CA, " ",
		p.Source.Capture, " ", p.Target.Names, " ", p.Tables[1].Key, p.Tables[1].Types, p.Tables[1].Line)
	if want := "ase1:5000 007 verify /etc/syphon/ca.pem triggers lower [order_id line_no] map[price:numeric(9,2)] 13"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if p.Source.KeepDelivered != 168*time.Hour || p.Tables[0].Existing != change.Merge || p.Tables[1].Existing != change.Empty {
		t.Errorf("got %+v", p)
	}
}

func TestParse_AsEditorsSaveIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	want := parse(t, sample)
	for name, text := range map[string]string{
		"BOM":         "\ufeff" + sample,
		"CRLF":        strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16":      utf16,
		"letter case": strings.NewReplacer("source:", "Source:", "url:", "URL:", "merge", "MERGE", "7d", "7D").Replace(sample),
		"end marker":  sample + "...\n",
	} {
		if got := parse(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestParse_Anchors(t *testing.T) {
	p := parse(t, sample+"  - &shared {name: a, exclude: secret}\n  - <<: *shared\n    name: b\n")
	if b := p.Tables[3]; b.Name != "b" || fmt.Sprint(b.Exclude) != "[secret]" {
		t.Fatalf("got %+v", b)
	}
}

func TestParse_Errors(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"password:", "pasword:", `line 5: unknown key "pasword" under source; did you mean "password"?`},
		{"version: 1", "keep_delivered: 1h", "it is valid as source.keep_delivered"},
		{"version: 1", "version: 2", "line 1: version 2"},
		{"version: 1", "Name: twice", "line 2: name is already set on line 1"},
		{"name: orders", "name: a/b", "line 2: name must be"},
		{"name: orders", "", "name is missing"},
		{"7d", "24", `line 7: source.keep_delivered: "24" is not a duration`},
		{"keep_delivered: 7d", "connections: 1", "out of range; give 2 to 1000"},
		{"keep_delivered: 7d", "capture: dbtran", "use triggers, repagent, logscan or none"},
		{"keep_delivered: 7d", "ack: target", "source.ack is for `capture: repagent` or `logscan`"},
		{"keep_delivered: 7d", "keep_delivered: 7d\n  capture: repagent", "is for trigger capture"},
		{"keep_delivered: 7d", "capture: repagent\n  spool: {limit: 5000}", "not a size with a unit"},
		{"keep_delivered: 7d", "capture: repagent\n  spool: {limit: 5kb}", "give 1MB to 1000TB"},
		{"keep_delivered: 7d", "capture: repagent\n  repagent: {listen: nowhere}", "not a port"},
		{"keep_delivered: 7d", "capture: repagent\n  repagent: {advertise: \"a\\ngo:1\"}", "not a host and port"},
		{"keep_delivered: 7d", "capture: repagent\n  repagent: {server: \"x'y\"}", "letters, digits and underscores"},
		{"keep_delivered: 7d", "capture: repagent\n  repagent: {from: ase1}", "not an IP address"},
		{"keep_delivered: 7d", "charset: klingon", "klingon"},
		{"merge", "append", `"append" is not one of refuse, merge, truncate`},
		{"{ca: ca.pem}", "verify", "line 6: source.tls takes keys with values"},
		{"{ca: ca.pem}", "{cert: c.pem}", "both cert and key"},
		{"/demo", "", "line 4: source.url: names no database"},
		{"postgres://app@pg1/app", "mysql://x", "line 9: target.url: must be postgres://"},
		{"007", "${env:SYPHON_TEST_UNSET}", "SYPHON_TEST_UNSET is not set"},
		{"007", "${PASSWORD}", "${env:NAME}"},
		{"dbo.order_*", "*", "quote values that hold"},
		{`"numeric(9,2)"`, "numeric(9,2)", "quote a value that holds a comma"},
		{"  url: postgres", "\turl: postgres", "indent with spaces"},
		{"existing: truncate", "columns: []", "columns is empty"},
		{"    existing: truncate", "---\nname: second", "a second YAML document"},
		{"version: 1", "hooks: {after_copy: {source: a, target: b}}", "either source or target"},
		{"version: 1", "version: " + strings.Repeat("[", 100_000), "nested deeper"},
		{"version: 1", "version:\n" + strings.Repeat("- ", 100_000), "nested deeper"},
		{"version: 1", "copy: &loop {<<: *loop}", "nested deeper"},
		{"orders", "\xe9", "line 2: this line is not UTF-8"},
		{sample, "# nothing\n", "the file is empty"},
	} {
		_, err := config.Parse([]byte(strings.Replace(sample, c.old, c.replacement, 1)), "/")
		if _, ok := errors.AsType[*config.Error](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.replacement, err, c.want)
		}
	}
}

func TestSecrets_AreNeverShown(t *testing.T) {
	const secret = "hunter2"
	for _, line := range []string{
		"password: " + secret, "password:" + secret, "password " + secret, "password=" + secret + ": x", "password: *" + secret,
		"password: !" + secret, "password: &" + secret, "password: [" + secret + "]", `password: "` + secret, "password: @" + secret,
		"password: " + secret + ": x", "password: {" + secret + "}", "password: |" + secret, "password: '" + secret + "' " + secret,
		"url: ase://u:" + secret + "/x@h/db", "url: ase://u:" + secret + "%zz@h/db", "url: ase://u:" + secret + "@h/db",
	} {
		text := strings.Replace(sample, "password: 007", line, 1)
		if strings.HasPrefix(line, "url") {
			text = strings.Replace(sample, "url: ase://syphon@ase1/demo", line, 1)
		}
		p, err := config.Parse([]byte(text), "/")
		data, _ := json.Marshal(p)
		if shown := fmt.Sprintf("%v %+v %#v %s", err, p, p, data); strings.Contains(shown, secret) {
			t.Errorf("%s: shown in %.200s", line, shown)
		}
		if err == nil && p.Source.Endpoint.Password == "" {
			t.Errorf("%s: the password was silently dropped", line)
		}
	}
}

func TestLoad_References(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("SYPHON_TEST_PASSWORD", "p@ss/w:rd#1")
	for name, text := range map[string]string{
		"secret": "\ufeff from file \r\n",
		"p.yaml": strings.NewReplacer("007", "${file:secret}", "app@", "app:${env:SYPHON_TEST_PASSWORD}@").Replace(sample),
		"big":    strings.Repeat("#", 1<<20+1),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	p, err := config.Load(filepath.Join(dir, "p.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	if got := p.Source.Endpoint.Password.Reveal() + "|" + p.Target.URL.Reveal(); got != " from file |postgres://app:p%40ss%2Fw%3Ard%231@pg1/app" {
		t.Errorf("got %q", got)
	}
	if _, err := config.Load(filepath.Join(dir, "big")); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("a large file gave %v", err)
	}
}

// The manual must name every key.
func TestKeysAreDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		if typ.Kind() == reflect.Slice {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct {
			return
		}
		for _, f := range reflect.VisibleFields(typ) {
			if key := f.Tag.Get("key"); key != "" {
				if !strings.Contains(string(manual), key+"`") {
					t.Errorf("%s.%s is not in the manual", typ.Name(), key)
				}
				visit(f.Type)
			}
		}
	}
	visit(reflect.TypeFor[config.Pipeline]())
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("a: &x {<<: *x}\n? [b]\n: !!str |\n  c")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "${file") {
			t.Skip("it would read this machine's files")
		}
		p, err := config.Parse([]byte(text), "/")
		if err == nil && (p.Name == "" || len(p.Tables) == 0) {
			t.Fatalf("accepted %+v", p)
		}
		if _, ok := errors.AsType[*config.Error](err); err != nil && !ok {
			t.Fatalf("%T: %v", err, err)
		}
	})
}

func TestParse_DoesNotQuoteTheRestOfAPassword(t *testing.T) {
	for _, source := range []string{"url: 'ase://u@h:1/d', password: head,tail9", "password: head,tail9,tail9, url: 'ase://u@h:1/d'", "url: ase://u:head,tail9@h:1/d"} {
		_, err := config.Parse([]byte("name: a\nsource: {"+source+"}\ntarget: {url: 'sqlite:a.db'}\ntables: [t]\n"), t.TempDir())
		if err == nil || strings.Contains(err.Error(), "tail9") || !strings.Contains(err.Error(), "quote a value that holds a comma") {
			t.Errorf("%s gave %v", source, err)
		}
	}
}
