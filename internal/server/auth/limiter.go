package auth

import (
	"crypto/sha256"
	"maps"
	"sync"
	"time"
)

// mostTracked bounds a Limiter's memory. Past it, new keys are refused until others have recovered.
const mostTracked = 100_000

// Limiter allows each key a burst of failures, and then one at an interval.
type Limiter struct {
	burst    int
	interval time.Duration

	mu sync.Mutex
	// recovered is when each key will have its whole burst again.
	recovered map[[sha256.Size]byte]time.Time
	swept     time.Time
}

// NewLimiter returns one that has seen no failures.
func NewLimiter(burst int, interval time.Duration) *Limiter {
	return &Limiter{burst: burst, interval: interval, recovered: map[[sha256.Size]byte]time.Time{}}
}

// Try counts an attempt as a failure before it is made, so that many at once gain nothing.
// If none is allowed, it returns how long to wait.
func (l *Limiter) Try(key string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, id := time.Now(), sha256.Sum256([]byte(key))
	if now.Sub(l.swept) > l.interval {
		maps.DeleteFunc(l.recovered, func(_ [sha256.Size]byte, at time.Time) bool { return at.Before(now) })
		l.swept = now
	}
	at, tracked := l.recovered[id]
	if !tracked && len(l.recovered) >= mostTracked {
		return l.interval
	}
	debt := max(at.Sub(now), 0) + l.interval
	if wait := debt - time.Duration(l.burst)*l.interval; wait > 0 {
		return wait
	}
	l.recovered[id] = now.Add(debt)
	return 0
}

// Forgive takes back one Try.
func (l *Limiter) Forgive(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := sha256.Sum256([]byte(key))
	if at, tracked := l.recovered[id]; tracked {
		l.recovered[id] = at.Add(-l.interval)
	}
}
