// Package metrics exports the snapshots of pipelines to Prometheus.
package metrics

import (
	"net/http"
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/syphon-cdc/syphon/internal/monitor"
)

// Pipeline is one that this process holds. Names must be distinct.
type Pipeline struct {
	Name string
	// Wanted is set if it should be running.
	Wanted   bool
	Restarts int64
	// Snapshot may be nil.
	Snapshot *monitor.Snapshot
}

// maxScrapes bounds the memory that scrapes take at once. Further ones get a 503.
const maxScrapes = 4

// Handler serves the metrics of the pipelines that list returns at each scrape, those of the
// process, and any extra ones. A scrape asks no database. It checks no credentials.
func Handler(version string, list func() []Pipeline, extra ...prometheus.Collector) http.Handler {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "syphon_build_info", Help: "Always 1. The labels tell the version.",
		ConstLabels: prometheus.Labels{"version": label(version), "goversion": runtime.Version()},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(build, collector{list}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(extra...)
	// One series at fault must not take the others with it.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, Registry: registry, MaxRequestsInFlight: maxScrapes})
}
