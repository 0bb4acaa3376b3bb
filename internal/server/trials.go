package server

import (
	"context"
	"errors"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/fleet"
)

// The parts that a document may still lack.
const (
	partSource = "a source"
	partTarget = "a target"
	partTables = "tables"
)

// fill returns a copy that has stand-ins for the parts which doc lacks, so that the rest can be
// checked. They are never connected to.
func fill(doc *config.Document) (filled *config.Document, lacks []string) {
	filled = doc.Clone()
	if filled.Get("name") == "" {
		filled.Set("draft", "name")
	}
	if filled.Get("source", "url") == "" {
		filled.Set("sqlanywhere://nobody@"+fleet.Nowhere+"/none", "source", "url")
		lacks = append(lacks, partSource)
	}
	if filled.Get("target", "url") == "" && filled.Len("targets") == 0 {
		filled.Set("postgres://nobody@"+fleet.Nowhere+"/none", "target", "url")
		lacks = append(lacks, partTarget)
	}
	if filled.Len("tables") == 0 {
		filled.Set("*", "tables", "0", "name")
		lacks = append(lacks, partTables)
	}
	return filled, lacks
}

// readTrial returns a document that has a source.
func (s *Server) readTrial(ctx context.Context, t api.Trial) (doc *config.Document, err error) {
	var was *config.Document
	if callOf(ctx).subject = t.Pipeline; t.Pipeline != "" {
		if _, was, err = s.stored(ctx, t.Pipeline); err != nil {
			return nil, err
		}
	}
	if doc, err = read(t.Text, was); err == nil && doc.Get("source", "url") == "" {
		err = config.Errorf(0, "source.url is missing; add one, such as ase://user@host:5000/database")
	}
	return doc, err
}

// try opens a trial for the length of work. prepare makes a whole document of it.
func (s *Server) try(ctx context.Context, t api.Trial, prepare func(*config.Document) *config.Document, work func(pipeline.Group) error) error {
	doc, err := s.readTrial(ctx, t)
	if err != nil {
		return err
	}
	cfg, err := s.load(prepare(doc), t.Text)
	if err != nil {
		return err
	}
	note(ctx, "source %s", cfg.Source.Endpoint)
	return s.visit(cfg, work)
}

func asSent(doc *config.Document) *config.Document { return doc }

func filledIn(doc *config.Document) *config.Document {
	filled, _ := fill(doc)
	return filled
}

func sourceAlone(doc *config.Document) *config.Document {
	for _, key := range []string{"target", "targets", "tables", "except", "hooks"} {
		doc.Delete(key)
	}
	return filledIn(doc)
}

func (s *Server) convertTrial(_ context.Context, in *with[api.Trial]) (api.Document, error) {
	doc := in.Body.Document
	if in.Body.YAML != "" || doc == nil {
		var err error
		if doc, err = config.ParseDocument([]byte(in.Body.YAML)); err != nil {
			return api.Document{}, err
		}
	}
	return shown(doc, 0), nil
}

func (s *Server) testSource(ctx context.Context, in *with[api.Trial]) (found api.Findings, err error) {
	err = s.try(ctx, in.Body, sourceAlone, func(group pipeline.Group) error {
		found = s.verdict(group[0].Config, findings(group[0].CheckSource(ctx)))
		return nil
	})
	return found, err
}

func (s *Server) browseSource(ctx context.Context, in *with[api.Trial]) ([]api.Object, error) {
	all := []api.Object{}
	err := s.try(ctx, in.Body, sourceAlone, func(group pipeline.Group) error {
		objects, err := group[0].Source.List(ctx)
		for _, o := range objects {
			all = append(all, api.Object{Owner: o.Name.Schema, Name: o.Name.Table, View: o.View})
		}
		return err
	})
	return all, err
}

func (s *Server) previewTables(ctx context.Context, in *with[api.PreviewRequest]) (previews []pipeline.TablePreview, err error) {
	err = s.try(ctx, in.Body.Trial, filledIn, func(group pipeline.Group) error {
		chosen, err := fleet.Subgroup(group, in.Body.Target, fleet.AllTargets)
		if err == nil {
			previews, err = connect.Preview(ctx, chosen[0], in.Body.Tables)
		}
		return err
	})
	if fault, ok := errors.AsType[*config.Error](err); ok && in.Body.YAML == "" {
		fault.Line = 0
	}
	return previews, err
}

func (s *Server) checkTrial(ctx context.Context, in *with[api.Trial]) (found api.Findings, err error) {
	err = s.try(ctx, in.Body, asSent, func(group pipeline.Group) error {
		found = s.checkGroup(ctx, group)
		return nil
	})
	return found, err
}
