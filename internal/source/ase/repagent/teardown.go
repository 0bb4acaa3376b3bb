package repagent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
)

// PlanTeardown implements [pipeline.Installer]. With the last table, the agent is
// disabled and the log released. That comes first, since nothing can be written
// while the log is full.
func (c *Station) PlanTeardown(ctx context.Context, owners []pipeline.Owner, choose func([]change.Name) ([]change.Name, error)) ([]pipeline.Plan, error) {
	inv, err := c.inspect(ctx)
	if err != nil {
		return nil, err
	}
	if !inv.privileged && (inv.enabled || len(inv.tables) > 0) {
		return nil, fmt.Errorf("user %s lacks replication_role, without which the Replication Agent cannot be looked at; have a DBA grant it", inv.user)
	}
	// Another product's agent is left alone, and is no reason to keep our own tables.
	ours := inv.enabled && inv.options["rs username"].configured == c.user()
	for i := 0; inv.state != nil && i < len(owners); i++ {
		if err := c.refusal(inv.state, owners[i]); err != nil {
			return []pipeline.Plan{{Foreign: true, Findings: []pipeline.Finding{{Severity: pipeline.Unmet, Message: err.Error()}}}}, nil
		}
	}
	markings := slices.SortedFunc(maps.Values(inv.markings), func(a, b marking) int { return strings.Compare(a.name.String(), b.name.String()) })
	var installed []change.Name
	for _, m := range markings {
		installed = append(installed, m.name)
	}
	chosen, err := choose(installed)
	if err != nil {
		return nil, err
	}
	if len(owners) < len(c.addresses) {
		return c.planParting(inv, owners), nil
	}
	var plans []pipeline.Plan
	for _, m := range markings {
		if !slices.Contains(chosen, m.name) {
			continue
		}
		plan := pipeline.Plan{Table: m.name}
		if m.marked && !m.found && (ours || !inv.enabled) {
			plan.Steps = append(plan.Steps, pipeline.Step{SQL: logged.UnmarkSQL(m.name)})
		}
		plan.Steps = append(plan.Steps, pipeline.Step{SQL: fmt.Sprintf("delete from %s where id = %d", inv.name(tablesTable), m.id)})
		plans = append(plans, plan)
	}
	if len(plans) < len(markings) {
		return plans, nil
	}
	if ours {
		plans = slices.Insert(plans, 0, c.planRelease(inv))
	}
	var last pipeline.Plan
	if name := (change.Name{Schema: inv.home, Table: stateTable}); inv.marked[name] {
		last.Steps = append(last.Steps, pipeline.Step{SQL: logged.UnmarkSQL(name)})
	}
	for _, table := range []string{tablesTable, stateTable} {
		if slices.Contains(inv.tables, table) {
			last.Steps = append(last.Steps, pipeline.Step{SQL: "drop table " + inv.name(table)})
		}
	}
	return append(plans, last), nil
}

// planParting is for some of the targets. The others need all that is on the source.
func (c *Station) planParting(inv *inventory, owners []pipeline.Owner) []pipeline.Plan {
	staying := slices.DeleteFunc(slices.Clone(c.addresses), func(address string) bool {
		return slices.ContainsFunc(owners, func(o pipeline.Owner) bool { return o.Address == address })
	})
	if inv.state == nil || slices.ContainsFunc(staying, inv.state.Names) {
		return nil
	}
	sql := fmt.Sprintf("update %s set target = %s, target_id = null", inv.name(stateTable), ase.Literal(ase.Label(staying[0])))
	return []pipeline.Plan{{Steps: []pipeline.Step{{SQL: sql}}}}
}

// planRelease waits for the agent to stop, since the point cannot be released before.
func (c *Station) planRelease(inv *inventory) pipeline.Plan {
	const running = "exists (select 1 from master..sysprocesses where dbid = db_id() and cmd like 'REP AGENT%')"
	stop := "exec sp_stop_rep_agent " + c.database() + ", 'nowait'"
	if !inv.running {
		stop = "if " + running + " " + stop // a printed script may be kept for later
	}
	plan := pipeline.Plan{Steps: []pipeline.Step{{SQL: stop + `
declare @waits int
select @waits = 0
while @waits < 300 and ` + running + `
begin
  waitfor delay '00:00:00:100'
  select @waits = @waits + 1
end`}}}
	if inv.page != 0 {
		plan.Steps = append(plan.Steps, pipeline.Step{SQL: "dbcc settrunc('ltm', 'ignore')"})
	}
	plan.Steps = append(plan.Steps, pipeline.Step{SQL: c.configure("disable")})
	return plan
}
