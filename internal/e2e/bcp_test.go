package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

const byBCP = "copy: {method: bcp}"

func newBCPLab(t *testing.T, options asesim.Options) *lab {
	need(t, "freebcp")
	return newLab(t, options)
}

// install writes a program at a path in the lab's folder.
func (l *lab) install(path, script string) {
	l.must(os.MkdirAll(filepath.Dir(filepath.Join(l.dir, path)), 0o700))
	l.must(os.WriteFile(filepath.Join(l.dir, path), []byte(script), 0o700))
}

// wrapFreebcp installs a script in which $real is freebcp, and returns the keys that select it.
func (l *lab) wrapFreebcp(script string) string {
	path, err := exec.LookPath("freebcp")
	l.must(err)
	l.install("tds/bin/freebcp", fmt.Sprintf("#!/bin/sh\nreal=%s lab=%s\n%s\n", path, l.dir, script))
	return "program: freebcp, dir: tds"
}

func (l *lab) installSAPStandIn() {
	script, err := os.ReadFile("testdata/sapbcp.sh")
	l.must(err)
	l.install("sap/OCS-16_0/bin/bcp", string(script))
}

func (l *lab) textOf(path string) string {
	data, _ := os.ReadFile(filepath.Join(l.dir, path)) // a missing one is empty
	return string(data)
}

func (l *lab) bcpViews() []string {
	return l.aseRows("select name from sysobjects where type = 'V' and name like 'syphon%'")
}

func (l *lab) bcpFolders() []string {
	folders, err := filepath.Glob(filepath.Join(l.dir, "state/syphon/.bcp-*/chunks/*"))
	l.must(err)
	return folders
}

func TestBCP_Types(t *testing.T) {
	l := newBCPLab(t, asesim.Options{RequireEncryptedPassword: true})
	l.ase(typeTables(l)(1))
	l.write(file{source: "capture: none,", tables: "'t*'", more: byBCP})
	l.ok(catchUp)
	for i, c := range typeCases {
		low, high := c.wantLow, c.wantHigh
		if c.ase == "bit" {
			low, high = c.low, c.high
		}
		want := []string{c.wantLow + "|" + low, c.wantHigh + "|" + high, c.wantLow + "|NULL"}
		if got := l.pgRows(fmt.Sprintf("select fixed, nullable from t%d order by id", i)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", c.ase, got, want)
		}
	}
}

func TestBCP_SameAsByQuery(t *testing.T) {
	for _, c := range []struct{ server, source, letters string }{
		{"utf8", "", "0xc3a9f09f9880"},
		{"iso_1", "", "0x80a4e9ff"},
		{"iso_1", "charset: cp1256,", "0xc7e1d3"},
		{"utf8", "charset: cp1252, trim: true, empty_strings: true,", "0xe980"},
		{"eucjis", "", "0xa4a2"},
		{"eucksc", "", "0xb0a1"},
		{"gb18030", "", "0x81308436"},
		{"sjis", "", "0x955c8140"}, // whose second bytes are \ and @
	} {
		t.Run(c.server+" "+c.source, func(t *testing.T) {
			l := newBCPLab(t, asesim.Options{Charset: c.server})
			l.ase(`create table t (id int primary key, v varchar(300) null, c char(12) null, x text null, u univarchar(20) null,
ux unitext null, b varbinary(300) null, i image null, stamp timestamp, f float null, last text null)`)
			values := []string{"null", "''", "' '", "'NULL'", "char(9)", "char(10)", "char(0)", "'a' + char(0)", "char(0) + 'a'", "'a' + char(13)",
				"char(13) + char(10)", `'\t\n\'+'N'`, "char(10) + '0201' + char(9)", "char(1)", "'b  '", "replicate('wide', 75)", "convert(varchar(9), " + c.letters + ")"}
			for id, v := range values {
				wide := v
				if id == len(values)-1 {
					wide = `U&'\0100\0a09\d83d\de00'`
				}
				l.ase(fmt.Sprintf("insert t (id, v, c, x, u, ux, b, i, f, last) values (%d, %[2]s, %[2]s, %[2]s, %[3]s, %[3]s, convert(varbinary(300), %[2]s), convert(varbinary(300), %[2]s), %[1]d, %[2]s)", id, v, wide))
			}
			long := "'" + strings.Repeat("tab\tline\n", 12_000) + "'"
			l.ase(fmt.Sprintf("insert t (id, x, ux, i) values (99, %[1]s, %[1]s, 0x%[2]s)", long, strings.Repeat("090a00", 40_000)))
			rows := map[string][]string{}
			for _, method := range []string{"query", "bcp"} {
				l.write(file{name: method, source: "capture: none," + c.source, target: "jsonl:" + method, tables: "t", more: "copy: {method: " + method + "}"})
				l.ok(catchUp)
				for line := range strings.Lines(l.textOf(method)) {
					row, _, _ := strings.Cut(line, `"position"`)
					rows[method] = append(rows[method], row)
				}
			}
			if len(rows["query"]) != len(values)+1 {
				t.Fatalf("the ordinary copy gave %d rows", len(rows["query"]))
			}
			for i, want := range rows["query"] {
				l.expect(rows["bcp"][i:i+1], want)
			}
		})
	}
}

