package selftest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

type testCase = caseIn[*lab]

// suite is cases that apply to the same capture modes.
type suite struct {
	applies func(config.Capture) bool
	cases   []testCase
}

func always(config.Capture) bool          { return true }
func anyCapture(mode config.Capture) bool { return mode != config.CaptureNone }
func byTriggers(mode config.Capture) bool { return mode == config.CaptureTriggers }
func byAgent(mode config.Capture) bool    { return mode == config.CaptureRepAgent }
func byScan(mode config.Capture) bool     { return mode == config.CaptureLogScan }

var logCases = slices.Concat(agentCases, logValueCases, logChangeCases, positionCases)

var suites = []suite{
	{always, slices.Concat(valueCases, catalogCases, lockCases)},
	{byTriggers, slices.Concat(captureCases, applicationCases, queueCases)},
	{anyCapture, writerCases},
	{byTriggers, definitionCases},
	{byAgent, logCases},
	{byScan, scanTests()},
}

func usesLog(name string) bool {
	return slices.ContainsFunc(logCases, func(c testCase) bool { return c.name == name })
}

// chosen reports whether the case is to be in the report. Unless they are asked for,
// a log's report lacks the cases for triggers, and the others lack those for a log.
func (o *Options) chosen(s suite, c testCase) bool {
	switch mode := o.Source.Capture; {
	case len(o.Cases) > 0:
		return slices.Contains(o.Cases, c.name)
	case mode.ReadsLog():
		return s.applies(mode)
	}
	return !usesLog(c.name) && !usesScan(c.name)
}

func aseNames() (names []string) {
	for _, s := range suites {
		names = append(names, namesOf(s.cases)...)
	}
	return names
}

// run is what the cases of one selftest on ASE share.
type run struct {
	Options
	source  *ase.Source
	server  *ase.Server
	scratch *scratch
	// obstacle, if set, keeps every case from running.
	obstacle error

	// shared is the pipeline of the log's cases, from when the log is claimed until
	// it has been released.
	shared *logPipeline
	// logObstacle, if set, keeps the rest of those from running.
	logObstacle error

	// The rest is for log scanning. claimed is set from the start of a case until it has
	// been cleared away, and holding once it may have set the truncation point.
	claimed, holding bool
	sieve            *listingSieve
	evidence         evidence
	brokerAsked      bool
	brokerFault      error
}

// testASE is Run for a source that is ASE.
func testASE(ctx context.Context, o Options) (report *Report, err error) {
	if byAgent(o.Source.Capture) && (len(o.Cases) == 0 || slices.ContainsFunc(o.Cases, usesLog)) {
		o.Log.Warn("try `capture: repagent` on a server that is not in production first: the log-* cases start its Replication Agent, " +
			"and hold the database's log until they end; Ctrl-C stops them and cleans up")
	} else if byScan(o.Source.Capture) && (len(o.Cases) == 0 || slices.ContainsFunc(o.Cases, usesScan)) {
		o.Log.Warn("try `capture: logscan` on a server that is not in production first: its cases use undocumented dbcc commands, " +
			"and each holds the database's log until it ends or is interrupted")
	}
	o.patience = cmp.Or(o.patience, pointPatience)
	r := &run{Options: o, sieve: newListingSieve(), evidence: evidence{}}
	if r.source, err = ase.New(o.Source); err != nil {
		return nil, err
	}
	defer r.source.Close()
	if report, err = r.describe(ctx); err != nil {
		return nil, err
	}
	if err := r.checkWriter(ctx); err != nil {
		return nil, err
	}
	if r.scratch, err = openScratch(ctx, r.source); err != nil {
		return nil, err
	}
	defer func() {
		// Leftovers are the worse news, and must not read as a mere interruption.
		if left := r.close(ctx); left != nil {
			err = left
		}
	}()
	if removed, err := r.scratch.sweep(ctx); err != nil && ctx.Err() == nil {
		o.Log.Warn("the leftovers of an earlier selftest were not removed", "error", err)
	} else if removed > 0 {
		o.Log.Info("removed the leftovers of an earlier selftest", "objects", removed)
	}
	if err := r.probe(ctx); err != nil {
		return nil, err
	}
	if report, err = r.runCases(ctx, report); err != nil || !r.evidence.tried() {
		return report, err
	}
	if report.Listing = r.sieve.finish(); r.Proofs != nil {
		var verdict *Verdict
		if verdict, err = r.evidence.conclude(ctx, r.Proofs, report.Server.Version, r.server.PageSize); err == nil {
			report.Verdict = verdict
		}
	}
	return report, err
}

