package ltl

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// recorder lists its calls, and fails those that start with failing.
type recorder struct {
	calls   []string
	failing string
	err     error
}

func (r *recorder) record(call string) error {
	r.calls = append(r.calls, call)
	if r.err != nil && strings.HasPrefix(call, r.failing) {
		return r.err
	}
	return nil
}

func (r *recorder) Login(user, password string) error {
	return r.record("login " + user + " " + password)
}
func (r *recorder) Connect(server, db string) error { return r.record("connect " + server + " " + db) }
func (r *recorder) Truncation() (OQID, error)       { return at(7), r.record("truncation") }
func (r *recorder) Distribute(message []byte) error { return r.record("distribute " + string(message)) }

func packets(packetType byte, size int, payload []byte) (out []byte) {
	for last := byte(0); last == 0; {
		n := min(len(payload), size-headerSize)
		if n == len(payload) {
			last = 1
		}
		out = binary.BigEndian.AppendUint16(append(out, packetType, last), uint16(headerSize+n))
		out, payload = append(append(out, 0, 0, 0, 0), payload[:n]...), payload[n:]
	}
	return out
}

func text(s string) []byte { return packets(packetText, 2048, []byte(s)) }

// plainLogin is a little-endian login with only the fields that matter.
func plainLogin() []byte {
	record := make([]byte, loginRecordSize)
	copy(record[offsetIntegers:], littleEndianIntegers)
	record[offsetVersion] = 5
	return packets(packetLogin, 512, append(record, tokenCapability, 0, 0))
}

// converse sends messages over TCP, each after the reply to the one before, and
// then hangs up. It returns the tokens of every reply, and the result of Serve.
func converse(t *testing.T, h Handler, messages ...[]byte) (replies []string, result error) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer func() { _ = listener.Close() }()
	agent, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	check(t, err)
	defer func() { _ = agent.Close() }()
	check(t, agent.SetDeadline(time.Now().Add(time.Minute)))
	conn, err := listener.Accept()
	check(t, err)
	served := make(chan error, 1)
	go func() { served <- Serve(conn, h) }()

	receive := func() bool {
		var header [headerSize]byte
		if _, err := io.ReadFull(agent, header[:]); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("the link neither answers nor closes")
		} else if err != nil {
			return false
		}
		tokens := make([]byte, binary.BigEndian.Uint16(header[2:])-headerSize)
		_, err := io.ReadFull(agent, tokens)
		check(t, err)
		if header != [headerSize]byte{4, 1, header[2], header[3]} {
			t.Errorf("a reply has the header %x", header)
		}
		replies = append(replies, string(tokens))
		return true
	}
	for _, message := range messages {
		if _, err := agent.Write(message); err != nil || !receive() {
			break
		}
	}
	_ = agent.CloseWrite() // the other side may be gone
	if receive() {
		t.Error("there is a reply too many")
	}
	return replies, <-served
}