func TestBCP_OwnLoginFiltersAndSplits(t *testing.T) {
	l := newBCPLab(t, asesim.Options{})
	const password = "- s3cret 'pw\""
	l.items("items", 50)
	l.ase(`exec sp_addlogin 'extract', '- s3cret ''pw"'`)
	_, port, _ := net.SplitHostPort(l.listen())
	program := l.wrapFreebcp(`{ echo "$@"; env; cat freetds.conf; stat -c 'mode %a' . rows; } >>$lab/seen; exec $real "$@"`)
	l.env = []string{"BCP_PASSWORD=" + password, "TDSPORT=1", "TDSDUMP=" + filepath.Join(l.dir, "dump")}
	f := file{
		source: fmt.Sprintf("bcp: {%s, port: %s, user: extract, password: wrong},", program, port),
		tables: `{name: items, where: "id % 10 <> 0 and label <> 'item 7'"}`, more: "copy: {method: bcp, chunk_rows: 10}",
	}
	l.write(f)
	l.fails(catchUp, "Login failed", "source.bcp.user and password")
	f.source = strings.Replace(f.source, "wrong", "'${env:BCP_PASSWORD}'", 1)
	l.write(f)
	l.fails(catchUp, "sp_adduser extract")
	l.ase("exec sp_adduser 'extract'")
	l.ok("resume p.yaml")
	output := l.ok(catchUp)
	l.ase("insert items values (51, 'later')")
	l.ok(catchUp)
	l.expect(l.pgRows("select count(*), max(id) from items"), "45|51")
	l.ok("verify p.yaml")
	seen := l.textOf("seen")
	if strings.Contains(seen+output, "s3cret") || l.textOf("dump") != "" {
		t.Errorf("the password was shown, or logged by FreeTDS:\n%s%s", seen, output)
	}
	if strings.Count(seen, "-Uextract") < 5 || !strings.Contains(seen, "port = "+port) || !strings.Contains(seen, "mode 700\nmode 600") {
		t.Errorf("want five chunks by bcp's own login and port, in private files:\n%s", seen)
	}
	l.expect(slices.Concat(l.bcpViews(), l.bcpFolders()))
}

func TestBCP_AfterAKill(t *testing.T) {
	for _, next := range []string{"run", "teardown"} {
		t.Run(next, func(t *testing.T) {
			l := newBCPLab(t, asesim.Options{})
			l.items("items", 30)
			// The third chunk hangs, as on a server that does not answer.
			program := l.wrapFreebcp(`echo $$ >>$lab/runs; [ $(wc -l <$lab/runs) = 3 ] && exec sleep 600; exec $real "$@"`)
			l.write(file{source: "capture: none, bcp: {" + program + "},", tables: "'*'", more: "copy: {method: bcp, chunk_rows: 10, readers: 1}"})
			p := l.start(catchUp)
			runs := func() []string { return strings.Fields(l.textOf("runs")) }
			l.untilRows(func() []string { return []string{fmt.Sprint(len(runs()))} }, "3")
			p.kill()
			l.until(func() string {
				command, _ := os.ReadFile("/proc/" + runs()[2] + "/cmdline") // which is empty once it has ended
				return string(command)
			})
			if len(l.bcpViews()) != 1 || len(l.bcpFolders()) != 1 {
				t.Fatalf("the kill left %q and %q", l.bcpViews(), l.bcpFolders())
			}
			l.write(file{path: "other.yaml", name: "other", source: "capture: none,", target: "sqlite:other.db", tables: "'*'", more: byBCP})
			l.ok("run other.yaml")
			if l.ok("teardown other.yaml"); len(l.bcpViews()) != 1 {
				t.Fatal("another pipeline dropped the view")
			}
			if next == "teardown" {
				l.write(file{source: "capture: none,", tables: "'*'"})
				l.ok("teardown p.yaml")
			} else if l.ok(catchUp); len(runs()) != 4 {
				t.Errorf("%d runs of the program, where only the third chunk was left", len(runs()))
			} else {
				l.equal("items")
			}
			l.expect(slices.Concat(l.bcpViews(), l.bcpFolders()))
		})
	}
}

