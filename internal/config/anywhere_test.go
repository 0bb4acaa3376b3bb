package config_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
)

const (
	fromASE      = "url: 'ase://u@h/d', "
	fromAnywhere = "url: 'sqlanywhere://u@h/d', "
	toPostgres   = "url: 'postgres://h/d', "
	toAnywhere   = "url: 'sqlanywhere://u@t/d', "
)

// document takes the keys of the two sections in flow style, and further lines.
func document(source, target, more string) string {
	if !strings.Contains(more, "tables:") {
		more += "\ntables: t"
	}
	return fmt.Sprintf("name: p\nsource: {%s}\ntarget: {%s}\n%s\n", source, target, more)
}

func TestParse_SQLAnywhere(t *testing.T) {
	t.Setenv("SYPHON_TEST_PASSWORD", "p@ss;w/rd")
	p := parse(t, document(fromAnywhere+"client: sa17, server: ' one '",
		"url: 'SQLAnywhere://app:${env:SYPHON_TEST_PASSWORD}@t:49152/d', tls: {ca: ca.pem}, pool: false, bulk: {capture: no}", ""))
	s, target := p.Source, p.Target
	got := fmt.Sprintln(s.Endpoint, s.Capture, s.Client, s.Server, s.Pool, s.Poll, s.DBTran, s.LogWarning, s.TLS.Mode) +
		fmt.Sprintln(target.Kind, target.Endpoint, target.Endpoint.Password.Reveal(), target.Client, target.Pool, target.Bulk, target.TLS.Mode, target.TLS.CA, target.Names)
	const want = "sqlanywhere://u@h:2638/d dbtran /etc/syphon/sa17 one true 1s {15m0s 64} 50 MB off\n" +
		"sqlanywhere sqlanywhere://app@t:49152/d p@ss;w/rd /etc/syphon/sa17 false {true false} verify /etc/syphon/ca.pem keep\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}

	p = parse(t, document(fromAnywhere+"dbtran: {rename_tolerance: 0}, log_warning: 1GB", toAnywhere+"password: own", "follow: {poll: 200ms}"))
	if s := p.Source; s.Poll != 200*time.Millisecond || s.DBTran.RenameTolerance != 0 || s.LogWarning != 1<<30 || p.Target.Endpoint.Password != "own" {
		t.Errorf("got %+v", p)
	}
	if alone, err := config.ForSource(s.Endpoint, config.TLS{}, ""); err != nil || alone.Endpoint != s.Endpoint || alone.Capture != config.CaptureDBTran {
		t.Errorf("with no file: got %+v, %v", alone, err)
	}
}

func TestParse_Site(t *testing.T) {
	p := parse(t, document(fromASE, toPostgres, "site: {column: shop, value: 007}\ntables: [a, {name: b, site: {column: branch}}]"))
	if got := fmt.Sprint(p.Tables[0].Site, p.Tables[1].Site); got != "{shop 007} {branch 007}" {
		t.Errorf("got %s", got)
	}
}

