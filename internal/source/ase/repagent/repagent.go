// Package repagent captures changes from ASE's log, which the server's own
// Replication Agent sends to us as LTL.
//
// A receiver puts each committed transaction into the spool, and answers the agent
// with how far the log may be truncated. The rest is package spooled's.
package repagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/spool"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
	"github.com/syphon-cdc/syphon/internal/wire/ltl"
)

var format = spooled.Format{Name: "ltl1", PlaceSize: ltl.PlaceSize}

// idDigits is the part of a transaction's id before the names of server and database,
// which are always the same.
const idDigits = 20

func placeOf(q ltl.OQID) spool.Position { return spool.Position(q[:ltl.PlaceSize]) }

// Station receives the log for all the targets of one pipeline. It implements
// [pipeline.LogGauge] and [pipeline.Installer].
type Station struct {
	source   *ase.Source
	config   *config.Pipeline
	settings *config.Source
	log      *slog.Logger
	// dir is the spool's, and empty if there is no place for it.
	dir string
	// addresses are those of the file's targets, and ids has the ID of each that is open.
	// One that is not may be adopted with another.
	addresses []string
	ids       sync.Map
	share     spooled.Share

	// home is the owner of our tables on the source, once they have been found.
	homeMu sync.Mutex
	home   string

	// The rest is set by open.
	codec   *charset.Charset
	ledger  *spooled.Ledger
	link    *link
	beats   *beater
	stop    context.CancelFunc
	running sync.WaitGroup

	establishing sync.Mutex
}

// Capture implements [pipeline.LogCapture] for one target.
type Capture struct {
	*Station
	// view is the file as the target sees it.
	view *config.Pipeline

	// The rest is set by Open.
	*spooled.Reader
	account *spooled.Account
	address string
}

var (
	_ pipeline.LogCapture = (*Capture)(nil)
	_ pipeline.Installer  = (*Station)(nil)
)

// New returns the station of a pipeline whose targets have those addresses, and touches nothing.
func New(source *ase.Source, cfg *config.Pipeline, addresses []string, stateDir string, log *slog.Logger) *Station {
	return &Station{source: source, config: cfg, settings: &cfg.Source, addresses: addresses, log: log, dir: spooled.Dir(cfg, stateDir)}
}

// For returns the capture of one of the pipeline's targets.
func (c *Station) For(view *config.Pipeline) *Capture { return &Capture{Station: c, view: view} }

// user is the agent's login, by which a database shows whose it is.
func (c *Station) user() string { return "syphon_" + ase.Digest(8, c.config.Name) }

// ServerName is the pipeline's name in the source's interfaces file.
func ServerName(cfg *config.Pipeline) string {
	return cmp.Or(cfg.Source.RepAgent.Server, "SYPHON_"+strings.ToUpper(ase.Digest(8, cfg.Name)))
}

func (c *Station) server() string { return ServerName(c.config) }

func (c *Station) open(ctx context.Context) error {
	server, err := c.source.Server(ctx)
	if err != nil {
		return err
	}
	c.codec = server.Codec
	if c.ledger, err = spooled.Open(ctx, c.dir, format, c.config, c.log); err != nil {
		return err
	}
	var listener net.Listener
	err = spooled.UntilFree(ctx, syscall.EADDRINUSE, func() (err error) {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", c.settings.RepAgent.Listen)
		return err
	})
	if err != nil {
		return errors.Join(fmt.Errorf("%w; give source.repagent.listen a free port of this host", err), c.ledger.Close())
	}
	c.link, c.beats = &link{Station: c, listener: listener}, newBeater(c)
	c.stop = func() { _ = listener.Close() }
	return nil
}

func (c *Station) shut() error {
	c.stop()
	c.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	c.warnOfStrangers(ctx)
	return c.ledger.Close()
}

// Open implements [pipeline.LogCapture].
func (c *Capture) Open(ctx context.Context, owner pipeline.Owner, stored map[change.Name]pipeline.Position) (err error) {
	if err := c.share.Join(func() error { return c.open(ctx) }); err != nil {
		return err
	}
	c.address = owner.Address
	c.ids.Store(c.address, owner.ID)
	c.account, err = c.ledger.Enrol(c.view.Target.Name, func(a *spooled.Account) error {
		var starting []change.Name
		for name, text := range stored {
			// One that cannot be read is for its table to report.
			if at, err := format.Parse(text); err == nil {
				a.Hold(c.name(name), at)
			} else if text == "" {
				starting = append(starting, name)
			}
		}
		return c.awaitStarts(ctx, a, starting)
	})
	if err != nil {
		return errors.Join(err, c.leave())
	}
	c.Reader = c.account.NewReader(spooled.Options{Origin: origin{c.Station}, Source: c.source, Config: c.view, Codec: c.codec, IDSize: idDigits})
	return nil
}

// Receive implements [pipeline.LogCapture].
func (c *Capture) Receive(ctx context.Context) {
	c.share.Receive(func() {
		c.link.lost = time.Now()
		ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
		for _, work := range []func(context.Context){c.link.serve, c.beats.run, c.ledger.Keep, (&minder{Station: c.Station}).run} {
			c.running.Go(contain.Func(ctx, func() { work(ctx) }))
		}
		c.log.Info("listening for the Replication Agent", "address", c.link.listener.Addr(), "spool", c.dir)
	})
}

// Close implements [pipeline.LogCapture].
func (c *Capture) Close() error {
	c.Reader.Close()
	c.account.Leave()
	return c.leave()
}

func (c *Capture) leave() error {
	defer c.ids.Delete(c.address)
	return c.share.Leave(c.shut)
}

// Discard implements [pipeline.LogGauge].
func (c *Station) Discard(ctx context.Context) error { return spooled.Discard(ctx, c.dir) }

// Forget implements [pipeline.LogCapture].
func (c *Capture) Forget(table change.Name) { c.account.Forget(c.logName(table)) }

// Report implements [pipeline.LogCapture].
func (c *Capture) Report() (*pipeline.LogReport, <-chan struct{}) {
	report, beaten := c.account.Report()
	if report.Behind = c.beats.overdue(report.Beat); report.Trouble == "" {
		if err := c.link.trouble(); err != nil {
			report.Trouble = err.Error()
		}
	}
	return report, beaten
}

// encode gives a name as the log has it. The source has no name that does not encode.
func (c *Station) encode(name string) []byte {
	raw, _ := c.codec.AppendEncode(nil, []byte(name))
	return raw
}

func (c *Station) logName(table change.Name) string {
	return string(spooled.AppendName(nil, c.encode(table.Schema), c.encode(table.Table)))
}

func (c *Station) name(table change.Name) spooled.Name {
	return spooled.Name{Source: table, Log: c.logName(table)}
}
