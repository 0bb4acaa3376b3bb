package bcp

import (
	"context"
	"sync/atomic"

	"github.com/syphon-cdc/syphon/internal/change"
)

// login lets a wrong password be tried only once. Every chunk logs in anew, and a few
// failures may lock the account.
type login struct {
	accepted atomic.Bool
	// turn is held by the one run that tries it. It guards refusal.
	turn    chan struct{}
	refusal error
}

func newLogin(accepted bool) *login {
	l := &login{turn: make(chan struct{}, 1)}
	l.accepted.Store(accepted)
	return l
}

// use calls run one at a time until one has succeeded, and no more once one has been refused.
func (l *login) use(ctx context.Context, run func() error) error {
	if l.accepted.Load() {
		return run()
	}
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if l.accepted.Load() {
		<-l.turn
		return run()
	}
	defer func() { <-l.turn }()
	if l.refusal != nil {
		return l.refusal
	}
	err := run()
	if l.accepted.Store(err == nil); change.IsRefusedLogin(err) {
		l.refusal = err
	}
	return err
}
