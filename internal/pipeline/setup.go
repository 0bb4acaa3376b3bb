package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
)

// PlanSetup returns the work that sets up capture for the tables that args
// name, or for all. It changes nothing.
func (p *Pipeline) PlanSetup(ctx context.Context, args []string) ([]Plan, error) {
	owner, all, err := p.readState(ctx)
	if err != nil {
		return nil, err
	}
	tables, faulty, err := p.resolve(ctx, all)
	if err != nil {
		return nil, err
	}
	for _, t := range faulty {
		p.Log.Warn("left out", "table", t.Source, "error", t.err)
	}
	chosen, err := chooseNames(args, namesOf(tables), "in this pipeline")
	if err != nil {
		return nil, err
	}
	tables = slices.DeleteFunc(tables, func(t *Table) bool { return !slices.Contains(chosen, t.Source) })
	return p.Installer.PlanSetup(ctx, following(tables), owner)
}

// PlanSetup returns one script's worth of work for all the targets. Of their plans for a
// table, the longest does what the others would.
func (g Group) PlanSetup(ctx context.Context, args []string) (merged []Plan, err error) {
	err = g.Each(func(p *Pipeline) error {
		plans, err := p.PlanSetup(ctx, args)
		for _, plan := range plans {
			switch i := slices.IndexFunc(merged, func(other Plan) bool { return other.Table == plan.Table }); {
			case i < 0 || p == g[0]:
				merged = append(merged, plan)
			case len(plan.Steps) > len(merged[i].Steps):
				merged[i].Steps = plan.Steps
				fallthrough
			default:
				merged[i].Findings = append(merged[i].Findings, plan.Findings...)
			}
		}
		return err
	})
	return merged, err
}

func namesOf(tables []*Table) []change.Name {
	names := make([]change.Name, len(tables))
	for i, t := range tables {
		names[i] = t.Source
	}
	return names
}

// Adopt gives this pipeline's source objects to the file's target, after
// either side has moved or been replaced. A process that still feeds the old target
// stops at its next batch.
func (p *Pipeline) Adopt(ctx context.Context) error {
	if err := p.Target.Request(ctx, []Entry{p.sourceEntry()}); err != nil {
		return err
	}
	owner, _, err := p.readState(ctx)
	if err != nil {
		return err
	}
	if err := p.Installer.Adopt(ctx, owner); err != nil {
		return err
	}
	if adopter, ok := p.Installer.(HoldAdopter); ok {
		return p.Target.Request(ctx, []Entry{{Key: holdKey, Value: adopter.Adopted()}})
	}
	return nil
}

// Refusal returns an error if the plans leave a requirement unmet.
func Refusal(plans []Plan) error {
	var findings []Finding
	for _, plan := range plans {
		findings = append(findings, plan.Findings...)
	}
	return firstUnmet(findings, func(Finding) bool { return true })
}

// Setup carries out the plans. It fails if one is refused or denied, before
// changing anything, and afterwards if one has a step for a person to do.
func (p *Pipeline) Setup(ctx context.Context, plans []Plan) error {
	if err := Refusal(plans); err != nil {
		return err
	}
	if err := denial(plans, "setup"); err != nil {
		return err
	}
	var byHand error
	for _, plan := range plans {
		if err := p.retryBriefly(ctx, func() error { return p.execute(ctx, plan) }); err != nil {
			return err
		}
		if err := plan.byHand(); err != nil {
			byHand = &change.TableError{Table: plan.Table, Err: err}
		} else if len(plan.Steps) > 0 && plan.Table != (change.Name{}) {
			p.Log.Info("capture is set up", "table", plan.Table)
		}
	}
	return byHand
}

// byHand says what a person must do, if anything.
func (plan Plan) byHand() error {
	if i := slices.IndexFunc(plan.Steps, func(s Step) bool { return s.ByHand != "" }); i >= 0 {
		return errors.New(plan.Steps[i].ByHand + "; `syphon setup --print FILE` gives them")
	}
	return nil
}

func denial(plans []Plan, command string) error {
	for _, plan := range plans {
		if plan.Denied != "" && len(plan.Steps) > 0 {
			return &change.TableError{Table: plan.Table, Err: fmt.Errorf("%s; have a DBA run the output of `syphon %s --print FILE`", plan.Denied, command)}
		}
	}
	return nil
}

// execute runs a plan's steps, and blanks each one that is done so that a
// retry goes on from the one that failed.
func (p *Pipeline) execute(ctx context.Context, plan Plan) error {
	for i, step := range plan.Steps {
		if step.ByHand != "" || step.SQL == "" {
			continue
		}
		var err error
		if step.Guard != "" {
			err = p.Source.Exec(ctx, step.Guard)
		}
		if err == nil {
			err = p.Source.Exec(ctx, step.SQL)
		}
		if err != nil {
			if plan.Table == (change.Name{}) {
				return err
			}
			return &change.TableError{Table: plan.Table, Err: err}
		}
		plan.Steps[i].SQL = ""
	}
	return nil
}

// Script gives the plans' steps as batches that end with go. A step for a
// person is commented out, so that the script is safe to run as it is.
func (p *Pipeline) Script(plans []Plan) string { return p.script(plans, true) }

func (p *Pipeline) script(plans []Plan, secrets bool) string {
	var b strings.Builder
	comment := func(text string) {
		for line := range strings.Lines(text) {
			b.WriteString(strings.TrimRight("-- "+line, " \n") + "\n")
		}
	}
	for _, plan := range plans {
		for _, step := range plan.Steps {
			if b.Len() == 0 {
				b.WriteString(p.Installer.Preamble())
			}
			if comment(step.Advice); step.Secret && !secrets {
				comment("This step holds a password, so only `syphon setup --print FILE` shows it.")
				continue
			}
			if step.Guard != "" {
				b.WriteString(step.Guard + "\ngo\n")
			}
			if step.ByHand == "" {
				b.WriteString(step.SQL + "\ngo\n")
				continue
			}
			comment(fmt.Sprintf("BY HAND, for %s: %s.\n\n%s", plan.Table, step.ByHand, step.SQL))
			b.WriteString("\n")
		}
	}
	return b.String()
}
