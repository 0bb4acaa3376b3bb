package selftest

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf16"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

var valueCases = []testCase{
	{"integers", "bit and the integer types arrive unchanged", edges(integers)},
	{"decimals", "numeric, decimal and money keep every digit", edges(decimals)},
	{"floats", "real and float keep every bit", edges(floats)},
	{"times", "dates and times keep their ticks and microseconds", edges(times)},
	{"strings", "char and varchar are padded and trimmed as documented", edges(texts)},
	{"unicode", "unichar and univarchar arrive unchanged, surrogate pairs too", edges(unicodeTexts)},
	{"binary", "binary and varbinary are padded and trimmed as documented", edges(binaries)},
	{"long-values", "text, unitext and image arrive whole beyond 32 KB", edges(longValues)},
	{"row-version", "a timestamp column arrives as the server has it", rowVersion},
	{"charset", "the server converts no bytes, in either direction", charsetUnconverted},
	{"charset-table", "the server and Syphon read the same characters from the same bytes", charsetTable},
	{"key-literals", "a row is found by a key written as hexadecimal, U&'' or a datetime tick", keyLiterals},
	{"copy-ranges", "a copy in ranges of a string key reads each row once", copyRanges},
}

// edge is a type, and two of its values. Each is a literal, and then how it
// must arrive, if that is not the same text without its quotes.
type edge struct{ typ, low, wantLow, high, wantHigh string }

var (
	nines = strings.Repeat("9", 38)
	long  = strings.Repeat("0123456789abcdef", 2500)

	integers = []edge{
		{"bit", "0", "false", "1", "true"},
		{"tinyint", "0", "", "255", ""},
		{"smallint", "-32768", "", "32767", ""},
		{"int", "-2147483648", "", "2147483647", ""},
		{"bigint", "-9223372036854775808", "", "9223372036854775807", ""},
		{"unsigned smallint", "0", "", "65535", ""},
		{"unsigned int", "0", "", "4294967295", ""},
		{"unsigned bigint", "0", "", "18446744073709551615", ""},
	}
	decimals = []edge{
		{"numeric(38,0)", "-" + nines, "", nines, ""},
		{"numeric(38,38)", "-." + nines, "-0." + nines, "." + nines, "0." + nines},
		{"numeric(24,6)", "-999999999999999999.999999", "", "0.000001", ""},
		{"decimal(3,2)", "-0.05", "", "9.99", ""},
		{"money", "-922337203685477.5808", "", "922337203685477.5807", ""},
		{"smallmoney", "-214748.3648", "", "214748.3647", ""},
	}
	floats = []edge{
		{"real", "-3.4028234e38", "-3.4028235e+38", "3.4028234e38", "3.4028235e+38"},
		{"float(8)", "1.1754944e-38", "", "0.1e0", "0.1"},
		{"float", "-1.7976931348623157e+308", "", "1.7976931348623157e+308", ""},
		{"double precision", "2.2250738585072014e-308", "", "0.1e0", "0.1"},
	}
	// Without dashes, a date reads the same in every language.
	times = []edge{
		{"date", "'00010101'", "0001-01-01", "'99991231'", "9999-12-31"},
		{"time", "'00:00:00.003'", "00:00:00.003", "'23:59:59.996'", "23:59:59.996"},
		{"bigtime", "'00:00:00.000001'", "00:00:00.000001", "'23:59:59.999999'", "23:59:59.999999"},
		{"smalldatetime", "'19000101 00:00'", "1900-01-01T00:00:00", "'20790606 23:59'", "2079-06-06T23:59:00"},
		{"datetime", "'17530101 00:00:00.006'", "1753-01-01T00:00:00.006", "'99991231 23:59:59.996'", "9999-12-31T23:59:59.996"},
		{"bigdatetime", "'00010101 00:00:00.000001'", "0001-01-01T00:00:00.000001", "'99991231 23:59:59.999999'", "9999-12-31T23:59:59.999999"},
	}
	texts = []edge{
		{"char(5)", "''", "     ", "' a b'", " a b "},
		{"nchar(2)", "'a'", "a ", "'ab'", "ab"},
		{"varchar(6)", "''", " ", `'a''"%_b'`, `a'"%_b`},
		{"varchar(300)", "'a  '", "a", "replicate('z', 300)", strings.Repeat("z", 300)},
		{"nvarchar(2)", "' '", " ", "'ab'", "ab"},
		{"sysname", "'a'", "a", "replicate('z', 30)", strings.Repeat("z", 30)},
	}
	unicodeTexts = []edge{
		{"unichar(3)", "''", "   ", unicodeLiteral("é你"), "é你 "},
		{"univarchar(4)", "''", " ", unicodeLiteral("😀Ωz"), "😀Ωz"},
	}
	binaries = []edge{
		{"binary(4)", "0x00", "0x00000000", "0xff00ff", "0xff00ff00"},
		{"varbinary(4)", "0x00", "", "0xffffffff", ""},
		{"varbinary(300)", "0x010000", "0x01", "0x" + long[:600], ""},
	}
	longValues = []edge{
		{"text", "''", " ", "'" + long + "  '", long + "  "},
		{"unitext", unicodeLiteral("é你😀"), "é你😀", "'" + long[:20_000] + "'", long[:20_000]},
		{"image", "0xff0000", "", "0x" + long + long, ""},
	}
)

