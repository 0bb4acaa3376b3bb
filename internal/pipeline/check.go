package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// review is what the checks found for some tables.
type review struct {
	findings []Finding
	plans    []Plan
}

// Check lists every unmet requirement and every risk, and changes nothing.
func (p *Pipeline) Check(ctx context.Context) ([]Finding, error) {
	owner, all, err := p.readState(ctx)
	if err != nil {
		return nil, err
	}
	tables, faulty, err := p.resolve(ctx, all)
	if err != nil {
		return nil, err
	}
	backlogs, err := p.backlogs(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range following(tables) {
		state := all.of(t.Source)
		state.emptied = p.logged() == nil && !state.starting() && !state.record.Merged && t.Definition.Rows == 0 && backlogs[t.Source].Rows == 0
	}
	r, err := p.review(ctx, tables, owner, all)
	if err != nil {
		return nil, err
	}
	for _, t := range faulty {
		r.findings = append(r.findings, Finding{Severity: Unmet, Table: t.Source, Message: t.err.Error()})
		delete(backlogs, t.Source)
	}
	if p.Target == nil {
		r.findings = append(r.findings, Finding{Severity: Unmet, Message: p.TargetErr.Error()})
	}
	return slices.Concat(r.findings, p.backlogFindings(tables, all, backlogs), p.generalNotes(tables)), nil
}

// captureNotes gives the limits of the way of capturing. follows is whether any table is followed.
func (p *Pipeline) captureNotes(follows bool) []Finding {
	var notes []Finding
	remedy := "only `syphon verify FILE`, or `verify.every` in the file, is sure to find their effects"
	if p.Config.Target.Kind.Streams() {
		remedy = "only `syphon reload FILE TABLE` is sure to send their effects, since this target cannot be compared"
	}
	if p.Config.Source.Capture.HoldsLog() && p.Config.Verify.Every == 0 {
		notes = append(notes, Finding{Severity: Note, Message: "writetext and fast bcp may leave no row in the log; " + remedy})
	} else if p.logged() == nil && follows {
		notes = append(notes, Finding{Severity: Warning, Message: "Syphon's triggers name the replicated columns, so `alter table ... drop`, `sp_rename` of a column, " +
			"and a `modify` to another kind of type make the table's writes fail until a run or `syphon setup FILE` has refitted them; " +
			"first put such a column under `exclude`, and run `syphon setup FILE`"})
		if p.Config.Verify.Every == 0 {
			notes = append(notes, Finding{Severity: Note, Message: "truncate table, writetext and bcp fire no trigger; a run looks for signs of a truncate or a large bcp, but " + remedy})
		}
	}
	return notes
}

// generalNotes says once what would otherwise be said of most tables.
func (p *Pipeline) generalNotes(tables []*Table) []Finding {
	notes := p.captureNotes(len(following(tables)) > 0)
	if p.Config.Verify.Repair && slices.ContainsFunc(following(tables), p.mayBeOfPair) {
		notes = append(notes, Finding{Severity: Warning, Message: "if another pipeline runs in the opposite direction, " +
			"verify.repair undoes the changes which that has yet to deliver; remove the key"})
	}
	for _, t := range tables {
		if i := slices.IndexFunc(t.Columns, func(c change.Column) bool { return c.Type.Kind == change.Char && c.Type.Length > 1 }); i >= 0 {
			return append(notes, Finding{Severity: Note, Message: fmt.Sprintf(
				"values of char columns, such as %s.%s, arrive padded with blanks; set `trim: true` to remove them", t.Source, t.Columns[i].Source)})
		}
	}
	return notes
}

// readState returns nothing when there is no target.
func (p *Pipeline) readState(ctx context.Context) (Owner, states, error) {
	if p.Target == nil {
		return Owner{}, states{}, nil
	}
	stored, err := p.Target.Read(ctx, "")
	if err != nil {
		return Owner{}, nil, err
	}
	all, err := parseStates(stored.Entries)
	if err == nil {
		err = p.checkCapture(config.Capture(stored.Entries[captureKey]), all)
	}
	if err == nil {
		err = p.checkSource(ctx, stored.Entries[sourceKey], all)
	}
	return Owner{Address: p.Target.Address(), ID: stored.ID, Hold: stored.Entries[holdKey]}, all, err
}

func (p *Pipeline) sourceEntry() Entry {
	e := p.Config.Source.Endpoint
	return Entry{Key: sourceKey, Value: strings.ToValidUTF8(e.Addr()+"/"+url.PathEscape(e.Database), "?")}
}

// checkSource refuses a copy of the file that reads another source into the
// same target. The same source at a new address still has our objects.
func (p *Pipeline) checkSource(ctx context.Context, last string, all states) error {
	now := p.sourceEntry().Value
	if last == "" || last == now || !slices.ContainsFunc(all.started(), func(n change.Name) bool { return all[n].record.Follows }) {
		return nil
	}
	// A source that cannot be asked is reported by whatever needs it.
	if backlogs, err := p.Installer.Backlogs(ctx); err != nil || len(backlogs) > 0 {
		return nil
	}
	differs := "has none of its objects"
	if !p.Config.Source.Capture.Installs() {
		differs = "may be another database"
	}
	return fmt.Errorf("on this target, pipeline %s is fed from %s, and %s %s; give this pipeline another name, "+
		"or run `syphon setup --adopt FILE` if that source replaces the old one", p.Config.Name, last, now, differs)
}

func (p *Pipeline) review(ctx context.Context, tables []*Table, owner Owner, all states) (*review, error) {
	var r review
	byName := make(map[change.Name]*Table, len(tables))
	var targets []*change.Table
	for _, t := range tables {
		// One whose target table is yet to be altered is checked after that.
		if byName[t.Source] = t; !all.of(t.Source).recast(t) {
			targets = append(targets, t.written)
		}
		r.findings = append(r.findings, p.tableFindings(t, all.of(t.Source))...)
	}
	found, err := p.checkReading(ctx, tables, func(t *change.Table) bool { return all.of(t.Source).starting() })
	if err != nil {
		return nil, err
	}
	r.findings = append(r.findings, found...)
	if r.plans, err = p.Installer.PlanSetup(ctx, following(tables), owner); err != nil {
		return nil, err
	}
	shared := withShared(r.plans, change.Name{})
	for _, plan := range r.plans {
		if found := p.planFindings(plan, shared, all); plan.Urgent {
			r.findings = append(found, r.findings...)
		} else {
			r.findings = append(r.findings, found...)
		}
	}
	if p.Target == nil {
		return &r, nil
	}
	found, err = p.Target.Check(ctx, targets, func(t *change.Table) Stage {
		switch state := all.of(t.Source); {
		case state.emptied:
			return Emptied
		case !state.starting():
			return Started
		case t.Existing == change.Empty || planStart(byName[t.Source], state).clearing == ExpectEmpty:
			return Fresh
		default:
			return Starting
		}
	})
	for _, f := range found {
		if f.SQL != "" {
			f.SQL = "-- On the target:\n" + f.SQL
		}
		r.findings = append(r.findings, f)
	}
	return &r, err
}

func following(tables []*Table) []*Table {
	return slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return !t.Follows })
}

