package ase

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// defaultColumnOf makes a column of 4 bytes, or a numeric(5,2), on a UTF-8 server.
func defaultColumnOf(t testing.TB, native string) defaultColumn {
	def := pipeline.ColumnDefinition{Name: "c", Native: native, Size: 4}
	setType(&def, 5, 2, &Server{NCharSize: 1, UniCharSize: 2})
	cs, err := charset.Lookup("utf8")
	if err != nil {
		t.Fatal(err)
	}
	return defaultColumn{charset: cs, table: &pipeline.Table{
		Table:      &change.Table{Columns: []change.Column{{Source: "c", Type: def.Type}}},
		Definition: &pipeline.Definition{Columns: []pipeline.ColumnDefinition{def}},
		Settings:   &config.Table{Trim: new(bool)}, Defined: []int{0},
	}}
}

var defaultCases = []struct {
	native, sql, want string
	err               error
}{
	{"int", "DEFAULT  0 ", "0", nil},
	{"int", "default((-(010)))", "-10", nil},
	{"int", "DEFAULT /* a /* b */ ' */ + 7 -- seven", "7", nil},
	{"int", "/* for all */\ncreate default dbo.[my zero] as 1e3", "1000", nil},
	{"int", "CREATE OR REPLACE DEFAULT d AS\n-0", "0", nil},
	{"int", "DEFAULT NULL", "none", nil},
	{"int", "DEFAULT --1", "", errDefaultForm},
	{"int", "DEFAULT 1 + 1", "", errDefaultForm},
	{"int", "DEFAULT (1", "", errDefaultForm},
	{"int", "DEFAULT 1 /*", "", errDefaultForm},
	{"int", "DEFAULT 1.5", "", errDefaultUnfit},
	{"int", "DEFAULT '1'", "", errDefaultConverted},
	{"int", "DEFAULT 0x01", "", errDefaultConverted},
	{"tinyint", "DEFAULT 256", "", errDefaultUnfit},
	{"bigint", "DEFAULT 9007199254740993e0", "", errDefaultConverted},
	{"unsigned bigint", "DEFAULT 18446744073709551615", "18446744073709551615", nil},
	{"bit", "DEFAULT 2", "true", nil},
	{"money", "DEFAULT -$12.5", "-12.5000", nil},
	{"money", "DEFAULT $-.5", "-0.5000", nil},
	{"money", "DEFAULT $1.00005", "", errDefaultConverted},
	{"numeric", "DEFAULT 999.99", "999.99", nil},
	{"numeric", "DEFAULT 1000", "", errDefaultUnfit},
	{"real", "DEFAULT 0.1", "0.1", nil},
	{"real", "DEFAULT 1e39", "", errDefaultUnfit},
	{"varchar", `DEFAULT "a""'"`, `a"'`, nil},
	{"varchar", "DEFAULT '--/*'", "--/*", nil},
	{"varchar", "DEFAULT 'ééé'", "", errDefaultUnfit},
	{"varchar", "DEFAULT 'a\\\nb'", "", errDefaultConverted},
	{"varchar", "DEFAULT -'a'", "", errDefaultForm},
	{"varchar", "DEFAULT user", "", errDefaultForm},
	{"varchar", "DEFAULT suser_name()", "", errDefaultForm},
	{"varchar", "DEFAULT getdate()", "", errDefaultConverted},
	{"varbinary", "DEFAULT 0x123", "0x0123", nil},
	{"datetime", "DEFAULT (GetDate ( ))", "local", nil},
	{"bigdatetime", "DEFAULT current_bigdatetime()", "local", nil},
	{"date", "DEFAULT current_date()", "local", nil},
	{"time", "DEFAULT current_time()", "local", nil},
	{"datetime", "DEFAULT getutcdate()", "utc", nil},
	{"datetime", "DEFAULT current_date()", "", errDefaultConverted},
	{"datetime", "DEFAULT '12/31/9999 23:59:59:997'", "9999-12-31T23:59:59.996", nil},
	{"datetime", "DEFAULT 'Jan  1 1900 12:00AM'", "1900-01-01T00:00:00", nil},
	{"datetime", "DEFAULT '9999-12-31 23:59:59.999'", "", errDefaultUnfit},
	{"datetime", "DEFAULT '2020-03-04'", "", errDefaultDate},
	{"datetime", "DEFAULT '1/1/20'", "", errDefaultDate},
	{"datetime", "DEFAULT '17000101'", "", errDefaultUnfit},
	{"date", "DEFAULT '20210229'", "", errDefaultDate},
	{"time", "DEFAULT '24:00'", "", errDefaultDate},
}

func TestDefaults_Parse(t *testing.T) {
	for _, c := range defaultCases {
		d, err := defaultColumnOf(t, c.native).parse(c.sql)
		var got string
		if d != nil {
			got = map[change.DefaultKind]string{change.Constant: d.Text, change.LocalClock: "local", change.UTCClock: "utc"}[d.Kind]
		} else if err == nil {
			got = "none"
		}
		if got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s %s gave %q, %v; want %q, %v", c.native, c.sql, got, err, c.want, c.err)
		}
	}
}

// FuzzDefaults checks that a constant, written as a default again, stays the same.
func FuzzDefaults(f *testing.F) {
	for _, c := range defaultCases {
		f.Add(c.sql)
	}
	var columns []defaultColumn
	for _, native := range strings.Fields("bit int money numeric real float char varchar univarchar text binary varbinary date time datetime bigdatetime") {
		columns = append(columns, defaultColumnOf(f, native))
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for _, c := range columns {
			d, err := c.parse(sql)
			if err != nil || d == nil || d.Kind != change.Constant || !utf8.ValidString(sql) {
				continue
			}
			literal := d.Text
			switch {
			case c.kind() == change.Bool:
				literal = map[string]string{"true": "1", "false": "0"}[d.Text]
			case c.isTemporal():
				literal = Literal(strings.ReplaceAll(d.Text, "-", ""))
			case c.kind() == change.Char:
				literal = Literal(strings.TrimRight(d.Text, " "))
			case c.kind().IsText():
				literal = Literal(d.Text)
			}
			again, err := c.parse("default " + literal)
			if c.kind() == change.Float32 && errors.Is(err, errDefaultConverted) { // the shortest form may round twice
				continue
			}
			if err != nil || *again != *d {
				t.Errorf("%s: %q gave %q, which gave %v, %v", c.definition().Native, sql, d.Text, again, err)
			}
		}
	})
}
