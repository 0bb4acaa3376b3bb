package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// The ways to remove a pipeline, besides with a teardown.
const (
	// Force tears down without the targets.
	Force = "force"
	// Forget leaves the source as it is.
	Forget = "no"
)

// remove stops the pipeline only once a teardown has been planned.
func (j *job) remove(ctx context.Context, stored store.Pipeline, log *slog.Logger) (string, error) {
	u := j.unit
	message := "The pipeline has been removed. Whatever it had set up on the source is still there."
	if j.Request.Teardown != Forget && stored.Outline.Lacks == "" {
		found, err := j.tearDown(ctx, stored, log)
		if err != nil {
			return "", err
		}
		source := stored.Outline.Source.Address
		if message = "The pipeline has been removed, with all that it had set up on " + source + "."; !found {
			message = "The pipeline has been removed. It had nothing on " + source + "; no other source was looked at."
		}
		message += " The copied rows stay on the target."
	} else if err := j.stopRun(ctx); err != nil {
		return "", err
	}
	// The unit is stopped as soon as its pipeline is gone.
	ctx = context.WithoutCancel(ctx)
	if err := u.Store.RemovePipeline(ctx, u.name); err != nil {
		return "", err
	}
	u.reporter.mu.Lock()
	defer u.reporter.mu.Unlock()
	u.reporter.open = nil
	return message, u.notify(ctx, nil, func(string) bool { return true })
}

func (j *job) stopRun(ctx context.Context) error {
	if err := j.unit.Store.SetStarted(ctx, j.Pipeline, false); err != nil {
		return err
	}
	return j.awaitRound(ctx)
}

// awaitRound returns once the unit has ended the run of any earlier generation.
func (j *job) awaitRound(ctx context.Context) error {
	for j.unit.Wake(); ; pause(ctx, 50*time.Millisecond, nil) {
		stored, err := j.unit.Store.Pipeline(ctx, j.Pipeline)
		if err != nil || stored.Generation == j.unit.condition().stored.Generation {
			return err
		}
	}
}

// tearDown reports whether the source had anything to remove.
func (j *job) tearDown(ctx context.Context, stored store.Pipeline, log *slog.Logger) (found bool, err error) {
	const otherwise = "%w; if that cannot be mended, remove the pipeline without teardown, and what it has on the source by hand"
	group, closeGroup, err := j.unit.open(stored, log)
	if err != nil {
		return false, fmt.Errorf(otherwise, err)
	}
	defer closeGroup()
	if j.Request.Teardown != Force {
		if err := group.Reach(ctx); err != nil {
			return false, fmt.Errorf("%w; if the target is gone for good, remove the pipeline by force", err)
		}
	}
	plans, err := group.PlanTeardown(ctx, nil)
	if err = cmp.Or(err, pipeline.Refusal(plans)); err != nil {
		return false, fmt.Errorf(otherwise, err)
	}
	// The run may have set up more before it ends.
	if err = j.stopRun(ctx); err == nil {
		plans, err = group.PlanTeardown(ctx, nil)
	}
	found = slices.ContainsFunc(plans, func(p pipeline.Plan) bool { return len(p.Steps) > 0 })
	if err == nil {
		err = group.Teardown(ctx, plans, true)
	}
	if err != nil && stored.Started {
		const news = "its removal has failed, so it is stopped while the source may go on capturing; start it, or remove it again"
		j.unit.announce(context.WithoutCancel(ctx), "removal", news)
		err = fmt.Errorf("%w (%s)", err, news)
	}
	return found, err
}

// removeTables changes the document first. If the teardown then fails, the tables show as
// still captured, and no run sets them up again.
func (j *job) removeTables(ctx context.Context, stored store.Pipeline, group pipeline.Group) error {
	entries, err := group[0].Entries(ctx)
	if err != nil {
		return err
	}
	// Those that have anything to tear down. It fails for a name that is unknown on both counts.
	var installed []string
	for _, table := range j.Request.Tables {
		_, listed := entries[table]
		_, err := group.PlanTeardown(ctx, []string{table})
		_, unknown := errors.AsType[*config.Error](err)
		switch {
		case config.IsPattern(table), err == nil && !listed && !isCaptured(ctx, group[0], table):
			return config.Errorf(0, "the pipeline has no table %s; write it as owner.name, as the list of tables does", table)
		case err == nil:
			installed = append(installed, table)
		case !unknown || !listed:
			return err
		}
	}
	if stored.Definition.YAML, err = without(stored.Definition.YAML, group[0].Config, entries, j.Request.Tables); err != nil {
		return err
	}
	if err := j.unit.Store.Redefine(ctx, stored); errors.Is(err, store.ErrConflict) {
		return errors.New("the document was changed meanwhile; remove the tables again")
	} else if err != nil {
		return err
	}
	if err := j.awaitRound(ctx); err != nil || len(installed) == 0 {
		return err
	}
	plans, err := group.PlanTeardown(ctx, installed)
	if err != nil {
		return err
	}
	return group.Teardown(ctx, plans, false)
}

// isCaptured is for a table that is no longer in the document.
func isCaptured(ctx context.Context, p *pipeline.Pipeline, table string) bool {
	status, err := p.Status(ctx)
	return err == nil && slices.ContainsFunc(status.Tables, func(t pipeline.TableStatus) bool { return t.Table == table })
}

// without takes tables out of a document. entries is as Pipeline.Entries gives it.
func without(yaml string, cfg *config.Pipeline, entries map[string]int, tables []string) (string, error) {
	doc, err := config.ParseDocument([]byte(yaml))
	if err != nil {
		return "", err
	}
	left, own := maps.Clone(entries), map[int]bool{}
	patterns := slices.ContainsFunc(cfg.Tables, func(t config.Table) bool { return config.IsPattern(t.Name) })
	for _, table := range tables {
		i, listed := left[table]
		if delete(left, table); listed && !config.IsPattern(cfg.Tables[i].Name) {
			own[i] = true
		}
		if listed && patterns {
			doc.Set(table, "except", strconv.Itoa(doc.Len("except")))
		}
	}
	if len(left) == 0 {
		return "", config.Errorf(0, "that would leave the pipeline with no table; remove the pipeline instead")
	}
	for _, i := range slices.Backward(slices.Sorted(maps.Keys(own))) {
		doc.Delete("tables", strconv.Itoa(i))
	}
	return string(doc.YAML()), nil
}
