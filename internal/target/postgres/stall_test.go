package postgres_test

import (
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/target/postgres"
	tt "github.com/syphon-cdc/syphon/internal/target/targettest"
)

// Real stalls are in the fault suite. Here all the silences outlast the longest
// that a stall would: two time-outs and a second.
func TestSlowWorkIsNoStall(t *testing.T) {
	db := connect(t, pgtest.NewDatabase(t))
	d, table := tt.NewDriver(t, db.placeFor(postgres.Options{URL: db.url + "&connect_timeout=2"})), tt.Pairs("t")
	d.Prepare(table, pipeline.ExpectEmpty)
	statement := make(chan error, 1)
	go func() { statement <- d.Target.Exec(t.Context(), "select pg_sleep(6)") }()

	other, transaction := tt.Pairs("other"), make(chan error, 1)
	d.Copy(other)
	wait := func() error {
		time.Sleep(6 * time.Second)
		return nil
	}
	parts := tt.NewParts(d.Mark(), tt.Batch(other, tt.Insert("1", "from a slow spool")))
	parts.AtEnd = wait
	go func() { transaction <- d.Target.ApplyParts(t.Context(), parts) }()

	chunk := tt.NewChunk(table, d.Mark(), 1, tt.Row{"1", "from a slow source"})
	chunk.AtEnd = wait
	d.OK(d.Target.Load(t.Context(), table, chunk))
	d.OK(<-statement)
	d.OK(<-transaction)
	d.Want(table, tt.Row{"1", "from a slow source"})
}
