package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/contain"
)

const (
	// silence is how long a heartbeat must stand still for its process to count as
	// dead. It is watched rather than read, so the hosts' clocks need not agree.
	silence = 3 * heartbeatInterval
	// lookInterval is how often a wait makes sure that it can still end.
	lookInterval = 250 * time.Millisecond
	// remindInterval is how often a wait says what it is for.
	remindInterval = 10 * time.Second
)

// idleError says why a table's changes are not being delivered.
type idleError struct{ error }

func (e *idleError) Unwrap() error { return e.error }

var errNotRunning = errors.New("the pipeline is not running")

// desk is how a command deals with its tables' writers. These are in the process
// that runs the pipeline. If there is none, a desk that may write runs them itself
// until it is closed.
type desk struct {
	*Pipeline
	tables []*Table
	// states is as of the command's start.
	states   states
	rations  *rations
	mayWrite bool

	ctx  context.Context
	stop context.CancelFunc

	mu sync.Mutex
	// beat is the heartbeat seen at lookedAt, and at every look from beatSince on.
	beat                string
	beatSince, lookedAt time.Time
	// own is nil unless the desk has started a run.
	own *ownRun
}

type ownRun struct {
	ended chan struct{}
	err   error
}

func (p *Pipeline) openDesk(ctx context.Context, tables []*Table, all states, mayWrite bool) *desk {
	d := &desk{Pipeline: p, tables: tables, states: all, rations: newRations(p.Config), mayWrite: mayWrite}
	d.ctx, d.stop = context.WithCancel(ctx)
	return d
}

func (d *desk) close() {
	if d.stop(); d.own != nil {
		<-d.own.ended
	}
}

func (d *desk) assisting() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.own != nil
}

// ensureRunning fails unless some process runs the pipeline, or may. It reports
// whether that has got as far as to write its heartbeat.
func (d *desk) ensureRunning(ctx context.Context) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	stored, err := d.Target.Read(ctx, heartbeatKey)
	if err != nil {
		return false, err
	}
	// While we could not look, the other process may not have been able to write.
	if beat := stored.Entries[heartbeatKey]; beat != d.beat || d.mayWrite && time.Since(d.lookedAt) > heartbeatInterval {
		d.beat, d.beatSince = beat, time.Now()
	}
	d.lookedAt = time.Now()
	alive := d.beat != "" && time.Since(d.beatSince) < silence
	if d.own != nil {
		select {
		case <-d.own.ended:
			if !errors.Is(d.own.err, ErrFenced) {
				return false, errors.Join(d.own.err, d.ctx.Err())
			}
			d.own = nil // a real run has taken over
			return false, nil
		default:
			return alive, nil
		}
	}
	switch {
	case alive:
	case !d.mayWrite:
		return false, &idleError{errNotRunning}
	default:
		d.start()
	}
	return alive, nil
}

func (d *desk) start() {
	d.Log.Info("the pipeline is not running, so this command delivers its changes meanwhile")
	own, p := &ownRun{ended: make(chan struct{})}, *d.Pipeline
	p.Log, d.own = slog.New(warningsOnly{d.Log.Handler()}), own
	var names []change.Name
	for _, t := range d.tables {
		if d.comparable(t, d.states.of(t.Source)) == nil {
			names = append(names, t.Source)
		}
	}
	// Transactions are delivered whole, and so to all their tables.
	for _, name := range d.states.started() {
		if s := d.states[name]; d.logged() != nil && s.copied() && s.captured() {
			names = append(names, name)
		}
	}
	go func() {
		defer close(own.ended)
		own.err = contain.Call(d.ctx, func() error { return p.Run(d.ctx, RunOptions{assisting: append([]change.Name{}, names...)}) })
	}()
}

type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (d *desk) stateOf(ctx context.Context, t *Table) (*tableState, error) {
	all := states{}
	for _, prefix := range []string{keyOf(controlPrefix, wholePipeline, ""), keyOf(controlPrefix, t.Source, ""), keyOf(tablePrefix, t.Source, "")} {
		stored, err := d.Target.Read(ctx, prefix)
		if err != nil {
			return nil, err
		}
		for key, value := range stored.Entries {
			if err := all.parse(key, value); err != nil {
				return nil, unreadable(key, err)
			}
		}
	}
	return all.of(t.Source), nil
}

