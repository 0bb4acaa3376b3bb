package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/contain"
)

// CutoverOptions are the choices for one cutover, or its preparation.
type CutoverOptions struct {
	// Quiet is how long the source must go without a write.
	Quiet time.Duration
	// Full compares every row, even of a table that has been prepared.
	Full bool
	// Restart does not take up a preparation that was stopped.
	Restart bool
	// Limit and Progress are as for Verify.
	Limit    int
	Progress Progress
	// Compared is given the report of the comparison. Ready is called once the
	// target may be used.
	Compared func(*Report)
	Ready    func()
}

// PlanCutover returns the work that the target's schema still needs, and changes nothing.
func (p *Pipeline) PlanCutover(ctx context.Context) (*CutoverPlan, error) {
	tables, _, err := p.chooseTables(ctx, nil)
	if err != nil {
		return nil, err
	}
	return p.planCutover(ctx, tables)
}

func (p *Pipeline) planCutover(ctx context.Context, tables []*Table) (plan *CutoverPlan, err error) {
	target, ok := p.Target.(Finisher)
	if !ok {
		return nil, errNoCutover
	}
	err = p.retryBriefly(ctx, func() error {
		schema, err := p.Source.Survey(ctx, tables)
		if err != nil {
			return err
		}
		shareSchema(schema)
		if plan, err = target.PlanCutover(ctx, schema); err == nil {
			plan.Left = slices.Concat(schema.Left, plan.Left)
		}
		return err
	})
	return plan, err
}

var errNoCutover = errors.New("this target has no tables to cut over to; that needs a SQL target")

// cutoverDesk is for all of the pipeline's tables, which must have been copied.
func (p *Pipeline) cutoverDesk(ctx context.Context) (*desk, error) {
	if _, ok := p.Target.(Finisher); !ok {
		return nil, errNoCutover
	}
	tables, all, err := p.chooseTables(ctx, nil)
	if err != nil {
		return nil, err
	}
	if all.of(wholePipeline).control.cutOver {
		// What has come to match a pattern since, or been torn down, has no part in it.
		tables = slices.DeleteFunc(tables, func(t *Table) bool { return !all.of(t.Source).copied() })
	}
	for _, t := range tables {
		state := all.of(t.Source)
		if err := p.comparable(t, state); err != nil {
			return nil, asFault(t, err)
		}
		if reason := state.control.halt(); reason != nil && !state.control.cutOver {
			return nil, asFault(t, reason)
		}
	}
	plan, err := p.planCutover(ctx, tables)
	if err != nil {
		return nil, err
	}
	if len(plan.Unmet) > 0 {
		return nil, errors.Join(plan.Unmet...)
	}
	return p.openDesk(ctx, tables, all, true), nil
}

// PrepareCutover does all that takes time which grows with the tables, while the
// source is in use. From then on the keys that change are noted, so that Cutover
// need compare only those. It returns what will not be carried to the target.
func (p *Pipeline) PrepareCutover(ctx context.Context, options CutoverOptions) ([]change.Leftover, error) {
	d, err := p.cutoverDesk(ctx)
	if err != nil {
		return nil, err
	}
	defer d.close()
	if err := d.states.of(wholePipeline).control.halt(); err != nil {
		return nil, err
	}
	if err := d.auditAll(ctx); err != nil {
		return nil, err
	}
	plan, err := p.planCutover(ctx, d.tables)
	if err != nil {
		return nil, err
	}
	unbuilt := p.carry(ctx, plan.Prepare, p.Config.Copy.Writers)
	token, err := d.track(ctx)
	if err != nil {
		return nil, errors.Join(unbuilt, err)
	}
	for _, t := range d.tables {
		if !t.Follows {
			p.Log.Warn("its changes are not captured, so it is left for the cutover to compare whole", "table", t.Source)
		}
	}
	followed := following(d.tables)
	report, err := d.verify(ctx, followed, VerifyOptions{Limit: options.Limit, Progress: options.Progress, Restart: options.Restart}, "prepare", token,
		func(ctx context.Context, v *verification, q *inquest) error {
			if q.Multiset {
				p.Log.Warn("its rows cannot be found by key, so the cutover must compare it whole again", "table", q.table.Source)
			}
			return v.scan(ctx, q)
		})
	if err != nil {
		return nil, err
	}
	if len(followed) > 0 {
		options.Compared(report)
	}
	var entries []Entry
	for i, t := range followed {
		if r := report.Tables[i]; r.Error == "" && r.Found() == 0 {
			entries = append(entries, Entry{Key: keyOf(controlPrefix, t.Source, "prepared"), Value: d.preparation(t, token)})
		}
	}
	return plan.Left, errors.Join(unbuilt, AdviseRepair(report.Err()), p.Target.Request(ctx, entries))
}

