package ltl

import (
	"encoding/binary"
	"errors"
	"strconv"
)

const (
	loginRecordSize = 568
	// maxCapabilities keeps their echo within one packet. An agent's have 35 bytes.
	maxCapabilities = 256
	maxLogin        = loginRecordSize + maxCapabilities

	offsetUser       = 31
	offsetPassword   = 62
	offsetIntegers   = 124
	offsetVersion    = 458
	offsetSecurity   = 514
	offsetPacketSize = 557

	// The formats of two-byte and four-byte integers.
	littleEndianIntegers = "\x03\x01"
	bigEndianIntegers    = "\x02\x00"

	// securityEncryption has a bit for each of the three ways to encrypt a password.
	securityEncryption = 0x01 | 0x20 | 0x80
)

// errNotLogin does not match ErrUnsupported: anyone can connect and send noise.
var errNotLogin = errors.New("the first message is not a TDS 5.0 login")

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

type login struct {
	user, password string
	order          byteOrder
	encrypted      bool
	packetSize     int
	capabilities   []byte // the whole token, in the message
}

func parseLogin(message []byte) (l login, ok bool) {
	if len(message) < loginRecordSize+3 || len(message) > maxLogin || message[offsetVersion] != 5 {
		return login{}, false
	}
	switch string(message[offsetIntegers:][:2]) {
	case littleEndianIntegers:
		l.order = binary.LittleEndian
	case bigEndianIntegers:
		l.order = binary.BigEndian
	default:
		return login{}, false
	}
	l.capabilities = message[loginRecordSize:]
	if l.capabilities[0] != tokenCapability || int(l.order.Uint16(l.capabilities[1:])) != len(l.capabilities)-3 {
		return login{}, false
	}
	// A field is followed by its length, and may hold leftovers beyond that.
	field := func(offset, size int) string {
		return string(message[offset:][:min(int(message[offset+size]), size)])
	}
	l.user, l.password = field(offsetUser, 30), field(offsetPassword, 30)
	l.encrypted = message[offsetSecurity]&securityEncryption != 0
	size, _ := strconv.Atoi(field(offsetPacketSize, 6)) // anything else asks for the default
	l.packetSize = min(max(size, minPacketSize), maxPacketSize)
	return l, true
}
