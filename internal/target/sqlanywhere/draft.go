package sqlanywhere

import (
	"cmp"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/sqlany"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// Draft is a [pipeline.Drafter] for a login. Only the server can tell whether it has a
// type that the user chose.
func Draft(table *change.Table, user string) (d pipeline.Draft, err error) {
	for i, c := range table.Columns {
		declared, bad := declaredType(table, i)
		d.Types, err = append(d.Types, cmp.Or(declared, c.TargetType)), cmp.Or(err, bad)
	}
	if err == nil && table.Existing == change.Merge && len(table.Key) == 0 {
		err = rules.ErrMergeNoKey
	}
	if err != nil {
		return d, rules.Fault(table, err)
	}
	name := sqlany.QuoteName(ownedName(table, user))
	if d.Statements = []string{createSQL(table, name)}; len(table.Key) > 0 && !hasPrimaryKey(table) {
		d.Statements = append(d.Statements, uniqueIndexSQL(table, name))
	}
	return d, nil
}
