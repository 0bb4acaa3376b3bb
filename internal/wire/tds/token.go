package tds

import (
	"strings"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

const (
	tokenParamFmt2    = 0x20
	tokenLanguage     = 0x21
	tokenOrderBy2     = 0x22
	tokenRowFmt2      = 0x61
	tokenMsg          = 0x65
	tokenLogout       = 0x71
	tokenReturnStatus = 0x79
	tokenOrderBy      = 0xA9
	tokenError        = 0xAA
	tokenInfo         = 0xAB
	tokenLoginAck     = 0xAD
	tokenControl      = 0xAE
	tokenParams       = 0xD7
	tokenCapability   = 0xE2
	tokenEnvChange    = 0xE3
	tokenEED          = 0xE5
	tokenParamFmt     = 0xEC
	tokenRowFmt       = 0xEE
	tokenDone         = 0xFD
	tokenDoneProc     = 0xFE
	tokenDoneInProc   = 0xFF
)

// RowToken starts a row. One encoded cell for each column follows it.
const RowToken = 0xD1

// maxTokenSize bounds every token but rows. The largest, a format of 4,096
// columns with five names of 255 bytes each, is about 5 MB.
const maxTokenSize = 8 << 20

// readToken reads a token's type and its body, which is valid until the next
// read. The cells of a row or of parameters are left for a rowReader.
func (r *packetReader) readToken() (token byte, body []byte, err error) {
	if err := r.need(1); err != nil {
		return 0, nil, err
	}
	token = r.buf[r.pos]
	var size int64
	var width int
	switch token {
	case RowToken, tokenParams:
	case tokenLogout:
		size = 1
	case tokenReturnStatus:
		size = 4
	case tokenDone, tokenDoneProc, tokenDoneInProc:
		size = doneSize - 1
	case tokenMsg:
		width = 1
	case tokenOrderBy, tokenError, tokenInfo, tokenLoginAck, tokenControl,
		tokenCapability, tokenEnvChange, tokenEED, tokenParamFmt, tokenRowFmt:
		width = 2
	case tokenParamFmt2, tokenOrderBy2, tokenRowFmt2:
		width = 4
	default:
		return 0, nil, r.errorf("unknown token 0x%02X", token)
	}
	r.pos++
	if width > 0 {
		if size, err = r.length(width); err != nil {
			return 0, nil, err
		}
	}
	switch {
	case size > maxTokenSize:
		err = r.errorf("token 0x%02X has %d bytes, above the limit of %d", token, size, maxTokenSize)
	case size > bufferSize:
		body = make([]byte, size)
		err = r.readFull(body)
	default:
		body, err = r.take(int(size))
	}
	return token, body, err
}

// fields reads the body of a token. Past its end it yields zeros and sets short.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) bytes(n int) []byte {
	if n > len(f.rest) {
		f.rest, f.short = nil, true
		return nil
	}
	b := f.rest[:n]
	f.rest = f.rest[n:]
	return b
}

func (f *fields) uint(width int) int { return int(littleEndian(f.bytes(width))) }
func (f *fields) int32() int         { return int(int32(f.uint(4))) }

// counted reads bytes preceded by their number, itself width bytes long.
func (f *fields) counted(width int) []byte { return f.bytes(f.uint(width)) }

func littleEndian(b []byte) (v uint64) {
	for i, c := range b {
		v |= uint64(c) << (8 * i)
	}
	return v
}

// label decodes a name or a message. These are for people, and a bad byte in
// one must not hide it, so unlike data they are decoded leniently.
func label(b []byte, cs *charset.Charset) string {
	if cs != nil {
		if text, err := cs.AppendDecode(nil, b); err == nil {
			return string(text)
		}
	}
	return strings.ToValidUTF8(string(b), "\uFFFD")
}

