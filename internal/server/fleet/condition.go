package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// condition is all that a holder knows of a pipeline.
type condition struct {
	// stored lacks its Definition.
	stored store.Pipeline
	// snapshot may be nil, or from before the run.
	snapshot *monitor.Snapshot
	// running is set from when a run got under way, at since. finished is set once one has
	// ended with nothing left to do.
	running, finished bool
	since             time.Time
	// fault is why the last run ended, until another is under way.
	fault string
}

// movable reports whether another host could take it over at little cost. A log's spool stays behind.
func (c condition) movable() bool {
	return c.stored.Generation != "" && !config.Capture(c.stored.Outline.Source.Capture).ReadsLog() && c.totals().States[string(pipeline.StateCopying)] == 0
}

// settled reports whether the snapshot shows the run that is going on, or the lack of one.
func (c condition) settled() bool {
	return c.snapshot != nil && (!c.stored.Started || c.finished || c.running && !slices.ContainsFunc(c.snapshot.Targets, func(t monitor.Target) bool { return t.Polled.Before(c.since) }))
}

func (c condition) targets() []monitor.Target {
	if c.snapshot == nil {
		return nil
	}
	return c.snapshot.Targets
}

func (c condition) tables() []api.Table {
	tables := []api.Table{}
	for _, target := range c.targets() {
		for _, t := range target.Tables {
			t.Error, t.Warning = Reword(t.Error), Reword(t.Warning)
			tables = append(tables, api.Table{Target: target.Name, Table: t})
		}
	}
	return tables
}

func (c condition) totals() api.Totals {
	sum := api.Totals{States: map[string]int{}}
	for _, target := range c.targets() {
		for _, t := range target.Tables {
			sum.States[string(t.State)]++
			sum.Tables, sum.Rate, sum.SetAsideRows = sum.Tables+1, sum.Rate+t.Rate, sum.SetAsideRows+t.SetAsideRows
			if t.State == pipeline.StateCopying {
				sum.CopiedRows, sum.EstimatedRows = sum.CopiedRows+t.CopiedRows, sum.EstimatedRows+t.EstimatedRows
			}
		}
	}
	sum.Backlog, sum.LagSeconds = c.waiting()
	return sum
}

// waiting gives no figures rather than ones that leave out a target which cannot be asked.
func (c condition) waiting() (backlog *int64, lagSeconds *float64) {
	var rows int64
	var lag float64
	for _, target := range c.targets() {
		known := false
		for _, t := range target.Tables {
			if t.Backlog != nil {
				rows, lag, known = rows+*t.Backlog, max(lag, *t.LagSeconds), true
			}
		}
		if known {
			backlog, lagSeconds = &rows, &lag
		} else if len(target.Errors) > 0 {
			return nil, nil
		}
	}
	return backlog, lagSeconds
}

const (
	severe = "error"
	mild   = "warning"
	// mostConcerns keeps a fault of all tables from making a notification for each.
	mostConcerns = 20
)

// concern is something that needs a person.
type concern struct {
	store.Notification
	// passing is set for one that often passes by itself, and so is not raised at once.
	passing bool
}

