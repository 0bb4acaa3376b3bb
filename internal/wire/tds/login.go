package tds

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// Login is what a client says about itself. Its strings are the client's own
// bytes, not converted.
type Login struct {
	User, Password string
	Host, AppName  string
	Library        string // such as "jTDS"
	Language       string
	Charset        string // empty if the client takes the server's
	PacketSize     int    // as requested
	Encrypted      bool   // the password came encrypted with RSA
	Capabilities   Capabilities
}

// loginField is a string of the login record: size bytes, then its length.
type loginField struct{ offset, size int }

var (
	fieldHost            = loginField{0, 30}
	fieldUser            = loginField{31, 30}
	fieldPassword        = loginField{62, 30}
	fieldProcess         = loginField{93, 30}
	fieldAppName         = loginField{140, 30}
	fieldRemotePasswords = loginField{202, 255}
	fieldLibrary         = loginField{462, 10}
	fieldLanguage        = loginField{480, 30}
	fieldCharset         = loginField{525, 30}
	fieldPacketSize      = loginField{557, 6}
)

func (f loginField) put(record []byte, s string) {
	record[f.offset+f.size] = byte(copy(record[f.offset:f.offset+f.size], s))
}

func (f loginField) get(record []byte) string {
	return string(record[f.offset:][:min(int(record[f.offset+f.size]), f.size)])
}

const (
	loginRecordSize = 568

	offsetFormats        = 124
	offsetVersion        = 458
	offsetLibraryVersion = 473
	offsetShortFormats   = 478
	offsetSecurity       = 514
	offsetNotifyCharset  = 556

	// littleEndianFormats asks for little-endian 2- and 4-byte integers, ASCII,
	// and little-endian floats and datetimes; the short formats are those of
	// real and smalldatetime.
	littleEndianFormats      = "\x03\x01\x06\x0A\x09"
	littleEndianShortFormats = "\x0D\x11"

	securityRSA          = 0x20
	securityRSAWithNonce = 0x80

	ackAccepted  = 5
	ackRejected  = 6
	ackNegotiate = 7
)

// appendLogin appends the login record and capabilities. If l.Encrypted, it
// leaves the password out and asks for the server's key.
func appendLogin(dst []byte, l *Login) []byte {
	record := make([]byte, loginRecordSize)
	fieldHost.put(record, l.Host)
	fieldUser.put(record, l.User)
	fieldProcess.put(record, strconv.Itoa(os.Getpid()))
	fieldAppName.put(record, l.AppName)
	fieldLibrary.put(record, l.Library)
	fieldLanguage.put(record, l.Language)
	fieldCharset.put(record, l.Charset)
	fieldPacketSize.put(record, strconv.Itoa(l.PacketSize))
	copy(record[offsetFormats:], littleEndianFormats+"\x01") // and announce changes of database
	copy(record[offsetShortFormats:], littleEndianShortFormats)
	record[offsetVersion], record[offsetLibraryVersion], record[offsetNotifyCharset] = 5, 5, 1
	if l.Encrypted {
		record[offsetSecurity] = securityRSA | securityRSAWithNonce
	} else {
		fieldPassword.put(record, l.Password)
		fieldRemotePasswords.put(record, string([]byte{0, byte(len(l.Password))})+l.Password)
	}
	return appendCapabilities(append(dst, record...), l.Capabilities)
}

// readLogin reads a login message. Encrypted is set if the client asks for RSA.
func readLogin(r *packetReader) (Login, error) {
	record, err := r.take(loginRecordSize)
	switch {
	case err != nil:
		return Login{}, err
	case r.kind != packetLogin || record[offsetVersion] != 5:
		return Login{}, r.errorf("not a TDS 5.0 login")
	case string(record[offsetFormats:][:len(littleEndianFormats)]) != littleEndianFormats:
		return Login{}, r.errorf("only little-endian clients are supported")
	}
	l := Login{
		User: fieldUser.get(record), Password: fieldPassword.get(record),
		Host: fieldHost.get(record), AppName: fieldAppName.get(record), Library: fieldLibrary.get(record),
		Language: fieldLanguage.get(record), Charset: fieldCharset.get(record),
		Encrypted: record[offsetSecurity]&securityRSAWithNonce != 0,
	}
	l.PacketSize, _ = strconv.Atoi(fieldPacketSize.get(record)) // anything else means "no wish"

	token, body, err := r.readToken()
	if err != nil {
		return Login{}, err
	}
	var ok bool
	if l.Capabilities, ok = parseCapabilities(body); !ok || token != tokenCapability {
		return Login{}, r.errorf("the login has no valid capabilities")
	}
	return l, r.discard()
}

