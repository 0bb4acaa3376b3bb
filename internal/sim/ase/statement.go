package ase

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/sched"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// compiler turns one statement into a plan.
type compiler struct {
	*frame
	plan    *plan
	scope   *scope
	within  *object      // the module or view whose text is being compiled
	target  *tsql.Source // of an update or delete
	nodes   int
	views   int
	missing string // the table that was not found
	dirty   bool   // at isolation 0
	// scalarOnly is set where ASE allows no subquery.
	scalarOnly bool
	// constraint is set while compiling a referential check, which needs no rights and passes no uncommitted row.
	constraint bool
}

func (c *compiler) statement(stmt tsql.Stmt) *plan {
	s := c.s
	c.plan = &plan{version: s.srv.version, db: s.db}
	switch stmt := stmt.(type) {
	case *tsql.Declare, *tsql.Block:
	case *tsql.If:
		c.plan.run = c.branch(stmt.Cond)
	case *tsql.While:
		c.plan.run = c.branch(stmt.Cond)
	case *tsql.Select:
		c.plan.run = c.selectStatement(stmt)
	case *tsql.Insert:
		c.plan.run = c.insert(stmt)
	case *tsql.Modify:
		c.plan.run = c.modify(stmt)
	case *tsql.Exec:
		c.plan.run = c.exec(stmt)
	case *tsql.Command:
		c.plan.run = c.command(stmt)
	default:
		run := c.definition(stmt)
		c.plan.run = func() flow {
			run()
			return s.succeeded()
		}
	}
	return c.plan
}

// succeeded ends a statement that has no rows.
func (s *session) succeeded() flow {
	s.rowCount, s.lastError = 0, 0
	return flowNext
}

func (c *compiler) branch(x tsql.Expr) func() flow {
	test := c.condition(x)
	return func() flow {
		result := test()
		if c.s.succeeded(); result != isTrue {
			return flowBreak
		}
		return flowNext
	}
}

func (c *compiler) definition(stmt tsql.Stmt) func() {
	s := c.s
	switch stmt := stmt.(type) {
	case *tsql.Set:
		value := c.expr(stmt.Value)
		return func() {
			for _, option := range stmt.Options {
				s.set(option, value.eval(), stmt.Table)
			}
		}
	case *tsql.CreateTable:
		s.mustBeNew(stmt.Table)
		return func() { s.createTable(stmt) }
	case *tsql.AlterTable:
		return func() { s.alterTable(stmt) }
	case *tsql.CreateIndex:
		return func() { s.createIndex(stmt) }
	case *tsql.CreateModule:
		return func() { s.createModule(stmt) }
	case *tsql.CreateDatabase:
		return func() { s.createDatabase(stmt.Name) }
	case *tsql.Drop:
		return func() { s.drop(stmt) }
	case *tsql.Grant:
		return func() { s.grant(stmt) }
	case *tsql.Truncate:
		return func() { s.truncate(stmt.Table) }
	case *tsql.Reorg:
		return func() { s.reorganize(stmt.Table) }
	case *tsql.UpdateStatistics:
		return func() { s.updateStatistics(stmt, c.within) }
	case *tsql.Lock:
		return func() { s.lockTable(stmt, c.within) }
	case *tsql.WriteText:
		return c.writeText(stmt)
	}
	panic(unsupported(fmt.Sprintf("%T", stmt)))
}

func (s *session) lockTable(stmt *tsql.Lock, within *object) {
	if s.chained && s.tranCount == 0 {
		s.begin("")
	}
	if s.tranCount == 0 {
		panic(errorf(12208, "The LOCK TABLE command is allowed only within a transaction."))
	}
	o, mode, action, wait := s.userTable(stmt.Table, within), sched.Share, "select", stmt.Wait
	if stmt.Exclusive {
		mode, action = sched.Exclusive, "update"
	}
	if err := s.denied(o, action, within); err != nil {
		panic(err)
	}
	if wait < 0 {
		wait = s.lockWait
	}
	if !s.tryLock(o.table, mode, wait) && !s.srv.deviates(LockTableSilent) {
		panic(leveled(17, 12207, "Could not acquire a lock within the specified wait period. COMMAND level wait period=%d seconds, spid=%d, dbid=%d, objid=%d. Aborting the command.", wait, s.spid, o.db.id, o.id))
	}
}

