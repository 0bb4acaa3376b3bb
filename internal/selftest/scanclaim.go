package selftest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// A case of log scanning takes the truncation point only when that is free, and gives it
// back when it ends. ASE does not record who has set it. So a scratch table has the page
// and the time of each setting, by which a later run tells a killed one's point from one
// that somebody else has set since.
const (
	scanLabel = "scan"

	ofThePoint   = "master..syslogshold h where h.dbid = db_id() and h.name = '$replication_truncation_point'"
	releasePoint = "dbcc settrunc('ltm', 'ignore')"
)

// tryOnScan gives each case the point and a pipeline to itself.
func (r *run) tryOnScan(ctx context.Context, c testCase, number int) error {
	if r.logObstacle != nil {
		return r.logObstacle
	}
	err := r.try(ctx, testCase{run: func(l *lab) {
		if l.needFreePoint(); l.stopped() {
			r.logObstacle = skip("the log cannot be used; see " + c.name)
			return
		}
		l.claimScan()
		if c.run(l); l.refused {
			r.logObstacle = skip("the database does not meet the requirements; see " + c.name)
		}
	}}, number)
	if ctx.Err() == nil && r.leaveScan(ctx) != nil {
		r.logObstacle = skip("the log was not released after " + c.name) // the end of the run tries again, and reports
	}
	if s, _ := findScanCase(c.name); s.kind == basics && outcomeOf(err) == Failed && r.logObstacle == nil {
		r.logObstacle = skip("it rests on " + c.name)
	}
	return err
}

// claimScan comes before anything that could hold the log.
func (l *lab) claimScan() {
	l.logged, l.scans, l.claimed = true, true, true
	l.exec("create table %s (page int not null, since datetime null)", claimTable(l.scratch.id, scanLabel))
}

// needFreePoint is needFreeLog for log scanning.
func (l *lab) needFreePoint() {
	for _, role := range []string{"sa_role", "sybase_ts_role"} {
		if l.number("select proc_role('%s')", role) == 0 {
			l.skipf("the login lacks %s, which dbcc log needs; have a DBA grant it", role)
		}
	}
	if l.stopped() {
		return
	}
	held, err := logHeld(l.ctx, l.run.source)
	l.check("looking for an agent and a truncation point", err)
	switch {
	case l.number("select count(*) from sysobjects where type = 'U' and (name like 'syphon[_]selftest[_]%%[_]0[_]%s' or name like 'syphon[_]selftest[_]%%[_]0[_]%s')", claimLabel, scanLabel) > 0:
		l.skipf("another selftest has the database's log; wait for it")
	case held:
		l.skipf("a pipeline or another product holds the database's secondary truncation point, of which there is only one; %s: the proof holds for all its databases", elsewhere)
	}
}

// needBroker skips the case unless a broker serves each device that has the database's data.
func (l *lab) needBroker() {
	paths := l.rows("select distinct d.phyname from master..sysusages u, master..sysdevices d where u.dbid = db_id() and u.segmap != 4 and d.vdevno = u.vdevno")
	if l.stopped() {
		return
	}
	if !l.brokerAsked {
		if l.brokerAsked, l.brokerFault = true, l.reachBroker(paths); l.brokerFault != nil {
			l.Log.Warn("unmarked tables are not tried, since no broker serves the database's devices", "error", l.brokerFault)
		}
	}
	if l.brokerFault != nil {
		l.skipf("no broker serves the database's devices; only unmarked tables need one")
	}
}

func (l *lab) reachBroker(paths []string) error {
	if l.Brokers == nil || len(paths) == 0 {
		return errors.New("there is none to ask, or sysusages names no device")
	}
	devices, err := l.Brokers(l.Source)
	if err != nil {
		return err
	}
	defer devices.Close()
	for _, path := range paths {
		if info, err := devices.Stat(l.ctx, strings.TrimSpace(path)); err != nil {
			return err
		} else if !info.Regular {
			return fmt.Errorf("%s is not a file", path)
		}
	}
	return nil
}

