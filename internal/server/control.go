package server

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/fleet"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// complete returns a pipeline that is no draft.
func (s *Server) complete(ctx context.Context, name string) (store.Pipeline, error) {
	p, err := s.store.Pipeline(ctx, name)
	if err == nil && p.Outline.Lacks != "" {
		err = problem(http.StatusConflict, "pipeline %s is a draft: %s", p.Name, p.Outline.Lacks)
	}
	return p, unknown(err, "pipeline", name)
}

// Visit opens a stored pipeline for the length of work, which may connect to its targets.
func (s *Server) Visit(ctx context.Context, name string, work func(pipeline.Group) error) error {
	p, err := s.complete(ctx, name)
	if err != nil {
		return err
	}
	cfg, err := s.loader.Load([]byte(p.Definition.YAML))
	if err != nil {
		return err
	}
	return s.visit(cfg, work)
}

func (s *Server) visit(cfg *config.Pipeline, work func(pipeline.Group) error) error {
	select {
	case s.visits <- struct{}{}:
		defer func() { <-s.visits }()
	default:
		return problem(http.StatusTooManyRequests, "the limit of %d requests that wait on sources and targets has been reached; try again shortly", mostVisits)
	}
	group, closeGroup, err := s.loader.Open(cfg, s.Log.With("pipeline", cfg.Name))
	if err != nil {
		return err
	}
	defer closeGroup()
	return work(group)
}

// visitTargets does work for each of the chosen targets that can be reached, and reports the others.
func (s *Server) visitTargets(ctx context.Context, name, target string, scope fleet.Scope, work func(*pipeline.Pipeline) error) error {
	return s.Visit(ctx, name, func(all pipeline.Group) error {
		group, err := fleet.Subgroup(all, target, scope)
		if err != nil {
			return err
		}
		group.Connect(ctx)
		return group.Each(func(p *pipeline.Pipeline) error {
			if p.TargetErr != nil {
				return p.TargetErr
			}
			return work(p)
		})
	})
}

func restartOf(start api.Start) string {
	if start.From == "stopped" {
		return ""
	}
	return start.From
}

func (s *Server) start(ctx context.Context, in *namedMaybe[api.Start]) (api.Pipeline, error) {
	from := restartOf(in.body())
	stored, err := s.complete(ctx, in.Name)
	note(ctx, "from %s", cmp.Or(in.body().From, stored.From, "stopped"))
	if err == nil {
		err = s.refuseWhileRemoving(ctx, stored.Name)
	}
	if err != nil {
		return api.Pipeline{}, err
	}
	switch p, unread := s.getPipeline(ctx, &named{in.Name}); {
	case unread != nil:
		return p, unread
	case from != "" && p.States[string(pipeline.StateCutOver)] > 0:
		return p, problem(http.StatusConflict, "pipeline %s has been cut over, and its target may be in use; undo the cutover first", p.Name)
	case from != "", in.body().From != "" && p.From != "":
		err = s.store.StartFrom(ctx, p.Name, from)
	case p.Started && p.Health != api.Failing:
		err = s.store.Nudge(ctx, p.Name)
	default: // a run that goes on for other targets does not try a refused one again
		err = s.store.SetStarted(ctx, p.Name, true)
	}
	return s.afterChange(ctx, in.Name, err)
}

func (s *Server) stop(ctx context.Context, in *named) (api.Pipeline, error) {
	return s.afterChange(ctx, in.Name, s.store.SetStarted(ctx, in.Name, false))
}

func (s *Server) afterChange(ctx context.Context, name string, err error) (api.Pipeline, error) {
	if err != nil {
		return api.Pipeline{}, unknown(err, "pipeline", name)
	}
	s.fleet.Wake()
	return s.getPipeline(ctx, &named{name})
}

func (s *Server) pause(ctx context.Context, in *namedMaybe[api.Choice]) (api.Affected, error) {
	return s.request(ctx, in.Name, in.body(), fleet.AllTargets, (*pipeline.Pipeline).Pause)
}

func (s *Server) resume(ctx context.Context, in *namedMaybe[api.Resume]) (api.Affected, error) {
	ask := (*pipeline.Pipeline).Resume
	if in.body().Accept {
		ask = (*pipeline.Pipeline).Accept
	}
	return s.request(ctx, in.Name, in.body().Choice, fleet.AllTargets, ask)
}

func (s *Server) reload(ctx context.Context, in *namedWith[api.Reload]) (api.Affected, error) {
	if in.Body.All == (len(in.Body.Tables) > 0) {
		return api.Affected{}, config.Errorf(0, "a reload needs either some tables, or all")
	}
	from := cmp.Or(pipeline.Restart(in.Body.From), pipeline.FromCopy)
	defer func() { callOf(ctx).detail += "; from " + string(from) }()
	return s.request(ctx, in.Name, in.Body.Choice, fleet.OneTarget, func(p *pipeline.Pipeline, ctx context.Context, tables []string) ([]change.Name, error) {
		return p.Reload(ctx, tables, from)
	})
}

func noteChoice(ctx context.Context, choice api.Choice) {
	note(ctx, "%s", cmp.Or(strings.Join(choice.Tables, ", "), "all tables"))
	if choice.Target != "" {
		callOf(ctx).detail += "; target " + choice.Target
	}
}

// request writes to the targets' state, as a command does, so it works whoever holds the pipeline.
func (s *Server) request(ctx context.Context, name string, choice api.Choice, scope fleet.Scope,
	ask func(*pipeline.Pipeline, context.Context, []string) ([]change.Name, error),
) (api.Affected, error) {
	noteChoice(ctx, choice)
	tables := []string{}
	err := s.visitTargets(ctx, name, choice.Target, scope, func(p *pipeline.Pipeline) error {
		names, err := ask(p, ctx, choice.Tables)
		for _, name := range names {
			tables = append(tables, name.String())
		}
		return err
	})
	if len(tables) > 0 && s.store.Nudge(ctx, name) == nil { // or else the holder sees it at its next poll
		s.fleet.Wake()
	}
	slices.Sort(tables)
	return api.Affected{Tables: slices.Compact(tables)}, err
}