func TestParse_KeysThatWouldDoNothing(t *testing.T) {
	for _, c := range []struct{ source, target, more, want string }{
		{fromAnywhere + "capture: triggers", toPostgres, "", "no triggers capture for SQL Anywhere; use dbtran or none"},
		{fromAnywhere + "capture: repagent", toPostgres, "", "no repagent capture for SQL Anywhere"},
		{fromASE + "capture: dbtran", toPostgres, "", "no dbtran capture for ASE"},
		{fromAnywhere + "repagent: {listen: 5100}", toPostgres, "", "line 2: source.repagent is for ASE"},
		{fromAnywhere + "ack: target", toPostgres, "", "source.ack is for ASE"},
		{fromAnywhere + "packet_size: 512", toPostgres, "", "source.packet_size is for ASE"},
		{fromAnywhere + "password_encryption: off", toPostgres, "", "source.password_encryption is for ASE"},
		{fromAnywhere + "empty_strings: true", toPostgres, "", "source.empty_strings is for ASE"},
		{fromAnywhere + "max_backlog: 5", toPostgres, "", "source.max_backlog is for ASE"},
		{fromAnywhere + "tls: {cert: c, key: k}", toPostgres, "", "source.tls.cert is for ASE"},
		{fromASE, toAnywhere + "tls: {key: k}", "", "line 3: target.tls.key is for ASE"},
		{fromAnywhere + "capture: none, poll: 1s", toPostgres, "", "source.poll is for `capture: dbtran`"},
		{fromAnywhere + "capture: none", toPostgres, "technical_columns: {user: who}", "technical_columns is for `capture: dbtran`"},
		{fromAnywhere + "poll: 99ms", toPostgres, "", "give 100ms to 1h"},
		{fromAnywhere, toPostgres, "follow: {poll: 99ms}", "at least 100ms"},
		{fromAnywhere + "poll: 1s", toPostgres, "follow: {poll: 1s}", "line 4: follow.poll is another name for source.poll"},
		{fromAnywhere + "exclude_users: 'a,b'", toPostgres, "", "a name with a comma"},
		{fromAnywhere + "server: 'a;dbn=b'", toPostgres, "", "no semicolon"},
		{fromASE + "client: /opt/sa", toPostgres, "", "source.client is for SQL Anywhere"},
		{fromASE + "server: s", toPostgres, "", "source.server is for SQL Anywhere"},
		{fromASE + "logscan: {mark: true}", toPostgres, "", "source.logscan is for ASE's `capture: logscan`"},
		{fromASE + "capture: logscan, keep_delivered: 1h", toPostgres, "", "is not for `capture: logscan`"},
		{fromASE + "capture: logscan, logscan: {heartbeat: {every: 1ms}}", toPostgres, "", "must be at least 100ms"},
		{fromASE + "capture: logscan, logscan: {heartbeat: {owner: dbo}}", toPostgres, "", "does nothing without heartbeat.every"},
		{fromASE + "capture: repagent, dbtran: {timeout: 1m}", toPostgres, "", "source.dbtran is for SQL Anywhere"},
		{fromASE + "poll: 1s", toPostgres, "", "set follow.poll"},
		{fromAnywhere, toPostgres + "bulk: {copy: false}", "", "target.bulk is for a sqlanywhere:// target"},
		{fromAnywhere, "url: 'sqlite:f', client: c", "", "target.client is for a sqlanywhere:// target"},
		{fromASE, "url: 'sqlite:f', tls: {mode: verify}", "", "this target is a file"},
		{fromASE, "url: 'sqlanywhere://u@t'", "", "target.url: names no database; write it as sqlanywhere://user@host:2638/database"},
		{fromASE, toPostgres, "site: {column: shop}", "line 4: site needs a column and a value"},
		{fromASE, toPostgres, "site: {}", "site needs a column and a value"},
		{fromASE, toPostgres, "tables: [{name: t, site: {value: a}}]", "table t: site needs a column"},
		{fromASE, toPostgres, "site: {column: c, value: " + strings.Repeat("é", 65) + "}", "at most 64 characters"},
		{fromAnywhere, toPostgres, "site: {column: Who, value: a}\ntechnical_columns: {user: who}", "also one of technical_columns"},
	} {
		text := document(c.source, c.target, c.more)
		_, err := config.Parse([]byte(text), "/")
		if _, ok := errors.AsType[*config.Error](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%sgot %v, want %q", text, err, c.want)
		}
	}
}

func TestSQLAnywhereSecrets_AreNeverShown(t *testing.T) {
	const secret = "hunter2"
	for _, rest := range []string{"//u:%s@h/d", "//u:%s/x@h/d", "//u:%s%%zz@h/d", "//u:%s/d", "//u@h/d?pwd=%s", "uid=u;pwd=%s", "//u:%s@h"} {
		url := "url: 'sqlanywhere:" + fmt.Sprintf(rest, secret) + "'"
		for _, text := range []string{document(url, toPostgres, ""), document(fromASE, url, "")} {
			p, err := config.Parse([]byte(text), "/")
			data, _ := json.Marshal(p)
			if shown := fmt.Sprintf("%v %+v %#v %s", err, p, p, data); strings.Contains(shown, secret) {
				t.Errorf("%s: shown in %.200s", url, shown)
			}
		}
	}
}
