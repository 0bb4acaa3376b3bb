package selftest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// replica is the product's pipeline from one scratch table on ASE. In a case of the
// log, it is that table's share of the logPipeline.
type replica struct {
	*follower
	lab   *lab
	table string
}

// pipelineFile turns off the watch, whose repairs would hide a lost change, and
// gives up on a fault soon. Its source is replaced by the user's.
const pipelineFile = `name: %s
source: {url: 'ase://none@none/none'}
target: {url: 'jsonl:-'}
copy: {retries: 2}
follow: {poll: 20ms, retries: 2}
verify: {watch: 0s}
tables: [%s]
`

// lister is a source that can list Syphon's own tables.
type lister interface {
	pipeline.Source
	ListNamed(ctx context.Context, wanted func(table string) bool) ([]pipeline.Object, error)
}

// scratchSource shows a pipeline its own tables, which List would hide, and none
// of the user's.
type scratchSource struct {
	lister
	wanted func(table string) bool
}

func (s scratchSource) List(ctx context.Context) ([]pipeline.Object, error) {
	return s.ListNamed(ctx, s.wanted)
}

func named(table string) func(string) bool { return func(name string) bool { return name == table } }

// replicate sets up capture on the table, and copies it.
func (l *lab) replicate(table string) *replica {
	r := l.newReplica(table)
	r.catchUp()
	return r
}

func (l *lab) newReplica(table string, adjust ...func(*config.Pipeline)) *replica {
	r := &replica{follower: newFollower(&l.trial), lab: l, table: table}
	if l.scans {
		r.fetch = func() { r.lines.Write(l.scanned(table)) }
		l.joinScan(table)
	} else if l.logged {
		r.fetch = func() { r.lines.Write(l.shared.catchUp(l, table)) }
		l.joinLog()
	} else if !l.stopped() {
		l.check("opening the pipeline", r.open(adjust))
	}
	return r
}

func (r *replica) open(adjust []func(*config.Pipeline)) error {
	l := r.lab
	// Names are cut to 40 characters within those of capture objects, which
	// leaves all of the case's prefix.
	cfg, err := scratchConfig(l.Source, r.table, r.table, l.scratch.dir)
	if err != nil {
		return err
	}
	if !l.captures() {
		cfg.Source.Capture = config.CaptureNone
	}
	for _, change := range adjust {
		change(cfg)
	}
	p, closePipeline, err := openPipeline(l.ctx, cfg, connect.Options{StateDir: l.scratch.dir, Stdout: &r.lines, Log: slog.New(slog.DiscardHandler)}, named(r.table))
	if err == nil {
		r.pipeline, l.closers = p, append(l.closers, closePipeline)
	}
	return err
}

// scratchConfig takes the way to reach the server from the user's file. What changes
// values, keeps the pipeline from setting itself up or is the user's own spool, it does not.
func scratchConfig(source *config.Source, name, tables, dir string) (*config.Pipeline, error) {
	cfg, err := config.Parse(fmt.Appendf(nil, pipelineFile, strings.TrimPrefix(name, objectPrefix), tables), dir)
	if err != nil {
		return nil, err
	}
	plain, s := cfg.Source, *source
	s.Setup, s.Trim, s.EmptyStrings, s.OnInvalidText = plain.Setup, plain.Trim, plain.EmptyStrings, plain.OnInvalidText
	s.KeepDelivered, s.MaxBacklog, s.OnFull = plain.KeepDelivered, plain.MaxBacklog, plain.OnFull
	s.Spool, s.Ack, s.ExcludeUsers, s.LogWarning = plain.Spool, plain.Ack, plain.ExcludeUsers, plain.LogWarning
	s.Connections = min(s.Connections, 3)
	cfg.Source = s
	return cfg, nil
}

// openPipeline returns one that sees only the wanted tables, and what closes it.
func openPipeline(ctx context.Context, cfg *config.Pipeline, options connect.Options, wanted func(string) bool) (*pipeline.Pipeline, func(), error) {
	p, closePipeline, err := connect.Open(ctx, cfg, options)
	if err != nil {
		return nil, nil, err
	}
	source, ok := p.Source.(lister)
	if err = p.TargetErr; !ok {
		err = errors.New("selftest does not know this kind of source")
	}
	if err != nil {
		closePipeline()
		return nil, nil, err
	}
	p.Source = scratchSource{source, wanted}
	return p, closePipeline, nil
}

// needsSetup reports whether Syphon finds fault with the table's capture objects.
func (r *replica) needsSetup() bool {
	if r.lab.stopped() {
		return false
	}
	plans, err := r.pipeline.PlanSetup(r.lab.ctx, nil)
	r.lab.check("inspecting the capture objects", err)
	return pipeline.Refusal(plans) != nil || slices.ContainsFunc(plans, func(p pipeline.Plan) bool { return len(p.Steps) > 0 })
}

// captures reports whether the source's changes are followed, and not only copied.
// Only the log's own cases may touch the log.
func (l *lab) captures() bool {
	return l.logged || anyCapture(l.Source.Capture) && !l.Source.Capture.ReadsLog()
}
