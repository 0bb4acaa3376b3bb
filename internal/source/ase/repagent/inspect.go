package repagent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
)

// inventory is what the source has of replication.
type inventory struct {
	agent
	user string
	// privileged is set with replication_role or sa_role, without which options is empty.
	privileged, admin bool
	threads           bool
	options           map[string]option
	// home is whose our tables are, if there are any, and state is nil without the row.
	home     string
	tables   []string
	state    *state
	markings map[int64]marking
	// marked has every marked table, and logsLong those with a long column in the log.
	marked   map[change.Name]bool
	logsLong map[int64]bool
}

// option is a setting of the agent: as it would start, and as it runs.
type option struct{ configured, running string }

func (c *Station) readOptions(ctx context.Context) (map[string]option, error) {
	options := map[string]option{}
	return options, c.source.Rows(ctx, "exec sp_config_rep_agent "+c.database(), func(q *ase.Query) {
		options[cell(q, "Parameter_Name")] = option{cell(q, "Config_Value"), cell(q, "Run_Value")}
	})
}

func (c *Station) inspect(ctx context.Context) (*inventory, error) {
	server, err := c.source.Server(ctx)
	if err != nil {
		return nil, err
	}
	inv := &inventory{user: server.User, marked: map[change.Name]bool{}, logsLong: map[int64]bool{}}
	for _, query := range []struct {
		sql string
		row func(*ase.Query)
	}{
		{"select proc_role('replication_role'), proc_role('sa_role')", func(q *ase.Query) {
			inv.privileged, inv.admin = q.Int(0)+q.Int(1) > 0, q.Int(1) > 0
		}},
		{"select c.value from master..syscurconfigs c, master..sysconfigures f where c.config = f.config and f.name = 'enable rep agent threads'", func(q *ase.Query) {
			inv.threads = q.Int(0) != 0
		}},
		{fmt.Sprintf("select user_name(uid), name, sysstat from sysobjects where type = 'U' and (sysstat < 0 or name in ('%s', '%s')) order by uid desc", stateTable, tablesTable), func(q *ase.Query) {
			name := change.Name{Schema: q.String(0), Table: q.String(1)}
			if inv.marked[name] = q.Int(2)&logged.StatMarked != 0; name.Table == stateTable || name.Table == tablesTable {
				inv.home, inv.tables = name.Schema, append(inv.tables, name.Table)
			}
		}},
		{"select distinct id from syscolumns where type in (34, 35, 174) and status & 3 != 0", func(q *ase.Query) { inv.logsLong[q.Int(0)] = true }},
	} {
		if err := c.source.Rows(ctx, query.sql, query.row); err != nil {
			return nil, err
		}
	}
	if inv.privileged {
		inv.agent, err = c.readAgent(ctx)
	} else {
		inv.agent, err = c.readPoint(ctx)
	}
	if err == nil && inv.privileged && inv.enabled {
		inv.options, err = c.readOptions(ctx)
	}
	if err == nil && inv.privileged && slices.Contains(inv.tables, stateTable) {
		if inv.state, err = c.readState(ctx, "", ""); errors.Is(err, errNotSetUp) {
			err = nil
		}
		if err == nil && slices.Contains(inv.tables, tablesTable) {
			inv.markings, err = c.markings(ctx, "1 = 1")
		}
	}
	if ase.IsDenied(err) {
		err = fmt.Errorf("%w; have %s run `grant all on %s to %s`, and the same for %s", err, inv.home, stateTable, inv.user, tablesTable)
	}
	return inv, err
}

// holder is the one of the file's targets that the state row names, or else the first. It
// stands for them all: the source keeps nothing for any one.
func (c *Station) holder(s *state) pipeline.Owner {
	address := c.addresses[max(slices.IndexFunc(c.addresses, s.Names), 0)]
	id, opened := c.ids.Load(address)
	if !opened {
		return pipeline.Owner{Address: address, Absent: true}
	}
	return pipeline.Owner{Address: address, ID: id.(string)}
}

// refusal is for a state row that is not this pipeline's and target's.
func (c *Station) refusal(s *state, owner pipeline.Owner) error {
	if holder := c.holder(s); owner.Address != "" && !s.Names(owner.Address) && s.Names(holder.Address) {
		owner = holder
	}
	if s.pipeline != ase.Label(c.config.Name) {
		return fmt.Errorf("the database's log is read by pipeline %s, and ASE has one Replication Agent for a database; add the tables to that pipeline, or use `capture: triggers`", s.pipeline)
	}
	if reason := s.Refusal(owner, stateFormat); reason != "" {
		return errors.New(reason)
	}
	return nil
}

// foreign says why the database's replication is not ours to use or remove, if so.
func (c *Station) foreign(inv *inventory, owner pipeline.Owner) string {
	const next = "ASE has one truncation point for a database, so use `capture: triggers`"
	if inv.state != nil {
		if err := c.refusal(inv.state, owner); err != nil {
			return err.Error()
		}
	}
	switch user := inv.options["rs username"].configured; {
	case inv.enabled && user != c.user():
		return fmt.Sprintf("the database is replicated already, to %s as %s; %s", inv.options["rs servername"].configured, user, next)
	case !inv.enabled && inv.page != 0 && inv.state == nil:
		return "another product holds the database's log; " + next
	}
	return ""
}

// Backlogs implements [pipeline.Installer]. Only a running process knows their sizes.
func (c *Station) Backlogs(ctx context.Context) (map[change.Name]pipeline.Backlog, error) {
	s, err := c.readState(ctx, "", "")
	if errors.Is(err, errNotSetUp) || ase.IsDenied(err) || err == nil && s.pipeline != ase.Label(c.config.Name) {
		return nil, nil
	}
	var a agent
	var markings map[int64]marking
	if err == nil {
		a, err = c.readPoint(ctx)
	}
	if err == nil {
		if markings, err = c.markings(ctx, "1 = 1"); errors.Is(err, errNotSetUp) {
			err = nil
		}
	}
	backlogs := map[change.Name]pipeline.Backlog{}
	for _, m := range markings {
		var b pipeline.Backlog
		switch {
		case !m.marked:
			b.Gap = unmarked
		case !a.enabled:
			b.Gap = disabled
		case a.page == 0:
			b.Gap = released
		}
		backlogs[m.name] = b
	}
	return backlogs, err
}
