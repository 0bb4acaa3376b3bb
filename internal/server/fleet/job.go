package fleet

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

var (
	errCancelled   = errors.New("it was cancelled")
	errInterrupted = errors.New("its server stopped, or lost the pipeline, before it had ended; start it again")
)

// job is one that this host is doing. Its pipeline's holder does it, since that has the spool.
type job struct {
	store.Job
	unit   *unit
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	outcome api.Outcome
	meters  []*meter
}

// tendJobs starts those of the pipelines held, and ends those that nobody will finish.
func (f *Fleet) tendJobs(ctx context.Context, leases []store.Lease) error {
	// What is ours is noted first, so that a job which ends meanwhile is not taken for a lost one.
	f.mu.Lock()
	own := maps.Clone(f.jobs)
	f.mu.Unlock()
	jobs, err := f.Store.RunningJobs(ctx)
	for id, j := range own {
		// Another host has taken this one for dead, and a new job may have been started.
		if err == nil && !slices.ContainsFunc(jobs, func(j store.Job) bool { return j.ID == id }) {
			j.cancel(errInterrupted)
		}
	}
	for _, j := range jobs {
		var fault error
		switch u := f.unit(j.Pipeline); {
		case own[j.ID] != nil && j.Cancelled:
			own[j.ID].cancel(errCancelled)
		case own[j.ID] != nil:
		case j.Host == f.Host.ID, j.Orphaned && (f.placement.steady() || !f.Store.Shared()):
			fault = f.Store.UpdateJob(ctx, j.ID, api.JobFailed, api.Outcome{Message: errInterrupted.Error()})
		case j.Host != "":
		case j.Cancelled:
			fault = f.Store.UpdateJob(ctx, j.ID, api.JobCancelled, api.Outcome{Message: errCancelled.Error()})
		case u != nil:
			if fault = f.Store.TakeJob(ctx, j.ID, f.Host.ID); fault == nil {
				f.startJob(u, j)
			}
		case !slices.ContainsFunc(leases, func(l store.Lease) bool { return l.Name == j.Pipeline }):
			if _, fault = f.Store.Pipeline(ctx, j.Pipeline); errors.Is(fault, store.ErrNotFound) {
				fault = f.Store.UpdateJob(ctx, j.ID, api.JobFailed, api.Outcome{Message: "the pipeline has been removed"})
			}
		}
		if !errors.Is(fault, store.ErrConflict) {
			err = errors.Join(err, fault)
		}
	}
	return err
}

func (f *Fleet) hasJob(u *unit) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(f.jobs)), func(j *job) bool { return j.unit == u })
}

func (f *Fleet) startJob(u *unit, stored store.Job) {
	ctx, cancel := context.WithCancelCause(u.ctx)
	j := &job{Job: stored, unit: u, cancel: cancel}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.jobs[j.ID] = j
	f.working.Go(func() {
		j.run(ctx)
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.jobs, j.ID)
	})
}

func (j *job) run(ctx context.Context) {
	db, log := j.unit.Store, j.unit.log.With("job", j.Kind)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		every(ctx, tickInterval/2, func(ctx context.Context) error { return db.UpdateJob(ctx, j.ID, api.JobRunning, j.soFar()) })
	})
	var result string
	err := contain.Run(ctx, log, windDown, func(ctx context.Context) (err error) {
		result, err = j.work(ctx, slog.New(newsHandler{log.Handler(), j}))
		return err
	})
	state, message := api.JobFailed, ""
	switch {
	case err == nil:
		state, message = api.JobDone, result
	case errors.Is(context.Cause(ctx), errCancelled):
		state, message = api.JobCancelled, errCancelled.Error()
	case ctx.Err() != nil:
		message = errInterrupted.Error()
	default:
		message = Reword(err.Error())
	}
	j.cancel(nil)
	reporting.Wait()
	outcome := j.soFar()
	outcome.Message, outcome.Progress = message, nil
	log.Info("the job has ended", "state", state, "message", message)
	ctx = context.WithoutCancel(ctx)
	// The outcome waits for a store that is down. One that stays running is marked as interrupted, by tendJobs.
	for db.UpdateJob(ctx, j.ID, state, outcome) != nil && j.unit.ctx.Err() == nil {
		pause(j.unit.ctx, tickInterval, nil)
	}
	_ = db.Nudge(ctx, j.Pipeline) // or else the figures are a poll late
	j.unit.Wake()
}

func (j *job) edit(change func(*api.Outcome)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.outcome)
}

func (j *job) soFar() api.Outcome {
	j.mu.Lock()
	defer j.mu.Unlock()
	outcome := j.outcome
	for _, m := range j.meters {
		progress := m.Progress
		progress.Rows += m.added.Load()
		outcome.Progress = append(outcome.Progress, progress)
	}
	return outcome
}

// Begin implements [pipeline.Progress].
func (j *job) Begin(work string, table change.Name, done, total int64) pipeline.Meter {
	m := &meter{job: j, Progress: api.Progress{Work: work, Table: table.String(), Rows: done, Total: total}}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.meters = append(j.meters, m)
	return m
}

type meter struct {
	api.Progress
	job   *job
	added atomic.Int64
}

func (m *meter) Add(rows int64) { m.added.Add(rows) }

func (m *meter) End() {
	m.job.mu.Lock()
	defer m.job.mu.Unlock()
	m.job.meters = slices.DeleteFunc(m.job.meters, func(other *meter) bool { return other == m })
}

// newsHandler also shows each line that a job logs as its latest news, such as what it waits for.
type newsHandler struct {
	slog.Handler
	job *job
}

func (h newsHandler) Handle(ctx context.Context, r slog.Record) error {
	news := r.Message
	r.Attrs(func(a slog.Attr) bool {
		if text := a.Value.String(); text != "" {
			news += "; " + a.Key + ": " + text
		}
		return true
	})
	h.job.edit(func(o *api.Outcome) { o.Message = Reword(news) })
	return h.Handler.Handle(ctx, r)
}

func (h newsHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return newsHandler{h.Handler.WithAttrs(attrs), h.job}
}
