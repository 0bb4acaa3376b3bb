// Command syphon copies tables out of SAP ASE and SQL Anywhere, and keeps the copy current.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/console"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

const (
	exitFailed  = 1
	exitUsage   = 2
	exitDiffers = 3
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once, which loses nothing either.
	context.AfterFunc(ctx, stop)
	// A closed pipe then comes as an error, which is reported.
	signal.Ignore(syscall.SIGPIPE)
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout}
	a.console = console.New(stderr, a.nameFile)
	// Whatever fails before a command's own work begins is bad usage.
	began := false
	root := &cobra.Command{
		Use:           "syphon",
		Short:         "Copy tables from SAP ASE and SQL Anywhere, and follow their changes",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(*cobra.Command, []string) {
			if began = true; a.console.Format() == console.JSON {
				slog.SetDefault(a.console.Log) // for what libraries print through package log
			}
		},
	}
	root.PersistentFlags().StringVar(&a.stateDir, "state", "", "`folder` for local state (default $XDG_STATE_HOME/syphon)")
	a.addLogFormatFlag(root)
	root.AddCommand(a.demoCommand(), a.initCommand(), a.importCommand(), a.runCommand(), a.serveCommand(), a.userCommand(), a.brokerCommand(), a.selftestCommand(), a.decodeCommand(), a.versionCommand())
	for _, cmd := range []*cobra.Command{
		a.checkCommand(), a.setupCommand(), a.teardownCommand(), a.statusCommand(), a.pauseCommand(), a.resumeCommand(), a.reloadCommand(),
		a.verifyCommand(), a.retryCommand(), a.cutoverCommand(),
	} {
		root.AddCommand(a.withTargetFlag(cmd))
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(a.console)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	code, message := exitFailed, err.Error()
	switch fault, inFile := errors.AsType[*config.Error](err); {
	case !began:
		a.findLogFormat(args)
		code, message = exitUsage, fmt.Sprintf("%s; see `%s --help`", joinWords(message), cmd.CommandPath())
	case inFile:
		if fault.File == "" && fault.Line > 0 {
			fault.File = a.file
		}
		code, message = exitUsage, err.Error()
	case errors.Is(err, pipeline.ErrDiffers):
		code = exitDiffers
	case errors.Is(err, context.Canceled):
		message = "interrupted"
	}
	// Each target's fault has a line of its own.
	for i, line := range strings.Split(message, "\ntarget ") {
		if i > 0 {
			line = "target " + line
		}
		a.console.Fail(line, code)
	}
	return code
}
