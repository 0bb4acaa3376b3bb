// Package pipeline copies tables from a source to a target and follows their
// changes. It owns the interfaces that sources and targets implement, and the
// state that makes every step resumable.
//
// Each table has a supervisor, which takes it from setup through its copy to
// a lane, where its changes are delivered together with other tables'. Any
// fault sends the table back to its supervisor, which starts again from what
// the target has stored. A retry thus takes the same path as a restart after
// a crash.
//
// The tables of a log share one lane, and a convoy keeps them in step.
//
// A file with several targets makes a Group of pipelines, which have only the source
// and its capture in common.
//
// A table has one writer, which works in its lane. Whatever else would change
// the table's rows, in this process or another, hands that writer keys, and it
// reads their rows again between two batches.
package pipeline

import (
	"context"
	"log/slog"

	"github.com/syphon-cdc/syphon/internal/config"
)

// Pipeline joins the parts that one pipeline file names, for one of its targets.
type Pipeline struct {
	Config *config.Pipeline
	Source Source
	// Extractor is set for a source that has one, even if the file does not copy with it.
	Extractor Extractor
	// Capture is nil when tables are only copied.
	Capture Capture
	// Installer manages the capture's objects on the source. It is set even
	// when Capture is nil, so that what an earlier file left can be removed.
	Installer Installer
	// Target is nil when it could not be opened, and TargetErr says why.
	// Check and Status then report what the source alone can tell.
	Target    Target
	TargetErr error
	// Address is what Target's is, or would be. Dial opens one.
	Address string
	Dial    func(context.Context) (Target, error)
	// StateDir is where comparisons keep their progress. Without it they use a
	// temporary folder, and do not resume.
	StateDir string
	Log      *slog.Logger

	// crew is nil unless the pipeline runs in a Group.
	crew *crew
}
