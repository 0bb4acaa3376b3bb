// Package logscan captures changes from ASE's log, which it reads through the server's
// own `dbcc log` listing. It is experimental, and runs only on a build that `syphon
// selftest` has passed on.
//
// A scanner reads on from the last record that it has seen, and puts each committed
// transaction into the spool. An update of an unmarked table names only a page: the
// scanner then fetches that through the broker, and spools its rows' keys to be read
// again. Each poll ends with a beat, whose number is the source's clock before the poll,
// so nothing need be written. The rest is package spooled's.
package logscan

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// Options are what a Station takes from its process.
type Options struct {
	// Addresses are those of the file's targets.
	Addresses []string
	StateDir  string
	Log       *slog.Logger
	Brokers   broker.Dialer
	Proofs    proof.Store
	// Listing, if set, is given the text of each `dbcc log`.
	Listing io.Writer
}

// Station reads the log for all the targets of one pipeline. It implements
// [pipeline.LogGauge] and [pipeline.Installer].
type Station struct {
	options  Options
	source   *ase.Source
	config   *config.Pipeline
	settings *config.Source
	log      *slog.Logger
	// dir is the spool's, and empty if there is no place for it.
	dir   string
	share spooled.Share
	hold  hold
	// hurry asks the scanner, if there is one, for a beat.
	hurry hurry

	// The rest is set by open.
	host   host
	ledger *spooled.Ledger
	// reader has the one connection through which the log is read.
	reader *ase.Source
	// disk is nil when the file has the tables marked.
	disk    *disk
	scanner *scanner
	stop    context.CancelFunc
	running sync.WaitGroup
	// turn is held to write to the spool, and to change which tables are kept in it.
	turn chan struct{}
	// sampled has the ids of the tables whose pages have been compared with their rows.
	sampled sync.Map
	// unsampled has a *deferredSample for each of the others, by its id.
	unsampled sync.Map
}

// Capture implements [pipeline.LogCapture] and [pipeline.LogHolder] for one target.
type Capture struct {
	*Station
	// view is the file as the target sees it.
	view *config.Pipeline

	// The rest is set by Open.
	*spooled.Reader
	account *spooled.Account
	owner   pipeline.Owner
	// objects has the id under which each table is kept, by its change.Name.
	objects sync.Map
	// keys has the keyIndex of each that is attached, by that id.
	keys sync.Map
}

var (
	_ pipeline.LogCapture  = (*Capture)(nil)
	_ pipeline.LogHolder   = (*Capture)(nil)
	_ pipeline.HoldAdopter = (*Station)(nil)
	_ pipeline.Installer   = (*Station)(nil)
)

// New returns the station of a pipeline, and touches nothing.
func New(source *ase.Source, cfg *config.Pipeline, options Options) *Station {
	return &Station{
		options: options, source: source, config: cfg, settings: &cfg.Source, log: options.Log, dir: spooled.Dir(cfg, options.StateDir),
		hurry: hurry{wake: make(chan struct{}, 1)}, turn: make(chan struct{}, 1),
	}
}

// For returns the capture of one of the pipeline's targets.
func (c *Station) For(view *config.Pipeline) *Capture { return &Capture{Station: c, view: view} }

func (c *Station) open(ctx context.Context) (err error) {
	if c.host, err = c.readHost(ctx); err != nil {
		return err
	}
	if c.host.proof == nil {
		return errors.New(unproven)
	}
	single := *c.settings
	single.Connections, single.ReadTimeout = 1, max(single.ReadTimeout, single.LogScan.Timeout)
	if c.reader, err = ase.New(&single); err != nil {
		return err
	}
	if c.disk = nil; !c.settings.LogScan.Mark {
		c.disk, err = c.openDisk(c.host)
	}
	if err == nil {
		c.ledger, err = spooled.Open(ctx, c.dir, format, c.config, c.log)
	}
	if err != nil {
		c.disconnect()
		return err
	}
	c.sampled.Clear()
	c.unsampled.Clear()
	c.scanner, c.stop = newScanner(c), func() {}
	return nil
}

func (c *Station) disconnect() {
	if c.reader.Close(); c.disk != nil {
		c.disk.devices.Close()
	}
}

// shut moves the point once more, since a short run may never have reached the timer.
func (c *Station) shut() error {
	c.stop()
	c.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second+tellPatience)
	defer cancel()
	if err := c.advance(ctx); err != nil {
		c.log.Warn("the truncation point was not moved", "error", err)
	}
	c.disconnect()
	return c.ledger.Close()
}

