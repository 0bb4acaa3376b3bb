package selftest

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
)

// LoadSource reads the source section of a pipeline file. The rest may be
// absent or unusable, as when the target's password is not at hand.
func LoadSource(path string) (*config.Source, error) {
	cfg, err := config.Load(path)
	if err == nil {
		return &cfg.Source, nil
	}
	section := sourceSection(path)
	dir, dirErr := filepath.Abs(filepath.Dir(path))
	if section == "" || dirErr != nil {
		return nil, err
	}
	if cfg, err = config.Parse([]byte(section+"\nname: selftest\ntarget: {url: 'jsonl:-'}\ntables: [none]\n"), dir); err != nil {
		if e, ok := errors.AsType[*config.Error](err); ok {
			e.File = path
		}
		return nil, err
	}
	return &cfg.Source, nil
}

var topLevelKey = regexp.MustCompile(`^["']?(\w+)["']?\s*:`)

// sourceSection returns the file with all other sections blanked, so that lines
// keep their numbers. It is empty if it finds no such section.
func sourceSection(path string) string {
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
			inside = m[1] == "source"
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
