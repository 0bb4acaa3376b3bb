package e2e

import (
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func TestIndex_CreatedWhileRunningStopsNothing(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 2)
	l.write(file{tables: "t", more: "follow: {poll: 50ms, retries: 0}"})
	l.start("run p.yaml").says("following")
	l.ase("create index labels on t (label)\ngo\ninsert t values (3, 'c')")
	l.converges("t")
}

func TestGap_WhileRunning(t *testing.T) {
	for name, damage := range map[string]func(*lab){
		"table made anew":  func(l *lab) { l.ase("drop table t"); l.items("t", 1) },
		"trigger dropped":  func(l *lab) { l.ase("drop trigger " + l.object("t", "upd")) },
		"trigger disabled": func(l *lab) { l.ase("alter table t disable trigger " + l.object("t", "del")) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("t", 3)
			l.write(file{tables: "t"})
			l.start("run p.yaml").says("following")
			damage(l)
			l.untilState("dbo.t", "stopped")
			l.ok("reload p.yaml t")
			l.ase("update t set label = 'again'")
			l.converges("t")
		})
	}
}

func TestGap_TriggerPutBackByHand(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	name, text := l.object("t", "del"), ""
	for _, piece := range l.aseRows("select text from syscomments where id = object_id('" + name + "') order by colid") {
		text += piece
	}
	l.ase("drop trigger " + name + "\ngo\ndelete t where id = 1\ngo\n" + text)
	l.fails(catchUp, "gap", "dropped and created again")
}

const shout = `create trigger shout on t for insert order 1 as update t set label = upper(t.label) from t, inserted i where t.id = i.id
go
insert t values (9, 'new')
go
`

func TestRewritingTrigger_AddedWhileRunning(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	l.start("run p.yaml").says("following")
	l.ase(shout)
	l.converges("t")
}

func TestRewritingTrigger_GoneBeforeItsChangesAreRead(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 3)
	l.write(file{tables: "t"})
	l.write(file{path: "lines.yaml", name: "lines", tables: "t", target: "jsonl:-"})
	l.ok(catchUp)
	l.ok("run lines.yaml --until-caught-up")
	l.ase(shout + "drop trigger shout")
	l.ok(catchUp)
	l.equal("t")

	// Images are believed again afterwards, also when no change was waiting.
	l.ok("run lines.yaml --until-caught-up")
	l.ase("create index labels on t (label)")
	l.ok("run lines.yaml --until-caught-up")
	l.ase("update t set label = 'x' where id = 1")
	l.expect(l.events(l.ok("run lines.yaml --until-caught-up")), "update {id:1,label:item 1} {id:1,label:x}")
}

func TestRename_NewTableUnderTheOldName(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 2)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.ase("sp_rename t, t_old")
	l.items("t", 3)
	l.fails(catchUp, "another table", "reload")
	l.ok("reload p.yaml t")
	l.ok(catchUp)
	l.ase("delete t_old")
	l.replicates("t")
}

func TestTableGone_OthersGoOn(t *testing.T) {
	for name, remove := range map[string]func(*lab){
		"dropped":   func(l *lab) { l.ase("drop table b") },
		"torn down": func(l *lab) { l.ok("teardown p.yaml b") },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, asesim.Options{})
			l.items("a", 2)
			l.items("b", 2)
			l.write(file{tables: "a, b"})
			l.ok(catchUp)
			remove(l)
			l.ase("delete a where id = 1")
			l.fails(catchUp, "dbo.b")
			l.equal("a")
		})
	}
}

func TestPrintedScript_NeverReplacesALaterTriggerOn157(t *testing.T) {
	l := newLab(t, asesim.Options{Version: "15.7"})
	l.items("t", 1)
	l.write(file{tables: "t"})
	script := l.ok("setup --print p.yaml")
	l.ase("create trigger mine on t for insert as return")
	if output := l.tsqlOutput(script); !tsqlError.MatchString(output) {
		t.Errorf("the script gave no error:\n%s", output)
	}
	l.expect(l.aseRows("select name from sysobjects where type = 'TR'"), "mine")
}

func TestTeardown_HiddenTriggerThatWritesToTheChangeTable(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.items("t", 1)
	l.write(file{tables: "t"})
	l.ok("setup p.yaml")
	l.ase("create trigger mine on t for insert as insert " + l.object("t", "chg") +
		" (syphon_at, syphon_op, id) select getutcdate(), 'I', id from inserted\ngo\nsp_hidetext mine")
	l.fails("teardown p.yaml", "trigger mine still writes")
	l.ase("insert t values (2, 'b')")
}
