package ase

import (
	"errors"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
)

// Error is a message from the server, as Run returns it.
type Error = datum.Error

// A statement fails by panicking with an *Error, which try recovers. Any other panic is a bug.

// errAborted ends a batch without a message: it was cancelled, or the reason has been sent already.
var errAborted = &Error{}

func try(f func()) (err *Error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error:
			err = r
		default:
			panic(r)
		}
	}()
	f()
	return nil
}

var errorf = datum.Errorf

func leveled(severity, number int, format string, args ...any) *Error {
	err := errorf(number, format, args...)
	err.Severity = severity
	return err
}

func unsupported(what string) *Error {
	return errorf(tsql.Unsupported, "The simulator does not support %s.", what)
}

func invalidColumn(name string) *Error { return errorf(207, "Invalid column name '%s'.", name) }

func duplicateObject(name string) *Error {
	return errorf(2714, "There is already an object named '%s' in the database.", name)
}

func syntaxError(err error) *Error {
	out := leveled(15, 102, "%s", err)
	if e, ok := errors.AsType[*tsql.Error](err); ok {
		out.Number, out.Line = e.Number, e.Line
	}
	if out.Number == tsql.Unsupported {
		out.Severity = 16
	}
	return out
}

// reach is how much an error undoes.
type reach uint8

const (
	endsStatement   reach = iota
	endsScope             // the batch, procedure or executed string that it is in
	endsTransaction       // and the whole batch
)

func reachOf(err *Error) reach {
	switch err.Number {
	case 1105, 1205, 12205, 247, 3606, 3607:
		return endsTransaction
	case 233, 241, 511, 546, 547, 548, 1505, 2601, 2812, 3701, 9502, 10330, 12207:
		return endsStatement
	}
	return endsScope
}
