package bcp

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

var definitions = map[string]pipeline.ColumnDefinition{
	"smallint":   {Type: change.Type{Kind: change.Int16}},
	"numeric":    {Type: change.Type{Kind: change.Numeric, Precision: 6, Scale: 3}},
	"real":       {Type: change.Type{Kind: change.Float32}},
	"date":       {Type: change.Type{Kind: change.Date}},
	"datetime":   {Type: change.Type{Kind: change.Timestamp}, Tick: 3333},
	"time":       {Type: change.Type{Kind: change.Time}, Tick: 3333},
	"varbinary":  {Type: change.Type{Kind: change.Binary}, Size: 4},
	"univarchar": {Type: change.Type{Kind: change.Varchar, Length: 4}, Size: 8},
	"image":      {Type: change.Type{Kind: change.Binary}, Long: true},
	"text":       {Type: change.Type{Kind: change.Text}, Long: true},
}

// readAll reads a file of a table with one column.
func readAll(native, file string, stated int64) (values []string, err error) {
	c := definitions[native]
	c.Name, c.Native = "c", native
	t := &pipeline.Table{
		Table:      &change.Table{Columns: []change.Column{{Source: "c", Type: c.Type}}},
		Definition: &pipeline.Definition{Columns: []pipeline.ColumnDefinition{c}},
		Settings:   &config.Table{Trim: new(false)},
		Defined:    []int{0},
	}
	r := newRows(strings.NewReader(file), int64(len(file)), stated, t, charset.UTF8, 2)
	for {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		for _, event := range b.Events {
			if row := b.Row(event.After); row.Null(0) {
				values = append(values, "NULL")
			} else {
				values = append(values, string(row.AppendText(nil, 0)))
			}
		}
	}
}

// These are what the simulator does not send, and another server or program may.
var spellings = []struct {
	native, file, want string
	fault              error
}{
	{native: "real", file: "0102\t3ff8000000000000\n", want: "1.5"},
	{native: "real", file: "0102\t3ff8\n", want: "1.5"},
	{native: "univarchar", file: "0102\t4\t00e9004101\n", want: "éA"},
	{native: "univarchar", file: "0201\t4\te9004101\n", want: "éA"},
	{native: "varbinary", file: "0201\t3\tFF01\r\n", want: "0xff0000"},
	{native: "varbinary", file: "0201\t\t\n", want: "NULL"},
	{native: "numeric", file: "0201\t-.5\n", want: "-0.500"},
	{native: "numeric", file: "0201\t-0.00000\n", want: "0.000"},
	{native: "datetime", file: "0201\t1753-01-01 00:00:00.006667\n", want: "1753-01-01T00:00:00.006"},
	{native: "time", file: "0201\t23:59:59.996666\n", want: "23:59:59.996"},
	{native: "text", file: "0201\t" + string(probe) + "\t\t\n", want: "NULL"},
	{native: "text", file: "0201\t" + string(probe) + "\t2\t\n\r\n", want: "\n\r"},

	{native: "smallint", file: "0201\t32768\n", fault: ase.ErrAltered},
	{native: "numeric", file: "0201\t1.2345\n", fault: ase.ErrAltered},
	{native: "real", file: "0201\t9a9999999999b93f\n", fault: ase.ErrAltered},
	{native: "varbinary", file: "0201\t5\t0a0b0c0d01\n", fault: ase.ErrAltered},
	{native: "date", file: "0201\t2024-01-01 10:00:00.000000\n", fault: ase.ErrAltered},

	{native: "varbinary", file: "0201\t4\t0a0b\n", fault: errOdd},
	{native: "varbinary", file: "0201\t\t0a01\n", fault: errOdd},
	{native: "image", file: "0201\t3\t0a0b\n", fault: errOdd},
	{native: "image", file: "0201\t2147483647\t0a\n", fault: errOdd},
	{native: "text", file: "0201\t" + string(probe) + "\t1\tab\n", fault: errOdd},
	{native: "smallint", file: "0201\t1\t2\n", fault: errOdd},
	{native: "smallint", file: "0201\t1", fault: errOdd},
	{native: "smallint", file: "1\t1\n", fault: errOdd},
	{native: "smallint", file: "0201\t1\n0201\t2\n", fault: errOdd},
	{native: "smallint", file: "", fault: errOdd},
	{native: "smallint", file: strings.Repeat("0", 2*longestField), fault: errOdd},
	{native: "numeric", file: "0201\t1e3\n", fault: errOdd},
	{native: "datetime", file: "0201\tJan  1 1753 12:00AM\n", fault: errOdd},
}

