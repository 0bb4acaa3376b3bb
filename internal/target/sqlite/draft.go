package sqlite

import (
	"errors"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// Draft is a [pipeline.Drafter].
func Draft(table *change.Table) (d pipeline.Draft, err error) {
	for _, c := range table.Columns {
		d.Types = append(d.Types, declaredType(c))
	}
	for _, f := range inspect(table, new(relation)).findings {
		if f.Severity == pipeline.Unmet {
			return d, rules.Fault(table, errors.New(f.Message))
		}
	}
	if d.Statements = []string{createSQL(table)}; len(table.Key) > 0 && !hasPrimaryKey(table) {
		d.Statements = append(d.Statements, addKeySQL(table))
	}
	return d, nil
}
