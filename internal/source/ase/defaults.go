package ase

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// defaultColumn works out what a default puts in one replicated column. It
// refuses whatever the server would round, cut, or read by a session's settings.
type defaultColumn struct {
	table   *pipeline.Table
	index   int // in the table's Columns
	charset *charset.Charset
	// relabelled is set when the server takes its bytes for another character set.
	relabelled bool
}

var (
	errDefaultConverted = errors.New("its value depends on how the source converts it to the column's type")
	errDefaultUnfit     = errors.New("it does not fit the column exactly")
)

func (c defaultColumn) definition() *pipeline.ColumnDefinition { return c.table.Column(c.index) }
func (c defaultColumn) kind() change.Kind                      { return c.table.Columns[c.index].Type.Kind }

// parse gives nil for a default of NULL.
func (c defaultColumn) parse(sql string) (*change.Default, error) {
	term, err := parseDefaultTerm(sql)
	if err != nil || term.form == defaultNull {
		return nil, err
	}
	d := &change.Default{Column: c.index, Kind: change.Constant}
	switch kind := c.kind(); {
	case term.form == defaultCall:
		d.Kind, err = c.clock(term.text)
	case term.form == defaultString && kind.IsText():
		d.Text, err = c.text(term.text)
	case term.form == defaultString && c.isTemporal():
		d.Text, err = c.moment(term.text)
	case term.form == defaultHex && kind == change.Binary:
		d.Text, err = c.binary(term.text)
	case (term.form == defaultNumber || term.form == defaultMoney) && !kind.HasBytes() && !c.isTemporal():
		d.Text, err = c.number(term)
	default:
		err = errDefaultConverted
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (c defaultColumn) isTemporal() bool {
	return c.kind() == change.Date || c.kind() == change.Time || c.kind() == change.Timestamp
}

// clock admits a function that gives all the parts that the column holds.
func (c defaultColumn) clock(function string) (change.DefaultKind, error) {
	clock, fits := change.LocalClock, c.isTemporal()
	switch function {
	case "getdate", "current_bigdatetime":
	case "getutcdate":
		clock = change.UTCClock
	case "current_date":
		fits = c.kind() == change.Date
	case "current_time", "current_bigtime":
		fits = c.kind() == change.Time
	default:
		return 0, errDefaultForm
	}
	if !fits {
		return 0, errDefaultConverted
	}
	return clock, nil
}

// text does to a string what the server does in storing it, and then what the
// Decoder does in reading it.
func (c defaultColumn) text(s string) (string, error) {
	def := c.definition()
	// A backslash joins two lines, and Unicode is converted by the server's label.
	if strings.Contains(s, "\\\n") || strings.Contains(s, "\\\r") || c.relabelled && IsUnicode(def) && !charset.IsASCII([]byte(s)) {
		return "", errDefaultConverted
	}
	if !def.Long {
		if s = strings.TrimRight(s, " "); !c.holds(s) {
			return "", errDefaultUnfit
		}
	}
	switch {
	case c.kind() == change.Char:
		return s + strings.Repeat(" ", max(def.Type.Length-utf8.RuneCountInString(s), 0)), nil
	case s != "" && s != " ":
		return s, nil
	case c.table.EmptyStrings, c.table.Trim() && !def.Long:
		return "", nil
	}
	return " ", nil
}

func (c defaultColumn) holds(s string) bool {
	def := c.definition()
	if IsUnicode(def) {
		return len(utf16.Encode([]rune(s))) <= def.Type.Length
	}
	encoded, err := c.charset.AppendEncode(nil, []byte(s))
	return err == nil && len(encoded) <= def.Size && utf8.RuneCountInString(s) <= def.Type.Length
}

func (c defaultColumn) binary(digits string) (string, error) {
	value, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
	def := c.definition()
	switch {
	case err != nil, len(value) == 0, def.Native == "timestamp":
		return "", errDefaultConverted
	case def.Long:
	case len(value) > def.Size:
		return "", errDefaultUnfit
	case def.Native == "binary":
		value = append(value, make([]byte, def.Size-len(value))...)
	default: // varbinary loses its trailing zeros, but keeps one byte
		value = value[:max(len(bytes.TrimRight(value, "\x00")), 1)]
	}
	return "0x" + hex.EncodeToString(value), nil
}

// defaultRanges has the limits of the exact types, in units of their last digit.
var defaultRanges = map[string]struct {
	least int64
	most  uint64
}{
	"tinyint": {0, math.MaxUint8}, "smallint": {math.MinInt16, math.MaxInt16}, "unsigned smallint": {0, math.MaxUint16},
	"int": {math.MinInt32, math.MaxInt32}, "unsigned int": {0, math.MaxUint32}, "smallmoney": {math.MinInt32, math.MaxInt32},
	"bigint": {math.MinInt64, math.MaxInt64}, "unsigned bigint": {0, math.MaxUint64}, "money": {math.MinInt64, math.MaxInt64},
}

func (c defaultColumn) number(term defaultTerm) (string, error) {
	const moneyScale = 4
	value, ok := new(big.Rat).SetString(term.text)
	if !ok {
		return "", errDefaultForm
	}
	approximate := strings.Contains(term.text, "e")
	if _, whole := defaultUnits(value, moneyScale); term.form == defaultMoney && (approximate || !whole) {
		return "", errDefaultConverted
	}
	double, exact := value.Float64()
	switch c.kind() {
	case change.Float32:
		// The server may go by way of a double, and so round twice.
		if single, _ := value.Float32(); single == float32(double) {
			return defaultFloat(float64(single), 32, value)
		}
		return "", errDefaultConverted
	case change.Float64:
		return defaultFloat(double, 64, value)
	}
	def := c.definition()
	units, whole := defaultUnits(value, def.Type.Scale)
	switch limits, limited := defaultRanges[def.Native]; {
	case approximate && !exact:
		return "", errDefaultConverted
	case !whole:
		return "", errDefaultUnfit
	case c.kind() == change.Bool:
		return strconv.FormatBool(units.Sign() != 0), nil
	case limited && (units.Cmp(big.NewInt(limits.least)) < 0 || units.Cmp(new(big.Int).SetUint64(limits.most)) > 0),
		!limited && len(new(big.Int).Abs(units).String()) > def.Type.Precision:
		return "", errDefaultUnfit
	}
	return value.FloatString(def.Type.Scale), nil
}

// defaultUnits moves the point right by scale digits.
func defaultUnits(value *big.Rat, scale int) (units *big.Int, whole bool) {
	scaled := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
	scaled.Mul(scaled, value)
	return scaled.Num(), scaled.IsInt()
}

func defaultFloat(nearest float64, bits int, value *big.Rat) (string, error) {
	if math.IsInf(nearest, 0) || nearest == 0 && value.Sign() != 0 {
		return "", errDefaultUnfit
	}
	return strconv.FormatFloat(nearest, 'g', -1, bits), nil
}
