package ase

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// valuesPerList bounds an IN list, each value of which costs procedure cache.
const valuesPerList = 250

// Lookup implements [pipeline.Source].
func (s *Source) Lookup(ctx context.Context, lookups ...*pipeline.Lookup) {
	server, err := s.Server(ctx)
	batch := copyBatches.Get().(*change.Batch)
	defer copyBatches.Put(batch)
	defer batch.Reset(nil)
	var tasks []*Task
	var owners []*pipeline.Lookup
	for _, l := range lookups {
		if l.Err = err; err != nil {
			continue
		}
		f := &finder{Lookup: l, batch: batch, wanted: make(map[change.Key]bool, len(l.Keys))}
		for _, key := range l.Keys {
			f.wanted[key] = true
		}
		for _, condition := range keyConditions(l.Table, l.Keys, server.Codec) {
			var sql string
			if sql, l.Err = selectSQL(l.Table, condition); l.Err != nil {
				break
			}
			if l.Glance {
				sql = fmt.Sprintf("set lock nowait\n%s\nset lock wait %d", sql, s.LockWaitSeconds())
			}
			tasks, owners = append(tasks, &Task{SQL: sql, Read: f.read}), append(owners, l)
		}
	}
	s.RunAll(ctx, tasks)
	for i, task := range tasks {
		if owners[i].Err == nil {
			owners[i].Err = task.Err
		}
	}
}

// finder reads the results of one lookup.
type finder struct {
	*pipeline.Lookup
	batch  *change.Batch
	wanted map[change.Key]bool
}

func (f *finder) read(q *Query) error {
	if f.Err == nil {
		f.Err = f.visit(q)
	}
	// A glance must run on to the statement that restores the session's option.
	if f.Err != nil && !f.Glance {
		return ErrEnough
	}
	return nil
}

func (f *finder) visit(q *Query) error {
	decoder, err := NewDecoder(q, 0, f.Table, AllColumns(f.Table))
	if err != nil {
		return err
	}
	var key []byte
	unique := f.Table.KeyIsEnforced()
	for more := true; more; {
		b := f.batch
		for b.Reset(f.Table.Table); b.Size() < copyBatchBytes; {
			if more = q.Next(); !more {
				break
			}
			id, row := b.AddRow()
			err := decoder.Decode(q.Values(), row)
			// The server may match ABC to abc, or round a time, which to us is another key.
			if key = row.AppendKey(key[:0]); !f.wanted[change.Key(key)] {
				continue
			}
			if err != nil {
				return err
			}
			// Another key that the server takes for this one may find the row again.
			if b.AddEvent(change.Read, id); unique {
				delete(f.wanted, change.Key(key))
			}
		}
		if len(b.Events) > 0 {
			if err := f.Visit(b); err != nil {
				return err
			}
		}
	}
	return nil
}

// keyConditions covers the keys with conditions that an index can serve. Keys
// that differ only in their last column share one. A key that no row can have
// is left out.
func keyConditions(t *pipeline.Table, keys []change.Key, cs *charset.Charset) []string {
	var conditions, prefixes []string
	lists := map[string][]string{}
	b := change.KeyBatch(t.Table, keys)
	for _, e := range b.Events {
		terms, last, ok := keyTerms(t, b.Row(e.Before), cs)
		switch prefix := strings.Join(terms, " and "); {
		case !ok:
		case last == "":
			conditions = append(conditions, prefix)
		case lists[prefix] == nil:
			prefixes = append(prefixes, prefix)
			fallthrough
		default:
			lists[prefix] = append(lists[prefix], last)
		}
	}
	for _, prefix := range prefixes {
		for values := range slices.Chunk(lists[prefix], valuesPerList) {
			conditions = append(conditions, prefix+" in ("+strings.Join(values, ", ")+")")
		}
	}
	return conditions
}

