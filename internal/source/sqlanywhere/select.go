package sqlanywhere

import (
	"context"

	"github.com/syphon-cdc/syphon/internal/query"
)

var _ query.Database = (*Source)(nil)

// Dialect implements [query.Database].
func (s *Source) Dialect() query.Dialect { return query.SQLAnywhere }

// Select implements [query.Database].
func (s *Source) Select(ctx context.Context, statement query.Statement, sheet *query.Sheet) error {
	return s.db.Select(ctx, statement, sheet)
}
