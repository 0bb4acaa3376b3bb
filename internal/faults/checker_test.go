package faults

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// kind is a way to break the promise.
type kind string

const (
	lost      kind = "lost"      // a committed row is missing
	stale     kind = "stale"     // a row is an old one, or has outlived its delete
	doubled   kind = "doubled"   // a key is there twice, or a change was applied twice
	backwards kind = "backwards" // a change was applied after a later one
	invented  kind = "invented"  // the source never committed it
	unfenced  kind = "unfenced"  // a replaced process wrote to the target
	split     kind = "split"     // a reader of the target saw part of a transaction
	echoed    kind = "echoed"    // a change came back to its source
	repaired  kind = "repaired"  // a table was compared whole, with no cause to
	stopped   kind = "stopped"   // the program gave up, with no cause to
)

type violation struct {
	kind   kind
	detail string
}

type violations []violation

func (v *violations) add(k kind, format string, args ...any) {
	*v = append(*v, violation{k, fmt.Sprintf(format, args...)})
}

// in says where they were all found.
func (v violations) in(place string) violations {
	for i := range v {
		v[i].detail += ", in " + place
	}
	return v
}

func (v violations) has(k kind) bool {
	return slices.ContainsFunc(v, func(one violation) bool { return one.kind == k })
}

// String gives the first few of each kind.
func (v violations) String() string {
	lines, shown := []string{fmt.Sprintf("%d violations", len(v))}, map[kind]int{}
	for _, one := range v {
		if shown[one.kind]++; shown[one.kind] <= 3 {
			lines = append(lines, fmt.Sprintf("%s: %s", one.kind, one.detail))
		}
	}
	return strings.Join(lines, "\n")
}

// compare judges the rows of a database that should have caught up.
func compare(want map[key]row, got []record) (found violations) {
	seen := make(map[key]bool, len(got))
	for _, r := range got {
		switch wanted, exists := want[r.key]; {
		case seen[r.key]:
			found.add(doubled, "%v is there twice", r.key)
		case !exists:
			found.add(stale, "%v should not be there, and has version %d", r.key, r.version)
		case r.version > wanted.version:
			found.add(invented, "%v has version %d, and the last committed is %d", r.key, r.version, wanted.version)
		case r.row != wanted:
			found.add(stale, "%v has version %d with %.20q, want %d with %.20q", r.key, r.version, r.body, wanted.version, wanted.body)
		}
		seen[r.key] = true
	}
	for k, r := range want {
		if !seen[k] {
			found.add(lost, "%v, of version %d, is missing", k, r.version)
		}
	}
	return found
}

// numberTwins gives the rows of the heap the keys that they have in the model.
func numberTwins(records []record) []record {
	slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.version, b.version) })
	seen := map[int64]int64{}
	for i, r := range records {
		if r.table == heap {
			records[i].key = twinKey(r.id, seen[r.id])
			seen[r.id]++
		}
	}
	return records
}

// auditedWrite is an insert or update that the target committed.
type auditedWrite struct {
	revision
	byCopy bool
}

// auditor sees what comparing cannot: applying a change again leaves the same
// row, and a later write heals a key that had gone back.
type auditor struct {
	model *model
	// converges allows a committed version to come again, or after a later one.
	converges bool
	// applied has the revisions that came as changes, and newest each key's highest.
	applied map[revision]bool
	newest  map[key]int64
}

func newAuditor(m *model) *auditor {
	return &auditor{model: m, applied: map[revision]bool{}, newest: map[key]int64{}}
}

// review takes the writes since the last call, in their order. A copy may be
// ahead of the changes that are replayed over it, so its writes are not ordered
// with theirs.
func (a *auditor) review(writes []auditedWrite) (found violations) {
	for _, w := range writes {
		switch {
		case !a.model.committed(w.revision):
			found.add(invented, "%v was given version %d, which was never committed", w.key, w.version)
		case w.byCopy || a.converges:
		case a.applied[w.revision]:
			found.add(doubled, "%v was given version %d again", w.key, w.version)
		case w.version < a.newest[w.key]:
			found.add(backwards, "%v was given version %d after %d", w.key, w.version, a.newest[w.key])
		default:
			a.applied[w.revision], a.newest[w.key] = true, w.version
		}
	}
	return found
}

func TestChecker(t *testing.T) {
	k := key{audited, 1}
	first, last := record{k, row{2, "a"}}, record{k, row{4, "b"}}
	change := func(version int64) auditedWrite { return auditedWrite{revision: revision{k, version}} }
	copied := func(version int64) auditedWrite { return auditedWrite{revision{k, version}, true} }
	for name, c := range map[string]struct {
		rows   []record
		writes []auditedWrite
		want   kind
	}{
		"sound":               {[]record{last}, []auditedWrite{change(2), change(4)}, ""},
		"replayed over copy":  {[]record{last}, []auditedWrite{copied(4), change(2), change(4)}, ""},
		"missing":             {nil, nil, lost},
		"old":                 {[]record{first}, nil, stale},
		"old body":            {[]record{{k, row{4, "a"}}}, nil, stale},
		"not deleted":         {[]record{last, {key{audited, 2}, first.row}}, nil, stale},
		"twice in the table":  {[]record{last, last}, nil, doubled},
		"applied twice":       {[]record{last}, []auditedWrite{change(2), change(2), change(4)}, doubled},
		"out of order":        {[]record{last}, []auditedWrite{change(4), change(2)}, backwards},
		"rolled back":         {[]record{{k, row{5, "c"}}}, nil, invented},
		"rolled back, healed": {[]record{last}, []auditedWrite{copied(3), change(4)}, invented},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel()
			m.commit([]effect{{record: first}, {record: last}})
			found := append(compare(m.snapshot(), c.rows), newAuditor(m).review(c.writes)...)
			if c.want == "" && len(found) > 0 || c.want != "" && (len(found) != 1 || !found.has(c.want)) {
				t.Errorf("want %q, got %v", c.want, found)
			}
		})
	}
}

func TestCheckerCountsTwins(t *testing.T) {
	twin := record{key{heap, 1}, row{2, "a"}}
	want := map[key]row{twinKey(1, 0): twin.row, twinKey(1, 1): twin.row}
	for n, wrong := range map[int]int{1: 1, 2: 0, 3: 1} {
		if found := compare(want, numberTwins(slices.Repeat([]record{twin}, n))); len(found) != wrong {
			t.Errorf("%d rows for 2: %v", n, found)
		}
	}
}