// keyTerms gives a term for each column of the key. The last is only the
// column's name, and its value comes apart, unless that is NULL.
func keyTerms(t *pipeline.Table, row change.Row, cs *charset.Charset) (terms []string, last string, ok bool) {
	for n, i := range t.Key {
		name := Quote(t.Columns[i].Source)
		if row.Null(i) {
			terms = append(terms, name+" is null")
			continue
		}
		value, ok := valueSQL(t.Column(i), row, i, cs)
		switch {
		case !ok:
			return nil, "", false
		case n == len(t.Key)-1:
			terms, last = append(terms, name), value
		default:
			terms = append(terms, name+" = "+value)
		}
	}
	return terms, last, true
}

// timeLimits are the first and last values of the types, in microseconds.
var timeLimits = map[string][2]int64{
	"date":          {micros(1, 1, 1), micros(9999, 12, 31)},
	"bigdatetime":   {micros(1, 1, 1), micros(10000, 1, 1) - 1},
	"datetime":      {micros(1753, 1, 1), micros(10000, 1, 1) - 4000},
	"smalldatetime": {micros(1900, 1, 1), micros(2079, 6, 7) - 60_000_000},
	"bigtime":       {0, micros(1970, 1, 2) - 1},
	"time":          {0, micros(1970, 1, 2) - 4000},
}

func micros(year int, month time.Month, day int) int64 {
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).UnixMicro()
}

// valueSQL writes a cell as a constant to compare its column with. It reports
// false if the column cannot hold the value, which may be from the target.
func valueSQL(c *pipeline.ColumnDefinition, row change.Row, i int, cs *charset.Charset) (string, bool) {
	switch kind := c.Type.Kind; {
	case kind.HasBytes():
		return bytesSQL(c, row.Bytes(i), cs)
	case kind == change.Float32 || kind == change.Float64:
		v := row.Float(i)
		return strconv.FormatFloat(v, 'e', -1, 64), !math.IsNaN(v) && !math.IsInf(v, 0)
	case kind == change.Numeric:
		text := row.Decimal(i).Append(nil, c.Type.Scale)
		return string(text), len(bytes.TrimLeft(text, "-0"))-min(c.Type.Scale, 1) <= c.Type.Precision
	case kind == change.Bool || kind.IsExact():
		return strconv.FormatInt(row.Int(i), 10), true
	}
	if c.Type.Kind == change.Date {
		return TimeSQL(c, min(max(row.Int(i), -1<<22), 1<<22)*micros(1970, 1, 2))
	}
	return TimeSQL(c, row.Int(i))
}

// TimeSQL writes microseconds as a constant of a date or time column, if it can hold them.
func TimeSQL(c *pipeline.ColumnDefinition, v int64) (string, bool) {
	form := "20060102 15:04:05.000000"
	switch c.Type.Kind {
	case change.Date:
		form = "20060102"
	case change.Time:
		form = "15:04:05.000000"
	}
	if c.Tick > 1 {
		form = strings.TrimSuffix(form, "000")
	}
	limits := timeLimits[c.Native]
	return fmt.Sprintf("convert(%s, '%s')", c.Native, time.UnixMicro(v).UTC().Format(form)), limits[0] <= v && v <= limits[1]
}

// bytesSQL goes through hex digits, so that no text is ever read as SQL.
func bytesSQL(c *pipeline.ColumnDefinition, value []byte, cs *charset.Charset) (string, bool) {
	var err error
	if c.Type.Kind.IsText() {
		// ASE compares without trailing blanks, and holds '' as one blank.
		if value = bytes.TrimRight(value, " "); len(value) == 0 {
			value = []byte{' '}
		}
		if IsUnicode(c) {
			value, err = charset.AppendEncodeUTF16(nil, value)
		} else {
			value, err = cs.AppendEncode(nil, value)
		}
	}
	if err != nil || len(value) == 0 || len(value) > c.Size {
		return "", false
	}
	return BytesSQL(c, hex.EncodeToString(value))
}

// BytesSQL writes the hex digits of a stored value as a constant, if the column has bytes.
func BytesSQL(c *pipeline.ColumnDefinition, digits string) (string, bool) {
	sql, err := boundSQL(c, digits)
	return sql, err == nil && c.Type.Kind.HasBytes()
}
