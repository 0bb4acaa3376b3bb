package store

import (
	"context"
	"errors"
	"time"

	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/server/api"
)

// ifHeld keeps a host that has lost pipeline $1 from reporting on it. $2 is the host.
const ifHeld = " from pipelines where id = $1 and holder = $2 "

// Report stores a pipeline's condition as of a generation. It fails with ErrConflict unless the host holds it.
func (s *Store) Report(ctx context.Context, host, generation string, summary api.Pipeline) error {
	return s.figures.change(ctx, ErrConflict, "insert into reports select id, holder, $3, $4"+ifHeld+
		"on conflict (pipeline) do update set host = excluded.host, generation = excluded.generation, summary = excluded.summary",
		fold(summary.Name), host, generation, toJSON(summary))
}

// Entry is a pipeline in a list.
type Entry struct {
	Name    string
	Outline Outline
	Started bool
	From    string
	// Host is the holder's name, or empty.
	Host string
	// Summary is its last report, if any. Current is set if that is of its present
	// generation, and no other host has taken it since.
	Summary api.Pipeline
	Current bool
}

// Entries lists the pipeline of that name, or all if it is empty.
func (s *Store) Entries(ctx context.Context, name string) ([]Entry, error) {
	return list(ctx, s.figures, func(e *Entry) []any {
		return []any{&e.Name, fromJSON(&e.Outline), &e.Started, &e.From, &e.Host, fromJSON(&e.Summary), &e.Current}
	}, "select p.name, outline, started, start_from, coalesce(h.name, ''), r.summary, "+
		"coalesce(r.generation = p.generation and r.host = coalesce(h.id, r.host), false) from "+withHolder+
		" left join reports r on r.pipeline = p.id where $1 in ('', p.id) order by p.id", fold(name))
}

// ReportTables stores the condition of a pipeline's tables.
func (s *Store) ReportTables(ctx context.Context, name, host string, tables []api.Table) error {
	return s.figures.exec(ctx, "insert into table_reports select id, $3"+ifHeld+"on conflict (pipeline) do update set tables = excluded.tables", fold(name), host, toJSON(tables))
}

// Tables returns the last report of them, if any.
func (s *Store) Tables(ctx context.Context, name string) ([]api.Table, error) {
	tables, err := one(ctx, s.figures, func(t *[]api.Table) []any { return []any{fromJSON(t)} }, "select tables from table_reports where pipeline = $1", fold(name))
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return tables, err
}

// AddSample adds a point to the charts.
func (s *Store) AddSample(ctx context.Context, name, host string, t api.Totals) error {
	return s.figures.exec(ctx, "insert into samples select id, {now}, $3, $4, $5"+ifHeld+"on conflict do nothing", fold(name), host, t.Rate, t.LagSeconds, t.Backlog)
}

// Samples returns those of the last while, oldest first.
func (s *Store) Samples(ctx context.Context, name string, last time.Duration) ([]api.Sample, error) {
	return list(ctx, s.figures, func(p *api.Sample) []any { return []any{moment(&p.At), &p.Rate, &p.LagSeconds, &p.Backlog} },
		"select at, rate, lag, backlog from samples where pipeline = $1 and at > {now} - $2 order by at", fold(name), last.Milliseconds())
}

// tailLife is how long a holder goes on supplying a tail after the last look at it.
const tailLife = 10 * time.Second

// Tail names the changes that someone is looking at. Table is empty for all.
type Tail struct{ Pipeline, Table string }

func (t Tail) place() string { return "tail of pipeline " + fold(t.Pipeline) }

// Tail asks the holder for changes, and returns those that it has supplied.
func (s *Store) Tail(ctx context.Context, t Tail) ([]monitor.Event, error) {
	return one(ctx, s.figures, func(e *[]monitor.Event) []any { return []any{fromSealed(s.key, e, t.place)} },
		`insert into tails select id, $2, {now} + $3, null from pipelines where id = $1
		on conflict (pipeline, table_name) do update set expires = excluded.expires returning sealed`, fold(t.Pipeline), t.Table, tailLife.Milliseconds())
}

// Tails lists those that are being looked at, of a host's pipelines.
func (s *Store) Tails(ctx context.Context, host string) ([]Tail, error) {
	return list(ctx, s.figures, func(t *Tail) []any { return []any{&t.Pipeline, &t.Table} },
		"select p.name, table_name from tails t join pipelines p on p.id = t.pipeline where p.holder = $1 and t.expires > {now} limit 100", host)
}

// SupplyTail replaces a tail's changes.
func (s *Store) SupplyTail(ctx context.Context, t Tail, events []monitor.Event) error {
	return s.figures.exec(ctx, "update tails set sealed = $1 where pipeline = $2 and table_name = $3", s.key.Seal(toJSON(events), t.place()), fold(t.Pipeline), t.Table)
}
