package disk

import (
	"slices"

	"github.com/syphon-cdc/syphon/internal/sim/store"
)

// Change is what a statement does to one row, in the engine's encoding. A row that there is not is empty.
type Change struct {
	ID            store.RowID
	Before, After string
}

func (tx *Transaction) newRow(t *Table, values string, texts [][]uint32) *row {
	data := t.encode(values, texts)
	return &row{data: data, room: len(data), key: t.keyOf(values), texts: texts}
}

// Insert adds a row.
func (tx *Transaction) Insert(t *Table, id store.RowID, values string) {
	r := tx.newRow(t, values, tx.storeTexts(t, nil, "", values, true))
	tx.add(t, id, r, opInsert, r.data)
	tx.index(t, Change{id, "", values}, nil, r)
	tx.db.wash()
}

// Load adds a row as select into and fast bcp do, logging only the pages that it allocates. The first row of a
// transaction starts a page. A clustered table takes no such short cut.
func (tx *Transaction) Load(t *Table, id store.RowID, values string) {
	if t.Key != nil {
		tx.Insert(t, id, values)
		return
	}
	r, last := tx.newRow(t, values, tx.storeTexts(t, nil, "", values, false)), t.pages[len(t.pages)-1]
	if len(tx.touched) == 0 || !tx.db.takesRow(last, r.room) {
		last = tx.addPage(t, len(t.pages))
	}
	last.add(r, len(last.rows))
	tx.db.stamp(last)
	tx.track(t, id, r)
}

func (tx *Transaction) add(t *Table, id store.RowID, r *row, kind *op, logged []byte) {
	tx.place(t, r)
	tx.changeRow(kind, t, r, logged)
	tx.track(t, id, r)
}

func (tx *Transaction) track(t *Table, id store.RowID, r *row) {
	t.set(id, r)
	tx.onUndo(t, r, func() {
		t.rows[id], r.deleted = nil, true
		tx.db.touch(r.page)
	})
}

// Delete removes a row.
func (tx *Transaction) Delete(t *Table, id store.RowID, values string) {
	if r := t.row(id); r != nil {
		tx.remove(t, id, r)
		tx.index(t, Change{id, values, ""}, r, nil)
		tx.db.wash()
	}
}

// row is nil only if one of the engine's deviations has kept a row through a rollback.
func (t *Table) row(id store.RowID) *row {
	if int(id) >= len(t.rows) {
		return nil
	}
	return t.rows[id]
}

func (tx *Transaction) remove(t *Table, id store.RowID, r *row) {
	tx.changeRow(opDelete, t, r, r.data)
	t.rows[id], r.deleted = nil, true
	tx.onUndo(t, r, func() {
		t.rows[id], r.deleted = r, false
		tx.db.touch(r.page)
	})
}

// Update changes a row directly. If the table is marked for replication, both of its states are logged whole.
func (tx *Transaction) Update(t *Table, c Change, marked bool) {
	r := t.row(c.ID)
	if r == nil {
		return
	}
	defer tx.db.wash()
	next := tx.newRow(t, c.After, tx.storeTexts(t, r.texts, c.Before, c.After, true))
	if tx.db.opts.Quirks.OmitsLongUpdate && next.texts != nil && c.Before != c.After && slices.Equal(next.data, r.data) {
		return
	}
	growth := len(next.data) - r.room
	fits := growth <= 0 || tx.db.makeRoom(r.page, growth)
	if !t.DataOnly && (!fits || t.differ(c, t.KeyColumns)) {
		tx.remove(t, c.ID, r)
		tx.add(t, c.ID, next, opInsert, next.data)
		tx.index(t, c, r, next)
		return
	}
	whole := marked && !tx.db.opts.Quirks.MarkedInPlace || !t.DataOnly && len(next.data) != len(r.data)
	if whole {
		tx.changeRow(opDelete, t, r, r.data)
	}
	if !fits {
		tx.forward(t, r, len(next.data))
	}
	data, texts := r.data, r.texts
	r.resize(max(r.room, len(next.data)))
	if r.data, r.texts = next.data, next.texts; whole {
		tx.changeRow(opInsert, t, r, r.data)
	} else {
		tx.changeRow(opModify, t, r, nil)
	}
	tx.onUndo(t, r, func() {
		r.data, r.texts = data, texts
		tx.db.touch(r.page)
	})
	tx.index(t, c, r, r)
}

// WriteText replaces a long value through its pointer. Only a marked table's row is logged with it.
func (tx *Transaction) WriteText(t *Table, c Change, marked bool) {
	r := t.row(c.ID)
	if r == nil || marked {
		tx.Update(t, c, marked)
		return
	}
	r.texts = tx.storeTexts(t, r.texts, c.Before, c.After, true)
	tx.db.wash()
}

// forward moves a data-only row to a page with so much room. Its home keeps its address.
func (tx *Transaction) forward(t *Table, r *row, room int) {
	from := r.page
	if r.home == nil {
		r.home = &row{page: from, number: r.number, data: make([]byte, stubSize), room: r.room, moved: r}
		from.slots[r.number], from.rows[slices.Index(from.rows, r)] = r.home, r.home
		r.home.resize(stubSize)
	} else {
		from.remove(r)
	}
	r.room = room
	tx.place(t, r)
	if tx.db.stamp(from); tx.db.opts.Quirks.OmitsForward {
		tx.db.touch(r.home.page)
	} else {
		tx.changeRow(opForward, t, r.home, nil)
	}
}

