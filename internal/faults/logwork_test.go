package faults

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
)

// This is the part of the workload that only capture from the log can follow.

const (
	// The heap's rows of one id are a group, of at most mostTwins.
	heapGroups = 40
	mostTwins  = 8

	openingAmount = 100
	bankTotal     = 2 * keySpace * openingAmount
)

// twinKey names the nth row of a group of the heap, in the order of their versions.
func twinKey(group, n int64) key { return key{heap, 1000*group + n} }

func (tx *transaction) fillLogTables() {
	if tx.w.wipes {
		tx.insert(wiped, 1, keySpace)
	}
	for group := int64(0); tx.w.twins && group < heapGroups; group++ {
		tx.addTwins(1+group, 3)
	}
	r := row{tx.w.version.Add(1), strconv.Itoa(openingAmount)}
	for _, table := range []string{checking, savings} {
		tx.exec("insert into %s select %d + n, %d, '%s' from numbers", table, tx.id(1), r.version, r.body)
		for _, k := range keysFrom(table, 1, keySpace) {
			tx.put(k, r)
		}
	}
}

// changingForLog is changing for any table, and has one step in ten undone.
func (w *workload) changingForLog(random *rand.Rand) (step, []key) {
	var s step
	var keys []key
	switch n := random.IntN(10); {
	case n < 2:
		s, keys = transferring(random)
	case n < 4 && w.twins:
		s, keys = changingHeap(random)
	case n < 5 && w.wipes:
		s, keys = w.changing(random, wiped)
	default:
		s, keys = w.changing(random, hotTables[random.IntN(len(hotTables))])
	}
	if random.IntN(10) > 0 {
		return s, keys
	}
	enter := entering(random)
	return func(tx *transaction) { tx.undone(s, enter) }, keys
}

// transferring sometimes changes so many rows that they are delivered in parts.
func transferring(random *rand.Rand) (step, []key) {
	n := int64(1)
	if random.IntN(25) == 0 {
		n = batchRows + 20
	}
	from, to, amount := 1+random.Int64N(keySpace-n+1), 1+random.Int64N(keySpace-n+1), 1+random.IntN(9)
	return func(tx *transaction) { tx.transfer(from, to, n, amount) }, append(keysFrom(checking, from, n), keysFrom(savings, to, n)...)
}

func changingHeap(random *rand.Rand) (step, []key) {
	group, choice, n := 1+random.Int64N(heapGroups), random.IntN(3), 1+random.IntN(3)
	return func(tx *transaction) {
		if choice == 0 {
			tx.addTwins(group, n)
		} else {
			tx.changeTwins(group, n, choice == 1)
		}
	}, []key{twinKey(group, 0)}
}

// undone takes the steps, and rolls back to before them.
func (tx *transaction) undone(steps ...step) {
	before := len(tx.effects)
	tx.exec("%s", tx.w.dialect.save)
	for _, s := range steps {
		s(tx)
	}
	tx.exec("%s", tx.w.dialect.undo)
	tx.effects = tx.effects[:before]
}

// transfer moves the amount from each of n checking accounts to as many savings accounts.
func (tx *transaction) transfer(from, to, n int64, amount int) {
	add := func(table string, first int64, amount int) {
		version, last := tx.w.version.Add(1), first+n-1
		tx.exec("update %s set version = %d, body = convert(varchar(40), convert(int, body) + (%d)) where id between %d and %d", table, version, amount, tx.id(first), tx.id(last))
		for _, r := range tx.between(table, first, last) {
			had, _ := strconv.Atoi(r.body) // we wrote it
			tx.put(r.key, row{version, strconv.Itoa(had + amount)})
		}
	}
	add(checking, from, -amount)
	add(savings, to, amount)
}

// editTwins gives edit the group's rows, oldest first.
func (tx *transaction) editTwins(group int64, edit func([]row) []row) {
	records := tx.between(heap, twinKey(group, 0).id, twinKey(group, mostTwins-1).id)
	var rows []row
	for _, r := range records {
		rows = append(rows, r.row)
	}
	rows = edit(rows)
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.version, b.version) })
	tx.remove(records)
	for n, r := range rows {
		tx.put(twinKey(group, int64(n)), r)
	}
}

// addTwins adds n rows that are alike, or as many as there is room for.
func (tx *transaction) addTwins(group int64, n int) {
	tx.editTwins(group, func(rows []row) []row {
		n = min(n, mostTwins-len(rows))
		r, body := tx.newRow(heap)
		tx.exec("insert into heap select %d, %d, %s from numbers where n < %d", tx.id(group), r.version, body, n)
		return append(rows, slices.Repeat([]row{r}, n)...)
	})
}

// changeTwins updates or deletes up to n of the group's oldest rows, which may leave
// others just like them.
func (tx *transaction) changeTwins(group int64, n int, update bool) {
	tx.editTwins(group, func(rows []row) []row {
		if len(rows) == 0 {
			return nil
		}
		oldest := rows[0]
		for n = min(n, len(rows)); rows[n-1] != oldest; {
			n--
		}
		const where = " where id = %d and version = %d"
		if !update {
			tx.execFor(n, "delete", "from heap"+where, tx.id(group), oldest.version)
			return rows[n:]
		}
		r, body := tx.newRow(heap)
		tx.execFor(n, "update", "heap set version = %d, body = %s"+where, r.version, body, tx.id(group), oldest.version)
		return append(rows[n:], slices.Repeat([]row{r}, n)...)
	})
}

// truncate empties the wiped table, which is a transaction of its own, and
// puts some rows back.
func (w *workload) truncate(conn session) error {
	defer w.reserve(keysFrom(wiped, 1, keySpace))()
	if err := conn.exec("truncate table " + wiped); err != nil {
		return err
	}
	gone := &transaction{w: w}
	gone.remove(gone.between(wiped, 1, keySpace))
	w.model.commit(gone.effects)
	tx := w.begin(conn)
	tx.insert(wiped, 1, 1+w.version.Load()%60)
	return tx.commit()
}
