package postgres_test

import (
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/postgres"
	tt "github.com/syphon-cdc/syphon/internal/target/targettest"
)

// Real stalls are in the fault suite. Here both silences outlast the longest
// that a stall would: two time-outs and a second.
func TestSlowWorkIsNoStall(t *testing.T) {
	db := connect(t, pgtest.NewDatabase(t))
	d, table := tt.NewDriver(t, db.placeFor(postgres.Options{URL: db.url + "&connect_timeout=2"})), tt.Pairs("t")
	d.Prepare(table, pipeline.ExpectEmpty)
	statement := make(chan error, 1)
	go func() { statement <- d.Target.Exec(t.Context(), "select pg_sleep(6)") }()

	chunk := tt.NewChunk(table, d.Mark(), 1, tt.Row{"1", "from a slow source"})
	chunk.AtEnd = func() error {
		time.Sleep(6 * time.Second)
		return nil
	}
	d.OK(d.Target.Load(t.Context(), table, chunk))
	d.OK(<-statement)
	d.Want(table, tt.Row{"1", "from a slow source"})
}
