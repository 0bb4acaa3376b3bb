package postgres

import (
	"crypto/tls"
	"math/big"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/syphon-cdc/syphon/internal/change"
)

// The driver's own decoder is the reference.
func FuzzNumeric(f *testing.F) {
	for scale := range uint8(39) {
		f.Add(uint64(0), uint64(scale)*12345, scale, false)
		f.Add(^uint64(0), ^uint64(0), scale, true)
	}
	types := pgtype.NewMap()
	f.Fuzz(func(t *testing.T, hi, lo uint64, scale uint8, neg bool) {
		d := change.Decimal{Neg: neg, Hi: hi, Lo: lo}
		want := string(d.Append(nil, int(scale%39)))
		var n pgtype.Numeric
		if err := types.Scan(pgtype.NumericOID, pgtype.BinaryFormatCode, appendNumeric(nil, d, int(scale%39))[4:], &n); err != nil {
			t.Fatal(err)
		}
		got, _ := new(big.Rat).SetString(n.Int.String() + "e" + strconv.Itoa(int(n.Exp)))
		if exact, _ := new(big.Rat).SetString(want); got.Cmp(exact) != 0 {
			t.Errorf("%s reads back as %s", want, got)
		}
	})
}

func FuzzTypeName(f *testing.F) {
	for _, seed := range []string{"numeric(12,2)", `"a;b".c[]`, "timestamp(3) with time zone", "int, x int", "int)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if !typeName.MatchString(name) {
			return
		}
		depth, quoted := 0, false
		for i, r := range name {
			switch {
			case r == '"':
				quoted = !quoted
			case quoted:
			case r == '(':
				depth++
			case r == ')':
				depth--
			}
			if !quoted && (depth < 0 || r == ',' && depth == 0 || strings.ContainsRune(";'/$\n", r) || strings.HasPrefix(name[i:], "--")) {
				t.Fatalf("%q is admitted", name)
			}
		}
		if depth != 0 || quoted {
			t.Fatalf("%q is admitted", name)
		}
	})
}

type peer struct {
	net.Conn
	address net.Addr
}

func (p peer) RemoteAddr() net.Addr { return p.address }

func TestIsCleartext(t *testing.T) {
	remote := peer{address: &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}}
	if !isCleartext(remote) {
		t.Error("a remote peer with no TLS passed")
	}
	for _, c := range []net.Conn{tls.Client(remote, nil), peer{address: &net.TCPAddr{IP: net.IPv6loopback}}, peer{address: &net.UnixAddr{}}} {
		if isCleartext(c) {
			t.Errorf("%T to %v did not pass", c, c.RemoteAddr())
		}
	}
}

func FuzzReadNumeric(f *testing.F) {
	f.Add(uint64(0), uint64(1230), true, uint8(2), []byte{0, 1, 0, 0, 0, 0, 0, 0, 0, 7})
	f.Add(uint64(1<<62), uint64(1), false, uint8(37), []byte{0, 0, 0x7f, 0xff, 0xc0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, hi, lo uint64, neg bool, digits uint8, junk []byte) {
		d, scale := change.Decimal{Hi: hi >> 2, Lo: lo, Neg: neg && hi>>2|lo != 0}, int(digits%39)
		raw := appendNumeric(nil, d, scale)[4:]
		if got, ok := readNumeric(raw, scale); !ok || got != d {
			t.Fatalf("%v came back as %v", d, got)
		}
		if tenth, last := d.DivMod(10); scale > 0 {
			if got, ok := readNumeric(raw, scale-1); ok != (last == 0) || ok && got != tenth {
				t.Fatalf("%v with a decimal less is %v, %t", d, got, ok)
			}
		}
		readNumeric(junk, scale)
	})
}
