package store

import (
	"context"

	"github.com/syphon-cdc/syphon/internal/server/api"
)

// Record adds to the audit log, and returns the entry's ID.
func (s *Store) Record(ctx context.Context, e api.AuditEntry) (int64, error) {
	return one(ctx, s.durable, only[int64], `insert into audit (at, user_name, address, action, subject, detail, status)
		values ({now}, $1, $2, $3, $4, $5, $6) returning id`, e.User, e.Address, e.Action, e.Subject, e.Detail, e.Status)
}

// Conclude completes an entry that was recorded before its call was carried out.
func (s *Store) Conclude(ctx context.Context, e api.AuditEntry) error {
	return s.durable.exec(ctx, "update audit set subject = $1, detail = $2, status = $3 where id = $4 and status = 0", e.Subject, e.Detail, e.Status, e.ID)
}

// Audit lists entries, newest first, whose IDs are below before unless that is 0.
func (s *Store) Audit(ctx context.Context, before int64, limit int) ([]api.AuditEntry, error) {
	if before == 0 {
		before = 1 << 62
	}
	return list(ctx, s.durable, func(e *api.AuditEntry) []any {
		return []any{&e.ID, moment(&e.At), &e.User, &e.Address, &e.Action, &e.Subject, &e.Detail, &e.Status}
	}, "select id, at, user_name, address, action, subject, detail, status from audit where id < $1 order by id desc limit $2", before, limit)
}
