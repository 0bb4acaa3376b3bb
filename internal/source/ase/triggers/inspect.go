package triggers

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
)

// Bits of sysobjects.sysstat2 and sysconstraints.status.
const (
	tableIsRemote = 1024 | 2048

	insertDisabled = 1 << 20
	deleteDisabled = 1 << 21
	updateDisabled = 1 << 22

	firesOnDelete = 128
	firesOnInsert = 256
	firesOnUpdate = 512
	// The manual and scripts in use disagree on which bit this is.
	triggerDisabled = 1024 | 4096

	actionCreateTable = 198 // sysprotects.action
	protectRevoked    = 2   // sysprotects.protecttype
)

// inventory is what the source's catalog says about capture.
type inventory struct {
	server *ase.Server
	tables map[change.Name]*foundTable
	rows   map[change.Name]claims
	// named holds the triggers that have names like ours, wherever they are.
	named map[change.Name]*trigger
	// unreadable holds the owners whose state table this login may not read.
	unreadable map[string]bool

	administrator bool
	createsTables bool
	// grabSize above 1 means that ids are not handed out in time order.
	grabSize int64
}

type foundTable struct {
	id       int64
	remote   bool
	stamp    stamp
	triggers map[int64]*trigger
}

func (t *foundTable) addTrigger(id int64, op operation, disabled bool) {
	if id == 0 {
		return
	}
	if t.triggers[id] == nil {
		t.triggers[id] = &trigger{id: id}
	}
	t.triggers[id].fires |= op
	t.triggers[id].disabled = t.triggers[id].disabled || disabled
}

// triggersOn lists a table's triggers by name. The table need not exist.
func (inv *inventory) triggersOn(name change.Name) []*trigger {
	if inv.tables[name] == nil {
		return nil
	}
	return slices.SortedFunc(maps.Values(inv.tables[name].triggers), func(a, b *trigger) int { return strings.Compare(a.name, b.name) })
}

// inspect reads the tables, their triggers' ids and our state rows.
func (c *Capture) inspect(ctx context.Context) (*inventory, error) {
	inv, err := c.readTables(ctx, "o.type = 'U'")
	if err != nil {
		return nil, err
	}
	inv.named = map[change.Name]*trigger{}
	err = c.source.Rows(ctx, "select id, user_name(uid), name from sysobjects where type = 'TR' and name like 'syphon%'", func(q *ase.Query) {
		inv.named[change.Name{Schema: q.String(1), Table: q.String(2)}] = &trigger{id: q.Int(0)}
	})
	if err != nil {
		return nil, err
	}
	if inv.rows, inv.unreadable, err = c.readState(ctx); err != nil {
		return nil, err
	}
	return inv, c.readPrivileges(ctx, inv)
}

// inspectTable reads one table and its triggers.
func (c *Capture) inspectTable(ctx context.Context, t *pipeline.Table) (*inventory, error) {
	inv, err := c.readTables(ctx, fmt.Sprintf("o.id = %d", t.Definition.ID))
	if err != nil {
		return nil, err
	}
	return inv, c.readTriggers(ctx, inv, []change.Name{t.Source})
}

func (c *Capture) readTables(ctx context.Context, condition string) (*inventory, error) {
	server, err := c.source.Server(ctx)
	if err != nil {
		return nil, err
	}
	inv := &inventory{server: server, tables: map[change.Name]*foundTable{}}
	return inv, c.source.Rows(ctx, "select "+stampColumns+" from sysobjects o where "+condition+`
select proc_role('sa_role'), r.value from master..sysconfigures c, master..syscurconfigs r
where c.config = r.config and c.name = 'identity grab size'`, func(q *ase.Query) {
		if len(q.Columns()) == 2 {
			inv.administrator, inv.grabSize = q.Int(0) == 1, q.Int(1)
			return
		}
		name, t := scanTable(q)
		inv.tables[name] = t
	})
}

// distrust says why images that are logged beside these triggers could be out
// of order, if they could.
func (inv *inventory) distrust(triggers []*trigger) string {
	if inv.grabSize != 1 {
		return "the server's `identity grab size` is not 1"
	}
	for _, t := range triggers {
		if t.signed == "" {
			return fmt.Sprintf("its trigger %s may rewrite rows", t.name)
		}
	}
	return ""
}

// strays lists the triggers that have the names of a table's own, but are on
// another, as they are once the table has been renamed and made anew.
func (inv *inventory) strays(n names) []*trigger {
	var strays []*trigger
	for _, op := range operations {
		if t, table := inv.named[n.trigger(op)], inv.tables[n.table]; t != nil && table != nil && table.triggers[t.id] == nil {
			strays = append(strays, t)
		}
	}
	return strays
}

// stateTables lists this pipeline's state tables, one for each owner.
func (c *Capture) stateTables(ctx context.Context) ([]change.Name, error) {
	var found []change.Name
	err := c.source.Rows(ctx, "select user_name(uid) from sysobjects where type = 'U' and name = "+ase.Literal(c.stateTable()), func(q *ase.Query) {
		found = append(found, change.Name{Schema: q.String(0), Table: c.stateTable()})
	})
	return found, err
}

