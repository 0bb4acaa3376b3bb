package repagent

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

const (
	// MaxName is the longest server name, user name or password that a login has room for.
	MaxName = 30
	// capabilities are those of the CT-Library in ASE 16.0 SP02.
	capabilities = "\x01\x0e\x05\x3c\xe2\xf9\xb5\x87\xea\xbb\x6d\x7f\xff\xff\xff\xfe" +
		"\x02\x0e\x00\x00\x00\x00\x00\x18\x62\x00\x00\xa2\x68\x00\x00\x00"
	loginSize     = 568
	logoutTimeout = time.Second
)

func (l *link) loginRecord() []byte {
	b := make([]byte, loginSize)
	field := func(offset, size int, text string) { b[offset+size] = byte(copy(b[offset:offset+size], text)) }
	field(31, MaxName, l.cfg.User)
	field(93, MaxName, strconv.Itoa(l.cfg.SPID))
	field(140, MaxName, "Replication Agent")
	field(171, MaxName, l.cfg.Server)
	field(462, 10, "CT-Library")
	field(525, MaxName, l.cfg.Charset)
	field(557, 6, strconv.Itoa(l.cfg.PacketSize))
	if l.cfg.EncryptPassword {
		b[514] = 0xa1
	} else {
		field(62, MaxName, l.cfg.Password)
		field(202, 255, string([]byte{0, byte(len(l.cfg.Password))})+l.cfg.Password)
	}
	// The formats of integers, characters, floats and dates, and then of their short kinds.
	formats, shortFormats := "\x03\x01\x06\x0a\x09\x01\x01", "\x0d\x11"
	if l.cfg.BigEndian {
		formats, shortFormats = "\x02\x00\x06\x04\x08\x01\x01", "\x0c\x10"
	}
	copy(b[124:], formats)
	copy(b[478:], shortFormats)
	b[458] = 5                        // TDS 5.0
	copy(b[473:], "\x10\x00\x02\x02") // the library's version
	copy(b[481:], "s_english")        // left over in a field of length 0
	b[516] = 0x08                     // it can fail over
	return append(l.order.AppendUint16(append(b, tokenCapability), uint16(len(capabilities))), capabilities...)
}

func (l *link) login() error {
	if err := l.send(packetLogin, l.loginRecord()); err != nil {
		return err
	}
	r, err := l.reply("the login")
	switch {
	case err != nil:
		return err
	case r.loginStatus == loginNegotiates:
		return failure(ErrRefused, "the simulator cannot encrypt a password: set 'net password encryption' to false")
	case r.loginStatus != loginAccepted || !r.capabilities || len(r.results) > 0:
		return failure(ErrProtocol, "the reply to the login needs a LOGINACK, a CAPABILITY and no rows")
	case r.packetSize < loginPacketSize || r.packetSize > l.cfg.PacketSize:
		return failure(ErrProtocol, "the reply to the login has no ENVCHANGE to a packet size of %d to %d", loginPacketSize, l.cfg.PacketSize)
	}
	l.packetSize = r.packetSize
	return nil
}

func (l *link) source() string { return `"` + l.cfg.DataServer + `"."` + l.cfg.Database + `"` }

func (l *link) connectSource() error {
	text := fmt.Sprintf("connect source lti %s %d passthru", l.source(), l.cfg.Version)
	message := append(l.order.AppendUint32([]byte{tokenLanguage}, uint32(1+len(text))), 0)
	if err := l.send(packetTokens, append(message, text...)); err != nil {
		return err
	}
	_, err := l.results("connect source", []class{integer}, []class{integer, octets})
	return err
}

// ask returns the one value that answers a request about the source.
func (l *link) ask(request string, c class) ([]byte, error) {
	if err := l.send(packetText, []byte(request+" "+l.source())); err != nil {
		return nil, err
	}
	results, err := l.results(request, []class{c})
	if err != nil {
		return nil, err
	}
	return results[0].values[0], nil
}

func (l *link) maintenanceUser() (string, error) {
	name, err := l.ask("get maintenance user for", text)
	return string(name), err
}

func (l *link) truncation() (queueID, error) {
	locator, err := l.ask("get truncation", octets)
	if err != nil {
		return queueID{}, err
	}
	if len(locator) != locatorSize {
		return queueID{}, failure(ErrProtocol, "the reply to get truncation has %d bytes, not %d", len(locator), locatorSize)
	}
	return parseQueueID(locator), nil
}

// logout fails only if the peer breaks the protocol. It need not answer.
func (l *link) logout() error {
	if l.conn.SetDeadline(time.Now().Add(logoutTimeout)) != nil || l.send(packetTokens, []byte{tokenLogout, 0}) != nil {
		return nil
	}
	_, err := l.results("the logout")
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	return nil
}
