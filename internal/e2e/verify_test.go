package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

const (
	// unwatched keeps a run from repairing by itself, and watched has it look often.
	unwatched = "verify: {watch: 0s}"
	watched   = "verify: {watch: 100ms}"
)

// differs runs a command that must find differences.
func (l *lab) differs(line string, texts ...string) *process {
	l.t.Helper()
	return l.start(line).exits(3, texts...)
}

// unlogged runs SQL on the source with no trigger firing, as bcp does.
func (l *lab) unlogged(sql string) {
	l.t.Helper()
	l.ase("set triggers off " + sql + " set triggers on")
}

// keepWriting runs statements from several sessions until the result is called.
func (l *lab) keepWriting(statement func(*rand.Rand) string) (stop func()) {
	ctx, cancel := context.WithCancel(l.t.Context())
	var writers sync.WaitGroup
	for seed := range uint64(2) {
		conn, random := l.session("sa", "sybase"), rand.New(rand.NewPCG(seed, 1))
		writers.Go(func() {
			for ctx.Err() == nil {
				// Deadlocks and duplicates are the application's own affair.
				_ = conn.Exec(context.WithoutCancel(ctx), statement(random)+"\nwaitfor delay '00:00:00.002'")
			}
		})
	}
	stop = func() { cancel(); writers.Wait() }
	l.t.Cleanup(stop)
	return stop
}

func TestVerify_ListsAndRepairs(t *testing.T) {
	for _, running := range []bool{false, true} {
		t.Run(fmt.Sprint("running ", running), func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("t", 50)
			l.ase("alter table t add n int null")
			l.write(file{tables: "t", more: unwatched + "\ncopy: {chunk_rows: 7}"})
			l.fails("verify p.yaml", "its copy has not been made yet")
			l.ok(catchUp)
			l.ok("verify p.yaml", "dbo.t: 50 rows, equal", "Verified")
			var run *process
			if running {
				run = l.start("run p.yaml").says("following")
			}
			l.pgRows("delete from t where id = 9; update t set n = 1 where id = 10; update t set n = 1, label = null where id = 11; insert into t values (99)")
			l.differs("verify p.yaml", "dbo.t: 50 rows, 1 missing, 1 extra, 2 different\n  missing    id=9\n  different  id=10  in n\n  different  id=11  in label, n\n  extra      id=99\n",
				"syphon verify --repair p.yaml")
			l.differs("verify p.yaml --limit 1", "id=9\n  and 3 more")

			var report struct {
				Equal  bool
				Tables []struct {
					Different   int
					Differences []struct {
						Kind, Key string
						Columns   []string
					}
				}
			}
			l.must(json.Unmarshal([]byte(l.differs("verify p.yaml --json").stdout.String()), &report))
			l.expect([]string{fmt.Sprint(report)}, "{false [{2 [{missing id=9 []} {different id=10 [n]} {different id=11 [label n]} {extra id=99 []}]}]}")

			l.ok("verify p.yaml --repair", "4 repaired")
			l.equal("t")
			if running {
				run.interrupt()
			}
			left, err := filepath.Glob(filepath.Join(l.dir, "state", "syphon", "*", "*"))
			l.must(err)
			l.expect(left)
		})
	}
}

func TestVerify_EveryTypeAsValueAndKey(t *testing.T) {
	for name, target := range map[string]string{"postgres": "", "sqlite": "sqlite:copy.db"} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.ase(typeTables(l)(10))
			var keyed []string
			for i, c := range typeCases {
				if !strings.HasSuffix(c.ase, "text") && c.ase != "image" && c.ase != "bit" {
					keyed = append(keyed, fmt.Sprint("k", i))
					l.ase(fmt.Sprintf("create table k%d (k %s not null primary key, v int)\ngo\ninsert k%[1]d values (%[3]s, 1) insert k%[1]d values (%[4]s, 1)", i, c.ase, c.low, c.high))
				}
			}
			l.write(file{tables: "'*'", target: target, more: unwatched})
			l.ok(catchUp)
			l.ok("verify p.yaml")
			for _, table := range keyed {
				l.unlogged("update " + table + " set v = 2")
			}
			if out := l.ok("verify p.yaml --repair"); strings.Count(out, "2 rows, 2 different, 2 repaired") != len(keyed) {
				t.Fatal(out)
			}
			l.ok("verify p.yaml")
		})
	}
}

