package verify

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/syphon-cdc/syphon/internal/change"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line overrides it
	m.Run()
}

var pairs = &change.Table{Key: []int{0}, Columns: []change.Column{
	{Source: "id", Type: change.Type{Kind: change.Int32}}, {Source: "v", Type: change.Type{Kind: change.Text}},
}}

type pair struct {
	id int
	v  string
}

// side holds its rows in memory. A row's part is its position modulo parts.
type side struct {
	rows  []pair
	parts int
	scans atomic.Int64
	// failing names a part that cannot be read.
	failing string
}

func (s *side) Parts(context.Context) (parts []string, _ error) {
	for n := range s.parts {
		parts = append(parts, strconv.Itoa(n))
	}
	return parts, nil
}

func (s *side) visit(visit func(*change.Batch) error, keep func(int, change.Row) bool) error {
	b := &change.Batch{Table: pairs}
	for n, p := range s.rows {
		id, row := b.AddRow()
		row.SetInt(0, int64(p.id))
		if row.SetBytes(1, []byte(p.v)); keep(n, row) {
			b.AddEvent(change.Read, id)
		}
	}
	return visit(b)
}

func (s *side) Scan(_ context.Context, part string, visit func(*change.Batch) error) error {
	if s.scans.Add(1); part == s.failing {
		return errors.New("unreadable")
	}
	return s.visit(visit, func(n int, _ change.Row) bool { return strconv.Itoa(n%s.parts) == part })
}

func (s *side) Find(_ context.Context, keys []change.Key, visit func(*change.Batch) error) error {
	return s.visit(visit, func(_ int, row change.Row) bool { _, found := slices.BinarySearch(keys, row.Key()); return found })
}

func newComparison(source, target *side) *Comparison {
	return &Comparison{
		Table: pairs, Source: source, Target: target, Readers: 1,
		Settle: func(context.Context) (bool, error) { return true, nil },
		Retry:  func(_ context.Context, work func() error) error { return work() },
	}
}

func compare(c *Comparison, dir string) (lines []string, err error) {
	ctx := context.Background()
	w, err := OpenWorkspace(dir, "one")
	if err == nil {
		err = c.Scan(ctx, w, func(int64) func(int64) { return func(int64) {} })
	}
	if err != nil {
		return nil, err
	}
	_, err = c.Suspects(ctx, w, func(suspects []Suspect) error {
		found, _, err := c.Confirm(ctx, suspects)
		for _, d := range found {
			lines = append(lines, fmt.Sprint(d.Kind, " ", d.Row, " ", d.Count, d.Columns))
		}
		return err
	})
	slices.Sort(lines)
	return lines, err
}

func TestFindsExactlyTheDifferences(t *testing.T) {
	defer func(held int64) { heldRecords = held }(heldRecords)
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		heldRecords = rapid.SampledFrom([]int64{1, 20, 1000}).Draw(t, "held")
		values := rapid.SampledFrom([]string{"", "a", strings.Repeat("x", longValue), strings.Repeat("x", longValue-1) + "y"})
		var sides [2]*side
		var rows [2]map[int]string
		for i := range sides {
			rows[i], sides[i] = rapid.MapOf(rapid.IntRange(0, 40), values).Draw(t, "rows"), &side{parts: rapid.IntRange(1, 3).Draw(t, "parts")}
			for _, id := range rapid.Permutation(slices.Sorted(maps.Keys(rows[i]))).Draw(t, "order") {
				sides[i].rows = append(sides[i].rows, pair{id, rows[i][id]})
			}
		}
		var want []string
		for id := range 41 {
			from, inSource := rows[source][id]
			switch to, inTarget := rows[target][id]; {
			case inSource && !inTarget:
				want = append(want, fmt.Sprintf("missing id=%d 1 []", id))
			case inTarget && !inSource:
				want = append(want, fmt.Sprintf("extra id=%d 1 []", id))
			case from != to:
				want = append(want, fmt.Sprintf("different id=%d 1 [v]", id))
			}
		}
		slices.Sort(want)
		got, err := compare(newComparison(sides[source], sides[target]), dir)
		if err := errors.Join(err, os.RemoveAll(dir)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
	})
}

