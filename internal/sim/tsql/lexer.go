package tsql

import (
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf16"
)

type tokenKind uint8

const (
	tokEOF     tokenKind = iota
	tokWord              // an identifier that is not reserved
	tokKeyword           // a reserved word
	tokQuoted            // a delimited identifier
	tokVariable
	tokLiteral
	tokSymbol
)

type token struct {
	kind    tokenKind
	literal LiteralKind
	text    string // as written, without delimiters
	lower   string // set for words, keywords and symbols only
	line    int
	start   int
}

var reserved = func() map[string]bool {
	words := map[string]bool{}
	for _, w := range strings.Fields(`add all alter and any arith_overflow as asc at authorization avg begin between
		break browse bulk by cascade case char_convert check checkpoint close clustered coalesce commit compressed compute
		confirm connect constraint continue controlrow convert count count_big create current cursor database dbcc
		deallocate declare decrypt default delete desc deterministic disk distinct drop dummy dump else encrypt end
		endtran errlvl errordata errorexit escape except exclusive exec execute exists exit exp_row_size external fetch
		fillfactor for foreign from goto grant group having holdlock identity identity_gap identity_start if in index
		inout insensitive insert install intersect into is isolation jar join key kill level like lineno load lock
		materialized max max_rows_per_page merge min mirror mirrorexit modify national noholdlock nonclustered not null
		nullif numeric_truncation of off offsets on once online only open option or order out output over partition perm
		permanent plan prepare primary print privileges proc procedure processexit proxy_table public quiesce raiserror
		read readpast readtext reconfigure references remove reorg replace replication reservepagegap return returns
		revoke role rollback rowcount rows rule save schema scroll select semi_sensitive set setuser shared shutdown some
		statistics stringsize stripe sum syb_identity syb_restree syb_terminate table temp temporary textsize to
		tracefile tran transaction trigger truncate tsequal union unique unpartition update use user user_option using
		values varying view waitfor when where while with work writetext xmlextract xmlparse xmltest`) {
		words[w] = true
	}
	return words
}()

