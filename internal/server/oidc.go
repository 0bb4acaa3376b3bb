package server

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/syphon-cdc/syphon/internal/server/auth"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

const (
	oidcCallback = "/auth/oidc/callback"
	attemptPlace = "sign-in attempt"
)

// refusal is why a sign-in has failed, as a code for the pages to explain.
type refusal string

func (r refusal) Error() string { return string(r) }

// attemptCookie is lax, since the provider's site sends the browser back.
func (s *Server) attemptCookie(value string) *http.Cookie {
	c := s.cookie("attempt", value, auth.AttemptLife)
	c.SameSite = http.SameSiteLaxMode
	return c
}

// beginOIDC keeps the attempt in the browser, encrypted, so that any host can finish it.
func (s *Server) beginOIDC(w http.ResponseWriter, r *http.Request) {
	provider, attempt, err := s.OIDC.Begin(r.Context(), s.URL+oidcCallback)
	var data []byte
	if err == nil {
		data, err = json.Marshal(attempt)
	}
	if err != nil {
		s.turnAway(w, r, err)
		return
	}
	http.SetCookie(w, s.attemptCookie(base64.RawURLEncoding.EncodeToString(s.store.Key().Seal(data, attemptPlace))))
	http.Redirect(w, r, provider, http.StatusFound)
}

func (s *Server) finishOIDC(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	http.SetCookie(w, s.attemptCookie(""))
	err := s.attempt(ctx, "", func() error {
		note(ctx, "by OIDC")
		err := s.admit(ctx, r)
		if code, refused := errors.AsType[refusal](err); refused {
			note(ctx, "by OIDC: %s", code)
			_, _ = s.record(ctx, "sign-in", http.StatusUnauthorized) // it is refused either way
		}
		return err
	})
	if err != nil {
		s.turnAway(w, r, err)
		return
	}
	http.Redirect(w, r, "/#/", http.StatusFound)
}

func (s *Server) admit(ctx context.Context, r *http.Request) error {
	var attempt auth.Attempt
	if c, err := r.Cookie(s.attemptCookie("").Name); err == nil {
		// Whatever is wrong with it leaves an attempt that has expired.
		sealed, _ := base64.RawURLEncoding.DecodeString(c.Value)
		data, _ := s.store.Key().Open(sealed, attemptPlace)
		_ = json.Unmarshal(data, &attempt)
	}
	answer := r.URL.Query()
	if answer.Has("error") {
		return refusal("denied")
	}
	id, err := s.OIDC.Finish(ctx, s.URL+oidcCallback, attempt, answer.Get("state"), answer.Get("code"))
	switch callOf(ctx).Name = id.Name; {
	case errors.Is(err, auth.ErrStale):
		return refusal("expired")
	case err != nil:
		return err
	case id.Role == "":
		return errors.Join(refusal("no_role"), s.store.Dismiss(ctx, id.Subject))
	}
	user, err := s.store.Admit(ctx, id.Subject, id.Name, id.Role)
	switch {
	case errors.Is(err, store.ErrConflict):
		return refusal("name_taken")
	case err != nil:
		return err
	case user.Disabled:
		return refusal("disabled")
	}
	callOf(ctx).Name = user.Name
	return s.openSession(ctx, user, "")
}

func (s *Server) turnAway(w http.ResponseWriter, r *http.Request, err error) {
	code, refused := errors.AsType[refusal](err)
	if !refused {
		code = "provider"
		s.Log.Error("a sign-in by OIDC has failed", "error", abridge(err.Error(), 500))
	}
	http.Redirect(w, r, "/#/sign-in?error="+string(code), http.StatusFound)
}