// unicodeLiteral needs no character set.
func unicodeLiteral(s string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(s)) {
		fmt.Fprintf(&b, `\%04x`, unit)
	}
	return "U&'" + b.String() + "'"
}

// edgeColumn has a value for each of three rows.
type edgeColumn struct {
	name, definition string
	literals, want   [3]string
}

// edgeColumns has each type both not null and nullable, since ASE stores and
// sends the two differently.
func edgeColumns(list []edge) []edgeColumn {
	var columns []edgeColumn
	for i, e := range list {
		low, high := cmp.Or(e.wantLow, strings.Trim(e.low, "'")), cmp.Or(e.wantHigh, strings.Trim(e.high, "'"))
		columns = append(columns, edgeColumn{fmt.Sprint("c", i), e.typ + " not null", [3]string{e.low, e.high, e.low}, [3]string{low, high, low}})
		if e.typ != "bit" {
			columns = append(columns, edgeColumn{fmt.Sprint("n", i), e.typ + " null", [3]string{e.low, e.high, "null"}, [3]string{low, high, null}})
		}
	}
	return columns
}

// edgeTable is a table with the columns id and v, and then those of some edges.
type edgeTable struct {
	script
	name    string
	columns []edgeColumn
}

// createEdgeTable takes what follows the type of id.
func createEdgeTable(s script, label, key string, list []edge) edgeTable {
	t := edgeTable{s, s.trial.name(label), edgeColumns(list)}
	definition := "id int not null" + key + ", v int not null"
	for _, c := range t.columns {
		definition += ", " + c.name + " " + c.definition
	}
	s.exec("create table %s %s", t.name, s.trial.locked("("+definition+")"))
	return t
}

// insert adds the three rows.
func (t edgeTable) insert(first int) {
	for row := range 3 {
		values := fmt.Sprint(first+row, ", 0")
		for _, c := range t.columns {
			values += ", " + c.literals[row]
		}
		t.exec("insert %s values (%s)", t.name, values)
	}
}

// arrived fails the case unless the events have brought just the three rows.
func (t edgeTable) arrived(r *follower, events []event, how string, first int) {
	for _, c := range t.columns {
		var want []string
		for row, value := range c.want {
			want = append(want, fmt.Sprint(first+row, "|", value))
		}
		r.holds(c.definition+" by "+how, "id "+c.name, want...)
		for _, e := range events {
			if before, known := e.Before[c.name]; known {
				t.trial.equal(c.definition+" before "+how, []string{string(before)}, string(e.After[c.name]))
			}
		}
	}
	clear(r.rows)
}

// edges sends the values through the copy, and then through an insert and an update.
func edges(list []edge) func(*lab) {
	return func(l *lab) {
		t := createEdgeTable(l.script, "values", " primary key", list)
		r := l.newReplica(t.name).follower
		t.insert(1)
		if t.arrived(r, r.catchUp(), "copy", 1); !l.captures() {
			return
		}
		t.insert(4)
		t.arrived(r, r.catchUp(), "insert", 4)
		l.exec("update %s set v = 1 where id <= 3", t.name)
		t.arrived(r, r.catchUp(), "update", 1)
	}
}

