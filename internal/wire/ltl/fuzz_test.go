package ltl

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"
)

func FuzzParser(f *testing.F) {
	f.Add(orders(1))
	for text := range grammar {
		f.Add([]byte(distribute(9, text)))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		commands, err := parseAll(message)
		if e, ok := errors.AsType[*SyntaxError](err); err != nil && (!ok || e.Offset < 0 || e.Offset > len(message)) {
			t.Fatal(err)
		}
		for _, c := range commands {
			describe(t, c) // fails if Row.Next rejects a row that the parser passed
		}
	})
}

func FuzzRow(f *testing.F) {
	for _, v := range []string{
		"-12", "NULL", "hastext always_rep", tok('%', "-1.50"), tok('(', "$-1.2000"), tok('&', "1e-5"),
		tok('*', "20261020 13:45:56:123"), tok('=', "20240229"), tok('F', "13:45:56.123456"),
	} {
		f.Add([]byte(col("a", v)+" ,"+col("b", "1")), uint8(2))
	}
	f.Fuzz(func(t *testing.T, data []byte, scale uint8) {
		for row := Row(data); len(row) > 0; {
			row.Key()
			_, v, rest, err := row.Next()
			if err != nil {
				return
			}
			if len(rest) >= len(row) {
				t.Fatal("no progress")
			}
			checkConversions(t, v, int(scale))
			row = rest
		}
	})
}

// checkConversions compares with the standard library.
func checkConversions(t *testing.T, v Value, scale int) {
	if neg, hi, lo, ok := v.Decimal(scale); ok {
		got := new(big.Rat).SetFrac(magnitude(hi, lo), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
		if neg {
			got.Neg(got)
		}
		if want, ok := new(big.Rat).SetString(strings.TrimPrefix(string(v.Raw), "$")); !ok || got.Cmp(want) != 0 {
			t.Fatalf("%q reads as %v", v.Raw, got)
		}
	}
	if got, ok := v.Int(); ok {
		if want, ok := new(big.Rat).SetString(string(v.Raw)); !ok || big.NewRat(got, 1).Cmp(want) != 0 {
			t.Fatalf("%q reads as %d", v.Raw, got)
		}
	}
	if got, _ := v.Float(32); math.IsNaN(got) || math.IsInf(got, 0) {
		t.Fatalf("%q reads as %v", v.Raw, got)
	}
	if micros, ok := v.Micros(); ok {
		layout := map[Type]string{DateTime: "20060102 15:04:05", Date: "20060102", Time: "15:04:05"}[v.Type]
		if got := time.UnixMicro(micros).UTC().Format(layout); !bytes.HasPrefix(v.Raw, []byte(got)) {
			t.Fatalf("%q reads as %s", v.Raw, got)
		}
	}
}

func FuzzServe(f *testing.F) {
	requests := slices.Concat(text(`connect source lti "s"."d" 760 passthru`), text("get maintenance user for s.d"), text("get truncation s.d"),
		text("distribute"), packets(packetAttention, 512, nil), packets(packetTokens, 512, []byte{tokenLogout, 0}))
	f.Add(requests, true)
	f.Add(slices.Concat(plainLogin(), requests), false)
	f.Fuzz(func(t *testing.T, input []byte, loginFirst bool) {
		if loginFirst {
			input = slices.Concat(plainLogin(), input)
		}
		conn := script{in: bytes.NewReader(input)}
		err := Serve(&conn, &recorder{})
		asked, _ := countMessages(bytes.NewReader(input), MaxMessage)
		answered, end := countMessages(&conn.out, minPacketSize-headerSize)
		loggedOut := bytes.Contains(input, []byte{tokenLogout})
		if !errors.Is(end, io.EOF) || answered > asked || err == nil && !loggedOut && answered != asked {
			t.Fatalf("%d messages got %d replies, then %v; Serve returned %v", asked, answered, end, err)
		}
	})
}

func countMessages(in io.Reader, limit int) (int, error) {
	r := messageReader{in: bufio.NewReader(in)}
	for n := 0; ; n++ {
		if _, _, err := r.next(limit); err != nil {
			return n, err
		}
	}
}
