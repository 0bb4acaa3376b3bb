package repagent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
)

// formatOptions are the agent's options that change what it sends, with the values
// under which that is known. An older server lacks some.
var formatOptions = map[string]string{
	"short ltl keywords": "false", "send structured oqids": "false", "ltl metadata reduction": "false",
	"multithread rep agent": "false", "stream replication": "false", "send warm standby xacts": "false",
	"skip ltl errors": "false", "skip unsupported features": "false", "unified login": "false",
	"batch ltl": "true", "ltl batch size": "16384", "send buffer size": "2k",
}

// Preamble implements [pipeline.Installer].
func (c *Station) Preamble() string { return c.source.Preamble() }

func (c *Station) configure(option string, values ...string) string {
	return "exec sp_config_rep_agent " + c.database() + ", " + ase.List(append([]string{option}, values...), ase.Literal)
}

// name is one of our tables. A new one belongs to whoever runs the SQL.
func (inv *inventory) name(table string) string {
	if inv.home == "" {
		return table
	}
	return ase.QuoteName(change.Name{Schema: inv.home, Table: table})
}

// PlanSetup implements [pipeline.Installer]. The first plan is for the database.
func (c *Station) PlanSetup(ctx context.Context, tables []*pipeline.Table, owner pipeline.Owner) ([]pipeline.Plan, error) {
	if len(tables) == 0 {
		return nil, nil
	}
	return c.planSetup(ctx, tables, owner)
}

// CheckDatabase implements [pipeline.Installer].
func (c *Station) CheckDatabase(ctx context.Context) ([]pipeline.Finding, error) {
	plans, err := c.planSetup(ctx, nil, pipeline.Owner{})
	if err != nil {
		return nil, err
	}
	return plans[0].Findings, nil
}

func (c *Station) planSetup(ctx context.Context, tables []*pipeline.Table, owner pipeline.Owner) ([]pipeline.Plan, error) {
	inv, err := c.inspect(ctx)
	if err != nil {
		return nil, err
	}
	unmet := func(message, sql string) []pipeline.Finding {
		return []pipeline.Finding{{Severity: pipeline.Unmet, Message: message, SQL: sql}}
	}
	if !inv.privileged {
		server, err := c.source.Server(ctx)
		if err != nil {
			return nil, err
		}
		return []pipeline.Plan{{Findings: unmet(fmt.Sprintf("login %s lacks replication_role, which looking after the Replication Agent needs; have a DBA grant it", server.Login),
			fmt.Sprintf("use master\ngo\ngrant role replication_role to %s\ngo\n", ase.Quote(server.Login)))}}, nil
	}
	if reason := c.foreign(inv, owner); reason != "" {
		return []pipeline.Plan{{Foreign: true, Findings: unmet(reason, "")}}, nil
	}
	shared := c.planDatabase(inv, owner)
	shared.Findings = c.databaseFindings(ctx, inv)
	if pipeline.Refusal([]pipeline.Plan{shared}) != nil {
		return []pipeline.Plan{{Findings: shared.Findings}}, nil
	}
	plans := []pipeline.Plan{shared}
	for _, t := range tables {
		plans = append(plans, c.planTable(inv, t, shared))
	}
	return plans, nil
}

// optionFindings refuses the options that the agent has, or would start with.
func (c *Station) optionFindings(options map[string]option, running bool) (findings []pipeline.Finding) {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		o, want := options[name], formatOptions[name]
		if name == "data limits filter mode" && !slices.Contains([]string{"stop", "off"}, o.configured) {
			want = "stop"
		}
		if want == "" || strings.EqualFold(o.configured, want) && (!running || strings.EqualFold(o.running, want)) {
			continue
		}
		f := pipeline.Finding{Severity: pipeline.Unmet, SQL: c.configure(name, want) + "\ngo\n",
			Message: fmt.Sprintf("the Replication Agent's option '%s' changes what it sends; set it to %s", name, want)}
		if running {
			f.Message, f.SQL = f.Message+", and stop the agent so that it starts with that", f.SQL+"exec sp_stop_rep_agent "+c.database()+"\ngo\n"
		}
		findings = append(findings, f)
	}
	return findings
}

