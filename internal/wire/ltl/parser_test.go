package ltl

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// grammar has forms that no capture shows.
var grammar = map[string]string{
	"begin transaction": "begin",
	"begin system transaction " + tok('"', "n") + " for " + tok('"', "u"):        "begin n u",
	"begin transaction for " + tok('"', "u") + "/" + tok('"', "pw") + " osid -1": "begin u",

	"rollback 0x01000000000003" + strings.Repeat("00", 18):         "undo 0001000000000003 0001000000000003",
	"rollback to 0x1000000000003" + strings.Repeat("00", 18):       "undo 0001000000000003 0001000000000009",
	"rollback from " + at(2).String() + " to " + at(4).String():    "undo 0001000000000002 0001000000000004",
	"purge open_xact to " + at(4).String():                         "purge 0001000000000004",
	"applied " + tok('"', "t") + "." + `~!,rs_truncate   yielding`: "truncate t",

	applied("rs_truncate", " "+tok('"', "p1")+", "+tok('"', "p2")+" yielding"): "truncate dbo t partial",
	applied("rs_truncate", ","+tok('"', "p1")+" yielding"):                     "truncate dbo t partial",
	applied("rs_update", " yielding before "+col("a", "1")+" after"):           "update dbo t before a=1",

	applied("rs_update", " yielding before "+col("a", "notrep rep_if_changed")+" after "+col("a", "hastext  always_rep")): "update dbo t " +
		"before a=long<notrep rep_if_changed> after a=long<hastext always_rep>",
	applied("rs_datarow_for_writetext", " yielding datarow "+col("a", "tpnull")+" ,"+col("b", "2")): "datarow dbo t after a=long<tpnull>,b=2",

	applied("rs_writetext", " append first last changed with log textlen=2 "+col("a", tok('.', "hi"))): "writetext dbo t after a=long<hi>",
	applied("rs_writetext", " append "+col("a", tok('/', ""))):                                         "writetext dbo t after a=long<>",

	applied("rs_insert", " yielding after "+col("a", tok('9', strings.Repeat("x", 5000)))+","+col("b", tok('"', " distribute "))): "insert dbo t " +
		"after a=<" + strings.Repeat("x", 5000) + ">,b=< distribute >",
	applied("rs_insert", " yielding after "+col("a", tok('-', "\x00"))+","+col("b", tok(':', "~"))+","+col("c", tok('7', "\x00a"))+","+
		col("d", tok('<', ""))+","+col("e", tok('F', "01:02:03.000004"))+","+tok('#', "long")+"="+tok('%', "100.")): "insert dbo t " +
		"after a=x00,b=x7e,c=u0061,d=u,e=1970-01-01T01:02:03.000004,long=1000000e-4",

	"execute repfunc " + tok('!', "p") + " " + col("a", tok('"', "distribute")) + "," + col("b", "-1"): "execute p",
	"execute sys_sp sp_x (@distribute=0x01, 'distribute')":                                             "execute sp_x",
	"execute " + tok('"', "def") + "." + tok('!', "p"):                                                 "execute p",
	"dump tran stdb db " + tok('"', "label") + "0x0377":                                                "dump",
	"dump database " + tok('"', "db") + ", 'Apr 15' 0x01":                                              "dump",
}

