package triggers

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// purgeRows stays under the 200 row locks at which ASE by default takes a lock
// on the whole table, for which the application's writes would wait.
const purgeRows = 150

// removal takes waiting rows out of the queue.
func (c *Capture) removal(n names, condition string) string {
	if c.source.Settings().KeepDelivered > 0 {
		return fmt.Sprintf("update %s set syphon_delivered = getutcdate() where %s and %s", n.changesSQL(), waiting, condition)
	}
	return fmt.Sprintf("delete %s where %s and %s", n.changesSQL(), waiting, condition)
}

// inSmallSteps repeats a statement until it finds no more rows.
func inSmallSteps(statement string) string {
	return fmt.Sprintf("set rowcount %d\n%s\nwhile @@rowcount > 0\n    %[2]s\nset rowcount 0", purgeRows, statement)
}

// errMoved sends the table back to Attach, which finds out what happened.
var errMoved = change.Transient(errors.New("the source's record of this table has been changed by something else"))

// purge records the batch and then removes its rows. Each statement commits by
// itself and may be repeated, so a crash between any two is mended by doing it
// all again. A process that has been replaced matches no row, and removes none.
func (c *Capture) purge(q *queue, at position) *ase.Task {
	n := q.names
	var sql strings.Builder
	fmt.Fprintf(&sql, "update %s set batch = %d where %s and epoch = %s and batch in (%d, %[2]d) and %[6]s\nif @@rowcount = 1\nbegin\n",
		n.stateSQL(), at.Batch, n.stateRow(), ase.Literal(at.Epoch), at.Batch-1, ase.OwnedBy(q.owner))
	for _, ids := range at.IDs.chunks(purgeRows) {
		sql.WriteString(c.removal(n, ids.condition("syphon_id")) + "\n")
	}
	sql.WriteString("select 1\nend\nelse select 0")
	return &ase.Task{SQL: sql.String(), Read: func(r *ase.Query) error {
		if !r.Next() || r.Int(0) != 1 {
			return errMoved
		}
		return nil
	}}
}

// Release implements [pipeline.Capture].
func (c *Capture) Release(ctx context.Context, deliveries []*pipeline.Delivery) {
	queues, tasks := make([]*queue, len(deliveries)), make([]*ase.Task, len(deliveries))
	for i, d := range deliveries {
		queues[i] = c.queue(d.Table)
		tasks[i] = c.purge(queues[i], queues[i].read.next)
	}
	c.source.RunAll(ctx, tasks)
	for i, q := range queues {
		if err := tasks[i].Err; err != nil {
			deliveries[i].Err = explain(q.table, err)
		}
		q.at, q.amended, q.doubt = q.read.next, false, nil
		q.read.recycle()
		q.read = nil
	}
}

func (c *Capture) queue(t *pipeline.Table) *queue {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.queues[t.Source]
}
