package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
)

// State is what a table is doing, or will go on doing at the next run.
type State string

// The states of a table.
const (
	StateNew       State = "new"       // not started yet
	StateReloading State = "reloading" // a reload is asked for, and has not begun
	StateCopying   State = "copying"
	StateCopied    State = "copied" // and is not followed
	// StateCatchingUp is under log capture, until it is in step with the other tables.
	StateCatchingUp State = "catching_up"
	StateFollowing  State = "following"
	StateRepairing  State = "repairing" // and following
	StateCutOver    State = "cut_over"
	StateRetrying   State = "retrying"
	StatePaused     State = "paused"
	StateStopped    State = "stopped"
	StateRemoved    State = "removed" // torn down, but still in the file
	StateUnknown    State = "unknown" // the target cannot be reached
)

// Status is a pipeline's condition. It is the output of `status --json`.
type Status struct {
	Name string `json:"name"`
	// Target is set if the file has several.
	Target  string        `json:"target,omitempty"`
	Running bool          `json:"running"`
	Tables  []TableStatus `json:"tables"`
	// Log is nil unless the capture reads one.
	Log *LogStatus `json:"log,omitempty"`
	// Errors says which side could not be asked.
	Errors []string `json:"errors,omitempty"`
	// SourceErr is the first fault in asking the source, even if only for one table.
	SourceErr error `json:"-"`
}

// TableStatus is one table's condition.
type TableStatus struct {
	Table      string `json:"table"`
	State      State  `json:"state"`
	CopiedRows int64  `json:"copied_rows"`
	// EstimatedRows is set while copying.
	EstimatedRows int64 `json:"estimated_rows,omitempty"`
	// Backlog counts the rows that the source or the spool holds, and LagSeconds is the
	// age of the oldest. Both are nil when the source holds none of our
	// objects for the table, or cannot be asked.
	Backlog    *int64   `json:"backlog"`
	LagSeconds *float64 `json:"lag_seconds"`
	// ReplacedValues counts those written with characters replaced.
	ReplacedValues int64 `json:"replaced_values,omitempty"`
	SetAsideRows   int64 `json:"set_aside_rows,omitempty"`
	// Verified is from the last scheduled comparison, or a later repair.
	Verified *Verdict `json:"verified,omitempty"`
	Error    string   `json:"error,omitempty"`
	Warning  string   `json:"warning,omitempty"`
}

func (ts *TableStatus) warn(warning string) {
	if ts.Warning != "" && warning != "" {
		ts.Warning += "; also, "
	}
	ts.Warning += warning
}

// Status reports what it can when one side is down, and changes nothing.
func (p *Pipeline) Status(ctx context.Context) (*Status, error) { return p.StatusGiven(ctx, nil) }

// StatusGiven is Status, but if sourceErr is set, it reports that and does not ask the source.
func (p *Pipeline) StatusGiven(ctx context.Context, sourceErr error) (*Status, error) {
	status := &Status{Name: p.Config.Name, Tables: []TableStatus{}}
	if len(p.Config.ByTarget()) > 1 {
		status.Target = p.Config.Target.Name
	}
	all := states{}
	if p.Target == nil {
		status.Errors = append(status.Errors, p.TargetErr.Error())
	} else {
		stored, err := p.Target.Read(ctx, "")
		if err != nil {
			return nil, err
		}
		if all, err = parseStates(stored.Entries); err != nil {
			return nil, err
		}
		beat, err := time.Parse(time.RFC3339, stored.Entries[heartbeatKey])
		status.Running = err == nil && time.Since(beat) < 3*heartbeatInterval
	}
	var backlogs map[change.Name]Backlog
	var names []change.Name
	err := sourceErr
	if err == nil {
		backlogs, err = p.backlogs(ctx)
	}
	if err == nil {
		names, err = p.tableNames(ctx, all)
	}
	if err != nil {
		status.Errors, status.SourceErr = append(status.Errors, err.Error()), err
		names = all.started()
	}
	if p.logged() != nil {
		if status.Log, err = p.logStatus(ctx, status.Running, err == nil); err != nil {
			return nil, err
		}
	}
	inFile := len(names)
	for _, name := range slices.SortedFunc(maps.Keys(backlogs), compareNames) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	asides, err := p.countAsides(ctx, names)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		ts := describeState(all.of(name))
		if ts.SetAsideRows = asides[name]; ts.SetAsideRows > 0 {
			ts.warn(fmt.Sprintf("rows set aside: %d, which the target's view %s lists; once they are mended, run `syphon retry FILE %s`", ts.SetAsideRows, p.AsideView(), name))
		}
		if b, ok := backlogs[name]; ok && (p.Target != nil || p.logged() == nil) {
			p.addBacklog(&ts, all.of(name), b)
			status.SourceErr = cmp.Or(status.SourceErr, b.Err)
		}
		if p.Target == nil {
			ts.State = StateUnknown
		}
		if i >= inFile {
			ts.State, ts.Warning = StateStopped, "it is not in the file, but its changes are still captured; run `syphon teardown FILE "+name.String()+"`"
		}
		status.Tables = append(status.Tables, ts)
	}
	return status, nil
}

func describeState(s *tableState) TableStatus {
	ts := TableStatus{Table: s.name.String(), ReplacedValues: sum(s.replaced), Verified: s.verdict}
	switch {
	case s.record == nil:
		ts.State = StateNew
	case s.starting():
		ts.State = StateReloading
	case s.record.Phase == phaseCopying:
		ts.State, ts.CopiedRows, ts.EstimatedRows = StateCopying, s.copiedRows(), s.record.Rows
	case s.doubt != nil:
		ts.State, ts.CopiedRows = StateRepairing, s.record.Rows
		ts.warn("it is to be repaired, since " + s.doubt.Cause)
	case s.record.Follows:
		ts.State, ts.CopiedRows = StateFollowing, s.record.Rows
	default:
		ts.State, ts.CopiedRows = StateCopied, s.record.Rows
	}
	if s.record != nil && s.record.Unswept {
		ts.warn(unswept)
	}
	if s.stubborn {
		ts.warn("some rows differ from the source's even after a repair; run `syphon verify FILE " + s.name.String() + "`")
	}
	if ts.ReplacedValues > 0 {
		ts.warn(fmt.Sprintf("characters have been replaced in %d values", ts.ReplacedValues))
	}
	ts.warn(s.verdict.warning(s.name))
	switch {
	case s.control.removed:
		ts.State = StateRemoved
	case s.control.cutOver:
		ts.State = StateCutOver
	case s.control.paused:
		ts.State = StatePaused
	case s.stopped() != "":
		ts.State, ts.Error = StateStopped, s.stopped()
	case s.trouble != nil:
		ts.State, ts.Error = StateRetrying, s.trouble.Error
	}
	return ts
}

func (p *Pipeline) addBacklog(ts *TableStatus, s *tableState, b Backlog) {
	if b.Err != nil {
		ts.warn("the backlog cannot be read: " + b.Err.Error())
		return
	}
	ts.Backlog, ts.LagSeconds = &b.Rows, new(b.Age.Seconds())
	if p.nearlyFull(b) {
		ts.warn(p.backlogWarning(b))
	}
	if b.Rows > 0 && s.control.cutOver {
		ts.warn(lateWrites(b.Rows))
	}
	if b.Joining && ts.State == StateFollowing {
		ts.State = StateCatchingUp
	}
	if b.Gap != "" && s.captured() && ts.Error == "" {
		ts.State, ts.Error = StateStopped, gapError(s.name, b.Gap).Error()
	}
}
