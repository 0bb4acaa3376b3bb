package metrics

import (
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// states each have a count even while it is zero, so that a graph has no holes.
var states = []pipeline.State{
	pipeline.StateNew, pipeline.StateReloading, pipeline.StateCopying, pipeline.StateCopied, pipeline.StateCatchingUp,
	pipeline.StateFollowing, pipeline.StateRepairing, pipeline.StateCutOver, pipeline.StateRetrying, pipeline.StatePaused,
	pipeline.StateStopped, pipeline.StateRemoved, pipeline.StateUnknown,
}

type collector struct{ list func() []Pipeline }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, s := range catalog {
		out <- s.desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, p := range c.list() {
		scope{out: out}.with(p.Name).pipeline(p)
	}
}

// scope sends series whose first labels are the same.
type scope struct {
	out    chan<- prometheus.Metric
	labels []string
}

func (s scope) with(value string) scope {
	return scope{s.out, append(s.labels[:len(s.labels):len(s.labels)], label(value))}
}

// label escapes a name that is not UTF-8, which Prometheus refuses, and keeps it distinct.
func label(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strconv.Quote(name)
}

func (s scope) send(of series, value float64) {
	s.out <- prometheus.MustNewConstMetric(of.desc, of.kind, value, s.labels...)
}

// sendKnown leaves out a size that is not known, rather than call it zero.
func (s scope) sendKnown(of series, size *int64) {
	if size != nil {
		s.send(of, float64(*size))
	}
}

func (s scope) pipeline(p Pipeline) {
	s.send(pipelineWanted, flag(p.Wanted))
	s.send(pipelineRestarts, float64(p.Restarts))
	if p.Snapshot == nil {
		s.send(pipelineUp, 0)
		return
	}
	up, oldest := len(p.Snapshot.Targets) > 0, p.Snapshot.At
	for _, t := range p.Snapshot.Targets {
		if up = up && t.Running; !t.Polled.IsZero() && t.Polled.Before(oldest) {
			oldest = t.Polled
		}
		s.with(t.Name).target(t)
	}
	s.send(pipelineUp, flag(up))
	s.send(snapshotAge, max(time.Since(oldest).Seconds(), 0))
}

func (s scope) target(t monitor.Target) {
	s.send(targetUp, flag(t.Running))
	s.send(statusErrors, float64(len(t.Errors)))
	if log := t.Log; log != nil {
		s.sendKnown(logHeld, log.HeldBytes)
		s.sendKnown(logActive, log.ActiveBytes)
		s.sendKnown(spool, log.SpoolBytes)
		s.send(spoolLimit, float64(log.SpoolLimitBytes))
		s.send(logWarnings, float64(len(log.Warnings)))
	}
	all, counts := make([]*table, len(t.Tables)), map[pipeline.State]int{}
	for i := range t.Tables {
		all[i] = (*table)(&t.Tables[i])
		counts[all[i].State]++
	}
	for _, state := range states {
		s.with(string(state)).send(tables, float64(counts[state]))
	}
	for _, f := range figures {
		if total, ok := f.total(all); ok {
			s.send(f.target, total)
		}
	}
	own := listed(all)
	s.send(unlisted, float64(len(all)-len(own)))
	for _, t := range own {
		s.with(t.Table).table(t)
	}
}

func (f figure) total(all []*table) (total float64, found bool) {
	for _, t := range all {
		if value, ok := f.of(t); ok && found {
			total = f.combine(total, value)
		} else if ok {
			total, found = value, true
		}
	}
	return total, found
}

func (s scope) table(t *table) {
	s.with(string(t.State)).send(tableState, 1)
	for _, f := range figures {
		if value, ok := f.of(t); ok && (value != 0 || !f.sparse) {
			s.send(f.table, value)
		}
	}
}
