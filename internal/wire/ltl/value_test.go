package ltl

import (
	"math"
	"math/big"
	"strings"
	"testing"
	"time"
)

func value(typ Type, raw string) Value { return Value{Type: typ, Raw: []byte(raw)} }

func TestInt(t *testing.T) {
	for raw, want := range map[string]int64{"0": 0, "-0": 0, "7.00": 7, "-9223372036854775808": math.MinInt64, "9223372036854775807": math.MaxInt64} {
		if got, ok := value(Numeric, raw).Int(); got != want || !ok {
			t.Errorf("%s: got %d, %v", raw, got, ok)
		}
	}
	for _, v := range []Value{
		value(Integer, "9223372036854775808"), value(Integer, "-9223372036854775809"), value(Integer, "18446744073709551616"),
		value(Numeric, "1.5"), value(Money, "$1.0000"), value(String, "1"), {},
	} {
		if got, ok := v.Int(); ok {
			t.Errorf("%q: got %d", v.Raw, got)
		}
	}
}

func magnitude(hi, lo uint64) *big.Int {
	n := new(big.Int).SetUint64(hi)
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(lo))
}

func TestDecimal(t *testing.T) {
	const largest = "340282366920938463463374607431768211455"
	for _, tc := range []struct {
		typ   Type
		raw   string
		scale int
		want  string // empty if it must fail
	}{
		{Numeric, "100.", 2, "10000"}, {Numeric, "100.5", 2, "10050"}, {Numeric, "-.05", 2, "-5"}, {Numeric, "1.2300", 2, "123"},
		{Numeric, "-0.00", 38, "0"}, {Numeric, "." + strings.Repeat("9", 38), 38, strings.Repeat("9", 38)},
		{Money, "$-922337203685477.5808", 4, "-9223372036854775808"}, {Integer, "18446744073709551615", 0, "18446744073709551615"},
		{Numeric, largest, 0, largest}, {Numeric, largest, 1, ""}, {Numeric, largest[:38] + "6", 0, ""}, {Numeric, largest + "0.", 0, ""},
		{Numeric, "1.231", 2, ""}, {Numeric, "1.2310", 2, ""}, {Numeric, "1", -1, ""}, {Numeric, "$1", 0, ""}, {Float, "1", 0, ""},
		{Numeric, "", 0, ""}, {Numeric, "-", 0, ""}, {Numeric, ".", 0, ""}, {Numeric, "1.0.0", 2, ""}, {Numeric, "1e2", 0, ""},
	} {
		got := ""
		if neg, hi, lo, ok := value(tc.typ, tc.raw).Decimal(tc.scale); ok {
			got = map[bool]string{true: "-"}[neg] + magnitude(hi, lo).String()
		}
		if got != tc.want {
			t.Errorf("%s at scale %d: got %q, want %q", tc.raw, tc.scale, got, tc.want)
		}
	}
}

func TestFloat(t *testing.T) {
	if got, ok := value(Float, "0.100000001490116").Float(32); got != float64(float32(0.1)) || !ok {
		t.Errorf("got %v, %v", got, ok)
	}
	if got, ok := value(Float, "-1.5E+300").Float(64); got != -1.5e300 || !ok {
		t.Errorf("got %v, %v", got, ok)
	}
	for _, raw := range []string{"", "NaN", "-inf", "0x1p2", "1_0", "1e39", "1 "} {
		if got, ok := value(Float, raw).Float(32); ok {
			t.Errorf("%q: got %v", raw, got)
		}
	}
}

func TestEveryDate(t *testing.T) {
	for day := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 10000; day = day.Add(24 * time.Hour) {
		// The calendar repeats after 400 years.
		if year := day.Year(); year > 401 && year < 9999 {
			day = day.AddDate(9999-year, 0, 0)
		}
		if got, ok := value(Date, day.Format("20060102")).Micros(); got != day.UnixMicro() || !ok {
			t.Fatalf("%v: got %d, %v", day, got, ok)
		}
	}
}

func TestMicros(t *testing.T) {
	for _, tc := range []struct {
		v    Value
		want time.Time
	}{
		{value(DateTime, "00010101 00:00:00.000001"), time.Date(1, 1, 1, 0, 0, 0, 1000, time.UTC)},
		{value(DateTime, "99991231 23:59:59.999999"), time.Date(9999, 12, 31, 23, 59, 59, 999999000, time.UTC)},
		{value(DateTime, "17530101 00:00:00:003"), time.Date(1753, 1, 1, 0, 0, 0, 3e6, time.UTC)},
		{value(Date, "20000229"), time.Date(2000, 2, 29, 0, 0, 0, 0, time.UTC)},
		{value(Time, "23:59:59.5"), time.Date(1970, 1, 1, 23, 59, 59, 5e8, time.UTC)},
	} {
		if got, ok := tc.v.Micros(); got != tc.want.UnixMicro() || !ok {
			t.Errorf("%s: got %d, %v", tc.v.Raw, got, ok)
		}
	}
	for _, v := range []Value{
		value(Date, "19000229"), value(Date, "00000101"), value(Date, "20261301"), value(Date, "20260100"), value(Date, "2026-1-1"),
		value(Time, "24:00:00:000"), value(Time, "00:60:00:000"), value(Time, "00:00:60:000"), value(Time, "00:00:00:5"),
		value(Time, "00:00:00.1234567"), value(DateTime, "20261020"), value(DateTime, "20261020 "), value(String, "20261020"),
	} {
		if got, ok := v.Micros(); ok {
			t.Errorf("%s: got %d", v.Raw, got)
		}
	}
}