// obstacle returns an *idleError if the table will not move by itself.
func (d *desk) obstacle(ctx context.Context, t *Table) (*tableState, error) {
	state, err := d.stateOf(ctx, t)
	if err != nil {
		return nil, err
	}
	if reason := state.control.halt(); reason != nil {
		return nil, &idleError{reason}
	}
	// A run that starts tries a stopped table again, so the state is read after that.
	alive, err := d.ensureRunning(ctx)
	if err != nil || !alive {
		return state, err
	}
	if state, err = d.stateOf(ctx, t); err == nil && state.trouble != nil && state.trouble.Stopped {
		err = &idleError{errors.New("it is stopped: " + state.trouble.Error)}
	}
	return state, err
}

// waiterFor waits on the table's writer.
func (d *desk) waiterFor(t *Table) waiter {
	return func(ctx context.Context, done func() (bool, error)) error {
		var looked time.Time
		reminded := time.Now()
		return poll(ctx, func() (finished bool, err error) {
			err = d.retryPatiently(ctx, func() error {
				if finished, err = done(); finished || err != nil || time.Since(looked) < lookInterval {
					return err
				}
				state, err := d.obstacle(ctx, t)
				if looked = time.Now(); err == nil && time.Since(reminded) > remindInterval {
					now := describeState(state)
					d.Log.Info("waiting for the pipeline", "table", t.Source, "state", now.State, "why", now.Error+now.Warning)
					reminded = looked
				}
				return err
			})
			return finished, err
		})
	}
}

// awaitRun is a waiter for what the running process does whatever its tables' state.
func (d *desk) awaitRun(ctx context.Context, done func() (bool, error)) error {
	reminded := time.Now()
	return poll(ctx, func() (bool, error) {
		if finished, err := done(); finished || err != nil {
			return finished, err
		}
		if time.Since(reminded) > remindInterval {
			d.Log.Info("waiting for the source's log to be read; see `syphon status FILE`")
			reminded = time.Now()
		}
		_, err := d.ensureRunning(ctx)
		return false, err
	})
}

// ask writes entries, and waits until the table's writer has answered them.
func (d *desk) ask(ctx context.Context, t *Table, answered func() (bool, error), entries ...Entry) error {
	if err := d.retryPatiently(ctx, func() error { return d.Target.Request(ctx, entries) }); err != nil {
		return err
	}
	return d.waiterFor(t)(ctx, answered)
}

// hasValue is for asking whether an entry has come to have that value.
func (d *desk) hasValue(ctx context.Context, key, value string) func() (bool, error) {
	return func() (bool, error) {
		stored, err := d.Target.Read(ctx, key)
		return err == nil && stored.Entries[key] == value, err
	}
}

// handOver is writer.repair from outside. The entries are written with the request.
func (d *desk) handOver(ctx context.Context, t *Table, keys, sweep []change.Key, entries ...Entry) error {
	request := Entry{Key: keyOf(controlPrefix, t.Source, "repair/"+rand.Text()), Value: marshal(newKeyList(t, keys, sweep))}
	err := d.ask(ctx, t, d.hasValue(ctx, request.Key, ""), append(entries, request)...)
	if err != nil {
		// One that stays behind is seen to when the table next runs.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = d.Target.Request(ctx, []Entry{{Key: request.Key}})
	}
	return err
}

// audit waits until the table has caught up, been looked at for lost changes, and
// been repaired if need be.
func (d *desk) audit(ctx context.Context, t *Table) error {
	token := rand.Text()
	return d.ask(ctx, t, d.hasValue(ctx, keyOf(tablePrefix, t.Source, "audited"), token), Entry{Key: keyOf(controlPrefix, t.Source, "audit"), Value: token})
}

// reload waits until the table has been copied again.
func (d *desk) reload(ctx context.Context, t *Table) error {
	if err := refuseCutOver(d.states, []change.Name{t.Source}); err != nil {
		return err
	}
	return d.ask(ctx, t, func() (bool, error) {
		state, err := d.stateOf(ctx, t)
		return err == nil && state.copied(), err
	}, Entry{Key: keyOf(controlPrefix, t.Source, "restart"), Value: FromCopy.token()}, Entry{Key: keyOf(tablePrefix, t.Source, "trouble")})
}

// auditAll is audit for all the tables, with one request.
func (d *desk) auditAll(ctx context.Context) error {
	token := rand.Text()
	if err := d.request(ctx, namesOf(d.tables), map[string]string{"audit": token}); err != nil {
		return err
	}
	for _, t := range d.tables {
		if err := d.waiterFor(t)(ctx, d.hasValue(ctx, keyOf(tablePrefix, t.Source, "audited"), token)); err != nil {
			return asFault(t, err)
		}
	}
	return nil
}
