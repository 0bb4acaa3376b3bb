package server_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// lab is a running server, and all that it has said.
type lab struct {
	t *testing.T
	*server.Server
	options server.Options
	stop    func()
	admin   *client
	// said has its log, and every reply.
	said transcript
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
	// trap, if set, has the next goroutine that writes it panic.
	trap string
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.trap != "" && bytes.Contains(p, []byte(t.trap)) {
		t.trap = ""
		panic("a row's data")
	}
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func newLab(t *testing.T, options server.Options) *lab {
	t.Helper()
	l := &lab{t: t, options: options}
	l.options.StateDir, l.options.Listen, l.options.Name = t.TempDir(), "127.0.0.1:0", "one"
	l.options.Log = slog.New(slog.NewTextHandler(&l.said, nil))
	l.start()
	t.Cleanup(func() {
		if l.stop(); t.Failed() {
			t.Log("its log:\n" + strings.Join(regexp.MustCompile(`time=.*`).FindAllString(l.said.String(), -1), "\n"))
		}
	})
	l.admin = l.withToken("root", api.Admin)
	return l
}

// eachStore runs a test with the state in SQLite, and in PostgreSQL.
func eachStore(t *testing.T, test func(*lab)) {
	t.Parallel()
	for _, kind := range []string{"sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			var storage server.Storage
			if kind == "postgres" {
				storage = server.Storage{Database: config.Secret(pgtest.NewDatabase(t)), KeyFile: writeFile(t, "key", strings.Repeat("k", 32))}
			}
			test(newLab(t, server.Options{Storage: storage}))
		})
	}
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (l *lab) start() {
	l.t.Helper()
	s, err := server.Open(l.t.Context(), l.options)
	l.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- s.Serve(ctx) }()
	l.Server, l.stop = s, sync.OnceFunc(func() {
		cancel()
		l.must(cmp.Or(<-served, s.Close()))
	})
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) expect(what string, got, want string) {
	l.t.Helper()
	if got != want {
		l.t.Fatalf("%s is %q, want %q", what, got, want)
	}
}

// until waits for pending to return "".
func (l *lab) until(pending func() string) {
	l.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if why := pending(); why == "" {
			return
		} else if time.Now().After(deadline) {
			l.t.Fatal("still waiting: " + why)
		}
	}
}

// client calls with a token, or as a browser would.
type client struct {
	*lab
	http    *http.Client
	headers map[string]string
}

func (l *lab) stranger() *client {
	jar, _ := cookiejar.New(nil)
	return &client{lab: l, http: &http.Client{Jar: jar}, headers: map[string]string{}}
}

func (l *lab) bearing(token string) *client {
	c := l.stranger()
	c.headers["Authorization"] = "Bearer " + token
	return c
}

func (l *lab) withToken(name string, role api.Role) *client {
	l.t.Helper()
	token, err := server.Enrol(l.t.Context(), l.Store(), name, role, true)
	l.must(err)
	return l.bearing(token)
}

func (l *lab) signIn(claim api.SignIn) *client {
	l.t.Helper()
	c := l.stranger()
	c.headers["X-CSRF-Token"] = ask[api.Session](c, "POST /session", toJSON(claim)).CSRF
	return c
}

func codeOf(link api.Link) string { return link.URL[strings.LastIndex(link.URL, "/")+1:] }

// newUser adds one, who comes by their link.
func (l *lab) newUser(name string, role api.Role) *client {
	l.t.Helper()
	return l.signIn(api.SignIn{Link: codeOf(ask[api.Link](l.admin, "POST /users", toJSON(api.NewUser{Name: name, Role: role})))})
}

func toJSON[T any](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}

type answer struct {
	*http.Response
	body string
}

// call takes a method and a path, which is below /api/v1 unless it starts with two slashes.
func (c *client) call(route, body string) answer {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	if strings.HasPrefix(path, "//") {
		path = path[1:]
	} else {
		path = "/api/v1" + path
	}
	request, err := http.NewRequest(method, c.URL+path, strings.NewReader(body))
	c.must(err)
	request.Header.Set("Content-Type", "application/json")
	for name, value := range c.headers {
		request.Header.Set(name, value)
	}
	reply, err := c.http.Do(request)
	c.must(err)
	data, err := io.ReadAll(reply.Body)
	c.must(cmp.Or(err, reply.Body.Close()))
	_, _ = c.said.Write(data)
	return answer{reply, string(data)}
}

// gets checks the status, and that the reply has each of the texts.
func (c *client) gets(status int, route, body string, texts ...string) answer {
	c.t.Helper()
	a := c.call(route, body)
	if a.StatusCode != status {
		c.t.Fatalf("%s gave %d, want %d: %s", route, a.StatusCode, status, a.body)
	}
	for _, text := range texts {
		if !strings.Contains(a.body, text) {
			c.t.Fatalf("%s gave %s, which lacks %q", route, a.body, text)
		}
	}
	return a
}

