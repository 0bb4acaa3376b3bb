package postgres

import (
	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// Draft is a [pipeline.Drafter]. Only the server can tell whether it has a type that
// the user chose.
func Draft(table *change.Table) (d pipeline.Draft, err error) {
	for _, c := range table.Columns {
		if d.Types = append(d.Types, declaredType(c)); c.TargetType != "" && err == nil {
			if bad := checkTypeName(c.TargetType); bad != nil {
				err = &change.TableError{Table: table.Source, Column: c.Source, Err: bad}
			}
		}
	}
	if err == nil && table.Existing == change.Merge && len(table.Key) == 0 {
		err = rules.Fault(table, rules.ErrMergeNoKey)
	}
	if err != nil {
		return d, err
	}
	// A run makes the schema only if it is missing, which takes a right that few have.
	if schemaOf(table.Target) != "public" {
		d.Statements = append(d.Statements, createSchemaSQL(table))
	}
	if d.Statements = append(d.Statements, createSQL(table)); len(table.Key) > 0 {
		d.Statements = append(d.Statements, new(relation).addKey(table))
	}
	return d, nil
}
