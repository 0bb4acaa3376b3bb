package metrics

import "github.com/prometheus/client_golang/prometheus"

// series is a family of them.
type series struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// catalog has every family that gauge and counter have made.
var catalog []series

func gauge(name, help string, labels ...string) series {
	return define(prometheus.GaugeValue, name, help, labels)
}

func counter(name, help string, labels ...string) series {
	return define(prometheus.CounterValue, name, help, labels)
}

func define(kind prometheus.ValueType, name, help string, labels []string) series {
	s := series{prometheus.NewDesc("syphon_"+name, help, append([]string{"pipeline"}, labels...), nil), kind}
	catalog = append(catalog, s)
	return s
}

var (
	pipelineWanted   = gauge("pipeline_wanted", "1 if the pipeline should be running.")
	pipelineUp       = gauge("pipeline_up", "1 if the pipeline is running for all of its targets.")
	pipelineRestarts = counter("pipeline_restarts_total", "Times that the server has started the pipeline again.")
	snapshotAge      = gauge("snapshot_age_seconds", "Age of the oldest of the pipeline's figures.")

	targetUp     = gauge("target_up", "1 if the target has a fresh heartbeat of a run.", "target")
	statusErrors = gauge("status_errors", "Faults in the last reading of the status, such as a side that is out of reach.", "target")
	tables       = gauge("tables", "Tables in each state.", "target", "state")
	unlisted     = gauge("tables_unlisted", "Tables that have no series of their own, since the pipeline has too many.", "target")

	logHeld     = gauge("log_held_bytes", "Log that the source cannot truncate on the pipeline's account.", "target")
	logActive   = gauge("log_active_bytes", "Size of the active log of a source that holds none for the pipeline.", "target")
	logWarnings = gauge("log_warnings", "Warnings that the status has about the log or the spool.", "target")
	spool       = gauge("spool_bytes", "Size of the spool.", "target")
	spoolLimit  = gauge("spool_limit_bytes", "Size at which the spool takes no more.", "target")

	tableState = gauge("table_state", "1, for the state that the table is in.", "target", "table", "state")
)

// figure is a number that each table may have, and that a target has for all its tables.
type figure struct {
	table, target series
	// of reports false if it is not known, or does not apply.
	of      func(*table) (float64, bool)
	combine func(a, b float64) float64
	// sparse leaves out a table's series while it is zero.
	sparse bool
}

func newFigure(kind func(string, string, ...string) series, name, help string, f figure) figure {
	f.table, f.target = kind("table_"+name, help, "target", "table"), kind(name, help+" Covers all tables.", "target")
	return f
}

func sum(a, b float64) float64      { return a + b }
func greatest(a, b float64) float64 { return max(a, b) }
func least(a, b float64) float64    { return min(a, b) }

var figures = []figure{
	newFigure(counter, "changes_total", "Changes that this process has delivered.", figure{combine: sum, of: (*table).changes}),
	newFigure(counter, "copied_rows_total", "Rows that this process has copied.", figure{combine: sum, of: (*table).read}),
	newFigure(gauge, "copy_done_rows", "Rows that a copy under way has done.", figure{combine: sum, of: (*table).copyDone}),
	newFigure(gauge, "copy_estimated_rows", "Rows that a copy under way is thought to have in all.", figure{combine: sum, of: (*table).copyEstimate}),
	newFigure(gauge, "backlog_rows", "Changes that wait on the source or in the spool.", figure{combine: sum, of: (*table).backlog}),
	newFigure(gauge, "lag_seconds", "Age of the oldest change that waits.", figure{combine: greatest, of: (*table).lag}),
	newFigure(gauge, "set_aside_rows", "Rows that the target refused, and that wait for a retry.", figure{combine: sum, of: (*table).setAside, sparse: true}),
	newFigure(gauge, "replaced_values", "Values written with characters replaced.", figure{combine: sum, of: (*table).replaced, sparse: true}),
	newFigure(gauge, "verify_timestamp_seconds", "When the last comparison ended; the earliest, of several tables.", figure{combine: least, of: (*table).verifiedAt}),
	newFigure(gauge, "verify_differences", "Rows that differed in the last comparison.", figure{combine: sum, of: (*table).differences, sparse: true}),
	newFigure(gauge, "verify_unrepaired_rows", "Rows that still differed after the last comparison.", figure{combine: sum, of: (*table).unrepaired, sparse: true}),
	newFigure(gauge, "verify_failures", "Last comparisons that could not be completed.", figure{combine: sum, of: (*table).verifyFailed, sparse: true}),
}
