package logscan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/wire/asepage"
	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
)

// bench is a reading of one unmarked table, whose rows are a tinyint. It is for the orders
// of events that a simulator gives only by chance.
type bench struct {
	*reading
	t     *testing.T
	stamp dbcclog.Timestamp
}

const benchTable = 100

func newBench(t *testing.T) *bench {
	cfg := &config.Pipeline{Source: config.Source{Spool: config.Spool{Limit: 1 << 30}}}
	s := newScanner(&Station{settings: &cfg.Source})
	var err error
	if s.ledger, err = spooled.Open(t.Context(), t.TempDir(), format, cfg, slog.New(slog.DiscardHandler)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.ledger.Close() })
	s.enter(1, "")
	s.shapes[benchTable] = &shape{
		digests: []uint32{0}, order: binary.BigEndian,
		indexes: map[int]index{2: {key: "id", partitions: []int32{0}}, 3: {partitions: []int32{0}}, 4: {partitions: []int32{44}}},
		layout:  asepage.NewLayout(binary.BigEndian, false, []asepage.Column{{Size: 1}}),
	}
	first := mark{ordinal: 1}
	b := &bench{t: t, reading: newReading(s, spooled.Point{Resume: trail{from: first, through: first}.stored()})}
	b.kept[benchTable] = []byte("t")
	if err := b.writer.Restart(placeAt(0, 0), ""); err != nil {
		t.Fatal(err)
	}
	return b
}

// play takes records as "TRANSACTION NAME PAGE ROW INDEX", between semicolons.
func (b *bench) play(script string) {
	b.t.Helper()
	for line := range strings.SplitSeq(script, ";") {
		b.stamp++
		record, row := dbcclog.Record{Object: benchTable, New: b.stamp}, byte(0)
		_, _ = fmt.Sscan(line, &record.Session.Page, &record.Name, &record.Page, &row, &record.Index) // the last may be left out
		record.Committed, record.Aborted, record.Prepared = record.Name == "COMMIT", record.Name == "ABORT", record.Name == "PREPARE"
		if record.Row = []byte{0, 0, row}; record.Committed || record.Aborted || record.Prepared {
			record.Name = dbcclog.End
		}
		if err := b.take(&record); err != nil {
			b.t.Fatal(err)
		}
	}
}

// fetch takes what is dirty, as it is on disk after that many more records.
func (b *bench) fetch(later dbcclog.Timestamp) {
	b.watch.promote()
	for key, p := range b.watch.due.pages {
		p.taken, p.fetched = true, b.stamp+later
		b.watch.due.pages[key] = p
	}
}

// watched gives the pages that are still to be fetched.
func (b *bench) watched() (numbers []uint32) {
	b.watch.promote()
	_ = b.watch.review() // none has been tried
	for key := range maps.Keys(b.watch.due.pages) {
		numbers = append(numbers, key.number)
	}
	return slices.Sorted(slices.Values(numbers))
}

// records gives the operation of each that is spooled, with the value of its row.
func (b *bench) records() (all string) {
	err := errors.Join(b.writer.Publish(0), spooled.Walk(b.store, placeAt(0, 0), b.writer.Last.Place, func(w *spooled.Walker) (bool, error) {
		for {
			if more, err := w.NextRecord(); !more {
				return true, err
			}
			all += " " + string(w.Change.Op)
			if image := slices.Concat(w.Change.Before, w.Change.After); len(image) == tagSize+3 {
				all += fmt.Sprint(image[tagSize+2])
			}
		}
	}))
	if err != nil {
		b.t.Fatal(err)
	}
	return strings.TrimSpace(all)
}

