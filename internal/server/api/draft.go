package api

// Trial is a document that is being written, and is not stored.
type Trial struct {
	Text
	Pipeline string `json:"pipeline,omitempty" doc:"The stored pipeline that it is an edit of, whose secrets ${kept} stands for."`
}

// PreviewRequest names some of a trial's tables.
type PreviewRequest struct {
	Trial
	Tables []string `json:"tables" minItems:"1" maxItems:"100" doc:"Each as owner.name."`
	Target string   `json:"target,omitempty" doc:"By default the first, or PostgreSQL if there is none yet."`
}

// Findings is the outcome of a check. A side that cannot be reached is among them.
type Findings struct {
	Ready    bool      `json:"ready" doc:"None is an error."`
	Findings []Finding `json:"findings" doc:"Errors first."`
}

// Finding is one requirement, risk or note.
type Finding struct {
	Severity string `json:"severity" enum:"error,warning,note"`
	Target   string `json:"target,omitempty" doc:"Left out if it holds for all."`
	Table    string `json:"table,omitempty"`
	Message  string `json:"message"`
	SQL      string `json:"sql,omitempty" doc:"What meets the requirement."`
}

// Object is a table or a view of a source.
type Object struct {
	Owner string `json:"owner"`
	Name  string `json:"name"`
	View  bool   `json:"view,omitempty"`
}