// appendLabel appends text in cs, cut to limit bytes and preceded by its length
// in width bytes. A character that cs lacks becomes a question mark.
func appendLabel(dst []byte, text string, cs *charset.Charset, width, limit int) []byte {
	dst, at := openLength(dst, width)
	for _, r := range text {
		next := append(dst, byte(r))
		if r >= 0x80 {
			var err error
			if next, err = cs.AppendEncode(dst, []byte(string(r))); err != nil {
				next = append(dst, '?')
			}
		}
		if len(next)-at > limit {
			break
		}
		dst = next
	}
	return closeLength(dst, at, width)
}

// openLength leaves room for a length, which closeLength sets to the number of
// bytes appended in between.
func openLength(dst []byte, width int) (out []byte, at int) {
	dst = appendLittleEndian(dst, 0, width)
	return dst, len(dst)
}

func closeLength(dst []byte, at, width int) []byte {
	appendLittleEndian(dst[:at-width], uint64(len(dst)-at), width)
	return dst
}

func appendLittleEndian(dst []byte, v uint64, width int) []byte {
	for range width {
		dst = append(dst, byte(v))
		v >>= 8
	}
	return dst
}

// Done ends a statement.
type Done struct {
	Kind   DoneKind
	Status DoneStatus
	Tran   TranState
	Count  int // rows affected; meaningful with DoneCount
}

const doneSize = 9

// DoneKind says what a [Done] ends.
type DoneKind byte

// The kinds of [Done].
const (
	DoneStatement DoneKind = iota // DONE: a statement of the batch
	DoneProc                      // DONEPROC: a stored procedure
	DoneInProc                    // DONEINPROC: a statement in a procedure or trigger
)

// DoneStatus is a set of flags.
type DoneStatus uint16

// The flags of a [Done].
const (
	DoneMore      DoneStatus = 0x01 // the reply goes on
	DoneError     DoneStatus = 0x02 // the statement failed
	DoneInTran    DoneStatus = 0x04 // a transaction is open
	DoneCount     DoneStatus = 0x10 // Count is valid
	DoneAttention DoneStatus = 0x20 // acknowledges an attention
)

// TranState is the state of the transaction after a statement.
type TranState uint16

// The states of a transaction.
const (
	TranNone TranState = iota
	TranSucceeded
	TranInProgress
	TranStatementAborted
	TranAborted
)

func appendDone(dst []byte, d Done) []byte {
	dst = le.AppendUint16(append(dst, tokenDone+byte(d.Kind)), uint16(d.Status))
	return le.AppendUint32(le.AppendUint16(dst, uint16(d.Tran)), uint32(d.Count))
}

// EnvKind names a setting of the session.
type EnvKind byte

// The settings whose changes a server announces.
const (
	EnvDatabase EnvKind = iota + 1
	EnvLanguage
	EnvCharset
	EnvPacketSize
)

// parseMessage reads an EED token, or the older INFO or ERROR.
func parseMessage(token byte, body []byte, cs *charset.Charset) (e *Error, ok bool) {
	f := fields{rest: body}
	e = &Error{Number: f.int32(), State: f.uint(1), Severity: f.uint(1)}
	if token == tokenEED {
		f.counted(1) // SQLSTATE
		f.bytes(3)   // whether parameters follow; transaction state
	}
	e.Message = strings.TrimRight(label(f.counted(2), cs), "\n")
	e.Server = label(f.counted(1), cs)
	e.Procedure = label(f.counted(1), cs)
	e.Line = f.uint(2)
	return e, !f.short
}

func appendMessage(dst []byte, e *Error, server string, cs *charset.Charset) []byte {
	const maxText = 32000 // some clients read the token's length as signed
	dst, at := openLength(append(dst, tokenEED), 2)
	dst = append(le.AppendUint32(dst, uint32(e.Number)), byte(e.State), byte(e.Severity))
	dst = append(dst, "\x05ZZZZZ\x00\x00\x00"...) // ASE's "no SQLSTATE"; no parameters
	dst = appendLabel(dst, e.Message, cs, 2, maxText)
	dst = appendLabel(dst, server, cs, 1, 255)
	dst = appendLabel(dst, e.Procedure, cs, 1, 255)
	return closeLength(le.AppendUint16(dst, uint16(e.Line)), at, 2)
}
