package store

import (
	"context"
	"crypto/rand"

	"github.com/syphon-cdc/syphon/internal/server/api"
)

// Definition is what a user has said of a pipeline. It is stored encrypted.
type Definition struct {
	// YAML is the document, with its secrets.
	YAML string `json:"yaml"`
	// Agents has the side, source or target, that each of Gluesync's agent IDs stands for.
	Agents map[string]string `json:"agents,omitempty"`
}

// Outline is what anyone may see of a definition.
type Outline struct {
	Source  api.Source   `json:"source"`
	Targets []api.Target `json:"targets"`
	// Floating is the host name or address by which a RepAgent finds the pipeline, if it has one.
	Floating string `json:"floating,omitempty"`
	// Lacks says what a draft still needs, and is otherwise empty.
	Lacks string `json:"lacks,omitempty"`
}

// Pipeline is a stored one.
type Pipeline struct {
	Name       string
	Definition Definition
	Outline    Outline
	// Revision rises with each change to the definition.
	Revision int64
	Started  bool
	// From is where a target starts, until it has Begun. It is forgotten once all have.
	// FromID tells one such request from another.
	From, FromID string
	Begun        []string
	// Generation changes whenever the holder must start afresh.
	Generation string
	// Holder is the ID of the host that has the lease, or empty.
	Holder string
}

func documentPlace(name string) string { return "document of pipeline " + fold(name) }

// Pipeline finds one by name, in any letter case.
func (s *Store) Pipeline(ctx context.Context, name string) (Pipeline, error) {
	return one(ctx, s.durable, func(p *Pipeline) []any {
		return []any{
			&p.Name, fromSealed(s.key, &p.Definition, func() string { return documentPlace(p.Name) }), fromJSON(&p.Outline),
			&p.Revision, &p.Started, &p.From, &p.FromID, fromJSON(&p.Begun), &p.Generation, &p.Holder,
		}
	}, "select p.name, sealed, outline, revision, started, start_from, start_id, begun, generation, coalesce(h.id, '') from "+withHolder+" where p.id = $1", fold(name))
}

// AddPipeline takes Name, Definition, Outline, Started and From.
func (s *Store) AddPipeline(ctx context.Context, p Pipeline) error {
	return s.durable.change(ctx, ErrConflict, "insert into pipelines values ($1, $2, $3, $4, 1, $5, $6, $7, 'null', $7, 0, '') on conflict do nothing",
		fold(p.Name), p.Name, s.key.Seal(toJSON(p.Definition), documentPlace(p.Name)), toJSON(p.Outline), p.Started, p.From, rand.Text())
}

// Redefine replaces Definition and Outline, if Revision is still the stored one.
func (s *Store) Redefine(ctx context.Context, p Pipeline) error {
	return s.durable.change(ctx, ErrConflict, "update pipelines set sealed = $1, outline = $2, revision = revision + 1, generation = $3 where id = $4 and revision = $5",
		s.key.Seal(toJSON(p.Definition), documentPlace(p.Name)), toJSON(p.Outline), rand.Text(), fold(p.Name), p.Revision)
}

// SetStarted starts or stops a pipeline, and leaves From as it is.
func (s *Store) SetStarted(ctx context.Context, name string, started bool) error {
	return s.durable.change(ctx, ErrNotFound, "update pipelines set started = $1, generation = $2 where id = $3", started, rand.Text(), fold(name))
}

// StartFrom starts a pipeline, and replaces From.
func (s *Store) StartFrom(ctx context.Context, name, from string) error {
	return s.durable.change(ctx, ErrNotFound, "update pipelines set started = true, start_from = $1, start_id = $2, begun = 'null', generation = $2 where id = $3", from, rand.Text(), fold(name))
}

// UnderWay stores From and Begun, unless there has been another request since FromID.
func (s *Store) UnderWay(ctx context.Context, p Pipeline) error {
	return s.durable.exec(ctx, "update pipelines set start_from = $1, begun = $2 where id = $3 and start_id = $4", p.From, toJSON(p.Begun), fold(p.Name), p.FromID)
}

// Nudge has the holder take new figures, and try at once a run that has ended.
func (s *Store) Nudge(ctx context.Context, name string) error {
	return s.durable.exec(ctx, "update pipelines set nudges = nudges + 1 where id = $1", fold(name))
}

// RemovePipeline keeps its jobs and notifications, as history.
func (s *Store) RemovePipeline(ctx context.Context, name string) error {
	return s.durable.exec(ctx, "delete from pipelines where id = $1", fold(name))
}
