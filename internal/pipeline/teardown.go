package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
)

// PlanTeardown returns the work that removes the objects of the tables that
// args name, or all of the group's. It does not need the tables to be in
// the file or to exist. With no Target, it does not ask whose they are.
func (g Group) PlanTeardown(ctx context.Context, args []string) ([]Plan, error) {
	var owners []Owner
	var started, chosen []change.Name
	for _, p := range g {
		owner, all, err := p.readState(ctx)
		if err != nil {
			return nil, p.Attribute(err)
		}
		if p.Target == nil && !g.Whole() {
			owner = Owner{Address: p.Address, Absent: true}
		}
		owner.Tables = slices.DeleteFunc(all.started(), func(name change.Name) bool { return all[name].control.removed })
		owners, started = append(owners, owner), append(started, all.started()...)
	}
	plans, err := g[0].Installer.PlanTeardown(ctx, owners, func(installed []change.Name) ([]change.Name, error) {
		known := slices.Concat(installed, started)
		slices.SortFunc(known, compareNames)
		var err error
		chosen, err = chooseNames(args, slices.Compact(known), "that this pipeline has set up")
		return chosen, err
	})
	// A table that was only copied has state to forget, though no objects.
	for _, name := range chosen {
		if !slices.ContainsFunc(plans, func(plan Plan) bool { return plan.Table == name }) {
			plans = append(plans, Plan{Table: name})
		}
	}
	if err != nil {
		return plans, err
	}
	leftovers, err := g.planLeftovers(ctx, chosen, len(args) == 0)
	return append(plans, leftovers...), err
}

// Teardown carries out the plans that are not refused, and then reports any
// that was. The copied rows stay. With allTables, and if nothing is refused, the
// pipeline's state goes from the targets too.
func (g Group) Teardown(ctx context.Context, plans []Plan, allTables bool) error {
	refusal := Refusal(plans)
	if slices.ContainsFunc(plans, func(plan Plan) bool { return plan.Foreign }) {
		return refusal
	}
	if err := denial(plans, "teardown"); err != nil {
		return err
	}
	var removed []change.Name
	for _, plan := range plans {
		if plan.Table != (change.Name{}) && Refusal([]Plan{plan}) == nil {
			removed = append(removed, plan.Table)
		}
	}
	if err := g.Each(func(p *Pipeline) error { return p.mindBacklogs(ctx, removed, allTables, g.Whole()) }); err != nil {
		return err
	}
	// A running process hears first, so that it does not report a gap.
	err := g.Each(func(p *Pipeline) error {
		if p.Target == nil || len(removed) == 0 {
			return nil
		}
		return p.request(ctx, removed, map[string]string{"removed": "1", "paused": "", "restart": "", "tracking": "", "prepared": ""})
	})
	if err != nil {
		return err
	}
	for _, plan := range plans {
		if err := g[0].retryBriefly(ctx, func() error { return g[0].execute(ctx, plan) }); err != nil {
			return err
		}
		for _, p := range g {
			if slices.Contains(removed, plan.Table) {
				p.Log.Info("removed", "table", plan.Table)
			}
		}
	}
	if refusal != nil || !allTables {
		return refusal
	}
	return g.forget(ctx)
}

func (g Group) forget(ctx context.Context) error {
	err := g.Each(func(p *Pipeline) error {
		if p.Target == nil {
			return p.discardExtracts()
		}
		return errors.Join(p.Target.Forget(ctx), p.removeWorkspaces(), p.discardExtracts())
	})
	if log := g[0].logged(); log != nil && g.Whole() {
		err = errors.Join(err, log.Discard(ctx))
	}
	return err
}

// mindBacklogs says what a teardown will lose. It refuses to lose the only record of
// writes made since a cutover.
func (p *Pipeline) mindBacklogs(ctx context.Context, tables []change.Name, allTables, allTargets bool) error {
	_, all, err := p.readState(ctx)
	if err != nil {
		return err
	}
	backlogs, err := p.backlogs(ctx)
	if err == nil && len(backlogs) > 0 && p.logged() != nil && all.of(wholePipeline).control.cutOver {
		if err = p.readLogToNow(ctx, all); err == nil {
			backlogs, err = p.backlogs(ctx)
		}
	}
	if err != nil {
		return err
	}
	for _, name := range tables {
		switch rows := backlogs[name].Rows; {
		case rows > 0 && all.of(name).control.cutOver:
			return &change.TableError{Table: name, Err: fmt.Errorf("%s; to drop them, tear down with --force and then once more without", lateWrites(rows))}
		case rows > 0:
			p.Log.Warn("dropping changes that have not been delivered", "table", name, "changes", rows)
		}
	}
	if allTables && all.of(wholePipeline).control.cutOver {
		next := "take it out of the file"
		if allTargets {
			next = "delete the pipeline file"
		}
		p.Log.Warn(next + ": a run would now take the live target for a new one")
	}
	return nil
}
