package monitor

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/syphon-cdc/syphon/internal/change"
)

var notes = &change.Table{Key: []int{0}, Columns: []change.Column{
	{Source: "id", Type: change.Type{Kind: change.Int32}},
	{Source: "body", Type: change.Type{Kind: change.Text}},
	{Source: "image", Type: change.Type{Kind: change.Binary}},
}}

// inserts has the keys from 1 to n.
func inserts(n int) *change.Batch {
	b := &change.Batch{Table: notes}
	for i := range n {
		id, row := b.AddRow()
		row.SetInt(0, int64(i+1))
		b.AddEvent(change.Insert, id)
	}
	return b
}

func deliver(m *Monitor, table string, parts ...*change.Batch) {
	tally := observer{m}.Delivering("a", change.Name{Schema: "dbo", Table: table})
	for _, b := range parts {
		tally.Add(b)
	}
	tally.Committed()
}

func TestTail_RecordsOnlyWhatIsAskedFor(t *testing.T) {
	m := New("test")
	deliver(m, "t", inserts(1))
	if got := m.Tail("dbo.t"); got == nil || len(got) > 0 {
		t.Fatalf("before anyone looked: %#v", got)
	}
	deliver(m, "t", inserts(2))
	deliver(m, "u", inserts(3))
	if own, all := m.Tail("dbo.t"), m.Tail(""); len(own) != 2 || len(all) != 0 {
		t.Fatalf("%d of the table and %d of all, want 2 and 0", len(own), len(all))
	}
	deliver(m, "u", inserts(500), inserts(50))
	all := m.Tail("")
	if len(all) != 200 || all[0].Key != "id=351" || all[199].Key != "id=50" {
		t.Fatalf("%d events, from %s to %s", len(all), all[0].Key, all[len(all)-1].Key)
	}
	if quiet, busy := m.Tail("dbo.t"), m.Tail("dbo.u"); len(quiet) != 2 || len(busy) != 200 {
		t.Errorf("%d of the quiet table and %d of the busy one, want 2 and 200", len(quiet), len(busy))
	}
	for i, e := range all[1:] {
		if e.Seq <= all[i].Seq || e.Seq < e.At.UnixMicro() || e.Seq >= 1<<53 {
			t.Fatalf("%d follows %d", e.Seq, all[i].Seq)
		}
	}

	for _, f := range m.tail.feeds {
		f.until = f.until.Add(-tailInterest - time.Second)
	}
	big := inserts(1000)
	if allocations := testing.AllocsPerRun(10, func() { deliver(m, "t", big) }); allocations > 3 {
		t.Errorf("%v allocations while nobody looks", allocations)
	}
	if got := m.Tail("dbo.u"); len(got) > 0 {
		t.Errorf("%d events outlived the interest in them", len(got))
	}
}

func TestTail_IsBoundedWhateverIsAskedFor(t *testing.T) {
	m := New("test")
	for i := range 10 * maxTails {
		m.Tail(strconv.Itoa(i))
	}
	if len(m.tail.feeds) != maxTails {
		t.Errorf("%d tails", len(m.tail.feeds))
	}
}

func TestDescribe(t *testing.T) {
	long := strings.Repeat("é", 200)
	b := &change.Batch{Table: notes}
	row := func(set func(change.Row)) change.RowID {
		id, row := b.AddRow()
		row.SetInt(0, 7)
		set(row)
		return id
	}
	empty := row(func(r change.Row) { r.SetNull(1) })
	short := row(func(r change.Row) { r.SetBytes(1, []byte("<b>")); r.SetNull(2) })
	longA := row(func(r change.Row) { r.SetBytes(1, []byte(long+"a")); r.SetBytes(2, make([]byte, 150)) })
	longB := row(func(r change.Row) { r.SetBytes(1, []byte(long+"b")); r.SetBytes(2, make([]byte, 150)) })
	b.Events = []change.Event{
		{Op: change.Update, Before: empty, After: short},
		{Op: change.Update, Before: change.NoRow, After: short},
		{Op: change.Delete, Before: empty, After: change.NoRow},
		{Op: change.Truncate, Before: change.NoRow, After: change.NoRow},
		{Op: change.Update, Before: longA, After: longB},
	}
	events := describe(place{"a", "dbo.t"}, b)
	for i, want := range []string{
		`[{"column":"id","value":"7"},{"column":"body","value":"\u003cb\u003e","changed":true},{"column":"image","value":null}]`,
		`[{"column":"id","value":"7"},{"column":"body","value":"\u003cb\u003e"},{"column":"image","value":null}]`,
		`[{"column":"id","value":"7"},{"column":"body","value":null},{"column":"image","value":null,"unavailable":true}]`,
		`[]`,
	} {
		if got, _ := json.Marshal(events[i].Cells); string(got) != want {
			t.Errorf("event %d has\n%s, want\n%s", i, got, want)
		}
	}
	body, image := events[4].Cells[1], events[4].Cells[2]
	if !body.Changed || image.Changed {
		t.Fatalf("changed: body %v, image %v", body.Changed, image.Changed)
	}
	for _, value := range []string{*body.Value, *body.Before, *image.Value} {
		if len(value) > 200 || len(value) < 198 || !utf8.ValidString(value) || !strings.HasSuffix(value, "...") {
			t.Errorf("%d bytes: %q", len(value), value)
		}
	}
}