func (c *Capture) readState(ctx context.Context) (rows map[change.Name]claims, unreadable map[string]bool, err error) {
	tables, err := c.stateTables(ctx)
	if err != nil {
		return nil, nil, err
	}
	rows, unreadable = map[change.Name]claims{}, map[string]bool{}
	for _, state := range tables {
		err := c.source.Rows(ctx, "select "+stateColumns+" from "+ase.QuoteName(state), func(q *ase.Query) {
			table, row := scanStateRow(q)
			name := change.Name{Schema: state.Schema, Table: table}
			rows[name] = append(rows[name], row)
		})
		if ase.IsDenied(err) {
			unreadable[state.Schema] = true
		} else if err != nil {
			return nil, nil, err
		}
	}
	for table, all := range rows {
		c.remember(table, all)
	}
	return rows, unreadable, nil
}

func (c *Capture) readPrivileges(ctx context.Context, inv *inventory) error {
	if inv.createsTables = inv.administrator || inv.server.User == "dbo"; inv.createsTables {
		return nil
	}
	return c.source.Rows(ctx, fmt.Sprintf(`select 1 from sysprotects p, sysusers g, sysusers me
where p.action = %d and p.protecttype <> %d and p.uid = g.uid and me.uid = user_id()
and (g.uid in (0, me.uid, me.gid) or proc_role(g.name) = 1)`, actionCreateTable, protectRevoked), func(*ase.Query) {
		inv.createsTables = true
	})
}

// readTriggers completes the triggers of the named tables.
func (c *Capture) readTriggers(ctx context.Context, inv *inventory, tables []change.Name) error {
	byID := map[int64]*foundTable{}
	for _, name := range tables {
		if t := inv.tables[name]; t != nil {
			byID[t.id] = t
		}
	}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(byID)), ase.ObjectsPerQuery) {
		// From 16.0 the table's own row names only one trigger of each kind.
		err := c.source.Rows(ctx, `select k.tableid, k.constrid, k.status from sysconstraints k, sysobjects o
where k.constrid = o.id and o.type = 'TR' and k.tableid in (`+ase.IDList(ids)+")", func(q *ase.Query) {
			status := q.Int(2)
			for bit, op := range map[int64]operation{firesOnInsert: onInsert, firesOnUpdate: onUpdate, firesOnDelete: onDelete} {
				if status&bit != 0 {
					byID[q.Int(0)].addTrigger(q.Int(1), op, status&triggerDisabled != 0)
				}
			}
		})
		if err != nil {
			return err
		}
	}
	triggers := map[int64]*trigger{}
	for _, t := range byID {
		maps.Copy(triggers, t.triggers)
	}
	for _, name := range tables {
		for _, t := range inv.strays(c.namesOf(name)) {
			triggers[t.id] = cmp.Or(triggers[t.id], t)
		}
	}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(triggers)), ase.ObjectsPerQuery) {
		if err := c.readTriggerTexts(ctx, ase.IDList(ids), triggers); err != nil {
			return err
		}
	}
	return nil
}

func (c *Capture) readTriggerTexts(ctx context.Context, ids string, triggers map[int64]*trigger) error {
	err := c.source.Rows(ctx, fmt.Sprintf(`select id, name, 0 from sysobjects where id in (%s)
select id, object_name(depid), 1 from sysdepends where id in (%[1]s)`, ids), func(q *ase.Query) {
		if t := triggers[q.Int(0)]; q.Int(2) == 0 {
			t.name = q.String(1)
		} else {
			t.uses = append(t.uses, q.String(1))
		}
	})
	if err != nil {
		return err
	}
	q, err := c.source.Query(ctx, "select id, text from syscomments where id in ("+ids+") order by id, number, colid2, colid")
	if err != nil {
		return err
	}
	defer func() { _ = q.Close() }() // Finish gives the error
	// The pieces are joined as bytes, since one may end within a character.
	texts := map[int64][]byte{}
	for q.NextResult() {
		for q.Next() {
			texts[q.Int(0)] = append(texts[q.Int(0)], q.Values()[1]...)
		}
	}
	for id, text := range texts {
		triggers[id].setText(q.Decode(text))
	}
	return q.Finish()
}

// denial says why this login cannot create or drop objects beside the table.
func (inv *inventory) denial(table change.Name, creating bool) string {
	switch {
	case inv.administrator:
		return ""
	case inv.server.User != table.Schema:
		return fmt.Sprintf("login %s neither owns the table nor has sa_role, so it cannot manage triggers on it", inv.server.Login)
	case creating && !inv.createsTables:
		return fmt.Sprintf("login %s cannot create the change table without `grant create table to %s`", inv.server.Login, inv.server.User)
	}
	return ""
}

// needsGrants reports whether this login reaches the table's objects only by grant.
func (inv *inventory) needsGrants(table change.Name) bool {
	return !inv.administrator && inv.server.User != table.Schema
}

// refusal is a finding if the table's objects are not this owner's to touch.
func (c *Capture) refusal(inv *inventory, n names, owner pipeline.Owner) (plan pipeline.Plan, refused bool) {
	if inv.unreadable[n.table.Schema] {
		plan = refuse(n.table, "user %s may not read %s, which records whose the capture objects are; have its owner grant access", inv.server.User, n.state)
		plan.Findings[0].SQL = n.grants(inv.server.User) + "\ngo\n"
		return plan, true
	}
	row, recorded := c.claimOf(inv.rows[n.table], owner.Address)
	if reason := row.refusal(owner); recorded && reason != "" {
		plan = refuse(n.table, "%s", reason)
		plan.Foreign = true
		return plan, true
	}
	return plan, false
}

func refuse(table change.Name, format string, args ...any) pipeline.Plan {
	return pipeline.Plan{Table: table, Findings: []pipeline.Finding{{Severity: pipeline.Unmet, Table: table, Message: fmt.Sprintf(format, args...)}}}
}
