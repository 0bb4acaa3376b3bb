package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/contain"
)

// VerifyOptions are the choices for one comparison.
type VerifyOptions struct {
	// Repair has the rows that differ written again.
	Repair bool
	// Restart does not take up a comparison that was stopped.
	Restart bool
	// Limit is how many differences are listed for each table.
	Limit int
	// Progress may be nil.
	Progress Progress
}

// Verify compares every row of the tables that args name, or of all. Without
// Repair it changes nothing on either side. A table that cannot be compared has an
// error in the report.
func (p *Pipeline) Verify(ctx context.Context, args []string, options VerifyOptions) (*Report, error) {
	if _, ok := p.Target.(Mirror); !ok {
		return nil, errNoMirror
	}
	tables, all, err := p.chooseTables(ctx, args)
	if err != nil {
		return nil, err
	}
	d := p.openDesk(ctx, tables, all, options.Repair)
	defer d.close()
	return d.verify(ctx, tables, options, "verify", "", d.compareAll)
}

// verification is a Verify under way.
type verification struct {
	VerifyOptions
	purpose, occasion string

	mu         sync.Mutex
	workspaces []*workspace
}

// verify has compare fill the report of each table. The work is kept only if ctx
// ends first, for a later call with the same purpose and occasion.
func (d *desk) verify(ctx context.Context, tables []*Table, options VerifyOptions, purpose, occasion string, compare func(context.Context, *verification, *inquest) error) (*Report, error) {
	v := &verification{VerifyOptions: options, purpose: purpose, occasion: occasion}
	report := &Report{Name: d.Config.Name, Tables: make([]*TableReport, len(tables))}
	var group errgroup.Group
	group.SetLimit(d.Config.Copy.Tables)
	for i, t := range tables {
		group.Go(contain.Task(ctx, func() error {
			q, err := d.inquest(ctx, t, v.Limit)
			if err == nil {
				err = compare(ctx, v, q)
			}
			if report.Tables[i] = q.report; err != nil {
				q.report.Error = asFault(t, err).Error()
			}
			return ctx.Err()
		}))
	}
	err := group.Wait()
	for _, w := range v.workspaces {
		w.close(err != nil)
	}
	if errors.Is(err, contain.ErrPanicked) {
		return nil, err // a table may have no report
	}
	report.Equal = report.Err() == nil
	return report, err
}

// inquest has a report even if it fails.
func (d *desk) inquest(ctx context.Context, t *Table, limit int) (*inquest, error) {
	state := d.states.of(t.Source)
	blank, err := (&comparison{table: t}).newInquest(limit), d.comparable(t, state)
	if err != nil {
		return blank, err
	}
	c, err := d.newComparison(ctx, t, state.record, d.rations, d.waiterFor(t), d.retryPatiently)
	if err != nil {
		return blank, err
	}
	q := c.newInquest(limit)
	if reason := state.stopped(); reason != "" && !d.mayWrite {
		q.report.Note = "it is stopped, so it will not stay current: " + reason
	}
	return q, nil
}

func (p *Pipeline) comparable(t *Table, state *tableState) error {
	switch altered := p.alterationOf(t, state); {
	case !state.copied():
		return errors.New("its copy has not been made yet; let `syphon run FILE` finish it first")
	case altered.refusal != "":
		return errors.New(altered.refusal)
	case len(altered.carried) > 0 && state.stopped() != "":
		return errors.New("it is stopped: " + state.stopped())
	case len(altered.carried) > 0:
		return errors.New(altered.carried[0] + "; let `syphon run FILE` carry that to the target first")
	}
	return nil
}

func (v *verification) scan(ctx context.Context, q *inquest) error {
	w, err := q.openWorkspace(v.purpose, v.occasion)
	if err == nil && w.Resumed && v.Restart {
		w.close(false)
		w, err = q.openWorkspace(v.purpose, v.occasion)
	}
	if err != nil {
		return err
	}
	if err = q.run(ctx, w, v.Progress); ctx.Err() == nil && (err != nil || q.report.Found() > 0) {
		w.close(false) // what was found may be mended before the next try
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.workspaces = append(v.workspaces, w); err != nil {
		return err
	}
	return w.RecordEqual(q.report.Rows)
}

// compareAll compares every row, and repairs if that is asked for.
func (d *desk) compareAll(ctx context.Context, v *verification, q *inquest) error {
	t := q.table
	if v.Repair {
		if reason := d.states.of(t.Source).control.halt(); reason != nil {
			return reason
		}
		q.mend = func(ctx context.Context, keys, sweep []change.Key) error { return d.handOver(ctx, t, keys, sweep) }
	}
	if err := v.scan(ctx, q); err != nil || !v.Repair {
		return err
	}
	if q.Multiset && q.report.Found() > 0 {
		if err := d.repairByReload(ctx, v, q); err != nil {
			return err
		}
	}
	state, err := d.stateOf(ctx, t)
	switch {
	case err != nil:
		return err
	case state.doubt != nil && d.assisting():
		err = d.audit(ctx, t) // no other process is there to settle it
	case state.verdict != nil:
		err = d.Target.Request(ctx, []Entry{state.entry("verdict", marshal(q.report.verdict()))})
	}
	return err
}

func (d *desk) repairByReload(ctx context.Context, v *verification, q *inquest) error {
	if !q.record.reloadable() {
		q.report.Note = "its rows cannot be found by key, so only a reload can repair it, and it was started without a copy"
		return nil
	}
	if err := d.reload(ctx, q.table); err != nil {
		return err
	}
	again := q.newInquest(0)
	w, err := q.openWorkspace(v.purpose, rand.Text())
	if err != nil {
		return err
	}
	defer w.close(false)
	if err := again.run(ctx, w, v.Progress); err != nil {
		return err
	}
	q.report.Note, q.report.Repaired = "its rows cannot be found by key, so it was reloaded", max(q.report.Found()-again.report.Found(), 0)
	return nil
}
