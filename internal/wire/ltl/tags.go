package ltl

import "bytes"

// tags reads the numbered values between "distribute" and the command itself.
func (p *Parser) tags() {
	s := &p.s
	for more := true; more; more = s.take(',') {
		switch {
		case s.takeExactly("1 ") || s.takeWord("1"):
			p.timeTag()
		case s.takeExactly("4 ") || s.takeWord("4"):
			p.positionTag()
		case s.takeExactly("6 ") || s.takeWord("6"):
			p.txTag()
		default:
			s.integer("a numbered tag")
			s.skipValue("the value of a tag")
		}
	}
}

func (p *Parser) timeTag() {
	s := &p.s
	s.peek()
	if start := s.at; len(p.timeToken) > 0 && bytes.HasPrefix(s.in[start:], p.timeToken) {
		s.at += len(p.timeToken)
	} else if micros, ok := s.value().Micros(); ok && markers[s.in[start+1]].typ == DateTime {
		p.timeToken, p.time = s.in[start:s.at], micros
	} else {
		s.fail(start, "expected the command's time")
	}
	p.command.Time = p.time
}

func (p *Parser) txTag() {
	s := &p.s
	s.peek()
	start := s.at
	if end := start + len(p.txToken); end > start && bytes.HasPrefix(s.in[start:], p.txToken) && !s.inWord(end) {
		s.at, p.command.Tx = end, s.in[start+len("0x"):end:end]
	} else if p.command.Tx = s.hex("a transaction id"); p.command.Tx != nil {
		p.txToken = s.in[start:s.at]
	}
}

func (p *Parser) positionTag() {
	s := &p.s
	if s.peek() == '~' {
		s.fail(s.at, "structured positions are not supported; set the agent's option 'send structured oqids' to false")
	}
	start := s.at
	if p.located = p.position(&p.command.At); !p.located {
		s.fail(start, "expected a position of 32 bytes")
	}
}

// position reads an OQID, and reports whether it came with its leading zeros.
func (p *Parser) position(q *OQID) (whole bool) {
	const size = 2 * len(q)
	digits := p.s.hex("a position")
	switch {
	case len(digits) == size:
		q.setHex((*[size]byte)(digits))
		return true
	case len(digits) > size:
		p.s.fail(p.s.at-len(digits), "a position has over 32 bytes")
	default:
		var padded [size]byte // a zero byte decodes as the digit 0
		copy(padded[size-len(digits):], digits)
		q.setHex(&padded)
	}
	return false
}
