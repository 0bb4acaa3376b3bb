package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/verify"
)

// CutoverOptions are the choices for one cutover, or its preparation.
type CutoverOptions struct {
	// Quiet is how long the source must go without a write.
	Quiet time.Duration
	// Full compares every row, even of a table that has been prepared.
	Full bool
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
		if plan, err = target.PlanCutover(ctx, schema); err == nil {
			plan.Left = slices.Concat(schema.Left, plan.Left)
		}
		return err
	})
	return plan, err
}

var errNoCutover = errors.New("this target has no tables to cut over to; that needs a PostgreSQL or SQLite target")

// cutoverDesk is for all of the pipeline's tables, which must have been copied.
func (p *Pipeline) cutoverDesk(ctx context.Context) (*desk, error) {
	if _, ok := p.Target.(Finisher); !ok {
		return nil, errNoCutover
	}
	tables, all, err := p.chooseTables(ctx, nil)
	if err != nil {
		return nil, err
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
	if err := refuseCutOver(d.states, namesOf(d.tables)); err != nil {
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
	report, err := d.verify(ctx, VerifyOptions{Limit: options.Limit, Progress: options.Progress}, "prepare", token, d.compareAll)
	if err != nil {
		return nil, err
	}
	options.Compared(report)
	var entries []Entry
	for i, t := range d.tables {
		if r := report.Tables[i]; r.Error == "" && r.Found() == 0 {
			entries = append(entries, Entry{Key: keyOf(controlPrefix, t.Source, "prepared"), Value: d.preparation(t, token)})
		}
		if !t.Follows {
			p.Log.Warn("its changes are not captured, so the cutover must compare all of it", "table", t.Source)
		}
	}
	return plan.Left, errors.Join(unbuilt, AdviseRepair(report.Err()), p.Target.Request(ctx, entries))
}

// preparation stands for a full comparison of this start of the table, with these
// columns, since which all changed keys have been noted.
func (d *desk) preparation(t *Table, token string) string {
	return digest(fmt.Sprint(token, d.outline(t), d.states.of(t.Source).record.Started.UnixNano()))
}

// track has the writers note keys from now on, and drops their older notes. A
// preparation that was stopped keeps its token, so that its comparison resumes.
func (d *desk) track(ctx context.Context) (string, error) {
	token := d.states.of(d.tables[0].Source).errands.tracking
	if slices.ContainsFunc(d.tables, func(t *Table) bool {
		e := d.states.of(t.Source).errands
		return e.tracking != token || e.prepared != ""
	}) || token == "" {
		token = rand.Text()
	}
	if err := d.request(ctx, namesOf(d.tables), map[string]string{"tracking": token, "prepared": ""}); err != nil {
		return "", err
	}
	return token, d.dropChanged(ctx, token)
}

func (d *desk) dropChanged(ctx context.Context, keep string) error {
	for _, t := range d.tables {
		if old := d.states.of(t.Source).errands.tracking; old != "" && old != keep {
			if err := d.Target.(Mirror).DropNotes(ctx, keyOf(changedPrefix, t.Source, old+"/")); err != nil {
				return err
			}
		}
	}
	return nil
}

// auditAll is audit for all the tables, with one request.
func (d *desk) auditAll(ctx context.Context) error {
	token := rand.Text()
	if err := d.request(ctx, namesOf(d.tables), map[string]string{"audit": token}); err != nil {
		return err
	}
	for _, t := range d.tables {
		if err := d.waiterFor(t)(ctx, d.hasValue(ctx, keyOf(tablePrefix, t.Source, "audited"), token)); err != nil {
			return asFault(t, err)
		}
	}
	return nil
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
	if slices.ContainsFunc(d.tables, func(t *Table) bool { return !d.states.of(t.Source).control.cutOver }) {
		if err := d.handTargetOver(ctx, options); err != nil {
			return nil, err
		}
	}
	plan, err := p.planCutover(ctx, d.tables)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(p.carry(ctx, plan.Prepare, p.Config.Copy.Writers), p.carry(ctx, plan.Switch, 1), d.checkLateWrites(ctx)); err != nil {
		return plan.Left, fmt.Errorf("%w\nthe rows are cut over; run this again to finish the schema", err)
	}
	options.Ready()
	return plan.Left, errors.Join(p.carry(ctx, plan.Afterwards, p.Config.Copy.Writers), d.dropChanged(ctx, ""))
}

// handTargetOver makes sure that the two sides are equal and will stay so, and
// then stops the writers for good.
func (d *desk) handTargetOver(ctx context.Context, options CutoverOptions) error {
	d.Log.Info("delivering the last changes")
	if err := d.auditAll(ctx); err != nil {
		return err
	}
	drained, err := d.horizons(ctx)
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
	report, err := d.verify(ctx, VerifyOptions{Limit: options.Limit, Progress: options.Progress, Restart: true}, "cutover", "",
		func(ctx context.Context, v *verification, q *inquest) error {
			e := d.states.of(q.table.Source).errands
			switch {
			case options.Full || q.Multiset || !q.table.Follows:
			case e.prepared == d.preparation(q.table, e.tracking):
				return q.compareChanged(ctx, e.tracking)
			default:
				d.Log.Warn("comparing all of it, which `syphon cutover --prepare FILE` would have spared", "table", q.table.Source)
			}
			return v.scan(ctx, q)
		})
	if err != nil {
		return err
	}
	if options.Compared(report); !report.Equal {
		return AdviseRepair(report.Err())
	}
	names := namesOf(d.tables)
	if err := d.request(ctx, names, map[string]string{"cutover": time.Now().UTC().Format(time.RFC3339)}); err != nil {
		return err
	}
	if err := d.stillAt(ctx, drained); err != nil {
		return errors.Join(err, d.request(context.WithoutCancel(ctx), names, map[string]string{"cutover": ""}))
	}
	return d.request(ctx, names, map[string]string{"tracking": "", "prepared": ""})
}

func (d *desk) horizons(ctx context.Context) (horizons []Horizon, err error) {
	if followed := following(d.tables); len(followed) > 0 {
		err = d.retryBriefly(ctx, func() (err error) {
			horizons, err = d.Capture.Horizons(ctx, followed...)
			return err
		})
	}
	return horizons, err
}

// stillAt fails if a table has been written since it was drained, or is being.
func (d *desk) stillAt(ctx context.Context, drained []Horizon) error {
	const next = "stop the application, and run this again; nothing has been cut over"
	followed := following(d.tables)
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(d.Config.Copy.Readers)
	for _, t := range followed {
		group.Go(func() error {
			err := d.Capture.AwaitWriters(inner, t)
			if errors.Is(err, ErrBlocked) {
				return asFault(t, errors.New("a transaction that has written to it is still open; "+next))
			}
			return err
		})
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
	return fmt.Sprintf("it has been written on the source since the cutover, and the target lacks those %d changes; "+
		"move them by hand, or run `syphon cutover --undo FILE` if the target is not in use yet", rows)
}

func (d *desk) checkLateWrites(ctx context.Context) error {
	backlogs, err := d.Installer.Backlogs(ctx)
	for _, t := range d.tables {
		if rows := backlogs[t.Source].Rows; rows > 0 {
			return asFault(t, errors.New(lateWrites(rows)))
		}
	}
	return err
}

// compareChanged compares the rows whose keys were noted under the token.
func (q *inquest) compareChanged(ctx context.Context, token string) error {
	const groupSize = 10_000
	// Those that differ are remembered, so that each is reported once.
	pending, differing := map[change.Key]bool{}, map[change.Key]bool{}
	var compared int64
	flush := func() error {
		suspects := make([]verify.Suspect, 0, len(pending))
		for key := range maps.Keys(pending) {
			suspects = append(suspects, verify.Suspect{Key: key})
		}
		compared += int64(len(pending))
		clear(pending)
		err := q.judge(ctx, suspects)
		for _, d := range q.report.Differences {
			differing[d.Key] = true
		}
		return err
	}
	err := eachPage(ctx, q.pipeline.Target.(Mirror), keyOf(changedPrefix, q.table.Source, token+"/"), func(page []Entry) error {
		for _, note := range page {
			keys, _, err := parseKeyList(q.table, note)
			for _, key := range keys {
				if !differing[key] {
					pending[key] = true
				}
			}
			if err == nil && len(pending) >= groupSize {
				err = flush()
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = flush()
	}
	q.report.Rows, q.report.Changed = verify.Rows{Source: compared, Target: compared}, true
	return err
}

// carry does the tasks of that many tables at once, or with one all in order. It
// goes on after a failure.
func (p *Pipeline) carry(ctx context.Context, tasks []Task, tables int) error {
	var lists [][]Task
	places := map[change.Name]int{}
	for _, task := range tasks {
		name := task.Table
		if tables == 1 {
			name = change.Name{}
		}
		if _, listed := places[name]; !listed {
			places[name], lists = len(lists), append(lists, nil)
		}
		lists[places[name]] = append(lists[places[name]], task)
	}
	var (
		group    errgroup.Group
		mu       sync.Mutex
		failures []error
	)
	group.SetLimit(tables)
	for _, list := range lists {
		group.Go(func() error {
			for _, task := range list {
				began := time.Now()
				err := p.retryBriefly(ctx, func() error { return p.Target.(Finisher).Carry(ctx, task) })
				if ctx.Err() != nil {
					return ctx.Err()
				}
				if err == nil {
					p.Log.Info("done: "+task.What, "table", task.Table, "took", time.Since(began).Round(time.Millisecond))
					continue
				}
				mu.Lock()
				failures = append(failures, err)
				mu.Unlock()
			}
			return nil
		})
	}
	return errors.Join(append([]error{group.Wait()}, failures...)...)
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
		if s := all[name]; s.control.cutOver && s.record.Follows {
			entries = append(entries, s.entry("doubt", marshal(newDoubt(Doubt{Cause: "the target may have been written since the cutover"}))))
		}
		for _, item := range []string{"cutover", "tracking", "prepared"} {
			entries = append(entries, Entry{Key: keyOf(controlPrefix, name, item)})
		}
	}
	if len(entries) == 0 {
		return errors.New("the pipeline has not been started, so there is no cutover to undo")
	}
	if err := p.Target.Request(ctx, entries); err != nil {
		return err
	}
	return mirror.DropNotes(ctx, changedPrefix)
}
