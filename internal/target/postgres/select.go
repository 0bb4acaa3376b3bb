package postgres

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/query"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

const (
	// longestMessage holds the widest row of cells that are cut. An error that quotes a
	// value can be longer.
	longestMessage = 32 << 20
	// cancelWait is how long the server has to answer a cancellation, and then stops by itself.
	cancelWait = time.Second
)

var _ query.Database = (*Target)(nil)

// Dialect implements query.Database.
func (t *Target) Dialect() query.Dialect { return query.Postgres }

// Select implements query.Database.
func (t *Target) Select(ctx context.Context, statement query.Statement, sheet *query.Sheet) error {
	config := t.rows.Config().ConnConfig
	config.MaxProtocolMessageBodyLen = longestMessage
	config.BuildContextWatcherHandler = func(c *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: c, DeadlineDelay: cancelWait}
	}
	c, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return classify(ctx, err)
	}
	defer func() { _ = c.Close(context.WithoutCancel(ctx)) }() // which rolls back
	deadline, _ := ctx.Deadline()
	err = run(ctx, c, fmt.Sprintf(`begin isolation level read committed read only;
		set local statement_timeout = %[1]d; set local idle_in_transaction_session_timeout = %[1]d; set local lock_timeout = %[2]d;
		set local standard_conforming_strings = on; set local datestyle = 'iso, ymd'; set local timezone = 'UTC';
		set local bytea_output = hex; set local extra_float_digits = 1; set local jit = off`,
		(min(max(time.Until(deadline), 0), 24*time.Hour)+cancelWait).Milliseconds(), query.LockWait.Milliseconds()))
	if err == nil {
		err = refuseVolatile(ctx, c, statement.Calls)
	}
	if err == nil {
		err = fillSheet(ctx, c.PgConn(), statement.SQL, sheet)
	}
	if e := serverError(err); e != nil {
		return &worded{fmt.Sprintf("PostgreSQL: %s (SQLSTATE %s)", rules.OneLine(*query.Text(e.Message)), e.Code), e}
	}
	return classify(ctx, err)
}

// harmlessVolatile are the server's own functions that are volatile only in their results.
var harmlessVolatile = strings.Fields(`random random_normal clock_timestamp timeofday gen_random_uuid uuidv4 uuidv7 pg_sleep pg_is_in_recovery
	pg_database_size pg_indexes_size pg_relation_size pg_table_size pg_total_relation_size pg_current_wal_lsn pg_blocking_pids`)

// refuseVolatile covers extensions and the user's own functions. One that has effects
// must be declared volatile, and a read-only transaction stops only its writes to tables.
func refuseVolatile(ctx context.Context, c *pgx.Conn, calls []string) error {
	var name *string
	err := c.QueryRow(ctx, `select min(proname::text) from pg_catalog.pg_proc
		where provolatile = 'v' and lower(proname::text) = any (select lower(n::name::text) from unnest($1::text[]) n)
		and prorettype not in ('trigger'::regtype, 'tsm_handler'::regtype)
		and not (pronamespace = 'pg_catalog'::regnamespace and proname::text = any ($2::text[]))`,
		pgx.QueryExecModeExec, calls, harmlessVolatile).Scan(&name)
	if name != nil {
		return query.Refusef("the function %s is declared volatile, so it may change something; remove it", *name)
	}
	return err
}

// fillSheet has the server cut the values and count the rows. As a subquery, the
// statement can also hold nothing that writes.
func fillSheet(ctx context.Context, c *pgconn.PgConn, sql string, sheet *query.Sheet) error {
	described, err := c.Prepare(ctx, "", sql, nil)
	if err != nil {
		return err
	}
	if len(described.Fields) == 0 {
		return query.Refusef("the query has no column; select one")
	}
	var names, cells []string
	for i, f := range described.Fields {
		name := "c" + strconv.Itoa(i)
		sheet.AddColumn(f.Name)
		// A cast to text is not always the type's own output: it trims a char, for one.
		names, cells = append(names, name), append(cells,
			fmt.Sprintf("case when pg_catalog.num_nulls(%[1]s) = 0 then pg_catalog.left(pg_catalog.concat(%[1]s), %[2]d) end", name, query.MaxCell+2))
	}
	rows := c.ExecParams(ctx, fmt.Sprintf("select %s from (%s) syphon_query (%s) limit %d",
		strings.Join(cells, ", "), sql, strings.Join(names, ", "), sheet.Wanted()), nil, nil, nil, nil)
	full := false
	for !full && rows.NextRow() {
		full = !sheet.AddRow(func(i int) *string { return showCell(described.Fields[i].DataTypeOID, rows.Values()[i]) })
	}
	if full {
		_ = c.CancelRequest(ctx) // if this fails, statement_timeout ends it
		_, _ = rows.Close()      // what was read stands
		return nil
	}
	_, err = rows.Close()
	return err
}

func showCell(oid uint32, raw []byte) *string {
	if raw == nil {
		return nil
	}
	switch text := string(raw); oid {
	case pgtype.BoolOID:
		return new(strconv.FormatBool(text == "t"))
	case pgtype.ByteaOID:
		value, _ := hex.DecodeString(strings.TrimPrefix(text, `\x`)) // it is cut between two bytes
		return query.Binary(value)
	case pgtype.TimeOID:
		return query.Clock(change.Time, text)
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return query.Clock(change.Timestamp, text)
	default:
		return query.Text(text)
	}
}
