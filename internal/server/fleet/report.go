package fleet

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

// patience is how long a concern that often passes must last to be raised.
const patience = 10 * time.Second

// reporter remembers what a unit has told the store.
type reporter struct {
	mu      sync.Mutex
	sampled *monitor.Snapshot
	tables  []api.Table
	// open is by topic, and nil until it has been read.
	open      map[string]store.Notification
	firstSeen map[string]time.Time
}

// report stores the unit's condition. What fails is made up for by the next report.
func (u *unit) report(ctx context.Context) {
	r := &u.reporter
	r.mu.Lock()
	defer r.mu.Unlock()
	c := u.condition()
	concerns := c.concerns()
	summary, tables := c.summary(concerns), c.tables()
	// The tables go first, so that whoever sees a health finds the tables that explain it.
	if !reflect.DeepEqual(tables, r.tables) && (c.snapshot != nil || c.fault != "") && u.Store.ReportTables(ctx, u.name, u.Host.ID, tables) == nil {
		r.tables = tables
	}
	if u.Store.Report(ctx, u.Host.ID, c.stored.Generation, summary) != nil {
		return
	}
	if c.snapshot != nil && c.snapshot != r.sampled && u.Store.AddSample(ctx, u.name, u.Host.ID, summary.Totals) == nil {
		r.sampled = c.snapshot
	}
	if u.notify(ctx, concerns, c.passed) != nil {
		r.open = nil
	}
}

// notify makes the open notifications agree with the concerns.
func (u *unit) notify(ctx context.Context, concerns []concern, passed func(topic string) bool) error {
	r := &u.reporter
	if r.open == nil {
		open, err := u.Store.Notifications(ctx, u.name, true, 10*mostConcerns)
		if err != nil {
			return err
		}
		r.open = map[string]store.Notification{}
		for _, n := range open {
			r.open[n.Topic] = n
		}
	}
	seen := map[string]time.Time{}
	for _, c := range concerns {
		since, known := r.firstSeen[c.Topic]
		if !known {
			since = time.Now()
		}
		seen[c.Topic] = since
		var err error
		if n, open := r.open[c.Topic]; open && n.Message != c.Message {
			n.Message, n.Action = c.Message, c.Action
			r.open[c.Topic], err = n, u.Store.Reword(ctx, n)
		} else if !open && (!c.passing || time.Since(since) >= patience) {
			r.open[c.Topic], err = u.raise(ctx, c.Notification)
		}
		if err != nil {
			return err
		}
	}
	r.firstSeen = seen
	for topic, n := range r.open {
		if _, still := seen[topic]; !still && passed(topic) {
			if err := u.resolve(ctx, n.ID); err != nil {
				return err
			}
			delete(r.open, topic)
		}
	}
	return nil
}

func (f *Fleet) raise(ctx context.Context, n store.Notification) (store.Notification, error) {
	// The end of a round must not come between the notification and its webhooks.
	ctx = context.WithoutCancel(ctx)
	n, err := f.Store.Raise(ctx, n)
	if err == nil {
		err = f.Webhooks.Send(ctx, n.Notification)
	}
	return n, err
}

func (f *Fleet) resolve(ctx context.Context, id int64) error {
	ctx = context.WithoutCancel(ctx)
	n, err := f.Store.Resolve(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Webhooks.Send(ctx, n.Notification)
}

// announce tells of something that is over as soon as it has happened.
func (u *unit) announce(ctx context.Context, topic, message string) {
	u.log.Warn(message)
	n, err := u.raise(ctx, store.Notification{Topic: topic, Notification: api.Notification{Pipeline: u.name, Severity: mild, Message: message}})
	if err == nil {
		_, _ = u.Store.Resolve(ctx, n.ID) // or else the next holder does
	}
}