// Cutover hands the target over to its users, once the source has stopped being
// written. No run writes to the target afterwards. It may be called again to
// finish the schema, and returns what is not carried to the target.
func (p *Pipeline) Cutover(ctx context.Context, options CutoverOptions) ([]change.Leftover, error) {
	d, err := p.cutoverDesk(ctx)
	if err != nil {
		return nil, err
	}
	defer d.close()
	again := d.states.of(wholePipeline).control.cutOver
	if !again {
		if err := d.handTargetOver(ctx, options); err != nil {
			return nil, err
		}
	}
	plan, err := p.planCutover(ctx, d.tables)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(p.carry(ctx, plan.Prepare, p.Config.Copy.Writers), p.carry(ctx, plan.Switch, 1)); err != nil {
		return plan.Left, fmt.Errorf("%w\nthe rows are cut over; run this again to finish the schema", err)
	}
	// Someone who runs it again has been told, and may have moved the changes.
	late := d.checkLateWrites(ctx)
	if late != nil && again {
		p.Log.Warn(late.Error())
		late = nil
	}
	if late == nil {
		options.Ready()
	}
	return plan.Left, errors.Join(late, p.carry(ctx, plan.Afterwards, p.Config.Copy.Writers), d.Target.(Mirror).DropNotes(ctx, changedPrefix))
}

// handTargetOver makes sure that the two sides are equal and will stay so, and
// then stops the writers for good.
func (d *desk) handTargetOver(ctx context.Context, options CutoverOptions) error {
	d.Log.Info("delivering the last changes")
	if err := d.auditAll(ctx); err != nil {
		return err
	}
	plan, err := d.planCutover(ctx, d.tables)
	if err == nil {
		err = d.carry(ctx, plan.Prepare, d.Config.Copy.Writers)
	}
	if err != nil {
		return fmt.Errorf("%w\nnothing has been cut over", err)
	}
	drained, err := d.drained(ctx)
	if err != nil {
		return err
	}
	d.Log.Info("making sure that writes have stopped", "for", options.Quiet)
	if err := sleep(ctx, options.Quiet); err != nil {
		return err
	}
	if err := d.stillAt(ctx, drained); err != nil {
		return err
	}
	report, err := d.verify(ctx, d.tables, VerifyOptions{Limit: options.Limit, Progress: options.Progress, Restart: true}, "cutover", "",
		func(ctx context.Context, v *verification, q *inquest) error {
			state, err := d.stateOf(ctx, q.table)
			if err != nil {
				return err
			}
			switch reason := d.unprepared(q, state); {
			case options.Full:
			case reason == "":
				return q.compareChanged(ctx, state.errands.tracking)
			default:
				d.Log.Warn("comparing all of it, since "+reason, "table", q.table.Source)
			}
			return v.scan(ctx, q)
		})
	if err != nil {
		return err
	}
	if options.Compared(report); !report.Equal {
		return AdviseRepair(report.Err())
	}
	whole := []change.Name{wholePipeline}
	if err := d.request(ctx, whole, map[string]string{"cutover": time.Now().UTC().Format(time.RFC3339)}); err != nil {
		return err
	}
	if err := d.stillAt(ctx, drained); err != nil {
		return errors.Join(err, d.request(context.WithoutCancel(ctx), whole, map[string]string{"cutover": ""}))
	}
	// The rows are equal, so none that was set aside is still wanting.
	return errors.Join(d.request(ctx, namesOf(d.tables), map[string]string{"tracking": "", "prepared": ""}), d.Target.(Mirror).DropNotes(ctx, AsidePrefix))
}

