package tds

import (
	"bytes"
	"context"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

func TestConnect_Session(t *testing.T) {
	s := &testServer{ServerConfig: ServerConfig{Key: testKey()}}
	s.connect(t, func(cfg *Config) { cfg.Database, cfg.AppName = "my-db; drop", "syphon" })
	logins, batches := s.seen()
	if l := logins[0]; l.User != "sa" || l.AppName != "syphon" || l.Charset != "" || !l.Capabilities.Has(CapBigDateTime) {
		t.Errorf("login = %+v", l)
	}
	if want := []string{"use [my-db; drop]", "set textsize 2147483647"}; !slices.Equal(batches, want) {
		t.Errorf("batches = %q, want %q", batches, want)
	}
}

// tap notes whether the password was ever seen on the wire.
type tap struct {
	net.Conn
	all []byte
	saw *atomic.Bool
}

func (c *tap) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.all = append(c.all, p[:n]...); bytes.Contains(c.all, []byte(testPassword)) {
		c.saw.Store(true)
	}
	return n, err
}

func TestConnect_Encryption(t *testing.T) {
	offers, requires := ServerConfig{Key: testKey()}, ServerConfig{Key: testKey(), RequireEncryption: true}
	for _, tc := range []struct {
		name      string
		server    ServerConfig
		client    Encryption
		wantClear bool
		wantError string
	}{
		{"offered", offers, EncryptionPrefer, false, ""},
		{"required by both", requires, EncryptionRequire, false, ""},
		{"declined", offers, EncryptionOff, true, ""},
		{"not offered", ServerConfig{}, EncryptionPrefer, true, ""},
		{"required, not offered", ServerConfig{}, EncryptionRequire, false, "does not offer RSA"},
		{"required, declined", requires, EncryptionOff, true, "Login failed. (server error 4002): Adaptive Server requires encryption"},
		{"refused with a reason", ServerConfig{RequireEncryption: true}, EncryptionPrefer, false, "1640"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var sawClear atomic.Bool
			s := &testServer{ServerConfig: tc.server}
			addr := listen(t, func(nc net.Conn) { s.serve(&tap{Conn: nc, saw: &sawClear}) })
			c, err := Connect(t.Context(), Config{Addr: addr, User: "sa", Password: testPassword, Encryption: tc.client})
			if sawClear.Load() != tc.wantClear {
				t.Errorf("password in clear = %v", sawClear.Load())
			}
			if tc.wantError != "" {
				wantErrorText(t, wantServerErrorIn(t, err, NumberLoginFailed), tc.wantError)
				return
			}
			check(t, err)
			if c.PasswordEncrypted() == tc.wantClear {
				t.Errorf("PasswordEncrypted = %v", c.PasswordEncrypted())
			}
			check(t, c.Close())
		})
	}
}

func wantServerErrorIn(t *testing.T, err error, number int) error {
	t.Helper()
	_ = wantServerError(t, err, number)
	return err
}

func TestConnect_WrongPasswordIsTriedOnce(t *testing.T) {
	s := &testServer{ServerConfig: ServerConfig{Key: testKey()}}
	cfg := s.start(t)
	cfg.Password += ", and long enough to need RSA"
	_, err := Connect(t.Context(), cfg)
	wantErrorText(t, wantServerErrorIn(t, err, NumberLoginFailed), `as "sa": Login failed.`)
	if logins, _ := s.seen(); len(logins) != 1 || logins[0].Password != cfg.Password {
		t.Errorf("logins = %+v", logins)
	}
}

func TestConnect_ChallengeWithSessionKey(t *testing.T) {
	cfg := (&testServer{ServerConfig: ServerConfig{Key: testKey()}}).start(t)
	login, _, err := cfg.login()
	check(t, err)
	login.Capabilities.request = mask(capCommandEncryption)
	c := must(attempt(t.Context(), &cfg, login, nil))
	wantUsable(t, c)
	check(t, c.Close())

	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PUBLIC KEY", Bytes: x509.MarshalPKCS1PublicKey(&testKey().PublicKey)})
	challenge := securityMessage{msgChallengeSessionKey, [][]byte{{1, 0, 0, 0}, append(key, 0), []byte("nonce")}}
	r := newPacketReader(bytes.NewReader(packetize(packetNormal, must(appendChallengeAnswer(nil, challenge, "pw")), 504)), false)
	for _, want := range []struct{ id, secretSize int }{{31, 2}, {32, 2}, {34, 32}} {
		_, body, err := r.readToken()
		check(t, err)
		m := must(readSecurityMessage(r, body))
		plain := must(rsa.DecryptOAEP(sha1.New(), nil, testKey(), m.params[len(m.params)-1], nil))
		if secret, ok := bytes.CutPrefix(plain, []byte("nonce")); m.id != want.id || !ok || len(secret) != want.secretSize {
			t.Errorf("message %d holds %q, want %+v", m.id, plain, want)
		}
	}
}

