package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

const moneyOID = 790

var (
	stringTypes = []uint32{pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID}
	bitTypes    = []uint32{pgtype.BitOID, pgtype.VarbitOID}
	numberTypes = []uint32{
		pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID,
	}
	integerBits = map[uint32]int{pgtype.Int2OID: 16, pgtype.Int4OID: 32, pgtype.Int8OID: 64}
	// Text goes into bytea as its UTF-8 bytes.
	byteTypes = append([]uint32{pgtype.ByteaOID}, stringTypes...)
)

// natural gives, for each kind, its default type and the types that read the
// same binary form.
var natural = [...]struct {
	name   string
	format format
	oids   []uint32
}{
	change.Bool:      {"boolean", binaryBool, []uint32{pgtype.BoolOID}},
	change.Int16:     {"smallint", binaryInt2, []uint32{pgtype.Int2OID}},
	change.Int32:     {"integer", binaryInt4, []uint32{pgtype.Int4OID}},
	change.Uint32:    {"bigint", binaryInt8, []uint32{pgtype.Int8OID}},
	change.Int64:     {"bigint", binaryInt8, []uint32{pgtype.Int8OID}},
	change.Numeric:   {"numeric", binaryNumeric, []uint32{pgtype.NumericOID}},
	change.Float32:   {"real", binaryFloat4, []uint32{pgtype.Float4OID}},
	change.Float64:   {"double precision", binaryFloat8, []uint32{pgtype.Float8OID}},
	change.Char:      {"char", binaryBytes, byteTypes},
	change.Varchar:   {"varchar", binaryBytes, byteTypes},
	change.Text:      {"text", binaryBytes, byteTypes},
	change.Binary:    {"bytea", binaryBytes, []uint32{pgtype.ByteaOID}},
	change.Date:      {"date", binaryDate, []uint32{pgtype.DateOID}},
	change.Time:      {"time", binaryInt8, []uint32{pgtype.TimeOID}},
	change.Timestamp: {"timestamp", binaryTimestamp, []uint32{pgtype.TimestampOID, pgtype.TimestamptzOID}},

	change.UUID:       {"uuid", binaryUUID, []uint32{pgtype.UUIDOID, pgtype.ByteaOID}},
	change.Bits:       {"bit varying", binaryBits, []uint32{pgtype.VarbitOID, pgtype.BitOID}},
	change.BigNumeric: {"numeric", binaryDigits, []uint32{pgtype.NumericOID}},
	change.Zoned:      {"timestamptz", binaryTimestamp, []uint32{pgtype.TimestamptzOID, pgtype.TimestampOID}},
}

// declaredType is the type that the column is created with. A TargetType
// must have passed resolveType.
func declaredType(c change.Column) string {
	name := natural[c.Type.Kind].name
	switch {
	case c.TargetType != "":
		return c.TargetType
	case c.Type.Kind.IsDecimal():
		return fmt.Sprintf("%s(%d,%d)", name, c.Type.Precision, c.Type.Scale)
	case c.Type.Kind == change.Char, c.Type.Kind == change.Varchar, c.Type.Kind == change.Bits && c.Type.Length > 0:
		return fmt.Sprintf("%s(%d)", name, c.Type.Length)
	}
	return name
}

// baseType is a type with its domains seen through.
type baseType struct {
	OID      uint32
	Modifier int32 // the length or precision, or -1
}

// formatFor chooses how to send a kind to a column of the given base type.
func formatFor(kind change.Kind, oid uint32) format {
	isNumber, isBits := slices.Contains(numberTypes, oid), slices.Contains(bitTypes, oid)
	isTime := kind == change.Date || kind == change.Time || kind == change.Timestamp
	switch {
	case slices.Contains(natural[kind].oids, oid):
		return natural[kind].format
	case kind.IsText():
		return textVerbatim
	case isSpelt(kind) && slices.Contains(stringTypes, oid):
		return binaryBytes
	case kind == change.Bool && !slices.Contains(stringTypes, oid) && oid != pgtype.JSONOID && oid != pgtype.JSONBOID:
		return textDigit
	case isTime && (oid == pgtype.TimestamptzOID || oid == pgtype.TimetzOID):
		return textUTC
	case kind == change.Binary && oid == pgtype.UUIDOID:
		return textHex
	case kind == change.Binary && isBits:
		return textBits
	case (kind == change.Binary || kind == change.Bits) && isNumber:
		return textUnsigned
	}
	return textPlain
}

// isSpelt reports whether values are held as their text, although they are not strings.
func isSpelt(kind change.Kind) bool {
	return kind == change.UUID || kind == change.Bits || kind == change.BigNumeric
}