// The messages of the RSA exchange. The server sends a challenge with a cipher
// suite, its public key and a nonce. The client answers with secrets, each
// encrypted together with the nonce.
const (
	msgChallenge           = 30
	msgPassword            = 31
	msgRemotePasswords     = 32
	msgSessionKey          = 34
	msgChallengeSessionKey = 35 // like 30, and the answer must carry a session key too

	cipherRSA = 1

	maxSecurityParam = 16 << 10
	maxKeyBits       = 16384
)

// securityMessage is an MSG token with its parameters.
type securityMessage struct {
	id     int
	params [][]byte
}

// appendSecurityMessage appends MSG, PARAMFMT and PARAMS. Each long parameter
// is declared with its exact length, which FreeTDS relies on.
func appendSecurityMessage(dst []byte, id int, types []WireType, params ...[]byte) []byte {
	const hasParams = 1
	dst = le.AppendUint16(append(dst, tokenMsg, 3, hasParams), uint16(id))
	cols := make([]Column, len(types))
	for i, t := range types {
		cols[i] = Column{Wire: t, Length: len(params[i])}
		if t == WireVarChar {
			cols[i].Length = 255
		}
	}
	dst = append(appendFormat(dst, tokenParamFmt, cols, charset.UTF8, 0), tokenParams)
	for i, p := range params {
		switch {
		case p == nil:
			dst = cols[i].AppendNull(dst)
		case layouts[types[i]].frame == frameFixed:
			dst = append(dst, p...)
		default:
			dst = cols[i].AppendBytes(dst, p)
		}
	}
	return dst
}

// readSecurityMessage reads the parameters that follow an MSG token's body.
func readSecurityMessage(r *packetReader, body []byte) (securityMessage, error) {
	if len(body) != 3 {
		return securityMessage{}, r.errorf("malformed MSG token")
	}
	m := securityMessage{id: int(le.Uint16(body[1:]))}
	if body[0] == 0 {
		return m, nil
	}
	token, body, err := r.readToken()
	if err != nil {
		return m, err
	}
	if token != tokenParamFmt && token != tokenParamFmt2 {
		return m, r.errorf("security message %d has no parameter format", m.id)
	}
	cols, err := parseFormat(token, body, nil)
	if err != nil {
		return m, r.errorf("security message %d: %v", m.id, err)
	}
	if token, _, err = r.readToken(); err != nil {
		return m, err
	}
	if token != tokenParams {
		return m, r.errorf("security message %d has no parameters", m.id)
	}
	rows := rowReader{maxCell: maxSecurityParam}
	rows.setColumns(cols)
	if err := rows.read(r); err != nil {
		return m, err
	}
	for _, cell := range rows.cells {
		m.params = append(m.params, slices.Clone(cell))
	}
	return m, nil
}

// appendChallengeAnswer appends the client's answer to an RSA challenge.
func appendChallengeAnswer(dst []byte, challenge securityMessage, password string) ([]byte, error) {
	if len(challenge.params) != 3 || littleEndian(challenge.params[0]) != cipherRSA {
		return nil, errors.New("the server's password challenge uses an unknown cipher suite")
	}
	key, err := parsePublicKey(challenge.params[1])
	if err != nil {
		return nil, fmt.Errorf("read the server's RSA key: %w", err)
	}
	// The protocol fixes SHA-1, whose collisions do not weaken OAEP.
	seal := func(secret []byte) ([]byte, error) {
		return rsa.EncryptOAEP(sha1.New(), rand.Reader, key, slices.Concat(challenge.params[2], secret), nil)
	}
	sealed, err := seal([]byte(password))
	if err != nil {
		return nil, fmt.Errorf("encrypt the password with the server's %d-bit RSA key: %w", key.N.BitLen(), err)
	}
	dst = appendSecurityMessage(dst, msgPassword, []WireType{WireLongBinary}, sealed)
	dst = appendSecurityMessage(dst, msgRemotePasswords, []WireType{WireVarChar, WireLongBinary}, nil, sealed)
	if challenge.id == msgChallengeSessionKey {
		// The key is for encrypted commands, which we never send.
		sessionKey := make([]byte, 32)
		_, _ = rand.Read(sessionKey) // never fails
		if sealed, err = seal(sessionKey); err != nil {
			return nil, fmt.Errorf("encrypt a session key: %w", err)
		}
		dst = appendSecurityMessage(dst, msgSessionKey, []WireType{WireLongBinary}, sealed)
	}
	return dst, nil
}

func parsePublicKey(text []byte) (*rsa.PublicKey, error) {
	if end := slices.Index(text, 0); end >= 0 { // ASE sends it as a C string
		text = text[:end]
	}
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, errors.New("it is not in PEM form")
	}
	key, err := x509.ParsePKCS1PublicKey(block.Bytes)
	if err == nil && key.N.BitLen() > maxKeyBits {
		return nil, fmt.Errorf("it has more than %d bits", maxKeyBits)
	}
	return key, err
}
