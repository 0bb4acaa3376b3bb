package tds

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"testing"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// FuzzReply checks that no reply panics, and that rows sliced in place agree
// with rows gathered a byte at a time.
func FuzzReply(f *testing.F) {
	reply, _ := everyTypeReply()
	f.Add(reply)
	f.Add(intsReply(1))
	f.Add(appendDone(appendMessage(nil, &Error{Number: 1205, Severity: 13, Message: "x"}, "s", charset.UTF8), Done{}))
	f.Fuzz(func(t *testing.T, reply []byte) {
		packets := packetize(packetReply, reply, 504)
		fast, fastErr := render(replay(packets, 0), charset.UTF8)
		slow, slowErr := render(replay(packets, 1), charset.UTF8)
		if fast != slow || (fastErr == nil) != (slowErr == nil) {
			t.Fatalf("in one read: %q, %v; byte by byte: %q, %v", fast, fastErr, slow, slowErr)
		}
	})
}

func FuzzPackets(f *testing.F) {
	f.Add(packetize(packetReply, intsReply(1), 5))
	f.Fuzz(func(t *testing.T, packets []byte) {
		res := replay(packets, 0)
		res.NextResult()
		if err := res.Close(); res.conn.active != nil {
			t.Fatalf("still open after Close returned %v", err)
		}
	})
}

func FuzzLoginReply(f *testing.F) {
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PUBLIC KEY", Bytes: x509.MarshalPKCS1PublicKey(&testKey().PublicKey)})
	challenge := appendSecurityMessage([]byte{tokenLoginAck, 5, 0, ackNegotiate, 5, 0, 0, 0}, msgChallenge,
		[]WireType{WireInt4, WireLongBinary, WireLongBinary}, []byte{1, 0, 0, 0}, key, []byte("nonce"))
	f.Add(welcomeReply("utf8"))
	f.Add(append(packetize(packetReply, appendDone(challenge, Done{}), 504), welcomeReply("iso_1")...))
	f.Fuzz(func(t *testing.T, packets []byte) {
		var sent bytes.Buffer
		c := newConn(&playback{data: packets}, nil, 0, playbackMaxCell)
		c.w.dst = &sent
		_ = c.logIn(&Login{Password: testPassword, Encrypted: true})
		if bytes.Contains(sent.Bytes(), []byte(testPassword)) {
			t.Fatal("the password was sent in clear")
		}
	})
}

func FuzzServer(f *testing.F) {
	const limit = 1 << 16
	request := packetize(packetNormal, []byte{tokenLanguage, 2, 0, 0, 0, 0, 'x'}, 504)
	answer := packetize(packetNormal, appendSecurityMessage(nil, msgPassword, []WireType{WireLongBinary}, make([]byte, 128)), 504)
	attention := []byte{packetAttention, statusLast, 0, 8, 0, 0, 0, 0}
	for encrypted, rest := range map[bool][]byte{false: append(request, attention...), true: answer} {
		login := appendLogin(nil, &Login{User: "sa", Encrypted: encrypted, Capabilities: ClientCapabilities()})
		f.Add(append(packetize(packetLogin, login, 504), rest...))
	}
	f.Fuzz(func(t *testing.T, packets []byte) {
		sc, err := Accept(&playback{data: packets}, ServerConfig{Key: testKey(), MaxRequestSize: limit})
		if err != nil {
			return
		}
		check(t, sc.Welcome("master", charset.UTF8))
		for {
			_, sql, err := sc.ReadRequest()
			if err != nil {
				return
			}
			if len(sql) > limit {
				t.Fatalf("a request of %d bytes", len(sql))
			}
			check(t, sc.EndReply(writeInts(sc, 1)))
		}
	})
}
