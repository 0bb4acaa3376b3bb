// Package fold reduces a batch of events to its net effect on each key, so
// that a SQL target can apply it in a few statements, in which no key comes
// twice.
package fold

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
)

// Action is what becomes of a key.
type Action uint8

const (
	// Delete removes the row if it is there.
	Delete Action = iota
	// Upsert creates or replaces the row. All its cells are known.
	Upsert
	// Patch sets the known cells of the row if it is there.
	Patch
	// Create is an Upsert of a row that should not be there yet, and so falls
	// under the batch's OnDuplicate.
	Create
	// Remove deletes from a table with no key one row that has the matched cells,
	// if there is any. There, an Upsert always adds a row.
	Remove

	// No group has these.
	void       // added to a table with no key, and deleted again
	incomplete // see Net.Incomplete
)

// Whole reports whether the action writes every column.
func (a Action) Whole() bool { return a == Upsert || a == Create }

// Shape has one byte for each column, which says how a statement uses it.
// Actions that write every column have the empty shape.
type Shape string

// The bytes of a Shape.
const (
	Unused  = '-'
	Set     = 's' // takes a new value
	Match   = 'k' // a key column that holds a value, or any known cell of a Remove
	NullKey = 'n' // a key column that is NULL
)

// Item is the outcome for one key. Its cells are read through Net.Row.
type Item struct {
	// ID is a row of the batch that carries the key.
	ID change.RowID
	// sources is zero when every cell comes from ID, and otherwise one more
	// than the offset in Net.sources of the row for each column.
	sources int32
}

// Group is the items that one statement can deal with.
type Group struct {
	Action Action
	Shape  Shape
	Items  []Item
}

// Net is the net effect of one batch. Its memory is reused, and it is valid
// until the batch changes.
type Net struct {
	Batch *change.Batch
	// Truncated is set if the table is to be emptied ahead of the groups.
	Truncated bool
	// Groups has the deletes first, and none that is empty.
	Groups []Group
	// Incomplete has the new rows of a table with no key that have an unknown cell.
	Incomplete []Item

	outcomes []outcome
	sources  []change.RowID
	keys     []byte
	slots    []int32 // an open hash table; one more than an index into outcomes
	shape    []byte
	byShape  map[Shape]int
}

type outcome struct {
	Item
	action     Action
	start, end int // of the key, in Net.keys
}

var seed = maphash.MakeSeed()

// Row returns the row that holds an item's cell in the given column.
func (n *Net) Row(item Item, column int) change.Row {
	id := item.ID
	if item.sources != 0 {
		id = n.sources[int(item.sources)-1+column]
	}
	return n.Batch.Row(id)
}

// Reduce works out the effect of applying b's events one by one.
func (n *Net) Reduce(b *change.Batch) {
	n.Batch, n.Groups, n.Incomplete = b, n.Groups[:0], n.Incomplete[:0]
	n.outcomes, n.sources, n.keys = n.outcomes[:0], n.sources[:0], n.keys[:0]
	first := len(b.Events)
	for first > 0 && b.Events[first-1].Op != change.Truncate {
		first--
	}
	if n.Truncated = first > 0; len(b.Table.Key) == 0 {
		n.reduceMultiset(b.Events[first:])
	} else {
		n.reduceKeyed(b.Events[first:])
	}
}

func (n *Net) reduceKeyed(events []change.Event) {
	b := n.Batch
	size := 2 << bits.Len(uint(len(events)))
	n.slots = slices.Grow(n.slots[:0], size)[:size]
	clear(n.slots)

	for _, e := range events {
		id := e.Keyed()
		row := b.Row(id)
		o, seen := n.find(row)
		switch {
		case e.Op == change.Delete:
			o.Item, o.action = Item{ID: id}, Delete
		case row.Whole():
			o.Item, o.action = Item{ID: id}, writing(&b.Conflicts, e, seen || n.Truncated, o.action)
		case !seen:
			o.Item, o.action = Item{ID: id}, Patch
		case o.action != Delete:
			n.overlay(&o.Item, id)
		}
	}
	if !n.Truncated {
		n.collect(Delete)
		n.collect(Patch)
	}
	n.collect(Upsert)
	n.collect(Create)
}

