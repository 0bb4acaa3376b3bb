package faults

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/pgtest"
)

// The server is set to acknowledge commits that a crash then loses, unless the
// program asks for better.
func TestTargetCrash(t *testing.T) {
	fromASE(resendingOpen).withScans(markedScan).run(t, targetCrash)
}

func targetCrash(t *testing.T, o options) {
	server := pgtest.NewServer(t, pgtest.Options{Settings: []string{"synchronous_commit = off", "wal_writer_delay = 10s"}})
	o.database = server.URL("postgres")
	r := newRig(t, o)
	run := r.follow()
	r.startWriters()
	crash := func(held *trap) {
		run.reaches(held)
		must(t, server.Crash())
		held.cut()
		must(t, server.Restart())
		r.target.db.reconnect()
		r.require(r.checkLive(run))
	}
	crash(r.capture.settling().unheard().arm())
	crash(r.target.applying(audited).unheard().after(3).arm())
	held := r.target.loading(ledger).after(2).arm()
	r.reload(ledger)
	crash(held)
}

func TestFullDisk(t *testing.T) {
	fromASE(resumingAfter).run(t, fullDisk)
}

func fullDisk(t *testing.T, o options) {
	server := pgtest.NewServer(t, pgtest.Options{})
	o.database = server.URL("postgres")
	disk, err := server.NewSmallDisk(t.Context())
	if errors.Is(err, pgtest.ErrNoSmallDisk) {
		t.Logf("only a trigger stands in for the full disk: %v", err)
	} else {
		must(t, err)
		t.Cleanup(func() { must(t, disk.Close()) })
		o.database = disk.URL
	}
	r := newRig(t, o)
	run := r.follow()
	r.startWriters()

	allow := refuseWrites(r.target)
	run.says("a trigger says that the disk is full")
	allow()
	r.require(r.checkLive(run))
	if disk == nil {
		return
	}
	must(t, disk.Fill())
	run.says("No space left on device")
	must(t, disk.Free())
	r.require(r.checkLive(run))

	// A new process, since one does not repeat a warning.
	run.kill()
	r.reload(notes)
	held := r.target.emptying().unheard().arm()
	run = r.start("run")
	run.reaches(held)
	must(t, disk.Fill())
	held.pass()
	run.says("No space left on device")
	must(t, disk.Free())
	r.require(r.checkLive(run))
}

// The purge fails after the target has committed.
func TestFullSourceLog(t *testing.T) {
	t.Parallel()
	r := newRig(t, options{})
	run := r.follow()
	r.startWriters()
	held := r.capture.releasing().after(10).arm()
	run.reaches(held)
	r.sim.SetLogFull(true)
	held.pass()
	run.says("log is full")
	r.sim.SetLogFull(false)
	r.require(r.checkLive(run))
}

func TestTargetRestoredFromBackup(t *testing.T) {
	t.Parallel()
	server := pgtest.NewServer(t, pgtest.Options{})
	r := newRig(t, options{database: server.URL("postgres")})
	run := r.follow()
	must(t, server.Backup())
	changed := []string{audited, ledger, notes}
	r.writeTo(changed...)
	r.require(r.checkLive(run))

	must(t, server.Restore())
	r.target.db.reconnect()
	r.writeTo(r.tables...)
	if found := r.checkLive(run); !found.has(stopped) || !found.has(lost) {
		t.Fatalf("the running process should stop, with rows lost; got %v", found)
	}
	run.kill()

	again := r.start("run", "--until-caught-up")
	if code := again.exitCode(); code != 1 {
		t.Fatalf("a run over the gap exited with %d", code)
	}
	var named []string
	for _, s := range r.status() {
		if s.State == "stopped" && strings.Contains(s.Error, "gap") && strings.Contains(again.output(), "reload "+pipelineFile+" "+s.Table) {
			named = append(named, s.name())
		}
	}
	if slices.Sort(named); !slices.Equal(named, changed) {
		t.Fatalf("the gap names %v, want %v", named, changed)
	}
	r.startWriters()
	r.reload(named...)
	run = r.start("run")
	run.says("copied")
	r.require(r.checkLive(run))
}

// A repair may write a version again, so only the rows are judged here.
func TestDefaultsWithRepairs(t *testing.T) {
	t.Parallel()
	r := newRig(t, options{tuning: "verify: {watch: 200ms}"})
	k := newKiller(r)
	r.startWriters()
	k.killAround(r.target.handingOver())
	k.killAround(r.target.applying(audited).after(20))
	k.killAround(r.capture.releasing().after(40))
	run := r.start("run")
	busy := r.target.applying(ledger).after(40).arm()
	run.reaches(busy)
	busy.pass()
	defer r.workload.pause()()
	r.require(r.drain(run))
	r.until("the rows to agree", func() bool { return len(compare(r.workload.model.snapshot(), r.target.rows())) == 0 })
}
