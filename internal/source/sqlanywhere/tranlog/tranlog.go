// Package tranlog captures changes from SQL Anywhere's transaction log, which SAP's
// dbtran translates into SQL. It installs nothing on the source.
//
// A poller asks the server how far the log has come, runs dbtran if something has been
// committed, and puts the transactions into the spool. Each poll ends with a beat, whose
// number is the offset below which every commit has been read. The rest is package
// spooled's.
package tranlog

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/source/sqlanywhere"
	"github.com/syphon-cdc/syphon/internal/sqlany"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// Station reads the log for all the targets of one pipeline. It implements
// [pipeline.LogGauge] and [pipeline.Installer].
type Station struct {
	source   *sqlanywhere.Source
	config   *config.Pipeline
	settings *config.Source
	log      *slog.Logger
	// dir is the spool's, and empty if there is no place for it.
	dir   string
	share spooled.Share

	// The rest is set by open.
	ledger   *spooled.Ledger
	database *sqlany.Database
	poller   *poller
	stop     context.CancelFunc
	running  sync.WaitGroup

	// looking is held from a look at the log until the ledger has been told, or asked,
	// which tables are kept from there. It guards the rest.
	looking sync.Mutex
	epoch   epoch
	// established is set once the source has been asked about the epoch.
	established bool
}

// Capture implements [pipeline.LogCapture] for one target.
type Capture struct {
	*Station
	// view is the file as the target sees it.
	view *config.Pipeline

	// The rest is set by Open.
	*spooled.Reader
	account *spooled.Account
}

var (
	_ pipeline.LogCapture = (*Capture)(nil)
	_ pipeline.Installer  = (*Station)(nil)
)

// New returns the station of a pipeline, and touches nothing.
func New(source *sqlanywhere.Source, cfg *config.Pipeline, stateDir string, log *slog.Logger) *Station {
	return &Station{source: source, config: cfg, settings: &cfg.Source, log: log, dir: spooled.Dir(cfg, stateDir)}
}

// For returns the capture of one of the pipeline's targets.
func (c *Station) For(view *config.Pipeline) *Capture { return &Capture{Station: c, view: view} }

func (c *Station) open(ctx context.Context) (err error) {
	if c.database, err = c.source.DB().Database(ctx); err != nil {
		return err
	}
	if c.ledger, err = spooled.Open(ctx, c.dir, format, c.config, c.log); err != nil {
		return err
	}
	c.established, c.poller, c.stop = false, newPoller(c), func() {}
	return nil
}

func (c *Station) shut() error {
	c.stop()
	c.running.Wait()
	return errors.Join(os.RemoveAll(c.workDir()), c.ledger.Close())
}

// Open implements [pipeline.LogCapture].
func (c *Capture) Open(ctx context.Context, _ pipeline.Owner, stored map[change.Name]pipeline.Position) (err error) {
	if err := c.share.Join(func() error { return c.open(ctx) }); err != nil {
		return err
	}
	c.looking.Lock()
	defer c.looking.Unlock()
	c.account, _ = c.ledger.Enrol(c.view.Target.Name, func(a *spooled.Account) error {
		for name, text := range stored {
			// One that cannot be read is for its table to report.
			if at, err := format.Parse(text); err == nil {
				a.Hold(nameOf(name), at)
			}
		}
		return nil
	})
	if !c.established {
		c.epoch = latestEpoch(c.ledger.BeatsSeen())
	}
	c.Reader = c.account.NewReader(spooled.Options{Origin: origin{c.Station}, Source: c.source, Config: c.view, Codec: charset.UTF8, IDSize: math.MaxInt})
	return nil
}

// Receive implements [pipeline.LogCapture].
func (c *Capture) Receive(ctx context.Context) {
	c.share.Receive(func() {
		ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
		c.running.Go(contain.Func(ctx, func() { c.poller.run(ctx) }))
		c.running.Go(contain.Func(ctx, func() { c.ledger.Keep(ctx) }))
	})
}

// Close implements [pipeline.LogCapture].
func (c *Capture) Close() error {
	c.Reader.Close()
	c.account.Leave()
	return c.share.Leave(c.shut)
}

// workDir holds the translation that is being read.
func (c *Station) workDir() string { return filepath.Join(c.dir, "dbtran-output") }

// Discard implements [pipeline.LogGauge].
func (c *Station) Discard(ctx context.Context) error {
	err := spooled.Discard(ctx, c.dir)
	if err != nil || c.dir == "" {
		return err
	}
	// A process that was killed has left a translation, which kept the folder.
	return errors.Join(os.RemoveAll(c.workDir()), spooled.Discard(ctx, c.dir))
}

// Forget implements [pipeline.LogCapture].
func (c *Capture) Forget(table change.Name) { c.account.Forget(nameOf(table).Log) }

// Report implements [pipeline.LogCapture].
func (c *Capture) Report() (*pipeline.LogReport, <-chan struct{}) {
	report, beaten := c.account.Report()
	behind, err := c.poller.condition()
	if report.Behind = behind; report.Trouble == "" && err != nil {
		report.Trouble = err.Error()
	}
	return report, beaten
}

// nameOf folds the name, since SQL Anywhere's ignore letter case.
func nameOf(table change.Name) spooled.Name {
	return spooled.Name{Source: table, Log: string(spooled.AppendName(nil, []byte(strings.ToLower(table.Schema)), []byte(strings.ToLower(table.Table))))}
}

// origin implements [spooled.Origin].
type origin struct{ *Station }

func (o origin) Refill() { o.poller.retry() }

func (o origin) Trouble() error {
	_, err := o.poller.condition()
	return err
}

// Excludes does again what dbtran has been asked to, for a spool that was filled before
// the user was listed.
func (o origin) Excludes(user []byte) bool {
	return slices.ContainsFunc(o.settings.ExcludeUsers, func(name string) bool { return strings.EqualFold(name, string(user)) })
}

func (o origin) Markings(ctx context.Context) (map[int64]spooled.Marking, error) {
	objects, err := o.source.ListNamed(ctx, func(string) bool { return true }) // a selftest's too
	markings := make(map[int64]spooled.Marking, len(objects))
	for _, object := range objects {
		markings[object.ID] = spooled.Marking{Name: object.Name, Token: markingOf(object)}
	}
	return markings, err
}

// markingOf tells a table from a later one of the same name.
func markingOf(o pipeline.Object) string { return strconv.FormatInt(o.ID, 10) }
