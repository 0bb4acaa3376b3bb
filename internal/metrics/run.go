package metrics

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// ParseAddress takes HOST:PORT, or for loopback PORT or :PORT, and returns where to listen.
func ParseAddress(text string) (address string, ok bool) {
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port), err == nil
}

// Endpoint is where a lone run is scraped.
type Endpoint struct {
	Listener net.Listener
	Version  string
	Log      *slog.Logger
}

const (
	// unscraped is the time with no scrape after which the status is polled less often.
	unscraped      = 2 * time.Minute
	requestTimeout = 30 * time.Second
	maxHeaderBytes = 16 << 10
)

// Run is group.Run, with /metrics, /healthz and /readyz served meanwhile. It closes the listener.
func Run(ctx context.Context, group pipeline.Group, options pipeline.RunOptions, at Endpoint) error {
	r := &loneRun{name: group[0].Config.Name}
	r.monitor = monitor.New(r.name)
	server := &http.Server{
		Handler: r.routes(at.Version), ErrorLog: slog.NewLogLogger(at.Log.Handler(), slog.LevelWarn),
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: unscraped, MaxHeaderBytes: maxHeaderBytes,
	}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() {
		if err := server.Serve(at.Listener); !errors.Is(err, http.ErrServerClosed) {
			at.Log.Error("metrics are no longer served; the pipeline goes on", "error", err)
		}
	})
	defer func() { _ = server.Close() }()
	watching, stop := context.WithCancel(ctx)
	defer stop()
	// Until a run has logged in, a poll could only add to the failed logins that lock an account.
	options.UnderWay = func(string) {
		if r.underWay.Swap(true) {
			r.monitor.Refresh()
			return
		}
		helpers.Go(func() { r.monitor.Watch(watching, group, r.idle, nil) })
	}
	return group.Run(ctx, r.monitor.Observe(options))
}

type loneRun struct {
	name     string
	monitor  *monitor.Monitor
	underWay atomic.Bool
	// scraped is in seconds since 1970.
	scraped atomic.Int64
}

func (r *loneRun) idle() bool { return time.Since(time.Unix(r.scraped.Load(), 0)) > unscraped }

func (r *loneRun) routes(version string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", Handler(version, func() []Pipeline {
		r.scraped.Store(time.Now().Unix())
		return []Pipeline{{Name: r.name, Wanted: true, Snapshot: r.monitor.Latest()}}
	}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !r.underWay.Load() {
			http.Error(w, "the pipeline is still being checked and set up", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	return mux
}
