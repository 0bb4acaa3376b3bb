package pipeline

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

const (
	firstBackOff   = 100 * time.Millisecond
	longestBackOff = 15 * time.Second
)

// backOff is the wait after that many failures in a row. The jitter keeps
// tables that failed together from all returning together.
func backOff(failures int) time.Duration {
	wait := min(firstBackOff<<min(failures-1, 10), longestBackOff)
	return wait/2 + rand.N(wait/2)
}

// retryWait is backOff, unless the file has fixed the wait for a table in that phase.
func (p *Pipeline) retryWait(failures int, following bool) time.Duration {
	fixed := p.Config.Copy.RetryWait
	if following {
		fixed = p.Config.Follow.RetryWait
	}
	return cmp.Or(fixed, backOff(failures))
}

// sleep returns the context's error if that ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// retryBriefly is for work that someone is waiting on.
func (p *Pipeline) retryBriefly(ctx context.Context, work func() error) error {
	const attempts = 8
	for failures := 1; ; failures++ {
		err := work()
		if !change.IsTransient(err) || failures == attempts {
			return err
		}
		p.Log.Warn("retrying", "error", err)
		if err := sleep(ctx, backOff(failures)); err != nil {
			return err
		}
	}
}

// retryPatiently is for work that may take hours, and is not to be lost to a lock.
func (p *Pipeline) retryPatiently(ctx context.Context, work func() error) error {
	for failures := 1; ; failures++ {
		err, limit := work(), p.Config.Copy.Retries
		if !change.IsTransient(err) || limit != config.Unlimited && failures > limit {
			return err
		}
		p.Log.Warn("retrying", "error", err)
		if err := sleep(ctx, p.retryWait(failures, false)); err != nil {
			return err
		}
	}
}

func retryNever(_ context.Context, work func() error) error { return work() }
