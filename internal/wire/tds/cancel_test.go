package tds

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// block says nothing until it is cancelled.
func block(ctx context.Context, _ *ServerConn) Done {
	<-ctx.Done()
	return Done{}
}

// endless sends rows until it is cancelled.
func endless(ctx context.Context, sc *ServerConn) Done {
	writeInts(sc)
	for rows := slices.Repeat([]byte{RowToken, 1, 0, 0, 0}, 1000); ctx.Err() == nil; {
		sc.WriteRows(rows)
	}
	return Done{}
}

func TestCancel_WhileServerIsSilent(t *testing.T) {
	cause := make(chan error, 1)
	ctx, cancel := context.WithCancel(t.Context())
	c := (&testServer{scripts: map[string]script{"wait": func(ctx context.Context, _ *ServerConn) Done {
		cancel()
		<-ctx.Done()
		cause <- context.Cause(ctx)
		return Done{}
	}}}).connect(t, func(cfg *Config) { cfg.ReadTimeout = time.Minute })
	if err := c.Exec(ctx, "wait"); !errors.Is(err, context.Canceled) {
		t.Fatalf("error = %v", err)
	}
	if err := <-cause; !errors.Is(err, ErrAttention) {
		t.Fatalf("the server saw %v", err)
	}
	if err := c.Exec(ctx, "wait"); !errors.Is(err, context.Canceled) {
		t.Fatalf("with an ended context: %v", err)
	}
	wantUsable(t, c)
}

func TestCancel_InMidResult(t *testing.T) {
	c := (&testServer{scripts: map[string]script{"rows": endless}}).connect(t)
	res := must(c.Query(t.Context(), "rows"))
	if !res.NextResult() || !res.Next() {
		t.Fatal(res.Err())
	}
	_, err := c.Query(t.Context(), "rows")
	wantErrorText(t, err, "busy")
	check(t, res.Close())
	wantUsable(t, c)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	res = must(c.Query(ctx, "rows"))
	for res.NextResult(); res.Next(); {
		cancel()
	}
	if err := res.Close(); !errors.Is(err, context.Canceled) {
		t.Fatalf("error = %v", err)
	}
	wantUsable(t, c)
}

// An attention may cross the end of the reply. The next batch must get its own
// reply whichever comes first.
func TestCancel_RacesWithReply(t *testing.T) {
	c := (&testServer{}).connect(t)
	for i := range 500 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*time.Microsecond/4)
		res, err := c.Query(ctx, "quick")
		if err == nil && i%2 == 0 {
			err = res.Close()
		} else if err == nil {
			err = res.Drain()
		}
		cancel()
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		wantUsable(t, c)
	}
}

func TestCancel_AcknowledgedInHeader(t *testing.T) {
	stream := packetize(packetReply, appendDone(nil, Done{}), 504)
	stream = append(stream, packetNormal, statusLast|statusAttentionAck, 0, 8, 0, 0, 0, 0)
	res := replay(append(stream, packetize(packetReply, intsReply(17), 504)...), 0)
	check(t, res.Close())
	wantUsable(t, res.conn)
}

func TestCancel_NeverAcknowledged(t *testing.T) {
	c := (&testServer{scripts: map[string]script{"hang": func(context.Context, *ServerConn) Done {
		<-t.Context().Done()
		return Done{}
	}}}).connect(t)
	c.attentionTimeout = 20 * time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	res := must(c.Query(ctx, "hang"))
	cancel()
	if err := res.Drain(); !errors.Is(err, context.Canceled) || !c.Broken() {
		t.Fatalf("error = %v, broken = %v", err, c.Broken())
	}
	wantErrorText(t, c.Exec(t.Context(), "x"), "did not acknowledge")
}

func TestCancel_WhileRequestIsStuck(t *testing.T) {
	client, server := net.Pipe()
	defer func() { _ = server.Close() }()
	c := newConn(client, charset.UTF8, 0, playbackMaxCell)
	c.attentionTimeout = 20 * time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = server.Read(make([]byte, 1))
		cancel()
	}()
	if err := c.Exec(ctx, strings.Repeat("x", 1<<20)); !errors.Is(err, context.Canceled) || !c.Broken() {
		t.Fatalf("error = %v, broken = %v", err, c.Broken())
	}
}

func TestReadTimeout(t *testing.T) {
	gone := make(chan struct{})
	c := (&testServer{scripts: map[string]script{"block": func(ctx context.Context, sc *ServerConn) Done {
		defer close(gone)
		return block(ctx, sc)
	}}}).connect(t, func(cfg *Config) { cfg.ReadTimeout = time.Second })
	err := c.Exec(t.Context(), "block")
	wantErrorText(t, err, "silent for 1s")
	if ne, ok := errors.AsType[net.Error](err); !ok || !ne.Timeout() || !c.Broken() {
		t.Fatalf("error = %v, broken = %v", err, c.Broken())
	}
	<-gone // the disconnection ends the server's work
}

func TestConnectTimeout(t *testing.T) {
	addr := listen(t, func(nc net.Conn) { _, _ = io.Copy(io.Discard, nc) })
	_, err := Connect(t.Context(), Config{Addr: addr, Password: testPassword, ConnectTimeout: 50 * time.Millisecond})
	wantErrorText(t, err, "no answer within 50ms")
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("error = %v", err)
	}
}

func TestConn_CloseWithOpenResults(t *testing.T) {
	c := (&testServer{scripts: map[string]script{"rows": endless}}).connect(t)
	res := must(c.Query(t.Context(), "rows"))
	res.NextResult()
	check(t, c.Close())
	if res.Next() || !errors.Is(res.Close(), net.ErrClosed) {
		t.Fatalf("error = %v", res.Err())
	}
	check(t, c.Close())
}
