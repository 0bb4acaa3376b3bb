package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
)

const (
	backlogInterval = 10 * time.Second
	// backlogShare keeps the counting of a large backlog to one part in this
	// many of the time.
	backlogShare = 20
	// staleBacklog is the age at which check takes it that nothing is reading.
	staleBacklog = 10 * time.Minute
)

// nearlyFull warns at half the limit, while there is time to act.
func (p *Pipeline) nearlyFull(b Backlog) bool {
	return p.logged() == nil && 2*b.Rows >= int64(p.Config.Source.MaxBacklog)
}

func (p *Pipeline) backlogWarning(b Backlog) string {
	outcome := "they keep taking space in the source's database"
	if p.Config.Source.ReleaseWhenFull() {
		outcome = "at the limit they are dropped, and the table must be reloaded"
	}
	return fmt.Sprintf("%d changes are waiting on the source, against a max_backlog of %d; %s; get the table running, or tear it down",
		b.Rows, p.Config.Source.MaxBacklog, outcome)
}

// watchBacklogs guards the source's space. It needs only the source, since a
// target that is down is the usual reason for a backlog.
func (r *runner) watchBacklogs(ctx context.Context, queue QueueCapture) {
	for {
		began, tables := time.Now(), following(r.roster.tables())
		err := errors.Join(r.guardBacklogs(ctx, queue, tables), queue.Expire(ctx, tables))
		if err != nil && ctx.Err() == nil {
			r.warn("the backlog could not be looked after", err)
		}
		if sleep(ctx, max(backlogInterval, backlogShare*time.Since(began))) != nil {
			return
		}
	}
}

func (r *runner) guardBacklogs(ctx context.Context, queue QueueCapture, tables []*Table) error {
	backlogs, err := r.Installer.Backlogs(ctx)
	if err != nil {
		return err
	}
	for _, t := range tables {
		b := backlogs[t.Source]
		switch {
		case b.Rows >= int64(r.Config.Source.MaxBacklog) && r.Config.Source.ReleaseWhenFull():
			r.Log.Error("releasing the backlog, as on_full says; "+reloadAdvice(t.Source), "table", t.Source, "changes", b.Rows)
			err = errors.Join(err, queue.Abandon(ctx, t, r.owner))
			r.controls.interrupt(t.Source)
		case r.nearlyFull(b):
			r.warn("backlog", &change.TableError{Table: t.Source, Err: errors.New(r.backlogWarning(b))})
		}
	}
	return err
}
