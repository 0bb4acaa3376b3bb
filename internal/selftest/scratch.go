package selftest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

const (
	// objectPrefix is what every pipeline puts before its own name, so a case's
	// capture objects have the prefix of its tables.
	objectPrefix = "syphon_"
	runPrefix    = objectPrefix + "selftest_"

	// unknownProcess starts the id of a run that may not read sysprocesses.
	unknownProcess = "0000000000000000"
	// longestRun is far more than all the cases' time-outs together.
	longestRun     = 24 * time.Hour
	cleanUpTimeout = 30 * time.Second

	errNoSuchObject = 3701
)

// scratch names one run's objects, and removes them.
//
// The run's id is the server process of a connection that it keeps open, and a
// random part. So a name alone tells whether its run is alive, and the run
// holds no lock or transaction for that.
type scratch struct {
	source, keeper *ase.Source
	id             string
	// dir holds the state of the cases' pipelines.
	dir string
}

// oneConnection returns a source whose batches all run in one session, until
// one of them fails.
func oneConnection(settings config.Source) (*ase.Source, error) {
	settings.Connections = 1
	return ase.New(&settings)
}

func openScratch(ctx context.Context, source *ase.Source) (*scratch, error) {
	keeper, err := oneConnection(*source.Settings())
	if err != nil {
		return nil, err
	}
	process := unknownProcess
	err = keeper.Rows(ctx, selectProcesses+" where spid = @@spid", func(q *ase.Query) { process = scanProcess(q) })
	var random [4]byte
	_, _ = rand.Read(random[:]) // it never fails
	s := &scratch{source: source, keeper: keeper, id: fmt.Sprintf("%s%x", process, random)}
	if s.dir = stateDir(s.id); err == nil || isDenied(err) {
		if err = os.Mkdir(s.dir, 0o700); err != nil {
			err = fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
		}
	}
	if err != nil {
		keeper.Close()
		return nil, err
	}
	return s, nil
}

// The server uses a spid again soon, but then with another kpid.
const selectProcesses = "select spid, kpid from master..sysprocesses"

func scanProcess(q *ase.Query) string {
	return fmt.Sprintf("%08x%08x", uint32(q.Int(0)), uint32(q.Int(1)))
}

func stateDir(id string) string { return filepath.Join(os.TempDir(), "syphon-selftest-"+id) }

// prefix starts the names of one case's objects.
func (s *scratch) prefix(number int) string { return fmt.Sprintf("%s%s_%d_", runPrefix, s.id, number) }

// scratchObject is a table, whose triggers and indexes go with it, or a type.
type scratchObject struct {
	name   change.Name
	run    string
	isType bool
	age    time.Duration
}

// list finds the objects of all runs that this login may drop, types last.
func (s *scratch) list(ctx context.Context) (found []scratchObject, err error) {
	err = s.source.Rows(ctx, `select user_name(uid), name, 0, datediff(minute, crdate, getdate()) from sysobjects
where type = 'U' and name like 'syphon[_]selftest[_]%' and (uid = user_id() or proc_role('sa_role') = 1)
select user_name(uid), name, 1, 0 from systypes
where name like 'syphon[_]selftest[_]%' and (uid = user_id() or proc_role('sa_role') = 1)`, func(q *ase.Query) {
		if m := ase.ScratchName.FindStringSubmatch(q.String(1)); m != nil {
			found = append(found, scratchObject{change.Name{Schema: q.String(0), Table: m[0]}, m[1], q.Int(2) == 1, time.Duration(q.Int(3)) * time.Minute})
		}
	})
	return found, err
}

func (s *scratch) drop(ctx context.Context, o scratchObject) error {
	sql := "drop table " + ase.QuoteName(o.name)
	if o.isType {
		sql = "exec sp_droptype " + ase.Literal(o.name.Table)
	}
	if err := s.source.Exec(ctx, sql); ase.Number(err) != errNoSuchObject { // another run may be sweeping too
		return err
	}
	return nil
}

// remove drops the objects whose names have the prefix, even after ctx has ended.
func (s *scratch) remove(ctx context.Context, prefix string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	// A pooled connection may be dead, or a closed session not yet rolled back.
	const attempts = 3
	for attempt := 1; ; attempt++ {
		objects, err := s.list(ctx)
		for _, o := range objects {
			if strings.HasPrefix(o.name.Table, prefix) {
				err = errors.Join(err, s.drop(ctx, o))
			}
		}
		if !change.IsTransient(err) || attempt == attempts {
			return err
		}
	}
}

// abandon ends the run, and leaves its objects to the next.
func (s *scratch) abandon() {
	s.keeper.Close()
	_ = os.RemoveAll(s.dir) // it is small, and in the folder for such things
}

func (s *scratch) close(ctx context.Context) error {
	defer s.abandon()
	if err := s.remove(ctx, runPrefix+s.id); err != nil {
		return fmt.Errorf("scratch objects named %s%s_* may be left on the source, and the next selftest removes them: %w", runPrefix, s.id, err)
	}
	return nil
}

// sweep releases the log for runs that were killed, drops their objects, and counts those.
func (s *scratch) sweep(ctx context.Context) (removed int, err error) {
	// Objects come first: a run that starts between the two queries has none listed.
	objects, err := s.list(ctx)
	if err != nil || len(objects) == 0 {
		return 0, err
	}
	processes := map[string]bool{}
	if err := s.source.Rows(ctx, selectProcesses, func(q *ase.Query) { processes[scanProcess(q)] = true }); err != nil && !isDenied(err) {
		return 0, err
	}
	objects = abandoned(objects, processes)
	for _, o := range slices.Clone(objects) {
		var failure error
		switch o.name.Table {
		case claimTable(o.run, claimLabel):
			failure = s.releaseLog(ctx, o.run)
		case claimTable(o.run, scanLabel):
			failure = s.release(ctx, func(ctx context.Context) error { return s.tryUndoScan(ctx, o.run, false) })
		}
		if failure != nil {
			err = errors.Join(err, failure)
			objects = slices.DeleteFunc(objects, func(kept scratchObject) bool { return kept.run == o.run })
		}
	}
	for _, o := range objects {
		_ = os.RemoveAll(stateDir(o.run)) // it may have been on another host
		if failure := s.drop(ctx, o); failure != nil {
			err = errors.Join(err, failure)
		} else {
			removed++
		}
	}
	return removed, err
}

// abandoned picks the objects whose run has ended. Where the processes cannot
// tell, as when there are none to be seen, only age does.
func abandoned(objects []scratchObject, processes map[string]bool) []scratchObject {
	ended := map[string]bool{}
	for _, o := range objects {
		process := o.run[:len(unknownProcess)]
		gone := process != unknownProcess && len(processes) > 0 && !processes[process]
		ended[o.run] = ended[o.run] || gone || o.age > longestRun
	}
	var found []scratchObject
	for _, o := range objects {
		if ended[o.run] {
			found = append(found, o)
		}
	}
	return found
}
