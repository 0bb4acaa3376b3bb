package metrics

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

// promtool runs Prometheus's own checker. Without it the test skips, but fails in CI.
func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	path, err := exec.LookPath("promtool")
	if err != nil {
		path, err = exec.LookPath("../../.tools/promtool")
	}
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal("promtool is not installed; run make test-deps")
	} else if err != nil {
		t.Skip("promtool is not installed; run make test-deps")
	}
	cmd := exec.Command(path, args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

var (
	family = regexp.MustCompile(`(?m)^# TYPE (\S+)`)
	// notMetric is the parts of an expression whose words are labels, values or functions.
	notMetric = regexp.MustCompile(`\{[^}]*\}|\[[^\]]*\]|\b(by|without|on|ignoring) \([^)]*\)|\w+\(|\b(and|or|unless|bool|sum|max)\b`)
	word      = regexp.MustCompile(`\b[a-zA-Z_]\w*`)
	// foreign are the metrics that Prometheus and the server add.
	foreign = []string{"up", "syphon_server_database_up", "syphon_server_peers", "syphon_server_pipelines_unheld"}
)

func families(t *testing.T) (names []string) {
	for _, match := range family.FindAllStringSubmatch(scrape(t, everything()), -1) {
		names = append(names, match[1])
	}
	return names
}

func checkNames(t *testing.T, expressions []string) {
	t.Helper()
	known := append(families(t), foreign...)
	for _, expression := range expressions {
		names := word.FindAllString(notMetric.ReplaceAllString(expression, " "), -1)
		if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(known, name) }) {
			t.Errorf("%s has %q, which are not all metrics", expression, names)
		}
	}
}

func TestOutput_PassesPromtoolAndIsDocumented(t *testing.T) {
	manual, ours := read(t, "docs/monitoring.md"), 0
	for _, name := range families(t) {
		if !strings.HasPrefix(name, "syphon_") {
			continue
		}
		if ours++; !strings.Contains(manual, "`"+name+"`") && !strings.Contains(manual, "`"+strings.Replace(name, "_table_", "_", 1)+"`") {
			t.Errorf("docs/monitoring.md lacks %s", name)
		}
	}
	if ours != len(catalog)+1 {
		t.Errorf("the sample has %d families, of %d and the build's", ours, len(catalog))
	}
	promtool(t, scrape(t, everything()), "check", "metrics")
}

type rule struct {
	Record string `json:"record"`
	Expr   string `json:"expr"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

func TestAlerts(t *testing.T) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations struct{ Summary, Description string }
			}
		}
	}
	if err := yaml.Unmarshal([]byte(read(t, "deploy/prometheus/alerts.yml")), &file); err != nil || len(file.Groups) == 0 {
		t.Fatalf("%d groups: %v", len(file.Groups), err)
	}
	cases, manual := read(t, "deploy/prometheus/alerts_test.yml"), read(t, "docs/monitoring.md")
	var expressions []string
	for _, group := range file.Groups {
		for _, r := range group.Rules {
			expressions = append(expressions, r.Expr)
			if !strings.Contains(cases, `alertname="`+r.Alert+`"`) || !strings.Contains(manual, r.Alert) || r.Annotations.Summary == "" || r.Annotations.Description == "" {
				t.Errorf("%s lacks a case, a line in the manual, a summary or a description", r.Alert)
			}
		}
	}
	checkNames(t, expressions)
	promtool(t, "", "test", "rules", "../../deploy/prometheus/alerts_test.yml")
}

// promtool parses the panels' queries as recording rules.
func TestDashboard(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(read(t, "deploy/grafana/syphon.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("%d panels: %v", len(dashboard.Panels), err)
	}
	variables := strings.NewReplacer("$pipeline", ".+", "$__rate_interval", "1m")
	group := ruleGroup{Name: "dashboard"}
	var expressions []string
	for _, panel := range dashboard.Panels {
		for _, query := range panel.Targets {
			expressions = append(expressions, query.Expr)
			group.Rules = append(group.Rules, rule{Record: "query", Expr: variables.Replace(query.Expr)})
		}
	}
	checkNames(t, expressions)
	path := filepath.Join(t.TempDir(), "rules.yml")
	text, err := json.Marshal(map[string][]ruleGroup{"groups": {group}})
	if err == nil {
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "check", "rules", "--lint=none", path)
}
