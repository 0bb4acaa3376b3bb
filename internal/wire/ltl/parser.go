package ltl

import (
	"bytes"
	"io"
	"strconv"
)

const statementReplication = "SQL statement replication is not supported; turn it off with sp_setrepdefmode, sp_setrepdbmode and `set repmode`"

// Parser reads the commands of one message after another. The zero value is ready
// for [Parser.Reset].
type Parser struct {
	s       scanner
	command Command
	start   int
	located bool // command.At has been read
	last    OQID // of the last good command, in any message

	// A command often repeats the time or transaction id of the one before it in
	// the message, and comparing is cheaper than reading.
	timeToken, txToken []byte
	time               int64
}

// Reset starts on a message, which must not change while its commands are in use.
func (p *Parser) Reset(message []byte) { *p = Parser{s: scanner{in: message}, last: p.last} }

// Next returns the next command, which is valid until the next call, or io.EOF.
// It allocates only its error, a [*SyntaxError], which it repeats until Reset.
//
// It checks the whole command, so [Row.Next] will not fail on its rows. Only the
// content of a value is left to its conversion, where a fault can be put down
// to one table.
func (p *Parser) Next() (*Command, error) {
	s := &p.s
	if s.fault == "" {
		if s.done() {
			return nil, io.EOF
		}
		p.distribute()
	}
	switch {
	case s.fault == "":
		p.last = p.command.At
		return &p.command, nil
	case p.located:
		return nil, &SyntaxError{Offset: s.faultAt, At: p.command.At, Reason: s.fault}
	default:
		return nil, &SyntaxError{Offset: s.faultAt, At: p.last, Inexact: true, Reason: s.fault}
	}
}

// Offset returns where in the message the latest command starts.
func (p *Parser) Offset() int { return p.start }

func (p *Parser) distribute() {
	s, c := &p.s, &p.command
	*c, p.start, p.located = Command{}, s.at, false
	if !s.takeExactly("distribute ") {
		s.needWord("distribute")
	}
	p.tags()
	p.subcommand()
	switch {
	case !p.atCommandEnd():
		s.expected("the end of the command")
	case !p.located:
		s.fail(p.start, "the command has no position")
	case c.Kind == Purge:
		c.Tx = nil
	case c.Tx == nil && c.Kind != Dump:
		s.fail(p.start, "the command has no transaction id")
	}
}

func (p *Parser) atCommandEnd() bool { return p.s.sees("distribute") || p.s.done() }

func (p *Parser) subcommand() {
	s, c := &p.s, &p.command
	s.peek()
	switch {
	case s.takeExactly("applied ") || s.takeWord("applied"):
		p.applied()
	case s.takeExactly("commit transaction "):
		c.Kind = Commit
	case s.takeWord("begin"):
		p.begin()
	case s.takeWord("commit"):
		c.Kind = Commit
		s.needWord("transaction")
	case s.takeWord("rollback"):
		p.rollback()
	case s.takeWord("purge"):
		c.Kind = Purge
		s.needWord("open_xact")
		s.needWord("to")
		p.position(&c.To)
	case s.takeWord("execute"):
		p.execute()
	case s.takeWord("dump"):
		c.Kind = Dump
		if !s.takeWord("database") && !s.takeWord("tran") {
			s.needWord("transaction")
		}
		p.skipArguments()
	case !s.inWord(s.at) || s.peek() == '_':
		s.expected("a command")
	default:
		start := s.at
		p.unknown(start, "command", s.span(classWord))
	}
}

// unknown fails at a command or function, which it names if it looks like a keyword.
func (p *Parser) unknown(at int, what string, word []byte) {
	const longest = 30
	odd := func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') }
	switch {
	case string(word) == "sqldml" || string(word) == "rs_sqldml":
		p.s.fail(at, statementReplication)
	case len(word) > longest || bytes.ContainsFunc(word, odd):
		p.s.fail(at, "unknown "+what)
	default:
		p.s.fail(at, "unknown "+what+" "+strconv.Quote(string(word)))
	}
}