// lexer is a value, so that the parser can look ahead by copying it.
type lexer struct {
	src  string
	pos  int
	line int
	opts Options
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
func isHex(c byte) bool   { return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'f' }
func isLetter(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c == '#' || c >= 0x80
}
func isWordPart(c byte) bool { return isLetter(c) || isDigit(c) || c == '@' || c == '$' }

func (l *lexer) at(i int) byte {
	if l.pos+i < len(l.src) {
		return l.src[l.pos+i]
	}
	return 0
}

func (l *lexer) span(accept func(byte) bool) {
	for l.pos < len(l.src) && accept(l.src[l.pos]) {
		l.pos++
	}
}

func (l *lexer) skipBlanks() {
	for l.pos < len(l.src) {
		switch c := l.src[l.pos]; {
		case c == '\n':
			l.line++
			l.pos++
		case c == ' ' || c == '\t' || c == '\r' || c == '\f':
			l.pos++
		case c == '-' && l.at(1) == '-':
			l.span(func(c byte) bool { return c != '\n' })
		case c == '/' && l.at(1) == '*':
			l.skipComment()
		default:
			return
		}
	}
}

// skipComment passes a block comment. They nest.
func (l *lexer) skipComment() {
	for depth := 0; l.pos < len(l.src); l.pos++ {
		switch c := l.src[l.pos]; {
		case c == '\n':
			l.line++
		case c == '/' && l.at(1) == '*':
			depth++
			l.pos++
		case c == '*' && l.at(1) == '/':
			l.pos++
			if depth--; depth == 0 {
				l.pos++
				return
			}
		}
	}
	fail(113, l.line, "Missing end comment mark '*/'.")
}

func (l *lexer) next() token {
	l.skipBlanks()
	t := token{line: l.line, start: l.pos}
	switch c := l.at(0); {
	case l.pos >= len(l.src):
	case c == '\'' || c == '"' && !l.opts.QuotedIdentifier:
		t.kind, t.literal, t.text = tokLiteral, String, l.quoted(c)
	case c == '"':
		t.kind, t.text = tokQuoted, l.identifier(l.quoted(c), MaxIdentifier-2)
	case c == '[':
		end := strings.IndexByte(l.src[l.pos:], ']')
		if end < 0 {
			fail(102, l.line, "Incorrect syntax near '['.")
		}
		t.kind, t.text = tokQuoted, l.identifier(l.src[l.pos+1:l.pos+end], MaxIdentifier-2)
		l.pos += end + 1
	case c|0x20 == 'n' && l.at(1) == '\'':
		l.pos++
		t.kind, t.literal, t.text = tokLiteral, String, l.quoted('\'')
	case c|0x20 == 'u' && l.at(1) == '&' && l.at(2) == '\'':
		l.pos += 2
		t.kind, t.literal, t.text = tokLiteral, Unicode, l.unescape(l.quoted('\''))
	case c == '0' && l.at(1)|0x20 == 'x':
		t.kind, t.literal, t.text = tokLiteral, Binary, l.binary()
	case c == '$' && (isDigit(l.at(1)) || l.at(1) == '-' || l.at(1) == '.'):
		l.pos += 2
		l.span(func(c byte) bool { return isDigit(c) || c == '.' })
		t.kind, t.literal, t.text = tokLiteral, Money, l.src[t.start+1:l.pos]
	case isDigit(c) || c == '.' && isDigit(l.at(1)):
		t.kind, t.literal = tokLiteral, l.number()
		t.text = l.src[t.start:l.pos]
	case c == '@':
		l.span(isWordPart)
		t.kind, t.text = tokVariable, l.identifier(l.src[t.start:l.pos], MaxIdentifier)
	case isLetter(c):
		l.span(isWordPart)
		t.kind, t.text = tokWord, l.identifier(l.src[t.start:l.pos], MaxIdentifier)
		if t.lower = strings.ToLower(t.text); reserved[t.lower] {
			t.kind = tokKeyword
		}
	default:
		if d := l.at(1); d == '=' && (c == '<' || c == '>' || c == '!') || d == '>' && (c == '<' || c == '!') ||
			c == '!' && d == '<' || c == '|' && d == '|' {
			l.pos++
		}
		l.pos++
		t.kind, t.text = tokSymbol, l.src[t.start:l.pos]
		t.lower = t.text
	}
	return t
}

func (l *lexer) identifier(name string, limit int) string {
	if len(name) > limit {
		fail(103, l.line, "The identifier that starts with '%s' is too long. Maximum length is %d.", name[:30], limit)
	}
	if name == "" {
		fail(102, l.line, "Incorrect syntax near an empty identifier.")
	}
	return name
}

func (l *lexer) number() LiteralKind {
	kind := Integer
	l.span(isDigit)
	if l.at(0) == '.' {
		kind = Decimal
		l.pos++
		l.span(isDigit)
	}
	if l.at(0)|0x20 == 'e' && (isDigit(l.at(1)) || (l.at(1) == '-' || l.at(1) == '+') && isDigit(l.at(2))) {
		kind = Float
		l.pos += 2
		l.span(isDigit)
	}
	return kind
}

func (l *lexer) binary() string {
	l.pos += 2
	start := l.pos
	l.span(isHex)
	digits := l.src[start:l.pos]
	if len(digits)%2 == 1 {
		digits = "0" + digits
	}
	b, _ := hex.DecodeString(digits) // only whole pairs of hex digits are left
	return string(b)
}

// quoted reads a string. A doubled quote stands for one, and a backslash before a line end continues the line.
func (l *lexer) quoted(quote byte) string {
	start := l.pos + 1
	for l.pos = start; ; l.pos++ {
		end := strings.IndexByte(l.src[l.pos:], quote)
		if end < 0 {
			fail(105, l.line, "Unclosed quote before the character string '%.40s'.", l.src[start:])
		}
		l.pos += end + 1
		if l.at(0) != quote {
			break
		}
	}
	s := l.src[start : l.pos-1]
	l.line += strings.Count(s, "\n")
	if strings.IndexByte(s, quote) >= 0 {
		s = strings.ReplaceAll(s, string([]byte{quote, quote}), string(quote))
	}
	return strings.ReplaceAll(s, "\\\n", "")
}

// unescape turns the body of a U&” literal into UTF-8.
func (l *lexer) unescape(s string) string {
	if l.opts.ToUTF8 != nil {
		s = l.opts.ToUTF8(s)
	}
	var units []uint16
	for {
		plain, rest, found := strings.Cut(s, `\`)
		units = append(units, utf16.Encode([]rune(plain))...)
		if !found {
			return string(utf16.Decode(units))
		}
		if strings.HasPrefix(rest, `\`) {
			units, s = append(units, '\\'), rest[1:]
			continue
		}
		width := 4
		if strings.HasPrefix(rest, "+") {
			rest, width = rest[1:], 6
		}
		n, err := strconv.ParseUint(rest[:min(width, len(rest))], 16, 32)
		if err != nil || len(rest) < width || n > 0x10ffff {
			fail(102, l.line, "Incorrect syntax near '\\%.6s'.", rest)
		}
		if n > 0xffff {
			units = utf16.AppendRune(units, rune(n))
		} else {
			units = append(units, uint16(n))
		}
		s = rest[width:]
	}
}
