package store

import (
	"context"
	"crypto/rand"

	"github.com/syphon-cdc/syphon/internal/server/api"
)

// Request is what a job is to do, besides its kind.
type Request struct {
	api.Choice
	// Full is for a cutover, Adopt for a setup, and Teardown for a removal.
	Full     bool   `json:"full,omitempty"`
	Adopt    bool   `json:"adopt,omitempty"`
	Teardown string `json:"teardown,omitempty"`
	// Cases is for a selftest.
	Cases []string `json:"cases,omitempty"`
}

// Job is a stored one.
type Job struct {
	api.Job
	Request Request
	// Host is empty until the pipeline's holder has taken it up. Orphaned is set once that has died.
	Host                string
	Cancelled, Orphaned bool
}

func jobPlace(id string) string { return "outcome of job " + id }

const jobColumns = `select id, name, kind, user_name, state, began, ended, request, host, cancelled,
	host <> '' and not exists (select 1 from hosts h where h.id = host and h.expires > {now}), `

func (s *Store) jobFields(j *Job) []any {
	return []any{
		&j.ID, &j.Pipeline, &j.Kind, &j.User, &j.State, moment(&j.Began), optionalMoment(&j.Ended), fromJSON(&j.Request), &j.Host, &j.Cancelled, &j.Orphaned,
		fromSealed(s.key, &j.Outcome, func() string { return jobPlace(j.ID) }),
	}
}

// AddJob fails with ErrConflict if the pipeline has one running.
func (s *Store) AddJob(ctx context.Context, pipeline string, kind api.JobKind, user string, request Request) (Job, error) {
	id := rand.Text()
	err := s.durable.change(ctx, ErrConflict, "insert into jobs values ($1, $2, $3, $4, $5, $6, 'running', '', false, {now}, null, null) on conflict do nothing",
		id, fold(pipeline), pipeline, string(kind), user, toJSON(request))
	if err != nil {
		return Job{}, err
	}
	return s.Job(ctx, id)
}

// Job finds one.
func (s *Store) Job(ctx context.Context, id string) (Job, error) {
	return one(ctx, s.durable, s.jobFields, jobColumns+"sealed from jobs where id = $1", id)
}

// Jobs lists the newest of a pipeline, or of all if it is empty.
func (s *Store) Jobs(ctx context.Context, pipeline string, limit int) ([]Job, error) {
	return list(ctx, s.durable, s.jobFields, jobColumns+"sealed from jobs where $1 in ('', pipeline) order by began desc, id limit $2", fold(pipeline), limit)
}

// RunningJobs leaves their outcomes out.
func (s *Store) RunningJobs(ctx context.Context) ([]Job, error) {
	return list(ctx, s.durable, s.jobFields, jobColumns+"null from jobs where state = 'running'")
}

// TakeJob fails with ErrConflict if a host has taken it up already.
func (s *Store) TakeJob(ctx context.Context, id, host string) error {
	return s.durable.change(ctx, ErrConflict, "update jobs set host = $1 where id = $2 and host = '' and state = 'running'", host, id)
}

// UpdateJob stores the state and the outcome of one that was running.
func (s *Store) UpdateJob(ctx context.Context, id string, state api.JobState, outcome api.Outcome) error {
	ended := "{now}"
	if state == api.JobRunning {
		ended = "null"
	}
	return s.durable.exec(ctx, "update jobs set state = $1, sealed = $2, ended = "+ended+" where id = $3 and state = 'running'",
		string(state), s.key.Seal(toJSON(outcome), jobPlace(id)), id)
}

// CancelJob asks its host to end it.
func (s *Store) CancelJob(ctx context.Context, id string) error {
	return s.durable.change(ctx, ErrNotFound, "update jobs set cancelled = true where id = $1", id)
}
