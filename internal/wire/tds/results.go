package tds

import (
	"context"
	"errors"
	"fmt"
)

// maxMessages is how many informational messages a Results keeps.
const maxMessages = 1000

// fatalSeverity is the lowest severity at which the server ends the session.
const fatalSeverity = 19

// Results is the reply to a batch: any number of result sets, read as they
// arrive. The first error of the server stops NextResult and Next.
type Results struct {
	conn *Conn
	ctx  context.Context

	unwatch  func() bool   // stops ctx from sending an attention; nil if it cannot end
	attended chan struct{} // closed once ctx has sent it

	cols     []Column
	pending  []Column // of a result set that Next ran into
	params   rowReader
	inRows   bool // rows of cols may follow
	readable bool // and Next may return them
	ended    bool // the connection has been given back
	fatal    bool

	err      error
	messages []Error
	listen   func(*Error)
}

// NextResult advances to the next result set, the first too, skipping unread
// rows. It returns false at the end of the reply and after an error.
func (r *Results) NextResult() bool {
	r.readable = false
	for r.pending == nil && r.err == nil && !r.ended {
		r.step()
	}
	if r.err != nil || r.ended {
		return false
	}
	r.cols, r.pending, r.readable = r.pending, nil, true
	return true
}

// Columns describes the current result set. The caller may keep the slice.
func (r *Results) Columns() []Column { return r.cols }

// Next advances to the next row. It returns false at the end of the result set
// and after an error.
func (r *Results) Next() bool {
	if !r.readable {
		return false
	}
	c := r.conn
	if in := c.r; in.pos < in.end && in.buf[in.pos] == RowToken && !c.sock.interrupted.Load() {
		if n := c.rows.split(in.buf[in.pos+1 : in.end]); n >= 0 {
			in.pos += 1 + n
			return true
		}
	}
	for r.readable {
		if r.step() {
			return true
		}
	}
	return false
}

// Values returns the cells of the current row as they were sent, with nil for
// NULL. They are valid until the next call of a method that reads.
func (r *Results) Values() [][]byte { return r.conn.rows.cells }

// Err returns the first error so far. The server's is an [*Error].
func (r *Results) Err() error { return r.err }

// Messages returns the informational messages so far, up to the first 1,000.
func (r *Results) Messages() []Error { return r.messages }

// Listen has the informational messages from now on given to listen, and not kept.
func (r *Results) Listen(listen func(*Error)) { r.listen = listen }

// Drain reads to the end of the reply, letting the batch run, and returns Err.
func (r *Results) Drain() error {
	r.readable = false
	for !r.ended {
		r.step()
	}
	return r.err
}

// Close frees the connection and returns Err. If the reply is unfinished, it
// cancels the batch, whose later statements may then not run; but after an
// error of the server it reads on, like Drain. Closing again does no harm.
func (r *Results) Close() error {
	r.readable = false
	if !r.ended && (r.err != nil || r.conn.r.received()) {
		return r.Drain()
	}
	if !r.ended {
		r.end(true)
	}
	return r.err
}

// step reads one token, and reports whether it was a row.
func (r *Results) step() bool {
	if err := r.ctx.Err(); err != nil {
		r.fail(err)
		return false
	}
	isRow, err := r.readToken()
	if err != nil {
		r.fail(err)
		return false
	}
	return isRow
}

func (r *Results) readToken() (isRow bool, err error) {
	c := r.conn
	token, body, err := c.r.readToken()
	if err != nil {
		return false, err
	}
	switch token {
	case RowToken:
		if !r.inRows {
			return false, c.r.errorf("a row outside a result set")
		}
		return true, c.rows.read(c.r)
	case tokenRowFmt, tokenRowFmt2, tokenParamFmt, tokenParamFmt2:
		return false, r.onFormat(token, body)
	case tokenParams: // details of a message, or output parameters
		if r.params.cols == nil {
			return false, c.r.errorf("parameters without a format")
		}
		return false, r.params.read(c.r)
	case tokenDone, tokenDoneProc, tokenDoneInProc:
		return false, r.onDone(token, DoneStatus(le.Uint16(body)))
	case tokenEED, tokenError, tokenInfo:
		return false, r.onMessage(token, body)
	case tokenEnvChange:
		return false, c.applyEnvChange(body)
	case tokenControl, tokenOrderBy, tokenOrderBy2, tokenReturnStatus:
		return false, nil
	}
	return false, c.r.errorf("token 0x%02X in the reply to a batch", token)
}

func (r *Results) onFormat(token byte, body []byte) error {
	c := r.conn
	cols, err := parseFormat(token, body, c.charset)
	switch {
	case err != nil:
		return c.r.errorf("%v", err)
	case token == tokenParamFmt || token == tokenParamFmt2:
		r.params.maxCell = c.rows.maxCell
		r.params.setColumns(cols)
	default:
		c.rows.setColumns(cols)
		r.pending, r.inRows, r.readable = cols, true, false
	}
	return nil
}

func (r *Results) onMessage(token byte, body []byte) error {
	e, ok := parseMessage(token, body, r.conn.charset)
	switch {
	case !ok:
		return r.conn.r.errorf("malformed message token")
	case e.Severity > maxInfoSeverity:
		r.setError(e)
		r.fatal = r.fatal || e.Severity >= fatalSeverity
	case r.listen != nil:
		r.listen(e)
	case len(r.messages) < maxMessages:
		r.messages = append(r.messages, *e)
	}
	return nil
}

func (r *Results) onDone(token byte, status DoneStatus) error {
	in := r.conn.r
	r.inRows, r.readable = false, false
	if status&DoneAttention != 0 {
		return in.errorf("the server acknowledged a cancellation that was not asked for")
	}
	if status&DoneError != 0 && r.err == nil {
		r.setError(&Error{Severity: 16, Message: "The statement failed, and the server gave no reason."})
	}
	if status&DoneMore != 0 || token == tokenDoneInProc {
		return nil
	}
	if more, err := in.more(); err != nil {
		return err
	} else if more {
		return in.errorf("data follows the end of the reply")
	}
	r.end(false)
	return nil
}

func (r *Results) setError(err error) {
	if r.err == nil {
		r.err = err
	}
	r.readable = false
}

// fail ends the reply over an error that is not the server's. Once the context
// has ended, any such error is taken for a result of the interruption.
func (r *Results) fail(err error) {
	if r.ctx.Err() != nil {
		r.setError(r.ctx.Err())
		r.end(true)
		return
	}
	if _, ok := errors.AsType[*ProtocolError](err); !ok {
		err = fmt.Errorf("talk to the server: %w", err)
	}
	if r.err != nil {
		r.err = fmt.Errorf("%w; then: %w", r.err, err)
	}
	r.setError(err)
	r.conn.breakWith(err)
	r.end(false)
}

// end gives the connection back, first cancelling the batch if told to. Every
// attention, ours or the context's, must be acknowledged before the next batch.
func (r *Results) end(cancel bool) {
	c := r.conn
	if r.unwatch != nil && !r.unwatch() {
		<-r.attended
		cancel = true
	} else if cancel && c.broken == nil {
		c.sendAttention()
	}
	if r.fatal {
		c.breakWith(r.err)
	}
	if cancel && c.broken == nil {
		c.awaitAcknowledgement()
	}
	clear(c.rows.cells) // lets go of any huge value
	r.ended, r.readable, r.pending, c.active = true, false, nil, nil
}
