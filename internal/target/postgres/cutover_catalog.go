package postgres

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/syphon-cdc/syphon/internal/change"
)

// cutoverTable is a source table's schema beside what the target has of it.
type cutoverTable struct {
	change.TableSchema
	*cutoverRelation
	// columns has the target's column for each of Table.Columns.
	columns    []attribute
	partitions []*cutoverRelation
	// What the plan needs rights for.
	hasTasks, createsRelations, referredTo bool
}

// cutoverRelation is what the catalog has on a table or a partition.
type cutoverRelation struct {
	name change.Name // with its schema

	Kind, Owner                         string
	Owned, CanCreate, CanRefer, CanRead bool
	// Analyzed leaves out autovacuum's work, which may be from early in the copy.
	Analyzed bool
	// Constraints names all of them, and Checks those of that kind.
	Constraints, Checks []string
	Built               []cutoverIndex
	References          []cutoverReference
	Sequences           []cutoverSequence
	Leaves              []change.Name
	// PartitionKeys has the columns of every level, and "" for an expression.
	PartitionKeys []string
}

// cutoverIndex is a B-tree on whole columns, over all rows.
type cutoverIndex struct {
	Name                                  string
	Columns                               []string
	Descending                            []bool
	Valid, Unique, NullsEqual, Deferrable bool
	// Constraint is for an index that backs one, and Attached for one that is
	// part of a partitioned index.
	Constraint, Attached bool
	planned              bool
}

type cutoverReference struct {
	Name                   string
	Parent                 change.Name
	Columns, ParentColumns []string
	Valid                  bool
}

// cutoverSequence is a sequence that a column's default uses or the column owns.
type cutoverSequence struct {
	Column         string
	Name           change.Name
	Increment, Max int64
	// InUse is false for one that is owned, but that the column does not draw on.
	InUse bool
}

const cutoverQuery = `
select json_build_object(
	'Kind', c.relkind, 'Owner', pg_get_userbyid(c.relowner), 'Owned', pg_has_role(c.relowner, 'usage'),
	'CanCreate', has_schema_privilege(n.oid, 'create'), 'CanRefer', has_any_column_privilege(c.oid, 'references'),
	'CanRead', has_table_privilege(c.oid, 'select'), 'Analyzed', pg_stat_get_last_analyze_time(c.oid) is not null,
	'Constraints', array(select conname from pg_constraint where conrelid = c.oid),
	'Checks', array(select conname from pg_constraint where conrelid = c.oid and contype = 'c'),
	'Built', array(
		select json_build_object(
			'Name', x.relname, 'Valid', i.indisvalid, 'Unique', i.indisunique, 'Deferrable', not i.indimmediate,
			'NullsEqual', to_jsonb(i) -> 'indnullsnotdistinct', 'Attached', x.relispartition,
			'Constraint', exists (select from pg_constraint where conrelid = c.oid and conindid = x.oid and contype in ('p', 'u')),
			'Columns', array(select (select attname from pg_attribute where attrelid = c.oid and attnum = i.indkey[place])
				from generate_series(0, i.indnkeyatts - 1) place order by place),
			'Descending', array(select i.indoption[place] & 1 = 1 from generate_series(0, i.indnkeyatts - 1) place order by place))
		from pg_index i join pg_class x on x.oid = i.indexrelid join pg_am m on m.oid = x.relam
		where i.indrelid = c.oid and m.amname = 'btree' and i.indpred is null and i.indexprs is null),
	'References', array(
		select json_build_object(
			'Name', k.conname, 'Valid', k.convalidated, 'Parent', json_build_object('Schema', pn.nspname, 'Table', p.relname),
			'Columns', array(select attname from unnest(k.conkey) with ordinality u (num, place)
				join pg_attribute on attrelid = c.oid and attnum = num order by place),
			'ParentColumns', array(select attname from unnest(k.confkey) with ordinality u (num, place)
				join pg_attribute on attrelid = p.oid and attnum = num order by place))
		from pg_constraint k join pg_class p on p.oid = k.confrelid join pg_namespace pn on pn.oid = p.relnamespace
		where k.conrelid = c.oid and k.contype = 'f'),
	'Sequences', array(
		select json_build_object(
			'Column', a.attname, 'Name', json_build_object('Schema', sn.nspname, 'Table', s.relname),
			'Increment', q.seqincrement, 'Max', q.seqmax, 'InUse', link.used)
		from (
			select d.refobjsubid, d.objid, d.deptype = 'i' from pg_depend d
			where d.refclassid = 'pg_class'::regclass and d.refobjid = c.oid and d.classid = 'pg_class'::regclass and d.deptype in ('a', 'i')
			union all
			select f.adnum, d.refobjid, true from pg_attrdef f join pg_depend d on d.classid = 'pg_attrdef'::regclass and d.objid = f.oid
			where f.adrelid = c.oid and d.refclassid = 'pg_class'::regclass
		) link (num, sequence, used)
		join pg_sequence q on q.seqrelid = link.sequence join pg_class s on s.oid = link.sequence
		join pg_namespace sn on sn.oid = s.relnamespace join pg_attribute a on a.attrelid = c.oid and a.attnum = link.num
		order by link.used desc),
	'Leaves', case when c.relkind = 'p' then array(
		select json_build_object('Schema', pn.nspname, 'Table', p.relname)
		from pg_partition_tree(c.oid) tree join pg_class p on p.oid = tree.relid join pg_namespace pn on pn.oid = p.relnamespace
		where p.relkind <> 'p' order by p.oid) end,
	'PartitionKeys', case when c.relkind = 'p' then array(
		select coalesce((select attname::text from pg_attribute where attrelid = k.partrelid and attnum = num), '')
		from pg_partition_tree(c.oid) tree join pg_partitioned_table k on k.partrelid = tree.relid, unnest(k.partattrs::int2[]) num) end)
from unnest($1::text[], $2::text[]) with ordinality as wanted (schema_name, table_name, position)
left join pg_namespace n on n.nspname = wanted.schema_name::name
left join pg_class c on c.relnamespace = n.oid and c.relname = wanted.table_name::name
order by wanted.position`

