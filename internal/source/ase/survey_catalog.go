package ase

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// Bits of the system tables' status columns, and their sizes.
const (
	surveyIdentity          = 128   // syscolumns.status
	surveyIgnoresDuplicates = 1 | 4 // sysindexes.status: ignore_dup_key, ignore_dup_row
	surveyMatchFull         = 2     // sysreferences.status
	surveyTextHidden        = 1     // syscomments.status

	surveyReferenceKeys = 16  // the columns fokey1 to fokey16 of sysreferences
	surveyTextPiece     = 255 // the bytes in a row of syscomments
)

// surveyCatalog is the system tables' rows that a survey needs, by object id.
type surveyCatalog struct {
	objects map[int64]surveyedObject
	tables  map[int64]*surveyedTable
	texts   map[int64]surveyedText
	charset *charset.Charset
}

type surveyedObject struct {
	name   change.Name
	kind   string // sysobjects.type
	parent int64  // a trigger's table
}

type surveyedTable struct {
	*pipeline.Table
	columns    []surveyedColumn
	indexes    []surveyedIndex
	references []surveyedReference
	// constraints also has triggers and computed columns, which only the
	// object's type tells apart.
	constraints []int64
	next        string // from next_identity
}

type surveyedColumn struct {
	id               int64
	name             string
	identity, hidden bool
	// The ids of its default, its first rule or check, and its expression.
	fallback, rule, formula int64
}

type surveyedIndex struct {
	name       string
	status     int64
	columns    []string
	descending []bool
}

type surveyedReference struct {
	id, parent int64
	database   string // the parent's, if it is another
	from, to   []int64
	matchFull  bool
}

type surveyedText struct {
	sql string
	// exact is false where a byte may have been lost or could not be decoded.
	exact bool
}

