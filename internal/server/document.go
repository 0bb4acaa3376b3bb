package server

import (
	"cmp"
	"context"
	"errors"
	"mime"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/fleet"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// stored returns a pipeline with its document, which has its secrets.
func (s *Server) stored(ctx context.Context, name string) (store.Pipeline, *config.Document, error) {
	p, err := s.store.Pipeline(ctx, name)
	if err != nil {
		return p, nil, unknown(err, "pipeline", name)
	}
	doc, err := config.ParseDocument([]byte(p.Definition.YAML))
	return p, doc, err
}

// read takes a document from a request, and puts back the secrets that it keeps of was, which may be nil.
func read(text api.Text, was *config.Document) (doc *config.Document, err error) {
	// A reply has both, and may be sent back with one of them edited.
	if text.YAML != "" {
		if doc, err = config.ParseDocument([]byte(text.YAML)); err != nil {
			return nil, err
		}
	}
	switch {
	case doc == nil && text.Document == nil:
		return nil, config.Errorf(0, "the request has no document; send it as yaml, or as document")
	case doc != nil && text.Document != nil && string(doc.YAML()) != string(text.Document.YAML()):
		return nil, config.Errorf(0, "yaml and document differ; send only one of them")
	}
	doc = cmp.Or(doc, text.Document)
	return doc, doc.Restore(was)
}

// load is Loader.Load with errors whose lines are those of the text that was sent, or none.
func (s *Server) load(doc *config.Document, sent api.Text) (*config.Pipeline, error) {
	cfg, err := s.loader.Load(doc.YAML())
	if fault, ok := errors.AsType[*config.Error](err); ok && !fault.Passing() && sent.YAML != string(doc.Masked().YAML()) {
		fault.Line = 0
		if _, again := s.loader.Load([]byte(sent.YAML)); again != nil && strings.HasSuffix(again.Error(), fault.Message) {
			return nil, again
		}
	}
	return cfg, err
}

// define checks a whole document, and makes it p's.
func (s *Server) define(ctx context.Context, p *store.Pipeline, doc *config.Document, sent api.Text) error {
	cfg, err := s.load(doc, sent)
	if err != nil {
		return err
	}
	if p.Name = cmp.Or(p.Name, cfg.Name); cfg.Name != p.Name {
		return config.Errorf(0, "name must stay %s, since its state on the source and the target is under that; create another pipeline instead", p.Name)
	}
	group, closeGroup, err := s.loader.Open(cfg, s.Log)
	if err != nil {
		return err
	}
	defer closeGroup()
	p.Definition.YAML, p.Outline = string(doc.YAML()), fleet.Outline(group)
	return s.checkFiles(ctx, p)
}

// checkFiles keeps JSON lines out of another pipeline's database.
func (s *Server) checkFiles(ctx context.Context, p *store.Pipeline) error {
	others, err := s.store.Entries(ctx, "")
	for _, other := range others {
		for _, theirs := range other.Outline.Targets {
			if other.Name != p.Name && slices.ContainsFunc(p.Outline.Targets, func(t api.Target) bool {
				return t.Address == theirs.Address && t.Kind != theirs.Kind && filepath.IsAbs(t.Address)
			}) {
				return config.Errorf(0, "pipeline %s writes to %s as %s; choose another file", other.Name, theirs.Address, theirs.Kind)
			}
		}
	}
	return err
}

// checkHooks keeps the writing of SQL to admins, as the query page does. was may be nil.
func checkHooks(ctx context.Context, doc, was *config.Document) error {
	if callOf(ctx).role != api.Admin && !doc.SameHooks(was) {
		return problem(http.StatusForbidden, "hooks run any SQL, so only an admin may add or change them; leave them as they are, or ask one")
	}
	if callOf(ctx).role != api.Admin && !doc.SameHooks(nil) && !slices.Equal(urlsOf(doc), urlsOf(was)) {
		return problem(http.StatusForbidden, "the pipeline has hooks, so only an admin may change where they run; leave each url as it is, or ask one")
	}
	return nil
}

func urlsOf(doc *config.Document) []string {
	urls := []string{doc.Get("source", "url"), doc.Get("target", "url")}
	for i := range doc.Len("targets") {
		urls = append(urls, doc.Get("targets", strconv.Itoa(i), "url"))
	}
	return slices.DeleteFunc(urls, func(url string) bool { return url == "" })
}

// Add stores a pipeline and starts it, for a program that has the server in it.
func (s *Server) Add(ctx context.Context, yaml string) error {
	p, text := store.Pipeline{Started: true}, api.Text{YAML: yaml}
	doc, err := read(text, nil)
	if err == nil {
		err = s.define(ctx, &p, doc, text)
	}
	if err != nil {
		return err
	}
	return s.add(ctx, p)
}

func (s *Server) add(ctx context.Context, p store.Pipeline) error {
	defer s.fleet.Wake()
	err := s.store.AddPipeline(ctx, p)
	if errors.Is(err, store.ErrConflict) {
		return problem(http.StatusConflict, "there is a pipeline %s already; choose another name, or edit that one", p.Name)
	}
	return err
}

func (s *Server) createPipeline(ctx context.Context, in *with[api.NewPipeline]) (api.Pipeline, error) {
	var p store.Pipeline
	if start := in.Body.Start; start != nil {
		p.Started, p.From = true, restartOf(*start)
		note(ctx, "started, from %s", cmp.Or(p.From, "stopped"))
	}
	doc, err := read(in.Body.Text, nil)
	if err == nil {
		callOf(ctx).subject = doc.Get("name")
		err = checkHooks(ctx, doc, nil)
	}
	if err == nil {
		err = s.define(ctx, &p, doc, in.Body.Text)
	}
	if err == nil {
		err = s.add(ctx, p)
	}
	if err != nil {
		return api.Pipeline{}, err
	}
	return s.getPipeline(ctx, &named{p.Name})
}

func shown(doc *config.Document, revision int64) api.Document {
	masked := doc.Masked()
	return api.Document{Text: api.Text{YAML: string(masked.YAML()), Document: masked}, Revision: revision}
}

func (s *Server) getDocument(ctx context.Context, in *named) (api.Document, error) {
	p, doc, err := s.stored(ctx, in.Name)
	if err != nil {
		return api.Document{}, err
	}
	return shown(doc, p.Revision), nil
}

func (s *Server) putDocument(ctx context.Context, in *namedWith[api.Document]) (api.Document, error) {
	p, was, err := s.stored(ctx, in.Name)
	if err != nil {
		return api.Document{}, err
	}
	p.Revision = cmp.Or(in.Body.Revision, p.Revision)
	doc, err := read(in.Body.Text, was)
	if err == nil {
		err = checkHooks(ctx, doc, was)
	}
	if err == nil {
		err = s.define(ctx, &p, doc, in.Body.Text)
	}
	if err == nil {
		err = s.redefine(ctx, p)
	}
	if err != nil {
		return api.Document{}, err
	}
	return shown(doc, p.Revision+1), nil
}

func (s *Server) redefine(ctx context.Context, p store.Pipeline) error {
	if err := s.refuseWhileRemoving(ctx, p.Name); err != nil {
		return err
	}
	defer s.fleet.Wake()
	note(ctx, "revision %d", p.Revision+1)
	err := s.store.Redefine(ctx, p)
	if errors.Is(err, store.ErrConflict) {
		return problem(http.StatusConflict, "someone has changed the document since you read it; read it again, and repeat your change")
	}
	return err
}

type attachment struct {
	ContentType string `header:"Content-Type"`
	Disposition string `header:"Content-Disposition"`
	Body        []byte
}

func (s *Server) export(ctx context.Context, in *named) (*attachment, error) {
	p, doc, err := s.stored(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	return &attachment{"application/yaml", mime.FormatMediaType("attachment", map[string]string{"filename": p.Name + ".yaml"}), doc.Masked().YAML()}, nil
}
