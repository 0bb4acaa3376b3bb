package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestLogScan_EveryKindOfChange(t *testing.T) {
	eachVariant(t, asesim.Options{}, func(l *scanLab, _ bool) {
		for _, scheme := range lockSchemes {
			l.table(scheme+"_t", scheme, 120)
		}
		l.ase("create table notes (id int primary key, n int not null, body text null) lock datarows\ngo\ninsert notes select id, 0, label from datarows_t where id < 20")
		tables := []string{"allpages_t", "datapages_t", "datarows_t", "notes"}
		l.scan(file{tables: strings.Join(tables, ", "), more: "follow: {batch_rows: 50}"}, "records: 100")
		run := l.follow(tables...)
		for _, sql := range []string{
			"insert T values (200, 0, 'new') update T set n = 1 where id = 1 update T set label = null where id = 3 delete T where id = 2",
			"begin tran update T set n = 9 delete T rollback",
			"begin tran insert T values (201, 0, 'kept') save tran s insert T values (202, 0, 'undone') delete T where id = 3 update T set id = id + 1 rollback tran s insert T values (203, 0, 'kept') commit",
			"begin tran delete T where id = 4 save tran s insert T values (4, 7, 'undone') rollback tran s commit",
			"begin tran update T set n = 2 where id between 50 and 60 update T set label = replicate('grown ', 40) where id between 40 and 49 commit",
			"begin tran update T set n = 3 where id < 30 update T set id = id + 1 update T set id = id + 1 commit",
			"update T set id = 21 - id where id in (10, 11)",
			"update T set n = 4 delete T where id > 20",
			"update T set n = 6 truncate table T insert T values (1, 0, 'again') update T set n = 7",
		} {
			for _, table := range tables[:3] {
				l.ase(strings.ReplaceAll(sql, " T", " "+table))
			}
			l.converges(tables...)
		}
		l.ase("update notes set body = 'only the text' where id = 7 update notes set body = null where id = 8 insert notes values (200, 0, replicate('x', 255)) update notes set id = id + 1")
		l.converges("notes")
		l.ok("verify p.yaml")
		l.expect(l.aseRows("select name from sysobjects where type = 'TR'"))
		l.stopUnrepaired(run)
	})
}

func TestLogScan_EventsHaveOrderAndImages(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.items("t", 3)
	// With batches of one row, a part could end between an update's delete and its insert.
	l.scan(file{tables: "t", target: "jsonl:-", more: "follow: {batch_rows: 1}"}, "records: 10")
	l.ok(catchUp)
	first := l.open("insert t values (5, 'began first')")
	l.ase("update t set label = 'b'")
	first("commit")
	l.ase("update t set label = 'joined' from t, sysobjects o where t.id = o.id and o.id < 3 update t set id = 6 where id = 5 truncate table t")
	l.expect(l.events(l.ok(catchUp)),
		"update {id:1,label:item 1} {id:1,label:b}",
		"update {id:2,label:item 2} {id:2,label:b}",
		"update {id:3,label:item 3} {id:3,label:b}",
		"insert null {id:5,label:began first}",
		"update {id:1,label:b} {id:1,label:joined}",
		"update {id:2,label:b} {id:2,label:joined}",
		"delete {id:5,label:began first} null",
		"insert null {id:6,label:began first}",
		"truncate null null")
	l.expect(l.events(l.ok(catchUp)))
}

func TestLogScan_TypesAreThoseOfTheCopy(t *testing.T) {
	t.Parallel()
	for name, bigEndian := range map[string]bool{"little-endian": false, "big-endian": true} {
		t.Run(name, func(t *testing.T) {
			l := newScanLab(t, false, asesim.Options{BigEndian: bigEndian})
			insert := typeTables(l.lab)
			for i := range typeCases {
				if (i%2 == 0) == bigEndian {
					l.ase(fmt.Sprintf("alter table t%d lock datarows", i))
				}
			}
			// Each start also compares these rows' pages with what a query gives.
			l.ase(insert(10))
			l.scan(file{tables: "'t*'", target: "jsonl:-"})
			copied := l.events(l.ok(catchUp))
			for i := range typeCases {
				l.ase(fmt.Sprint("delete t", i))
			}
			l.ase(insert(10))
			lines := slices.DeleteFunc(strings.SplitAfter(l.ok(catchUp), "\n"), func(line string) bool { return strings.Contains(line, `"op":"delete"`) })
			captured := l.events(strings.ReplaceAll(strings.Join(lines, ""), `"op":"insert"`, `"op":"read"`))
			slices.Sort(copied)
			slices.Sort(captured)
			if len(copied) != 3*len(typeCases) {
				t.Fatalf("copied %d rows", len(copied))
			}
			l.expect(captured, copied...)
		})
	}
}

