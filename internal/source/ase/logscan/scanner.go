package logscan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
)

// scanner takes the log into the spool.
type scanner struct {
	*Station
	// reading is nil until it has been started from the spool, and after anything that
	// may have left the two apart.
	reading *reading
	// epoch changes only in a turn. broken says why another must begin, if one must.
	epoch  atomic.Int64
	broken string
	// now is the source's clock at the start of the poll.
	now    int64
	shapes map[int32]*shape
	logins map[int32]string
	// witnesses has the last page fetched of each table whose pages are yet to be compared.
	witnesses map[int32]witness
	// owed are the goals that the next beat meets.
	owed []*atomic.Int64
	// reached is the ordinal of the last record read, and began that after which the reading began.
	reached, began atomic.Uint64

	mu sync.Mutex
	// goal is given the beat of the next poll that is begun.
	goal *atomic.Int64
	// trouble is the last poll's. One that is not transient will recur, and so stops the
	// polls until a table is tried again.
	trouble error
	// behind is when the first poll since the last beat began.
	behind time.Time
	// furthest has the last record of each epoch that the spool or any target is known to have had.
	furthest map[string]mark
}

func newScanner(c *Station) *scanner {
	return &scanner{
		Station: c, goal: new(atomic.Int64), shapes: map[int32]*shape{}, logins: map[int32]string{}, witnesses: map[int32]witness{}, furthest: map[string]mark{},
	}
}

// remember takes a position, or the spool's end.
func (s *scanner) remember(epoch string, at spooled.Point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if through := trailOf(at.Resume).through; through.ordinal > s.furthest[epoch].ordinal {
		s.furthest[epoch] = through
	}
}

// expectFurthest is for a reading that has begun at an earlier position. A restored source may
// still have that, and a table that is further on would then skip what has been written since.
func (s *scanner) expectFurthest(r *reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if furthest := s.furthest[r.epoch]; furthest.ordinal > max(r.expected.ordinal, r.cursor.ordinal) {
		r.expected = furthest
	}
}

func (s *scanner) condition() (behind time.Time, trouble error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.behind.IsZero() && time.Since(s.behind) > time.Second {
		behind = s.behind.UTC()
	}
	return behind, s.trouble
}

// retry asks for a poll, and returns what will hold the number of its beat.
func (s *scanner) retry() *atomic.Int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !change.IsTransient(s.trouble) {
		s.trouble = nil
	}
	spooled.Signal(s.hurry.wake)
	return s.goal
}

func (s *scanner) run(ctx context.Context) {
	// tick is that of the source's clock.
	const retryInterval, tick = 500 * time.Millisecond, 4 * time.Millisecond
	defer s.discard()
	for ctx.Err() == nil {
		began := time.Now()
		_, err := s.condition()
		if err == nil || change.IsTransient(err) {
			if err = s.poll(ctx); errors.Is(err, spooled.ErrReplaced) {
				spooled.Pause(ctx, tick, nil)
				continue
			}
			s.record(ctx, err)
		}
		wait := s.settings.Poll - time.Since(began)
		if last, _ := s.ledger.End(); err != nil {
			spooled.Pause(ctx, retryInterval, nil)
			wait = min(wait, retryInterval)
		} else if last.Beat < s.hurry.wanted.Load() {
			wait = tick
		}
		spooled.Pause(ctx, wait, s.hurry.wake)
	}
}

