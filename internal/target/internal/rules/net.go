package rules

import (
	"errors"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/target/internal/fold"
)

var (
	errNoBefore      = errors.New("it has no key, and an update came without the old row; give it a `key`")
	errIncomplete    = errors.New("the change has no value for this cell, and without a key the row cannot be read again; give the table a `key`, or leave the column out with `exclude`")
	errTruncateMerge = errors.New("it was truncated on the source, but under `existing: merge` the target's rows may not all be Syphon's; delete those that are, then reload the table")
)

// Reduce folds a batch for a SQL target, and refuses what none of them can apply.
func Reduce(net *fold.Net, b *change.Batch) error {
	net.Reduce(b)
	switch t := b.Table; {
	case net.Truncated && t.Existing == change.Merge:
		return Fault(t, errTruncateMerge)
	case len(t.Key) == 0 && slices.ContainsFunc(b.Events, func(e change.Event) bool { return e.Op == change.Update && e.Before == change.NoRow }):
		return Fault(t, errNoBefore)
	}
	for _, item := range net.Incomplete {
		row := b.Row(item.ID)
		if err := Refuse(b, row, change.RowError(row, net.Lacks(item), errIncomplete)); err != nil {
			return err
		}
	}
	return nil
}
