package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestLog_EveryKindOfChange(t *testing.T) {
	for name, options := range map[string]asesim.Options{
		"default": {},
		"others":  {KeyUpdatesInPlace: true, OmitLongColumns: true, AgentResendsOpen: true, AgentBigEndian: true},
		"15.7":    {Version: "15.7"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLogLab(t, options)
			l.items("t", 50)
			l.ase(`create table notes (id int primary key, n int not null, body text null) lock datarows
create table bare (id int primary key) lock datarows
go
insert notes select id, 0, label from t
insert bare select id from t`)
			l.write(file{tables: "t, notes, bare", more: "follow: {batch_rows: 7}"})
			run := l.follow("t", "notes", "bare")
			for _, sql := range []string{
				"insert t values (100, 'new') update t set label = null where id = 1 delete t where id = 2",
				"begin tran delete t rollback",
				"begin tran insert t values (101, 'kept') save tran s insert t values (102, 'undone') delete t where id = 3 rollback tran s insert t values (103, 'kept') commit",
				"update t set id = id + 1 update bare set id = id + 1 update notes set id = id + 1",
				"begin tran update t set id = id + 1 update t set id = id + 1 update bare set id = id + 1 update bare set id = id - 1 commit",
				"update t set id = 21 - id where id in (10, 11)",
				"begin tran update bare set id = 500 where id = 5 update bare set id = 501 where id = 500 commit",
				"update notes set body = 'only the text' where id = 7",
				"insert notes values (200, 0, replicate('x', 255)) update notes set id = 201 where id = 200 update notes set id = 202, n = 1 where id = 201",
				"truncate table t insert t values (1, 'again')",
			} {
				l.ase(sql)
				l.converges("t", "notes", "bare")
			}
			l.ok("verify p.yaml")
			l.expect(l.aseRows("select name from sysobjects where type = 'TR'"))
			if run.interrupt(); strings.Contains(run.output(), "repairing") {
				t.Error(run.output())
			}
		})
	}
}

func TestLog_EventsHaveOrderAndImages(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 1)
	l.write(file{tables: "t", target: "jsonl:-"})
	l.ok(catchUp)
	first := l.open("insert t values (2, 'began first')")
	l.ase("update t set label = 'b' where id = 1")
	first("commit")
	l.ase("update t set id = 3 where id = 2 truncate table t")
	l.expect(l.events(l.ok(catchUp)),
		"update {id:1,label:item 1} {id:1,label:b}",
		"insert null {id:2,label:began first}",
		"delete {id:2,label:began first} null",
		"insert null {id:3,label:began first}",
		"truncate null null")
	l.expect(l.events(l.ok(catchUp)))
}

func TestLog_TypesAreThoseOfTheCopy(t *testing.T) {
	for name, bigEndian := range map[string]bool{"little-endian": false, "big-endian": true} {
		t.Run(name, func(t *testing.T) {
			l := newLogLab(t, asesim.Options{AgentBigEndian: bigEndian})
			insert := typeTables(l)
			l.write(file{tables: "'t*'", target: "jsonl:-"})
			l.ase(insert(10))
			copied := l.events(l.ok(catchUp))
			for i := range typeCases {
				l.ase(fmt.Sprint("delete t", i))
			}
			l.ok(catchUp)
			l.ase(insert(10))
			captured := l.events(strings.ReplaceAll(l.ok(catchUp), `"op":"insert"`, `"op":"read"`))
			slices.Sort(copied)
			slices.Sort(captured)
			if len(copied) != 3*len(typeCases) {
				t.Fatalf("copied %d rows", len(copied))
			}
			l.expect(captured, copied...)
		})
	}
}

func TestLog_NamesAndTextInTheServersCharset(t *testing.T) {
	l := newLogLab(t, asesim.Options{Charset: "iso_1"})
	l.ase("create table [größe] (id int primary key, [maß] varchar(20) null)")
	l.write(file{tables: "größe"})
	l.ok(catchUp)
	l.ase("insert [größe] values (1, 'é ~\"x distribute')")
	l.ok(catchUp)
	l.expect(l.pgRows(`select "maß" from "größe"`), `é ~"x distribute`)
}

