package e2e

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"strings"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestOnDuplicate(t *testing.T) {
	for policy, want := range map[string]string{"upsert": "ours", "skip": "theirs", "fail": "theirs"} {
		t.Run(policy, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("t", 3)
			l.write(file{tables: "t", targetKeys: "on_duplicate: " + policy + ","})
			l.ok(catchUp)
			l.pgRows("insert into t values (9, 'theirs')")
			l.ase("insert t values (9, 'ours')")
			if policy != "fail" {
				l.ok(catchUp)
				l.ok(catchUp)
				l.expect(l.pgRows("select label from t where id = 9"), want)
				return
			}
			l.fails(catchUp, "row id=9", "already has a row with this key")
			l.fails(catchUp, "row id=9")
			l.expect(l.pgRows("delete from t where id = 9 returning label"), want)
			l.ok(catchUp)
			l.equal("t")
		})
		t.Run(policy+" in a merge", func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.ase("create table t (id int primary key, label varchar(9))\ngo\ninsert t values (1, 'ours') insert t values (2, 'ours')")
			l.pgRows("create table t (id int primary key, label text); insert into t values (2, 'theirs')")
			l.write(file{tables: "{name: t, existing: merge, on_duplicate: " + policy + "}"})
			if policy == "fail" {
				l.fails(catchUp, "row id=2")
			} else {
				l.ok(catchUp)
			}
			l.expect(l.pgRows("select label from t where id = 2"), want)
		})
	}
}

func TestInvalidText_Replaced(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (id int primary key, v varchar(5) null, note text null)\ngo\ninsert t values (1, 'a' + char(0) + 'b', null)")
	l.write(file{tables: "t"})
	l.fails(catchUp, "row id=1, column v", "on_invalid_text: replace")
	l.write(file{tables: "t", source: "on_invalid_text: replace,"})
	l.ok(catchUp, "row id=1, column v")
	l.ase("insert t values (2, convert(varchar(5), 0x61ff62), convert(varchar(5), 0xe4b800)) insert t values (3, 'fine', 'é')")
	l.ok(catchUp)
	l.expect(l.pgRows("select v, note from t order by id"), "a�b|NULL", "a�b|���", "fine|é")
	l.ok("verify p.yaml")
	if s := l.status("dbo.t"); s.Replaced != 3 || !strings.Contains(s.Warning, "replaced in 3 values") {
		t.Errorf("got %+v", s)
	}

	// Two keys could become one.
	l.ase("create table k (id varchar(5) primary key)\ngo\ninsert k values (convert(varchar(5), 0x61ff))")
	l.write(file{tables: "k", name: "keys", source: "on_invalid_text: replace,"})
	l.fails(catchUp, "unless it is in the key")
}

func TestSetAside(t *testing.T) {
	const table = "create table t (id integer primary key, label text check (label not like 'bad%'))"
	for _, kind := range []string{"postgres", "sqlite"} {
		t.Run(kind, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			f, view, query := file{tables: "t", targetKeys: "on_refused: set_aside, max_set_aside: 3,"}, "syphon.set_aside", l.pgRows
			if kind == "sqlite" {
				f.target, view, query = "sqlite:copy.db", "syphon_set_aside", l.sqliteRows("copy.db")
			}
			query(table)
			l.items("t", 2000)
			l.ase("update t set label = 'bad' where id in (5, 1500)")
			l.write(f)
			l.ok(catchUp, "setting rows aside")
			l.ase("update t set label = 'bad too' where id = 7 update t set label = 'good' where id = 8")
			l.ok(catchUp)
			l.expect(query("select count(*) from t"), "1998")
			l.expect(query("select label from t where id in (7, 8) order by id"), "item 7", "good")
			l.expect(query("select source_table || ' ' || key || ' ' || (source_row ->> 'label') from "+view+" where lower(error) like '%check constraint%' order by 1"),
				"dbo.t id=1500 bad", "dbo.t id=5 bad", "dbo.t id=7 bad too")
			l.ok("status p.yaml", "rows set aside: 3", "syphon retry p.yaml dbo.t")
			l.differs("verify p.yaml", "2 missing, 1 different")

			// The triggers do not see these mends, so only the retry delivers them.
			l.unlogged("update t set label = 'mended' where id = 5 delete t where id = 7")
			l.fails("retry p.yaml", "3 tried again, 1 still set aside", view)
			l.expect(query("select label from t where id in (5, 7)"), "mended")

			l.ase("update t set label = 'bad' where id in (20, 21, 22)")
			l.fails(catchUp, "max_set_aside")
			l.ase("update t set label = 'good' where label = 'bad'")
			run := l.start("run p.yaml").says("following")
			l.ok("retry p.yaml", "0 still set aside")
			l.ok("verify p.yaml")
			l.ok("retry p.yaml", "No rows are set aside")
			run.interrupt()
		})
	}
}

func TestSetAside_InACopyIntoOurOwnTable(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 5)
	l.ase("update t set label = 'a' + char(0) where id = 3\ngo\ncreate table keyless (id int, label varchar(30))\ngo\ninsert keyless select * from t")
	l.write(file{tables: "t, keyless", targetKeys: "on_refused: set_aside,"})
	l.ok(catchUp)
	l.expect(l.pgRows("select source_table, source_column, source_row ->> 'label' from syphon.set_aside order by 1"), "dbo.keyless|label|a␀", "dbo.t|label|a␀")
	l.ase("update t set label = 'a' where id = 3 update keyless set label = 'a' where id = 3")
	l.ok("retry p.yaml")
	l.equal("t", "keyless")
}

