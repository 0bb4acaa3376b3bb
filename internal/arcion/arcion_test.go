package arcion_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/syphon-cdc/syphon/internal/arcion"
	"github.com/syphon-cdc/syphon/internal/config"
)

const (
	minimal = "type: SYBASE_ASE\nhost: ase1\ndatabase: shop\nusername: cdc\n"

	connection = `type: SYBASE_ASE
host: ase1.example.com
port: 4_100
database: 'größe shop'
username: 'cdc@corp'
password: 'hunter1'
client-charset: cp850
max-connections: 12
max-retries: 3
retry-wait-duration-ms: 2500
ssl:
  enable: true
  trust-store:
    path: "/etc/ase/trust.jks"
    password: "hunter2"
    ssl-store-type: 'JKS'
bcp-connection:
  host: ase1-bulk
  port: 4101
  username: 'bulk'
  password: 'hunter3'
  sybase-dir: '/opt/sap'
  ocs-dir-name: 'OCS-16_0'
`
	extractor = `snapshot:
  threads: 12
  fetch-size-rows: 5_000
  min-job-size-rows: 2_000_000
  max-jobs-per-chunk: 6
  extraction-method: BCP
  per-table-config:
    - schema: sales
      tables:
        invoice:
          split-key: invoice_no
          region:
          split-key: region_id
        plain:
    - catalog: archive
      schema: dbo
      tables:
        old: {split-key: id}
realtime:
  threads: 1
  fetch-size-rows: 40000
  fetch-interval-s: 3
  _traceDBTasks: true
  cdc-log-fetch-timeout-s: 90
  dump-transactions: true
  purge-interval-s: 45
  heartbeat:
    enable: true
    catalog: shop
    schema: ops
    interval-ms: 7500
`
)

func convert(conn, extract string) (*arcion.Result, error) {
	var second arcion.File
	if extract != "" {
		second = arcion.File{Name: "e.yaml", Data: []byte(extract)}
	}
	return arcion.Import(arcion.File{Name: "c.yaml", Data: []byte(conn)}, second, arcion.Options{})
}

// load sets each variable that the result names, and no other.
func load(t *testing.T, r *arcion.Result) *config.Pipeline {
	t.Helper()
	for _, name := range r.Variables {
		value := strings.ToLower(name)
		if name == "ASE_PORT" {
			value = "4242"
		}
		t.Setenv(name, value)
	}
	p, err := config.Parse(r.YAML, "/pipelines")
	if err != nil {
		t.Fatalf("%v in:\n%s", err, r.YAML)
	}
	return p
}