func (s *session) set(option string, v datum.Value, table tsql.Name) {
	n, on := int(max(v.N, 0)), v.N != 0
	switches := map[string]*bool{
		"nocount": &s.noCount, "quoted_identifier": &s.quotedIdentifier, "ansinull": &s.ansiNull, "fmtonly": &s.formatOnly,
		"self_recursion": &s.selfRecursion, "string_rtruncation": &s.env.StringTruncation,
		"numeric_truncation": &s.env.NumericTruncation,
	}
	switch option {
	case "rowcount":
		if len(s.triggers) == 0 || !s.srv.deviates(TriggerKeepsRowLimit) {
			s.rowLimit = n
		}
	case "textsize":
		if s.textSize = n; n == 0 || n > defaultTextSize && s.srv.deviates(TextSizeCapped) {
			s.textSize = defaultTextSize
		}
	case "lock":
		if v.N != 0 || !s.srv.deviates(NowaitIgnored) {
			s.lockWait = int(v.N)
		}
	case "transaction":
		s.isolation = n
	case "chained":
		if s.tranCount > 0 {
			panic(errorf(226, "SET CHAINED command not allowed within multi-statement transaction."))
		}
		s.chained = on
	case "triggers":
		s.needRole("replication_role")
		s.triggersOff = !on
	case "dateformat":
		if s.env.DateFormat = strings.ToLower(v.S); !slices.Contains([]string{"mdy", "dmy", "ymd", "ydm", "myd", "dym"}, s.env.DateFormat) {
			s.env.DateFormat = "mdy"
			panic(errorf(2741, "Unrecognized date order '%s'.", v.S))
		}
	case "identity_insert":
		o := s.userTable(table, nil)
		if s.mustOwn(o, "set identity_insert"); on {
			s.identityInsert = o
		} else if s.identityInsert == o {
			s.identityInsert = nil
		}
	case "arithabort", "arith_overflow", "language", "flushmessage", "forceplan", "replication":
		if option[0] == 'a' && !on || option == "language" && v.S != "us_english" {
			panic(unsupported("that setting of " + option))
		}
	default:
		if switches[option] == nil {
			panic(leveled(15, 195, "'%s' is not a recognized option.", option))
		}
		*switches[option] = on
	}
}

func (c *compiler) command(cmd *tsql.Command) func() flow {
	s, f := c.s, c.frame
	args := c.exprs(cmd.Args)
	switch cmd.Verb {
	case "break":
		return func() flow { return flowBreak }
	case "continue":
		return func() flow { return flowContinue }
	case "return":
		return func() flow {
			if len(args) > 0 {
				f.status = int(c.convert(args[0], datum.Of(datum.Int), datum.Implicit).eval().N)
			}
			return flowReturn
		}
	case "raiserror":
		return func() flow { return f.raise(args, cmd) }
	case "rollback trigger":
		return func() flow {
			if len(s.triggers) == 0 {
				return flowNext
			}
			if s.undoTo(f.mark); len(args) > 0 {
				f.raise(args, cmd)
			}
			return flowFailed
		}
	case "exec":
		text := c.convert(args[0], datum.Of(datum.Text), datum.Implicit)
		return func() flow { return s.execText(text.eval().S) }
	}
	return func() flow {
		s.simpleCommand(cmd, args)
		return s.succeeded()
	}
}

func (s *session) simpleCommand(cmd *tsql.Command, args []expr) {
	switch cmd.Verb {
	case "begin":
		s.begin(cmd.Name)
	case "commit":
		s.end()
	case "rollback":
		s.rollbackTo(cmd.Name)
	case "save":
		if s.tranCount == 0 {
			panic(errorf(628, "Attempt to issue 'SAVE TRANsaction' when there is no active transaction."))
		}
		s.savepoints = append(s.savepoints, savepoint{cmd.Name, len(s.undo)})
		for _, b := range s.diskBranches {
			b.Save(cmd.Name)
		}
	case "use":
		db := s.enterable(cmd.Name)
		s.out.database(s.db.name, db.name)
		s.db = db
	case "print":
		s.print("%s", s.format(args))
	case "waitfor":
		delay := args[0].eval()
		if !delay.Null {
			delay = s.env.Converter(args[0].typ, datum.Of(datum.BigTime), datum.Implicit)(delay)
		}
		for deadline, more := time.Now().Add(time.Duration(delay.N)*time.Microsecond), true; more; {
			more = s.Sleep(deadline)
		}
	case "kill":
		s.needRole("sa_role")
		spid := args[0].eval().N
		victim := s.srv.sessions[uint16(spid)]
		if victim == s {
			panic(errorf(6104, "You cannot use KILL to kill your own process."))
		} else if victim == nil || spid > lastSPID {
			panic(errorf(6106, "Process '%d' is not an active process ID.", spid))
		}
		victim.kill()
	case "dump":
		s.dumpLog(cmd.Name, len(args) > 0)
	case "checkpoint":
		if s.srv.opts.Devices != "" {
			s.administered(cmp.Or(cmd.Name, s.db.name), "CHECKPOINT", "oper_role").checkpoint(false)
		}
	case "log":
		s.listLog(args)
	case "traceon", "traceoff":
		s.trace(args, cmd.Verb == "traceon")
	case "gettrunc":
		s.showTruncation()
	case "settrunc":
		s.setTruncation(args)
	case "extend data", "extend log":
		s.extendDatabase(cmd.Name, cmd.Verb == "extend log")
	case "create login":
		s.createLogin(cmd.Name, args[0].eval().S, args[1].eval().S)
	case "drop login":
		s.removeLogin(cmd.Name)
	}
}

