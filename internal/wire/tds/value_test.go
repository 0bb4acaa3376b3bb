package tds

import (
	"context"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// typeCases has the limits of every type, in the form that Column.Text gives.
var typeCases = []struct {
	spec   ColumnSpec
	values []string
}{
	{ColumnSpec{Name: "bit", Type: Bit}, []string{"0", "1"}},
	{ColumnSpec{Name: "tinyint", Type: TinyInt}, []string{"0", "255"}},
	{ColumnSpec{Name: "smallint", Type: SmallInt}, []string{"-32768", "32767"}},
	{ColumnSpec{Name: "int", Type: Int}, []string{"-2147483648", "2147483647"}},
	{ColumnSpec{Name: "bigint", Type: BigInt}, []string{"-9223372036854775808", "9223372036854775807"}},
	{ColumnSpec{Name: "usmallint", Type: UnsignedSmallInt}, []string{"0", "65535"}},
	{ColumnSpec{Name: "uint", Type: UnsignedInt}, []string{"0", "4294967295"}},
	{ColumnSpec{Name: "ubigint", Type: UnsignedBigInt}, []string{"0", "18446744073709551615"}},
	{ColumnSpec{Name: "real", Type: Real}, []string{"-3.4028235e+38", "1.5"}},
	{ColumnSpec{Name: "float", Type: Float}, []string{"-1.7976931348623157e+308", "0.1"}},
	{ColumnSpec{Name: "numeric", Type: Numeric, Precision: 38}, []string{"-" + nines, nines, "0"}},
	{ColumnSpec{Name: "fraction", Type: Numeric, Precision: 38, Scale: 38}, []string{"-0." + nines}},
	{ColumnSpec{Name: "decimal", Type: Decimal, Precision: 12, Scale: 2}, []string{"-0.05", "9999999999.99"}},
	{ColumnSpec{Name: "money", Type: Money}, []string{"-922337203685477.5808", "922337203685477.5807", "-1.2345"}},
	{ColumnSpec{Name: "smallmoney", Type: SmallMoney}, []string{"-214748.3648", "214748.3647"}},
	{ColumnSpec{Name: "date", Type: Date}, []string{"0001-01-01", "9999-12-31"}},
	{ColumnSpec{Name: "time", Type: Time}, []string{"00:00:00.000", "12:34:56.003", "23:59:59.996"}},
	{ColumnSpec{Name: "bigtime", Type: BigTime}, []string{"00:00:00.000000", "23:59:59.999999"}},
	{ColumnSpec{Name: "smalldatetime", Type: SmallDateTime}, []string{"1900-01-01 00:00:00", "2079-06-06 23:59:00"}},
	{ColumnSpec{Name: "datetime", Type: DateTime}, []string{"1753-01-01 00:00:00.003", "9999-12-31 23:59:59.996"}},
	{ColumnSpec{Name: "bigdatetime", Type: BigDateTime}, []string{"0001-01-01 00:00:00.000000", "9999-12-31 23:59:59.999999"}},
	{ColumnSpec{Name: "char", Type: Char, Length: 4}, []string{"Àa "}},
	{ColumnSpec{Name: "varchar", Type: VarChar, Length: 255}, []string{"grève", strings.Repeat("x", 255)}},
	{ColumnSpec{Name: "longchar", Type: VarChar, Length: 2500}, []string{"a", strings.Repeat("y", 2500)}},
	{ColumnSpec{Name: "text", Type: Text}, []string{"a", strings.Repeat("zé", 30000)}},
	{ColumnSpec{Name: "unichar", Type: UniChar, Length: 4}, []string{"À "}},
	{ColumnSpec{Name: "univarchar", Type: UniVarChar, Length: 40}, []string{"你好😀"}},
	{ColumnSpec{Name: "unitext", Type: UniText}, []string{"你好😀"}},
	{ColumnSpec{Name: "binary", Type: Binary, Length: 4}, []string{"0x01000000"}},
	{ColumnSpec{Name: "varbinary", Type: VarBinary, Length: 9}, []string{"0x00", "0xff01"}},
	{ColumnSpec{Name: "longbinary", Type: VarBinary, Length: 300}, []string{"0x" + strings.Repeat("ab", 300)}},
	{ColumnSpec{Name: "timestamp", Type: Timestamp}, []string{"0x00000000002f46a2"}},
	{ColumnSpec{Name: "image", Type: Image}, []string{"0x1234"}},
}

const nines = "99999999999999999999999999999999999999"

// appendText encodes text as a cell of col, which is what spec became.
func appendText(dst []byte, spec ColumnSpec, col *Column, text string) []byte {
	if text == "NULL" {
		return col.AppendNull(dst)
	}
	switch spec.Column(ClientCapabilities()).Class {
	case ClassBit, ClassInt:
		return col.AppendInt(dst, must(strconv.ParseInt(text, 10, 64)))
	case ClassUint:
		return col.AppendUint(dst, must(strconv.ParseUint(text, 10, 64)))
	case ClassFloat:
		return col.AppendFloat(dst, must(strconv.ParseFloat(text, 8*col.Length)))
	case ClassDecimal:
		n, _ := new(big.Int).SetString(strings.NewReplacer(".", "", "-", "").Replace(text), 10)
		lo := new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
		return col.AppendDecimal(dst, text[0] == '-', n.Rsh(n, 64).Uint64(), lo)
	case ClassDate:
		return col.AppendDays(dst, must(time.Parse(time.DateOnly, text)).Unix()/86400)
	case ClassTime:
		return col.AppendMicros(dst, must(time.Parse(time.DateTime, "1970-01-01 "+text)).UnixMicro())
	case ClassDateTime:
		return col.AppendMicros(dst, must(time.Parse(time.DateTime, text)).UnixMicro())
	case ClassUnicode:
		return col.AppendBytes(dst, must(charset.AppendEncodeUTF16(nil, []byte(text))))
	case ClassBinary:
		return col.AppendBytes(dst, must(hex.DecodeString(text[2:])))
	}
	return col.AppendString(dst, text)
}

// eachTypeCase visits every type as NOT NULL, and as NULL with a NULL added.
func eachTypeCase(visit func(ColumnSpec, []string)) {
	for _, tc := range typeCases {
		visit(tc.spec, tc.values)
		tc.spec.Name, tc.spec.Nullable = tc.spec.Name+"_null", true
		visit(tc.spec, append([]string{"NULL"}, tc.values...))
	}
}

// typeScripts answers the name of each type case with its values.
func typeScripts() map[string]script {
	scripts := map[string]script{}
	eachTypeCase(func(spec ColumnSpec, values []string) {
		scripts[spec.Name] = func(_ context.Context, sc *ServerConn) Done {
			col := sc.Column(spec)
			sc.WriteColumns([]Column{col})
			for _, v := range values {
				sc.WriteRows(appendText([]byte{RowToken}, spec, &col, v))
			}
			return Done{Status: DoneCount, Count: len(values)}
		}
	})
	return scripts
}

// roundTrip sends one value to a client with the given capabilities.
func roundTrip(spec ColumnSpec, caps Capabilities, text string) (string, error) {
	col := spec.Column(caps)
	reply := append(appendFormat(nil, tokenRowFmt, []Column{col}, charset.UTF8, 30), RowToken)
	reply = appendDone(appendText(reply, spec, &col, text), Done{})
	return render(replay(packetize(packetReply, reply, 504), 0), charset.UTF8)
}

func TestEveryType(t *testing.T) {
	c := (&testServer{scripts: typeScripts()}).connect(t)
	eachTypeCase(func(spec ColumnSpec, values []string) {
		res := must(c.Query(t.Context(), spec.Name))
		got, err := render(res, c.Charset())
		if want := strings.Join(values, " "); got != want || err != nil {
			t.Errorf("%s = %.80q, %v; want %.80q", spec.Name, got, err, want)
		}
		if got, want := res.Columns()[0], spec.Column(ClientCapabilities()); got != want {
			t.Errorf("column = %+v, want %+v", got, want)
		}
	})
}

func TestDowngrade(t *testing.T) {
	for _, tc := range []struct {
		spec     ColumnSpec
		wire     WireType
		in, want string
	}{
		{ColumnSpec{Type: Bit, Nullable: true}, WireIntN, "1", "1"},
		{ColumnSpec{Type: BigInt}, WireNumeric, "-9223372036854775808", "-9223372036854775808"},
		{ColumnSpec{Type: UnsignedSmallInt}, WireInt4, "65535", "65535"},
		{ColumnSpec{Type: UnsignedInt}, WireNumeric, "4294967295", "4294967295"},
		{ColumnSpec{Type: UnsignedBigInt}, WireNumeric, "18446744073709551615", "18446744073709551615"},
		{ColumnSpec{Type: Date}, WireDateTime, "1800-02-03", "1800-02-03 00:00:00.000"},
		{ColumnSpec{Type: Time, Nullable: true}, WireDateTimeN, "01:02:03.006", "1900-01-01 01:02:03.006"},
		{ColumnSpec{Type: BigTime}, WireDateTime, "23:59:59.999999", "1900-01-01 23:59:59.996"},
		{ColumnSpec{Type: BigDateTime}, WireDateTime, "1969-12-31 10:00:00.123456", "1969-12-31 10:00:00.123"},
		{ColumnSpec{Type: UniText}, WireImage, "你好", "你好"},
		{ColumnSpec{Type: VarChar, Length: 300}, WireVarChar, strings.Repeat("x", 300), strings.Repeat("x", 255)},
	} {
		got, err := roundTrip(tc.spec, Capabilities{}, tc.in)
		if wire := tc.spec.Column(Capabilities{}).Wire; got != tc.want || wire != tc.wire || err != nil {
			t.Errorf("type %d: got %q as 0x%02X, %v; want %q as 0x%02X", tc.spec.Type, got, wire, err, tc.want, tc.wire)
		}
	}
}

func TestEmptyValuesAreNotNull(t *testing.T) {
	for typ, want := range map[SQLType]string{VarChar: " ", UniVarChar: " ", Text: " ", UniText: " ", VarBinary: "0x00", Image: "0x00"} {
		empty := strings.TrimRight(want, " 0")
		if got, err := roundTrip(ColumnSpec{Type: typ, Nullable: true}, ClientCapabilities(), empty); got != want || err != nil {
			t.Errorf("type %d: got %q, %v; want %q", typ, got, err, want)
		}
	}
}

func TestTicksReadAsASEPrintsThem(t *testing.T) {
	col := ColumnSpec{Type: Time}.Column(ClientCapabilities())
	for tick := range uint32(300) {
		raw := le.AppendUint32(nil, ticksPerDay-300+tick)
		micros := col.Micros(raw)
		if want := 86399_000 + int64(tick/3*10+tick%3*3); micros != want*1000 {
			t.Fatalf("tick %d = %d µs, want %d ms", tick, micros, want)
		}
		if back := col.AppendMicros(nil, micros); string(back) != string(raw) {
			t.Fatalf("tick %d encodes back as %x", tick, back)
		}
	}
}

func TestDecimal_Edges(t *testing.T) {
	col := Column{Wire: WireNumeric, Class: ClassDecimal, Precision: 42, Scale: 21}
	if neg, hi, lo, ok := col.Decimal([]byte{1, 0, 0}); neg || hi|lo != 0 || !ok {
		t.Errorf("minus zero = %v %d %d %v", neg, hi, lo, ok)
	}
	wide := make([]byte, 19)
	wide[3], wide[18] = 0x80, 7
	if _, hi, lo, ok := col.Decimal(wide); hi != 1<<63 || lo != 7 || !ok {
		t.Errorf("128 bits in 19 bytes = %x %x %v", hi, lo, ok)
	}
	wide[0], wide[2], wide[3], wide[18] = 1, 1, 0, 0
	if _, _, _, ok := col.Decimal(wide); ok {
		t.Error("2^128 was taken to fit")
	}
	if got := must(col.Text(wide, nil)); got != "-340282366920938463.463374607431768211456" {
		t.Errorf("text = %s", got)
	}
}

func TestDecimal_RoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		precision := rapid.IntRange(1, 38).Draw(t, "precision")
		text := rapid.StringMatching(`-?[1-9][0-9]{`+strconv.Itoa(precision-1)+`}`).Draw(t, "digits")
		if got, err := roundTrip(ColumnSpec{Type: Numeric, Precision: precision}, Capabilities{}, text); got != text || err != nil {
			t.Fatalf("got %s, %v", got, err)
		}
	})
}
