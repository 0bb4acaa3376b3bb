package logscan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/wire/asepage"
)

// mostSamples bounds the partitions of a table whose first pages are compared.
const mostSamples = 4

// mismatch is a page that does not agree with the table. It quotes no value.
type mismatch string

func (m mismatch) Error() string { return string(m) }

// confirmPages compares pages of the table with the same rows over SQL, once in a run. A
// page that differs is believed only if checkpoints leave it as it is.
func (c *Station) confirmPages(ctx context.Context, t *pipeline.Table, s *shape) error {
	if _, done := c.sampled.Load(s.object); done || !c.paged(s) {
		return nil
	}
	unfiltered, settings := *t, *t.Settings
	settings.Where, unfiltered.Settings = "", &settings
	var last [][]byte
	for try := 1; ; try++ {
		partitions := s.partitions[:min(len(s.partitions), mostSamples)]
		var numbers []uint32
		for _, p := range partitions {
			numbers = append(numbers, p.firstPage)
		}
		copies, err := c.disk.read(ctx, numbers)
		for i := 0; err == nil && i < len(copies); i++ {
			err = c.comparePage(ctx, &unfiltered, s, partitions[i], copies[i])
		}
		_, differs := errors.AsType[mismatch](err)
		_, badRow := errors.AsType[*change.TableError](err)
		switch {
		case differs && try > 2 && slices.EqualFunc(copies, last, bytes.Equal):
			return fmt.Errorf("its pages are not read rightly, since %w; make sure that the broker serves the source's live devices, and run `syphon selftest FILE`", err)
		case differs && try <= mostTries:
		case err == nil:
			c.sampled.Store(s.object, true)
			return nil
		case differs, badRow, errors.Is(err, pipeline.ErrBlocked):
			c.log.Info("its pages could not be compared with its rows, which are in use or cannot be read", "table", t.Source)
			return nil
		default:
			return err
		}
		// Delivering may be what frees a full log.
		if last, err = copies, c.disk.checkpoint(ctx); errors.Is(err, errLogFull) {
			return nil
		} else if err != nil {
			return err
		}
		if s, err = c.shapeOf(ctx, t); err != nil {
			return err
		}
	}
}

func (c *Station) comparePage(ctx context.Context, t *pipeline.Table, s *shape, p partition, data []byte) error {
	h, err := asepage.ParseHeader(c.host.order, data)
	if err != nil || h.Number != p.firstPage || h.Owner != p.id && h.Owner != s.object || !h.Data {
		return mismatch(fmt.Sprintf("what the broker gives for page %d does not call itself that page of this table", p.firstPage))
	}
	rows, err := s.layout.Rows(data)
	if err != nil {
		return mismatch(fmt.Sprintf("page %d cannot be decoded (%v)", p.firstPage, err))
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
		return mismatch(fmt.Sprintf("page %d has a value that column %s cannot have", p.firstPage, t.Column(faults[i].Column).Name))
	}
	var differing error
	lookup := &pipeline.Lookup{Table: t, Keys: slices.Sorted(maps.Keys(unmatched)), Glance: true, Visit: func(read *change.Batch) error {
		for _, e := range read.Events {
			want := read.Row(e.After)
			got := stored.Row(unmatched[want.Key()])
			delete(unmatched, want.Key())
			for i := range t.Columns {
				if !got.Unavailable(i) && !bytes.Equal(got.AppendCell(nil, i), want.AppendCell(nil, i)) {
					differing = mismatch(fmt.Sprintf("page %d has another value in column %s than a query gives", p.firstPage, t.Column(i).Name))
				}
			}
		}
		return nil
	}}
	switch c.source.Lookup(ctx, lookup); {
	case lookup.Err != nil:
		return lookup.Err
	case len(unmatched) > 0:
		return mismatch(fmt.Sprintf("page %d has %d rows that a query does not find", p.firstPage, len(unmatched)))
	}
	return differing
}