// format fills the placeholders %1!, %2! and so on of print and raiserror.
func (s *session) format(args []expr) string {
	if !args[0].typ.Kind.IsCharacter() {
		panic(leveled(15, 102, "A message must be a character string."))
	}
	text := args[0].eval().S
	for i, arg := range args[1:] {
		v := arg.eval()
		if !v.Null {
			v = s.env.Converter(arg.typ, varchar(datum.MaxLength), datum.Explicit)(v)
		}
		text = strings.ReplaceAll(text, fmt.Sprintf("%%%d!", i+1), v.S)
	}
	return text
}

// raise sends a user's error, which ends nothing.
func (f *frame) raise(args []expr, stmt tsql.Stmt) flow {
	number := int(args[0].eval().N)
	if number < 17000 {
		panic(errorf(2732, "User error number %d is invalid. Number must be greater than or equal to 17000.", number))
	}
	if len(args) == 1 {
		panic(errorf(2738, "Message number %d, passed to RAISERROR, does not exist in the sysusermessages catalog.", number))
	}
	f.s.report(f.locate(errorf(number, "%s", f.s.format(args[1:])), stmt))
	return flowNext
}

func (s *session) execText(text string) flow {
	stmts, err := s.parse(text)
	if err != nil {
		s.report(syntaxError(err))
		return flowNext
	}
	return afterCall(s.nested(func() flow { return (&frame{s: s}).start(stmts) }))
}

func afterCall(next flow) flow {
	if next == flowAbort {
		return flowAbort
	}
	return flowNext
}

func (c *compiler) exec(call *tsql.Exec) func() flow {
	s := c.s
	args := make([]expr, len(call.Args))
	for i, a := range call.Args {
		args[i] = c.expr(a.X)
	}
	if c.within != nil {
		c.within.dependOn(s.lookup(call.Proc, c.within))
	}
	result := &variable{typ: datum.Of(datum.Int)}
	if call.Status != "" {
		result = c.variable(call.Status)
	}
	return func() flow {
		next, status := flowNext, 0
		if o := s.lookup(call.Proc, c.within); o != nil && o.kind == kindProcedure {
			next, status = c.callProcedure(o, call, args)
		} else {
			status = c.callSystem(call, args)
		}
		result.value = s.env.Converter(datum.Of(datum.Int), result.typ, datum.Store)(num(status))
		if s.nesting == 0 && next != flowAbort {
			s.out.returned(status)
		}
		return afterCall(next)
	}
}

// bind returns, for each parameter, the position of its argument or -1.
func bind(call *tsql.Exec, parameters []string) []int {
	bound := slices.Repeat([]int{-1}, len(parameters))
	for i, a := range call.Args {
		at := i
		if a.Name != "" {
			at = slices.Index(parameters, a.Name)
		}
		if at < 0 || at >= len(parameters) {
			panic(errorf(201, "Procedure %s has no parameter for argument %d.", call.Proc.Object, i+1))
		}
		bound[at] = i
	}
	return bound
}

func missingArgument(call *tsql.Exec, name string) *Error {
	return errorf(201, "Procedure %s expects parameter %s, which was not supplied.", call.Proc.Object, name)
}

func (c *compiler) callProcedure(o *object, call *tsql.Exec, args []expr) (flow, int) {
	if err := c.s.denied(o, "execute", c.within); err != nil {
		panic(err)
	}
	callee, parameters := c.s.frameFor(o), o.module.Parameters
	names := make([]string, len(parameters))
	for i, p := range parameters {
		names[i] = p.Name
	}
	bound := bind(call, names)
	for i, p := range parameters {
		switch v := callee.variables[p.Name]; {
		case bound[i] >= 0:
			v.value = c.convert(args[bound[i]], v.typ, datum.Store).eval()
		case p.Default != nil:
			v.value = c.convert(c.expr(p.Default), v.typ, datum.Store).eval()
		default:
			panic(missingArgument(call, p.Name))
		}
	}
	next := callee.call()
	for i, p := range parameters {
		if bound[i] < 0 || !p.Output || !call.Args[bound[i]].Output {
			continue
		}
		if name, ok := call.Args[bound[i]].X.(*tsql.Variable); ok {
			from, to := callee.variables[p.Name], c.variable(name.Name)
			to.value = c.convert(constant(from.value, from.typ), to.typ, datum.Store).eval()
		}
	}
	return next, callee.status
}
