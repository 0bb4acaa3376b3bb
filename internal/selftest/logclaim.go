package selftest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/connect"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// A database has one agent and one truncation point, and a point that nobody moves
// fills the log. So a run takes them only when they are free, and says so first with
// scratch tables, which stay until they have been given back. By those a later run
// knows what a killed one has left.
const (
	// claimLabel is the table that says so. It is also the pipeline's first.
	claimLabel = "log"
	// threadsLabel is there if the server ran no agents before.
	threadsLabel = "threads"

	selectThreads = "select r.value from master..sysconfigures c, master..syscurconfigs r where c.config = r.config and c.name = 'enable rep agent threads'"
	selectPoint   = "select page from master..syslogshold where dbid = db_id() and name = '$replication_truncation_point'"

	// releaseTimeout allows for an agent that is slow to stop.
	releaseTimeout = 2 * time.Minute

	elsewhere = "give selftest a file whose source.url names another database of this server"
)

func claimTable(id, label string) string { return runPrefix + id + "_0_" + label }

func (s *scratch) claim() string { return claimTable(s.id, claimLabel) }

// logHeld reports whether the database has an agent or a truncation point. It asks
// in two ways for the point, since either is yet to be tested.
func logHeld(ctx context.Context, source *ase.Source) (held bool, err error) {
	for _, probe := range []struct {
		sql    string
		column int
	}{{"select is_rep_agent_enabled(db_id())", 0}, {"select count(*) from (" + selectPoint + ") p", 0}, {"dbcc gettrunc", 1}} {
		err := source.Rows(ctx, probe.sql, func(q *ase.Query) { held = held || len(q.Values()) <= probe.column || q.Int(probe.column) != 0 })
		if err != nil || held {
			return held, err
		}
	}
	return false, nil
}

// needFreeLog skips the case unless the log can be used with no harm to anyone. It
// changes nothing, and its reasons name nothing of the site.
func (l *lab) needFreeLog() {
	if l.number("select proc_role('replication_role') + proc_role('sa_role')") == 0 {
		l.skipf("the login lacks replication_role; have a DBA grant it")
	}
	if l.stopped() {
		return
	}
	held, err := logHeld(l.ctx, l.run.source)
	l.check("looking for an agent and a truncation point", err)
	count := func(condition string) int {
		return l.number("select count(*) from sysobjects where type = 'U' and %s", condition)
	}
	others := "name not like '" + runPrefix + l.scratch.id + "%'"
	switch {
	case count(others+" and name like 'syphon[_]selftest[_]%[_]0[_]"+claimLabel+"'") > 0:
		l.skipf("another selftest has the database's log; wait for it, or if it was killed, run this as its user or with sa_role")
	case count("name in ('syphon_repagent', 'syphon_repagent_tables')") > 0:
		l.skipf("a Syphon pipeline is set up on the database's log, and ASE has one agent for a database; %s, or run it before setup or after teardown", elsewhere)
	case held:
		l.skipf("the database has a Replication Agent or a secondary truncation point, and ASE has only one of each; %s", elsewhere)
	case count(others+" and sysstat < 0") > 0:
		l.skipf("the database has tables that are marked for replication, whose rows the agent would send; %s", elsewhere)
	case strings.HasPrefix(l.scratch.id, unknownProcess):
		l.skipf("the login may not read master..sysprocesses, so a killed selftest would hold the log for a day; have a DBA grant that")
	case l.number(selectThreads) == 0 && l.number("select proc_role('sa_role')") == 0:
		l.skipf("the server runs no Replication Agents; have a DBA run `sp_configure 'enable rep agent threads', 1`")
	default:
		l.needFreePort()
	}
}

func (l *lab) needFreePort() {
	if listener, err := new(net.ListenConfig).Listen(l.ctx, "tcp", l.Source.RepAgent.Listen); err != nil {
		l.skipf("source.repagent.listen is in use, or not an address of this host; stop what listens there, or choose another")
	} else {
		_ = listener.Close() // nothing was accepted
	}
}

// claimLog comes before anything that could hold the log.
func (l *lab) claimLog() {
	l.exec("create table %s (id int not null primary key)", l.scratch.claim())
	if l.number(selectThreads) == 0 {
		l.exec("create table %s (id int not null)", claimTable(l.scratch.id, threadsLabel))
	}
}

