package broker

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func TestReadRequest_RefusesByTheHeadAlone(t *testing.T) {
	for want, r := range map[string]request{
		"a path must":     {op: opStat, path: strings.Repeat("p", longestPath+1)},
		"no known kind":   {op: 9, path: "/p"},
		"1 to 1024 range": {op: opRead, path: "/p", size: 1, offsets: make([]int64, mostRanges+1)},
		"bytes in all":    {op: opRead, path: "/p", size: mostBytes/2 + 1, offsets: make([]int64, 2)},
	} {
		_, err := readRequest(bytes.NewReader(r.encode()[:requestHead]))
		if _, refused := errors.AsType[*refusal](err); !refused || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzReadRequest(f *testing.F) {
	f.Add((&request{op: opStat, path: "/d/data.dat"}).encode())
	f.Add((&request{op: opRead, path: "/d/data.dat", size: 2048, offsets: []int64{0, 4096}}).encode())
	f.Add((&request{op: opRead, path: "/d", size: 1, offsets: []int64{-1, farthest + 1}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := readRequest(bytes.NewReader(data))
		if err != nil {
			return
		}
		if !bytes.HasPrefix(data, r.encode()) || int64(r.size)*int64(len(r.offsets)) > mostBytes || len(r.path) > longestPath {
			t.Fatalf("%x was taken as %+v", data, r)
		}
		for _, offset := range r.offsets {
			if offset < 0 || offset+int64(r.size) < 0 {
				t.Fatalf("the offset %d was taken", offset)
			}
		}
	})
}

func FuzzReadReply(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x04page"))
	f.Add([]byte("\x03\x00\x00\x00\x04\x1b[2J"))
	f.Add([]byte("\x02\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if body, err := readReply(bytes.NewReader(data), 4); err == nil && len(body) != 4 || err != nil && strings.ContainsAny(err.Error(), "\x1b\n") {
			t.Fatalf("%x gave %q, %q", data, body, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	identity, err := ParseIdentity(NewKey())
	if err != nil {
		f.Fatal(err)
	}
	text, _ := identity.NewCode()
	for _, seed := range []string{text, identity.Fingerprint().String(), "ASE1", "[::1]:07003", "::1", "a:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := parseCode(text); err == nil {
			_, _ = c.server(), c.key()
		}
		if once, err := ParseFingerprint(text); err == nil {
			if twice, _ := ParseFingerprint(once.String()); twice != once {
				t.Fatalf("%q gave %s, and then %s", text, once, twice)
			}
		}
		for _, port := range []string{"", Port} {
			if once, err := ParseAddress(text, port); err == nil {
				if twice, _ := ParseAddress(once, port); twice != once {
					t.Fatalf("%q gave %q, and then %q", text, once, twice)
				}
			}
		}
	})
}

func TestApplication_NeedsBothKeys(t *testing.T) {
	own, _ := ParseIdentity(NewKey())
	other, _ := ParseIdentity(NewKey())
	text, _ := other.NewCode()
	c, _ := parseCode(text)
	if applicant, good := c.apply(own, "ase1:7003").Verify(); !good || applicant != own.Fingerprint() {
		t.Fatalf("a good application gave %s, %t", applicant, good)
	}
	for name, alter := range map[string]func(*Application){
		"another address":         func(a *Application) { a.Address = "ase2:7003" },
		"a key that it has not":   func(a *Application) { a.Signature = sign(other.key, a.signed()) },
		"a ticket without a code": func(a *Application) { a.TicketSignature = a.Signature },
	} {
		a := c.apply(own, "ase1:7003")
		alter(a)
		if _, good := a.Verify(); good {
			t.Errorf("an application with %s was taken", name)
		}
	}
}