// A filter on each type judges images as the copy judges rows.
func TestLogScan_Where(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{BigEndian: true})
	insert := typeTables(l.lab)
	var entries, tables []string
	for i, c := range typeCases {
		if c.postgres != "text" && c.ase != "image" {
			tables = append(tables, fmt.Sprint("t", i))
			entries = append(entries, fmt.Sprintf("{name: t%d, columns: [id], where: 'fixed = nullable'}", i))
		}
	}
	l.table("f", "datarows", 5)
	l.ase("update f set n = 1 where id = 5")
	l.scan(file{tables: strings.Join(entries, ", ") + `, {name: f, where: "n = 0"}`})
	l.ok(catchUp)
	l.ase(insert(10))
	// The log's image of the row that is deleted does not pass, though the target has it.
	l.ase("update f set n = 1 where id < 3 delete f where id = 1 update f set n = 0 where id = 5 insert f values (6, 1, null)")
	l.ok(catchUp)
	for _, table := range tables {
		l.expect(l.pgRows("select '"+table+"', id from "+table+" order by id"), table+"|10", table+"|11")
	}
	l.expect(l.pgRows("select id from f order by id"), "3", "4", "5")
}

func TestLogScan_ExcludeUsersAndTechnicalColumns(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	l.items("t", 2)
	l.ase("exec sp_addlogin loader, 'password1'\ngo\nexec sp_adduser loader\ngo\ngrant all on t to loader")
	l.scan(file{tables: "t", source: "exclude_users: [loader],", more: "technical_columns: {transaction: _tx, time: _at, operation: _op, user: _by}"})
	l.ok(catchUp)
	l.must(l.session("loader", "password1").Exec(t.Context(), "insert t values (9, 'skipped')"))
	l.ase("begin tran update t set label = 'x' where id = 2 insert t values (3, 'y') commit insert t values (4, 'z')")
	l.ok(catchUp)
	l.expect(l.pgRows("select id, _op, _by, _at > '2020-01-01', count(*) over (partition by _tx) from t order by id"),
		"1|read|NULL|NULL|1", "2|update|sa|t|2", "3|insert|sa|t|2", "4|insert|sa|t|1")
}

// Updated rows are moved by splits, forwards and rolled-back deletes while pages are fetched.
func TestLogScan_UpdatedRowsThatMoveAreFound(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	tables := []string{"a", "d"}
	l.table("a", "allpages", 300)
	l.table("d", "datarows", 300)
	l.ase("update a set id = id * 100 update d set id = id * 100")
	l.scan(file{tables: "a, d"})
	l.ok(catchUp)
	// Nothing but the split shows where these rows have gone.
	l.ase("update a set n = 1 insert a select id + 1, 0, replicate('wide', 60) from a where id % 1000 = 0")
	l.ok(catchUp)
	l.equal("a")

	run := l.follow(tables...)
	stop := l.keepWriting(func(r *rand.Rand) string {
		id := 100 * (1 + r.IntN(300))
		return strings.ReplaceAll([]string{
			fmt.Sprintf("update T set n = n + 1 where id = %d", id),
			fmt.Sprintf("update T set n = n + 1 where id = %d insert T values (%d, 0, replicate('y', 250))", id, id+2+r.IntN(90)),
			fmt.Sprintf("update T set label = replicate('x', %d) where id = %d", 1+r.IntN(250), id),
			fmt.Sprintf("update T set n = n + 1 where id = %[1]d begin tran delete T where id = %[1]d waitfor delay '00:00:00.020' rollback", id),
		}[r.IntN(4)], " T", " "+tables[r.IntN(2)])
	})
	l.until(func() string {
		return map[bool]string{true: "too few writes"}[len(l.aseRows("select id from a where id % 100 > 1")) < 60]
	})
	stop()
	l.converges(tables...)
	l.stopUnrepaired(run)
}