func TestReading_Spools(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"an insert undone, not its delete": {"1 DELETE 7 1; 1 INSERT 7 2; 1 IINSERT 9 0 2; 1 CLR 9 0 2; 1 CLR 7; 1 COMMIT", "d1"},
		"a deferred update":                {"1 DNOOP 7 1; 1 INOOP 7 2; 1 DELETE 7 1; 1 INSIND 8; 1 DELETE 7 3; 1 COMMIT", "s D1 I2 d3"},
		"one that fails":                   {"1 DNOOP 7 1; 1 INOOP 7 2; 1 DELETE 7 1; 1 CLR 7; 1 CLR 7; 1 CLR 7; 1 DELETE 7 3; 1 COMMIT", "d3"},
		"one that is not whole":            {"1 DNOOP 7 1; 1 INOOP 7 2; 1 COMMIT", "s D1 I2 ?"},
		"a rollback of something else":     {"1 INSERT 7 1; 1 INSERT 8 2; 1 CLR 7; 1 COMMIT", "i1 i2 ?"},
		"the same, rolled back whole":      {"1 INSERT 7 1; 1 INSERT 8 2; 1 CLR 7; 1 ABORT", ""},
		"a key changed in place":           {"1 DELETE 7 1; 1 MODIFY 7; 1 IDELETE 9 0 2; 1 COMMIT", "d1 k"},
		"and changed back":                 {"1 MODIFY 7; 1 IDELETE 9 0 2; 1 CLR 9 0 2; 1 CLR 7; 1 COMMIT", ""},
		"another column of an index":       {"1 MODIFY 7; 1 IDELETE 9 0 3; 1 DELETE 7 1; 1 IDELETE 9 0 2; 1 COMMIT", "d1"},
		"a long value alone":               {"1 TEXTINSERT 20 0 255; 1 COMMIT", "?"},
		"and another row inserted":         {"1 TEXTINSERT 20 0 255; 1 INSERT 7 1; 1 MODIFY 7; 1 COMMIT", "i1 ?"},
		"and another deleted":              {"1 TEXTINSERT 20 0 255; 1 DELETE 7 1; 1 MODIFY 7; 1 COMMIT", "d1 ?"},
		"and an update that is undone":     {"1 TEXTINSERT 20 0 255; 1 MODIFY 7; 1 CLR 7; 1 COMMIT", "?"},
		"a long value with its update":     {"1 TEXTINSERT 20 0 255; 1 MODIFY 7; 1 COMMIT", ""},
		"both undone":                      {"1 TEXTINSERT 20 0 255; 1 MODIFY 7; 1 CLR 7; 1 CLR 20 0 255; 1 COMMIT", ""},
		"an earlier index of that id":      {"1 MODIFY 7; 1 IDELETE 9 0 4; 1 COMMIT", "k"},
		"prepared and committed":           {"1 INSERT 7 1; 1 PREPARE; 2 INSERT 7 2; 2 COMMIT; 1 COMMIT", "i2 i1"},
		"prepared and aborted":             {"1 INSERT 7 1; 1 PREPARE; 1 ABORT", ""},
		"an unknown end":                   {"1 INSERT 7 1; 1 ENDXACT", "g"},
		"one of other tables":              {"1 BEGINXACT; 1 ENDXACT; 2 INSERT 7 2; 2 COMMIT", "i2"},
		"an unknown record":                {"1 INSERT 7 1; 1 NOVEL 7; 1 ABORT", "g"},
	} {
		b := newBench(t)
		if b.play(c.script); b.records() != c.want {
			t.Errorf("%s: %q, want %q", name, b.records(), c.want)
		}
	}
}

func TestReading_WatchesPagesAfterTheirFetch(t *testing.T) {
	const split = "2 ALLOC 8; 2 SPLIT 7; 2 COMMIT"
	for name, c := range map[string]struct {
		// seen is how many of the script's records the copy of page 7 has.
		seen   dbcclog.Timestamp
		script string
		want   []uint32
	}{
		"a split that the copy has":    {2, split, []uint32{8}},
		"a split after it":             {0, split, nil},
		"a rebuild":                    {0, "2 DEALLOC 7; 2 ALLOC 8; 2 ALLOC 9; 2 COMMIT", []uint32{8, 9}},
		"a truncate":                   {0, "2 TRUNCTAB; 2 DEALLOC 7; 2 ALLOC 8; 2 COMMIT", nil},
		"a delete":                     {1, "2 DELETE 7 1; 2 COMMIT", nil},
		"a delete that is rolled back": {1, "2 DELETE 7 1; 2 CLR 7; 2 ABORT", []uint32{7}},
		"and whose page had split":     {1, "3 DELETE 7 1;" + split + "; 3 CLR 7; 3 ABORT", []uint32{7, 8}},
		"a key that is changed back":   {1, "2 MODIFY 7; 2 IDELETE 9 0 2; 2 CLR 7; 2 ABORT", []uint32{7}},
		"an update that is undone":     {1, "2 MODIFY 7; 2 CLR 7; 2 ABORT", nil},
		"a forward that stays":         {2, "2 DOL_ROW_FORWARD 7; 2 DOL_UPDATE 8; 2 CLR 8; 2 CLR 7; 2 ABORT", []uint32{7, 8}},
	} {
		b := newBench(t)
		b.play("1 MODIFY 7; 1 COMMIT")
		b.fetch(c.seen)
		if b.play(c.script); !slices.Equal(b.watched(), c.want) || len(b.watch.doubts) > 0 {
			t.Errorf("%s: %v, want %v; doubts %v", name, b.watched(), c.want, b.watch.doubts)
		}
	}
}

