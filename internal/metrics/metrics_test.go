package metrics

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

func scrape(t *testing.T, pipelines []Pipeline, extra ...prometheus.Collector) string {
	t.Helper()
	reply := httptest.NewRecorder()
	Handler("v1.2.3", func() []Pipeline { return pipelines }, extra...).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if reply.Code != http.StatusOK {
		t.Fatalf("%d: %s", reply.Code, reply.Body)
	}
	return reply.Body.String()
}

// expect takes the starts of lines that the output must have, or after a !, must not.
func expect(t *testing.T, output string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if start, banned := strings.CutPrefix(line, "!"); strings.Contains(output, "\n"+start) == banned {
			t.Errorf("want %q", line)
		}
	}
}

// everything has a series of each family.
func everything() []Pipeline {
	return []Pipeline{{Name: "idle"}, {Name: "p", Wanted: true, Restarts: 2, Snapshot: &monitor.Snapshot{At: time.Now(), Targets: []monitor.Target{{
		Name: "a", Running: true, Polled: time.Now().Add(-1000 * time.Second),
		Log: &pipeline.LogStatus{HeldBytes: new(int64(4096)), SpoolBytes: new(int64(10)), SpoolLimitBytes: 100, Warnings: []string{"full"}},
		Tables: []monitor.Table{
			{Changes: 5, Read: 7, TableStatus: pipeline.TableStatus{
				Table: "dbo.t", State: pipeline.StateFollowing, CopiedRows: 7, Backlog: new(int64(3)), LagSeconds: new(9.0), SetAsideRows: 1, ReplacedValues: 6,
				Verified: &pipeline.Verdict{At: time.Unix(1000, 0), Found: 4, Left: 2, Error: "cut short"},
			}},
			{Read: 20, TableStatus: pipeline.TableStatus{
				Table: "dbo.u", State: pipeline.StateCopying, CopiedRows: 25, EstimatedRows: 50, Backlog: new(int64(8)), LagSeconds: new(2.0),
				Verified: &pipeline.Verdict{At: time.Unix(2000, 0)},
			}},
			{TableStatus: pipeline.TableStatus{Table: "dbo.\"odd\\\n}é", State: pipeline.StateNew}},
			{TableStatus: pipeline.TableStatus{Table: "dbo.\xff", State: pipeline.StateNew}},
			{TableStatus: pipeline.TableStatus{Table: "dbo.\xfe", State: pipeline.StateNew}},
		},
	}, {
		Name: "b", Errors: []string{"down"}, Log: &pipeline.LogStatus{ActiveBytes: new(int64(512))},
		Tables: []monitor.Table{{TableStatus: pipeline.TableStatus{Table: "dbo.t", State: pipeline.StateUnknown}}},
	}}}}}
}

func TestHandler(t *testing.T) {
	const a, b = `{pipeline="p",target="a"} `, `{pipeline="p",target="b"} `
	const first, second = `{pipeline="p",table="dbo.t",target="a"} `, `{pipeline="p",table="dbo.u",target="a"} `
	expect(t, scrape(t, everything(), prometheus.NewGauge(prometheus.GaugeOpts{Name: "extra"})),
		"extra 0", "go_goroutines ", `syphon_build_info{goversion="go`, `promhttp_metric_handler_errors_total{cause="gathering"} 0`,
		`syphon_pipeline_up{pipeline="idle"} 0`, `syphon_pipeline_wanted{pipeline="idle"} 0`, `!syphon_snapshot_age_seconds{pipeline="idle"}`,
		`syphon_pipeline_up{pipeline="p"} 0`, `syphon_pipeline_wanted{pipeline="p"} 1`, `syphon_pipeline_restarts_total{pipeline="p"} 2`,
		`syphon_snapshot_age_seconds{pipeline="p"} 10`,
		"syphon_target_up"+a+"1", "syphon_target_up"+b+"0", "syphon_status_errors"+b+"1",
		`syphon_tables{pipeline="p",state="new",target="a"} 3`, `syphon_tables{pipeline="p",state="stopped",target="a"} 0`,
		"syphon_log_held_bytes"+a+"4096", "syphon_log_active_bytes"+b+"512", "syphon_log_warnings"+a+"1", "syphon_spool_bytes"+a+"10\n", "syphon_spool_limit_bytes"+a+"100",
		"syphon_changes_total"+a+"5", "syphon_copied_rows_total"+a+"27", "syphon_backlog_rows"+a+"11", "syphon_lag_seconds"+a+"9",
		"syphon_verify_timestamp_seconds"+a+"1000", "syphon_copy_done_rows"+a+"25",
		"syphon_table_copy_done_rows"+second+"25", "syphon_table_copy_estimated_rows"+second+"50", "!syphon_table_copy_done_rows"+first,
		"syphon_table_set_aside_rows"+first+"1", "!syphon_table_set_aside_rows"+second, "syphon_table_replaced_values"+first+"6",
		"syphon_table_verify_differences"+first+"4", "syphon_table_verify_unrepaired_rows"+first+"2", "syphon_table_verify_failures"+first+"1",
		// What is not known is not zero.
		"!syphon_backlog_rows"+b, "!syphon_lag_seconds"+b, "!syphon_spool_bytes"+b, "!syphon_log_held_bytes"+b, "!syphon_set_aside_rows"+b,
		`syphon_table_state{pipeline="p",state="new",table="dbo.\"odd\\\n}é",target="a"} 1`,
		`syphon_table_state{pipeline="p",state="new",table="\"dbo.\\xff\"",target="a"} 1`,
		`syphon_table_state{pipeline="p",state="new",table="\"dbo.\\xfe\"",target="a"} 1`,
	)
}

func TestHandler_ManyTables(t *testing.T) {
	tables := make([]monitor.Table, 5000)
	for i := range tables {
		tables[i] = monitor.Table{Changes: 1, TableStatus: pipeline.TableStatus{
			Table: fmt.Sprintf("dbo.t%04d", i), State: pipeline.StateFollowing, Backlog: new(int64(2)), LagSeconds: new(600.0),
		}}
	}
	tables[4999].State = pipeline.StateStopped
	output := scrape(t, []Pipeline{{Name: "p", Snapshot: &monitor.Snapshot{Targets: []monitor.Target{{Name: "a", Tables: tables}}}}})
	const a = `{pipeline="p",target="a"} `
	expect(t, output, "syphon_changes_total"+a+"5000", "syphon_backlog_rows"+a+"10000", "syphon_tables_unlisted"+a+"4400",
		`syphon_table_state{pipeline="p",state="stopped",table="dbo.t4999",target="a"} 1`)
	if series := strings.Count(output, "\nsyphon_table_"); series != 3000 {
		t.Errorf("%d series of tables, want 3000", series)
	}
}

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"9420": "127.0.0.1:9420", ":9420": "127.0.0.1:9420", "0.0.0.0:0": "0.0.0.0:0", "[::1]:9420": "[::1]:9420", "host:80": "host:80",
		"": "", "host": "", "host:": "", "65536": "", "-1": "", "::1": "", "http://host:80": "",
	} {
		if got, ok := ParseAddress(text); ok != (want != "") || ok && got != want {
			t.Errorf("%q gives %q, %v", text, got, ok)
		}
	}
}

// Only an address that names a host may listen beyond loopback.
func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{"9420", ":1", "[]:1", "[::]:1", "a:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, ok := ParseAddress(text)
		host, _, err := net.SplitHostPort(address)
		if ok && (err != nil || host == "" || host != "127.0.0.1" && !strings.Contains(text, host)) {
			t.Errorf("%q gives %q: %v", text, address, err)
		}
	})
}