func TestMultiset(t *testing.T) {
	c := newComparison(&side{parts: 2, rows: []pair{{1, "a"}, {1, "a"}, {1, "a"}, {2, "b"}, {2, "b"}}}, &side{parts: 1, rows: []pair{{2, "b"}, {3, "c"}, {1, "a"}, {2, "b"}}})
	c.Multiset = true
	if got, err := compare(c, t.TempDir()); err != nil || fmt.Sprint(got) != "[extra id=3 1 [] missing id=1 2 []]" {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestSeveralSegments(t *testing.T) {
	from, to := &side{parts: 1}, &side{parts: 2}
	for id := range 2 * segmentSize / 18 {
		from.rows = append(from.rows, pair{id, "a"})
	}
	to.rows = slices.Clone(from.rows)
	to.rows[400_000].v = "b"
	if got, err := compare(newComparison(from, to), t.TempDir()); err != nil || fmt.Sprint(got) != "[different id=400000 1 [v]]" {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestResumes(t *testing.T) {
	rows := []pair{{1, "a"}, {2, "b"}, {3, "c"}, {4, "d"}}
	from, to, dir := &side{parts: 4, rows: rows, failing: "3"}, &side{parts: 1, rows: rows[1:]}, t.TempDir()
	if _, err := compare(newComparison(from, to), dir); err == nil {
		t.Fatal("the fault was not reported")
	}
	from.failing = ""
	got, err := compare(newComparison(from, to), dir)
	if scans := from.scans.Load() + to.scans.Load(); err != nil || fmt.Sprint(got) != "[missing id=1 1 []]" || scans != 6 {
		t.Errorf("got %q and %v after %d scans", got, err, scans)
	}

	w, err := OpenWorkspace(dir, "one")
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(w.partPath(source, 0))
	data[len(data)-1]++
	if err := errors.Join(err, os.WriteFile(w.partPath(source, 0), data, 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := compare(newComparison(from, to), dir); !errors.Is(err, errDamaged) {
		t.Errorf("got %v from a damaged file", err)
	}
	if got, err := compare(newComparison(from, to), dir); err != nil || len(got) != 1 {
		t.Errorf("got %q and %v after that", got, err)
	}

	if w, err = OpenWorkspace(dir, "another"); err != nil || w.Resumed {
		t.Errorf("another's work was taken up, or %v", err)
	}
	w.manifest.Parts, w.manifest.Began = [][]string{{}, {}}, time.Now().Add(-longestPause)
	if err := w.save(); err != nil {
		t.Fatal(err)
	}
	if w, err = OpenWorkspace(dir, "another"); err != nil || w.Resumed {
		t.Errorf("old work was taken up, or %v", err)
	}
}

// Row 1 is a change behind until the first wait. Row 2 always is. Row 3 stands
// still for some rounds, and then catches up. Only row 4 really differs.
func TestChangesInFlight(t *testing.T) {
	from := &side{parts: 1, rows: []pair{{1, "new"}, {2, "0"}, {3, "new"}, {4, "new"}, {5, "0"}}}
	to := &side{parts: 1, rows: []pair{{1, "old"}, {2, "old"}, {3, "old"}, {4, "old"}, {5, "old"}}}
	c, waits := newComparison(from, to), 0
	c.Settle = func(context.Context) (bool, error) {
		waits++
		to.rows[0], to.rows[1], from.rows[1].v = from.rows[0], from.rows[1], strconv.Itoa(waits)
		from.rows[4].v, to.rows[4].v = strconv.Itoa(2*waits), strconv.Itoa(2*waits-1)
		if waits == steadyRounds-1 {
			to.rows[2] = from.rows[2]
		}
		return false, nil
	}
	if got, err := compare(c, t.TempDir()); err != nil || fmt.Sprint(got) != "[different id=4 1 [v]]" || waits != maxRounds {
		t.Errorf("got %q and %v after %d waits", got, err, waits)
	}
}

func FuzzSegments(f *testing.F) {
	var whole bytes.Buffer
	w := &segmentWriter{out: &whole}
	if err := errors.Join(w.add(1, []byte("a")), w.add(2, []byte("bc")), w.flush()); err != nil {
		f.Fatal(err)
	}
	f.Add(0, []byte{})
	f.Add(headerSize, []byte{9})
	f.Add(headerSize-slotSize, []byte{0xff, 0xff})
	f.Fuzz(func(t *testing.T, at int, damage []byte) {
		data := slices.Clone(whole.Bytes())
		copy(data[min(max(at, 0), len(data)):], damage)
		var keys []string
		err := eachSegment(bytes.NewReader(data), int64(len(data)), func(s *segment) error {
			_, err := s.records(0, buckets-1, nil, func(_, _ uint64, key []byte) { keys = append(keys, string(key)) })
			return err
		})
		if slices.Sort(keys); err == nil && fmt.Sprint(keys) != "[a bc]" || err != nil && len(damage) == 0 {
			t.Fatalf("got %q and %v", keys, err)
		}
	})
}
