package ltl

import (
	"errors"
	"fmt"
)

var (
	// ErrUnsupported matches every fault that the agent will repeat when it
	// connects again, as opposed to a broken connection.
	ErrUnsupported = errors.New("not supported")

	// ErrRefused is for a [Handler] to return or wrap. A refusal stops the agent
	// until someone starts it again, whereas it retries a closed connection.
	ErrRefused = errors.New("refused")

	// ErrEncryptedLogin is the result of a login that withholds its password.
	// It matches [ErrUnsupported], though nothing shows who tried to log in.
	ErrEncryptedLogin error = unsupportedError("the agent wants to encrypt its password; set its option 'net password encryption' to false")

	// ErrTooLarge is the result of a message of over [MaxMessage] bytes. It
	// matches [ErrUnsupported].
	ErrTooLarge error = unsupportedError(fmt.Sprintf("the agent sent a message of over %d MiB", MaxMessage>>20))
)

type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }

func (unsupportedError) Is(target error) bool { return target == ErrUnsupported }

// SyntaxError reports LTL that cannot be read. It matches [ErrUnsupported]. Of
// the message, it quotes at most an unknown marker, command or function.
type SyntaxError struct {
	Offset int // in the message, or in the Row
	// At is the position of the command. If the fault comes before that, it is
	// the position of the last good command, or zero, and Inexact is set.
	At      OQID
	Inexact bool
	Reason  string
}

func (e *SyntaxError) Error() string {
	switch {
	case !e.Inexact:
		return fmt.Sprintf("LTL at offset %d, position %s: %s", e.Offset, e.At, e.Reason)
	case e.At != OQID{}:
		return fmt.Sprintf("LTL at offset %d, after position %s: %s", e.Offset, e.At, e.Reason)
	default:
		return fmt.Sprintf("LTL at offset %d: %s", e.Offset, e.Reason)
	}
}

// Is reports whether target is [ErrUnsupported].
func (*SyntaxError) Is(target error) bool { return target == ErrUnsupported }
