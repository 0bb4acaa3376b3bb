package postgres

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

const (
	copySignature = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" // no flags or extension
	// maxKeyLog is the size of keys at which a chunk goes on in a new COPY.
	maxKeyLog = 1 << 20
)

// errSource stands in for an error of Next, which must reach the caller
// unclassified: a lost connection to the source is not one to PostgreSQL.
var errSource = errors.New("the rows could not be read")

// feed reads a chunk one batch ahead.
type feed struct {
	chunk pipeline.Chunk
	batch *change.Batch // nil at the end, or after an error
	err   error
}

func (f *feed) advance() {
	if f.batch, f.err = f.chunk.Next(); f.err == nil {
		f.err = checkSizes(f.batch)
	}
	if f.err != nil {
		f.batch = nil
	}
	// A wrapped EOF is a failure of the source, not the end of its rows.
	if f.err == io.EOF { //nolint:errorlint // see above
		f.err = nil
	}
}

// Load implements pipeline.Writer.
func (t *Target) Load(ctx context.Context, table *change.Table, rows pipeline.Chunk) error {
	f := &feed{chunk: rows}
	err := use(ctx, t.rows, func(c *pgx.Conn) error {
		if err := t.begin(ctx, c); err != nil {
			return err
		}
		r, err := describeOne(ctx, c, table.Target)
		if err != nil {
			return err
		}
		p, err := newPlan(table, r)
		if err != nil {
			return err
		}
		if err := p.asReplica(ctx, c); err != nil {
			return err
		}
		f.advance()
		load := t.insertRows
		if f.batch != nil && f.batch.Conflicts.Refuse == nil && p.canCopy() {
			load = copyRows
		}
		if err := load(ctx, c, p, f); err != nil {
			return err
		}
		if f.err != nil {
			return errSource
		}
		err = t.commit(ctx, c, rows.Mark())
		if hasCode(err, valueFaults...) {
			return blame(table, err) // a deferred constraint
		}
		return err
	})
	if f.err != nil {
		return f.err
	}
	return err
}

var keyLogPool = sync.Pool{New: func() any { return new(keyLog) }}

func copyRows(ctx context.Context, c *pgx.Conn, p *plan, f *feed) error {
	s := sessionOf(c)
	keys := keyLogPool.Get().(*keyLog)
	defer keyLogPool.Put(keys)
	sql := "copy " + qualified(p.table.Target) + " (" + rules.ColumnList(p.table) + ") from stdin (format binary)"
	for f.batch != nil {
		keys.reset(p.table)
		r := s.exchange(ctx, func() error {
			m := s.openMessage('Q')
			s.cstring(sql)
			s.close(m)
			if err := s.flush(); err != nil {
				return err
			}
			return s.stream(p, f, keys)
		})
		if r.err != nil {
			return p.copyError(keys, r.err)
		}
	}
	return nil
}

// stream sends the data of one COPY. A server that has refused the statement
// or a row ignores the rest.
func (s *session) stream(p *plan, f *feed, keys *keyLog) error {
	s.buf = append(s.buf, copySignature...)
	for f.batch != nil && len(keys.buf) < maxKeyLog && !s.failed.Load() {
		b := f.batch
		for _, e := range b.Events {
			row := b.Row(e.After)
			if !s.tuple(p.codecs, row) {
				f.batch, f.err = nil, rules.Whole(b)
				return errSource
			}
			keys.add(row)
			// A spliced value must be sent before its batch is reused.
			if len(s.buf) >= flushSize || s.spliced > 0 {
				if err := s.flushCopy(); err != nil {
					return err
				}
			}
		}
		f.advance()
	}
	s.int16(-1)
	if err := s.flushCopy(); err != nil {
		return err
	}
	s.close(s.openMessage('c'))
	return s.flush()
}

// insertRows loads as Apply writes, a batch at a time.
func (t *Target) insertRows(ctx context.Context, c *pgx.Conn, p *plan, f *feed) error {
	s, w := sessionOf(c), workPool.Get().(*work)
	defer w.release()
	for ; f.batch != nil; f.advance() {
		if err := rules.Whole(f.batch); err != nil {
			return err
		}
		w.reset()
		if err := w.add(p, f.batch); err != nil {
			return err
		}
		if f.batch.Conflicts.Refuse != nil {
			if err := sift(ctx, c, w.steps); err != nil {
				return err
			}
		} else if r := s.pipeline(ctx, func() error { return s.queue(w.steps...) }); r.err != nil {
			return t.explainLost(ctx, c, p, w.steps, r.err)
		}
	}
	return nil
}

// explainLost looks for the row at fault in a transaction that cannot go on. It is
// not found if it clashed with one of an earlier batch, which has been rolled back.
func (t *Target) explainLost(ctx context.Context, c *pgx.Conn, p *plan, steps []step, cause error) error {
	if !hasCode(cause, valueFaults...) {
		return blame(p.table, cause)
	}
	if err := errors.Join(t.beginAgain(ctx, c), p.asReplica(ctx, c)); err != nil {
		return err
	}
	if err := sift(ctx, c, steps); err != nil {
		return err
	}
	err := blame(p.table, cause)
	if fault, ok := errors.AsType[*change.TableError](err); ok && isClash(serverError(cause)) {
		fault.Err = &change.Clash{Err: fault.Err}
	}
	return err
}

// asReplica keeps the table's foreign keys, if any, from acting in this transaction.
func (p *plan) asReplica(ctx context.Context, c *pgx.Conn) error {
	if !p.linked {
		return nil
	}
	return blame(p.table, run(ctx, c, replicaStatement.sql))
}
