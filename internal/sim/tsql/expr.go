package tsql

var comparisons = map[string]string{
	"=": "=", "<>": "<>", "!=": "<>", "<": "<", "<=": "<=", "!>": "<=", ">": ">", ">=": ">=", "!<": ">=",
}

// need checks that x is a condition, or that it is not: T-SQL has no boolean values.
func (p *parser) need(x Expr, wantCondition bool) Expr {
	if _, is := x.(interface{ test() }); is != wantCondition {
		p.unexpected()
	}
	return x
}

func (p *parser) scalar() Expr    { return p.need(p.sum(), false) }
func (p *parser) condition() Expr { return p.need(p.or(), true) }
func (p *parser) or() Expr        { return p.logical("or", p.and) }
func (p *parser) and() Expr       { return p.logical("and", p.not) }

func (p *parser) formula(parse func() Expr) *Formula {
	start := p.tok.start
	x := parse()
	return &Formula{X: x, Text: p.lex.src[start:p.lastEnd]}
}

func (p *parser) logical(word string, operand func() Expr) Expr {
	x := operand()
	if !p.is(word) {
		return x
	}
	terms := []Expr{p.need(x, true)}
	for p.accept(word) {
		terms = append(terms, p.need(operand(), true))
	}
	return &Logical{Or: word == "or", Terms: terms}
}

func (p *parser) not() Expr {
	switch {
	case p.accept("not"):
		p.enter()
		defer p.leave()
		return &Not{X: p.need(p.not(), true)}
	case p.accept("exists"):
		p.expect("(")
		return &Exists{Query: p.subquery()}
	case p.accept("update"):
		p.expect("(")
		x := &Updated{Column: p.ident()}
		p.expect(")")
		return x
	}
	return p.predicate()
}

func (p *parser) predicate() Expr {
	x := p.sum()
	if op, ok := comparisons[p.tok.lower]; ok {
		p.need(x, false)
		if p.advance(); op == "=" && p.is("*") {
			p.unsupported("'=*' joins")
		}
		if p.is("any") || p.is("some") || p.is("all") {
			all := p.oneOf("any", "some", "all") == "all"
			p.expect("(")
			return &Quantified{Op: op, All: all, X: x, Query: p.subquery()}
		}
		return &Compare{Op: op, L: x, R: p.scalar()}
	}
	if !p.is("is") && !p.is("not") && !p.is("between") && !p.is("like") && !p.is("in") {
		return x
	}
	p.need(x, false)
	is := p.accept("is")
	negated := p.accept("not")
	switch {
	case is:
		p.expect("null")
		x = &IsNull{X: x}
	case p.accept("between"):
		low := p.scalar()
		p.expect("and")
		x = &Logical{Terms: []Expr{&Compare{Op: ">=", L: x, R: low}, &Compare{Op: "<=", L: x, R: p.scalar()}}}
	case p.accept("like"):
		like := &Like{X: x, Pattern: p.scalar()}
		if p.accept("escape") {
			like.Escape = p.scalar()
		}
		x = like
	default:
		p.expect("in", "(")
		if p.is("select") {
			x = &In{X: x, Query: p.subquery()}
		} else {
			x = &In{X: x, List: list(p, p.scalar)}
			p.expect(")")
		}
	}
	if negated {
		return &Not{X: x}
	}
	return x
}

func (p *parser) sum() Expr {
	before := p.operators
	x := p.product()
	for p.is("+") || p.is("-") || p.is("&") || p.is("|") || p.is("^") || p.is("||") {
		x = p.arithmetic(x, p.product)
	}
	p.operators = before
	return x
}

func (p *parser) product() Expr {
	x := p.unary()
	for p.is("*") || p.is("/") || p.is("%") {
		x = p.arithmetic(x, p.unary)
	}
	return x
}

func (p *parser) arithmetic(left Expr, operand func() Expr) Expr {
	if p.operators++; p.operators > MaxOperators {
		fail(191, p.tok.line, "An expression has more than %d operators. Rewrite the query or break it up.", MaxOperators)
	}
	p.need(left, false)
	op := p.tok.text[0]
	if op == '*' && p.lex.at(0) == '=' {
		p.unsupported("'*=' joins")
	}
	if p.is("||") {
		op = '+'
	}
	p.advance()
	return &Arithmetic{Op: op, L: left, R: p.need(operand(), false)}
}

