package tsql

// subquery parses a query in an expression, and its closing parenthesis.
func (p *parser) subquery() *Select {
	line := p.tok.line
	q := p.nested("a subquery")
	if len(q.Cores) > 1 {
		fail(156, line, "Incorrect syntax near the keyword 'union'.")
	}
	if q.Cores[0].Top >= 0 {
		fail(154, line, "TOP is not allowed in a subquery.")
	}
	p.expect(")")
	return q
}

// nested parses a query that is part of something else, and so can neither sort nor assign.
func (p *parser) nested(where string) *Select {
	line := p.tok.line
	q := p.rowsOnly(where)
	if q.OrderBy != nil {
		fail(154, line, "An ORDER BY clause is not allowed in %s.", where)
	}
	return q
}

func (p *parser) rowsOnly(where string) *Select {
	line := p.tok.line
	q := p.query()
	if q.Into.Object != "" || q.Cores[0].Items[0].Variable != "" {
		fail(154, line, "An INTO clause or an assignment is not allowed in %s.", where)
	}
	return q
}

func (p *parser) query() *Select {
	p.enter()
	defer p.leave()
	q := &Select{Isolation: -1}
	q.Cores = append(q.Cores, p.core(q))
	for p.accept("union") {
		all := p.accept("all")
		core := p.core(q)
		core.UnionAll = all
		q.Cores = append(q.Cores, core)
	}
	if p.accept("order") {
		p.expect("by")
		q.OrderBy = list(p, func() Order { return Order{X: p.scalar(), Desc: p.descending()} })
	}
	if p.accept("for") {
		p.refuseWord("select for ", "update", "browse", "xml")
		p.expect("read", "only")
	}
	if p.accept("at") {
		p.expect("isolation")
		q.Isolation = p.isolationLevel()
	}
	for _, core := range q.Cores {
		for _, item := range core.Items {
			if _, numbers := item.X.(*Identity); numbers && q.Into.Object == "" {
				fail(156, p.tok.line, "Incorrect syntax near the keyword 'identity'.")
			} else if numbers && len(q.Cores) > 1 {
				p.unsupported("identity() in a union")
			}
			if assigns := item.Variable != ""; assigns != (q.Cores[0].Items[0].Variable != "") || assigns && len(q.Cores) > 1 {
				fail(141, p.tok.line, "A SELECT that assigns the result to a variable must not be combined with data retrieval operations.")
			}
		}
	}
	return q
}

func (p *parser) descending() bool { return !p.accept("asc") && p.accept("desc") }

func (p *parser) isolationLevel() int {
	switch {
	case p.accept("read"):
		if p.oneOf("uncommitted", "committed") == "uncommitted" {
			return 0
		}
		return 1
	case p.accept("repeatable"):
		p.expect("read")
		return 2
	case p.accept("serializable"):
		return 3
	}
	return int(p.take(p.isLiteral(Integer) && len(p.tok.text) == 1 && p.tok.text <= "3")[0] - '0')
}

func (p *parser) top() int {
	if p.is("top") {
		if next := p.peek(); next.kind == tokLiteral && next.literal == Integer {
			p.advance()
			return p.integer()
		} else if next.lower == "(" {
			p.advance()
			p.unexpected()
		}
	}
	return -1
}

func (p *parser) core(q *Select) *Core {
	p.expect("select")
	c := &Core{Distinct: !p.accept("all") && p.accept("distinct")}
	c.Top = p.top()
	c.Items = list(p, p.item)
	if len(q.Cores) == 0 && p.accept("into") {
		if p.is("existing") && p.peek().lower == "table" {
			p.unsupported("'select into existing table'")
		}
		if q.Into = p.name(); p.is("with") || p.is("on") || p.is("lock") && p.peek().lower != "table" {
			p.unsupported("table options in select into")
		}
	}
	c.From, c.Where = p.fromWhere()
	if p.accept("group") {
		p.expect("by")
		p.refuseWord("group by ", "all")
		c.GroupBy = list(p, p.scalar)
	}
	if p.accept("having") {
		c.Having = p.condition()
	}
	return c
}

func (p *parser) fromWhere() (from []Source, where Expr) {
	if p.accept("from") {
		for from = p.joins(); p.accept(","); {
			from = append(from, p.joins()...)
		}
	}
	if p.accept("where") {
		where = p.condition()
	}
	return from, where
}

