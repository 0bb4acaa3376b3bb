package server

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/auth"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

const (
	sessionLife = 12 * time.Hour
	// byLink labels a session that began with a link. For linkGrace, it may set a password.
	byLink    = "link"
	linkGrace = 15 * time.Minute
)

// limiters are this server's own, and are forgotten when it stops.
type limiters struct {
	// addresses and names count failures to sign in.
	addresses, names *auth.Limiter
	// refusals and polls keep one caller from filling the audit log.
	refusals, polls *auth.Limiter
}

func newLimiters() limiters {
	return limiters{
		addresses: auth.NewLimiter(20, 5*time.Second), names: auth.NewLimiter(10, 30*time.Second),
		refusals: auth.NewLimiter(100, time.Second), polls: auth.NewLimiter(1, 5*time.Minute),
	}
}

// attempt runs work within the limits on failures: the caller's network's, and the name's if there is one.
func (s *Server) attempt(ctx context.Context, name string, work func() error) error {
	c := callOf(ctx)
	// One host may have a whole /64.
	network, _ := c.address.Prefix(min(c.address.BitLen(), 64))
	wait := s.limiters.addresses.Try(network.String())
	if name = strings.ToLower(name); wait == 0 && name != "" {
		wait = s.limiters.names.Try(name)
	}
	if seconds := int(wait.Seconds()) + 1; wait > 0 {
		c.writer.Header().Set("Retry-After", strconv.Itoa(seconds))
		return problem(http.StatusTooManyRequests, "too many attempts have failed; try again in %d s", seconds)
	}
	err := work()
	if err == nil || errors.Is(err, store.ErrUnavailable) {
		s.limiters.addresses.Forgive(network.String())
		s.limiters.names.Forgive(name)
	}
	return err
}

func (s *Server) signIn(ctx context.Context, in *with[api.SignIn]) (api.Session, error) {
	c, name := callOf(ctx), strings.TrimSpace(in.Body.Name)
	err := s.attempt(ctx, name, func() error {
		user, label, err := s.recognise(ctx, name, in.Body)
		if c.Name = user.Name; err == nil {
			return s.openSession(ctx, user, label)
		}
		if !errors.Is(err, store.ErrUnavailable) {
			_, _ = s.record(ctx, "sign-in", http.StatusUnauthorized) // it is refused either way
		}
		return err
	})
	return c.session(), err
}

// recognise returns a user who exists even if it fails. A name that is nobody's is not kept,
// since it may be a password in the wrong field.
func (s *Server) recognise(ctx context.Context, name string, claim api.SignIn) (user store.User, label string, err error) {
	if claim.Link != "" {
		note(ctx, "by link")
		link, err := s.store.Bearer(ctx, store.Link, claim.Link)
		if err == nil {
			err = s.store.Revoke(ctx, store.Link, link.ID, "")
		}
		if errors.Is(err, store.ErrNotFound) {
			err = problem(http.StatusUnauthorized, "this link has been used or has expired; ask an admin for another, or run `syphon user link NAME` on the server")
		}
		return link.User, byLink, err
	}
	note(ctx, "by password")
	if user, err = s.store.User(ctx, name); err != nil && !errors.Is(err, store.ErrNotFound) {
		return user, "", err
	}
	matches, err := auth.Matches(ctx, user.Password, claim.Password)
	if err == nil && (!matches || user.Disabled) {
		err = problem(http.StatusUnauthorized, "the name or the password is wrong; try again, or ask an admin for a sign-in link")
	}
	return user, "", err
}

// openSession sets the cookie. The session follows its user's role.
func (s *Server) openSession(ctx context.Context, user store.User, label string) error {
	if _, err := s.record(ctx, "sign-in", http.StatusOK); err != nil {
		return err
	}
	session, err := s.store.Issue(ctx, store.Grant{Kind: store.Session, User: user.Name, Label: label, Role: api.Admin, Life: sessionLife})
	if err != nil {
		return err
	}
	c := callOf(ctx)
	c.identify(store.Bearer{User: user, ID: session.ID, Label: label, Limit: session.Role})
	c.csrf = csrfOf(session.Secret)
	http.SetCookie(c.writer, s.cookie("session", session.Secret, sessionLife))
	return nil
}

func (c *call) session() api.Session {
	return api.Session{User: c.User.User, Role: c.role, CSRF: c.csrf, ByLink: c.csrf != "" && c.Label == byLink && c.Age < linkGrace}
}

func (s *Server) getSession(ctx context.Context, _ *none) (api.Session, error) {
	return callOf(ctx).session(), nil
}

func (s *Server) signOut(ctx context.Context, _ *none) error {
	c := callOf(ctx)
	if c.csrf == "" {
		return problem(http.StatusConflict, "a token has no session; revoke it with DELETE %s/tokens/%s", prefix, c.ID)
	}
	http.SetCookie(c.writer, s.cookie("session", "", 0))
	if err := s.store.Revoke(ctx, store.Session, c.ID, ""); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}
