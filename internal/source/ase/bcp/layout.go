package bcp

import (
	"fmt"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// A row of the file is fields that end with a tab, or the last with a newline. An empty one is
// NULL. Both programs print binary in hex, so the view has only that and ASCII, but for one
// type: ASE cannot convert a whole text value to binary. That is read by its length instead.
//
//	first of all          258 as two bytes, which tells the server's byte order
//	then, if there's text the probe
//	number                its digits
//	float                 its eight bytes
//	date, time            to the microsecond, by ISO 8601
//	string, binary        its length; its bytes and endMark
//	image, unitext        its length; its bytes
//	text                  its length; the value itself

// form is how a column is spelt.
type form uint8

const (
	asNumber form = iota
	asFloat
	asMoment
	asClock
	asShortBytes
	asLongBytes
	asText
)

func formOf(c *pipeline.ColumnDefinition) form {
	switch kind := c.Type.Kind; {
	case c.Native == "text":
		return asText
	case c.Long:
		return asLongBytes
	case kind.HasBytes():
		return asShortBytes
	case kind == change.Float32, kind == change.Float64:
		return asFloat
	case kind == change.Date, kind == change.Timestamp:
		return asMoment
	case kind == change.Time:
		return asClock
	}
	return asNumber
}

// endMark tells a value that was cut short from one whose trailing zeros ASE has dropped.
const endMark = 0x01

// probe is a string that any conversion of character sets or of line ends would change. If it
// arrives as it is, so do text values.
var probe = func() []byte {
	b := []byte("<\n")
	for c := 0x80; c <= 0xff; c++ {
		b = append(b, byte(c))
	}
	return append(b, "....>"...)
}()

func hasText(t *pipeline.Table) bool {
	for i := range t.Columns {
		if formOf(t.Column(i)) == asText {
			return true
		}
	}
	return false
}

// maxFields is the most columns that a view can have.
const maxFields = 1024

// fields returns the expressions of a table's view.
func fields(t *pipeline.Table) []string {
	list := []string{"convert(binary(2), convert(smallint, 258))"}
	if hasText(t) {
		list = append(list, fmt.Sprintf("convert(varchar(%d), 0x%x)", len(probe), probe))
	}
	for i := range t.Columns {
		c := t.Column(i)
		name := ase.Quote(c.Name)
		length, value := "datalength("+name+")", name
		switch formOf(c) {
		case asNumber:
			switch c.Native {
			case "money", "smallmoney": // which would be rounded to two places
				value = "convert(numeric(19,4), " + name + ")"
			case "bit":
				value = "convert(int, " + name + ")"
			}
			list = append(list, "convert(varchar(42), "+value+")")
		case asFloat:
			list = append(list, "convert(binary(8), convert(float, "+name+"))")
		case asMoment:
			list = append(list, "convert(varchar(30), convert(bigdatetime, "+name+"), 140)")
		case asClock:
			list = append(list, "convert(varchar(30), convert(bigtime, "+name+"), 137)")
		case asShortBytes:
			list = append(list, length, fmt.Sprintf("convert(varbinary(%d), %s) + 0x%02x", c.Size, name, endMark))
		case asLongBytes:
			if ase.IsUnicode(c) {
				value = "convert(image, " + name + ")"
			}
			list = append(list, length, value)
		case asText:
			list = append(list, length, value)
		}
	}
	return list
}
