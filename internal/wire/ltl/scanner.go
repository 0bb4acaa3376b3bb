package ltl

import "fmt"

// A structured token is a tilde, a marker, a length, and that many bytes. The
// marker says what the bytes are, and how many digits the length has.
type marker struct {
	digits uint8 // 0 if the marker is unknown
	role   role
	typ    Type
}

type role uint8

const (
	roleValue role = iota
	roleColumn
	roleFunction
)

const (
	markerKey  = 'G'
	markerReal = '\''
)

var markers = [256]marker{
	'!':       {digits: 1, role: roleFunction},
	'$':       {digits: 1, role: roleColumn},
	markerKey: {digits: 1, role: roleColumn},

	'"': {1, roleValue, String}, '#': {2, roleValue, String}, '9': {3, roleValue, String},
	',': {1, roleValue, Binary}, '-': {2, roleValue, Binary}, ':': {3, roleValue, Binary},
	'6': {1, roleValue, Unicode}, '7': {2, roleValue, Unicode}, '<': {3, roleValue, Unicode},

	'%': {1, roleValue, Numeric}, '0': {1, roleValue, Numeric},
	'&': {1, roleValue, Float}, markerReal: {1, roleValue, Float},
	'(': {1, roleValue, Money}, ')': {1, roleValue, Money},
	'*': {1, roleValue, DateTime}, '+': {1, roleValue, DateTime}, 'E': {1, roleValue, DateTime},
	'=': {1, roleValue, Date},
	'>': {1, roleValue, Time},

	// Guesses: bigtime, which lies between bigdatetime and the key marker; text; image.
	'F': {1, roleValue, Time},
	'.': {3, roleValue, Long}, '/': {3, roleValue, Long},
}

// The classes of a byte.
const (
	classDigit = 1 << iota
	classHex
	classWord
	classSpace
)

var classes = func() (table [256]uint8) {
	for c := range table {
		switch lower := c | 0x20; {
		case '0' <= c && c <= '9':
			table[c] = classDigit | classHex | classWord
		case 'a' <= lower && lower <= 'f':
			table[c] = classHex | classWord
		case 'a' <= lower && lower <= 'z', c == '_':
			table[c] = classWord
		case c == ' ', c == '\t', c == '\r', c == '\n':
			table[c] = classSpace
		}
	}
	return table
}()

// scanner reads tokens. Its first fault sticks, and from then on it is at the
// end of its input, so that the grammar needs no checks between steps.
type scanner struct {
	in []byte
	at int

	fault   string
	faultAt int
}

func (s *scanner) fail(at int, reason string) {
	if s.fault == "" {
		s.fault, s.faultAt = reason, at
	}
	s.at = len(s.in)
}

// expected fails at the next token. It never quotes that: after a wrong length,
// it would be part of a value.
func (s *scanner) expected(what string) {
	atEnd := s.done()
	at := s.at
	switch word := s.span(classWord); {
	case atEnd:
		s.fail(at, "the input ends before "+what)
	case len(word) == 3 && word[0] == '_':
		s.fail(at, "short keywords are not supported; set the agent's option 'short ltl keywords' to false")
	default:
		s.fail(at, "expected "+what)
	}
}

// peek passes over spaces and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for in, at := s.in, s.at; uint(at) < uint(len(in)); at++ {
		if c := in[at]; classes[c] != classSpace {
			s.at = at
			return c
		}
	}
	s.at = len(s.in)
	return 0
}

func (s *scanner) done() bool { return s.peek() == 0 && s.at == len(s.in) }

func (s *scanner) take(punctuation byte) bool {
	if s.peek() != punctuation {
		return false
	}
	s.at++
	return true
}

func (s *scanner) need(punctuation byte) {
	if !s.take(punctuation) {
		s.expected(fmt.Sprintf("%q", punctuation))
	}
}

