package ltl

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// capture reads the one file of real traffic whose name starts with prefix.
func capture(t testing.TB, prefix string) []byte {
	t.Helper()
	names, err := filepath.Glob("../../../../shared/captures/ltl/" + prefix + "*.bin")
	check(t, err)
	switch {
	case len(names) == 0 && os.Getenv("CI") != "true":
		t.Skipf("capture %s is missing", prefix)
	case len(names) != 1:
		t.Fatalf("%d captures start with %s", len(names), prefix)
	}
	data, err := os.ReadFile(names[0])
	check(t, err)
	return data
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tok(mark byte, payload string) string {
	out := []byte{'~', mark}
	for i := int(markers[mark].digits) - 1; i >= 0; i-- {
		out = append(out, '!'+byte(len(payload)>>(6*i)&63))
	}
	return string(out) + payload
}

// at is the position of a row of one log page.
func at(row byte) OQID { return OQID{7: 1, 13: row} }

func distribute(row byte, subcommand string) string {
	return fmt.Sprintf("distribute 4 %s,6 0x0a0b %s ", at(row), subcommand)
}

func applied(function, rest string) string {
	return "applied owner =" + tok('"', "dbo") + " " + tok('"', "t") + "." + tok('!', function) + rest
}

func col(name, value string) string { return tok('$', name) + "=" + value }

func parseAll(message []byte) (commands []Command, err error) {
	var p Parser
	for p.Reset(message); ; {
		c, err := p.Next()
		if errors.Is(err, io.EOF) {
			return commands, nil
		}
		if err != nil {
			return commands, err
		}
		commands = append(commands, *c)
	}
}

// describe shows all of a command but its position, transaction and time.
func describe(t testing.TB, c Command) string {
	t.Helper()
	parts := []string{c.Kind.String(), string(c.Name), string(c.User), string(c.Owner), string(c.Table)}
	for i, row := range []Row{c.Before, c.After} {
		if row != nil {
			parts = append(parts, []string{"before", "after"}[i], describeRow(t, row))
		}
	}
	if c.Partial {
		parts = append(parts, "partial")
	}
	for _, q := range []OQID{c.From, c.To} {
		if q != (OQID{}) {
			parts = append(parts, fmt.Sprintf("%x", q[6:PlaceSize]))
		}
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func describeRow(t testing.TB, row Row) string {
	t.Helper()
	var cells []string
	for len(row) > 0 {
		name, v, rest, err := row.Next()
		check(t, err)
		text := string(name) + "=" + describeValue(v)
		if row.Key() {
			text = "*" + text
		}
		cells, row = append(cells, text), rest
	}
	return strings.Join(cells, ",")
}

// describeValue shows decimals in units of 1/10000.
func describeValue(v Value) string {
	text, ok := "", true
	switch v.Type {
	case Null:
		text = "null"
	case Integer:
		var n int64
		n, ok = v.Int()
		text = fmt.Sprint(n)
	case Numeric, Money:
		neg, hi, lo, exact := v.Decimal(4)
		if text, ok = fmt.Sprint(lo, "e-4"), exact && hi == 0; neg {
			text = "-" + text
		}
	case Float:
		var f float64
		f, ok = v.Float(64)
		text = fmt.Sprint(f, map[bool]string{true: "r", false: "f"}[v.Real])
	case String:
		text = "<" + string(v.Raw) + ">"
	case Unicode:
		text = fmt.Sprintf("u%x", v.Raw)
	case Binary:
		text = fmt.Sprintf("x%x", v.Raw)
	case Long:
		text = "long<" + string(v.Raw) + ">"
	default:
		var micros int64
		micros, ok = v.Micros()
		text = time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05.999999")
	}
	if !ok {
		return "bad"
	}
	return text
}
