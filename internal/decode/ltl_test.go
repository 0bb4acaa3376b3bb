package decode

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

type file struct{ name, payload string }

// captures reads the files of real traffic whose names start with each prefix.
func captures(t *testing.T, prefixes ...string) (files []file) {
	t.Helper()
	for _, prefix := range prefixes {
		paths, _ := filepath.Glob("../../../shared/captures/ltl/" + prefix + "*.bin")
		if len(paths) == 0 && os.Getenv("CI") == "true" {
			t.Fatalf("capture %s is missing", prefix)
		} else if len(paths) == 0 {
			t.Skipf("capture %s is missing", prefix)
		}
		for _, path := range paths {
			payload, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, file{filepath.Base(path), string(payload)})
		}
	}
	return files
}

var position = regexp.MustCompile(`,"position":"0x[0-9a-f]{64}:\d+"`)

// run returns the lines without their positions, which must differ, and the notes.
func run(t *testing.T, charsetName string, files ...file) (lines, notes string, err error) {
	t.Helper()
	cs, err := charset.Lookup(charsetName)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	d := NewLTL(&out, cs, func(note string) { notes += note + "\n" })
	for _, f := range files {
		if err = d.Read(f.name, []byte(f.payload)); err != nil {
			break
		}
	}
	d.Finish()
	seen := map[string]bool{"": true}
	for line := range strings.Lines(out.String()) {
		at := position.FindString(line)
		if !json.Valid([]byte(line)) || seen[at] {
			t.Errorf("bad line %s", line)
		}
		seen[at] = true
	}
	return position.ReplaceAllString(out.String(), ""), notes, err
}

func line(op, table, before, after string) string {
	return fmt.Sprintf(`{"op":%q,"table":%q,"before":%s,"after":%s}`+"\n", op, table, before, after)
}

func TestCaptures(t *testing.T) {
	const allTypes = `{"id":1,"c_tiny":255,"c_small":-32768,"c_big":"9223372036854775807","c_bit":1,"c_num":"12345.6789","c_dec":"42",` +
		`"c_money":"1234.5678","c_smoney":"-12.3400","c_float":3.14159265358979,"c_real":2.5,"c_char":"abc","c_vchar":"it's ~ \"quoted\" ~\"x",` +
		`"c_uvchar":"uni","c_dt":"2026-10-20T13:45:56.123","c_sdt":"2026-10-20T13:45:00","c_date":"2026-10-20","c_time":"13:45:56",` +
		`"c_bdt":"2026-10-20T13:45:56.123456","c_bin":"0x01020304","c_vbin":"0xdeadbeef"}`
	first := line("insert", "dbo.payment", "null", `{"payment_id":"1","account_no":"ACC-0001","amount":"100.5","currency":"EGP","created_at":"2026-10-20T19:08:28.630"}`)
	middle := line("insert", "dbo.ltl_types", "null", allTypes) +
		line("update", "dbo.ltl_types", allTypes, strings.NewReplacer(`"1234.5678"`, `"99.9900"`, `it's ~ \"quoted\" ~\"x`, "updated").Replace(allTypes)) +
		line("delete", "dbo.ltl_types", `{"id":2,"c_tiny":null,"c_small":null,"c_big":null,"c_bit":0,"c_num":null,"c_dec":null,"c_money":null,`+
			`"c_smoney":null,"c_float":null,"c_real":null,"c_char":null,"c_vchar":"`+strings.Repeat("A", 90)+`","c_uvchar":null,"c_dt":null,`+
			`"c_sdt":null,"c_date":null,"c_time":null,"c_bdt":null,"c_bin":null,"c_vbin":null}`, "null") +
		line("insert", "dbo.ltl_nopk", "null", `{"a":1,"b":"nopk"}`)
	last := line("insert", "dbo.payment", "null", `{"payment_id":"500000000000002","account_no":"ACC-0002","amount":"250.75","currency":"USD","created_at":"2026-10-20T19:51:06.720"}`)
	for _, tc := range []struct {
		prefixes []string
		want     string
		note     string
		notes    int
	}{
		{[]string{"ltl-"}, first + middle + last, "", 0},
		{[]string{"hs-", "ltl-", "ltl-"}, first + middle + last, "skipped", 6},
		{[]string{"ltl-13", "ltl-01"}, last + first, "", 0},
		{[]string{"ltl-09a"}, "", "left open", 1},
		{[]string{"ltl-09b"}, "", "began before", 1},
	} {
		got, notes, err := run(t, "iso_1", captures(t, tc.prefixes...)...)
		if got != tc.want || err != nil {
			t.Errorf("%s: got %v and\n%swant\n%s", tc.prefixes, err, got, tc.want)
		}
		if strings.Count(notes, "\n") != tc.notes || !strings.Contains(notes, tc.note) || strings.Contains(notes, "xxx") {
			t.Errorf("%s: got the notes\n%s", tc.prefixes, notes)
		}
	}
}

