package decode

import (
	"slices"
	"sort"

	"github.com/syphon-cdc/syphon/internal/wire/ltl"
)

// transaction holds records until their outcome is known.
type transaction struct {
	file    string   // where it first showed
	start   ltl.OQID // of its begin or, unless whole, its first command
	whole   bool
	records []record // in the order of the log
}

// record is what one command did: an event, or something that only a note can tell.
type record struct {
	at    ltl.OQID
	event *event
	// reinsert is set if the key changed, and event is then the delete.
	reinsert *event
	note     string
}

// upTo counts the records at or before a position.
func (t *transaction) upTo(at ltl.OQID) int {
	return sort.Search(len(t.records), func(i int) bool { return t.records[i].at.ComparePlace(at) > 0 })
}

func (t *transaction) add(r record) { t.records = slices.Insert(t.records, t.upTo(r.at), r) }

func (t *transaction) undo(from, to ltl.OQID) {
	end := t.upTo(to)
	start := sort.Search(end, func(i int) bool { return t.records[i].at.ComparePlace(from) >= 0 })
	t.records = slices.Delete(t.records, start, end)
}

// events lists what to print. In a run of key changes, the deletes come first:
// otherwise, in "set id = id + 1", each would remove the row just inserted.
func (t *transaction) events() []*event {
	type tableRow struct{ table, row string }
	var events, held []*event
	heldRows := map[tableRow]bool{}
	release := func() {
		if len(held) > 0 {
			events, held, heldRows = append(events, held...), held[:0], map[tableRow]bool{}
		}
	}
	for _, r := range t.records {
		if r.event == nil {
			continue
		}
		// A row that moves a second time does so in a later statement.
		if r.reinsert == nil || heldRows[tableRow{r.event.table, r.event.before}] {
			release()
		}
		events = append(events, r.event)
		if r.reinsert != nil {
			held, heldRows[tableRow{r.reinsert.table, r.reinsert.after}] = append(held, r.reinsert), true
		}
	}
	release()
	return events
}