func (p *parser) unary() Expr {
	p.enter()
	defer p.leave()
	if !p.is("-") && !p.is("+") && !p.is("~") {
		return p.primary()
	}
	op := p.take(true)[0]
	if op == '-' && (p.isLiteral(Integer) || p.isLiteral(Decimal) || p.isLiteral(Money)) {
		// The sign is part of the constant, or the smallest value of a type could not be written.
		kind := p.tok.literal
		return &Literal{Kind: kind, Text: "-" + p.take(true)}
	}
	x := p.need(p.unary(), false)
	if op == '+' {
		return x
	}
	return &Unary{Op: op, X: x}
}

func (p *parser) primary() Expr {
	switch p.tok.kind {
	case tokLiteral:
		kind := p.tok.literal
		return &Literal{Kind: kind, Text: p.take(true)}
	case tokVariable:
		return &Variable{Name: p.variable()}
	case tokWord, tokQuoted:
		word := p.tok.lower
		first := p.ident()
		if word != "" && p.is("(") {
			return p.function(word)
		}
		c := p.column(first, false)
		if c.Table.Object != "" && p.is("(") && p.peek().lower != "select" {
			p.unsupported("user-defined functions")
		}
		return c
	}
	p.refuseWord("", "syb_identity", "tsequal", "xmlextract", "xmlparse")
	switch word := p.oneOf("(", "null", "case", "user", "convert", "count", "count_big", "min", "max", "sum", "avg",
		"coalesce", "nullif"); word {
	case "(":
		if p.is("select") {
			return &Subquery{Query: p.subquery()}
		}
		x := p.or()
		p.expect(")")
		return x
	case "null":
		return &Literal{Kind: Null}
	case "case":
		return p.caseExpr()
	case "user":
		return &Call{Name: "user_name"}
	default:
		return p.function(word)
	}
}

// column parses the rest of a column's name. With star, the last part may be *.
func (p *parser) column(first string, star bool) *Column {
	if !p.is(".") {
		return &Column{Name: first}
	}
	parts := append(make([]string, 0, 4), first)
	for len(parts) < 4 && p.accept(".") {
		if len(parts) == 1 && p.accept(".") {
			parts = append(parts, "")
		}
		if star && p.accept("*") {
			parts = append(parts, "")
			break
		}
		parts = append(parts, p.ident())
	}
	table, _ := nameOf(parts[:len(parts)-1])
	return &Column{Table: table, Name: parts[len(parts)-1]}
}

func (p *parser) function(name string) Expr {
	p.expect("(")
	if name == "convert" || name == "cast" {
		return p.conversion(name)
	}
	call := &Call{Name: name}
	switch name {
	case "count", "count_big", "min", "max", "sum", "avg":
		if name[0] == 'c' && p.accept("*") {
			break
		}
		call.Distinct = !p.accept("all") && p.accept("distinct")
		call.Args = []Expr{p.scalar()}
	case "dateadd", "datediff", "datepart", "datename":
		part := &Literal{Kind: String, Text: p.tok.lower}
		p.take(p.tok.kind == tokWord)
		p.expect(",")
		call.Args = append([]Expr{part}, list(p, p.scalar)...)
	default:
		if !p.is(")") {
			call.Args = list(p, p.scalar)
		}
	}
	p.expect(")")
	return call
}

func (p *parser) conversion(name string) Expr {
	c := &Convert{}
	if name == "cast" {
		c.X = p.scalar()
		p.expect("as")
	}
	c.Type = p.typeName()
	if c.NotNull = p.accept("not"); c.NotNull || p.is("null") {
		p.expect("null")
	}
	if name == "convert" {
		p.expect(",")
		if c.X = p.scalar(); p.accept(",") {
			c.Style = p.scalar()
		}
	}
	p.expect(")")
	return c
}

func (p *parser) caseExpr() Expr {
	c := &Case{}
	var operand Expr
	if !p.is("when") {
		operand = p.scalar()
	}
	for p.expect("when"); ; {
		if operand != nil {
			c.When = append(c.When, &Compare{Op: "=", L: operand, R: p.scalar()})
		} else {
			c.When = append(c.When, p.condition())
		}
		p.expect("then")
		c.Then = append(c.Then, p.scalar())
		if !p.accept("when") {
			break
		}
	}
	if p.accept("else") {
		c.Else = p.scalar()
	}
	p.expect("end")
	return c
}
