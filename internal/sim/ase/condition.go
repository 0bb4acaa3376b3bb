package ase

import (
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// truth is ordered so that and is the minimum, or the maximum, and not the mirror image.
type truth uint8

const (
	isFalse truth = iota
	isUnknown
	isTrue
)

func truthOf(b bool) truth {
	if b {
		return isTrue
	}
	return isFalse
}

type predicate func() truth

func (c *compiler) condition(x tsql.Expr) predicate {
	c.count()
	switch x := x.(type) {
	case *tsql.Compare:
		return c.compare(x.Op, c.expr(x.L), c.expr(x.R), matchesNull(x.L) || matchesNull(x.R))
	case *tsql.Logical:
		terms := make([]predicate, len(x.Terms))
		for i, term := range x.Terms {
			terms[i] = c.condition(term)
		}
		return logical(x.Or, terms)
	case *tsql.Not:
		test := c.condition(x.X)
		return func() truth { return isTrue - test() }
	case *tsql.IsNull:
		eval := c.expr(x.X).eval
		return func() truth { return truthOf(eval().Null) }
	case *tsql.Like:
		return c.like(x)
	case *tsql.In:
		if x.Query != nil {
			return c.inQuery(c.expr(x.X), x.Query)
		}
		return c.inList(c.expr(x.X), x.List, c.exprs(x.List))
	case *tsql.Quantified:
		left := c.expr(x.X)
		q, _ := c.subquery(x.Query, true)
		return c.quantified(x.Op, x.All, left, q)
	case *tsql.Exists:
		return c.exists(x.Query)
	case *tsql.Updated:
		f := c.frame
		if f.module == nil || f.module.kind != kindTrigger {
			panic(leveled(15, 140, "Can only use IF UPDATE within a CREATE TRIGGER."))
		}
		i := c.s.srv.mustColumn(f.module.parent.columns, x.Column)
		return func() truth { return truthOf(f.assigned != nil && f.assigned[i]) }
	}
	panic(unsupported("this condition"))
}

func logical(or bool, terms []predicate) predicate {
	decisive := truthOf(or)
	return func() truth {
		result := isTrue - decisive
		for _, term := range terms {
			if t := term(); t == decisive {
				return t
			} else if t == isUnknown {
				result = t
			}
		}
		return result
	}
}

// matchesNull reports an operand that, unless ansinull is on, makes = and <> treat NULL as a value.
func matchesNull(x tsql.Expr) bool {
	l, isLiteral := x.(*tsql.Literal)
	_, isVariable := x.(*tsql.Variable)
	return isVariable || isLiteral && l.Kind == tsql.Null
}

// outcomes gives an operator's result for less, equal and greater.
var outcomes = map[string][3]truth{
	"=": {1: isTrue}, "<>": {isTrue, isFalse, isTrue}, "<": {0: isTrue}, "<=": {isTrue, isTrue}, ">": {2: isTrue},
	">=": {isFalse, isTrue, isTrue},
}

func (c *compiler) compare(op string, l, r expr, nullIsValue bool) predicate {
	s, results := c.s, outcomes[op]
	order, convertLeft, convertRight := s.env.Comparer(l.typ, r.typ)
	if convertLeft != nil {
		l = c.once(apply(l, l.typ, convertLeft))
	}
	if convertRight != nil {
		r = c.once(apply(r, r.typ, convertRight))
	}
	left, right := l.eval, r.eval
	nullIsValue = nullIsValue && (op == "=" || op == "<>")
	return func() truth {
		x, y := left(), right()
		switch {
		case !x.Null && !y.Null:
			return results[order(x, y)+1]
		case nullIsValue && !s.ansiNull:
			return results[btoi(x.Null == y.Null)]
		}
		return isUnknown
	}
}

// valueSet tests membership by key.
type valueSet struct {
	env     *datum.Env
	typ     datum.Type
	keys    map[string]struct{}
	hasNull bool
	key     []byte
}

func (set *valueSet) add(v datum.Value, probe func(datum.Value) (datum.Value, datum.Fit)) {
	if v.Null {
		set.hasNull = true
	} else if v, fit := probe(v); fit == datum.Exact {
		set.key = set.env.AppendKey(set.key[:0], v, set.typ)
		set.keys[string(set.key)] = struct{}{}
	}
}

// membership tests x against the values that fill adds, which it calls once for each run of the statement.
func (c *compiler) membership(x expr, fill func(*valueSet)) predicate {
	set, p, run := &valueSet{env: &c.s.env, typ: x.typ}, c.plan, -1
	return func() truth {
		if run != p.runs {
			set.keys, set.hasNull = map[string]struct{}{}, false
			fill(set)
			run = p.runs
		}
		v := x.eval()
		set.key = set.env.AppendKey(set.key[:0], v, set.typ)
		if _, found := set.keys[string(set.key)]; found {
			return isTrue
		} else if set.hasNull || v.Null && len(set.keys) > 0 {
			return isUnknown
		}
		return isFalse
	}
}

func (c *compiler) inList(x expr, written []tsql.Expr, list []expr) predicate {
	if len(list) > 8 && !slices.ContainsFunc(list, func(e expr) bool { return !e.constant || e.typ.Kind == datum.Untyped }) {
		if probes := c.probers(list, x.typ); probes != nil {
			return c.membership(x, func(set *valueSet) {
				for i, e := range list {
					set.add(e.eval(), probes[i])
				}
			})
		}
	}
	terms := make([]predicate, len(list))
	for i, e := range list {
		terms[i] = c.compare("=", x, e, matchesNull(written[i]))
	}
	return logical(true, terms)
}

type prober = func(datum.Value) (datum.Value, datum.Fit)

// probers returns nil unless every value can be sought among keys of the type.
func (c *compiler) probers(list []expr, t datum.Type) []prober {
	probes := make([]prober, len(list))
	for i, e := range list {
		if i > 0 && e.typ == list[i-1].typ {
			probes[i] = probes[i-1]
		} else if probes[i] = c.s.env.Prober(e.typ, t); probes[i] == nil {
			return nil
		}
	}
	return probes
}

func (c *compiler) inQuery(x expr, sel *tsql.Select) predicate {
	q, correlated := c.subquery(sel, true)
	if probe := c.s.env.Prober(q.columns[0].typ, x.typ); probe != nil && !correlated {
		return c.membership(x, func(set *valueSet) {
			q.run(func(row []datum.Value) bool {
				set.add(row[0], probe)
				return true
			})
		})
	}
	return c.quantified("=", false, x, q)
}

// quantified compares x with each row of a query, and joins the results by and (for all) or by or.
func (c *compiler) quantified(op string, all bool, x expr, q *query) predicate {
	var candidate datum.Value
	test := c.compare(op, x, expr{typ: q.columns[0].typ, eval: func() datum.Value { return candidate }}, false)
	decisive := truthOf(!all)
	return func() truth {
		result := truthOf(all)
		q.run(func(row []datum.Value) bool {
			candidate = row[0]
			if t := test(); t == decisive || t == isUnknown {
				result = t
			}
			return result != decisive
		})
		return result
	}
}

func (c *compiler) exists(sel *tsql.Select) predicate {
	if items := sel.Cores[0].Items; len(items) == 1 {
		if star, ok := items[0].X.(*tsql.Column); ok && star.Name == "" { // which reads no column
			core := *sel.Cores[0]
			core.Items = []tsql.Item{{X: one}}
			sel = &tsql.Select{Cores: []*tsql.Core{&core}, Isolation: -1}
		}
	}
	q, correlated := c.subquery(sel, false)
	eval := c.once(expr{constant: !correlated, eval: func() datum.Value {
		return datum.Bool(!q.run(func([]datum.Value) bool { return false }))
	}}).eval
	return func() truth { return truthOf(eval().N == 1) }
}

var one = &tsql.Literal{Kind: tsql.Integer, Text: "1"}

// characters returns a function that yields an expression's characters, as the sort order sees them.
func (c *compiler) characters(e expr) func() ([]rune, bool) {
	env, k := &c.s.env, e.typ.Kind
	if k.IsNumber() || k.IsTemporal() {
		e = c.convert(e, varchar(40), datum.Implicit)
	}
	return func() ([]rune, bool) {
		v := e.eval()
		if !k.IsUnicode() {
			v.S = env.ToUTF8(env.Fold(v.S))
		}
		return []rune(v.S), !v.Null
	}
}

func (c *compiler) like(x *tsql.Like) predicate {
	text, pattern := c.characters(c.expr(x.X)), c.characters(c.expr(x.Pattern))
	escape := func() ([]rune, bool) { return []rune{-1}, true }
	if x.Escape != nil {
		escape = c.characters(c.expr(x.Escape))
	}
	return func() truth {
		t, okText := text()
		p, okPattern := pattern()
		e, okEscape := escape()
		if !okText || !okPattern || !okEscape {
			return isUnknown
		}
		return truthOf(matchLike(t, p, e[0]))
	}
}

// matchLike matches a pattern. Blanks at the end of the text need no counterpart in it.
func matchLike(text, pattern []rune, escape rune) bool {
	t, p, retryText, retryPattern := 0, 0, 0, -1
	for {
		switch {
		case p < len(pattern) && pattern[p] == '%' && escape != '%':
			p++
			retryText, retryPattern = t, p
			continue
		case p == len(pattern) && (p == retryPattern || !slices.ContainsFunc(text[t:], func(r rune) bool { return r != ' ' })):
			return true
		case p < len(pattern) && t < len(text):
			if width, ok := matchOne(text[t], pattern[p:], escape); ok {
				t, p = t+1, p+width
				continue
			}
		}
		if retryText++; retryPattern < 0 || retryText > len(text) {
			return false
		}
		t, p = retryText, retryPattern
	}
}

func matchOne(r rune, pattern []rune, escape rune) (width int, ok bool) {
	if pattern[0] == escape && len(pattern) > 1 {
		return 2, pattern[1] == r
	}
	end := slices.Index(pattern, ']')
	if pattern[0] != '[' || end < 0 {
		return 1, pattern[0] == '_' || pattern[0] == r
	}
	members, negated := strings.CutPrefix(string(pattern[1:end]), "^")
	for set := []rune(members); len(set) > 0; set = set[1:] {
		low := set[0]
		if len(set) > 2 && set[1] == '-' {
			set = set[2:]
		}
		ok = ok || r >= low && r <= set[0]
	}
	return end + 1, ok != negated
}
