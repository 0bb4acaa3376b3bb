package spool

import (
	"io"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type modelTx struct {
	tx      *Tx
	ats     []int
	records []string
	added   bool
}

// model is what the spool should hold. Its exported methods are the actions.
type model struct {
	dir   string
	s     *Spool
	clock int
	open  []*modelTx

	label    string
	base     Position // as given to Reset
	commits  []commit // since Reset
	released int
	visible  int

	r       *Reader
	next    int // the commit that r reads next, or -1 if it is from before a Reset
	cursors map[int]Cursor
}

func (m *model) start(t *rapid.T) {
	var err error
	m.s, err = open(m.dir, 8<<10, quickDisk)
	must(t, err)
	m.s.segmentSize, m.s.open.budget, m.s.open.each = 1<<10, 2<<10, 1<<10
	m.r, m.next, m.open, m.cursors = m.s.NewReader(), m.released, nil, map[int]Cursor{}
}

func (m *model) pick(t *rapid.T) *modelTx {
	i := rapid.IntRange(0, min(len(m.open), 5)).Draw(t, "tx")
	if i == len(m.open) {
		m.open = append(m.open, &modelTx{tx: m.s.Begin()})
	}
	return m.open[i]
}

func (m *model) forget(x *modelTx) {
	m.open = slices.DeleteFunc(m.open, func(y *modelTx) bool { return x == y })
}

func (m *model) after(i int) Position {
	if i == 0 {
		return m.base
	}
	return m.commits[i-1].at
}

func (m *model) Add(t *rapid.T) {
	x := m.pick(t)
	sizes := rapid.SampledFrom([]int{0, 1, 40, 150, 150, 400, 400, 1500, frameSize - 1, frameSize, readSize + 1})
	for _, size := range rapid.SliceOfN(sizes, 1, 8).Draw(t, "sizes") {
		m.clock += rapid.IntRange(0, 1).Draw(t, "step")
		record := filler(m.clock+len(x.records), size)
		must(t, x.tx.Add([]byte(pos(m.clock)), []byte(record)))
		x.ats, x.records, x.added = append(x.ats, m.clock), append(x.records, record), true
	}
}

func (m *model) Undo(t *rapid.T) {
	x := m.pick(t)
	from := max(0, m.clock-rapid.IntRange(0, 12).Draw(t, "back"))
	to := max(0, from+rapid.IntRange(-1, 12).Draw(t, "span"))
	x.tx.Undo([]byte(pos(from)), []byte(pos(to)))
	for i := len(x.ats) - 1; i >= 0; i-- {
		if from <= x.ats[i] && x.ats[i] <= to {
			x.ats, x.records = slices.Delete(x.ats, i, i+1), slices.Delete(x.records, i, i+1)
		}
	}
}

func (m *model) Commit(t *rapid.T) {
	x := m.pick(t)
	if x.tx.Empty() == x.added {
		t.Fatalf("Empty is %v", x.added)
	}
	m.clock += 2
	c := sample(m.clock)
	must(t, x.tx.Commit([]byte(c.at), []byte(c.header), func(b []byte) { c.records = append(c.records, string(b)) }))
	if !slices.Equal(c.records, x.records) {
		t.Fatalf("%d records survived, want %d", len(c.records), len(x.records))
	}
	m.commits = append(m.commits, c)
	m.forget(x)
	if rapid.Bool().Draw(t, "flush") {
		must(t, m.s.Flush())
		m.visible = len(m.commits)
	}
}

func (m *model) Rare(t *rapid.T) {
	switch rapid.SampledFrom([]string{"sync", "abort", "reopen", "crash", "reset"}).Draw(t, "what") {
	case "sync":
		must(t, m.s.Sync())
		m.visible = len(m.commits)
	case "abort":
		x := m.pick(t)
		x.tx.Abort()
		m.forget(x)
	case "reopen":
		must(t, m.s.Close())
		m.visible = len(m.commits)
		m.start(t)
	case "crash":
		files := snapshot(t, m.s.dir)
		must(t, m.s.Close())
		must(t, m.s.dir.sweep(isOurs))
		for name, b := range files {
			must(t, os.WriteFile(m.s.dir.path(name), b, fileMode))
		}
		m.start(t)
		for last, _ := m.s.Last(); m.after(m.visible) < last; {
			m.visible++
		}
		m.commits = m.commits[:m.visible]
	case "reset":
		m.label, m.base = rapid.String().Draw(t, "label"), pos(rapid.IntRange(0, m.clock).Draw(t, "since"))
		must(t, m.s.Reset(m.label, m.base))
		m.commits, m.released, m.visible, m.next, m.cursors = nil, 0, 0, -1, map[int]Cursor{}
	}
}

func (m *model) Release(t *rapid.T) {
	n := m.visible - rapid.IntRange(0, m.visible-m.released).Draw(t, "keep")
	all := n == len(m.commits) && m.s.Size() >= m.s.limit/2
	must(t, m.s.Release(m.after(n)))
	for m.after(m.released) < m.s.Since() {
		m.released++
	}
	if m.released > n || all && m.released != n {
		t.Fatalf("released %d commits when asked for %d", m.released, n)
	}
}

func (m *model) Move(t *rapid.T) {
	m.next = rapid.IntRange(0, m.visible).Draw(t, "to")
	after := m.after(m.next) + rapid.SampledFrom([]Position{"", "\x00"}).Draw(t, "between")
	c, err := m.s.Seek(after)
	old, known := m.cursors[m.next]
	if m.next < m.released {
		wantError(t, err, ErrReleased)
		m.r.MoveTo(old)
		return
	}
	must(t, err)
	if known && c != old {
		t.Fatalf("Seek gave %v, and the reader %v", c, old)
	}
	m.r.MoveTo(c)
}

func (m *model) Read(t *rapid.T) {
	var got commit
	var err error
	skip := rapid.Bool().Draw(t, "skip")
	if skip {
		var at []byte
		at, _, err = m.r.Next()
		got.at = Position(at)
	} else {
		got, err = readOne(m.r)
	}
	switch {
	case m.next < m.released:
		wantError(t, err, ErrReleased)
	case m.next == m.visible:
		wantError(t, err, io.EOF)
	default:
		must(t, err)
		if want := m.commits[m.next]; got.at != want.at || !skip && !got.equal(want) {
			t.Fatalf("the commit read at %s is not the one at %s", got.at, want.at)
		}
		if m.next++; !skip {
			m.cursors[m.next] = m.r.Cursor()
		}
	}
}

func (m *model) Check(t *rapid.T) {
	must(t, m.s.Damage())
	var wantHeader string
	if m.visible > 0 {
		wantHeader = m.commits[m.visible-1].header
	}
	if at, header := m.s.Last(); at != m.after(m.visible) || string(header) != wantHeader {
		t.Fatalf("Last is %s %q, want %s %q", at, header, m.after(m.visible), wantHeader)
	}
	if m.s.Label() != m.label || m.s.Since() != m.after(m.released) {
		t.Fatalf("label %q since %s, want %q and %s", m.s.Label(), m.s.Since(), m.label, m.after(m.released))
	}
	if m.s.open.held > m.s.open.budget {
		t.Fatalf("the buffers hold %d bytes", m.s.open.held)
	}
}

func TestSpool_Model(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		must(t, Remove(dir))
		m := &model{dir: dir}
		m.start(t)
		defer func() { _ = m.s.Close() }()
		actions := rapid.StateMachineActions(m)
		for range 3 {
			t.Repeat(actions)
		}
		for _, x := range m.open {
			x.tx.Abort()
		}
		must(t, m.s.Flush())
		wantCommits(t, m.s, m.commits[m.released:]...)
		files := snapshot(t, m.s.dir)
		if m.s.OpenSize() != 0 || files.size(isSpill) != 0 || m.s.Size() != files.size(isSegment) {
			t.Fatalf("Size %d and OpenSize %d, with %d in segments and %d spilled",
				m.s.Size(), m.s.OpenSize(), files.size(isSegment), files.size(isSpill))
		}
	})
}
