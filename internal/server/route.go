package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/server/api"
)

// mostBody leaves room for a document of 1 MiB, escaped.
const mostBody = 2 << 20

// auditing says when a GET is written to the audit log. Other methods always are.
type auditing int

const (
	refusals auditing = iota
	always
	// sampled is for a route that is polled.
	sampled
)

// route is an operation of the API.
type route struct {
	id, summary string
	// pattern is a method and a path below the prefix.
	pattern string
	// role is the least that may call it, or empty for anyone.
	role api.Role
	// status is that of success, by default 200.
	status int
	audit  auditing
	// bare routes are served without the prefix.
	bare bool
}

// reply is an operation's output.
type reply[T any] struct{ Body T }

// none is an input with nothing in it.
type none struct{}

// with is an input that has only a body.
type with[T any] struct{ Body T }

// named is an input that has only a name in its path.
type named struct {
	Name string `path:"name" maxLength:"256"`
}

// namedWith is an input with both.
type namedWith[T any] struct {
	Name string `path:"name" maxLength:"256"`
	Body T
}

// namedMaybe is namedWith for a body that may be left out.
type namedMaybe[T any] struct {
	Name string `path:"name" maxLength:"256"`
	Body *T
}

func (in *namedMaybe[T]) body() T { return *cmp.Or(in.Body, new(T)) }

type identified struct {
	ID string `path:"id" maxLength:"256"`
}

func (s *Server) newAPI(mux *http.ServeMux) huma.API {
	schemas := huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		name := huma.DefaultSchemaNamer(t, hint)
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if from := path.Base(t.PkgPath()); from == "query" || from == "monitor" {
			return strings.ToUpper(from[:1]) + from[1:] + name
		}
		return name
	})
	schemas.RegisterTypeAlias(reflect.TypeFor[config.Document](), reflect.TypeFor[documentSchema]())
	return humago.New(mux, huma.Config{
		Formats: map[string]huma.Format{"application/json": jsonFormat, "json": jsonFormat}, DefaultFormat: "application/json", RejectUnknownQueryParameters: true,
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info:    &huma.Info{Title: "Syphon", Version: "1"},
			Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{
				"token": {Type: "http", Scheme: "bearer", Description: "An API token. Each operation names the least role that it needs."},
			}},
		},
	})
}

// jsonFormat takes a byte order mark, and refuses what Go would read with characters replaced.
var jsonFormat = huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: func(data []byte, into any) error {
	if !utf8.Valid(data) {
		return errors.New("it is not UTF-8; send it as that")
	}
	return json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), into)
}}

// documentSchema leaves the checking of a document to its own decoder, whose errors are better.
type documentSchema struct{}

func (documentSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}
}

// serve adds an operation that replies with a body.
func serve[I, O any](s *Server, r route, handle func(context.Context, *I) (O, error)) {
	register(s, r, func(ctx context.Context, in *I) (*reply[O], error) {
		body, err := handle(ctx, in)
		return &reply[O]{body}, err
	})
}

// perform adds one that does not.
func perform[I any](s *Server, r route, handle func(context.Context, *I) error) {
	r.status = http.StatusNoContent
	register(s, r, func(ctx context.Context, in *I) (*none, error) { return nil, handle(ctx, in) })
}

func register[I, O any](s *Server, r route, handle func(context.Context, *I) (*O, error)) {
	method, path, _ := strings.Cut(r.pattern, " ")
	op := huma.Operation{OperationID: r.id, Summary: r.summary, Method: method, Path: prefix + path, DefaultStatus: r.status, MaxBodyBytes: mostBody}
	if r.bare {
		op.Path = path
	}
	if r.role == "" {
		op.MaxBodyBytes = 16 << 10
	} else {
		op.Security, op.Middlewares = []map[string][]string{{"token": {string(r.role)}}}, huma.Middlewares{s.authorise(r, method)}
	}
	huma.Register(s.api, op, func(ctx context.Context, in *I) (*O, error) {
		ctx, end := contain.Within(ctx, s.Log)
		defer end()
		var out *O
		err := contain.Call(ctx, func() (err error) {
			out, err = handle(ctx, in)
			return err
		})
		if errors.Is(context.Cause(ctx), contain.ErrPanicked) {
			return nil, problem(http.StatusInternalServerError, "%v", contain.ErrPanicked)
		}
		if err != nil {
			return nil, s.problemOf(err)
		}
		return out, nil
	})
}

// authorise checks the role, and writes the audit log. A call that cannot be recorded is not carried out.
func (s *Server) authorise(r route, method string) func(huma.Context, func(huma.Context)) {
	return func(hc huma.Context, next func(huma.Context)) {
		ctx, c := hc.Context(), callOf(hc.Context())
		c.subject = cmp.Or(hc.Param("name"), hc.Param("id"))
		if !c.role.Includes(r.role) {
			if s.limiters.refusals.Try(c.Name) == 0 {
				_, _ = s.record(ctx, r.id, http.StatusForbidden) // it is refused either way
			}
			writeProblem(c.writer, problem(http.StatusForbidden, "this needs the role %s, and yours is %s; ask an admin", r.role, c.role))
			return
		}
		if method == http.MethodGet && (r.audit == refusals || r.audit == sampled && s.limiters.polls.Try(fmt.Sprint(c.ID, r.id, c.subject)) > 0) {
			next(hc)
			return
		}
		id, err := s.record(ctx, r.id, 0)
		if err != nil {
			writeProblem(c.writer, s.problemOf(err))
			return
		}
		next(hc)
		entry := c.auditEntry(r.id, hc.Status())
		entry.ID = id
		if err := s.store.Conclude(context.WithoutCancel(ctx), entry); err != nil {
			s.Log.Error("a call's outcome is missing from the audit log", "entry", id, "error", err)
		}
	}
}

func (s *Server) record(ctx context.Context, action string, status int) (int64, error) {
	return s.store.Record(ctx, callOf(ctx).auditEntry(action, status))
}

func (c *call) auditEntry(action string, status int) api.AuditEntry {
	e := api.AuditEntry{User: c.Name, Address: c.address.String(), Action: action, Subject: abridge(c.subject, 256), Detail: abridge(c.detail, 4<<10), Status: status}
	if c.ID != "" && c.csrf == "" {
		e.Detail = strings.TrimPrefix(e.Detail+"; by token "+c.Label, "; ")
	}
	return e
}

// note says, for the audit log, what a call asks for. It must be given no secret.
func note(ctx context.Context, format string, args ...any) {
	callOf(ctx).detail = fmt.Sprintf(format, args...)
}
