package server

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/syphon-cdc/syphon/internal/metrics"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/web"
)

const (
	prefix = "/api/v1"

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

// handler lists what needs no credentials. Everything else does, whether or not it exists.
func (s *Server) handler() http.Handler {
	guarded := http.NewServeMux()
	s.addRoutes(guarded)
	guarded.Handle("GET /metrics", s.metricsHandler())
	guarded.HandleFunc("GET "+prefix+"/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, "application/json", http.StatusOK, s.api.OpenAPI())
	})
	guarded.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeProblem(w, problem(http.StatusNotFound, "there is no such route for %s; %s/openapi.json lists them", r.Method, prefix))
	})

	mux := http.NewServeMux()
	for _, pages := range []string{"GET /{$}", "GET /assets/", "GET /favicon.ico"} {
		mux.Handle(pages, web.Handler())
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.HandleFunc("GET /auth/methods", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, "application/json", http.StatusOK, api.Methods{OIDC: s.OIDC != nil})
	})
	if s.OIDC != nil {
		mux.HandleFunc("GET /auth/oidc", s.beginOIDC)
		mux.HandleFunc("GET "+oidcCallback, s.finishOIDC)
	}
	mux.Handle("POST "+prefix+"/session", guarded)
	mux.Handle("POST "+prefix+"/brokers/join", guarded)
	mux.Handle("/", s.authenticate(guarded))
	return s.protect(mux)
}

// protect does what every request needs.
func (s *Server) protect(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	_ = origins.AddTrustedOrigin(s.URL) // for a proxy that changes Host; listen has checked it
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		if h.Set("Cache-Control", "no-store"); s.secure() {
			h.Set("Strict-Transport-Security", "max-age=31536000")
		}
		if origins.Check(r) != nil {
			writeProblem(w, problem(http.StatusForbidden, "a page of another site may not call this server; use its own pages, at %s", s.URL))
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), longestCall)
		defer cancel()
		next.ServeHTTP(w, r.WithContext(context.WithValue(ctx, callKey{}, &call{writer: w, address: s.addressOf(r)})))
	})
}

// ready is about this server alone. A pipeline's fault must not take its pages out of service.
func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	if !s.fleet.Census().Current() {
		http.Error(w, "the server's own database is out of reach", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func (s *Server) metricsHandler() http.Handler {
	gauge := func(name, help string, value func() int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "syphon_server_" + name, Help: help}, func() float64 { return float64(value()) })
	}
	return metrics.Handler(s.Version, s.fleet.Metrics,
		gauge("database_up", "Whether the server has lately renewed its leases in its own database.", func() int {
			return map[bool]int{true: 1}[s.fleet.Census().Current()]
		}),
		gauge("peers", "Servers that are alive, this one among them.", func() int { return s.fleet.Census().Peers }),
		gauge("pipelines_unheld", "Pipelines that no server holds.", func() int { return s.fleet.Census().Unheld }))
}

func writeProblem(w http.ResponseWriter, p *api.Problem) {
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="syphon"`)
	}
	writeJSON(w, p.ContentType(""), p.Status, p)
}

func writeJSON[T any](w http.ResponseWriter, contentType string, status int, body T) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}

// abridge cuts text that a caller has chosen the length of.
func abridge(text string, longest int) string {
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}
