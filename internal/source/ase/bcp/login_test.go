package bcp

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/syphon-cdc/syphon/internal/change"
)

func TestLogin(t *testing.T) {
	const chunks = 5
	for name, c := range map[string]struct {
		first       error
		laterAtOnce int32
	}{
		"refused":  {change.RefusedLogin(errors.New("login failed")), 0},
		"unknown":  {change.Transient(errors.New("no connection")), 1},
		"accepted": {nil, chunks - 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l, outcomes := newLogin(false), make(chan error)
				var runs, refused atomic.Int32
				var all sync.WaitGroup
				for range chunks {
					all.Go(func() {
						if change.IsRefusedLogin(l.use(t.Context(), func() error { runs.Add(1); return <-outcomes })) {
							refused.Add(1)
						}
					})
				}
				if synctest.Wait(); runs.Load() != 1 {
					t.Errorf("%d runs tried the login at once, want 1", runs.Load())
				}
				outcomes <- c.first
				if synctest.Wait(); runs.Load()-1 != c.laterAtOnce {
					t.Errorf("%d runs followed, want %d", runs.Load()-1, c.laterAtOnce)
				}
				close(outcomes)
				if all.Wait(); change.IsRefusedLogin(c.first) != (refused.Load() == chunks) {
					t.Errorf("%d of %d were told of a refusal", refused.Load(), chunks)
				}
			})
		})
	}
}

func TestLogin_RefusedAfterItWasAccepted(t *testing.T) {
	for _, shared := range []bool{false, true} {
		l, runs := newLogin(shared), 0
		try := func(outcome error) error { return l.use(t.Context(), func() error { runs++; return outcome }) }
		refusal := change.RefusedLogin(errors.New("login failed"))
		if err := try(nil); err != nil {
			t.Fatal(err)
		}
		for range 3 {
			if err := try(refusal); !change.IsRefusedLogin(err) {
				t.Errorf("shared %t: got %v, want the refusal", shared, err)
			}
		}
		if runs != 2 {
			t.Errorf("shared %t: the changed password was tried %d times, want 1", shared, runs-1)
		}
	}
}