func TestBCP_Check(t *testing.T) {
	l := newBCPLab(t, asesim.Options{})
	l.items("items", 3)
	l.ase("exec sp_addlogin 'reader', 'secret1' exec sp_adduser 'reader'\ngo\ngrant select on items to reader")
	l.write(file{login: "reader:secret1", source: "capture: none, bcp: {dir: sap, ocs: OCS-16_0},", tables: "items", more: byBCP})
	l.fails("check p.yaml", "sap/OCS-16_0/bin/bcp, which is missing", "grant create view to [reader]")
	l.ase("grant create view to reader")
	l.write(file{login: "reader:secret1", source: "capture: none, charset: iso_1,", tables: "items", more: byBCP})
	l.ok("check p.yaml", "reads text as iso_1, though the server says that it is utf8")
	l.ok(catchUp)
	l.equal("items")
	l.env = []string{"PATH=" + l.dir}
	l.fails("check p.yaml", "needs the program freebcp", "freetds-bin")
}

func TestBCP_FailsClosed(t *testing.T) {
	for name, c := range map[string]struct{ script, keys, want string }{
		"short file":     {script: `$real "$@"; truncate -s -3 rows`, want: "it ends within a row"},
		"lost row":       {script: `$real "$@" | sed 's/^40 rows/41 rows/'`, want: "it has 40 rows, and the program counted 41"},
		"no count":       {script: `$real "$@" >/dev/null`, want: "did not say how many rows"},
		"cut text":       {script: `$real "$@" -T4`, want: "column notes: bcp's file is not as its view gives it"},
		"converted text": {script: `sed -i 's/iso_1/utf8/' freetds.conf; $real "$@"`, want: "converts character sets"},
		"too large":      {script: `$real "$@"; exec sleep 600`, keys: ", limit: 1KB", want: "larger than the limit of 1 KB"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newBCPLab(t, asesim.Options{Charset: "iso_1"})
			l.items("items", 40)
			l.ase("alter table items add notes text null\ngo\nupdate items set notes = 'some words'")
			l.write(file{source: "capture: none, bcp: {" + l.wrapFreebcp(c.script) + c.keys + "},", tables: "items", more: "copy: {method: bcp, retries: 0}"})
			l.fails(catchUp, c.want)
			l.expect(l.pgRows("select count(*) from items"), "0")
			l.expect(slices.Concat(l.bcpViews(), l.bcpFolders()))
		})
	}
}

// When its connection is cut, freebcp counts the rows so far as copied, and its file agrees.
func TestBCP_CutConnectionIsRetried(t *testing.T) {
	l := newBCPLab(t, asesim.Options{})
	l.items("items", 1000)
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	t.Cleanup(func() { _ = relay.Close() })
	go func() {
		for _, most := range []int64{10_000, 1 << 30} {
			client, err := relay.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", l.addr); err == nil {
				go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
				_, _ = io.CopyN(client, server, most)
			}
			_ = client.Close()
		}
	}()
	l.write(file{source: fmt.Sprintf("capture: none, bcp: {port: %d},", relay.Addr().(*net.TCPAddr).Port), tables: "items", more: byBCP})
	l.ok(catchUp, "rows copied.); check source.bcp.host and port")
	l.equal("items")
}

