// Package triggers captures changes on ASE with three triggers and a change
// table for each table.
//
// A change table is a queue, not a log with a cursor. Its ids are handed out
// at insert, not at commit, and a scan passes uncommitted rows without a sign.
// So a scan is trusted only when a count after it agrees, a position is the
// set of ids that were applied, and exactly that set is purged.
package triggers

import (
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// Capture implements [pipeline.Capture] and [pipeline.Installer] for one
// pipeline.
type Capture struct {
	source   *ase.Source
	pipeline string
	follow   config.Follow
	// watch is the time between audits. With zero, no doubt is raised.
	watch time.Duration

	mu      sync.Mutex
	queues  map[change.Name]*queue
	expired bool
}

var (
	_ pipeline.QueueCapture = (*Capture)(nil)
	_ pipeline.Installer    = (*Capture)(nil)
)

// New returns the capture of the named pipeline.
func New(source *ase.Source, pipelineName string, follow config.Follow, watch time.Duration) *Capture {
	return &Capture{
		source: source, pipeline: pipelineName, follow: follow, watch: watch,
		queues: map[change.Name]*queue{},
	}
}
