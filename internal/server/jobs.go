package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/fleet"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// submit stores a job, for the pipeline's holder to do.
func (s *Server) submit(ctx context.Context, name string, kind api.JobKind, request store.Request) (api.Job, error) {
	c := callOf(ctx)
	noteChoice(ctx, request.Choice)
	c.detail = string(kind) + ": " + c.detail
	p, err := s.complete(ctx, name)
	if kind == api.JobRemove && p.Name != "" {
		c.detail, err = "teardown: "+request.Teardown, nil // a draft too
	} else if err == nil {
		_, err = fleet.Choose(p.Outline.Targets, request.Target, fleet.ScopeOf(kind, request.Adopt))
	}
	if err != nil {
		return api.Job{}, err
	}
	job, err := s.store.AddJob(ctx, p.Name, kind, c.Name, request)
	if errors.Is(err, store.ErrConflict) {
		err = problem(http.StatusConflict, "pipeline %s has a job running; wait for it, or cancel it", p.Name)
	}
	s.fleet.Wake()
	return shownJob(job), err
}

func shownJob(j store.Job) api.Job {
	j.Target = j.Request.Target
	return j.Job
}

// refuseWhileRemoving keeps a run from setting up what is being torn down.
func (s *Server) refuseWhileRemoving(ctx context.Context, name string) error {
	jobs, err := s.store.RunningJobs(ctx)
	if slices.ContainsFunc(jobs, func(j store.Job) bool { return j.Kind == api.JobRemove && strings.EqualFold(j.Pipeline, name) }) {
		return problem(http.StatusConflict, "pipeline %s is being removed; wait for that job, or cancel it", name)
	}
	return err
}

type removal struct {
	Name     string `path:"name" maxLength:"256"`
	Teardown string `query:"teardown" enum:"yes,force,no" default:"yes" doc:"force does not contact the targets. no leaves the source capturing, for a pipeline that is to run elsewhere."`
}

func (s *Server) removePipeline(ctx context.Context, in *removal) (api.Job, error) {
	return s.submit(ctx, in.Name, api.JobRemove, store.Request{Teardown: in.Teardown})
}

func (s *Server) removeTables(ctx context.Context, in *namedWith[api.Removal]) (api.Job, error) {
	return s.submit(ctx, in.Name, api.JobRemoveTables, store.Request{Choice: api.Choice{Tables: in.Body.Tables}})
}

func (s *Server) verify(ctx context.Context, in *namedMaybe[api.Verify]) (api.Job, error) {
	kind := api.JobVerify
	if in.body().Repair {
		kind = api.JobRepair
	}
	return s.submit(ctx, in.Name, kind, store.Request{Choice: in.body().Choice})
}

func (s *Server) retry(ctx context.Context, in *namedMaybe[api.Choice]) (api.Job, error) {
	return s.submit(ctx, in.Name, api.JobRetry, store.Request{Choice: in.body()})
}

func (s *Server) cutover(ctx context.Context, in *namedWith[api.Cutover]) (api.Job, error) {
	kind := map[string]api.JobKind{"prepare": api.JobPrepareCutover, "finish": api.JobCutover, "undo": api.JobUndoCutover}[in.Body.Step]
	return s.submit(ctx, in.Name, kind, store.Request{Choice: api.Choice{Target: in.Body.Target}, Full: in.Body.Full})
}

func (s *Server) setup(ctx context.Context, in *namedMaybe[api.Setup]) (api.Job, error) {
	return s.submit(ctx, in.Name, api.JobSetup, store.Request{Choice: in.body().Choice, Adopt: in.body().Adopt})
}

type jobsPage struct {
	Pipeline string `query:"pipeline" maxLength:"256"`
}

func (s *Server) listJobs(ctx context.Context, in *jobsPage) ([]api.Job, error) {
	stored, err := s.store.Jobs(ctx, in.Pipeline, 50)
	all := make([]api.Job, len(stored))
	for i, j := range stored {
		j.Report, j.Left, j.Selftest = nil, nil, nil
		all[i] = shownJob(j)
	}
	return all, err
}

func (s *Server) getJob(ctx context.Context, in *identified) (api.Job, error) {
	job, err := s.store.Job(ctx, in.ID)
	return shownJob(job), unknown(err, "job", in.ID)
}

func (s *Server) cancelJob(ctx context.Context, in *identified) (api.Job, error) {
	if err := s.store.CancelJob(ctx, in.ID); err != nil {
		return api.Job{}, unknown(err, "job", in.ID)
	}
	s.fleet.Wake()
	return s.getJob(ctx, in)
}