// After an error in mid-result, the rows so far must not pass for the whole chunk.
func TestBCP_LockedRowIsWaitedOut(t *testing.T) {
	l := newBCPLab(t, asesim.Options{})
	l.items("items", 20)
	writer := l.open("update items set label = 'changed' where id = 15")
	l.write(file{source: "capture: none, lock_wait: 1s,", tables: "items", more: "copy: {method: bcp, retry_wait: 10ms}"})
	p := l.start(catchUp).says("12205")
	writer("commit")
	p.exits(0)
	l.equal("items")
}

// SAP's program is not at hand, so this shows only that it is told what its manual asks for.
func TestBCP_SAPStandIn(t *testing.T) {
	secure := serverTLS()
	l := newBCPLab(t, asesim.Options{})
	l.items("items", 5)
	l.installSAPStandIn()
	l.write(file{source: "capture: none, packet_size: 2048, bcp: {dir: sap},", tables: "items", more: byBCP})
	l.ok(catchUp)
	l.equal("items")
	for _, arg := range []string{"-X", "-Jutf8", "-T2147483647", "-A2048"} {
		if args := l.textOf("sap/args"); !slices.Contains(strings.Fields(args), arg) || strings.Contains(args, "sybase") {
			t.Errorf("want %s and no password in:\n%s", arg, args)
		}
	}

	t.Run("TLS", func(t *testing.T) {
		l := newBCPLab(t, asesim.Options{TLS: secure})
		l.items("items", 5)
		l.installSAPStandIn()
		l.install("sap/OCS-16_0/bin/bcp", strings.Replace(l.textOf("sap/OCS-16_0/bin/bcp"), "FREETDSCONF=conf", "exit 9; ", 1)) // freebcp has no TLS
		l.writeCertificate(secure)
		const keys = "capture: none, tls: {ca: ca.pem, server_name: example.com},"
		l.write(file{source: keys, tables: "items", more: byBCP})
		l.start(catchUp).exits(2, "freebcp cannot use TLS")
		l.write(file{source: keys + "bcp: {dir: sap},", tables: "items", more: byBCP})
		l.fails(catchUp, "exit status 9")
		l.expect([]string{l.textOf("sap/interfaces"), l.textOf("sap/trusted")},
			"SYPHON\n\tquery tcp ether "+strings.Replace(l.addr, ":", " ", 1)+" ssl=\"CN=example.com\"\n", l.textOf("ca.pem"))
	})
}

func TestImport_ArcionRuns(t *testing.T) {
	l := newBCPLab(t, asesim.Options{})
	l.items("items", 25)
	l.items("others", 3)
	l.installSAPStandIn()
	host, port, _ := net.SplitHostPort(l.addr)
	l.install("conn.yaml", fmt.Sprintf(`type: SYBASE_ASE
host: %[1]s
port: %[2]s
database: 'demo'
username: 'sa'
password: 'sybase'
max-connections: 4
retry-wait-duration-ms: 20
fetch-mode: quick
bcp-connection: {host: %[1]s, port: %[2]s, username: sa, password: sybase, sybase-dir: '%[3]s/sap', ocs-dir-name: OCS-16_0}
`, host, port, l.dir))
	l.install("extract.yaml", `snapshot:
  threads: 16
  fetch-size-rows: 4
  min-job-size-rows: 1_0
  extraction-method: BCP
  per-table-config:
  - schema: dbo
    tables:
      items: {split-key: id}
`)
	l.start("import arcion").exits(2)
	l.start("import other conn.yaml").exits(2, "which is arcion")
	l.start("import arcion extract.yaml conn.yaml").exits(2, "give the connection file first")
	p := l.start("import arcion conn.yaml extract.yaml --target " + l.postgres()).exits(0)
	if notes := p.stderr.String(); !strings.Contains(notes, "fetch-mode (conn.yaml, line 9)") || !strings.Contains(notes, "ASE_BCP_PASSWORD") || strings.Contains(p.output(), ": sybase") {
		t.Errorf("want the unknown setting and the variable, and no password:\n%s", p.output())
	}
	l.install("p.yaml", p.stdout.String())
	l.env = []string{"ASE_PASSWORD=sybase", "ASE_BCP_PASSWORD=sybase"}
	l.ok(catchUp)
	l.equal("items", "others")
	if l.textOf("sap/args") == "" {
		t.Error("the copy was not by bcp")
	}
}