// UpdateDeferred changes rows in three passes: it logs what it will do, deletes all the old rows, and inserts the new.
func (tx *Transaction) UpdateDeferred(t *Table, changes []Change) {
	changes = slices.DeleteFunc(changes, func(c Change) bool { return t.row(c.ID) == nil })
	rows := make([]*row, len(changes))
	for i, c := range changes {
		old := t.rows[c.ID]
		rows[i] = tx.newRow(t, c.After, tx.storeTexts(t, old.texts, c.Before, c.After, true))
		tx.changeRow(opWillDelete, t, old, old.data)
		if tx.db.opts.Quirks.DeferredOldRows {
			tx.changeRow(opWillInsert, t, old, old.data)
		} else {
			tx.changeRow(opWillInsert, t, old, rows[i].data)
		}
	}
	for _, c := range changes {
		tx.Delete(t, c.ID, c.Before)
	}
	for i, c := range changes {
		tx.add(t, c.ID, rows[i], opInsertLater, nil)
		tx.index(t, Change{c.ID, "", c.After}, nil, rows[i])
	}
}

// index logs what a change does to each index: nothing, unless the key or the row's address is another.
func (tx *Transaction) index(t *Table, c Change, before, after *row) {
	for _, ix := range t.Indexes {
		if before == after && (tx.db.opts.Quirks.OmitsIndexKeys || !t.differ(c, ix.Columns)) {
			continue
		}
		if t.leaves[ix.ID] == nil {
			if t.leaves == nil {
				t.leaves = map[int]*page{}
			}
			t.leaves[ix.ID] = tx.db.allocate(t, ix.ID)
		}
		if before != nil {
			tx.change(t, t.leaves[ix.ID], record{op: opIndexDelete, offset: allPagesHeader, row: t.entry(ix, c.Before, before)})
		}
		if after != nil {
			tx.change(t, t.leaves[ix.ID], record{op: opIndexInsert, offset: allPagesHeader, row: t.entry(ix, c.After, after)})
		}
	}
}

func (t *Table) differ(c Change, columns []int) bool {
	return slices.ContainsFunc(columns, func(i int) bool { return t.Layout.Get(c.Before, i) != t.Layout.Get(c.After, i) })
}

// entry is a row of an index: a status byte, the key, and the row's address.
func (t *Table) entry(ix Index, values string, r *row) []byte {
	b := make([]byte, 1, 24)
	for _, i := range ix.Columns {
		if v := t.Layout.Get(values, i); !v.Null {
			b = t.db.appendValue(b, v, t.Columns[i].Type)
		}
	}
	if r.home != nil {
		r = r.home
	}
	return t.db.order.AppendUint16(t.db.order.AppendUint32(b, r.page.number), uint16(r.number))
}

// storeTexts gives pages to the long values that a change sets, and returns all the pages of the row's long columns.
// A column keeps its pages, even when it becomes NULL.
func (tx *Transaction) storeTexts(t *Table, texts [][]uint32, before, after string, logged bool) [][]uint32 {
	perPage := tx.db.opts.PageSize / VirtualPage * 1800
	for i, col := range t.Columns {
		if !col.Type.Kind.IsLong() {
			continue
		}
		own := make([][]uint32, len(t.Columns))
		copy(own, texts)
		texts = own
		v := t.Layout.Get(after, i)
		if v == t.Layout.Get(before, i) {
			continue
		}
		texts[i] = slices.Clip(texts[i])
		for n := range max((len(v.S)+perPage-1)/perPage, 1) {
			if n == len(texts[i]) {
				p := tx.db.allocate(t, textIndex)
				if t.texts == nil {
					t.texts = map[uint32]*page{}
				}
				t.texts[p.number], texts[i] = p, append(texts[i], p.number)
			}
			if logged {
				tx.change(t, t.texts[texts[i][n]], record{op: opText, offset: allPagesHeader})
			}
		}
	}
	return texts
}

// CatalogChange is what DDL does to a row of a system table.
type CatalogChange uint8

// The changes.
const (
	CatalogUpdate CatalogChange = iota
	CatalogInsert
	CatalogDelete
)

// Catalog logs a change to a system table. An insert or delete needs the table's shape and a row; an update only its id.
func (tx *Transaction) Catalog(kind CatalogChange, system Shape, values string) {
	system.DataOnly = true
	t := &Table{db: tx.db, partition: system.ID}
	t.Redefine(system)
	p := tx.db.systemPages[t.ID]
	if p == nil {
		p = &page{number: uint32(extent*t.ID + 1), partition: t.ID, dataOnly: true}
		tx.db.systemPages[t.ID] = p
	}
	r := record{op: []*op{opModify, opInsert, opDelete}[kind], offset: dataOnlyHeader}
	if kind != CatalogUpdate {
		r.row = t.encode(values, nil)
	}
	tx.note(t, p, r)
}

// Inject logs a record of any name and number that concerns a table's first page, and changes nothing.
func (tx *Transaction) Inject(t *Table, name string, number int) {
	tx.note(t, t.pages[0], record{op: &op{number, name}, offset: uint16(t.pages[0].header())})
}
