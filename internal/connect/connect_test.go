package connect_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
)

func TestOpen_ConfinesSQLite(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside.db")
	const text = "{name: p, source: {url: 'ase://u@127.0.0.1/d'}, target: {url: 'sqlite:t.db'}, tables: t}"
	cfg, err := config.ParseConfined([]byte(text), dir, &config.Limits{Write: []string{dir}})
	if err != nil {
		t.Fatal(err)
	}
	exec := func(sql string) error {
		p, closePipeline, err := connect.Open(t.Context(), cfg, connect.Options{Log: slog.New(slog.DiscardHandler)})
		if err != nil || p.TargetErr != nil {
			t.Fatal(err, p.TargetErr)
		}
		defer closePipeline()
		return p.Target.Exec(t.Context(), strings.ReplaceAll(sql, "OUTSIDE", outside))
	}
	for _, sql := range []string{"create table t (n); insert into t values (1); analyze; pragma optimize", " VACUUM;\n"} {
		if err := exec(sql); err != nil {
			t.Errorf("%s: %v", sql, err)
		}
	}
	for _, sql := range []string{
		"attach 'OUTSIDE' as o; create table o.t (n)", "attach '' || 'OUTSIDE' as o; create table o.t (n)", "vacuum into 'OUTSIDE'", "vacuum; vacuum into 'OUTSIDE'",
		"select load_extension('OUTSIDE')", "pragma Temp_Store_Directory = ''", "pragma hard_heap_limit = 0",
	} {
		if err := exec(sql); err == nil || !strings.Contains(err.Error(), "cannot reach beyond") {
			t.Errorf("%s: got %v", sql, err)
		}
	}
	if _, err := os.Stat(outside); err == nil {
		t.Fatal("a file was made outside")
	}
	cfg.Confined = false
	if err := exec("vacuum into 'OUTSIDE'"); err != nil {
		t.Errorf("unconfined: %v", err)
	}
}

func TestGroup_ConfinesPostgres(t *testing.T) {
	t.Setenv("PGDATABASE", "servers")
	cfg, err := config.ParseConfined([]byte("{name: p, source: {url: 'ase://u@127.0.0.1/d'}, target: {url: 'postgres://u@127.0.0.1'}, tables: t}"), t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	group, closeSource, err := connect.Group(cfg, connect.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer closeSource()
	if got := group[0].Address; got != "postgres://127.0.0.1:5432/u" {
		t.Errorf("the target is %s", got)
	}
}