func TestVerify_SortOrdersAndOddKeys(t *testing.T) {
	l := newLab(t, asesim.Options{CaseInsensitive: true, Charset: "iso_1"})
	l.ase(`create table t (code varchar(9) not null, part int null, v int null)
create unique index k on t (code, part)
go
insert t values ('a', 1, 0) insert t values ('B', null, 0) insert t values ('c''--', 1, 0) insert t values ('É', 1, 0) insert t values ('_', 2, 0) insert t values ('Z', 1, 0)`)
	l.write(file{tables: "{name: t, key: [code, part]}", more: unwatched + "\ncopy: {chunk_rows: 2}"})
	l.ok(catchUp)
	l.ok("verify p.yaml")
	l.pgRows("update t set v = 1; update t set code = 'A' where code = 'a'; insert into t values ('中', 1)")
	l.ok("verify p.yaml --repair", `missing    code="a", part=1`, `extra      code="A", part=1`, `different  code="B", part=NULL  in v`, `extra      code="中"`)
	l.equal("t")
}

func TestVerify_OtherTypesOnTheTarget(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase(`create table t (id numeric(10,0) primary key, price money, flag bit, doc varchar(40), seen datetime, code varchar(5))
create table u (id char(36) primary key, v int)
go
insert t values (1, 1.2345, 1, '{"b":1,  "a":2}', '2020-01-01 10:00:00.5', 'ab') insert t values (2, 2, 0, '[]', '2020-01-02', 'c')
insert u values ('A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 1)`)
	l.write(file{more: unwatched, tables: "{name: t, types: {id: bigint, price: 'numeric(9,2)', flag: smallint, doc: jsonb, seen: date, code: char(5)}}, {name: u, types: {id: uuid}}"})
	l.ok(catchUp)
	l.ok("verify p.yaml")
	l.pgRows(`update t set price = 1.24, flag = 2, doc = '{}' where id = 1; update u set v = 2`)
	l.ok("verify p.yaml --repair", "id=1  in price, flag, doc", `missing    id="a0eebc99`, "so it was reloaded")
	l.expect(l.pgRows("select price, flag from t where id = 1; select v from u"), "1.23|1", "1")
}

func TestVerify_Keyless(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (a int, b varchar(5) null)\ngo\ninsert t values (1, 'x') insert t values (1, 'x') insert t values (1, 'x') insert t values (2, null)")
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.ok("verify p.yaml", "4 rows, equal")
	// The count of rows, and the set of them, stay as they were.
	l.pgRows("update t set a = 2, b = null where ctid in (select ctid from t where a = 1 limit 2)")
	l.differs("verify p.yaml", `missing    a=1, b="x"  (2 times)`, "extra      a=2, b=NULL  (2 times)")
	l.ok("verify p.yaml --repair", "4 repaired")
	l.equal("t")
}

func TestVerify_FilterAndMerge(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 5)
	l.items("m", 3)
	l.pgRows("create table m (id int primary key, label text, own text); insert into m values (50, 'theirs', 'x')")
	l.write(file{tables: "{name: t, where: id > 2}, {name: m, existing: merge}", more: unwatched})
	l.ok(catchUp)
	l.ok("verify p.yaml", "dbo.t: 3 rows, equal", "1 on the target only")
	l.pgRows("insert into t values (1, 'item 1'); update m set label = 'x', own = 'mine' where id = 1")
	l.ok("verify p.yaml --repair")
	l.expect(l.pgRows("select min(id) from t; select * from m where id in (1, 50) order by id"), "3", "1|item 1|mine", "50|theirs|x")
}

func TestVerify_WhileTheSourceIsWritten(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3000)
	l.write(file{tables: "t", more: unwatched + "\ncopy: {chunk_rows: 300}"})
	run := l.start("run p.yaml").says("following")
	stop := l.keepWriting(func(r *rand.Rand) string {
		id := 1 + r.IntN(20)
		return []string{
			"update t set label = case when label = 'on' then 'off' else 'on' end where id <= 20",
			fmt.Sprintf("update t set label = 'v%d' where id = %d", r.Int32(), 21+r.IntN(2000)),
			fmt.Sprintf("delete t where id = %d", id),
			fmt.Sprintf("insert t values (%d, 'on')", id),
		}[r.IntN(4)]
	})
	for range 3 {
		l.ok("verify p.yaml")
	}
	l.pgRows("update t set label = 'wrong' where id > 2900")
	l.differs("verify p.yaml", " rows, 100 different")
	l.ok("verify p.yaml --repair", "100 repaired")
	stop()
	l.converges("t")
	run.interrupt()
}