// unprepared says why the keys that have changed are not all that must be compared, if so.
func (d *desk) unprepared(q *inquest, state *tableState) string {
	switch {
	case !q.table.Follows:
		return "its changes are not captured"
	case q.Multiset:
		return "its rows cannot be found by key"
	case state.errands.prepared != d.preparation(q.table, state.errands.tracking):
		return "`syphon cutover --prepare FILE` has not found it equal as it is now"
	case state.stubborn || state.verdict.warning(state.name) != "":
		return "a run has found rows that differ"
	case d.Config.Verify.Watch == 0 && d.logged() == nil:
		return "with verify.watch at 0s a truncate would have gone unnoticed"
	}
	return ""
}

func (d *desk) horizons(ctx context.Context) (horizons []Horizon, err error) {
	if followed := following(d.tables); len(followed) > 0 {
		err = d.retryBriefly(ctx, func() (err error) {
			horizons, err = d.Pipeline.horizons(ctx, d.awaitRun, followed...)
			return err
		})
	}
	return horizons, err
}

// drained returns the horizons after the last changes were delivered. A log that has
// not moved brings no new report, and the last may be from before that.
func (d *desk) drained(ctx context.Context) (horizons []Horizon, err error) {
	deadline := time.Now().Add(3 * reportInterval)
	err = poll(ctx, func() (_ bool, err error) {
		horizons, err = d.horizons(ctx)
		return d.logged() == nil || time.Now().After(deadline) || !slices.ContainsFunc(horizons, func(h Horizon) bool { return h.Newest != 0 }), err
	})
	return horizons, err
}

// stillAt fails if a table has been written since it was drained, or is being.
func (d *desk) stillAt(ctx context.Context, drained []Horizon) error {
	const next = "stop the application, and run this again; nothing has been cut over"
	followed := following(d.tables)
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(d.Config.Copy.Readers)
	for _, t := range followed {
		group.Go(contain.Task(ctx, func() error {
			err := d.Capture.AwaitWriters(inner, t)
			if errors.Is(err, ErrBlocked) {
				return asFault(t, errors.New("a transaction that has written to it is still open; "+next))
			}
			return err
		}))
	}
	if err := group.Wait(); err != nil {
		return err
	}
	now, err := d.horizons(ctx)
	var written []string
	for i, h := range now {
		if h != drained[i] || h.Newest != 0 {
			written = append(written, followed[i].Source.String())
		}
	}
	if len(written) > 0 {
		return fmt.Errorf("writes have not stopped: %s changed meanwhile; %s", strings.Join(written, ", "), next)
	}
	return err
}

func lateWrites(rows int64) string {
	return fmt.Sprintf("it has been written on the source since the cutover, and the target lacks %s, still held for it; "+
		"make those writes there by hand, or run `syphon cutover --undo FILE` if the target is not in use yet", Count(rows, "change"))
}

func (d *desk) checkLateWrites(ctx context.Context) error {
	if d.logged() != nil {
		// This brings the report up to now.
		if _, err := d.Pipeline.horizons(ctx, d.awaitRun); err != nil {
			return err
		}
	}
	backlogs, err := d.backlogs(ctx)
	for _, t := range d.tables {
		if rows := backlogs[t.Source].Rows; rows > 0 {
			return asFault(t, errors.New(lateWrites(rows)))
		}
	}
	return err
}

// UndoCutover lets the tables be followed again, and ends the noting of their keys.
// The target's schema stays as it is.
func (p *Pipeline) UndoCutover(ctx context.Context) error {
	_, all, err := p.readState(ctx)
	if err != nil {
		return err
	}
	mirror, ok := p.Target.(Mirror)
	if !ok {
		return errNoCutover
	}
	var entries []Entry
	for _, name := range all.started() {
		if s := all[name]; s.control.cutOver {
			entries = append(entries, s.entry("doubt", marshal(s.doubt.with(Doubt{Cause: "the target may have been written since the cutover"}))))
		}
		for _, item := range []string{"tracking", "prepared"} {
			entries = append(entries, Entry{Key: keyOf(controlPrefix, name, item)})
		}
	}
	if len(entries) == 0 && !all.of(wholePipeline).control.cutOver {
		return errors.New("the pipeline has not been started, so there is no cutover to undo")
	}
	if err := p.Target.Request(ctx, append(entries, Entry{Key: keyOf(controlPrefix, wholePipeline, "cutover")})); err != nil {
		return err
	}
	return mirror.DropNotes(ctx, changedPrefix)
}
