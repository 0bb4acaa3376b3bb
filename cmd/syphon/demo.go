package main

import (
	"github.com/spf13/cobra"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	options := demo.Options{Out: a.stdout, Log: a.console.Log, Progress: a.console}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Replicate a simulated ASE into SQLite, with nothing to install",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Duration < 0 {
				return config.Errorf(0, "--duration must not be negative")
			}
			return demo.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().DurationVar(&options.Duration, "duration", 0, "stop after this long, and compare every row (default at Ctrl-C)")
	cmd.Flags().StringVar(&options.Dir, "dir", "", "keep the pipeline file and the copy in this `folder`")
	return cmd
}
