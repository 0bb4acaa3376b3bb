package ase

import (
	"errors"
	"regexp"
	"strings"
)

// defaultForm is the kind of expression that a default has.
type defaultForm uint8

const (
	defaultNull   defaultForm = iota + 1
	defaultNumber             // text is a sign, digits, and perhaps an exponent
	defaultMoney              // text is as for a number
	defaultString             // text is without its quotes
	defaultHex                // text is the digits
	defaultCall               // text is the name, in lower case, of a function with no arguments
)

// defaultTerm is the whole expression of a simple default.
type defaultTerm struct {
	form defaultForm
	text string
}

var errDefaultForm = errors.New("it is not a constant or a clock")

var (
	defaultToken = regexp.MustCompile(`^(?:'(?:[^']|'')*'|"(?:[^"]|"")*"|\[[^\]]*\]|0[xX][0-9a-fA-F]*|` +
		`(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[\pL_#@][\pL\d_#@$]*|[-+$().])`)
	// The limits keep arithmetic on a number cheap.
	defaultNumeral = regexp.MustCompile(`^(?:\d{1,80}(?:\.\d{0,80})?|\.\d{1,80})(?:[eE][+-]?\d{1,3})?$`)
)

// defaultTokens splits the text, and drops blanks and comments.
func defaultTokens(sql string) (tokens []string, ok bool) {
	for {
		sql = strings.TrimLeft(sql, " \t\r\n")
		switch {
		case sql == "":
			return tokens, true
		case strings.HasPrefix(sql, "--"):
			_, sql, _ = strings.Cut(sql, "\n")
		case strings.HasPrefix(sql, "/*"):
			if sql, ok = afterDefaultComment(sql); !ok {
				return nil, false
			}
		default:
			token := defaultToken.FindString(sql)
			if token == "" {
				return nil, false
			}
			tokens, sql = append(tokens, token), sql[len(token):]
		}
	}
}

// afterDefaultComment skips the comment that sql starts with. Comments nest.
func afterDefaultComment(sql string) (rest string, closed bool) {
	for depth := 0; sql != ""; {
		switch {
		case strings.HasPrefix(sql, "/*"):
			depth, sql = depth+1, sql[2:]
		case !strings.HasPrefix(sql, "*/"):
			sql = sql[1:]
		case depth == 1:
			return sql[2:], true
		default:
			depth, sql = depth-1, sql[2:]
		}
	}
	return "", false
}

// defaultParser holds the tokens that are yet to be read.
type defaultParser []string

func (p *defaultParser) next() string {
	if len(*p) == 0 {
		return ""
	}
	token := (*p)[0]
	*p = (*p)[1:]
	return token
}

func (p *defaultParser) accept(word string) bool {
	if len(*p) == 0 || !strings.EqualFold((*p)[0], word) {
		return false
	}
	p.next()
	return true
}

// parseDefaultTerm reads what syscomments has for a column's own default,
// `DEFAULT x`, or for a bound one, `create default name as x`.
func parseDefaultTerm(sql string) (defaultTerm, error) {
	tokens, ok := defaultTokens(sql)
	p := defaultParser(tokens)
	if !ok || !p.heading() {
		return defaultTerm{}, errDefaultForm
	}
	term := p.expression()
	if term.form == 0 || len(p) > 0 {
		return defaultTerm{}, errDefaultForm
	}
	return term, nil
}

func (p *defaultParser) heading() bool {
	if !p.accept("create") {
		p.accept("default")
		return true
	}
	if p.accept("or") && !p.accept("replace") || !p.accept("default") {
		return false
	}
	for p.next(); p.accept("."); {
		p.next()
	}
	return p.accept("as")
}

// expression reads a term within any parentheses and signs. The result has no
// form if there is anything else.
func (p *defaultParser) expression() defaultTerm {
	var depth int
	var signed, negative, money bool
	for prefix := true; prefix; {
		switch {
		case !money && p.accept("("):
			depth++
		case !money && p.accept("$"):
			money = true
		case p.accept("-"):
			signed, negative = true, !negative
		case p.accept("+"):
			signed = true
		default:
			prefix = false
		}
	}
	term := p.term()
	for ; depth > 0; depth-- {
		if !p.accept(")") {
			return defaultTerm{}
		}
	}
	if (signed || money) && term.form != defaultNumber {
		return defaultTerm{}
	}
	if money {
		term.form = defaultMoney
	}
	if negative {
		term.text = "-" + term.text
	}
	return term
}

func (p *defaultParser) term() defaultTerm {
	token := p.next()
	switch lower := strings.ToLower(token); {
	case token == "":
	case lower == "null":
		return defaultTerm{form: defaultNull}
	case token[0] == '\'' || token[0] == '"':
		quote := token[:1]
		return defaultTerm{defaultString, strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)}
	case strings.HasPrefix(lower, "0x"):
		return defaultTerm{defaultHex, lower[2:]}
	case defaultNumeral.MatchString(token):
		return defaultTerm{defaultNumber, lower}
	case p.accept("(") && p.accept(")"):
		return defaultTerm{defaultCall, lower}
	}
	return defaultTerm{}
}
