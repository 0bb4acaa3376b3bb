package bcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// batchBytes ends a batch early when its rows are large.
const batchBytes = 1 << 20

// rows reads a program's file. It implements [pipeline.Rows].
type rows struct {
	*scanner
	table   *change.Table
	columns []column
	fields  int
	probed  bool
	charset *charset.Charset
	// bigEndian is the server's byte order, by the current row.
	bigEndian bool

	batch change.Batch
	limit int
	// stated is the program's own count.
	count, stated int64
	release       func()
}

type column struct {
	*pipeline.ColumnDefinition
	index int
	form  form
	cell  ase.Cell
}

func newRows(file io.Reader, size, stated int64, t *pipeline.Table, cs *charset.Charset, batchRows int) *rows {
	r := &rows{scanner: newScanner(file, size), table: t.Table, fields: len(fields(t)), probed: hasText(t), charset: cs, limit: batchRows, stated: stated}
	for i := range t.Columns {
		r.columns = append(r.columns, column{t.Column(i), i, formOf(t.Column(i)), ase.NewCell(t, i)})
	}
	return r
}

func (r *rows) Next() (*change.Batch, error) {
	b, err := r.fill()
	if errors.Is(err, errOdd) {
		err = fmt.Errorf("%w; see that the state folder's disk has room, or use `copy: {method: query}`", err)
	}
	return b, err
}

func (r *rows) fill() (*change.Batch, error) {
	b := &r.batch
	b.Reset(r.table)
	for len(b.Events) < r.limit && b.Size() < batchBytes {
		ended, err := r.ended()
		switch {
		case err != nil:
			return nil, err
		case ended && r.count < r.stated:
			return nil, odd("it has %d rows, and the program counted %d", r.count, r.stated)
		case !ended && r.count == r.stated:
			return nil, odd("it goes on after the %d rows that the program counted", r.stated)
		case ended && len(b.Events) == 0:
			return nil, io.EOF
		case ended:
			return b, nil
		}
		id, row := b.AddRow()
		if err := r.readRow(row); err != nil {
			return nil, err
		}
		r.count++
		b.Events = append(b.Events, change.Event{Op: change.Read, Before: change.NoRow, After: id, Seq: r.count})
	}
	return b, nil
}

// readRow goes on after a value that cannot be delivered, so as to name its row by the key.
func (r *rows) readRow(row change.Row) error {
	if err := r.readPreamble(); err != nil {
		return fmt.Errorf("row %d: %w", r.count+1, err)
	}
	var failure error
	failed := 0
	for i := range r.columns {
		c := &r.columns[i]
		raw, err := r.readValue(c)
		if err != nil && !errors.Is(err, ase.ErrAltered) {
			return fmt.Errorf("row %d, column %s: %w", r.count+1, c.Name, err)
		}
		if err == nil {
			err = r.set(c, raw, row)
		}
		if err != nil && failure == nil {
			failure, failed = err, i
		}
	}
	switch {
	case errors.Is(failure, errOdd):
		return fmt.Errorf("row %d, column %s: %w", r.count+1, r.columns[failed].Name, failure)
	case failure != nil:
		return change.RowError(row, failed, failure)
	}
	return nil
}

func (r *rows) readPreamble() error {
	r.left = r.fields
	order, err := r.word()
	if err != nil {
		return err
	}
	if r.bigEndian = string(order) == "0102"; !r.bigEndian && string(order) != "0201" {
		return odd("a row does not start with its mark")
	}
	if !r.probed {
		return nil
	}
	got, err := r.exactly(int64(len(probe)))
	if err != nil && !errors.Is(err, errOdd) {
		return err
	}
	if err != nil || !bytes.Equal(got, probe) {
		return odd("it is cut short, or the program converts character sets or line ends, which would change text columns")
	}
	return nil
}

// readValue returns nothing for NULL, and otherwise text or bytes by the column's form.
func (r *rows) readValue(c *column) ([]byte, error) {
	switch c.form {
	case asNumber, asMoment, asClock:
		return r.word()
	case asFloat:
		return r.binary()
	}
	length, err := r.length()
	if err != nil {
		return nil, err
	}
	switch c.form {
	case asText:
		return r.exactly(length)
	case asLongBytes:
		digits, err := r.exactly(2 * length)
		if err != nil {
			return nil, err
		}
		return unhex(digits)
	}
	marked, err := r.binary()
	raw, whole := bytes.CutSuffix(marked, []byte{endMark})
	switch {
	case err != nil:
		return nil, err
	case length > int64(c.Size):
		return nil, ase.ErrAltered
	case int64(len(raw)) > length, length > 0 && !whole:
		return nil, odd("a value does not have its stated length")
	}
	return append(raw, make([]byte, int(length)-len(raw))...), nil
}

func (r *rows) Close() { r.release() }