// A filter on each type judges images as the copy judges rows.
func TestLog_Where(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	insert := typeTables(l)
	var entries, tables []string
	for i, c := range typeCases {
		if c.postgres != "text" && c.ase != "image" {
			tables = append(tables, fmt.Sprint("t", i))
			entries = append(entries, fmt.Sprintf("{name: t%d, columns: [id], where: 'fixed = nullable'}", i))
		}
	}
	l.items("f", 4)
	l.write(file{tables: strings.Join(entries, ", ") + `, {name: f, where: "label like 'item%'"}`})
	l.ok(catchUp)
	l.ase(insert(10))
	l.ase("update f set label = 'it''s out' where id < 3 update f set label = 'item again' where id = 1 update f set id = id + 1")
	l.ok(catchUp)
	for _, table := range tables {
		l.expect(l.pgRows("select '"+table+"', id from "+table+" order by id"), table+"|10", table+"|11")
	}
	l.expect(l.pgRows("select * from f order by id"), "2|item again", "4|item 3", "5|item 4")
}

func TestLog_TableWithoutKey(t *testing.T) {
	for name, target := range map[string]string{"postgres": "", "sqlite": "sqlite:copy.db"} {
		t.Run(name, func(t *testing.T) {
			l := newLogLab(t, asesim.Options{})
			l.ase("create table k (a int null, b varchar(10) null) lock datarows\ngo\ninsert k values (1, 'x') insert k values (1, 'x') insert k values (null, null)")
			l.write(file{tables: "k", target: target})
			l.fails("check p.yaml", "`lock: true`")
			l.write(file{tables: "{name: k, lock: true}", target: target, more: "technical_columns: {operation: op}"})
			// Each of these is in the copy or in the log, and must not be in both.
			stop := l.keepWriting(func(*rand.Rand) string { return "insert k values (2, 'busy')" })
			l.ok(catchUp)
			stop()
			l.ase("set rowcount 1 delete k where a = 1 update k set b = 'y' where a = 2 set rowcount 0 insert k values (null, null) insert k values (3, 'z') delete k where a = 3")
			l.ok(catchUp)
			l.ok("verify p.yaml")
			l.ase("alter table k add c int default 7 not null\ngo\ndelete k where a is null insert k values (4, 'w', 8)")
			l.ok(catchUp, "reloading it")
			l.ok("verify p.yaml")
		})
	}
}

func TestLog_ExcludeUsersAndTechnicalColumns(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 2)
	l.ase("exec sp_addlogin loader, 'password1'\ngo\nexec sp_adduser loader\ngo\ngrant all on t to loader")
	l.write(file{tables: "t", source: "exclude_users: [loader],"})
	l.ok(catchUp)
	l.write(file{tables: "t", source: "exclude_users: [loader],", more: "technical_columns: {transaction: _tx, time: _at, operation: _op, user: _by}"})
	l.must(l.session("loader", "password1").Exec(t.Context(), "insert t values (9, 'skipped')"))
	l.ase("begin tran update t set label = 'x' where id = 2 insert t values (3, 'y') commit insert t values (4, 'z')")
	l.ok(catchUp)
	l.expect(l.pgRows("select id, _op, _by, _at is not null, count(*) over (partition by _tx) from t order by id"),
		"1|NULL|NULL|f|1", "2|update|sa|t|2", "3|insert|sa|t|2", "4|insert|sa|t|1")
	l.ok("reload p.yaml t")
	l.ok(catchUp)
	l.expect(l.pgRows("select distinct _op, _tx from t"), "read|NULL")
	l.ok("verify p.yaml")
	l.write(file{tables: "t", more: "technical_columns: {user: label}"})
	l.fails("check p.yaml", "the name label is taken")
}

func TestLog_SchemaChanges(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "'t*'", more: "verify: {watch: 200ms}"})
	run := l.follow("t")
	l.ase("insert t values (4, 'before')\ngo\nalter table t add n int default 5 not null, body text null\ngo\ninsert t values (5, 'after', 6, 'long')")
	l.converges("t")
	l.items("t2", 2)
	l.converges("t2")
	l.ase("alter table t drop n\ngo\ninsert t values (6, 'dropped', null)")
	run.says("column n has been dropped or renamed")
	l.ok("resume p.yaml --accept t")
	l.untilRows(func() []string { return l.pgRows("select count(*) from t") }, "6")
	l.ase("drop table t2")
	l.items("t2", 1)
	run.says("msg=stopped error=\"table dbo.t2")
	l.ok("reload p.yaml t2")
	l.converges("t2")
}

