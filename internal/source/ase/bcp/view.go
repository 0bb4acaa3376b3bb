package bcp

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

const (
	errNotDropped = 3701 // it does not exist
	errInUse      = 3702

	// dropPatience bounds the dropping of a view once the run has been told to end.
	dropPatience = 5 * time.Second
)

// prefix starts the names of a table's views, which ase.IsOurs knows by their end.
func (e *Extractor) prefix(table change.Name) string {
	return "syphon_" + e.owner + "_" + ase.Digest(8, table.Schema, table.Table) + "_"
}

// withView runs read while a view of the range exists.
func (e *Extractor) withView(ctx context.Context, t *pipeline.Table, r pipeline.Range, read func(view string) error) (err error) {
	list := fields(t)
	if len(list) > maxFields {
		return fmt.Errorf(tooWide, len(list), maxFields)
	}
	from, err := ase.RangeSQL(t, r)
	if err != nil {
		return err
	}
	var id [4]byte
	_, _ = rand.Read(id[:]) // it never fails
	name := fmt.Sprintf("%s%x_bcp", e.prefix(t.Source), id)
	if err := e.reserve(ctx, name); err != nil {
		return fmt.Errorf("drop the views of an earlier copy: %w", err)
	}
	// The view may exist even if the reply to its making never comes.
	defer func() {
		if dropErr := e.release(ctx, name); err == nil && dropErr != nil {
			err = fmt.Errorf("drop view %s: %w", name, dropErr)
		}
	}()
	for i := range list {
		list[i] += fmt.Sprintf(" as f%d", i+1)
	}
	if err := e.source.Exec(ctx, "create view "+name+" as select "+strings.Join(list, ",\n")+"\n"+from); err != nil {
		return fmt.Errorf("create a view for bcp: %w", err)
	}
	reader, err := e.reader(ctx)
	if err == nil && reader != "" {
		err = e.source.Exec(ctx, "grant select on "+name+" to "+ase.Quote(reader))
	}
	if err != nil {
		return fmt.Errorf("let %s read the view for bcp: %w", e.settings.BCP.User, err)
	}
	return read(name)
}

// reader is the user that the program's login is in the database, unless that is us, or nobody
// by a name of its own, as an administrator is.
func (e *Extractor) reader(ctx context.Context) (user string, err error) {
	login := e.settings.BCP.User
	if login == e.settings.Endpoint.User {
		return "", nil
	}
	err = e.source.Rows(ctx, fmt.Sprintf(`select name from sysusers where uid <> user_id() and (suid = suser_id(%[1]s)
or suid in (select altsuid from sysalternates where suid = suser_id(%[1]s)))`, ase.Literal(login)), func(q *ase.Query) { user = q.String(0) })
	return user, err
}

// reserve first drops what a killed process, or a failed release, has left.
func (e *Extractor) reserve(ctx context.Context, name string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.swept {
		views, err := e.views(ctx)
		if err != nil {
			return err
		}
		for _, view := range views {
			if e.inUse[view.Table] {
				continue
			}
			// Another user's is for teardown, which says why it cannot be dropped.
			if err := e.drop(ctx, ase.QuoteName(view)); change.IsTransient(err) || err != nil && ase.Number(err) == 0 {
				return err
			}
		}
	}
	e.swept, e.inUse[name] = true, true
	return nil
}

func (e *Extractor) release(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dropPatience)
	defer cancel()
	err := e.drop(ctx, name)
	if err != nil && ctx.Err() != nil {
		err = change.Transient(err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.inUse, name)
	e.swept = e.swept && err == nil
	return err
}

func (e *Extractor) drop(ctx context.Context, view string) error {
	switch err := e.source.Exec(ctx, dropSQL(view)); ase.Number(err) {
	case errNotDropped:
		return nil
	case errInUse: // by the session of a program that was killed, until the server notices
		return change.Transient(err)
	default:
		return err
	}
}

func dropSQL(view string) string { return "drop view " + view }

// views lists those of this pipeline and target.
func (e *Extractor) views(ctx context.Context) (names []change.Name, err error) {
	err = e.source.Rows(ctx, "select user_name(uid), name from sysobjects where type = 'V' and name like 'syphon[_]"+e.owner+"[_]%[_]bcp' order by name", func(q *ase.Query) {
		if name := (change.Name{Schema: q.String(0), Table: q.String(1)}); ase.IsOurs(name.Table) {
			names = append(names, name)
		}
	})
	return names, err
}

// PlanTeardown implements [pipeline.Extractor].
func (e *Extractor) PlanTeardown(ctx context.Context, tables []change.Name) ([]pipeline.Plan, error) {
	views, err := e.views(ctx)
	var plan pipeline.Plan
	for _, view := range views {
		if len(tables) == 0 || slices.ContainsFunc(tables, func(t change.Name) bool { return strings.HasPrefix(view.Table, e.prefix(t)) }) {
			name := ase.QuoteName(view)
			plan.Steps = append(plan.Steps, pipeline.Step{SQL: fmt.Sprintf("if object_id(%s) is not null %s", ase.Literal(view.String()), dropSQL(name))})
		}
	}
	if err != nil || plan.Steps == nil {
		return nil, err
	}
	return []pipeline.Plan{plan}, nil
}
