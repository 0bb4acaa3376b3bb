// Package tsql parses the part of SAP ASE's Transact-SQL that the simulator runs. It refuses what ASE 16.0 refuses,
// the syntax of other dialects included, with ASE's error numbers. What only the simulator lacks is [Unsupported].
package tsql

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	// MaxIdentifier is the longest name, in bytes. Delimiters count.
	MaxIdentifier = 255
	// MaxDepth bounds the nesting of statements and expressions.
	MaxDepth = 250
	// MaxOperators bounds the arithmetic operators in one expression.
	MaxOperators = 4096
)

// Options are the session settings that change how text is read.
type Options struct {
	// QuotedIdentifier makes double quotes delimit names, not strings.
	QuotedIdentifier bool
	// ToUTF8 decodes the plain characters of a U&'' literal. Nil means that the batch is UTF-8.
	ToUTF8 func(string) string
}

// Error is a syntax error, or has the number Unsupported.
type Error struct {
	Number, Line int
	Message      string
}

func (e *Error) Error() string { return e.Message }

// fail unwinds the parser; catch turns that into an error.
func fail(number, line int, format string, args ...any) {
	panic(&Error{Number: number, Line: line, Message: fmt.Sprintf(format, args...)})
}

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *Error:
		*err = r
	default:
		panic(r)
	}
}

// Parse parses one batch. The error is an *Error. The tree refers to src.
func Parse(src string, opts Options) (stmts []Stmt, err error) {
	defer catch(&err)
	p := parser{lex: lexer{src: src, line: 1, opts: opts}}
	p.advance()
	if p.refuseStatement(); p.tok.kind == tokWord || p.tok.kind == tokQuoted {
		// The first statement of a batch may call a procedure without "exec".
		call := p.call()
		call.setLine(1)
		stmts = append(stmts, call)
		p.statements++
	}
	return append(stmts, p.rest()...), nil
}

// ParseName parses an object name that was given as a string. Reserved words and blanks need no delimiters there.
func ParseName(s string) (Name, bool) {
	var parts []string
	for more := true; more; {
		var part string
		if end := strings.IndexByte(s, ']'); strings.HasPrefix(s, "[") && end > 0 {
			part = s[1:end]
			if s, more = strings.CutPrefix(s[end+1:], "."); !more && s != "" {
				return Name{}, false
			}
		} else {
			part, s, more = strings.Cut(s, ".")
		}
		parts = append(parts, part)
	}
	return nameOf(parts)
}

func nameOf(parts []string) (Name, bool) {
	if len(parts) > 3 {
		return Name{}, false
	}
	var full [3]string
	copy(full[3-len(parts):], parts)
	return Name{DB: full[0], Owner: full[1], Object: full[2]}, true
}

// Batches splits a script at the lines that hold only "go", as isql does. It accepts a byte order mark and CRLF.
func Batches(script string) []string {
	script = strings.ReplaceAll(strings.TrimPrefix(script, "\ufeff"), "\r\n", "\n")
	var batches []string
	start, pos := 0, 0
	cut := func() {
		if strings.TrimSpace(script[start:pos]) != "" {
			batches = append(batches, script[start:pos])
		}
	}
	for line := range strings.Lines(script) {
		if strings.EqualFold(strings.TrimSpace(line), "go") {
			cut()
			start = pos + len(line)
		}
		pos += len(line)
	}
	cut()
	return batches
}

type parser struct {
	lex        lexer
	tok        token
	last       string // the token before tok
	lastEnd    int
	depth      int
	operators  int
	statements int
	loops      int
}

func (p *parser) advance() {
	p.last, p.lastEnd = p.tok.text, p.lex.pos
	p.tok = p.lex.next()
}

func (p *parser) peek() token {
	l := p.lex
	return l.next()
}

func (p *parser) is(word string) bool { return p.tok.lower == word }

func (p *parser) accept(word string) bool {
	if p.tok.lower != word {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(words ...string) {
	for _, w := range words {
		if !p.accept(w) {
			p.unexpected()
		}
	}
}

// oneOf consumes one of the words and returns it.
func (p *parser) oneOf(words ...string) string {
	for _, w := range words {
		if p.accept(w) {
			return w
		}
	}
	p.unexpected()
	return ""
}

func (p *parser) unexpected() {
	p.refuse("", missingClauses)
	switch p.tok.kind {
	case tokKeyword:
		fail(156, p.tok.line, "Incorrect syntax near the keyword '%s'.", p.tok.text)
	case tokEOF:
		fail(102, p.tok.line, "Incorrect syntax near '%.255s'.", p.last)
	default:
		fail(102, p.tok.line, "Incorrect syntax near '%.255s'.", p.tok.text)
	}
}

func (p *parser) enter() {
	if p.depth++; p.depth > MaxDepth {
		fail(191, p.tok.line, "Some part of your SQL statement is nested more than %d levels deep. Rewrite the query or break it up.", MaxDepth)
	}
}

func (p *parser) leave() { p.depth-- }

func (p *parser) isIdent() bool { return p.tok.kind == tokWord || p.tok.kind == tokQuoted }
func (p *parser) isLiteral(kind LiteralKind) bool {
	return p.tok.kind == tokLiteral && p.tok.literal == kind
}

// take consumes the current token if ok, and returns its text.
func (p *parser) take(ok bool) string {
	if !ok {
		p.unexpected()
	}
	p.advance()
	return p.last
}

func (p *parser) ident() string    { return p.take(p.isIdent()) }
func (p *parser) variable() string { return p.take(p.tok.kind == tokVariable) }

func (p *parser) integer() int {
	n, err := strconv.ParseInt(p.tok.text, 10, 32)
	p.take(p.isLiteral(Integer) && err == nil)
	return int(n)
}

func (p *parser) name() Name {
	parts := append(make([]string, 0, 4), p.ident())
	for len(parts) < 3 && p.accept(".") {
		if len(parts) == 1 && p.accept(".") {
			parts = append(parts, "")
		}
		parts = append(parts, p.ident())
	}
	n, _ := nameOf(parts)
	return n
}

// list parses one or more items with commas between them.
func list[T any](p *parser, item func() T) []T {
	items := append(make([]T, 0, 2), item())
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

func parenthesized[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := list(p, item)
	p.expect(")")
	return items
}

func (p *parser) typeName() TypeName {
	var t TypeName
	switch {
	case p.accept("unsigned"):
		t.Name = "unsigned " + p.oneOf("smallint", "int", "integer", "bigint")
	case p.accept("double"):
		p.expect("precision")
		t.Name = "double precision"
	case p.accept("national"):
		p.oneOf("char", "character")
		t.Name = "nchar"
	default:
		t.Name = p.ident()
	}
	if p.accept("varying") {
		t.Name += " varying"
	}
	if p.is("(") {
		t.Args = parenthesized(p, p.integer)
	}
	return t
}
