package targettest

import (
	"fmt"
	"io"
	"strconv"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// Orders describes the five-column table that benchmarks use.
func Orders(name string) *change.Table {
	return Table(name, 1, Col("id", change.Int32), Col("customer", change.Varchar, 40),
		Col("amount", change.Numeric, 12, 2), Col("placed", change.Timestamp), Opt("note", change.Varchar, 100))
}

// OrdersBatch makes n events for an Orders table, with ids that start at first.
func OrdersBatch(t *change.Table, op change.Op, first, n int) *change.Batch {
	events := make([]Event, n)
	for i := range events {
		id := first + i
		events[i] = Event{Op: op, After: Row{
			strconv.Itoa(id), fmt.Sprint("customer ", id%1000), fmt.Sprintf("%d.%02d", id*7%100_000, id%100),
			"2024-05-06T07:08:09.123", "leave the parcel at the door",
		}}
	}
	return Batch(t, events...)
}

// repeating is a chunk of one batch, given again and again with new ids.
type repeating struct {
	batch    *change.Batch
	id, rows int64
	mark     pipeline.Mark
}

func (r *repeating) Mark() pipeline.Mark { return r.mark }

func (r *repeating) Next() (*change.Batch, error) {
	if r.id >= r.rows {
		return nil, io.EOF
	}
	for _, e := range r.batch.Events {
		r.batch.Row(e.After).SetInt(0, r.id)
		r.id++
	}
	return r.batch, nil
}

type repeatingParts struct{ *repeating }

func (r repeatingParts) Next() ([]*change.Batch, error) {
	b, err := r.repeating.Next()
	return []*change.Batch{b}, err
}

// Benchmark measures a target alone, with no source.
func Benchmark(b *testing.B, newPlace func(testing.TB) Place) {
	b.Run("Copy", func(b *testing.B) {
		const rows = 500_000
		d, t := NewDriver(b, newPlace(b)), Orders("orders")
		batch := OrdersBatch(t, change.Read, 0, 1000)
		b.ReportAllocs()
		for b.Loop() {
			d.Prepare(t, pipeline.RemoveRows)
			d.OK(d.Target.Load(b.Context(), t, &repeating{batch: batch, rows: rows, mark: d.Mark()}))
			d.OK(d.Target.Finish(b.Context(), t))
		}
		b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
	})
	b.Run("Parts", func(b *testing.B) {
		const rows = 500_000
		d, t := NewDriver(b, newPlace(b)), Orders("orders")
		d.Copy(t)
		batch := OrdersBatch(t, change.Insert, 0, 20_000)
		b.ReportAllocs()
		for b.Loop() {
			d.OK(d.Target.ApplyParts(b.Context(), repeatingParts{&repeating{batch: batch, rows: rows, mark: d.Mark()}}))
		}
		b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
	})
	b.Run("NoKey/5000of500000", func(b *testing.B) {
		d, t := NewDriver(b, newPlace(b)), Orders("orders")
		t.Key = nil
		d.Prepare(t, pipeline.ExpectEmpty)
		d.OK(d.Target.Load(b.Context(), t, &repeating{batch: OrdersBatch(t, change.Read, 0, 5000), rows: 500_000, mark: d.Mark()}))
		batch := OrdersBatch(t, change.Update, 0, 5000)
		for n := range batch.Events {
			batch.Events[n].Before = batch.Events[n].After
		}
		for b.Loop() {
			d.OK(d.Target.Apply(b.Context(), []*change.Batch{batch}, d.Mark()))
		}
	})
	for _, size := range []struct{ tables, events int }{{1, 1}, {1, 20_000}, {800, 5}} {
		b.Run(fmt.Sprintf("Apply/%dx%d", size.tables, size.events), func(b *testing.B) {
			d := NewDriver(b, newPlace(b))
			batches := make([]*change.Batch, size.tables)
			for i := range batches {
				t := Orders(fmt.Sprint("orders", i))
				d.Copy(t)
				batches[i] = OrdersBatch(t, change.Update, 0, size.events)
			}
			d.OK(d.Target.Apply(b.Context(), batches, d.Mark()))
			b.ReportAllocs()
			for b.Loop() {
				d.OK(d.Target.Apply(b.Context(), batches, d.Mark("position", "1")))
			}
			b.ReportMetric(float64(b.N*size.tables*size.events)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
