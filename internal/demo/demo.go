// Package demo runs a whole pipeline in one process: a simulated ASE that is
// being written to, replicated into SQLite.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/console"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// Options shape one demo.
type Options struct {
	// Duration is how long the writes go on. Zero means until ctx ends.
	Duration time.Duration
	// Dir keeps the pipeline file and the copy. If it is empty, they go in a
	// temporary folder that is removed.
	Dir      string
	Out      io.Writer
	Log      *slog.Logger
	Progress pipeline.Progress
}

const pipelineFile = `name: demo
source:
  url: ase://sa@%s/demo
  password: sybase
target:
  url: sqlite:demo.db
verify:
  watch: 0s # so that no repair helps the last comparison along
tables:
  - dbo.customers
  - dbo.orders
`

// Run replicates under live writes, then stops them, catches up and compares
// every row. It returns pipeline.ErrDiffers if any differs.
func Run(ctx context.Context, o Options) error {
	file, cleanUp, err := makeFolder(o.Dir)
	if err != nil {
		return err
	}
	defer cleanUp()
	// Ctrl-C ends the writes, and not the comparison that follows.
	calm := context.WithoutCancel(ctx)
	server, err := startServer(calm, file)
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }()
	cfg, err := config.Load(file)
	if err != nil {
		return err
	}
	p, closePipeline, err := connect.Open(calm, cfg, connect.Options{Log: o.Log})
	if err != nil {
		return err
	}
	defer closePipeline()
	if p.TargetErr != nil {
		return p.TargetErr
	}
	o.printf("A simulated ASE is taking orders on %s, and Syphon is replicating it into SQLite.\n", cfg.Source.Endpoint.Addr())
	o.printf("  copy:     %s\n  pipeline: %s (try syphon status, pause or resume with it)\n", cfg.Target.Path, file)
	if o.Duration == 0 {
		o.printf("Press Ctrl-C to stop the writes and compare the two sides.\n")
	}
	if err := o.replicate(ctx, p, server); err != nil {
		return err
	}
	o.printf("The writes have stopped. Catching up, and comparing every row.\n")
	if _, err := p.Resume(calm, nil); err != nil {
		return err
	}
	p.Log = slog.New(slog.DiscardHandler)
	if err := p.Run(calm, pipeline.RunOptions{UntilCaughtUp: true}); err != nil {
		return err
	}
	const listed = 20
	report, err := p.Verify(calm, nil, pipeline.VerifyOptions{Limit: listed})
	if err != nil {
		return err
	}
	o.printf("%s", console.Report(report))
	return report.Err()
}

func (o *Options) printf(format string, args ...any) { _, _ = fmt.Fprintf(o.Out, format, args...) }

func makeFolder(dir string) (file string, cleanUp func(), err error) {
	cleanUp = func() {}
	if dir == "" {
		if dir, err = os.MkdirTemp("", "syphon-demo-"); err != nil {
			return "", nil, err
		}
		cleanUp = func() { _ = os.RemoveAll(dir) }
	}
	for _, name := range []string{"demo.yaml", "demo.db"} {
		if _, err := os.Lstat(filepath.Join(dir, name)); !errors.Is(err, os.ErrNotExist) {
			return "", nil, config.Errorf(0, "%s already has a %s, or cannot be read; remove it, or choose another folder", dir, name)
		}
	}
	return filepath.Join(dir, "demo.yaml"), cleanUp, os.MkdirAll(dir, 0o755)
}

// startServer also writes the pipeline file that names the server.
func startServer(ctx context.Context, file string) (*asesim.Server, error) {
	server, err := asesim.New(asesim.Options{})
	if err != nil {
		return nil, err
	}
	if err := server.Run(ctx, schema); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(file, fmt.Appendf(nil, pipelineFile, listener.Addr()), 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	go func() { _ = server.Serve(listener) }() // it returns when the server is closed
	return server, nil
}

// replicate runs the pipeline and the writes side by side until the time is up.
func (o *Options) replicate(ctx context.Context, p *pipeline.Pipeline, server *asesim.Server) error {
	if o.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(o.Duration, cancel).Stop()
	}
	group, ctx := errgroup.WithContext(ctx)
	var shop shop
	group.Go(func() error { return p.Run(ctx, pipeline.RunOptions{Progress: o.Progress}) })
	group.Go(func() error { return shop.trade(ctx, server) })
	group.Go(func() error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(2 * time.Second):
			}
			if status, err := p.Status(ctx); err == nil {
				var waiting int64
				for _, t := range status.Tables {
					if t.Backlog != nil {
						waiting += *t.Backlog
					}
				}
				o.Log.Info("demo", "source_transactions", shop.transactions.Load(), "changes_waiting", waiting)
			}
		}
	})
	return group.Wait()
}
