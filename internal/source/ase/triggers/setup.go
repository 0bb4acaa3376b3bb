package triggers

import (
	"context"
	"fmt"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// Preamble implements [pipeline.Installer].
func (c *Capture) Preamble() string { return c.source.Preamble() }

// PlanSetup implements [pipeline.Installer].
func (c *Capture) PlanSetup(ctx context.Context, tables []*pipeline.Table, owner pipeline.Owner) ([]pipeline.Plan, error) {
	if len(tables) == 0 {
		return nil, nil
	}
	inv, err := c.inspect(ctx)
	if err != nil {
		return nil, err
	}
	sources := make([]change.Name, len(tables))
	for i, t := range tables {
		sources[i] = t.Source
	}
	if err := c.readTriggers(ctx, inv, sources); err != nil {
		return nil, err
	}
	ungranted, err := c.probeGrants(ctx, inv, sources)
	if err != nil {
		return nil, err
	}
	plans := []pipeline.Plan{{}}
	for _, t := range tables {
		n := c.namesOf(t.Source)
		plan, refused := c.refusal(inv, n, owner)
		if !refused {
			p := &planner{capture: c, inv: inv, names: n, owner: owner, triggers: inv.triggersOn(t.Source), ungranted: ungranted[t.Source]}
			if plan, err = p.plan(ctx, t); err != nil {
				return nil, err
			}
		}
		plans = append(plans, plan)
		if create := (pipeline.Step{SQL: n.createState()}); len(plan.Steps) > 0 && inv.tables[n.state] == nil && !slices.Contains(plans[0].Steps, create) {
			plans[0].Steps = append(plans[0].Steps, create)
		}
	}
	return plans, nil
}

// probeGrants finds the change tables that this login may not consume.
func (c *Capture) probeGrants(ctx context.Context, inv *inventory, tables []change.Name) (map[change.Name]bool, error) {
	var probed []change.Name
	var tasks []*ase.Task
	for _, table := range tables {
		n := c.namesOf(table)
		if !inv.needsGrants(table) || inv.tables[n.changes()] == nil || inv.tables[n.state] == nil {
			continue
		}
		probed = append(probed, table)
		tasks = append(tasks, &ase.Task{SQL: fmt.Sprintf(`delete %[1]s where 1 = 0
update %[1]s set syphon_delivered = null where 1 = 0
update %[2]s set batch = 0 where 1 = 0
select syphon_id from %[1]s where 1 = 0`, n.changesSQL(), n.stateSQL())})
	}
	c.source.RunAll(ctx, tasks)
	ungranted := map[change.Name]bool{}
	for i, task := range tasks {
		if ungranted[probed[i]] = ase.IsDenied(task.Err); task.Err != nil && !ungranted[probed[i]] {
			return nil, task.Err
		}
	}
	return ungranted, nil
}

// planner works out one table's setup from what is there, so that a setup
// which was cut short is finished by the next.
type planner struct {
	capture   *Capture
	inv       *inventory
	names     names
	owner     pipeline.Owner
	triggers  []*trigger
	ungranted bool
	// slots are those that the table is to have.
	slots slot

	result pipeline.Plan
}

func (p *planner) step(sql string) { p.result.Steps = append(p.result.Steps, pipeline.Step{SQL: sql}) }

func (p *planner) damaged(format string, args ...any) {
	if p.result.Damage == "" {
		p.result.Damage = fmt.Sprintf(format, args...)
	}
}

func (p *planner) plan(ctx context.Context, t *pipeline.Table) (pipeline.Plan, error) {
	n := p.names
	found := p.inv.tables[t.Source]
	if found == nil || found.remote {
		return refuse(t.Source, "it is not a local table, so a trigger would see none of its rows; copy it in a pipeline with `capture: none`"), nil
	}
	if _, err := ase.TableFilter(t); err != nil && t.WasStarted() {
		// The source's check stops the table, but its triggers must not name a lost column.
		t = new(*t)
		t.Settings = new(*t.Settings)
		t.Settings.Where = ""
	}
	candidates, err := layouts(n, t, p.inv.server.PageSize, nil)
	if err != nil {
		return pipeline.Plan{}, err
	}
	if len(candidates) == 0 && sharesTarget(t) {
		return refuse(t.Source, "it is a merge table, so a change must show whether its row was within the where, but the key and the columns of the where "+
			"do not fit a change table, or include a long, computed or encrypted one; use other columns"), nil
	}
	if len(candidates) == 0 {
		return refuse(t.Source, "its key is too wide for a row of a change table; give a narrower key"), nil
	}
	p.result = pipeline.Plan{Table: t.Source}
	all := p.inv.rows[t.Source]
	inUse, newcomers := all.layout(), p.newcomers()
	if p.slots = all.slots() | newcomers.slots(); slices.ContainsFunc(newcomers, func(row stateRow) bool { return row.slot == 0 }) {
		return refuse(t.Source, "its capture already feeds %d targets, which is the most", config.MaxTargets), nil
	}
	exists := p.inv.tables[n.changes()] != nil
	distrust := p.inv.distrust(p.triggers)
	l := p.choose(candidates, inUse, distrust)
	for _, stray := range p.inv.strays(n) {
		if !stray.generated(n) {
			return refuse(t.Source, "trigger %s is on another table, and holds more than Syphon's statements; take those out, give it another name, and run setup again", stray.name), nil
		}
		p.damaged("its trigger %s is on another table, as after a rename", stray.name)
		p.step(n.dropTrigger(stray))
	}
	if exists && inUse != l.digest() {
		if l, err = p.planRefit(ctx, l, distrust); err != nil {
			return pipeline.Plan{}, err
		}
	}
	if !exists || inUse != l.digest() && p.result.Refit == "" {
		if refusal := p.rebuild(l, exists); refusal != nil {
			return *refusal, nil
		}
	}
	for _, op := range operations {
		if refusal := p.planTrigger(l, op); refusal != nil {
			return *refusal, nil
		}
	}
	if p.result.Damage != "" {
		p.result.Refit = ""
	}
	if err := p.planRows(ctx, newcomers, exists); err != nil {
		return pipeline.Plan{}, err
	}
	p.result.Optional = p.result.Refit != "" && !p.result.Urgent && l.keysOnly() != nil
	if p.ungranted && (inUse == l.digest() || p.result.Refit != "") {
		p.step(n.grants(p.inv.server.User))
		p.result.Optional = false
	}
	p.result.Denied = p.inv.denial(t.Source, true)
	if len(p.result.Steps) == 1 && p.ungranted {
		p.result.Denied = fmt.Sprintf("user %s has not been granted the use of %s", p.inv.server.User, n.changes())
	}
	p.explain(l, distrust)
	p.warnOfStrays()
	return p.result, nil
}

// choose keeps the layout that is in use, if it still suits the table.
func (p *planner) choose(candidates []*layout, inUse, distrust string) *layout {
	for _, l := range candidates {
		if l.digest() == inUse {
			return l
		}
	}
	if distrust != "" {
		return candidates[len(candidates)-1]
	}
	return candidates[0]
}

// rebuild makes the change table anew. Our triggers go before it does.
func (p *planner) rebuild(l *layout, exists bool) *pipeline.Plan {
	n := p.names
	inUse, recorded := p.inv.rows[n.table].layout(), len(p.inv.rows[n.table]) > 0
	for _, t := range p.triggers {
		if t.merged(n) && (exists || inUse != l.digest()) {
			return new(refuse(n.table, "its change table must be made anew, but trigger %s writes to it; take Syphon's statements out of that trigger, and run setup again", t.name))
		}
		p.result.Urgent = p.result.Urgent || !exists && !t.disabled && (t.merged(n) || t.generated(n))
	}
	switch {
	case !exists:
		p.damaged("its change table %s is gone", n.changes())
	case !recorded:
		p.damaged("its row in %s is gone", n.state)
	default:
		p.damaged("its change table was made for other columns")
	}
	setLayout := func(value string) {
		p.step(fmt.Sprintf("update %s set layout = %s where %s", n.stateSQL(), value, n.stateRows()))
	}
	if recorded {
		setLayout("null")
	}
	p.triggers = slices.DeleteFunc(p.triggers, func(t *trigger) bool {
		if t.generated(n) {
			p.step(n.dropTrigger(t))
		}
		return t.generated(n)
	})
	if exists {
		p.step(n.dropChanges())
	}
	p.step(l.createChanges(p.slots))
	for s := range p.slots.each {
		p.step(n.createIndex(s))
	}
	if p.inv.needsGrants(n.table) {
		p.step(n.grants(p.inv.server.User))
	}
	setLayout(ase.Literal(l.digest()))
	return nil
}

func (n names) dropTrigger(t *trigger) string {
	return "drop trigger " + ase.QuoteName(change.Name{Schema: n.table.Schema, Table: t.name})
}

func (p *planner) planTrigger(l *layout, op operation) *pipeline.Plan {
	n := p.names
	if i := slices.IndexFunc(p.triggers, func(t *trigger) bool { return t.logs(l, op) }); i >= 0 {
		t := p.triggers[i]
		enable := fmt.Sprintf("alter table %s enable trigger %s", ase.QuoteName(n.table), ase.Quote(t.name))
		switch {
		case !t.disabled:
		case t.generated(n):
			p.damaged("its trigger %s is disabled", t.name)
			p.step(enable)
		default:
			p.damaged("its trigger %s is disabled", t.name)
			p.result.Steps = append(p.result.Steps, pipeline.Step{SQL: enable, ByHand: "trigger " + t.name + " holds Syphon's statements, and must be enabled"})
		}
		return nil
	}
	if slices.ContainsFunc(p.triggers, func(t *trigger) bool { return t.logsKeys(n, op) }) {
		p.replaceTrigger(l, op)
		return nil
	}
	if i := slices.IndexFunc(p.triggers, func(t *trigger) bool { return t.logsFormerKey(l, op) }); i >= 0 {
		p.refitted()
		p.result.Steps = append(p.result.Steps, pipeline.Step{SQL: l.mergeable(op), ByHand: fmt.Sprintf(
			"its key has been widened beyond what trigger %s logs; replace Syphon's statements in that trigger by the new ones", p.triggers[i].name)})
		return nil
	}
	p.damaged("no trigger logs its %ss", op)
	for _, t := range p.triggers {
		blocks := t.name == n.trigger(op).Table || t.fires&op != 0 && (!p.inv.server.SeveralTriggers() || t.merged(n))
		switch {
		case !blocks:
		case t.generated(n):
			p.step(n.dropTrigger(t))
		case t.signed != "":
			return new(refuse(n.table, "its %s trigger %s is another pipeline's, and this server allows only one; tear that pipeline down first", op, t.name))
		default:
			p.result.Steps = append(p.result.Steps, pipeline.Step{SQL: l.mergeable(op), ByHand: p.mergeAdvice(t, op)})
			return nil
		}
	}
	p.createTrigger(l, "create", op)
	return nil
}

func (p *planner) createTrigger(l *layout, verb string, op operation) {
	create := pipeline.Step{SQL: l.createTrigger(verb, op)}
	if !p.inv.server.SeveralTriggers() {
		create.Guard = p.names.refuseToReplace(op)
	}
	p.result.Steps = append(p.result.Steps, create)
}

func (p *planner) mergeAdvice(t *trigger, op operation) string {
	reason := fmt.Sprintf("on this server a new %s trigger would replace %s", op, t.name)
	switch {
	case t.text == "":
		reason = fmt.Sprintf("the text of %s trigger %s is hidden, so it cannot be checked", op, t.name)
	case t.merged(p.names):
		reason = fmt.Sprintf("trigger %s does not log %ss as Syphon would", t.name, op)
	}
	return reason + "; merge Syphon's statements into that trigger unchanged, after it has read @@rowcount and before any return"
}

const withoutImages = ", so each changed row is read again by key, and changes have no before image"

// explain tells the user when changes will come without their images.
func (p *planner) explain(l *layout, distrust string) {
	add := func(severity pipeline.Severity, message string) {
		p.result.Findings = append(p.result.Findings, pipeline.Finding{Severity: severity, Table: p.names.table, Message: message})
	}
	if distrust == "" && !l.images {
		distrust = "its change table holds only keys, as whole rows would not fit or could not be judged"
	}
	if distrust != "" {
		add(pipeline.Note, distrust+withoutImages)
	}
	for _, logged := range l.key() {
		if c := l.table.Definition.Columns[logged.defined]; c.Encrypted {
			add(pipeline.Warning, fmt.Sprintf("key column %s is encrypted, but the change table holds it in clear; give another key if that matters", c.Name))
		}
	}
}
