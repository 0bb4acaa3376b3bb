package tds

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"errors"
	"flag"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

const testPassword = "s3cret-pw"

var testKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 1024)) })

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil { // the command line overrides it
		panic(err)
	}
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErrorText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("error = %v, want one that says %q", err, text)
	}
	if strings.Contains(err.Error(), testPassword) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("error %q holds the password or a line break", err)
	}
}

func wantServerError(t *testing.T, err error, number int) *Error {
	t.Helper()
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Number != number {
		t.Fatalf("error = %v, want server error %d", err, number)
	}
	return e
}

func missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing", what)
	}
	t.Skipf("%s is missing", what)
}

// listen serves each connection to a loopback port until the test ends.
func listen(t testing.TB, serve func(net.Conn)) (addr string) {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			nc, err := ln.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { _ = nc.Close() })
			wg.Go(func() {
				serve(nc)
				_ = nc.Close()
			})
		}
	})
	t.Cleanup(func() {
		_ = ln.Close()
		wg.Wait()
	})
	return ln.Addr().String()
}

// script writes the reply to one batch, all but its last DONE.
type script func(ctx context.Context, sc *ServerConn) Done

// testServer runs a script for each batch it knows, and gives others no rows.
type testServer struct {
	ServerConfig
	tls     *tls.Config
	charset *charset.Charset
	admit   func(*ServerConn) *Error // nil, or its reason to refuse a login
	scripts map[string]script

	mu      sync.Mutex
	logins  []Login
	batches []string
}

func (s *testServer) start(t testing.TB) Config {
	return Config{Addr: listen(t, s.serve), User: "sa", Password: testPassword, ConnectTimeout: 30 * time.Second}
}

// connect starts the server and logs in.
func (s *testServer) connect(t testing.TB, adjust ...func(*Config)) *Conn {
	t.Helper()
	cfg := s.start(t)
	for _, f := range adjust {
		f(&cfg)
	}
	return mustConnect(t, cfg)
}

func mustConnect(t testing.TB, cfg Config) *Conn {
	t.Helper()
	c, err := Connect(t.Context(), cfg)
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func (s *testServer) seen() ([]Login, []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logins, s.batches
}

func (s *testServer) serve(nc net.Conn) {
	if s.tls != nil {
		nc = tls.Server(nc, s.tls)
	}
	sc, err := Accept(nc, s.ServerConfig)
	if err != nil {
		return
	}
	s.mu.Lock()
	s.logins = append(s.logins, sc.Login())
	s.mu.Unlock()
	if s.admit != nil {
		if reason := s.admit(sc); reason != nil {
			_ = sc.Reject(reason)
			return
		}
	}
	if sc.Login().Password != testPassword {
		_ = sc.Reject()
		return
	}
	cs := s.charset
	if cs == nil {
		cs = charset.UTF8
	}
	for err = sc.Welcome("master", cs); err == nil; {
		err = s.answer(sc)
	}
}

func (s *testServer) answer(sc *ServerConn) error {
	ctx, text, err := sc.ReadRequest()
	if err != nil {
		return err
	}
	sql := strings.TrimSpace(string(text))
	s.mu.Lock()
	s.batches = append(s.batches, sql)
	s.mu.Unlock()
	var done Done
	if run := s.scripts[sql]; run != nil {
		done = run(ctx, sc)
	} else if strings.HasPrefix(sql, "select @@spid") {
		done = writeInts(sc, 17)
	}
	return sc.EndReply(done)
}

// writeInts writes a result set of one column.
func writeInts(sc *ServerConn, values ...int64) Done {
	col := sc.Column(ColumnSpec{Name: "n", Type: Int})
	sc.WriteColumns([]Column{col})
	for _, v := range values {
		sc.WriteRows(col.AppendInt([]byte{RowToken}, v))
	}
	return Done{Status: DoneCount, Count: len(values)}
}

// render reads all results: cells joined by ",", rows by " ", sets by "|".
func render(res *Results, cs *charset.Charset) (string, error) {
	var sets []string
	for res.NextResult() {
		var rows []string
		for res.Next() {
			var cells []string
			for i, raw := range res.Values() {
				text, err := res.Columns()[i].Text(raw, cs)
				if err != nil {
					text = "?"
				}
				cells = append(cells, text)
			}
			rows = append(rows, strings.Join(cells, ","))
		}
		sets = append(sets, strings.Join(rows, " "))
	}
	return strings.Join(sets, "|"), res.Close()
}

func query(t testing.TB, c *Conn, sql string) (string, error) {
	t.Helper()
	res, err := c.Query(t.Context(), sql)
	check(t, err)
	return render(res, c.Charset())
}

// wantUsable checks that the next batch gets its own reply.
func wantUsable(t *testing.T, c *Conn) {
	t.Helper()
	if got, err := query(t, c, "select @@spid"); got != "17" || err != nil || c.Broken() {
		t.Fatalf("next batch = %q, %v; broken = %v", got, err, c.Broken())
	}
}

// playback is a connection that ignores writes and reads from memory.
type playback struct {
	net.Conn
	data  []byte
	chunk int // the most that one read returns; 0 for no limit
}

func (p *playback) Read(b []byte) (int, error) {
	if len(p.data) == 0 {
		return 0, io.EOF
	}
	if p.chunk > 0 {
		b = b[:min(len(b), p.chunk)]
	}
	n := copy(b, p.data)
	p.data = p.data[n:]
	return n, nil
}

func (*playback) Write(b []byte) (int, error)      { return len(b), nil }
func (*playback) Close() error                     { return nil }
func (*playback) SetDeadline(time.Time) error      { return nil }
func (*playback) SetReadDeadline(time.Time) error  { return nil }
func (*playback) SetWriteDeadline(time.Time) error { return nil }

const playbackMaxCell = 1 << 20

// replay returns the results of a batch whose reply is the given packets.
func replay(packets []byte, chunk int) *Results {
	c := newConn(&playback{data: packets, chunk: chunk}, charset.UTF8, 0, playbackMaxCell)
	return must(c.Query(context.Background(), "x"))
}

// packetize cuts a message into packets of the given payload size.
func packetize(kind byte, message []byte, payload int) []byte {
	var out bytes.Buffer
	w := newPacketWriter(&out, kind)
	w.size = headerSize + payload
	_ = w.finish(message) // a bytes.Buffer does not fail
	return out.Bytes()
}
