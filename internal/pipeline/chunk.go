package pipeline

import (
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// chunk feeds one range to the target.
type chunk struct {
	supervisor *supervisor
	ctx        context.Context
	table      *Table
	number     int
	meter      Meter

	fare           fare
	source         Rows
	rows, replaced int64
	// snapshot is source, if that is one.
	snapshot Snapshot
	wide     change.Batch
	// careful is set for a second try, in which refused rows may be left out.
	careful bool
	sieve   *sieve
	// doubt is the table's, and another once a row has been left for the repair.
	doubt *doubt
}

func (c *chunk) load() error {
	err := c.try()
	fault, ok := errors.AsType[*change.TableError](err)
	setsAside := c.table.Settings.OnRefused == config.SetAside
	if !ok || !fault.Row || !setsAside && !c.mayLeave(fault) {
		return err
	}
	c.meter.Add(-c.rows)
	c.source, c.rows, c.replaced, c.careful = nil, 0, 0, true
	if setsAside {
		if c.sieve, err = c.supervisor.newSieve(c.ctx, c.table); err != nil {
			return err
		}
	}
	return c.try()
}

func (c *chunk) try() error {
	s := c.supervisor
	c.fare = fare{rations: s.rations}
	if err := c.fare.prepay(c.ctx, s.state.record.Rows, len(s.state.record.Ranges)); err != nil {
		return err
	}
	return s.stream(c.ctx, func() error {
		err := s.Target.Load(c.ctx, c.table.written, c)
		if c.source != nil {
			c.source.Close()
		}
		if err == nil {
			c.sieve.committed()
		}
		return err
	})
}

// mayLeave reports whether the row may only have been read too late. A copy is no
// snapshot, so it can find a unique value in the row that had it and in the next.
func (c *chunk) mayLeave(fault *change.TableError) bool {
	_, clash := errors.AsType[*change.Clash](fault)
	return clash && c.table.Follows && !c.table.locksToCopy()
}

func (c *chunk) refuse(row change.Row, fault *change.TableError) error {
	switch {
	case c.mayLeave(fault):
		c.doubt = c.doubt.with(Doubt{Cause: "a unique index of the target refused rows of its copy", Clashed: true})
		return nil
	case c.sieve != nil:
		return c.sieve.catch(row, fault)
	}
	return fault
}

// Next starts the query only once the target is ready for rows, since the
// source holds a lock for as long as it waits to send them.
func (c *chunk) Next() (*change.Batch, error) {
	s := c.supervisor
	rec := s.state.record
	if c.source == nil {
		var err error
		if c.table.locksToCopy() {
			c.snapshot, err = s.logged().Snapshot(c.ctx, c.table, s.batchRows())
			c.source = c.snapshot
		} else {
			c.source, err = s.extract(c.ctx, c.table, rec.Ranges[c.number], s.batchRows())
		}
		if err != nil {
			return nil, err
		}
	}
	batch, err := c.source.Next()
	if errors.Is(err, io.EOF) {
		c.source.Close()
	}
	if err != nil {
		return nil, err
	}
	batch.Origin = "copy-" + strconv.Itoa(c.number)
	// Only rows that were there before us count as duplicates.
	if rec.Merged && !rec.Again {
		batch.Conflicts.OnDuplicate = c.table.Settings.OnDuplicate
	}
	if c.careful {
		batch.Conflicts.Refuse = c.refuse
	}
	c.rows, c.replaced = c.rows+int64(len(batch.Events)), c.replaced+s.countReplaced(batch)
	c.meter.Add(int64(len(batch.Events)))
	return c.table.widen(batch, &c.wide), c.fare.pay(c.ctx, c.rows)
}

func (c *chunk) Mark() Mark {
	s := c.supervisor
	entries := append(c.sieve.entries(), s.state.chunkEntry(c.number, strconv.FormatInt(c.rows, 10)))
	if c.snapshot != nil {
		entries = append(entries, s.state.entry("position", string(c.snapshot.Position())))
	}
	if c.replaced > 0 {
		entries = append(entries, s.state.entry("replaced/"+strconv.Itoa(c.number), strconv.FormatInt(c.replaced, 10)))
	}
	if c.doubt != nil && c.doubt.Clashed {
		entries = append(entries, s.state.entry("doubt", marshal(c.doubt)))
	}
	return s.mark(entries...)
}
