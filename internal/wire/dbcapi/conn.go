package dbcapi

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/contain"
)

// Error is a failure that the server or the library reports.
type Error struct {
	Code    int // the SQLCODE
	State   string
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (SQLCODE %d)", e.Message, e.Code) }

var (
	// ErrTimeout means that a request took longer than the connection's Timeout.
	ErrTimeout = errors.New("the server did not answer in time")
	// ErrBroken is the answer of a connection that was interrupted or closed.
	ErrBroken = errors.New("the connection was given up")
)

const (
	// cancelEvery repeats a cancellation, which is lost if it comes before its request.
	cancelEvery = 50 * time.Millisecond
	// closeWait is how long Close waits for the server to end the session.
	closeWait = time.Second
)

// Conn is a connection, for one goroutine at a time. Nothing commits but Commit,
// and the statements that do so by themselves.
type Conn struct {
	// Timeout bounds each request, unless it is zero.
	Timeout time.Duration

	library        *Library
	broken, closed bool
	// calls counts the goroutines that may be in the library.
	calls sync.WaitGroup

	// The rest belongs to the request that is running.
	handle     uintptr
	connected  bool
	args       [3]uintptr
	statements map[*Stmt]struct{}
}

// Connect logs in. The library cannot interrupt that, so a login that outlasts ctx
// is left to end by itself.
func (l *Library) Connect(ctx context.Context, parameters string) (*Conn, error) {
	c := &Conn{library: l, statements: map[*Stmt]struct{}{}}
	done := make(chan error, 1)
	c.calls.Go(func() {
		done <- contain.Call(ctx, func() error {
			if c.handle = c.call(fnNewConnection, l.context, 0, 0); c.handle == 0 {
				return errors.New("the client library could not make a connection")
			}
			err := c.withText(fnConnect, parameters)
			c.connected = err == nil
			return err
		})
	})
	select {
	case err := <-done:
		if err == nil {
			return c, nil
		}
		c.free()
		return nil, err
	case <-ctx.Done():
		go c.free()
		return nil, context.Cause(ctx)
	}
}

func (c *Conn) call(fn function, a, b, d uintptr) uintptr {
	c.args = [...]uintptr{a, b, d}
	return call(c.library.functions[fn], c.args[:])
}

// number calls a function that returns 32 bits. The register's other bits mean nothing.
func (c *Conn) number(fn function, a, b, d uintptr) int { return int(int32(c.call(fn, a, b, d))) }

// do calls a function that reports success. A positive code is only a warning.
func (c *Conn) do(fn function, a, b, d uintptr) error {
	if c.number(fn, a, b, d) == 1 {
		return nil
	}
	if err := c.lastError(fn); err.Code <= 0 {
		return err
	}
	return nil
}

var errNUL = errors.New("a statement cannot hold the character NUL")

func (c *Conn) withText(fn function, text string) error {
	if strings.IndexByte(text, 0) >= 0 {
		return errNUL
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	return c.do(fn, c.handle, pinText(&pins, text), 0)
}

func (c *Conn) lastError(failed function) *Error {
	var pins runtime.Pinner
	defer pins.Unpin()
	message, state := new([256]byte), new([8]byte)
	e := &Error{Code: c.number(fnError, c.handle, pin(&pins, message), uintptr(len(message)))}
	c.call(fnSQLState, c.handle, pin(&pins, state), uintptr(len(state)))
	c.call(fnClearError, c.handle, 0, 0)
	// The message may be cut within a character.
	e.Message, e.State = strings.ToValidUTF8(goText(message[:]), "?"), goText(state[:])
	if e.Message == "" {
		e.Message = "sqlany_" + symbols[failed] + " failed"
	}
	return e
}

// run makes a request. If it is cut short, the connection is broken, since a
// cancellation that is on its way could strike the next request.
func (c *Conn) run(ctx context.Context, request func() error) error {
	if c.broken {
		return ErrBroken
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var late <-chan time.Time
	if c.Timeout > 0 {
		timer := time.NewTimer(c.Timeout)
		defer timer.Stop()
		late = timer.C
	}
	var result, err error
	done := make(chan struct{})
	c.calls.Go(func() {
		defer close(done)
		result = contain.Call(ctx, request)
	})
	select {
	case <-done:
		return result
	case <-ctx.Done():
		err = ctx.Err()
	case <-late:
		err = ErrTimeout
	}
	c.broken = true
	c.calls.Go(func() {
		for {
			call(c.library.functions[fnCancel], []uintptr{c.handle})
			select {
			case <-done:
				return
			case <-time.After(cancelEvery):
			}
		}
	})
	return err
}

// Broken reports whether the connection can only be closed.
func (c *Conn) Broken() bool { return c.broken }

// Immediate runs SQL that has no parameters and returns no rows.
func (c *Conn) Immediate(ctx context.Context, sql string) error {
	return c.run(ctx, func() error { return c.withText(fnExecuteImmediate, sql) })
}

// Commit commits.
func (c *Conn) Commit(ctx context.Context) error {
	return c.run(ctx, func() error { return c.do(fnCommit, c.handle, 0, 0) })
}

// Rollback rolls back.
func (c *Conn) Rollback(ctx context.Context) error {
	return c.run(ctx, func() error { return c.do(fnRollback, c.handle, 0, 0) })
}

// Reset frees every statement, and rolls back.
func (c *Conn) Reset(ctx context.Context) error {
	return c.run(ctx, func() error {
		c.freeStatements()
		return c.do(fnRollback, c.handle, 0, 0)
	})
}

func (c *Conn) freeStatements() {
	for s := range c.statements {
		s.free()
	}
}

// Close rolls back and disconnects, in the background if that takes long. It may
// be called again.
func (c *Conn) Close() {
	if c.closed {
		return
	}
	c.closed, c.broken = true, true
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.free()
	}()
	select {
	case <-done:
	case <-time.After(closeWait):
	}
}

func (c *Conn) free() {
	c.calls.Wait()
	if c.connected {
		c.freeStatements()
		c.call(fnRollback, c.handle, 0, 0)
		c.call(fnDisconnect, c.handle, 0, 0)
	}
	if c.handle != 0 {
		c.call(fnFreeConnection, c.handle, 0, 0)
	}
}
