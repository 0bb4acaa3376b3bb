package ase

import (
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
)

// Clients that have met real servers must read from the simulator what ours reads.

const jtdsJar = "/usr/share/java/jtds.jar"

// everyType has a low and a high value of each type, written as our client prints it.
var everyType = []struct{ typ, low, high string }{
	{"bit", "0", "1"}, {"tinyint", "0", "255"}, {"smallint", "-32768", "32767"}, {"int", "-2147483648", "2147483647"},
	{"bigint", "-9223372036854775808", "9223372036854775807"}, {"unsigned smallint", "0", "65535"},
	{"unsigned int", "0", "4294967295"}, {"unsigned bigint", "0", "18446744073709551615"},
	{"numeric(38,10)", "-9999999999999999999999999999.9999999999", "0.0000000001"}, {"decimal(5,2)", "-0.05", "999.99"},
	{"money", "-922337203685477.5808", "922337203685477.5807"}, {"smallmoney", "-214748.3648", "214748.3647"},
	{"real", "-3.4028235e+38", "0.1"}, {"float", "-1.7976931348623157e+308", "0.1"},
	{"char(3)", "'abc'", "'éa'"}, {"varchar(400)", "' '", "'" + strings.Repeat("grève", 60) + "'"},
	{"nchar(1)", "'abc'", "'中'"}, {"nvarchar(4)", "'a'", "'中文'"}, {"sysname", "'a'", "'b'"},
	{"unichar(2)", "'ab'", "'😀'"}, {"univarchar(9)", "'a'", "'中😀'"}, {"text", "' '", "'grève'"}, {"unitext", "'a'", "'中😀'"},
	{"binary(2)", "0x0001", "0xffff"}, {"varbinary(9)", "0x00", "0xcafebabe"}, {"image", "0x00", "0x0100"},
	{"date", "'0001-01-01'", "'9999-12-31'"}, {"time", "'00:00:00.003'", "'23:59:59.993'"},
	{"bigtime", "'00:00:00.000001'", "'23:59:59.993000'"}, {"smalldatetime", "'1900-01-01 00:00:00'", "'2079-06-06 23:59:00'"},
	{"datetime", "'1753-01-01 00:00:00.003'", "'9999-12-31 23:59:59.993'"},
	{"bigdatetime", "'1753-01-01 00:00:00.000001'", "'9999-12-31 23:59:59.993000'"},
}

// everyTypeServer serves a table with every type, not null and null. It returns the rows as our client reads them.
func everyTypeServer(t *testing.T, opts Options) (*fixture, [][]string) {
	var columns []string
	var rows [3][]string
	for i, c := range everyType {
		columns = append(columns, fmt.Sprintf("c%d %s", i, c.typ), fmt.Sprintf("n%d %s null", i, c.typ))
		rows[0], rows[1], rows[2] = append(rows[0], c.low, c.low), append(rows[1], c.high, c.high), append(rows[2], c.low, "NULL")
	}
	columns[1], rows[2][1] = "n0 bit", "0" // a bit is never NULL
	script := "create table t (" + strings.Join(columns, ", ") + ")"
	for _, row := range rows {
		script += "\ninsert t values (" + strings.Join(row, ", ") + ")"
	}
	f := start(t, opts, script)
	read, _, err := f.connect().rows(t.Context(), "select * from t")
	if must(t, err); len(read) != len(rows) {
		t.Fatalf("read %d rows", len(read))
	}
	for i, row := range rows {
		for j, written := range row {
			if read[i][j] != strings.Trim(written, "'") {
				t.Errorf("%s: wrote %s, read %s", columns[j], written, read[i][j])
			}
		}
	}
	return f, read
}

// peer describes how a client prints what it has read.
type peer struct {
	layout    string
	precision time.Duration
	null      string
	blank     string // a single blank, which is also how ASE stores the empty string
}

