package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/syphon-cdc/syphon/internal/pipeline"
)

func (a *app) teardownCommand() *cobra.Command {
	var show, force bool
	cmd := fileCommand("teardown FILE [TABLE...]", "Remove all that setup added to the source",
		`Changes that have not been delivered go with them. The copied rows stay on the
target. Your own triggers are never dropped.`,
		func(ctx context.Context, file string, tables []string) error {
			return a.withGroup(file, allTargets, func(group pipeline.Group) error {
				if !force {
					if err := group.Reach(ctx); err != nil {
						return fmt.Errorf("%w; if the target is gone for good, add --force", err)
					}
				}
				plans, err := group.PlanTeardown(ctx, tables)
				if err != nil {
					return err
				}
				if noteIfIdle(a.console.Log, plans, "the source has nothing to remove"); show {
					return a.printScript(group[0], plans)
				}
				if err = group.Teardown(ctx, plans, len(tables) == 0); err == nil && len(tables) == 0 && !group.Whole() {
					a.printf("Now take it out of the file, and start the run again. Capture stays for the other targets, until `syphon teardown FILE`.\n")
				}
				return err
			})
		})
	cmd.Flags().BoolVar(&show, "print", false, printUsage)
	cmd.Flags().BoolVar(&force, "force", false, "do not contact the target, or check that the objects are its own")
	return cmd
}
