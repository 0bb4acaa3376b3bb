package tsql

import "strings"

func (p *parser) create() Stmt {
	replace := p.accept("or")
	if replace {
		p.expect("replace")
	}
	switch {
	case replace || p.is("view") || p.is("trigger") || p.is("proc") || p.is("procedure"):
		return p.createModule(replace)
	case p.accept("table"):
		return p.createTable()
	case p.accept("database"):
		s := &CreateDatabase{Name: p.ident()}
		p.devices()
		return s
	case p.accept("login"):
		return p.createLogin()
	}
	s := &CreateIndex{Unique: p.accept("unique")}
	s.Clustered = !p.accept("nonclustered") && p.accept("clustered")
	p.expect("index")
	s.Name = p.ident()
	p.expect("on")
	s.Table = p.name()
	s.Keys = parenthesized(p, func() IndexKey { return IndexKey{Formula: *p.formula(p.scalar), Desc: p.descending()} })
	p.indexOptions()
	return s
}

func (p *parser) objectKind(kinds ...string) string {
	if p.accept("proc") {
		return "procedure"
	}
	return p.oneOf(kinds...)
}

func (p *parser) createModule(replace bool) Stmt {
	s := &CreateModule{Replace: replace, Text: p.lex.src, Kind: p.objectKind("view", "trigger", "procedure")}
	if p.statements != 1 {
		fail(111, p.tok.line, "CREATE %s must be the first command in a query batch.", strings.ToUpper(s.Kind))
	}
	if s.Name = p.name(); s.Name.DB != "" {
		fail(166, p.tok.line, "CREATE %s does not allow specifying the database name as a prefix to the object name.", strings.ToUpper(s.Kind))
	}
	switch s.Kind {
	case "view":
		if p.is("(") {
			s.Columns = parenthesized(p, p.ident)
		}
		p.expect("as")
		if s.Query = p.nested("a view"); p.tok.kind != tokEOF {
			p.unexpected()
		}
		return s
	case "trigger":
		p.expect("on")
		s.Table = p.name()
		p.expect("for")
		events := map[string]Events{"insert": OnInsert, "update": OnUpdate, "delete": OnDelete}
		for _, name := range list(p, func() string { return p.oneOf("insert", "update", "delete") }) {
			s.Events |= events[name]
		}
		if p.accept("order") {
			s.Order = p.integer()
		}
	default:
		if p.is("(") {
			s.Parameters = parenthesized(p, p.parameter)
		} else if !p.is("as") {
			s.Parameters = list(p, p.parameter)
		}
	}
	p.expect("as")
	s.Body = append([]Stmt{p.statement()}, p.rest()...)
	return s
}

func (p *parser) parameter() Parameter {
	v := p.declaration()
	if p.accept("=") {
		v.Default = p.constant()
	}
	v.Output = p.accept("output") || p.accept("out")
	return v
}

func (p *parser) createTable() Stmt {
	s := &CreateTable{Table: p.name()}
	p.expect("(")
	p.tableElements(s)
	p.expect(")")
	for {
		switch {
		case p.is("lock") && p.peek().lower != "table":
			p.advance()
			s.LockScheme = p.oneOf("allpages", "datapages", "datarows")
		case p.accept("with"):
			list(p, func() string {
				p.refuseWord("create table with ", "index_compression", "dml_logging", "transfer", "deferred_allocation", "immediate_allocation")
				option := p.oneOf("identity_gap", "exp_row_size", "max_rows_per_page", "reservepagegap", "compression", "lob_compression")
				switch p.expect("="); option {
				case "compression":
					s.Compression = p.oneOf("none", "row", "page")
				case "lob_compression":
					if !p.accept("off") {
						s.LOBCompression = p.integer()
					}
				case "identity_gap":
					s.IdentityGap = p.integer()
				default:
					p.integer()
				}
				return option
			})
		case p.accept("on"):
			p.nameOrString()
		default:
			return s
		}
	}
}

func (p *parser) tableElements(t *CreateTable) {
	for more := true; more; more = p.accept(",") {
		if p.isIdent() {
			p.columnDef(t)
		} else {
			t.Constraints = append(t.Constraints, p.constraint(""))
		}
	}
}

