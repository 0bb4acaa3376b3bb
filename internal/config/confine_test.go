//go:build unix

package config_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/syphon-cdc/syphon/internal/config"
)

// host is a folder that stands for a server's disk.
type host struct {
	t      *testing.T
	dir    string
	limits *config.Limits
}

func newHost(t *testing.T) host {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	at := func(names ...string) (paths []string) {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
		return paths
	}
	for _, path := range at("read/pw", "reader/pw", "private/pw", "out/server.db", "out/state/key", "out/state/data/x", "out/sap/lib64/x", "sap/x") {
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("hunter2"), 0o600)))
	}
	for link, to := range map[string]string{
		"read/out": "../private/pw", "out/private": "../private", "out/dangling": "../private/new", "out/loop": "loop",
		"out/alias": "state/key", "out/inner": "state/data", "current": "sap", "linked": "read",
	} {
		must(t, os.Symlink(to, filepath.Join(dir, link)))
	}
	must(t, syscall.Mkfifo(filepath.Join(dir, "out/pipe"), 0o600))
	for _, name := range []string{"PIPE_PW", "EXACT", "EXACTLY", "VAULT_TOKEN"} {
		t.Setenv(name, "hunter2")
	}
	t.Setenv("SQLCONNECT", "")
	return host{t, dir, &config.Limits{
		Env: []string{"PIPE_*", "EXACT", "V*"}, Read: at("linked"), Write: at("out", "out/state/data"), Deny: at("out/state", "out/server.db"),
		Clients: at("current", "out/sap"), Vault: []string{"secret/app/"},
	}}
}

// parse takes settings as key=value, parted by |.
func (h host) parse(settings string) (*config.Pipeline, error) {
	d := draft(h.t, "{name: p, source: {url: 'ase://u@127.0.0.1/d'}, tables: t}")
	for setting := range strings.SplitSeq(settings, "|") {
		key, value, _ := strings.Cut(setting, "=")
		d.Set(value, strings.Split(key, ".")...)
	}
	if d.Len("targets") == 0 {
		d.Set(cmp.Or(d.Get("target", "url"), "postgres://u@127.0.0.1/d"), "target", "url")
	}
	return config.ParseConfined(d.YAML(), h.dir, h.limits)
}

const (
	anywhereSource = "source.url=sqlanywhere://u@127.0.0.1/d|"
	anywhereTarget = "target.url=sqlanywhere://u@127.0.0.1/d|"
	spoolIn        = "source.capture=repagent|source.spool.dir="
)

func TestParseConfined_Allows(t *testing.T) {
	h := newHost(t)
	t.Setenv("PIPE_URL", "postgres://u:hunter2@127.0.0.1/d")
	for _, settings := range []string{
		"source.password=${env:PIPE_PW}", "source.password=${env:EXACT}", "source.password=${file:read/pw}", "source.password=${file:out/state/data/x}",
		"source.url=ase://u:${env:EXACT}@127.0.0.1/d", "target.url=${env:PIPE_URL}", "source.tls.ca=read/absent.pem",
		"target.url=sqlite:out/new/a.db", "target.url=jsonl:out/state/data/a", spoolIn + "out/spool", "target.url=postgres://u@[::1]:1,localhost/d?sslmode=require",
		anywhereSource + "source.client=sap", anywhereSource + "source.exclude_users=a@b", anywhereSource + "hooks.after_copy=select client file",
		anywhereTarget + "hooks.after_copy=update client set file_no = 1",
	} {
		if p, err := h.parse(settings); err != nil || !p.Confined {
			t.Errorf("%s: %v", settings, err)
		}
	}
	// What is opened is what was checked, though the system would take .. after the link.
	p, err := h.parse("targets.0=sqlite:" + h.dir + "/out/private/../a.db|targets.1=jsonl:out/inner/b")
	must(t, err)
	second := p.ByTarget()[1]
	wantText(t, fmt.Sprint(p.Target.Path, " ", second.Target.Path, " ", second.Confined), h.dir+"/out/a.db "+h.dir+"/out/state/data/b true")
	if parse(t, sample).Confined {
		t.Error("a file is confined")
	}
}

