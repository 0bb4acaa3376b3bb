package triggers

import (
	"context"
	"fmt"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// A table's stamp is taken from its row of sysobjects, and changes whenever its
// columns or triggers do. It is cheap enough to read with every batch. It also
// changes for harmless reasons, such as a new index.
const stampColumns = "o.id, user_name(o.uid), o.name, o.sysstat2, o.instrig, o.updtrig, o.deltrig, o.schemacnt"

func scanTable(q *ase.Query) (change.Name, *foundTable) {
	status := q.Int(3)
	t := &foundTable{id: q.Int(0), remote: status&tableIsRemote != 0, triggers: map[int64]*trigger{}, stamp: scanStamp(q)}
	t.addTrigger(q.Int(4), onInsert, status&insertDisabled != 0)
	t.addTrigger(q.Int(5), onUpdate, status&updateDisabled != 0)
	t.addTrigger(q.Int(6), onDelete, status&deleteDisabled != 0)
	return change.Name{Schema: q.String(1), Table: q.String(2)}, t
}

type stamp [5]int64

func scanStamp(q *ase.Query) stamp {
	return stamp{q.Int(3) & (insertDisabled | updateDisabled | deleteDisabled), q.Int(4), q.Int(5), q.Int(6), q.Int(7)}
}

var errRedefined = change.Transient(pipeline.ErrRedefined)

// runStamped runs the tasks and then, in the same round trip, reads the queues'
// stamps. It returns an error for each queue whose stamp is not as it was. If a
// stamp is, nothing that the tasks saw was logged under another definition.
func (c *Capture) runStamped(ctx context.Context, tasks []*ase.Task, queues []*queue) map[*queue]error {
	faults := make(map[*queue]error, len(queues))
	byID := make(map[int64]*queue, len(queues))
	first := len(tasks)
	for group := range slices.Chunk(queues, ase.ObjectsPerQuery) {
		ids := make([]int64, len(group))
		for i, q := range group {
			ids[i] = q.table.Definition.ID
			byID[ids[i]], faults[q] = q, errRedefined
		}
		tasks = append(slices.Clip(tasks), &ase.Task{
			SQL: "select " + stampColumns + " from sysobjects o where o.id in (" + ase.IDList(ids) + ")",
			Read: func(row *ase.Query) error {
				for row.Next() {
					if q := byID[row.Int(0)]; q != nil && scanStamp(row) == q.at.Stamp && row.String(2) == q.table.Source.Table {
						delete(faults, q)
					}
				}
				return nil
			},
		})
	}
	c.source.RunAll(ctx, tasks)
	for i, q := range queues {
		if err := tasks[first+i/ase.ObjectsPerQuery].Err; err != nil {
			faults[q] = err
		}
	}
	return faults
}

// examination is the state of a table's capture as of its stamp.
type examination struct {
	stamp              stamp
	layout             *layout
	triggers           []madeTrigger
	trusted, unordered bool
}

// madeTrigger is the trigger that logs an operation. It is zero unless Syphon made it.
type madeTrigger struct {
	ID     int64  `json:"id"`
	Layout string `json:"layout"`
}

// examine makes sure that the table is as it was described, and that its
// triggers log in the layout with that digest, or at least log its keys.
func (c *Capture) examine(ctx context.Context, t *pipeline.Table, layoutDigest string) (*examination, error) {
	inv, err := c.inspectTable(ctx, t)
	if err != nil {
		return nil, err
	}
	found := inv.tables[t.Source]
	if found == nil {
		return nil, errRedefined
	}
	now, err := c.source.Describe(ctx, []pipeline.Object{t.Definition.Object})
	if err != nil {
		return nil, err
	}
	if !slices.Equal(now[0].Columns, t.Definition.Columns) || !slices.Equal(now[0].NaturalKey(), t.Definition.NaturalKey()) {
		return nil, errRedefined
	}
	n, triggers := c.namesOf(t.Source), inv.triggersOn(t.Source)
	l, err := c.layoutInUse(ctx, t, inv.server.PageSize, layoutDigest, triggers)
	if err != nil {
		return nil, err
	}
	e := &examination{stamp: found.stamp, layout: l, trusted: l.images && inv.distrust(triggers) == "", unordered: inv.grabSize != 1}
	for _, op := range operations {
		i := slices.IndexFunc(triggers, func(t *trigger) bool { return t.logs(l, op) && !t.disabled || t.logsKeys(n, op) })
		if i < 0 {
			return nil, t.Gap(fmt.Sprintf("no trigger that is enabled logs its %ss", op))
		}
		if e.triggers = append(e.triggers, madeTrigger{}); triggers[i].generated(n) {
			e.triggers[len(e.triggers)-1] = madeTrigger{triggers[i].id, triggers[i].signed}
		}
	}
	return e, nil
}

// replaced reports whether a trigger of ours has been dropped and made again
// since the position. One that a refit replaced is left out, and so is a merged
// one, which its owner may replace: either is one step.
func (e *examination) replaced(at position) bool {
	for i, was := range at.Triggers[:min(len(at.Triggers), len(e.triggers))] {
		if now := e.triggers[i]; was.ID != now.ID && was.Layout == now.Layout {
			return true
		}
	}
	return false
}
