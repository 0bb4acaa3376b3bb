package ase

import (
	"crypto/rand"
	"encoding/hex"
	"math"
	"math/big"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// function compiles a call of a built-in function that takes from least to most arguments.
type function struct {
	least, most int
	compile     func(c *compiler, args []expr) expr
}

var (
	intType   = datum.Of(datum.Int)
	floatType = datum.Of(datum.Float)
	nameType  = varchar(255)
	textType  = varchar(datum.MaxLength)
)

func (c *compiler) call(call *tsql.Call) expr {
	switch call.Name {
	case "count", "count_big", "min", "max", "sum", "avg":
		return c.aggregate(call)
	}
	for _, table := range []map[string]function{generalFunctions, stringFunctions, timeFunctions, systemFunctions} {
		if f, ok := table[call.Name]; ok {
			if len(call.Args) < f.least || len(call.Args) > f.most {
				panic(leveled(15, 174, "The function '%s' requires %d to %d arguments.", call.Name, f.least, f.most))
			}
			return f.compile(c, c.exprs(call.Args))
		}
	}
	refuseMissing(missingFunctions, call.Name)
	panic(errorf(14216, "Function '%s' not found. If this is a SQLJ function or SQL function, use sp_help to check whether the object exists (sp_help may produce a large amount of output).", call.Name))
}

// strict compiles a function of arguments converted to the given types, which is NULL when any of them is.
func (c *compiler) strict(args []expr, types []datum.Type, result datum.Type, f func(v []datum.Value) datum.Value) expr {
	args, values := slices.Clone(args), make([]datum.Value, len(args))
	for i := range args {
		args[i] = c.convert(args[i], types[i], datum.Implicit)
	}
	return expr{typ: result, nullable: true, eval: func() datum.Value {
		for i := range args {
			if values[i] = args[i].eval(); values[i].Null {
				return datum.Null
			}
		}
		return f(values)
	}}
}

func types(list ...datum.Type) []datum.Type { return list }

func floatFunction(arguments int, f func(x, y float64) float64) function {
	return function{arguments, arguments, func(c *compiler, args []expr) expr {
		e := c.strict(args, types(floatType, floatType), floatType, func(v []datum.Value) datum.Value {
			x := f(v[0].Float(), v[len(v)-1].Float())
			if math.IsNaN(x) || math.IsInf(x, 0) {
				panic(errorf(3622, "Domain error occurred."))
			}
			return datum.FromFloat(x)
		})
		if arguments == 2 { // power has the type of its base
			return c.convert(e, sumType(args[0].typ), datum.Explicit)
		}
		return e
	}}
}

// sign compiles the sign of a number, which also checks that it is one.
func (c *compiler) sign(e expr) expr {
	order, _, _ := c.s.env.Comparer(e.typ, e.typ)
	c.convert(e, floatType, datum.Implicit)
	return apply(e, intType, func(v datum.Value) datum.Value { return num(order(v, zero)) })
}

// wholeFunction is floor (towards -1) or ceiling (towards 1).
func wholeFunction(towards int, f func(float64) float64) function {
	return function{1, 1, func(c *compiler, args []expr) expr {
		e := args[0]
		if !e.typ.Kind.IsExact() {
			return apply(c.convert(e, floatType, datum.Implicit), floatType, func(v datum.Value) datum.Value { return datum.FromFloat(f(v.Float())) })
		}
		t, unit := e.typ, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(e.typ.Scale)), nil)
		if t.Scale > 0 {
			t = datum.Decimal(int(t.Prec), 0)
		}
		return apply(e, t, func(v datum.Value) datum.Value {
			q, r := new(big.Int).QuoRem(v.Big(), unit, new(big.Int))
			v, _ = datum.FromBig(q.Add(q, big.NewInt(int64(bit(r.Sign() == towards, towards)))))
			return v
		})
	}}
}

func (c *compiler) firstNotNull(args []expr, t datum.Type) expr {
	return expr{typ: t, nullable: !slices.ContainsFunc(args, func(e expr) bool { return !e.nullable }), eval: func() datum.Value {
		for i := range args {
			if v := args[i].eval(); !v.Null {
				return v
			}
		}
		return datum.Null
	}}
}

// The tables are filled by init, because they refer to the compiler, which refers to them.
var generalFunctions, stringFunctions, timeFunctions, systemFunctions map[string]function

