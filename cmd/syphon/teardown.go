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
			use := triesTarget
			if force {
				use = skipsTarget
			}
			return a.withPipeline(ctx, file, use, func(p *pipeline.Pipeline) error {
				if p.TargetErr != nil {
					return fmt.Errorf("%w; if the target is gone for good, add --force", p.TargetErr)
				}
				plans, err := p.PlanTeardown(ctx, tables)
				if err != nil {
					return err
				}
				if a.noteIfIdle(plans, "the source has nothing to remove"); show {
					return a.printScript(p, plans)
				}
				return p.Teardown(ctx, plans, len(tables) == 0)
			})
		})
	cmd.Flags().BoolVar(&show, "print", false, printUsage)
	cmd.Flags().BoolVar(&force, "force", false, "do not contact the target, or check that the objects are its own")
	return cmd
}