// span reads bytes of a class, from exactly where the scanner is.
func (s *scanner) span(class uint8) []byte {
	rest, n := s.in[s.at:], 0
	for n < len(rest) && classes[rest[n]]&class != 0 {
		n++
	}
	s.at += n
	return rest[:n:n]
}

func (s *scanner) inWord(at int) bool { return at < len(s.in) && classes[s.in[at]]&classWord != 0 }

// takeExactly reads text if it comes next, with the same spacing. It is a short
// cut through the grammar, which costs a few instructions if text is constant.
func (s *scanner) takeExactly(text string) bool {
	if rest := s.in[s.at:]; len(rest) < len(text) || string(rest[:len(text)]) != text {
		return false
	}
	s.at += len(text)
	return true
}

// sees reports whether a keyword is next.
func (s *scanner) sees(keyword string) bool {
	if s.peek() != keyword[0] {
		return false
	}
	end := s.at + len(keyword)
	return end <= len(s.in) && string(s.in[s.at:end]) == keyword && !s.inWord(end)
}

func (s *scanner) takeWord(keyword string) bool {
	if !s.sees(keyword) {
		return false
	}
	s.at += len(keyword)
	return true
}

func (s *scanner) needWord(keyword string) {
	if !s.takeWord(keyword) {
		s.expected(`"` + keyword + `"`)
	}
}

// integer reads digits, with their sign.
func (s *scanner) integer(what string) []byte {
	negative := s.peek() == '-'
	start := s.at
	if negative {
		s.at++
	}
	if len(s.span(classDigit)) == 0 || s.inWord(s.at) {
		s.at = start
		s.expected(what)
		return nil
	}
	return s.in[start:s.at:s.at]
}

// hex reads 0x and digits, and returns the digits.
func (s *scanner) hex(what string) []byte {
	zero := s.peek() == '0'
	start := s.at
	if zero && start+1 < len(s.in) && s.in[start+1] == 'x' {
		first := start + 2
		if end := first + countHex(s.in[first:]); end > first && !s.inWord(end) {
			s.at = end
			return s.in[first:end:end]
		}
	}
	s.expected(what)
	return nil
}

// token reads the structured token whose tilde the caller has peeked at.
func (s *scanner) token() (mark byte, payload []byte) {
	const cutShort = "the input ends inside a token"
	rest := s.in[s.at:]
	if len(rest) < 2 {
		s.fail(s.at, cutShort)
		return 0, nil
	}
	mark = rest[1]
	start, length := 2+int(markers[mark].digits), 0
	switch {
	case start == 2:
		// The length of its length is unknown too, so it cannot be passed over.
		s.fail(s.at, fmt.Sprintf("unknown marker %+q", mark))
		return 0, nil
	case start > len(rest):
		s.fail(s.at, cutShort)
		return 0, nil
	}
	for _, c := range rest[2:start] {
		digit := c - '!'
		if digit >= 64 {
			s.fail(s.at, "a token has a malformed length")
			return 0, nil
		}
		length = length<<6 | int(digit)
	}
	end := start + length
	if end > len(rest) {
		s.fail(s.at, cutShort)
		return 0, nil
	}
	s.at += end
	return mark, rest[start:end:end]
}

// name reads a structured token of the given role, or a string.
func (s *scanner) name(r role, what string) []byte {
	if s.peek() != '~' {
		s.expected(what)
		return nil
	}
	start := s.at
	mark, payload := s.token()
	if m := markers[mark]; m.typ != String && (m.role != r || r == roleValue) {
		s.fail(start, "expected "+what)
		return nil
	}
	return payload
}

func (s *scanner) text(what string) []byte { return s.name(roleValue, what) }

// skipValue passes over a structured token, a number or a word.
func (s *scanner) skipValue(what string) {
	if s.peek() == '~' {
		s.token()
		return
	}
	s.take('-')
	if len(s.span(classWord)) == 0 {
		s.expected(what)
	}
}
