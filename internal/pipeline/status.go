package pipeline

import (
	"context"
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
	StateFollowing State = "following"
	StateRetrying  State = "retrying"
	StatePaused    State = "paused"
	StateStopped   State = "stopped"
	StateRemoved   State = "removed" // torn down, but still in the file
	StateUnknown   State = "unknown" // the target cannot be reached
)

// Status is a pipeline's condition. It is the output of `status --json`.
type Status struct {
	Name    string        `json:"name"`
	Running bool          `json:"running"`
	Tables  []TableStatus `json:"tables"`
	// Errors says which side could not be asked.
	Errors []string `json:"errors,omitempty"`
}

// TableStatus is one table's condition.
type TableStatus struct {
	Table      string `json:"table"`
	State      State  `json:"state"`
	CopiedRows int64  `json:"copied_rows"`
	// EstimatedRows is set while copying.
	EstimatedRows int64 `json:"estimated_rows,omitempty"`
	// Backlog counts the rows that the source holds, and LagSeconds is the
	// age of the oldest. Both are nil when the source holds none of our
	// objects for the table, or cannot be asked.
	Backlog    *int64   `json:"backlog"`
	LagSeconds *float64 `json:"lag_seconds"`
	Error      string   `json:"error,omitempty"`
	Warning    string   `json:"warning,omitempty"`
}

// Status reports what it can when one side is down, and changes nothing.
func (p *Pipeline) Status(ctx context.Context) (*Status, error) {
	status := &Status{Name: p.Config.Name, Tables: []TableStatus{}}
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
	backlogs, err := p.Installer.Backlogs(ctx)
	var names []change.Name
	if err == nil {
		names, err = p.tableNames(ctx, all)
	}
	if err != nil {
		status.Errors = append(status.Errors, err.Error())
		names = all.started()
	}
	inFile := len(names)
	for _, name := range slices.SortedFunc(maps.Keys(backlogs), compareNames) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for i, name := range names {
		ts := describeState(all.of(name))
		if b, ok := backlogs[name]; ok {
			p.addBacklog(&ts, all.of(name), b)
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
	ts := TableStatus{Table: s.name.String()}
	switch {
	case s.record == nil:
		ts.State = StateNew
	case s.starting():
		ts.State = StateReloading
	case s.record.Phase == phaseCopying:
		ts.State, ts.CopiedRows, ts.EstimatedRows = StateCopying, s.copiedRows(), s.record.Rows
	case s.record.Follows:
		ts.State, ts.CopiedRows = StateFollowing, s.record.Rows
	default:
		ts.State, ts.CopiedRows = StateCopied, s.record.Rows
	}
	if s.record != nil && s.record.Unswept {
		ts.Warning = unswept
	}
	switch {
	case s.control.removed:
		ts.State = StateRemoved
	case s.control.paused:
		ts.State = StatePaused
	case !s.starting() && s.record.Gap != "":
		ts.State, ts.Error = StateStopped, s.record.Gap
	case s.trouble != nil && s.trouble.Stopped:
		ts.State, ts.Error = StateStopped, s.trouble.Error
	case s.trouble != nil:
		ts.State, ts.Error = StateRetrying, s.trouble.Error
	}
	return ts
}

func (p *Pipeline) addBacklog(ts *TableStatus, s *tableState, b Backlog) {
	if b.Err != nil {
		ts.Warning = "the backlog cannot be read: " + b.Err.Error()
		return
	}
	ts.Backlog, ts.LagSeconds = &b.Rows, new(b.Age.Seconds())
	if p.nearlyFull(b) {
		ts.Warning = p.backlogWarning(b)
	}
	if b.Interrupted && !s.starting() && s.record.Follows && ts.Error == "" {
		ts.State, ts.Error = StateStopped, gapError(s.name, interrupted).Error()
	}
}
