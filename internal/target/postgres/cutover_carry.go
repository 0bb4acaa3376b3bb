package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

const (
	// cutoverBriefWait is for a lock behind which the table's users queue.
	cutoverBriefWait = "5s"
	// cutoverLongWait is for statements that hold nobody up. A concurrent build
	// waits for every older transaction, and giving up throws its work away.
	cutoverLongWait = "10min"
	// cutoverUndoTime bounds the tidying after a failure or an interrupt.
	cutoverUndoTime = 10 * time.Second
)

// cutoverScan matches the statements that may read a table whole.
var cutoverScan = regexp.MustCompile(`^(?:(?:create|create unique|drop) index concurrently|analyze|alter table (?:"[^"]*"|\.)+ validate) `)

// Carry implements pipeline.Finisher. It takes no part in the pipeline's
// fencing, so a process that starts meanwhile does not end it.
func (t *Target) Carry(ctx context.Context, task pipeline.Task) error {
	defer t.dropPlans()
	var err error
	if slices.ContainsFunc(task.SQL, cutoverScan.MatchString) {
		// Long work must not take the pipeline's connections.
		err = t.cutoverSession(ctx, func(c *pgx.Conn) error { return t.carry(ctx, c, task) })
	} else {
		// Short work counts as downtime, and is spared a login.
		err = use(ctx, t.rows, func(c *pgx.Conn) error {
			defer func() {
				if run(ctx, c, "reset lock_timeout") != nil {
					_ = c.Close(ctx) // keeps the setting from reaching the pipeline
				}
			}()
			return t.carry(ctx, c, task)
		})
	}
	if err != nil && task.Undo != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cutoverUndoTime)
		defer cancel()
		// If this fails too, the task's next try begins with the same removal.
		_ = t.cutoverSession(ctx, func(c *pgx.Conn) error { return runCutoverStatement(ctx, c, task.Undo) })
	}
	return err
}

func (t *Target) carry(ctx context.Context, c *pgx.Conn, task pipeline.Task) error {
	if task.Unless != "" {
		var done bool
		if err := c.QueryRow(ctx, task.Unless, pgx.QueryExecModeExec).Scan(&done); err != nil || done {
			return t.cutoverFault(task, err)
		}
	}
	for _, sql := range task.SQL {
		if err := runCutoverStatement(ctx, c, sql); err != nil {
			return t.cutoverFault(task, err)
		}
	}
	return nil
}

func runCutoverStatement(ctx context.Context, c *pgx.Conn, sql string) error {
	wait := cutoverBriefWait
	if cutoverScan.MatchString(sql) {
		wait = cutoverLongWait
	}
	if err := boundCutoverWait(ctx, c, wait); err != nil {
		return err
	}
	return run(ctx, c, sql)
}

// boundCutoverWait yields to a lock_timeout of the URL, the role or the database.
func boundCutoverWait(ctx context.Context, c *pgx.Conn, wait string) error {
	return run(ctx, c, "reset lock_timeout; select set_config('lock_timeout', '"+wait+"', false) where current_setting('lock_timeout') = '0'")
}

// cutoverSession lends f a connection of its own, and classifies the error.
func (t *Target) cutoverSession(ctx context.Context, f func(*pgx.Conn) error) error {
	c, err := pgx.ConnectConfig(ctx, t.rows.Config().ConnConfig)
	if err != nil {
		return classify(ctx, err)
	}
	defer func() { _ = c.Close(ctx) }() // the outcome is known by then
	if err := setUpSession(ctx, c); err != nil {
		return classify(ctx, err)
	}
	return classify(ctx, f(c))
}

// cutoverFault words the server's refusal of a task, and leaves other errors alone.
func (t *Target) cutoverFault(task pipeline.Task, err error) error {
	e := serverError(err)
	if e == nil {
		return err
	}
	next, transient := "mend the target table, then run the cutover again", !refused(err)
	switch {
	case hasCode(err, uniqueViolation):
		// The pipeline may be between two batches of one source statement.
		next, transient = "if it persists, run `syphon verify --repair`, or remove the target's own duplicates", true
	case hasCode(err, "55P03"): // lock timeout
		next = "if it persists, end the long transaction that pg_stat_activity shows"
	case transient:
		next = "try again later"
	case hasCode(err, "23503"): // foreign key violation
		next = "the key holds for new rows; run `syphon verify`, mend the rows that lack a parent, then run the cutover again"
	case hasCode(err, "23514", "23502"): // check and NOT NULL violations
		next = "the column has NULLs; let the pipeline fill them in, or run `syphon verify --repair`"
	case hasCode(err, permissionDenied):
		next = fmt.Sprintf("make role %s the table's owner with `alter table ... owner to`, and grant it create on the schema, "+
			"or have the owner run the SQL that `syphon cutover --print` shows", t.role)
	case hasCode(err, noSuchTable, noSuchSchema, "42703"): // or no such column
		next = "let `syphon run` finish the copy first"
	}
	cause := rules.OneLine(e.Message)
	if e.Detail != "" {
		cause += ": " + rules.OneLine(strings.TrimSuffix(e.Detail, "."))
	}
	err = &change.TableError{Table: task.Table, Err: &worded{fmt.Sprintf("%s: PostgreSQL: %s (SQLSTATE %s); %s", task.What, cause, e.Code, next), e}}
	if transient {
		return change.Transient(err)
	}
	return err
}