// sqliteRows is pgRows for a file, and for queries of one column.
func (l *lab) sqliteRows(name string) func(string) []string {
	db := l.sqlite(name)
	return func(sql string) (cells []string) {
		l.t.Helper()
		rows, err := db.Query(sql)
		l.must(err)
		for rows.Next() {
			cells = append(cells, "")
			l.must(rows.Scan(&cells[len(cells)-1]))
		}
		l.must(rows.Err())
		return cells
	}
}

func TestUsersTarget_WithForeignKeys(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("parent", 50)
	l.ase("create table child (id int primary key, parent int references parent (id))\ngo\ninsert child select id, id from parent")
	role := "r" + strings.ToLower(rand.Text())
	l.pgRows(fmt.Sprintf(`create role %[1]s login password 'secret'; create schema syphon authorization %[1]s;
		create table parent (id int primary key, label text, seen timestamptz not null default now());
		create table child (id int primary key, parent int not null references parent on delete cascade);
		grant all on parent, child to %[1]s`, role))
	l.write(file{tables: "child, parent", target: strings.Replace(l.postgres(), "postgres@", role+":secret@", 1), more: "copy: {tables: 1}"})
	check := l.fails("check p.yaml", "session_replication_role")
	l.pgRows(suggestedSQL(check))
	l.ok(catchUp)

	// Were the cascade to fire, the child would be lost.
	l.ok("pause p.yaml child")
	l.ase("insert parent values (99, 'new') update child set parent = 99 where id = 1 delete parent where id = 1 insert child values (99, 99)")
	l.fails(catchUp, "paused")
	l.expect(l.pgRows("select count(*) from child"), "50")
	l.ok("resume p.yaml")
	l.ok("reload p.yaml parent")
	l.ok(catchUp)
	l.ok("verify p.yaml")
}

func TestUsersTarget_WithUniqueValuesThatMove(t *testing.T) {
	const table = "create table t (id integer primary key, place integer not null unique, own text not null default 'new')"
	for _, kind := range []string{"postgres", "sqlite"} {
		t.Run(kind, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			f, query := file{tables: "t", more: "follow: {poll: 20ms, batch_rows: 4}\ncopy: {chunk_rows: 5, rows_per_second: 100}"}, l.pgRows
			if kind == "sqlite" {
				f.target, query = "sqlite:copy.db", l.sqliteRows("copy.db")
			}
			query(table)
			l.items("spare", 40)
			l.ase("create table t (id int primary key, place int unique) lock datarows\ngo\ninsert t select id, id from spare")
			l.write(f)
			l.ok("setup p.yaml")
			swaps := 0
			stop := l.keepWriting(func(r *mathrand.Rand) string {
				// On a slow disk, batches this small would never catch up with more.
				if swaps++; swaps > 80 {
					return "waitfor delay '00:00:00.02'"
				}
				return fmt.Sprintf("update t set place = (select sum(place) from t where id in (%d, %d)) - place where id in (%[1]d, %[2]d)\nwaitfor delay '00:00:00.02'", 1+r.IntN(20), 21+r.IntN(20))
			})
			l.ok(catchUp)
			stop()
			l.ok(catchUp)
			l.ok("verify p.yaml")

			query("update t set own = 'kept'")
			for _, move := range []string{"place + 1", "100 - place", "place - 1"} {
				l.ase("update t set place = " + move)
				l.ok(catchUp)
				l.ok("verify p.yaml")
			}
			l.expect(query("select distinct own from t"), "kept")
		})
	}
}

func TestUsersTarget_UniqueOnlyThere(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.pgRows("create table t (id int primary key, label text unique)")
	l.ase("update t set label = 'item 1' where id = 3")
	l.write(file{tables: "t"})
	l.fails(catchUp, "column label", "unique")
	l.ase("update t set label = 'item 3' where id = 3")
	l.ok(catchUp)
	l.equal("t")
	l.ase("insert t values (4, 'item 1')")
	l.fails(catchUp, "row id=4", "unique")
	l.expect(l.pgRows("select count(*) from t"), "3")
}

func TestMovingValues_DeleteNothingElse(t *testing.T) {
	for name, ddl := range map[string]string{
		"trigger": `create function tidy() returns trigger language plpgsql as 'begin delete from child where id = old.id; return old; end';
			create trigger tidy after delete on t for each row execute function tidy()`,
		"cascade":   "alter table child add foreign key (id) references t on delete cascade",
		"exclusion": "alter table t drop constraint t_place_key, add exclude (place with =)",
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.ase("create table t (id int primary key, place int unique)\ngo\ninsert t values (1, 1)")
			l.pgRows("create table t (id int primary key, place int unique); create table child as select generate_series(1, 2) as id")
			l.write(file{tables: "t"})
			l.start("run p.yaml").says("following")
			l.ase("insert t values (2, 2)")
			l.converges("t")
			l.pgRows(ddl)
			l.ase("update t set place = 3 - place")
			l.converges("t")
			l.expect(l.pgRows("select count(*) from child"), "2")
		})
	}
}

func TestUniqueOnlyThere_WithNoKeyToGoBy(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.ase("update t set label = 'same'")
	l.pgRows("create table t (id text primary key, label text unique)")
	l.write(file{tables: "t"})
	l.fails(catchUp, "refused rows of its copy")
}

func TestSkippedRow_OutlastsARepairThatNobodyAskedFor(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.pgRows("create table t (id int primary key, label text); insert into t values (3, 'mine')")
	l.write(file{tables: "{name: t, existing: merge, on_duplicate: skip}"})
	l.ok(catchUp)
	l.ase("create index labels on t (label)")
	l.ok(catchUp, "msg=repaired")
	l.expect(l.pgRows("select label from t where id = 3"), "mine")
}
