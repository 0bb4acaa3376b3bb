package dbcclog_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
)

func parse(pieces ...string) (records []dbcclog.Record, err error) {
	p := dbcclog.NewParser(func(r *dbcclog.Record) { records = append(records, *r) })
	for _, piece := range pieces {
		p.Feed(piece)
	}
	err = p.Close()
	return records, err
}

func heading(name string, row int) string {
	return fmt.Sprintf("\t%-24s (7,%d)\tsessionid=7,0\n\tattcnt=1 rno=%[2]d op=4 padlen=0 sessionid=7,0 len=64\n\todc_stat=0x0000 (0x0000)\n\tloh_status: 0x0 (0x00000000)\n", name, row)
}

func insert(row []byte) string {
	text := heading("INSERT", 1) + "\tobjid=-5  ptnid=6 pageno=801 offset=32 status=0x0 (0x0000)\n\tcid=0 indid=0\n\told ts=0x0001 0x000017d3  new ts=0x0001 0x000017e1\n\txrow:\n"
	for at := 0; at < len(row); at += 16 {
		var digits, shown string
		for i, b := range row[at:min(at+16, len(row))] {
			if digits += fmt.Sprintf("%02x", b); i%4 == 3 {
				digits += " "
			}
			if b < ' ' || b > '~' {
				b = '.'
			}
			shown += string(rune(b))
		}
		text += fmt.Sprintf("%x (%6d):  %-36s %s\n", 0x10003620d3c+at, at, digits, shown)
	}
	return text
}

var commit = heading("ENDXACT", 2) + "\tendstat=COMMIT time=Dec 31 2026 12:05:09:003PM\n\txstat=0x0 []\nTotal number of log records 2\n"

func TestParser_ValuesCannotPoseAsTheListing(t *testing.T) {
	for _, value := range []string{
		"(    16):  dead  " + "1 (32): beef", "objid=9 pageno=9" + "attcnt=1 xrow:  ", "X (1,1) sessionid=1,1 attcnt=", "padlen= sessionid=", "deadbeef", "  ab", "a",
	} {
		records, err := parse(insert([]byte(value)), commit)
		if err != nil || len(records) != 2 || string(records[0].Row) != value || records[0].Object != -5 || records[0].Page != 801 {
			t.Errorf("%q: %+v, %v", value, records, err)
		}
	}
}

func TestParser_RefusesWhatItDoesNotKnow(t *testing.T) {
	long := insert([]byte(strings.Repeat("0123456789abcdef", 3)))
	lines := strings.SplitAfter(long, "\n")
	for name, listing := range map[string]string{
		"another heading":      long + strings.Replace(commit, "(7,2)", "[7:2]", 1),
		"another first":        strings.Replace(commit, "(7,2)", "[7:2]", 1),
		"a line of the row":    strings.Join(lines[:9], "") + lines[10],
		"half a byte":          strings.Replace(long, "30313233 ", "3031323 ", 1),
		"an end with no state": strings.Replace(commit, "endstat=", "", 1),
		"a number that is not": strings.Replace(long, "pageno=801", "pageno=x", 1),
		"a short timestamp":    strings.Replace(long, "0x000017e1", "0x17e1", 1),
		"no end":               long + strings.Repeat("x", dbcclog.MaxRecord),
	} {
		_, err := parse(listing)
		if _, ok := errors.AsType[*dbcclog.SyntaxError](err); !ok || strings.Contains(err.Error(), "0123") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestParser_EndStates(t *testing.T) {
	for state, want := range map[string][3]bool{"COMMIT": {0: true}, "ABORT": {1: true}, "PREPARE": {2: true}, "NOVEL": {}} {
		got, err := parse(strings.Replace(commit, "COMMIT", state, 1))
		if err != nil || [3]bool{got[0].Committed, got[0].Aborted, got[0].Prepared} != want {
			t.Errorf("%s: %+v, %v", state, got, err)
		}
	}
}

// FuzzParser holds that where a listing is broken makes no difference.
func FuzzParser(f *testing.F) {
	f.Add(insert([]byte("\x01\x00 a row of more than one line"))+commit, uint16(300))
	f.Fuzz(func(t *testing.T, listing string, at uint16) {
		cut := int(at) % (len(listing) + 1)
		whole, wholeErr := parse(listing)
		broken, brokenErr := parse(listing[:cut], "\r\n", listing[cut:])
		if !reflect.DeepEqual(whole, broken) || (wholeErr == nil) != (brokenErr == nil) {
			t.Fatalf("%+v, %v; broken at %d: %+v, %v", whole, wholeErr, cut, broken, brokenErr)
		}
	})
}

func FuzzParser_Row(f *testing.F) {
	f.Add([]byte("(    16):  dead  "))
	f.Fuzz(func(t *testing.T, row []byte) {
		if records, err := parse(insert(row), commit); len(row) > 0 && (err != nil || len(records) != 2 || string(records[0].Row) != string(row)) {
			t.Fatalf("%+v, %v", records, err)
		}
	})
}
