package ltl

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const allTypes = `*id=1,c_tiny=255,c_small=-32768,c_big=9223372036854775807,c_bit=1,c_num=123456789e-4,c_dec=420000e-4,` +
	`c_money=12345678e-4,c_smoney=-123400e-4,c_float=3.14159265358979f,c_real=2.5r,c_char=<abc>,c_vchar=<it's ~ "quoted" ~"x>,` +
	`c_uvchar=u0075006e0069,c_dt=2026-10-20T13:45:56.123,c_sdt=2026-10-20T13:45:00,c_date=2026-10-20T00:00:00,` +
	`c_time=1970-01-01T13:45:56,c_bdt=2026-10-20T13:45:56.123456,c_bin=x01020304,c_vbin=xdeadbeef`

func mostlyNull(id int, text string) string {
	return fmt.Sprintf("*id=%d,c_tiny=null,c_small=null,c_big=null,c_bit=0,c_num=null,c_dec=null,c_money=null,c_smoney=null,"+
		"c_float=null,c_real=null,c_char=null,c_vchar=<%s>,c_uvchar=null,c_dt=null,c_sdt=null,c_date=null,c_time=null,"+
		"c_bdt=null,c_bin=null,c_vbin=null", id, text)
}

var captured = map[string][]string{
	"ltl-01": {
		"begin _ins sa",
		"insert dbo payment after *payment_id=10000e-4,account_no=<ACC-0001>,amount=1005000e-4,currency=<EGP>,created_at=2026-10-20T19:08:28.63",
		"commit", "begin rs_logexec sa", "commit", "purge 1516000100070010", "begin _dmpxact", "commit",
		"begin rs_logexec sa", "commit", "begin rs_logexec sa", "commit", "begin rs_logexec sa", "commit",
		"begin rs_logexec sa", "commit", "purge 151600010007002b",
	},
	"ltl-02": {"begin _ins sa", "insert dbo ltl_types after " + allTypes, "commit"},
	"ltl-05": {"begin _upd sa", "update dbo ltl_types before " + allTypes + " after c_money=999900e-4,c_vchar=<updated>", "commit"},
	"ltl-06": {"begin _del sa", "delete dbo ltl_types before " + mostlyNull(2, strings.Repeat("A", 90)), "commit"},
	"ltl-07": {
		"begin _user_transaction sa", "insert dbo ltl_types after " + mostlyNull(6, "rolled back"),
		"undo 166200010009000d 166200010009000e", "rollback",
	},
	"ltl-09a": {"begin _dmpxact", "purge 1662000100090019"},
	"ltl-09b": {"commit"},
	"ltl-10":  {"begin _ins sa", "insert dbo ltl_nopk after a=1,b=<nopk>", "commit"},
	"ltl-12":  {"begin _CREATE_TABLE sa", "commit"},
	"ltl-13": {
		"begin _ins sa",
		"insert dbo payment after *payment_id=5000000000000020000e-4,account_no=<ACC-0002>,amount=2507500e-4,currency=<USD>,created_at=2026-10-20T19:51:06.72",
		"commit",
	},
}

func TestCaptures(t *testing.T) {
	for name, want := range captured {
		t.Run(name, func(t *testing.T) {
			message := capture(t, name)
			commands, err := parseAll(message)
			check(t, err)
			var got []string
			var last OQID
			for _, c := range commands {
				got = append(got, describe(t, c))
				if c.At.ComparePlace(last) <= 0 || c.At.Generation() != 0 || !bytes.Contains(message, []byte("4 "+c.At.String())) {
					t.Errorf("position %s follows %s", c.At, last)
				}
				last = c.At
				if (c.Tx == nil) != (c.Kind == Purge) || c.Tx != nil && !bytes.Contains(message, fmt.Appendf(nil, ",6 0x%s ", c.Tx)) {
					t.Errorf("%s has transaction id %q", c.Kind, c.Tx)
				}
				if c.Kind == Begin && c.Time != beginTime(c.At) {
					t.Errorf("time %d is not the one in position %s", c.Time, c.At)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		})
	}
}

func beginTime(q OQID) int64 {
	days, ticks := binary.BigEndian.Uint32(q[20:]), binary.BigEndian.Uint32(q[24:])
	return time.Date(1900, 1, 1+int(days), 0, 0, 0, 0, time.UTC).UnixMicro() + int64(ticks)*10/3*1000
}

// The message is cut at every byte, and every byte is changed to every other.
func TestHashStaysHidden(t *testing.T) {
	const hash = "c0ffeec0ffeec0ffeec0ffeec0ffeec0ffeec0ffeec0ffeec0ffeec0ffeec0ff"
	message := bytes.Replace(capture(t, "ltl-12"), []byte("0x"+strings.Repeat("0", 64)), []byte("0x"+hash), 1)
	if !bytes.Contains(message, []byte(hash)) {
		t.Fatal("the capture has no hash")
	}
	try := func(damaged []byte) {
		commands, err := parseAll(damaged)
		shown := fmt.Append(nil, err)
		for _, c := range commands {
			shown = slices.Concat(shown, c.Tx, c.Name, c.User, c.Owner, c.Table, c.Before, c.After, []byte(c.At.String()))
		}
		if bytes.Contains(shown, []byte("ffee")) {
			t.Fatalf("%q shows the hash: %s", damaged, shown)
		}
	}
	for i, original := range message {
		try(message[:i])
		for c := range 256 {
			message[i] = byte(c)
			try(message)
		}
		message[i] = original
	}
}

func TestHandshake(t *testing.T) {
	for name, want := range map[string]string{
		"hs-1-login-plain": "login", "hs-1-login-wants": "login", "hs-2": "connect source",
		"hs-3": "get maintenance user", "hs-4": "get truncation", "hs-5": "logout", "ltl-01": "",
	} {
		payload := capture(t, name)
		if got, ok := Handshake(payload); got != want || ok != (want != "") {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
		if got, ok := Handshake(append(payload, capture(t, "ltl-10")...)); ok {
			t.Errorf("%s with changes after it passes as %q", name, got)
		}
	}
}
