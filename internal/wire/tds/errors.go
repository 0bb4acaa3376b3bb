package tds

import (
	"fmt"
	"strings"
)

// Error is a message from the server. With a severity above 10 it is an error,
// and is returned as an *Error; otherwise it is information.
type Error struct {
	Number, State, Severity, Line int
	Message, Procedure, Server    string

	// Cause is the error that explains a failed login, if the server sent one
	// before its bare "Login failed": 1640, for instance, when the password
	// had to be encrypted.
	Cause *Error
}

// maxInfoSeverity is the highest severity that is not an error.
const maxInfoSeverity = 10

// Numbers of the server's messages that this package sends or acts on.
const (
	NumberEncryptionRequired = 1640
	NumberLoginFailed        = 4002
	NumberDatabaseChanged    = 5701
)

func (e *Error) Error() string {
	text := fmt.Sprintf("%s (server error %d", strings.Join(strings.Fields(e.Message), " "), e.Number)
	if e.Procedure != "" {
		text += fmt.Sprintf(" in %s, line %d", e.Procedure, e.Line)
	}
	text += ")"
	if e.Cause != nil {
		text += ": " + e.Cause.Error()
	}
	return text
}

// Unwrap returns the cause, if there is one.
func (e *Error) Unwrap() error {
	if e.Cause == nil {
		return nil
	}
	return e.Cause
}

// ProtocolError reports an unknown token, malformed data or data beyond a
// limit. The connection cannot be used after it.
type ProtocolError struct {
	Offset int64 // in the message, packet headers not counted
	Reason string
}

func (e *ProtocolError) Error() string {
	return fmt.Sprintf("TDS protocol error at byte %d of the message: %s", e.Offset, e.Reason)
}