func TestVerify_NothingIsDelivering(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.ase("update t set label = 'later' where id = 2")
	l.differs("verify p.yaml", "id=2", "since the pipeline is not running")
	l.ok("pause p.yaml")
	l.fails("verify p.yaml --repair", "it is paused")
	l.ok("resume p.yaml")

	// The change that is waiting is older than the truth, and must not come after the repair.
	l.unlogged("update t set label = 'latest' where id = 2")
	l.ok("verify p.yaml --repair")
	l.ok(catchUp)
	l.equal("t")

	l.write(file{path: "lines.yaml", name: "lines", tables: "t", target: "jsonl:-"})
	l.fails("verify lines.yaml", "cannot be read back")
}

func TestVerify_Resumes(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 100)
	const more = unwatched + "\ncopy: {chunk_rows: 10, readers: 1}"
	l.write(file{tables: "t", more: more})
	l.ok(catchUp)
	l.pgRows("delete from t where id in (5, 95)")
	direct := l.addr
	proxy, held, release := l.holdAt("[id] > 50 and")
	defer close(release)
	l.addr = proxy
	l.write(file{tables: "t", more: more})
	stopped := l.start("verify p.yaml")
	<-held
	stopped.kill()

	// A row that has been read is not read again, so this goes unseen.
	l.unlogged("update t set label = 'unseen' where id = 6")
	l.addr = direct
	l.write(file{tables: "t", more: more})
	l.must(os.CopyFS(filepath.Join(l.dir, "copy"), os.DirFS(filepath.Join(l.dir, "state", "syphon"))))
	l.differs("verify p.yaml", "taking up a comparison", "dbo.t: 100 rows, 2 missing\n", "some rows are as of")
	l.differs("verify p.yaml", "2 missing, 1 different")
	l.differs("verify p.yaml --state copy --restart", "2 missing, 1 different")
}

func TestVerify_OnASchedule(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (id int primary key, note text null)\ngo\ninsert t values (1, 'a') insert t values (2, 'b') insert t values (3, 'c')")
	l.write(file{tables: "t", more: "verify: {every: 100ms, watch: 0s}"})
	run := l.start("run p.yaml").says("msg=verified")
	l.ase("declare @p varbinary(16) select @p = textptr(note) from t where id = 2 writetext t.note @p 'written'")
	run.says(`key="id=2" columns=[note]`).says("differs from the source in 1 row;")
	l.until(func() string {
		if s := l.status("dbo.t"); s.Verified.Unrepaired != 1 || !strings.Contains(s.Warning, "syphon verify --repair") {
			return fmt.Sprint(s)
		}
		return ""
	})
	run.interrupt()
	l.write(file{tables: "t", more: "verify: {every: 100ms, repair: true, watch: 0s}"})
	l.start("run p.yaml").says("repaired=1")
	l.equal("t")
}

func TestRepair_LeavesOtherTablesAsTheyAre(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("stuck", 2)
	l.ase("create table t (id datetime primary key)\ngo\ninsert t values ('2020-01-01 10:00:00.003')")
	l.write(file{tables: "t, stuck"})
	l.ok(catchUp)
	l.ase("update stuck set label = char(0)")
	l.fails(catchUp, "dbo.stuck")
	// The source takes the two times for the same.
	l.pgRows("update t set id = '2020-01-01 10:00:00.004'")
	l.ok("verify p.yaml t --repair", "1 missing, 1 extra, 2 repaired")
	l.expect([]string{l.status("dbo.stuck").State}, "stopped")
}

func TestVerify_ValueThatTheTargetWouldCut(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.ase("create table t (id int primary key, v text, w varchar(9))\ngo\ninsert t values (1, 'abcde', 'abcde')")
	l.write(file{tables: "{name: t, types: {v: varchar(5), w: char(5)}}", more: unwatched})
	l.ok(catchUp)
	l.unlogged("update t set v = 'abcdefgh', w = 'abcdefgh'")
	l.differs("verify p.yaml", "id=1  in v, w")
}