func (c *Station) databaseFindings(ctx context.Context, inv *inventory) []pipeline.Finding {
	findings := c.optionFindings(inv.options, inv.running)
	if !inv.threads && !inv.admin {
		findings = append(findings, pipeline.Finding{Severity: pipeline.Unmet, Message: "the server runs no Replication Agents; have a DBA enable them", SQL: enableThreads + "\ngo\n"})
	}
	held, _ := c.Held(ctx) // status says why not
	for _, warning := range held.Warnings {
		findings = append(findings, pipeline.Finding{Severity: pipeline.Warning, Message: warning})
	}
	warn := func(format string, args ...any) {
		findings = append(findings, pipeline.Finding{Severity: pipeline.Warning, Message: fmt.Sprintf(format, args...)})
	}
	for _, user := range c.settings.ExcludeUsers {
		known := false
		if err := c.source.Rows(ctx, "select suser_name(suser_id("+ase.Literal(user)+"))", func(q *ase.Query) { known = q.String(0) == user }); err == nil && !known {
			warn("source.exclude_users names %q, which is no login of the source in that letter case, and so excludes nothing; correct it", user)
		}
	}
	// Once the agent is set up, the port may well be this pipeline's.
	if !inv.enabled {
		c.share.WhileShut(func() {
			if listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.settings.RepAgent.Listen); err != nil {
				warn("a run on this host could not listen for the agent (%v); change source.repagent.listen", err)
			} else {
				_ = listener.Close()
			}
		})
	}
	if !inv.running {
		findings = append(findings, pipeline.Finding{Severity: pipeline.Note,
			Message: "a run starts the Replication Agent, which sends rows in clear; " + c.interfacesAdvice()})
	}
	return findings
}

const enableThreads = "exec sp_configure 'enable rep agent threads', 1"

func (c *Station) planDatabase(inv *inventory, owner pipeline.Owner) (plan pipeline.Plan) {
	add := func(sql string, args ...any) {
		plan.Steps = append(plan.Steps, pipeline.Step{SQL: fmt.Sprintf(sql, args...)})
	}
	create := func(table, columns string) {
		if slices.Contains(inv.tables, table) {
			return
		}
		add("create table %s (%s) lock datarows", inv.name(table), columns)
		if inv.user != "dbo" {
			add("if user_name() != %s grant select, insert, update, delete on %s to %s", ase.Literal(inv.user), inv.name(table), ase.Quote(inv.user))
		}
	}
	if !inv.threads {
		add(enableThreads)
	}
	create(stateTable, "id int not null primary key, format int not null, pipeline varchar(255) not null, target varchar(255) not null, target_id varchar(64) null, "+
		"secret varchar(64) null, epoch varchar(30) not null, cause varchar(255) null, beat bigint not null, token bigint not null")
	create(tablesTable, "id int not null primary key, created datetime not null, token varchar(30) not null, found int not null, beat bigint not null")
	state := inv.name(stateTable)
	if inv.state == nil {
		add("if not exists (select 1 from %s) insert into %[1]s (id, format, pipeline, target, epoch, beat, token) values (1, %d, %s, %s, %s, 0, 0)",
			state, stateFormat, ase.Literal(ase.Label(c.config.Name)), ase.Literal(ase.Label(owner.Address)), ase.Literal(token()))
	}
	if name := (change.Name{Schema: inv.home, Table: stateTable}); !inv.marked[name] {
		add("exec sp_setreptable %s, 'true'", logged.ProcName(name))
	}
	if inv.state != nil && inv.state.beat > 0 && (!inv.enabled || inv.page == 0) {
		plan.Damage = map[bool]string{true: released, false: disabled}[inv.enabled]
		add("if not exists (select 1 from %s) update %s set %s", logged.PointSQL, state, newEpochSQL(plan.Damage))
	}
	c.planAgent(inv, &plan)
	if len(plan.Steps) > 0 {
		plan.Steps[0].Advice = "The interfaces file on the source's host needs this entry, without the leading dashes:\n" + c.interfacesEntry()
	}
	return plan
}