func init() {
	generalFunctions = map[string]function{
		"coalesce": {2, maxColumns, func(c *compiler, args []expr) expr { return c.firstNotNull(args, c.unify(args)) }},
		"isnull": {2, 2, func(c *compiler, args []expr) expr {
			t := args[0].typ
			if t.Kind == datum.Untyped || t.Kind.IsString() && args[1].typ.Kind.IsString() {
				return c.firstNotNull(args, c.unify(args))
			}
			return c.firstNotNull([]expr{args[0], c.convert(args[1], t, datum.Implicit)}, t)
		}},
		"nullif": {2, 2, func(c *compiler, args []expr) expr {
			equal := c.compare("=", args[0], args[1], false)
			return expr{typ: args[0].typ, nullable: true, eval: func() datum.Value {
				if equal() == isTrue {
					return datum.Null
				}
				return args[0].eval()
			}}
		}},
		"datalength": {1, 1, func(_ *compiler, args []expr) expr {
			t := args[0].typ
			e := apply(args[0], intType, func(v datum.Value) datum.Value { return num(dataLength(v, t)) })
			if t.Kind.IsLong() { // a long value that is NULL has length 0
				return expr{typ: intType, nullable: true, eval: func() datum.Value { return num(e.eval().N) }}
			}
			return e
		}},
		"sign": {1, 1, func(c *compiler, args []expr) expr { return c.sign(args[0]) }},
		"abs": {1, 1, func(c *compiler, args []expr) expr {
			return c.convert(c.arithmetic('*', args[0], c.sign(args[0])), args[0].typ, datum.Explicit)
		}},
		"floor": wholeFunction(-1, math.Floor), "ceiling": wholeFunction(1, math.Ceil),
		"round": {2, 2, (*compiler).round},
		"power": floatFunction(2, math.Pow),
		"sqrt":  floatFunction(1, func(x, _ float64) float64 { return math.Sqrt(x) }),
		"exp":   floatFunction(1, func(x, _ float64) float64 { return math.Exp(x) }),
		"log":   floatFunction(1, func(x, _ float64) float64 { return math.Log(x) }),
		"pi":    {0, 0, func(*compiler, []expr) expr { return constant(datum.FromFloat(math.Pi), floatType) }},
		"rand":  {0, 0, func(c *compiler, _ []expr) expr { return c.once(random(true)) }},
		"rand2": {0, 0, func(*compiler, []expr) expr { return random(false) }},
		"newid": {0, 1, func(c *compiler, args []expr) expr {
			return c.strict(args, types(intType), varchar(32+4*len(args)), func(v []datum.Value) datum.Value {
				var b [16]byte
				_, _ = rand.Read(b[:]) // it never fails
				id := hex.EncodeToString(b[:])
				if len(v) > 0 && v[0].N == 1 {
					id = strings.Join([]string{id[:8], id[8:12], id[12:16], id[16:20], id[20:]}, "-")
				}
				return str(id)
			})
		}},
	}
	timeFunctions = map[string]function{
		"getdate": clock(datum.DateTime, time.Local), "getutcdate": clock(datum.DateTime, time.UTC),
		"current_date": clock(datum.Date, time.Local), "current_time": clock(datum.Time, time.Local),
		"current_bigdatetime": clock(datum.BigDateTime, time.Local), "current_bigtime": clock(datum.BigTime, time.Local),
		"dateadd": {3, 3, (*compiler).dateAdd}, "datediff": {3, 3, (*compiler).dateDiff},
		"datepart": {2, 2, func(c *compiler, args []expr) expr { return c.datePart(partOf(args[0]), args[1]) }},
		"datename": {2, 2, (*compiler).dateName},
		"year":     {1, 1, func(c *compiler, args []expr) expr { return c.datePart(dateParts["year"], args[0]) }},
		"month":    {1, 1, func(c *compiler, args []expr) expr { return c.datePart(dateParts["month"], args[0]) }},
		"day":      {1, 1, func(c *compiler, args []expr) expr { return c.datePart(dateParts["day"], args[0]) }},
	}
}

func random(oncePerRun bool) expr {
	return expr{typ: floatType, constant: oncePerRun, eval: func() datum.Value { return datum.FromFloat(mathrand.Float64()) }}
}

func (c *compiler) round(args []expr) expr {
	t := args[0].typ
	if !t.Kind.IsExact() {
		t = floatType
	} else if t.Kind == datum.Numeric {
		t = datum.Decimal(min(int(t.Prec)+1, 38), int(t.Scale))
	}
	return c.strict(args, types(t, intType), t, func(v []datum.Value) datum.Value {
		if t.Kind.IsFloat() {
			unit := math.Pow10(int(max(min(v[1].N, 17), -300)))
			if scaled := v[0].Float() * unit; !math.IsInf(scaled, 0) {
				return datum.FromFloat(math.Round(scaled) / unit)
			}
			return v[0]
		}
		rounded := datum.Round(v[0], int(t.Scale)-int(v[1].N))
		if !t.Holds(rounded) {
			panic(datum.Overflow())
		}
		return rounded
	})
}

