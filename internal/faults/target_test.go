package faults

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// postgresTarget is all that the suite knows of PostgreSQL as a target.
type postgresTarget struct {
	t      *testing.T
	url    *url.URL
	proxy  *proxy
	conn   *pgx.Conn
	tables []string
}

// The program creates the other tables, which have no triggers, and so take its
// fastest paths.
const auditSchema = `
	create table audited (id int primary key, version int not null, body varchar(40));
	create table audit (n bigserial, id int not null, version int not null, by_copy boolean not null);
	create function audit() returns trigger language plpgsql as $$
	begin
		insert into public.audit (id, version, by_copy) values (new.id, new.version,
			(select value::json->>'phase' = 'copying' from syphon.entries where key = 'table/dbo/audited/record'));
		return null;
	end $$;
	create trigger audit after insert or update on audited for each row execute function audit()`

func newPostgresTarget(t *testing.T, database string, tables []string) *postgresTarget {
	u, err := url.Parse(database)
	must(t, err)
	p := &postgresTarget{t: t, url: u, tables: tables, proxy: newProxy(t, u.Host)}
	p.reconnect()
	t.Cleanup(func() { _ = p.conn.Close(context.Background()) })
	p.exec(auditSchema)
	return p
}

// reconnect is needed after the server has been restarted.
func (p *postgresTarget) reconnect() {
	if p.conn != nil {
		_ = p.conn.Close(p.t.Context())
	}
	conn, err := pgx.Connect(p.t.Context(), p.url.String()+"&synchronous_commit=on")
	must(p.t, err)
	p.conn = conn
}

func (p *postgresTarget) exec(sql string) {
	p.t.Helper()
	_, err := p.conn.Exec(p.t.Context(), sql)
	must(p.t, err)
}

// each scans every row of a query into cells, and calls visit.
func (p *postgresTarget) each(sql string, cells []any, visit func()) {
	p.t.Helper()
	rows, err := p.conn.Query(p.t.Context(), sql)
	must(p.t, err)
	_, err = pgx.ForEachRow(rows, cells, func() error { visit(); return nil })
	must(p.t, err)
}

// section is the pipeline file's target.
func (p *postgresTarget) section(silence time.Duration) string {
	u := *p.url
	if u.Host = p.proxy.addr; silence > 0 {
		u.RawQuery += fmt.Sprintf("&connect_timeout=%.0f", silence.Seconds())
	}
	return fmt.Sprintf("{url: '%s'}", &u)
}

func (p *postgresTarget) rows() (records []record) {
	for _, table := range p.tables {
		r := record{key: key{table: table}}
		// An empty string must not pass for NULL.
		const columns = "id, version, case when body = '' then '(empty)' else coalesce(body, '') end"
		p.each("select "+columns+" from "+table, []any{&r.id, &r.version, &r.body}, func() { records = append(records, r) })
	}
	return numberTwins(records)
}

// takeAudit returns the writes to the audited table since the last call.
func (p *postgresTarget) takeAudit() (writes []auditedWrite) {
	var w auditedWrite
	w.table = audited
	p.each("with taken as (delete from audit returning *) select id, version, by_copy from taken order by n",
		[]any{&w.id, &w.version, &w.byCopy}, func() { writes = append(writes, w) })
	return writes
}

// fastPaths are in the requests that write rows in bulk.
func (*postgresTarget) fastPaths() []string { return []string{"from stdin", "merge into"} }

// committing is the COMMIT of a transaction that writes an entry of the state.
func (p *postgresTarget) committing(what, has, lacks string) moment {
	return moment{name: "the commit of " + what, proxy: p.proxy, has: has, lacks: lacks, then: "commit\x00"}
}

func entry(table, item string) string { return "table/dbo/" + table + "/" + item }

// emptying readies a table for its copy.
func (p *postgresTarget) emptying() moment {
	return p.committing("an emptied table", `"phase":"copying"`, `"phase":"copied"`)
}

// streaming is where a chunk's transaction is open, and its rows are to come.
func (p *postgresTarget) streaming() moment {
	return moment{name: "a COPY", proxy: p.proxy, has: "from stdin"}
}

func (p *postgresTarget) loading(table string) moment {
	return p.committing("a chunk", entry(table, "chunk/"), entry(table, "record"))
}

// handingOver ends a copy.
func (p *postgresTarget) handingOver() moment {
	return p.committing("a finished copy", `"phase":"copied"`, "")
}

func (p *postgresTarget) applying(table string) moment {
	return p.committing("a batch", entry(table, "position"), entry(table, "record"))
}

// fence rises when a process takes the pipeline over.
func (p *postgresTarget) fence() int64 { return p.stateNumber("select fence from syphon.pipelines") }

// beat is the last that the program has reported as received from the log.
func (p *postgresTarget) beat() int64 {
	return p.stateNumber("select (value::json->>'beat')::bigint from syphon.entries where key = 'log'")
}

// stateNumber gives 0 until the program has stored one.
func (p *postgresTarget) stateNumber(sql string) (n int64) {
	var exists bool
	if p.each("select to_regclass('syphon.pipelines') is not null", []any{&exists}, func() {}); exists {
		p.each(sql, []any{&n}, func() {})
	}
	return n
}

// progress is where a table stands on the target.
type progress struct {
	table      string
	copying    bool
	chunksLeft int
	position   string
	// ahead is how far the changes may be that its copy already had.
	ahead int64
	// writing is set while a transaction has written to it, and not committed.
	writing bool
}

// progress leaves out the tables that have not been started.
func (p *postgresTarget) progress() (tables []progress) {
	var writing []string
	var s progress
	p.each(`select relname from pg_locks join pg_class c on c.oid = relation
		where mode = 'RowExclusiveLock' and database = (select oid from pg_database where datname = current_database())`,
		[]any{&s.table}, func() { writing = append(writing, s.table) })
	p.each(`select split_part(r.key, '/', 3), r.value::json->>'phase' = 'copying',
			coalesce(json_array_length(r.value::json->'ranges'), 0) -
				(select count(*) from syphon.entries where starts_with(key, replace(r.key, '/record', '/chunk/'))),
			p.value, coalesce((select value::bigint from syphon.entries where key = replace(r.key, '/record', '/ahead')), 0)
		from syphon.entries r join syphon.entries p on p.key = replace(r.key, '/record', '/position')
		where r.key like 'table/%/record'`,
		[]any{&s.table, &s.copying, &s.chunksLeft, &s.position, &s.ahead}, func() {
			s.writing = slices.Contains(writing, s.table)
			tables = append(tables, s)
		})
	return tables
}

// refuseWrites fails every write of the audited table with the error of a full disk.
func (p *postgresTarget) refuseWrites() (allow func()) {
	p.exec(`create function refuse() returns trigger language plpgsql as $$
		begin raise disk_full using message = 'a trigger says that the disk is full'; end $$;
		create trigger refuse before insert on audit execute function refuse()`)
	return func() { p.exec("drop function refuse cascade") }
}
