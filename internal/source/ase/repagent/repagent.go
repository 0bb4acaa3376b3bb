// Package repagent captures changes from ASE's log, which the server's own
// Replication Agent sends to us as LTL.
//
// A receiver puts each committed transaction into the spool, and answers the agent
// with how far the log may be truncated. A reader takes the transactions from there
// for the tables that are ready for them. A position is a commit's place in the log,
// so it means the same to any spool: one that is new, or has lost its tail, is filled
// again by the agent, and serves each table whose position it reaches back to.
package repagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/spool"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// handOverTime is how long a process that has been fenced may take to let go of the
// spool and the port.
const handOverTime = 15 * time.Second

// Capture implements [pipeline.LogCapture] and [pipeline.Installer] for one pipeline.
type Capture struct {
	source   *ase.Source
	config   *config.Pipeline
	settings *config.Source
	log      *slog.Logger
	// dir is the spool's, and empty if there is no place for it.
	dir string

	// home is the owner of our tables on the source, once they have been found.
	homeMu sync.Mutex
	home   string

	// The rest is set by Open.
	owner   pipeline.Owner
	codec   *charset.Charset
	ledger  *ledger
	link    *link
	reader  *reader
	beats   *beater
	stop    context.CancelFunc
	running sync.WaitGroup

	establishing sync.Mutex
	warned       sync.Map // of time.Time, by message
}

var (
	_ pipeline.LogCapture = (*Capture)(nil)
	_ pipeline.Installer  = (*Capture)(nil)
)

// New returns the capture of a pipeline, and touches nothing.
func New(source *ase.Source, cfg *config.Pipeline, stateDir string, log *slog.Logger) *Capture {
	c := &Capture{source: source, config: cfg, settings: &cfg.Source, log: log, dir: cfg.Source.Spool.Dir}
	if e := cfg.Source.Endpoint; c.dir == "" && stateDir != "" {
		c.dir = filepath.Join(stateDir, "spool-"+ase.Digest(16, cfg.Name, e.Addr(), e.Database))
	}
	return c
}

// user is the agent's login, by which a database shows whose it is.
func (c *Capture) user() string { return "syphon_" + ase.Digest(8, c.config.Name) }

// ServerName is the pipeline's name in the source's interfaces file.
func ServerName(cfg *config.Pipeline) string {
	return cmp.Or(cfg.Source.RepAgent.Server, "SYPHON_"+strings.ToUpper(ase.Digest(8, cfg.Name)))
}

func (c *Capture) server() string { return ServerName(c.config) }

// Open implements [pipeline.LogCapture].
func (c *Capture) Open(ctx context.Context, owner pipeline.Owner, stored map[change.Name]pipeline.Position) error {
	server, err := c.source.Server(ctx)
	if err != nil {
		return err
	}
	c.owner, c.codec = owner, server.Codec
	store, err := c.openSpool(ctx)
	if err != nil {
		return err
	}
	var listener net.Listener
	err = untilFree(ctx, syscall.EADDRINUSE, func() (err error) {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", c.settings.RepAgent.Listen)
		return err
	})
	if err != nil {
		return errors.Join(fmt.Errorf("%w; give source.repagent.listen a free port of this host", err), store.Close())
	}
	c.ledger = newLedger(store, c.settings, c.log)
	var starting []change.Name
	for name, text := range stored {
		// One that cannot be read is for its table to report.
		if at, err := parsePosition(text); err == nil {
			c.ledger.hold(c.ledger.tally(name, c.logName(name)), at)
		} else if text == "" {
			starting = append(starting, name)
		}
	}
	if err := c.awaitStarts(ctx, starting); err != nil {
		return errors.Join(err, listener.Close(), store.Close())
	}
	c.link, c.reader, c.beats = &link{Capture: c, listener: listener}, newReader(c), newBeater(c)
	c.stop = func() { _ = listener.Close() }
	return nil
}

// Receive implements [pipeline.LogCapture].
func (c *Capture) Receive(ctx context.Context) {
	c.link.lost = time.Now()
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, work := range []func(context.Context){c.link.serve, c.beats.run, c.ledger.keep, (&minder{Capture: c}).run} {
		c.running.Go(func() { work(ctx) })
	}
	c.log.Info("listening for the Replication Agent", "address", c.link.listener.Addr(), "spool", c.dir)
}

func (c *Capture) openSpool(ctx context.Context) (store *spool.Spool, err error) {
	if c.dir == "" {
		return nil, errors.New("there is no folder for the spool; give one with --state, or source.spool.dir")
	}
	err = untilFree(ctx, spool.ErrLocked, func() (err error) {
		store, err = spool.Open(c.dir, int64(c.settings.Spool.Limit))
		return err
	})
	if errors.Is(err, spool.ErrLocked) {
		err = fmt.Errorf("%w, and each pipeline needs a folder of its own", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; choose another with source.spool.dir or --state", err)
	}
	if label := store.Label(); label != "" && !strings.HasPrefix(label, spoolFormat) {
		return nil, errors.Join(fmt.Errorf("the spool in %s was written by another version or capture; use that one, or choose another source.spool.dir", c.dir), store.Close())
	}
	return store, nil
}

func untilFree(ctx context.Context, busy error, take func() error) error {
	for deadline := time.Now().Add(handOverTime); ; {
		if err := take(); !errors.Is(err, busy) || time.Now().After(deadline) || !pause(ctx, 20*time.Millisecond, nil) {
			return err
		}
	}
}

// pause waits for that long, or for wake. It reports false once ctx has ended.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Close implements [pipeline.LogCapture].
func (c *Capture) Close() error {
	c.stop()
	c.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	c.warnOfStrangers(ctx)
	c.reader.spool.Close()
	return errors.Join(c.ledger.trim(), c.ledger.spool.Close())
}

// Discard implements [pipeline.LogGauge].
func (c *Capture) Discard(ctx context.Context) error {
	if c.dir == "" {
		return nil
	}
	if err := untilFree(ctx, spool.ErrLocked, func() error { return spool.Remove(c.dir) }); err != nil {
		return fmt.Errorf("remove the spool in %s: %w; stop the pipeline, and run this again", c.dir, err)
	}
	return nil
}

// Forget implements [pipeline.LogCapture].
func (c *Capture) Forget(table change.Name) { c.ledger.forget(c.logName(table)) }

// Report implements [pipeline.LogCapture].
func (c *Capture) Report() (*pipeline.LogReport, <-chan struct{}) {
	report, beaten := c.ledger.report()
	if report.Behind = c.beats.overdue(report.Beat); report.Trouble == "" {
		if err := c.link.trouble(); err != nil {
			report.Trouble = err.Error()
		}
	}
	return report, beaten
}

// encode gives a name as the log has it. The source has no name that does not encode.
func (c *Capture) encode(name string) []byte {
	raw, _ := c.codec.AppendEncode(nil, []byte(name))
	return raw
}

func (c *Capture) logName(table change.Name) string {
	return string(appendName(nil, c.encode(table.Schema), c.encode(table.Table)))
}

// warn logs each message at most twice a minute.
func (c *Capture) warn(message string, args ...any) {
	if last, ok := c.warned.Load(message); !ok || time.Since(last.(time.Time)) > 30*time.Second {
		c.warned.Store(message, time.Now())
		c.log.Warn(message, args...)
	}
}