func reloadAdvice(name change.Name) string {
	return fmt.Sprintf("run `syphon reload FILE %s`", name)
}

func (p *Pipeline) tableFindings(t *Table, state *tableState) []Finding {
	var findings []Finding
	add := func(severity Severity, message string) {
		findings = append(findings, Finding{Severity: severity, Table: t.Source, Message: message})
	}
	switch altered := p.alterationOf(t, state); {
	case altered.refusal != "":
		add(Unmet, altered.refusal)
	case !state.starting() && state.record.Gap != "":
		add(Unmet, state.record.Gap)
	case len(altered.carried) > 0:
		add(Note, strings.Join(altered.carried, ", and ")+"; a run carries that to the target")
	case state.starting() && planStart(t, state).unswept, !state.starting() && state.record.Unswept:
		add(Warning, unswept)
	}
	switch {
	case t.locksToCopy() && p.Config.Source.Capture == config.CaptureLogScan: // which refuses it
	case t.locksToCopy() && !t.Settings.Lock && (state.starting() && planStart(t, state).copy || !state.starting() && len(state.record.Ranges) > 0):
		add(Unmet, "it has no key, so it must be copied under a shared lock, which blocks its writers meanwhile; "+
			"allow that with `lock: true` in its entry, or name unique columns with `key`")
	case p.Capture == nil || t.Follows:
	case p.logged() != nil && !t.Definition.View:
		add(Warning, "it has no key by which to read its long values, so it can be copied only; to follow its changes, `exclude` those columns, or name unique ones with `key`")
	case t.Definition.View:
		add(Warning, "it is a view, so it can be copied only, and later changes are not followed")
	default:
		add(Warning, "it has no primary key and no unique index on not-null columns, so it can be copied only; to follow its changes, name unique columns with `key`")
	}
	if c := t.SplitColumn; c >= 0 && !t.Definition.View && !t.Definition.Leads(c) && !t.locksToCopy() {
		add(Warning, "no index starts with its split_key, so each chunk scans the whole table; choose an indexed column")
	}
	if t.SplitColumn >= 0 && len(t.Key) == 0 && !t.locksToCopy() {
		add(Warning, "it has no key, so a row whose split_key changes during the copy may be missed or copied twice; copy it while nothing writes to it")
	}
	return findings
}