// planAgent gives the agent a password that only the source knows afterwards. A script
// that is run late must not touch an agent which has been enabled since.
func (c *Station) planAgent(inv *inventory, plan *pipeline.Plan) {
	add := func(sql string) { plan.Steps = append(plan.Steps, pipeline.Step{SQL: sql}) }
	password := rand.Text()
	record := fmt.Sprintf("update %s set secret = %s", inv.name(stateTable), ase.Literal(digestOf(password)))
	inClear := c.configure("net password encryption", "false")
	if !inv.enabled {
		// A quiet agent asks how far it may truncate only after its scan timeout.
		steps := []string{c.configure("enable", c.server(), c.user(), password), inClear, c.configure("retry timeout", "5"), c.configure("scan timeout", "5"), record}
		plan.Steps = append(plan.Steps, pipeline.Step{Secret: true, SQL: "if is_rep_agent_enabled(db_id()) = 0\nbegin\n  " + strings.Join(steps, "\n  ") + "\nend"})
	} else {
		if inv.state == nil || inv.state.secret == "" {
			plan.Steps = append(plan.Steps, pipeline.Step{Secret: true, SQL: c.configure("rs password", password) + "\n" + record})
		}
		if inv.options["rs servername"].configured != c.server() {
			add(c.configure("rs servername", c.server()))
		}
		if inv.options["net password encryption"].configured != "false" {
			add(inClear)
		}
	}
	if inv.page == 0 {
		add("if not exists (select 1 from " + logged.PointSQL + ") dbcc settrunc('ltm', 'valid')")
	}
}

// planTable has a step whenever the database's plan has, so that the table waits for that.
func (c *Station) planTable(inv *inventory, t *pipeline.Table, shared pipeline.Plan) pipeline.Plan {
	plan := pipeline.Plan{Table: t.Source, Damage: shared.Damage, Findings: append(logged.MarkFindings(t.Source), logged.ColumnFindings(t)...)}
	if pipeline.Refusal([]pipeline.Plan{plan}) != nil {
		return plan
	}
	add := func(sql string, args ...any) {
		plan.Steps = append(plan.Steps, pipeline.Step{SQL: fmt.Sprintf(sql, args...)})
	}
	id, tables := t.Definition.ID, inv.name(tablesTable)
	m, marked := inv.markings[id], inv.marked[t.Source]
	long := slices.ContainsFunc(t.Definition.Columns, func(c pipeline.ColumnDefinition) bool { return c.Long })
	if !m.marked {
		plan.Damage = cmp.Or(plan.Damage, unmarked)
		// The row comes first, so that a teardown finds a table that was marked last thing.
		add(`if not exists (select 1 from %[1]s t, sysobjects o where t.id = %[2]d and t.id = o.id and t.created = o.crdate and o.sysstat < 0)
begin
  delete from %[1]s where id = %[2]d
  insert into %[1]s select id, crdate, %[3]s, %[4]d, 0 from sysobjects where id = %[2]d
end`,
			tables, id, ase.Literal(token()), map[bool]int{true: 1}[marked])
	}
	if !marked || len(shared.Steps) > 0 {
		add("%s", logged.MarkSQL(t))
	}
	if long && (!marked || inv.logsLong[id]) {
		if len(plan.Steps) == 0 {
			plan.Refit, plan.Optional = "a long column of it is written to the log, though it is read by key", true
		}
		add("%s", logged.OmitLongSQL(t.Source))
	}
	if !m.marked || m.beat == 0 {
		plan.Refit, plan.Optional = "", false
		add("if exists (select 1 from %[1]s where id = %[2]d and beat = 0)\nbegin\n  %[3]s\n  update %[1]s set beat = (select max(beat) from %[4]s) where id = %[2]d\nend",
			tables, id, beatSQL(inv.name(stateTable), markingToken(t.Source)), inv.name(stateTable))
	}
	if long && !marked {
		plan.Findings = append(plan.Findings, logged.LongWarning(t.Source))
	}
	return plan
}

// Adopt implements [pipeline.Installer].
func (c *Station) Adopt(ctx context.Context, owner pipeline.Owner) error {
	s, err := c.readState(ctx, "", "")
	if err == nil && (s.Names(owner.Address) || !slices.ContainsFunc(c.addresses, s.Names)) {
		_, err = c.readState(ctx, fmt.Sprintf("target = %s, target_id = %s", ase.Literal(ase.Label(owner.Address)), ase.Literal(owner.ID)),
			"pipeline = "+ase.Literal(ase.Label(c.config.Name)))
	}
	if errors.Is(err, errNotSetUp) {
		return nil
	}
	return err
}
