package logscan

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
)

const releaseSQL = "dbcc settrunc('ltm', 'ignore')"

// hold is this process's charge of the secondary truncation point.
type hold struct {
	// vouched is set once a target's state has shown that the point is this pipeline's.
	vouched atomic.Bool
	// warned is what status is to say, if anything.
	warned atomic.Pointer[string]

	mu sync.Mutex
	// sharers has the ID of each target that has not rested, by its address.
	sharers map[string]string
	// held is set while the point is ours to move. It is never set again unasked: whoever
	// has released it needs the room.
	held bool
	// moved is the last record that it was moved to, in that epoch.
	moved mark
	epoch int64
}

func (h *hold) warning() string {
	if text := h.warned.Load(); text != nil {
		return *text
	}
	return ""
}

func (c *Station) warnOfPoint(text string) {
	if c.hold.warned.Store(&text); text != "" {
		c.ledger.Warn(text)
	}
}

// readPoint returns the point's page, and whether it is set.
func (c *Station) readPoint(ctx context.Context) (page uint32, set bool, err error) {
	err = c.source.Rows(ctx, "dbcc gettrunc", func(q *ase.Query) { page, set = uint32(q.Int(0)), q.Int(1) != 0 })
	return page, set, err
}

// Hold implements [pipeline.LogHolder].
func (c *Capture) Hold(ctx context.Context, record func(context.Context) error) error {
	c.hold.mu.Lock()
	defer c.hold.mu.Unlock()
	_, set, err := c.readPoint(ctx)
	if err != nil {
		return err
	}
	if set && !c.hold.held && !c.owns(c.owner) {
		return errors.New(heldByAnother)
	}
	if err := record(ctx); err != nil {
		return err
	}
	if c.hold.vouched.Store(true); c.hold.sharers == nil {
		c.hold.sharers = map[string]string{}
	}
	c.hold.sharers[c.owner.Address] = c.owner.ID
	return c.takePoint(ctx, set)
}

// takePoint sets the point unless it is set. The hold's lock is held.
func (c *Station) takePoint(ctx context.Context, set bool) error {
	if err := c.saveClaim(c.hold.sharers); err != nil {
		return err
	}
	if !set {
		err := c.source.Exec(ctx, "dbcc settrunc('ltm', 'valid')")
		if err == nil {
			_, set, err = c.readPoint(ctx)
		}
		if err != nil {
			return fmt.Errorf("set the secondary truncation point: %w", err)
		} else if !set {
			return errors.New("dbcc gettrunc shows no secondary truncation point after it has been set; run `syphon selftest FILE`")
		}
		c.hold.moved = mark{}
		c.log.Info("the secondary truncation point is set, so the source keeps its log until it has been read")
	}
	c.hold.held = true
	c.warnOfPoint("")
	return nil
}

// regainPoint is for a table that begins after someone has released the point.
func (c *Station) regainPoint(ctx context.Context) error {
	c.hold.mu.Lock()
	defer c.hold.mu.Unlock()
	_, set, err := c.readPoint(ctx)
	switch {
	case err != nil, len(c.hold.sharers) == 0, set && c.hold.held:
		return err
	case set:
		return errors.New(heldByAnother)
	}
	return c.takePoint(ctx, false)
}

// Rest implements [pipeline.LogHolder]. The log is read on meanwhile, for as long as it is there.
func (c *Capture) Rest(ctx context.Context) (bool, error) {
	if !c.settings.LogScan.ReleaseOnPause {
		return false, nil
	}
	c.hold.mu.Lock()
	defer c.hold.mu.Unlock()
	delete(c.hold.sharers, c.owner.Address)
	if len(c.hold.sharers) == 0 {
		if err := c.release(ctx, "as source.logscan.release_on_pause says"); err != nil {
			return false, err
		}
		c.hold.vouched.Store(false)
		if err := c.dropClaim(); err != nil {
			return false, err
		}
	}
	c.owner.Holds = false
	return true, nil
}

// release is called with the hold's lock.
func (c *Station) release(ctx context.Context, why string) error {
	if !c.hold.held {
		return nil
	}
	if err := c.source.Exec(ctx, releaseSQL); err != nil {
		return fmt.Errorf("release the secondary truncation point: %w", err)
	}
	c.hold.held = false
	c.log.Warn("the secondary truncation point is released, " + why + "; a dump of the log before it has been read is now a gap")
	return nil
}

