package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/syphon-cdc/syphon/internal/selftest"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// selftest tries the source alone, so it needs no target to answer.
func (j *job) selftest(ctx context.Context, stored store.Pipeline, log *slog.Logger) (string, error) {
	loader := j.unit.Loader
	cfg, err := loader.Load([]byte(stored.Definition.YAML))
	if err != nil {
		return "", err
	}
	var cases []api.SelftestCase
	report, err := selftest.Run(ctx, selftest.Options{
		Source: selftest.SourceOf(cfg), Cases: j.Request.Cases, Proofs: loader.Store.Proofs(), Brokers: loader.Dial, Log: log,
		Progress: func(r selftest.Result) {
			cases = append(cases, api.SelftestCase{Name: r.Name, Outcome: string(r.Outcome), Fact: r.Fact, Detail: Reword(r.Detail)})
			j.edit(func(o *api.Outcome) { o.Message = fmt.Sprintf("Case %d, %s: %s.", len(cases), r.Name, r.Outcome) })
		},
	})
	if report == nil {
		return "", err
	}
	shown := &api.SelftestReport{Build: report.Server.Version, PageSize: report.Server.PageSize, Cases: cases}
	if text := listingOf(report); len(text) > 0 {
		fault := j.unit.Store.KeepListing(ctx, j.ID, text)
		shown.Listing, err = fault == nil, errors.Join(err, fault)
	}
	j.edit(func(o *api.Outcome) { o.Selftest = shown })
	verdict := ""
	if report.Verdict != nil {
		verdict = " " + report.Verdict.String()
	}
	if err = errors.Join(err, report.Err()); err != nil {
		return "", fmt.Errorf("%w.%s", err, verdict)
	}
	return fmt.Sprintf("%d passed, and %d were skipped.%s", report.Passed, report.Skipped, verdict), nil
}

func listingOf(report *selftest.Report) []byte {
	switch {
	case report.Listing != nil:
		return report.Listing.Text
	case report.Transcript != nil:
		return report.Transcript.SQL
	}
	return nil
}