func TestReplay(t *testing.T) {
	for _, order := range []byteOrder{binary.LittleEndian, binary.BigEndian} {
		t.Run(order.String(), func(t *testing.T) {
			u16 := func(n uint16) string { return string(order.AppendUint16(nil, n)) }
			u32 := func(n uint32) string { return string(order.AppendUint32(nil, n)) }
			done := func(status uint16, count uint32) string { return "\xfd" + u16(status) + u16(0) + u32(count) }
			const noType = "\x10\x00\x00\x00\x00"
			position := at(7)

			login, connect := capture(t, "hs-1-login-plain"), capture(t, "hs-2")
			if order == binary.BigEndian {
				copy(login[124:], "\x02\x00\x06\x04\x08")
				slices.Reverse(login[569:571])
				slices.Reverse(connect[1:5])
			}
			messages := [][]byte{
				packets(0x02, 512, login), packets(0x0f, 2048, connect),
				packets(0x01, 2048, capture(t, "hs-3")), packets(0x01, 2048, capture(t, "hs-4")),
			}
			want := []string{
				"\xad" + u16(28) + "\x05\x05\x00\x00\x00\x12Replication Server\x10\x00\x00\x00" + string(login[568:]) +
					"\xe3" + u16(10) + "\x04\x042048\x03512" + done(0, 0),
				"\xee" + u16(17) + u16(1) + "\x07VERSION" + noType + "\x38\x00" + "\xd1" + u32(760) + done(0x11, 1) +
					"\xee" + u16(43) + u16(2) + "\x0aSysversion" + noType + "\x38\x00" + "\x0eUpgradeLocater" + noType + "\x25\x24\x00" +
					"\xd1" + u32(1600) + "\x24" + string(make([]byte, 36)) + done(0x10, 1),
				"\xee" + u16(21) + u16(1) + "\x0amaint_user" + noType + "\x27\x1e\x00" + "\xd1\x14syphon_no_such_login" + done(0x10, 1),
				"\xee" + u16(21) + u16(1) + "\x0atruncation" + noType + "\x25\x24\x00" + "\xd1\x24" + string(position[:]) + "\x00\x00\x00\x00" + done(0x10, 1),
			}
			calls := []string{"login rs_user xxxxxxxxxxx", "connect MYSYBASE phoenix_test", "truncation"}
			for _, name := range slices.Sorted(maps.Keys(captured)) {
				payload := capture(t, name)
				messages, want, calls = append(messages, packets(0x01, 2048, payload)), append(want, done(0, 0)), append(calls, "distribute "+string(payload))
			}
			messages = append(messages, packets(0x06, 2048, nil), messages[3], packets(0x0f, 2048, capture(t, "hs-5")))
			want, calls = append(want, done(0x20, 0), want[3], done(0, 0)), append(calls, "truncation")

			var h recorder
			got, err := converse(t, &h, messages...)
			check(t, err)
			if !slices.Equal(got, want) {
				t.Errorf("got\n%x\nwant\n%x", got, want)
			}
			if !slices.Equal(h.calls, calls) {
				t.Errorf("got the calls\n%q\nwant\n%q", h.calls, calls)
			}
		})
	}
}

const (
	doneWithError = "\xfd\x02\x00\x00\x00\x00\x00\x00\x00"
	loginRefusal  = "\xe5\x27\x00\xa2\x0f\x00\x00\x01\x0e\x05ZZZZZ\x00\x00\x00\x0c\x00Login failed\x06syphon\x00\x00\x00"
	refusedAck    = "\xad\x1c\x00\x06\x05\x00\x00\x00\x12Replication Server\x10\x00\x00\x00" + doneWithError
)

func TestEncryptedLogin(t *testing.T) {
	var h recorder
	got, err := converse(t, &h, packets(packetLogin, 512, capture(t, "hs-1-login-wants")))
	if !errors.Is(err, ErrEncryptedLogin) || !errors.Is(err, ErrUnsupported) || h.calls != nil ||
		len(got) != 1 || !strings.HasSuffix(got[0], refusedAck) {
		t.Errorf("got %q, %v, and the calls %q", got, err, h.calls)
	}
}

func TestVersions(t *testing.T) {
	for offer, want := range map[int]uint32{740: 740, 750: 750, 770: 760} {
		got, err := converse(t, &recorder{}, plainLogin(), text(fmt.Sprint("connect source lti s.d ", offer)))
		check(t, err)
		if !strings.Contains(got[1], string(binary.LittleEndian.AppendUint32([]byte{tokenRow}, want))) {
			t.Errorf("%d: got %x", offer, got[1])
		}
	}
}

