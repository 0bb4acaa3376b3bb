package repagent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/spool"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// catalog is when the reader last looked at the source's.
type catalog struct {
	// described is the end of the spool when all members were last described. No DDL
	// up to there is news.
	described spool.Position
	watched   time.Time
}

// watchCatalog describes the members that are new, and now and then makes sure that
// all are still marked.
func (r *reader) watchCatalog(ctx context.Context) []*pipeline.Delivery {
	isNew := func(f *feed) bool { return !f.described }
	if !slices.ContainsFunc(r.members, isNew) && time.Since(r.catalog.watched) < cmp.Or(r.config.Verify.Watch, time.Minute) {
		return nil
	}
	return r.describe(ctx, isNew)
}

// describeBy is for a sign of DDL in the transaction at that place.
func (r *reader) describeBy(ctx context.Context, place []byte) []*pipeline.Delivery {
	if spool.Position(place) <= r.catalog.described {
		return nil
	}
	end, _ := r.ledger.end()
	failed := r.describe(ctx, func(*feed) bool { return true })
	if failed == nil {
		r.catalog.described = end.place
	}
	return failed
}

// describe returns a delivery for each member that is no longer as it was attached.
// It compares the columns only of those that are chosen.
func (r *reader) describe(ctx context.Context, chosen func(*feed) bool) []*pipeline.Delivery {
	markings, err := r.markings(ctx, "1 = 1")
	var objects []pipeline.Object
	for _, f := range r.members {
		if o := f.table.Definition.Object; chosen(f) && markings[o.ID].name == o.Name {
			objects = append(objects, o)
		}
	}
	var definitions []*pipeline.Definition
	if err == nil && len(objects) > 0 {
		definitions, err = r.source.Describe(ctx, objects)
	}
	now := map[int64]*pipeline.Definition{}
	for _, d := range definitions {
		now[d.ID] = d
	}
	r.catalog.watched = time.Now()
	return r.failures(func(f *feed) error {
		was := f.table.Definition
		switch m, is := markings[was.ID], now[was.ID]; {
		case err != nil && !errors.Is(err, errNotSetUp):
			return err
		case m.name != was.Name, !m.marked, m.token != f.at.marking:
			return pipeline.ErrRedefined
		case is != nil && (!slices.Equal(is.Columns, was.Columns) || !slices.Equal(is.NaturalKey(), was.NaturalKey())):
			return pipeline.ErrRedefined
		}
		f.described = true
		return nil
	})
}

// warnOfStrangers names each table that has had changes in the log and is not ours.
// The log goes by names, so it may be one of ours under a name that it no longer has.
func (c *Capture) warnOfStrangers(ctx context.Context) {
	strangers := map[string]*tally{}
	c.ledger.mu.Lock()
	for name, t := range c.ledger.tallies {
		if t.name == (change.Name{}) && t.received > 0 && !t.reported {
			strangers[name] = t
		}
	}
	c.ledger.mu.Unlock()
	if len(strangers) == 0 {
		return
	}
	markings, err := c.markings(ctx, "1 = 1")
	if err != nil {
		return // they are left for the next look
	}
	for _, m := range markings {
		delete(strangers, c.logName(m.name))
	}
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	for name, t := range strangers {
		t.reported = true
		c.log.Warn("the log has changes of a table that is not followed; if that was a passing name of one that is, run `syphon verify --repair FILE`, "+
			"and if it is marked for nothing, unmark it with sp_setreptable",
			"table", string(charset.AppendReplacing(nil, []byte(strings.Replace(name, "\x00", ".", 1)), 1, c.codec.AppendDecode)))
	}
}
