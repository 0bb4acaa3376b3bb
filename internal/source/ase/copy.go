package ase

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// copyBatchBytes ends a batch early when its rows are large.
const copyBatchBytes = 1 << 20

var copyBatches = sync.Pool{New: func() any { return new(change.Batch) }}

// Read implements [pipeline.Source]. It reads at isolation level 1, and never
// past a lock: a row that it skipped might have no change to follow.
func (s *Source) Read(ctx context.Context, t *pipeline.Table, r pipeline.Range, batchRows int) (pipeline.Rows, error) {
	from, err := RangeSQL(t, r)
	if err != nil {
		return nil, err
	}
	q, err := s.Query(ctx, selectList(t)+from)
	if err != nil {
		return nil, err
	}
	return q.rows(t, batchRows)
}

// RangeSQL is the from and where of a query for the rows in the range that pass the table's filter.
func RangeSQL(t *pipeline.Table, r pipeline.Range) (string, error) {
	if r == (pipeline.Range{}) {
		return fromSQL(t)
	}
	condition, err := rangeSQL(&t.Definition.Columns[t.SplitColumn], r)
	if err != nil {
		return "", err
	}
	return fromSQL(t, condition)
}

// rows reads the query's first result.
func (q *Query) rows(t *pipeline.Table, batchRows int) (pipeline.Rows, error) {
	if !q.NextResult() {
		err := q.Finish()
		if err == nil {
			err = errors.New("the source sent no result set for the copy's query")
		}
		return nil, err
	}
	decoder, err := NewDecoder(q, 0, t, AllColumns(t))
	if err = errors.Join(err, q.missedLock()); err != nil {
		_ = q.Close()
		return nil, err
	}
	return &rows{query: q, decoder: decoder, table: t.Table, limit: batchRows, batch: copyBatches.Get().(*change.Batch)}, nil
}

// AllColumns lists the position of each of the table's columns.
func AllColumns(t *pipeline.Table) []int {
	columns := make([]int, len(t.Columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// selectSQL reads the replicated columns of the rows that pass the table's
// filter and the conditions.
func selectSQL(t *pipeline.Table, conditions ...string) (string, error) {
	from, err := fromSQL(t, conditions...)
	return selectList(t) + from, err
}

func selectList(t *pipeline.Table) string {
	return "select " + List(t.Columns, func(c change.Column) string { return Quote(c.Source) }) + " "
}

func fromSQL(t *pipeline.Table, conditions ...string) (string, error) {
	filter, err := TableFilter(t)
	if err != nil {
		return "", err
	}
	if filter != nil {
		conditions = append(conditions, filter.SQL(func(i int) string { return Quote(t.Definition.Columns[i].Name) }))
	}
	sql := "from " + QuoteName(t.Source)
	if len(conditions) > 0 {
		sql += " where " + strings.Join(conditions, " and ")
	}
	return sql, nil
}

type rows struct {
	query   *Query
	decoder *Decoder
	table   *change.Table
	batch   *change.Batch
	limit   int
	count   int64
	ended   bool
}

func (r *rows) Next() (*change.Batch, error) {
	if r.ended {
		return nil, io.EOF
	}
	b := r.batch
	b.Reset(r.table)
	for len(b.Events) < r.limit && b.Size() < copyBatchBytes {
		if !r.query.Next() {
			r.ended = true
			if err := r.query.Finish(); err != nil {
				return nil, err
			}
			break
		}
		id, row := b.AddRow()
		if err := r.decoder.Decode(r.query.Values(), row); err != nil {
			return nil, err
		}
		r.count++
		b.Events = append(b.Events, change.Event{Op: change.Read, Before: change.NoRow, After: id, Seq: r.count})
	}
	if len(b.Events) == 0 {
		return nil, io.EOF
	}
	return b, nil
}

func (r *rows) Close() {
	_ = r.query.Close() // an error that matters has come from Next
	if r.batch != nil {
		r.batch.Reset(nil)
		copyBatches.Put(r.batch)
		r.batch, r.ended = nil, true
	}
}