// leaveLog ends the shared pipeline, if there is one, and removes all that it had.
// After an error the claim stands, and the next call tries again.
func (r *run) leaveLog(ctx context.Context) error {
	if r.shared == nil || r.claimed {
		return nil
	}
	r.shared.stop()
	if err := r.scratch.releaseLog(ctx, r.scratch.id); err != nil {
		return err
	}
	_ = os.RemoveAll(logDir(r.scratch.id)) // it goes with the run's folder at the latest
	r.shared = nil
	return r.scratch.remove(ctx, runPrefix+r.scratch.id)
}

// releaseLog undoes what the run with that id has done to the database's replication,
// if it has a claim, even after ctx has ended.
func (s *scratch) releaseLog(ctx context.Context, id string) error {
	return s.release(ctx, func(ctx context.Context) error { return s.tryReleaseLog(ctx, id) })
}

func (s *scratch) release(ctx context.Context, try func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	// A step that was interrupted may take effect only after the first look.
	for range 3 {
		if err = try(ctx); err == nil {
			return nil
		}
	}
	return fmt.Errorf("the database's log may still be held, and would then fill; run selftest again, or release it as docs/selftest.md says: %w", err)
}

func (s *scratch) tryReleaseLog(ctx context.Context, id string) error {
	objects, err := s.list(ctx)
	has := func(label string) bool {
		return slices.ContainsFunc(objects, func(o scratchObject) bool { return o.name.Table == claimTable(id, label) })
	}
	if err != nil || !has(claimLabel) {
		return err
	}
	foreign, err := s.tearDown(ctx, id)
	if foreign {
		return nil
	}
	if err := errors.Join(err, s.disableAgent(ctx, id)); err != nil {
		return err
	}
	// Since another run ended, someone else may have come to hold the log.
	if held, err := logHeld(ctx, s.source); err != nil {
		return err
	} else if held && id == s.id {
		return errors.New("after teardown, the database has an agent or a truncation point")
	}
	if !has(threadsLabel) {
		return nil
	}
	// Another database may have come to need them meanwhile.
	return s.source.Exec(ctx, `if not exists (select 1 from master..sysdatabases where is_rep_agent_enabled(dbid) = 1)
exec sp_configure 'enable rep agent threads', 0`)
}

// tearDown is the product's, which removes only what bears the run's name. It reports
// whether the log is another pipeline's.
func (s *scratch) tearDown(ctx context.Context, id string) (foreign bool, err error) {
	cfg, err := logConfig(s.source.Settings(), id)
	if err != nil {
		return false, err
	}
	return tearDown(ctx, cfg, id)
}

func tearDown(ctx context.Context, cfg *config.Pipeline, id string) (foreign bool, err error) {
	p, closePipeline, err := connect.Open(ctx, cfg, connect.Options{StateDir: logDir(id), WithoutTarget: true, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return false, err
	}
	defer closePipeline()
	plans, err := pipeline.Group{p}.PlanTeardown(ctx, nil)
	if foreign = slices.ContainsFunc(plans, func(plan pipeline.Plan) bool { return plan.Foreign }); err != nil || foreign {
		return foreign, err
	}
	return false, pipeline.Group{p}.Teardown(ctx, plans, true)
}

// disableAgent removes the run's agent if teardown has not. That relies on the very
// facts that are on trial, so this knows the agent only by its login.
func (s *scratch) disableAgent(ctx context.Context, id string) error {
	database := ase.Literal(s.source.Settings().Endpoint.Database)
	login, ours := objectPrefix+ase.Digest(8, strings.TrimPrefix(runPrefix, objectPrefix)+id), false
	err := s.source.Rows(ctx, "if is_rep_agent_enabled(db_id()) = 1 exec sp_config_rep_agent "+database, func(q *ase.Query) {
		ours = ours || slices.ContainsFunc(q.Values(), func(cell []byte) bool { return strings.TrimSpace(string(cell)) == login })
	})
	if err != nil || !ours {
		return err
	}
	_ = s.source.Exec(ctx, "exec sp_stop_rep_agent "+database+", 'nowait'") // it may not be running
	// This is refused until the agent has stopped.
	for range 30 {
		if s.source.Exec(ctx, "dbcc settrunc('ltm', 'ignore')") == nil || s.source.Exec(ctx, "waitfor delay '00:00:01'") != nil {
			break
		}
	}
	return s.source.Exec(ctx, "exec sp_config_rep_agent "+database+", 'disable'")
}
