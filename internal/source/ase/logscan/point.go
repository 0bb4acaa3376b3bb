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

const (
	releaseSQL = "dbcc settrunc('ltm', 'ignore')"
	// unreadRecordSize turns a log that cannot be read into records. Most are smaller.
	unreadRecordSize = 256

	heldByAnother = "another product or pipeline holds the database's secondary truncation point, and ASE has only one; use `capture: triggers`, or release the point if nothing needs it; " +
		"if you are sure that it is this pipeline's, run `syphon setup --adopt FILE`"
	heldForAnother = "the database's secondary truncation point was set by a pipeline of this name for another target, or for one that has lost its state; " +
		"unless that pipeline still needs it, keep it with `syphon setup --adopt FILE`, or release it with `syphon teardown --force FILE`"
)

// hold is this process's charge of the secondary truncation point.
type hold struct {
	// warned is what status is to say, if anything.
	warned atomic.Pointer[string]

	mu sync.Mutex
	// sharers has each target that has not rested, by its address.
	sharers map[string]*sharer
	// heard has what the targets' states have said, some of which may be out of date.
	heard []stand
	// held is set while the point is ours to move. It is never set again unasked: whoever
	// has released it needs the room.
	held  bool
	stand stand
	// moved is the last record that this process has moved it to, in the stand's epoch.
	moved mark
	// sent is that of the last move which it has asked for.
	sent mark
	// reached is the scanner's, when the backlog was last counted.
	reached uint64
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

// Hold implements [pipeline.LogHolder].
func (c *Capture) Hold(ctx context.Context, record func(context.Context, string) error) error {
	h := &c.hold
	h.mu.Lock()
	defer h.mu.Unlock()
	p, err := c.look(ctx)
	if err != nil {
		return err
	}
	at, ours := c.recognise(p, c.owner)
	if p.agent || p.set && !ours {
		return errors.New(c.notOurs(p))
	} else if !p.set {
		at = stand{Setting: p.now}
	}
	if err := record(ctx, at.text()); err != nil {
		return err
	}
	if h.sharers == nil {
		h.sharers = map[string]*sharer{}
	}
	h.sharers[c.owner.Address] = &sharer{id: c.owner.ID, record: record, told: at.text()}
	return c.takePoint(ctx, at)
}

// takePoint sets the point if the stand says so. The hold's lock is held.
func (c *Station) takePoint(ctx context.Context, at stand) error {
	if at.Setting != 0 {
		if err := c.note(ctx, at); err != nil {
			return err
		}
		var p sighting
		err := c.source.Exec(ctx, "dbcc settrunc('ltm', 'valid')")
		if err == nil {
			p, err = c.readPoint(ctx)
		}
		if err != nil {
			return fmt.Errorf("set the secondary truncation point: %w", err)
		} else if !p.set {
			return errors.Join(errors.New("dbcc gettrunc shows no secondary truncation point after it has been set; run `syphon selftest FILE`"), c.disown(ctx))
		}
		at, c.hold.moved = stand{spot: p.spot}, mark{}
		c.log.Info("the secondary truncation point is set, so the source keeps its log until it has been read")
	}
	// The backlog of a point that is new to us begins with what has yet to be read.
	if reached := c.scanner.reached.Load(); at.Epoch == 0 && reached != 0 {
		at.Epoch, at.Ordinal = c.scanner.epoch.Load(), reached
	}
	c.hold.held = true
	c.warnOfPoint("")
	return c.note(ctx, at)
}

// look reads the point, and gives up the claim if it is not where we left it. The hold's
// lock is held.
func (c *Station) look(ctx context.Context) (sighting, error) {
	p, err := c.readPoint(ctx)
	if err != nil || !c.hold.held {
		return p, err
	}
	at, ours := c.hold.stand.confirm(p)
	switch {
	case ours:
		// The last record shows the point to be ours too, and a full disk must not keep it from being released.
		if err := c.note(ctx, at); err != nil {
			c.ledger.Warn("the record of the secondary truncation point is not up to date", "error", err)
		}
		return p, nil
	case p.agent:
		c.warnOfPoint("a Replication Agent has been enabled, so the secondary truncation point is left to it, and a dump of the log before it has been read is a gap; use `capture: triggers`, or disable the agent")
	case p.set:
		c.warnOfPoint("someone else has set or moved the secondary truncation point, so it is left alone, and a dump of the log before it has been read may be a gap; " +
			"if nothing else uses it the log now only grows, so run `syphon setup --adopt FILE`, and the pipeline again")
	default:
		c.warnOfPoint("the secondary truncation point has been released, so a dump of the log before it has been read is a gap; run the pipeline again to set it")
	}
	return p, c.disown(ctx)
}

// disown drops every record that the point is ours. The hold's lock is held.
func (c *Station) disown(ctx context.Context) error {
	c.hold.held, c.hold.stand, c.hold.heard = false, stand{}, nil
	c.tell(ctx)
	return c.dropClaim()
}

// regainPoint is for a table that begins after someone has released the point.
func (c *Station) regainPoint(ctx context.Context) error {
	c.hold.mu.Lock()
	defer c.hold.mu.Unlock()
	p, err := c.look(ctx)
	if err != nil || len(c.hold.sharers) == 0 || c.hold.held {
		return err
	}
	at, ours := c.hold.stand.confirm(p)
	if p.agent || p.set && !ours {
		return errors.New(heldByAnother)
	} else if !p.set {
		at = stand{Setting: p.now}
	}
	return c.takePoint(ctx, at)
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
	}
	c.owner.Hold = ""
	return true, nil
}

