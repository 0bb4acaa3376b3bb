package pipeline

import "github.com/syphon-cdc/syphon/internal/change"

// Observer is told of the rows that a run moves. Its methods are called concurrently, from
// the path that the rows take, and so must be quick. target is the target's name.
type Observer interface {
	// Copying announces a copy that has done that many rows before. A negative Add takes
	// back rows that are to be read again.
	Copying(target string, table change.Name, done int64) Meter
	// Delivering announces a table's part of a transaction of the target.
	Delivering(target string, table change.Name) Tally
}

// Tally follows one table's changes into one transaction. It is dropped, unannounced, if
// that does not commit.
type Tally interface {
	// Add must neither change the batch nor keep it.
	Add(*change.Batch)
	Committed()
}

// observedProgress tells an Observer of the copies. shown may be nil.
type observedProgress struct {
	shown    Progress
	observer Observer
	target   string
}

func (o observedProgress) Begin(work string, table change.Name, done, total int64) Meter {
	var all meters
	if o.shown != nil {
		all = append(all, o.shown.Begin(work, table, done, total))
	}
	if work == string(StateCopying) {
		all = append(all, o.observer.Copying(o.target, table, done))
	}
	return all
}

type meters []Meter

func (all meters) Add(rows int64) {
	for _, m := range all {
		m.Add(rows)
	}
}

func (all meters) End() {
	for _, m := range all {
		m.End()
	}
}

// observe is for the source's changes alone, not the rows that a repair writes.
func (w *write) observe() {
	if w.options.Observer == nil || len(w.batch.Events) == 0 {
		return
	}
	if w.tally == nil {
		w.tally = w.options.Observer.Delivering(w.Config.Target.Name, w.table.Source)
	}
	w.tally.Add(w.batch)
}
