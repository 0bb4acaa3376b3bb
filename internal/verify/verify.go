// Package verify compares a table's rows on two sides that may both be changing.
//
// It has two steps. Suspects reads each side once, in parts and in no particular
// order, and keeps a digest of each row on disk, so neither memory nor either
// side's sort order matters. Rows whose digests do not cancel out are suspects.
// Confirm reads those again until it can tell a difference from a change that
// was on its way.
package verify

import (
	"context"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/syphon-cdc/syphon/internal/change"
)

// Side is the source's or the target's rows, as batches of Read events that are
// valid until visit returns. Its methods may be called concurrently.
type Side interface {
	// Parts divides the rows. A row that does not change is in exactly one part.
	Parts(ctx context.Context) ([]string, error)
	Scan(ctx context.Context, part string, visit func(*change.Batch) error) error
	// Find reads the rows that have exactly these keys.
	Find(ctx context.Context, keys []change.Key, visit func(*change.Batch) error) error
}

// Comparison is of one table.
type Comparison struct {
	// Table is the form that both sides' rows have.
	Table *change.Table
	// Multiset matches whole rows, for a table that has no key to go by.
	Multiset       bool
	Source, Target Side
	// Settle waits until the changes that the source has committed are on the
	// target. It reports whether there was none since it last returned, or none
	// will be delivered.
	Settle func(ctx context.Context) (quiet bool, err error)
	// Retry calls work until it succeeds, or fails for good.
	Retry func(ctx context.Context, work func() error) error
	// Readers is how many parts are read at once.
	Readers int
}

// Kind is how a row differs.
type Kind string

// The kinds of difference.
const (
	Missing   Kind = "missing" // on the source only
	Extra     Kind = "extra"   // on the target only
	Different Kind = "different"
)

// Difference is a row that is not the same on the two sides.
type Difference struct {
	Kind Kind `json:"kind"`
	// Row is the key for people to read, or the values of a row that has none.
	Row string `json:"key"`
	// Columns has the source's names for those that are Different.
	Columns []string `json:"columns,omitempty"`
	// Count is how many such rows there are, which is 1 where the key is unique.
	Count int64 `json:"count"`
	// Key is empty when the row cannot be found by one.
	Key change.Key `json:"-"`
}

// Hasher makes digests of rows. They are equal in every process, since a
// comparison that resumes uses those of the last.
type Hasher struct{ buf []byte }

// longValue is the size from which a value is hashed where it lies.
const longValue = 1 << 10

func (h *Hasher) add(t *change.Table, r change.Row, i int) {
	if t.Columns[i].Type.Kind.HasBytes() && len(r.Bytes(i)) >= longValue {
		h.buf = binary.BigEndian.AppendUint64(append(h.buf, 'L'), xxhash.Sum64(r.Bytes(i)))
	} else {
		h.buf = r.AppendCell(h.buf, i)
	}
}

// Row is the digest of all of a row's cells.
func (h *Hasher) Row(t *change.Table, r change.Row) uint64 {
	h.buf = h.buf[:0]
	for i := range t.Columns {
		h.add(t, r, i)
	}
	return xxhash.Sum64(h.buf)
}

func (h *Hasher) cell(t *change.Table, r change.Row, i int) uint64 {
	h.buf = h.buf[:0]
	h.add(t, r, i)
	return xxhash.Sum64(h.buf)
}

// appendKey appends what a row is matched by.
func (c *Comparison) appendKey(dst []byte, r change.Row, digest uint64) []byte {
	if c.Multiset {
		return binary.BigEndian.AppendUint64(dst, digest)
	}
	return r.AppendKey(dst)
}
