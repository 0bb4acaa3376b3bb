package selftest

import (
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// agentCases are what setting up and looking after the Replication Agent rests on.
var agentCases = []testCase{
	{"log-marking", "the catalog shows a table's mark for replication, and that of a long column", marking},
	{"log-agent-options", "sp_config_rep_agent lists the agent's login, and options that Syphon can read", agentOptions},
	{"log-connects", "the agent connects, logs in and sends the log", (*lab).joinLog},
	{"log-agent-status", "sp_help_rep_agent, syslogshold and sysprocesses show the agent and its point", agentStatus},
}

// positionCases come last, since they stop the pipeline that the others share.
var positionCases = []testCase{
	{"log-point-moves", "the truncation point follows what Syphon has received", pointMoves},
	{"log-restart", "a transaction that is open across a restart is sent again whole, with no gap", restart},
	{"log-teardown", "teardown releases the truncation point, and leaves no agent or mark", logTeardown},
}

func marking(l *lab) {
	t := l.table("marked", "(id int not null primary key, a text null, b image null, c unitext null)")
	marks := "select count(*) from sysobjects where id = object_id('" + t + "') and sysstat < 0\n" +
		"select count(*) from syscolumns where id = object_id('" + t + "') and type in (34, 35, 174) and status & 3 != 0"
	l.exec("exec sp_setreptable '%s', 'true', 'owner_on'", t)
	l.expect("marked tables and long columns after sp_setreptable", marks, "1", "3")
	l.exec("exec sp_setrepcol '%s', null, 'do_not_replicate'", t)
	l.expect("marked tables and long columns after sp_setrepcol", marks, "1", "0")
	l.exec("exec sp_setreptable '%s', 'false'", t)
	l.expect("marked tables and long columns after unmarking", marks, "0", "0")
}

// databasePlan is what `syphon check` would make of the shared pipeline's agent.
func (l *lab) databasePlan() pipeline.Plan {
	if l.stopped() {
		return pipeline.Plan{}
	}
	plans, err := l.shared.PlanSetup(l.ctx, nil)
	if l.check("inspecting the agent", err); len(plans) == 0 {
		l.failf("the pipeline has no table")
		return pipeline.Plan{}
	}
	return plans[0]
}

func agentStatus(l *lab) {
	l.joinLog()
	// The only note on the database is that the agent has yet to be started.
	if slices.ContainsFunc(l.databasePlan().Findings, func(f pipeline.Finding) bool { return f.Severity == pipeline.Note }) {
		l.failf("sp_help_rep_agent does not show that the agent is running")
	}
	if l.stopped() {
		return
	}
	held, err := l.shared.capture.Held(l.ctx)
	if l.check("measuring the log", err); held.Bytes <= 0 {
		l.failf("the log that is held measures %d bytes", held.Bytes)
	}
	if l.number("select count(*) from master..sysprocesses where dbid = db_id() and cmd like 'REP AGENT%%'") == 0 {
		l.failf("sysprocesses does not list the agent, so teardown cannot wait for it to stop")
	}
}

// agentOptions does not wait for the agent, which Syphon starts only if this holds.
func agentOptions(l *lab) {
	l.startLog()
	plan := l.databasePlan()
	if err := pipeline.Refusal([]pipeline.Plan{plan}); err != nil {
		l.check("inspecting the agent", &siteError{cause: err, public: "Syphon refuses the agent's options, or does not find its own login among them"})
	}
	if len(plan.Steps) > 0 {
		l.failf("Syphon does not recognise its own setup, and would repeat it")
	}
}

// pointPatience is several times the longest that an agent waits before it asks how
// far the log may be truncated.
const pointPatience = time.Minute

func pointMoves(l *lab) {
	t := l.items(300)
	r := l.replicate(t)
	first := l.value(selectPoint)
	// An agent asks after each thousand records, and the first answer may not pass them.
	for range 8 {
		l.exec("update %s set v = v + 1", t)
		r.catchUp()
	}
	began := time.Now()
	l.until(func() bool {
		if l.value(selectPoint) != first {
			return true
		}
		if time.Since(began) > l.patience {
			l.failf("the truncation point has not moved, %s after 2400 changes were delivered", l.patience)
		}
		return false
	})
}

func restart(l *lab) {
	t := l.items(0)
	r := l.replicate(t)
	open := l.connect()
	open.exec("begin tran insert %s values (1, 0)", t)
	// This commit is received, so the place to go on from is behind it.
	l.exec("insert %s values (2, 0)", t)
	if r.delivers("before the restart", "id", "insert 2"); l.stopped() {
		return
	}
	l.shared.stop()
	l.exec("insert %s values (3, 0)", t)
	open.exec("insert %s values (4, 0)", t)
	l.shared.start(l)
	r.delivers("after the restart", "id", "insert 3")
	open.exec("insert %s values (5, 0) commit tran", t)
	r.delivers("once the open transaction has committed", "id", "insert 1", "insert 4", "insert 5")
}

func logTeardown(l *lab) {
	t := l.items(1)
	if l.replicate(t); l.stopped() {
		return
	}
	l.shared.stop()
	foreign, err := l.scratch.tearDown(l.ctx, l.scratch.id)
	if foreign {
		l.failf("teardown takes the agent for another pipeline's")
	}
	if l.check("tearing down", err); l.stopped() {
		return
	}
	held, err := logHeld(l.ctx, l.run.source)
	if l.check("looking for an agent and a truncation point", err); held {
		l.failf("the database still has an agent or a truncation point")
	}
	l.expect("what is left", "select name from sysobjects where type = 'U' and (name = '"+t+"' and sysstat < 0 or name like 'syphon[_]repagent%')")
	l.exec("insert %[1]s values (2, 0) update %[1]s set v = 1 delete %[1]s", t)
}
