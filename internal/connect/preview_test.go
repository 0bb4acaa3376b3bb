package connect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	sim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

const previewSchema = `create table Orders (Id numeric(10,0) primary key, code char(4) not null, note univarchar(20) null, raw varbinary(8) null, total money null, secret int null)
create table loose (a int null, b varchar(5) not null)
create table heap (a int null)
go
create view recent as select Id from Orders
go
set quoted_identifier on
go
create table "a]b" (id int)`

func previewed(t *testing.T, d document, names ...string) []pipeline.TablePreview {
	t.Helper()
	d.offline = true
	previews, err := connect.Preview(t.Context(), d.open(t), names)
	noError(t, err)
	return previews
}

// TestPreview_DDL compares the catalog after the DDL with that after a run.
func TestPreview_DDL(t *testing.T) {
	t.Parallel()
	l := newASE(t, sim.Options{}, previewSchema)
	for name, c := range map[string]struct {
		target  func(*testing.T) string
		catalog string
	}{
		"postgres": {
			func(t *testing.T) string { return "schema: shop, url: '" + pgtest.NewDatabase(t) + "'" },
			`select concat_ws(' ', attrelid::regclass, attnum, attname, format_type(atttypid, atttypmod), attnotnull) from pg_attribute
			where attnum > 0 and attrelid::regclass::text like 'shop.%'
			union all select conname || pg_get_constraintdef(oid) from pg_constraint where connamespace = 'shop'::regnamespace order by 1`,
		},
		"sqlite": {
			func(*testing.T) string { return "url: 'sqlite:copy.db'" },
			"select name, sql from sqlite_schema where tbl_name not like 'syphon%' order by 1",
		},
		"sqlanywhere": {
			func(t *testing.T) string { _, keys := newAnywhere(t); return keys },
			`select t.table_name, c.column_name, c.domain_id, c.width, c."nulls" from sys.systab t join sys.systabcol c on c.table_id = t.table_id
			where t.table_name in ('Orders', 'loose', 'heap') union all
			select t.table_name, i.index_name, i.index_category, i."unique", 'i' from sys.systab t join sys.sysidx i on i.table_id = t.table_id
			where t.table_name in ('Orders', 'loose', 'heap') order by 1, 2`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := document{
				source: l.keys() + ", capture: none", target: c.target(t),
				tables: "{name: Orders, exclude: [secret], rename: {note: Remark}, types: {total: 'numeric(20,4)'}}, {name: loose, key: [a, b], site: {column: shop_id, value: north}}, heap",
			}
			ran := d.open(t)
			catchUp(t, ran)
			d.target = c.target(t)
			shown := d.open(t)
			for _, v := range previewed(t, d, "dbo.Orders", "dbo.loose", "dbo.heap") {
				if v.Error != "" {
					t.Fatal(v.Error)
				}
				noError(t, shown.Target.Exec(t.Context(), v.DDL))
			}
			got, want := selected(t, onTarget(t, shown), c.catalog), selected(t, onTarget(t, ran), c.catalog)
			if got != want || !strings.Contains(want, "Remark") || !strings.Contains(want, "shop_id") {
				t.Errorf("the DDL made\n%s\nand a run\n%s", got, want)
			}
		})
	}
}

func TestPreview_Columns(t *testing.T) {
	t.Parallel()
	l := newASE(t, sim.Options{}, previewSchema+"\ngo\ninsert Orders (Id, code) values (1, 'a')")
	const columns = "[{Id numeric(10,0) false true true id numeric(10,0)} {code char(4) false true true code varchar(4)} " +
		"{note univarchar(20) true true true Remark varchar(20)} {raw varbinary(8) true true true raw bytea} " +
		"{total money true true true total numeric(19,4)} {secret int true false true secret integer}]"
	for entry, want := range map[string]string{
		"":                    "1 true [Id] true ",
		", key: [code, nope]": "1 false [code] false table dbo.Orders: key names the column nope, which the table does not have; the nearest is note",
	} {
		v := previewed(t, document{
			source: l.keys(), target: "url: 'postgres://nobody@127.0.0.1/none'",
			tables: "'*', {name: orders, trim: true, exclude: [secret], rename: {note: Remark}" + entry + "}, missing",
		}, "dbo.Orders")[0]
		if got := fmt.Sprintf("%d %t %v %t %s", v.Rows, v.Follows, v.Key, v.DDL != "", v.Error); got != want || v.Target != "public.orders" || fmt.Sprint(v.Columns) != columns {
			t.Errorf("%s: got %+v", entry, v)
		}
	}
	for target, want := range map[string]string{"kafka://127.0.0.1:9092": "p.demo.dbo.Orders", "jsonl:-": "dbo.Orders"} {
		if v := previewed(t, document{source: l.keys(), target: "url: '" + target + "'"}, "dbo.Orders")[0]; v.Target != want || v.DDL+v.Error != "" || len(v.Columns) != 6 {
			t.Errorf("%s: got %+v", target, v)
		}
	}
	_, anywhere := newAnywhere(t, "create table t (id int primary key, a nvarchar(7) null, b binary(3) null, c varbit(9) null, d long varchar null, e decimal(50,2) null)")
	var types []string
	for _, c := range previewed(t, document{source: anywhere}, "dba.t")[0].Columns {
		types = append(types, c.SourceType)
	}
	if got := strings.Join(types, " "); got != "integer nvarchar(7) binary(3) varbit(9) long varchar decimal(50,2)" {
		t.Errorf("got %s", got)
	}
}

func TestPreview_Faults(t *testing.T) {
	t.Parallel()
	l := newASE(t, sim.Options{}, previewSchema)
	for _, target := range []string{"postgres://nobody@127.0.0.1/none", "sqlite:copy.db", "sqlanywhere://nobody@127.0.0.1:2638/none"} {
		d := document{source: l.keys(), target: "url: '" + target + "'", tables: "'*', {name: Orders, types: {code: 'int); drop table t'}}, {name: loose, target: heap}"}
		previews := previewed(t, d, "dbo.Orders", "dbo.loose", "dbo.recent", "dbo.a]b", "dbo.gone", "dbo.heap")
		for i, want := range []string{"`types`", "would both be", "never chooses a view", "cannot be quoted", "there is no table"} {
			if v := previews[i]; !strings.Contains(v.Error, want) || v.DDL != "" || (len(v.Columns) > 0) != (i < 3) {
				t.Errorf("%s: got %+v", target, v)
			}
		}
		if v := previews[5]; v.Error != "" || v.DDL == "" {
			t.Errorf("%s: got %+v", target, v)
		}
	}
	if v := previewed(t, document{source: l.keys(), except: "heap, loose", tables: "'*', loose"}, "dbo.heap", "dbo.loose"); !strings.Contains(v[0].Error, "`except`") || v[1].Error != "" {
		t.Errorf("got %+v", v)
	}
	if _, err := connect.Preview(t.Context(), document{source: l.keys()}.open(t), make([]string, pipeline.MaxPreview+1)); err == nil {
		t.Error("too many were accepted")
	}
}
