package ltl

// Row is a list of columns as the agent sent it, so it can be stored and read
// later. Its methods are safe on any bytes.
type Row []byte

// Next returns the first column, and the others as rest. Call it while there is
// a rest. It allocates only its error, a [*SyntaxError].
func (r Row) Next() (name []byte, v Value, rest Row, err error) {
	if equals, end := shortColumn(r); end > 0 && (end == len(r) || r[end] == ',' && end+1 < len(r) && r[end+1] == '~') {
		mark := r[equals+2]
		v = Value{Type: markers[mark].typ, Real: mark == markerReal, Raw: r[equals+4 : end : end]}
		return r[3:equals:equals], v, r[min(end+1, len(r)):], nil
	}
	s := scanner{in: r}
	name, v = s.column()
	if !s.done() {
		if s.need(','); s.done() {
			s.expected("a column")
		}
	}
	if s.fault != "" {
		return nil, Value{}, nil, &SyntaxError{Offset: s.faultAt, Inexact: true, Reason: s.fault}
	}
	return name, v, r[s.at:], nil
}

// Key reports whether the first column is part of the table's primary key.
func (r Row) Key() bool { return len(r) > 1 && r[0] == '~' && r[1] == markerKey }

// row reads one or more columns.
func (s *scanner) row() Row {
	s.peek()
	for start := s.at; ; {
		if _, end := shortColumn(s.in[s.at:]); end > 0 {
			s.at += end
		} else {
			s.column()
		}
		if end := s.at; !s.take(',') {
			return s.in[start:end:end]
		}
	}
}

func (s *scanner) optionalRow() Row {
	if s.peek() != '~' {
		return nil
	}
	return s.row()
}

// shortColumn is a short cut for the commonest form: a name, an equals sign and
// a token with one digit of length, without spaces. For any other, end is 0.
func shortColumn(in []byte) (equals, end int) {
	if len(in) < 3 || in[0] != '~' || markers[in[1]].role != roleColumn || in[2]-'!' >= 64 {
		return 0, 0
	}
	equals = 3 + int(in[2]-'!')
	if equals+4 > len(in) {
		return 0, 0
	}
	head := (*[4]byte)(in[equals:])
	m, length := markers[head[2]], head[3]-'!'
	end = equals + 4 + int(length)
	if head[0] != '=' || head[1] != '~' || m.digits != 1 || m.role != roleValue || length >= 64 || end > len(in) {
		return 0, 0
	}
	return equals, end
}

// column also takes a string as the name. That is a guess at how names of over
// 63 bytes come, which the column markers cannot count.
func (s *scanner) column() ([]byte, Value) {
	name := s.name(roleColumn, "a column")
	s.need('=')
	return name, s.value()
}

func (s *scanner) value() Value {
	c := s.peek()
	switch start := s.at; {
	case c == '~':
		mark, payload := s.token()
		if markers[mark].role != roleValue {
			s.fail(start, "expected a value")
		}
		return Value{Type: markers[mark].typ, Real: mark == markerReal, Raw: payload}
	case c == '-' || classes[c]&classDigit != 0:
		return Value{Type: Integer, Raw: s.integer("a value")}
	case s.takeWord("NULL"):
		return Value{}
	default:
		return s.longStatus()
	}
}

// longStatus reads the words that stand for a text, unitext or image value.
func (s *scanner) longStatus() Value {
	start, end := s.at, s.at
	for {
		s.peek()
		switch string(s.span(classWord)) {
		case "always_rep", "rep_if_changed", "never_rep", "tpnull", "tpinit", "hastext", "notrep", "zerolen":
			end = s.at
		default:
			if s.at = end; end == start {
				s.expected("a value")
			}
			return Value{Type: Long, Raw: s.in[start:end:end]}
		}
	}
}
