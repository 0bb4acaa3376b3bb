package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
)

// migrations[n] takes the database from version n to the next. One that has been released
// must not change. The columns of bytes hold JSON; those named sealed hold it encrypted.
var migrations = []string{`
create table users (
	id text primary key,
	name text not null,
	role text not null,
	password text not null,
	subject text unique,
	disabled boolean not null,
	created bigint not null
);
create table credentials (
	id text primary key,
	hash text not null unique,
	kind text not null,
	user_id text not null references users on delete cascade,
	label text not null,
	role text not null,
	created bigint not null,
	expires bigint
);
create table audit (
	id {serial},
	at bigint not null,
	user_name text not null,
	address text not null,
	action text not null,
	subject text not null,
	detail text not null,
	status integer not null
);
create index audit_at on audit (at);
create table hosts (
	id text primary key,
	name text not null,
	url text not null,
	standby boolean not null,
	addresses {bytes} not null,
	expires bigint not null
);
create table pipelines (
	id text primary key,
	name text not null,
	sealed {bytes} not null,
	outline {bytes} not null,
	revision bigint not null,
	started boolean not null,
	start_from text not null,
	start_id text not null,
	begun {bytes} not null,
	generation text not null,
	nudges bigint not null,
	holder text not null
);
create table reports (
	pipeline text primary key references pipelines on delete cascade,
	host text not null,
	generation text not null,
	summary {bytes} not null
);
create table table_reports (
	pipeline text primary key references pipelines on delete cascade,
	tables {bytes} not null
);
create table samples (
	pipeline text not null references pipelines on delete cascade,
	at bigint not null,
	rate double precision not null,
	lag double precision,
	backlog bigint,
	primary key (pipeline, at)
);
create table tails (
	pipeline text not null references pipelines on delete cascade,
	table_name text not null,
	expires bigint not null,
	sealed {bytes},
	primary key (pipeline, table_name)
);
create table jobs (
	id text primary key,
	pipeline text not null,
	name text not null,
	kind text not null,
	user_name text not null,
	request {bytes} not null,
	state text not null,
	host text not null,
	cancelled boolean not null,
	began bigint not null,
	ended bigint,
	sealed {bytes}
);
create unique index jobs_running on jobs (pipeline) where state = 'running';
create table listings (
	job text primary key references jobs on delete cascade,
	sealed {bytes} not null
);
create table proofs (
	id text primary key,
	proof {bytes} not null
);
create table notifications (
	id {serial},
	pipeline text not null,
	name text not null,
	topic text not null,
	target text not null,
	table_name text not null,
	severity text not null,
	message text not null,
	action text not null,
	raised bigint not null,
	resolved bigint
);
create unique index notifications_open on notifications (pipeline, topic) where resolved is null;
create table deliveries (
	id {serial},
	hook text not null,
	body {bytes} not null,
	attempts integer not null,
	created bigint not null,
	due bigint not null
);
create table identities (
	purpose text primary key,
	sealed {bytes} not null
);
create table brokers (
	fingerprint text primary key,
	state text not null,
	address text not null,
	sources {bytes} not null,
	joined bigint not null,
	joined_from text not null
);
create unique index brokers_approved on brokers (address) where state = 'approved'`}

// migrationLock is PostgreSQL's advisory lock for servers that start together.
const migrationLock = 0x5359_5048_4f4e_5356

// migrate also makes sure that the key is the database's own.
func (s *Store) migrate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	tx, err := s.durable.db.BeginTx(ctx, nil)
	if err != nil {
		return unavailable(err)
	}
	defer func() { _ = tx.Rollback() }() // it does nothing after a commit
	version, fingerprint, err := s.readMeta(ctx, tx)
	switch {
	case err != nil:
		return unavailable(err)
	case version > len(migrations):
		return config.Errorf(0, "the server's database has format %d, and this Syphon knows only up to %d; run the newer Syphon that wrote it", version, len(migrations))
	case fingerprint != s.key.Fingerprint():
		return config.Errorf(0, "the server's database was made with another key; give --key-file the one that it was made with")
	}
	for ; version < len(migrations); version++ {
		if _, err := tx.ExecContext(ctx, s.durable.dialect.Replace(migrations[version])+fmt.Sprintf(";\nupdate meta set version = %d", version+1)); err != nil {
			return unavailable(err)
		}
	}
	return unavailable(tx.Commit())
}

func (s *Store) readMeta(ctx context.Context, tx *sql.Tx) (version int, fingerprint string, err error) {
	prepare := "create table if not exists meta (version integer not null, key_fingerprint text not null)"
	if s.shared {
		// `create schema if not exists` would need the right to create one even if a DBA has made it.
		prepare = fmt.Sprintf(`select pg_advisory_xact_lock(%d);
			do $$ begin if to_regnamespace('syphon_server') is null then create schema syphon_server; end if; end $$; `, migrationLock) + prepare
	}
	if _, err := tx.ExecContext(ctx, prepare); err != nil {
		return 0, "", err
	}
	err = tx.QueryRowContext(ctx, "select version, key_fingerprint from meta").Scan(&version, &fingerprint)
	if errors.Is(err, sql.ErrNoRows) {
		fingerprint = s.key.Fingerprint()
		_, err = tx.ExecContext(ctx, "insert into meta values (0, $1)", fingerprint)
	}
	return version, fingerprint, err
}

// How long things are kept.
const (
	SampleLife  = time.Hour
	historyLife = 30 * 24 * time.Hour
	auditLife   = 400 * 24 * time.Hour
)

// Prune removes what has expired.
func (s *Store) Prune(ctx context.Context) error {
	var errs []error
	for _, old := range []struct {
		table, column string
		life          time.Duration
	}{
		{"samples", "at", SampleLife}, {"tails", "expires", 0}, {"credentials", "expires", 0}, {"hosts", "expires", historyLife},
		{"jobs", "ended", historyLife}, {"notifications", "resolved", historyLife}, {"audit", "at", auditLife}, {"deliveries", "created", DeliveryLife},
	} {
		errs = append(errs, s.figures.exec(ctx, "delete from "+old.table+" where "+old.column+" < {now} - $1", old.life.Milliseconds()))
	}
	return errors.Join(errs...)
}
