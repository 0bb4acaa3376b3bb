package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// fetch gives a page's status code and text.
func (l *lab) fetch(url string) string {
	l.t.Helper()
	reply, err := http.Get(url)
	l.must(err)
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	l.must(err)
	return fmt.Sprintf("%d %s", reply.StatusCode, body)
}

// records gives the level and message of each line on standard error, which must all be JSON.
func (p *process) records() (records []string) {
	p.lab.t.Helper()
	for line := range strings.Lines(p.stderr.String()) {
		var r struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &r); err != nil || r.Time == "" {
			p.lab.t.Fatalf("%q is no record: %v", line, err)
		}
		records = append(records, r.Level+" "+r.Msg)
	}
	return records
}

func TestRun_ServesMetrics(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 20)
	l.write(file{target: "sqlite:t.db", tables: "t"})
	gate := l.open("lock table t in exclusive mode")
	run := l.start("run p.yaml --metrics 0 --log-format json").says("/metrics")
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(run.output())
	base := "http://" + address
	l.expect([]string{l.fetch(base + "/healthz"), l.fetch(base + "/readyz")[:3]}, "200 ok\n", "503")
	gate("commit")

	run.says(`"msg":"following","table":"dbo.t"`)
	l.ase("delete t where id <= 3")
	for _, want := range []string{
		`syphon_pipeline_up{pipeline="test"} 1`,
		`syphon_table_copied_rows_total{pipeline="test",table="dbo.t",target="sqlite"} 20`,
		`syphon_table_changes_total{pipeline="test",table="dbo.t",target="sqlite"} 3`,
	} {
		l.until(func() string {
			if !strings.Contains(l.fetch(base+"/metrics"), want+"\n") {
				return "no " + want
			}
			return ""
		})
	}
	l.expect([]string{l.fetch(base + "/readyz")}, "200 ok\n")

	l.fails("run p.yaml --metrics "+address, "give --metrics a free port")
	l.start("run p.yaml --metrics nowhere").exits(2, "--metrics takes a port or HOST:PORT")
	run.interrupt()
	run.records()
}

func TestLogFormat_HoldsForTheLastError(t *testing.T) {
	l := newLab(t, asesim.Options{})
	for line, want := range map[string]string{
		"run --no-such-flag --log-format json": "ERROR unknown flag",
		"no-such-command --log-format=json":    "ERROR unknown command",
		"--log-format json run missing.yaml":   "ERROR ",
	} {
		if records := l.start(line).exits(2, `"exit_code":2`).records(); len(records) != 1 || !strings.HasPrefix(records[0], want) {
			t.Errorf("%s: %q", line, records)
		}
	}
	l.start("version --log-format xml").exits(2, "it takes text or json")
}