func imported(t *testing.T, conn, extract string, notes ...string) (*arcion.Result, *config.Pipeline) {
	t.Helper()
	r, err := convert(conn, extract)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range notes {
		if !slices.ContainsFunc(r.Notes, func(n arcion.Note) bool {
			return strings.Contains(n.Topic.String()+": "+n.Text, want) && strings.Contains(string(r.YAML), "# - "+n.Text+"\n")
		}) {
			t.Errorf("no note has %q in:\n%s", want, r.YAML)
		}
	}
	if strings.Contains(fmt.Sprint(string(r.YAML), r.Notes), "hunter") {
		t.Errorf("a password is in:\n%s", r.YAML)
	}
	return r, load(t, r)
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestImport_EverySetting(t *testing.T) {
	r, p := imported(t, connection, extractor,
		"to do: set the environment variable ASE_BCP_PASSWORD to the value of bcp-connection.password",
		"to do: client-charset: remove source.charset unless",
		"differs: snapshot.per-table-config.tables.invoice.region: is indented as a setting",
		"no meaning here: ssl.trust-store.ssl-store-type", "no meaning here: realtime.threads", "no meaning here: realtime._traceDBTasks",
		"no meaning here: realtime.heartbeat.catalog", "archive is another database")
	if slices.ContainsFunc(r.Notes, func(n arcion.Note) bool { return n.Topic == arcion.Unknown }) {
		t.Errorf("a setting of the manual is unknown:\n%s", r.YAML)
	}
	s := p.Source
	same(t, s.Endpoint, config.Endpoint{Host: "ase1.example.com", Port: "4100", Database: "größe shop", User: "cdc@corp", Password: "ase_password"})
	same(t, s.TLS, config.TLS{Mode: config.TLSVerify, TrustStore: config.TrustStore{Path: "/etc/ase/trust.jks", Password: "ase_truststore_password"}})
	same(t, s.BCP, config.BCP{Program: config.SAPBCP, Dir: "/opt/sap", OCS: "OCS-16_0", Host: "ase1-bulk", Port: 4101, User: "bulk", Password: "ase_bcp_password", Limit: 10 << 30})
	same(t, p.Copy, config.Copy{Method: "bcp", Readers: 6, Writers: 12, Tables: 12, ChunkRows: 2_000_000, BatchRows: 5000, Retries: 3, RetryWait: 2500 * time.Millisecond})
	same(t, fmt.Sprintln(p.Name, s.Charset, s.Connections, p.Target.Connections, s.Capture, s.Poll, p.Follow.Retries, p.Follow.RetryWait), "größe_shop cp850 12 13 logscan 3s 3 2.5s\n")
	same(t, s.LogScan, config.LogScan{Mark: true, Records: 40000, Timeout: 90 * time.Second, Advance: 45 * time.Second, DumpLog: true,
		Heartbeat: config.Heartbeat{Every: 7500 * time.Millisecond, Owner: "ops"}, Broker: s.LogScan.Broker})
	var tables []string
	for _, table := range p.Tables {
		tables = append(tables, table.Name+":"+table.SplitKey)
	}
	same(t, tables, []string{"sales.invoice:invoice_no", "sales.region:region_id", "sales.plain:", "*:"})
}

func TestImport_Defaults(t *testing.T) {
	_, p := imported(t, minimal, "", "tables are only copied")
	same(t, fmt.Sprintln(p.Source.Capture, p.Source.TLS.Mode, p.Source.Endpoint.Port, p.Copy.Method), "none off 5000 query\n")
	for _, realtime := range []string{"realtime:\n", "realtime: {dump-transactions: {true|false}, heartbeat: {enable: false, schema: ops, interval-ms: 5}}"} {
		_, p = imported(t, minimal, realtime, "to do: see that something dumps the log")
		same(t, fmt.Sprintln(p.Source.Capture, p.Source.LogScan.DumpLog, p.Source.LogScan.Heartbeat.Every), "logscan false 0s\n")
	}
}

func TestImport_Placeholders(t *testing.T) {
	_, p := imported(t, "type: SYBASE_ASE\nhost: HOSTNAME\nport: PORT_NUMBER\ndatabase: 'DATABASE_NAME'\nusername: 'USERNAME'\n"+
		"bcp-connection: {port: PORT_NUMBER, ocs-dir-name: 'OCS_DIRECTORY_NAME'}", "snapshot:\n  extraction-method: {BCP|QUERY}\n",
		"to do: host: is still the manual's placeholder", "to do: bcp-connection.port: is still", "to do: snapshot.extraction-method: is still the manual's choice")
	same(t, p.Source.Endpoint.String()+" "+p.Copy.Method, "ase://USERNAME@HOSTNAME:5000/DATABASE_NAME query")
}

func TestImport_NothingIsDroppedSilently(t *testing.T) {
	_, p := imported(t, minimal+"credential-store: {password: hunter4}\nssl: {enable: yes, pin: hunter5, key-store: {path: k.p12, password: hunter6}}\n\"a\\nname: x\": 1\nmax-connections: 1\nclient-charset: tis620",
		"snapshot:\n  extraction-method: bcp\n  per-table-config:\n  - stray\n  - tables: {t: {num-jobs: 2}}\n    other-key: 1\ndelta-snapshot:\nrealtime: {fetch-interval-s: 0}",
		"unknown, and not carried: credential-store (c.yaml, line 5)", "not carried: ssl.pin", "not carried: a?name: x", "not carried: delta-snapshot (e.yaml, line 7)",
		"not carried: snapshot.per-table-config (e.yaml, line 4)", "not carried: snapshot.per-table-config.tables.t.num-jobs", "not carried: snapshot.per-table-config.other-key",
		"max-connections: 1 becomes 2", "0s becomes 100ms", "tis620 is not a set", "the copy is by query", "a relative path")
	same(t, p.Source.TLS.KeyStore, config.KeyStore{Path: "/pipelines/k.p12", Password: "ase_keystore_password"})
}

func TestImport_SecretsManager(t *testing.T) {
	_, p := imported(t, "type: SYBASE_ASE\nhost: arcion-sm://c/host\nport: arcion-sm://c/port\ndatabase: arcion-sm://c/db\nusername: arcion-sm://c/user\n"+
		"bcp-connection: {username: 'arcion-sm://c/user'}", "", "ASE_HOST to the value of host", "bcp-connection.username: is kept in a secrets manager")
	same(t, p.Source.Endpoint.String(), "ase://ase_user@ase_host:4242/ase_database")
}

func TestImport_AsEditorsSave(t *testing.T) {
	want, _ := imported(t, connection, extractor)
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, save := range map[string]func(string) string{
		"CRLF and a mark": func(text string) string { return "\ufeff" + crlf(text) },
		"no last newline": strings.TrimSpace,
		"trailing blanks": strings.NewReplacer("\n", " \t\n").Replace,
		"UTF-16": func(text string) string {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(text))
			return wide
		},
	} {
		if got, err := convert(save(connection), save(extractor)); err != nil || !slices.Equal(got.YAML, want.YAML) {
			t.Errorf("%s: %v", name, err)
		}
	}
	_, p := imported(t, minimal+`bcp-connection: {sybase-dir: 'C:\SAP', ocs-dir-name: 'OCS-16_0\'}`, "")
	same(t, p.Source.BCP.OCS, "OCS-16_0")
}

