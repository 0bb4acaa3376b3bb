// Package demo runs everything in one process: a simulated ASE that is being
// written to, and a control plane that replicates it into SQLite.
package demo

import (
	"cmp"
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
	"github.com/syphon-cdc/syphon/internal/console"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// Options shape one demo.
type Options struct {
	// Duration is how long the writes go on. Zero means until ctx ends.
	Duration time.Duration
	// Dir keeps the pipeline file and the copy. If it is empty, they go in a
	// temporary folder that is removed.
	Dir string
	// Listen is the address of the web pages.
	Listen, Version string
	Out             io.Writer
	Log             *slog.Logger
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
	state, err := os.MkdirTemp("", "syphon-demo-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(state) }()
	dir, err := makeFolder(cmp.Or(o.Dir, filepath.Join(state, "demo")))
	if err != nil {
		return err
	}
	// Ctrl-C ends the writes, and not the comparison that follows.
	calm := context.WithoutCancel(ctx)
	plane, err := server.Open(calm, server.Options{
		Storage: server.Storage{StateDir: state}, Network: server.Network{Listen: o.Listen}, Name: "demo", Files: dir, Version: o.Version, Log: o.Log,
	})
	if err != nil {
		return err
	}
	defer func() { _ = plane.Close() }() // its state is thrown away
	source, address, err := startSource(calm)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	file, text := filepath.Join(dir, "demo.yaml"), fmt.Sprintf(pipelineFile, address)
	if err := errors.Join(os.WriteFile(file, []byte(text), 0o600), plane.Add(calm, text)); err != nil {
		return err
	}
	link, err := server.Enrol(calm, plane.Store(), "admin", api.Admin, false)
	if err != nil {
		return err
	}
	o.printf("A simulated ASE is taking orders, and Syphon is replicating it into SQLite.\n\n  Open %s\n\n", link)
	o.printf("  source:   ase://sa@%s/demo, with the password sybase\n  copy:     %s\n", address, filepath.Join(dir, "demo.db"))
	o.printf("  pipeline: %s (try syphon status, pause or resume with it)\n", file)
	o.printf("  The link works once. For another: syphon user link admin --state %s\n", state)
	if o.Duration == 0 {
		o.printf("Press Ctrl-C to stop the writes and compare the two sides.\n")
	}
	if err := o.replicate(ctx, plane, source); err != nil {
		return err
	}
	if _, err := plane.Store().Pipeline(calm, "demo"); errors.Is(err, store.ErrNotFound) {
		o.printf("The pipeline has been removed, so there is nothing to compare.\n")
		return nil
	}
	o.printf("The writes have stopped. Catching up, and comparing every row.\n")
	return plane.Visit(calm, "demo", func(group pipeline.Group) error {
		if err := group[:1].Reach(calm); err != nil {
			return err
		}
		return o.compare(calm, group[0])
	})
}

func (o *Options) compare(ctx context.Context, p *pipeline.Pipeline) error {
	p.Log = slog.New(slog.DiscardHandler)
	if _, err := p.Resume(ctx, nil); err != nil {
		return err
	}
	if err := p.Run(ctx, pipeline.RunOptions{UntilCaughtUp: true}); err != nil {
		return err
	}
	const listed = 20
	report, err := p.Verify(ctx, nil, pipeline.VerifyOptions{Limit: listed})
	if err != nil {
		return err
	}
	o.printf("%s", console.Report(report))
	return report.Err()
}

func (o *Options) printf(format string, args ...any) { _, _ = fmt.Fprintf(o.Out, format, args...) }

// makeFolder returns its absolute path.
func makeFolder(dir string) (string, error) {
	for _, name := range []string{"demo.yaml", "demo.db"} {
		if _, err := os.Lstat(filepath.Join(dir, name)); !errors.Is(err, os.ErrNotExist) {
			return "", config.Errorf(0, "%s already has a %s, or cannot be read; remove it, or choose another folder", dir, name)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

func startSource(ctx context.Context) (*asesim.Server, net.Addr, error) {
	source, err := asesim.New(asesim.Options{})
	if err != nil {
		return nil, nil, err
	}
	if err := source.Run(ctx, schema); err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	go func() { _ = source.Serve(listener) }() // it returns when the source is closed
	return source, listener.Addr(), nil
}

// replicate runs the control plane and the writes side by side until the time is up.
func (o *Options) replicate(ctx context.Context, plane *server.Server, source *asesim.Server) error {
	if o.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(o.Duration, cancel).Stop()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return plane.Serve(ctx) })
	group.Go(func() error { return trade(ctx, source) })
	return group.Wait()
}
