package ase

import (
	"encoding/binary"
	"slices"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/disk"
	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
	"github.com/syphon-cdc/syphon/internal/sim/sched"
	"github.com/syphon-cdc/syphon/internal/sim/store"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// writer completes, checks and encodes the rows of an insert or update.
type writer struct {
	s        *session
	table    *object
	row      *source // what computed columns and constraints read
	values   []datum.Value
	computed []assignment
	checks   []check
	stamp    int  // the timestamp column, or -1
	mayBurst bool // a row can be too large for a page
	encoder
}

type assignment struct {
	position int
	eval     func() datum.Value
}

type check struct {
	constraint *object
	test       predicate
}

// rowScope opens a scope whose only source is one row of a table.
func (c *compiler) rowScope(o *object, name string) *source {
	src := &source{s: c.s, name: name, bit: 1, columns: o.columns, layout: o.layout}
	c.scope = &scope{sources: []*source{src}}
	return src
}

func (c *compiler) writer(o *object) *writer {
	outer := c.scope
	defer func() { c.scope = outer }()
	w := &writer{s: c.s, table: o, row: c.rowScope(o, o.name), values: make([]datum.Value, len(o.columns))}
	w.stamp = slices.IndexFunc(o.columns, func(col *column) bool { return col.typ.User == userTimestamp })
	w.mayBurst = rowSize(o, func(i int) int { return o.columns[i].typ.Size() }) > c.s.srv.maxRowSize(o)
	for i, col := range o.columns {
		if col.computed != nil {
			w.computed = append(w.computed, assignment{i, c.convert(c.expr(col.computed.formula), col.typ, datum.Store).eval})
		}
	}
	for _, constraint := range o.childrenOf(kindCheck) {
		w.checks = append(w.checks, check{constraint, c.condition(constraint.formula)})
	}
	return w
}

func (w *writer) encode() string {
	s, o := w.s, w.table
	if w.stamp >= 0 {
		s.srv.timestamp++
		w.values[w.stamp] = str(string(binary.BigEndian.AppendUint64(nil, s.srv.timestamp)))
	}
	if w.computed != nil {
		w.row.row = w.encoder.row(o.layout, w.values)
		for _, a := range w.computed {
			w.values[a.position] = a.eval()
		}
	}
	for i, col := range o.columns {
		if w.values[i].Null && !col.nullable {
			panic(errorf(233, "The column %s in table %s does not allow null values.", col.name, o.name))
		}
	}
	if w.mayBurst {
		if size, limit := rowSize(o, func(i int) int { return dataLength(w.values[i], o.columns[i].typ) }), s.srv.maxRowSize(o); size > limit {
			panic(errorf(511, "Attempt to update or insert row failed because resultant row of size %d bytes is larger than the maximum size (%d bytes) allowed for this table.", size, limit))
		}
	}
	w.row.row = w.encoder.row(o.layout, w.values)
	for _, c := range w.checks {
		if c.test() == isFalse {
			panic(errorf(548, "Check constraint violation occurred, dbname = '%s', table name = '%s', constraint name = '%s'.", o.db.name, o.name, c.constraint.name))
		}
	}
	return w.row.row
}

func dataLength(v datum.Value, t datum.Type) int {
	switch {
	case v.Null:
		return 0
	case t.Kind.IsUnicode():
		return 2 * datum.Units(v.S)
	case t.Kind.IsString() || t.Kind.IsLong():
		return len(v.S)
	}
	return t.Size()
}

func (col *column) isVariable() bool {
	return col.nullable || col.typ.Kind.IsLong() || col.typ.Kind.IsString() && !col.typ.Kind.IsPadded()
}

// rowSize is what a row takes on a page of ASE's, given the lengths of its columns of variable length.
func rowSize(o *object, length func(position int) int) int {
	size, variable, bits := 0, 0, 0
	for i, col := range o.columns {
		switch {
		case col.computed != nil && !col.materialized:
		case col.typ.Kind == datum.Bit:
			bits++
		case col.isVariable():
			size, variable = size+min(length(i), col.typ.Size()), variable+1
		default:
			size += col.typ.Size()
		}
	}
	switch size += (bits + 7) / 8; {
	case o.scheme != "allpages":
		return 6 + size + 2*variable + 2*min(variable, 1)
	case variable > 0:
		return 4 + size + variable + 1 + (size/256 + 1)
	}
	return 2 + size
}

func (srv *Server) maxRowSize(o *object) int {
	return srv.opts.PageSize - 84 - 2*btoi(o.scheme == "allpages") - bit(o.scheme == "datarows" && srv.deviates(ShortRows), 200)
}

func (c *compiler) writable(name tsql.Name, action string) *object {
	c.missing = name.Object
	o := c.s.userTable(name, c.within)
	c.missing = ""
	c.use(o, action, sched.Write)
	return o
}

func (c *compiler) assignable(o *object, name string, assigned []bool) int {
	i := c.s.srv.mustColumn(o.columns, name)
	switch col := o.columns[i]; {
	case assigned[i]:
		panic(errorf(264, "Column name '%s' appears more than once in the result column list.", name))
	case col.computed != nil:
		panic(errorf(11053, "Computed column '%s' cannot be inserted or updated.", name))
	}
	assigned[i] = true
	return i
}

func (c *compiler) fallback(col *column) expr {
	if col.fallback == nil {
		return constant(datum.Null, col.typ)
	}
	return c.convert(c.expr(col.fallback.formula), col.typ, datum.Store)
}

// insertRows compiles the rows of an insert, in the types of the columns that they go to.
func (c *compiler) insertRows(stmt *tsql.Insert, o *object, columns []*column) *query {
	mismatch := func(n int) {
		if n != len(columns) {
			panic(errorf(213, "Insert error: column name or number of supplied values does not match table definition."))
		}
	}
	if stmt.Query == nil {
		mismatch(len(stmt.Values))
		c.scalarOnly = true
		defer func() { c.scalarOnly = false }()
		list, row := make([]expr, len(columns)), make([]datum.Value, len(columns))
		for i, x := range stmt.Values {
			if _, ok := x.(*tsql.Default); ok {
				list[i] = c.fallback(columns[i])
			} else {
				list[i] = c.convert(c.expr(x), columns[i].typ, datum.Store)
			}
		}
		return &query{columns, func(emit emitter) bool {
			for i := range list {
				row[i] = list[i].eval()
			}
			return emit(row)
		}}
	}
	sel := *stmt.Query
	if c.s.srv.deviates(InsertIgnoresOrder) {
		sel.OrderBy = nil
	}
	q := c.query(&sel)
	mismatch(len(q.columns))
	if q = c.coerce(q, columns, datum.Store); !slices.Contains(c.plan.uses, tableUse{o.table, sched.Pin}) {
		return q
	}
	// The query must not meet the rows that it makes.
	layout, row := layoutOf(columns), make([]datum.Value, len(columns))
	return &query{columns, func(emit emitter) bool {
		return !slices.ContainsFunc(q.collect(layout), func(r string) bool {
			c.s.Spend(1)
			layout.Decode(r, row)
			return !emit(row)
		})
	}}
}

func (c *compiler) insert(stmt *tsql.Insert) func() flow {
	s, o := c.s, c.writable(stmt.Table, "insert")
	assigned := make([]bool, len(o.columns))
	var positions []int
	for _, name := range stmt.Columns {
		positions = append(positions, c.assignable(o, name, assigned))
	}
	var defaults []assignment
	for i, col := range o.columns {
		switch {
		case assigned[i] || col.identity || col.computed != nil:
		case stmt.Columns == nil && (stmt.Values != nil || stmt.Query != nil):
			positions, assigned[i] = append(positions, i), true
		default:
			defaults, assigned[i] = append(defaults, assignment{i, c.fallback(col).eval}), col.fallback != nil
		}
	}
	columns := make([]*column, len(positions))
	for i, p := range positions {
		columns[i] = o.columns[p]
	}
	q, w, after := c.insertRows(stmt, o, columns), c.writer(o), c.aftermath(o, tsql.OnInsert, assigned)
	identity := slices.IndexFunc(o.columns, func(col *column) bool { return col.identity })
	explicit := identity >= 0 && assigned[identity]
	var inserted []string
	var last datum.Value
	put := func(row []datum.Value) {
		for i, p := range positions {
			w.values[p] = row[i]
		}
		for _, d := range defaults {
			w.values[d.position] = d.eval()
		}
		if explicit {
			last = w.values[identity]
			o.lastIdentity = max(o.lastIdentity, last.N)
		} else if identity >= 0 {
			last = s.nextIdentity(o, o.columns[identity].typ)
			w.values[identity] = last
		}
		encoded := w.encode()
		if s.insertRow(o, encoded); after.needsRows {
			inserted = push(inserted, encoded)
		}
	}
	c.plan.cleanup = append(c.plan.cleanup, func() { inserted = reuse(inserted); clear(w.values) })
	return func() flow {
		if explicit && s.identityInsert != o {
			panic(errorf(584, "Explicit value specified for identity field in table '%s' when 'SET IDENTITY_INSERT' is OFF.", o.name))
		} else if !explicit && s.identityInsert == o {
			panic(errorf(585, "Explicit value must be specified for identity field in table '%s' when IDENTITY_INSERT or IDENTITY_UPDATE is set to ON.", o.name))
		}
		mark := len(s.undo)
		s.tranCount++
		last = num(0)
		rows := s.drain(q, put)
		s.identity = last
		return after.run(rows, inserted, nil, mark)
	}
}

// identityBlock is a run of identity values that one session has taken for itself.
type identityBlock struct{ last, end int64 }

// nextIdentity hands out a value. A rollback does not take it back.
func (s *session) nextIdentity(o *object, t datum.Type) datum.Value {
	last := &o.lastIdentity
	if size := max(s.srv.config[identityGrabSize].value, s.srv.leastGrab); size > 1 {
		block := s.grabbed[o]
		if block == nil || block.last == block.end {
			block = &identityBlock{o.lastIdentity, o.lastIdentity + int64(size)}
			s.grabbed[o], o.lastIdentity = block, block.end
		}
		last = &block.last
	}
	if *last+1 < *last || !t.Holds(num(*last+1)) {
		panic(errorf(587, "Identity column overflow in table '%s'.", o.name))
	}
	*last++
	return num(*last)
}

// targetOf adds the table of an update or delete to its from clause, unless it is there, and returns its place.
func (c *compiler) targetOf(stmt *tsql.Modify) ([]tsql.Source, int) {
	name := stmt.Table.Table
	at := slices.IndexFunc(stmt.From, func(src tsql.Source) bool { return src.Query == nil && name.Owner == "" && src.Alias == name.Object })
	if o := c.s.lookup(name, c.within); at < 0 && o != nil {
		for i, src := range stmt.From {
			if src.Query == nil && c.s.lookup(src.Table, c.within) == o && (at < 0 || src.Alias == "") {
				at = i
			}
		}
	}
	if at >= 0 {
		return stmt.From, at
	}
	return append([]tsql.Source{stmt.Table}, stmt.From...), 0
}

func (c *compiler) modify(stmt *tsql.Modify) func() flow {
	from, at := c.targetOf(stmt)
	action, event := "delete", tsql.OnDelete
	if stmt.Set != nil {
		action, event = "update", tsql.OnUpdate
	}
	o := c.writable(from[at].Table, action)
	c.target = &from[at]
	j := c.from(from, stmt.Where)
	m := &modification{s: c.s, table: o, target: j.sources[at], top: stmt.Top, joined: len(from) > 1}
	var assigned []bool
	if stmt.Set != nil {
		m.writer, assigned = c.writer(o), make([]bool, len(o.columns))
	}
	for _, set := range stmt.Set {
		i := c.assignable(o, set.Column, assigned)
		if o.columns[i].identity {
			panic(errorf(7733, "Illegal attempt to update identity field '%s'.", set.Column))
		}
		m.sets = append(m.sets, assignment{i, c.convert(c.expr(set.X), o.columns[i].typ, datum.Store).eval})
	}
	m.rekeys = m.writer != nil && !c.s.srv.opts.KeyUpdatesInPlace && slices.ContainsFunc(o.indexes, func(ix *index) bool {
		return ix.unique && slices.ContainsFunc(ix.keys, func(key indexKey) bool { return key.position >= 0 && assigned[key.position] })
	})
	m.qualifies = func(row string) bool {
		if row == m.target.row {
			return true
		}
		m.target.row = row // it was changed since the scan read it
		return !slices.ContainsFunc(j.filters, func(f filter) bool { return f.on == nil && f.test() != isTrue })
	}
	m.scan, _ = j.loops(m.take)
	m.after = c.aftermath(o, event, assigned)
	c.plan.cleanup = append(c.plan.cleanup, func() { m.before, m.changed, m.seen = reuse(m.before), reuse(m.changed), nil })
	return m.run
}

// modification is an update or delete. It locks all its rows, computing their new values, before it changes any.
type modification struct {
	s         *session
	table     *object
	target    *source
	top       int
	joined    bool
	scan      func() bool
	qualifies func(row string) bool
	writer    *writer // nil for a delete
	sets      []assignment
	after     *aftermath
	// rekeys marks an update of a unique key. Over several rows it is deferred: logged as deletes, and then inserts.
	rekeys bool

	rows            int
	seen            map[store.RowID]bool
	before, changed []string
}

func (m *modification) take() bool {
	id := m.target.id
	if m.target.row == "" || m.seen[id] {
		return true
	}
	old := m.s.claim(m.table, id, m.qualifies)
	if old == "" {
		return true
	}
	if m.joined {
		m.seen[id] = true
	}
	if m.after.needsRows {
		m.before = push(m.before, old)
	}
	if w := m.writer; w != nil {
		m.table.layout.Decode(old, w.values)
		for _, set := range m.sets {
			w.values[set.position] = set.eval()
		}
		m.changed = push(m.changed, w.encode())
	}
	m.rows++
	return m.rows != m.top && m.rows != m.s.rowLimit
}

func (m *modification) run() flow {
	s := m.s
	mark := len(s.undo)
	s.tranCount++
	if m.rows = 0; m.joined {
		m.seen = map[store.RowID]bool{}
	}
	if m.top != 0 {
		m.scan()
	}
	if m.writer == nil && m.rows > 100 && s.srv.deviates(EarlyEscalation) {
		s.lock(m.table.table, sched.Exclusive)
	}
	changes := s.undo[mark:]
	if m.table.isLogged() {
		m.log(mark)
	}
	if m.table.pages != nil && len(changes) > 0 {
		s.awaitLogSpace(m.table.db)
		m.store(mark)
	}
	for i := range changes {
		if s.Spend(1); m.writer == nil {
			s.flag(&changes[i], rowDeleted)
		} else {
			s.updateRow(&changes[i], m.changed[i])
		}
	}
	for i, row := range m.changed {
		if changes[i].rekeyed {
			s.Spend(1)
			s.checkKeys(m.table, row, changes[i].id)
		}
	}
	return m.after.run(m.rows, m.changed, m.before, mark)
}

// log logs the rows that the statement has claimed, which start at mark.
func (m *modification) log(mark int) {
	s, o := m.s, m.table
	changes := s.undo[mark:]
	if len(changes) == 0 {
		return
	}
	passes := []translog.Kind{translog.Update}
	if m.writer == nil {
		passes[0] = translog.Delete
	}
	s.awaitLogSpace(o.db)
	s.branchIn(o.db, passes[0])
	if m.rekeys && len(changes) > 1 {
		passes = []translog.Kind{translog.Delete, translog.Insert}
	}
	for _, kind := range passes {
		for i := range changes {
			var before, after string
			if kind != translog.Insert {
				before = changes[i].old
			}
			if kind != translog.Delete {
				after = m.changed[i]
			}
			s.Spend(1)
			s.awaitLogSpace(o.db)
			s.logRow(o, kind, mark+i, before, after)
		}
	}
}

// A text pointer is the ids of a table and a row.
func textPointer(o *object, id store.RowID) string {
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(o.id)), uint64(id)))
}