// inTurn runs work while nothing else writes to the spool.
func (c *Station) inTurn(ctx context.Context, work func() error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Open implements [pipeline.LogCapture].
func (c *Capture) Open(ctx context.Context, owner pipeline.Owner, stored map[change.Name]pipeline.Position) error {
	if err := c.share.Join(func() error { return c.open(ctx) }); err != nil {
		return err
	}
	c.owner = owner
	err := c.inTurn(ctx, func() error {
		// The point must not move while the ledger takes a late target for one with a gap.
		c.hold.mu.Lock()
		defer c.hold.mu.Unlock()
		c.hold.learn(owner)
		c.account, _ = c.ledger.Enrol(c.view.Target.Name, func(a *spooled.Account) error {
			for name, text := range stored {
				// One that cannot be read is for its table to report.
				if at, was, err := parsePosition(text); err == nil {
					c.objects.Store(name, was.object)
					a.Hold(nameOf(name, was.object), at)
					c.scanner.remember(at.Epoch, at.Point)
				}
			}
			return nil
		})
		c.goBack(ctx)
		return nil
	})
	if err != nil {
		return errors.Join(err, c.share.Leave(c.shut))
	}
	c.Reader = c.account.NewReader(spooled.Options{Origin: origin{c}, Source: c.source, Config: c.view, Codec: charset.UTF8, IDSize: math.MaxInt})
	return nil
}

// goBack has the spool filled again for a target that comes late, as after a takeover,
// if the source still has what it needs.
func (c *Station) goBack(ctx context.Context) {
	at, served := c.ledger.Earliest()
	for trying := !served; trying; {
		_, _, err := c.listFrom(ctx, c.source, trailOf(at.Resume).from, 1)
		if err == nil {
			c.log.Info("reading the log again from an earlier position")
			c.ledger.StartOver()
		}
		trying = change.IsTransient(err) && spooled.Pause(ctx, time.Second, nil)
	}
}

// Receive implements [pipeline.LogCapture].
func (c *Capture) Receive(ctx context.Context) {
	c.share.Receive(func() {
		ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
		for _, work := range []func(context.Context){c.scanner.run, c.ledger.Keep, c.keepPoint, c.writeHeartbeats} {
			c.running.Go(contain.Func(ctx, func() { work(ctx) }))
		}
		c.log.Info("reading the log with dbcc log", "marked", c.settings.LogScan.Mark, "spool", c.dir)
	})
}

// Close implements [pipeline.LogCapture].
func (c *Capture) Close() error {
	c.Reader.Close()
	c.account.Leave()
	return c.share.Leave(c.shut)
}

// Discard implements [pipeline.LogGauge].
func (c *Station) Discard(ctx context.Context) error {
	if p, err := c.sight(ctx); err != nil {
		return err
	} else if c.claimedHere(p) {
		return errors.New("this pipeline's secondary truncation point is still set, so the source's log grows; stop the pipeline, and run `syphon teardown --force FILE`")
	}
	if err := c.dropClaim(); err != nil {
		return err
	}
	return spooled.Discard(ctx, c.dir)
}

// Forget implements [pipeline.LogCapture].
func (c *Capture) Forget(table change.Name) {
	if object, kept := c.objects.Load(table); kept {
		c.account.Forget(logName(object.(int32)))
	}
}

// Report implements [pipeline.LogCapture].
func (c *Capture) Report() (*pipeline.LogReport, <-chan struct{}) {
	report, beaten := c.account.Report()
	behind, err := c.scanner.condition()
	if report.Behind = behind; report.Trouble == "" && err != nil {
		report.Trouble = err.Error()
	} else if report.Trouble == "" {
		report.Trouble = c.hold.warning()
	}
	return report, beaten
}

// logName goes by the object's id, as the log does, so a passing rename loses nothing.
func logName(object int32) string { return strconv.Itoa(int(object)) }

func nameOf(table change.Name, object int32) spooled.Name {
	return spooled.Name{Source: table, Log: logName(object)}
}

func (c *Station) excludes(login string) bool { return slices.Contains(c.settings.ExcludeUsers, login) }

// origin implements [spooled.Origin].
type origin struct{ *Capture }

func (o origin) Refill()                   { o.scanner.retry() }
func (o origin) Excludes(user []byte) bool { return o.excludes(string(user)) }

func (o origin) Trouble() error {
	_, err := o.scanner.condition()
	return err
}

func (o origin) Markings(ctx context.Context) (map[int64]spooled.Marking, error) {
	var objects []int32
	for _, object := range o.objects.Range {
		objects = append(objects, object.(int32))
	}
	shapes, err := o.host.readShapes(ctx, o.source, objects)
	markings := make(map[int64]spooled.Marking, len(shapes))
	for object, s := range shapes {
		if key, attached := o.keys.Load(object); attached {
			markings[int64(object)] = spooled.Marking{Name: s.name, Token: s.marking(key.(string)).String()}
		}
	}
	return markings, err
}
