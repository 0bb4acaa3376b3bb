package logscan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/wire/asepage"
)

const (
	// mostSamples bounds the partitions of a table that are tried, and mostFurther the pages of each.
	mostSamples = 4
	mostFurther = 32
	// resample is the wait after a fetched page could not be compared.
	resample = time.Minute
)

// mismatch is a page that does not agree with the table. It quotes no value.
type mismatch string

func (m mismatch) Error() string { return string(m) }

const misread = "its pages are not read rightly, since %w; make sure that the broker serves the source's live devices, and run `syphon selftest FILE`"

// deferredSample is a table none of whose rows could be compared at its start.
type deferredSample struct {
	table *pipeline.Table
	next  time.Time
}

// confirmPages compares rows on pages of the table with the same over SQL, once in a run.
// If it finds none to compare, it leaves that to confirmFetched.
func (c *Station) confirmPages(ctx context.Context, t *pipeline.Table, s *shape) error {
	if _, done := c.sampled.Load(s.object); done || !c.paged(s) {
		return nil
	}
	unfiltered, settings := *t, *t.Settings
	settings.Where, unfiltered.Settings = "", &settings
	for i := range min(len(s.partitions), mostSamples) {
		agrees, err := c.confirmPartition(ctx, &unfiltered, i)
		if _, differs := errors.AsType[mismatch](err); differs {
			return fmt.Errorf(misread, err)
		} else if err != nil {
			return err
		}
		if agrees {
			c.sampled.Store(s.object, true)
			c.unsampled.Delete(s.object)
			return nil
		}
	}
	c.unsampled.Store(s.object, &deferredSample{table: &unfiltered})
	c.log.Warn("its first pages have no rows that can be compared with a query's now, so the first that is updated will be compared", "table", t.Source)
	return nil
}

// confirmPartition goes on from the first page until rows agree. Data-only pages have no
// chain, and a neighbour may have been freed with its rows on it, so that may differ.
func (c *Station) confirmPartition(ctx context.Context, t *pipeline.Table, i int) (bool, error) {
	return c.compareSettled(ctx, func() ([]byte, bool, error) {
		s, err := c.shapeOf(ctx, t)
		if err != nil || i >= len(s.partitions) {
			return nil, false, err
		}
		p := s.partitions[i]
		var seen []byte
		for number, n := p.firstPage, 0; number != 0 && n < mostFurther; n++ {
			sure := n == 0 || s.scheme == proof.AllPages
			copies, err := c.disk.read(ctx, []uint32{number})
			if err != nil && sure {
				return nil, false, err
			} else if err != nil {
				break // the device may end here
			}
			seen = append(seen, copies[0]...)
			agrees, err := c.comparePage(ctx, t, s, p.id, number, copies[0])
			if _, differs := errors.AsType[mismatch](err); agrees || err != nil && (sure || !differs) {
				return seen, agrees, err
			}
			if number++; s.scheme == proof.AllPages {
				h, _ := asepage.ParseHeader(c.host.order, copies[0]) // comparePage has read it
				number = h.Next
			}
		}
		return seen, false, nil
	})
}