func TestGrammar(t *testing.T) {
	for text, want := range grammar {
		for _, next := range []string{"", distribute(10, "commit transaction")} {
			commands, err := parseAll([]byte(distribute(9, text) + next))
			if err != nil || len(commands) != 1+min(len(next), 1) {
				t.Errorf("%s: %d commands, %v", text, len(commands), err)
			} else if got := describe(t, commands[0]); got != want {
				t.Errorf("%s: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestUnknownTags(t *testing.T) {
	commands, err := parseAll(fmt.Appendf(nil, "distribute 9 0x08,4 %s , 14 -1,2 %s,6 0xAb commit transaction", at(1), tok('"', "a,4 b")))
	check(t, err)
	if c := commands[0]; c.At != at(1) || string(c.Tx) != "Ab" || c.Time != 0 {
		t.Errorf("got %+v", c)
	}
}

func TestRepeatedTags(t *testing.T) {
	var message []byte
	ids, seconds := []string{"0a", "0a", "0a0b", "0a"}, []int64{1, 1, 2, 1}
	for i, id := range ids {
		stamp := tok('*', fmt.Sprintf("19700101 00:00:0%d:000", seconds[i]))
		message = fmt.Appendf(message, "distribute 1 %s,4 %s,6 0x%s commit transaction ", stamp, at(1), id)
	}
	commands, err := parseAll(message)
	check(t, err)
	for i, id := range ids {
		if c := commands[i]; string(c.Tx) != id || c.Time != seconds[i]*1e6 {
			t.Errorf("command %d has id %s and time %d", i, c.Tx, c.Time)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	insert := func(columns string) string { return distribute(2, applied("rs_insert", " yielding after "+columns)) }
	for _, tc := range []struct {
		text, reason string
		from         string // the text at the offset
		inexact      bool
	}{
		{insert(col("a", "~Z%secret")), "unknown marker 'Z'", "~Z", false},
		{insert(col("a", `~"#a secret`)), "expected the end of the command", "secret", false},
		{insert(col("a", `~"Zsecret`)), "ends inside a token", `~"Z`, false},
		{insert(col("a", `~"zsecret`)), "malformed length", `~"z`, false},
		{insert(col("a", "secret")), "expected a value", "secret", false},
		{insert(col("a", "0x5ec2e7")), "expected a value", "0x5e", false},
		{insert(col("a", tok('$', "secret"))), "expected a value", "~$'", false},
		{insert(col("a", "1.5")), "expected the end of the command", ".5", false},
		{insert(col("a", "1,")), "ends before a column", "", false},
		{insert(""), "ends before a column", "", false},
		{insert(tok(',', "secret") + "=1"), "expected a column", "~,", false},
		{distribute(2, applied("rs_update", " yielding before "+col("a", "1"))), `ends before "after"`, "", false},
		{distribute(2, applied("rs_novel", "")), `unknown function "rs_novel"`, "~!", false},
		{distribute(2, applied("rs_insert secret", "")), "unknown function", "~!", false},
		{distribute(2, "sqlddl append secret"), `unknown command "sqlddl"`, "sqlddl", false},
		{distribute(2, "0x5ec2e7"), "unknown command", "0x5e", false},
		{distribute(2, "sqldml secret"), "statement replication", "sqldml", false},
		{distribute(2, "execute repfunc "+tok('!', "rs_sqldml")), "statement replication", "distribute", false},
		{distribute(2, applied("rs_sqldml", "")), "statement replication", "~!", false},
		{distribute(2, "execute p 'secret"), "ends inside quotes", "'", false},
		{distribute(2, "commit _tr"), "short ltl keywords", "_tr", false},
		{distribute(2, "_cm _tr"), "short ltl keywords", "_cm", false},
		{distribute(2, "rollback to "+at(3).String()), "ends before it starts", "distribute", false},
		{distribute(2, "rollback to "+at(1).String()+"00"), "over 32 bytes", "00", false},
		{"distribute 4 " + at(2).String() + " commit transaction", "no transaction id", "distribute", false},
		{"distribute 6 0x01 commit transaction", "no position", "distribute", true},
		{"distribute 4 0x01,6 0x01 commit transaction", "of 32 bytes", "0x01", true},
		{"distribute 4 " + tok(',', "secret"), "send structured oqids", "~,", true},
		{"distribute 1 " + tok('*', "20260230 00:00:00:000"), "time", "~*", true},
		{"distribute @origin_qid=0x01", "numbered tag", "@", true},
		{"_ds 4 0x01", "short ltl keywords", "_ds", true},
		{"\x00secret", `expected "distribute"`, "\x00", true},
	} {
		var p Parser
		p.Reset([]byte(distribute(1, "begin transaction")))
		_, err := p.Next()
		check(t, err)
		p.Reset([]byte(tc.text))
		_, err = p.Next()
		e, ok := errors.AsType[*SyntaxError](err)
		if !ok || !errors.Is(err, ErrUnsupported) {
			t.Errorf("%q: got %v", tc.text, err)
			continue
		}
		position := map[bool]OQID{true: at(1), false: at(2)}[tc.inexact]
		text := e.Error()
		if !strings.Contains(text, tc.reason) || !strings.Contains(text, position.String()) || e.Inexact != tc.inexact ||
			!strings.HasPrefix(tc.text[e.Offset:], tc.from) || strings.Contains(text, "secret") || strings.Contains(text, "5ec2e7") {
			t.Errorf("%q: got %v", tc.text, err)
		}
		if _, again := p.Next(); again == nil || again.Error() != text {
			t.Errorf("%q: the next call gives %v", tc.text, again)
		}
	}
}

func TestDamagedRow(t *testing.T) {
	for _, row := range []string{"", " ", "~", "~$", `~$"a`, `~$"a=`, `~$"a=-`, `~$"a=1,`, `~$"a=1 2`, "~$\"a=1\x00"} {
		if _, _, rest, err := Row(row).Next(); !errors.Is(err, ErrUnsupported) || rest != nil {
			t.Errorf("%q: got rest %q, %v", row, rest, err)
		}
	}
}

func TestGeneration(t *testing.T) {
	if got := (OQID{1, 2, 3}).Generation(); got != 258 {
		t.Errorf("got %d", got)
	}
}
