package selftest

import (
	"fmt"
	"strings"

	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

var catalogCases = []testCase{
	{"user-types", "a user-defined type resolves to its base type", userTypes},
	{"index-columns", "the catalog gives every column of a primary key and a unique index", indexColumns},
	{"hidden-columns", "the catalog marks computed columns, and the hidden one of an index on an expression", hiddenColumns},
	{"row-count", "row_count() follows committed inserts and deletes, and is 0 after truncate table", rowCount},
	{"next-identity", "next_identity() gives the next identity value", nextIdentity},
}

// definition is the table as the product reads it from the catalog.
func (l *lab) definition(table string) *pipeline.Definition {
	if l.stopped() {
		return &pipeline.Definition{}
	}
	objects, err := scratchSource{l.run.source, named(table)}.List(l.ctx)
	l.check("listing the tables", err)
	found, err := l.run.source.Describe(l.ctx, objects)
	if l.check("reading the table's definition", err); len(found) != 1 {
		l.failf("the catalog lists the table %d times", len(found))
		return &pipeline.Definition{}
	}
	return found[0]
}

func userTypes(l *lab) {
	var columns, want []string
	for i, base := range []string{"smallint", "numeric(12,3)", "varchar(7)", "datetime"} {
		name := l.name(fmt.Sprint("type", i))
		l.exec("exec sp_addtype '%s', '%s'", name, base)
		columns = append(columns, fmt.Sprintf("c%[1]d %[2]s not null, n%[1]d %[2]s null", i, name))
		want = append(want, base+" nullable=false", base+" nullable=true")
	}
	var got []string
	for _, c := range l.definition(l.table("typed", "("+strings.Join(columns, ", ")+")")).Columns {
		got = append(got, fmt.Sprint(ase.TypeSQL(&c), " nullable=", c.Nullable))
	}
	l.equal("a column's type", got, want...)
}

func indexColumns(l *lab) {
	const width = 31 // the most that an index can have
	var columns, key []string
	var positions []int
	for i := range width {
		columns = append(columns, fmt.Sprintf("c%d int not null", i))
		key, positions = append(key, fmt.Sprint("c", width-1-i)), append(positions, width-1-i)
	}
	t := l.table("indexed", fmt.Sprintf("(%s, primary key nonclustered (%s))", strings.Join(columns, ", "), strings.Join(key, ", ")))
	l.exec("create unique index one on %[1]s (c2, c1) create index many on %[1]s (c3)", t)
	var got []string
	for _, index := range l.definition(t).Indexes {
		got = append(got, fmt.Sprint(index.Columns, " unique=", index.Unique))
	}
	l.equal("an index's columns", got, fmt.Sprint(positions, " unique=true"), "[2 1] unique=true", "[3] unique=false")
}

func hiddenColumns(l *lab) {
	t := l.table("computed", "(id int not null primary key, v int not null, twice compute v * 2)")
	l.exec("create index expression on %s (v + 1)", t)
	var got []string
	for _, c := range l.definition(t).Columns {
		got = append(got, fmt.Sprint(c.Name, " computed=", c.Computed))
	}
	l.equal("a column", got, "id computed=false", "v computed=false", "twice computed=true")
}

// lockSchemes differ in how they lock, and in how they keep their statistics.
var lockSchemes = []string{"allpages", "datapages", "datarows"}

func (l *lab) itemsLockedBy(scheme string, rows int) string {
	t := l.table(scheme, "(id int not null primary key, v int not null) lock "+scheme)
	l.fill(t, 1, rows)
	return t
}

func rowCount(l *lab) {
	// The count is read by another session than the one that writes, as it is in use.
	reader := l.connect()
	for _, scheme := range lockSchemes {
		t := l.itemsLockedBy(scheme, 20)
		count := "select row_count(db_id(), id) from sysobjects where id = object_id('" + t + "')"
		reader.expect(scheme+", after 20 inserts", count, "20")
		l.exec("delete %s where id <= 5", t)
		reader.expect(scheme+", after 5 of 20 rows were deleted", count, "15")
		l.exec("truncate table %s", t)
		reader.expect(scheme+", after truncate table", count, "0")
	}
}

func nextIdentity(l *lab) {
	t := l.table("identity", "(id numeric(10,0) identity, v int not null)")
	// The second insert's value is used up, although its row goes.
	l.exec("insert %[1]s (v) values (1) insert %[1]s (v) values (2) delete %[1]s where v = 2", t)
	next := l.number("select next_identity('%s')", t)
	if l.grabsIdentities() {
		// The next value then depends on the session, and what matters is that this one is unused.
		if last := l.number("select max(id) + 1 from %s", t); next <= last {
			l.failf("next_identity() is %d, although %d has been used", next, last)
		}
		return
	}
	l.expect("the identity of the next insert", fmt.Sprintf("insert %[1]s (v) values (3) select id from %[1]s where v = 3", t), fmt.Sprint(next))
}
