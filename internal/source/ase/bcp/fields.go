package bcp

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// errOdd marks a file that is not as its view spells it. No value is quoted, since nothing
// says that it is not another column's.
var errOdd = errors.New("bcp's file is not as its view gives it")

func odd(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errOdd, fmt.Sprintf(format, args...))
}

// scanner reads the fields of a file. What it returns is valid until the next call.
type scanner struct {
	in *bufio.Reader
	// size is the file's, which no length may exceed.
	size int64
	// left counts the fields of the row that are still to come.
	left int
	buf  []byte
}

// longestField holds the hex of any value that is not long.
const longestField = 64 << 10

func newScanner(r io.Reader, size int64) *scanner {
	return &scanner{in: bufio.NewReaderSize(r, longestField), size: size}
}

func (s *scanner) ended() (bool, error) {
	_, err := s.in.Peek(1)
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}

func shortFile(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return odd("it ends within a row")
	}
	return err
}

// word reads up to the terminator.
func (s *scanner) word() ([]byte, error) {
	terminator := byte('\t')
	if s.left--; s.left == 0 {
		terminator = '\n'
	}
	field, err := s.in.ReadSlice(terminator)
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, odd("a field has no end")
	}
	if err != nil {
		return nil, shortFile(err)
	}
	if field = field[:len(field)-1]; s.left == 0 {
		field = bytes.TrimSuffix(field, []byte("\r"))
	}
	return field, nil
}

// exactly reads a field of n bytes, whatever they are.
func (s *scanner) exactly(n int64) ([]byte, error) {
	if n > s.size {
		return nil, odd("it is shorter than a value of %d bytes", n)
	}
	s.buf = slices.Grow(s.buf[:0], int(n))[:n]
	if _, err := io.ReadFull(s.in, s.buf); err != nil {
		return nil, shortFile(err)
	}
	rest, err := s.word()
	if err == nil && len(rest) > 0 {
		err = odd("a value does not have its stated length")
	}
	return s.buf, err
}

// length reads that of the next field, with NULL as 0. ASE has no empty value.
func (s *scanner) length() (int64, error) {
	field, err := s.word()
	if err != nil || len(field) == 0 {
		return 0, err
	}
	n, err := strconv.ParseUint(string(bytes.TrimSpace(field)), 10, 31)
	if err != nil {
		return 0, odd("a length is not a number")
	}
	return int64(n), nil
}

// binary reads hex up to the terminator.
func (s *scanner) binary() ([]byte, error) {
	field, err := s.word()
	if err != nil {
		return nil, err
	}
	s.buf = append(s.buf[:0], field...)
	return unhex(s.buf)
}

// unhex decodes in place.
func unhex(digits []byte) ([]byte, error) {
	n, err := hex.Decode(digits, digits)
	if err != nil {
		return nil, odd("a binary value is not in hex")
	}
	return digits[:n], nil
}
