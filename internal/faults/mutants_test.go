package faults

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// edit replaces an anchor, which must occur exactly once in a package's code, within a
// function or a variable. In the replacement, $0 stands for the anchor.
type edit struct{ pkg, anchor, replacement string }

const (
	postgresPackage = "target/postgres"
	triggersPackage = "source/ase/triggers"
	agentPackage    = "source/ase/repagent"
	scanPackage     = "source/ase/logscan"
	dbtranPackage   = "source/sqlanywhere/tranlog"
)

var noRecount = edit{triggersPackage, "r.whole = r.err == nil", "$0 || r.err == nil"}

// mutant is the program with one rule broken on purpose. The product passes each
// scenario in another test.
type mutant struct {
	name     string
	edits    []edit
	scenario func(*rig) violations
	want     kind
}

var triggerMutants = []mutant{
	{"position apart from rows", []edit{{postgresPackage, "Apply(ctx context.Context, batches []*change.Batch, mark pipeline.Mark) error {", `$0
		if rows := mark; len(mark.Entries) > 0 {
			rows.Entries = nil
			if err := t.Apply(ctx, batches, rows); err != nil {
				return err
			}
			return t.Write(ctx, mark)
		}`}},
		killedAfterCommit, doubled},
	{"purge before commit", []edit{{triggersPackage, "r.deliver(c.follow.BatchRows)", `$0
		if d.Batch != nil {
			c.source.RunAll(ctx, []*ase.Task{c.purge(r.queue, r.next)})
		}`}},
		killedBeforeCommit, lost},
	{"no fence", []edit{{postgresPackage, "p.fence + $3", "greatest(p.fence, $3)"}},
		replacedBeforeCopy, unfenced},
	{"no recount", []edit{noRecount},
		committedBehindScan, stale},
	{"purge of a range", []edit{{triggersPackage, `ids.condition("syphon_id")`,
		`fmt.Sprintf("syphon_id between %d and %d", ids[0][0], ids[len(ids)-1][1])`}},
		committedBeforePurge, lost},
	{"read above the last id", []edit{noRecount, {triggersPackage, `n, bound := r.queue.names, ""`, `$0
		if ids := r.queue.at.IDs; len(ids) > 0 {
			bound = fmt.Sprintf(" and c.syphon_id > %d", ids[len(ids)-1][1])
		}`}},
		committedBeforePurge, lost},
}

var agentMutants = []mutant{
	{"last commit acknowledged", []edit{{agentPackage, "h.Resume = r.oldest[0].before", "h.Resume = r.previous"}},
		openAcrossKill, stopped},
	{"acknowledged unsynced", []edit{{agentPackage, "r.ledger.Spool.Sync()", "r.ledger.Spool.Flush()"}},
		powerFailsAfterAnswer, stopped},
	{"no partial rollback", []edit{{agentPackage, "tx.Undo(cmd.From[:ltl.PlaceSize], cmd.To[:ltl.PlaceSize])", ""}},
		rolledBackToSavepoint, stale},
	{"no continuity check", []edit{{agentPackage, "case place > last.Place:", "case false:"}},
		spoolGoesBack, lost},
	{"convoy does not wait", []edit{{"pipeline", "if missing == 0 {", "if missing >= 0 {"}},
		oneTableStartsLate, split},
}

var markedMutants = []mutant{
	{"no compensation", []edit{{scanPackage, "r.undo(tx, w, record)", ""}},
		rolledBackToSavepoint, stale},
	{"point passes an open transaction", []edit{{scanPackage, "oldest := r.begun.Front(); oldest != nil", "$0 && false"}},
		openAcrossDump, lost},
}

var unmarkedMutants = []mutant{
	{"splits are not followed", []edit{{scanPackage, "r.spread(w, record, false)", ""}},
		splitAfterUpdate, stale},
	{"pages are not fetched after a rollback", []edit{{scanPackage, "return done.hides &&", "$0 false &&"}},
		hiddenByOpenDelete, stale},
	{"index records are ignored", []edit{{scanPackage, "return r.unindex(tx, w, record)", "return nil"}},
		keyChangedInPlace, stale},
}

var dbtranMutants = []mutant{
	{"no rename check", []edit{{dbtranPackage, "case skipped > uint64(r.settings.DBTran.RenameTolerance):", "case false:"}},
		renamedUnread, lost},
	{"no check for a beginning", []edit{{dbtranPackage, "if !s.Begun && !r.ddl", "$0 && false"}},
		openAcrossRename, lost},
	{"no trigger actions", []edit{{dbtranPackage, `"-t", `, ""}},
		rewrittenByTrigger, stale},
	{"copy at level 1", []edit{{"source/sqlanywhere", "Isolation: sqlany.Serializable, LockWait: sqlany.NoWait", "Isolation: sqlany.ReadCommitted, LockWait: sqlany.NoWait"}},
		deleteUndoneInCopy, lost},
}

var kafkaMutants = []mutant{
	{"position apart from events", []edit{{"target/kafka", "return t.deliver(ctx, t.marked(by, mark), &e.stage)", `
		events := mark
		events.Entries = nil
		if err := t.deliver(ctx, t.marked(by, events), &e.stage); err != nil {
			return err
		}
		return t.Write(ctx, mark)`}},
		killedBeforePosition, doubled},
}

var noExclusion = mutant{name: "no user is excluded", want: echoed, edits: []edit{
	{dbtranPackage, "excluded := c.settings.ExcludeUsers; len(excluded) > 0", "$0 && false"},
	{dbtranPackage, "return slices.ContainsFunc(o.settings.ExcludeUsers,", "return false && slices.ContainsFunc(o.settings.ExcludeUsers,"},
}}

// file is the name by which the mutable program is started to become the mutant.
func (m mutant) file() string { return strings.ReplaceAll(m.name, " ", "-") }

// mutable is the path of one program with every mutant in it, which spares a build for each.
var mutable = sync.OnceValues(func() (string, error) {
	overlay, err := writeOverlay(slices.Concat(triggerMutants, agentMutants, markedMutants, unmarkedMutants, dbtranMutants, kafkaMutants, []mutant{noExclusion}))
	if err != nil {
		return "", err
	}
	return build("mutable", "-overlay", overlay)
})

func TestMutantsAreCaught(t *testing.T) {
	t.Parallel()
	catch(t, triggerMutants, options{})
	catch(t, agentMutants, options{agent: &resumingAfter})
	catch(t, markedMutants, options{scan: &markedScan})
	catch(t, unmarkedMutants, options{scan: &unmarkedScan})
	catch(t, dbtranMutants, options{dbtran: &dbtranOptions{unmounted: true}})
	catch(t, kafkaMutants, options{toKafka: true})
	noExclusion.try(t, func(t *testing.T, program string) violations { return thereAndBack(newPair(t, program)) })
}

func catch(t *testing.T, mutants []mutant, o options) {
	for _, m := range mutants {
		m.try(t, func(t *testing.T, program string) violations {
			o := o
			o.program = program
			return m.scenario(newRig(t, o))
		})
	}
}

func (m mutant) try(t *testing.T, scenario func(t *testing.T, program string) violations) {
	t.Run(m.name, func(t *testing.T) {
		t.Parallel()
		all, err := mutable()
		must(t, err)
		program := filepath.Join(programs, m.file())
		must(t, os.Symlink(all, program))
		defer func() { must(t, os.Remove(program)) }()
		found := scenario(t, program)
		if !found.has(m.want) {
			t.Fatalf("want a violation of the kind %q, got %v", m.want, found)
		}
		t.Logf("caught, with %d violations", len(found))
	})
}
