package repagent

import (
	"bytes"
	"encoding/hex"
	"strconv"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
)

// encoder writes log records as LTL. Its uneven spacing is that of a real agent.
type encoder struct {
	cfg        *Config
	generation uint16
	origin     string // the end of every transaction id, in hexadecimal
	formats    map[*translog.Table]*tableFormat
	// ids are the tags of an earlier command. Those of any record with the same key differ only in the row.
	ids   []byte
	idsOf idsKey
}

type idsKey struct {
	page                uint32
	transaction, oldest *translog.Transaction
}

// tableFormat has the text that all the commands for a table share.
type tableFormat struct {
	applied string
	columns []columnFormat
}

type columnFormat struct {
	*translog.Column
	name  string // with its equals sign
	value valueEncoder
	// unsent marks a long column that is never replicated.
	unsent  bool
	distort func(*datum.Value)
}

func newEncoder(cfg *Config, generation uint16) *encoder {
	origin := hex.EncodeToString([]byte(cfg.DataServer + cfg.Database))
	return &encoder{cfg: cfg, generation: generation, origin: origin, formats: map[*translog.Table]*tableFormat{}}
}

func (e *encoder) format(t *translog.Table) *tableFormat {
	if f := e.formats[t]; f != nil {
		return f
	}
	b := appendToken([]byte("applied owner ="), characters, t.Owner)
	f := &tableFormat{applied: string(appendToken(append(b, ' '), characters, t.Name)) + "."}
	for i := range t.Columns {
		col, markers := &t.Columns[i], columnName
		if col.Key {
			markers = keyColumnName
		}
		unsent := col.Type.Kind.IsLong() && col.Replication == translog.Never
		name := col.Name
		if e.cfg.ShortNames {
			name = name[:min(len(name), 63)]
		}
		f.columns = append(f.columns, columnFormat{col, string(appendToken(nil, markers, name)) + "=", e.valueEncoder(col), unsent, e.cfg.Distortion(col)})
	}
	e.formats[t] = f
	return f
}

// command appends a record's command. oldest is the oldest transaction that is open at that record.
func (e *encoder) command(b []byte, r *translog.Record, oldest *translog.Transaction) []byte {
	b = append(b, "distribute "...)
	switch r.Kind {
	case translog.Begin:
		b = append(appendDateTime(append(b, "1 "...), '*', r.Transaction.Time), ',')
	case translog.Commit, translog.Rollback:
		b = append(appendDateTime(append(b, "1 "...), '*', r.Time), ',')
	}
	b = e.appendIDs(b, r, oldest)
	switch b = append(b, ' '); r.Kind {
	case translog.Begin:
		b = appendBegin(b, r.Transaction)
	case translog.Commit:
		b = append(b, "commit transaction "...)
	case translog.Rollback:
		b = append(b, "rollback transaction "...)
	case translog.RollbackTo:
		b = e.appendBound(append(b, "rollback to "...), r.Undone)
	case translog.Purge:
		b = e.appendBound(append(b, "purge open_xact to "...), oldest.Begin)
	default:
		b = e.appendApplied(b, r)
	}
	return append(b, ' ')
}

// appendIDs appends the tags of the queue id and, for all but a purge, the transaction id.
func (e *encoder) appendIDs(b []byte, r *translog.Record, oldest *translog.Transaction) []byte {
	const (
		rowAt      = len("4 0x") + 2*queueIDRow
		queueIDEnd = len("4 0x") + 2*queueIDSize
	)
	if key := (idsKey{r.At.Page(), r.Transaction, oldest}); key != e.idsOf {
		queueID, transactionID := e.queueID(r.At, oldest), e.transactionID(r.Transaction)
		e.ids = hex.AppendEncode(append(e.ids[:0], "4 0x"...), queueID[:])
		e.ids, e.idsOf = append(hex.AppendEncode(append(e.ids, ",6 0x"...), transactionID[:]), e.origin...), key
	}
	start := len(b)
	b = append(b, e.ids...)
	hex.Encode(b[start+rowAt:], []byte{byte(r.At.Row() >> 8), byte(r.At.Row())})
	if r.Kind == translog.Purge {
		return b[:start+queueIDEnd]
	}
	return b
}

func (e *encoder) appendBound(b []byte, at translog.Position) []byte {
	id := e.queueID(at, nil)
	return hex.AppendEncode(append(b, "0x"...), bytes.TrimLeft(id[:], "\x00"))
}

func appendBegin(b []byte, t *translog.Transaction) []byte {
	b = appendToken(append(b, "begin transaction "...), characters, t.Name)
	switch {
	case t.Author.Login == "":
	case t.Implicit:
		b = appendToken(append(b, " npw "...), characters, t.Author.Login)
	default:
		b = appendToken(append(b, " for "...), characters, t.Author.Login)
		b = appendToken(append(b, '-'), characters, t.Author.PasswordHash)
	}
	return append(strconv.AppendInt(append(b, " osid "...), int64(t.Author.SPID), 10), ' ')
}

func (e *encoder) appendApplied(b []byte, r *translog.Record) []byte {
	f, layout := e.format(r.Table), r.Table.Layout
	function := func(name, words string) []byte {
		return append(appendToken(append(b, f.applied...), functionName, name), words...)
	}
	switch r.Kind {
	case translog.Insert:
		return e.appendRow(function("rs_insert", " yielding after "), f, layout, r.After, "")
	case translog.Delete:
		return append(e.appendRow(function("rs_delete", " yielding before "), f, layout, r.Before, ""), ' ')
	case translog.Update:
		b := e.appendRow(function("rs_update", " yielding before "), f, layout, r.Before, "")
		return e.appendRow(append(b, " after "...), f, layout, r.After, r.Before)
	case translog.Truncate:
		return function("rs_truncate", " yielding ")
	case translog.TextRow:
		return e.appendRow(function("rs_datarow_for_writetext", " yielding datarow "), f, layout, r.After, "")
	}
	return appendPiece(function("rs_writetext", " append "), &f.columns[r.Piece.Column], r)
}

// appendRow lists a row's columns; if there is a row before it, only those that differ.
func (e *encoder) appendRow(b []byte, f *tableFormat, layout *datum.Layout, row, before string) []byte {
	start := len(b)
	for i := range f.columns {
		col := &f.columns[i]
		v := layout.Get(row, col.Position)
		if col.unsent && e.cfg.OmitLong || v.Null && e.cfg.OmitNulls || before != "" && (col.unsent || v == layout.Get(before, col.Position)) {
			continue
		}
		if col.distort != nil && !v.Null {
			distorted := v // so that v stays off the heap
			col.distort(&distorted)
			v = distorted
		}
		if len(b) > start {
			b = append(b, ',')
		}
		if b = append(b, col.name...); v.Null {
			b = append(b, "NULL "...)
		} else {
			b = col.value(b, v)
		}
	}
	return b
}

func appendPiece(b []byte, col *columnFormat, r *translog.Record) []byte {
	first := r.Piece.Offset == 0
	if first {
		b = append(b, "first "...)
	}
	if r.Piece.Offset+len(r.After) == r.Piece.Length {
		b = append(b, "last "...)
	}
	if first && r.Piece.Changed {
		b = append(b, "changed "...)
	}
	if first {
		b = append(strconv.AppendInt(append(b, "with log textlen="...), int64(r.Piece.Length), 10), ' ')
	}
	marker := byte('/')
	if col.Type.Kind == datum.Text {
		marker = '.'
	}
	return append(appendLength(append(append(b, col.name...), '~', marker), len(r.After), 3), r.After...)
}