// An open transaction hides an updated row from the fetch, and has its neighbour locked.
func TestLogScan_LockedRowsAreReadLater(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.table("t", "datarows", 10)
	l.table("other", "datarows", 1)
	l.scan(file{tables: "t, other", source: "lock_wait: 1s,"})
	l.ok(catchUp)
	l.ase("update t set n = 1 where id <= 4")
	deleter, rekeyer, locker := l.open("delete t where id = 1"), l.open("update t set id = 100 where id = 2"), l.open("update t set n = 2 where id = 3")
	run := l.start("run p.yaml")
	l.ase("update other set n = 1")
	l.converges("other")
	l.untilRows(func() []string { return l.pgRows("select id from t where n > 0") }, "4")
	// What is owed must outlast the process.
	run.kill()
	run = l.start("run p.yaml")
	for _, tx := range []func(string){deleter, rekeyer, locker} {
		tx("rollback")
	}
	l.converges("t")
	l.stopUnrepaired(run)
}

func TestLogScan_WhatTheLogCannotSettleIsRepaired(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.table("t", "datarows", 10)
	l.ase("create unique index by_label on t (label)")
	l.scan(file{tables: "t"})
	l.ok(catchUp)
	l.ase("update t set label = 'not the key' where id = 1")
	if run := l.start(catchUp).exits(0); strings.Contains(run.output(), "repairing") {
		t.Error(run.output())
	}
	l.ase("update t set id = 100 where id = 2")
	l.ok(catchUp, "repairing it, since an update has changed a key in place")
	l.equal("t")
	l.must(l.sim.RunBulk(t.Context(), "insert t select a.id * 1000 + b.id, 0, convert(char(200), a.id * 1000 + b.id) from t a, t b"))
	l.ok(catchUp, "as by a fast bcp")
	l.equal("t")
}

func TestLogScan_KeyChangedWithoutItsIndexIsRepaired(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	for _, table := range []string{"live", "down"} {
		l.ase(fmt.Sprintf("create table %[1]s (id int not null, v int not null) lock datarows\ngo\ncreate unique index u on %[1]s (id) insert %[1]s values (1, 0)", table))
	}
	l.scan(file{tables: "live, down"})
	run := l.follow("live", "down")
	l.ase("drop index live.u update live set id = 1000 create unique index u on live (id)")
	l.converges("live")
	run.interrupt()
	// The row that loses its key has yet to be delivered, and another index takes the id.
	l.ase("insert down values (2, 0) drop index down.u update down set id = 1000 where id = 2 create index n on down (v) create unique index u on down (id)")
	l.ok(catchUp, "repairing it, since the index of its key has been dropped")
	l.equal("down")
	if run := l.start(catchUp).exits(0); strings.Contains(run.output(), "repairing") {
		t.Error(run.output())
	}
	l.ase("update down set v = 1\ngo\nreorg rebuild down")
	l.ok(catchUp, "repairing it, since it has been rebuilt")
	l.equal("down")
}

// The log's image of each deleted row fails the filter, though the target has the row.
func TestLogScan_MarkingHidesNoUpdate(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.table("t", "datarows", 3)
	l.scan(file{tables: `{name: t, where: "n = 0"}`})
	l.ok(catchUp)
	const mark, unmark = "\nexec sp_setreptable t, 'true'", "exec sp_setreptable t, 'false'\n"
	l.ase("update t set n = 1 where id = 1 delete t where id = 1" + mark)
	l.ok(catchUp, "repairing it")
	l.expect(l.pgRows("select id from t order by id"), "2", "3")
	l.ase(unmark + "update t set n = 1 where id = 2 delete t where id = 2" + mark)
	l.ok(catchUp, "as when it was not marked")
	l.expect(l.pgRows("select id from t"), "3")
}

