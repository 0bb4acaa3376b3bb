package ase

import "hash/maphash"

// Bounds of a session's batchCache. When one is reached, it starts afresh.
const (
	cacheBytes = 256 << 10 // of SQL
	cacheSeen  = 4096
)

var cacheSeed = maphash.MakeSeed()

// batchCache keeps the compiled form of the batches that a client repeats, as one that polls does.
type batchCache struct {
	seen   map[uint64]bool
	frames map[batchKey]*frame
	bytes  int
}

type batchKey struct {
	text             string
	db               *database
	quotedIdentifier bool
}

// frame returns a frame for a batch, and reports whether it has its steps already.
func (c *batchCache) frame(s *session, text string) (*frame, bool) {
	if len(text) > cacheBytes {
		return &frame{s: s}, false
	}
	key := batchKey{text, s.db, s.quotedIdentifier}
	if f := c.frames[key]; f != nil && f.steps != nil {
		return f, true
	}
	if c.seen == nil || len(c.seen) == cacheSeen {
		c.seen = map[uint64]bool{}
	}
	f, hash := &frame{s: s}, maphash.String(cacheSeed, text)
	if c.seen[hash] {
		if c.bytes += len(text); c.frames == nil || c.bytes > cacheBytes {
			c.frames, c.bytes = map[batchKey]*frame{}, len(text)
		}
		c.frames[key] = f
	}
	c.seen[hash] = true
	return f, false
}