// writing is the action for a whole row. An update after an insert that was to
// be skipped is still made.
func writing(c *change.Conflicts, e change.Event, seen bool, earlier Action) Action {
	switch {
	case c.OnDuplicate != change.Skip && c.OnDuplicate != change.Fail:
	case seen && earlier == Create && c.OnDuplicate == change.Fail:
		return Create
	case !seen && (e.Op == change.Read || e.Op == change.Insert && e.Seq > c.Overlap):
		return Create
	}
	return Upsert
}

// find returns the outcome for the row's key, adding one if it is new.
func (n *Net) find(row change.Row) (o *outcome, seen bool) {
	start := len(n.keys)
	n.keys = row.AppendKey(n.keys)
	key, mask := n.keys[start:], uint64(len(n.slots)-1)
	slot := maphash.Bytes(seed, key) & mask
	for ; n.slots[slot] != 0; slot = (slot + 1) & mask {
		if o := &n.outcomes[n.slots[slot]-1]; bytes.Equal(n.keys[o.start:o.end], key) {
			n.keys = n.keys[:start]
			return o, true
		}
	}
	n.slots[slot] = int32(len(n.outcomes) + 1)
	n.outcomes = append(n.outcomes, outcome{start: start, end: len(n.keys)})
	return &n.outcomes[len(n.outcomes)-1], false
}

// overlay lays the known cells of a later row over an item.
func (n *Net) overlay(item *Item, later change.RowID) {
	width := len(n.Batch.Table.Columns)
	if item.sources == 0 {
		item.sources = int32(len(n.sources) + 1)
		for range width {
			n.sources = append(n.sources, item.ID)
		}
	}
	row, sources := n.Batch.Row(later), n.sources[item.sources-1:]
	for i := range width {
		if !row.Unavailable(i) {
			sources[i] = later
		}
	}
}

// collect adds the groups of one action.
func (n *Net) collect(action Action) {
	if n.byShape == nil {
		n.byShape = make(map[Shape]int)
	}
	clear(n.byShape)
	at := -1
	for i := range n.outcomes {
		o := &n.outcomes[i]
		if o.action != action || !n.measure(o) {
			continue
		}
		if at < 0 || n.Groups[at].Shape != Shape(n.shape) {
			var ok bool
			if at, ok = n.byShape[Shape(n.shape)]; !ok {
				at = n.addGroup(action, Shape(n.shape))
			}
		}
		n.Groups[at].Items = append(n.Groups[at].Items, o.Item)
	}
}

func (n *Net) addGroup(action Action, shape Shape) int {
	at := len(n.Groups)
	n.Groups = slices.Grow(n.Groups, 1)[:at+1]
	n.Groups[at] = Group{Action: action, Shape: shape, Items: n.Groups[at].Items[:0]}
	n.byShape[shape] = at
	return at
}

// measure sets n.shape, and reports whether the outcome has any effect.
func (n *Net) measure(o *outcome) bool {
	n.shape = n.shape[:0]
	if o.action.Whole() {
		return true
	}
	if o.action == Remove {
		n.measureImage(o.ID)
		return true
	}
	table := n.Batch.Table
	for i := range table.Columns {
		if o.action == Patch && !n.Row(o.Item, i).Unavailable(i) {
			n.shape = append(n.shape, Set)
		} else {
			n.shape = append(n.shape, Unused)
		}
	}
	row := n.Batch.Row(o.ID)
	for _, i := range table.Key {
		n.shape[i] = Match
		if row.Null(i) {
			n.shape[i] = NullKey
		}
	}
	return o.action == Delete || slices.Contains(n.shape, Set)
}
