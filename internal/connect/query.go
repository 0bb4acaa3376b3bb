package connect

import (
	"cmp"
	"context"
	"errors"

	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/query"
)

// QuerySource runs one SELECT on the source. Other SQL fails with a *query.Refusal.
func QuerySource(ctx context.Context, p *pipeline.Pipeline, sql string, limits query.Limits) (*query.Result, error) {
	db, ok := p.Source.(query.Database)
	if !ok {
		return nil, query.Refusef("this source runs no SQL")
	}
	return query.Run(ctx, db, sql, limits)
}

// QueryTarget is QuerySource for the target, which must be connected.
func QueryTarget(ctx context.Context, p *pipeline.Pipeline, sql string, limits query.Limits) (*query.Result, error) {
	if p.Target == nil && !p.Config.Target.Kind.Streams() {
		return nil, cmp.Or(p.TargetErr, errors.New("the target is not connected"))
	}
	db, ok := p.Target.(query.Database)
	if !ok {
		return nil, query.Refusef("this target is a stream of events, and runs no SQL; query the source instead")
	}
	return query.Run(ctx, db, sql, limits)
}
