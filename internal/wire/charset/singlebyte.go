package charset

import (
	"slices"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// singleByte is a character set of one byte a character that extends ASCII.
type singleByte struct {
	runes   [256]rune
	widths  [256]uint8 // in UTF-8; 0 for an undefined byte
	reverse func() map[rune]byte
}

// newSingleByte tabulates decode, which gives U+FFFD for an undefined byte.
func newSingleByte(decode func(byte) rune) *singleByte {
	c := &singleByte{}
	for b := range c.runes {
		if r := decode(byte(b)); r != utf8.RuneError {
			c.runes[b], c.widths[b] = r, uint8(utf8.RuneLen(r))
		}
	}
	c.reverse = sync.OnceValue(func() map[rune]byte {
		m := make(map[rune]byte)
		for b, r := range c.runes {
			if c.widths[b] > 1 {
				m[r] = byte(b)
			}
		}
		return m
	})
	return c
}

func (c *singleByte) decode(dst, src []byte) ([]byte, int) {
	if mayOutgrow(dst, src) {
		size := 0
		for _, b := range src {
			size += int(c.widths[b])
		}
		dst = slices.Grow(dst, size)
	}
	for i, b := range src {
		switch r := c.runes[b]; c.widths[b] {
		case 1:
			dst = append(dst, b)
		case 2:
			dst = append(dst, 0xC0|byte(r>>6), 0x80|byte(r)&0x3F)
		case 3:
			dst = append(dst, 0xE0|byte(r>>12), 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
		default:
			return dst, i
		}
	}
	return dst, -1
}

func (c *singleByte) encode(dst, src []byte) ([]byte, int) {
	reverse := c.reverse()
	for i := 0; i < len(src); {
		b, n := src[i], 1
		if b >= utf8.RuneSelf {
			var r rune
			r, n = utf8.DecodeRune(src[i:])
			if b = reverse[r]; b == 0 {
				return dst, i
			}
		}
		dst = append(dst, b)
		i += n
	}
	return dst, -1
}

// The ISO and HP sets keep the C1 controls at 0x80 to 0x9F, where Windows has
// the euro sign and quotation marks.

func latin1(b byte) rune { return rune(b) }

func latin9(b byte) rune {
	if b < 0xA0 {
		return rune(b)
	}
	return charmap.ISO8859_15.DecodeByte(b)
}

func roman8(b byte) rune {
	if b < 0xA0 {
		return rune(b)
	}
	return roman8High[b-0xA0]
}

var roman8High = [96]rune{
	0x00A0, 0x00C0, 0x00C2, 0x00C8, 0x00CA, 0x00CB, 0x00CE, 0x00CF,
	0x00B4, 0x02CB, 0x02C6, 0x00A8, 0x02DC, 0x00D9, 0x00DB, 0x20A4,
	0x00AF, 0x00DD, 0x00FD, 0x00B0, 0x00C7, 0x00E7, 0x00D1, 0x00F1,
	0x00A1, 0x00BF, 0x00A4, 0x00A3, 0x00A5, 0x00A7, 0x0192, 0x00A2,
	0x00E2, 0x00EA, 0x00F4, 0x00FB, 0x00E1, 0x00E9, 0x00F3, 0x00FA,
	0x00E0, 0x00E8, 0x00F2, 0x00F9, 0x00E4, 0x00EB, 0x00F6, 0x00FC,
	0x00C5, 0x00EE, 0x00D8, 0x00C6, 0x00E5, 0x00ED, 0x00F8, 0x00E6,
	0x00C4, 0x00EC, 0x00D6, 0x00DC, 0x00C9, 0x00EF, 0x00DF, 0x00D4,
	0x00C1, 0x00C3, 0x00E3, 0x00D0, 0x00F0, 0x00CD, 0x00CC, 0x00D3,
	0x00D2, 0x00D5, 0x00F5, 0x0160, 0x0161, 0x00DA, 0x0178, 0x00FF,
	0x00DE, 0x00FE, 0x00B7, 0x00B5, 0x00B6, 0x00BE, 0x2014, 0x00BC,
	0x00BD, 0x00AA, 0x00BA, 0x00AB, 0x25A0, 0x00BB, 0x00B1, 0xFFFD,
}
