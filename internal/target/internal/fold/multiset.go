package fold

import (
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
)

// mostIndexes bounds the memory for a batch whose before images differ in shape.
const mostIndexes = 8

// added finds the rows that a batch has added, by the cells of one shape.
type added struct {
	// seen is how many of Net.outcomes have been considered.
	seen int
	rows map[string][]int
}

// reduceMultiset is for a table with no key. A delete takes back a row that the
// batch has added if it can. Any other is about a row from before the batch, so all
// removals can be made ahead of all inserts.
func (n *Net) reduceMultiset(events []change.Event) {
	indexes := make(map[Shape]*added)
	for _, e := range events {
		if e.Before != change.NoRow && !n.takeBack(indexes, e.Before) {
			n.outcomes = append(n.outcomes, outcome{Item: Item{ID: e.Before}, action: Remove})
		}
		if e.After != change.NoRow {
			n.outcomes = append(n.outcomes, n.addition(e))
		}
	}
	if !n.Truncated {
		n.collect(Remove)
	}
	// An image that fits more rows must not take the only one that another fits.
	slices.SortStableFunc(n.Groups, func(a, b Group) int {
		return strings.Count(string(b.Shape), string(Match)) - strings.Count(string(a.Shape), string(Match))
	})
	n.collect(Upsert)
	for _, o := range n.outcomes {
		if o.action == incomplete {
			n.Incomplete = append(n.Incomplete, o.Item)
		}
	}
}

// addition is the row that an event adds. A cell that an update does not give keeps
// the value of the before image.
func (n *Net) addition(e change.Event) outcome {
	o := outcome{Item: Item{ID: e.After}, action: Upsert}
	if n.Batch.Row(e.After).Whole() {
		return o
	}
	if e.Before != change.NoRow {
		o.ID = e.Before
		n.overlay(&o.Item, e.After)
		o.ID = e.After
	}
	if n.Lacks(o.Item) >= 0 {
		o.action = incomplete
	}
	return o
}

// Lacks returns the first column in which the item has no known cell, or -1.
func (n *Net) Lacks(item Item) int {
	for i := range n.Batch.Table.Columns {
		if n.Row(item, i).Unavailable(i) {
			return i
		}
	}
	return -1
}

// takeBack voids one added row that has the available cells of an image, if there is any.
func (n *Net) takeBack(indexes map[Shape]*added, before change.RowID) bool {
	n.measureImage(before)
	index := indexes[Shape(n.shape)]
	if index == nil {
		if len(indexes) == mostIndexes {
			clear(indexes)
		}
		index = &added{rows: make(map[string][]int)}
		indexes[Shape(n.shape)] = index
	}
	for ; index.seen < len(n.outcomes); index.seen++ {
		if o := &n.outcomes[index.seen]; o.action == Upsert || o.action == incomplete {
			cells := string(n.matched(o.Item))
			index.rows[cells] = append(index.rows[cells], index.seen)
		}
	}
	cells := n.matched(Item{ID: before})
	for rows := index.rows[string(cells)]; len(rows) > 0; rows = rows[1:] {
		// The index of another shape may have been quicker.
		if o := &n.outcomes[rows[0]]; o.action != void {
			o.action, index.rows[string(cells)] = void, rows[1:]
			return true
		}
	}
	delete(index.rows, string(cells))
	return false
}

// measureImage sets n.shape to match the available cells of a row.
func (n *Net) measureImage(id change.RowID) {
	n.shape = n.shape[:0]
	row := n.Batch.Row(id)
	for i := range n.Batch.Table.Columns {
		if n.shape = append(n.shape, Match); row.Unavailable(i) {
			n.shape[i] = Unused
		}
	}
}

// matched returns the item's cells that n.shape matches, valid until the next call.
func (n *Net) matched(item Item) []byte {
	n.keys = n.keys[:0]
	for i, use := range n.shape {
		if use == Match {
			n.keys = n.Row(item, i).AppendCell(n.keys, i)
		}
	}
	return n.keys
}
