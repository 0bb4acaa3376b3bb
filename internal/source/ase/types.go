package ase

import (
	"context"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// firstUserType is the lowest usertype of a user-defined type.
const firstUserType = 100

// systemTypes is the database's systypes.
type systemTypes struct {
	byUserType map[int64]systemType
	// byStorage names the first system type with each storage type: char
	// rather than nchar, varbinary rather than timestamp.
	byStorage map[int64]string
}

type systemType struct {
	name    string
	storage int64
}

func (s *Source) readTypes(ctx context.Context) (*systemTypes, error) {
	types := &systemTypes{byUserType: map[int64]systemType{}, byStorage: map[int64]string{}}
	err := s.Rows(ctx, "select usertype, type, name from systypes order by usertype", func(q *Query) {
		userType, t := q.Int(0), systemType{storage: q.Int(1), name: q.String(2)}
		types.byUserType[userType] = t
		if _, known := types.byStorage[t.storage]; !known && userType > 0 && userType < firstUserType {
			types.byStorage[t.storage] = t.name
		}
	})
	return types, err
}

// sized names the types that systypes has one row for, whatever their size.
var sized = map[string]map[int]string{
	"intn":     {1: "tinyint", 2: "smallint", 4: "int", 8: "bigint"},
	"uintn":    {1: "tinyint", 2: "unsigned smallint", 4: "unsigned int", 8: "unsigned bigint"},
	"float":    {4: "real", 8: "float"},
	"floatn":   {4: "real", 8: "float"},
	"moneyn":   {4: "smallmoney", 8: "money"},
	"datetimn": {4: "smalldatetime", 8: "datetime"},
}

// aliases maps systypes' names to those that DDL uses.
var aliases = map[string]string{
	"usmallint": "unsigned smallint", "uint": "unsigned int", "ubigint": "unsigned bigint",
	"numericn": "numeric", "decimaln": "decimal", "daten": "date", "timen": "time",
	"bigdatetimen": "bigdatetime", "bigtimen": "bigtime", "sysname": "varchar", "longsysname": "varchar",
}

// native resolves a column's declared type to a base type.
func (types *systemTypes) native(userType, storage int64, size int) string {
	name := types.byStorage[storage]
	if t, ok := types.byUserType[userType]; ok && userType >= firstUserType {
		name = types.byStorage[t.storage]
	} else if ok {
		name = t.name
	}
	if exact, ok := sized[name][size]; ok {
		return exact
	}
	if alias, ok := aliases[name]; ok {
		return alias
	}
	if name == "" {
		return "unknown"
	}
	return name
}

var plainTypes = map[string]change.Type{
	"bit":               {Kind: change.Bool},
	"tinyint":           {Kind: change.Int16},
	"smallint":          {Kind: change.Int16},
	"int":               {Kind: change.Int32},
	"unsigned smallint": {Kind: change.Int32},
	"unsigned int":      {Kind: change.Uint32},
	"bigint":            {Kind: change.Int64},
	"unsigned bigint":   {Kind: change.Numeric, Precision: 20},
	"money":             {Kind: change.Numeric, Precision: 19, Scale: 4},
	"smallmoney":        {Kind: change.Numeric, Precision: 10, Scale: 4},
	"real":              {Kind: change.Float32},
	"float":             {Kind: change.Float64},
	"text":              {Kind: change.Text},
	"unitext":           {Kind: change.Text},
	"binary":            {Kind: change.Binary},
	"varbinary":         {Kind: change.Binary},
	"timestamp":         {Kind: change.Binary}, // a row version, not a time
	"image":             {Kind: change.Binary},
	"date":              {Kind: change.Date},
	"time":              {Kind: change.Time},
	"bigtime":           {Kind: change.Time},
	"smalldatetime":     {Kind: change.Timestamp},
	"datetime":          {Kind: change.Timestamp},
	"bigdatetime":       {Kind: change.Timestamp},
}

var ticks = map[string]int{"smalldatetime": 60_000_000, "datetime": 3333, "time": 3333, "bigdatetime": 1, "bigtime": 1}

// setType fills in what follows from the column's native type and size.
func setType(c *pipeline.ColumnDefinition, precision, scale int, server *Server) {
	c.Type = plainTypes[c.Native]
	c.Tick = ticks[c.Native]
	c.Long = c.Native == "text" || c.Native == "unitext" || c.Native == "image"
	switch c.Native {
	case "numeric", "decimal":
		c.Type = change.Type{Kind: change.Numeric, Precision: precision, Scale: scale}
	case "char":
		c.Type = change.Type{Kind: change.Char, Length: c.Size}
	case "varchar":
		c.Type = change.Type{Kind: change.Varchar, Length: c.Size}
	case "nchar":
		c.Type = change.Type{Kind: change.Char, Length: c.Size / server.NCharSize}
	case "nvarchar":
		c.Type = change.Type{Kind: change.Varchar, Length: c.Size / server.NCharSize}
	case "unichar":
		c.Type = change.Type{Kind: change.Char, Length: c.Size / server.UniCharSize}
	case "univarchar":
		c.Type = change.Type{Kind: change.Varchar, Length: c.Size / server.UniCharSize}
	}
}
