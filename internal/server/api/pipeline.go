package api

import (
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// Health sums a pipeline up.
type Health string

// The kinds of health, the most urgent first.
const (
	Failing  Health = "failing"  // the run, or a table, has stopped for a fault
	Warning  Health = "warning"  // it runs, and something needs a look
	Starting Health = "starting" // or copying
	Healthy  Health = "healthy"
	Paused   Health = "paused"   // all of its tables
	Stopped  Health = "stopped"  // by a user
	Finished Health = "finished" // cut over, or copied with nothing to follow
	Draft    Health = "draft"    // its document is not complete
)

// Pipeline is a pipeline's condition as a whole.
type Pipeline struct {
	Name    string   `json:"name"`
	Health  Health   `json:"health" enum:"failing,warning,starting,healthy,paused,stopped,finished,draft"`
	Message string   `json:"message,omitempty" doc:"Why it has that health, and what to do."`
	Started bool     `json:"started" doc:"It has been started and not stopped, so it runs whenever it can."`
	From    string   `json:"from,omitempty" enum:"copy,now" doc:"A start that was asked for, and has yet to get under way on some target."`
	Host    string   `json:"host,omitempty" doc:"The server that holds it."`
	Source  Source   `json:"source"`
	Targets []Target `json:"targets"`
	Totals
	Updated *time.Time `json:"updated,omitempty" doc:"When the figures were taken."`
}

// Source is what a pipeline reads.
type Source struct {
	Kind    string `json:"kind" doc:"ase or sqlanywhere; empty in a draft without one."`
	Address string `json:"address"`
	Capture string `json:"capture"`
}

// Target is what a pipeline writes.
type Target struct {
	Name    string              `json:"name"`
	Kind    string              `json:"kind" enum:"postgres,sqlanywhere,sqlite,kafka,jsonl"`
	Address string              `json:"address"`
	SQL     bool                `json:"sql" doc:"It can be verified, queried and cut over to."`
	CutOver bool                `json:"cut_over,omitempty" doc:"Syphon no longer writes to it."`
	Log     *pipeline.LogStatus `json:"log,omitempty" doc:"Only under a capture that reads the log."`
}

// Totals are over all tables and targets.
type Totals struct {
	Tables       int            `json:"tables"`
	States       map[string]int `json:"states" doc:"How many tables are in each state."`
	Rate         float64        `json:"rate" doc:"Rows copied and changes delivered, per second."`
	LagSeconds   *float64       `json:"lag_seconds" doc:"The greatest. Null when the backlog is."`
	Backlog      *int64         `json:"backlog" doc:"Null if it cannot be read, or no table is followed."`
	SetAsideRows int64          `json:"set_aside_rows"`
	// CopiedRows and EstimatedRows are of the tables that are being copied.
	CopiedRows    int64 `json:"copied_rows"`
	EstimatedRows int64 `json:"estimated_rows"`
}

// Table is one table's condition on one target.
type Table struct {
	Target string `json:"target"`
	monitor.Table
}

// Tables is a page of them. Those that need a look come first.
type Tables struct {
	Total  int     `json:"total" doc:"How many match."`
	Tables []Table `json:"tables"`
}

// Sample is a point of the charts.
type Sample struct {
	At         time.Time `json:"at"`
	Rate       float64   `json:"rate"`
	LagSeconds *float64  `json:"lag_seconds"`
	Backlog    *int64    `json:"backlog"`
}

// Text is a pipeline document, in one of two forms.
type Text struct {
	YAML     string           `json:"yaml,omitempty" doc:"The text of a pipeline file."`
	Document *config.Document `json:"document,omitempty" doc:"The same keys, as JSON."`
}

// Document is a stored document in both forms. Each secret reads ${kept}, and is kept when
// it is sent back so, unless the place that it is for has changed.
type Document struct {
	Text
	Revision int64 `json:"revision,omitempty" doc:"If it is sent, the change is refused when the document has changed since."`
}

// Start is how a run begins.
type Start struct {
	From string `json:"from,omitempty" enum:"stopped,copy,now" doc:"Where it stopped, which copies new tables; with a full copy; or now. By default the first, unless one of the others is still to get under way."`
}

// NewPipeline is stopped unless it has Start.
type NewPipeline struct {
	Text
	Start *Start `json:"start,omitempty"`
}

// Choice picks tables and a target.
type Choice struct {
	Tables []string `json:"tables,omitempty" maxItems:"10000" doc:"Names or patterns; by default all."`
	Target string   `json:"target,omitempty" doc:"Needed only if there are several."`
}

// Resume undoes a pause, and tries stopped tables again.
type Resume struct {
	Choice
	Accept bool `json:"accept,omitempty" doc:"Go on with the columns that the source has now."`
}

// Reload starts tables again.
type Reload struct {
	Choice
	All  bool   `json:"all,omitempty" doc:"Needed in place of tables."`
	From string `json:"from,omitempty" enum:"copy,now" doc:"A full copy (the default), or skip what is waiting."`
}

// Affected lists the tables that a request has reached.
type Affected struct {
	Tables []string `json:"tables"`
}

// SetAside is a page of the rows that the target has refused.
type SetAside struct {
	Rows []pipeline.AsideRow `json:"rows"`
	Next string              `json:"next,omitempty" doc:"Pass it as after, for the next page."`
}

// Query is one SELECT.
type Query struct {
	SQL     string `json:"sql" minLength:"1" maxLength:"65536"`
	Side    string `json:"side" enum:"source,target"`
	Target  string `json:"target,omitempty" doc:"Needed only if there are several."`
	Rows    int    `json:"rows,omitempty" minimum:"1" maximum:"10000" doc:"By default 200."`
	Seconds int    `json:"seconds,omitempty" minimum:"1" maximum:"60" doc:"By default 10."`
}

// Notification is something that needs a person, from when it arose until it has passed.
type Notification struct {
	ID       int64      `json:"id"`
	Pipeline string     `json:"pipeline"`
	Target   string     `json:"target,omitempty"`
	Table    string     `json:"table,omitempty"`
	Severity string     `json:"severity" enum:"error,warning"`
	Message  string     `json:"message" doc:"The cause, and what to do."`
	Action   string     `json:"action,omitempty" enum:"start,resume,accept,reload,verify,repair,retry,remove,setup,adopt,selftest,edit" doc:"The step that the message advises."`
	Raised   time.Time  `json:"raised"`
	Resolved *time.Time `json:"resolved,omitempty"`
}
