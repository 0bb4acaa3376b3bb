package logscan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
)

var errStartedAnew = change.Transient(errors.New("the log has started anew meanwhile"))

// AwaitWriters implements [pipeline.Capture].
func (c *Capture) AwaitWriters(ctx context.Context, t *pipeline.Table) error {
	_, err := c.source.Locked(ctx, t.Source, "select 1")
	return err
}

// shapeOf fails with ErrRedefined unless the table still has the columns of its definition.
func (c *Station) shapeOf(ctx context.Context, t *pipeline.Table) (*shape, error) {
	object := int32(t.Definition.ID)
	shapes, err := c.host.readShapes(ctx, c.source, []int32{object})
	if err != nil {
		return nil, err
	}
	s := shapes[object]
	if s == nil || slices.ContainsFunc(t.Definition.Columns, func(def pipeline.ColumnDefinition) bool {
		return !def.Computed && !slices.ContainsFunc(s.columns, func(c column) bool { return c.name == def.Name })
	}) {
		return nil, pipeline.ErrRedefined
	}
	return s, nil
}

// paged reports whether the table's updates are completed from its pages. One that
// somebody else has marked needs that no more than one of ours.
func (c *Station) paged(s *shape) bool { return !c.settings.LogScan.Mark && !s.marked }

// awaitPoll returns once one that began after the call has ended.
func (c *Station) awaitPoll(ctx context.Context) error {
	goal := c.scanner.retry()
	for wait := time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
		if last, anchored := c.ledger.End(); anchored && goal.Load() > 0 && last.Beat >= goal.Load() {
			return nil
		}
		if _, trouble := c.scanner.condition(); trouble != nil || c.ledger.Jammed() != nil {
			return cmp.Or(trouble, c.ledger.Jammed(), errStartedAnew)
		}
		if !spooled.Pause(ctx, wait, nil) {
			return ctx.Err()
		}
	}
}

// Begin implements [pipeline.Capture]. No changes are kept from before it.
//
// The table's changes are spooled first. Then its open transactions are waited out, since
// the spool lacks what they wrote before that, and its position is after them.
func (c *Capture) Begin(ctx context.Context, t *pipeline.Table, _ pipeline.Owner, how pipeline.Waiting, confirm pipeline.Confirm) (pipeline.Position, error) {
	if err := confirm(ctx); err != nil {
		return "", err
	}
	s, err := c.shapeOf(ctx, t)
	if err == nil {
		err = c.regainPoint(ctx)
	}
	if err != nil {
		return "", err
	}
	if was, known := c.objects.Swap(t.Source, s.object); known && was != s.object {
		c.account.Forget(logName(was.(int32)))
	}
	name, now := nameOf(t.Source, s.object), s.marking(keyIndex(t))
	// What the table has waiting must not keep the spool too full for a poll.
	if how != pipeline.RereadWaiting {
		c.account.Forget(name.Log)
	}
	if err := c.awaitPoll(ctx); err != nil {
		return "", err
	}
	// A copy over older rows does not show what has been deleted since they were written.
	kept := c.account.Kept(name)
	if was, ok := parseMarking(kept.Marking); ok && how == pipeline.RereadWaiting && s.reads(was.tag) {
		return format.Encode(kept), c.AwaitWriters(ctx, t)
	}
	_, err = c.beginHere(ctx, now, name, false)
	if err == nil {
		err = c.AwaitWriters(ctx, t)
	}
	if err == nil {
		err = c.awaitPoll(ctx)
	}
	if err != nil {
		return "", err
	}
	return c.beginHere(ctx, now, name, true)
}

// beginHere keeps the table's changes from the spool's end. With again, they must have
// been kept up to there.
func (c *Capture) beginHere(ctx context.Context, m marking, name spooled.Name, again bool) (text pipeline.Position, _ error) {
	err := c.inTurn(ctx, func() error {
		end, anchored := c.ledger.End()
		if !anchored || end.Resume == (spooled.Resume{}) || again && c.account.Kept(name).Place == "" {
			return errStartedAnew
		}
		at := spooled.Position{Point: end, Epoch: c.scanner.epochName(), Marking: m.String()}
		c.account.Begin(name, at)
		text = format.Encode(at)
		return nil
	})
	return text, err
}

// Snapshot implements [pipeline.LogCapture]. It is only for a table without a key.
func (c *Capture) Snapshot(context.Context, *pipeline.Table, int) (pipeline.Snapshot, error) {
	return nil, errors.New(keyless)
}

// Attach implements [pipeline.Capture].
func (c *Capture) Attach(ctx context.Context, t *pipeline.Table, _ pipeline.Owner, stored pipeline.Position, reread bool) error {
	at, was, err := parsePosition(stored)
	if err != nil {
		return err
	}
	s, err := c.shapeOf(ctx, t)
	switch {
	case err != nil:
		return err
	case was.object != s.object:
		return t.Gap("it has been dropped and created again")
	case !s.reads(was.tag):
		return t.Gap("it has been altered so that its rows are stored another way, or a column has been renamed, and the log does not show which rows are from before")
	}
	if err := c.confirmPages(ctx, t, s); err != nil {
		return err
	}
	c.objects.Store(t.Source, s.object)
	c.keys.Store(s.object, keyIndex(t))
	d, now := newDecoder(c.host, s, t), s.marking(keyIndex(t))
	a := spooled.Attachment{Table: t, Name: nameOf(t.Source, s.object), At: at, Reread: reread, Images: d, Converges: c.paged(s), KeyIndex: keyIndex(t)}
	a.Marking, a.Doubt = now.String(), now.doubt(was, t.Settings.Where != "")
	if filter, err := ase.TableFilter(t); err != nil {
		return err
	} else if filter != nil {
		a.Judge = &judge{Court: logged.NewCourt(c.source, t, filter), decoder: d, columns: filter.Columns()}
	}
	a.Goal = c.scanner.retry()
	return c.Feed(a)
}

func keyIndex(t *pipeline.Table) string {
	var columns []string
	for _, i := range t.Key {
		columns = append(columns, t.Column(i).Name)
	}
	return indexKey(columns)
}
