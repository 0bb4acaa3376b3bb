// Package dbcclog reads the listing that ASE's `dbcc log` prints.
//
// The layout of the log itself is not public. This package knows only the printed fields of
// one real listing, and takes every other record to have those of them that apply to it.
package dbcclog

import (
	"bytes"
	"fmt"
	"time"
)

// ID is where a record lies. Pages are reused, and are in no order.
type ID struct {
	Page uint32
	Row  uint16
}

func (id ID) String() string { return fmt.Sprintf("(%d,%d)", id.Page, id.Row) }

// Timestamp is a value of the database's counter, which rises with each change to a page.
type Timestamp uint64

// Record is one record of the log. A field that it does not print is zero.
type Record struct {
	// Name is as printed, such as INSERT.
	Name string
	At   ID
	// Session is the record that began its transaction.
	Session ID
	Length  int

	// Object, Partition and Index say whose Page it changes.
	Object, Partition int32
	Index             int
	Page              uint32
	Offset            int
	Old, New          Timestamp
	// Row is nil if none is printed.
	Row []byte

	// Login is the server's number for whoever began the transaction.
	Login int32
	// An ENDXACT has one of these, or none if its state is not known.
	Committed, Aborted, Prepared bool
	// Time is the server's, in microseconds since 1970-01-01, or zero in a language other than English.
	Time int64
}

// The names of the records that have fields of their own.
const (
	Begin = "BEGINXACT"
	End   = "ENDXACT"
)

// SyntaxError is a listing that is not in the known form. It quotes none of it, since that has rows.
type SyntaxError struct {
	// At is the record in which, or after which, the fault lies.
	At  ID
	Err error
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("the listing of log record %s is not in the form that Syphon knows: %v", e.At, e.Err)
}

func (e *SyntaxError) Unwrap() error { return e.Err }

// fields reads values by their labels, and keeps the first fault.
type fields struct {
	text []byte
	err  error
}

func (f *fields) after(label string) []byte {
	_, rest, found := bytes.Cut(f.text, []byte(label))
	if !found {
		f.fail(label)
	}
	return rest
}

func (f *fields) has(label string) bool { return bytes.Contains(f.text, []byte(label)) }

func (f *fields) fail(label string) {
	if f.err == nil {
		f.err = fmt.Errorf("it has no readable %s", label)
	}
}

// number reads one of 32 bits, which the server may print with a sign.
func (f *fields) number(label string) int64 {
	text, negative := bytes.CutPrefix(f.after(label), []byte("-"))
	n, rest := cutNumber(text, 10, 11)
	if len(rest) == len(text) || n >= 1<<32 {
		f.fail(label)
	}
	if negative {
		return -int64(n)
	}
	return int64(n)
}

func (f *fields) timestamp(label string) (ts Timestamp) {
	text := f.after(label)
	for _, width := range [...]int{4, 8} {
		digits, found := bytes.CutPrefix(trimLeft(text), []byte("0x"))
		var n uint64
		if n, text = cutNumber(digits, 16, width); !found || len(digits)-len(text) != width {
			f.fail(label)
		}
		ts = ts<<32 | Timestamp(n)
	}
	return ts
}

// parseBody reads what follows a record's heading.
func (r *Record) parseBody(body []byte) error {
	f := fields{text: body}
	r.Length = int(f.number(" len="))
	switch r.Name {
	case Begin:
		// The transaction's name is the user's, and lies between these two.
		r.Login, r.Time = int32(f.number("suid=")), parseTime(body)
		return f.err
	case End:
		state := f.after("endstat=")
		is := func(name string) bool { return bytes.HasPrefix(state, []byte(name)) }
		r.Committed, r.Aborted, r.Prepared, r.Time = is("COMMIT"), is("ABORT"), is("PREPARE"), parseTime(body)
		return f.err
	}
	var dump []byte
	// Whatever is dumped may be the user's, and so is never searched for labels.
	if i := bytes.Index(body, []byte("0):")); i >= 0 {
		if f.text = body[:i]; f.has("xrow:") {
			dump = body[bytes.Index(body, []byte("xrow:"))+len("xrow:"):]
		}
	}
	if !f.has("objid=") {
		return f.err
	}
	r.Object = int32(f.number("objid="))
	if f.has("ptnid=") {
		r.Partition = int32(f.number("ptnid="))
	}
	if f.has("pageno=") {
		r.Page = uint32(f.number("pageno="))
	}
	if f.has("offset=") {
		r.Offset = int(f.number("offset="))
	}
	if f.has("indid=") {
		r.Index = int(f.number("indid="))
	}
	if f.has("old ts=") {
		r.Old = f.timestamp("old ts=")
	}
	if f.has("new ts=") {
		r.New = f.timestamp("new ts=")
	}
	if f.err == nil && dump != nil {
		r.Row, f.err = parseDump(dump)
	}
	return f.err
}

// parseTime reads the last such as `time=Apr  7 2010 10:21:49:756AM`.
func parseTime(body []byte) int64 {
	const months = "JanFebMarAprMayJunJulAugSepOctNovDec"
	i := bytes.LastIndex(body, []byte("time="))
	if i < 0 || len(body) < i+len("time=Jan") {
		return 0
	}
	text := body[i+len("time="):]
	month := bytes.Index([]byte(months), text[:3])
	text = text[3:]
	var parts [6]int
	for n, width := range [...]int{2, 4, 2, 2, 2, 3} {
		digits := bytes.TrimLeft(text, " :")
		v, rest := cutNumber(digits, 10, width)
		if len(rest) == len(digits) || month%3 != 0 {
			return 0
		}
		parts[n], text = int(v), rest
	}
	if bytes.HasPrefix(text, []byte("PM")) {
		parts[2] = parts[2]%12 + 12
	} else if bytes.HasPrefix(text, []byte("AM")) {
		parts[2] %= 12
	}
	return time.Date(parts[1], time.Month(month/3+1), parts[0], parts[2], parts[3], parts[4], parts[5]*1e6, time.UTC).UnixMicro()
}

func trimLeft(text []byte) []byte {
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	return text
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// digit is 16 for what is none.
func digit(c byte) uint64 {
	switch {
	case '0' <= c && c <= '9':
		return uint64(c - '0')
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return uint64(c|0x20-'a') + 10
	}
	return 16
}

// cutNumber reads at most that many digits.
func cutNumber(text []byte, base uint64, most int) (n uint64, rest []byte) {
	for ; most > 0 && len(text) > 0 && digit(text[0]) < base; most, text = most-1, text[1:] {
		n = n*base + digit(text[0])
	}
	return n, text
}
