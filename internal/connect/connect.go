// Package connect builds a pipeline from its file. It is the one place that
// knows every kind of source and target.
package connect

import (
	"context"
	"io"
	"log/slog"
	"slices"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/bcp"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
	"github.com/syphon-cdc/syphon/internal/source/ase/repagent"
	"github.com/syphon-cdc/syphon/internal/source/ase/triggers"
	"github.com/syphon-cdc/syphon/internal/source/sqlanywhere"
	"github.com/syphon-cdc/syphon/internal/source/sqlanywhere/tranlog"
	"github.com/syphon-cdc/syphon/internal/target/jsonl"
	"github.com/syphon-cdc/syphon/internal/target/kafka"
	"github.com/syphon-cdc/syphon/internal/target/postgres"
	anywhere "github.com/syphon-cdc/syphon/internal/target/sqlanywhere"
	"github.com/syphon-cdc/syphon/internal/target/sqlite"
)

// Options are what a pipeline takes from its process rather than its file.
type Options struct {
	// StateDir holds the spool, the progress of comparisons, and the state of targets that
	// cannot hold their own.
	StateDir string
	Stdout   io.Writer
	Log      *slog.Logger
	// WithoutTarget leaves the target alone.
	WithoutTarget bool
	// Brokers and Proofs are for log scanning, and by default those of StateDir. Listing,
	// if set, is given the text of each `dbcc log`.
	Brokers broker.Dialer
	Proofs  proof.Store
	Listing io.Writer
}

// Open returns the pipeline of a file with one target, and a function that closes it. A
// target that cannot be opened is no error here, but is reported in TargetErr.
func Open(ctx context.Context, cfg *config.Pipeline, options Options) (*pipeline.Pipeline, func(), error) {
	group, closeSource, err := Group(cfg, options)
	if err != nil {
		return nil, nil, err
	}
	if !options.WithoutTarget {
		group.Connect(ctx)
	}
	return group[0], func() {
		closeSource()
		group.Close()
	}, nil
}

// Group returns a pipeline for each of the file's targets, none of which it connects to,
// and a function that closes their source.
func Group(cfg *config.Pipeline, options Options) (pipeline.Group, func(), error) {
	var group pipeline.Group
	var addresses []string
	for _, view := range cfg.ByTarget() {
		p := &pipeline.Pipeline{Config: view, Log: options.Log, StateDir: options.StateDir, Address: addressOf(view)}
		if i := slices.Index(addresses, p.Address); i >= 0 {
			return nil, nil, config.Errorf(view.Target.Line(), "targets %s and %s are both %s, which has room for the state of only one; remove one of them",
				group[i].Config.Target.Name, view.Target.Name, p.Address)
		}
		own := options
		if len(cfg.ByTarget()) > 1 {
			p.Log = options.Log.With("target", view.Target.Name)
			own.Log = p.Log
		}
		p.Dial = func(ctx context.Context) (pipeline.Target, error) { return openTarget(ctx, view, own) }
		group, addresses = append(group, p), append(addresses, p.Address)
	}
	closeSource, err := openSource(group, addresses, options)
	for _, p := range group {
		if cfg.Source.Capture == config.CaptureNone {
			p.Capture = nil
		}
	}
	return group, closeSource, err
}

// openSource gives the pipelines their source and capture, and returns what closes them.
func openSource(group pipeline.Group, addresses []string, options Options) (func(), error) {
	cfg := group[0].Config
	if cfg.Source.Endpoint.Kind == config.Anywhere {
		source := sqlanywhere.New(&cfg.Source)
		station := tranlog.New(source, cfg, options.StateDir, options.Log)
		for _, p := range group {
			p.Source, p.Capture, p.Installer = source, station.For(p.Config), station
		}
		return source.Close, nil
	}
	source, err := ase.New(&cfg.Source)
	if err != nil {
		return nil, err
	}
	for _, p := range group {
		p.Extractor = bcp.New(source, cfg.Name, p.Address, options.StateDir)
	}
	if cfg.Source.Capture == config.CaptureLogScan {
		station := logscan.New(source, cfg, scanOptions(addresses, options))
		for _, p := range group {
			p.Source, p.Capture, p.Installer = source, station.For(p.Config), station
		}
		return source.Close, nil
	}
	station := repagent.New(source, cfg, addresses, options.StateDir, options.Log)
	for _, p := range group {
		if p.Source = source; cfg.Source.Capture == config.CaptureRepAgent {
			p.Capture, p.Installer = station.For(p.Config), station
		} else {
			capture := triggers.New(source, p.Config, p.Address, addresses)
			p.Capture, p.Installer = capture, capture
		}
	}
	return source.Close, nil
}

func scanOptions(addresses []string, options Options) logscan.Options {
	scan := logscan.Options{Addresses: addresses, StateDir: options.StateDir, Log: options.Log, Brokers: options.Brokers, Proofs: options.Proofs, Listing: options.Listing}
	if scan.Brokers == nil {
		scan.Brokers = broker.Pinned(options.StateDir)
	}
	if scan.Proofs == nil {
		scan.Proofs = proof.Folder(options.StateDir)
	}
	return scan
}

// addressOf is the target's Address, without connecting.
func addressOf(cfg *config.Pipeline) string {
	switch t := cfg.Target; t.Kind {
	case config.Postgres:
		return postgresOptions(cfg).Address()
	case config.SQLite:
		return sqlite.Address(t.Path)
	case config.SQLAnywhere:
		return anywhere.Address(t.Endpoint)
	case config.Kafka:
		return kafka.Address(cfg)
	default:
		return jsonl.Address(t.Path)
	}
}

func postgresOptions(cfg *config.Pipeline) postgres.Options {
	t := &cfg.Target
	return postgres.Options{
		Pipeline: cfg.Name, URL: t.URL.Reveal(), Password: t.Password.Reveal(), Connections: t.Connections, TLS: t.TLS, Confined: cfg.Confined,
	}
}

func openTarget(ctx context.Context, cfg *config.Pipeline, options Options) (pipeline.Target, error) {
	switch t := cfg.Target; t.Kind {
	case config.Postgres:
		return postgres.Open(ctx, postgresOptions(cfg))
	case config.SQLite:
		return sqlite.Open(ctx, sqlite.Options{Pipeline: cfg.Name, Path: t.Path, Confined: cfg.Confined})
	case config.SQLAnywhere:
		return anywhere.Open(ctx, anywhere.Options{Pipeline: cfg.Name, Settings: &cfg.Target, Log: options.Log})
	case config.Kafka:
		return kafka.Open(ctx, kafka.Options{Config: cfg, StateDir: options.StateDir})
	default:
		return jsonl.Open(ctx, jsonl.Options{Pipeline: cfg.Name, Path: t.Path, Stdout: options.Stdout, StateDir: options.StateDir})
	}
}
