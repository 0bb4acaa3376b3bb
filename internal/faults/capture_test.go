package faults

import (
	"testing"
	"time"
)

// capture is what the scenarios that serve every way of capturing need of one.
type capture interface {
	// section is the pipeline file's source.
	section(silence time.Duration) string
	sourceProxy() *proxy

	// beginning comes before a copy, while open transactions are waited out.
	beginning() moment
	// reading brings changes, and releasing lets the source forget them. settling is
	// a release with some work behind it.
	reading() moment
	releasing() moment
	settling() moment

	// barrier returns a test of whether status covers all that is committed by now.
	barrier() (passed func() bool)
	// phases is for the tables that are neither being loaded nor written. ownPhase is
	// the one that no other capture has.
	phases(run *process, tables []progress) []phase
	ownPhase() phase
}

// routes are options by name.
type routes map[string]options

// fromASE has the routes into PostgreSQL with triggers, and with that agent.
func fromASE(agent agentOptions) routes { return routes{"triggers": {}, "repagent": {agent: &agent}} }

// withAnywhere adds a route from SQL Anywhere, and one into it.
func (rs routes) withAnywhere() routes {
	rs["dbtran"], rs["triggers to SQL Anywhere"] = options{dbtran: &dbtranOptions{}}, options{toAnywhere: true}
	return rs
}

// withScans adds that way of scanning the log, and in a long run the other too.
func (rs routes) withScans(usual scanOptions) routes {
	for name, form := range map[string]scanOptions{"logscan marked": markedScan, "logscan unmarked": unmarkedScan} {
		if form == usual || *kills > usualKills {
			rs[name] = options{scan: &form}
		}
	}
	return rs
}

// withKafka adds a route into it.
func (rs routes) withKafka() routes {
	rs["repagent to Kafka"] = options{agent: &resumingAfter, toKafka: true}
	return rs
}

func (rs routes) run(t *testing.T, scenario func(*testing.T, options)) {
	t.Parallel()
	for name, o := range rs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, o)
		})
	}
}

// lockWait has locks waited for as long as the silence allows, since tests hold the
// program at them.
func lockWait(silence time.Duration) string {
	if silence > 0 {
		return "lock_wait: 1s, read_timeout: " + silence.String()
	}
	return "lock_wait: 60s"
}
