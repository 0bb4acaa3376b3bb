package selftest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

// onTrial lets the pipeline start. It never moves the point, which so stays the one that
// the run has noted as its own.
var onTrial = proof.Fixed(proof.Proof{Schemes: lockSchemes, Unmarked: lockSchemes})

// scanConfig has no object on the source: the cases mark their own tables. It neither
// dumps the log nor keeps a heartbeat, whatever the user's file says.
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

// joinScan marks the table if the case is for that, and starts the case's pipeline with its first.
func (l *lab) joinScan(table string) {
	if l.scratchID(table); l.marks {
		l.exec("exec sp_setreptable '%s', 'true', 'owner_on'", table)
		if l.number("select count(*) from syscolumns where id = object_id('%s') and type in (34, 35, 174)", table) > 0 {
			l.exec("exec sp_setrepcol '%s', null, 'do_not_replicate'", table)
		}
	}
	if l.stopped() || l.shared != nil {
		return
	}
	cfg, err := scanConfig(l.Source, l.scratch.id)
	if l.check("opening the pipeline", err); err != nil {
		return
	}
	l.shared = &logPipeline{config: cfg, tables: []string{table}, lines: map[string][]byte{}, options: connect.Options{
		StateDir: logDir(l.scratch.id) /*OPTS*/, Log: slog.New(slog.DiscardHandler),
	}}
	l.needRequirements()
	l.shared.start(l)
	// A table is copied only once the point has been set.
	l.shared.await(l, table, 0)
	l.changePoint("")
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
			cause:  skip(fmt.Sprint(findings[i].Message)),
		})
	}
}

// scanned is catchUp on the case's pipeline.
func (l *lab) scanned(table string) []byte {
	_ = errors.New
	return l.shared.catchUp(l, table)
}
