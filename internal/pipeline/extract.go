package pipeline

import (
	"context"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
)

// Extractor reads a copy's ranges through a bulk copy program. Comparisons and lookups never
// use it, and so check it.
type Extractor interface {
	// Read gives the rows that Source.Read would.
	Read(ctx context.Context, t *Table, r Range, batchRows int) (Rows, error)
	// Check lists what stands in the way of that. It changes nothing.
	Check(ctx context.Context, tables []*Table) ([]Finding, error)
	// PlanTeardown returns how to remove what a killed copy of the tables has left on the
	// source, or of any if there are none. It changes nothing.
	PlanTeardown(ctx context.Context, tables []change.Name) ([]Plan, error)
	// Discard removes the files that a killed copy has left.
	Discard() error
}

// extract starts reading a range for the copy.
func (p *Pipeline) extract(ctx context.Context, t *Table, r Range, batchRows int) (Rows, error) {
	if p.Config.Copy.UsesBCP() {
		return p.Extractor.Read(ctx, t, r, batchRows)
	}
	return p.Source.Read(ctx, t, r, batchRows)
}

// checkReading is Source.Check, and the Extractor's if that is in use.
func (p *Pipeline) checkReading(ctx context.Context, tables []*Table, fresh func(*change.Table) bool) ([]Finding, error) {
	findings, err := p.Source.Check(ctx, tables, fresh)
	if err != nil || !p.Config.Copy.UsesBCP() {
		return findings, err
	}
	more, err := p.Extractor.Check(ctx, tables)
	return slices.Concat(findings, more), err
}

// planLeftovers asks whatever the file's method is, since that may have been changed.
func (g Group) planLeftovers(ctx context.Context, tables []change.Name, allTables bool) (plans []Plan, err error) {
	if allTables {
		tables = nil
	}
	for _, p := range g {
		if p.Extractor == nil {
			continue
		}
		more, err := p.Extractor.PlanTeardown(ctx, tables)
		if err != nil {
			return nil, err
		}
		plans = append(plans, more...)
	}
	return plans, nil
}

func (p *Pipeline) discardExtracts() error {
	if p.Extractor == nil {
		return nil
	}
	return p.Extractor.Discard()
}
