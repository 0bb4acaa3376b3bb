package selftest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

// onTrial lets the pipeline start. It never moves the point, which so stays the one that
// the run has noted as its own.
var onTrial = proof.Fixed(proof.Proof{Schemes: lockSchemes, Unmarked: lockSchemes})

// scanConfig neither dumps the log nor keeps a heartbeat, whatever the user's file says.
func scanConfig(source *config.Source, id string) (*config.Pipeline, error) {
	cfg, err := logConfig(source, id)
	if err != nil {
		return nil, err
	}
	s, own := &cfg.Source, source.LogScan
	s.Capture, s.Poll = config.CaptureLogScan, pollInterval
	s.LogScan = config.LogScan{Records: own.Records, Timeout: own.Timeout, Advance: own.Advance, Broker: own.Broker, AcceptGrowth: true}
	return cfg, nil
}

func (s *scratch) tearDownScan(ctx context.Context, id string) error {
	cfg, err := scanConfig(s.source.Settings(), id)
	if err == nil {
		_, err = tearDown(ctx, cfg, id)
	}
	return err
}

// dropMarkList removes the pipeline's one object. Its teardown would release the point too,
// which may be somebody else's by now.
func (s *scratch) dropMarkList(ctx context.Context, id string) error {
	name := objectPrefix + "marked_" + ase.Digest(8, strings.TrimPrefix(runPrefix, objectPrefix)+id) + "_state"
	return s.source.Exec(ctx, fmt.Sprintf("if object_id('dbo.%[1]s') is not null drop table dbo.%[1]s", name))
}

// joinScan starts the case's pipeline with its first table.
func (l *lab) joinScan(table string) {
	if l.scratchID(table); l.stopped() || l.shared != nil {
		return
	}
	cfg, err := scanConfig(l.Source, l.scratch.id)
	if l.check("opening the pipeline", err); err != nil {
		return
	}
	cfg.Source.LogScan.Mark = l.marks
	l.shared = &logPipeline{config: cfg, tables: []string{table}, lines: map[string][]byte{}, options: connect.Options{
		StateDir: logDir(l.scratch.id), Proofs: onTrial, Brokers: l.Brokers, Listing: l.sieve, Log: slog.New(&l.doubts),
	}}
	l.needRequirements()
	l.shared.start(l)
	// A table is copied only once the point has been set.
	l.shared.await(l, table, 0)
	if l.changePoint(""); !l.point().valid {
		l.failf("the pipeline has not set the truncation point")
	}
}

// needRequirements skips the case in a database that Syphon refuses, which says nothing of the build.
func (l *lab) needRequirements() {
	options := l.shared.options
	options.WithoutTarget = true
	p, closePipeline, err := connect.Open(l.ctx, l.shared.config, options)
	if l.check("opening the pipeline", err); err != nil {
		return
	}
	defer closePipeline()
	findings, err := p.Installer.CheckDatabase(l.ctx)
	l.check("checking the database", err)
	if i := slices.IndexFunc(findings, func(f pipeline.Finding) bool { return f.Severity == pipeline.Unmet }); i >= 0 {
		l.refused = true
		l.stop(&siteError{
			public: "the database does not meet a requirement of log scanning, which `syphon check FILE` names",
			cause:  skip(findings[i].Message),
		})
	}
}

// scanned is catchUp on the case's pipeline, which must have had no doubt of what it read.
func (l *lab) scanned(table string) []byte {
	lines := l.shared.catchUp(l, table)
	// A table with a gap has nothing waiting a moment before its status says that it has stopped.
	if fault, stopped := l.doubts.stops.Load(table); stopped {
		l.check("running the pipeline", quoting(errors.New(fault.(string))))
	}
	if doubt := l.doubts.first.Load(); doubt != nil {
		l.failf("%s", *doubt)
	}
	return lines
}

// doubts is a pipeline's log. It keeps the first sign that a table would be repaired or copied
// again, which would hide what the log lacks.
type doubts struct {
	first atomic.Pointer[string]
	// causes has each one as a key.
	causes sync.Map
	// stops has the error of each table that has stopped, by its name.
	stops sync.Map
}

func (d *doubts) has(words string) bool {
	for cause := range d.causes.Range {
		if strings.Contains(cause.(string), words) {
			return true
		}
	}
	return false
}

var doubted = regexp.MustCompile(`^(?:repairing it|reloading it|it may have been written unseen), since ([^;]*)`)

func (*doubts) Enabled(context.Context, slog.Level) bool { return true }
func (d *doubts) WithAttrs([]slog.Attr) slog.Handler     { return d }
func (d *doubts) WithGroup(string) slog.Handler          { return d }

func (d *doubts) Handle(_ context.Context, r slog.Record) error {
	for attr := range r.Attrs {
		if fault, ok := attr.Value.Any().(*change.TableError); ok && r.Message == "stopped" {
			d.stops.Store(fault.Table.Table, fault.Error())
		}
	}
	if m := doubted.FindStringSubmatch(r.Message); m != nil {
		d.causes.Store(m[1], true)
		d.first.CompareAndSwap(nil, new("the table would need a repair, since "+m[1]))
	}
	return nil
}
