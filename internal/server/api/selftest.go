package api

// Selftest tries what Syphon assumes on a pipeline's source, in scratch tables.
type Selftest struct {
	Cases []string `json:"cases,omitempty" maxItems:"200" doc:"The names of those to run. None means all."`
}

// SelftestReport is what that has found.
type SelftestReport struct {
	Build    string         `json:"build" doc:"The source's version."`
	PageSize int            `json:"page_size"`
	Cases    []SelftestCase `json:"cases"`
	Listing  bool           `json:"listing" doc:"Whether the job has the log of its scratch tables to download."`
}

// SelftestCase is how one case ended.
type SelftestCase struct {
	Name    string `json:"name"`
	Outcome string `json:"outcome" enum:"passed,failed,skipped"`
	Fact    string `json:"fact"`
	Detail  string `json:"detail,omitempty" doc:"What was seen instead, or why it was skipped. It may quote the source."`
}
