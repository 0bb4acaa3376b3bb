package pipeline

import (
	"context"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
)

// CheckSource is the part of Check that needs no table and no target: what concerns
// the source and the way of capturing as a whole. It changes nothing.
func (p *Pipeline) CheckSource(ctx context.Context) ([]Finding, error) {
	findings, err := p.checkReading(ctx, nil, func(*change.Table) bool { return false })
	if err != nil || p.Capture == nil {
		return findings, err
	}
	more, err := p.Installer.CheckDatabase(ctx)
	if err != nil {
		return nil, err
	}
	return slices.Concat(findings, more, p.captureNotes(true)), nil
}
