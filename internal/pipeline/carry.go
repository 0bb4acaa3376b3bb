package pipeline

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/contain"
)

// Surveyor is the part of a source that a cutover needs.
type Surveyor interface {
	// Survey reads only the catalog. It lists as left over whatever of the
	// tables, or of the whole database, it cannot express.
	Survey(ctx context.Context, tables []*Table) (*change.Schema, error)
}

// Finisher is a target whose schema a cutover can complete.
type Finisher interface {
	// PlanCutover returns the work that is still to do, and changes nothing. What
	// the target has already, under any name, is left out. A table with a site
	// comes as a Writer is given it, with that column in its unique indexes. None
	// of its columns is made NOT NULL, since other sites may not fill it.
	PlanCutover(ctx context.Context, schema *change.Schema) (*CutoverPlan, error)
	// Carry does one task. After a failure it may be called again.
	Carry(ctx context.Context, task Task) error
}

// CutoverPlan is the work on a target's schema, in the order of its phases.
type CutoverPlan struct {
	// Prepare takes time that grows with the tables, and lets rows be written
	// meanwhile. Tasks of different tables may run at once.
	Prepare []Task
	// Switch is done in order once writes have stopped. If Prepare has been
	// done, it reads no table whole.
	Switch []Task
	// Afterwards validates what Switch added, while the target is in use. Tasks
	// of different tables may run at once.
	Afterwards []Task
	// Left lists what this target cannot take, besides the schema's own.
	Left []change.Leftover
	// Unmet has a *change.TableError for each table whose tasks are bound to
	// fail for lack of a right. The plan can still be shown to someone who has it.
	Unmet []error
}

// Task adds one thing to the target.
type Task struct {
	// Table is the source's name for the table.
	Table change.Name
	// What names the thing, such as "index orders_placed".
	What string
	// SQL is statements without their semicolons, each run by itself.
	SQL []string
	// Unless and Undo are for Carry alone, and need not be shown. Unless is a
	// query that gives true once SQL which cannot run twice has taken effect.
	// Undo removes what a failure leaves behind that could refuse rows.
	Unless, Undo string
}

// carry does the tasks of that many tables at once, or with one all in order. It
// goes on after a failure.
func (p *Pipeline) carry(ctx context.Context, tasks []Task, tables int) error {
	var lists [][]Task
	places := map[change.Name]int{}
	for _, task := range tasks {
		name := task.Table
		if tables == 1 {
			name = change.Name{}
		}
		if _, listed := places[name]; !listed {
			places[name], lists = len(lists), append(lists, nil)
		}
		lists[places[name]] = append(lists[places[name]], task)
	}
	var (
		group    errgroup.Group
		mu       sync.Mutex
		failures []error
	)
	group.SetLimit(tables)
	for _, list := range lists {
		group.Go(contain.Task(ctx, func() error {
			for _, task := range list {
				began := time.Now()
				err := p.retryBriefly(ctx, func() error { return p.Target.(Finisher).Carry(ctx, task) })
				if ctx.Err() != nil {
					return ctx.Err()
				}
				if err == nil {
					p.Log.Info("done: "+task.What, "table", task.Table, "took", time.Since(began).Round(time.Millisecond))
					continue
				}
				mu.Lock()
				failures = append(failures, err)
				mu.Unlock()
			}
			return nil
		}))
	}
	return errors.Join(append([]error{group.Wait()}, failures...)...)
}
