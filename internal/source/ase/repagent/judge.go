package repagent

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/wire/ltl"
)

// judge is a [spooled.Judge].
type judge struct {
	*logged.Court
	table   *pipeline.Table
	columns []int
	names   [][]byte

	values []ltl.Value
	key    []byte
}

func newJudge(c *Station, t *pipeline.Table, filter *ase.Filter) *judge {
	j := &judge{Court: logged.NewCourt(c.source, t, filter), table: t, columns: filter.Columns()}
	for _, defined := range j.columns {
		j.names = append(j.names, c.encode(t.Definition.Columns[defined].Name))
	}
	j.values = make([]ltl.Value, len(j.columns))
	return j
}

func (j *judge) Summon(r *spooled.Record, e *spooled.Entry) {
	// A column that is newer than the image was NULL.
	for i := range j.values {
		j.values[i] = ltl.Value{Type: ltl.Null}
	}
	if e.Before != change.NoRow {
		e.BeforeVerdict = j.overlay(r.Before)
	}
	if e.After != change.NoRow {
		e.AfterVerdict = j.overlay(r.After)
	}
}

func (j *judge) overlay(image ltl.Row) int32 {
	for len(image) > 0 {
		name, v, rest, err := image.Next()
		if image = rest; err != nil {
			break // decoding it has failed first
		}
		if i := slices.IndexFunc(j.names, func(n []byte) bool { return bytes.Equal(n, name) }); i >= 0 {
			j.values[i] = v
		}
	}
	j.key = j.key[:0]
	for _, v := range j.values {
		j.key = spooled.AppendSized(append(j.key, byte(v.Type)), v.Raw)
	}
	return j.Ask(j.key, j.constant)
}

func (j *judge) constant(defined int) (string, error) {
	c, v := &j.table.Definition.Columns[defined], j.values[slices.Index(j.columns, defined)]
	text, ok := "null", true
	switch kind := c.Type.Kind; {
	case v.Type == ltl.Null:
	case v.Type == ltl.Unicode:
		text, ok = ase.BytesSQL(c, hex.EncodeToString(logged.AppendSwapped(nil, orBlank(v.Raw, "\x00 "))))
	case v.Type == ltl.String:
		text, ok = ase.BytesSQL(c, hex.EncodeToString(orBlank(v.Raw, " ")))
	case v.Type == ltl.Binary:
		text, ok = ase.BytesSQL(c, hex.EncodeToString(orBlank(v.Raw, "\x00")))
	case kind == change.Float32 || kind == change.Float64:
		var n float64
		n, ok = v.Float(64)
		text = strconv.FormatFloat(n, 'e', -1, 64)
	case kind == change.Bool || kind.IsExact():
		var d change.Decimal
		d.Neg, d.Hi, d.Lo, ok = v.Decimal(c.Type.Scale)
		text = string(d.Append(nil, c.Type.Scale))
	default:
		var micros int64
		if micros, ok = v.Micros(); ok {
			text, ok = ase.TimeSQL(c, micros)
		}
	}
	if !ok {
		return text, errUnreadable
	}
	return text, nil
}
