package tranlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/sqlany"
	"github.com/syphon-cdc/syphon/internal/wire/dbtran"
)

// Held implements [pipeline.LogGauge].
func (c *Station) Held(ctx context.Context) (held pipeline.HeldLog, err error) {
	err = c.source.DB().With(ctx, func(conn *sqlany.Conn) error {
		return conn.Each(ctx, "SELECT DB_EXTENDED_PROPERTY('FileSize', 'translog'), DB_PROPERTY('PageSize')", nil, func(r *sqlany.Rows) error {
			held.Bytes = r.Int(0) * r.Int(1)
			return nil
		})
	})
	if size := config.Size(held.Bytes); size > c.settings.LogWarning {
		held.Warnings = append(held.Warnings, fmt.Sprintf("the active log is %s, over source.log_warning, and each run of dbtran reads all of it, which slows capture; "+
			"once the tables have caught up, rename it with BACKUP DATABASE DIRECTORY '...' TRANSACTION LOG ONLY TRANSACTION LOG RENAME MATCH", size))
	}
	return held, err
}

// PlanSetup implements [pipeline.Installer]. Its plans have only findings.
func (c *Station) PlanSetup(ctx context.Context, tables []*pipeline.Table, _ pipeline.Owner) (plans []pipeline.Plan, _ error) {
	for _, t := range tables {
		if f, found := checkKey(t); found {
			plans = append(plans, pipeline.Plan{Table: t.Source, Findings: []pipeline.Finding{f}})
		}
	}
	// Once the capture is open, its polls tell.
	shut := false
	if c.share.WhileShut(func() { shut = true }); len(tables) == 0 || !shut {
		return plans, nil
	}
	findings, err := c.CheckDatabase(ctx)
	return append(plans, pipeline.Plan{Findings: findings}), err
}

// checkKey refuses a key whose old value the log may lack.
func checkKey(t *pipeline.Table) (pipeline.Finding, bool) {
	indexes := t.Definition.Indexes
	if len(indexes) == 0 || !indexes[0].Primary {
		return pipeline.Finding{}, false
	}
	other := slices.ContainsFunc(t.Key, func(i int) bool { return !slices.Contains(indexes[0].Columns, t.Defined[i]) })
	return pipeline.Finding{Severity: pipeline.Unmet, Table: t.Source,
		Message: "the log tells its rows only by their primary key, so `key` can name no other column; remove `key`"}, other
}

// CheckDatabase implements [pipeline.Installer]. It tries dbtran on the end of the log.
func (c *Station) CheckDatabase(ctx context.Context) (findings []pipeline.Finding, _ error) {
	add := func(severity pipeline.Severity, message string) {
		findings = append(findings, pipeline.Finding{Severity: severity, Message: message})
	}
	state, err := c.readLog(ctx)
	if errors.Is(err, errNoLog) {
		add(pipeline.Unmet, err.Error())
		return findings, nil
	} else if err != nil {
		return nil, err
	}
	if _, err := c.Translate(ctx, state.end, io.Discard, io.Discard); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		f := pipeline.Finding{Severity: pipeline.Unmet, Passing: true, Message: err.Error()}
		if errors.Is(err, ErrNoPrivilege) {
			f.SQL = c.grantSQL()
		}
		findings = append(findings, f)
	}
	if state.reachable() {
		add(pipeline.Note, "renamed logs can be read here, so the log may be renamed at any time; "+state.advice())
	} else {
		add(pipeline.Warning, "renamed logs cannot be read here, so renaming the log before all of it has been read is a gap; "+state.advice())
	}
	held, err := c.Held(ctx)
	for _, warning := range held.Warnings {
		add(pipeline.Warning, warning)
	}
	return findings, err
}

// Translate runs dbtran as a poll does, or if users are named, for those alone. It copies
// whatever there is of its SQL and its messages, even if it then fails. Any process may call it.
func (c *Station) Translate(ctx context.Context, from uint64, sql, console io.Writer, users ...string) (dbtran.Console, error) {
	dir, err := os.MkdirTemp("", "syphon-dbtran")
	if err != nil {
		return dbtran.Console{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // it is empty
	t, err := c.runDBTran(ctx, filepath.Join(dir, "output"), from, users...)
	if err == nil {
		defer t.close()
		_, err = io.Copy(sql, t.file)
	}
	if _, unwritten := io.WriteString(console, withoutPassword(t.console, c.settings.Endpoint.Password)); err != nil || unwritten != nil {
		return dbtran.Console{}, cmp.Or(err, unwritten)
	}
	return t.span()
}

// PlanTeardown implements [pipeline.Installer]. There is nothing to remove.
func (c *Station) PlanTeardown(_ context.Context, _ []pipeline.Owner, choose func([]change.Name) ([]change.Name, error)) ([]pipeline.Plan, error) {
	_, err := choose(nil)
	return nil, err
}

// Preamble implements [pipeline.Installer].
func (c *Station) Preamble() string { return "" }

// Adopt implements [pipeline.Installer]. No target owns anything on the source.
func (c *Station) Adopt(context.Context, pipeline.Owner) error { return nil }

// Backlogs implements [pipeline.Installer]. The source holds nothing for us.
func (c *Station) Backlogs(context.Context) (map[change.Name]pipeline.Backlog, error) {
	return nil, nil
}
