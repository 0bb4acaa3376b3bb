package pipeline

import (
	"cmp"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// postgresNameBytes is where PostgreSQL silently cuts an identifier.
const postgresNameBytes = 63

var postgresSystemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

// identifier gives the target's name for a source's. A name that the user
// chose keeps its letter case.
func identifier(cfg *config.Pipeline, source, chosen string) string {
	if cfg.Target.Names == "lower" {
		source = strings.ToLower(source)
	}
	name := cmp.Or(chosen, source)
	if cfg.Target.Kind == config.Postgres && len(name) > postgresNameBytes {
		name = strings.ToValidUTF8(name[:postgresNameBytes], "")
	}
	return name
}

// identity is equal for two identifiers that the target takes as the same.
func identity(cfg *config.Pipeline, name string) string {
	if cfg.Target.Kind == config.SQLite {
		return strings.ToLower(name)
	}
	return name
}

func targetName(cfg *config.Pipeline, entry *config.Table, source change.Name) change.Name {
	switch cfg.Target.Kind {
	case config.Postgres:
		schema, table, qualified := strings.Cut(entry.Target, ".")
		if !qualified {
			schema, table = cfg.Target.Schema, entry.Target
		}
		if source.Schema == "dbo" {
			source.Schema = "public"
		}
		return change.Name{Schema: identifier(cfg, source.Schema, schema), Table: identifier(cfg, source.Table, table)}
	case config.SQLite:
		if source.Schema != "dbo" {
			source.Table = source.Schema + "_" + source.Table
		}
		return change.Name{Table: identifier(cfg, source.Table, entry.Target)}
	default:
		return source
	}
}

// targetNames gives the source's table for each name that is taken on the target.
type targetNames map[change.Name]change.Name

func (taken targetNames) add(cfg *config.Pipeline, t *Table) error {
	key := change.Name{Schema: t.Target.Schema, Table: identity(cfg, t.Target.Table)}
	if other, clash := taken[key]; clash && other != t.Source {
		return config.Errorf(t.Settings.Line, "tables %s and %s would both be %s on the target; give one of them a target",
			other, t.Source, t.Target)
	}
	taken[key] = t.Source
	return nil
}
