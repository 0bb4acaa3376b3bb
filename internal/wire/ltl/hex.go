package ltl

import "encoding/binary"

// Half of a message is the hex digits of positions and transaction ids, so they
// are read eight at a time.

const eachByte = 0x0101010101010101

// countHex counts the hex digits at the start of text.
func countHex(text []byte) int {
	const top = 0x80 * eachByte
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		// Adding 0x80-n to an ASCII byte sets its top bit if it is at least n.
		word := binary.LittleEndian.Uint64(rest)
		lower := word | 0x20*eachByte
		digits := (word + (0x80-'0')*eachByte) &^ (word + (0x7F-'9')*eachByte)
		letters := (lower + (0x80-'a')*eachByte) &^ (lower + (0x7F-'f')*eachByte)
		if (digits|letters)&^word&top != top {
			break
		}
	}
	n := len(text) - len(rest)
	for n < len(text) && classes[text[n]]&classHex != 0 {
		n++
	}
	return n
}

// setHex decodes digits that countHex has checked.
func (q *OQID) setHex(digits *[2 * len(OQID{})]byte) {
	for i := range len(q) / 4 {
		// Only letters have bit 6, and their low four bits are 9 short.
		word := binary.BigEndian.Uint64(digits[8*i:])
		word = word&(0x0F*eachByte) + 9*(word>>6&eachByte)
		word = (word | word>>4) & 0x00FF00FF00FF00FF
		word = (word | word>>8) & 0x0000FFFF0000FFFF
		binary.BigEndian.PutUint32(q[4*i:], uint32(word|word>>16))
	}
}
