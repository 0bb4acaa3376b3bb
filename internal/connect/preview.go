package connect

import (
	"context"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/postgres"
	anywhere "github.com/syphon-cdc/syphon/internal/target/sqlanywhere"
	"github.com/syphon-cdc/syphon/internal/target/sqlite"
)

// Preview is [pipeline.Pipeline.Preview] for the kind of target that p has. It does
// not connect to the target.
func Preview(ctx context.Context, p *pipeline.Pipeline, names []string) ([]pipeline.TablePreview, error) {
	return p.Preview(ctx, names, func(table *change.Table) (pipeline.Draft, error) {
		switch t := &p.Config.Target; t.Kind {
		case config.Postgres:
			return postgres.Draft(table)
		case config.SQLite:
			return sqlite.Draft(table)
		case config.SQLAnywhere:
			return anywhere.Draft(table, t.Endpoint.User)
		default:
			return pipeline.Draft{Types: make([]string, len(table.Columns))}, nil
		}
	})
}