func TestReading_ResumesBeforeWhatIsUnsettled(t *testing.T) {
	b := newBench(t)
	expect := func(script string, from uint64) {
		t.Helper()
		b.play(script + "; 9 INSERT 7 1; 9 COMMIT")
		if got := trailOf(b.writer.Last.Resume); got.from.ordinal != from || got.through != b.cursor {
			t.Errorf("after %s: %+v, want from %d", script, got, from)
		}
	}
	expect("1 INSERT 7 1; 1 COMMIT", 5)
	expect("1 BEGINXACT", 5)
	expect("1 MODIFY 7; 1 COMMIT", 5)
	b.watch = newWatch()
	expect("2 CLR 7; 2 ABORT", 16)
}

func TestReading_UndecidedTransactionsLetTheLogGo(t *testing.T) {
	b := newBench(t)
	b.play("1 BEGINXACT; 1 PREPARE; 2 BEGINXACT; 2 ENDXACT; 3 INSERT 7 1; 3 PREPARE; 4 BEGINXACT")
	for _, c := range []struct {
		now  int64
		open int
		want string
	}{{1, 2, ""}, {longestPrepared.Microseconds(), 2, ""}, {longestPrepared.Microseconds() + 1, 1, "g"}} {
		err := (&scanner{now: c.now}).spoolOwn(b.reading, func(own *transaction) error { return b.expire(own, c.now) })
		if err != nil || b.begun.Len() != c.open || b.records() != c.want {
			t.Errorf("at %d: %d are open, with %q, %v", c.now, b.begun.Len(), b.records(), err)
		}
	}
}

func TestReading_NoticesAnotherLog(t *testing.T) {
	b := newBench(t)
	b.expected = markOf(&dbcclog.Record{Name: dbcclog.End, Time: 1}, 2)
	if err := b.take(&dbcclog.Record{Name: dbcclog.End, Time: 2}); !errors.Is(err, errDiverged) {
		t.Error(err)
	}
}

func TestMarking_DoubtsAFilteredTableThatHasBeenMarked(t *testing.T) {
	for _, c := range []struct{ was, is, filtered, want bool }{{false, true, true, true}, {false, true, false, false}, {true, false, true, false}, {true, true, true, false}} {
		if got := (marking{marked: c.is}).doubt(marking{marked: c.was}, c.filtered); (got != "") != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func FuzzPosition(f *testing.F) {
	at := spooled.Position{Epoch: "1", Marking: marking{object: -7, tag: tag{3, 0xfe}, marked: true, partitions: 0xab, keyIndex: 0xcd}.String(), Owed: "AWE"}
	at.Place, at.Resume = placeAt(9, 1), trail{from: mark{5, dbcclog.ID{Page: 1, Row: 2}, 3}}.stored()
	if got, _, err := parsePosition(format.Encode(at)); err != nil || got != at {
		f.Fatalf("%+v, %v", got, err)
	}
	f.Add(string(format.Encode(at)))
	f.Fuzz(func(t *testing.T, text string) {
		at, m, err := parsePosition(pipeline.Position(text))
		if err != nil {
			return
		}
		at.Marking, at.Resume = m.String(), trailOf(at.Resume).stored()
		if again, same, err := parsePosition(format.Encode(at)); err != nil || again != at || same != m {
			t.Fatalf("%+v and %+v, %v", at, again, err)
		}
	})
}