func tok(marker, payload string) string {
	return fmt.Sprintf("~%s%c%s", marker, '!'+len(payload), payload)
}

func at(row int) string { return fmt.Sprintf("0x%028x%036x", row, 0) }

// command is one of transaction tx, at a row of the log.
func command(row, tx int, text string) string {
	return fmt.Sprintf("distribute 4 %s,6 0x%02x %s ", at(row), tx, text)
}

func applied(function, rest string) string {
	return `applied owner =~"$dbo ~""t.` + tok("!", function) + " " + rest
}

const begin, commit = "begin transaction", "commit transaction"

func insert(id int) string { return applied("rs_insert", fmt.Sprintf("yielding after ~G#id=%d", id)) }

func move(from, to int, v string) string {
	return applied("rs_update", fmt.Sprintf(`yielding before ~G#id=%d ,~$"v=%s after ~G#id=%d`, from, v, to))
}

// alone is a transaction with nothing between its commands.
func alone(commands ...string) (message string) {
	for i, text := range append(append([]string{begin}, commands...), commit) {
		message += command(i+1, 1, text)
	}
	return message
}

func TestTransactions(t *testing.T) {
	inserted := func(id int) string { return line("insert", "dbo.t", "null", fmt.Sprintf(`{"id":%d}`, id)) }
	gone := func(id, v int) string { return line("delete", "dbo.t", fmt.Sprintf(`{"id":%d,"v":%d}`, id, v), "null") }
	come := func(id, v int) string { return line("insert", "dbo.t", "null", fmt.Sprintf(`{"id":%d,"v":%d}`, id, v)) }
	for name, tc := range map[string]struct{ message, want, note string }{
		"commit order": {
			command(1, 1, begin) + command(2, 2, begin) + command(3, 1, insert(1)) + command(4, 2, insert(2)) + command(5, 2, commit) + command(6, 1, commit),
			inserted(2) + inserted(1), "",
		},
		"savepoint":  {alone(insert(2), insert(3), insert(4), "rollback to "+at(3), insert(6)), inserted(2) + inserted(6), ""},
		"undo one":   {alone(insert(2), insert(3), insert(4), "rollback "+at(3)), inserted(2) + inserted(4), ""},
		"undo range": {alone(insert(2), insert(3), insert(4), "rollback from "+at(2)+" to "+at(3)), inserted(4), ""},
		"rollback":   {command(1, 1, begin) + command(2, 1, insert(1)) + command(3, 1, "rollback transaction"), "", ""},
		"purge": {
			command(1, 1, begin) + command(2, 2, begin) + command(3, 1, insert(1)) + command(4, 2, insert(2)) +
				command(5, 0, "purge open_xact to "+at(2)) + command(6, 2, commit),
			inserted(2), "was purged; changes not printed: 1",
		},
		"sent again":   {command(1, 1, begin) + command(2, 1, insert(1)) + alone(insert(1), insert(2)) + alone(insert(1), insert(2)), inserted(1) + inserted(2), ""},
		"other origin": {command(1, 2, begin) + command(2, 2, insert(7)) + command(4, 2, commit) + alone(insert(1)), inserted(7) + inserted(1), ""},
		"no begin":     {command(2, 1, insert(1)) + command(3, 1, commit), inserted(1), "may be missing"},
		"left open":    {command(1, 1, begin) + command(2, 1, insert(1)), "", "left open"},
		"same key":     {alone(move(1, 1, "7")), line("update", "dbo.t", `{"id":1,"v":7}`, `{"id":1,"v":7}`), ""},
		"keys shift":   {alone(move(1, 2, "7"), move(2, 3, "8"), insert(1)), gone(1, 7) + gone(2, 8) + come(2, 7) + come(3, 8) + inserted(1), ""},
		"moved twice":  {alone(move(1, 2, "7"), move(2, 3, "7")), gone(1, 7) + come(2, 7) + gone(2, 7) + come(3, 7), ""},
		"truncate":     {alone(applied("rs_truncate", "yielding"), "dump database db"), line("truncate", "dbo.t", "null", "null"), ""},
		"partition":    {alone(applied("rs_truncate", `~""p yielding`)), "", "partitions of table"},
		"procedure":    {alone("execute repfunc ~!\"p"), "", `procedure "p"`},
		"long value": {
			alone(applied("rs_datarow_for_writetext", `yielding datarow ~G#id=1 ,~$"v=hastext always_rep`), applied("rs_writetext", `append first last ~$"v=~.!!#hi`)),
			line("update", "dbo.t", `{"id":1}`, `{"id":1},"unavailable":["v"]`), "",
		},
	} {
		got, notes, err := run(t, "iso_1", file{"f", tc.message})
		if got != tc.want || err != nil || !strings.Contains(notes, tc.note) || strings.Count(notes, "\n") != min(len(tc.note), 1) {
			t.Errorf("%s: got %v, the notes %q and\n%swant\n%s", name, err, notes, got, tc.want)
		}
	}
}

