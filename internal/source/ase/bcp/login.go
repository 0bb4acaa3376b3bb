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
	// refusal may follow an acceptance, since a password can be changed during a copy.
	refusal atomic.Pointer[error]
	// turn is held by the one run that tries it.
	turn chan struct{}
}

func newLogin(accepted bool) *login {
	l := &login{turn: make(chan struct{}, 1)}
	l.accepted.Store(accepted)
	return l
}

// use calls run one at a time until one has succeeded, and no more once one has been refused.
func (l *login) use(ctx context.Context, run func() error) error {
	if !l.accepted.Load() {
		select {
		case l.turn <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if l.accepted.Load() {
			<-l.turn
		} else {
			defer func() { <-l.turn }()
		}
	}
	if refusal := l.refusal.Load(); refusal != nil {
		return *refusal
	}
	err := run()
	if err == nil {
		l.accepted.Store(true)
	} else if change.IsRefusedLogin(err) {
		l.refusal.Store(&err)
	}
	return err
}
