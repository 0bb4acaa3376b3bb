package logged

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// casesPerQuery bounds the conditions in one select list.
const casesPerQuery = 50

// Court has the source evaluate a table's filter on the values of images, so that it means
// just what it does in the copy. Each set of values is asked about once a part. It is a
// spooled.Judge but for Summon.
type Court struct {
	source *ase.Source
	table  *pipeline.Table
	filter *ase.Filter

	known  map[string]int32
	cases  []string
	passed []bool
	err    error
}

// NewCourt is for the table's own filter.
func NewCourt(source *ase.Source, t *pipeline.Table, filter *ase.Filter) *Court {
	return &Court{source: source, table: t, filter: filter, known: map[string]int32{}}
}

// Reset forgets all verdicts.
func (c *Court) Reset() {
	clear(c.known)
	c.cases, c.passed, c.err = c.cases[:0], c.passed[:0], nil
}

// Ask returns the verdict for the values that key stands for. constant writes that of a
// column of the definition, and must let none of its bytes into the SQL as they are.
func (c *Court) Ask(key []byte, constant func(defined int) (string, error)) int32 {
	verdict, known := c.known[string(key)]
	if known {
		return verdict
	}
	verdict = int32(len(c.cases))
	c.known[string(key)] = verdict
	c.cases = append(c.cases, "case when "+c.filter.SQL(func(defined int) string {
		column := &c.table.Definition.Columns[defined]
		text, err := constant(defined)
		if err != nil {
			c.err = &change.TableError{Table: c.table.Source, Column: column.Name, Row: true, Err: err}
		}
		return fmt.Sprintf("convert(%s, %s)", ase.TypeSQL(column), text)
	})+" then 1 else 0 end")
	return verdict
}

// Decide asks the source.
func (c *Court) Decide(ctx context.Context, _ *change.Batch) error {
	if c.err != nil {
		return c.err
	}
	c.passed = slices.Grow(c.passed[:0], len(c.cases))[:len(c.cases)]
	var tasks []*ase.Task
	for from := 0; from < len(c.cases); from += casesPerQuery {
		to := min(from+casesPerQuery, len(c.cases))
		tasks = append(tasks, &ase.Task{SQL: "select " + strings.Join(c.cases[from:to], ", "), Read: func(q *ase.Query) error {
			for q.Next() {
				for i := from; i < to; i++ {
					c.passed[i] = q.Int(i-from) == 1
				}
			}
			return nil
		}})
	}
	// Few to a batch, since each condition takes procedure cache.
	for group := range slices.Chunk(tasks, 10) {
		c.source.RunAll(ctx, group)
		for _, task := range group {
			if ase.IsDataError(task.Err) {
				return &change.TableError{Table: c.table.Source, Row: true, Err: fmt.Errorf("its where fails on a changed row; mend the row on the source, and resume the table: %w", task.Err)}
			} else if task.Err != nil {
				return task.Err
			}
		}
	}
	return nil
}

// Passes may be called after Decide.
func (c *Court) Passes(verdict int32) bool { return c.passed[verdict] }
