package verify

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/syphon-cdc/syphon/internal/change"
)

// While a table is being written, a difference must stay just as it is for
// steadyRounds, each after the changes so far have arrived. A row that flips at
// random between two values does that about once in a million times.
const (
	steadyRounds = 10
	maxRounds    = 2 * steadyRounds
)

// sighting is what one side has for a key.
type sighting struct {
	rows int64
	sum  uint64
}

// inquiry follows one suspect.
type inquiry struct {
	now, before [2]sighting
	steady      int
	// cells holds a digest of each, from the last round.
	cells [2][]uint64
	// row is set for a multiset, whose keys say nothing to people.
	row string
}

// cleared reports whether the target has what the source has, or had a moment ago.
func (q *inquiry) cleared(first bool) bool {
	return q.now[target] == q.now[source] || !first && q.now[target] != q.before[target] && q.now[target] == q.before[source]
}

// Confirm reads suspects again, and returns those that really differ. It also
// counts those that changed too often to tell.
func (c *Comparison) Confirm(ctx context.Context, suspects []Suspect) (differences []Difference, unsettled int64, err error) {
	open := make(map[change.Key]*inquiry, len(suspects))
	named := &change.Batch{Table: c.Table}
	for _, s := range suspects {
		named.Reset(c.Table)
		// A key that the source's types cannot express can only be the target's.
		if _, row, ok := named.AddKey(s.Key); !ok && !c.Multiset {
			differences = append(differences, Difference{Kind: Extra, Row: row.KeyString(), Count: max(s.Target, 1)})
		} else {
			open[s.Key] = &inquiry{}
		}
	}
	for round := 0; round < maxRounds && len(open) > 0; round++ {
		if err := c.look(ctx, open); err != nil {
			return nil, 0, err
		}
		maps.DeleteFunc(open, func(_ change.Key, q *inquiry) bool { return q.cleared(round == 0) })
		if len(open) == 0 {
			break
		}
		quiet, err := c.Settle(ctx)
		if err != nil {
			return nil, 0, err
		}
		for key, q := range open {
			if q.steady++; q.now != q.before {
				q.steady = 0
			}
			// The first look may be older than what Settle last waited for.
			if q.before = q.now; quiet && round > 0 || q.steady == steadyRounds {
				differences = append(differences, c.describe(key, q, named))
				delete(open, key)
			}
		}
	}
	slices.SortFunc(differences, byRow)
	return differences, int64(len(open)), nil
}

// byRow puts id=9 before id=10.
func byRow(a, b Difference) int {
	if len(a.Row) != len(b.Row) {
		return len(a.Row) - len(b.Row)
	}
	return slices.Compare([]byte(a.Row), []byte(b.Row))
}

func (c *Comparison) describe(key change.Key, q *inquiry, scratch *change.Batch) Difference {
	d := Difference{Kind: Different, Row: q.row, Count: 1}
	if !c.Multiset {
		scratch.Reset(c.Table)
		_, row, _ := scratch.AddKey(key)
		d.Key, d.Row = key, row.KeyString()
	}
	switch surplus := q.now[source].rows - q.now[target].rows; {
	case surplus > 0:
		d.Kind, d.Count = Missing, surplus
	case surplus < 0:
		d.Kind, d.Count = Extra, -surplus
	default:
		for i, digest := range q.cells[source] {
			if digest != q.cells[target][i] {
				d.Columns = append(d.Columns, c.Table.Columns[i].Source)
			}
		}
	}
	return d
}

// look reads what each side has now for the open inquiries.
func (c *Comparison) look(ctx context.Context, open map[change.Key]*inquiry) error {
	if c.Multiset {
		return c.lookThrough(ctx, open)
	}
	keys := slices.Sorted(maps.Keys(open))
	for i, side := range c.sides() {
		err := c.Retry(ctx, func() error {
			for _, q := range open {
				q.now[i] = sighting{}
			}
			var hasher Hasher
			var key []byte
			return side.Find(ctx, keys, func(b *change.Batch) error {
				for _, e := range b.Events {
					row := b.Row(e.After)
					key = row.AppendKey(key[:0])
					if q := open[change.Key(key)]; q != nil {
						q.now[i] = sighting{q.now[i].rows + 1, q.now[i].sum + hasher.Row(c.Table, row)}
						q.cells[i] = q.cells[i][:0]
						for column := range c.Table.Columns {
							q.cells[i] = append(q.cells[i], hasher.cell(c.Table, row, column))
						}
					}
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// lookThrough is look for rows that only a scan can find.
func (c *Comparison) lookThrough(ctx context.Context, open map[change.Key]*inquiry) error {
	parts, err := c.parts(ctx)
	if err != nil {
		return err
	}
	for _, q := range open {
		q.now = [2]sighting{}
	}
	var mu sync.Mutex // guards the inquiries
	return c.forParts(ctx, interleave(parts, func(int, int) bool { return true }), func(ctx context.Context, p part) error {
		var hasher Hasher
		var key []byte
		seen := map[*inquiry]int64{} // counts only if the part is read to its end
		err := c.sides()[p.side].Scan(ctx, p.name, func(b *change.Batch) error {
			for _, e := range b.Events {
				row := b.Row(e.After)
				key = c.appendKey(key[:0], row, hasher.Row(c.Table, row))
				if q := open[change.Key(key)]; q != nil {
					if seen[q]++; seen[q] == 1 {
						mu.Lock()
						q.row = row.Identify()
						mu.Unlock()
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for q, rows := range seen {
			q.now[p.side].rows += rows
		}
		return nil
	})
}
