// Package selftest tries what Syphon assumes of a server on that server, in
// scratch tables that it removes.
//
// A case states one fact and observes it in a lab, with plain SQL or through a real
// pipeline. There is a lab for ASE (lab.go), one for SQL Anywhere as a source
// (anywhere_lab.go), and one for it as a target (anywhere_target.go). The tests show
// that each case can fail.
package selftest

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

// caseIn is a case that works in a lab of type L.
type caseIn[L any] struct {
	// name is in reports and on the command line, so it does not change.
	name string
	fact string
	run  func(L)
}

func namesOf[L any](cases []caseIn[L]) (names []string) {
	for _, c := range cases {
		names = append(names, c.name)
	}
	return names
}

// Names lists the cases in the order that they run.
func Names() []string { return slices.Concat(aseNames(), namesOf(anywhereCases), namesOf(targetCases)) }

// CheckNames fails with a *config.Error if one is not a case's.
func CheckNames(names []string) error {
	for _, name := range names {
		if !slices.Contains(Names(), name) {
			return config.Errorf(0, "there is no case %.60s; the nearest is %s", name, config.Nearest(name[:min(len(name), 60)], Names()))
		}
	}
	return nil
}

// Options shape one run.
type Options struct {
	Source *config.Source
	// Target, if set, is a SQL Anywhere target to try as well.
	Target *config.Target
	// Writer is a second login, with no special rights, that stands for the
	// application. Without it the case that needs one is skipped.
	Writer Login
	// Cases names those to run. None means all.
	Cases []string
	// Proofs, if set, gets what has been shown of log scanning. Without Brokers, that is
	// tried only on marked tables.
	Proofs  proof.Store
	Brokers broker.Dialer
	// Version is Syphon's, for the report.
	Version string
	Log     *slog.Logger
	// Progress, if set, hears of each case as it ends. Unlike the report's, the
	// result's Detail has the server's own words, and may name the login, the
	// database and the host. It never has a password.
	Progress func(Result)

	// patience stands in for pointPatience and syncPatience in tests.
	patience time.Duration
}

// Login is a name and its password.
type Login struct {
	User     string
	Password config.Secret
}

// Run runs the cases, one after another. A case that fails is no error. The
// report is nil if the source was out of reach or ctx ended; it comes with an
// error if the target was, or scratch objects are left.
func Run(ctx context.Context, o Options) (*Report, error) {
	if err := CheckNames(o.Cases); err != nil {
		return nil, err
	}
	testSource := testASE
	if o.Source.Endpoint.Kind == config.Anywhere {
		testSource = testAnywhere
	}
	report, err := testSource(ctx, o)
	if report == nil {
		return nil, err
	}
	if o.Target != nil && slices.ContainsFunc(namesOf(targetCases), o.wants) {
		if err = errors.Join(err, testTarget(ctx, o, report)); ctx.Err() != nil {
			return nil, cmp.Or(err, ctx.Err())
		} else if err != nil {
			return report, err
		}
	}
	for _, name := range o.Cases {
		if !slices.ContainsFunc(report.Cases, func(r Result) bool { return r.Name == name }) {
			o.record(report, newRedactor(runPrefix, nil, nil), name, "", skip("it is for another kind of source or target"))
		}
	}
	return report, err
}

func (o *Options) wants(name string) bool { return len(o.Cases) == 0 || slices.Contains(o.Cases, name) }

// record tells of a case that has ended, and adds it to the report.
func (o *Options) record(report *Report, private *redactor, name, fact string, err error) {
	result := Result{Name: name, Outcome: outcomeOf(err), Fact: fact, Detail: private.forUser(err)}
	if o.Progress != nil {
		o.Progress(result)
	}
	result.Detail = private.forReport(err)
	report.add(result)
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
