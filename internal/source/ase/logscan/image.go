package logscan

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/wire/asepage"
)

// storedTypes has the native types that are neither text nor bytes.
var storedTypes = map[string]asepage.Type{
	"bit": asepage.Int, "tinyint": asepage.Int, "smallint": asepage.Int, "int": asepage.Int, "bigint": asepage.Int,
	"unsigned smallint": asepage.Uint, "unsigned int": asepage.Uint, "unsigned bigint": asepage.Uint,
	"numeric": asepage.Numeric, "decimal": asepage.Numeric, "money": asepage.Money, "smallmoney": asepage.Money,
	"real": asepage.Float, "float": asepage.Float, "date": asepage.Date, "time": asepage.Time, "bigtime": asepage.BigTime,
	"smalldatetime": asepage.DateTime, "datetime": asepage.DateTime, "bigdatetime": asepage.BigDateTime,
}

var errUnreadable = errors.New("the log's value does not suit the column; run `syphon selftest FILE`")

// decoder gives the images of a table's records the values that its copy has.
type decoder struct {
	host  host
	shape *shape
	// fields has one for each column of the definition, and columns for each that is replicated.
	fields  []field
	columns []replicated

	row     asepage.Row
	swapped []byte
}

type field struct {
	*pipeline.ColumnDefinition
	// stored is its place among a row's cells, or -1.
	stored          int
	typ             asepage.Type
	logged, unicode bool
}

type replicated struct {
	*field
	cell ase.Cell
}

func newDecoder(h host, s *shape, t *pipeline.Table) *decoder {
	d := &decoder{host: h, shape: s}
	for i := range t.Definition.Columns {
		def := &t.Definition.Columns[i]
		stored := slices.IndexFunc(s.columns, func(c column) bool { return c.name == def.Name })
		d.fields = append(d.fields, field{ColumnDefinition: def, stored: stored, typ: storedTypes[def.Native], logged: stored >= 0 && logged.Has(def), unicode: ase.IsUnicode(def)})
	}
	for i, defined := range t.Defined {
		d.columns = append(d.columns, replicated{field: &d.fields[defined], cell: ase.NewCell(t, i)})
	}
	return d
}

// split reports false for a row that was stored in a way which the shape does not read.
func (d *decoder) split(image []byte) bool {
	t, row := cutTag(image)
	return d.shape.reads(t) && d.shape.layout.Split(row, &d.row) == nil
}

// Read implements [spooled.Images].
func (d *decoder) Read(image []byte, row change.Row, faults *[]spooled.Fault) (strange bool, _ error) {
	if !d.split(image) {
		return true, nil
	}
	for i := range d.columns {
		switch c := &d.columns[i]; {
		case c.stored >= 0 && !c.Computed && d.row.Cells[c.stored] == nil:
			row.SetNull(i)
		case !c.logged:
			*faults = append(*faults, spooled.Fault{Column: i})
		default:
			if err := d.set(c, i, row); err != nil {
				*faults = append(*faults, spooled.Fault{Column: i, Err: err})
			}
		}
	}
	return false, nil
}

// bytes gives a cell of text or bytes as a query has it.
func (d *decoder) bytes(f *field) []byte {
	if !f.unicode || d.host.order == binary.LittleEndian {
		return d.row.Cells[f.stored]
	}
	d.swapped = logged.AppendSwapped(d.swapped[:0], d.row.Cells[f.stored])
	return d.swapped
}

func (d *decoder) set(c *replicated, i int, row change.Row) error {
	const microsPerDay = 24 * 60 * 60 * 1_000_000
	kind := c.Type.Kind
	if kind.IsText() {
		return c.cell.SetText(d.bytes(c.field), row, d.host.Codec)
	} else if kind == change.Binary {
		return c.cell.SetBinary(d.bytes(c.field), row)
	}
	switch v, ok := c.typ.Decode(d.host.order, d.row.Cells[c.stored]); {
	case !ok:
		return errUnreadable
	case kind == change.Numeric:
		row.SetDecimal(i, change.Decimal{Neg: v.Neg, Hi: v.Hi, Lo: v.Lo})
	case c.typ == asepage.Float:
		row.SetFloat(i, v.Float)
	case c.typ == asepage.Uint:
		return c.cell.SetInt(int64(v.Lo), row)
	case kind == change.Date:
		row.SetInt(i, v.Int/microsPerDay)
	default:
		return c.cell.SetInt(v.Int, row)
	}
	return nil
}

// constant writes a cell of the row in hand for a query.
func (d *decoder) constant(defined int) (string, error) {
	f := &d.fields[defined]
	if d.row.Cells[f.stored] == nil {
		return "null", nil
	}
	var text string
	v, ok := f.typ.Decode(d.host.order, d.row.Cells[f.stored])
	switch f.typ {
	case 0:
		text, ok = ase.BytesSQL(f.ColumnDefinition, hex.EncodeToString(d.bytes(f)))
	case asepage.Int:
		text = strconv.FormatInt(v.Int, 10)
	case asepage.Uint, asepage.Numeric, asepage.Money:
		text = string(change.Decimal{Neg: v.Neg, Hi: v.Hi, Lo: v.Lo}.Append(nil, f.Type.Scale))
	case asepage.Float:
		text = strconv.FormatFloat(v.Float, 'e', -1, 64)
	default:
		if ok {
			text, ok = ase.TimeSQL(f.ColumnDefinition, v.Int)
		}
	}
	if !ok {
		return "null", errUnreadable
	}
	return text, nil
}

// judge is a [spooled.Judge].
type judge struct {
	*logged.Court
	decoder *decoder
	columns []int
	key     []byte
}

func (j *judge) Summon(r *spooled.Record, e *spooled.Entry) {
	if e.Before != change.NoRow {
		e.BeforeVerdict = j.verdict(r.Before)
	}
	if e.After != change.NoRow {
		e.AfterVerdict = j.verdict(r.After)
	}
}

func (j *judge) verdict(image []byte) int32 {
	d := j.decoder
	if !d.split(image) {
		return j.Ask(nil, func(int) (string, error) { return "null", errUnreadable })
	}
	j.key = append(j.key[:0], 0)
	for _, defined := range j.columns {
		j.key = spooled.AppendSized(j.key, d.row.Cells[d.fields[defined].stored])
	}
	return j.Ask(j.key, d.constant)
}
