package pipeline

import (
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
)

func TestRetryWait(t *testing.T) {
	p := &Pipeline{Config: &config.Pipeline{Copy: config.Copy{RetryWait: time.Hour}}}
	if first, later := p.retryWait(1, false), p.retryWait(9, false); first != time.Hour || later != time.Hour {
		t.Errorf("a fixed wait of an hour became %s and %s", first, later)
	}
	if first, later := p.retryWait(1, true), p.retryWait(9, true); first > firstBackOff || later < longestBackOff/2 || later > longestBackOff {
		t.Errorf("a growing wait was %s and then %s", first, later)
	}
}
