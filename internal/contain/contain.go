// Package contain keeps a panic in one pipeline from ending a process that has others.
//
// A context from [Within] is a boundary. A goroutine that works under one is started through
// [Func] or [Task], so that its panic ends that context and no more. Under no boundary, as
// in `syphon run`, a panic ends the process as usual.
package contain

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

var (
	// ErrPanicked stands for a panic. Its value and stack are only logged, since they may have a row's data.
	ErrPanicked = errors.New("a fault in Syphon itself has ended the work; please report it, with the server's log")
	// ErrStuck is an ErrPanicked after which some of the work went on, and so may still hold connections and files.
	ErrStuck = fmt.Errorf("%w, and restart the server, since the work did not let go of all it had", ErrPanicked)
)

type boundary struct {
	log      *slog.Logger
	end      context.CancelCauseFunc
	once     sync.Once
	panicked chan struct{}
	// calls counts those under way.
	calls atomic.Int64
}

type key struct{}

// Within returns a context that ends, with the cause [ErrPanicked], on a panic under it.
func Within(ctx context.Context, log *slog.Logger) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancelCause(ctx)
	return context.WithValue(ctx, key{}, &boundary{log: log, end: end, panicked: make(chan struct{})}), func() { end(nil) }
}

// Run does work within a boundary. After a panic there it returns [ErrPanicked], whatever the
// work returns. It returns [ErrStuck] unless every goroutine has ended within patience, since
// a panic can leave a lock held, or skip what would have stopped them.
func Run(ctx context.Context, log *slog.Logger, patience time.Duration, work func(context.Context) error) error {
	ctx, end := Within(ctx, log)
	defer end()
	b, result := ctx.Value(key{}).(*boundary), make(chan error, 1)
	go func() { result <- Call(ctx, func() error { return work(ctx) }) }()
	select {
	case err := <-result:
		select {
		case <-b.panicked:
		default:
			return err
		}
	case <-b.panicked:
	}
	for deadline := time.Now().Add(patience); b.calls.Load() > 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return ErrStuck
		}
	}
	return ErrPanicked
}

// Call does work. If that panics, it ends the boundary of ctx and then returns [ErrPanicked].
func Call(ctx context.Context, work func() error) (err error) {
	if b, within := ctx.Value(key{}).(*boundary); within {
		b.calls.Add(1)
		defer func() {
			defer b.calls.Add(-1)
			if cause := recover(); cause != nil {
				b.once.Do(func() { close(b.panicked) })
				b.end(ErrPanicked)
				b.log.Error("a fault in Syphon itself; please report it", "panic", cause, "stack", string(debug.Stack()))
				err = ErrPanicked
			}
		}()
	}
	return work()
}

// Task is [Call] for an errgroup.
func Task(ctx context.Context, work func() error) func() error {
	return func() error { return Call(ctx, work) }
}

// Func is [Call] for work that has no result. After a panic it returns as if the work were
// done, so it is not for work on whose success anything relies.
func Func(ctx context.Context, work func()) func() {
	return func() {
		_ = Call(ctx, func() error { work(); return nil }) // the boundary has it
	}
}
