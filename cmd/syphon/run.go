package main

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/metrics"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

func (a *app) runCommand() *cobra.Command {
	options := pipeline.RunOptions{Progress: a.console}
	var from, metricsAt string
	cmd := fileCommand("run FILE", "Copy the tables, and follow their changes",
		`It checks the pipeline, sets up capture unless source.setup is manual, copies
the tables that are new, and follows all of them until Ctrl-C. Run it again to
go on where it stopped. It feeds all of the file's targets; to hold one back,
pause it.`,
		func(ctx context.Context, file string, _ []string) (err error) {
			if options.From, err = parseFrom(from); err != nil {
				return err
			}
			return a.withGroup(file, allTargets, func(group pipeline.Group) (err error) {
				if metricsAt == "" {
					err = group.Run(ctx, options)
				} else {
					err = a.runWithMetrics(ctx, group, options, metricsAt)
				}
				// A script takes the end of a copy for its success.
				if err == nil && ctx.Err() != nil && group[0].Capture == nil {
					return pipeline.ErrInterrupted
				}
				return err
			})
		})
	cmd.Flags().BoolVar(&options.UntilCaughtUp, "until-caught-up", false,
		"exit once all that was committed before the start is delivered; with 1 if a table is stopped or paused")
	cmd.Flags().StringVar(&metricsAt, "metrics", "", "serve /metrics, /healthz and /readyz at this `address`, with no credentials; a port alone means loopback")
	addFromFlag(cmd, &from)
	return cmd
}

func (a *app) runWithMetrics(ctx context.Context, group pipeline.Group, options pipeline.RunOptions, at string) error {
	address, ok := metrics.ParseAddress(at)
	if !ok {
		return config.Errorf(0, "--metrics takes a port or HOST:PORT, such as 9420 or 0.0.0.0:9420, not %q", at)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("serve metrics: %w; give --metrics a free port of this host", err)
	}
	a.console.Log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return metrics.Run(ctx, group, options, metrics.Endpoint{Listener: listener, Version: version(), Log: a.console.Log})
}

func addFromFlag(cmd *cobra.Command, from *string) {
	cmd.Flags().StringVar(from, "from", "stopped", "`where` to start: stopped (where it stopped), copy (a full copy) or now (skip what is waiting)")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("from", cobra.FixedCompletions([]string{"stopped", "copy", "now"}, cobra.ShellCompDirectiveNoFileComp))
}

// parseFrom gives "" for going on where a table stopped.
func parseFrom(text string) (pipeline.Restart, error) {
	switch from := pipeline.Restart(strings.ToLower(text)); from {
	case "stopped":
		return "", nil
	case pipeline.FromCopy, pipeline.FromNow:
		return from, nil
	default:
		return "", config.Errorf(0, "--from takes stopped, copy or now, not %q", text)
	}
}