func (p *Parser) begin() {
	s, c := &p.s, &p.command
	c.Kind = Begin
	if !s.takeExactly(" transaction ") {
		s.takeWord("system")
		s.needWord("transaction")
	}
	if s.peek() == '~' {
		c.Name = s.text("the transaction's name")
	}
	if s.takeExactly(" npw ") || s.takeWord("npw") {
		c.User = s.text("a user")
	} else if s.takeWord("for") {
		c.User = s.text("a user")
		if s.take('-') || s.take('/') {
			s.skipValue("a password")
		}
	}
	if s.takeExactly(" osid ") || s.takeWord("osid") {
		s.integer("a session number")
	}
}

func (p *Parser) rollback() {
	s, c := &p.s, &p.command
	c.Kind = Undo
	switch {
	case s.takeWord("transaction"):
		c.Kind = Rollback
	case s.takeWord("to"):
		p.position(&c.From)
		c.To = c.At
	case s.takeWord("from"):
		p.position(&c.From)
		s.needWord("to")
		p.position(&c.To)
	default:
		p.position(&c.From)
		c.To = c.From
	}
	// An empty range would silently keep what was rolled back.
	if c.From.ComparePlace(c.To) > 0 {
		s.fail(p.start, "the range of a rollback ends before it starts")
	}
}

func (p *Parser) applied() {
	s, c := &p.s, &p.command
	if s.takeExactly("owner ") || s.takeWord("owner") {
		s.need('=')
		c.Owner = s.text("an owner")
	}
	c.Table = s.text("a table")
	s.need('.')
	start := s.at
	switch function := s.name(roleFunction, "a function"); string(function) {
	case "rs_insert":
		c.Kind, c.After = Insert, p.yielding("after")
	case "rs_update":
		c.Kind, c.Before = Update, p.yielding("before")
		s.needWord("after")
		c.After = s.optionalRow()
	case "rs_delete":
		c.Kind, c.Before = Delete, p.yielding("before")
	case "rs_datarow_for_writetext":
		c.Kind, c.After = DataRow, p.yielding("datarow")
	case "rs_truncate":
		p.truncate()
	case "rs_writetext":
		p.writeText()
	default:
		p.unknown(start, "function", function)
	}
}

func (p *Parser) yielding(image string) Row {
	if !p.s.takeExactly(" yielding ") {
		p.s.needWord("yielding")
	}
	p.s.needWord(image)
	return p.s.row()
}

func (p *Parser) truncate() {
	s, c := &p.s, &p.command
	c.Kind = Truncate
	// The manuals differ on whether a comma comes before the first partition.
	for more := s.take(',') || s.peek() == '~'; more; more = s.take(',') {
		s.name(roleColumn, "a partition")
		c.Partial = true
	}
	s.needWord("yielding")
}

func (p *Parser) writeText() {
	s, c := &p.s, &p.command
	c.Kind = WriteText
	s.needWord("append")
	s.takeWord("first")
	s.takeWord("last")
	s.takeWord("changed")
	if s.takeWord("with") {
		s.needWord("log")
	}
	if s.takeWord("textlen") {
		s.need('=')
		s.integer("a length")
	}
	c.After = s.optionalRow()
}

// execute drops the parameters, which can hold passwords.
func (p *Parser) execute() {
	s, c := &p.s, &p.command
	c.Kind = Execute
	if !s.takeWord("repfunc") {
		s.takeWord("sys_sp")
	}
	// The name of a replication definition may come first.
	for more := true; more; more = s.take('.') {
		if s.peek() == '~' {
			c.Name = s.name(roleFunction, "a procedure")
		} else if c.Name = s.span(classWord); len(c.Name) == 0 {
			s.expected("a procedure")
		}
	}
	if string(c.Name) == "rs_sqldml" {
		s.fail(p.start, statementReplication)
	}
	p.skipArguments()
}

// skipArguments goes token by token to the next command.
func (p *Parser) skipArguments() {
	for s := &p.s; !p.atCommandEnd(); {
		switch c := s.peek(); c {
		case ',', '=', '.', '-', '(', ')':
			s.at++
		case '@':
			s.at++
			s.span(classWord)
		case '\'', '"':
			length := bytes.IndexByte(s.in[s.at+1:], c)
			if length < 0 {
				s.fail(s.at, "the input ends inside quotes")
				return
			}
			s.at += length + 2
		default:
			s.skipValue("an argument")
		}
	}
}
