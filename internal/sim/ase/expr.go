package ase

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// maxNodes bounds the expressions in one statement, once views and between are expanded.
const maxNodes = 1 << 20

// expr is a compiled scalar expression. It reads the current rows of its statement's sources.
type expr struct {
	eval     func() datum.Value
	typ      datum.Type
	nullable bool
	constant bool // during one run of the statement
	// A plain column has its source and position.
	source   *source
	position int
}

// scope holds the sources of one query, and notes which of them the expression being compiled refers to.
type scope struct {
	parent    *scope
	sources   []*source
	uses      uint64
	outerRefs int
	// While the output of a query is compiled, aggregates are allowed, and the columns outside them are collected.
	output     bool
	aggregates []*aggregate
	loose      []columnRef
}

type columnRef struct {
	source   *source
	position int
}

func num[T ~int | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16](n T) datum.Value {
	return datum.Value{N: int64(n)}
}

// str returns a string as ASE yields it from a function: the empty one is NULL.
func str(s string) datum.Value { return datum.Value{S: s, Null: s == ""} }

func varchar(n int) datum.Type { return datum.Sized(datum.VarChar, n) }

func constant(v datum.Value, t datum.Type) expr {
	return expr{eval: func() datum.Value { return v }, typ: t, nullable: v.Null, constant: true}
}

func (c *compiler) count() {
	if c.nodes++; c.nodes > maxNodes {
		panic(errorf(404, "Too many expressions in a statement (limit %d). Split the query.", maxNodes))
	}
}

func (c *compiler) exprs(list []tsql.Expr) []expr {
	out := make([]expr, len(list))
	for i, x := range list {
		out[i] = c.expr(x)
	}
	return out
}

func (c *compiler) expr(x tsql.Expr) expr {
	c.count()
	switch x := x.(type) {
	case *tsql.Literal:
		if x.Kind == tsql.Unicode && c.s.srv.deviates(ASCIIUnicodeLiterals) {
			x = asciiOnly(*x)
		}
		return literal(x)
	case *tsql.Column:
		return c.column(x)
	case *tsql.Variable:
		if strings.HasPrefix(x.Name, "@@") {
			return c.global(x.Name)
		}
		v := c.variable(x.Name)
		return expr{eval: func() datum.Value { return v.value }, typ: v.typ, nullable: true}
	case *tsql.Unary:
		return c.unary(x.Op, c.expr(x.X))
	case *tsql.Arithmetic:
		return c.arithmetic(x.Op, c.expr(x.L), c.expr(x.R))
	case *tsql.Call:
		return c.call(x)
	case *tsql.Convert:
		return c.once(c.explicit(x))
	case *tsql.Case:
		return c.caseExpr(x)
	case *tsql.Subquery:
		return c.scalarQuery(x.Query)
	}
	panic(leveled(15, 156, "Incorrect syntax near the keyword 'default'."))
}

func literal(x *tsql.Literal) expr {
	v := datum.Value{S: x.Text}
	switch x.Kind {
	case tsql.Null:
		return constant(datum.Null, datum.Of(datum.Untyped))
	case tsql.String, tsql.Unicode:
		if v.S == "" {
			v.S = " "
		}
		if x.Kind == tsql.Unicode {
			return constant(v, stringType(datum.UniVarChar, datum.UniText, datum.Units(v.S)))
		}
		return constant(v, stringType(datum.VarChar, datum.Text, len(v.S)))
	case tsql.Binary:
		if v.S == "" {
			v.S = "\x00"
		}
		return constant(v, stringType(datum.VarBinary, datum.Image, len(v.S)))
	case tsql.Float:
		f, err := strconv.ParseFloat(x.Text, 64)
		if err != nil {
			panic(leveled(15, 168, "The float value '%s' is out of range.", x.Text))
		}
		return constant(datum.FromFloat(f), datum.Of(datum.Float))
	case tsql.Integer:
		if n, err := strconv.ParseInt(x.Text, 10, 32); err == nil {
			return constant(num(n), datum.Of(datum.Int))
		}
	}
	v, t, ok := datum.ParseExact(x.Text)
	if !ok {
		panic(leveled(15, 1007, "The number '%.80s' is out of the range for numeric representation (maximum precision 38).", x.Text))
	}
	if money := datum.Of(datum.Money); x.Kind == tsql.Money {
		return constant(new(datum.Env).Converter(t, money, datum.Explicit)(v), money)
	}
	return constant(v, t)
}

func stringType(short, long datum.Kind, n int) datum.Type {
	if t := datum.Sized(short, min(n, math.MaxInt32/2)); t.Size() <= datum.MaxLength {
		return t
	}
	return datum.Of(long)
}

