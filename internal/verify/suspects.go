package verify

import (
	"context"

	"github.com/syphon-cdc/syphon/internal/change"
)

// heldRecords bounds the digests that are in memory at once.
var heldRecords int64 = 400_000

// Suspect is a row that the two sides did not show alike when they were scanned.
type Suspect struct {
	Key change.Key
	// Source and Target count the rows with that key which the other side lacked.
	Source, Target int64
}

// groupSize is how many suspects are looked at together. Those of a multiset
// cost a scan to read again, and the others a digest for each cell.
func (c *Comparison) groupSize() int {
	if c.Multiset {
		return 100_000
	}
	return max(min(20_000, 400_000/len(c.Table.Columns)), 1)
}

// Suspects goes through the digests that Scan left, and hands over the suspects
// in groups, each key once.
func (c *Comparison) Suspects(ctx context.Context, w *Workspace, handle func([]Suspect) error) (Rows, error) {
	var tallies [2][buckets]tally
	var rows [2]int64
	for side := range tallies {
		err := w.eachSegment(side, func(s *segment) error {
			for b := range buckets {
				tallies[side][b].add(s.tally(b))
				rows[side] += s.tally(b).rows
			}
			return nil
		})
		if err != nil {
			return Rows{}, err
		}
	}
	size := func(b int) int64 { return tallies[source][b].rows + tallies[target][b].rows }
	var group []Suspect
	for first := 0; first < buckets; first++ {
		if tallies[source][first] == tallies[target][first] {
			continue
		}
		// Neighbours are read together, as far as the last that differs and fits.
		last, records := first, size(first)
		for b, total := first+1, records; b < buckets && total+size(b) <= heldRecords; b++ {
			if total += size(b); tallies[source][b] != tallies[target][b] {
				last, records = b, total
			}
		}
		shares := uint64((records + heldRecords - 1) / heldRecords)
		for share := range shares {
			found, err := w.unmatched(first, last, func(keyDigest uint64) bool { return keyDigest/buckets%shares == share })
			if err == nil {
				err = ctx.Err()
			}
			for group = append(group, found...); err == nil && len(group) >= c.groupSize(); group = group[c.groupSize():] {
				err = handle(group[:c.groupSize()])
			}
			if err != nil {
				return Rows{}, err
			}
		}
		first = last
	}
	var err error
	if len(group) > 0 {
		err = handle(group)
	}
	return Rows{Source: rows[source], Target: rows[target]}, err
}

// unmatched finds the records of some buckets that the other side does not cancel.
func (w *Workspace) unmatched(first, last int, wanted func(keyDigest uint64) bool) ([]Suspect, error) {
	var buf []byte
	each := func(visit func(side int, digest uint64, key []byte)) error {
		for side := range 2 {
			err := w.eachSegment(side, func(s *segment) (err error) {
				buf, err = s.records(first, last, buf, func(digest, keyDigest uint64, key []byte) {
					if wanted(keyDigest) {
						visit(side, digest, key)
					}
				})
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
	balance := map[uint64]int64{}
	if err := each(func(side int, digest uint64, _ []byte) { balance[digest] += int64(1 - 2*side) }); err != nil {
		return nil, err
	}
	var found []Suspect
	places := map[change.Key]int{}
	err := each(func(_ int, digest uint64, key []byte) {
		surplus := balance[digest]
		if surplus == 0 {
			return
		}
		delete(balance, digest)
		at, seen := places[change.Key(key)]
		if !seen {
			at, found = len(found), append(found, Suspect{Key: change.Key(key)})
			places[found[at].Key] = at
		}
		found[at].Source += max(surplus, 0)
		found[at].Target += max(-surplus, 0)
	})
	return found, err
}
