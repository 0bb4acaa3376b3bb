package repagent

import (
	"fmt"
	"slices"
	"strconv"
)

const (
	tokenLanguage   = 0x21
	tokenLogout     = 0x71
	tokenLoginAck   = 0xad
	tokenRow        = 0xd1
	tokenCapability = 0xe2
	tokenEnvChange  = 0xe3
	tokenMessage    = 0xe5
	tokenRowFormat  = 0xee
	tokenDone       = 0xfd

	doneMore  = 0x01
	doneError = 0x02

	loginAccepted   = 5
	loginRefused    = 6
	loginNegotiates = 7

	envPacketSize = 4
	typeInt       = 0x38
)

// class is a column's type, as far as an agent cares.
type class string

const (
	integer class = "int"
	text    class = "varchar"
	octets  class = "varbinary"
)

var classes = map[byte]class{typeInt: integer, 0x26: integer, 0x27: text, 0x2f: text, 0x25: octets, 0x2d: octets}

type result struct {
	types  []byte
	values [][]byte // of all its rows
}

func (r result) isOneRowOf(shape []class) bool {
	return len(r.values) == len(shape) && slices.EqualFunc(r.types, shape, func(t byte, c class) bool { return classes[t] == c })
}

// reply is what the tokens of one message say.
type reply struct {
	loginStatus  byte
	capabilities bool
	packetSize   int
	results      []result
	inResult     bool
	dones        int
	ended        bool
	refusal      string
}

// scanner reads fields. Past the end of its bytes it gives zeros, and notes that.
type scanner struct {
	order   byteOrder
	rest    []byte
	overrun bool
}

func (s *scanner) take(n int) []byte {
	if n > len(s.rest) {
		s.rest, s.overrun = nil, true
		return make([]byte, n)
	}
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	return taken
}

func (s *scanner) byte() byte      { return s.take(1)[0] }
func (s *scanner) uint16() int     { return int(s.order.Uint16(s.take(2))) }
func (s *scanner) counted() []byte { return s.take(int(s.byte())) }

// reply reads the answer to a request. One that has an error is a failure.
func (l *link) reply(request string) (r reply, err error) {
	message, err := l.receive(request)
	if err != nil {
		return r, err
	}
	s := scanner{order: l.order, rest: message}
	for !r.ended && len(s.rest) > 0 {
		if token := s.byte(); !r.read(token, &s) || s.overrun {
			return r, failure(ErrProtocol, "the reply to %s has a token %#x that is unknown, misplaced or malformed", request, token)
		}
	}
	switch {
	case !r.ended || len(s.rest) > 0:
		return r, failure(ErrProtocol, "the reply to %s does not end with its final DONE", request)
	case r.refusal != "":
		return r, failure(ErrRefused, "%s was refused: %s", request, r.refusal)
	}
	return r, nil
}

// results reads a reply that must have one result of one row for each shape, and nothing else.
func (l *link) results(request string, shapes ...[]class) ([]result, error) {
	r, err := l.reply(request)
	if err != nil {
		return nil, err
	}
	if r.loginStatus != 0 || r.dones != max(len(shapes), 1) || !slices.EqualFunc(r.results, shapes, result.isOneRowOf) {
		return nil, failure(ErrProtocol, "the reply to %s has %d results and %d DONEs; it needs one row each of %v", request, len(r.results), r.dones, shapes)
	}
	return r.results, nil
}

func (r *reply) refuse(reason string) {
	if r.refusal == "" {
		r.refusal = reason
	}
}

func (r *reply) read(token byte, s *scanner) bool {
	switch token {
	case tokenDone:
		status := s.uint16()
		if s.take(6); status&doneError != 0 {
			r.refuse("no reason was given")
		}
		r.dones, r.inResult, r.ended = r.dones+1, false, status&doneMore == 0
		return true
	case tokenRow:
		if r.inResult {
			r.results[len(r.results)-1].readRow(s)
		}
		return r.inResult
	}
	body := scanner{order: s.order, rest: s.take(s.uint16())}
	return r.readSized(token, &body) && !body.overrun && len(body.rest) == 0
}

// readSized reads the body of a token that starts with its length.
func (r *reply) readSized(token byte, s *scanner) bool {
	switch token {
	case tokenLoginAck:
		if r.loginStatus = s.byte(); r.loginStatus == loginRefused {
			r.refuse("no reason was given")
		}
		s.take(4)   // the version of TDS
		s.counted() // the server's name
		s.take(4)   // and its version
	case tokenCapability:
		for r.capabilities = true; len(s.rest) > 0; s.counted() {
			s.byte()
		}
	case tokenEnvChange:
		for len(s.rest) > 0 {
			if kind, value, _ := s.byte(), s.counted(), s.counted(); kind == envPacketSize {
				r.packetSize, _ = strconv.Atoi(string(value)) // 0 is refused
			}
		}
	case tokenMessage:
		r.readMessage(s)
	case tokenRowFormat:
		return r.readFormat(s)
	default:
		return false
	}
	return true
}

func (r *reply) readMessage(s *scanner) {
	number, _, severity := s.order.Uint32(s.take(4)), s.byte(), s.byte()
	s.counted() // the SQL state
	s.take(3)   // a status, and the transaction's
	if message := s.take(s.uint16()); severity > 10 {
		r.refuse(fmt.Sprintf("Msg %d. %s", number, message))
	}
	s.counted() // the server
	s.counted() // the procedure
	s.take(2)   // the line
}

func (r *reply) readFormat(s *scanner) bool {
	var res result
	for range s.uint16() {
		s.counted() // the name
		s.take(5)   // a status, and the user type
		t := s.byte()
		if classes[t] == "" {
			return false
		} else if t != typeInt {
			s.byte() // the greatest length
		}
		s.counted() // the locale
		res.types = append(res.types, t)
	}
	r.results, r.inResult = append(r.results, res), true
	return true
}

func (r *result) readRow(s *scanner) {
	for _, t := range r.types {
		if t == typeInt {
			r.values = append(r.values, s.take(4))
		} else {
			r.values = append(r.values, s.counted())
		}
	}
}