// cutoverName gives a table's name as the catalog has it.
func cutoverName(name change.Name) change.Name {
	return change.Name{Schema: cutoverCut(schemaOf(name)), Table: cutoverCut(name.Table)}
}

// cutoverCut shortens an identifier as the server does.
func cutoverCut(name string) string {
	const longest = 63
	if len(name) <= longest {
		return name
	}
	return strings.ToValidUTF8(name[:longest], "")
}

// read fills in the planner's picture of the target.
func (p *cutoverPlanner) read(ctx context.Context, schema *change.Schema) error {
	p.names, p.casts = map[change.Name]string{}, map[[2]uint32]bool{}
	names := make([]change.Name, len(schema.Tables))
	for i, t := range schema.Tables {
		names[i] = cutoverName(t.Table.Target)
	}
	described, err := describe(ctx, p.conn, names...)
	if err != nil {
		return err
	}
	relations, err := p.readRelations(ctx, names)
	if err != nil {
		return err
	}
	for i, r := range relations {
		t := &cutoverTable{TableSchema: schema.Tables[i], cutoverRelation: r}
		if described[i].exists() && !described[i].isTable() {
			p.leave(t, "table", t.Table.Source.String(), "%s is not a plain table on the target, so nothing is added to it", t.name)
			continue
		}
		if err := p.foresee(ctx, t, described[i]); err != nil {
			return err
		}
		if len(r.Leaves) > 0 {
			if t.partitions, err = p.readRelations(ctx, r.Leaves); err != nil {
				return err
			}
		}
		p.tables, names = append(p.tables, t), append(names, r.Leaves...)
	}
	if err := p.readNames(ctx, names); err != nil {
		return err
	}
	rows, _ := p.conn.Query(ctx, "select castsource, casttarget from pg_cast where castcontext = 'i'") // ForEachRow reports the error
	var pair [2]uint32
	_, err = pgx.ForEachRow(rows, []any{&pair[0], &pair[1]}, func() error {
		p.casts[pair] = true
		return nil
	})
	return err
}

func (p *cutoverPlanner) readRelations(ctx context.Context, names []change.Name) ([]*cutoverRelation, error) {
	schemas, tables := make([]string, len(names)), make([]string, len(names))
	for i, name := range names {
		schemas[i], tables[i] = name.Schema, name.Table
	}
	rows, _ := p.conn.Query(ctx, cutoverQuery, schemas, tables) // CollectRows reports the error
	relations, err := pgx.CollectRows(rows, pgx.RowToAddrOf[cutoverRelation])
	for i, r := range relations {
		r.name = names[i]
	}
	return relations, err
}

// readNames also reserves the names of tables that are yet to be created.
func (p *cutoverPlanner) readNames(ctx context.Context, tables []change.Name) error {
	var schemas []string
	for _, name := range tables {
		if p.names[name] = "r"; !slices.Contains(schemas, name.Schema) {
			schemas = append(schemas, name.Schema)
		}
	}
	rows, _ := p.conn.Query(ctx, `select n.nspname, c.relname, c.relkind::text
		from pg_class c join pg_namespace n on n.oid = c.relnamespace where n.nspname = any ($1::text[])`, schemas) // ForEachRow reports the error
	var name change.Name
	var kind string
	_, err := pgx.ForEachRow(rows, []any{&name.Schema, &name.Table, &kind}, func() error {
		p.names[name] = kind
		return nil
	})
	return err
}

// foresee adds to t what the pipeline has yet to create.
func (p *cutoverPlanner) foresee(ctx context.Context, t *cutoverTable, r *relation) error {
	if !r.exists() {
		t.Owner, t.Owned, t.CanCreate, t.CanRefer = p.target.role, true, true, true
	}
	for _, column := range t.Table.Columns {
		if a := r.column(cutoverCut(column.Target)); a != nil {
			t.columns = append(t.columns, *a)
			continue
		}
		base := baseType{OID: natural[column.Type.Kind].oids[0], Modifier: -1}
		if column.Type.Kind.IsText() {
			base.OID = pgtype.TextOID
		}
		if column.TargetType != "" {
			var err error
			base, err = resolveType(ctx, p.conn, column.TargetType)
			if _, bad := errors.AsType[*badType](err); bad {
				return &change.TableError{Table: t.Table.Source, Column: column.Source, Err: err}
			}
			if err != nil {
				return err
			}
		}
		a := attribute{Name: cutoverCut(column.Target), Type: declaredType(column), Base: base, NotNull: !column.Nullable && !r.exists()}
		// A domain has been seen through, and is no type for an identity column.
		if column.TargetType == "" || cutoverIntegerName.MatchString(column.TargetType) {
			a.OID = base.OID
		}
		t.columns = append(t.columns, a)
	}
	if key := t.columnNames(t.Table.Key); len(key) > 0 && !t.canBeParent(key) {
		t.Built = append(t.Built, cutoverIndex{Columns: key, Descending: make([]bool, len(key)), Valid: true, Unique: true, planned: true})
	}
	return nil
}

var cutoverIntegerName = regexp.MustCompile(`(?i)^(?:smallint|integer|bigint|int[248]?)$`)

func (t *cutoverTable) columnNames(columns []int) []string {
	names := make([]string, len(columns))
	for n, i := range columns {
		names[n] = t.columns[i].Name
	}
	return names
}