func TestLogScan_LongValueWithoutItsRowIsRepaired(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.ase("create table t (id int primary key, x text null) lock datarows\ngo\ninsert t values (1, 'old')")
	l.scan(file{tables: "t"})
	l.ok(catchUp)
	l.ase("declare @p varbinary(16) begin tran select @p = textptr(x) from t writetext t.x @p with log 'new' insert t values (2, 'its own') commit")
	l.ok(catchUp, "a long value has been written without its row")
	l.equal("t")
}

func TestLogScan_StreamIsCopiedAgainAfterAKeyChangesInPlace(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.items("t", 1)
	l.scan(file{tables: "t", target: "jsonl:-"})
	l.ok(catchUp)
	l.ase("update t set id = 2")
	events := l.events(l.ok(catchUp))
	l.expect(events[max(len(events)-2, 0):], "truncate null null", "read null {id:2,label:item 1}")
}

func TestLogScan_SchemaChanges(t *testing.T) {
	eachVariant(t, asesim.Options{}, func(l *scanLab, _ bool) {
		l.table("t", "allpages", 5)
		l.scan(file{tables: "t"})
		run := l.follow("t")
		l.ase("insert t values (6, 0, 'before')\ngo\nalter table t add extra int null\ngo\ninsert t values (7, 0, null, 7) update t set n = 1, extra = 1 where id = 1")
		l.converges("t")
		run.interrupt()
		l.ase("update t set n = 2\ngo\ncreate table spare (id int)\ngo\nalter table t modify label varchar(255) null")
		l.ok(catchUp)
		l.equal("t")
		// With the later layout, this row's label would be read as its extra.
		l.ase("insert t values (8, 0, 'four', null)\ngo\nalter table t drop label")
		l.fails(catchUp, "column label has been dropped")
		l.ok("resume --accept p.yaml t")
		l.fails(catchUp, "its rows are stored another way", "syphon reload")
		l.expect(l.pgRows("select id from t where id = 8"))
		l.ok("reload p.yaml t")
		l.ok(catchUp)
		l.expect(l.pgRows("select id, extra from t where id in (7, 8) order by id"), "7|7", "8|NULL")
	})
}

func TestLogScan_UnknownRecordStopsItsTable(t *testing.T) {
	l := newScanLab(t, true, asesim.Options{})
	for _, table := range []string{"t", "u", "untracked"} {
		l.items(table, 1)
	}
	l.scan(file{tables: "t, u"})
	l.ok(catchUp)
	l.must(l.sim.InjectRecord("untracked", "NOVEL", 99))
	l.ase("insert t values (2, 'before')")
	l.must(l.sim.InjectRecord("t", "NOVEL", 99))
	l.ase("insert t values (3, 'after') insert u values (2, 'goes on')")
	l.fails(catchUp, "table dbo.t", "a record of an unknown kind, NOVEL, at (")
	l.expect(l.pgRows("select id from t order by id"), "1", "2")
	l.equal("u")
	l.ok("reload p.yaml t")
	l.ok(catchUp)
	l.equal("t")
}

func TestLogScan_VerifyAndCutover(t *testing.T) {
	l := newScanLab(t, false, asesim.Options{})
	l.table("t", "datarows", 100)
	l.scan(file{tables: "t"})
	run := l.follow("t")
	stop := l.keepWriting(func(r *rand.Rand) string {
		return fmt.Sprintf("update t set n = n + 1 where id = %d waitfor delay '00:00:00.050'", r.IntN(100))
	})
	l.ok("verify p.yaml")
	stop()
	l.pgRows("insert into t values (1000, 0, 'stray')")
	l.differs("verify p.yaml", "id=1000")
	run.interrupt()
	l.ase("update t set n = -1 where id = 1")
	l.ok("verify p.yaml --repair")
	l.ok(cutover)
	l.equal("t")
	l.ase("update t set n = -2 where id = 1")
	l.fails("teardown p.yaml", "written on the source since the cutover")
}
