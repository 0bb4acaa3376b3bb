package repagent

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// start is where a table that is not copied is to begin: at the beat that was written
// when it was marked. The spool is kept from there, or whole if that has come unnoticed.
type start struct {
	beat int64
	at   point
}

// markingToken is that of the beat which is written with the table's marking.
func markingToken(table change.Name) int64 {
	n, _ := strconv.ParseInt(ase.Digest(15, table.Schema, table.Table), 16, 64) // they are hex digits
	return -1 - n
}

// pins reports whether the spool is kept for the table's start. l.mu is held.
func (l *ledger) pins(t *tally) bool { return t.start != nil && l.last.beat >= t.start.beat }

// awaitStarts has the spool kept for tables that have yet to begin, and may have yet to be marked.
func (c *Capture) awaitStarts(ctx context.Context, tables []change.Name) error {
	if len(tables) == 0 {
		return nil
	}
	markings, err := c.markings(ctx, "o.sysstat < 0")
	if err != nil && !errors.Is(err, errNotSetUp) {
		return err
	}
	beats := map[change.Name]int64{}
	for _, m := range markings {
		beats[m.name] = m.beat
	}
	for _, name := range tables {
		t := c.ledger.tally(name, c.logName(name))
		t.start, c.ledger.starters[markingToken(name)] = &start{beat: cmp.Or(beats[name], math.MaxInt64)}, t
	}
	return nil
}

// beginAtMarking gives a table all its changes since the setup.
func (c *Capture) beginAtMarking(ctx context.Context, t *pipeline.Table, account *tally, m marking) (pipeline.Position, error) {
	l := c.ledger
	l.mu.Lock()
	if account.start == nil {
		account.start = new(start)
	}
	from := account.start
	from.beat = m.beat
	l.mu.Unlock()
	if err := c.awaitBeat(ctx, func() int64 { return m.beat }, nil); err != nil {
		return "", err
	}
	l.mu.Lock()
	at, through := position{point: from.at, epoch: l.epoch, marking: m.token}, l.last.place
	l.mu.Unlock()
	if at.beat != m.beat {
		err := walk(l.spool, l.spool.Since(), through, func(w *walker) (bool, error) {
			if w.header.flags&flagBeat != 0 && w.header.beat == m.beat {
				at.point = w.point()
			}
			return w.header.beat < m.beat, nil
		})
		if err != nil {
			return "", c.spoolError(err)
		}
	}
	if at.beat != m.beat {
		return "", t.Gap("its changes since it was set up are no longer kept (`syphon run --from now FILE` would skip them, for every table)")
	}
	// The start stays until the table is attached, in case it has to begin again.
	l.mu.Lock()
	defer l.mu.Unlock()
	from.at = at.point
	return at.encode(), nil
}