func (s *scanner) record(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if _, unreadable := errors.AsType[*dbcclog.SyntaxError](err); unreadable {
		err = fmt.Errorf("%w; run `syphon selftest FILE`, which saves what this server prints", err)
	} else if !change.IsRefusedLogin(err) {
		err = change.Transient(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trouble = err; err == nil {
		s.behind = time.Time{}
	}
	s.ledger.Wake()
}

// poll spools all that was committed before it began, and then a beat.
//
// Commits of our own have places that differ from run to run, and a target skips whatever
// comes before its position. So they are written only here, once the log's end has been
// reached, which is no earlier than any position.
func (s *scanner) poll(ctx context.Context) (err error) {
	s.mu.Lock()
	s.owed, s.goal, s.behind = append(s.owed, s.goal), new(atomic.Int64), cmp.Or(s.behind, time.Now())
	s.mu.Unlock()
	if s.now, err = clock(ctx, s.reader); err != nil {
		return err
	}
	if s.reading == nil {
		if err := s.inTurn(ctx, func() error { return s.start(ctx) }); err != nil {
			return err
		}
	}
	if err := s.readToEnd(ctx); err != nil {
		return err
	}
	if err := s.settle(ctx); err != nil {
		return err
	}
	if err := s.expirePrepared(ctx); err != nil {
		return err
	}
	return s.write(ctx, nil, s.beat)
}

func (s *scanner) beat(r *reading) error {
	last := max(r.writer.Last.Beat, s.ledger.BeatsSeen()[r.epoch])
	if ahead := time.Duration(last-s.now) * time.Microsecond; ahead > time.Second {
		s.ledger.Warn("the source's clock has gone back; until it has caught up, verify and cutover may not wait for the latest changes", "by", ahead.Round(time.Second))
	}
	beat := max(s.now, last+1)
	for _, goal := range s.owed {
		goal.Store(beat)
	}
	s.owed = s.owed[:0]
	return r.commitOwn(s.ledger.Spool.Begin(), s.now, beat)
}

func (s *scanner) discard() {
	if s.reading != nil {
		s.reading.abandon()
	}
	s.reading = nil
}

func (s *scanner) epochName() string { return strconv.FormatInt(s.epoch.Load(), 10) }

// enter gives each table of another epoch a gap with that cause.
func (s *scanner) enter(epoch int64, cause string) {
	s.epoch.Store(epoch)
	s.ledger.Enter(s.epochName(), cause)
}

// start finds where to read from. It is called in a turn.
func (s *scanner) start(ctx context.Context) error {
	if s.epoch.Load() == 0 {
		s.enter(latestEpoch(s.ledger.BeatsSeen()), "")
	}
	last, anchored := s.ledger.End()
	s.remember(s.epochName(), last)
	if anchored = anchored && last.Resume != (spooled.Resume{}) && s.broken == ""; !anchored {
		last, _ = s.ledger.Earliest()
	}
	if last.Place == "" || s.broken != "" {
		first, err := s.newest(ctx)
		if err != nil {
			return err
		}
		last = spooled.Point{Place: placeAt(0, 0), Resume: trail{from: first, through: first}.stored()}
		s.enter(max(s.now, s.epoch.Load()+1), cmp.Or(s.broken, "the log has been read anew without its position, as when its target was down while the spool was new"))
		s.broken = ""
	}
	r := newReading(s, last)
	if !anchored {
		if _, _, err := s.ledger.Needed(); err != nil {
			return err
		}
		if err := r.writer.Restart(last.Place, "the spool was started anew after its position"); err != nil {
			return err
		}
	}
	s.reading, r.resumed = r, anchored
	s.reached.Store(r.expected.ordinal)
	s.began.Store(r.expected.ordinal)
	return nil
}

// write lets work add to the spool, and shows readers what it has added. Work knows which
// tables are kept, and how those among the objects are stored now.
func (s *scanner) write(ctx context.Context, objects map[int32]bool, work func(*reading) error) error {
	return s.inTurn(ctx, func() error {
		r := s.reading
		if _, anchored := s.ledger.End(); !anchored {
			s.discard()
			return spooled.ErrReplaced
		}
		needed, _, err := s.ledger.Needed()
		if err != nil {
			return err
		}
		clear(r.kept)
		for name := range needed {
			object, _ := strconv.ParseInt(name, 10, 32) // logName wrote it
			r.kept[int32(object)] = []byte(name)
		}
		maps.DeleteFunc(objects, func(object int32, _ bool) bool { return r.kept[object] == nil })
		if err := s.host.refreshShapes(ctx, s.reader, s.shapes, slices.Sorted(maps.Keys(objects))); err != nil {
			return err
		}
		if err = errors.Join(work(r), r.writer.Publish(0)); err != nil {
			s.discard()
			return err
		}
		s.remember(r.epoch, r.writer.Last)
		return nil
	})
}

func (s *scanner) readToEnd(ctx context.Context) error {
	for more := true; more; {
		if err := s.ledger.AwaitRoom(ctx); err != nil {
			return err
		}
		r := s.reading
		s.expectFurthest(r)
		records, full, err := s.listFrom(ctx, s.reader, r.cursor, s.settings.LogScan.Records)
		if errors.Is(err, errGone) {
			return s.lose(ctx, r)
		}
		if more = full; err == nil && len(records) > 1 {
			err = s.take(ctx, records[1:], more)
		}
		if errors.Is(err, errDiverged) || err == nil && !more && r.cursor.ordinal < r.expected.ordinal {
			s.broken = fmt.Sprintf("the log no longer has the record that was read at %s, as when the source is restored from a backup", r.expected.id)
			s.discard()
			return spooled.ErrReplaced
		}
		if err != nil {
			return err
		}
		r.joined = true
	}
	return nil
}

// lose is for a cursor that the log no longer has. A crash of the source takes away the
// records after its last commit, so the spool's own is tried next. Another host may have
// read on since that, so the targets' positions are tried after it.
func (s *scanner) lose(ctx context.Context, r *reading) error {
	s.discard()
	return s.inTurn(ctx, func() error {
		if r.resumed && !r.joined {
			s.ledger.StartOver()
		} else if !r.joined {
			s.broken = fmt.Sprintf("the source's log has been truncated past its position, record %s, or the source has been restored from a backup", r.cursor.id)
		}
		return spooled.ErrReplaced
	})
}

// take reads the shapes after the records, so that no row is newer than its shape.
func (s *scanner) take(ctx context.Context, records []dbcclog.Record, more bool) error {
	objects := map[int32]bool{}
	for i := range records {
		record := &records[i]
		objects[record.Object] = true
		if _, known := s.logins[record.Login]; known || record.Name != dbcclog.Begin {
			continue
		}
		err := s.reader.Rows(ctx, fmt.Sprintf("select suser_name(%d)", record.Login), func(q *ase.Query) { s.logins[record.Login] = q.String(0) })
		if err != nil {
			return err
		}
	}
	return s.write(ctx, objects, func(r *reading) error {
		for i := range records {
			if err := r.take(&records[i]); err != nil {
				return err
			}
		}
		if s.reached.Store(r.cursor.ordinal); !more {
			return nil
		}
		// With no beat in sight, this lets the point pass other tables' transactions.
		return r.commit(s.ledger.Spool.Begin(), &spooled.Header{})
	})
}