func withValue(v string) file {
	return file{"f", alone(applied("rs_insert", `yielding after ~$"v=`+v))}
}

func TestValues(t *testing.T) {
	for v, want := range map[string]string{
		"2147483647": "2147483647", "2147483648": `"2147483648"`, "-2147483648": "-2147483648", "-2147483649": `"-2147483649"`,
		"18446744073709551615": `"18446744073709551615"`,

		tok("%", "100."):                     `"100"`,
		tok("%", "-.5"):                      `"-0.5"`,
		tok("'", "0.100000001490116"):        "0.1",
		tok("&", "1e+300"):                   "1e+300",
		tok(`"`, "\x80\\\n\x00"):             `"€\\\n\u0000"`,
		tok("6", "\xd8\x3d\xde\x00"):         `"😀"`,
		tok(",", ""):                         `"0x"`,
		tok("*", "17530101 00:00:00:003"):    `"1753-01-01T00:00:00.003"`,
		tok("E", "00010101 00:00:00.000010"): `"0001-01-01T00:00:00.000010"`,
	} {
		if got, _, err := run(t, "cp1252", withValue(v)); got != line("insert", "dbo.t", "null", `{"v":`+want+"}") || err != nil {
			t.Errorf("%q: got %s, %v", v, got, err)
		}
	}
}

func TestFaults(t *testing.T) {
	for v, want := range map[string]string{
		"~Z!":                  "offset 252, position " + at(2) + ": unknown marker 'Z'",
		tok(`"`, "secret\xff"): "offset 105, position " + at(2) + `: table "dbo.t": column "v" is not valid utf8`,
		tok("6", "secret!"):    "not valid UTF-16",
		tok("%", "secret"):     "not a valid number",
		tok("&", "secret"):     "not a valid number",
		tok("=", "secret"):     "not a valid date",
	} {
		_, _, err := run(t, "utf8", withValue(v))
		if text := fmt.Sprint(err); !strings.HasPrefix(text, "f: ") || !strings.Contains(text, want) || strings.Contains(text, "secret") {
			t.Errorf("%q: got %v", v, err)
		}
	}
	if got, _, err := run(t, "utf8", file{"f", alone(insert(1)) + "distribute"}); got == "" || err == nil {
		t.Errorf("got %q before %v", got, err)
	}
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, os.ErrClosed }

func TestFailedWrite(t *testing.T) {
	if err := NewLTL(closedPipe{}, charset.UTF8, func(string) {}).Read("f", []byte(alone(insert(1)))); !errors.Is(err, os.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
