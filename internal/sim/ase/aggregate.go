package ase

import (
	"maps"
	"slices"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

type aggregate struct {
	name     string
	arg      expr
	distinct bool
	fold     func(total, v datum.Value) datum.Value // nil for a count
	current  *tally                                 // of the group being output
}

type tally struct {
	total datum.Value
	count int
	seen  map[string]bool
}

type group struct {
	rows    []string // of each source, for the columns grouped by
	tallies []tally
}

func (c *compiler) aggregate(call *tsql.Call) expr {
	sc, env := c.scope, &c.s.env
	if sc == nil || !sc.output {
		panic(leveled(15, 147, "An aggregate function is not allowed here: it may appear only in a select list, a HAVING or an ORDER BY clause."))
	}
	a := &aggregate{name: call.Name, distinct: call.Distinct, arg: literal(one)}
	if call.Args != nil {
		sc.output = false
		a.arg = c.expr(call.Args[0])
		sc.output = true
	}
	sc.aggregates = append(sc.aggregates, a)
	t := a.arg.typ
	if t.Kind.IsLong() || (a.name == "sum" || a.name == "avg") && (!t.Kind.IsNumber() || t.Kind == datum.Bit) {
		panic(errorf(409, "The %s operation cannot take a %s datatype as an argument.", a.name, t.Kind))
	}
	count := expr{typ: datum.Of(datum.Int), eval: func() datum.Value { return num(a.current.count) }}
	total := expr{typ: t, nullable: true, eval: func() datum.Value {
		if a.current.count == 0 {
			return datum.Null
		}
		return a.current.total
	}}
	switch a.name {
	case "count":
		return count
	case "count_big":
		return c.convert(count, datum.Of(datum.BigInt), datum.Implicit)
	case "min", "max":
		order, _, _ := env.Comparer(t, t)
		better := 2*btoi(a.name == "max") - 1
		a.fold = func(best, v datum.Value) datum.Value {
			if order(v, best) == better {
				return v
			}
			return best
		}
		return total
	}
	total.typ = sumType(t)
	if a.fold, _ = env.Arithmetic('+', total.typ, total.typ); a.name == "avg" {
		return c.arithmetic('/', total, count)
	}
	return total
}

func sumType(t datum.Type) datum.Type {
	switch {
	case t.Kind < datum.Int:
		return datum.Of(datum.Int)
	case t.Kind.IsMoney():
		return datum.Of(datum.Money)
	case t.Kind.IsFloat():
		return datum.Of(datum.Float)
	case t.Kind == datum.Numeric:
		return datum.Decimal(38, int(t.Scale))
	}
	return t
}

func (a *aggregate) add(t *tally, env *datum.Env) {
	v := a.arg.eval()
	if v.Null {
		return
	}
	if a.distinct {
		key := string(env.AppendKey(nil, v, a.arg.typ))
		if t.seen[key] {
			return
		} else if t.seen == nil {
			t.seen = map[string]bool{}
		}
		t.seen[key] = true
	}
	if t.count++; t.count == 1 {
		t.total = v
	} else if a.fold != nil {
		t.total = a.fold(t.total, v)
	}
}

// groupKeys compiles a group by clause, and checks that the output has no other columns outside its aggregates.
func (j *join) groupKeys(by []tsql.Expr, items []tsql.Item) []expr {
	sc := j.scope
	loose, aggregates := sc.loose, len(sc.aggregates)
	sc.loose = nil
	keys := make([]expr, len(by))
	for i, x := range by {
		if col, ok := x.(*tsql.Column); ok && col.Table.Object == "" {
			if at := slices.IndexFunc(items, func(item tsql.Item) bool { return item.Alias == col.Name }); at >= 0 {
				x = items[at].X
			}
		}
		keys[i] = j.expr(x)
		sortable(keys[i].typ)
	}
	if len(sc.aggregates) > aggregates {
		panic(leveled(15, 144, "Cannot use an aggregate in an expression used for the by-list of a GROUP BY clause."))
	}
	for _, ref := range loose {
		if !slices.Contains(sc.loose, ref) {
			panic(unsupported("a column that is neither grouped nor aggregated, for which ASE returns a row for every row of the table"))
		}
	}
	return keys
}

// group returns a function that calls project for each group, in the order of their keys.
func (j *join) group(core *tsql.Core, project func() bool) func() bool {
	sc, env := j.scope, &j.s.env
	having := func() truth { return isTrue }
	if core.Having != nil {
		having = j.condition(core.Having)
	}
	keys := j.groupKeys(core.GroupBy, core.Items)
	aggregates := sc.aggregates
	// A lone min or max is the first value in the order of an index.
	if a := aggregates; len(keys) == 0 && len(a) == 1 && (a[0].name == "min" || a[0].name == "max") {
		j.prefer([]expr{a[0].arg}, []sortKey{{desc: a[0].name == "max"}})
	}
	var groups map[string]*group
	var key []byte
	var firstIsAll bool
	all := &group{tallies: make([]tally, len(aggregates))}
	scan, firstIsAll := j.loops(func() bool {
		g := all
		if len(keys) > 0 {
			key = key[:0]
			for _, e := range keys {
				key = env.AppendKey(key, e.eval(), e.typ)
			}
			if g = groups[string(key)]; g == nil {
				g = &group{tallies: make([]tally, len(aggregates))}
				for _, src := range j.sources {
					g.rows = append(g.rows, src.row)
				}
				groups[string(key)] = g
			}
		}
		for i, a := range aggregates {
			a.add(&g.tallies[i], env)
		}
		return !firstIsAll || g.tallies[0].count == 0
	})
	output := func(g *group) bool {
		for i, row := range g.rows {
			j.sources[i].row = row
		}
		for i, a := range aggregates {
			a.current = &g.tallies[i]
		}
		return having() != isTrue || project()
	}
	return func() bool {
		if len(keys) == 0 {
			clear(all.tallies)
			scan()
			return output(all)
		}
		groups = map[string]*group{}
		scan()
		return !slices.ContainsFunc(slices.Sorted(maps.Keys(groups)), func(key string) bool { return !output(groups[key]) })
	}
}