func rowVersion(l *lab) {
	t := l.table("versions", "(id int not null primary key, v int not null, stamp timestamp)")
	l.exec("insert %s (id, v) values (1, 0)", t)
	r := l.replicate(t)
	stored := "select id, convert(binary(8), stamp) from " + t
	if r.holds("by copy", "id stamp", l.rows("%s", stored)...); !l.captures() {
		return
	}
	l.exec("update %[1]s set v = 1 insert %[1]s (id, v) values (2, 0)", t)
	r.catchUp()
	r.holds("by capture", "id stamp", l.rows("%s", stored)...)
}

// sample is letters for the server's character set.
func (l *lab) sample() (text string, raw []byte) {
	cs, err := charset.Lookup(l.server.Charset)
	if l.check("finding the character set", err); err != nil {
		return "", nil
	}
	return letters(cs)
}

// letters returns those of several scripts that the character set has, and their
// bytes in it. It has no symbols, on which vendors' tables differ.
func letters(cs *charset.Charset) (text string, raw []byte) {
	text, raw = "a", []byte("a")
	for _, letter := range "éßñłğЖΩאعあ中한" {
		if more, err := cs.AppendEncode(raw, []byte(string(letter))); err == nil {
			text, raw = text+string(letter), more
		}
	}
	return text, raw
}

func charsetUnconverted(l *lab) {
	text, raw := l.sample()
	t := l.table("charset", "(id int not null primary key, c varchar(60) not null)")
	insert := fmt.Sprintf("insert %[1]s values (%%d, convert(varchar(60), 0x%[2]x)) insert %[1]s values (%%d, '%[3]s')", t, raw, text)
	l.exec(insert, 1, 2)
	l.expect("the bytes stored for a literal", "select convert(varbinary(60), c) from "+t+" where id = 2", fmt.Sprintf("0x%x", raw))
	r := l.replicate(t)
	if r.holds("by copy", "c", text, text); !l.captures() {
		return
	}
	l.exec(insert, 3, 4)
	r.catchUp()
	r.holds("by capture", "c", text, text, text, text)
}

func charsetTable(l *lab) {
	if l.Source.Charset != "" {
		l.skipf("source.charset is set, so the server's reading of the bytes does not count")
	}
	text, raw := l.sample()
	l.expect("the server's conversion to Unicode", fmt.Sprintf("select convert(univarchar(60), convert(varchar(60), 0x%x))", raw), text)
}

func keyLiterals(l *lab) {
	text, raw := l.sample()
	type key struct{ stored, sought, want string }
	tick := func(fraction string) key {
		literal := "'20240229 23:59:59." + fraction + "'"
		return key{literal, "convert(datetime, " + literal + ")", "2024-02-29 23:59:59." + fraction}
	}
	escaped := func(s string) key { return key{unicodeLiteral(s), unicodeLiteral(s), s} }
	for i, c := range []struct {
		typ  string
		keys []key
	}{
		{"varchar(60)", []key{{"'o''k'", "convert(varchar(60), 0x6f276b)", "o'k"}, {"'" + text + "'", fmt.Sprintf("convert(varchar(60), 0x%x)", raw), text}}},
		{"univarchar(10)", []key{escaped("aé"), escaped("b你😀")}},
		{"datetime", []key{tick("000"), tick("003"), tick("006"), tick("996")}},
	} {
		t := l.table(fmt.Sprint("keys", i), "(k "+c.typ+" not null primary key)")
		for _, k := range c.keys {
			l.exec("insert %s values (%s)", t, k.stored)
		}
		for _, k := range c.keys {
			l.expect("the row with key "+k.sought, "select k from "+t+" where k = "+k.sought, k.want)
		}
	}
}

func copyRanges(l *lab) {
	keys := []string{"A1", "B2", "_3", "a4", "b5", "c 6", "~7"}
	t := l.table("ranges", "(id varchar(10) not null primary key)")
	for _, key := range keys {
		l.exec("insert %s values ('%s')", t, key)
	}
	r := l.newReplica(t, func(cfg *config.Pipeline) { cfg.Copy.ChunkRows, cfg.Source.Capture = 2, config.CaptureNone })
	events := r.catchUp()
	if r.holds("the copy", "id", keys...); len(events) != len(keys) {
		l.failf("the copy read %d rows of %d", len(events), len(keys))
	}
}
