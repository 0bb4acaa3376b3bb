package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

const (
	stateFormat   = 1
	stateSchema   = "syphon"
	schemaComment = "The state of Syphon pipelines. Removed with the last of them."

	createStateTables = `
		create table syphon.format (version integer primary key);
		create table syphon.pipelines (
			name text primary key,
			id text not null,
			fence bigint not null,
			revision bigint not null);
		create table syphon.entries (
			pipeline text not null,
			key text collate "C" not null,
			value text not null,
			primary key (pipeline, key)) with (fillfactor = 50);
		create view syphon.set_aside as
			select pipeline, n ->> 'table' as source_table, n ->> 'key' as key, n ->> 'column' as source_column,
				n ->> 'error' as error, n -> 'values' as source_row, (n ->> 'at')::timestamptz as set_aside_at
			from (select pipeline, value::json as n from syphon.entries where starts_with(key, '` + pipeline.AsidePrefix + `') offset 0) notes`

	// Advisory locks have two numbers. The first spells "syph" for the lock
	// on creating schemas, and is one more for the locks that mark writers.
	lockCreation = "select pg_advisory_xact_lock(1937338472, 0)"
	writerClass  = 1937338473

	boundLockWaits = "set local lock_timeout = '45s'"
	// boundIdling ends a session that stalls while it holds the pipeline's row.
	boundIdling = "set_config('idle_in_transaction_session_timeout', '30s', true)"
)

var stateTables = []change.Name{
	{Schema: stateSchema, Table: "format"},
	{Schema: stateSchema, Table: "pipelines"},
	{Schema: stateSchema, Table: "entries"},
}

// markStatement locks the pipeline's row, writes the entries if the fence and
// revision hold, and returns the row and whether the expected entries were there.
var markStatement = &statement{
	sql: `
		with p as (select id, fence, revision from syphon.pipelines where name = $1 for share),
		e as (
			select unnest($4) as key, unnest($5) as value from p where fence = $2 and $3 in (0, revision)),
		removed as (
			delete from syphon.entries where pipeline = $1 and key = any (array(select key from e where value = ''))),
		written as (
			insert into syphon.entries select $1, key, value from e where value <> ''
			on conflict (pipeline, key) do update set value = excluded.value)
		select id, fence, revision, not exists (
			select from (select unnest($6) as key, unnest($7) as value) x
			where value is distinct from (select value from syphon.entries where pipeline = $1 and key = x.key)),
		` + boundIdling + ` from p`,
	types: []uint32{pgtype.TextOID, pgtype.Int8OID, pgtype.Int8OID, pgtype.TextArrayOID, pgtype.TextArrayOID, pgtype.TextArrayOID, pgtype.TextArrayOID},
}

// writerKey is the second number of the lock that marks this pipeline's writers.
func (t *Target) writerKey() uint32 {
	h := fnv.New32a()
	h.Write([]byte(t.pipeline))
	return h.Sum32() >> 1
}

// enlistStatement takes a lock that blocks nobody, by which a successor can
// find the transaction.
func (t *Target) enlistStatement() *statement {
	return &statement{sql: fmt.Sprintf("select pg_advisory_xact_lock_shared(%d, %d)", writerClass, t.writerKey())}
}

func (t *Target) begin(ctx context.Context, c *pgx.Conn) error {
	return run(ctx, c, "begin; "+t.enlistStatement().sql)
}

func (t *Target) queueMark(s *session, mark pipeline.Mark) error {
	return s.execute(markStatement, func() {
		s.textValue(t.pipeline)
		s.int8Value(mark.Fence)
		s.int8Value(mark.Revision)
		s.entries(mark.All())
		s.entries(mark.Expect)
	})
}

// entries writes two parameters: the keys and the values.
func (o *output) entries(entries []pipeline.Entry) {
	// One statement cannot write a key twice, and a fixed order avoids deadlocks.
	values := make(map[string]string, len(entries))
	for _, e := range entries {
		values[e.Key] = e.Value
	}
	keys := slices.Sorted(maps.Keys(values))
	f := o.openArray(pgtype.TextOID, len(keys))
	for _, key := range keys {
		o.textValue(key)
	}
	o.close(f)
	f = o.openArray(pgtype.TextOID, len(keys))
	for _, key := range keys {
		o.textValue(values[key])
	}
	o.close(f)
}

// commit ends a transaction with its mark.
func (t *Target) commit(ctx context.Context, c *pgx.Conn, mark pipeline.Mark) error {
	s := sessionOf(c)
	return t.settle(ctx, c, mark, s.pipeline(ctx, func() error { return t.queueMark(s, mark) }))
}

