package charset

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

type utf8Codec struct{}

func (utf8Codec) decode(dst, src []byte) ([]byte, int) {
	if utf8.Valid(src) {
		return append(dst, src...), -1
	}
	for i := 0; ; {
		r, n := utf8.DecodeRune(src[i:])
		if r == utf8.RuneError && n <= 1 {
			return dst, i
		}
		i += n
	}
}

func (c utf8Codec) encode(dst, src []byte) ([]byte, int) { return c.decode(dst, src) }

// AppendUTF16 appends src, little-endian UTF-16, to dst as UTF-8. A lone
// surrogate or an odd last byte is an [*InvalidError].
func AppendUTF16(dst, src []byte) ([]byte, error) {
	out := dst
	if mayOutgrow(dst, src) {
		out = slices.Grow(dst, utf16DecodedLen(src))
	}
	for i := 0; i < len(src); {
		if i+1 < len(src) && src[i] < utf8.RuneSelf && src[i+1] == 0 {
			out = append(out, src[i])
			i += 2
			continue
		}
		r, n := nextUTF16(src[i:])
		if n == 0 {
			return dst, &InvalidError{Charset: "UTF-16", Offset: i, Byte: src[i]}
		}
		out = utf8.AppendRune(out, r)
		i += n
	}
	return out, nil
}

// nextUTF16 returns the first character of b and its width, or width 0.
func nextUTF16(b []byte) (rune, int) {
	if len(b) < 2 {
		return 0, 0
	}
	r := rune(binary.LittleEndian.Uint16(b))
	if !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(b) >= 4 {
		if r = utf16.DecodeRune(r, rune(binary.LittleEndian.Uint16(b[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return 0, 0
}

func utf16DecodedLen(src []byte) (size int) {
	for ; len(src) >= 2; src = src[2:] {
		if r := rune(binary.LittleEndian.Uint16(src)); utf16.IsSurrogate(r) {
			size += 2
		} else {
			size += utf8.RuneLen(r)
		}
	}
	return size
}

// AppendEncodeUTF16 appends the UTF-8 text src to dst as little-endian UTF-16.
// The error is an [*InvalidError].
func AppendEncodeUTF16(dst, src []byte) ([]byte, error) {
	out := dst
	for i := 0; i < len(src); {
		r, n := utf8.DecodeRune(src[i:])
		if r == utf8.RuneError && n == 1 {
			return dst, &InvalidError{Charset: UTF8.name, Offset: i, Byte: src[i]}
		}
		if r > 0xFFFF {
			var high rune
			high, r = utf16.EncodeRune(r)
			out = binary.LittleEndian.AppendUint16(out, uint16(high))
		}
		out = binary.LittleEndian.AppendUint16(out, uint16(r))
		i += n
	}
	return out, nil
}