func TestParseConfined_Refuses(t *testing.T) {
	h := newHost(t)
	t.Setenv("PIPE_URL", "sqlite:private/hunter2")
	for want, cases := range map[string][]string{
		"--allow-env": {
			"source.password=${env:EXACTLY}", "source.password=${ENV: UNSET }", "target.url=${env:EXACTLY}", "source.password=${env:VAULT_TOKEN}",
			"source.tls.cert=read/pw|source.tls.key=${env:EXACTLY}",
		},
		"--allow-read": {
			"source.password=${file:private/pw}", "source.password=${file:reader/pw}", "source.password=${file:read/../private/pw}",
			"source.password=${file:read/out}", "source.password=${file:out/alias}", "source.password=${file:out/state/key}", "source.password=${file:}",
			"source.tls.ca=private/pw", "target.tls.cert=private/pw|target.tls.key=read/pw", "source.tls.cert=read/pw|source.tls.key=out/server.db",
		},
		"--allow-write": {
			"target.url=sqlite:read/a", "target.url=jsonl:out/../a", "target.url=jsonl:out/private/new/a", "target.url=jsonl:out/dangling", "target.url=jsonl:out/dangling/a",
			"target.url=jsonl:out/loop", "target.url=sqlite:out/server.db", "target.url=jsonl:out/server.db-wal", "target.url=jsonl:out/state/new",
			"target.url=jsonl:out/sap/lib64/x", "target.url=jsonl:-", "target.url=${env:PIPE_URL}", "targets.0=sqlite:out/a|targets.1=jsonl:a",
			"target.url=sqlite:file:" + h.dir + "/out/a", spoolIn + "private", spoolIn + "out",
		},
		"--allow-client": {anywhereSource + "source.client=out", anywhereSource + "source.client=out/sap/lib64", anywhereTarget + "target.client=read"},
		"--allow-vault":  {"source.password=${vault:secret/apple#a}", "source.password=${vault:secret#a}"},
		"a part of dots": {"source.password=${vault:secret/app/../other#a}"},
		"a pipe":         {"target.url=jsonl:out/pipe", "source.password=${file:out/pipe}", "source.tls.ca=out/pipe"},
		"no other part": {
			"source.url=ase://u@${env:EXACT}/d", "source.url=ase://${env:EXACT}@127.0.0.1/d", "source.url=ase://u@127.0.0.1/${env:EXACT}",
			"source.url=ase://u@127.0.0.1/a:${env:EXACT}@", "target.url=sqlite://out:${env:EXACT}@b", "target.url=postgres://u@127.0.0.1/d?options=${env:EXACT}",
		},
		"holds no private key": {"source.tls.cert=read/pw|source.tls.key=${env:EXACT}"},
		"target.url: must be":  {"target.url=${env:EXACT}"},
		"only the parameters": {
			"target.url=postgres://u@127.0.0.1/d?passfile=a", "target.url=postgres://u@127.0.0.1/d?service=a", "target.url=postgres://u@127.0.0.1/d?sslmode=require&sslkey=a",
			"target.url=postgresql://u@127.0.0.1/d?sslrootcert=a", "target.url=postgres://u@127.0.0.1/d?host=" + h.dir, "target.url=postgres://u@127.0.0.1/d?%68ost=a",
		},
		"Unix socket":        {"target.url=postgres://u@/d", "target.url=postgres://u@:1/d", "target.url=postgres://u@127.0.0.1,%2Fa/d", "target.url=postgres://u@127.0.0.1,/d"},
		"must name its user": {"target.url=postgres://127.0.0.1/d"},
		"dbtran would take":  {anywhereSource + "source.exclude_users=@private/pw", anywhereSource + "source.exclude_users= -o"},
		"CLIENT FILE": {
			anywhereSource + "hooks.before_copy.0.source=unload select 1 into Client\nFile 'a'", anywhereSource + "tables.0.where=a = read_client_file('a')",
			anywhereTarget + "tables.0.hooks.after_copy=load table t using client/**/file 'a'",
		},
		"name must be": {"name=../a", "target.name=../a"},
	} {
		for _, settings := range cases {
			_, err := h.parse(settings)
			if _, ok := errors.AsType[*config.Error](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v, want %q", settings, err, want)
			}
		}
	}
	t.Setenv("SQLCONNECT", "PWD=hunter2")
	_, err := h.parse(anywhereTarget + "name=p")
	wantRefusal(t, err, "SQLCONNECT")
	h.limits = nil
	_, err = h.parse("source.password=${env:EXACT}")
	wantRefusal(t, err, "--allow-env EXACT")
}

func TestParseConfined_DoesNotTellWhatExists(t *testing.T) {
	h := newHost(t)
	_, want := h.parse("source.password=${file:private/pw}")
	for _, path := range []string{"private/absent", "private", "private/pw/below", "absent/pw"} {
		_, got := h.parse("source.password=${file:" + path + "}")
		wantText(t, fmt.Sprint(got), want.Error())
	}
}

func TestParseConfined_Vault(t *testing.T) {
	h := newHost(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{
			"/v1/sys/internal/ui/mounts/secret/app/ase": `{"data": {"path": "secret/", "type": "kv"}}`,
			"/v1/secret/app/ase":                        `{"data": {"password": "a@b"}}`,
		}[r.URL.Path])
	}))
	defer server.Close()
	t.Setenv("VAULT_ADDR", server.URL)
	const reference = "${vault:secret/app/ase#password}"
	p, err := h.parse("source.url=ase://u:" + reference + "@127.0.0.1/d")
	must(t, err)
	url, err := config.ResolveURL("postgres://u:" + reference + "@h")
	must(t, err)
	wantText(t, p.Source.Endpoint.Password.Reveal()+" "+url.Reveal(), "a@b postgres://u:a%40b@h")

	passing := func(err error) bool {
		e, ok := errors.AsType[*config.Error](err)
		return ok && e.Passing()
	}
	if _, err := h.parse("source.password=${vault:secret/app/ase#other}"); err == nil || passing(err) {
		t.Errorf("a missing field gave %v", err)
	}
	server.Close()
	_, err = h.parse("source.password=" + reference)
	if _, flagErr := config.Resolve(reference); !passing(err) || !passing(flagErr) {
		t.Errorf("with Vault down, got %v and %v", err, flagErr)
	}
}

// The driver ends the user at the first @, so what stands between two is a list of hosts to it.
func TestParseConfined_RefusesASocketBetweenTwoAts(t *testing.T) {
	for _, url := range []string{"postgres://u@%2Frun%2Fpostgresql,x@pg1/d", "postgres://u:p@,x@pg1/d", "postgres://u@@abstract/d", "postgres://u@other,x@pg1/d"} {
		_, err := config.ParseConfined([]byte("{name: p, source: {url: 'ase://u@h/d'}, tables: t, target: {url: '"+url+"'}}"), t.TempDir(), nil)
		if err == nil || !strings.Contains(err.Error(), "not a Unix socket") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}