func TestConnect_BadConfig(t *testing.T) {
	good := (&testServer{scripts: map[string]script{"use [nowhere]": func(_ context.Context, sc *ServerConn) Done {
		sc.WriteMessage(&Error{Number: 911, Severity: 11, Message: "No such\ndatabase.\n"})
		return Done{Status: DoneError}
	}}}).start(t)
	for want, spoil := range map[string]func(*Config){
		"user name is longer than 30":               func(c *Config) { c.User = strings.Repeat("u", 31) },
		"can only be sent with RSA":                 func(c *Config) { c.Password = strings.Repeat(testPassword, 4) },
		"packet size 100 is not":                    func(c *Config) { c.PacketSize = 100 },
		"cannot be quoted":                          func(c *Config) { c.Database = "a] drop table [t" },
		`"tis620" is not supported`:                 func(c *Config) { c.Charset = "tis620" },
		`use database "nowhere": No such database.`: func(c *Config) { c.Database = "nowhere" },
		"is not a TDS 5.0 packet header": func(c *Config) {
			c.Addr = listen(t, func(nc net.Conn) {
				_, _ = io.WriteString(nc, "HTTP/1.1 400 Bad Request\r\n\r\n")
				_, _ = io.Copy(io.Discard, nc)
			})
		},
	} {
		cfg := good
		spoil(&cfg)
		_, err := Connect(t.Context(), cfg)
		wantErrorText(t, err, want)
	}
}

func TestConnect_PacketSize(t *testing.T) {
	strict := func(sc *ServerConn) *Error {
		if sc.Login().PacketSize > 2048 {
			return &Error{Number: 1, Severity: 16, Message: "The packet size is too large."}
		}
		return nil
	}
	for _, tc := range []struct {
		ask, most, want int
		admit           func(*ServerConn) *Error
	}{{0, 0, 16384, nil}, {0, 2048, 2048, nil}, {512, 0, 512, nil}, {65024, 0, 65024, nil}, {0, 0, 512, strict}} {
		s := &testServer{ServerConfig: ServerConfig{MaxPacketSize: tc.most}, admit: tc.admit}
		c := s.connect(t, func(cfg *Config) { cfg.PacketSize = tc.ask })
		if c.PacketSize() != tc.want {
			t.Errorf("asked %d of %d: got %d, want %d", tc.ask, tc.most, c.PacketSize(), tc.want)
		}
		const languageHeader = 6
		full := 3*(tc.want-headerSize) - languageHeader
		for _, size := range []int{full - 1, full, full + 1, 300_000} {
			sql := strings.Repeat("0123456", size)[:size]
			check(t, c.Exec(t.Context(), sql))
			if _, batches := s.seen(); batches[len(batches)-1] != sql {
				t.Errorf("a batch of %d bytes changed in packets of %d", size, tc.want)
			}
		}
	}
}

func TestConnect_Charset(t *testing.T) {
	const arabic = "\xE3\xD1\xCD\xC8\xC7"
	s := &testServer{charset: must(charset.Lookup("iso_1")), scripts: map[string]script{
		arabic: func(_ context.Context, sc *ServerConn) Done {
			col := sc.Column(ColumnSpec{Type: VarChar, Length: 9})
			sc.WriteColumns([]Column{col})
			sc.WriteRows(col.AppendString([]byte{RowToken}, arabic))
			return Done{}
		},
	}}
	for override, text := range map[string]string{"cp1256": "مرحبا", "": "ãÑÍÈÇ"} {
		c := s.connect(t, func(cfg *Config) { cfg.Charset = override })
		if got, err := query(t, c, text); got != text || err != nil {
			t.Errorf("charset %q: got %q, %v", override, got, err)
		}
		if _, ok := errors.AsType[*charset.InvalidError](c.Exec(t.Context(), "你")); !ok {
			t.Error("SQL that the charset cannot hold was sent")
		}
		wantUsable(t, c)
	}
}

// welcomeReply accepts a login and announces a charset, unless it is empty.
func welcomeReply(charsetName string) []byte {
	var out bytes.Buffer
	sc := &ServerConn{charset: charset.UTF8, w: newPacketWriter(&out, packetReply)}
	if charsetName != "" {
		sc.WriteEnvChange(EnvCharset, charsetName, "")
	}
	sc.writeLoginAck(ackAccepted)
	_ = sc.EndReply(Done{}) // a bytes.Buffer does not fail
	return out.Bytes()
}

func TestConnect_UnusableCharset(t *testing.T) {
	for announced, want := range map[string]string{"ascii_8": `character set "ascii_8" is not supported`, "": "did not announce"} {
		addr := listen(t, func(nc net.Conn) {
			done := packetize(packetReply, appendDone(nil, Done{}), 504)
			_, _ = nc.Write(slices.Concat(welcomeReply(announced), done, done))
			_, _ = io.Copy(io.Discard, nc)
		})
		_, err := Connect(t.Context(), Config{Addr: addr})
		wantErrorText(t, err, want)
		if c := mustConnect(t, Config{Addr: addr, Charset: "CP850"}); c.Charset().Name() != "cp850" {
			t.Errorf("charset = %s", c.Charset().Name())
		}
	}
}

func TestServer_ReadRequest(t *testing.T) {
	for want, message := range map[string][]byte{
		"EOF":                     {tokenLogout, 0},
		"0xE6 is not supported":   {0xE6, 0, 0},
		"outside the limit of 99": {tokenLanguage, 0xFF, 0xFF, 0xFF, 0x7F, 0},
		"with parameters":         {tokenLanguage, 2, 0, 0, 0, 1, 'x', tokenParamFmt},
	} {
		login := packetize(packetLogin, appendLogin(nil, &Login{}), 504)
		sc := must(Accept(&playback{data: append(login, packetize(packetNormal, message, 504)...)}, ServerConfig{MaxRequestSize: 99}))
		check(t, sc.Welcome("master", charset.UTF8))
		_, _, err := sc.ReadRequest()
		wantErrorText(t, err, want)
	}
}
