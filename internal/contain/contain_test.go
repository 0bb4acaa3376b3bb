package contain_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/syphon-cdc/syphon/internal/contain"
)

var silent = slog.New(slog.DiscardHandler)

func TestRun(t *testing.T) {
	own, forGood := errors.New("its own"), make(chan struct{})
	for _, c := range []struct {
		name string
		work func(context.Context) error
		want error
	}{
		{"slow work is waited for", func(context.Context) error { time.Sleep(time.Hour); return own }, own},
		{"a panic in the work", func(context.Context) error { panic("fault") }, contain.ErrPanicked},
		{"a panic beside work that then succeeds", func(ctx context.Context) error {
			go contain.Func(context.WithoutCancel(ctx), func() { panic("fault") })()
			<-ctx.Done()
			return nil
		}, contain.ErrPanicked},
		{"a panic that the work waits out", func(ctx context.Context) error {
			var group sync.WaitGroup
			group.Go(contain.Func(ctx, func() { panic("fault") }))
			group.Wait()
			return nil
		}, contain.ErrPanicked},
		{"a panic after which the work hangs", func(ctx context.Context) error {
			go contain.Func(ctx, func() { panic("fault") })()
			<-forGood
			return nil
		}, contain.ErrStuck},
		{"a panic that leaves a goroutine behind", func(ctx context.Context) error {
			go contain.Func(ctx, func() { <-forGood })()
			synctest.Wait()
			panic("fault")
		}, contain.ErrStuck},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				forGood = make(chan struct{})
				defer close(forGood)
				got := contain.Run(t.Context(), silent, time.Minute, c.work)
				if !errors.Is(got, c.want) || errors.Is(got, contain.ErrStuck) != errors.Is(c.want, contain.ErrStuck) {
					t.Errorf("got %v, want %v", got, c.want)
				}
			})
		})
	}
}

func TestTask_FailsOnceItsBoundaryHasEnded(t *testing.T) {
	ctx, end := contain.Within(t.Context(), silent)
	defer end()
	err := contain.Task(ctx, func() error { panic("fault") })()
	if !errors.Is(err, contain.ErrPanicked) || !errors.Is(context.Cause(ctx), contain.ErrPanicked) {
		t.Errorf("the task gave %v, and its context %v", err, context.Cause(ctx))
	}
}

func TestCall_PanicsUnderNoBoundary(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "fault" {
			t.Errorf("recovered %v, want the work's panic", cause)
		}
	}()
	_ = contain.Call(t.Context(), func() error { panic("fault") })
}