// clock reads the time once for each run of the statement.
func clock(k datum.Kind, zone *time.Location) function {
	return function{0, 0, func(c *compiler, _ []expr) expr {
		return c.once(expr{typ: datum.Of(k), constant: true, eval: func() datum.Value {
			v, _ := datum.FitTime(datum.FromTime(time.Now().In(zone)), k)
			return v
		}})
	}}
}

// datePart is a unit of the calendar (months) or of the clock (micros).
type datePart struct {
	short          string
	months, micros int64
	read           func(time.Time) int
}

var dateParts = map[string]datePart{
	"year":        {"yy", 12, 0, time.Time.Year},
	"quarter":     {"qq", 3, 0, func(t time.Time) int { return (int(t.Month()) + 2) / 3 }},
	"month":       {"mm", 1, 0, func(t time.Time) int { return int(t.Month()) }},
	"week":        {"wk", 0, 7 * datum.Day, func(t time.Time) int { return (t.YearDay()+5-int(t.Weekday()))/7 + 1 }},
	"day":         {"dd", 0, datum.Day, time.Time.Day},
	"dayofyear":   {"dy", 0, datum.Day, time.Time.YearDay},
	"weekday":     {"dw", 0, datum.Day, func(t time.Time) int { return int(t.Weekday()) + 1 }},
	"hour":        {"hh", 0, 60 * datum.Minute, time.Time.Hour},
	"minute":      {"mi", 0, datum.Minute, time.Time.Minute},
	"second":      {"ss", 0, datum.Second, time.Time.Second},
	"millisecond": {"ms", 0, 1000, func(t time.Time) int { return t.Nanosecond() / 1e6 }},
	"microsecond": {"us", 0, 1, func(t time.Time) int { return t.Nanosecond() / 1e3 }},
}

func partOf(e expr) datePart {
	name := e.eval().S
	for long, part := range dateParts {
		if name == long || name == part.short {
			return part
		}
	}
	refuseMissing(missingDateParts, name)
	panic(leveled(15, 155, "'%s' is not a recognized date part.", name))
}

func temporalType(e expr) datum.Type {
	if e.typ.Kind.IsTemporal() {
		return e.typ
	}
	return datum.Of(datum.DateTime)
}

func (c *compiler) datePart(part datePart, e expr) expr {
	return apply(c.convert(e, temporalType(e), datum.Implicit), intType, func(v datum.Value) datum.Value { return num(part.read(v.Time())) })
}

// dateName spells out months and weekdays, and gives the other parts as digits.
func (c *compiler) dateName(args []expr) expr {
	part := partOf(args[0])
	return apply(c.convert(args[1], temporalType(args[1]), datum.Implicit), varchar(30), func(v datum.Value) datum.Value {
		switch part.short {
		case "mm":
			return str(v.Time().Month().String())
		case "dw":
			return str(v.Time().Weekday().String())
		}
		return str(strconv.Itoa(part.read(v.Time())))
	})
}

func (c *compiler) dateAdd(args []expr) expr {
	part, t := partOf(args[0]), temporalType(args[2])
	return c.strict(args[1:], types(intType, t), t, func(v []datum.Value) datum.Value {
		n, sum := v[0].N, v[1]
		const longest = 10000 * 366 * datum.Day
		inRange := math.Abs(float64(n))*float64(part.micros+part.months*28*datum.Day) < longest
		if sum.N += n * part.micros; part.months != 0 && inRange {
			from := v[1].Time()
			to := from.AddDate(0, int(n*part.months), 0)
			if to.Day() != from.Day() { // the month is too short
				to = to.AddDate(0, 0, -to.Day())
			}
			sum = datum.FromTime(to)
		}
		sum, ok := datum.FitTime(sum, t.Kind)
		if !ok || !inRange {
			panic(errorf(517, "Adding a value to a %s column caused overflow.", t.Kind))
		}
		return sum
	})
}

// dateDiff counts the boundaries between two times.
func (c *compiler) dateDiff(args []expr) expr {
	part, t := partOf(args[0]), intType
	if part.micros == 1 {
		t = datum.Of(datum.BigInt)
	}
	units := func(v datum.Value) int64 {
		if part.months != 0 {
			return int64(v.Time().Year()*12+int(v.Time().Month())-1) / part.months
		}
		return (v.N + (7*100_000+1)*datum.Day) / part.micros // from a Sunday before year 1
	}
	return c.strict(args[1:], types(temporalType(args[1]), temporalType(args[2])), t, func(v []datum.Value) datum.Value {
		n := num(units(v[1]) - units(v[0]))
		if !t.Holds(n) {
			panic(errorf(535, "Difference of two datetime fields caused overflow at runtime."))
		}
		return n
	})
}
