package tsql

import "slices"

// This file parses the statements of an administrator. Devices, sizes and tuning options are read and dropped, since
// the simulator has no storage for them to shape.

func (p *parser) nameOrString() string { return p.take(p.isIdent() || p.isLiteral(String)) }

func (p *parser) createLogin() Stmt {
	c := &Command{Verb: "create login", Name: p.ident()}
	p.expect("with")
	p.refuseWord("create login with ", "encrypted")
	p.expect("password")
	password, database := p.nameOrString(), "master"
	if p.is("default") && p.peek().lower == "database" {
		p.expect("default", "database")
		database = p.nameOrString()
	}
	p.refuseWord("create login with ", "default", "fullname", "profile", "suid", "password", "min", "max", "login", "authenticate", "exempt")
	c.Args = []Expr{&Literal{Kind: String, Text: password}, &Literal{Kind: String, Text: database}}
	return c
}

// devices parses where a database is to have its data and its log, and reports whether the log was named.
func (p *parser) devices() (log bool) {
	device := func() string {
		name := p.take(p.isIdent() || p.is("default"))
		if p.accept("=") {
			p.take(p.isLiteral(Integer) || p.isLiteral(Decimal) || p.isLiteral(String))
		}
		return name
	}
	if p.accept("on") {
		list(p, device)
	}
	if log = p.accept("log"); log {
		p.refuseWord("log ", "off")
		p.expect("on")
		list(p, device)
	}
	if p.accept("with") && !p.accept("override") {
		p.unsupported("database options other than override")
	}
	return log
}

func (p *parser) alterDatabase() Stmt {
	c := &Command{Verb: "extend data", Name: p.ident()}
	p.refuseWord("alter database ", "set", "off", "encrypt", "decrypt")
	if p.devices() {
		c.Verb = "extend log"
	}
	return c
}

func (p *parser) dump() Stmt {
	p.oneOf("tran", "transaction")
	c := &Command{Verb: "dump", Name: p.ident()}
	if p.oneOf("with", "to") == "with" {
		p.oneOf("truncate_only", "no_log")
		return c
	}
	c.Args = []Expr{p.argument().X}
	p.refuseWord("dump transaction to a device ", "with", "stripe", "at")
	return c
}

func (p *parser) dbcc() Stmt {
	known := []string{"gettrunc", "settrunc", "log", "traceon", "traceoff"}
	if !slices.ContainsFunc(known, p.is) {
		p.unsupported("'dbcc " + p.tok.text + "'")
	}
	c := &Command{Verb: p.oneOf(known...)}
	if c.Verb != "gettrunc" {
		c.Args = parenthesized(p, func() Expr { return p.argument().X })
	}
	return c
}

func (p *parser) checkpoint() Stmt {
	c := &Command{Verb: "checkpoint"}
	if p.isIdent() {
		c.Name = p.ident()
	}
	return c
}

func (p *parser) reorg() Stmt {
	if !p.accept("rebuild") {
		p.unsupported("'reorg " + p.tok.text + "'")
	}
	s := &Reorg{Table: p.name()}
	if p.isIdent() || p.is("with") {
		p.unsupported("reorg rebuild of an index, or with options")
	}
	return s
}

// statistics parses what follows "update statistics" and its variants.
func (p *parser) statistics() Stmt {
	s := &UpdateStatistics{Table: p.name()}
	p.refuseWord("update statistics ", "partition")
	if p.isIdent() {
		s.Index = p.ident()
	} else if p.is("(") {
		s.Columns = parenthesized(p, p.ident)
	}
	if p.accept("using") {
		p.integer()
		p.expect("values")
	}
	p.refuseWord("update statistics ", "with")
	return s
}

// indexOptions parses what may follow the keys of an index or of a unique constraint.
func (p *parser) indexOptions() {
	if p.accept("with") {
		for more := true; more; {
			p.refuseWord("", "ignore_dup_key", "ignore_dup_row", "allow_dup_row", "sorted_data", "statistics", "online", "index_compression")
			p.oneOf("fillfactor", "max_rows_per_page", "reservepagegap", "consumers")
			p.expect("=")
			p.integer()
			// In a table's definition, a comma may also start the next column.
			if more = p.is(",") && isIndexOption(p.peek().lower); more {
				p.advance()
			}
		}
	}
	if p.accept("on") {
		p.nameOrString()
	}
	p.refuseWord("", "local")
}

func isIndexOption(word string) bool {
	switch word {
	case "fillfactor", "max_rows_per_page", "reservepagegap", "consumers", "ignore_dup_key", "ignore_dup_row", "allow_dup_row",
		"sorted_data", "statistics", "online", "index_compression":
		return true
	}
	return false
}
