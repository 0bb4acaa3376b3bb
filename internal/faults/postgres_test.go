package faults

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/syphon-cdc/syphon/internal/pgtest"
)

// postgresStore is all that the suite knows of PostgreSQL as a target.
type postgresStore struct{ url *url.URL }

// The program creates the other tables, which have no triggers, and so take its
// fastest paths.
const postgresAudit = `
	create table audited (id int primary key, version int not null, body varchar(400));
	create table audit (n bigserial, id int not null, version int not null, by_copy int not null);
	create function audit() returns trigger language plpgsql as $$
	begin
		insert into public.audit (id, version, by_copy) values (new.id, new.version,
			(select (value::json->>'phase' = 'copying')::int from syphon.entries where key = '%s'));
		return null;
	end $$;
	create trigger audit after insert or update on audited for each row execute function audit()`

func (r *rig) newPostgresTarget() *target {
	database := r.options.database
	if database == "" {
		database = pgtest.NewDatabase(r.t)
	}
	u, err := url.Parse(database)
	must(r.t, err)
	s := postgresStore{u}
	g := r.newTarget(s, r.newDatabase(s), newProxy(r.t, u.Host))
	g.db.exec(fmt.Sprintf(postgresAudit, g.entry(audited, "record")))
	return g
}

func (p postgresStore) section(proxyAddr string, silence time.Duration) string {
	u := *p.url
	if u.Host = proxyAddr; silence > 0 {
		u.RawQuery += fmt.Sprintf("&connect_timeout=%.0f", silence.Seconds())
	}
	return fmt.Sprintf("{url: '%s'}", &u)
}

func (p postgresStore) dial() (session, error) {
	conn, err := pgconn.Connect(context.Background(), p.url.String()+"&synchronous_commit=on")
	return postgresSession{conn}, err
}

func (postgresStore) stateQueries() (exists, fence, entries string) {
	return "select 1 where to_regclass('syphon.pipelines') is not null", "select fence from syphon.pipelines", "select key, value from syphon.entries"
}

func (postgresStore) writing(g *target) (tables []string) {
	for _, cells := range mustQuery(g.t, g.db.conn, `select relname from pg_locks join pg_class c on c.oid = relation
		where mode = 'RowExclusiveLock' and database = (select oid from pg_database where datname = current_database())`) {
		tables = append(tables, cells[0])
	}
	return tables
}

func (postgresStore) fastPaths() []string { return []string{"from stdin", "merge into"} }

// streaming is where a chunk's transaction is open on PostgreSQL, and its rows are to come.
func streaming(g *target) moment { return moment{name: "a COPY", proxy: g.proxy, has: "from stdin"} }

// refuseWrites has PostgreSQL fail every write of the audited table with the error of a full disk.
func refuseWrites(g *target) (allow func()) {
	g.db.exec(`create function refuse() returns trigger language plpgsql as $$
		begin raise disk_full using message = 'a trigger says that the disk is full'; end $$;
		create trigger refuse before insert on audit execute function refuse()`)
	return func() { g.db.exec("drop function refuse cascade") }
}

type postgresSession struct{ conn *pgconn.PgConn }

func (s postgresSession) exec(sql string) error {
	_, err := s.query(sql)
	return err
}

func (s postgresSession) close() { _ = s.conn.Close(context.Background()) }

func (s postgresSession) query(sql string) (rows [][]string, err error) {
	results := s.conn.Exec(context.Background(), sql)
	for results.NextResult() {
		for result := results.ResultReader(); result.NextRow(); {
			var cells []string
			for _, raw := range result.Values() {
				cells = append(cells, cellText(raw))
			}
			rows = append(rows, cells)
		}
	}
	return rows, results.Close()
}
