package pipeline

import (
	"context"
	"errors"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// start is how a table begins, or begins again.
type start struct {
	copy     bool
	clearing Clearing
	waiting  Waiting
	// ours is set when every row that the table has is one that we wrote.
	ours            bool
	merged, unswept bool
}

func planStart(t *Table, state *tableState) start {
	// Rows are ours to remove only in the table that we started before.
	ours := state.record != nil && !state.control.removed && state.record.Target == t.Target.String()
	s := start{
		copy:   t.Settings.Start == config.StartCopy,
		merged: t.Existing == change.Merge || ours && state.record.Merged && t.Existing != change.Truncate,
	}
	s.unswept = s.merged && ours && (state.record.Gap != "" || state.record.Unswept)
	s.ours = ours && !state.record.Kept
	asked := state.control.restartFrom()
	if asked != "" {
		s.copy = asked == FromCopy || !t.Follows
	}
	switch {
	case !s.copy && asked == FromNow:
		s.clearing, s.waiting = KeepRows, DropWaiting
	case !s.copy && t.Existing == change.Truncate:
		s.clearing, s.waiting = RemoveRows, KeepWaiting
	case !s.copy:
		s.clearing, s.waiting = KeepRows, KeepWaiting
	case s.merged:
		s.clearing, s.waiting = KeepRows, RereadWaiting
	case s.ours || t.Existing == change.Truncate:
		s.clearing, s.waiting = RemoveRows, DropWaiting
	default:
		s.clearing, s.waiting = ExpectEmpty, DropWaiting
	}
	return s
}

// begin starts capture, divides the table and readies the target. Nothing is
// recorded until the last step, which is one transaction, so after a crash it
// is all done again.
func (s *supervisor) begin(ctx context.Context, how start) error {
	t, state := s.table, s.state
	rec := &record{
		Format: recordFormat, Phase: phaseCopying, Shape: t.shape(s.Config.Source.Charset), Target: t.Target.String(),
		Restart: state.control.restart, Merged: how.merged, Unswept: how.unswept, Follows: t.Follows,
	}
	var position Position
	var err error
	if t.Follows {
		if position, err = s.Capture.Begin(ctx, t, s.owner, how.waiting); err != nil {
			return err
		}
	}
	if how.copy {
		if rec.Ranges, err = s.Source.Split(ctx, t, s.chunkRows()); err != nil {
			return err
		}
		if rec.Rows = t.Definition.Rows; len(rec.Ranges) > 1 {
			rec.SplitKey = t.Definition.Columns[t.SplitColumn].Name
		}
	}
	prepare := func(clearing Clearing) error {
		return s.Target.Prepare(ctx, t.Table, clearing, s.mark(append(state.replace(rec), state.entry("position", string(position)))...))
	}
	if how.clearing != KeepRows || how.ours || how.merged {
		err = prepare(how.clearing)
	} else if err = prepare(ExpectEmpty); errors.Is(err, ErrHasRows) {
		rec.Kept = true
		err = prepare(KeepRows)
	}
	if err != nil {
		return err
	}
	state.record, state.position, state.chunks = rec, position, map[int]int64{}
	s.reread = false
	return nil
}