// writeText replaces a long value. It fires no trigger.
func (c *compiler) writeText(stmt *tsql.WriteText) func() {
	s, o := c.s, c.writable(stmt.Column.Table, "update")
	i := s.srv.mustColumn(o.columns, stmt.Column.Name)
	if !o.columns[i].typ.Kind.IsLong() {
		panic(errorf(7125, "Column '%s' is not of type text, unitext or image.", stmt.Column.Name))
	}
	pointer := c.convert(c.expr(stmt.Pointer), datum.Sized(datum.Binary, 16), datum.Implicit)
	data := c.convert(c.expr(stmt.Data), o.columns[i].typ, datum.Store)
	return func() {
		p, values := pointer.eval(), make([]datum.Value, len(o.columns))
		if p.Null {
			panic(errorf(7133, "NULL textptr passed to WRITETEXT function."))
		}
		s.awaitLogSpace(o.db)
		value, id, old := data.eval(), store.RowID(binary.BigEndian.Uint64([]byte(p.S[8:]))), ""
		if p.S == textPointer(o, id) && id >= 0 && id < o.heap.End() {
			old = s.claim(o, id, func(string) bool { return true })
		}
		if old == "" {
			panic(errorf(7123, "Invalid text pointer value."))
		}
		o.layout.Decode(old, values)
		values[i] = value
		row := new(encoder).row(o.layout, values)
		if s.updateRow(&s.undo[len(s.undo)-1], row); o.isLogged() {
			s.logRow(o, translog.TextRow, len(s.undo)-1, old, row)
		}
		if o.pages != nil {
			s.onDisk(o, "$writetext", len(s.undo)-1).WriteText(o.pages, disk.Change{ID: id, Before: old, After: row}, o.marking != nil)
		}
	}
}