// settle commits if the reply to markStatement allows. COMMIT is never sent
// ahead of that reply, so a transaction that can still commit after we have
// given up on it is one that holds the pipeline's row, which Write waits for.
func (t *Target) settle(ctx context.Context, c *pgx.Conn, mark pipeline.Mark, r reply) error {
	if r.err != nil {
		return fencedIfGone(r.err)
	}
	var stored pipeline.Stored
	if len(r.row) > 0 {
		var fenceErr, revisionErr error
		stored.ID = r.row[0]
		stored.Fence, fenceErr = strconv.ParseInt(r.row[1], 10, 64)
		stored.Revision, revisionErr = strconv.ParseInt(r.row[2], 10, 64)
		if err := errors.Join(fenceErr, revisionErr); err != nil {
			return err
		}
	}
	t.mu.Lock()
	claimed := t.claimed
	t.mu.Unlock()
	if err := rules.Admit(mark, claimed, stored); err != nil {
		return err
	}
	if r.row[3] != "t" {
		return pipeline.ErrRolledBack
	}
	return run(ctx, c, "commit")
}

func stateIsGone(err error) bool { return hasCode(err, noSuchTable, noSuchSchema) }

func fencedIfGone(err error) error {
	if stateIsGone(err) {
		return pipeline.ErrFenced
	}
	return err
}

// Write implements pipeline.Store.
func (t *Target) Write(ctx context.Context, mark pipeline.Mark) error {
	return use(ctx, t.state, func(c *pgx.Conn) error {
		if err := t.beginDDL(ctx, c); err != nil {
			return err
		}
		const lock = `select ` + boundIdling + ` from syphon.pipelines where name = $1 for update`
		if _, err := c.Exec(ctx, lock, t.pipeline); err != nil {
			return fencedIfGone(err)
		}
		return t.commit(ctx, c, mark)
	})
}

// hasState reports whether the state's tables exist, in a format that we know.
func hasState(ctx context.Context, c *pgx.Conn) (bool, error) {
	const query = `select exists (
		select from pg_class c join pg_namespace n on n.oid = c.relnamespace where nspname = 'syphon' and relname = 'format')`
	var exists bool
	if err := c.QueryRow(ctx, query).Scan(&exists); err != nil || !exists {
		return false, err
	}
	var format int
	if err := c.QueryRow(ctx, `select coalesce(max(version), 0) from syphon.format`).Scan(&format); err != nil {
		return false, err
	}
	if format > stateFormat {
		return false, rules.NewerFormat(format, stateFormat)
	}
	return true, nil
}

// Read implements pipeline.Store.
func (t *Target) Read(ctx context.Context, prefix string) (pipeline.Stored, error) {
	stored := pipeline.Stored{Revision: 1, Entries: map[string]string{}}
	err := use(ctx, t.state, func(c *pgx.Conn) error {
		exists, err := hasState(ctx, c)
		if exists {
			err = t.read(ctx, c, prefix, &stored)
		}
		if stateIsGone(err) || errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		return err
	})
	return stored, err
}

func (t *Target) read(ctx context.Context, c *pgx.Conn, prefix string, into *pipeline.Stored) error {
	const query = `
		select id, fence, revision, (
			select coalesce(json_object_agg(key, value), '{}') from syphon.entries
			where pipeline = $1 and key >= $2 and key < '` + pipeline.NotePrefix + `' and starts_with(key, $2))
		from syphon.pipelines where name = $1`
	return c.QueryRow(ctx, query, t.pipeline, prefix).Scan(&into.ID, &into.Fence, &into.Revision, &into.Entries)
}

// raise begins a transaction that adds to the fence and the revision, having
// created the state if need be, and returns the fence.
func (t *Target) raise(ctx context.Context, c *pgx.Conn, fence, revision int64) (int64, error) {
	if err := createState(ctx, c); err != nil {
		return 0, err
	}
	if err := run(ctx, c, "begin; "+boundLockWaits+"; select "+boundIdling); err != nil {
		return 0, err
	}
	const upsert = `
		insert into syphon.pipelines as p values ($1, $2, $3, 1 + $4::bigint)
		on conflict (name) do update set fence = p.fence + $3, revision = p.revision + $4
		returning fence`
	err := c.QueryRow(ctx, upsert, t.pipeline, rand.Text(), fence, revision).Scan(&fence)
	if stateIsGone(err) {
		err = change.Transient(explain(err)) // the last other pipeline has just been torn down
	}
	return fence, err
}

