package tsql

import "strconv"

// rest parses statements up to the end of the batch.
func (p *parser) rest() []Stmt {
	var stmts []Stmt
	for p.tok.kind != tokEOF {
		stmts = append(stmts, p.statement())
	}
	return stmts
}

func (p *parser) statement() Stmt {
	p.enter()
	defer p.leave()
	p.statements++
	line := p.tok.line
	var s Stmt
	if p.is("select") {
		s = p.query()
	} else {
		p.refuseStatement()
		verb := p.tok.lower
		parse := verbs[verb]
		p.take(parse != nil)
		s = parse(p)
	}
	s.setLine(line)
	return s
}

// verbs parses what follows a statement's first word.
var verbs map[string]func(*parser) Stmt

func init() {
	verbs = map[string]func(*parser) Stmt{
		"insert": (*parser).insert, "update": (*parser).update, "delete": (*parser).delete,
		"begin": (*parser).begin, "rollback": (*parser).rollback, "if": (*parser).ifElse, "while": (*parser).while,
		"set": (*parser).set, "exec": (*parser).exec, "execute": (*parser).exec, "lock": (*parser).lock,
		"create": (*parser).create, "alter": (*parser).alter, "drop": (*parser).drop,
		"return": (*parser).returnStatus, "raiserror": (*parser).raiserror, "writetext": (*parser).writeText,
		"dump":       (*parser).dump,
		"dbcc":       (*parser).dbcc,
		"grant":      func(p *parser) Stmt { return p.grant(false) },
		"revoke":     func(p *parser) Stmt { return p.grant(true) },
		"break":      func(p *parser) Stmt { return p.jump("break", 135) },
		"continue":   func(p *parser) Stmt { return p.jump("continue", 136) },
		"commit":     func(p *parser) Stmt { return p.endTransaction("commit") },
		"checkpoint": (*parser).checkpoint,
		"reorg":      (*parser).reorg,
		"use":        func(p *parser) Stmt { return &Command{Verb: "use", Name: p.ident()} },
		"print":      func(p *parser) Stmt { return &Command{Verb: "print", Args: list(p, p.operand)} },
		"kill":       func(p *parser) Stmt { return &Command{Verb: "kill", Args: []Expr{p.constant()}} },
		"declare":    func(p *parser) Stmt { return &Declare{Variables: list(p, p.declaration)} },
		"save": func(p *parser) Stmt {
			p.oneOf("tran", "transaction")
			return &Command{Verb: "save", Name: p.ident()}
		},
		"waitfor": func(p *parser) Stmt {
			p.expect("delay")
			return &Command{Verb: "waitfor", Args: []Expr{p.operand()}}
		},
		"truncate": func(p *parser) Stmt {
			p.expect("table")
			s := &Truncate{Table: p.name()}
			p.refuseWord("truncate table ", "partition")
			return s
		},
	}
}

// operand parses a constant or a variable, for the places where ASE takes no expression.
func (p *parser) operand() Expr {
	if p.tok.kind == tokVariable {
		return &Variable{Name: p.variable()}
	}
	return p.constant()
}

func (p *parser) constant() Expr {
	if p.tok.kind != tokLiteral && !p.is("null") && (!p.is("-") || p.peek().kind != tokLiteral) {
		p.unexpected()
	}
	return p.unary()
}

func number(n int) Expr { return &Literal{Kind: Integer, Text: strconv.Itoa(n)} }

func (p *parser) declaration() Parameter { return Parameter{Name: p.variable(), Type: p.typeName()} }

func (p *parser) begin() Stmt {
	if p.accept("tran") || p.accept("transaction") {
		c := &Command{Verb: "begin"}
		if p.isIdent() {
			c.Name = p.ident()
		}
		return c
	}
	b := &Block{Body: []Stmt{p.statement()}}
	for !p.accept("end") {
		b.Body = append(b.Body, p.statement())
	}
	return b
}

func (p *parser) endTransaction(verb string) Stmt {
	c := &Command{Verb: verb}
	if p.is("tran") || p.is("transaction") || p.is("work") {
		p.advance()
	}
	if p.isIdent() {
		c.Name = p.ident()
	}
	return c
}

func (p *parser) rollback() Stmt {
	if !p.accept("trigger") {
		return p.endTransaction("rollback")
	}
	c := &Command{Verb: "rollback trigger"}
	if p.accept("with") {
		p.expect("raiserror")
		c.Args = p.raiserrorArgs()
	}
	return c
}