// compareSettled believes a mismatch only if checkpoints leave the pages that were seen as they are.
func (c *Station) compareSettled(ctx context.Context, compare func() (seen []byte, agrees bool, err error)) (bool, error) {
	var last []byte
	for try := 1; ; try++ {
		seen, agrees, err := compare()
		if _, differs := errors.AsType[mismatch](err); !differs || try > 2 && bytes.Equal(seen, last) {
			return agrees, err
		} else if try > mostTries {
			return false, nil
		}
		// Delivering may be what frees a full log.
		if last, err = seen, c.disk.checkpoint(ctx); errors.Is(err, errLogFull) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
}

type witness struct {
	page      uint32
	partition int32
}

// confirmFetched compares a page that has been fetched of each table that still needs it, which
// may have been before the table was attached. The page may have been freed since, so a mismatch
// only has the table repaired.
func (s *scanner) confirmFetched(ctx context.Context) error {
	for object, w := range s.witnesses {
		stored, _ := s.unsampled.Load(object)
		sample, _ := stored.(*deferredSample)
		table := s.shapes[object]
		if sample == nil || table == nil || time.Now().Before(sample.next) {
			continue
		}
		agrees, err := s.compareSettled(ctx, func() ([]byte, bool, error) {
			copies, err := s.disk.read(ctx, []uint32{w.page})
			if err != nil {
				return nil, false, err
			}
			// It was this table's when it was fetched, so it has been freed and used again, which shows nothing.
			if !s.isDataPage(copies[0], table, w.partition, w.page) {
				delete(s.witnesses, object)
				return nil, false, nil
			}
			agrees, err := s.comparePage(ctx, sample.table, table, w.partition, w.page, copies[0])
			return copies[0], agrees, err
		})
		switch _, differs := errors.AsType[mismatch](err); {
		case differs:
			s.reading.watch.doubts[object] = fmt.Errorf(misread, err).Error()
			delete(s.witnesses, object)
		case agrees:
			s.sampled.Store(object, true)
			s.unsampled.Delete(object)
			delete(s.witnesses, object)
		default: // a fault of this table's query must not hold up the others
			sample.next = time.Now().Add(resample)
		}
	}
	return ctx.Err()
}

func (c *Station) isDataPage(data []byte, s *shape, partition int32, number uint32) bool {
	h, err := asepage.ParseHeader(c.host.order, data)
	return err == nil && h.Number == number && (h.Owner == partition || h.Owner == s.object) && h.Data
}

// comparePage reports false, and no error, if the page has no rows that can be compared now.
func (c *Station) comparePage(ctx context.Context, t *pipeline.Table, s *shape, partition int32, number uint32, data []byte) (agrees bool, _ error) {
	if !c.isDataPage(data, s, partition, number) {
		return false, mismatch(fmt.Sprintf("what the broker gives for page %d does not call itself that page of this table", number))
	}
	rows, err := s.layout.Rows(data)
	if err != nil {
		return false, mismatch(fmt.Sprintf("page %d cannot be decoded (%v)", number, err))
	}
	var stored change.Batch
	var faults []spooled.Fault
	stored.Reset(t.Table)
	d, unmatched := newDecoder(c.host, s, t), map[change.Key]change.RowID{}
	for _, raw := range rows {
		id, row := stored.AddRow()
		_, _ = d.Read(append(s.tag().append(nil), raw...), row, &faults) // Rows has split it
		if !slices.ContainsFunc(t.Key, row.Unavailable) {
			unmatched[row.Key()] = id
		}
	}
	if i := slices.IndexFunc(faults, func(f spooled.Fault) bool { return errors.Is(f.Err, errUnreadable) }); i >= 0 {
		return false, mismatch(fmt.Sprintf("page %d has a value that column %s cannot have", number, t.Column(faults[i].Column).Name))
	}
	if len(unmatched) == 0 {
		return false, nil
	}
	var differing error
	lookup := &pipeline.Lookup{Table: t, Keys: slices.Sorted(maps.Keys(unmatched)), Glance: true, Visit: func(read *change.Batch) error {
		for _, e := range read.Events {
			want := read.Row(e.After)
			got := stored.Row(unmatched[want.Key()])
			delete(unmatched, want.Key())
			for i := range t.Columns {
				if !got.Unavailable(i) && !bytes.Equal(got.AppendCell(nil, i), want.AppendCell(nil, i)) {
					differing = mismatch(fmt.Sprintf("page %d has another value in column %s than a query gives", number, t.Column(i).Name))
				}
			}
		}
		return nil
	}}
	c.source.Lookup(ctx, lookup)
	switch _, badRow := errors.AsType[*change.TableError](lookup.Err); {
	case badRow, errors.Is(lookup.Err, pipeline.ErrBlocked):
		return false, nil
	case lookup.Err != nil:
		return false, lookup.Err
	case len(unmatched) > 0:
		// A query passes the rows of an open insert, which the page has.
		if _, err := c.source.Locked(ctx, t.Source, "select 1"); errors.Is(err, pipeline.ErrBlocked) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		return false, mismatch(fmt.Sprintf("page %d has %d rows that a query does not find", number, len(unmatched)))
	}
	return differing == nil, differing
}