func TestRows(t *testing.T) {
	for _, c := range spellings {
		got, err := readAll(c.native, c.file, 1)
		if !errors.Is(err, c.fault) || err == nil && !slices.Equal(got, []string{c.want}) {
			t.Errorf("%s %.60q: got %q, %v; want %q, %v", c.native, c.file, got, err, c.want, c.fault)
		}
	}
}

func FuzzRows(f *testing.F) {
	for _, c := range spellings {
		f.Add(c.native, c.file[:min(len(c.file), 200)], uint8(1))
	}
	f.Fuzz(func(t *testing.T, native, file string, stated uint8) {
		if _, known := definitions[native]; !known {
			return
		}
		values, err := readAll(native, file, int64(stated))
		if err != nil || file == "" {
			return
		}
		if len(values) != int(stated) {
			t.Fatalf("%d rows passed for %d", len(values), stated)
		}
		if _, err := readAll(native, file[:len(file)-1], int64(stated)); err == nil {
			t.Fatal("it passes with its last byte gone")
		}
	})
}

func reportOf(output string) report {
	var t transcript
	for piece := range slices.Chunk([]byte(output), 7) {
		_, _ = t.Write(piece)
	}
	return t.report("hunter2")
}

func TestTranscript(t *testing.T) {
	progress := strings.Repeat("1000 rows successfully bulk-copied to host-file.\n", 2*maxLines)
	for _, c := range []struct {
		output         string
		rows           int64
		refusal        int
		troubled, lost bool
	}{
		{output: "Password: hunter2\r\n\r\nStarting copy...\r\n" + progress + "400000 rows copied.\r\nClock Time (ms.): total = 9", rows: 400000},
		{output: "Server Message: S - Msg 5701, Level 10, State 2:\nChanged database context to 'master'.\n1 row copied.\n", rows: 1},
		{output: "Server Message: S - Msg 1205, Level 13, State 1:\nDeadlock.\n7 rows copied.\n", rows: 7, refusal: 1205, troubled: true},
		{output: "Msg 12207, Level 10, State 1\nServer 'S', Line 1\n\tNo lock.\n0 rows copied.\n", refusal: 12207, troubled: true},
		{output: "CSLIB Message:  - L0/O0/S0/N36/1/0:\ncs_convert: the result is truncated\n7 rows copied.\n", rows: 7, troubled: true},
		{output: "CTLIB Message:  - L5/O3/S5/N3/5/0:\nct_connect(): network packet layer: internal net library error\n", rows: -1, troubled: true, lost: true},
		{output: strings.Repeat("?\n", 2*maxLines), rows: -1, troubled: true},
	} {
		r, refusal := reportOf(c.output), 0
		if r.refusal != nil {
			refusal = r.refusal.Number
		}
		if r.rows != c.rows || refusal != c.refusal || r.troubled != c.troubled || r.lost != c.lost || strings.Contains(r.excerpt, "hunter2") {
			t.Errorf("%.80q: got %+v", c.output, r)
		}
	}
}

func FuzzTranscript(f *testing.F) {
	f.Add("Msg 208, Level 16, State 1\nServer 'S'\n\thunter2 not found\n3 rows copied.")
	f.Fuzz(func(t *testing.T, output string) {
		if r := reportOf(output); len(r.excerpt) > maxExcerpt || strings.Contains(r.excerpt, "hunter2") || r.refusal != nil && !r.troubled {
			t.Fatalf("got %+v", r)
		}
	})
}
