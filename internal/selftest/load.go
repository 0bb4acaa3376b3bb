package selftest

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/source/ase/repagent"
)

// LoadSource reads the source section of a pipeline file. The rest may be
// absent or unusable, as when the target's password is not at hand. For a log, the
// result names the pipeline's entry in the interfaces file.
func LoadSource(path string) (*config.Source, error) {
	cfg, err := config.Load(path)
	if err != nil {
		cfg, err = loadSections(path, err, standInName+standInTarget, "source")
		// The entry's name then comes from the pipeline's.
		if err == nil && usesAgent(&cfg.Source) && cfg.Source.RepAgent.Server == "" {
			cfg, err = loadSections(path, nil, standInTarget, "source", "name")
		}
	}
	if err != nil {
		return nil, err
	}
	return SourceOf(cfg), nil
}

// SourceOf is LoadSource for a file that has been loaded.
func SourceOf(cfg *config.Pipeline) *config.Source {
	source := cfg.Source
	if usesAgent(&source) {
		source.RepAgent.Server = repagent.ServerName(cfg)
	}
	return &source
}

func usesAgent(s *config.Source) bool { return byAgent(s.Capture) }

// LoadTarget reads the target section of a file whose source can be loaded. It returns
// the first that is SQL Anywhere, or nil, and fails only if one seems to be.
func LoadTarget(path string) (*config.Target, error) {
	cfg, err := config.Load(path)
	if err != nil {
		cfg, err = loadSections(path, err, standInName, "source", "target", "targets")
	}
	switch {
	case err != nil && strings.Contains(sections(path, []string{"target", "targets"}), "sqlanywhere://"):
		return nil, err
	case err != nil:
		return nil, nil
	}
	for _, view := range cfg.ByTarget() {
		if view.Target.Kind == config.SQLAnywhere {
			return &view.Target, nil
		}
	}
	return nil, nil
}

const (
	standInName   = "name: selftest\n"
	standInTarget = "target: {url: 'jsonl:-'}\n"
)

// loadSections parses some sections of a file, with lines that stand in for
// others. If it finds none, it fails with absent.
func loadSections(path string, absent error, standIn string, names ...string) (*config.Pipeline, error) {
	text := sections(path, names)
	dir, err := filepath.Abs(filepath.Dir(path))
	if absent != nil && (text == "" || err != nil) {
		return nil, absent
	}
	cfg, err := config.Parse([]byte(text+"\n"+standIn+"tables: [none]\n"), dir)
	if e, ok := errors.AsType[*config.Error](err); ok {
		e.File = path
	}
	return cfg, err
}

var topLevelKey = regexp.MustCompile(`^["']?(\w+)["']?\s*:`)

// sections returns the file with all other sections blanked, so that lines
// keep their numbers. It is empty if it finds no such section.
func sections(path string, names []string) string {
	const limit = 1 << 20
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, limit))
	if err != nil || len(data) == limit {
		return ""
	}
	var b strings.Builder
	inside, found := false, false
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		if m := topLevelKey.FindStringSubmatch(line); m != nil {
			inside = slices.Contains(names, m[1])
		}
		if found = found || inside; !inside {
			line = "\n"
		}
		b.WriteString(line)
	}
	if !found {
		return ""
	}
	return b.String()
}
