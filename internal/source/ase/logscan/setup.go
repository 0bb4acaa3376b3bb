package logscan

import (
	"cmp"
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

// ourTable is the database owner's, since the login has sa_role.
func (c *Station) ourTable(purpose string) change.Name {
	return change.Name{Schema: "dbo", Table: "syphon_" + purpose + "_" + ase.Digest(8, c.config.Name) + "_state"}
}

// markedTable lists the tables that we have marked, so that a teardown unmarks no other.
func (c *Station) markedTable() change.Name { return c.ourTable("marked") }

func (c *Station) heartbeatTable() change.Name {
	name := c.ourTable("heartbeat")
	name.Schema = cmp.Or(c.settings.LogScan.Heartbeat.Owner, name.Schema)
	return name
}

// inventory is what the source has of replication.
type inventory struct {
	point sighting
	// ours is set when the point is where the owners' pipeline has left it.
	ours bool
	// tables are ours, under whichever owner.
	tables []change.Name
}

func (c *Station) inspect(ctx context.Context, owners ...pipeline.Owner) (inv *inventory, err error) {
	inv = new(inventory)
	c.hold.mu.Lock()
	inv.point, err = c.sight(ctx)
	_, inv.ours = c.recognise(inv.point, owners...)
	c.hold.mu.Unlock()
	if err == nil {
		err = c.source.Rows(ctx, fmt.Sprintf("select user_name(uid), name from sysobjects where type = 'U' and name in ('%s', '%s') order by name", c.markedTable().Table, c.heartbeatTable().Table),
			func(q *ase.Query) {
				inv.tables = append(inv.tables, change.Name{Schema: q.String(0), Table: q.String(1)})
			})
	}
	return inv, err
}

// Preamble implements [pipeline.Installer].
func (c *Station) Preamble() string { return c.source.Preamble() }

// PlanSetup implements [pipeline.Installer]. The first plan is for the database. The
// truncation point is no part of it, since only a run can let that move.
func (c *Station) PlanSetup(ctx context.Context, tables []*pipeline.Table, owner pipeline.Owner) ([]pipeline.Plan, error) {
	h, err := c.readHost(ctx)
	if err != nil {
		return nil, err
	}
	inv, err := c.inspect(ctx, owner)
	if err != nil {
		return nil, err
	}
	shared := pipeline.Plan{Findings: c.foreign(inv, owner)}
	shared.Foreign = pipeline.Refusal([]pipeline.Plan{shared}) != nil
	objects := make([]int32, len(tables))
	for i, t := range tables {
		objects[i] = int32(t.Definition.ID)
	}
	shapes, err := h.readShapes(ctx, c.source, objects)
	if err != nil {
		return nil, err
	}
	found, err := c.checkDatabase(ctx, h, shapes)
	if err != nil {
		return nil, err
	}
	shared.Findings = append(shared.Findings, found...)
	refused := slices.ContainsFunc(shared.Findings, func(f pipeline.Finding) bool { return f.Severity == pipeline.Unmet && !f.Passing })
	if !refused {
		shared.Steps = c.planDatabase(inv)
	}
	plans := []pipeline.Plan{shared}
	for i, t := range tables {
		s := shapes[objects[i]]
		if s == nil {
			continue // whatever uses it next finds that it is gone
		}
		plan := pipeline.Plan{Table: t.Source, Findings: c.checkTable(h, t, s)}
		if c.settings.LogScan.Mark && !s.marked && !refused && pipeline.Refusal([]pipeline.Plan{plan}) == nil {
			c.planMarking(t, &plan)
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

func (c *Station) planDatabase(inv *inventory) (steps []pipeline.Step) {
	if name := c.markedTable(); c.settings.LogScan.Mark && !slices.Contains(inv.tables, name) {
		steps = append(steps, pipeline.Step{SQL: fmt.Sprintf("create table %s (id int not null primary key) lock datarows", ase.QuoteName(name))})
	}
	if name := c.heartbeatTable(); c.settings.LogScan.Heartbeat.Every > 0 && !slices.Contains(inv.tables, name) {
		steps = append(steps, pipeline.Step{SQL: fmt.Sprintf("create table %s (beat bigint not null, written datetime not null) lock datarows", ase.QuoteName(name))})
	}
	return steps
}

func (c *Station) planMarking(t *pipeline.Table, plan *pipeline.Plan) {
	// The row comes first, so that a teardown finds a table that was marked last thing.
	plan.Steps = []pipeline.Step{
		{SQL: fmt.Sprintf("if not exists (select 1 from %[1]s where id = %[2]d) insert into %[1]s values (%[2]d)", ase.QuoteName(c.markedTable()), t.Definition.ID)},
		{SQL: logged.MarkSQL(t)},
	}
	if slices.ContainsFunc(t.Definition.Columns, func(c pipeline.ColumnDefinition) bool { return c.Long }) {
		plan.Steps, plan.Findings = append(plan.Steps, pipeline.Step{SQL: logged.OmitLongSQL(t.Source)}), append(plan.Findings, logged.LongWarning(t.Source))
	}
}

// PlanTeardown implements [pipeline.Installer]. With the last table the log is released.
// That comes first, since nothing can be written while the log is full.
func (c *Station) PlanTeardown(ctx context.Context, owners []pipeline.Owner, choose func([]change.Name) ([]change.Name, error)) ([]pipeline.Plan, error) {
	inv, err := c.inspect(ctx, owners...)
	if err != nil {
		return nil, err
	}
	if inv.point.set && !inv.ours && !inv.point.agent && len(owners) >= len(c.options.Addresses) {
		refuse := func(message string) ([]pipeline.Plan, error) {
			return []pipeline.Plan{{Foreign: true, Findings: []pipeline.Finding{{Severity: pipeline.Unmet, SQL: releaseSQL + "\ngo\n", Message: message}}}}, nil
		}
		if c.claimedHere(inv.point) {
			return refuse(heldForAnother)
		} else if len(inv.tables) > 0 && owners[0].Address != "" {
			return refuse("the objects of this name may belong to whichever pipeline holds the database's secondary truncation point; tear down with that one's file, " +
				"or remove them and leave the point with --force; if you are sure that the point is this pipeline's, run `syphon setup --adopt FILE` first")
		}
		c.log.Warn("the secondary truncation point is left, since nothing shows that it is this pipeline's; if nothing needs it, run " + releaseSQL)
	}
	marked := map[change.Name]int64{}
	list := ase.QuoteName(c.markedTable())
	if slices.Contains(inv.tables, c.markedTable()) {
		err = c.source.Rows(ctx, "select user_name(o.uid), o.name, o.id from "+list+" m, sysobjects o where m.id = o.id and o.sysstat < 0", func(q *ase.Query) {
			marked[change.Name{Schema: q.String(0), Table: q.String(1)}] = q.Int(2)
		})
	}
	if err != nil {
		return nil, err
	}
	known := slices.SortedFunc(maps.Keys(marked), func(a, b change.Name) int { return strings.Compare(a.String(), b.String()) })
	chosen, err := choose(known)
	if err != nil || len(owners) < len(c.options.Addresses) {
		return nil, err // the other targets need all that is on the source
	}
	var plans []pipeline.Plan
	for _, name := range known {
		// An agent that has been enabled since may need the mark.
		if slices.Contains(chosen, name) && !inv.point.agent {
			plans = append(plans, pipeline.Plan{Table: name, Steps: []pipeline.Step{{SQL: logged.UnmarkSQL(name)}, {SQL: fmt.Sprintf("delete from %s where id = %d", list, marked[name])}}})
		}
	}
	for _, owner := range owners {
		known = append(known, owner.Tables...)
	}
	if slices.ContainsFunc(known, func(name change.Name) bool { return !slices.Contains(chosen, name) }) {
		return plans, nil
	}
	if inv.ours {
		plans = slices.Insert(plans, 0, pipeline.Plan{Steps: []pipeline.Step{{SQL: inv.point.guarded(releaseSQL)}}})
	}
	for _, name := range inv.tables {
		plans = append(plans, pipeline.Plan{Steps: []pipeline.Step{{SQL: "drop table " + ase.QuoteName(name)}}})
	}
	return plans, nil
}

// Backlogs implements [pipeline.Installer]. The source keeps nothing for any one table.
func (c *Station) Backlogs(context.Context) (map[change.Name]pipeline.Backlog, error) {
	return nil, nil
}