// release is called with the hold's lock.
func (c *Station) release(ctx context.Context, why string) error {
	// A stop may have come between setting the point and seeing it set.
	if !c.hold.held && c.hold.stand.Setting != 0 {
		p, err := c.readPoint(ctx)
		if err != nil {
			return err
		}
		_, c.hold.held = c.hold.stand.confirm(p)
	}
	if !c.hold.held {
		return nil
	}
	p, err := c.look(ctx)
	if err != nil || !c.hold.held {
		return err
	}
	if err = c.source.Exec(ctx, p.guarded(releaseSQL)); err == nil {
		p, err = c.readPoint(ctx)
	}
	if _, left := c.hold.stand.confirm(p); err == nil && left {
		err = errors.New("dbcc gettrunc still shows it; run `syphon selftest FILE`")
	}
	if err != nil {
		return fmt.Errorf("release the secondary truncation point: %w", err)
	}
	c.log.Warn("the secondary truncation point is released, " + why + "; a dump of the log before it has been read is now a gap")
	return c.disown(ctx)
}

func (c *Station) keepPoint(ctx context.Context) {
	var measured time.Time
	for spooled.Pause(ctx, c.settings.LogScan.Advance, nil) {
		for _, work := range []func(context.Context) error{c.advance, c.mindBacklog} {
			if err := work(ctx); err != nil && ctx.Err() == nil {
				c.warnOfPoint("the secondary truncation point was not moved, so the source's log grows: " + err.Error())
			}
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
		c.tell(ctx) // a target may have been down when the claim was dropped
		return nil
	}
	switch began, epoch := c.scanner.began.Load(), c.scanner.epoch.Load(); {
	case began == 0, epoch == h.stand.Epoch:
	case h.stand.Epoch == 0: // it was taken before the scanner knew its place
		h.stand.Epoch, h.stand.Ordinal, h.moved = epoch, began, mark{}
	default:
		h.stand.Epoch, h.stand.Ordinal, h.stand.NextOrdinal, h.moved = epoch, 0, 0, mark{}
	}
	p, err := c.look(ctx)
	if err != nil || !h.held {
		return err
	}
	to := trailOf(c.ledger.Acknowledgeable()).from
	if c.host.proof.Advance != proof.ByPageID || to.ordinal <= h.moved.ordinal {
		return nil
	}
	// A move that went unanswered may yet take effect, so its record stands until it has been made.
	if h.stand.Next == h.sent.id.Page && h.stand.NextOrdinal == h.sent.ordinal && 0 < h.sent.ordinal && h.sent.ordinal < to.ordinal {
		to = h.sent
	}
	if to.id.Page != p.Page {
		if err := c.move(ctx, to); errors.Is(err, errGone) || errors.Is(err, pipeline.ErrFenced) {
			return nil // a target is behind what an earlier run has let go, or another run has taken over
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
	at := c.hold.stand
	at.Next, at.NextOrdinal, c.hold.sent = to.id.Page, to.ordinal, to
	if err := c.note(ctx, at); err != nil {
		return err
	} else if c.hold.superseded() {
		return pipeline.ErrFenced
	}
	if err := c.source.Exec(ctx, at.guarded(fmt.Sprintf("dbcc settrunc('ltm', 'pageid', %d)", to.id.Page))); err != nil {
		return err
	}
	if p, err := c.look(ctx); err != nil {
		return err
	} else if !c.hold.held {
		return pipeline.ErrFenced
	} else if p.Page != to.id.Page {
		return fmt.Errorf("dbcc gettrunc shows page %d where %d was asked for; run `syphon selftest FILE`", p.Page, to.id.Page)
	}
	if !c.settings.LogScan.DumpLog {
		return nil
	}
	if err := c.source.Exec(ctx, "dump transaction "+ase.Quote(c.settings.Endpoint.Database)+" with truncate_only"); err != nil && ctx.Err() == nil {
		c.ledger.Warn("the log could not be dumped", "error", err)
	}
	return nil
}

// backlog counts the records that the point keeps. While none can be read, it goes by the
// size of the log. The hold's lock is held.
func (c *Station) backlog(ctx context.Context) (records int64, _ error) {
	h := &c.hold
	before := h.reached
	if h.reached = c.scanner.reached.Load(); h.stand.Epoch == c.scanner.epoch.Load() {
		records = int64(h.reached) - int64(h.stand.Ordinal)
	}
	if behind, _ := c.scanner.condition(); behind.IsZero() || h.reached != before {
		return records, nil
	}
	held, err := c.Held(ctx)
	return max(records, held.Bytes/unreadRecordSize), err
}

func (c *Station) mindBacklog(ctx context.Context) error {
	h := &c.hold
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.held || h.superseded() {
		return nil
	}
	records, err := c.backlog(ctx)
	switch limit := int64(c.settings.MaxBacklog); {
	case 2*records < limit:
		return err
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
