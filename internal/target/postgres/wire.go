package postgres

import (
	"context"
	"encoding/binary"
	"iter"
	"net"
	"strconv"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/syphon-cdc/syphon/internal/contain"
)

// The driver copies every parameter into a buffer of its own. Messages that
// carry rows are therefore written here, straight from the batch, while the
// driver goes on reading the replies.

const (
	// flushSize is how much is gathered before a write.
	flushSize = 64 << 10
	// spliceSize is the length from which a value is not copied.
	spliceSize = 16 << 10
	// maxStatements bounds the prepared statements that a session keeps.
	maxStatements = 8192
)

// output is bytes to send: buf, with long values spliced in by reference.
type output struct {
	buf     []byte
	splices []splice
	spliced int // bytes in splices
}

type splice struct {
	at   int
	data []byte
}

// lengthField is a place in the output that is filled in later.
type lengthField struct{ at, size int }

func (o *output) size() int { return len(o.buf) + o.spliced }

func (o *output) reset() {
	clear(o.splices)
	o.buf, o.splices, o.spliced = o.buf[:0], o.splices[:0], 0
}

func (o *output) int16(v int) { o.buf = binary.BigEndian.AppendUint16(o.buf, uint16(v)) }
func (o *output) int32(v int) { o.buf = binary.BigEndian.AppendUint32(o.buf, uint32(v)) }

func (o *output) cstring(s string) { o.buf = append(append(o.buf, s...), 0) }

// splice puts v at an offset in buf. It must not change until it is sent.
func (o *output) splice(at int, v []byte) {
	o.splices = append(o.splices, splice{at, v})
	o.spliced += len(v)
}

func (o *output) openValue() lengthField {
	o.int32(0)
	return lengthField{len(o.buf) - 4, o.size()}
}

// openMessage differs from openValue in that the length counts itself.
func (o *output) openMessage(kind byte) lengthField {
	o.buf = append(o.buf, kind)
	f := o.openValue()
	f.size -= 4
	return f
}

func (o *output) close(f lengthField) {
	binary.BigEndian.PutUint32(o.buf[f.at:], uint32(o.size()-f.size))
}

func (o *output) pieces() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		from := 0
		for _, s := range o.splices {
			if !yield(o.buf[from:s.at]) || !yield(s.data) {
				return
			}
			from = s.at
		}
		yield(o.buf[from:])
	}
}

// statement is SQL to prepare, with the types of its parameters. The types
// must follow from the text, which is what a session knows it by.
type statement struct {
	sql   string
	types []uint32
}

// session is what we keep for each connection.
type session struct {
	output
	conn     *pgconn.PgConn
	prepared map[string]string // names by SQL
	serial   int
	parsing  []string // SQL that is sent and not yet acknowledged
	failed   atomic.Bool
}

func sessionOf(c *pgx.Conn) *session {
	data := c.PgConn().CustomData()
	s, ok := data["syphon"].(*session)
	if !ok {
		s = &session{conn: c.PgConn(), prepared: make(map[string]string)}
		data["syphon"] = s
	}
	return s
}

// reply is what the server said in one exchange.
type reply struct {
	parsed    int
	completed int      // statements that succeeded
	row       []string // the last row returned, if by the last statement
	ready     bool     // the session can go on
	err       error
}