type truncationPoint struct {
	page  uint32
	valid bool
}

func (l *lab) point() (p truncationPoint) {
	if !l.stopped() {
		l.check("dbcc gettrunc", l.run.source.Rows(l.ctx, "dbcc gettrunc", func(q *ase.Query) {
			if len(q.Values()) > 1 {
				p = truncationPoint{uint32(q.Int(0)), q.Int(1) != 0}
			}
		}))
	}
	return p
}

func (l *lab) setPoint() {
	if l.changePoint("dbcc settrunc('ltm', 'valid')"); !l.point().valid {
		l.failf("dbcc gettrunc does not show the point after it was set")
	}
}

// changePoint runs a command, if there is one, and notes the point as the run's. It is not
// interrupted, since the command might then take effect after the point has been released.
func (l *lab) changePoint(command string) {
	if l.stopped() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), cleanUpTimeout)
	defer cancel()
	l.holding = true
	sql := fmt.Sprintf("%s\ninsert %s select h.page, h.starttime from %s", command, claimTable(l.scratch.id, scanLabel), ofThePoint)
	l.check(stepOf(sql), l.run.source.Exec(ctx, sql))
}

// leaveScan is leaveLog for log scanning.
func (r *run) leaveScan(ctx context.Context) error {
	if !r.claimed {
		return nil
	}
	if r.shared != nil {
		r.shared.stop()
	}
	if err := r.scratch.release(ctx, func(ctx context.Context) error { return r.scratch.tryUndoScan(ctx, r.scratch.id, r.holding) }); err != nil {
		return err
	}
	_ = os.RemoveAll(logDir(r.scratch.id)) // it goes with the run's folder at the latest
	r.sieve.dismiss()
	r.shared, r.claimed, r.holding = nil, false, false
	return r.scratch.remove(ctx, runPrefix+r.scratch.id)
}

// tryUndoScan undoes all that a case of the run with that id has done outside its scratch tables.
// known says that the case has set the point.
func (s *scratch) tryUndoScan(ctx context.Context, id string, known bool) error {
	objects, err := s.list(ctx)
	i := slices.IndexFunc(objects, func(o scratchObject) bool { return o.name.Table == claimTable(id, scanLabel) })
	if err != nil || i < 0 {
		return err
	}
	if err := s.releasePoint(ctx, id, objects[i].name, known); err != nil {
		return err
	}
	return s.dropMarkList(ctx, id)
}

// releasePoint leaves a point that the run has not set.
func (s *scratch) releasePoint(ctx context.Context, id string, claim change.Name, known bool) error {
	noted, current, agent, err := s.readClaim(ctx, claim)
	switch {
	case err != nil || agent:
		return err
	case !known && !noted:
		// A pipeline may have got so far in its start. Its own record then says so.
		return s.tearDownScan(ctx, id)
	case !known && !current:
		return nil
	}
	if err := s.source.Exec(ctx, releasePoint); err != nil {
		return err
	}
	held, err := logHeld(ctx, s.source)
	if err == nil && held {
		err = errors.New("the database has a truncation point after that was released")
	}
	return err
}

// readClaim reports whether it has noted any point, and the one that is set now; and whether
// an agent has taken the point over.
func (s *scratch) readClaim(ctx context.Context, table change.Name) (noted, current, agent bool, err error) {
	var found []bool
	err = s.source.Rows(ctx, fmt.Sprintf(`select count(*) from %[1]s
select count(*) from %[1]s c, %[2]s and h.page = c.page and h.starttime = c.since
select is_rep_agent_enabled(db_id())`, ase.QuoteName(table), ofThePoint), func(q *ase.Query) { found = append(found, q.Int(0) != 0) })
	if err != nil || len(found) != 3 {
		return false, false, false, errors.Join(errors.New("the record of the truncation point cannot be read"), err)
	}
	return found[0], found[1], found[2], nil
}
