package disk

import (
	"slices"
	"sort"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/store"
)

// Index is an index that has pages of its own.
type Index struct {
	ID, Partition int
	Columns       []int // those that are not expressions
}

// Shape is the definition of a table.
type Shape struct {
	ID       int
	DataOnly bool // it is locked by datapages or datarows
	Columns  []Column
	Layout   *datum.Layout
	Indexes  []Index
	// Key gives the bytes by which the rows of an allpages table with a clustered index are in order. Others have none.
	Key        func(row string) string
	KeyColumns []int
}

// Table is the pages of a table.
type Table struct {
	Shape
	db        *Database
	partition int
	pages     []*page       // in the order of their chain
	rows      []*row        // by the engine's ids
	leaves    map[int]*page // one page stands for each index
	texts     map[uint32]*page
	offsets   []int
	fixed     int

	scratch, cell []byte
	starts        []int
}

// Partition is the id that the table's pages bear. It is the table's own, until the table is rebuilt.
func (t *Table) Partition() int { return t.partition }

// Ends gives the first and last data pages.
func (t *Table) Ends() (first, last uint32) { return t.pages[0].number, t.pages[len(t.pages)-1].number }

// Redefine changes a table's definition in a way that leaves its rows as they are.
func (t *Table) Redefine(shape Shape) {
	t.Shape = shape
	t.offsets, t.fixed = Offsets(shape.Columns)
}

// Renumber follows the engine when it gives a table's rows the ids from 0, in their old order.
func (t *Table) Renumber() { t.rows = slices.DeleteFunc(t.rows, func(r *row) bool { return r == nil }) }

// Create makes an empty table.
func (tx *Transaction) Create(shape Shape) *Table {
	t := &Table{db: tx.db, partition: shape.ID}
	t.Redefine(shape)
	tx.addPage(t, 0)
	return t
}

// Drop frees a table's pages. What they hold stays on the devices.
func (tx *Transaction) Drop(t *Table) {
	pages := t.pages
	for _, p := range t.leaves {
		pages = append(pages, p)
	}
	for _, p := range t.texts {
		pages = append(pages, p)
	}
	slices.SortFunc(pages, func(a, b *page) int { return int(b.number) - int(a.number) })
	for _, p := range pages {
		tx.note(t, p, record{op: opDeallocate})
	}
	tx.db.freed = append(pages, tx.db.freed...)
	t.pages, t.rows, t.leaves, t.texts = nil, nil, nil, nil
}

// Truncate empties a table.
func (tx *Transaction) Truncate(t *Table) {
	if !tx.db.opts.Quirks.OmitsTruncate {
		tx.note(t, t.pages[0], record{op: opTruncate})
	}
	tx.Drop(t)
	tx.addPage(t, 0)
}

// Rebuild copies a table to new pages under a new partition id. It logs no rows, and so it writes the pages at once.
func (tx *Transaction) Rebuild(t *Table, shape Shape, heap *store.Heap) error {
	tx.Drop(t)
	tx.db.partitions++
	t.partition = 1_500_000_000 + tx.db.partitions
	t.Redefine(shape)
	tx.addPage(t, 0)
	type entry struct {
		id       store.RowID
		key, row string
	}
	var entries []entry
	for id, row := range heap.All() {
		entries = append(entries, entry{id, t.keyOf(row), row})
	}
	sort.SliceStable(entries, func(i, j int) bool { return entries[i].key < entries[j].key })
	for _, e := range entries {
		r := tx.newRow(t, e.row, tx.storeTexts(t, nil, "", e.row, false))
		last := t.pages[len(t.pages)-1]
		if !tx.db.takesRow(last, r.room) {
			last = tx.addPage(t, len(t.pages))
			last.low = r.key
		}
		last.add(r, len(last.rows))
		t.set(e.id, r)
	}
	return tx.db.flush(len(tx.db.dirty))
}

func (t *Table) keyOf(row string) string {
	if t.Key == nil {
		return ""
	}
	return t.Key(row)
}

func (t *Table) set(id store.RowID, r *row) {
	for int(id) >= len(t.rows) {
		t.rows = append(t.rows, nil)
	}
	t.rows[id] = r
}

// addPage allocates a page, and makes it the one at i of the chain.
func (tx *Transaction) addPage(t *Table, i int) *page {
	p := tx.db.allocate(t, 0)
	t.pages = slices.Insert(t.pages, i, p)
	t.link(i)
	t.link(i + 1)
	tx.note(t, p, record{op: opAllocate})
	return p
}

// link joins the page at i to the one before it. Either may not exist. Data-only pages have no chain.
func (t *Table) link(i int) {
	if t.DataOnly {
		return
	}
	var before, after page
	left, right := &before, &after
	if i > 0 {
		left = t.pages[i-1]
		defer t.db.touch(left)
	}
	if i < len(t.pages) {
		right = t.pages[i]
		defer t.db.touch(right)
	}
	left.next, right.previous = right.number, left.number
}

// place finds a page for a row: by its key, or else at the end.
func (tx *Transaction) place(t *Table, r *row) {
	for {
		i := len(t.pages) - 1
		at := len(t.pages[i].rows)
		if t.Key != nil {
			i = sort.Search(len(t.pages)-1, func(i int) bool { return t.pages[i+1].low > r.key })
			at = sort.Search(len(t.pages[i].rows), func(j int) bool { return t.pages[i].rows[j].key > r.key })
		}
		p := t.pages[i]
		switch {
		case tx.db.takesRow(p, r.room):
			p.add(r, min(at, len(p.rows)))
			return
		case t.Key == nil:
			tx.system("$alloc", func(own *Transaction) { own.addPage(t, i+1) })
		default:
			tx.system("$split", func(own *Transaction) { own.split(t, i, at, r.key) })
		}
	}
}

// split makes room on page i for a key that belongs before its row at. Half the rows move to a new page, unless the key
// is the table's highest.
func (tx *Transaction) split(t *Table, i, at int, key string) {
	old, fresh := t.pages[i], tx.addPage(t, i+1)
	if len(old.rows) > 1 && (at < len(old.rows) || i+2 < len(t.pages)) {
		at = len(old.rows) / 2
	}
	if fresh.low = key; at < len(old.rows) {
		fresh.low = old.rows[at].key
	}
	for _, r := range slices.Clone(old.rows[at:]) {
		old.remove(r)
		fresh.add(r, len(fresh.rows))
	}
	if !tx.db.opts.Quirks.OmitsSplit {
		tx.note(t, old, record{op: opSplit})
	}
}

// settle gives up the room that a row kept for a rollback, and frees an allpages page that is left empty.
func (t *Table) settle(tx *Transaction, r *row) {
	p := r.page
	switch {
	case p == nil:
	case !r.deleted:
		r.resize(len(r.data))
	case t.DataOnly:
		if r.settled = true; r.home != nil {
			r.home.deleted, r.home.settled = true, true
		}
	default:
		if p.remove(r); len(p.rows) > 0 || len(t.pages) == 1 {
			return
		}
		i := slices.Index(t.pages, p)
		t.pages = slices.Delete(t.pages, i, i+1)
		t.link(i)
		tx.system("$shrink", func(own *Transaction) { own.note(t, p, record{op: opDeallocate}) })
		t.db.freed = append(t.db.freed, p)
	}
}
