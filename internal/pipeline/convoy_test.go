package pipeline

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

func TestConvoy_GoesOnOnlyWithoutATableAtFault(t *testing.T) {
	for name, c := range map[string]struct {
		consistency string
		cause       error
		goesOn      bool
	}{
		"a locked row":             {"table", ErrBlocked, true},
		"an outage":                {"table", errors.New("connection refused"), false},
		"tables that are as one":   {"transaction", ErrBlocked, false},
		"a table that is starting": {"table", nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := &runner{Pipeline: &Pipeline{Config: &config.Pipeline{Consistency: c.consistency}, Log: slog.New(slog.DiscardHandler)}}
			r.roster.lanes = []*lane{newLane(r)}
			convoy := newConvoy(r, &LogReport{})
			present, absent := change.Name{Table: "present"}, change.Name{Table: "absent"}
			convoy.arrive(present)
			convoy.arrive(absent)
			convoy.stumble(absent, c.cause)
			members := map[*Table]*member{{Table: &change.Table{Source: present}}: nil}
			if ready, err := convoy.ready(members); ready || err != nil {
				t.Fatalf("at first: %t, %v", ready, err)
			}
			convoy.stalled = time.Now().Add(-convoyPatience)
			if ready, err := convoy.ready(members); ready != c.goesOn || convoy.isJoining(absent) != c.goesOn || err != nil {
				t.Fatalf("in the end: %t, %v", ready, err)
			}
		})
	}
}