func (p *parser) item() Item {
	if p.accept("*") {
		return Item{X: &Column{}}
	}
	if p.isIdent() || p.tok.kind == tokVariable || p.isLiteral(String) {
		switch p.peek().lower {
		case "=":
			if p.tok.kind == tokVariable {
				return p.assignment()
			}
			alias := p.take(true)
			p.advance()
			if p.accept("identity") {
				return Item{Alias: alias, X: p.identity()}
			}
			return Item{Alias: alias, X: p.scalar()}
		case ".":
			saved := *p
			if c := p.column(p.ident(), true); c.Name == "" {
				return Item{X: c}
			}
			*p = saved
		}
	}
	item := Item{X: p.scalar()}
	if p.accept("as") || p.isIdent() || p.isLiteral(String) {
		item.Alias = p.take(p.isIdent() || p.isLiteral(String))
	}
	return item
}

// identity parses the argument of identity(): an integer type, or the precision of a numeric.
func (p *parser) identity() Expr {
	p.expect("(")
	x := &Identity{}
	if p.isLiteral(Integer) {
		x.Type = TypeName{Name: "numeric", Args: []int{p.integer()}}
	} else {
		x.Type = p.typeName()
	}
	p.expect(")")
	return x
}

func (p *parser) assignment() Item {
	name := p.variable()
	p.expect("=")
	return Item{Variable: name, X: p.scalar()}
}

func (p *parser) joins() []Source {
	from := []Source{p.source()}
	for p.is("join") || p.is("inner") || p.is("left") || p.is("right") {
		kind := p.oneOf("join", "inner", "left", "right")
		if kind == "left" || kind == "right" {
			p.accept("outer")
		}
		if kind != "join" {
			p.expect("join")
		}
		s := p.source()
		if kind == "right" {
			if len(from) > 1 {
				p.unsupported("a right join of more than two tables; write it as a left join")
			}
			s, from[0] = from[0], s
		}
		p.expect("on")
		s.On, s.Outer = p.condition(), kind == "left" || kind == "right"
		from = append(from, s)
	}
	return from
}

func (p *parser) source() Source {
	var s Source
	if p.accept("(") {
		if p.isIdent() {
			p.unsupported("joins in parentheses")
		}
		s.Query = p.nested("a derived table")
		p.expect(")")
		if !p.accept("as") && !p.isIdent() {
			fail(11753, p.tok.line, "The derived table expression is missing a correlation name.")
		}
		if s.Alias = p.ident(); p.is("(") {
			s.Columns = parenthesized(p, p.ident)
		}
		return s
	}
	s.Table = p.name()
	// ASE has neither cross nor full joins: those words must not pass as aliases.
	if (p.is("cross") || p.is("full")) && (p.peek().lower == "join" || p.peek().lower == "outer") {
		p.unexpected()
	}
	if p.accept("as") || p.isIdent() && !p.is("inner") && !p.is("left") && !p.is("right") {
		s.Alias = p.ident()
	}
	if p.is("(") && p.peek().lower == "index" {
		p.expect("(", "index")
		p.take(p.isIdent() || p.isLiteral(Integer))
		p.refuseWord("the hint ", "prefetch", "parallel", "lru", "mru")
		p.expect(")")
	}
	s.HoldLock = !p.accept("noholdlock") && p.accept("holdlock")
	s.ReadPast = p.accept("readpast")
	p.accept("shared")
	return s
}

func (p *parser) insert() Stmt {
	p.accept("into")
	s := &Insert{Table: p.name()}
	if p.is("(") {
		s.Columns = parenthesized(p, p.ident)
	}
	if !p.accept("values") {
		s.Query = p.rowsOnly("an INSERT statement")
		return s
	}
	if p.expect("("); !p.is(")") {
		s.Values = list(p, func() Expr {
			if p.accept("default") {
				return &Default{}
			}
			return p.scalar()
		})
	}
	p.expect(")")
	return s
}

func (p *parser) update() Stmt {
	if p.accept("index") || p.accept("all") || p.accept("table") || p.is("statistics") {
		p.expect("statistics")
		return p.statistics()
	}
	s := &Modify{Top: p.top()}
	s.Table.Table = p.name()
	p.expect("set")
	s.Set = list(p, func() Assignment {
		if p.tok.kind == tokVariable {
			p.unsupported("setting a variable in an update")
		}
		column := p.column(p.ident(), false)
		p.expect("=")
		return Assignment{Column: column.Name, X: p.scalar()}
	})
	s.From, s.Where = p.fromWhere()
	return s
}

func (p *parser) delete() Stmt {
	s := &Modify{Top: p.top()}
	p.accept("from")
	s.Table.Table = p.name()
	s.Table.ReadPast = p.accept("readpast")
	s.From, s.Where = p.fromWhere()
	return s
}
