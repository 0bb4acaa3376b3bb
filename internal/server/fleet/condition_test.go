package fleet

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/store"
)

func TestDescribe_TellsTargetsApart(t *testing.T) {
	t.Parallel()
	target := func(state pipeline.State, backlog *int64, faults ...string) monitor.Target {
		status := pipeline.TableStatus{Table: "dbo.t", State: state, Backlog: backlog}
		if backlog != nil {
			status.LagSeconds = new(float64(*backlog))
		}
		return monitor.Target{Running: true, Tables: []monitor.Table{{TableStatus: status}}, Errors: faults}
	}
	behind, lost := target(pipeline.StateFollowing, new(int64(3))), target(pipeline.StateFollowing, nil, "no answer")
	copied, over := target(pipeline.StateCopied, nil), target(pipeline.StateCutOver, new(int64(0)))
	for _, c := range []struct {
		a, b monitor.Target
		want string
	}{
		{behind, behind, `"lag_seconds":3,"backlog":6`},
		{behind, copied, `"lag_seconds":3,"backlog":3`},
		{behind, lost, `"lag_seconds":null,"backlog":null`},
		{copied, copied, `"lag_seconds":null,"backlog":null`},
		{behind, over, `"sql":false},{"name":"b","kind":"","address":"","sql":false,"cut_over":true}]`},
		{target(pipeline.StatePaused, nil), over, `"health":"paused"`},
	} {
		c.a.Name, c.b.Name = "a", "b"
		now := condition{stored: store.Pipeline{Started: true}, running: true, snapshot: &monitor.Snapshot{Targets: []monitor.Target{c.a, c.b}}}
		outline := store.Outline{Targets: []api.Target{{Name: "a"}, {Name: "b"}}}
		got, err := json.Marshal(Describe(store.Entry{Outline: outline, Started: true, Host: "h", Current: true, Summary: now.summary(now.concerns())}))
		if err != nil || !strings.Contains(string(got), c.want) {
			t.Errorf("got %s (%v), want %s in it", got, err, c.want)
		}
	}
}
