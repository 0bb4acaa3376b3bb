package verify

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/contain"
)

// The sides, as indexes.
const (
	source = iota
	target
)

func (c *Comparison) sides() [2]Side { return [2]Side{c.Source, c.Target} }

// Scan digests the parts that the workspace lacks. It tells begin how many rows
// of both sides are done already, and what begin returns of each further batch.
func (c *Comparison) Scan(ctx context.Context, w *Workspace, begin func(done int64) func(rows int64)) error {
	if w.manifest.Parts == nil {
		parts, err := c.parts(ctx)
		if err != nil {
			return err
		}
		w.manifest.Parts = parts
		if err := w.save(); err != nil {
			return err
		}
	}
	var done tally
	left := func(side, part int) bool {
		var found tally
		err := eachSegmentOf(w.partPath(side, part), func(s *segment) error {
			for b := range buckets {
				found.add(s.tally(b))
			}
			return nil
		})
		if err == nil {
			done.add(found)
		}
		return err != nil
	}
	todo := interleave(w.manifest.Parts, left)
	progress := begin(done.rows)
	return c.forParts(ctx, todo, func(ctx context.Context, p part) error {
		return c.digest(ctx, p, w.partPath(p.side, p.number), progress)
	})
}

func (c *Comparison) parts(ctx context.Context) ([][]string, error) {
	parts := make([][]string, 2)
	for i, side := range c.sides() {
		err := c.Retry(ctx, func() (err error) {
			parts[i], err = side.Parts(ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return parts, nil
}

type part struct {
	side, number int
	name         string
}

// interleave lists the parts to keep, so that the two sides advance together.
func interleave(parts [][]string, keep func(side, number int) bool) []part {
	var list []part
	sources, targets := len(parts[source]), len(parts[target])
	for next := [2]int{}; next[source] < sources || next[target] < targets; {
		side := target
		if next[source] < sources && next[source]*targets <= next[target]*sources {
			side = source
		}
		if n := next[side]; keep(side, n) {
			list = append(list, part{side, n, parts[side][n]})
		}
		next[side]++
	}
	return list
}

func (c *Comparison) forParts(ctx context.Context, parts []part, work func(context.Context, part) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.Readers)
	for _, p := range parts {
		group.Go(contain.Task(ctx, func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return c.Retry(ctx, func() error { return work(ctx, p) })
		}))
	}
	return group.Wait()
}

// digest gives the file its name only once it is whole.
func (c *Comparison) digest(ctx context.Context, p part, path string, progress func(int64)) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return explain(err)
	}
	w := segmentWriters.Get().(*segmentWriter)
	defer segmentWriters.Put(w)
	w.reset(f)
	var (
		hasher Hasher
		key    []byte
		rows   int64
	)
	err = c.sides()[p.side].Scan(ctx, p.name, func(b *change.Batch) error {
		for _, e := range b.Events {
			row := b.Row(e.After)
			digest := hasher.Row(c.Table, row)
			key = c.appendKey(key[:0], row, digest)
			if err := w.add(digest, key); err != nil {
				return explain(err)
			}
		}
		rows += int64(len(b.Events))
		progress(int64(len(b.Events)))
		return nil
	})
	if err != nil {
		progress(-rows)
		_ = f.Close() // it is written again, or removed with its folder
		return err
	}
	if err := errors.Join(w.flush(), f.Close()); err != nil {
		return explain(err)
	}
	return explain(os.Rename(f.Name(), path))
}
