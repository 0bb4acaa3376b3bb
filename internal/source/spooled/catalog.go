package spooled

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/spool"
)

// Marking is a table as its capture knows it now.
type Marking struct {
	Name change.Name
	// Token is what a Position's Marking must be.
	Token string
}

// catalog is when the reader last looked at the source's.
type catalog struct {
	// described is the end of the spool when all members were last described. No DDL
	// up to there is news.
	described spool.Position
	watched   time.Time
}

// watchCatalog describes the members that are new, and now and then makes sure that
// all are still marked.
func (r *Reader) watchCatalog(ctx context.Context) []*pipeline.Delivery {
	isNew := func(f *feed) bool { return !f.described }
	if !slices.ContainsFunc(r.members, isNew) && time.Since(r.catalog.watched) < cmp.Or(r.options.Config.Verify.Watch, time.Minute) {
		return nil
	}
	return r.describe(ctx, isNew)
}

// describeBy is for a sign of DDL in the transaction at that place.
func (r *Reader) describeBy(ctx context.Context, place []byte) []*pipeline.Delivery {
	if spool.Position(place) <= r.catalog.described {
		return nil
	}
	end, _ := r.ledger.End()
	failed := r.describe(ctx, func(*feed) bool { return true })
	if failed == nil {
		r.catalog.described = end.Place
	}
	return failed
}

// describe returns a delivery for each member that is no longer as it was attached.
// It compares the columns only of those that are chosen.
func (r *Reader) describe(ctx context.Context, chosen func(*feed) bool) []*pipeline.Delivery {
	markings, err := r.options.Origin.Markings(ctx)
	var objects []pipeline.Object
	for _, f := range r.members {
		if o := f.table.Definition.Object; chosen(f) && markings[o.ID].Name == o.Name {
			objects = append(objects, o)
		}
	}
	var definitions []*pipeline.Definition
	if err == nil && len(objects) > 0 {
		definitions, err = r.options.Source.Describe(ctx, objects)
	}
	now := map[int64]*pipeline.Definition{}
	for _, d := range definitions {
		now[d.ID] = d
	}
	r.catalog.watched = time.Now()
	return r.failures(func(f *feed) error {
		was := f.table.Definition
		switch m, is := markings[was.ID], now[was.ID]; {
		case err != nil:
			return err
		case m.Name != was.Name, m.Token != f.marking:
			return pipeline.ErrRedefined
		case is != nil && (!slices.Equal(is.Columns, was.Columns) || !slices.Equal(is.NaturalKey(), was.NaturalKey())):
			return pipeline.ErrRedefined
		}
		f.described = true
		return nil
	})
}