func (c *Station) keepPoint(ctx context.Context) {
	var measured time.Time
	for spooled.Pause(ctx, c.settings.LogScan.Advance, nil) {
		if err := errors.Join(c.advance(ctx), c.mindBacklog(ctx)); err != nil && ctx.Err() == nil {
			c.warnOfPoint("the secondary truncation point was not moved, so the source's log grows: " + err.Error())
		}
		if time.Since(measured) > 30*time.Second {
			measured = time.Now()
			held, _ := c.Held(ctx) // status says why not
			for _, warning := range held.Warnings {
				c.log.Warn(warning)
			}
		}
	}
}

// advance moves the point up to what would be read again after a crash.
func (c *Station) advance(ctx context.Context) error {
	h := &c.hold
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.held {
		return nil
	}
	page, set, err := c.readPoint(ctx)
	if err != nil {
		return err
	}
	if h.held = set; !set {
		c.warnOfPoint("the secondary truncation point has been released, so a dump of the log before it has been read is a gap; run the pipeline again to set it")
		return nil
	}
	if epoch := c.scanner.epoch.Load(); epoch != h.epoch {
		h.epoch, h.moved = epoch, mark{}
	}
	to := trailOf(c.ledger.Acknowledgeable()).from
	if c.host.proof.Advance != proof.ByPageID || to.ordinal <= h.moved.ordinal {
		return nil
	}
	if to.id.Page != page {
		if err := c.move(ctx, to); errors.Is(err, errGone) {
			return nil // a target is behind what an earlier run has let go
		} else if err != nil {
			return err
		}
	}
	h.moved = to
	c.warnOfPoint("")
	return nil
}

func (c *Station) move(ctx context.Context, to mark) error {
	if err := c.ledger.Spool.Sync(); err != nil {
		return err
	}
	// The page may have been freed and used again, and would then lie far ahead.
	if _, _, err := c.listFrom(ctx, c.source, to, 1); err != nil {
		return err
	}
	if err := c.source.Exec(ctx, fmt.Sprintf("dbcc settrunc('ltm', 'pageid', %d)", to.id.Page)); err != nil {
		return err
	}
	if page, set, err := c.readPoint(ctx); err != nil {
		return err
	} else if !set || page != to.id.Page {
		return fmt.Errorf("dbcc gettrunc shows page %d where %d was asked for; run `syphon selftest FILE`", page, to.id.Page)
	}
	if !c.settings.LogScan.DumpLog {
		return nil
	}
	if err := c.source.Exec(ctx, "dump transaction "+ase.Quote(c.settings.Endpoint.Database)+" with truncate_only"); err != nil && ctx.Err() == nil {
		c.ledger.Warn("the log could not be dumped", "error", err)
	}
	return nil
}

// mindBacklog counts the records that have been read, and that the point still keeps.
func (c *Station) mindBacklog(ctx context.Context) error {
	h := &c.hold
	h.mu.Lock()
	defer h.mu.Unlock()
	unknown := h.moved.ordinal == 0 && c.host.proof.Advance == proof.ByPageID
	records, limit := int64(c.scanner.reached.Load())-int64(h.moved.ordinal), int64(c.settings.MaxBacklog)
	switch {
	case !h.held, unknown, 2*records < limit:
	case records >= limit && c.settings.ReleaseWhenFull():
		if err := c.release(ctx, "as on_full says"); err != nil {
			return err
		}
		c.warnOfPoint(fmt.Sprintf("the source kept more than the max_backlog of %d log records, so the secondary truncation point has been released; dump the log, and run the pipeline again", limit))
	case records >= limit:
		c.warnOfPoint(fmt.Sprintf("the source keeps more than the max_backlog of %d log records, and its writers stop when the log is full; give the log room, set on_full to release, or tear the pipeline down", limit))
	default:
		c.warnOfPoint(fmt.Sprintf("the source keeps more than half of the max_backlog of %d log records", limit))
	}
	return nil
}

// Held implements [pipeline.LogGauge]. Pages need not be in the order of their numbers, so
// all of the log counts as ours unless they plainly are.
func (c *Station) Held(ctx context.Context) (held pipeline.HeldLog, err error) {
	server, err := c.source.Server(ctx)
	if err != nil {
		return held, err
	}
	var first, last, pages, free int64
	err = c.source.Rows(ctx, "select page, loginfo(db_id(), 'root_page') from "+logged.PointSQL, func(q *ase.Query) { first, last = max(q.Int(0), 1), q.Int(1) })
	if err != nil || first == 0 {
		return held, err
	}
	err = c.source.Rows(ctx, logged.LogPagesSQL, func(q *ase.Query) { pages, free = q.Int(0), q.Int(1) })
	if last >= first {
		pages = min(pages, last-first+1)
	}
	return logged.Held(pages, free, server.PageSize, c.settings.LogWarning), err
}