func TestLinkEnds(t *testing.T) {
	passing, refusal := errors.New("disk full"), fmt.Errorf("%w: é%s", ErrRefused, strings.Repeat("x", 600))
	login, connect, get, changes := plainLogin(), text(`connect source lti "s"."d" 760 passthru`), text(`get truncation "s"."d"`), text("distribute")
	unfinished := text(strings.Repeat("x", 3000))[:2048]
	for name, tc := range map[string]struct {
		messages [][]byte
		failing  string
		want     error // nil for a broken connection
		replies  int
		ending   string // of the last reply
	}{
		"login refused":      {[][]byte{login, connect}, "login", refusal, 1, loginRefusal + refusedAck},
		"login fails":        {[][]byte{login}, "login", passing, 0, ""},
		"connect refused":    {[][]byte{login, connect, get}, "connect", refusal, 2, "xxx\x06syphon\x00\x00\x00" + doneWithError},
		"connect fails":      {[][]byte{login, connect}, "connect", passing, 1, ""},
		"truncation fails":   {[][]byte{login, connect, get}, "truncation", refusal, 2, ""},
		"distribute fails":   {[][]byte{login, connect, changes}, "distribute", refusal, 2, ""},
		"handler says EOF":   {[][]byte{login, connect, changes}, "distribute", io.EOF, 2, ""},
		"old version":        {[][]byte{login, text("connect source lti s.d 730")}, "", ErrUnsupported, 2, doneWithError},
		"sendallxacts":       {[][]byte{login, text("connect source lti s.d 760 passthru sendallxacts")}, "", ErrUnsupported, 2, doneWithError},
		"warmstdb":           {[][]byte{login, text("connect source lti s.d 760 warmstdb")}, "", ErrUnsupported, 2, doneWithError},
		"in recovery":        {[][]byte{login, text("connect source lti s.d 760 in recovery")}, "", ErrUnsupported, 2, doneWithError},
		"unknown option":     {[][]byte{login, text("connect source lti s.d 760 novel")}, "", ErrUnsupported, 2, doneWithError},
		"unknown get":        {[][]byte{login, connect, text("get novel s.d")}, "", ErrUnsupported, 2, ""},
		"early distribute":   {[][]byte{login, changes}, "", ErrUnsupported, 1, ""},
		"early truncation":   {[][]byte{login, get}, "", ErrUnsupported, 1, ""},
		"second connect":     {[][]byte{login, connect, connect}, "", ErrUnsupported, 2, ""},
		"second login":       {[][]byte{login, login}, "", ErrUnsupported, 1, ""},
		"another database":   {[][]byte{login, connect, text("get truncation s.e")}, "", ErrUnsupported, 2, ""},
		"wrong token length": {[][]byte{login, connect, packets(packetTokens, 512, []byte("\x21\x09\x00\x00\x00\x00abc"))}, "", ErrUnsupported, 2, ""},
		"too large":          {[][]byte{login, connect, packets(packetText, 16384, make([]byte, MaxMessage+1))}, "", ErrTooLarge, 2, ""},
		"no login":           {[][]byte{connect}, "", nil, 0, ""},
		"large login":        {[][]byte{packets(packetLogin, 512, make([]byte, 5000))}, "", nil, 0, ""},
		"short packet":       {[][]byte{login, {1, 1, 0, 7, 0, 0, 0, 0}}, "", nil, 1, ""},
		"mixed packets":      {[][]byte{login, connect, slices.Concat(unfinished, packets(packetAttention, 512, nil))}, "", nil, 2, ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := recorder{failing: tc.failing}
			if tc.failing != "" {
				h.err = tc.want
			}
			got, err := converse(t, &h, tc.messages...)
			if err == nil || tc.want != nil && !errors.Is(err, tc.want) || errors.Is(err, ErrUnsupported) != errors.Is(tc.want, ErrUnsupported) {
				t.Errorf("got %v, want %v", err, tc.want)
			}
			if len(got) != tc.replies || tc.ending != "" && !strings.HasSuffix(got[len(got)-1], tc.ending) {
				t.Errorf("got the replies %q", got)
			}
		})
	}
}

// script is a connection with fixed input.
type script struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (s *script) Read(p []byte) (int, error)  { return s.in.Read(p) }
func (s *script) Write(p []byte) (int, error) { return s.out.Write(p) }
func (*script) SetDeadline(time.Time) error   { return nil }
func (*script) Close() error                  { return nil }

func TestCutMessageIsNotDelivered(t *testing.T) {
	start, message := slices.Concat(plainLogin(), text("connect source lti s.d 760")), packets(packetText, 16, []byte("distribute 4 0x01"))
	for n := 1; n < len(message); n++ {
		var h recorder
		err := Serve(&script{in: bytes.NewReader(slices.Concat(start, message[:n]))}, &h)
		if !errors.Is(err, io.ErrUnexpectedEOF) || len(h.calls) != 2 {
			t.Errorf("cut at %d: got %v, and the calls %q", n, err, h.calls)
		}
	}
}

func TestDeadlineEndsWithLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, conn := net.Pipe()
		start := time.Now()
		if err := Serve(conn, &recorder{}); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != 10*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}

		agent, conn := net.Pipe()
		go func() {
			_, _ = agent.Write(plainLogin())
			_, _ = agent.Read(make([]byte, minPacketSize))
			time.Sleep(time.Hour)
			_ = agent.Close()
		}()
		check(t, Serve(conn, &recorder{}))
	})
}
