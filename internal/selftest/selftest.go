// Package selftest tries what Syphon assumes of a server on that server, in
// scratch tables that it removes.
//
// A case states one fact and observes it in a lab (lab.go), with plain SQL or
// through a real pipeline (replica.go). A capture mode adds its cases to
// suites, and shows in deviation_test.go that each of them can fail.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

type testCase struct {
	// name is in reports and on the command line, so it does not change.
	name string
	fact string
	run  func(*lab)
}

// suite is cases that apply to the same capture modes.
type suite struct {
	applies func(config.Capture) bool
	cases   []testCase
}

func always(config.Capture) bool          { return true }
func anyCapture(mode config.Capture) bool { return mode != config.CaptureNone }

func only(mode config.Capture) func(config.Capture) bool {
	return func(other config.Capture) bool { return other == mode }
}

var suites = []suite{
	{always, slices.Concat(valueCases, catalogCases, lockCases)},
	{anyCapture, captureCases},
	{only(config.CaptureTriggers), slices.Concat(applicationCases, queueCases, definitionCases)},
}

// Names lists the cases in the order that they run.
func Names() []string {
	var names []string
	for _, s := range suites {
		for _, c := range s.cases {
			names = append(names, c.name)
		}
	}
	return names
}

// caseTimeout ends a case that is stuck. A healthy one takes a few seconds.
const caseTimeout = 2 * time.Minute

// Options shape one run.
type Options struct {
	Source *config.Source
	// Writer is a second login, with no special rights, that stands for the
	// application. Without it the case that needs one is skipped.
	Writer Login
	// Cases names those to run. None means all.
	Cases []string
	// Version is Syphon's, for the report.
	Version string
	Log     *slog.Logger
	// Progress, if set, hears of each case as it ends. Unlike the report's, the
	// result's Detail has the server's own words, and may name the login, the
	// database and the host. It never has a password.
	Progress func(Result)
}

// Login is a name and its password.
type Login struct {
	User     string
	Password config.Secret
}

// run is what the cases of one selftest share.
type run struct {
	Options
	source  *ase.Source
	server  *ase.Server
	scratch *scratch
	// obstacle, if set, keeps every case from running.
	obstacle error
}

// Run runs the cases, one after another. A case that fails is no error. The
// report is nil if the server was out of reach or ctx ended; it comes with an
// error if scratch objects are left.
func Run(ctx context.Context, o Options) (report *Report, err error) {
	for _, name := range o.Cases {
		if !slices.Contains(Names(), name) {
			return nil, config.Errorf(0, "there is no case %s; the nearest is %s", name, config.Nearest(name, Names()))
		}
	}
	r := &run{Options: o}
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
		if left := r.scratch.close(ctx); left != nil {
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
	return r.runCases(ctx, report)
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
			if len(r.Cases) > 0 && !slices.Contains(r.Cases, c.name) {
				continue
			}
			err := r.obstacle
			if !s.applies(r.Source.Capture) {
				err = skip("source.capture is " + string(r.Source.Capture))
			} else if err == nil {
				err = r.try(ctx, c, len(report.Cases)+1)
			}
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			result := Result{Name: c.name, Outcome: outcomeOf(err), Fact: c.fact, Detail: private.forUser(err)}
			if r.Progress != nil {
				r.Progress(result)
			}
			result.Detail = private.forReport(err)
			report.add(result)
		}
	}
	return report, nil
}

func (r *run) try(ctx context.Context, c testCase, number int) error {
	ctx, cancel := context.WithTimeout(ctx, caseTimeout)
	defer cancel()
	l := r.newLab(ctx, number)
	defer l.close()
	if c.run(l); l.err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it did not end within %s: %w", caseTimeout, l.err)
	}
	return l.err
}

// skip is the reason why a case says nothing about this server.
type skip string

func (s skip) Error() string { return string(s) }

func outcomeOf(err error) Outcome {
	if _, skipped := errors.AsType[skip](err); skipped {
		return Skipped
	} else if err != nil {
		return Failed
	}
	return Passed
}

// isDenied reports whether the login lacks a right: to an object, to a command
// (262, 10331), or a role (567, 10353).
func isDenied(err error) bool {
	return ase.IsDenied(err) || slices.Contains([]int{262, 10331, 567, 10353}, ase.Number(err))
}
