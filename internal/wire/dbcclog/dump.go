package dbcclog

import (
	"bytes"
	"errors"
	"unicode/utf8"
)

const (
	bytesPerLine = 16
	// hexWidth reaches from the colon after a line's offset to its characters.
	hexWidth = 2 + 35 + 2
)

var errDump = errors.New("a line of its row is missing or cut short")

// parseDump reads lines such as this one, with no breaks between them:
//
//	10003620d3c (     0):  01000000 0001000c 61020908           ........a...
func parseDump(text []byte) ([]byte, error) {
	row := make([]byte, 0, len(text)/4)
	for {
		offset, line, found := cutLineStart(text)
		if !found {
			break
		}
		// The one real listing does not show in which base the offset is.
		decimal, _ := cutNumber(offset, 10, 8)
		hex, _ := cutNumber(offset, 16, 8)
		start := len(row)
		if decimal != uint64(start) && hex != uint64(start) || start%bytesPerLine != 0 {
			return nil, errDump
		}
		for text = trimLeft(line); len(row)-start < bytesPerLine && len(text) >= 2 && digit(text[0]) < 16 && digit(text[1]) < 16; {
			if row, text = append(row, byte(digit(text[0])<<4|digit(text[1]))), text[2:]; len(row)%4 == 0 {
				text = bytes.TrimPrefix(text, []byte(" "))
			}
		}
		if len(row) == start || len(text) > 0 && !isBlank(text[0]) {
			return nil, errDump
		}
		for len(text) > 0 && text[0] == ' ' && len(line)-len(text) < hexWidth {
			text = text[1:]
		}
		text = skipCharacters(text, row[start:])
	}
	if len(row) == 0 {
		return nil, errDump
	}
	return row, nil
}

// cutLineStart takes an address and an offset in brackets from the start of the text.
func cutLineStart(text []byte) (offset, rest []byte, found bool) {
	_, text = cutNumber(bytes.TrimPrefix(trimLeft(text), []byte("0x")), 16, 32)
	if text, found = bytes.CutPrefix(trimLeft(text), []byte("(")); !found {
		return nil, nil, false
	}
	offset = trimLeft(text)
	_, text = cutNumber(offset, 16, 8)
	rest, found = bytes.CutPrefix(text, []byte("):"))
	return offset[:len(offset)-len(text)], rest, found
}

// skipCharacters passes the bytes as they are shown again, where a value could pose as a line.
func skipCharacters(text, shown []byte) []byte {
	for _, b := range shown {
		switch {
		case len(text) == 0:
		case text[0] == '.' || text[0] == b && b < utf8.RuneSelf:
			text = text[1:]
		case text[0] >= utf8.RuneSelf && b >= utf8.RuneSelf:
			_, size := utf8.DecodeRune(text)
			text = text[size:]
		}
	}
	return text
}