// planFindings says what a plan means for a run. shared are the plans for all tables.
func (p *Pipeline) planFindings(plan Plan, shared []Plan, all states) []Finding {
	if len(plan.Steps) == 0 || plan.Table == (change.Name{}) {
		return plan.Findings
	}
	f := Finding{Severity: Unmet, Table: plan.Table, SQL: p.script(append(slices.Clip(shared), plan), false)}
	state := all.of(plan.Table)
	switch {
	case plan.Refit != "":
		return append(slices.Clone(plan.Findings), p.refitFinding(plan, f))
	case plan.Urgent && (!state.starting() || !p.canSetUp(plan)):
		f.Message = plan.Damage + ", so every write to the table fails; run `syphon setup FILE` now, and then " + reloadAdvice(plan.Table)
	case plan.Damage != "" && state.captured():
		f.Message, f.SQL = gapError(plan.Table, plan.Damage).Error(), ""
	case plan.byHand() != nil:
		f.Message = plan.byHand().Error()
	case plan.Denied != "":
		f.Message = plan.Denied + "; have a DBA run the output of `syphon setup --print FILE`"
	case p.Config.Source.ManualSetup():
		f.Message = "capture is not set up, and source.setup is manual; run `syphon setup FILE`, or have a DBA run the output of `syphon setup --print FILE`"
	case plan.Urgent:
		f.Severity, f.Message = Warning, plan.Damage+", so every write to the table fails; run `syphon setup FILE` now"
	default:
		f.Severity, f.SQL, f.Message = Note, "", "capture is not set up yet; `syphon run` or `syphon setup` will do it"
	}
	return append(slices.Clone(plan.Findings), f)
}

// refitFinding completes a finding that has the plan's SQL.
func (p *Pipeline) refitFinding(plan Plan, f Finding) Finding {
	next := "run `syphon setup FILE`"
	if plan.Denied != "" {
		next = "have a DBA run the output of `syphon setup --print FILE`"
	}
	switch byHand := plan.byHand(); {
	case byHand != nil:
		f.Message = byHand.Error()
	case plan.Urgent && p.canSetUp(plan):
		f.Severity, f.Message = Warning, plan.Refit+", so every write to the table fails; "+next+" now"
	case plan.Urgent:
		f.Message = plan.Refit + ", so every write to the table fails; " + next + " now"
	case p.canSetUp(plan):
		f.Severity, f.SQL, f.Message = Note, "", plan.Refit+"; `syphon run` or `syphon setup` will refit them"
	case plan.Optional:
		f.Severity, f.Message = Warning, plan.Refit+", so each changed row is read again by key; "+next
	default:
		f.Message = plan.Refit + ", and they no longer log its whole key; " + next
	}
	return f
}

// canSetUp reports whether a run may carry the plan out.
func (p *Pipeline) canSetUp(plan Plan) bool {
	return !p.Config.Source.ManualSetup() && plan.Denied == ""
}

// withShared picks one table's plan and those for all tables.
func withShared(plans []Plan, name change.Name) []Plan {
	var picked []Plan
	for _, plan := range plans {
		if plan.Table == name || plan.Table == (change.Name{}) {
			picked = append(picked, plan)
		}
	}
	return picked
}

func gapError(name change.Name, cause string) error {
	return fmt.Errorf("%w: %s; %s", ErrGap, cause, reloadAdvice(name))
}

// Gap is the error for a Capture to return when a table's changes were lost.
func (t *Table) Gap(cause string) error { return gapError(t.Source, cause) }

func (p *Pipeline) backlogFindings(tables []*Table, all states, backlogs map[change.Name]Backlog) []Finding {
	followed := map[change.Name]bool{}
	for _, t := range tables {
		followed[t.Source] = t.Follows
	}
	var findings []Finding
	for _, name := range slices.SortedFunc(maps.Keys(backlogs), compareNames) {
		b, state := backlogs[name], all.of(name)
		f := Finding{Severity: Warning, Table: name}
		switch {
		case !followed[name]:
			f.Message = fmt.Sprintf("this file does not follow it, but its changes are still captured and %d are waiting; run `syphon teardown FILE %s`", b.Rows, name)
		case b.Gap != "" && state.captured() && state.record.Gap == "":
			f.Severity, f.Message = Unmet, gapError(name, b.Gap).Error()
		case p.nearlyFull(b):
			f.Message = p.backlogWarning(b)
		case b.Rows > 0 && state.control.cutOver:
			f.Message = lateWrites(b.Rows)
		case b.Rows > 0 && (state.control.paused || state.trouble != nil || b.Age > staleBacklog):
			f.Message = fmt.Sprintf("%d changes are waiting, the oldest for %s, and they pile up until the table runs; see `syphon status FILE`", b.Rows, b.Age)
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

const unswept = "it is a merge table, so rows that the source deleted during its gap are still on the target; " +
	"if all of its rows come from this pipeline, reload it with `existing: truncate`"

// firstUnmet gives the first unmet finding that keep accepts as one line, and
// counts the others. It is nil when there is none.
func firstUnmet(findings []Finding, keep func(Finding) bool) error {
	var unmet []Finding
	for _, f := range findings {
		if f.Severity == Unmet && keep(f) {
			unmet = append(unmet, f)
		}
	}
	if len(unmet) == 0 {
		return nil
	}
	message := unmet[0].Message
	switch {
	case len(unmet) > 1:
		message += fmt.Sprintf(" (and %d more; `syphon check FILE` lists all, with their SQL)", len(unmet)-1)
	case unmet[0].SQL != "":
		message += " (`syphon check FILE` shows the SQL)"
	}
	if unmet[0].Table == (change.Name{}) {
		return errors.New(message)
	}
	return &change.TableError{Table: unmet[0].Table, Err: errors.New(message)}
}