func (p peer) same(typ, theirs, ours string) bool {
	switch {
	case ours == "NULL":
		return theirs == p.null
	case ours == " ":
		return theirs == p.blank
	case typ == "real" || typ == "float":
		size := map[string]int{"real": 32, "float": 64}[typ]
		a, errA := strconv.ParseFloat(theirs, size)
		b, errB := strconv.ParseFloat(ours, size)
		return errA == nil && errB == nil && a == b
	case typ == "unitext" && theirs != ours: // a client without the type gets an image of UTF-16
		return theirs == hex.EncodeToString(datum.AppendUTF16(nil, ours))
	case strings.Contains(typ, "date") || strings.Contains(typ, "time"):
		// A year without its leading zeros, and a time on some day of the client's choosing, are the same values.
		theirs = strings.NewReplacer(" 1 1 ", " 1 0001 ", "1970-01-01", "1900-01-01").Replace(theirs)
		if strings.HasPrefix(theirs, "1-") {
			theirs = "000" + theirs
		}
		a, errA := time.Parse(p.layout, theirs)
		if typ == "date" {
			ours += " 00:00:00"
		} else if !strings.Contains(typ, "date") {
			ours = "1900-01-01 " + ours
		}
		b, errB := time.Parse(time.DateTime, ours)
		return errA == nil && errB == nil && a.Equal(b.Truncate(p.precision))
	}
	return theirs == strings.TrimPrefix(ours, "0x")
}

func (p peer) compare(t *testing.T, output string, ours [][]string) {
	t.Helper()
	lines := strings.Split(strings.TrimSuffix(output, "\n"), "\n")
	if len(lines) != len(ours) {
		t.Fatalf("want %d rows in %q", len(ours), output)
	}
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		if len(cells) != len(ours[i]) {
			t.Fatalf("want %d cells in %q", len(ours[i]), line)
		}
		for j, cell := range cells {
			if typ := everyType[j/2].typ; !p.same(typ, cell, ours[i][j]) {
				t.Errorf("%s: it reads %q, and we read %q", typ, cell, ours[i][j])
			}
		}
	}
}

func (f *fixture) freeTDS(settings, input, program string, args ...string) string {
	t := f.t
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		missing(t, program+" (freetds-bin)")
	}
	host, port, _ := net.SplitHostPort(f.addr)
	conf := filepath.Join(t.TempDir(), "freetds.conf")
	must(t, os.WriteFile(conf, fmt.Appendf(nil, "[sim]\nhost = %s\nport = %s\ntds version = 5.0\nclient charset = UTF-8\n%s\n", host, port, settings), 0o600))
	cmd := exec.CommandContext(t.Context(), program, append(args, "-S", "sim", "-U", "sa", "-P", "sybase")...)
	cmd.Env, cmd.Stdin = append(os.Environ(), "FREETDSCONF="+conf, "LC_ALL=C.UTF-8"), strings.NewReader(input)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s%s", program, err, out, &stderr)
	}
	return string(out)
}

func TestTsql_WithEncryptedPassword(t *testing.T) {
	f, ours := everyTypeServer(t, Options{RequireEncryptedPassword: true})
	out := f.freeTDS("encryption = require", "select * from t\ngo\n", "tsql", "-o", "fhq")
	peer{"Jan _2 2006 03:04PM", time.Minute, "NULL", " "}.compare(t, out, ours)
}

func TestFreebcp(t *testing.T) {
	f, ours := everyTypeServer(t, Options{})
	file := filepath.Join(t.TempDir(), "out")
	f.freeTDS("", "", "freebcp", "demo.dbo.t", "out", file, "-c")
	out, err := os.ReadFile(file)
	must(t, err)
	peer{time.DateTime, time.Millisecond, "", " "}.compare(t, string(out), ours)
}

func (f *fixture) jTDS(properties, sql string) string {
	f.t.Helper()
	_, noJar := os.Stat(jtdsJar)
	if _, err := exec.LookPath("java"); err != nil || noJar != nil {
		missing(f.t, "a JDK or jTDS (libjtds-java)")
	}
	url := "jdbc:jtds:sybase://" + f.addr + "/demo" + properties
	out, err := exec.CommandContext(f.t.Context(), "java", "-Duser.timezone=UTC", "-cp", jtdsJar, "testdata/Read.java", url, sql).CombinedOutput()
	if err != nil {
		f.t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestJTDS(t *testing.T) {
	f, ours := everyTypeServer(t, Options{})
	peer{time.DateTime, time.Millisecond, "NULL", ""}.compare(t, f.jTDS("", "select * from t"), ours)
}

func TestJTDS_NamesAnotherCharset(t *testing.T) {
	f := start(t, Options{Charset: "cp850"}, "create table t (c varchar(5)) insert t values ('grève')")
	if got := f.jTDS(";charset=utf8", "select c, convert(varbinary(5), c) from t where c = 'gr' + char(138) + 've'"); got != "grève\t67728a7665\n" {
		t.Errorf("got %q", got)
	}
}
