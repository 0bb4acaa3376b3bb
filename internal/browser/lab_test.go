package browser

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/server/api"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// hostile would show as an image, and break the content policy, if it were ever taken for markup.
const hostile = `<img src=//x onerror=f()>`

var anyURL = regexp.MustCompile(`http://\S+`)

// lab is one test's source, target and control plane.
type lab struct {
	t   *testing.T
	sim *asesim.Server
	// source is the simulator's address, and url the control plane's.
	source, url string
	dir, pgURL  string
	token       string
	server      *exec.Cmd
	// flags are more for the server, and provider is the origin of its identity provider, if it has one.
	flags    []string
	provider string
}

func newLab(t *testing.T, options asesim.Options) *lab {
	t.Helper()
	l := newIdleLab(t, options)
	l.serve()
	return l
}

// newIdleLab has not started its server.
func newIdleLab(t *testing.T, options asesim.Options) *lab {
	t.Helper()
	needBrowser(t)
	t.Parallel()
	sim, err := asesim.New(options)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = sim.Serve(listener) }()
	t.Cleanup(func() { _ = sim.Close() })
	l := &lab{t: t, sim: sim, source: listener.Addr().String(), dir: t.TempDir(), pgURL: pgtest.NewDatabase(t)}
	t.Cleanup(func() {
		l.kill()
		if log, _ := os.ReadFile(filepath.Join(l.dir, "log")); t.Failed() {
			t.Logf("the end of the server's log:\n%s", log[max(0, len(log)-3000):])
		}
	})
	return l
}

// serve starts the server, at its old address if it has had one.
func (l *lab) serve() {
	l.t.Helper()
	log, err := os.OpenFile(filepath.Join(l.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(l.t, err)
	defer func() { _ = log.Close() }()
	l.server = exec.Command(program, "serve", "--state", filepath.Join(l.dir, "state"), "--listen", cmp.Or(strings.TrimPrefix(l.url, "http://"), "127.0.0.1:0"))
	l.server.Args, l.server.Stderr = append(l.server.Args, l.flags...), log
	out, err := l.server.StdoutPipe()
	must(l.t, err)
	must(l.t, l.server.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "Syphon is serving on") {
			l.url = strings.TrimRight(anyURL.FindString(lines.Text()), "/.")
			return
		}
	}
	l.t.Fatal("the server ended before it was serving")
}

func (l *lab) kill() {
	if l.server != nil && l.server.Process != nil {
		_ = l.server.Process.Kill()
		_ = l.server.Wait()
	}
}

// user runs `syphon user`, and returns what it prints.
func (l *lab) user(args ...string) string {
	l.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, slices.Concat([]string{"user"}, args, []string{"--state", filepath.Join(l.dir, "state")})...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		l.t.Fatalf("syphon user %s: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// call uses the API as the admin, to set up what a test is not about, and to look behind the pages.
func (l *lab) call(method, path string, body, reply any) {
	l.t.Helper()
	if l.token == "" {
		l.token = l.user("token", "admin")
	}
	var content io.Reader
	if body != nil {
		data, err := json.Marshal(body)
		must(l.t, err)
		content = bytes.NewReader(data)
	}
	request, err := http.NewRequest(method, l.url+"/api/v1"+path, content)
	must(l.t, err)
	request.Header.Set("Authorization", "Bearer "+l.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(l.t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	must(l.t, err)
	if response.StatusCode >= 300 {
		l.t.Fatalf("%s %s: %s\n%s", method, path, response.Status, data)
	}
	if reply != nil {
		must(l.t, json.Unmarshal(data, reply))
	}
}

// file is a pipeline file for the lab's two sides. targetKeys are in flow style, each with its comma.
func (l *lab) file(name, targetKeys, more string) string {
	return fmt.Sprintf("name: %s\nsource: {url: 'ase://sa@%s/demo', password: sybase}\ntarget: {%s url: '%s'}\nfollow: {poll: 50ms}\n%s\n",
		name, l.source, targetKeys, l.pgURL, more)
}

func (l *lab) start(yaml string) {
	l.t.Helper()
	l.call("POST", "/pipelines", api.NewPipeline{Text: api.Text{YAML: yaml}, Start: &api.Start{}}, nil)
}

func (l *lab) document(name string) api.Document {
	l.t.Helper()
	var stored api.Document
	l.call("GET", "/pipelines/"+name+"/document", nil, &stored)
	return stored
}

// ase runs a script on the source as sa.
func (l *lab) ase(script string) {
	l.t.Helper()
	must(l.t, l.sim.Run(context.Background(), script))
}

// shop makes the tables that most tests use.
func (l *lab) shop() {
	l.t.Helper()
	l.ase(`create table customers (id int not null primary key, name varchar(60) not null, card char(16) null) lock datarows
create table orders (id int not null primary key, customer_id int not null, status varchar(40) not null, amount money not null,
  placed datetime not null) lock datarows
create index by_customer on orders (customer_id)
go
create procedure count_orders as select count(*) from orders
go
declare @i int select @i = 1
while @i <= 40 begin
  insert customers values (@i, 'Customer ' + convert(varchar(10), @i), '4111')
  insert orders values (@i, @i, 'new', @i * 1.25, '2020-03-04')
  select @i = @i + 1
end`)
}

// pgQuery gives the rows of the last statement, with | between cells and a blank between rows.
func (l *lab) pgQuery(sql string) (string, error) {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, l.pgURL)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return "", err
	}
	var rows []string
	for _, row := range results[len(results)-1].Rows {
		rows = append(rows, string(bytes.Join(row, []byte("|"))))
	}
	return strings.Join(rows, " "), nil
}

func (l *lab) pg(sql string) string {
	l.t.Helper()
	rows, err := l.pgQuery(sql)
	must(l.t, err)
	return rows
}

// untilTarget waits for a query on the target to give these rows.
func (l *lab) untilTarget(sql, want string) {
	l.t.Helper()
	if reason := wait(func() string {
		if got, err := l.pgQuery(sql); got != want {
			return fmt.Sprintf("%s gives %q (%v), want %q", sql, got, err, want)
		}
		return ""
	}); reason != "" {
		l.t.Fatal(reason)
	}
}