func ask[T any](c *client, route, body string) (reply T) {
	c.t.Helper()
	a := c.call(route, body)
	if a.StatusCode/100 != 2 {
		c.t.Fatalf("%s gave %d: %s", route, a.StatusCode, a.body)
	}
	c.must(json.Unmarshal([]byte(a.body), &reply))
	return reply
}

// job waits for the end of the one that a call starts.
func (c *client) job(state api.JobState, route, body, message string) api.Job {
	c.t.Helper()
	job := ask[api.Job](c, route, body)
	c.until(func() string {
		if job = ask[api.Job](c, "GET /jobs/"+job.ID, ""); job.State == api.JobRunning {
			return toJSON(job)
		}
		return ""
	})
	if job.State != state || !strings.Contains(job.Message, message) {
		c.t.Fatalf("%s ended as %s, want %s with %q", route, toJSON(job), state, message)
	}
	return job
}

// sees waits until a GET's reply has all the texts.
func (c *client) sees(path string, texts ...string) {
	c.t.Helper()
	c.until(func() string {
		body := c.gets(http.StatusOK, "GET "+path, "").body
		for _, text := range texts {
			if !strings.Contains(body, text) {
				return fmt.Sprintf("%s lacks %s: %s", path, text, body)
			}
		}
		return ""
	})
}

// shop is a source with two tables, and a target.
type shop struct {
	*lab
	sim            *asesim.Server
	source, target string
}

const shopPassword = "s3cret-of-the-shop"

func (l *lab) newShop() *shop {
	l.t.Helper()
	sim, err := asesim.New(asesim.Options{})
	l.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	go func() { _ = sim.Serve(listener) }()
	s := &shop{lab: l, sim: sim, source: "ase://app@" + listener.Addr().String() + "/demo", target: pgtest.NewDatabase(l.t)}
	l.t.Cleanup(func() {
		l.stop()
		_ = sim.Close()
	})
	s.ase(`sp_addlogin app, '` + shopPassword + `'
go
sp_addalias app, dbo
go
create table orders (id int primary key, label varchar(30) null) lock datarows
create table items (id int primary key, label varchar(30) null) lock datarows
go
insert orders values (1, 'one') insert orders values (2, 'two') insert items values (1, 'bolt')`)
	return s
}

func (s *shop) ase(script string) {
	s.t.Helper()
	s.must(s.sim.Run(context.Background(), script))
}

// pg returns the cells of the last result, with blanks between them.
func (s *shop) pg(sql string) string {
	s.t.Helper()
	conn, err := pgconn.Connect(context.Background(), s.target)
	s.must(err)
	results, err := conn.Exec(context.Background(), sql).ReadAll()
	s.must(cmp.Or(err, conn.Close(context.Background())))
	var cells []string
	for _, row := range results[len(results)-1].Rows {
		for _, cell := range row {
			cells = append(cells, string(cell))
		}
	}
	return strings.Join(cells, " ")
}

func (s *shop) untilPG(sql, want string) {
	s.t.Helper()
	s.until(func() string {
		if got := s.pg(sql); got != want {
			return fmt.Sprintf("%s gives %q, want %q", sql, got, want)
		}
		return ""
	})
}

// yaml is a document of the pipeline shop. more is further lines, which go under target if they are indented.
func (s *shop) yaml(tables, more string) string {
	return fmt.Sprintf("name: shop\nsource:\n  url: %s\n  password: %s\nfollow: {poll: 50ms}\ntables: [%s]\ntarget:\n  url: %s\n%s\n", s.source, shopPassword, tables, s.target, more)
}

func textOf(yaml string) string { return toJSON(api.Text{YAML: yaml}) }

// run creates the pipeline, and waits until it follows.
func (s *shop) run(tables, more string) {
	s.t.Helper()
	s.admin.gets(http.StatusCreated, "POST /pipelines", toJSON(api.NewPipeline{Text: api.Text{YAML: s.yaml(tables, more)}, Start: &api.Start{}}), `"started":true`)
	s.admin.sees("/pipelines/shop", `"health":"healthy"`)
}

// ourObjects counts those on the source.
func (s *shop) ourObjects() string {
	s.t.Helper()
	probe := strings.Replace(s.yaml("orders", ""), "name: shop", "name: probe", 1)
	s.admin.call("POST /pipelines", textOf(probe))
	type result struct{ Rows [][]string }
	return ask[result](s.admin, "POST /pipelines/probe/query", `{"side": "source", "sql": "select count(*) from sysobjects where name like 'syphon%'"}`).Rows[0][0]
}

// lockTarget keeps everyone from a table until the function is called.
func (s *shop) lockTarget(table string) func() {
	s.t.Helper()
	conn, err := pgconn.Connect(context.Background(), s.target)
	s.must(err)
	s.must(conn.Exec(context.Background(), "begin; lock table "+table).Close())
	return func() { s.must(conn.Close(context.Background())) }
}