func (p *parser) raiserror() Stmt { return &Command{Verb: "raiserror", Args: p.raiserrorArgs()} }

func (p *parser) raiserrorArgs() []Expr {
	args := []Expr{p.operand()}
	if p.accept(",") || p.isLiteral(String) || p.tok.kind == tokVariable {
		args = append(args, list(p, p.operand)...)
	}
	return args
}

func (p *parser) ifElse() Stmt {
	s := &If{Cond: p.condition(), Then: p.statement()}
	if p.accept("else") {
		s.Else = p.statement()
	}
	return s
}

func (p *parser) while() Stmt {
	p.loops++
	s := &While{Cond: p.condition(), Body: p.statement()}
	p.loops--
	return s
}

func (p *parser) jump(verb string, errorNumber int) Stmt {
	if p.loops == 0 {
		fail(errorNumber, p.tok.line, "Cannot use a %s statement outside the scope of a WHILE statement.", verb)
	}
	return &Command{Verb: verb}
}

func (p *parser) returnStatus() Stmt {
	c := &Command{Verb: "return"}
	if p.tok.kind == tokLiteral || p.tok.kind == tokVariable || p.is("(") || p.is("-") {
		c.Args = []Expr{p.scalar()}
	}
	return c
}

func (p *parser) lock() Stmt {
	p.expect("table")
	s := &Lock{Table: p.name(), Wait: -1}
	p.expect("in")
	s.Exclusive = p.oneOf("share", "exclusive") == "exclusive"
	p.expect("mode")
	if p.is("wait") || p.is("nowait") {
		s.Wait = p.lockWait()
	}
	return s
}

func (p *parser) lockWait() int {
	switch {
	case p.oneOf("wait", "nowait") == "nowait":
		return 0
	case p.isLiteral(Integer):
		return p.integer()
	}
	return -1
}

func (p *parser) writeText() Stmt {
	s := &WriteText{Column: p.column(p.ident(), false), Pointer: p.operand()}
	if p.accept("with") {
		p.expect("log")
	}
	s.Data = p.operand()
	return s
}

func (p *parser) optionName() string {
	name := p.tok.lower
	p.take(p.tok.kind == tokWord || p.tok.kind == tokKeyword)
	return name
}

func (p *parser) set() Stmt {
	if p.tok.kind == tokVariable {
		return &Select{Isolation: -1, Cores: []*Core{{Top: -1, Items: list(p, p.assignment)}}}
	}
	s := &Set{Options: list(p, func() string {
		p.refuse("set ", missingOptions)
		return p.optionName()
	})}
	switch s.Options[0] {
	case "rowcount", "textsize":
		s.Value = p.operand()
	case "dateformat", "language":
		s.Value = &Literal{Kind: String, Text: p.take(p.isIdent() || p.isLiteral(String))}
	case "lock":
		s.Value = number(p.lockWait())
	case "transaction":
		p.expect("isolation", "level")
		s.Value = number(p.isolationLevel())
	case "identity_insert":
		s.Table = p.name()
	case "arithabort":
		if p.is("arith_overflow") || p.is("numeric_truncation") {
			s.Options[0] = p.optionName()
		}
	}
	if s.Value == nil {
		if s.Value = number(0); p.oneOf("on", "off") == "on" {
			s.Value = number(1)
		}
	}
	return s
}

func (p *parser) exec() Stmt {
	if !p.accept("(") {
		return p.call()
	}
	text := p.operand()
	for p.accept("+") {
		text = &Arithmetic{Op: '+', L: text, R: p.operand()}
		p.enter()
		defer p.leave()
	}
	p.expect(")")
	return &Command{Verb: "exec", Args: []Expr{text}}
}

func (p *parser) call() Stmt {
	s := &Exec{}
	if p.tok.kind == tokVariable {
		if p.peek().lower != "=" {
			p.unsupported("a procedure's name in a variable")
		}
		s.Status = p.variable()
		p.expect("=")
	}
	s.Proc = p.name()
	if p.isIdent() || p.tok.kind == tokLiteral || p.tok.kind == tokVariable || p.is("null") || p.is("-") {
		s.Args = list(p, p.argument)
	}
	return s
}

func (p *parser) argument() Argument {
	var a Argument
	if p.tok.kind == tokVariable && p.peek().lower == "=" {
		a.Name = p.variable()
		p.advance()
	}
	if p.isIdent() {
		a.X = &Literal{Kind: String, Text: p.ident()}
	} else {
		a.X = p.operand()
	}
	a.Output = p.accept("output") || p.accept("out")
	return a
}
