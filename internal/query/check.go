package query

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Statement is one SELECT that has passed Check.
type Statement struct {
	// SQL has no comment and no semicolon, and its brackets balance, so it can be a subquery.
	SQL string
	// Calls has each name that may be of a function, in lower case and without its schema.
	Calls []string
}

// Check fails with a *Refusal unless the text is a single SELECT that changes nothing,
// as far as the text can show.
func Check(dialect Dialect, sql string) (Statement, error) {
	switch {
	case len(sql) > MaxSQL:
		return Statement{}, Refusef("the query is over %d KiB; shorten it", MaxSQL>>10)
	case !utf8.ValidString(sql) || strings.ContainsRune(sql, 0):
		return Statement{}, Refusef("the query holds a NUL, or bytes that are not UTF-8; remove them")
	}
	c := checker{rules: &dialects[dialect]}
	var err error
	if c.tokens, sql, err = lex(c.rules, sql); err != nil {
		return Statement{}, err
	}
	if last := len(c.tokens) - 1; c.at(last).is(";") {
		c.tokens, sql = c.tokens[:last], sql[:strings.LastIndexByte(sql, ';')]
	}
	if len(c.tokens) == 0 {
		return Statement{}, Refusef("the query is empty; write a SELECT")
	}
	if err := c.shape(); err != nil {
		return Statement{}, err
	}
	statement := Statement{SQL: strings.TrimRight(sql, " \n")}
	for i, t := range c.tokens {
		if err := c.keyword(i); err != nil {
			return Statement{}, err
		}
		if err := c.function(i); err != nil {
			return Statement{}, err
		}
		// PostgreSQL also calls f for x.f.
		if t.isName() && (c.at(i+1).is("(") || c.at(i-1).is(".")) {
			statement.Calls = append(statement.Calls, t.name)
		}
	}
	return statement, nil
}

type checker struct {
	*rules
	tokens []token
	// closers gives each opening bracket the position of its partner.
	closers map[int]int
}

// at gives a blank beyond either end.
func (c *checker) at(i int) token {
	if i < 0 || i >= len(c.tokens) {
		return token{}
	}
	return c.tokens[i]
}

const (
	onlySelect = "only a single SELECT can be run here"
	secondOne  = "a second statement starts here; run one at a time"
)

// shape admits one statement, which starts as a query does.
func (c *checker) shape() error {
	first := c.at(slices.IndexFunc(c.tokens, func(t token) bool { return !t.is("(") }))
	if first.line = max(first.line, 1); !first.is("select") && !first.is("with") {
		return first.refuse("%s; start it with SELECT or WITH", onlySelect)
	}
	c.closers = map[int]int{}
	var open []int
	// After WITH, the statement's own SELECT is still to come.
	awaited := !c.at(0).is("(")
	for i, t := range c.tokens {
		before := c.at(i - 1)
		switch depth := len(open); {
		case before.is(";"), t.is(";") && i == len(c.tokens)-1:
			return t.refuse(secondOne)
		case t.is("("):
			open = append(open, i)
		case t.is(")") && depth == 0:
			return t.refuse("a ) closes nothing; remove it")
		case t.is(")"):
			c.closers[open[depth-1]], open = i, open[:depth-1]
		case !t.is("select"), depth > 0:
		case awaited, before.kind == word && setOperators[before.name]:
			awaited = false
		default:
			return t.refuse(secondOne)
		}
	}
	if len(open) > 0 {
		return c.at(open[0]).refuse("a ( is not closed; add its )")
	}
	return nil
}

var setOperators = set("union intersect except minus all distinct")

func (c *checker) keyword(i int) error {
	t, next := c.at(i), c.at(i+1)
	if t.kind != word || t.is("start") && next.is("at") { // as in TOP 5 START AT 3
		return nil
	}
	parts := []string{t.name}
	if c.batches {
		// In another character set, what is a letter here may end a word.
		parts = strings.FieldsFunc(strings.Map(asciiOnly, t.text), func(r rune) bool { return r == ' ' })
	}
	for _, part := range parts {
		if part = strings.ToLower(part); c.banned[part] && (!next.is("(") || !c.functions[part]) {
			return t.refuse("%s can change or lock something, and %s; remove it, or if it is a name, write it as %s",
				strings.ToUpper(part), onlySelect, c.quote(t.text))
		}
	}
	if next.kind == word && c.phrases[t.name+" "+next.name] {
		return t.refuse("%s can change or lock something, and %s; remove it", strings.ToUpper(t.name+" "+next.name), onlySelect)
	}
	// A variable that is set gives no rows, and may outlive the statement.
	if c.batches && strings.HasPrefix(t.name, "@") && !strings.HasPrefix(t.name, "@@") {
		return t.refuse("the variable %s cannot be used here; write its value", t.text)
	}
	return nil
}

func asciiOnly(r rune) rune {
	if r >= utf8.RuneSelf {
		return ' '
	}
	return r
}

func (c *checker) function(i int) error {
	t := c.at(i)
	if (t.isName() || t.kind == literal && c.stringNames) && c.harmful != nil && c.harmful(t.name, c.at(i+1).is("(") || c.at(i-1).is(".")) {
		return t.refuse("%s can change something, or reach beyond the database, so it cannot be used here; remove it", t.name)
	}
	if c.functions == nil || !c.at(i+1).is("(") || !t.isName() && t.kind != literal {
		return nil
	}
	qualified, after := c.at(i-1).is("."), c.closers[i+1]+1
	switch {
	case t.kind == word && !qualified && (c.functions[t.name] || beforeBracket[t.name]):
	case t.kind == word && qualified && c.methods[t.name]:
	case c.at(i - 1).is("as"): // a type, or a derived table and its columns
	case c.at(after).is("as") && c.at(after+1).is("("): // a common table and its columns
	case c.at(i + 2).is("index"): // a table and its hint
	default:
		return t.refuse("%.60s is not among the built-in functions that are known to change nothing, and no other function or procedure can be called here; remove it", t.text)
	}
	return nil
}

// beforeBracket are reserved words and types, which a bracket follows without being a call.
var beforeBracket = set(`select from where and or not in exists any all some on join by having union intersect except distinct
	case when then else between like as with over if apply lateral top char varchar nchar nvarchar unichar univarchar binary varbinary numeric decimal float`)