// concerns lists the severe ones first.
func (c condition) concerns() (all []concern) {
	add := func(kind, target, table, severity, message string, passing bool) {
		n := api.Notification{Pipeline: c.stored.Name, Table: table, Severity: severity}
		if len(c.targets()) > 1 {
			n.Target = target
		}
		if table != "" {
			message = strings.TrimLeft(strings.TrimPrefix(message, "table "+table), ":, ")
		}
		n.Message, n.Action = Advise(message)
		switch {
		case kind == "run" && n.Action == "":
			n.Action = "edit"
		case kind == "stopped" && n.Action == "":
			n.Action = "resume"
		}
		all = append(all, concern{store.Notification{Notification: n, Topic: kind + "/" + target + "/" + table}, passing})
	}
	if c.fault != "" {
		add("run", "", "", severe, c.fault, false)
	}
	live := c.running && c.settled()
	for _, target := range c.targets() {
		if live && len(target.Errors) > 0 {
			add("reach", target.Name, "", severe, strings.Join(target.Errors, "; "), true)
		} else if live && !target.Running {
			add("reach", target.Name, "", severe, "nothing is being delivered to target "+target.Name+"; run `syphon check FILE` to learn why", true)
		}
		if target.Log != nil && len(target.Log.Warnings) > 0 && (live || !c.stored.Started || c.fault != "") {
			add("log", target.Name, "", mild, strings.Join(target.Log.Warnings, "; also, "), true)
		}
		for _, t := range target.Tables {
			switch {
			case t.State == pipeline.StateStopped && t.Error != "" && (live || c.fault != ""):
				add("stopped", target.Name, t.Table, severe, t.Error, false)
			case t.State == pipeline.StateRetrying && live:
				add("retrying", target.Name, t.Table, mild, "it is being tried again, after: "+t.Error, true)
			case t.Warning != "":
				add("warning", target.Name, t.Table, mild, t.Warning, t.SetAsideRows == 0)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b concern) int { return cmp.Compare(a.Severity, b.Severity) })
	if more := len(all) - mostConcerns; more > 0 {
		severity := all[mostConcerns].Severity
		all = all[:mostConcerns]
		add("more", "", "", severity, fmt.Sprintf("%d more tables need a look; see the pipeline's page", more), true)
	}
	return all
}

// runTopic is that of a run's own fault.
const runTopic = "run//"

// passed reports whether a concern that is not listed has really passed, and is not only out of sight.
func (c condition) passed(topic string) bool {
	switch {
	case !c.stored.Started:
		return c.snapshot != nil || topic == runTopic && c.fault == ""
	case topic == runTopic:
		return c.running || c.finished
	}
	// A run that starts tries its stopped tables again, and they take a moment to stop again.
	return c.settled() && (c.finished || time.Since(c.since) > patience) && !slices.ContainsFunc(c.targets(), func(t monitor.Target) bool { return len(t.Errors) > 0 })
}

func (c condition) summary(concerns []concern) api.Pipeline {
	p := api.Pipeline{Name: c.stored.Name, Totals: c.totals()}
	for _, t := range c.targets() {
		if p.Updated = &c.snapshot.At; t.Log != nil {
			log := *t.Log
			log.Warnings = nil
			for _, warning := range t.Log.Warnings {
				log.Warnings = append(log.Warnings, Reword(warning))
			}
			t.Log = &log
		}
		over := slices.ContainsFunc(t.Tables, func(t monitor.Table) bool { return t.State == pipeline.StateCutOver })
		p.Targets = append(p.Targets, api.Target{Name: t.Name, CutOver: over, Log: t.Log})
	}
	if len(concerns) > 0 {
		if p.Message = concerns[0].Message; concerns[0].Table != "" {
			p.Message = concerns[0].Table + ": " + p.Message
		}
	}
	count := func(states ...pipeline.State) (n int) {
		for _, state := range states {
			n += p.States[string(state)]
		}
		return n
	}
	switch {
	case !c.stored.Started:
		p.Health = api.Stopped
	case len(concerns) > 0 && concerns[0].Severity == severe:
		p.Health = api.Failing
	case !c.settled():
		p.Health = api.Starting
	case len(concerns) > 0:
		p.Health = api.Warning
	case c.finished || count(pipeline.StateCutOver, pipeline.StateCopied) == p.Tables:
		p.Health = api.Finished
	case count(pipeline.StatePaused, pipeline.StateCutOver) == p.Tables:
		p.Health = api.Paused
	case count(pipeline.StateNew, pipeline.StateReloading, pipeline.StateCopying, pipeline.StateCatchingUp) > 0:
		p.Health = api.Starting
	default:
		p.Health = api.Healthy
	}
	return p
}

// Describe joins what is stored of a pipeline with its holder's last report.
func Describe(e store.Entry) api.Pipeline {
	p := e.Summary
	p.Name, p.Started, p.Host, p.Source, p.Targets = e.Name, e.Started, e.Host, e.Outline.Source, append([]api.Target{}, e.Outline.Targets...)
	for i, t := range p.Targets {
		if j := slices.IndexFunc(e.Summary.Targets, func(other api.Target) bool { return other.Name == t.Name }); j >= 0 {
			p.Targets[i].CutOver, p.Targets[i].Log = e.Summary.Targets[j].CutOver, e.Summary.Targets[j].Log
		}
	}
	if p.States == nil {
		p.States = map[string]int{}
	}
	switch {
	case e.Outline.Lacks != "":
		p.Health, p.Message = api.Draft, e.Outline.Lacks
	case !e.Current && !e.Started:
		p.Health, p.Message, p.Rate = api.Stopped, "", 0
	case !e.Current:
		p.Health, p.Message = api.Starting, ""
	case e.Host == "" && e.Started && p.Health != api.Failing:
		p.Health, p.Message, p.Rate = api.Starting, "it is waiting for a server to take it over", 0
	}
	if p.From = e.From; p.From != "" && !p.Started {
		p.Message = "it will start " + map[string]string{"copy": "with a full copy", "now": "from now"}[p.From] + ", as was last asked, unless you choose another start"
	}
	return p
}
