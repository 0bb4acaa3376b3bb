package dbcclog

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
)

// MaxRecord is the most text of one record. The widest row takes about 80 KB.
const MaxRecord = 4 << 20

// secondLine starts the line after each heading.
const secondLine = "attcnt="

// Parser turns a listing into records as it arrives, and holds the text of only one.
//
// The server breaks its messages anywhere, and a client may add a line break there. So
// all line breaks are dropped, and a record is found by its heading, which is too long
// for the sixteen characters beside a row's bytes to imitate.
type Parser struct {
	emit func(*Record)
	// text is what follows the heading of record, if there has been one. It has no
	// other heading before searched.
	text     []byte
	searched int
	record   Record
	names    map[string]string
	err      error
}

// NewParser returns a parser that gives each record to emit, which may keep a copy of it.
func NewParser(emit func(*Record)) *Parser { return &Parser{emit: emit, names: map[string]string{}} }

// Feed takes the next piece of the listing. After a fault it does nothing, and Close reports that.
func (p *Parser) Feed(piece string) {
	for p.err == nil && piece != "" {
		line, rest, _ := strings.Cut(piece, "\n")
		piece = rest
		for more := true; more; {
			var part string
			part, line, more = strings.Cut(line, "\r")
			p.text = append(p.text, part...)
		}
		if p.search(); len(p.text) > MaxRecord && p.err == nil {
			p.err = &SyntaxError{At: p.record.At, Err: fmt.Errorf("it is longer than %d bytes", MaxRecord)}
		}
	}
}

// Close ends the listing, which must be whole, and returns its fault as a [*SyntaxError].
func (p *Parser) Close() error {
	if p.err == nil {
		p.finish(p.text)
	}
	return p.err
}

func (p *Parser) search() {
	for p.err == nil {
		i := bytes.Index(p.text[p.searched:], []byte(secondLine))
		if i < 0 {
			p.searched = max(p.searched, len(p.text)-len(secondLine))
			return
		}
		i += p.searched
		p.searched = i + len(secondLine)
		h := heading{text: p.text[:i], ok: true}
		if next, name := h.parse(); h.ok {
			p.finish(h.text)
			p.record, p.record.Name = next, p.intern(name)
			p.text, p.searched = append(p.text[:0], p.text[p.searched:]...), 0
		}
	}
}

func (p *Parser) intern(name []byte) string {
	const most = 256
	known, found := p.names[string(name)]
	if !found {
		if known = string(name); len(p.names) < most {
			p.names[known] = known
		}
	}
	return known
}

// finish refuses a body with a record's second line twice, or before any record. It has
// a heading that was not recognised, and no record may be passed over.
func (p *Parser) finish(body []byte) {
	var err error
	switch lines := secondLines(body); {
	case lines > 1, lines > 0 && p.record.Name == "":
		err = errors.New("a heading after it is not NAME (PAGE,ROW) sessionid=PAGE,ROW")
	case p.record.Name == "":
		return
	default:
		err = p.record.parseBody(body)
	}
	if err != nil {
		p.err = &SyntaxError{At: p.record.At, Err: err}
		return
	}
	p.emit(&p.record)
	p.record.Name = ""
}

// secondLines counts by a text that is too long for a row's characters to spell.
func secondLines(body []byte) (n int) {
	for {
		before, after, found := bytes.Cut(body, []byte(" sessionid="))
		if !found {
			return n
		}
		if body = after; bytes.Contains(before[max(len(before)-len("padlen=000"), 0):], []byte("padlen=")) {
			n++
		}
	}
}

// heading reads `INSERT (256007,33) sessionid=256007,32` from its end, and leaves what came before.
type heading struct {
	text []byte
	ok   bool
}

func (h *heading) parse() (r Record, name []byte) {
	const longestName = 40
	r.Session = h.id()
	h.expect("sessionid=")
	h.expect(")")
	r.At = h.id()
	h.expect("(")
	h.expect("")
	name = h.cut(func(c byte) bool { return ' ' < c && c <= '~' })
	h.ok = h.ok && len(name) > 0 && len(name) <= longestName
	return r, name
}

func (h *heading) cut(belongs func(byte) bool) []byte {
	text := h.text
	for len(h.text) > 0 && h.ok && belongs(h.text[len(h.text)-1]) {
		h.text = h.text[:len(h.text)-1]
	}
	return text[len(h.text):]
}

func (h *heading) expect(suffix string) {
	h.cut(isBlank)
	var found bool
	h.text, found = bytes.CutSuffix(h.text, []byte(suffix))
	h.ok = h.ok && found
}

func (h *heading) id() ID {
	row := h.number(math.MaxUint16)
	h.expect(",")
	return ID{Page: uint32(h.number(math.MaxUint32)), Row: uint16(row)}
}

func (h *heading) number(most uint64) uint64 {
	h.cut(isBlank)
	digits := h.cut(func(c byte) bool { return digit(c) < 10 })
	n, rest := cutNumber(digits, 10, 10)
	h.ok = h.ok && len(digits) > 0 && len(rest) == 0 && n <= most
	return n
}