func TestImport_Refusals(t *testing.T) {
	for _, c := range []struct{ conn, extract, want string }{
		{"", "", "c.yaml: the file has no type"},
		{minimal, "# nothing", "e.yaml: the file is empty"},
		{"- a", "", "is not one of Arcion's"},
		{extractor, connection, "give the connection file first"},
		{strings.Replace(minimal, "SYBASE_ASE", "ORACLE", 1), "", "line 1: type is not SYBASE_ASE"},
		{minimal + "HOST: b", "", "line 5: HOST is already set on line 2"},
		{minimal + "port: 70000", "", "port must be from 1 to 65535"},
		{minimal + "password: 'hunter\nport: 1", "", "not valid YAML"},
		{minimal + "password: *hunter", "", "put it in quotes"},
		{minimal + "ssl: true", "", "ssl takes keys with values"},
		{minimal + "ssl: {enable: maybe}", "", "ssl.enable must be true or false"},
		{minimal + "bcp-connection: {ocs-dir-name: ../x}", "", "the name of one folder"},
		{minimal + "x: \xe9", "", "line 5: this line is not UTF-8"},
		{minimal + "x: &x [*x, *x]", "", "past the limit"},
		{minimal + strings.Repeat("#", 1<<20), "", "limit of 1 MiB"},
		{minimal, "snapshot:\n  threads: 1.000", "e.yaml, line 2: snapshot.threads must be a whole number"},
		{minimal, "snapshot: {threads: 010}", "no leading zero"},
		{minimal, "snapshot: {extraction-method: COPY}", "must be BCP or QUERY"},
		{minimal, "snapshot:\n per-table-config:\n - tables:\n    t:\n     split-key: a\n     split-key: b", "line 6: snapshot.per-table-config.tables.t.split-key is already set on line 5"},
	} {
		_, err := convert(c.conn, c.extract)
		if !errors.As(err, new(*config.Error)) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// Whatever is imported must load.
func FuzzImport(f *testing.F) {
	f.Add(connection, extractor)
	f.Add(minimal+"ssl: &s {enable: !!str true, key-store: {path: |\n  k\n}}", "snapshot: {extraction-method: {BCP|QUERY}, per-table-config: {tables: {t: }}}")
	f.Fuzz(func(t *testing.T, conn, extract string) {
		r, err := convert(conn, extract)
		if err == nil {
			load(t, r)
		} else if !errors.As(err, new(*config.Error)) {
			t.Fatalf("%T: %v", err, err)
		}
	})
}