// once makes a constant expression compute its value once for each run of the statement.
func (c *compiler) once(e expr) expr {
	if !e.constant {
		return e
	}
	p, eval, run := c.plan, e.eval, -1
	var v datum.Value
	e.eval = func() datum.Value {
		if run != p.runs {
			v = eval()
			run = p.runs
		}
		return v
	}
	return e
}

// apply returns f(e), which is NULL when e is.
func apply(e expr, t datum.Type, f func(datum.Value) datum.Value) expr {
	eval := e.eval
	return expr{typ: t, nullable: e.nullable, constant: e.constant, eval: func() datum.Value {
		v := eval()
		if v.Null {
			return v
		}
		return f(v)
	}}
}

func (c *compiler) convert(e expr, to datum.Type, mode datum.Mode) expr {
	if datum.Unchanged(e.typ, to) && (mode != datum.Store || !to.Kind.IsString()) {
		e.typ, e.source = to, nil
		return e
	}
	return apply(e, to, c.s.env.Converter(e.typ, to, mode))
}

func (c *compiler) explicit(x *tsql.Convert) expr {
	e, to := c.expr(x.X), c.s.srv.resolveType(c.database(), x.Type, 30).typ
	if x.Style != nil {
		e = c.styled(e, to, c.convert(c.expr(x.Style), datum.Of(datum.Int), datum.Implicit))
	}
	e = c.convert(c.deviantOperand(e, to), to, datum.Explicit)
	e.nullable = e.nullable || !x.NotNull && to.Kind != datum.Bit && !to.Kind.IsPadded()
	return e
}

// styled applies convert's third argument, which matters between times and strings only.
func (c *compiler) styled(e expr, to datum.Type, style expr) expr {
	kind, env := e.typ.Kind, &c.s.env
	switch {
	case kind.IsTemporal() && to.Kind.IsCharacter():
		e = apply(e, varchar(40), func(v datum.Value) datum.Value { return str(datum.FormatTime(v, kind, int(style.eval().N))) })
	case kind.IsCharacter() && to.Kind.IsTemporal():
		styledEnv := *env
		parse := styledEnv.Converter(e.typ, to, datum.Explicit)
		orders := map[int64]string{1: "mdy", 2: "ymd", 3: "dmy", 4: "dmy", 5: "dmy", 10: "mdy", 11: "ymd"}
		e = apply(e, to, func(v datum.Value) datum.Value {
			if styledEnv.DateFormat = orders[style.eval().N%100]; styledEnv.DateFormat == "" {
				styledEnv.DateFormat = env.DateFormat
			}
			return parse(v)
		})
	}
	e.constant = e.constant && style.constant
	return e
}

func (c *compiler) column(x *tsql.Column) expr {
	qualified := x.Table.Object != ""
	known := !qualified
	for sc := c.scope; sc != nil; sc = sc.parent {
		var found columnRef
		for _, src := range sc.sources {
			if qualified && !c.answersTo(src, x.Table) {
				continue
			}
			known = true
			if i := c.s.srv.columnIndex(src.columns, x.Name); i >= 0 {
				if found.source != nil {
					panic(errorf(209, "Ambiguous column name %s", x.Name))
				}
				found = columnRef{src, i}
			}
		}
		if found.source != nil {
			return c.refer(sc, found)
		}
		if qualified && known {
			break
		}
	}
	if !known {
		panic(unknownPrefix(x.Table))
	}
	panic(invalidColumn(x.Name))
}

func unknownPrefix(name tsql.Name) *Error {
	return leveled(15, 107, "The column prefix '%s' does not match with a table name or alias name used in the query. Either the table is not specified in the FROM clause or it has a correlation name which must be used instead.", name)
}

func (c *compiler) answersTo(src *source, name tsql.Name) bool {
	srv := c.s.srv
	return srv.sameName(src.name, name.Object) && (name.Owner == "" || src.object != nil && srv.sameName(src.object.owner.name, name.Owner))
}

// refer compiles a reference to a column of one of sc's sources.
func (c *compiler) refer(sc *scope, ref columnRef) expr {
	src, i := ref.source, ref.position
	col := src.columns[i]
	if src.transition && col.typ.Kind.IsLong() {
		panic(errorf(311, "TEXT, IMAGE and UNITEXT columns such as '%s' cannot be used in the inserted and deleted tables.", col.name))
	}
	sc.uses |= src.bit
	if sc.output {
		sc.loose = append(sc.loose, ref)
	}
	for inner := c.scope; inner != sc; inner = inner.parent {
		inner.outerRefs++
	}
	layout := src.layout
	return expr{
		eval: func() datum.Value { return layout.Get(src.row, i) },
		typ:  col.typ, nullable: col.nullable || src.outer, source: src, position: i,
	}
}