func (p *parser) columnDef(t *CreateTable) {
	c := ColumnDef{Name: p.ident()}
	switch {
	case p.accept("as") || p.accept("compute"):
		c.Computed = p.formula(p.scalar)
		if p.is("not") && p.peek().lower == "materialized" {
			p.expect("not", "materialized")
		} else {
			c.Materialized = p.accept("materialized")
		}
	case !p.is("null") && !p.is("not"): // alter table modify may leave the type out
		c.Type = p.typeName()
	}
	if p.accept("default") {
		c.Default = p.formula(p.scalar)
	}
	for {
		switch {
		case !c.Null && !c.Identity && p.accept("identity"):
			c.Identity = true
		case !c.Null && !c.NotNull && !c.Identity && p.accept("null"):
			c.Null = true
		case !c.Null && !c.NotNull && p.accept("not"):
			p.expect("null")
			c.NotNull = true
		case p.accept("encrypt"):
			p.refuseWord("encrypt ", "with", "decrypt_default")
			c.Encrypted = true
		case p.accept("in"):
			p.expect("row")
			if c.InRow = true; p.accept("(") {
				c.InRowLength = p.integer()
				p.expect(")")
			}
		case p.accept("off"):
			p.expect("row")
		case p.accept("compressed"):
			if c.Compression = 100; p.accept("=") {
				c.Compression = p.integer()
			}
		case p.is("constraint") || p.is("primary") || p.is("unique") || p.is("check") || p.is("references"):
			t.Constraints = append(t.Constraints, p.constraint(c.Name))
		default:
			t.Columns = append(t.Columns, c)
			return
		}
	}
}

// constraint parses a constraint of the named column, or of the table.
func (p *parser) constraint(column string) Constraint {
	c := Constraint{Column: column}
	if p.accept("constraint") {
		c.Name = p.ident()
	}
	keys := func() []IndexKey {
		if column != "" {
			return []IndexKey{{Formula: Formula{X: &Column{Name: column}}, Desc: p.descending()}}
		}
		return parenthesized(p, func() IndexKey {
			return IndexKey{Formula: Formula{X: &Column{Name: p.ident()}}, Desc: p.descending()}
		})
	}
	switch {
	case p.accept("check"):
		p.expect("(")
		c.Check = p.formula(p.condition)
		p.expect(")")
	case p.is("foreign") || column != "" && p.is("references"):
		if column == "" {
			p.expect("foreign", "key")
		}
		c.Keys = keys()
		p.expect("references")
		if c.References = p.name(); p.is("(") {
			c.Referenced = parenthesized(p, p.ident)
		}
	default:
		if c.Primary = p.oneOf("primary", "unique") == "primary"; c.Primary {
			p.expect("key")
		}
		c.Clustered = p.accept("clustered")
		c.NonClustered = !c.Clustered && p.accept("nonclustered")
		c.Keys = keys()
		p.indexOptions()
	}
	return c
}

func (p *parser) alter() Stmt {
	if p.oneOf("table", "database") == "database" {
		return p.alterDatabase()
	}
	s := &AlterTable{}
	s.Table = p.name()
	p.refuseWord("alter table ", "partition", "unpartition", "split", "merge", "move", "set")
	if p.peek().lower == "partition" {
		p.unsupported("partitions")
	}
	switch s.Action = p.oneOf("add", "modify", "replace", "drop", "enable", "disable", "lock"); s.Action {
	case "add", "modify":
		p.tableElements(&s.CreateTable)
	case "replace":
		name := p.ident()
		p.expect("default")
		s.Columns = []ColumnDef{{Name: name, Default: p.formula(p.scalar)}}
	case "drop":
		if p.accept("constraint") {
			s.Action = "drop constraint"
		}
		s.Names = list(p, p.ident)
	case "lock":
		s.LockScheme = p.oneOf("allpages", "datapages", "datarows")
	default:
		if p.expect("trigger"); p.isIdent() {
			s.Names = []string{p.name().Object}
		}
	}
	return s
}

func (p *parser) drop() Stmt {
	if p.accept("login") {
		return &Command{Verb: "drop login", Name: p.ident()}
	}
	return &Drop{Kind: p.objectKind("table", "view", "trigger", "procedure", "index"), Names: list(p, p.name)}
}

func (p *parser) grant(revoke bool) Stmt {
	s := &Grant{Revoke: revoke}
	if p.accept("role") || p.isIdent() {
		s.Roles = list(p, p.ident)
	} else {
		s.Actions = list(p, p.action)
		if p.accept("on") {
			s.Object = p.name()
		}
		if p.is("(") {
			p.unsupported("rights on columns")
		}
	}
	if revoke {
		p.expect("from")
	} else {
		p.expect("to")
	}
	s.Grantees = list(p, func() string {
		if p.accept("public") {
			return "public"
		}
		return p.ident()
	})
	return s
}

func (p *parser) action() string {
	p.refuseWord("the right ", "truncate", "decrypt", "set", "dbcc")
	switch action := p.oneOf("all", "select", "insert", "update", "delete", "references", "execute", "exec", "create"); action {
	case "all":
		p.accept("privileges")
		return action
	case "exec":
		return "execute"
	case "create":
		p.refuseWord("the right create ", "default", "rule", "function", "database")
		return "create " + p.objectKind("table", "view", "trigger", "procedure")
	default:
		p.refuseWord("the right "+action+" ", "statistics")
		return action
	}
}
