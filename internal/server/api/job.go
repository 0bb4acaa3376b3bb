package api

import (
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// JobState is how far a job has come.
type JobState string

// The states of a job. All but the first are final.
const (
	JobRunning   JobState = "running"
	JobDone      JobState = "done"
	JobFailed    JobState = "failed"
	JobCancelled JobState = "cancelled"
)

// JobKind is what a job does.
type JobKind string

// The kinds of job.
const (
	JobVerify         JobKind = "verify"
	JobRepair         JobKind = "repair"
	JobRetry          JobKind = "retry"
	JobPrepareCutover JobKind = "prepare_cutover"
	JobCutover        JobKind = "cutover"
	JobUndoCutover    JobKind = "undo_cutover"
	JobSetup          JobKind = "setup"
	JobSelftest       JobKind = "selftest"
	JobRemoveTables   JobKind = "remove_tables"
	JobRemove         JobKind = "remove"
)

// Job is work that may take long. A pipeline has at most one running.
type Job struct {
	ID       string     `json:"id"`
	Pipeline string     `json:"pipeline"`
	Kind     JobKind    `json:"kind" enum:"verify,repair,retry,prepare_cutover,cutover,undo_cutover,setup,selftest,remove_tables,remove"`
	Target   string     `json:"target,omitempty" doc:"The one that the request named, if any."`
	User     string     `json:"user"`
	State    JobState   `json:"state" enum:"running,done,failed,cancelled" doc:"A verify that finds differences is done."`
	Began    time.Time  `json:"began"`
	Ended    *time.Time `json:"ended,omitempty"`
	Outcome
}

// Outcome is what a job has to tell so far.
type Outcome struct {
	Message  string            `json:"message,omitempty" doc:"The result or the fault; while it runs, the latest news."`
	Progress []Progress        `json:"progress,omitempty" doc:"The tables that are being read."`
	Report   *pipeline.Report  `json:"report,omitempty" doc:"The comparison. Lists of jobs leave it out."`
	Left     []change.Leftover `json:"left,omitempty" doc:"What a cutover does not carry over. Lists of jobs leave it out."`
	Selftest *SelftestReport   `json:"selftest,omitempty" doc:"The cases of a selftest. Lists of jobs leave it out."`
}

// Progress is that of one table.
type Progress struct {
	Work  string `json:"work"`
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
	Total int64  `json:"total" doc:"An estimate."`
}

// Verify compares every row.
type Verify struct {
	Choice
	Repair bool `json:"repair,omitempty"`
}

// Cutover is one step of finishing a migration.
type Cutover struct {
	Step   string `json:"step" enum:"prepare,finish,undo" doc:"Prepare while the source is in use; finish once its writes have stopped."`
	Target string `json:"target,omitempty"`
	Full   bool   `json:"full,omitempty" doc:"Compare every row, and not only those changed since the preparation."`
}

// CutoverPlan is the SQL that a cutover would run on the target.
type CutoverPlan struct {
	Prepare    []string          `json:"prepare"`
	Finish     []string          `json:"finish"`
	Afterwards []string          `json:"afterwards"`
	Left       []change.Leftover `json:"left" doc:"What is not carried over."`
	Unmet      []string          `json:"unmet" doc:"What stands in the way."`
}

// Setup adds what capture lacks on the source.
type Setup struct {
	Choice
	Adopt bool `json:"adopt,omitempty" doc:"First join the source and the target, after either has moved or been replaced."`
}

// Removal takes tables out of a pipeline, and their capture off the source.
type Removal struct {
	Tables []string `json:"tables" minItems:"1" maxItems:"10000" doc:"Each as owner.name. The copied rows stay on the target."`
}
