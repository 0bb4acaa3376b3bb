// Package server is the control plane: the API and the web pages, over a store and a fleet.
package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/gofrs/flock"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/server/auth"
	"github.com/syphon-cdc/syphon/internal/server/fleet"
	"github.com/syphon-cdc/syphon/internal/server/store"
	"github.com/syphon-cdc/syphon/internal/server/webhook"
	"github.com/syphon-cdc/syphon/internal/vault"
)

const (
	// longestCall bounds a request. What may take longer is a job.
	longestCall = 5 * time.Minute
	// mostVisits is how many requests at once may be connected to sources and targets.
	mostVisits = 16
)

// Options are the server's own configuration.
type Options struct {
	Storage
	Network
	// Name tells this host from others.
	Name    string
	Standby bool
	// Files is where a document's relative paths start. By default it is in the state folder.
	Files string
	// Limits says what else a document may reach.
	Limits config.Limits
	// Hosts is as for a fleet.Loader.
	Hosts []string
	// Proxies are trusted to say, in X-Forwarded-For, whom they call for.
	Proxies []netip.Prefix
	// OIDC may be nil.
	OIDC          *auth.OIDC
	Webhooks      []config.Secret
	WebhookSecret config.Secret
	Version       string
	Log           *slog.Logger
}

// Server is a control plane that is listening.
type Server struct {
	Options
	listener net.Listener
	lock     *flock.Flock
	store    *store.Store
	identity *broker.Identity
	loader   *fleet.Loader
	fleet    *fleet.Fleet
	api      huma.API
	limiters limiters
	visits   chan struct{}
}

// Open listens, and opens the store. Nothing is answered or run until Serve.
func Open(ctx context.Context, options Options) (_ *Server, err error) {
	s := &Server{Options: options, limiters: newLimiters(), visits: make(chan struct{}, mostVisits)}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if s.StateDir, err = filepath.Abs(s.StateDir); err != nil {
		return nil, err
	}
	if err := s.lockState(); err != nil {
		return nil, err
	}
	if s.listener, err = s.listen(ctx); err != nil {
		return nil, err
	}
	if s.store, err = s.open(ctx, true); err != nil {
		return nil, err
	}
	if err := s.loadIdentity(ctx); err != nil {
		return nil, err
	}
	if err := s.confine(); err != nil {
		return nil, err
	}
	host := store.Host{ID: rand.Text(), Name: s.Name, URL: s.URL, Standby: s.Standby}
	s.fleet = fleet.New(fleet.Options{
		Store: s.store, Host: host, Loader: s.loader, Log: s.Log,
		Webhooks: &webhook.Sender{Store: s.store, Hooks: s.Webhooks, Secret: s.WebhookSecret, URL: s.URL, Log: s.Log},
	})
	if !s.store.Shared() {
		// The lock shows that any earlier server is dead, so its leases need not run out.
		if err := s.store.RetireAll(ctx); err != nil {
			return nil, err
		}
	}
	return s, s.store.Renew(ctx, host, 0) // so that a link made from now on has this address
}

func (s *Server) lockState() error {
	if err := os.MkdirAll(s.folder(), 0o700); err != nil {
		return fmt.Errorf("%w; give --state a folder that can be written", err)
	}
	s.lock = flock.New(filepath.Join(s.folder(), "lock"))
	locked, err := s.lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another server is using %s; stop it, or give this one its own --state", s.StateDir)
	}
	return err
}

// confine sets up the loader, which keeps documents away from the server's own files.
func (s *Server) confine() error {
	if s.Files == "" {
		s.Files = filepath.Join(s.folder(), "files")
	}
	limits := s.Limits
	limits.Write = append(slices.Clone(limits.Write), s.Files)
	// Naming a default client allows no more than leaving it unnamed.
	for _, client := range []string{config.UsualClient, os.Getenv(config.ClientVariable)} {
		if filepath.IsAbs(client) {
			limits.Clients = append(slices.Clone(limits.Clients), client)
		}
	}
	limits.Deny = slices.Concat(limits.Deny, []string{s.StateDir, s.keyFile(), s.TLSKey}, s.loginFiles(), vault.LoginFiles())
	s.loader = &fleet.Loader{Files: s.Files, StateDir: s.StateDir, Limits: &limits, Hosts: s.Hosts, Shared: s.store.Shared(), Store: s.store, Identity: s.identity}
	return os.MkdirAll(s.Files, 0o700)
}

// Serve answers requests and runs pipelines until ctx ends. It returns once they have stopped.
func (s *Server) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { s.fleet.Run(ctx) })
	background.Go(func() { s.fleet.Webhooks.Run(ctx) })
	web := &http.Server{
		Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: longestCall + time.Minute,
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
	background.Go(func() {
		<-ctx.Done()
		patience, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if web.Shutdown(patience) != nil {
			_ = web.Close() // it can fail only for the listener, which is closed
		}
	})
	if err := web.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Close is for after Serve, or in its place.
func (s *Server) Close() (err error) {
	if s.listener != nil {
		_ = s.listener.Close() // Serve may have
	}
	if s.store != nil {
		err = s.store.Close()
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

// Store is for a program that has the server in it.
func (s *Server) Store() *store.Store { return s.store }
