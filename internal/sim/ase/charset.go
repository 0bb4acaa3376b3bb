package ase

import (
	"errors"
	"unicode/utf8"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// encoding is a character set that, as a server does, puts a question mark for what it cannot convert.
type encoding struct{ *charset.Charset }

// multiByte has the longest character of each character set that has any of several bytes.
var multiByte = map[string]int{"utf8": 3, "sjis": 2, "eucjis": 2, "cp936": 2, "gb18030": 4, "big5": 2, "eucksc": 2}

func (e encoding) ncharSize() int { return max(multiByte[e.Name()], 1) }

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// lenient converts s, going on after each character that convert refuses. width gives that character's length.
func lenient(s string, convert func(dst, src []byte) ([]byte, error), width func(string) int) (_ string, whole bool) {
	if isASCII(s) {
		return s, true
	}
	var out []byte
	src := []byte(s)
	for whole = true; ; whole = false {
		converted, err := convert(out, src)
		invalid, ok := errors.AsType[*charset.InvalidError](err)
		if !ok {
			return string(converted), whole
		}
		out, _ = convert(out, src[:invalid.Offset]) // all is well up to there
		out, src = append(out, '?'), src[invalid.Offset:]
		src = src[width(s[len(s)-len(src):]):]
	}
}

func (e encoding) decode(s string) (string, bool) {
	return lenient(s, e.AppendDecode, func(string) int { return 1 })
}

func (e encoding) ToUTF8(s string) string {
	s, _ = e.decode(s)
	return s
}

func (e encoding) FromUTF8(s string) (string, bool) { return lenient(s, e.AppendEncode, utf8Width) }

// recode converts s to another character set, and reports whether nothing was lost.
func (e encoding) recode(s string, to encoding) (string, bool) {
	if e == to {
		return s, true
	}
	s, decoded := e.decode(s)
	s, encoded := to.FromUTF8(s)
	return s, decoded && encoded
}

// width returns the length in bytes of the first character of s. A byte that starts none counts as one.
func (e encoding) width(s string) int {
	if s[0] < utf8.RuneSelf || multiByte[e.Name()] == 0 {
		return 1
	} else if e.Charset == charset.UTF8 {
		return utf8Width(s)
	}
	var buf [16]byte
	for n := 1; n <= min(len(s), 4); n++ {
		if _, err := e.AppendDecode(buf[:0], []byte(s[:n])); err == nil {
			return n
		}
	}
	return 1
}

func (e encoding) Cut(s string, n int) string {
	for end := 0; end < len(s); {
		next := end + e.width(s[end:])
		if next > n {
			return s[:end]
		}
		end = next
	}
	return s
}
