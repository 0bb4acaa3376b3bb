package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/query"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/fleet"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

func init() {
	// The library's own errors quote the values at fault, which may be passwords.
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		const mostCauses = 5
		var details []string
		for _, cause := range causes[:min(len(causes), mostCauses)] {
			if d, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				details = append(details, abridge(d.Location, 100)+": "+abridge(d.Message, 300))
			}
		}
		if len(details) > 0 {
			message = strings.Join(details, "; ")
		}
		return problem(status, "%s; see %s/openapi.json", message, prefix)
	}
	huma.DefaultArrayNullable = false
}

func problem(status int, format string, args ...any) *api.Problem {
	return &api.Problem{Status: status, Title: http.StatusText(status), Detail: fmt.Sprintf(format, args...)}
}

// problemOf is the one place that gives errors their status.
func (s *Server) problemOf(err error) *api.Problem {
	if p, ok := errors.AsType[*api.Problem](err); ok {
		return p
	}
	p := problem(http.StatusUnprocessableEntity, "%s", fleet.Reword(err.Error()))
	switch fault, inDocument := errors.AsType[*config.Error](err); {
	case errors.Is(err, store.ErrUnavailable):
		s.Log.Error("a request has failed", "error", err)
		return problem(http.StatusServiceUnavailable, "%v; its log says why. Pipelines that are running go on", store.ErrUnavailable)
	case errors.Is(err, query.ErrTimeout), errors.Is(err, context.DeadlineExceeded):
		p.Status = http.StatusGatewayTimeout
	case change.IsTransient(err), change.IsRefusedLogin(err), inDocument && fault.Passing():
		p.Status = http.StatusBadGateway
	case inDocument:
		p.Line = fault.Line
	}
	p.Title = http.StatusText(p.Status)
	return p
}

// unknown words a store.ErrNotFound, and leaves other errors alone.
func unknown(err error, kind, name string) error {
	if errors.Is(err, store.ErrNotFound) {
		return problem(http.StatusNotFound, "there is no %s %q; GET %s/%[1]ss lists them", kind, abridge(name, 200), prefix)
	}
	return err
}
