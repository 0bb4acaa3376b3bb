package tds

import (
	"bytes"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

func formatOf(token byte, specs ...ColumnSpec) []byte {
	var cols []Column
	for _, s := range specs {
		cols = append(cols, s.Column(ClientCapabilities()))
	}
	return appendFormat(nil, token, cols, charset.UTF8, 255)
}

func intsReply(v byte) []byte {
	return appendDone(append(formatOf(tokenRowFmt2, ColumnSpec{Type: Int}), RowToken, v, 0, 0, 0), Done{})
}

// everyTypeReply is one wide result set, with a row of values and one of NULLs.
func everyTypeReply() (reply []byte, want string) {
	var specs []ColumnSpec
	var values []string
	row, nulls := []byte{RowToken}, []byte{RowToken}
	for _, tc := range typeCases {
		tc.spec.Nullable = true
		col := tc.spec.Column(ClientCapabilities())
		specs, values = append(specs, tc.spec), append(values, tc.values[0])
		row, nulls = appendText(row, tc.spec, &col, tc.values[0]), col.AppendNull(nulls)
	}
	return appendDone(slices.Concat(formatOf(tokenRowFmt2, specs...), row, nulls), Done{}),
		strings.Join(values, ",") + " NULL" + strings.Repeat(",NULL", len(values)-1)
}

func TestResults_TokensStraddlePackets(t *testing.T) {
	reply, want := everyTypeReply()
	for payload := 1; payload < 40; payload++ {
		for _, chunk := range []int{0, 1, 7, 100} {
			if got, err := render(replay(packetize(packetReply, reply, payload), chunk), charset.UTF8); got != want || err != nil {
				t.Fatalf("packets of %d, reads of %d: %q, %v", payload, chunk, got, err)
			}
		}
	}
}

func TestResults_Truncated(t *testing.T) {
	reply, _ := everyTypeReply()
	packets := packetize(packetReply, reply, 504)
	for n := range len(packets) {
		res := replay(packets[:n], 0)
		if err := res.Drain(); !errors.Is(err, io.ErrUnexpectedEOF) || !res.conn.Broken() {
			t.Fatalf("connection closed after %d bytes: %v", n, err)
		}
	}
	for n := range len(reply) {
		err := replay(packetize(packetReply, reply[:n], 504), 0).Drain()
		if _, ok := errors.AsType[*ProtocolError](err); !ok {
			t.Fatalf("message ended after %d bytes: %v", n, err)
		}
	}
}

func TestResults_Malformed(t *testing.T) {
	done := appendDone(nil, Done{})
	format := func(c Column) []byte { return appendFormat(nil, tokenRowFmt, []Column{c}, charset.UTF8, 30) }
	for want, reply := range map[string][]byte{
		"at byte 9 of the message: unknown token 0xA8": append(appendDone(nil, Done{Status: DoneMore}), 0xA8, 0, 0),
		"a row outside a result set":                   {RowToken, 1},
		"parameters without a format":                  {tokenParams, 1},
		"token 0xAD in the reply to a batch":           {tokenLoginAck, 0, 0},
		"malformed message":                            {tokenEED, 2, 0, 1, 2},
		"malformed ENVCHANGE":                          {tokenEnvChange, 2, 0, 1, 9},
		"above the limit of 8388608":                   {tokenRowFmt2, 0xFF, 0xFF, 0xFF, 0xFF},
		"cannot hold 65535 columns":                    {tokenRowFmt, 2, 0, 0xFF, 0xFF},
		"data follows the end":                         slices.Concat(done, done),
		"not asked for":                                appendDone(nil, Done{Status: DoneAttention}),
		`("x"): unknown data type 0xA3`:                format(Column{Name: "x", Wire: 0xA3}),
		"precision 5 and scale 6":                      format(Column{Wire: WireNumeric, Precision: 5, Scale: 6}),
		"cannot have 3 bytes":                          append(format(Column{Wire: WireIntN}), RowToken, 3, 1, 2, 3),
		"cannot have 200 bytes":                        slices.Concat(format(Column{Wire: WireNumeric}), []byte{RowToken, 200}, make([]byte, 200)),
		"4294967295 bytes, above the limit":            append(format(Column{Wire: WireLongChar}), RowToken, 0xFF, 0xFF, 0xFF, 0xFF),
	} {
		res := replay(packetize(packetReply, slices.Concat(reply, done), 504), 0)
		_, err := render(res, charset.UTF8)
		wantErrorText(t, err, want)
		if _, ok := errors.AsType[*ProtocolError](err); !ok || !res.conn.Broken() {
			t.Errorf("%v: not a protocol error, or the connection is still in use", err)
		}
	}
}

func TestResults_OtherTokens(t *testing.T) {
	const oldInfo = "\xAB\x11\x00" + "\x45\x16\x00\x00\x01\x00" + "\x02\x00hi" + "\x02SV\x01p\x07\x00"
	reply := slices.Concat(
		formatOf(tokenRowFmt, ColumnSpec{Type: Int}, ColumnSpec{Type: Text}),
		[]byte("\xAE\x02\x00\x00\x00"+"\xA9\x01\x00\x01"+"\x22\x04\x00\x00\x00\x01\x00\x01\x00"), // CONTROL, ORDERBY, ORDERBY2
		[]byte("\xD1\x01\x00\x00\x00"+lobPrefix+"\x00\x00\x00\x00"),                              // text that was updated to NULL
		appendMessage(nil, &Error{Number: 3621, Severity: 10, Message: "with parameters"}, "SV", charset.UTF8),
		formatOf(tokenParamFmt, ColumnSpec{Type: VarChar, Length: 9}), []byte("\xD7\x03key"),
		[]byte(oldInfo),
		[]byte("\xD1\x02\x00\x00\x00\x00"),
		appendDone(nil, Done{Kind: DoneInProc}),
		[]byte("\x79\x00\x00\x00\x00"),
		appendDone(nil, Done{Kind: DoneProc}),
	)
	for _, chunk := range []int{0, 1} {
		res := replay(packetize(packetReply, reply, 504), chunk)
		if got, err := render(res, charset.UTF8); got != "1,NULL 2,NULL" || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
		want := Error{Number: 5701, State: 1, Line: 7, Message: "hi", Server: "SV", Procedure: "p"}
		if m := res.Messages(); len(m) != 2 || m[0].Number != 3621 || m[1] != want {
			t.Fatalf("messages = %+v", m)
		}
	}
}

func TestResults_SeveralSets(t *testing.T) {
	c := (&testServer{scripts: map[string]script{"sets": func(_ context.Context, sc *ServerConn) Done {
		sc.WriteDone(Done{})
		sc.WriteDone(writeInts(sc, 1, 2))
		sc.WriteDone(writeInts(sc))
		for range maxMessages + 5 {
			sc.WriteMessage(&Error{Message: "print"})
		}
		sc.WriteReturnStatus(0)
		return writeInts(sc, 3, 4, 5)
	}}}).connect(t)
	if got, err := query(t, c, "sets"); got != "1 2||3 4 5" || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
	res := must(c.Query(t.Context(), "sets"))
	if res.Next() {
		t.Fatal("a row before the first result set")
	}
	for range 3 {
		res.NextResult()
	}
	if !res.Next() || res.Columns()[0].Int(res.Values()[0]) != 3 || len(res.Messages()) != maxMessages {
		t.Fatalf("after skipping: %v, %d messages", res.Err(), len(res.Messages()))
	}
	check(t, res.Drain())
}

func TestResults_ServerError(t *testing.T) {
	deadlock := Error{Number: 1205, State: 2, Severity: 13, Line: 4, Message: "Deadlock à deux.", Procedure: "trg", Server: "SIM"}
	cancelled := make(chan error, 1)
	c := (&testServer{charset: must(charset.Lookup("cp850")), scripts: map[string]script{
		"deadlock": func(ctx context.Context, sc *ServerConn) Done {
			writeInts(sc, 1)
			sc.WriteMessage(&deadlock)
			sc.WriteDone(Done{Status: DoneError})
			sc.WriteMessage(&Error{Number: 208, Severity: 16})
			defer func() { cancelled <- ctx.Err() }()
			return writeInts(sc, make([]int64, 100_000)...)
		},
		"mute": func(context.Context, *ServerConn) Done { return Done{Status: DoneError} },
		"fatal": func(_ context.Context, sc *ServerConn) Done {
			sc.WriteMessage(&Error{Number: 605, Severity: 21})
			return Done{Status: DoneError}
		},
	}}).connect(t)

	got, err := query(t, c, "deadlock")
	if e := wantServerError(t, err, 1205); got != "1" || *e != deadlock {
		t.Fatalf("got %q, %+v", got, *e)
	}
	check(t, <-cancelled)
	wantUsable(t, c)
	wantErrorText(t, c.Exec(t.Context(), "mute"), "gave no reason")
	wantUsable(t, c)
	if e := wantServerError(t, c.Exec(t.Context(), "fatal"), 605); !c.Broken() {
		t.Fatalf("the connection outlived %v", e)
	}
}

func TestResults_HugeValue(t *testing.T) {
	const size = 200 << 20
	piece := bytes.Repeat([]byte("0123456789abcdef"), 4096)
	c := (&testServer{scripts: map[string]script{"huge": func(_ context.Context, sc *ServerConn) Done {
		sc.WriteColumns([]Column{sc.Column(ColumnSpec{Type: Text})})
		sc.WriteRows(le.AppendUint32([]byte("\xD1"+lobPrefix), size))
		for range size / len(piece) {
			sc.WriteRows(piece)
		}
		return Done{}
	}}}).connect(t)

	var before, during, after runtime.MemStats
	runtime.ReadMemStats(&before)
	res := must(c.Query(t.Context(), "huge"))
	if !res.NextResult() || !res.Next() || bytes.Count(res.Values()[0], piece) != size/len(piece) {
		t.Fatalf("the value did not arrive whole: %v", res.Err())
	}
	runtime.ReadMemStats(&during)
	check(t, res.Drain())
	runtime.GC()
	runtime.ReadMemStats(&after)
	if spent := during.TotalAlloc - before.TotalAlloc; spent > size*11/10 || after.HeapAlloc > before.HeapAlloc+size/10 {
		t.Errorf("allocated %d MB, and holds %d MB afterwards", spent>>20, after.HeapAlloc>>20)
	}
	wantUsable(t, c)
}
