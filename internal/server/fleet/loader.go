package fleet

import (
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// Loader makes pipelines of documents, within what the server allows. Every document goes
// through it each time that it is used, so a limit that is tightened holds for stored ones too.
type Loader struct {
	// Files is where relative paths start, and StateDir is as for `syphon run`.
	Files, StateDir string
	Limits          *config.Limits
	// Hosts has the names, *.domains and networks that may be connected to. If it is empty, all may.
	Hosts []string
	// Shared is set if a pipeline may move to another host.
	Shared bool
	// Store has the brokers, and Identity is what they are called with.
	Store    *store.Store
	Identity *broker.Identity
}

// Load resolves the document's references, and fails with a *config.Error.
func (l *Loader) Load(yaml []byte) (*config.Pipeline, error) {
	cfg, err := config.ParseConfined(yaml, l.Files, l.Limits)
	if err == nil {
		err = l.checkHosts(cfg)
	}
	if err != nil || !l.Shared {
		return cfg, err
	}
	for _, view := range cfg.ByTarget() {
		if view.Target.Path != "" {
			return nil, config.Errorf(view.Target.Line(), "target %s is a file, which another host could neither reach nor fence; "+
				"choose a database or Kafka, or run this pipeline on a server whose state is in SQLite", view.Target.Name)
		}
		// The spool stays behind when another host takes over.
		if view.Source.Capture == config.CaptureRepAgent || view.Source.Capture == config.CaptureLogScan {
			view.Source.Ack = "target"
		}
	}
	return cfg, nil
}

// Open connects to nothing yet. The function closes the source, and any targets that have been connected.
func (l *Loader) Open(cfg *config.Pipeline, log *slog.Logger) (pipeline.Group, func(), error) {
	group, closeSource, err := connect.Group(cfg, connect.Options{StateDir: l.StateDir, Stdout: io.Discard, Log: log, Brokers: l.Dial, Proofs: l.Store.Proofs()})
	if err != nil {
		return nil, nil, err
	}
	return group, func() {
		closeSource()
		group.Close()
	}, nil
}

// Outline has no secret, and no user's name.
func Outline(group pipeline.Group) store.Outline {
	source := group[0].Config.Source
	kind, _, _ := strings.Cut(source.Endpoint.String(), ":")
	o := store.Outline{Source: api.Source{Kind: kind, Address: source.Endpoint.Addr() + "/" + source.Endpoint.Database, Capture: string(source.Capture)}}
	o.Floating = floatingAddress(&source)
	for _, p := range group {
		t := p.Config.Target
		address := strings.TrimPrefix(strings.TrimPrefix(p.Address, string(t.Kind)+":"), "//")
		o.Targets = append(o.Targets, api.Target{Name: t.Name, Kind: string(t.Kind), Address: address, SQL: !t.Kind.Streams()})
	}
	return o
}

// Scope says which targets a request is for when it names none.
type Scope int

// The scopes.
const (
	AllTargets Scope = iota
	// OneTarget is for what would undo the work of a healthy one.
	OneTarget
	// SQLTarget is the only one that can be read back.
	SQLTarget
)

// Choose picks from an outline's targets, and returns their indexes.
func Choose(targets []api.Target, name string, scope Scope) (chosen []int, err error) {
	var names []string
	for i, t := range targets {
		if names = append(names, t.Name); (name == "" || strings.EqualFold(name, t.Name)) && (t.SQL || scope != SQLTarget) {
			chosen = append(chosen, i)
		}
	}
	switch {
	case name != "" && !slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) }):
		return nil, config.Errorf(0, "the pipeline has no target %q, only %s", name, strings.Join(names, " and "))
	case len(chosen) == 0:
		return nil, config.Errorf(0, "this needs a SQL target, since a stream of events cannot be read back")
	case len(chosen) > 1 && scope != AllTargets:
		return nil, config.Errorf(0, "the pipeline has several targets; set target to %s", strings.Join(names, " or "))
	}
	return chosen, nil
}

// Subgroup is Choose for a group.
func Subgroup(group pipeline.Group, name string, scope Scope) (chosen pipeline.Group, err error) {
	indexes, err := Choose(Outline(group).Targets, name, scope)
	for _, i := range indexes {
		chosen = append(chosen, group[i])
	}
	return chosen, err
}