func TestLog_BadRowStopsOnlyItsTable(t *testing.T) {
	l := newLogLab(t, asesim.Options{Charset: "utf8"})
	l.items("t", 1)
	l.items("u", 1)
	l.write(file{tables: "t, u"})
	l.ok(catchUp)
	l.ase("insert t values (2, 'good') insert t values (3, convert(varchar(5), 0xff)) insert u values (2, 'good')")
	l.fails(catchUp, "table dbo.t, row id=3, column label")
	l.expect(l.pgRows("select id from t order by id"), "1", "2")
	l.equal("u")
	l.ase("update t set label = 'mended' where id = 3 update t set id = 7 where id = 1")
	l.ok(catchUp)
	l.equal("t")
}

func TestLog_TruncateSparesOthersRows(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 1)
	l.pgRows("create table t (id int primary key, label text); insert into t values (9, 'theirs')")
	l.write(file{tables: "t", targetKeys: "existing: merge,"})
	l.ok(catchUp)
	l.ase("truncate table t")
	l.ok(catchUp, "rows that are not Syphon's")
	l.expect(l.pgRows("select label from t where id = 9"), "theirs")
}

func TestLog_LargeTransactionSetsRowsAside(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 100)
	l.pgRows("create table t (id int primary key, label text check (id <> 50 or label <> 'x'))")
	l.write(file{tables: "t", more: "follow: {batch_rows: 5}"})
	l.ok(catchUp)
	l.ase("update t set label = 'x'")
	l.fails(catchUp, "row id=50")
	l.expect(l.pgRows("select count(*) from t where label = 'x'"), "0")
	l.write(file{tables: "t", targetKeys: "on_refused: set_aside,", more: "follow: {batch_rows: 5}"})
	l.ok(catchUp)
	l.expect(l.pgRows("select count(*) from t where label = 'x' union all select count(*) from syphon.set_aside"), "99", "1")
}

func TestLog_Duplicates(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 1)
	l.write(file{tables: "t", targetKeys: "on_duplicate: fail,"})
	next := 1
	stop := l.keepWriting(func(*rand.Rand) string { next++; return fmt.Sprintf("insert t values (%d, 'early')", next) })
	l.ok(catchUp)
	stop()
	l.ok(catchUp)
	l.pgRows("insert into t values (-1, 'theirs')")
	l.ase("insert t values (-1, 'ours')")
	l.fails(catchUp, "already has a row with this key")
}

func TestLog_VerifyAndCutover(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 200)
	l.write(file{tables: "t"})
	run := l.follow("t")
	stop := l.keepWriting(func(r *rand.Rand) string {
		return fmt.Sprintf("update t set label = '%d' where id = %d", r.Int32(), r.IntN(200))
	})
	l.ok("verify p.yaml")
	l.ok("cutover p.yaml --prepare")
	l.fails(cutover, "writes have not stopped")
	stop()
	l.pgRows("insert into t values (1000, 'stray')")
	l.differs("verify p.yaml", "id=1000")
	run.interrupt()
	l.ok("verify p.yaml --repair")
	l.ok(cutover, "changed since --prepare, equal")
	l.ase("delete t where id = 1")
	l.fails("teardown p.yaml", "written on the source since the cutover")
	l.ok(cutover, "written on the source since the cutover")
}

func TestLog_ChangeUnderAPassingNameIsReported(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 5)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.ase("exec sp_rename t, t_work\ngo\ndelete t_work where id = 1\ngo\nexec sp_rename t_work, t")
	l.ok(catchUp, "table=dbo.t_work", "syphon verify --repair p.yaml")
	l.ok("verify --repair p.yaml")
	l.equal("t")
}

func TestLog_DeleteHasTechnicalColumnsInAStream(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 1)
	l.write(file{tables: "t", target: "jsonl:-", more: "technical_columns: {operation: op, user: who}"})
	l.ok(catchUp)
	l.ase("delete t")
	l.expect(l.events(l.ok(catchUp)), "delete {id:1,label:item 1,op:delete,who:sa} null")
}