// exchange calls send, which must end with a message that makes the server
// report that it is ready. Replies are read meanwhile, so that neither side
// blocks on a full socket, and so that send can give up once s.failed is set.
func (s *session) exchange(ctx context.Context, send func() error) reply {
	socket := socketOf(s.conn)
	hangUp := func() { _ = socket.Close() } // wakes both directions with an error
	stop := context.AfterFunc(ctx, hangUp)
	s.reset()
	s.failed.Store(false)
	replies := make(chan reply, 1)
	go func() {
		var r reply
		if err := contain.Call(ctx, func() error { r = s.receive(); return nil }); err != nil {
			r.err = err
		}
		if !r.ready {
			hangUp()
		}
		replies <- r
	}()
	socket.step(&socket.composing, 1)
	err := contain.Call(ctx, send) // a half-sent exchange must not go back to the pool
	socket.step(&socket.composing, -1)
	if err != nil {
		hangUp()
	}
	r := <-replies
	if !stop() || err != nil || !r.ready {
		_ = s.conn.Close(ctx) // tells the pool that the socket is gone
	}
	if err != nil && serverError(r.err) == nil {
		r.err = err
	}
	for _, sql := range s.parsing[r.parsed:] {
		delete(s.prepared, sql)
	}
	s.parsing = s.parsing[:0]
	s.reset()
	if cap(s.buf) > 4<<20 {
		s.buf = nil
	}
	return r
}

func (s *session) receive() reply {
	var r reply
	var row []string
	for {
		message, err := s.conn.ReceiveMessage(context.Background())
		if err != nil {
			s.failed.Store(true)
			r.err = err
			return r
		}
		switch m := message.(type) {
		case *pgproto3.ParseComplete:
			r.parsed++
		case *pgproto3.DataRow:
			row = row[:0]
			for _, v := range m.Values {
				row = append(row, string(v))
			}
		case *pgproto3.CommandComplete:
			r.completed++
			r.row, row = row, nil
		case *pgproto3.ErrorResponse:
			s.failed.Store(true)
			r.err = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.ReadyForQuery:
			r.ready = true
			return r
		}
	}
}

// pipeline runs the statements that queue adds, in one round trip.
func (s *session) pipeline(ctx context.Context, queue func() error) reply {
	return s.exchange(ctx, func() error {
		if len(s.prepared) > maxStatements {
			for _, name := range s.prepared {
				m := s.openMessage('C')
				s.cstring("S" + name)
				s.close(m)
			}
			clear(s.prepared)
		}
		if err := queue(); err != nil {
			return err
		}
		s.close(s.openMessage('S'))
		return s.flush()
	})
}

// execute queues a statement, preparing it on first use. params writes one
// binary value for each parameter.
func (s *session) execute(st *statement, params func()) error {
	name, ok := s.prepared[st.sql]
	if !ok {
		s.serial++
		name = "syphon" + strconv.Itoa(s.serial)
		s.prepared[st.sql], s.parsing = name, append(s.parsing, st.sql)
		m := s.openMessage('P')
		s.cstring(name)
		s.cstring(st.sql)
		s.int16(len(st.types))
		for _, oid := range st.types {
			s.int32(int(oid))
		}
		s.close(m)
	}
	m := s.openMessage('B')
	s.cstring("") // the portal
	s.cstring(name)
	s.int16(1) // one format for all parameters:
	s.int16(1) // binary
	s.int16(len(st.types))
	if params != nil {
		params()
	}
	s.int16(0) // results as text
	s.close(m)
	m = s.openMessage('E')
	s.cstring("")
	s.int32(0) // all rows
	s.close(m)
	if s.size() < flushSize {
		return nil
	}
	return s.flush()
}

// executeAll queues statements that have no parameters.
func (s *session) executeAll(statements []*statement) error {
	for _, st := range statements {
		if err := s.execute(st, nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) flush() error {
	defer s.reset()
	for piece := range s.pieces() {
		if _, err := s.conn.Conn().Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// flushCopy sends the output as COPY data, which may be cut anywhere.
func (s *session) flushCopy() error {
	const maxMessage = 1 << 20
	defer s.reset()
	header := [5]byte{'d'}
	for piece := range s.pieces() {
		for len(piece) > 0 && !s.failed.Load() {
			n := min(len(piece), maxMessage)
			binary.BigEndian.PutUint32(header[1:], uint32(n+4))
			message := net.Buffers{header[:], piece[:n]}
			if _, err := message.WriteTo(s.conn.Conn()); err != nil {
				return err
			}
			piece = piece[n:]
		}
	}
	return nil
}
