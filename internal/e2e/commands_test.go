package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestMistakes_GiveOneLineThatNamesThem(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("orders", 1)
	l.pgRows("create role mistaken login password 'right'")
	const secret = "hunter2"
	good := l.addr
	for _, c := range []struct {
		file  file
		addr  string
		code  int
		names []string
	}{
		{file: file{login: "sa:" + secret}, code: 1, names: []string{`"sa"`, "source.password"}},
		{addr: "127.0.0.1:1", code: 1, names: []string{"127.0.0.1:1", "source.url"}},
		{file: file{target: strings.Replace(l.postgres(), "postgres@", "mistaken:"+secret+"@", 1)}, code: 1, names: []string{"mistaken", "password"}},
		{file: file{target: "postgres://app:" + secret + "@127.0.0.1:1/app"}, code: 1, names: []string{"127.0.0.1:1"}},
		{file: file{tables: "dbo.ordres"}, code: 2, names: []string{"p.yaml, line 4", "dbo.ordres", "nearest is dbo.orders"}},
		{file: file{tables: "'sales_*'"}, code: 2, names: []string{"sales_*"}},
		{file: file{tables: "{name: orders, key: [idd]}"}, code: 2, names: []string{"key names the column idd", "nearest is id"}},
		{file: file{tables: "{name: orders, exclude: id}"}, code: 2, names: []string{"key column id is not among"}},
		{file: file{tables: "{name: 'ord*', exclude: lable}"}, code: 2, names: []string{"has a column lable"}},
		{file: file{tables: "{name: orders, where: id > rand()}"}, code: 2, names: []string{"rand()"}},
		{file: file{tables: "{name: orders, where: id = 'x'}"}, code: 1, names: []string{"the source refuses its where"}},
		{file: file{source: "pasword: " + secret + ","}, code: 2, names: []string{"line 2", `did you mean "password"`}},
		{file: file{source: "charset: klingon,"}, code: 2, names: []string{"klingon"}},
	} {
		if l.addr = good; c.addr != "" {
			l.addr = c.addr
		}
		if c.file.tables == "" {
			c.file.tables = "orders"
		}
		l.write(c.file)
		if out := l.start("run p.yaml").exits(c.code, c.names...).output(); strings.Count(out, "\n") != 1 || strings.Contains(out, secret) {
			t.Errorf("want one line with no password, got:\n%s", out)
		}
	}
	l.addr = good
	l.expect(l.ourObjects())
}

func TestUsage(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ok("version", "syphon ")
	l.ok("completion bash", "__start_syphon")
	l.start("run").exits(2, "needs a pipeline file")
	l.start("run absent.yaml").exits(2, "absent.yaml")
	l.start("run p.yaml --from later").exits(2, "later")
	l.start("run p.yaml --nonsense").exits(2, "--nonsense")
	l.start("stats").exits(2, "status")
}

func TestCheckAndStatus_ChangeNothing(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 1)
	for _, target := range []string{"", "sqlite:out.db", "jsonl:out.jsonl"} {
		l.write(file{tables: "t", target: target})
		l.ok("check p.yaml", "TLS to the source is off")
		l.ok("status p.yaml", "dbo.t  new")
		l.ok("setup p.yaml --print", "create trigger")
	}
	files, err := filepath.Glob(filepath.Join(l.dir, "*"))
	l.must(err)
	l.expect(files, filepath.Join(l.dir, "p.yaml"))
	l.expect(l.ourObjects())
	l.expect(l.pgRows("select nspname from pg_namespace where nspname = 'syphon' union all select tablename from pg_tables where schemaname = 'public'"))
}

func TestPause_WhileTheSourceIsDown(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 1)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.addr = "127.0.0.1:1"
	l.write(file{tables: "t"})
	l.ok("pause p.yaml t")
	l.fails("status p.yaml", "dbo.t  paused")
}

func TestTLS(t *testing.T) {
	server := serverTLS()
	l := newLab(t, asesim.Options{TLS: server, RequireEncryptedPassword: true})
	l.items("t", 1)
	l.writeCertificate(server)
	check := func(source string) *process {
		l.write(file{tables: "t", source: "connect_timeout: 5s, " + source})
		return l.start("check p.yaml")
	}
	check("").exits(1, "source.tls")
	check("tls: {mode: verify},").exits(1, "source.tls.ca")
	check("tls: {ca: ca.pem, server_name: other.test},").exits(1, "other.test")
	check("tls: {ca: ca.pem}, password_encryption: off,").exits(1, "1640")
	check("tls: {mode: insecure},").exits(0, "does not check its certificate")
	if out := check("tls: {mode: verify, ca: ca.pem},").exits(0).output(); strings.Contains(out, "TLS") {
		t.Fatalf("check warns of verified TLS:\n%s", out)
	}
	l.ok(catchUp)
	l.expect(l.pgRows("select id from t"), "1")
}

func TestInit(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("[odd: name #1]", 2)
	l.ase("create table heap (n int)\ngo\ncreate view v as select n from heap")
	l.start("init ase://sa@"+l.addr+"/demo").exits(2, "ASE_PASSWORD")
	text := l.ok("init ase://sa:sybase@"+l.addr+"/demo --target jsonl:-", "rows: about 2; key: id", "no key", "# - dbo.v")
	if strings.Contains(text, "sybase") {
		t.Fatalf("the file holds the password:\n%s", text)
	}
	l.must(os.WriteFile(filepath.Join(l.dir, "p.yaml"), []byte(text), 0o600))
	l.start(catchUp).exits(2, "ASE_PASSWORD is not set")
	l.env = []string{"ASE_PASSWORD=sybase"}
	l.expect(l.events(l.ok(catchUp)), "read null {id:1,label:item 1}", "read null {id:2,label:item 2}")
	l.start("init ase://sa@"+l.addr+"/demo -o p.yaml").exits(2, "already exists")
}

func TestDemo(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ok("demo --duration 2s", "dbo.customers: 200 rows, equal", "Verified")
}

func TestDemo_FindsADifference(t *testing.T) {
	l := newLab(t, asesim.Options{})
	demo := l.start("demo --dir .").says(`msg=following pipeline=demo table=dbo.customers`)
	db := l.sqlite("demo.db")
	_, err := db.Exec("insert into customers values (-1, 'stray', '0.0000')")
	l.must(err)
	l.must(demo.cmd.Process.Signal(os.Interrupt))
	demo.exits(3, "dbo.customers: 200 rows, 1 extra", "id=-1")
}
