package main

import (
	"net"

	"github.com/spf13/cobra"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/demo"
	"github.com/syphon-cdc/syphon/internal/metrics"
)

func (a *app) demoCommand() *cobra.Command {
	options := demo.Options{Out: a.stdout, Version: version()}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Replicate a simulated ASE into SQLite, with web pages and nothing to install",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Duration < 0 {
				return config.Errorf(0, "--duration must not be negative")
			}
			var ok bool
			if options.Listen, ok = metrics.ParseAddress(options.Listen); !ok || !isLoopback(hostOf(options.Listen)) {
				return config.Errorf(0, "--listen takes a port of loopback, such as 8420; for other addresses, see `syphon serve --help`")
			}
			options.Log = a.console.Log
			return demo.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().DurationVar(&options.Duration, "duration", 0, "stop after this long, and compare every row (default at Ctrl-C)")
	cmd.Flags().StringVar(&options.Dir, "dir", "", "keep the pipeline file and the copy in this `folder`")
	cmd.Flags().StringVar(&options.Listen, "listen", "0", "the `port` of the web pages, on loopback; 0 for any that is free")
	return cmd
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address) // it has been checked
	return host
}
