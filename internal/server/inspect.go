package server

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/query"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/fleet"
)

// These routes ask a source or a target, and change neither.

func (s *Server) check(ctx context.Context, in *named) (found api.Findings, err error) {
	err = s.Visit(ctx, in.Name, func(group pipeline.Group) error {
		found = s.checkGroup(ctx, group)
		return nil
	})
	return found, err
}

func (s *Server) checkGroup(ctx context.Context, group pipeline.Group) api.Findings {
	group.Connect(ctx)
	each, sharers := make([][]api.Finding, len(group)), map[api.Finding]int{}
	for i, p := range group {
		each[i] = findings(p.Check(ctx))
		for _, f := range each[i] {
			if sharers[f] == i {
				sharers[f]++
			}
		}
	}
	// What holds for every target, as the source's findings do, is said once.
	var all []api.Finding
	for i, p := range group {
		for _, f := range each[i] {
			if sharers[f] < len(group) {
				f.Target = p.Config.Target.Name
			} else if i > 0 {
				continue
			}
			all = append(all, f)
		}
	}
	return s.verdict(group[0].Config, all)
}

// findings makes one of a check that could not be made, too.
func findings(found []pipeline.Finding, err error) (all []api.Finding) {
	if err != nil {
		found = append(found, pipeline.Finding{Severity: pipeline.Unmet, Message: err.Error()})
	}
	for _, f := range found {
		shown := api.Finding{Severity: string(f.Severity), Message: fleet.Reword(f.Message), SQL: f.SQL}
		if f.Table != (change.Name{}) {
			shown.Table = f.Table.String()
		}
		all = append(all, shown)
	}
	return all
}

func (s *Server) verdict(cfg *config.Pipeline, all []api.Finding) api.Findings {
	if s.store.Shared() && cfg.Source.Capture == config.CaptureRepAgent {
		all = append(all, api.Finding{Severity: string(pipeline.Note), Message: "this pipeline may move between hosts, so it runs with `ack: target`; " +
			"set source.repagent.listen to a floating address, and it is held by the host that has it"})
	}
	order := []string{string(pipeline.Unmet), string(pipeline.Warning), string(pipeline.Note)}
	slices.SortStableFunc(all, func(a, b api.Finding) int { return slices.Index(order, a.Severity) - slices.Index(order, b.Severity) })
	return api.Findings{Ready: len(all) == 0 || all[0].Severity != order[0], Findings: append([]api.Finding{}, all...)}
}

type ofTarget struct {
	Name   string `path:"name" maxLength:"256"`
	Target string `query:"target" maxLength:"256" doc:"Needed only if there are several."`
}

func (s *Server) planCutover(ctx context.Context, in *ofTarget) (shown api.CutoverPlan, err error) {
	statements := func(tasks []pipeline.Task) []string {
		all := []string{}
		for _, task := range tasks {
			all = append(all, strings.Join(task.SQL, ";\n"))
		}
		return all
	}
	err = s.visitTargets(ctx, in.Name, in.Target, fleet.SQLTarget, func(p *pipeline.Pipeline) error {
		plan, err := p.PlanCutover(ctx)
		if err != nil {
			return err
		}
		shown = api.CutoverPlan{
			Prepare: statements(plan.Prepare), Finish: statements(plan.Switch), Afterwards: statements(plan.Afterwards),
			Left: append([]change.Leftover{}, plan.Left...), Unmet: []string{},
		}
		for _, unmet := range plan.Unmet {
			shown.Unmet = append(shown.Unmet, fleet.Reword(unmet.Error()))
		}
		return nil
	})
	return shown, err
}

type setAsidePage struct {
	Name   string `path:"name" maxLength:"256"`
	Target string `query:"target" maxLength:"256" doc:"Needed only if there are several."`
	After  string `query:"after" maxLength:"2048"`
}

func (s *Server) listSetAside(ctx context.Context, in *setAsidePage) (api.SetAside, error) {
	page := api.SetAside{Rows: []pipeline.AsideRow{}}
	err := s.visitTargets(ctx, in.Name, in.Target, fleet.SQLTarget, func(p *pipeline.Pipeline) error {
		rows, next, err := p.SetAside(ctx, in.After, 100)
		for _, row := range rows {
			row.Error = fleet.Reword(row.Error)
			page.Rows = append(page.Rows, row)
		}
		page.Next = next
		return err
	})
	return page, err
}

func (s *Server) query(ctx context.Context, in *namedWith[api.Query]) (result *query.Result, err error) {
	q := in.Body
	note(ctx, "%s: %s", strings.TrimSpace(q.Side+" "+q.Target), q.SQL)
	limits := query.Limits{Rows: cmp.Or(q.Rows, 200), Time: time.Duration(cmp.Or(q.Seconds, 10)) * time.Second}
	if q.Side == "source" {
		err = s.Visit(ctx, in.Name, func(group pipeline.Group) (err error) {
			result, err = connect.QuerySource(ctx, group[0], q.SQL, limits)
			return err
		})
		return result, err
	}
	err = s.visitTargets(ctx, in.Name, q.Target, fleet.SQLTarget, func(p *pipeline.Pipeline) (err error) {
		result, err = connect.QueryTarget(ctx, p, q.SQL, limits)
		return err
	})
	return result, err
}
