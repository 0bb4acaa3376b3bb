package query

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	blank tokenKind = iota // white space or a comment
	word
	quotedName
	literal // a string
	number
	symbol
)

type token struct {
	kind tokenKind
	// text is as written, and name is a word, or what is within quotes, in lower case.
	text, name string
	line       int
}

func (t token) is(text string) bool {
	return t.kind == symbol && t.text == text || t.kind == word && t.name == text
}

func (t token) isName() bool { return t.kind == word || t.kind == quotedName }

func (t token) refuse(format string, args ...any) error {
	return Refusef("line %d: %s", t.line, fmt.Sprintf(format, args...))
}

// lexer refuses text that a server, under some setting, might divide in another way.
type lexer struct {
	*rules
	rest string
	line int
}

// lex returns the tokens, and the text with a blank for each comment. The lines stay
// where they were, for the sake of the server's messages.
func lex(r *rules, sql string) ([]token, string, error) {
	var tokens []token
	var clean strings.Builder
	for l := (lexer{rules: r, rest: sql, line: 1}); l.rest != ""; {
		kind, size, problem := l.next()
		t := token{kind: kind, text: l.rest[:size], line: l.line}
		if problem != "" {
			return nil, "", t.refuse("%s", problem)
		}
		lines := strings.Count(t.text, "\n")
		l.rest, l.line = l.rest[size:], l.line+lines
		switch kind {
		case blank:
			clean.WriteString(strings.Repeat("\n", lines))
			if lines == 0 {
				clean.WriteByte(' ')
			}
			continue
		case word:
			t.name = strings.ToLower(t.text)
		case quotedName, literal:
			t.name = strings.ToLower(t.text[1 : size-1])
		}
		tokens = append(tokens, t)
		clean.WriteString(t.text)
	}
	return tokens, clean.String(), nil
}

var (
	numberSyntax = regexp.MustCompile(`^(?:0[xX][0-9a-fA-F]*|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)`)
	dollarQuote  = regexp.MustCompile(`^\$(?:[A-Za-z_][A-Za-z0-9_]*)?\$`)
)

func (l *lexer) next() (kind tokenKind, size int, problem string) {
	c, _ := utf8.DecodeRuneInString(l.rest)
	starts := func(prefix string) bool { return strings.HasPrefix(l.rest, prefix) }
	switch {
	case strings.ContainsRune(" \t\r\n\f", c):
		return blank, 1, ""
	case starts("--"), l.slashComments && starts("//"):
		return blank, l.span(func(r rune) bool { return r != '\n' && r != '\r' }), ""
	case starts("/*"):
		return l.comment()
	case c == '\'':
		return l.quoted(literal, '\'')
	case c == '"', c == '`' && l.backticks:
		return l.quoted(quotedName, byte(c))
	case c == '[' && l.brackets:
		return l.quoted(quotedName, ']')
	case c == '$' && l.dollarQuotes && dollarQuote.MatchString(l.rest):
		tag := dollarQuote.FindString(l.rest)
		if end := strings.Index(l.rest[len(tag):], tag); end >= 0 {
			return literal, end + 2*len(tag), ""
		}
		return 0, 0, "a string is not closed; end it with " + tag
	case l.dollarQuotes && (starts(`u&"`) || starts(`U&"`)):
		return 0, 0, `a name in U&"..." cannot be checked; write it without escapes`
	case numberSyntax.MatchString(l.rest):
		size = len(numberSyntax.FindString(l.rest))
		// T-SQL reads 1e1delete as a number and a statement.
		if after, _ := utf8.DecodeRuneInString(l.rest[size:]); l.inWord(after) {
			return 0, 0, "a number runs into a word; put a blank between them"
		}
		return number, size, ""
	case l.inWord(c) && c != '$':
		return word, l.span(l.inWord), ""
	case strings.ContainsRune("(),.;+-*/%=<>!&|^~"+l.symbols, c):
		return symbol, 1, ""
	}
	return 0, 0, fmt.Sprintf("the character %q is not allowed outside quotes; remove it", c)
}

func (l *lexer) inWord(r rune) bool {
	return unicode.IsLetter(r) || '0' <= r && r <= '9' || r == '_' || r == '$' || l.batches && (r == '@' || r == '#')
}

func (l *lexer) span(within func(rune) bool) int {
	return len(l.rest) - len(strings.TrimLeftFunc(l.rest, within))
}

func (l *lexer) comment() (tokenKind, int, string) {
	for at, depth := 2, 1; at < len(l.rest); at++ {
		switch rest := l.rest[at:]; {
		case strings.HasPrefix(rest, "*/") && depth == 1:
			return blank, at + 2, ""
		case strings.HasPrefix(rest, "*/"):
			at, depth = at+1, depth-1
		case strings.HasPrefix(rest, "/*") && l.nestedComments:
			at, depth = at+1, depth+1
		}
	}
	return 0, 0, "a comment is not closed; end it with */"
}

func (l *lexer) quoted(kind tokenKind, closer byte) (tokenKind, int, string) {
	escaped := false
	for at := 1; at < len(l.rest); at++ {
		c, doubled := l.rest[at], at+1 < len(l.rest) && l.rest[at+1] == closer
		switch {
		case c == '\\' && kind == quotedName && l.batches:
			return 0, 0, "a quoted name with a backslash cannot be checked; remove it, or use single quotes for a string"
		case c != closer:
			escaped = c == '\\' && !escaped
		case escaped && l.backslashes:
			return 0, 0, "a backslash before a quote can be read in two ways; double the quote instead, or write the backslash by its code"
		case doubled && closer == ']':
			return 0, 0, "]] can be read in two ways; use a name without a bracket"
		case doubled:
			at, escaped = at+1, false
		default:
			return kind, at + 1, ""
		}
	}
	return 0, 0, fmt.Sprintf("a quote is not closed; end it with %c", closer)
}