// close keeps the scratch tables if the log cannot be released, since the next
// selftest goes by them.
func (r *run) close(ctx context.Context) error {
	if err := cmp.Or(r.leaveScan(ctx), r.leaveLog(ctx)); err != nil {
		r.scratch.abandon()
		return err
	}
	return r.scratch.close(ctx)
}

func (r *run) describe(ctx context.Context) (report *Report, err error) {
	if r.server, err = r.source.Server(ctx); err != nil {
		return nil, err
	}
	report = &Report{Syphon: r.Version, Capture: r.Source.Capture, Server: Server{
		Charset: r.server.Charset, CharsetOverridden: r.Source.Charset != "", PageSize: r.server.PageSize,
	}}
	return report, r.source.Rows(ctx, "select @@version", func(q *ase.Query) { report.Server.Version = strings.TrimSpace(q.String(0)) })
}

func (r *run) writerSettings() config.Source {
	settings := *r.Source
	settings.Endpoint.User, settings.Endpoint.Password = r.Writer.User, r.Writer.Password
	return settings
}

// checkWriter keeps a mistyped password from showing as a fault of the server.
func (r *run) checkWriter(ctx context.Context) error {
	if r.Writer.User == "" {
		return nil
	}
	source, err := oneConnection(r.writerSettings())
	if err != nil {
		return err
	}
	defer source.Close()
	err = source.Exec(ctx, "select 1")
	if refusal, ok := errors.AsType[*tds.Error](err); ok {
		return fmt.Errorf("the --writer login was refused: %w; check its name and password, and that it is a user of the database", refusal)
	}
	return err
}

// probe finds out whether the login may create tables.
func (r *run) probe(ctx context.Context) error {
	err := r.source.Exec(ctx, fmt.Sprintf("create table %sprobe (id int not null)", r.scratch.prefix(0)))
	if isDenied(err) {
		r.obstacle = skip(fmt.Sprintf("the login may not create tables; have a DBA run `grant create table to %s`, or use another login", r.server.User))
	} else if err != nil {
		return fmt.Errorf("create a scratch table: %w", err)
	}
	return nil
}

func (r *run) runCases(ctx context.Context, report *Report) (*Report, error) {
	private := r.newRedactor()
	for _, s := range suites {
		for _, c := range s.cases {
			if !r.chosen(s, c) {
				continue
			}
			err := r.obstacle
			if !s.applies(r.Source.Capture) {
				err = skip("source.capture is " + string(r.Source.Capture))
			} else if err == nil && usesLog(c.name) {
				err = r.tryOnLog(ctx, c, len(report.Cases)+1)
			} else if usesScan(c.name) {
				if err == nil {
					err = r.tryOnScan(ctx, c, len(report.Cases)+1)
				}
				r.evidence[c.name] = err
			} else if err == nil {
				err = r.try(ctx, c, len(report.Cases)+1)
			}
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			r.record(report, private, c.name, c.fact, err)
		}
	}
	return report, nil
}

// tryOnLog gives the case after a failed one a new pipeline, since a fault in the log
// stops all of a pipeline's tables.
func (r *run) tryOnLog(ctx context.Context, c testCase, number int) error {
	if r.logObstacle != nil {
		return r.logObstacle
	}
	err := r.try(ctx, testCase{run: func(l *lab) {
		if l.logged = true; r.shared == nil {
			l.needFreeLog()
		}
		if l.stopped() {
			r.logObstacle = skip("the log cannot be used; see " + c.name)
		} else if c.run(l); l.unconnected {
			r.logObstacle = skip("the pipeline did not start; see " + c.name)
		}
	}}, number)
	if outcomeOf(err) == Failed && ctx.Err() == nil && r.leaveLog(ctx) != nil {
		r.logObstacle = skip("the log was not released after " + c.name) // the end of the run tries again, and reports
	}
	return err
}

// isDenied reports whether the login lacks a right: to an object, to a command
// (262, 10331), or a role (567, 10353).
func isDenied(err error) bool {
	return ase.IsDenied(err) || slices.Contains([]int{262, 10331, 567, 10353}, ase.Number(err))
}
