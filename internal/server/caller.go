package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// call is one request.
type call struct {
	writer  http.ResponseWriter
	address netip.Addr
	// The rest is set once the caller is known. csrf is empty for a token.
	store.Bearer
	role api.Role
	csrf string
	// subject and detail are for the audit log.
	subject, detail string
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// addressOf reads X-Forwarded-For from the right, for as long as a trusted proxy wrote it.
func (s *Server) addressOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // it is always one
	address := peer.Addr().Unmap()
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		before, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !slices.ContainsFunc(s.Proxies, func(p netip.Prefix) bool { return p.Contains(address) }) {
			break
		}
		address = before.Unmap().WithZone("")
	}
	return address
}

// cookie has a name that differs between installations, since a browser shares cookies among
// a host's ports.
func (s *Server) cookie(purpose, value string, life time.Duration) *http.Cookie {
	c := &http.Cookie{
		Name: "syphon_" + purpose + "_" + s.store.Key().Fingerprint()[:8], Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: s.secure(), SameSite: http.SameSiteStrictMode,
	}
	if c.Secure {
		c.Name = "__Host-" + c.Name
	}
	if value == "" {
		c.MaxAge = -1
	}
	return c
}

func csrfOf(session string) string {
	sum := sha256.Sum256([]byte("csrf " + session))
	return hex.EncodeToString(sum[:16])
}

// credentialOf takes a token with or without its scheme.
func (s *Server) credentialOf(r *http.Request) (store.Kind, string) {
	if words := strings.Fields(r.Header.Get("Authorization")); len(words) == 1 || len(words) == 2 && strings.EqualFold(words[0], "Bearer") {
		return store.Token, words[len(words)-1]
	}
	if c, err := r.Cookie(s.cookie("session", "", 0).Name); err == nil {
		return store.Session, c.Value
	}
	return "", ""
}

func (c *call) identify(b store.Bearer) {
	if c.Bearer, c.role = b, b.Limit; !b.Role.Includes(b.Limit) {
		c.role = b.Role
	}
}

// authenticate lets only known callers through, before their bodies are read.
func (s *Server) authenticate(next http.Handler) http.Handler {
	var scrapers scrapers
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kind, secret := s.credentialOf(r)
		if secret == "" {
			writeProblem(w, problem(http.StatusUnauthorized, "sign in, or send an API token as Authorization: Bearer"))
			return
		}
		bearer, err := s.store.Bearer(r.Context(), kind, secret)
		if r.URL.Path == "/metrics" {
			err = scrapers.excuse(secret, err)
		}
		c := callOf(r.Context())
		if c.identify(bearer); kind == store.Session {
			c.csrf = csrfOf(secret)
		}
		switch safe := r.Method == http.MethodGet || r.Method == http.MethodHead; {
		case errors.Is(err, store.ErrNotFound):
			writeProblem(w, problem(http.StatusUnauthorized, "this %s is unknown or has ended; sign in again, or make a new token", kind))
		case err != nil:
			writeProblem(w, s.problemOf(err))
		case !safe && kind == store.Session && subtle.ConstantTimeCompare([]byte(r.Header.Get("X-CSRF-Token")), []byte(c.csrf)) != 1:
			writeProblem(w, problem(http.StatusForbidden, "X-CSRF-Token is not that of this session; load the page again"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// scrapers remembers the credentials that were good at their last scrape, so that the metrics
// can still tell of a store that is down.
type scrapers struct{ good sync.Map }

func (s *scrapers) excuse(secret string, err error) error {
	id := sha256.Sum256([]byte(secret))
	switch _, known := s.good.Load(id); {
	case err == nil:
		s.good.Store(id, true)
	case errors.Is(err, store.ErrNotFound):
		s.good.Delete(id)
	case known && errors.Is(err, store.ErrUnavailable):
		return nil
	}
	return err
}
