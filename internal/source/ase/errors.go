package ase

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

// Numbers of ASE's messages.
const (
	ErrNoColumn      = 207
	ErrNoObject      = 208
	ErrLockTableWait = 12207

	errSchemaChanged     = 540
	errNoProcCache       = 701
	errNoDatabase        = 911
	errNotRecovered      = 921
	errOffline           = 950
	errOutOfSpace        = 1105
	errOutOfLocks        = 1204
	errDeadlock          = 1205
	errTooManyUsers      = 1601
	errNoDefaultDatabase = 4001
	errShutdown          = 6002
	errNotAUser          = 10351
	errLockWait          = 12205
	severityOfBreakup    = 19
)

var (
	errConnectionLost = errors.New("lost the connection to the source")
	errLogin          = errors.New("source")
)

// Number returns the number of the server's error in err, or 0.
func Number(err error) int {
	if e, ok := errors.AsType[*tds.Error](err); ok {
		return e.Number
	}
	return 0
}

// IsDenied reports whether the server refused access to a table or a column.
// Old servers use the first two numbers, and newer ones the others.
func IsDenied(err error) bool { return slices.Contains([]int{229, 230, 10330, 10332}, Number(err)) }

// classify is the one place that decides which faults are worth a retry.
func (s *Source) classify(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if e, ok := errors.AsType[*tds.Error](err); ok {
		switch e.Number {
		case errOutOfSpace:
			return change.Transient(fmt.Errorf("the source's database or log is full; dump the transaction log or extend the database: %w", err))
		case errLockWait, ErrLockTableWait:
			return change.Transient(fmt.Errorf("%w: %w", pipeline.ErrBlocked, err))
		case errDeadlock, errOutOfLocks, errSchemaChanged, errNoProcCache, errNotRecovered, errOffline, errTooManyUsers, errShutdown:
			return change.Transient(err)
		}
		if e.Severity >= severityOfBreakup {
			return change.Transient(err)
		}
		return err
	}
	if isNetworkError(err) {
		return change.Transient(fmt.Errorf("%w at %s: %w", errConnectionLost, s.dial.Addr, err))
	}
	return err
}

// Classify marks a server's error that is worth a retry, whichever client it was sent to.
func (s *Source) Classify(err *tds.Error) error { return s.classify(err) }

func isNetworkError(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed)
}

// passingLoginCauses are what a server says before "Login failed" while it is
// full, or still recovering the login's default database.
var passingLoginCauses = []int{errTooManyUsers, errNotRecovered, errNoDefaultDatabase}

// loginError adds the next step. A refused login is not retried, since that
// would lock the account.
func (s *Source) loginError(err error) error {
	err = fmt.Errorf("%w: %w", errLogin, err)
	advise := func(advice string, args ...any) error {
		return fmt.Errorf("%w; %s", err, fmt.Sprintf(advice, args...))
	}
	refusal, _ := errors.AsType[*tds.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch number := Number(err); {
	case number == tds.NumberLoginFailed && slices.Contains(passingLoginCauses, Number(errors.Unwrap(refusal))):
		return change.Transient(err)
	case number == tds.NumberLoginFailed:
		return change.RefusedLogin(advise("check the user in source.url, and source.password"))
	case number == errNoDatabase:
		return advise("check the database in source.url")
	case number == errNotAUser:
		return advise("have a DBA run `sp_adduser %s` in database %s", s.dial.User, s.dial.Database)
	case number != 0:
		return s.classify(err)
	case untrusted:
		return advise("set source.tls.ca to the issuer's certificate, or source.tls.server_name to a name in the server's")
	case isNetworkError(err) && strings.Contains(err.Error(), "; check "): // the client has given its own advice
		return change.Transient(fmt.Errorf("%w (source.url, source.tls)", err))
	case isNetworkError(err):
		return change.Transient(advise("check the host and port in source.url, and that source.tls matches the server"))
	default:
		return err
	}
}

// IsDataError reports whether evaluating an expression failed on some value: a
// conversion, an overflow, a division by zero, or a function's domain.
func IsDataError(err error) bool {
	return slices.Contains([]int{220, 227, 232, 241, 247, 249, 265, 535, 536, 3606, 3607, 3622, 3624}, Number(err))
}