// spatialType matches PostGIS's types, which have no fixed OID, in any schema.
var spatialType = regexp.MustCompile(`(?:^|\.)geo(?:metry|graphy)$`)

// codecFor chooses how to send column i of t.
func codecFor(t *change.Table, i int, a *attribute) codec {
	typ := t.Columns[i].Type
	c := codec{formatFor(typ.Kind, a.Base.OID), typ.Kind, typ.Scale}
	switch {
	case typ.Kind == change.Binary && spatialType.MatchString(a.BareName):
		c.format = binarySpatial
	case typ.Kind == change.Zoned && c.format == textPlain && t.IsKey(i):
		c.format = textInstant
	}
	return c
}

// cutsSilently reports whether the type drops the end of a string that is too
// long for it, however the string gets there.
func (b baseType) cutsSilently() bool { return b.OID == pgtype.NameOID || b.OID == pgtype.QCharOID }

// scale is a numeric's, which has eleven bits and a sign.
func (b baseType) scale() int { return int((b.Modifier-4)&0x7ff^0x400) - 0x400 }

// length is a string's limit in characters, or negative for none.
func (b baseType) length() int { return int(b.Modifier) - 4 }

// rounds reports whether the type accepts some values of t with less
// precision than they have.
func (b baseType) rounds(t change.Type) bool {
	isFloat := t.Kind == change.Float32 || t.Kind == change.Float64
	digits := map[change.Kind]int{change.Int16: 5, change.Int32: 10, change.Uint32: 10, change.Int64: 19, change.Numeric: t.Precision, change.BigNumeric: t.Precision}[t.Kind]
	switch b.OID {
	case pgtype.NumericOID:
		return b.Modifier >= 0 && (isFloat || b.scale() < t.Scale)
	case moneyOID:
		return isFloat || t.Scale > 2
	case pgtype.Float4OID:
		return t.Kind == change.Float64 || digits > 6
	case pgtype.Float8OID:
		return digits > 15
	case pgtype.DateOID:
		return t.Kind == change.Timestamp || t.Kind == change.Zoned
	case pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return (t.Kind == change.Time || t.Kind == change.Timestamp || t.Kind == change.Zoned) && b.Modifier >= 0 && b.Modifier < 6
	}
	return false
}

const (
	maxTypeName = 200
	typeWord    = `(?:[a-z_][a-z0-9_]*|"[^"[:cntrl:]]+")`
	typeArg     = ` *(?:-?[0-9]+|[a-z_][a-z0-9_]*) *`
)

// typeName admits a type and nothing else: no comment, string, constraint or
// second column can hide in what it matches.
var typeName = regexp.MustCompile(`(?i)^` + typeWord + `(?:\.` + typeWord + `)?` +
	`(?: +(?:varying|precision|year|month|day|hour|minute|second|to))*` +
	`(?: *\(` + typeArg + `(?:,` + typeArg + `)*\))?` +
	`(?: +with(?:out)? +time +zone)?(?: *\[[0-9]*\])*$`)

// badType is a TargetType that cannot be used.
type badType struct{ name, reason string }

func (e *badType) Error() string {
	return fmt.Sprintf("type %q cannot be used: %s; correct it under `types`", rules.OneLine(e.name), e.reason)
}

func checkTypeName(name string) error {
	if len(name) > maxTypeName || !typeName.MatchString(name) {
		return &badType{name, "it is not just the name of a type, such as numeric(12,2)"}
	}
	return nil
}

// resolveType checks the user's name for a type, and fails with a *badType if
// it is not safe to put in a statement. It must run outside a transaction.
func resolveType(ctx context.Context, c *pgx.Conn, name string) (baseType, error) {
	if err := checkTypeName(name); err != nil {
		return baseType{}, err
	}
	var known bool
	err := c.QueryRow(ctx, `select exists (select from pg_type where oid = to_regtype($1) and typtype <> 'p')`, name).Scan(&known)
	if err == nil && !known {
		return baseType{}, &badType{name, "the database has no such type"}
	}
	if err == nil {
		// This checks the modifier too, which to_regtype drops.
		d, prepareErr := c.PgConn().Prepare(ctx, "", "select null::"+name, nil)
		if err = prepareErr; err == nil {
			return baseType{d.Fields[0].DataTypeOID, d.Fields[0].TypeModifier}, nil
		}
	}
	if refused(err) {
		err = &badType{name, rules.OneLine(serverError(err).Message)}
	}
	return baseType{}, err
}
