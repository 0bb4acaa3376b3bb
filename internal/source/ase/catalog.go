package ase

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// Bits of the system tables' status columns.
const (
	columnNullable = 8    // syscolumns.status
	columnHidden   = 1    // syscolumns.status3: the key of a function-based index
	indexUnique    = 2    // sysindexes.status
	indexPrimary   = 2048 // sysindexes.status
)

const maxIndexColumns = 31

// ObjectsPerQuery bounds the id lists in catalog queries.
const ObjectsPerQuery = 250

// List implements [pipeline.Catalog].
func (s *Source) List(ctx context.Context) ([]pipeline.Object, error) {
	return s.ListNamed(ctx, func(name string) bool { return !IsOurs(name) })
}

// ListNamed returns the tables and views whose names are wanted.
func (s *Source) ListNamed(ctx context.Context, wanted func(name string) bool) ([]pipeline.Object, error) {
	if _, err := s.Server(ctx); err != nil {
		return nil, err
	}
	var objects []pipeline.Object
	err := s.Rows(ctx, `select o.id, u.name, o.name, o.type from sysobjects o, sysusers u
where o.uid = u.uid and o.type in ('U', 'V')`, func(q *Query) {
		o := pipeline.Object{ID: q.Int(0), Name: change.Name{Schema: q.String(1), Table: q.String(2)}, View: strings.HasPrefix(q.String(3), "V")}
		// sysquerymetrics is a view that ASE puts in every database.
		if system := o.View && o.Name.Table == "sysquerymetrics"; !system && wanted(o.Name.Table) {
			objects = append(objects, o)
		}
	})
	slices.SortFunc(objects, func(a, b pipeline.Object) int { return cmp.Compare(a.Name.String(), b.Name.String()) })
	return objects, err
}

// Describe implements [pipeline.Catalog]. Types come from the catalog, never
// from a result's format, which may call a wide varchar something else.
func (s *Source) Describe(ctx context.Context, objects []pipeline.Object) ([]*pipeline.Definition, error) {
	server, err := s.Server(ctx)
	if err != nil {
		return nil, err
	}
	types, err := s.readTypes(ctx)
	if err != nil {
		return nil, err
	}
	definitions := make([]*pipeline.Definition, len(objects))
	byID := make(map[int64]*pipeline.Definition, len(objects))
	ids := make([]int64, len(objects))
	for i, o := range objects {
		if !quotable(o.Name.String()) {
			return nil, fmt.Errorf("the name of table %q has ] or a line break, which cannot be quoted; rename it, or leave it out", o.Name)
		}
		definitions[i] = &pipeline.Definition{Object: o}
		byID[o.ID], ids[i] = definitions[i], o.ID
	}
	for group := range slices.Chunk(ids, ObjectsPerQuery) {
		list := IDList(group)
		if err := s.readColumns(ctx, list, byID, types, server); err != nil {
			return nil, err
		}
		if err := s.readIndexes(ctx, list, byID); err != nil {
			return nil, err
		}
		err := s.Rows(ctx, "select id, row_count(db_id(), id) from sysobjects where type = 'U' and id in ("+list+")", func(q *Query) {
			byID[q.Int(0)].Rows = q.Int(1)
		})
		if err != nil {
			return nil, err
		}
	}
	return definitions, nil
}

func (s *Source) readColumns(ctx context.Context, ids string, byID map[int64]*pipeline.Definition, types *systemTypes, server *Server) error {
	return s.Rows(ctx, `select id, name, usertype, type, length, prec, scale, status, status3, computedcol, encrtype
from syscolumns where id in (`+ids+`) order by id, colid`, func(q *Query) {
		if q.Int(8)&columnHidden != 0 {
			return
		}
		c := pipeline.ColumnDefinition{
			Name: q.String(1), Size: int(q.Int(4)), Nullable: q.Int(7)&columnNullable != 0,
			Computed: q.Int(9) != 0, Encrypted: q.Int(10) != 0,
		}
		c.Native = types.native(q.Int(2), q.Int(3), c.Size)
		setType(&c, int(q.Int(5)), int(q.Int(6)), server)
		if !quotable(c.Name) {
			c.Native, c.Type = c.Native+" and a name that cannot be quoted", change.Type{}
		}
		def := byID[q.Int(0)]
		// A view's catalog entry does not know that an outer join gives NULLs.
		c.Nullable = c.Nullable || def.View
		def.Columns = append(def.Columns, c)
	})
}

func (s *Source) readIndexes(ctx context.Context, ids string, byID map[int64]*pipeline.Definition) error {
	var sql strings.Builder
	sql.WriteString("select i.id, i.status")
	for n := 1; n <= maxIndexColumns; n++ {
		fmt.Fprintf(&sql, ", index_col(o.name, i.indid, %d, o.uid)", n)
	}
	sql.WriteString(`
from sysindexes i, sysobjects o
where i.id = o.id and i.indid between 1 and 254 and o.id in (` + ids + `) order by i.id, i.indid`)
	return s.Rows(ctx, sql.String(), func(q *Query) {
		def, status := byID[q.Int(0)], q.Int(1)
		index := pipeline.Index{Unique: status&(indexUnique|indexPrimary) != 0}
		for n := range maxIndexColumns {
			name := q.String(2 + n)
			if name == "" {
				break
			}
			column := slices.IndexFunc(def.Columns, func(c pipeline.ColumnDefinition) bool { return c.Name == name })
			if column < 0 { // an expression; the columns before it are not unique by themselves
				index.Unique = false
				break
			}
			index.Columns = append(index.Columns, column)
		}
		switch {
		case len(index.Columns) == 0:
		case status&indexPrimary != 0:
			def.Indexes = slices.Insert(def.Indexes, 0, index)
		default:
			def.Indexes = append(def.Indexes, index)
		}
	})
}
