package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/server/api"
)

const (
	// listedRows is how many differences a report has for each table.
	listedRows = 200
	// quiet is how long the source must go without a write before a cutover.
	quiet = 2 * time.Second
)

// ScopeOf says which targets a job is for when it names none.
func ScopeOf(kind api.JobKind, adopt bool) Scope {
	switch {
	case adopt:
		return OneTarget
	case kind == api.JobSetup, kind == api.JobSelftest, kind == api.JobRemove, kind == api.JobRemoveTables:
		return AllTargets
	}
	return SQLTarget
}

// work does what the command of the same name would, and returns a sentence on the result.
func (j *job) work(ctx context.Context, log *slog.Logger) (string, error) {
	stored, err := j.unit.Store.Pipeline(ctx, j.Pipeline)
	if err != nil {
		return "", err
	}
	switch j.Kind {
	case api.JobRemove:
		return j.remove(ctx, stored, log)
	case api.JobSelftest:
		return j.selftest(ctx, stored, log)
	}
	group, closeGroup, err := j.unit.open(stored, log)
	if err != nil {
		return "", err
	}
	defer closeGroup()
	if group, err = Subgroup(group, j.Request.Target, ScopeOf(j.Kind, j.Request.Adopt)); err != nil {
		return "", err
	}
	if err := group.Reach(ctx); err != nil {
		return "", err
	}
	switch p := group[0]; j.Kind {
	case api.JobVerify, api.JobRepair:
		return j.verify(ctx, p)
	case api.JobRetry:
		return j.retry(ctx, p)
	case api.JobPrepareCutover:
		return "Prepared. Stop the application, and then finish the cutover.", j.cutover(ctx, p.PrepareCutover)
	case api.JobCutover:
		return "The cutover is complete. When you are sure of it, remove the pipeline.", j.cutover(ctx, p.Cutover)
	case api.JobUndoCutover:
		return "The pipeline follows the source again, and makes the target equal to it.", p.UndoCutover(ctx)
	case api.JobSetup:
		return "Capture is set up.", group.Each(func(p *pipeline.Pipeline) error { return j.setUp(ctx, p) })
	case api.JobRemoveTables:
		return "Removed from the pipeline. The copied rows stay on the target.", j.removeTables(ctx, stored, group)
	}
	return "", fmt.Errorf("this server knows no job %s; upgrade it", j.Kind)
}

func (j *job) keep(report *pipeline.Report) {
	kept := *report
	kept.Tables = nil
	for _, t := range report.Tables {
		t = new(*t)
		t.Error, t.Note = Reword(t.Error), Reword(t.Note)
		kept.Tables = append(kept.Tables, t)
	}
	j.edit(func(o *api.Outcome) { o.Report = &kept })
}

func (j *job) verify(ctx context.Context, p *pipeline.Pipeline) (string, error) {
	report, err := p.Verify(ctx, j.Request.Tables, pipeline.VerifyOptions{Repair: j.Kind == api.JobRepair, Limit: listedRows, Progress: j})
	if err != nil {
		return "", err
	}
	j.keep(report)
	var repaired, unsettled, left int64
	resumed := false
	for _, t := range report.Tables {
		repaired, unsettled, left, resumed = repaired+t.Repaired, unsettled+t.Unsettled, left+t.Left(), resumed || t.Since != nil
	}
	switch err := report.Err(); {
	case errors.Is(err, pipeline.ErrDiffers) && j.Kind == api.JobVerify:
		return "The target differs from the source in " + rows(left) + ".", nil
	case err != nil:
		return "", err
	case resumed:
		return "No difference is left, but this went on from a comparison that was stopped. Verify again for a verdict as of now.", nil
	case unsettled > 0:
		return "No difference is left, but " + rows(unsettled) + " changed too often to be compared.", nil
	case repaired > 0:
		return "Repaired " + rows(repaired) + ". The target is now equal to the source.", nil
	}
	return "The target is equal to the source.", nil
}

func rows(n int64) string { return pipeline.Count(n, "row") }

func (j *job) retry(ctx context.Context, p *pipeline.Pipeline) (string, error) {
	outcomes, err := p.Retry(ctx, j.Request.Tables)
	var tried, left int64
	for _, o := range outcomes {
		tried, left = tried+o.Rows, left+o.Left
	}
	if err == nil && left > 0 {
		err = fmt.Errorf("the target still refuses %d of %s; the list of rows set aside says why", left, rows(tried))
	}
	return "Delivered " + rows(tried) + ". None is left set aside.", err
}

func (j *job) setUp(ctx context.Context, p *pipeline.Pipeline) error {
	if j.Request.Adopt {
		if err := p.Adopt(ctx); err != nil {
			return err
		}
	}
	plans, err := p.PlanSetup(ctx, j.Request.Tables)
	if err != nil {
		return err
	}
	return p.Setup(ctx, plans)
}

func (j *job) cutover(ctx context.Context, step func(context.Context, pipeline.CutoverOptions) ([]change.Leftover, error)) error {
	left, err := step(ctx, pipeline.CutoverOptions{
		Quiet: quiet, Full: j.Request.Full, Limit: listedRows, Progress: j, Compared: j.keep,
		Ready: func() {
			j.edit(func(o *api.Outcome) {
				o.Message = "The target is ready for the application, and Syphon no longer writes to it."
			})
		},
	})
	j.edit(func(o *api.Outcome) { o.Left = left })
	return err
}