func (c *compiler) unary(op byte, e expr) expr {
	if op == '~' {
		switch e.typ.Kind {
		case datum.Bit:
			return apply(e, e.typ, func(v datum.Value) datum.Value { return num(v.N ^ 1) })
		case datum.TinyInt:
			return apply(e, e.typ, func(v datum.Value) datum.Value { return num(v.N ^ 0xff) })
		}
		return c.arithmetic('^', e, constant(num(-1), datum.Of(datum.SmallInt)))
	}
	if e.typ.Kind.IsFloat() {
		return apply(e, e.typ, func(v datum.Value) datum.Value { return datum.FromFloat(-v.Float()) })
	}
	negated := c.arithmetic('-', constant(num(0), datum.Of(datum.SmallInt)), e)
	if e.typ.Kind == datum.Numeric {
		negated.typ = e.typ
	}
	return negated
}

func (c *compiler) arithmetic(op byte, l, r expr) expr {
	joinable := func(e expr) bool { return e.typ.Kind.IsString() || e.typ.Kind == datum.Untyped }
	if op == '+' && joinable(l) && joinable(r) && l.typ.Kind+r.typ.Kind != datum.Untyped {
		return c.concatenate(l, r)
	}
	f, t := c.s.env.Arithmetic(op, l.typ, r.typ)
	left, right := l.eval, r.eval
	return expr{typ: t, nullable: l.nullable || r.nullable, constant: l.constant && r.constant, eval: func() datum.Value {
		x, y := left(), right()
		if x.Null || y.Null {
			return datum.Null
		}
		return f(x, y)
	}}
}

// concatenate joins strings. In ASE a NULL operand counts as empty.
func (c *compiler) concatenate(l, r expr) expr {
	t := datum.Sized(datum.Common(l.typ, r.typ).Varying().Kind, 1)
	t.Len = min(l.typ.Len+r.typ.Len, int32(datum.MaxLength/t.Size()))
	left, right := c.convert(l, t, datum.Implicit).eval, c.convert(r, t, datum.Implicit).eval
	cut := c.s.env.Converter(datum.Sized(t.Kind, 2*datum.MaxLength), t, datum.Explicit)
	return expr{typ: t, nullable: l.nullable && r.nullable, constant: l.constant && r.constant, eval: func() datum.Value {
		v := str(left().S + right().S)
		if len(v.S) > int(t.Len) {
			return cut(v)
		}
		return v
	}}
}

// unify converts expressions to their common type.
func (c *compiler) unify(list []expr) datum.Type {
	t := datum.Of(datum.Untyped)
	for _, e := range list {
		t = datum.Common(t, e.typ)
	}
	for i, e := range list {
		list[i] = c.convert(e, t, datum.Implicit)
	}
	return t
}

func (c *compiler) caseExpr(x *tsql.Case) expr {
	tests := make([]predicate, len(x.When))
	for i, when := range x.When {
		tests[i] = c.condition(when)
	}
	otherwise := x.Else
	if otherwise == nil {
		otherwise = &tsql.Literal{Kind: tsql.Null}
	}
	results := append(c.exprs(x.Then), c.expr(otherwise))
	t := c.unify(results)
	if t.Kind == datum.Untyped {
		panic(errorf(11010, "All result expressions in a CASE expression must not be NULL."))
	}
	return expr{typ: t, nullable: slices.ContainsFunc(results, func(e expr) bool { return e.nullable }), eval: func() datum.Value {
		for i, test := range tests {
			if test() == isTrue {
				return results[i].eval()
			}
		}
		return results[len(tests)].eval()
	}}
}

// subquery compiles a query inside an expression, and reports whether it refers to the queries around it.
func (c *compiler) subquery(q *tsql.Select, oneColumn bool) (_ *query, correlated bool) {
	if c.scalarOnly {
		panic(errorf(1046, "Subqueries are not allowed in a list of values, constraint, default, computed column or index."))
	}
	boundary := &scope{parent: c.scope}
	c.scope = boundary
	compiled := c.query(q)
	c.scope = boundary.parent
	if oneColumn && len(compiled.columns) != 1 {
		panic(errorf(299, "The symbol '*' or several columns can only be used in a subquery that is introduced with EXISTS."))
	}
	return compiled, boundary.outerRefs > 0
}

func (c *compiler) scalarQuery(sel *tsql.Select) expr {
	q, correlated := c.subquery(sel, true)
	var v datum.Value
	rows := 0
	take := func(row []datum.Value) bool {
		if rows++; rows > 1 {
			panic(errorf(512, "Subquery returned more than 1 value.  This is illegal when the subquery follows =, !=, <, <= , >, >=, or when the subquery is used as an expression."))
		}
		v = row[0]
		return true
	}
	return c.once(expr{typ: q.columns[0].typ, nullable: true, constant: !correlated, eval: func() datum.Value {
		v, rows = datum.Null, 0
		q.run(take)
		return v
	}})
}
