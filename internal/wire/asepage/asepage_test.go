package asepage_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/wire/asepage"
)

var (
	be, le = binary.BigEndian, binary.LittleEndian
	// columns are a bit, a smallint, another bit, and three that vary.
	columns = []asepage.Column{{Size: 1, Bit: true}, {Size: 2}, {Size: 1, Bit: true}, {Size: 600, Variable: true}, {Size: 600, Variable: true}, {Size: 600, Variable: true}}
)

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

func TestLayout_Split(t *testing.T) {
	long := bytes.Repeat([]byte("x"), 520)
	for name, c := range map[string]struct {
		order    binary.ByteOrder
		dataOnly bool
		row      []byte
		variable [3][]byte
	}{
		"allpages":         {be, false, unhex("02 00 02 abcd 000d 6162 03 09 07 07"), [3][]byte{nil, []byte("ab")}},
		"only fixed":       {be, false, unhex("00 00 02 abcd"), [3][]byte{}},
		"two adjust bytes": {le, false, slices.Concat(unhex("02 00 02 abcd 1602"), long, unhex("61 03 02 02 10 0f 07")), [3][]byte{long, []byte("a")}},
		"data-only":        {le, true, unhex("00000000 0300 02 abcd 1400 61 6263 0c00 0c00 0b00"), [3][]byte{[]byte("a"), nil, []byte("bc")}},
	} {
		var row asepage.Row
		layout := asepage.NewLayout(c.order, c.dataOnly, columns)
		err := layout.Split(append(c.row, "the next row"...), &row)
		want := append([][]byte{{0}, {0xab, 0xcd}, {1}}, c.variable[:]...)
		if err != nil || row.Size != len(c.row) || !slices.EqualFunc(row.Cells, want, bytes.Equal) {
			t.Errorf("%s: %x of %d bytes, %v", name, row.Cells, row.Size, err)
		}
		if err := layout.Split(c.row[:len(c.row)-1], &row); !errors.Is(err, asepage.ErrRow) {
			t.Errorf("%s, cut short: %v", name, err)
		}
	}
}

func dataOnlyPage() []byte {
	page := make([]byte, 128)
	copy(page, unhex("00000321 00000000 00000000 0000002a 0001 00000002 0004 00 00"))
	copy(page[46:], unhex("0000 0001 0000 00 1111 00   0001 0002 00000400 0000   0003 0004 0000 00 2222"))
	copy(page[120:], unhex("0042 0000 0038 002e"))
	return page
}

func TestLayout_RowsLeavesOutDeletedRowsAndStubs(t *testing.T) {
	page := dataOnlyPage()
	h, err := asepage.ParseHeader(be, page)
	if err != nil || h.Number != 801 || h.Owner != 42 || h.Timestamp != 1<<32|2 || !h.Data {
		t.Errorf("%+v, %v", h, err)
	}
	layout := asepage.NewLayout(be, true, columns)
	if rows, err := layout.Rows(page); err != nil || len(rows) != 1 || !bytes.HasSuffix(rows[0], []byte{0x22, 0x22}) {
		t.Errorf("%x, %v", rows, err)
	}
	page[121] = 0x7e
	if _, err := layout.Rows(page); !errors.Is(err, asepage.ErrPage) {
		t.Errorf("a row among the offsets: %v", err)
	}
}

func TestFragment_Offset(t *testing.T) {
	f := asepage.Fragment{First: 256, Pages: 512, Start: 10}
	offset, has := f.Offset(258, 16384)
	_, before := f.Offset(255, 16384)
	if _, after := f.Offset(768, 16384); !has || before || after || offset != 10*2048+2*16384 {
		t.Error(offset, has, before, after)
	}
}

func TestType_Decode(t *testing.T) {
	at := func(text string) asepage.Value {
		moment, err := time.Parse("2006-01-02 15:04:05.999999", text)
		if err != nil {
			t.Fatal(err)
		}
		return asepage.Value{Int: moment.UnixMicro()}
	}
	for _, c := range []struct {
		typ         asepage.Type
		big, little string
		want        asepage.Value
	}{
		{asepage.Int, "ff", "ff", asepage.Value{Int: 255}},
		{asepage.Int, "fffe", "feff", asepage.Value{Int: -2}},
		{asepage.Uint, "fffffffe", "feffffff", asepage.Value{Lo: 1<<32 - 2}},
		{asepage.Money, "ffffffff ffffd8f0", "ffffffff f0d8ffff", asepage.Value{Neg: true, Lo: 10000}},
		{asepage.Numeric, "01 02 0000000000000003", "01 02 0000000000000003", asepage.Value{Neg: true, Hi: 2, Lo: 3}},
		{asepage.Float, "3fc00000", "0000c03f", asepage.Value{Float: 1.5}},
		{asepage.Date, "ffffffff", "ffffffff", at("1899-12-31 00:00:00")},
		{asepage.DateTime, "00000001 00000002", "01000000 02000000", at("1900-01-02 00:00:00.006")},
		{asepage.DateTime, "0001 003d", "0100 3d00", at("1900-01-02 01:01:00")},
		{asepage.BigDateTime, "00001cc2a9eb4001", "0140eba9c21c0000", at("0001-01-01 00:00:00.000001")},
		{asepage.Time, "0000012d", "2d010000", at("1970-01-01 00:00:01.003")},
	} {
		for order, cell := range map[binary.ByteOrder]string{be: c.big, le: c.little} {
			if got, ok := c.typ.Decode(order, unhex(cell)); !ok || got != c.want {
				t.Errorf("type %d, %s %s: %+v, %t", c.typ, order, cell, got, ok)
			}
		}
	}
	for typ, cell := range map[asepage.Type]string{asepage.Int: "010203", asepage.Numeric: "02 01", asepage.Time: "018b8200", asepage.DateTime: "7fffffff 00000000"} {
		if v, ok := typ.Decode(be, unhex(cell)); ok {
			t.Errorf("type %d takes %s for %+v", typ, cell, v)
		}
	}
}

// FuzzPage holds that a row which Rows gives is whole, and that no cell makes a decoder panic.
func FuzzPage(f *testing.F) {
	f.Add(dataOnlyPage(), true, true)
	f.Add(unhex("02 00 02 abcd 000d 6162 03 09 07 07"), true, false)
	f.Fuzz(func(t *testing.T, data []byte, big, dataOnly bool) {
		order := map[bool]binary.ByteOrder{true: be, false: le}[big]
		layout := asepage.NewLayout(order, dataOnly, columns)
		var row asepage.Row
		rows, _ := layout.Rows(data)
		if layout.Split(data, &row) == nil {
			rows = append(rows, data[:row.Size])
		}
		for _, raw := range rows {
			if err := layout.Split(raw, &row); err != nil || row.Size != len(raw) {
				t.Fatalf("%x: %d bytes, %v", raw, row.Size, err)
			}
			for typ := asepage.Int; typ <= asepage.BigTime; typ++ {
				for _, cell := range row.Cells {
					typ.Decode(order, cell)
				}
			}
		}
	})
}
