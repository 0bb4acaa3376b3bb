package sqlanywhere

import (
	"context"

	"github.com/syphon-cdc/syphon/internal/query"
)

var _ query.Database = (*Target)(nil)

// Dialect implements [query.Database].
func (t *Target) Dialect() query.Dialect { return query.SQLAnywhere }

// Select implements [query.Database].
func (t *Target) Select(ctx context.Context, statement query.Statement, sheet *query.Sheet) error {
	return t.aside.Select(ctx, statement, sheet)
}