func (s *Source) readSurveyCatalog(ctx context.Context, tables []*pipeline.Table) (*surveyCatalog, error) {
	c := &surveyCatalog{objects: map[int64]surveyedObject{}, tables: map[int64]*surveyedTable{}, texts: map[int64]surveyedText{}}
	ids := make([]int64, len(tables))
	for i, t := range tables {
		ids[i] = t.Definition.ID
		c.tables[ids[i]] = &surveyedTable{Table: t}
	}
	for group := range slices.Chunk(ids, ObjectsPerQuery) {
		for _, read := range []func(context.Context, *Source, string) error{c.readColumns, c.readIndexes, c.readReferences, c.readConstraints} {
			if err := read(ctx, s, IDList(group)); err != nil {
				return nil, err
			}
		}
	}
	// Read afterwards, so that a constraint added meanwhile is not nameless.
	err := s.Rows(ctx, `select o.id, u.name, o.name, o.type, o.deltrig from sysobjects o, sysusers u
where o.uid = u.uid and o.type not in ('S', 'D')`, func(q *Query) {
		c.objects[q.Int(0)] = surveyedObject{change.Name{Schema: q.String(1), Table: q.String(2)}, strings.TrimSpace(q.String(3)), q.Int(4)}
	})
	if err != nil {
		return nil, err
	}
	for group := range slices.Chunk(c.textIDs(), ObjectsPerQuery) {
		// A server may be set to keep syscomments.text from all but the owner.
		if err := c.readTexts(ctx, s, IDList(group)); IsDenied(err) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return c, c.readIdentities(ctx, s, ids)
}

func (c *surveyCatalog) readColumns(ctx context.Context, s *Source, ids string) error {
	return s.Rows(ctx, `select id, colid, name, status, status3, cdefault, domain, computedcol
from syscolumns where id in (`+ids+`) order by id, colid`, func(q *Query) {
		t := c.tables[q.Int(0)]
		t.columns = append(t.columns, surveyedColumn{
			id: q.Int(1), name: q.String(2), identity: q.Int(3)&surveyIdentity != 0, hidden: q.Int(4)&columnHidden != 0,
			fallback: q.Int(5), rule: q.Int(6), formula: q.Int(7),
		})
	})
}

func (c *surveyCatalog) readIndexes(ctx context.Context, s *Source, ids string) error {
	var sql strings.Builder
	sql.WriteString("select i.id, i.name, i.status")
	for n := 1; n <= maxIndexColumns; n++ {
		fmt.Fprintf(&sql, ", index_col(o.name, i.indid, %[1]d, o.uid), index_colorder(o.name, i.indid, %[1]d, o.uid)", n)
	}
	sql.WriteString(`
from sysindexes i, sysobjects o
where i.id = o.id and i.indid between 1 and 254 and o.id in (` + ids + `)`)
	// No order by: a work table with so many long names could exceed a page.
	return s.Rows(ctx, sql.String(), func(q *Query) {
		t, index := c.tables[q.Int(0)], surveyedIndex{name: q.String(1), status: q.Int(2)}
		for cell := 3; cell < 3+2*maxIndexColumns && q.String(cell) != ""; cell += 2 {
			index.columns = append(index.columns, q.String(cell))
			index.descending = append(index.descending, strings.EqualFold(q.String(cell+1), "desc"))
		}
		at, _ := slices.BinarySearchFunc(t.indexes, index.name, func(x surveyedIndex, name string) int { return strings.Compare(x.name, name) })
		t.indexes = slices.Insert(t.indexes, at, index)
	})
}

// readReferences leaves out the rows for other databases' keys that refer to
// this one, whose tableid is an id of that database.
func (c *surveyCatalog) readReferences(ctx context.Context, s *Source, ids string) error {
	var sql strings.Builder
	sql.WriteString("select tableid, constrid, reftabid, pmrydbname, status, keycnt")
	for n := 1; n <= surveyReferenceKeys; n++ {
		fmt.Fprintf(&sql, ", fokey%[1]d, refkey%[1]d", n)
	}
	sql.WriteString(`
from sysreferences where frgndbname is null and tableid in (` + ids + `) order by tableid, constrid`)
	return s.Rows(ctx, sql.String(), func(q *Query) {
		t := c.tables[q.Int(0)]
		r := surveyedReference{id: q.Int(1), parent: q.Int(2), database: q.String(3), matchFull: q.Int(4)&surveyMatchFull != 0}
		for n := range min(int(q.Int(5)), surveyReferenceKeys) {
			r.from, r.to = append(r.from, q.Int(6+2*n)), append(r.to, q.Int(7+2*n))
		}
		t.references = append(t.references, r)
	})
}

func (c *surveyCatalog) readConstraints(ctx context.Context, s *Source, ids string) error {
	return s.Rows(ctx, "select tableid, constrid from sysconstraints where tableid in ("+ids+") order by tableid, constrid", func(q *Query) {
		t := c.tables[q.Int(0)]
		t.constraints = append(t.constraints, q.Int(1))
	})
}

// textIDs lists the defaults, rules, checks and expressions of the tables.
func (c *surveyCatalog) textIDs() []int64 {
	var ids []int64
	for _, t := range c.tables {
		for _, column := range t.columns {
			ids = append(ids, column.fallback, column.rule, column.formula)
		}
		for _, id := range t.constraints {
			if c.objects[id].kind == "R" {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id int64) bool { return id == 0 })
}

func (c *surveyCatalog) readTexts(ctx context.Context, s *Source, ids string) error {
	q, err := s.Query(ctx, "select id, text, status from syscomments where texttype = 0 and id in ("+ids+") order by id, number, colid2, colid")
	if err != nil {
		return err
	}
	defer q.abandon()
	c.charset = q.Charset()
	// The pieces are joined as bytes, since one may end within a character. A
	// short piece before the last may have lost its trailing blanks.
	joined, gapped := map[int64][]byte{}, map[int64]bool{}
	for q.NextResult() {
		for q.Next() {
			if id := q.Int(0); q.Int(2)&surveyTextHidden == 0 {
				gapped[id] = gapped[id] || len(joined[id])%surveyTextPiece != 0
				joined[id] = append(joined[id], q.Values()[1]...)
			}
		}
	}
	for id, raw := range joined {
		_, err := c.charset.AppendDecode(nil, raw)
		c.texts[id] = surveyedText{sql: q.Decode(raw), exact: err == nil && len(raw) > 0 && !gapped[id]}
	}
	return q.Finish()
}

var (
	surveyPlainName = regexp.MustCompile(`^[A-Za-z_]\w*\.[A-Za-z_]\w*$`)
	surveyDigits    = regexp.MustCompile(`^\d{1,39}$`)
)

// readIdentities asks for each table by itself, so that one refusal does not
// hide the others' values. A refusal leaves the value empty.
func (c *surveyCatalog) readIdentities(ctx context.Context, s *Source, ids []int64) error {
	var tasks []*Task
	for _, id := range ids {
		t := c.tables[id]
		if _, ok := t.identityColumn(); !ok {
			continue
		}
		name := t.Source.String()
		if !surveyPlainName.MatchString(name) {
			name = QuoteName(t.Source)
		}
		tasks = append(tasks, &Task{SQL: "select convert(varchar(40), next_identity(" + Literal(name) + "))", Read: func(q *Query) error {
			if q.Next() {
				t.next = surveyDigits.FindString(strings.TrimSpace(q.String(0)))
			}
			return nil
		}})
	}
	s.RunAll(ctx, tasks)
	for _, task := range tasks {
		if task.Err != nil && (Number(task.Err) == 0 || change.IsTransient(task.Err)) {
			return task.Err
		}
	}
	return nil
}
