package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/console"
	"github.com/syphon-cdc/syphon/internal/selftest"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

const (
	writerPasswordVariable   = "SYPHON_WRITER_PASSWORD"
	sqlSuffix, consoleSuffix = "-dbtran.sql", "-dbtran.txt"
	listingSuffix            = "-log.txt"
)

type selftestFlags struct {
	report, writer string
	cases          []string
	json           bool
}

// beside names a file after the report.
func (f selftestFlags) beside(suffix string) string {
	return strings.TrimSuffix(f.report, filepath.Ext(f.report)) + suffix
}

func (a *app) selftestCommand() *cobra.Command {
	var f selftestFlags
	cmd := fileCommand("selftest FILE", "Test what Syphon assumes of your server",
		`It tries the file's source, and its target if that is SQL Anywhere, in scratch
tables that it removes. It exits with 1 if a case fails, or if none could be run.
The report has no host, login, database name or data, and can go into a bug report.

With capture: dbtran it saves what dbtran writes of those tables beside the report.

With capture: repagent it also starts the database's Replication Agent, unless
that is in use. Try this first on a server that is not in production.

With capture: logscan it saves, in the state folder, the proof without which that
does not start; and beside the report, what dbcc log prints of its tables. It
needs a database whose secondary truncation point is free.`,
		func(ctx context.Context, file string, _ []string) error { return a.selftest(ctx, file, f) })
	flags := cmd.Flags()
	flags.StringVar(&f.report, "report", "syphon-selftest.json", "write the report to this `file`; empty for none")
	flags.BoolVar(&f.json, "json", false, "print the report instead of the table")
	flags.StringSliceVar(&f.cases, "case", nil, "run only the cases with these `names`")
	flags.StringVar(&f.writer, "writer", "", "on ASE, a second `login` with no special rights, to write as an application would; its password is $"+writerPasswordVariable)
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("case", cobra.FixedCompletions(selftest.Names(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) selftest(ctx context.Context, file string, f selftestFlags) error {
	a.file = file
	source, err := selftest.LoadSource(file)
	if err != nil {
		return err
	}
	password, known := os.LookupEnv(writerPasswordVariable)
	switch {
	case f.writer != "" && !known:
		return config.Errorf(0, "--writer needs that login's password in the environment variable %s", writerPasswordVariable)
	case sameFile(file, f.report), sameFile(file, f.beside(sqlSuffix)), sameFile(file, f.beside(consoleSuffix)), sameFile(file, f.beside(listingSuffix)):
		return config.Errorf(0, "the report would replace the pipeline file; give --report another path")
	}
	target, err := selftest.LoadTarget(file)
	if err != nil {
		a.console.Log.Warn("the target is not tested, since its section cannot be used", "error", err)
	}
	options := selftest.Options{
		Source: source, Target: target, Writer: selftest.Login{User: f.writer, Password: config.Secret(password)},
		Cases: f.cases, Version: version(), Log: a.console.Log,
	}
	if source.Capture == config.CaptureLogScan {
		dir, err := a.stateFolder()
		if err != nil {
			return err
		}
		options.Proofs, options.Brokers = proof.Folder(dir), broker.Pinned(dir)
	}
	if !f.json {
		options.Progress = a.printResult
	}
	report, err := selftest.Run(ctx, options)
	if report == nil {
		return err
	}
	return errors.Join(a.publish(report, f), a.saveTranscript(report.Transcript, f), a.saveListing(report.Listing, f), report.Err(), err)
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func (a *app) printResult(r selftest.Result) {
	outcome := string(r.Outcome)
	if r.Outcome == selftest.Failed {
		outcome = "FAILED"
	}
	a.printf("%-8s %-19s %s\n", outcome, r.Name, r.Fact)
	if r.Detail != "" {
		a.printf("%-28s %s\n", "", console.OneLine(r.Detail))
	}
}

// publish prints the report or its summary, and saves it.
func (a *app) publish(report *selftest.Report, f selftestFlags) error {
	var text bytes.Buffer
	if err := writeJSON(&text, report); err != nil {
		return err
	}
	if s := report.Server; f.json {
		_, _ = a.stdout.Write(text.Bytes()) // as with any other output
	} else {
		a.printf("\n%s, %s, pages of %d bytes\n%d passed, %d failed, %d skipped.\n", s.Version, s.Charset, s.PageSize, report.Passed, report.Failed, report.Skipped)
		if report.Verdict != nil {
			a.printf("%s\n", report.Verdict)
		}
	}
	if f.report == "" {
		return nil
	}
	if err := os.WriteFile(f.report, text.Bytes(), 0o644); err != nil {
		return fmt.Errorf("write the report: %w; give --report another path", err)
	}
	if !f.json {
		a.printf("The report is in %s. It has no host, login, database name or data.\n", f.report)
	}
	return nil
}

func (a *app) saveTranscript(t *selftest.Transcript, f selftestFlags) error {
	if t == nil || f.report == "" {
		return nil
	}
	sql, messages := f.beside(sqlSuffix), f.beside(consoleSuffix)
	if err := errors.Join(writePrivate(sql, t.SQL), writePrivate(messages, t.Console)); err != nil {
		return fmt.Errorf("save what dbtran wrote: %w; give --report another path", err)
	}
	if t.Fault != nil {
		a.console.Log.Warn(sql+" is not what it should be", "error", t.Fault)
	}
	if !f.json {
		a.printf("What dbtran wrote of the scratch tables is in %s, and its messages are in %s. They name the login and the log's file.\n", sql, messages)
	}
	return nil
}

func (a *app) saveListing(l *selftest.Listing, f selftestFlags) error {
	if l == nil || f.report == "" {
		return nil
	}
	path := f.beside(listingSuffix)
	if err := writePrivate(path, l.Text); err != nil {
		return fmt.Errorf("save what dbcc log printed: %w; give --report another path", err)
	}
	if l.Fault != nil {
		a.console.Log.Warn(path+" is not what it should be", "error", l.Fault)
	}
	if !f.json {
		a.printf("What dbcc log printed of the scratch tables is in %s. It has no row of yours.\n", path)
	}
	return nil
}

// writePrivate makes a new file, since one that exists would keep its mode.
func writePrivate(path string, data []byte) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
