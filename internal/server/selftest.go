package server

import (
	"context"
	"errors"
	"mime"
	"net/http"

	"github.com/syphon-cdc/syphon/internal/selftest"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

func (s *Server) selftest(ctx context.Context, in *namedMaybe[api.Selftest]) (api.Job, error) {
	if err := selftest.CheckNames(in.body().Cases); err != nil {
		return api.Job{}, err
	}
	return s.submit(ctx, in.Name, api.JobSelftest, store.Request{Cases: in.body().Cases})
}

func (s *Server) getListing(ctx context.Context, in *identified) (*attachment, error) {
	text, err := s.store.Listing(ctx, in.ID)
	if errors.Is(err, store.ErrNotFound) {
		err = problem(http.StatusNotFound, "job %q has no listing; only a selftest that has read the log has one, once it has ended", in.ID)
	}
	if err != nil {
		return nil, err
	}
	return &attachment{"text/plain", mime.FormatMediaType("attachment", map[string]string{"filename": "syphon-selftest-log.txt"}), text}, nil
}