func createState(ctx context.Context, c *pgx.Conn) error {
	if exists, err := hasState(ctx, c); exists || err != nil && !stateIsGone(err) {
		return err
	}
	if err := run(ctx, c, "begin; "+boundLockWaits+"; select "+boundIdling+"; "+lockCreation); err != nil {
		return err
	}
	r, err := describeOne(ctx, c, stateTables[0])
	if err != nil {
		return err
	}
	sql := "commit"
	if !r.exists() {
		sql = fmt.Sprintf("%s; insert into syphon.format values (%d); %s", createStateTables, stateFormat, sql)
	}
	if !r.SchemaExists {
		sql = "create schema syphon; comment on schema syphon is '" + schemaComment + "'; " + sql
	}
	return run(ctx, c, sql)
}

// Claim implements pipeline.Store. It first ends the pipeline's open
// transactions: none of them could commit anyway, and those of a stalled
// process would hold their locks for ever.
func (t *Target) Claim(ctx context.Context) (pipeline.Stored, error) {
	var stored pipeline.Stored
	err := use(ctx, t.state, func(c *pgx.Conn) error {
		if _, err := hasState(ctx, c); err != nil && !stateIsGone(err) {
			return err
		}
		if err := t.endWriters(ctx, c); err != nil {
			return err
		}
		if _, err := t.raise(ctx, c, 1, 0); err != nil {
			return err
		}
		if err := t.read(ctx, c, "", &stored); err != nil {
			return err
		}
		return run(ctx, c, "commit")
	})
	if err != nil {
		return pipeline.Stored{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.claimed = stored.ID
	clear(t.plans)
	return stored, nil
}

func (t *Target) endWriters(ctx context.Context, c *pgx.Conn) error {
	const terminate = `
		select pg_terminate_backend(pid) from pg_locks
		where locktype = 'advisory' and classid = $1 and objid = $2 and objsubid = 2
			and database = (select oid from pg_database where datname = current_database())`
	_, err := c.Exec(ctx, terminate, uint32(writerClass), t.writerKey())
	if hasCode(err, permissionDenied) {
		return nil // another role's sessions are left to their time-outs
	}
	return err
}

// Request implements pipeline.Store.
func (t *Target) Request(ctx context.Context, entries []pipeline.Entry) error {
	return use(ctx, t.state, func(c *pgx.Conn) error {
		fence, err := t.raise(ctx, c, 0, 1)
		if err != nil {
			return err
		}
		s := sessionOf(c)
		r := s.pipeline(ctx, func() error { return t.queueMark(s, pipeline.Mark{Fence: fence, Entries: entries}) })
		if r.err != nil {
			return r.err
		}
		return run(ctx, c, "commit")
	})
}

// Forget implements pipeline.Store.
func (t *Target) Forget(ctx context.Context) error {
	return use(ctx, t.state, func(c *pgx.Conn) error {
		if err := run(ctx, c, "begin; "+boundLockWaits+"; select "+boundIdling+"; "+lockCreation); err != nil {
			return err
		}
		if exists, err := hasState(ctx, c); !exists {
			return err
		}
		for _, sql := range []string{
			`delete from syphon.pipelines where name = $1`,
			`delete from syphon.entries where pipeline = $1`,
		} {
			if _, err := c.Exec(ctx, sql, t.pipeline); err != nil {
				return err
			}
		}
		if err := run(ctx, c, "commit"); err != nil {
			return err
		}
		return dropState(ctx, c)
	})
}

// dropState removes the state's objects if no pipeline is left. Those that
// are another role's stay, as does a schema that we did not create or that
// holds anything else.
func dropState(ctx context.Context, c *pgx.Conn) error {
	const inUse = `select exists (select from syphon.pipelines)`
	var used, ours bool
	err := c.QueryRow(ctx, inUse).Scan(&used)
	if err == nil && !used {
		err = run(ctx, c, "begin; "+boundLockWaits+"; "+lockCreation+"; lock table syphon.format, syphon.pipelines")
	}
	if err == nil && !used {
		err = c.QueryRow(ctx, inUse+`, obj_description('syphon'::regnamespace, 'pg_namespace') is not distinct from $1`,
			schemaComment).Scan(&used, &ours)
	}
	if err == nil && !used {
		err = run(ctx, c, "drop view if exists syphon.set_aside; drop table syphon.entries, syphon.pipelines, syphon.format")
	}
	if stateIsGone(err) || hasCode(err, permissionDenied, stillDependedOn) {
		return nil
	}
	if err != nil || used {
		return err
	}
	if ours {
		if err := attempt(ctx, c, "drop schema syphon"); err != nil && !hasCode(err, permissionDenied, stillDependedOn) {
			return err
		}
	}
	return run(ctx, c, "commit")
}
