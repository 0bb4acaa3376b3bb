package server

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// Gluesync's routes each set a part of a document. A pipeline that lacks other parts is a draft.

type ofAgent[T any] struct {
	Name  string `path:"name" maxLength:"256" doc:"The pipeline's name."`
	Agent string `path:"agent" maxLength:"256" doc:"Any ID; or, among several targets, the name of one."`
	Body  T
}

// side is the source's or one target's keys.
type side struct {
	doc  *config.Document
	path []string
}

func (s side) get(keys ...string) string { return s.doc.Get(slices.Concat(s.path, keys)...) }

// set removes the key for an empty value.
func (s side) set(value string, keys ...string) {
	if path := slices.Concat(s.path, keys); value == "" {
		s.doc.Delete(path...)
	} else {
		s.doc.Set(value, path...)
	}
}

func sideOf(doc *config.Document, kind, agent string) (side, error) {
	if kind == "source" || doc.Len("targets") == 0 {
		return side{doc, []string{kind}}, nil
	}
	for i := range doc.Len("targets") {
		s := side{doc, []string{"targets", strconv.Itoa(i)}}
		scheme, _, _ := strings.Cut(s.get("url"), ":")
		if doc.Len("targets") == 1 || strings.EqualFold(cmp.Or(s.get("name"), scheme), agent) {
			return s, nil
		}
	}
	return side{}, config.Errorf(0, "the pipeline has several targets; use the name of one as the agent's ID")
}

func (s *Server) putAgentCredentials(ctx context.Context, in *ofAgent[api.AgentCredentials]) (api.AgentResult, error) {
	kind, host, custom := strings.ToLower(in.Body.AgentType), in.Body.Host, in.Body.Custom
	ignored := []string{}
	if host.ConnectionName != "" {
		ignored = append(ignored, "connectionName")
	}
	p, err := s.amend(ctx, in.Name, true, func(p *store.Pipeline, doc *config.Document) error {
		own, err := sideOf(doc, kind, in.Agent)
		if err != nil {
			return err
		}
		address := url.URL{
			Scheme: "sqlanywhere", User: url.User(host.Username), Path: "/" + host.DatabaseName,
			Host: net.JoinHostPort(strings.Trim(host.Host, "[] "), strconv.Itoa(cmp.Or(host.Port, 2638))),
		}
		own.set(address.String(), "url")
		own.set(host.Password, "password")
		own.set(custom.ClientPath, "client")
		own.set(custom.ServerName, "server")
		if host.MaxConnections > 0 {
			own.set(strconv.Itoa(host.MaxConnections), "connections")
		}
		if !host.EnableTLS {
			own.set("", "tls")
		} else if own.get("tls", "mode") != string(config.TLSInsecure) {
			own.set(string(config.TLSVerify), "tls", "mode")
		}
		// Only the latest ID of each side is kept.
		agents := map[string]string{in.Agent: kind}
		for id, other := range p.Definition.Agents {
			if other != kind && id != in.Agent {
				agents[id] = other
			}
		}
		p.Definition.Agents = agents
		return nil
	})
	return api.AgentResult{Pipeline: p, Ignored: ignored}, err
}

func (s *Server) putAgentSettings(ctx context.Context, in *ofAgent[api.AgentSettings]) (api.AgentResult, error) {
	c, ignored := in.Body.Configuration, []string{}
	if c.Retention != nil {
		ignored = append(ignored, "sourceChangeRetention")
	}
	p, err := s.amend(ctx, in.Name, false, func(p *store.Pipeline, doc *config.Document) error {
		// The settings tell the side of an agent that was not connected by the other route.
		forTarget := c.DisableTruncate != nil
		forSource := c != api.AgentConfiguration{DisableTruncate: c.DisableTruncate}
		kind := cmp.Or(p.Definition.Agents[in.Agent], map[bool]string{false: "source", true: "target"}[forTarget])
		if kind == "source" && forTarget || kind == "target" && forSource {
			return config.Errorf(0, "agent %s is the %s, and some of these settings are for the other side; send those to that side's agent", in.Agent, kind)
		}
		own, err := sideOf(doc, kind, in.Agent)
		if err != nil {
			return err
		}
		if own.get("url") == "" {
			return problem(http.StatusConflict, "the pipeline has no %s yet; put that agent's config/credentials first", kind)
		}
		own.configure(c)
		return nil
	})
	return api.AgentResult{Pipeline: p, Ignored: ignored}, err
}

func (s side) configure(c api.AgentConfiguration) {
	number := func(n *int, unit string, keys ...string) {
		if n != nil {
			s.set(strconv.Itoa(*n)+unit, keys...)
		}
	}
	if number(c.PollMilliseconds, "ms", "poll"); c.PollMilliseconds != nil {
		s.doc.Delete("follow", "poll") // another name for it
	}
	number(c.TimeoutSeconds, "s", "dbtran", "timeout")
	number(c.RenameTolerance, "", "dbtran", "rename_tolerance")
	if c.ExcludedUsers != nil {
		s.set("", "exclude_users")
		for user := range strings.SplitSeq(*c.ExcludedUsers, ",") {
			s.set(strings.TrimSpace(user), "exclude_users", strconv.Itoa(s.doc.Len("source", "exclude_users")))
		}
	}
	if c.DisableTruncate != nil {
		s.set(map[bool]string{true: "merge", false: "truncate"}[*c.DisableTruncate], "existing")
	}
}

// amend edits a document that is masked, so that its secrets are kept by the same rule as ever.
func (s *Server) amend(ctx context.Context, name string, create bool, edit func(*store.Pipeline, *config.Document) error) (api.Pipeline, error) {
	p, was, err := s.stored(ctx, name)
	missing, ok := errors.AsType[*api.Problem](err)
	fresh := create && ok && missing.Status == http.StatusNotFound
	if fresh {
		was = config.NewDocument()
		was.Set(name, "name")
	} else if err != nil {
		return api.Pipeline{}, err
	}
	doc := was.Masked()
	if err = edit(&p, doc); err == nil {
		err = cmp.Or(doc.Restore(was), checkHooks(ctx, doc, was))
	}
	if err == nil {
		err = s.defineDraft(ctx, &p, doc)
	}
	switch {
	case err != nil:
	case fresh:
		err = s.add(ctx, p)
	default:
		err = s.redefine(ctx, p)
	}
	return s.afterChange(ctx, cmp.Or(p.Name, name), err)
}

// defineDraft is define for a document that may lack parts.
func (s *Server) defineDraft(ctx context.Context, p *store.Pipeline, doc *config.Document) error {
	filled, lacks := fill(doc)
	if err := s.define(ctx, p, filled, api.Text{}); err != nil || len(lacks) == 0 {
		return err
	}
	p.Definition.YAML, p.Outline.Lacks = string(doc.YAML()), "it needs "+strings.Join(lacks, " and ")+"; edit it to add them"
	if slices.Contains(lacks, partSource) {
		p.Outline.Source = api.Source{}
	}
	if slices.Contains(lacks, partTarget) {
		p.Outline.Targets = nil
	}
	return nil
}
